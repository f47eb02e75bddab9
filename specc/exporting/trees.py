"""Trees of any library as one operation, which `trees.js` evaluates."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from specc.exporting.operations import join
from specc.exporting.vector import Vector


@dataclass(frozen=True)
class Tree:
    """Each array has an entry for every node, and the root is the first.

    A row goes left if its feature is at most the threshold.
    """

    left: np.ndarray
    """The child's position, which for a leaf is negative."""
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    gap_goes_left: np.ndarray
    value: np.ndarray
    """A leaf's number, or its row of numbers."""
    output: int = 0
    """The position in the sum at which its leaves' numbers are added."""
    categories: Mapping[int, Collection[float]] = field(default_factory=dict)
    """For each node that has no threshold, the codes that go left."""

    def preorder(self) -> list[int]:
        left, right = self.left.tolist(), self.right.tolist()
        order, waiting = [], [0]
        while waiting:
            node = waiting.pop()
            order.append(node)
            if left[node] >= 0:
                waiting += (right[node], left[node])
        return order


def tree_sum(x: Vector, trees: Sequence[Tree], start: ArrayLike, single: bool = False) -> Vector:
    """`start` plus the leaf that x reaches in each tree. With `single`, each addition rounds to float32.

    Nodes are stored in preorder, which needs no pointers. A node's test is 0 for a leaf. Otherwise it is
    1 + 2 * its feature, and 1 more if a gap goes left.
    """
    start = np.ravel(np.asarray(start, dtype=float))
    tests, thresholds, leaves = [np.zeros(0)], [np.zeros(0)], []
    subsets: dict[tuple[int, frozenset[float]], int] = {}
    for tree in trees:
        feature, threshold = tree.feature.astype(int), tree.threshold.astype(float)
        for node, codes in tree.categories.items():
            subset = subsets.setdefault((feature[node], frozenset(codes)), len(subsets))
            feature[node], threshold[node] = x.width + subset, 0
        order = np.array(tree.preorder())
        splits = tree.left[order] >= 0
        tests.append(np.where(splits, 1 + 2 * feature[order] + tree.gap_goes_left[order], 0))
        thresholds.append(threshold[order[splits]])
        leaves.append(tree.value.reshape(len(feature), -1)[order[~splits]])
    values, choices = _shared(np.concatenate(leaves or [np.zeros((0, 1))], dtype=float))
    return Vector(
        "trees",
        len(start),
        [join([x, _outside(x, subsets)]) if subsets else x],
        tests=np.concatenate(tests),
        thresholds=np.concatenate(thresholds),
        values=values,
        choices=choices,
        size=values.shape[1],
        outputs=np.array([tree.output for tree in trees]),
        start=start,
        single=single,
    )


def single_floor(thresholds: np.ndarray) -> np.ndarray:
    """The largest float32 at or below each. It parts float32 inputs in the same way, in half the bytes."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _shared(leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct leaves, and which of them each leaf is. If few repeat, all leaves and no choices.

    Most leaves of a forest hold the target of a single training row, and so recur in every tree.
    """
    rows = leaves.view(f"V{leaves.itemsize * leaves.shape[1]}") if leaves.shape[1] > 1 else leaves
    _, firsts, choices = np.unique(rows.ravel(), return_index=True, return_inverse=True)
    return (leaves[firsts], choices) if 2 * len(firsts) < len(leaves) else (leaves, np.zeros(0))


def _outside(x: Vector, subsets: Iterable[tuple[int, frozenset[float]]]) -> Vector:
    """For each feature and set of codes: 0 if it is among them, 1 if it is not, and NaN for a gap."""
    features, sets = zip(*subsets, strict=True)
    # Each code is compared once, and a product then counts the matches in each set.
    pairs = sorted({(feature, code) for feature, codes in subsets for code in codes})
    matches = x[np.array([feature for feature, _ in pairs], dtype=int)] == [code for _, code in pairs]
    members = [[own == feature and code in codes for own, codes in subsets] for feature, code in pairs]
    return 1 - matches @ np.reshape(members, (len(pairs), len(sets))) + 0 * x[list(features)]
