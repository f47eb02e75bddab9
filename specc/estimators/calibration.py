"""Probabilities for a classifier that has only margins."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from specc.estimators.inner_splits import inner_folds
from specc.estimators.preprocessing.parameters import logistic_penalty
from specc.tasks import CLASSIFICATION

CALIBRATION_FOLDS = 3


def needs_calibration(estimator: Any) -> bool:
    return not hasattr(estimator, "predict_proba") and hasattr(estimator, "decision_function")


def fit_calibration(
    margins_of: Callable[[np.ndarray, np.ndarray], np.ndarray],
    codes: np.ndarray,
    groups: np.ndarray | None,
    margins: np.ndarray,
) -> Any:
    """Platt's scaling, learned on margins of rows whose groups the model had not seen.

    `margins_of(kept, held)` fits on some rows and scores others. Where a fold's training rows lack a class,
    the `margins` of the fit on all rows stand in. The result's `predict_proba` takes margins.
    """
    margins = margins.copy()
    for kept, held in inner_folds(CALIBRATION_FOLDS, codes, groups, task=CLASSIFICATION):
        if np.bincount(codes[kept], minlength=codes.max() + 1).all():
            margins[held] = margins_of(kept, held)
    if margins.ndim == 1:
        return _Sigmoid(margins, codes)
    return LogisticRegression(**logistic_penalty(10.0), solver="newton-cholesky").fit(margins, codes)


class _Sigmoid:
    """Two numbers found by Newton's method. Platt's softened targets keep them finite."""

    def __init__(self, margins: np.ndarray, codes: np.ndarray) -> None:
        no, yes = np.bincount(codes)
        targets = np.where(codes == 1, (yes + 1) / (yes + 2), 1 / (no + 2))
        inputs = np.column_stack([margins, np.ones(len(margins))])
        self._weights = np.zeros(2)
        for _ in range(50):
            chances = expit(inputs @ self._weights)
            curvature = (inputs.T * (chances * (1 - chances))) @ inputs + 1e-9 * np.eye(2)
            step = np.linalg.solve(curvature, inputs.T @ (targets - chances))
            self._weights += step
            if np.abs(step).max() < 1e-8:
                break

    def predict_proba(self, margins: np.ndarray) -> np.ndarray:
        yes = self.chance(margins)
        return np.column_stack([1 - yes, yes])

    def chance(self, margins: Any) -> Any:
        """Of the second class, from an array or a traced value."""
        return expit(margins * self._weights[0] + self._weights[1])
