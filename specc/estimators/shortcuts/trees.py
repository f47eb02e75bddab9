"""Growing scikit-learn's own regression trees many times over, without its checks on each one.

This leans on private scikit-learn API, so it is used only with releases whose results the tests compare.
"""

from copy import copy
from math import ceil
from numbers import Integral
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.tree import _classes as internals

TESTED_RELEASES = ("1.9.",)
NO_DEPTH_LIMIT = int(np.iinfo(np.int32).max)


def can_grow(ensemble: Any) -> bool:
    """Whether this ensemble's trees follow from its seed alone, in a way that is known here."""
    return (
        sklearn.__version__.startswith(TESTED_RELEASES)
        and isinstance(ensemble.random_state, Integral)
        and not ensemble.warm_start
        and not ensemble.verbose
    )


def fit_one_tree(ensembles: list[Any], X: np.ndarray, y: np.ndarray) -> Any:
    """The first ensemble, cut to one tree and fitted by the library, which so checks data and settings."""
    for ensemble in ensembles:
        ensemble._validate_params()
    return clone(ensembles[0]).set_params(n_estimators=1).fit(X, y)


def depth_limit(estimator: Any) -> int:
    return NO_DEPTH_LIMIT if estimator.max_depth is None else int(estimator.max_depth)


def holding(template: Any, tree: Any, random_state: Any) -> Any:
    """A fitted tree estimator like `template`, but for its nodes and its seed."""
    estimator = copy(template)
    estimator.tree_ = tree
    estimator.random_state = random_state
    return estimator


class Grower:
    """Grows trees on `X` with the settings of `template`, a tree that the library fitted to the same rows.

    Each tree takes one number from `random_state`, and its row weights must sum to `total_weight`.
    """

    def __init__(
        self, template: Any, X: np.ndarray, total_weight: int, random_state: np.random.RandomState
    ) -> None:
        rows = len(X)
        self._template = template
        self._X = np.asfortranarray(X, dtype=np.float32)  # a split reads one column at a time
        self._values_per_output = np.ones(template.n_outputs_, dtype=np.intp)

        leaf = _row_count(template.min_samples_leaf, rows)
        split = max(_row_count(template.min_samples_split, rows), 2 * leaf)
        leaf_weight = template.min_weight_fraction_leaf * np.float64(total_weight)
        signs = None if template.monotonic_cst is None else np.asarray(template.monotonic_cst, dtype=np.int8)
        criterion = internals.CRITERIA_REG[template.criterion](template.n_outputs_, rows)
        splitter = internals.DENSE_SPLITTERS[template.splitter](
            criterion, template.max_features_, leaf, leaf_weight, random_state, signs
        )
        self._settings = (splitter, split, leaf, leaf_weight)

    def grow(self, y: np.ndarray, weights: np.ndarray | None, max_depth: int) -> Any:
        """One unpruned tree. `y` is C-contiguous float64, with a column for each output."""
        leaves, gain = self._template.max_leaf_nodes, self._template.min_impurity_decrease
        if leaves is None:
            builder = internals.DepthFirstTreeBuilder(*self._settings, max_depth, gain)
        else:
            builder = internals.BestFirstTreeBuilder(*self._settings, max_depth, leaves, gain)
        tree = self._empty_tree()
        builder.build(tree, self._X, y, weights, None)
        return tree

    def pruned(self, tree: Any) -> Any:
        if self._template.ccp_alpha == 0:
            return tree
        smaller = self._empty_tree()
        internals._build_pruned_tree_ccp(smaller, tree, self._template.ccp_alpha)
        return smaller

    def _empty_tree(self) -> Any:
        return internals.Tree(self._X.shape[1], self._values_per_output, len(self._values_per_output))


def _row_count(count_or_share: float, rows: int) -> int:
    return int(count_or_share) if isinstance(count_or_share, Integral) else ceil(count_or_share * rows)
