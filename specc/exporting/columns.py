"""One row's cell of a table, traced: a number, a date, true or false, or a text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from specc.columns import numbers, values_of
from specc.exporting.operations import category, number, searchsorted, take, where
from specc.exporting.vector import NotExportable, Vector

TracedFault = tuple[str, Vector]
"""A reason, and whether it holds for the row."""


@dataclass(frozen=True, eq=False)
class Numbers:
    """As `specc.columns.numbers` gives them: NaN for a gap, 1 for true, and a date in days since 1970."""

    values: Vector
    dtype: pl.DataType
    labels: tuple[Any, ...] = ()
    """The values that it is known to take, if it is a category."""

    @property
    def missing(self) -> Vector:
        return np.isnan(self.values)

    def among(self, known: Sequence[Any]) -> Vector:
        """Its position among `known`, with -1 for another value and NaN for a gap. They may be its text."""
        given = pl.Series(list(known), strict=False)
        if given.dtype == pl.String and self.dtype == pl.Boolean:
            given = given.replace_strict({"true": 1, "false": 0}, default=None)
        elif given.dtype == pl.String:
            given = given.str.to_datetime() if self.dtype.is_temporal() else given.cast(float, strict=False)
        values = numbers(given)
        order = np.argsort(values, kind="stable")
        place = searchsorted(values[order], self.values)
        found = take(values[order], place) == self.values
        return where(self.missing, np.nan, where(found, take(order, place), -1))


@dataclass(frozen=True, eq=False)
class Text:
    """The graph holds no text. It can only ask which of some texts this one is."""

    among: Callable[[Sequence[Any]], Vector]
    """Its position among the given texts, with -1 for another text and NaN for a gap."""
    labels: tuple[str, ...]
    """The texts that it is known to be."""
    closed: bool = False
    """Whether it can be no other."""
    dtype = pl.String()

    @property
    def missing(self) -> Vector:
        return np.isnan(self.among(self.labels))


Column = Numbers | Text
Columns = Mapping[str, Column]


def input_column(name: str, known: pl.Series, categorical: bool = False) -> Column:
    """The input of this name, of the type that `known` has, which is that column of the study's table."""
    is_text = known.dtype in (pl.String, pl.Categorical, pl.Enum)
    labels = tuple(known.drop_nulls().unique().sort()) if is_text or categorical else ()
    if is_text:
        return Text(lambda texts: category(name, texts), labels)
    return Numbers(finite(number(name)), known.dtype, (False, True) if known.dtype == pl.Boolean else labels)


def input_columns(frame: pl.DataFrame, categorical: Sequence[str] = ()) -> dict[str, Column]:
    return {name: input_column(name, values_of(frame, name), name in categorical) for name in frame.columns}


def numbers_of(columns: Columns, name: str) -> Vector:
    if isinstance(column := columns[name], Text):
        raise NotExportable(f"the text `{name}` as a number")
    return column.values


def coded_text(codes: Vector, texts: Sequence[str | None]) -> Text:
    """`texts[codes]`. A code that is NaN or negative gives a gap, as does a text that is None."""

    def among(known: Sequence[Any]) -> Vector:
        places = {text: place for place, text in enumerate(known)}
        return take([np.nan if text is None else places.get(text, -1) for text in texts], codes)

    return Text(among, tuple(dict.fromkeys(text for text in texts if text is not None)), closed=True)


def finite(values: Vector) -> Vector:
    """An infinity becomes a gap."""
    return where(np.isinf(values), np.nan, values)


def merged(faults: Iterable[TracedFault]) -> list[TracedFault]:
    """Each reason once, in the order in which they first come."""
    rows: dict[str, Vector] = {}
    for reason, holds in faults:
        rows[reason] = rows[reason] | holds if reason in rows else holds
    return list(rows.items())
