"""Growing scikit-learn's own trees many times over, without its checks on each one.

This leans on private scikit-learn API, so it is used only with releases whose results the tests compare.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.tree import _classes as internals

from specc.estimators.shortcuts.settings import check_params, is_tested_release

NO_DEPTH_LIMIT = int(np.iinfo(np.int32).max)


def can_grow(ensemble: Any) -> bool:
    """Whether this ensemble's trees follow from its seed alone, in a way that is known here."""
    return (
        is_tested_release()
        and isinstance(ensemble.random_state, Integral)
        and not ensemble.warm_start
        and not ensemble.verbose
    )


def fit_one_tree(ensembles: list[Any], X: np.ndarray, y: np.ndarray) -> Any:
    """The first ensemble, cut to one tree and fitted by the library, which so checks data and settings."""
    check_params(ensembles, ("n_estimators", "max_depth"))
    first = clone(ensembles[0])
    first.n_estimators = 1
    return first.fit(X, y)


def depth_limit(estimator: Any) -> int:
    return NO_DEPTH_LIMIT if estimator.max_depth is None else int(estimator.max_depth)


def holding(template: Any, tree: Any, random_state: Any) -> Any:
    """A fitted tree estimator like `template`, but for its nodes and its seed."""
    estimator = object.__new__(type(template))
    vars(estimator).update(vars(template), tree_=tree, random_state=random_state)
    return estimator


def target_columns(y: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(y, dtype=np.float64).reshape(len(y), -1)


@dataclass
class SplitSeed:
    """Stands in for a tree's generator, from which the library takes just one number."""

    number: int = 0

    def randint(self, _low: int, _high: int) -> int:
        return self.number


@lru_cache(maxsize=64)
def split_seeds(seeds: tuple[int, ...]) -> tuple[int, ...]:
    """The one number that a tree takes from a generator, for each of these seeds."""
    random = np.random.RandomState(0)
    numbers = []
    for seed in seeds:
        random.seed(seed)  # many times cheaper than making a generator
        numbers.append(random.randint(0, np.iinfo(np.int32).max))
    return tuple(numbers)


class Grower:
    """Grows trees on `X` with the settings of `template`, a tree that the library fitted to the same rows.

    Each tree takes one number from `random_state`, and its row weights must sum to `total_weight`.
    """

    def __init__(
        self,
        template: Any,
        X: np.ndarray,
        total_weight: float,
        random_state: np.random.RandomState | SplitSeed,
    ) -> None:
        rows = len(X)
        self._template = template
        self._X = np.asfortranarray(X, dtype=np.float32)  # a split reads one column at a time
        self._builders: dict[int, Any] = {}
        gaps = np.isnan(self._X).any(axis=0)
        self._columns_with_gaps = gaps.astype(np.uint8) if gaps.any() else None

        leaf = _row_count(template.min_samples_leaf, rows)
        split = max(_row_count(template.min_samples_split, rows), 2 * leaf)
        leaf_weight = template.min_weight_fraction_leaf * np.float64(total_weight)
        signs = None if template.monotonic_cst is None else np.asarray(template.monotonic_cst, dtype=np.int8)
        if is_classifier(template):
            self._values_per_output = np.array([template.n_classes_], dtype=np.intp)
            criterion = internals.CRITERIA_CLF[template.criterion](1, self._values_per_output)
            # The splitter constrains the first class, not the second.
            signs = None if signs is None else -signs
        else:
            self._values_per_output = np.ones(template.n_outputs_, dtype=np.intp)
            criterion = internals.CRITERIA_REG[template.criterion](template.n_outputs_, rows)
        splitter = internals.DENSE_SPLITTERS[template.splitter](
            criterion, template.max_features_, leaf, leaf_weight, random_state, signs
        )
        self._settings = (splitter, split, leaf, leaf_weight)

    def grow(self, y: np.ndarray, weights: np.ndarray | None, max_depth: int) -> Any:
        """One unpruned tree. `y` is C-contiguous float64, with a column for each output."""
        if max_depth not in self._builders:
            self._builders[max_depth] = self._builder(max_depth)
        tree = self._empty_tree()
        self._builders[max_depth].build(tree, self._X, y, weights, self._columns_with_gaps)
        return tree

    def distinct(
        self, y: np.ndarray, weights: np.ndarray | None, limits: list[int]
    ) -> Iterator[tuple[Any, list[int]]]:
        """Each distinct pruned tree of one `SplitSeed`, with the `limits` (deepest first) it stands for."""
        while limits:
            tree = self.grow(y, weights, limits[0])
            # Strictly above: a leaf at the limit may have drawn random numbers in a vain search for a split.
            shared = 1 + sum(limit > tree.max_depth for limit in limits[1:])
            yield self.pruned(tree), limits[:shared]
            limits = limits[shared:]

    def pruned(self, tree: Any) -> Any:
        if self._template.ccp_alpha == 0:
            return tree
        smaller = self._empty_tree()
        internals._build_pruned_tree_ccp(smaller, tree, self._template.ccp_alpha)
        return smaller

    def _builder(self, max_depth: int) -> Any:
        leaves, gain = self._template.max_leaf_nodes, self._template.min_impurity_decrease
        if leaves is None:
            return internals.DepthFirstTreeBuilder(*self._settings, max_depth, gain)
        return internals.BestFirstTreeBuilder(*self._settings, max_depth, leaves, gain)

    def _empty_tree(self) -> Any:
        return internals.Tree(self._X.shape[1], self._values_per_output, len(self._values_per_output))


def _row_count(count_or_share: float, rows: int) -> int:
    return int(count_or_share) if isinstance(count_or_share, Integral) else ceil(count_or_share * rows)
