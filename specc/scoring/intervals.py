"""CV+ prediction intervals (Barber, Candès, Ramdas and Tibshirani), from the fold models' predictions.

Errors often grow with the prediction. So residuals are first put on a scale on which they are equally large
for small and large predictions, and the interval is found on that scale. The points of a curve share one
scale and one set of residuals, so that their bounds form a smooth band.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import chdtri

_ROWS_PER_BAND = 10
_MOST_BANDS = 6
_BY_CHANCE = 0.1
"""The significance level at which errors count as uneven across the bands."""
_MARGIN = 2
"""The least difference between two likelihood-ratio statistics that counts, as in Akaike's criterion."""
_LEAST_UNIT = 0.05
"""A share of the mean residual, so that a band whose rows were all predicted exactly still has a width."""
_SLACK = 1e-9
"""Taken off a required weight, so that rounding in a sum cannot move a quantile to the next residual."""
_POWERS = np.linspace(0, 1, 11)
"""From errors that are alike for all curves to errors in proportion to a curve's peak."""
_SMOOTHING = 0.05
"""The standard deviation of the kernel that smooths a quantile along a curve, as a share of its length."""
_EXACT = 1e-9
"""An error below this share of the largest value is only rounding."""
_NOISE = 0.02
"""Curves that pass 0 by less than this share of their largest value keep their sign, but for noise."""


@dataclass(frozen=True)
class ErrorScale:
    """Values are compared as `asinh(value / knee)`, in a unit that depends on the prediction.

    That gives absolute error below the knee and relative error above it. It takes zeros and both signs.
    """

    knee: float | None
    """None for absolute error throughout."""
    limits: tuple[float, float]
    """No bound lies beyond these. One of them is 0 if the target never changes sign."""
    credible: tuple[float, float]
    """A prediction nearer to 0 than any target is clipped to these, or its relative interval would vanish."""
    knots: tuple[float, ...] = (0.0,)
    units: tuple[float, ...] = (1.0,)
    """The unit at each knot. Knots are on this scale, and units are interpolated between them."""

    def scaled(self, values: np.ndarray) -> np.ndarray:
        return values if self.knee is None else np.arcsinh(values / self.knee)

    def restored(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return values if self.knee is None else np.sinh(values) * self.knee

    def anchors(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On this scale: where the lower bound starts from, where the upper does, and the unit."""
        predicted = np.clip(predicted, *self.limits)
        low = self.scaled(np.minimum(predicted, self.credible[1]))
        high = self.scaled(np.maximum(predicted, self.credible[0]))
        return low, high, np.interp(self.places(predicted), self.knots, self.units)

    def places(self, predicted: np.ndarray) -> np.ndarray:
        return self.scaled(np.clip(predicted, *self.credible))

    def residuals(self, actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """How many units an interval must reach to hold the actual value."""
        low, high, unit = self.anchors(predicted)
        actual = self.scaled(actual)
        return np.maximum(np.maximum(low - actual, actual - high), 0) / unit


class _Bands(NamedTuple):
    """Rows in bands of equal weight, from the smallest predictions to the largest."""

    of_row: np.ndarray
    weights: np.ndarray
    counts: np.ndarray
    """How many independent rows each band is worth."""

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_row, self.weights * values) / np.bincount(self.of_row, self.weights)


def scale_of(actual: np.ndarray, predicted: np.ndarray, groups: np.ndarray, target: np.ndarray) -> ErrorScale:
    """Absolute or relative error, if either is even across the bands. If not, each band gets its own unit.

    `groups` are numbered from 0. The scale does not depend on the interval's level, so a higher level
    always gives a wider interval.
    """
    bands, scales = _bands(predicted, groups), _candidates(target)
    freedom = len(bands.counts) - 1
    statistics, means = _unevenness([scale.residuals(actual, predicted) for scale in scales], bands)
    # Absolute error gives way only if relative error is clearly more even.
    relative = len(scales) > 1 and statistics[1] < statistics[0] - _MARGIN
    plain = 1 if relative else 0
    if not freedom or statistics[plain] <= chdtri(freedom, _BY_CHANCE):
        return scales[plain]
    evened = []
    for scale, statistic, own in zip(scales, statistics, means, strict=True):
        # Chance alone adds about `freedom` to a statistic, so the units shrink towards 1 by that share.
        units = own ** (1 - freedom / max(statistic, freedom))
        knots = bands.means(scale.places(predicted))
        evened.append(replace(scale, knots=tuple(knots.tolist()), units=tuple(units.tolist())))
    losses = [_loss(scale, actual, predicted, bands) for scale in evened]
    # Another scale must win by more than chance gives it.
    losses[plain] -= 1 / np.sqrt(bands.counts.sum())
    return evened[np.argmin(losses)]


def _limits(target: np.ndarray, noise: float = 0.0) -> tuple[float, float]:
    low, high = float(target.min()), float(target.max())
    return (
        min(low, 0.0) if low >= -noise * high else -np.inf,
        max(high, 0.0) if low < 0 and high <= -noise * low else np.inf,
    )


def _candidates(target: np.ndarray) -> list[ErrorScale]:
    """Absolute error, then the scales from the most relative to the least."""
    low, high = float(target.min()), float(target.max())
    limits = _limits(target)
    credible = (low if low >= 0 else -np.inf, high if limits[1] == 0 else np.inf)
    sizes = np.abs(target[target != 0])
    knees = np.quantile(sizes, [0.1, 0.5]).tolist() if len(sizes) else []
    if low > 0 or high < 0:
        # With a knee far below every value, the scale is in effect a logarithm.
        knees.insert(0, float(sizes.min()) / 1e3)
    return [ErrorScale(None, limits, limits), *(ErrorScale(knee, limits, credible) for knee in knees)]


def _bands(predicted: np.ndarray, groups: np.ndarray) -> _Bands:
    sizes = np.bincount(groups)
    weights = 1 / sizes[groups]
    count = int(np.clip(len(groups) // _ROWS_PER_BAND, 2, _MOST_BANDS))
    cuts = np.quantile(predicted, np.arange(1, count) / count, weights=weights, method="inverted_cdf")
    of_row = np.unique(np.searchsorted(cuts, predicted), return_inverse=True)[1]
    # A group's rows err together, so those in one band count as one.
    shares = np.bincount(of_row * len(sizes) + groups, weights, (of_row.max() + 1) * len(sizes))
    shares = shares.reshape(-1, len(sizes))
    return _Bands(of_row, weights, shares.sum(axis=1) ** 2 / (shares**2).sum(axis=1))


def _unevenness(by_scale: list[np.ndarray], bands: _Bands) -> tuple[np.ndarray, np.ndarray]:
    """For each scale, a likelihood-ratio statistic against even errors, and the bands' relative means."""
    means, variances = [], []
    for residuals in by_scale:
        if not (overall := np.average(bands.means(residuals), weights=bands.counts)):
            return np.zeros(len(by_scale)), np.ones((len(by_scale), len(bands.counts)))
        means.append(np.maximum(bands.means(residuals) / overall, _LEAST_UNIT))
        deviations = residuals / overall / means[-1][bands.of_row] - 1
        variances.append(np.average(deviations**2, weights=bands.weights))
    # Errors with heavier tails than normal ones differ more by chance.
    variance = np.clip(min(variances), np.pi / 2 - 1, 2)
    return 2 * (np.array(means) - 1 - np.log(means)) @ bands.counts / variance, np.array(means)


def _loss(scale: ErrorScale, actual: np.ndarray, predicted: np.ndarray, bands: _Bands) -> float:
    """The mean over bands of the log of Winkler's score at 90%, which charges for width and for misses."""
    reach = np.quantile(scale.residuals(actual, predicted), 0.9, weights=bands.weights, method="inverted_cdf")
    low, high, unit = scale.anchors(predicted)
    lower, upper = np.clip(scale.restored(np.array([low - reach * unit, high + reach * unit])), *scale.limits)
    scores = upper - lower + 20 * np.abs(actual - np.clip(actual, lower, upper))
    return float(np.average(np.log(bands.means(scores) + np.finfo(float).tiny), weights=bands.counts))


@dataclass(frozen=True, eq=False, kw_only=True)
class CurveScale(ErrorScale):
    """Absolute error, in a unit that is the product of one factor for the point and one for the curve."""

    profile: np.ndarray
    """The factor of each point."""
    power: float
    """That of a curve is its predicted peak to this power."""
    least_peak: float
    """A lower peak counts as this one, or a curve that is predicted to be flat would have no band."""

    def anchors(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        predicted = np.clip(predicted, *self.limits)
        return predicted, predicted, self.profile * _peaks(predicted, self.least_peak) ** self.power


def _peaks(curves: np.ndarray, least: float = 0) -> np.ndarray:
    return np.abs(curves).max(axis=-1, keepdims=True).clip(least)


def curve_scale_of(
    actual: np.ndarray, predicted: np.ndarray, weights: np.ndarray, target: np.ndarray
) -> CurveScale:
    """The power is the likeliest under normal errors. Like `scale_of`, this ignores the interval's level."""
    limits, measured = _limits(target, _NOISE), _peaks(target)
    least, most = (measured[measured > 0].min(), measured.max()) if measured.any() else (1.0, 1.0)
    predicted = np.clip(predicted, *limits)
    errors, peaks = np.maximum(np.abs(actual - predicted), _EXACT * most), _peaks(predicted, least)
    # Points that every model gets right, such as a stretch of zeros, say nothing of how errors grow.
    telling = _telling(actual, predicted)

    def spreads(power: float) -> np.ndarray:
        return np.sqrt(np.average((errors / peaks**power) ** 2, axis=0, weights=weights))

    def loss(power: float) -> float:
        return np.log(spreads(power)[telling]).mean() + power * np.average(
            np.log(peaks[:, 0]), weights=weights
        )

    power = float(min(_POWERS, key=loss))
    profile = spreads(power)
    # Tails are heavier at some points than at others. A quantile shows that, but it jumps from row to row.
    tails = np.quantile(errors / peaks**power, 0.9, axis=0, weights=weights, method="inverted_cdf") / profile
    profile[telling] *= gaussian_filter1d(tails[telling], _SMOOTHING * len(profile))
    return CurveScale(None, limits, limits, profile=profile, power=power, least_peak=float(least))


def _telling(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Marks the points at which some curve has an error, or all points if none has."""
    wrong = (np.abs(actual - predicted) > _EXACT * np.abs(actual).max()).any(axis=0)
    return wrong | ~wrong.any()


class HeldFold(NamedTuple):
    """The rows that one fold model did not learn from, and what it predicts for them."""

    actual: np.ndarray
    predicted: np.ndarray
    groups: np.ndarray


@dataclass(frozen=True, eq=False)
class PredictionInterval:
    """The validation residuals of the target, or of all points of its curves. Each group of rows weighs 1."""

    scale: ErrorScale
    sizes: Sequence[np.ndarray]
    """Each fold's residuals on that scale, in rising order."""
    weights: Sequence[np.ndarray]
    """For each fold, the weight of its 0, 1, 2 and more smallest residuals."""
    needed: float
    """The weight that a bound must reach."""
    pooled: float
    """The residual at that weight, among those of all folds together."""
    forward: bool
    """Whether the folds go forward in time."""

    def bounds(self, predicted: np.ndarray, by_fold: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """`by_fold[k]` is what fold k's model predicts, and `predicted` what the final one does."""
        scale = self.scale
        low, high, unit = (part.reshape(len(by_fold), -1) for part in scale.anchors(np.asarray(by_fold)))
        lower, upper = np.reshape([-self._reach(-low, unit), self._reach(high, unit)], (2, *predicted.shape))
        if self.forward:
            # Each fold was predicted by the latest model of its time. New rows have the final model.
            low, high, unit = scale.anchors(predicted)
            lower = np.minimum(lower, low - self.pooled * unit)
            upper = np.maximum(upper, high + self.pooled * unit)
        lower, upper = (
            np.minimum(scale.restored(lower), predicted),
            np.maximum(scale.restored(upper), predicted),
        )
        return np.clip(lower, *scale.limits), np.clip(upper, *scale.limits)

    def _reach(self, starts: np.ndarray, units: np.ndarray) -> np.ndarray:
        """For each column, the weighted quantile of `start + unit * residual` over all folds' residuals.

        Making all those sums would take too much memory, so the quantile is found by bisection. After each
        step, an end of the bracket moves in to the nearest sum.
        """
        ends = starts + self.pooled * units
        low, high = ends.min(axis=0), ends.max(axis=0)
        padded = [np.concatenate([[-np.inf], sizes, [np.inf]]) for sizes in self.sizes]
        rows = np.arange(len(low))
        while len(rows := rows[low[rows] < high[rows]]):
            middle = np.minimum((low[rows] + high[rows]) / 2, np.nextafter(high[rows], -np.inf))
            weight, below, above = np.zeros(len(rows)), low[rows], high[rows]
            for k, sizes in enumerate(self.sizes):
                start, unit = starts[k, rows], units[k, rows]
                count = np.searchsorted(sizes, (middle - start) / unit, side="right")
                weight += self.weights[k][count]
                below = np.maximum(below, start + unit * padded[k][count])
                above = np.minimum(above, start + unit * padded[k][count + 1])
            enough = weight >= self.needed
            high[rows[enough]] = np.minimum(below, middle)[enough]
            low[rows[~enough]] = np.maximum(above, np.nextafter(middle, np.inf))[~enough]
        return high


def reaches(level: float, groups: int) -> bool:
    """Whether so many groups are enough for an interval at this level."""
    return level * (groups + 1) - _SLACK <= groups


def interval_of(
    folds: Sequence[HeldFold], target: np.ndarray, level: float, forward: bool = False
) -> PredictionInterval:
    """`target` is that of all training rows. Folds that go `forward` in time leave out the earliest."""
    actual, predicted, groups = (
        np.concatenate([*map(np.asarray, part)]) for part in zip(*folds, strict=True)
    )
    _, groups, counts = np.unique(groups, return_inverse=True, return_counts=True)
    if not reaches(level, len(counts)):
        raise ValueError(f"{len(counts)} groups are too few for a level of {level:g}.")
    weights, needed = 1 / counts[groups], level * (len(counts) + 1) - _SLACK
    fold_of = np.repeat(np.arange(len(folds)), [len(fold.groups) for fold in folds])
    actual, predicted, target = (np.asarray(part, float) for part in (actual, predicted, target))
    if actual.ndim == 1:
        scale = scale_of(actual, predicted, groups, target)
        sizes = scale.residuals(actual, predicted)
    else:
        scale = curve_scale_of(actual, predicted, weights, target)
        # Exact points would count as covered, and so let the band miss more of the others.
        sizes = scale.residuals(actual, predicted)[:, _telling(actual, np.clip(predicted, *scale.limits))]
        points = sizes.shape[1]
        sizes, weights, fold_of = (
            sizes.ravel(),
            np.repeat(weights / points, points),
            np.repeat(fold_of, points),
        )
    own = (np.flatnonzero(fold_of == k) for k in range(len(folds)))
    rising = [rows[np.argsort(sizes[rows], kind="stable")] for rows in own]
    return PredictionInterval(
        scale,
        [sizes[rows] for rows in rising],
        [np.append(0, np.cumsum(weights[rows])) for rows in rising],
        needed,
        float(np.quantile(sizes, needed / len(counts), weights=weights, method="inverted_cdf")),
        forward,
    )
