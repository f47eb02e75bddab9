"""SQL's NULL in a graph: comparisons, choices, and logic with three values."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from specc.exporting.columns import Column, Numbers, Text, coded_text
from specc.exporting.operations import where
from specc.exporting.vector import Vector, constant

NULL = Numbers(constant(np.nan), pl.Null())


@dataclass(frozen=True, eq=False)
class Computed(Numbers):
    """The result of arithmetic, which can be NaN without being NULL."""

    null: Vector = field(kw_only=True)

    @property
    def missing(self) -> Vector:
        return self.null


def any_missing(values: Iterable[Column]) -> Vector:
    return reduce(operator.or_, (value.missing for value in values))


def verdict(values: Vector) -> Numbers:
    return Numbers(values, pl.Boolean(), (False, True))


def truth(value: Numbers) -> Vector:
    """1, 0, or NaN for unknown."""
    return value.values if value.dtype == pl.Boolean else where(value.missing, np.nan, value.values != 0)


def both(first: Vector, second: Vector) -> Vector:
    return where((first == 0) | (second == 0), 0, first * second)


def either(first: Vector, second: Vector) -> Vector:
    return where((first == 1) | (second == 1), 1, first + second)


def compared(compare: Callable[[Any, Any], Vector], first: Numbers, second: Numbers) -> Vector:
    holds = compare(first.values, second.values)
    if isinstance(first, Computed) or isinstance(second, Computed):
        # DuckDB takes NaN for the greatest number, and for equal to itself.
        ours, theirs = np.isnan(first.values), np.isnan(second.values)
        holds = where(ours | theirs, compare(ours, theirs), holds)
    return where(first.missing | second.missing, np.nan, holds)


def same_text(first: Text, second: Text) -> tuple[Vector, Vector | None]:
    """Whether they are equal, and where that cannot be told, since both are new texts."""
    closed = next((one for one in (second, first) if one.closed), None)
    labels = closed.labels if closed else _labels_of([first, second])
    ours, theirs = first.among(labels), second.among(labels)
    equal = where(np.isnan(ours + theirs), np.nan, ours == theirs)
    return equal, None if closed else (ours < 0) & (theirs < 0)


def chosen(conditions: Sequence[Vector], values: Sequence[Column]) -> Column:
    """The value of the first condition that is not 0, or else the last value."""
    if any(isinstance(value, Text) for value in values):
        texts = [value if isinstance(value, Text) else coded_text(NULL.values, []) for value in values]
        closed = all(text.closed for text in texts)
        return Text(
            lambda known: _picked(conditions, [text.among(known) for text in texts]),
            _labels_of(texts),
            closed,
        )
    return _chosen_number(conditions, [value for value in values if isinstance(value, Numbers)])


def extreme(beats: Callable[[Any, Any], Vector], values: Sequence[Numbers]) -> Numbers:
    """DuckDB's `least` or `greatest`, which skip NULL."""
    best = values[0]
    for value in values[1:]:
        best = _chosen_number([value.missing | (compared(beats, best, value) == 1)], [best, value])
    return best


def _picked(conditions: Sequence[Vector], options: Sequence[Vector]) -> Vector:
    picked = options[-1]
    for condition, option in zip(conditions[::-1], options[-2::-1], strict=True):
        picked = where(condition, option, picked)
    return picked


def _chosen_number(conditions: Sequence[Vector], numbers: Sequence[Numbers]) -> Numbers:
    picked, dtype = _picked(conditions, [one.values for one in numbers]), common_type(numbers)
    labels = _labels_of(numbers) if all(one.labels or one is NULL for one in numbers) else ()
    if any(isinstance(one, Computed) for one in numbers):
        return Computed(picked, dtype, labels, null=_picked(conditions, [one.missing for one in numbers]))
    return Numbers(picked, dtype, labels)


def common_type(values: Iterable[Numbers]) -> pl.DataType:
    """The type that DuckDB brings these values to."""
    empty = (pl.DataFrame(schema={"value": value.dtype}) for value in values)
    return pl.concat(empty, how="vertical_relaxed").dtypes[0]


def _labels_of(values: Iterable[Column]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(label for value in values for label in value.labels))
