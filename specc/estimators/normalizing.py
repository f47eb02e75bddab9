"""Chains of normalizations, fitted on training values and undone on predictions."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

from specc.catalogue.normalizations import NORMALIZATIONS
from specc.errors import suggestion

Names = str | Sequence[str]


def chain(names: Names) -> tuple[str, ...]:
    return tuple(name for name in ([names] if isinstance(names, str) else names) if name != "none")


class Normalizer:
    def __init__(self, names: Names) -> None:
        self._names = chain(names)

    def fit(self, values: np.ndarray) -> Self:
        self._steps: list[Any] = []
        for name in self._names:
            if self._steps:
                values = self._steps[-1].transform(values)
            self._steps.append(_step(name, len(values)).fit(values))
        return self

    def transform(self, values: np.ndarray) -> np.ndarray:
        for step in self._steps:
            values = step.transform(values)
        return values

    def inverse_transform(self, values: np.ndarray) -> np.ndarray:
        for step in reversed(self._steps):
            values = step.inverse_transform(values)
        return values


class _YeoJohnson(PowerTransformer):
    """The transform is bounded on one side. Predictions past that bound get the farthest training value."""

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        self.low_, self.high_ = X.min(axis=0), X.max(axis=0)
        return super().fit(X)

    def inverse_transform(self, X: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            values = super().inverse_transform(X)
        return np.where(np.isfinite(values), values, np.where(X > 0, self.high_, self.low_))


class _LogIfSkewed:
    """New values far outside the training range are clipped, so that neither direction can fail."""

    def fit(self, X: np.ndarray) -> Self:
        centred = X - X.mean(axis=0)
        skewed = (centred**3).mean(axis=0) > 0.5 * (centred**2).mean(axis=0) ** 1.5
        self._at = np.flatnonzero(skewed & (X > 0).all(axis=0))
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


class _RobustClipped:
    """After RealMLP (Holzmueller et al. 2024). Where the quartiles meet, half the range is the scale."""

    def fit(self, X: np.ndarray) -> Self:
        low, self._centre, high = np.percentile(X, [25, 50, 75], axis=0)
        scale = np.where(high > low, high - low, np.ptp(X, axis=0) / 2)
        self._scale = np.where(scale > 0, scale, 1.0)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        scaled = (X - self._centre) / self._scale
        return scaled / np.sqrt(1 + (scaled / 3) ** 2)

    def inverse_transform(self, X: np.ndarray) -> np.ndarray:
        bent = X.clip(-2.999, 2.999)
        return bent / np.sqrt(1 - (bent / 3) ** 2) * self._scale + self._centre


def _log(values: np.ndarray) -> np.ndarray:
    if (values <= 0).any():
        raise ValueError(f"the normalization `log` needs values above 0, and got {values.min():g}")
    return np.log(values)


def _step(name: str, rows: int) -> Any:
    match name:
        case "standard":
            return StandardScaler()
        case "min_max":
            return MinMaxScaler()
        case "robust":
            return RobustScaler()
        case "quantile":
            return QuantileTransformer(
                n_quantiles=min(rows, 1000), output_distribution="normal", subsample=None
            )
        case "log":
            return FunctionTransformer(_log, np.exp, check_inverse=False)
        case "log_if_skewed":
            return _LogIfSkewed()
        case "robust_clipped":
            return _RobustClipped()
        case "yeo_johnson":
            return _YeoJohnson()
    raise ValueError(f"`{name}` is no normalization. {suggestion(name, NORMALIZATIONS)}")
