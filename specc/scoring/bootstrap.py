"""Intervals of test scores, from a paired Bayesian bootstrap of whole groups of test rows.

A draw gives every group a random weight above 0, so no draw lacks a class. A small sample may have missed
the worst that can happen, so each end of an interval allows for one extra group: the one that would move
the score farthest that way. For a share of independent rows, that is Clopper and Pearson's exact interval.

The extra group is a copy of a group that was tested. For a metric that counts rows it may also be an
"unseen case": made-up rows with one actual value and one prediction, such as a rare class that is missed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from specc.scoring.metrics import Metric
from specc.scoring.predictions import UNPREDICTED, PredictedRows, Predictions
from specc.scoring.weights import DrawnWeights

LEVEL = 0.95
REPLICATES = 999
FEWEST_GROUPS = 10
MOST_BLOCKS = 1000
"""More groups than this are dealt into blocks, whose sums vary just as much and cost less to draw."""
MOST_CLASSES = 10
"""Unseen cases are made for this many classes at most: the rarest, to which one more row matters most."""
_LEAST_FREEDOM = 4
"""With fewer degrees of freedom, one outlier stretches an interval past any use, and it covers no better."""


class Interval(NamedTuple):
    low: float
    high: float


class Replicates(NamedTuple):
    """A figure in each draw, once with the extra group that lowers it most, once with the opposite."""

    lowered: np.ndarray
    raised: np.ndarray

    def interval(self) -> Interval:
        beyond = round((1 - LEVEL) / 2 * (REPLICATES + 1))
        if np.isnan(self).any():
            return Interval(np.nan, np.nan)
        return Interval(np.sort(self.lowered)[beyond - 1], np.sort(self.raised)[-beyond])

    def p_value(self) -> float:
        """Two-sided, for a figure of 0. It is at most 1 - LEVEL just when the interval leaves out 0."""
        beyond = min((self.lowered <= 0).sum(), (self.raised >= 0).sum())
        return np.nan if np.isnan(self).any() else min(1.0, 2 * (beyond + 1) / (REPLICATES + 1))


@dataclass(frozen=True, eq=False)
class ResampledScore:
    """One model's score in one metric."""

    score: float
    bounded: bool
    """Whether the metric counts rows. See `MetricEntry.bounded`."""
    replicates: Replicates
    drawn: np.ndarray
    """The score in each draw, with no extra group."""
    moves: np.ndarray
    """For each tested group, how far an extra copy of it would move the score."""
    unseen: Interval
    """How far down and up an unseen case could move it."""


class Bootstrap:
    """`groups[r]` is the group of each test row of repeat r. All models and metrics share the draws."""

    def __init__(self, groups: Sequence[np.ndarray], seed: int) -> None:
        random = np.random.RandomState(seed)
        codes = np.unique(np.concatenate(groups), return_inverse=True)[1]
        self.size = min(int(codes.max()) + 1, MOST_BLOCKS)
        self._groups = np.split(codes, np.cumsum([len(repeat) for repeat in groups])[:-1])
        self._blocks = random.permutation(codes.max() + 1) % self.size
        rows = np.bincount(self._blocks[codes])
        # An extra copy of a large group is scaled down to the mean size of a group.
        self._copy_weights = np.minimum(1, rows.mean() / rows)
        # An unseen case joins every repeat, but a holdout tests a real group in only this share of them.
        self._presence = np.mean([len(np.unique(own)) for own in self._groups]) / (codes.max() + 1)
        self._times = random.standard_exponential((self.size, REPLICATES))
        # The extra group's weights are evenly spaced quantiles, so that they add no noise to the ends.
        self._extra_weights = -np.log(random.permutation(np.arange(1, REPLICATES + 1)) / (REPLICATES + 1))

    def resample(
        self, metric: Metric, repeats: Sequence[PredictedRows], labels_given: Sequence[Any] = ()
    ) -> ResampledScore:
        """`labels_given` are the labels that a classifier has been seen to give, with None for no label."""
        entry = metric.entry
        cases = _unseen_cases(PredictedRows.pooled(repeats), labels_given) if entry.bounded else []
        extended = [_with_cases(rows, cases) for rows in repeats]
        blocks = [np.append(self._blocks[own], self.size + np.arange(len(cases))) for own in self._groups]

        def scores(times: np.ndarray, added: np.ndarray, extra: np.ndarray) -> np.ndarray:
            weights = (DrawnWeights(own, times, added, extra) for own in blocks)
            return np.mean(list(map(metric.weighted, extended, weights)), axis=0)

        def draws(added: int, times: float = 1) -> np.ndarray:
            return scores(
                self._times, np.full(REPLICATES, added), times * amounts[added] * self._extra_weights
            )

        sizes = {actual: self._mean_size(repeats[0], actual) for actual in dict(cases)}
        # A row with a random score still wins half of its pairs, so an unseen case counts half in an AUC.
        share = (0.5 if entry.of_pairs else 1) * self._presence
        # The weight of each possible extra group. The last one is 0, and so gives the score itself.
        amounts = np.array([*self._copy_weights, *(share * sizes[actual] for actual, _ in cases), 0])
        *moved, score = scores(np.ones((self.size, 1)), np.arange(len(amounts)), amounts)
        moves = np.array(moved) - score
        # Errors have no upper limit, so a score that a few groups dominate has a long tail. The extra
        # group then weighs more on the side of larger errors. The powers were chosen by measured coverage.
        widening = 1.0 if entry.bounded else self._widening(moves[: self.size] / self._copy_weights)
        lowered = draws(moves.argmin(), widening if entry.better == "higher" else 1)
        raised = draws(moves.argmax(), widening**2 if entry.better == "lower" else 1)
        perfect = 1.0 if entry.better == "higher" else 0.0
        ends = Replicates(*(_stretched(end, score, widening, perfect) for end in (lowered, raised)))
        unseen = np.append(moves[self.size :], 0)
        extremes = Interval(unseen.min(), unseen.max())
        return ResampledScore(score, entry.bounded, ends, draws(len(moves)), moves[: self.size], extremes)

    def difference(self, first: ResampledScore, second: ResampledScore) -> Replicates:
        """The first model's score minus the second's. The extra group's effect is taken as linear."""
        gaps, moves = first.drawn - second.drawn, first.moves - second.moves
        # Equal scores can differ in their last bits, by the order of a sum. That is no difference.
        gaps[np.abs(gaps) <= 1e-13 * np.abs(first.drawn)] = 0
        # Two models share their large errors, so a difference has shorter tails than either score.
        share = 1 if first.bounded else 0.5
        down = min(share * moves.min(), first.unseen.low - second.unseen.high)
        up = max(share * moves.max(), first.unseen.high - second.unseen.low)
        lowered, raised = gaps + down * self._extra_weights, gaps + up * self._extra_weights
        if not first.bounded:
            gap, widening = first.score - second.score, self._widening(moves / self._copy_weights)
            lowered, raised = (gap + (end - gap) * widening for end in (lowered, raised))
        # No difference is wider than the two scores' own ends allow.
        return Replicates(
            np.maximum(lowered, first.replicates.lowered - second.replicates.raised),
            np.minimum(raised, first.replicates.raised - second.replicates.lowered),
        )

    def _widening(self, moves: np.ndarray) -> float:
        """How much wider Student's t is than the normal, for the effective number of groups."""
        if not (largest := np.abs(moves).max()) > 0:
            return 1.0
        variances = (moves / largest) ** 2
        freedom = max(_LEAST_FREEDOM, variances.sum() ** 2 / (variances**2).sum())
        # The draws' own variance falls short of the sample's by this factor.
        shortfall = (self.size + 1) / (self.size - 1)
        return stdtrit(freedom, (1 + LEVEL) / 2) / ndtri((1 + LEVEL) / 2) * shortfall**0.5

    def _mean_size(self, rows: PredictedRows, actual: object) -> float:
        """The mean number of rows in a group. For classes, only rows of the class `actual` count."""
        own = self._groups[0] if rows.predictions.classes is None else self._groups[0][rows.actual == actual]
        return len(own) / len(np.unique(own)) if len(own) else 1.0


def _stretched(replicates: np.ndarray, score: float, factor: float, perfect: float) -> np.ndarray:
    """Moves draws away from the score, on a log scale if possible, so that none passes a perfect score."""
    with np.errstate(all="ignore"):
        ratios = (replicates - perfect) / (score - perfect)
    if factor != 1 and (ratios > 0).all() and np.isfinite(ratios).all():
        return perfect + (score - perfect) * ratios**factor
    return replicates if factor == 1 else score + (replicates - score) * factor


def _unseen_cases(rows: PredictedRows, labels_given: Sequence[Any]) -> list[tuple[Any, Any]]:
    """The actual and predicted values of rows that would make a share better or worse."""
    if rows.predictions.classes is None:
        # One exact prediction, and one that is far too high.
        return [(1.0, 1.0), (1.0, 2.0)]
    labels, counts = np.unique(rows.actual, return_counts=True)
    rarest = labels[np.argsort(counts, kind="stable")[:MOST_CLASSES]].tolist()
    labels_given = labels_given or labels.tolist()
    # "No label" and the rarest classes come first.
    predicted = sorted(labels_given, key=lambda label: label is not None and label not in rarest)
    return list(product(rarest, predicted[: MOST_CLASSES + 1]))


def _with_cases(rows: PredictedRows, cases: Sequence[tuple[Any, Any]]) -> PredictedRows:
    """Appends the unseen cases to the rows. They count as rows of the largest split."""
    if not cases:
        return rows
    actual, predicted = zip(*cases, strict=True)
    fit = np.bincount(rows.fit_of_rows).argmax()
    if rows.predictions.classes is None:
        # Each case's interval is its prediction alone, so one is covered and the other is not.
        points = np.ones(rows.actual.shape[1:])
        actual, values = np.multiply.outer([actual, predicted], points)
        predictions = Predictions(values, bounds=np.stack([values, values], axis=1))
    else:
        labels = [label for label in predicted if label is not None]
        known = rows.predictions.over(np.union1d(rows.predictions.classes, labels))
        codes = np.array(
            [UNPREDICTED if one is None else np.searchsorted(known.classes, one) for one in predicted]
        )
        seen = known.scores[rows.fit_of_rows == fit]
        chosen = codes[:, None] == np.arange(len(known.classes))
        predictions = Predictions(codes, known.classes, np.where(chosen, seen.max(axis=0), seen.min(axis=0)))
    whole = PredictedRows.pooled([rows, PredictedRows(np.array(actual), predictions)])
    return whole._replace(fits=np.append(rows.fit_of_rows, np.full(len(cases), fit)))
