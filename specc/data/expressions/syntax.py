"""SQL text as DuckDB's own tokens and syntax trees, on the one locked connection that expressions use."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from threading import Lock
from typing import Any, NamedTuple

import duckdb

Node = dict[str, Any]

_LOCK = Lock()
_OPAQUE = re.compile(
    r"""(?P<comment>--[^\r\n]*|/\*.*?\*/)
    | "(?:[^"]|"")*" | \b[eE]'(?:[^'\\]|\\.|'')*' | '(?:[^']|'')*' | \$(?P<tag>\w*)\$.*?\$(?P=tag)\$""",
    re.DOTALL | re.VERBOSE,
)


@cache
def _connection() -> duckdb.DuckDBPyConnection:
    opened = duckdb.connect(config={"threads": 1, "enable_external_access": False})
    opened.execute("SET TimeZone = 'UTC'")
    opened.execute("SET lock_configuration = true")
    return opened


@contextmanager
def database() -> Iterator[duckdb.DuckDBPyConnection]:
    """An in-memory database that can reach no file, held by one thread at a time."""
    with _LOCK:
        yield _connection()


@lru_cache(maxsize=256)
def _call(function: str, argument: str) -> str:
    with database() as connection:
        return connection.execute(f"SELECT {function}(?)", [argument]).fetchall()[0][0]


def to_tree(sql: str) -> Node:
    """Parse without running anything. A syntax error comes back under the key `error`."""
    return json.loads(_call("json_serialize_sql", sql))


def to_sql(tree: Node) -> str:
    return _call("json_deserialize_sql", json.dumps(tree))


class Token(NamedTuple):
    text: str
    start: int
    """Its offset in the statement, in bytes."""


def tokens(statement: str) -> list[Token]:
    """The words, names, literals and signs of a statement, without its comments and semicolons."""
    encoded, found = statement.encode(), duckdb.tokenize(statement)
    ends = [*(start for start, _ in found[1:]), len(encoded)]
    return [
        Token(text, start)
        for (start, kind), end in zip(found, ends, strict=True)
        if (text := encoded[start:end].decode().strip()) != ";" and kind.name != "comment"
    ]


def selected(tree: Node) -> list[Node]:
    """The expressions that a parsed SELECT lists."""
    return tree["statements"][0]["node"]["select_list"]


def tree_of(expression: str) -> Node:
    return selected(to_tree(f"SELECT {expression}"))[0]


def children(value: Any) -> Iterator[Node]:
    """The expressions directly inside a node, whichever keys its class keeps them under."""
    for part in value.values() if isinstance(value, dict) else value:
        if isinstance(part, dict) and "class" in part:
            yield part
        elif isinstance(part, dict | list):
            yield from children(part)


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)


def function_name(node: Node) -> str:
    """The function or operator that a node calls; empty for any other node."""
    return node.get("function_name", "").lower()


def literal_of(node: Node, *kinds: str) -> str | None:
    """The text of a constant of one of these kinds, such as STRING. None for any other node."""
    literal = node.get("literal", {})
    return literal["text"] if literal.get("kind") in kinds else None


def masked(sql: str) -> str:
    """Text of the same length in which comments are blank and whatever is quoted holds only `_`."""

    def mask(match: re.Match[str]) -> str:
        text = match[0]
        quote = '"' if text[0] == '"' else "'"
        return " " * len(text) if match["comment"] else quote + "_" * (len(text) - 2) + quote

    return _OPAQUE.sub(mask, sql)


def comments(sql: str) -> list[str]:
    return [match[0] for match in _OPAQUE.finditer(sql) if match["comment"]]
