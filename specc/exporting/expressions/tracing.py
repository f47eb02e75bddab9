"""From the SQL that DuckDB runs to a traced column.

It is the translated SQL that is traced, so specc's rules for missing values need no second statement here,
and an edit of `ingest.sql` is followed too.
"""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from textwrap import shorten

import numpy as np
import polars as pl

from specc.data.expressions.engine import Sql, computed
from specc.data.expressions.syntax import Node, children, function_name, literal_of, tokens, tree_of, walk
from specc.data.expressions.translation import filled, macros_for, replace_node
from specc.errors import UserError
from specc.exporting.columns import Column, Columns, Numbers, Text, TracedFault, coded_text, finite, merged
from specc.exporting.expressions import logic
from specc.exporting.expressions.arithmetic import FUNCTIONS, calculated
from specc.exporting.expressions.dates import of_dates
from specc.exporting.expressions.logic import NULL, verdict
from specc.exporting.expressions.tables import MOST_CELLS, cells_for, sql_of, tabulated
from specc.exporting.operations import where
from specc.exporting.vector import NotExportable, Vector, constant

_ORDERS = {
    "COMPARE_LESSTHAN": operator.lt,
    "COMPARE_LESSTHANOREQUALTO": operator.le,
    "COMPARE_GREATERTHAN": operator.gt,
    "COMPARE_GREATERTHANOREQUALTO": operator.ge,
}
_BITS = {"tinyint": 8, "smallint": 16, "integer": 32, "bigint": 64, "hugeint": 128}
_SQL_TYPES = {pl.Int64: "BIGINT", pl.Boolean: "BOOLEAN", pl.Date: "DATE", pl.Datetime: "TIMESTAMP"}


@dataclass(frozen=True, eq=False)
class TracedExpression:
    column: Column
    """NaN and infinity are missing in it."""
    refusals: list[TracedFault]
    """Why a row's value cannot be trusted: it has a new category, or DuckDB would stop at it."""


def traced(text: str, columns: Columns, sql: Sql | None = None) -> TracedExpression:
    """As `engine.computed`, with the wrapper of `sql`. NotExportable names the part at fault."""
    if sql is None:
        sql = computed(text, _sample(text, columns)).sql
    tracer = _Tracer(text, sql, columns)
    column = tracer.value(tree_of(f"{sql.wrapper}({sql.text}\n)"))
    if isinstance(column, logic.Computed):
        column = Numbers(finite(column.values), column.dtype, column.labels)
    return TracedExpression(column, merged(tracer.refusals))


def _sample(text: str, columns: Columns) -> pl.DataFrame:
    """Enough for DuckDB to settle the types: the known texts show whether they are codes for numbers."""
    read = {name: columns[name] for name in _names_in(tree_of(text))}
    rows = max((len(column.labels) for column in read.values() if isinstance(column, Text)), default=0)
    cells = {
        name: pl.Series(column.labels if isinstance(column, Text) else [], dtype=column.dtype)
        for name, column in read.items()
    }
    return pl.DataFrame({name: own.extend_constant(None, rows - len(own)) for name, own in cells.items()})


def _names_in(node: Node) -> list[str]:
    return list(dict.fromkeys(one["column_names"][0] for one in walk(node) if one["class"] == "COLUMN_REF"))


class _NeedsTable(Exception):
    """The graph has no operation for a node, or none for the types of its arguments."""


class _Tracer:
    def __init__(self, text: str, sql: Sql, columns: Columns) -> None:
        self.shown, self.macros = shorten(text, 60), sql.macros
        self.columns = {in_sql: columns[name] for name, in_sql in sql.columns.items()}
        self.names = {in_sql: name for name, in_sql in sql.columns.items()}
        self.refusals: list[TracedFault] = []
        self.reached = constant(1)
        """Whether DuckDB computes the present node for a row. It skips the branches that are not taken."""

    def value(self, node: Node) -> Column:
        if node["class"] == "COLUMN_REF":
            return self.columns[node["column_names"][0]]
        if (literal := _literal(node)) is not None:
            return literal
        before = len(self.refusals)
        try:
            return self._operation(node, list(children(node))) if _names_in(node) else self._table(node)
        except _NeedsTable:
            del self.refusals[before:]
            return self._table(node)

    def _operation(self, node: Node, parts: list[Node]) -> Column:
        match kind := node["type"]:
            case "FUNCTION":
                return self._call(node, parts)
            case "CASE_EXPR":
                return self._case(parts[:-1:2], [*parts[1:-1:2], parts[-1]])
            case "OPERATOR_COALESCE":
                return self._case([filled("x IS NOT NULL", x=part) for part in parts[:-1]], parts)
            case "OPERATOR_CAST":
                return self._cast(node, *self._numbers(parts[:1]))
            case "OPERATOR_IS_NULL" | "OPERATOR_IS_NOT_NULL":
                missing = self.value(parts[0]).missing
                return verdict(~missing if "NOT" in kind else missing)
            case "OPERATOR_NOT":
                return verdict(1 - self._truth(parts[0]))
            case "CONJUNCTION_AND" | "CONJUNCTION_OR":
                return verdict(reduce(logic.both if "AND" in kind else logic.either, map(self._truth, parts)))
            case "COMPARE_BETWEEN":
                return self.value(filled("x >= y AND x <= z", x=parts[0], y=parts[1], z=parts[2]))
            case "COMPARE_EQUAL" | "COMPARE_IN" | "COMPARE_NOTEQUAL" | "COMPARE_NOT_IN":
                found = self._is_among(parts)
                return verdict(1 - found if "NOT" in kind else found)
            case "COMPARE_DISTINCT_FROM" | "COMPARE_NOT_DISTINCT_FROM":
                first, second = self._alike(parts)
                same = (self._equal(first, second) == 1) | (first.missing & second.missing)
                return verdict(same if "NOT" in kind else ~same)
            case _ if kind in _ORDERS:
                return verdict(logic.compared(_ORDERS[kind], *self._numbers(parts)))
        raise _NeedsTable

    def _call(self, node: Node, parts: list[Node]) -> Column:
        name = function_name(node)
        if any(argument["name"] for argument in node["arguments"]):
            raise _NeedsTable
        if name in self.macros:
            return self._macro(name, parts[0])
        if name == "if":
            return self._case(parts[:1], parts[1:])
        if name == "nullif":
            return self.value(filled("CASE WHEN x = y THEN NULL ELSE x END", x=parts[0], y=parts[1]))
        if name in ("least", "greatest"):
            return logic.extreme(operator.le if name == "least" else operator.ge, self._numbers(parts))
        unit = literal_of(parts[0], "STRING") if name.startswith("date") else None
        arguments = self._numbers(parts[1:] if unit else parts)
        if any(argument.dtype.is_temporal() for argument in arguments):
            if result := of_dates(name, unit, arguments):
                return result
        elif name in FUNCTIONS:
            # Only an edited file can call `log` without its base.
            return calculated("log10" if name == "log" and len(parts) == 1 else name, arguments)
        raise _NeedsTable

    def _macro(self, name: str, argument: Node) -> Column:
        words = [token.text for token in tokens(self.macros[name])]
        if name == "finite" and words == [token.text for token in tokens(macros_for("")[name])]:
            # The commonest macro takes two nodes this way, and a dozen if it is written out.
            if isinstance(value := self.value(argument), Text):
                raise _NeedsTable
            return Numbers(finite(value.values), value.dtype, value.labels)
        return self.value(filled("\n".join(words[words.index(")") + 2 :]), x=argument))

    def _case(self, conditions: Sequence[Node], results: Sequence[Node]) -> Column:
        taken, reached, open_rows = [], [], self.reached
        for condition in conditions:
            with self._only(open_rows):
                taken.append(self._truth(condition) == 1)
            reached.append(open_rows & taken[-1])
            open_rows = open_rows & ~taken[-1]
        return logic.chosen(taken, self._alike(results, [*reached, open_rows]))

    def _cast(self, node: Node, value: Numbers) -> Column:
        empty = sql_of(node | {"child": tree_of("NULL")})
        kind = computed(empty, pl.DataFrame({"row": [0]}), Sql(empty, {}, {})).sql_type
        if value.dtype.is_temporal():
            if kind == "date":
                return Numbers(np.floor(value.values), pl.Date())
            if kind == "timestamp":
                return Numbers(value.values, pl.Datetime())
        elif kind == "boolean":
            return verdict(logic.truth(value))
        elif kind == "double":
            return logic.Computed(value.values, pl.Float64(), value.labels, null=value.missing)
        elif kind in _BITS:
            whole, limit = np.rint(value.values) + 0, 2.0 ** (_BITS[kind] - 1)
            fits = (whole >= -limit) & (whole < limit)
            if not node["try_cast"]:
                self._refuse(f"`{self.shown}` cannot be computed", ~fits & ~value.missing)
            return Numbers(where(fits, whole, np.nan), pl.Int64())
        raise _NeedsTable

    def _is_among(self, parts: Sequence[Node]) -> Vector:
        value, *options = self._alike(parts)
        if len(options) > 2 and all(map(_literal, parts[1:])) and NULL not in options:
            # A long list of constants is one look-up.
            place = value.among([option.labels[0] for option in options])
            return where(value.missing, np.nan, place >= 0)
        return reduce(logic.either, (self._equal(value, option) for option in options))

    def _equal(self, first: Column, second: Column) -> Vector:
        if isinstance(first, Numbers) and isinstance(second, Numbers):
            return logic.compared(operator.eq, first, second)
        if not isinstance(first, Text) or not isinstance(second, Text):
            return NULL.values
        equal, both_new = logic.same_text(first, second)
        self._refuse(f"`{self.shown}` compares two new categories, which this page cannot do", both_new)
        return equal

    def _truth(self, node: Node) -> Vector:
        return logic.truth(*self._numbers([node]))

    def _numbers(self, parts: Sequence[Node]) -> list[Numbers]:
        numbers = [value for value in self._alike(parts) if isinstance(value, Numbers)]
        if len(numbers) < len(parts):
            raise _NeedsTable
        return numbers

    def _alike(self, parts: Sequence[Node], reached: Sequence[Vector] = ()) -> list[Column]:
        """All text or all numbers, but for NULL. Quoted text takes the others' type, as in `x > '3'`."""
        values = []
        for part, rows in zip(parts, reached or [self.reached] * len(parts), strict=True):
            with self._only(rows):
                values.append(self.value(part))
        numbers = [value for value in values if isinstance(value, Numbers) and value is not NULL]
        for at, part in enumerate(parts):
            if numbers and isinstance(values[at], Text):
                if literal_of(part, "STRING") is None:
                    raise _NeedsTable
                kind = _SQL_TYPES.get(logic.common_type(numbers).base_type(), "DOUBLE")
                values[at] = self._table(filled(f"CAST(x AS {kind})", x=part))
        return values

    def _table(self, original: Node) -> Column:
        """A part that reads numbers, such as `CASE WHEN age < 28 ...`, is traced as one category."""
        node, categories = deepcopy(original), dict[str, Column]()
        name = function_name(node)
        what = f"`{name}`" if name.isidentifier() else "a conversion" if node["class"] == "CAST" else "a part"
        for part in self._categories_in(node):
            column, read = self.value(part), _names_in(part)
            if not column.labels and isinstance(column, Numbers):
                raise NotExportable(f"{what} in `{self.shown}`")
            if not (isinstance(column, Text) and column.closed) and column.dtype != pl.Boolean:
                subject = f"`{self.names[read[0]]}`" if part["class"] == "COLUMN_REF" else "a value"
                reason = f"{subject} is a new category, for which this page cannot compute `{self.shown}`"
                self._refuse(reason, column.among(column.labels) < 0)
            place = next((key for key, one in categories.items() if one is column), f"c{len(categories)}")
            categories[place] = column
            replace_node(part, tree_of(place))
        if cells_for(categories) > MOST_CELLS:
            raise NotExportable(f"{what} of over {MOST_CELLS:,} combinations of categories in `{self.shown}`")
        try:
            column, failed = tabulated(node, categories, self.macros)
        except UserError:
            raise NotExportable(f"{what} in `{self.shown}`") from None
        self._refuse(f"`{self.shown}` cannot be computed", failed)
        return column

    def _categories_in(self, node: Node) -> Iterator[Node]:
        for part in children(node):
            columns = [self.columns[name] for name in _names_in(part)]
            if part["class"] != "COLUMN_REF" and all(one.labels or isinstance(one, Text) for one in columns):
                yield from self._categories_in(part)
            else:
                yield part

    @contextmanager
    def _only(self, rows: Vector) -> Iterator[None]:
        outer, self.reached = self.reached, rows
        try:
            yield
        finally:
            self.reached = outer

    def _refuse(self, reason: str, rows: Vector | None) -> None:
        if rows is not None:
            self.refusals.append((reason, rows & self.reached))


def _literal(node: Node) -> Column | None:
    if literal_of(node, "NULL_LITERAL") is not None:
        return NULL
    if (text := literal_of(node, "STRING")) is not None:
        return coded_text(constant(0), [text])
    if text := literal_of(node, "INTEGER"):
        return Numbers(constant(int(text)), pl.Int64(), (int(text),))
    if text := literal_of(node, "NUMERIC"):
        return Numbers(constant(float(text)), pl.Float64(), (float(text),))
    return None
