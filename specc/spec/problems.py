"""What is wrong with a spec, and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from specc.errors import UserError

KeyPath = tuple[str | int, ...]
Position = tuple[int, int]
"""A line and a column, both from 1."""


@dataclass(frozen=True)
class Problem:
    """A mistake, at the keys and list indices that lead to it."""

    path: KeyPath
    message: str


@dataclass(frozen=True, order=True)
class Located:
    """A mistake, at its place in the file."""

    line: int
    column: int
    message: str
    file: str = ""
    """Set if it is not the spec's own, but one that the spec extends."""


class SpecError(UserError):
    """Every mistake found in one spec, in file order and without repeats."""

    def __init__(self, path: Path, problems: Iterable[Located]) -> None:
        self.path = path
        self.problems = tuple(sorted(set(problems), key=lambda problem: (problem.file, problem)))
        super().__init__(path, self.problems)

    def __str__(self) -> str:
        return "\n".join(f"{p.file or self.path}:{p.line}:{p.column}: {p.message}" for p in self.problems)
