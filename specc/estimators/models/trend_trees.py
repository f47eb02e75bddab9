"""Extra trees that are helped by a linear model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.validation import check_is_fitted, validate_data

from specc.estimators.group_weights import group_weights

_MOST_PAIRS = 40
_MOST_PAIRED = 200
"""Pairs are drawn among this many columns, since listing all pairs of a wide table would fill the memory."""


@dataclass(eq=False, repr=False)
class _Oblique(BaseEstimator):
    """The trees split on the features, and on the sums of them that the columns of `directions_` give.

    Those are a linear model's, whose penalty is `alpha`, and for each feature `pairs` random sums and
    differences of two. On logarithms, these are products and ratios.
    """

    n_estimators: int = 100
    max_features: float = 0.7
    min_samples_leaf: int = 1
    alpha: float = 3.0
    pairs: int = 0
    random_state: int = 0

    def _grow(self, kind: Any, X: np.ndarray, y: np.ndarray, weights: Any, slopes: np.ndarray) -> Self:
        width, random = X.shape[1], np.random.RandomState(self.random_state)
        columns = np.arange(width) if width <= _MOST_PAIRED else random.permutation(width)[:_MOST_PAIRED]
        first, second = columns[np.array(np.triu_indices(len(columns), 1))]
        some = random.permutation(2 * len(first))[: min(self.pairs * width, _MOST_PAIRS)]
        places = np.arange(width)[:, None]
        paired = (places == first[some // 2]) + (places == second[some // 2]) * (-1.0) ** some
        self.directions_ = np.column_stack([slopes.T, paired])
        params = {key: value for key, value in self.get_params().items() if key not in ("alpha", "pairs")}
        self.trees_ = kind(**params).fit(self._widened(X), y, weights)
        return self

    def _widened(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([X, X @ self.directions_])

    def _checked(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)


class TrendTrees(RegressorMixin, _Oblique):
    """Ridge regression, and extra trees that learn its errors from the features and from its prediction.

    It expects standardised inputs and target. On logarithms the trend is a power law, which carries on
    beyond the training rows, where trees alone stay level.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        weights = _row_weights(groups, len(y))
        self.trend_ = Ridge(self.alpha).fit(X, y, weights)
        return self._grow(ExtraTreesRegressor, X, y - self.trend_.predict(X), weights, self.trend_.coef_)

    def predict(self, X: Any) -> np.ndarray:
        X = self._checked(X)
        return self.trend_.predict(X) + self.trees_.predict(self._widened(X))


class TrendTreesClassifier(ClassifierMixin, _Oblique):
    """Extra trees that also see the log-odds of a logistic regression. It expects standardised inputs."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        weights = _row_weights(groups, len(y))
        trend = LogisticRegression(C=1 / self.alpha, solver="newton-cg").fit(X, y, weights)
        self.classes_ = trend.classes_
        return self._grow(ExtraTreesClassifier, X, y, weights, trend.coef_)

    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._checked(X)
        return self.trees_.predict_proba(self._widened(X))

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _row_weights(groups: Any, rows: int) -> np.ndarray:
    """Their mean is 1, so that groups do not change what a penalty means."""
    weights = group_weights(groups, rows)
    return weights / weights.mean()
