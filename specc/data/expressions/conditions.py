"""Checks of a condition: a filter, or one that a design must meet."""

from collections.abc import Collection, Mapping

import polars as pl

from specc.data.expressions.syntax import children, literal_of, tree_of, walk
from specc.errors import UserError, suggestion

_EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN")


def require_verdicts(text: str, values: pl.Series) -> None:
    if values.dtype != pl.Boolean:
        raise UserError(f"`{text}` must be true or false for each row. Compare it with something: `x > 0`.")


def require_known_categories(text: str, categories: Mapping[str, Collection[str]]) -> None:
    """`mode = 'sheer'` would hold for no row, and `mode <> 'sheer'` for all."""
    for node in walk(tree_of(text)):
        parts = list(children(node)) if node["type"] in _EQUALITIES else []
        for name in (part["column_names"][0] for part in parts if part["class"] == "COLUMN_REF"):
            for value in (literal_of(part, "STRING") for part in parts):
                if value is not None and name in categories and value not in categories[name]:
                    raise UserError(f"`{name}` is never `{value}`. {suggestion(value, categories[name])}")
