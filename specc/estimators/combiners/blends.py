"""The weighted means on top of `Auto`. Their weights are not negative, and are pulled toward being equal.

`shrinkage` is that pull, in rows. A group counts as fewer rows than it has, so few groups mean more pull.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from specc.estimators.combiners.meta_model import WeightedMean, by_point
from specc.estimators.group_weights import group_weights

LEAST_SCORE = 1e-4
"""Added to each score, so that no member can rule a class out alone."""
_KNEES = {"squared": np.inf, "huber": 1.0, "absolute": 0.1, "relative": 0.1}
"""Where each loss turns from squared to absolute, as a share of the least-squares blend's typical error."""
_MOST_ROUNDS = 100
_POWER_PULL = 5.0


@dataclass(eq=False, repr=False)
class Blend(RegressorMixin, WeightedMean):
    """A weighted mean of numbers or curves. `relative` is the absolute error over the actual value's size.

    A member has one weight for all columns of `y`, and a row's error is the root mean square of theirs.
    Unless the columns have `one_unit`, each is measured against its best member's error. If `y` keeps one
    sign, so does the blend: no member's prediction counts as nearer to 0 than half the nearest target.
    """

    loss: str = "huber"
    one_unit: bool = False
    shrinkage: float = 50.0

    def fit(self, X: np.ndarray, y: np.ndarray, groups: Any = None) -> Self:
        self.shape_, y = y.shape[1:], np.asarray(y).reshape(len(y), -1)
        self.ends_ = y.min() / 2 if y.min() >= 0 else -np.inf, y.max() / 2 if y.max() <= 0 else np.inf
        errors = by_point(X, self.shape_).reshape(*y.shape, -1) - y[:, :, None]
        if self.loss == "relative":
            sizes = np.abs(y).max(axis=1, keepdims=True) if self.one_unit else np.abs(y)
            errors /= _or_one(sizes.clip(sizes.mean(axis=0) / 1000))[:, :, None]
        if not self.one_unit:
            errors /= _or_one(np.sqrt((errors**2).mean(axis=0).min(axis=1)))[:, None]
        counts = group_weights(groups, len(y))

        def misses() -> np.ndarray:
            return np.asarray(np.sqrt(((errors @ self.weights_) ** 2).mean(axis=1)))

        self.weights_ = self._least_squares(errors, counts, counts.sum())
        if typical := np.sqrt(np.average(misses() ** 2, weights=counts)):
            # Least squares is repeated, with less weight for the rows that lie beyond the knee.
            for _ in range(_MOST_ROUNDS):
                before, beyond = self.weights_, np.maximum(1, misses() / (_KNEES[self.loss] * typical))
                self.weights_ = self._least_squares(errors, counts / beyond, counts.sum())
                if np.abs(self.weights_ - before).max() < 1e-4:
                    break
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (by_point(X.clip(*self.ends_), self.shape_) @ self.weights_).reshape(len(X), *self.shape_)

    def _least_squares(self, errors: np.ndarray, counts: np.ndarray, rows: float) -> np.ndarray:
        members = errors.shape[2]
        errors = (errors * np.sqrt(counts)[:, None, None]).reshape(-1, members)
        errors /= np.sqrt((errors**2).sum(axis=0).min() / rows) or 1.0
        # If the weights sum to 1, the blend's error is the same blend of the members' errors. So the system
        # asks for no error, for small weights and, in its last row, for a sum of 1. Its solution falls short
        # of that sum, but is a multiple of the best weights.
        system = np.vstack([errors, np.sqrt(self.shrinkage) * np.eye(members), np.ones(members)])
        weights = nnls(system, np.append(np.zeros(len(system) - 1), 1.0))[0]
        return np.asarray(weights / weights.sum())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@dataclass(eq=False, repr=False)
class ScoreBlend(ClassifierMixin, WeightedMean):
    """The weighted geometric mean of class scores, and a power that sharpens it, with the least log loss.

    `columns[i][c]` says where in X member i's score for class c lies. If `balanced`, the predicted class is
    the one whose probability is largest relative to its share of the rows. The probabilities stay the same.
    """

    columns: Sequence[Sequence[int]]
    balanced: bool = False
    shrinkage: float = 50.0

    def fit(self, X: np.ndarray, y: np.ndarray, groups: Any = None) -> Self:
        self.classes_ = np.unique(y)
        logs, truths, counts = self._logs(X), y[:, None] == self.classes_, group_weights(groups, len(y))

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            blended = log_softmax(logs @ weights, axis=1)
            uneven, excess = weights - weights.mean(), weights.sum() - 1
            value = -counts @ blended[truths] + self.shrinkage * uneven @ uneven + _POWER_PULL * excess**2
            slope = np.einsum("rcm,rc->m", logs, (np.exp(blended) - truths) * counts[:, None])
            return value, slope + 2 * self.shrinkage * uneven + 2 * _POWER_PULL * excess

        equal = np.full(len(self.columns), 1 / len(self.columns))
        best = minimize(loss, equal, jac=True, bounds=[(0, None)] * len(equal)).x
        # Members that know nothing would get no weight at all, and leave every class equally likely.
        self.weights_, self.power_ = best / best.sum() if best.any() else equal, max(best.sum(), 0.25)
        self.handicaps_ = -np.log(truths.mean(axis=0)) * self.balanced
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return softmax(self._blended(X), axis=1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[(self._blended(X) + self.handicaps_).argmax(axis=1)]

    def _blended(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self._logs(X) @ (self.power_ * self.weights_))

    def _logs(self, X: np.ndarray) -> np.ndarray:
        """The axes are row, class and member."""
        return np.log(X[:, np.transpose(self.columns)] + LEAST_SCORE)


def _or_one(sizes: np.ndarray) -> np.ndarray:
    return np.where(sizes > 0, sizes, 1.0)
