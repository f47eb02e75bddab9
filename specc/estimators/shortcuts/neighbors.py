"""Nearest neighbours, bit for bit, with one index and one search for each `n_neighbors`.

A wider search cut short would not do: which of two equally distant rows is kept depends on its width.
"""

from functools import cache
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import validate_data

from specc.estimators.shortcuts.settings import check_params, is_tested_release, params_but, plain_fit

MOST_ROWS = 2000
_FREE = ("n_neighbors", "weights")

fitted = plain_fit


def family(estimator: Any) -> dict[str, Any] | None:
    """The parameters on which models must agree to share an index, or None if this needs the plain fit."""
    known = (
        estimator.weights in ("uniform", "distance")
        and estimator.n_neighbors is not None
        and estimator.metric in ("minkowski", "euclidean", "manhattan", "chebyshev")
    )
    return params_but(estimator, _FREE) if known and is_tested_release() else None


def held_outputs(estimators: list[Any], X: np.ndarray, y: np.ndarray, held: np.ndarray) -> list[np.ndarray]:
    """What each model of one family predicts for `held` after a fit to `X` and `y`."""
    check_params(estimators, _FREE)
    method = "predict_proba" if is_classifier(estimators[0]) else "predict"
    models, outputs = {}, []
    for estimator in estimators:
        # From half of the rows on, the library drops its index, and so breaks ties in another way.
        wide = estimator.n_neighbors >= len(X) // 2
        if wide not in models:
            models[wide] = _remembering(plain_fit(estimator, X, y), held)
        model = models[wide]
        model.n_neighbors, model.weights = estimator.n_neighbors, estimator.weights
        outputs.append(getattr(model, method)(held))
    return outputs


def _remembering(model: Any, held: np.ndarray) -> Any:
    """The model, good for `held` alone, which it searches for once at each width. The vote is its own."""
    held = validate_data(model, held, reset=False, order="C")
    checked_search = model.kneighbors

    @cache
    def search(width: int) -> Any:
        if model._tree is None or width > model.n_samples_fit_:
            return checked_search(held, width)
        return model._tree.query(held, width)

    def kneighbors(_: np.ndarray, return_distance: bool = True) -> Any:
        distances, rows = search(model.n_neighbors)
        return (distances, rows) if return_distance else rows

    model.kneighbors = kneighbors
    return model
