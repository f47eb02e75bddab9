"""Imputing from the nearest rows, with one answer where several are equally near."""

from typing import Any

import numpy as np
from sklearn.impute import KNNImputer


class OrderedKNNImputer(KNNImputer):
    """Takes the earlier of equally near rows. The library leaves that to NumPy, which goes by the CPU."""

    def _calc_impute(self, distances: np.ndarray, count: int, *columns: Any) -> np.ndarray:
        last = np.partition(distances, count - 1, axis=1)[:, [count - 1]]
        tied, room = distances == last, count - (distances < last).sum(axis=1, keepdims=True)
        surplus = tied & (tied.cumsum(axis=1, dtype=np.int32) > room)
        return super()._calc_impute(np.where(surplus, np.inf, distances), count, *columns)
