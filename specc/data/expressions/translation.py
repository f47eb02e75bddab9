"""From a spec's expression to SQL in which numbers and missing values behave as a scientist expects."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from functools import cache, lru_cache
from typing import Any

from specc.data.expressions.checks import (
    ARITHMETIC,
    FINITENESS,
    check_size,
    is_negative_number,
    parse,
)
from specc.data.expressions.syntax import (
    Node,
    children,
    function_name,
    literal_of,
    selected,
    to_sql,
    to_tree,
    tree_of,
    walk,
)
from specc.errors import UserError

MACROS = {
    "finite": (
        "DuckDB takes NaN for the greatest number. This makes NaN and infinity missing.",
        # TRY_CAST lets dates and intervals through, which `+` and `-` also return.
        "CASE WHEN NOT isfinite(TRY_CAST(x AS DOUBLE)) THEN NULL ELSE x END",
    ),
    "wide": ("A column of whole numbers has 64 bits, so that its products fit.", "x * 1::BIGINT"),
    "as_float": ("A column of other numbers holds 64-bit floats.", "finite(x::DOUBLE)"),
    "as_number": (
        "Codes such as 1.1 and 1.10 are kept as text. This reads one as a number.",
        r"regexp_replace(x, ',(\d\d?)$', '.\1')::DOUBLE",
    ),
}
"""The macros that translated SQL calls: the comment that explains each, and its body."""
WIDTHS = (None, "BIGINT", "DOUBLE")
"""The types that sums and products may be widened to. The first that does not overflow is used."""

Renames = tuple[tuple[str, str], ...]
"""Pairs of a column's name in the spec and its name in SQL."""


def macro_sql(name: str, body: str) -> str:
    return f"CREATE OR REPLACE MACRO {name}(x) AS {body};"


def macros_for(sql: str) -> dict[str, str]:
    """The statements that define the macros in a translation. `finite` also serves the others."""
    used = (name for name in MACROS if name == "finite" or f"{name}(" in sql)
    return {name: macro_sql(name, MACROS[name][1]) for name in used}


@lru_cache(maxsize=1024)
def translated(text: str, renames: Renames, width: str | None, codes: frozenset[str]) -> str:
    """The SQL for a checked expression. Where that needs no change, it is the text itself.

    The text columns in `codes` are read as numbers.
    """
    tree = to_tree(f"SELECT {text}")
    original = deepcopy(tree)
    selected(tree)[0] = _rewritten(selected(tree)[0], dict(renames), width, codes)
    check_size(selected(tree)[0], text)
    # DuckDB alters unusual spaces, and in ingest.sql a leading comment holds the spec's own expression.
    if tree == original and text.replace("\n", "").isprintable() and not text.lstrip().startswith("--"):
        return text.strip()
    return to_sql(tree).removeprefix("SELECT ")


def is_translation(sql: str, text: str, renames: Renames) -> bool:
    """Whether `text` gives exactly this SQL, for some table."""
    calls = (node for node in walk(tree_of(sql)) if function_name(node) == "as_number")
    names = [name for call in calls for node in children(call) for name in node.get("column_names", ())]
    spec_names = {in_sql: name for name, in_sql in renames}
    codes = frozenset(spec_names.get(name, name) for name in names)
    with suppress(UserError):
        return any(translated(parse(text).text, renames, width, codes) == sql for width in WIDTHS)
    return False


def _rewritten(node: Node, renames: Mapping[str, str], width: str | None, codes: frozenset[str]) -> Node:
    if node["class"] == "COLUMN_REF":
        [name] = node["column_names"]
        node = node | {"column_names": [renames.get(name, name)]}
        return filled("as_number(x)", x=node) if name in codes else node
    if (number := literal_of(node, "NUMERIC")) and "e" not in number.lower():
        # With an exponent it is a float. As a DECIMAL, 0.1 would bring its own rounding and overflow.
        return node | {"literal": node["literal"] | {"text": f"{number}e0"}}
    if node["class"] == "TYPE":
        lossy = node["type_name"].upper() in {"FLOAT", "REAL", "DECIMAL", "NUMERIC"} and not node["children"]
        return _template("CAST(x AS DOUBLE)")["type_expr"] if lossy else node
    name = function_name(node)
    for child in children(node):
        new = _rewritten(child, renames, width, codes)
        # NaN is greater than any number in SQL, so it is made missing wherever it leaves the arithmetic.
        if _is_arithmetic(child) and name not in FINITENESS and not _is_arithmetic(node):
            new = filled("finite(x)", x=new)
        replace_node(child, new)
    return _with_guards(node, width)


def _is_arithmetic(node: Node) -> bool:
    """Whether a node's value can be NaN or infinite."""
    if node["class"] == "CASE":
        return any(map(_is_arithmetic, children(node)))
    if node["class"] == "CAST":
        return node["type_expr"].get("type_name", "").upper() in {"DOUBLE", "FLOAT", "REAL"}
    return function_name(node) in ARITHMETIC


def _with_guards(node: Node, width: str | None) -> Node:
    """The call, with what keeps it from overflowing, failing or hiding a missing value."""
    name, arguments = function_name(node), list(children(node))
    if width and name in {"+", "-", "*"}:
        replace_node(arguments[0], filled(f"x * CAST(1 AS {width})", x=arguments[0]))
    if name in {"%", "mod"} and len(arguments) == 2:
        # A whole number modulo 0 would stop the query.
        replace_node(arguments[1], filled("nullif(x, 0)", x=arguments[1]))
    if name in {"^", "**"} and is_negative_number(arguments[0]):
        # DuckDB would print `(-2)^x` without the brackets that the checks ask for.
        replace_node(arguments[0], filled("CAST(x AS DOUBLE)", x=arguments[0]))
    if name in {"least", "greatest"}:
        for argument in arguments:
            if not literal_of(argument, "INTEGER", "NUMERIC"):
                node = filled("CASE WHEN x IS NOT NULL THEN y END", x=argument, y=node)
    return node


def replace_node(node: Node, new: Node) -> None:
    new = dict(new)
    node.clear()
    node.update(new)


_template = cache(tree_of)


def filled(template: str, **parts: Node) -> Node:
    """The tree of a template, with a copy of each part in place of the column of its name."""

    def fill(value: Any) -> Any:
        if isinstance(value, list):
            return [fill(item) for item in value]
        if not isinstance(value, dict):
            return value
        if value.get("class") == "COLUMN_REF":
            return dict(parts[value["column_names"][0]])
        return {key: fill(item) for key, item in value.items()}

    return fill(_template(template))
