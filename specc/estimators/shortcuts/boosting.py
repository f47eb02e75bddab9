"""scikit-learn's gradient boosting, bit for bit, with one run for all values of `n_estimators`.

Under squared error the stages are also grown without the library's checks on each one.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import _gb as internals

from specc.estimators.shortcuts.settings import params_but, plain_fit
from specc.estimators.shortcuts.trees import Grower, can_grow, depth_limit, fit_one_tree, holding


def family(estimator: Any) -> dict[str, Any] | None:
    """The parameters on which models must agree to share stages, or None if this one needs the plain fit."""
    if not can_grow(estimator) or estimator.n_iter_no_change is not None:
        return None
    if estimator.init not in (None, "zero"):  # another estimator may have randomness of its own
        return None
    return params_but(estimator, ("n_estimators",))


def held_outputs(estimators: list[Any], X: np.ndarray, y: np.ndarray, held: np.ndarray) -> list[np.ndarray]:
    """What each model of one family predicts for `held` after a fit to `X` and `y`."""
    model = fit_one_tree(estimators, X, y)
    sizes = [estimator.n_estimators for estimator in estimators]
    if model.loss == "squared_error":
        staged = _staged_outputs(model, X, y, held, max(sizes))
    else:
        model.set_params(n_estimators=max(sizes)).fit(X, y)
        staged = model.staged_predict_proba(held) if is_classifier(model) else model.staged_predict(held)
    kept = {count: outputs.copy() for count, outputs in enumerate(staged, start=1) if count in sizes}
    return [kept[size].copy() for size in sizes]


def fitted(estimator: Any, X: np.ndarray, y: np.ndarray) -> Any:
    """A fitted copy of the model, with its training and out-of-bag losses."""
    if estimator.loss != "squared_error":
        return plain_fit(estimator, X, y)
    model = fit_one_tree([estimator], X, y)
    y = np.ascontiguousarray(y, dtype=np.float64)
    size, template = estimator.n_estimators, model.estimators_[0, 0]
    random = np.random.RandomState(model.random_state)

    def loss(predicted: np.ndarray, rows: np.ndarray | slice) -> float:
        return np.mean(np.square(predicted[rows] - y[rows]))

    trees = np.empty((size, 1), dtype=object)
    in_bag_loss, out_of_bag_loss = np.zeros(size), np.zeros(size)
    for stage, (tree, in_bag, predicted) in enumerate(_grow(model, X, y, size, random)):
        trees[stage, 0] = holding(template, tree, random)
        in_bag_loss[stage] = loss(predicted, slice(None) if in_bag is None else in_bag)
        if in_bag is not None:
            out_of_bag_loss[stage] = loss(predicted, ~in_bag)

    model.n_estimators = model.n_estimators_ = size
    model.estimators_, model.train_score_, model._rng = trees, in_bag_loss, random
    if model.subsample < 1:
        model.oob_scores_, model.oob_score_ = out_of_bag_loss, out_of_bag_loss[-1]
        model.oob_improvement_ = np.append(model.oob_improvement_, -np.diff(out_of_bag_loss))
    return model


def _staged_outputs(
    model: Any, X: np.ndarray, y: np.ndarray, held: np.ndarray, size: int
) -> Iterator[np.ndarray]:
    """The predictions for `held` after each stage, in one array that is overwritten."""
    model.predict(held)  # refuses what the plain call refuses
    held = np.ascontiguousarray(held, dtype=np.float32)
    outputs = model._raw_predict_init(held)
    stage = SimpleNamespace()
    stages = np.array([[stage]])
    for tree, _, _ in _grow(model, X, y, size, np.random.RandomState(model.random_state)):
        stage.tree_ = tree
        # The library's own loop, as a compiler may have fused its multiply and add, which NumPy would not.
        internals.predict_stages(stages, held, model.learning_rate, outputs)
        yield outputs[:, 0]


def _grow(
    model: Any, X: np.ndarray, y: np.ndarray, size: int, random: np.random.RandomState
) -> Iterator[tuple[Any, np.ndarray | None, np.ndarray]]:
    """Each stage's tree, the rows it learned from (None for all), and the predictions for `X` after it."""
    X = np.ascontiguousarray(X, dtype=np.float32)
    rows, limit = len(X), depth_limit(model)
    draws = max(1, int(model.subsample * rows))
    grower = Grower(model.estimators_[0, 0], X, draws, random)
    predicted = model._raw_predict_init(X)[:, 0]
    for _ in range(size):
        in_bag = internals._random_sample_mask(rows, draws, random) if model.subsample < 1 else None
        weights = None if in_bag is None else in_bag.astype(np.float64)
        residuals = -(predicted - y)  # not y - predicted, whose zeros have the other sign
        tree = grower.pruned(grower.grow(residuals.reshape(rows, 1), weights, limit))
        predicted += model.learning_rate * tree.predict(X)[:, 0]
        yield tree, in_bag, predicted
