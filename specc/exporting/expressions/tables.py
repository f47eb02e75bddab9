"""What the graph cannot compute, such as a function of text, DuckDB computes for every known category."""

from collections.abc import Mapping
from itertools import product
from math import prod

import numpy as np
import polars as pl

from specc.columns import numbers
from specc.data.expressions.engine import Sql, computed
from specc.data.expressions.syntax import Node, selected, to_sql, to_tree
from specc.errors import UserError
from specc.exporting.columns import Column, Numbers, coded_text
from specc.exporting.expressions.logic import Computed
from specc.exporting.operations import take, where
from specc.exporting.vector import Vector, constant

MOST_CELLS = 50_000


def sql_of(node: Node) -> str:
    tree = to_tree("SELECT 1")
    selected(tree)[0] = node
    return to_sql(tree).removeprefix("SELECT ")


def cells_for(categories: Mapping[str, Column]) -> int:
    return prod(len(column.labels) + 1 for column in categories.values())


def tabulated(
    node: Node, categories: Mapping[str, Column], macros: Mapping[str, str]
) -> tuple[Column, Vector | None]:
    """The value of a node that reads only these categories, and where DuckDB would stop with an error.

    A new category gives a gap, which the caller must refuse.
    """
    cell = constant(0)
    for column in categories.values():
        place = column.among(column.labels)
        place = where(np.isnan(place), len(column.labels), where(place < 0, np.nan, place))
        cell = cell * (len(column.labels) + 1) + place
    cells = zip(*product(*([*column.labels, None] for column in categories.values())), strict=True)
    rows = pl.DataFrame(
        pl.Series(name, values, strict=False).cast(column.dtype)
        for (name, column), values in zip(categories.items(), cells, strict=True)
    )

    sql = Sql(sql_of(node), {name: name for name in categories}, macros)
    values, failed = _answers(sql, rows if categories else pl.DataFrame({"row": [0]}))
    return _looked_up(values, cell), take(failed, cell) == 1 if any(failed) else None


def _answers(sql: Sql, rows: pl.DataFrame) -> tuple[pl.Series, list[bool]]:
    """The values, and which rows fail, as `'n/a'::DOUBLE` does. Those are found by halving the rows."""
    try:
        return computed(sql.text, rows, sql).values, [False] * rows.height
    except UserError:
        # An error that needs no row is passed on.
        empty = computed(sql.text, rows.clear(), sql).values
    if rows.height == 1:
        return empty.extend_constant(None, 1), [True]
    first, second = (_answers(sql, half) for half in (rows[: rows.height // 2], rows[rows.height // 2 :]))
    return pl.concat([first[0], second[0]]), first[1] + second[1]


def _looked_up(values: pl.Series, cell: Vector) -> Column:
    if values.dtype == pl.String:
        return coded_text(cell, values.to_list())
    found = take(numbers(values), cell)
    if values.dtype.is_float() and not values.is_finite().all():
        return Computed(found, values.dtype, null=take(values.is_null().to_numpy(), cell))
    return Numbers(found, values.dtype, tuple(values.drop_nulls().unique().sort()))
