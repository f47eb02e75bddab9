"""A quick Gaussian process that knows about groups, and a classifier on its kernel."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

_JITTER = 1e-6
_BLOCK = 2000
_MOST_MIXED = 60
"""More columns than this are not mixed, since mixing has a parameter for each pair of them."""


@dataclass(eq=False, repr=False)
class _Kernel(BaseEstimator):
    """A Matern term and a linear one, tuned by the evidence.

    `logs_` holds the logarithms of the length scales, then any mixing matrix as it is, then the logarithms
    of the variances: of a group's offset if there are groups, of the two terms, and of the noise.
    """

    nu: float = 2.5
    tuning_rows: int = 500
    steps: int = 25
    random_state: int = 0
    mixing: float = 0.0
    offsets: bool = False

    def seconds_per_cell(self) -> float:
        return 1e-4

    def projection(self, logs: np.ndarray) -> np.ndarray:
        """The matrix that takes rows into the space in which the Matern term measures distances."""
        return self._mixer(logs) / np.exp(logs[: self.n_features_in_, None])

    def negative_evidence(
        self, logs: np.ndarray, X: np.ndarray, y: np.ndarray, together: np.ndarray | None = None
    ) -> tuple[float, np.ndarray]:
        """The negative log evidence, less a constant, and its gradient. `together` marks pairs in one group.

        Unlike scikit-learn, this forms no array of rows x rows x features.
        """
        y = y.reshape(len(X), -1)
        covariance, matern, slope = self._covariance(logs, X, X)
        factor = self._factor(logs, covariance, together)
        weights = cho_solve(factor, y, check_finite=False)
        value = np.vdot(y, weights) / 2 + y.shape[1] * np.log(factor[0].diagonal()).sum()
        inverse = np.tril(lapack.dpotri(factor[0], lower=True)[0])
        pull = y.shape[1] * (inverse + np.tril(inverse, -1).T) - weights @ weights.T
        slope *= pull
        scaled, mixer = X / np.exp(logs[: X.shape[1]]), self._mixer(logs)
        places = scaled @ mixer
        by_mixer = scaled.T @ (slope @ places - slope.sum(axis=1)[:, None] * places)
        by_group = [] if together is None else [np.exp(logs[-4]) * pull[together].sum()]
        linear, noise = np.exp(logs[-2:])
        by_variance = [*by_group, np.vdot(pull, matern), linear * np.vdot(X, pull @ X), noise * pull.trace()]
        by_scale = -(by_mixer * mixer).sum(axis=1)
        return value, np.r_[by_scale, by_mixer.ravel() if self._mixes else [], np.divide(by_variance, 2)]

    @property
    def _mixes(self) -> bool:
        return self.mixing > 0 and self.n_features_in_ <= _MOST_MIXED

    def _mixer(self, logs: np.ndarray) -> np.ndarray:
        width = self.n_features_in_
        return np.eye(width) + (logs[width : width + width**2].reshape(width, width) if self._mixes else 0)

    def _offset_groups(self, groups: Any) -> np.ndarray | None:
        """Where each row has its own group, an offset would be just more noise."""
        shared = self.offsets and groups is not None and len(np.unique(groups)) < len(groups)
        return np.asarray(groups) if shared else None

    def _sample(self, rows: int, most: int) -> np.ndarray:
        return np.random.RandomState(self.random_state).permutation(rows)[:most]

    def _tune(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> None:
        if self.nu not in (0.5, 1.5, 2.5):
            raise ValueError(f"`nu` must be 0.5, 1.5 or 2.5, not {self.nu!r}.")
        some, width = self._sample(len(X), self.tuning_rows), X.shape[1]
        X, y, together = X[some], y[some], None if groups is None else groups[some, None] == groups[some]
        variances = np.log([*([] if groups is None else [0.03]), 1.0, 0.1 / width, 0.05])
        start = np.r_[
            np.full(width, np.log(1.5 * np.sqrt(width))), np.zeros(self._mixes * width**2), variances
        ]
        # The optimizer moves the mixing matrix in units of its prior, so that one step suits all parameters.
        units = np.ones(len(start))
        units[width : -len(variances)] = self.mixing

        def objective(moves: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.negative_evidence(start + units * moves, X, y, together)
            prior = moves / 4
            if self._mixes:
                # Mixing can stretch space too, so the scales are held closer to each other.
                prior[: -len(variances)] *= 4
                prior[:width] -= 0.9 * moves[:width].mean()
            return value + prior @ moves / 2, units * gradient + prior

        options, bounds = {"maxfun": self.steps, "ftol": 1e-4}, [(-8, 6)] * len(start)
        best = minimize(objective, 0 * start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        self.logs_ = start + units * best.x

    def _covariance(self, logs: np.ndarray, A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, ...]:
        """The covariance without noise, its Matern term, and -2 d(Matern term) / d(squared distance)."""
        projection = self.projection(logs)
        reach = cdist(A @ projection, B @ projection) * np.sqrt(2 * self.nu)
        decay = np.exp(logs[-3] - reach)
        if self.nu == 0.5:
            matern, slope = decay, np.divide(decay, reach, out=np.zeros_like(decay), where=reach > 1e-9)
        elif self.nu == 1.5:
            matern, slope = (1 + reach) * decay, 3 * decay
        else:
            slope = (1 + reach) * decay
            matern, slope = slope + reach**2 / 3 * decay, 5 / 3 * slope
        return matern + (np.exp(logs[-2]) * A) @ B.T, matern, slope

    @staticmethod
    def _factor(logs: np.ndarray, covariance: np.ndarray, together: np.ndarray | None) -> Any:
        """Adds the noise and the groups' offsets to the covariance, and factors it in place."""
        covariance.flat[:: len(covariance) + 1] += np.exp(logs[-1]) + _JITTER
        if together is not None:
            covariance[together] += np.exp(logs[-4])
        return cho_factor(covariance, lower=True, overwrite_a=True, check_finite=False)

    def _weighted(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        blocks = (X[at : at + _BLOCK] for at in range(0, len(X), _BLOCK))
        return np.concatenate(
            [self._covariance(self.logs_, block, self.rows_)[0] @ self.weights_ for block in blocks]
        )


class QuickProcess(RegressorMixin, _Kernel):
    """A Matern kernel (`nu` 0.5, 1.5 or 2.5) with a length scale per feature, plus a linear term and noise.

    It expects standardised inputs and target. The kernel's parameters maximise the evidence of up to
    `tuning_rows` rows under a wide log-normal prior; the predictions use all rows.

    `mixing` lets the kernel learn oblique directions, which on logarithms are products and ratios of
    features. It is the prior's standard deviation for how much of one feature goes into another.
    With `offsets`, each of the `groups` has an offset of its own, and predictions are those for a new group.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, multi_output=True)
        groups = self._offset_groups(groups)
        self._tune(X, _main_directions(y), groups)
        together = None if groups is None else groups[:, None] == groups
        factor = self._factor(self.logs_, self._covariance(self.logs_, X, X)[0], together)
        self.rows_, self.weights_ = X, cho_solve(factor, y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._weighted(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@dataclass(eq=False, repr=False)
class QuickProcessClassifier(ClassifierMixin, _Kernel):
    """Logistic regression with the kernel that a `QuickProcess` learns for the classes' indicators.

    `variance` is the prior's for the log-odds. Up to twice `tuning_rows` rows span the function.
    """

    variance: float = 30.0

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("It needs two classes, and the rows have one class.")
        indicators = (y[:, None] == self.classes_)[:, int(len(self.classes_) == 2) :]
        centred = indicators - indicators.mean(axis=0)
        self._tune(X, centred / centred.std(), self._offset_groups(groups))
        self.rows_ = X[self._sample(len(X), 2 * self.tuning_rows)]
        among = self._covariance(self.logs_, self.rows_, self.rows_)[0]
        size = among.diagonal().mean()
        root = cholesky(among + _JITTER * size * np.eye(len(among)), lower=True)
        # In these coordinates, the plain penalty of a logistic regression is the process's prior.
        inputs = solve_triangular(root, self._covariance(self.logs_, self.rows_, X)[0], lower=True).T
        model = LogisticRegression(C=self.variance / size, solver="newton-cg").fit(inputs, y)
        self.weights_ = solve_triangular(root.T, model.coef_.T)
        self.intercept_ = model.intercept_
        if len(self.classes_) == 2:
            self.weights_, self.intercept_ = self.weights_ * [0, 1], self.intercept_ * [0, 1]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._weighted(X) + self.intercept_, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _main_directions(y: np.ndarray) -> np.ndarray:
    """A curve's points say much the same, and would outvote the prior. Three components stand for them."""
    if y.ndim == 1 or y.shape[1] == 1:
        return y
    left, sizes, _ = np.linalg.svd(y - y.mean(axis=0), full_matrices=False)
    scores = left[:, :3] * sizes[:3]
    return scores / (scores.std() or 1.0)
