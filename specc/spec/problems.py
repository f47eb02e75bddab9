"""What is wrong with a spec and where, with pydantic's errors reworded in the spec's own terms."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from specc.errors import UserError

KeyPath = tuple[str | int, ...]
Position = tuple[int, int]
"""A line and a column, both from 1."""


@dataclass(frozen=True)
class Problem:
    """A mistake, at the keys and list indices that lead to it."""

    path: KeyPath
    message: str


@dataclass(frozen=True)
class NoEffect(Problem):
    """A key that does nothing for one target. It is a mistake only if it does nothing for the others too."""


@dataclass(frozen=True, order=True)
class Located:
    """A mistake, at its place in the file."""

    line: int
    column: int
    message: str
    file: str = ""
    """The file, if it is not the spec's own but one that the spec extends."""


class SpecError(UserError):
    """Every mistake found in one spec, in file order and without repeats."""

    def __init__(self, path: Path, problems: Iterable[Located]) -> None:
        self.path = path
        self.problems = tuple(sorted(set(problems), key=lambda problem: (problem.file, problem)))
        super().__init__(path, self.problems)

    def __str__(self) -> str:
        return "\n".join(f"{p.file or self.path}:{p.line}:{p.column}: {p.message}" for p in self.problems)


_EXPECTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
}
_EXAMPLES = {
    "filters": "filters: {slender: height / depth >= 6}",
    "derive": "derive: {ratio: water / cement}",
    "models": "models: {ridge: {}, extra_trees: {}}",
    "combiners": "combiners: {average: {of: [ridge, extra_trees]}}",
    "external": "external: {lab_b: other.csv}",
    "slices": "slices: {age: [0, 7, 28], plant: each}",
    "analyses": "analyses: {correlation: {}, importance: {}}",
    "designs": "designs: {strongest: {vary: [cement, water], goals: {strength: maximize}}}",
    "designs.where": "where: {workable: slump >= 15}",
}


@dataclass(frozen=True)
class NotText(Problem):
    """A value that should be text. Loading mends a name such as `2019` that was read as a number."""


def problems_in(error: ValidationError) -> list[Problem]:
    return [
        (NotText if details["type"] == "string_type" else Problem)(details["loc"], _message(details))
        for details in error.errors()
    ]


def _message(details: ErrorDetails) -> str:
    kind, given, said = details["type"], details["input"], details["msg"]
    keys = [f"`{part}`" for part in details["loc"] if isinstance(part, str)]
    subject = keys[-1] if keys else "A spec"
    if details["loc"] and isinstance(details["loc"][-1], int):
        subject = f"Each item of {subject}"
    if kind == "worded":
        return said
    if kind == "missing":
        return f"{keys[-2] if len(keys) > 1 else 'A spec'} needs {subject}."
    if kind in _EXPECTED:
        # With a short form, the last key is not in the file, and alone would puzzle the reader.
        subject += f" in {keys[-2]}" if len(keys) > 1 else ""
        return f"{subject} must be {_EXPECTED[kind]}, but is {_shown(given)}.{_example(details)}"
    if subject == "`[key]`":
        return "A name cannot be empty."
    if kind in ("too_short", "string_too_short") and not given:
        return f"{subject} cannot be empty."
    return f"{subject} {said.partition(' ')[2].replace(' after validation', '')}."


def _example(details: ErrorDetails) -> str:
    if details["input"] is False and len(details["loc"]) == 2 and details["loc"][0] in _EXAMPLES:
        return " `false` removes an inherited entry, and there is none of this name."
    keys = (
        details["loc"][::2] if details["loc"][:1] == ("designs",) and details["loc"][2:] else details["loc"]
    )
    if keys == ("designs", "goals"):
        return " Say what is wanted of each, as in `goals: {strength: maximize}`."
    example = _EXAMPLES.get(".".join(map(str, keys)))
    return f" Give each a name, as in `{example}`." if example else ""


def _shown(given: object) -> str:
    match given:
        case None:
            return "empty"
        case bool():
            return str(given).lower()
        case dict():
            return "a mapping"
        case list():
            return "a list"
        case str():
            return f"the text `{given}`"
    return str(given)
