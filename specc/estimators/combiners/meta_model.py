"""The models on top of a stack: linear for numbers and curves, logistic for classes, or weighted means."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import ElasticNetCV, LassoCV, LinearRegression, LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags

from specc.estimators.inner_splits import inner_folds
from specc.estimators.preprocessing.parameters import logistic_penalty
from specc.splits.folds import Positions
from specc.tasks import CLASSIFICATION

RIDGE_PENALTIES = np.logspace(-3, 3, 13)
_STRENGTHS = (0.01, 0.1, 1.0, 10.0)
_L1_SHARES = {"ridge": 0.0, "linear": 0.0, "lasso": 1.0, "elastic_net": 0.5}


@dataclass(eq=False, repr=False)
class MetaModel(RegressorMixin, BaseEstimator):
    """Learns on standardised inputs and target, so that a penalty means the same in any unit.

    The penalty is cross-validated on folds that keep groups whole. `coef_` is in the original units.
    With `shared_weights`, as for curves, a member has one weight for all columns of `y`. Without, `Prepared`
    fits one of these models for each column.
    """

    kind: str = "ridge"
    random_state: int = 0
    shared_weights: bool = True

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        self.shape_ = y.shape[1:]
        if y.ndim == 2:
            groups = np.repeat(np.arange(len(y)) if groups is None else groups, y.shape[1])
        X, y = by_point(X, self.shape_), y.ravel()
        scaler = StandardScaler().fit(X)
        spread = y.std() or 1.0
        inputs, target = scaler.transform(X), (y - y.mean()) / spread
        model = self._model(inputs, target, groups).fit(inputs, target)
        self.coef_ = model.coef_ * spread / scaler.scale_
        self.intercept_ = y.mean() + model.intercept_ * spread - self.coef_ @ scaler.mean_
        self.alpha_ = getattr(model, "alpha_", getattr(model, "alpha", None))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (by_point(X, self.shape_) @ self.coef_ + self.intercept_).reshape(len(X), *self.shape_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.shared_weights
        return tags

    def weights(self, width: int) -> tuple[list[float], list[Any]]:
        """The members' weights, and those of X's columns from `width` on."""
        return self.coef_[:width].tolist(), self.coef_[width:].tolist()

    def _model(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> Any:
        if self.kind in ("linear", "non_negative"):
            return LinearRegression(positive=self.kind == "non_negative")
        folds = inner_folds(5, y, groups, self.random_state)
        if not folds:
            raise ValueError(
                f"the meta-model `{self.kind}` needs two groups to choose its penalty; use more folds"
            )
        if self.kind == "ridge":
            return Ridge(alpha=_best_ridge_penalty(X, y, folds))
        return (LassoCV if self.kind == "lasso" else ElasticNetCV)(cv=folds, max_iter=10_000)


def by_point(X: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A member has one weight for all points of a curve of this shape, so each point becomes a row."""
    points = math.prod(shape)
    return X.reshape(len(X), -1, points).transpose(0, 2, 1).reshape(len(X) * points, -1)


def _best_ridge_penalty(X: np.ndarray, y: np.ndarray, folds: Positions) -> float:
    """RidgeCV's choice by squared error, from one SVD for each fold, in place of a fit for each penalty."""
    errors = np.zeros(len(RIDGE_PENALTIES))
    for kept, held in folds:
        centre, level = X[kept].mean(axis=0), y[kept].mean()
        left, singular, right = np.linalg.svd(X[kept] - centre, full_matrices=False)
        shrunk = singular[:, None] / (singular[:, None] ** 2 + RIDGE_PENALTIES)
        weights = right.T @ (shrunk * (left.T @ (y[kept] - level))[:, None])
        errors += (((X[held] - centre) @ weights + level - y[held, None]) ** 2).mean(axis=0)
    return float(RIDGE_PENALTIES[np.argmin(errors)])


@dataclass(eq=False, repr=False)
class MetaClassifier(ClassifierMixin, BaseEstimator):
    """Logistic regression on standardised class scores, its penalty chosen on folds that keep groups whole.

    `columns[i][c]` says where in X member i's score for class c lies.
    """

    kind: str = "ridge"
    random_state: int = 0
    columns: Sequence[Sequence[int]] = ()
    intercept_ = None

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        self.classes_ = np.unique(y)
        self.scaler_ = StandardScaler().fit(X)
        # Scores share one scale. Alone, a member that hardly varies would have its noise blown up.
        if scores_at := [at for member in self.columns for at in member]:
            self.scaler_.scale_[scores_at] = X[:, scores_at].std(axis=0).max().clip(min=0.01)
        inputs = self.scaler_.transform(X)
        # Scores that sum to 1 are collinear, so even `linear` needs a trace of a penalty.
        strength = 1e4 if self.kind == "linear" else self._best_strength(inputs, y, groups)
        self.model_, self.alpha_ = self._logistic(strength).fit(inputs, y), 1 / strength
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict_proba(self.scaler_.transform(X))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def weights(self, width: int) -> tuple[list[float], list[Any]]:
        """A weight for each member, and the coefficients of X's columns from `width` on.

        A member's weight is the mean rise in the log-odds of one class to another, per unit of the difference
        between its scores for them.
        """
        slopes = self.model_.coef_ / self.scaler_.scale_
        by_class = np.vstack([-slopes, slopes]) / 2 if len(slopes) == 1 else slopes
        own = [np.trace(by_class[:, list(at)]) / (len(self.classes_) - 1) for at in self.columns]
        return own, slopes[:, width:].T.tolist()

    def _logistic(self, strength: float) -> Any:
        share = _L1_SHARES[self.kind]
        solver = {"solver": "saga", "tol": 1e-3, "max_iter": 2000} if share else {"solver": "newton-cholesky"}
        return LogisticRegression(
            **logistic_penalty(strength), l1_ratio=share, random_state=self.random_state, **solver
        )

    def _best_strength(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> float:
        losses = np.zeros(len(_STRENGTHS))
        for kept, held in inner_folds(3, y, groups, self.random_state, CLASSIFICATION):
            known = np.unique(y[kept])
            held = held[np.isin(y[held], known)]
            if len(known) < 2 or not len(held):
                continue
            truths = np.arange(len(held)), np.searchsorted(known, y[held])
            for at, strength in enumerate(_STRENGTHS):
                scores = self._logistic(strength).fit(X[kept], y[kept]).predict_proba(X[held])
                losses[at] -= np.log(scores[truths] + 1e-15).sum()
        return _STRENGTHS[int(np.argmin(losses))] if losses.any() else 1.0


class WeightedMean(BaseEstimator):
    alpha_ = intercept_ = None

    def weights(self, width: int) -> tuple[list[float], list[Any]]:
        return self.weights_.tolist(), []


@dataclass(eq=False, repr=False)
class ScoreMean(ClassifierMixin, WeightedMean):
    """The weighted mean of class scores with the least squared error. `columns` is as in `MetaClassifier`."""

    columns: Sequence[Sequence[int]]

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_ = np.unique(y)
        scores = X[:, self.columns].transpose(0, 2, 1).reshape(-1, len(self.columns))
        weights = nnls(scores, (y[:, None] == self.classes_).ravel().astype(float))[0]
        self.weights_ = weights / weights.sum() if weights.any() else weights + 1 / len(weights)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        scores = np.einsum("rmc,m->rc", X[:, self.columns], self.weights_) + 1e-12
        return scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
