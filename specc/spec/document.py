"""A spec's file as plain values that know where they were written."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from specc.spec.problems import KeyPath, Located, Position, Problem

MOST_BYTES = 1_000_000
MOST_FILES = 20
MOST_VALUES = 50_000
DEEPEST = 40
TOO_DEEP = f"Values are nested more than {DEEPEST} deep, or one holds itself."


class Unreadable(Exception):
    """A mistake after which the rest of a file cannot be read."""

    def __init__(self, position: Position, message: str) -> None:
        super().__init__(message)
        self.problem = Located(*position, message)


@dataclass(frozen=True)
class Document:
    values: Any
    positions: Callable[[], Mapping[KeyPath, Position]]
    """Where each key and list item starts. A function, since for TOML it is slow and only errors need it."""
    written: Mapping[KeyPath, str]
    """The text of values that were read as numbers or booleans."""
    problems: tuple[Located, ...] = ()

    def nearest(self, path: KeyPath) -> KeyPath:
        """The parts of `path` that the file has. A short form leaves some out."""
        value = self.values
        found = []
        for part in path:
            if (isinstance(value, dict) and part in value) or (
                isinstance(value, list) and part in range(len(value))
            ):
                value = value[part]  # type: ignore[index]
                found.append(part)
        return tuple(found)

    def locate(self, problems: Iterable[Problem]) -> list[Located]:
        problems = list(problems)
        positions = self.positions() if problems else {}
        return [Located(*positions.get(self.nearest(p.path), (1, 1)), p.message) for p in problems]
