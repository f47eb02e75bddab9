"""The traced value. Arithmetic on it computes nothing, and records how to compute it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Operand: TypeAlias = "Vector | ArrayLike"

# The names of the NumPy and SciPy functions that take a vector. `model.js` has each under the same name.
UNARY = frozenset(
    {"negative", "absolute", "sign", "sqrt", "cbrt", "exp", "expm1", "log", "log1p", "log2", "log10"}
    | {"sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh"}
    | {"arcsinh", "arccosh", "arctanh", "floor", "ceil", "trunc", "rint", "expit", "erf"}
    | {"isnan", "isinf", "isfinite", "logical_not"}
)
BINARY = frozenset(
    {"add", "subtract", "multiply", "divide", "power", "fmod", "arctan2", "logaddexp"}
    | {"maximum", "minimum", "fmax", "fmin", "logical_and", "logical_or"}
    | {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
)


class NotExportable(Exception):
    """Names the part of a model that the graph cannot compute."""

    def __init__(self, what: str) -> None:
        super().__init__(what)
        self.what = what


def _operator(name: str, reflected: bool = False) -> Callable[[Vector, Operand], Vector]:
    def method(self: Vector, other: Operand) -> Vector:
        return elementwise(name, other, self) if reflected else elementwise(name, self, other)

    return method


class Vector:
    """One row's vector of doubles, of a known width. NaN is a gap, and true and false are 1 and 0.

    It is a node of the graph: `operation` names a function of `model.js`, which gets `inputs` and `settings`.
    A setting is an array of numbers, or anything that JSON holds. `holds` says why the settings contain
    training rows, if they do. Nodes that compute the same have the same `key`.
    """

    def __init__(
        self, operation: str, width: int, inputs: Sequence[Vector] = (), /, holds: str = "", **settings: Any
    ) -> None:
        self.operation, self.width, self.inputs, self.holds = operation, int(width), tuple(inputs), holds
        self.settings = {name: _plain(value) for name, value in settings.items()}
        parts = {
            name: (array_key(value),) if isinstance(value, np.ndarray) else value
            for name, value in self.settings.items()
        }
        identity = (operation, self.width, [each.key for each in self.inputs], holds, parts)
        self.key: bytes = hashlib.sha256(repr(identity).encode()).digest()

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __rpow__ = _operator("power", True)
    __and__, __rand__ = _operator("logical_and"), _operator("logical_and", True)
    __or__, __ror__ = _operator("logical_or"), _operator("logical_or", True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]

    def __pow__(self, power: Operand) -> Vector:
        if isinstance(power, int | float) and power == 2:
            return self * self
        return elementwise("power", self, power)

    def __neg__(self) -> Vector:
        return elementwise("negative", self)

    def __abs__(self) -> Vector:
        return elementwise("absolute", self)

    def __invert__(self) -> Vector:
        return elementwise("logical_not", self)

    def __matmul__(self, weights: ArrayLike) -> Vector:
        matrix = np.asarray(weights)
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        if matrix.ndim != 2 or len(matrix) != self.width:
            raise ValueError(f"a vector of width {self.width} cannot multiply the shape {matrix.shape}")
        return Vector("matmul", matrix.shape[1], [self], weights=matrix.T)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Vector:
        if method != "__call__" or options:
            return NotImplemented
        name = ufunc.__name__
        if name == "matmul":
            return self @ (operands[1] if operands[0] is self else np.transpose(operands[0]))
        if name == "square":
            return self * self
        if name not in UNARY | BINARY:
            raise NotExportable(f"the function {name}")
        return elementwise(name, *operands)

    # A type checker that saw this method would take `np.exp(x)` for an array.
    if not TYPE_CHECKING:

        def __array__(self, *_: Any, **__: Any) -> np.ndarray:
            raise TypeError("a traced vector has no values: use its methods, or specc.exporting.operations")

    def __bool__(self) -> bool:
        raise TypeError("a traced vector is neither true nor false: use `where`")

    def __len__(self) -> int:
        return self.width

    def __iter__(self) -> Iterator[Vector]:
        return (self[position] for position in range(self.width))

    def __repr__(self) -> str:
        return f"<{self.operation} of width {self.width}>"

    def __getitem__(self, index: Any) -> Vector:
        """The elements at a position, a slice, a list of positions, a mask, or traced positions.

        A traced position that is NaN, negative or too large gives NaN.
        """
        if isinstance(index, Vector):
            return Vector("take", index.width, [self, index])
        positions = np.ravel(np.arange(self.width)[index])
        if np.array_equal(positions, np.arange(self.width)):
            return self
        return self[constant(positions)]

    def as_single(self) -> Vector:
        """Rounded to the nearest float32."""
        return elementwise("single", self)

    def clip(self, low: Operand | None = None, high: Operand | None = None) -> Vector:
        raised = self if low is None else elementwise("maximum", self, low)
        return raised if high is None else elementwise("minimum", raised, high)

    # Each reduction gives one number, or one for each of `groups` runs of equal length, as
    # `x.reshape(groups, -1).sum(axis=1)` does. A gap spreads as it does in NumPy.

    def sum(self, groups: int = 1) -> Vector:
        return self._reduced("sum", groups)

    def mean(self, groups: int = 1) -> Vector:
        return self.sum(groups) / (self.width // groups)

    def max(self, groups: int = 1) -> Vector:
        return self._reduced("max", groups)

    def min(self, groups: int = 1) -> Vector:
        return -(-self).max(groups)

    def argmax(self, groups: int = 1) -> Vector:
        return self._reduced("argmax", groups)

    def argmin(self, groups: int = 1) -> Vector:
        return (-self).argmax(groups)

    def any(self, groups: int = 1) -> Vector:
        return (self != 0).sum(groups) > 0

    def all(self, groups: int = 1) -> Vector:
        return (self == 0).sum(groups) == 0

    def _reduced(self, operation: str, groups: int) -> Vector:
        if self.width % groups or not (self.width or operation == "sum"):
            raise ValueError(f"a vector of width {self.width} has no {operation} in {groups} groups")
        return Vector(operation, groups, [self])


def constant(values: Operand, holds: str = "") -> Vector:
    """The same numbers for every row. `holds` says why they are training rows, if they are."""
    if isinstance(values, Vector):
        return values
    array = np.asarray(values, dtype=float)
    if sum(length != 1 for length in array.shape) > 1:
        raise ValueError(f"the shape {array.shape} is not a vector's")
    return Vector("constant", array.size, holds=holds, values=array)


def elementwise(operation: str, *operands: Operand) -> Vector:
    """An operation on each element. An operand of width 1 serves every element."""
    inputs = [constant(operand) for operand in operands]
    (width,) = np.broadcast_shapes(*(each.width for each in inputs))
    return Vector(operation, width, inputs)


def array_key(array: np.ndarray) -> bytes:
    return hashlib.sha256(array.data).digest()


def _plain(setting: Any) -> Any:
    """An array is copied into flat doubles, row after row, which is how the script sees it."""
    if isinstance(setting, np.ndarray):
        return np.array(setting, dtype=float, order="C").ravel()
    return setting.item() if isinstance(setting, np.generic) else setting
