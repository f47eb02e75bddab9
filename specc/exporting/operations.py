"""The ways into a graph, and the operations that are neither operators nor methods of a vector."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from specc.exporting.vector import NotExportable, Operand, Vector, constant, elementwise

METRICS = ("sqeuclidean", "euclidean", "nan_euclidean", "manhattan", "chebyshev", "minkowski")


def number(name: str) -> Vector:
    """The input column of this name."""
    return Vector("number", 1, name=name)


def category(name: str, known: Iterable[str]) -> Vector:
    """The position of a column's text among `known`: -1 for other text, and NaN for a gap."""
    return Vector("category", 1, name=name, known=[str(text) for text in known])


def join(parts: Iterable[Operand]) -> Vector:
    """The parts end to end."""
    inputs = [constant(part) for part in parts]
    return inputs[0] if len(inputs) == 1 else Vector("join", sum(each.width for each in inputs), inputs)


def where(condition: Operand, chosen: Operand, otherwise: Operand) -> Vector:
    """As in NumPy, every condition but 0 is true, NaN too."""
    return elementwise("where", condition, chosen, otherwise)


def take(table: ArrayLike, positions: Vector, holds: str = "") -> Vector:
    """`table[positions].ravel()`, for a table of one or two dimensions. A position outside it gives NaN."""
    array = np.asarray(table, dtype=float)
    if array.ndim == 2 and (columns := array.shape[1]) != 1:
        starts = (positions * columns)[np.repeat(np.arange(positions.width), columns)]
        positions = starts + np.tile(np.arange(columns), positions.width)
    return constant(array.ravel(), holds)[positions]


def interp(x: Vector, points: ArrayLike, values: ArrayLike) -> Vector:
    """`np.interp` of each element."""
    return Vector("interp", x.width, [x], points=np.asarray(points), values=np.asarray(values))


def searchsorted(edges: ArrayLike, x: Vector, side: str = "left") -> Vector:
    """`np.searchsorted` of each element. A gap comes after every edge."""
    return Vector("searchsorted", x.width, [x], edges=np.asarray(edges), right=side == "right")


def ranked(x: Vector, ranks: ArrayLike) -> Vector:
    """`np.sort(x)[ranks]`, which for a few ranks is found without sorting. Gaps come last."""
    positions = np.ravel(np.arange(x.width)[np.asarray(ranks)])
    return Vector("ranked", len(positions), [x], ranks=positions)


def smallest(x: Vector, count: int) -> Vector:
    """The positions of the smallest elements: `np.argsort(x, kind="stable")[:count]`."""
    return Vector("smallest", min(count, x.width), [x])


def cumsum(x: Vector) -> Vector:
    return Vector("cumsum", x.width, [x])


def distances(x: Vector, rows: ArrayLike, metric: str = "euclidean", p: float = 2, *, holds: str) -> Vector:
    """The distance to each of `rows`, by scikit-learn's name for it. `p` is the power of `minkowski`.

    `holds` says why training rows are stored. It is empty if these are not training rows.
    """
    stored = np.asarray(rows)
    if metric not in METRICS:
        raise NotExportable(f"the metric {metric}")
    if stored.ndim != 2 or stored.shape[1] != x.width:
        raise ValueError(f"a vector of width {x.width} has no distance to the shape {stored.shape}")
    if metric == "minkowski":
        metric = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}.get(p, metric)
    if metric == "euclidean":
        return elementwise("sqrt", distances(x, stored, "sqeuclidean", holds=holds))
    power = {"p": p} if metric == "minkowski" else {}
    return Vector("distances", len(stored), [x], holds=holds, rows=stored, metric=metric, **power)


def products(x: Vector, rows: ArrayLike, *, holds: str) -> Vector:
    """`rows @ x`, where `holds` says why training rows are stored."""
    node = x @ np.transpose(rows)
    return Vector(node.operation, node.width, node.inputs, holds=holds, **node.settings)


def softmax(x: Vector) -> Vector:
    powers = elementwise("exp", x - x.max())
    return powers / powers.sum()
