"""What a model learns in place of the points of a curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from specc.estimators.inner_splits import fit_in_groups
from specc.estimators.preprocessing.normalizer import Normalizer


@dataclass(frozen=True)
class Projection:
    components: PCA

    def reduced(self, curves: np.ndarray) -> np.ndarray:
        return self.components.transform(curves)

    def restored(self, values: np.ndarray, X: np.ndarray) -> np.ndarray:
        return self.components.inverse_transform(values)


@dataclass(frozen=True)
class PeakScaling:
    model: Any
    scale: Normalizer

    def reduced(self, curves: np.ndarray) -> np.ndarray:
        return curves / np.abs(curves).max(axis=1, keepdims=True)

    def restored(self, values: np.ndarray, X: np.ndarray) -> np.ndarray:
        """A predicted shape is a mean, so it peaks below 1. Scaling it up would make each point worse."""
        return values * self.scale.inverse_transform(np.reshape(self.model.predict(X), (-1, 1)).astype(float))


@dataclass(frozen=True)
class Components:
    """The training curves' first principal components."""

    count: int

    def fit(self, X: np.ndarray, curves: np.ndarray, groups: np.ndarray | None) -> Projection:
        return Projection(PCA(min(self.count, *curves.shape), svd_solver="full").fit(curves))


@dataclass(frozen=True)
class Peak:
    """Each curve divided by its peak's size. `estimator` predicts its logarithm from the same inputs."""

    estimator: Any

    def fit(self, X: np.ndarray, curves: np.ndarray, groups: np.ndarray | None) -> PeakScaling:
        peaks = np.abs(curves).max(axis=1, keepdims=True)
        if not peaks.all():
            raise ValueError("`basis: peak` cannot scale a curve that is 0 throughout")
        scale = Normalizer(["log", "standard"]).fit(peaks)
        model = fit_in_groups(self.estimator, X.copy(), scale.transform(peaks)[:, 0], groups)
        return PeakScaling(model, scale)
