"""Random forests and extra trees, bit for bit, with each distinct tree grown once.

A forest's i-th tree depends only on the i-th seed that it draws. So a small forest is the start of a larger
one, and a tree that stops short of a depth limit is the same tree with that limit or without it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from specc.estimators.shortcuts.trees import Grower, can_grow, depth_limit, fit_one_tree, holding

_FREE = ("n_estimators", "max_depth")


def family(estimator: Any) -> dict[str, Any] | None:
    """The parameters on which forests must agree to share trees, or None if this one needs the plain fit."""
    if not can_grow(estimator) or estimator.oob_score:
        return None
    return {name: value for name, value in estimator.get_params(deep=False).items() if name not in _FREE}


def held_outputs(estimators: list[Any], X: np.ndarray, y: np.ndarray, held: np.ndarray) -> list[np.ndarray]:
    """What each forest of one family predicts for `held` after a fit to `X` and `y`."""
    forest = fit_one_tree(estimators, X, y)
    held = forest._validate_X_predict(held)
    shapes = [(depth_limit(estimator), estimator.n_estimators) for estimator in estimators]
    sizes = {limit: max(size for other, size in shapes if other == limit) for limit, _ in shapes}

    totals = {limit: np.zeros((len(held), forest.n_outputs_)) for limit in sizes}
    means = dict.fromkeys(shapes, np.empty(0))
    for count, (_, trees) in enumerate(_grow(forest, X, y, sizes), start=1):
        for tree, limits in trees:
            outputs = tree.predict(held).reshape(len(held), -1)
            for limit in limits:
                totals[limit] += outputs
                if (limit, count) in means:
                    means[limit, count] = totals[limit] / count
    return [(means[shape][:, 0] if forest.n_outputs_ == 1 else means[shape]).copy() for shape in shapes]


def fitted(estimator: Any, X: np.ndarray, y: np.ndarray) -> Any:
    """A fitted copy of the forest."""
    forest = fit_one_tree([estimator], X, y)
    (template,) = forest.estimators_
    grown = _grow(forest, X, y, {depth_limit(estimator): estimator.n_estimators})
    forest.estimators_ = [holding(template, tree, seed) for seed, [(tree, _)] in grown]
    forest.n_estimators = estimator.n_estimators
    return forest


def _grow(
    forest: Any, X: np.ndarray, y: np.ndarray, sizes: dict[int, int]
) -> Iterator[tuple[int, list[tuple[Any, list[int]]]]]:
    """Each seed in turn, with its distinct trees and the depth limits that each stands for.

    `sizes` says how many trees are wanted under each depth limit.
    """
    rows, draws = len(X), forest._n_samples_bootstrap
    y = np.ascontiguousarray(y, dtype=np.float64).reshape(rows, -1)
    # Seeding a RandomState again is many times cheaper than making one.
    random = np.random.RandomState(forest.random_state)
    seeds = random.randint(np.iinfo(np.int32).max, size=max(sizes.values())).tolist()
    grower = Grower(forest.estimators_[0], X, draws or rows, random)
    deepest_first = sorted(sizes, reverse=True)

    for index, seed in enumerate(seeds):
        weights = None
        if forest.bootstrap:
            random.seed(seed)
            weights = np.bincount(random.randint(0, rows, draws), minlength=rows).astype(np.float64)
        trees = []
        limits = [limit for limit in deepest_first if index < sizes[limit]]
        while limits:
            random.seed(seed)
            tree = grower.grow(y, weights, limits[0])
            # Strictly above: a leaf at the limit may have drawn random numbers in a vain search for a split.
            shared = max(1, sum(limit > tree.max_depth for limit in limits))
            trees.append((grower.pruned(tree), limits[:shared]))
            limits = limits[shared:]
        yield seed, trees
