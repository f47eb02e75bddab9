"""Random forests and extra trees, bit for bit, with each distinct tree grown once.

A forest's i-th tree depends only on the i-th seed that it draws. So a small forest is the start of a larger
one, and a tree that stops short of a depth limit is the same tree with that limit or without it.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from specc.estimators.shortcuts.settings import params_but
from specc.estimators.shortcuts.trees import (
    Grower,
    SplitSeed,
    can_grow,
    depth_limit,
    fit_one_tree,
    holding,
    split_seeds,
    target_columns,
)

_FREE = ("n_estimators", "max_depth")
_MOST_REMEMBERED_COUNTS = 64_000


def family(estimator: Any) -> dict[str, Any] | None:
    """The parameters on which forests must agree to share trees, or None if this one needs the plain fit."""
    if not can_grow(estimator) or estimator.oob_score or estimator.class_weight == "balanced_subsample":
        return None
    return params_but(estimator, _FREE)


def held_outputs(estimators: list[Any], X: np.ndarray, y: np.ndarray, held: np.ndarray) -> list[np.ndarray]:
    """What each forest of one family predicts for `held` after a fit to `X` and `y`."""
    forest = fit_one_tree(estimators, X, y)
    held = forest._validate_X_predict(held)
    shapes = [(depth_limit(estimator), estimator.n_estimators) for estimator in estimators]
    sizes = {limit: max(size for other, size in shapes if other == limit) for limit, _ in shapes}

    classifies = is_classifier(forest)
    width = forest.n_classes_ if classifies else forest.n_outputs_
    totals = {limit: np.zeros((len(held), width)) for limit in sizes}
    means = dict.fromkeys(shapes, np.empty(0))
    for count, (_, trees) in enumerate(_grow(forest, X, y, sizes), start=1):
        for tree, limits in trees:
            outputs = tree.predict(held).reshape(len(held), -1)
            for limit in limits:
                totals[limit] += outputs
                if (limit, count) in means:
                    means[limit, count] = totals[limit] / count
    return [
        (means[shape][:, 0] if width == 1 and not classifies else means[shape]).copy() for shape in shapes
    ]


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
    rows, draws, row_weights = len(X), forest._n_samples_bootstrap, forest._sample_weight
    y = target_columns(y)
    seeds = _tree_seeds(forest.random_state, max(sizes.values()))
    samples: Iterable[np.ndarray | None]
    if not forest.bootstrap:
        samples = repeat(row_weights, len(seeds))
        draws = rows if row_weights is None else np.sum(row_weights)
    elif row_weights is not None:
        samples = _bootstraps(seeds, rows, draws, row_weights / np.sum(row_weights))
    elif rows * len(seeds) <= _MOST_REMEMBERED_COUNTS:
        samples = _remembered_bootstraps(seeds, rows, draws)
    else:
        samples = _bootstraps(seeds, rows, draws)
    split_seed = SplitSeed()
    grower = Grower(forest.estimators_[0], X, draws, split_seed)
    limits = sorted(sizes, reverse=True)

    for index, (seed, number, weights) in enumerate(zip(seeds, split_seeds(seeds), samples, strict=True)):
        split_seed.number = number
        limits = [limit for limit in limits if index < sizes[limit]]
        yield seed, list(grower.distinct(y, weights, limits))


@lru_cache(maxsize=64)
def _tree_seeds(seed: int, size: int) -> tuple[int, ...]:
    return tuple(np.random.RandomState(seed).randint(np.iinfo(np.int32).max, size=size).tolist())


def _bootstraps(
    seeds: tuple[int, ...], rows: int, draws: int, chances: np.ndarray | None = None
) -> Iterator[np.ndarray]:
    """How often each tree draws each row."""
    random = np.random.RandomState(0)
    for seed in seeds:
        random.seed(seed)
        drawn = random.randint(0, rows, draws) if chances is None else random.choice(rows, draws, p=chances)
        yield np.bincount(drawn, minlength=rows).astype(np.float64)


@lru_cache(maxsize=32)
def _remembered_bootstraps(seeds: tuple[int, ...], rows: int, draws: int) -> tuple[np.ndarray, ...]:
    """On a small table a sample costs as much as its tree, and folds of one size draw the same ones."""
    return tuple(_bootstraps(seeds, rows, draws))
