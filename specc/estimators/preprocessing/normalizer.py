"""Chains of normalizations, fitted on training values and undone on predictions.

The methods `traced` and `traced_inverse` are for export. They keep the order of the arithmetic on arrays,
so that a value on a tree's threshold falls on the same side.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

from specc.catalogue.libraries import ROUNDING
from specc.catalogue.names import LOGARITHMS, NORMALIZATIONS
from specc.errors import UnusableRows, suggestion
from specc.exporting.normal import normal_quantile, normal_share
from specc.exporting.operations import interp, join, where
from specc.exporting.vector import Vector

Names = str | Sequence[str]
NO_LOGARITHM = "is not above 0, as its logarithm needs"
_SCALING = ("standard", "min_max", "robust", "quantile", "robust_clipped", "yeo_johnson")


def chain(names: Names) -> tuple[str, ...]:
    return tuple(name for name in ([names] if isinstance(names, str) else names) if name != "none")


def unit_free(names: Names, centred: bool) -> tuple[str, ...]:
    """The chain, with further steps that make its result the same in any unit of the column.

    A logarithm turns the unit into an added constant, which matters to models that need `centred` values.
    Yeo and Johnson's transform adds 1 to each value, which means something else in each unit.
    """
    if not (steps := chain(names)):
        return steps
    whole = ["_hold_constants"]
    for step in steps:
        if step == "yeo_johnson" and whole[-1] not in _SCALING:
            whole.append("robust")
        whole.append(step)
    closing = {name: ["standard"] for name in LOGARITHMS} | {"log": ["_centre"] if centred else []}
    return (*whole, *closing.get(steps[-1], ()))


class Normalizer:
    def __init__(self, names: Names) -> None:
        self._names = chain(names)

    def fit(self, values: np.ndarray) -> Self:
        self._steps: list[Any] = []
        for name in self._names:
            if name not in _STEPS:
                raise ValueError(f"`{name}` is no normalization. {suggestion(name, NORMALIZATIONS)}")
            for make in _STEPS[name]:
                if self._steps:
                    values = self._steps[-1].transform(values)
                self._steps.append(make().fit(values))
        return self

    def transform(self, values: np.ndarray) -> np.ndarray:
        for step in self._steps:
            values = step.transform(values)
        return values

    def inverse_transform(self, values: np.ndarray) -> np.ndarray:
        for step in reversed(self._steps):
            values = step.inverse_transform(values)
        return values

    def traced(self, x: Vector) -> tuple[Vector, list[Vector]]:
        """Also gives, for each logarithm, the elements that have none."""
        refused = []
        for step in self._steps:
            refused += [x <= 0] if isinstance(step, FunctionTransformer) else []
            x = _traced(step, x)
        return x, refused

    def traced_inverse(self, x: Vector) -> Vector:
        for step in reversed(self._steps):
            x = _traced_inverse(step, x)
        return x


def _traced(step: Any, x: Vector) -> Vector:
    match step:
        case StandardScaler():
            return (x - step.mean_) / step.scale_ if step.with_std else x - step.mean_
        case RobustScaler():
            return (x - step.center_) / step.scale_
        case MinMaxScaler():
            return x * step.scale_ + step.min_
        case FunctionTransformer():
            return np.log(x)
    return step.traced(x)


def _traced_inverse(step: Any, x: Vector) -> Vector:
    match step:
        case StandardScaler():
            return (x * step.scale_ if step.with_std else x) + step.mean_
        case RobustScaler():
            return x * step.scale_ + step.center_
        case MinMaxScaler():
            return (x - step.min_) / step.scale_
        case FunctionTransformer():
            return np.exp(x)
    return step.traced_inverse(x)


def _replaced(x: Vector, at: np.ndarray, change: Callable[[Vector], Any]) -> Vector:
    """x with `change(x[at])` in place of those elements."""
    if not len(at):
        return x
    places = np.arange(x.width)
    places[at] = x.width + np.arange(len(at))
    return join([x, change(x[at])])[places]


class _HoldConstants:
    """A column that never varies in training has no scale, so new values in it are taken to be the same."""

    def fit(self, X: np.ndarray) -> Self:
        low, high = X.min(axis=0), X.max(axis=0)
        self._at = np.flatnonzero(high - low <= ROUNDING * np.abs(high))
        self._values = high[self._at]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        if len(self._at):
            X = X.copy(order="K")
            X[:, self._at] = self._values
        return X

    inverse_transform = transform

    def traced(self, x: Vector) -> Vector:
        return _replaced(x, self._at, lambda _: self._values)

    traced_inverse = traced


class _NearOne:
    """Scalers have fixed tolerances, so very small or large values are first divided by a power of 2."""

    def fit(self, X: np.ndarray) -> Self:
        exponents = np.frexp(np.maximum(X.max(axis=0), -X.min(axis=0)))[1]
        self._sizes = np.ldexp(1.0, exponents - 1) if np.abs(exponents).max() > 16 else None
        return self

    def transform(self, X: Any) -> Any:
        return X if self._sizes is None else X / self._sizes

    def inverse_transform(self, X: Any) -> Any:
        return X if self._sizes is None else X * self._sizes

    traced, traced_inverse = transform, inverse_transform


def _quartile_scale(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median and the interquartile range. Where the quartiles meet, half the range is the scale."""
    low, centre, high = np.percentile(X, [25, 50, 75], axis=0)
    scale = np.where(high - low > ROUNDING * np.abs(high), high - low, np.ptp(X, axis=0) / 2)
    return centre, np.where(scale > 0, scale, 1.0)


class _Robust(RobustScaler):
    """The library leaves a column in its own unit where the quartiles are closer than 2e-15."""

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        super().fit(X)
        self.scale_ = _quartile_scale(X)[1]
        return self


def traced_shares(ranks: QuantileTransformer, x: Vector) -> Vector:
    """The fitted transformer's uniform output."""

    def share(value: Vector, known: np.ndarray) -> Vector:
        # Equal quantiles have a range of shares. Reading from both ends gives its middle.
        rising = interp(value, known, ranks.references_)
        middle = 0.5 * (rising - interp(-value, -known[::-1], -ranks.references_[::-1]))
        return where(value == known[0], 0, where(value == known[-1], 1, middle))

    return join(map(share, x, ranks.quantiles_.T))


class _Quantile(QuantileTransformer):
    """The library's normal output, without its rule that values within 1e-7 of an end are at that end."""

    _END = 1e-7
    _LIMITS = ndtri(_END - np.spacing(1)), ndtri(1 - (_END - np.spacing(1)))

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        self.set_params(n_quantiles=min(len(X), 1000), subsample=None)
        super().fit(X)
        # The library's quantiles can be off in the last bit, and then the rank of ties depends on the unit.
        places, ranks = np.linspace(0, len(X) - 1, self.n_quantiles_).round(6), np.arange(len(X))
        self.quantiles_ = np.column_stack([np.interp(places, ranks, values) for values in np.sort(X.T)])
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return ndtri(super().transform(X)).clip(*self._LIMITS)

    def inverse_transform(self, X: np.ndarray) -> np.ndarray:
        shares = ndtr(X)
        at_an_end = np.minimum(shares, 1 - shares) < self._END
        return super().inverse_transform(np.where(at_an_end, shares.round(), shares))

    def traced(self, x: Vector) -> Vector:
        return normal_quantile(traced_shares(self, x)).clip(*self._LIMITS)

    def traced_inverse(self, x: Vector) -> Vector:
        shares = normal_share(x)
        shares = where((shares < self._END) | (1 - shares < self._END), np.rint(shares), shares)
        columns = zip(shares, self.quantiles_.T, strict=True)
        return join(interp(share, self.references_, known) for share, known in columns)


class _YeoJohnson(PowerTransformer):
    """The transform is bounded on one side. Predictions past that bound get the farthest training value."""

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        self.low_, self.high_ = X.min(axis=0), X.max(axis=0)
        return super().fit(X)

    def inverse_transform(self, X: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            values = super().inverse_transform(X)
        return np.where(np.isfinite(values), values, np.where(X > 0, self.high_, self.low_))

    def traced(self, x: Vector) -> Vector:
        power, logs = where(x >= 0, self.lambdas_, 2 - self.lambdas_), np.log1p(abs(x))
        size = where(abs(power) < np.spacing(1.0), logs, np.expm1(power * logs) / power)
        return _traced(self._scaler, where(x >= 0, size, -size))

    def traced_inverse(self, x: Vector) -> Vector:
        y = _traced_inverse(self._scaler, x)
        power = where(y >= 0, self.lambdas_, 2 - self.lambdas_)
        size = where(abs(power) < np.spacing(1.0), np.exp(abs(y)), (abs(y) * power + 1) ** (1 / power)) - 1
        return where(np.isfinite(size), where(y >= 0, size, -size), where(x > 0, self.high_, self.low_))


class _LogIfPositive:
    """New values far outside the training range are clipped, so that neither direction can fail."""

    def _suits(self, X: np.ndarray) -> np.ndarray:
        return np.asarray((X > 0).all(axis=0))

    def fit(self, X: np.ndarray) -> Self:
        self._at = np.flatnonzero(self._suits(X))
        self._ends = X[:, self._at].min(axis=0) / 10, X[:, self._at].max(axis=0) * 10
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        X = X.copy()
        X[:, self._at] = np.log(X[:, self._at].clip(*self._ends))
        return X

    def inverse_transform(self, X: np.ndarray) -> np.ndarray:
        X = X.copy()
        X[:, self._at] = np.exp(X[:, self._at].clip(*np.log(self._ends)))
        return X

    def traced(self, x: Vector) -> Vector:
        return _replaced(x, self._at, lambda own: np.log(own.clip(*self._ends)))

    def traced_inverse(self, x: Vector) -> Vector:
        return _replaced(x, self._at, lambda own: np.exp(own.clip(*np.log(self._ends))))


class _LogIfSkewed(_LogIfPositive):
    def _suits(self, X: np.ndarray) -> np.ndarray:
        centred = X - X.mean(axis=0)
        skewed = (centred**3).mean(axis=0) > 0.5 * (centred**2).mean(axis=0) ** 1.5
        return skewed & super()._suits(X)


class _RobustClipped:
    """After RealMLP (Holzmueller et al. 2024)."""

    def fit(self, X: np.ndarray) -> Self:
        self._centre, self._scale = _quartile_scale(X)
        return self

    def transform(self, X: Any) -> Any:
        scaled = (X - self._centre) / self._scale
        return scaled / np.sqrt(1 + (scaled / 3) ** 2)

    def inverse_transform(self, X: Any) -> Any:
        bent = X.clip(-2.999, 2.999)
        return bent / np.sqrt(1 - (bent / 3) ** 2) * self._scale + self._centre

    traced, traced_inverse = transform, inverse_transform


def _log(values: np.ndarray) -> np.ndarray:
    if (values <= 0).any():
        message = f"the normalization `log` needs values above 0, and got {values.min():g}"
        raise UnusableRows(message, values <= 0, NO_LOGARITHM)
    return np.log(values)


_STEPS: dict[str, list[Callable[[], Any]]] = {
    "standard": [_NearOne, StandardScaler],
    "min_max": [_NearOne, MinMaxScaler],
    "robust": [_Robust],
    "quantile": [_Quantile],
    "log": [partial(FunctionTransformer, _log, np.exp, check_inverse=False)],
    "log_if_positive": [_LogIfPositive],
    "log_if_skewed": [_LogIfSkewed],
    "robust_clipped": [_RobustClipped],
    "yeo_johnson": [_YeoJohnson],
    "_hold_constants": [_HoldConstants],
    "_centre": [partial(StandardScaler, with_std=False)],
}
