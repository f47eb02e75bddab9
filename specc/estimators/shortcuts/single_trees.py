"""Decision trees, bit for bit, with the rows checked once and each distinct tree grown once."""

from copy import copy
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.class_weight import compute_sample_weight

from specc.estimators.shortcuts.settings import check_params, is_tested_release, params_but, plain_fit
from specc.estimators.shortcuts.trees import Grower, SplitSeed, depth_limit, split_seeds, target_columns

MOST_ROWS = 2000
_FREE = ("max_depth", "min_samples_leaf")

fitted = plain_fit


def family(estimator: Any) -> dict[str, Any] | None:
    """The parameters on which trees must agree to share checks, or None if this one needs the plain fit."""
    known = isinstance(estimator.random_state, Integral) and isinstance(estimator.criterion, str)
    return params_but(estimator, _FREE) if known and is_tested_release() else None


def held_outputs(estimators: list[Any], X: np.ndarray, y: np.ndarray, held: np.ndarray) -> list[np.ndarray]:
    """What each tree of one family predicts for `held` after a fit to `X` and `y`."""
    check_params(estimators, _FREE)
    model = plain_fit(estimators[0], X, y)
    held = model._validate_X_predict(held, check_input=True)
    weights = None if model.class_weight is None else compute_sample_weight(model.class_weight, y)
    total_weight = len(X) if weights is None else np.sum(weights)
    seed = SplitSeed(*split_seeds((model.random_state,)))
    columns = target_columns(y)

    shapes = [(estimator.min_samples_leaf, depth_limit(estimator)) for estimator in estimators]
    outputs: dict[tuple[float, int], np.ndarray] = {}
    for leaf in {leaf for leaf, _ in shapes}:
        template = copy(model)
        template.min_samples_leaf = leaf
        limits = sorted({limit for other, limit in shapes if other == leaf}, reverse=True)
        for tree, shared in Grower(template, X, total_weight, seed).distinct(columns, weights, limits):
            values = tree.predict(held).reshape(len(held), -1)
            outputs |= {(leaf, limit): values for limit in shared}
    flat = model.n_outputs_ == 1 and not is_classifier(model)
    return [(outputs[shape][:, 0] if flat else outputs[shape]).copy() for shape in shapes]
