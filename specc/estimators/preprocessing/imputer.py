"""Filling a row's gaps from its other features."""

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from specc.catalogue.libraries import ROUNDING
from specc.exporting.operations import distances, join, smallest, take, where
from specc.exporting.vector import Vector, constant

LEARNED = ("knn", "iterative")
_MOST_ROWS = 5000
"""Every row with a gap is compared with every row that was learned from, so these are limited."""
_NEIGHBOURS = 5
_MOST_CATEGORIES = 20
_MOST_PREDICTORS = 50
_GRID = 2.0**-16
_FARTHEST = 100.0
_HOLDS = "gaps are filled from the nearest training rows"


class Imputer:
    """scikit-learn's `KNNImputer` or `IterativeImputer`, on standardised numbers and one-hot categories.

    A table has a column for each feature, with NaN for a gap. Those at the positions `categorical` hold
    codes, and those at `logged` are imputed as logarithms. Nothing is fitted until a row has a gap.
    """

    def __init__(
        self, method: str, table: np.ndarray, categorical: Collection[int], logged: Collection[int] = ()
    ) -> None:
        if len(table) > _MOST_ROWS:
            table = table[np.sort(np.random.RandomState(0).permutation(len(table))[:_MOST_ROWS])]
        self._method, self._table = method, table
        self._fitted: dict[str, Any] = {}
        self._features: dict[int, _Number | _Category] = {}
        for at, column in enumerate(table.T):
            known = column[np.isfinite(column)]
            # A feature that is empty or constant tells nothing, and nothing can be learned about it.
            if len(known) and np.ptp(known) > ROUNDING * np.abs(known).max():
                self._features[at] = _Category(known) if at in categorical else _Number(known, at in logged)

    def filled(self, table: np.ndarray) -> np.ndarray:
        """Gaps stay in a feature that training never saw vary, and in a row with nothing to go by."""
        gaps = np.isnan(table[:, list(self._features)])
        gaps &= ~gaps.all(axis=1, keepdims=True)
        methods, filled = self._methods(), table.copy()
        for method in LEARNED:
            own = gaps & (methods == method)
            if not len(rows := np.flatnonzero(own.any(axis=1))):
                continue
            imputer = self._imputer(method)
            with config_context(working_memory=32):
                imputed = imputer.transform(self._encoded(table[rows], method))
            blocks = np.hsplit(imputed, np.cumsum([one.width for one in self._features.values()])[:-1])
            for (at, feature), block, missing in zip(
                self._features.items(), blocks, own[rows].T, strict=True
            ):
                filled[rows[missing], at] = feature.decoded(block[missing])
        return filled

    def traced(self, row: Vector) -> Vector:
        """`filled` for export."""
        if len(self._features) < 2:
            return row
        encoded = join(feature.traced(row[at]) for at, feature in self._features.items())
        methods, filled = self._methods(), list(row)
        regressed = _regressed(self._imputer("iterative"), encoded) if "iterative" in methods else encoded
        known = self._encoded(self._table, "knn")
        apart = distances(np.rint(encoded / _GRID) * _GRID, known, "nan_euclidean", holds=_HOLDS)
        has_clues, start = ~np.isnan(row[list(self._features)]).all(), 0
        for (at, feature), method in zip(self._features.items(), methods, strict=True):
            block = slice(start, start := start + feature.width)
            imputed = _mean_of_nearest(apart, known[:, block]) if method == "knn" else regressed[block]
            filled[at] = where(np.isnan(row[at]) & has_clues, feature.traced_inverse(imputed), row[at])
        return join(filled)

    def _methods(self) -> np.ndarray:
        # A regression would predict each of a category's columns from the others, and so learn nothing.
        return np.array(
            [self._method if isinstance(one, _Number) else "knn" for one in self._features.values()]
        )

    def _imputer(self, method: str) -> Any:
        if method not in self._fitted:
            self._fitted[method] = self._fit(method)
        return self._fitted[method]

    def _encoded(self, table: np.ndarray, method: str) -> np.ndarray:
        matrix = np.column_stack([feature.encoded(table[:, at]) for at, feature in self._features.items()])
        # On a grid, distances have no rounding error. That error would otherwise choose among equally near
        # neighbours, and it changes with the columns' units and with the other rows of a matrix product.
        return np.round(matrix / _GRID) * _GRID if method == "knn" else matrix

    def _fit(self, method: str) -> Any:
        from sklearn.experimental import enable_iterative_imputer  # noqa: F401
        from sklearn.impute import IterativeImputer

        from specc.estimators.preprocessing.neighbours import OrderedKNNImputer

        known = self._encoded(self._table, method)
        if method == "knn":
            return OrderedKNNImputer(n_neighbors=_NEIGHBOURS).fit(known)
        imputer = IterativeImputer(
            n_nearest_features=_MOST_PREDICTORS,
            min_value=np.nanmin(known, axis=0),
            max_value=np.nanmax(known, axis=0),
            random_state=0,
        )
        # Ten rounds are the method's usual length, whether or not the values have stopped moving.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return imputer.fit(known)


def _mean_of_nearest(apart: Vector, known: np.ndarray) -> Vector:
    """What `KNNImputer` gives for the columns `known` of one feature, from the distance to each row."""
    has = ~np.isnan(known[:, 0])
    apart = apart[has]
    nearest = smallest(apart, _NEIGHBOURS)
    # A row that shares no feature with this one has no distance, and does not count.
    counts = ~np.isnan(apart[nearest])
    sums = join((take(column, nearest, _HOLDS) * counts).sum() for column in known[has].T)
    return where(counts.any(), sums / counts.sum(), known[has].mean(axis=0))


def _regressed(imputer: Any, row: Vector) -> Vector:
    """What `IterativeImputer` gives."""
    gaps = np.isnan(row)
    row = where(gaps, imputer.initial_imputer_.statistics_, row)
    for at, others, model in imputer.imputation_sequence_:
        value = row[others] @ model.coef_ + model.intercept_
        own = gaps & constant(np.arange(row.width) == at)
        row = where(own, value.clip(imputer.min_value[at], imputer.max_value[at]), row)
    return row


class _Number:
    """What is filled in lies within the known values, so it is as possible as they are."""

    width = 1

    def __init__(self, known: np.ndarray, logged: bool) -> None:
        self._ends = known.min(), known.max()
        self._logged = logged and known.min() > 0
        values = np.log(known) if self._logged else known
        self._centre, self._scale = values.mean(), values.std()

    def encoded(self, values: np.ndarray) -> np.ndarray:
        if self._logged:
            # A new value without a logarithm is refused later, when it is normalized.
            values = np.log(np.where(values <= 0, self._ends[0], values))
        return ((values - self._centre) / self._scale).clip(-_FARTHEST, _FARTHEST)

    def decoded(self, block: np.ndarray) -> np.ndarray:
        return self.traced_inverse(block[:, 0])

    def traced(self, value: Vector) -> Vector:
        if self._logged:
            value = np.log(where(value <= 0, self._ends[0], value))
        return ((value - self._centre) / self._scale).clip(-_FARTHEST, _FARTHEST)

    def traced_inverse(self, encoded: Any) -> Any:
        values = encoded * self._scale + self._centre
        return (np.exp(values) if self._logged else values).clip(*self._ends)


class _Category:
    """A gap gets the likeliest of the commonest categories, and of equally likely ones the commoner."""

    def __init__(self, known: np.ndarray) -> None:
        codes, counts = np.unique(known, return_counts=True)
        self._codes = codes[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
        self.width = len(self._codes)

    def encoded(self, codes: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(codes)[:, None], np.nan, codes[:, None] == self._codes)

    def decoded(self, block: np.ndarray) -> np.ndarray:
        return self._codes[block.argmax(axis=1)]

    def traced(self, code: Vector) -> Vector:
        return where(np.isnan(code), np.nan, code == self._codes)

    def traced_inverse(self, block: Vector) -> Vector:
        return take(self._codes, block.argmax())
