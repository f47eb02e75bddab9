"""From a file to a valid `Spec`, or to all of its mistakes at once."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from specc.checksums import checksum
from specc.errors import UserError
from specc.spec.document import Document, Unreadable
from specc.spec.problems import Located, Problem, SpecError
from specc.spec.rules import entry_problems
from specc.spec.study import Spec
from specc.spec.toml_text import read_toml
from specc.spec.wording import NotText, problems_in
from specc.spec.yaml_text import read_yaml

_READERS = {".yaml": read_yaml, ".yml": read_yaml, ".toml": read_toml}


@dataclass(frozen=True)
class LoadedSpec:
    spec: Spec
    path: Path
    content: bytes
    document: Document = field(repr=False, compare=False)

    @property
    def spec_hash(self) -> str:
        """Of what the spec means: comments, layout and the choice of YAML or TOML play no part."""
        return checksum(self.spec.model_dump(mode="json", exclude_unset=True))

    def error(self, problems: Iterable[Problem]) -> SpecError:
        """Places problems in the file. Their paths follow `Spec`, whatever short forms the file uses."""
        return SpecError(self.path, self.document.locate(problems))


def load(path: Path) -> LoadedSpec:
    """Reads a YAML or TOML spec, and checks all that can be checked without its data and its estimators."""
    read = _READERS.get(path.suffix.lower())
    if read is None:
        raise UserError(f"{path}: a spec's name must end in one of {', '.join(_READERS)}.")
    try:
        content = path.read_bytes()
        document = read(content.decode("utf-8-sig"))
    except OSError as error:
        raise UserError(f"{path}: cannot read the spec: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SpecError(path, [Located(line, 1, "This line is not UTF-8. Save the spec as UTF-8.")]) from None
    except Unreadable as error:
        raise SpecError(path, [error.problem]) from None

    spec, problems = _validate(document.values, path.stem)
    while _restore_text(document, problems):
        spec, problems = _validate(document.values, path.stem)
    if spec is None or problems or document.problems:
        raise SpecError(path, [*document.problems, *document.locate(problems)])
    return LoadedSpec(spec, path, content, document)


def _validate(values: Any, stem: str) -> tuple[Spec | None, list[Problem]]:
    if not isinstance(values, dict):
        return None, [Problem((), "A spec must be a mapping with `data`, `target` and `models`.")]
    problems = list(entry_problems(values))
    try:
        return Spec.model_validate({"study": stem, **values}), problems
    except ValidationError as error:
        return None, problems + problems_in(error)


def _restore_text(document: Document, problems: list[Problem]) -> bool:
    """Where text belongs, `010`, `1.10` and `TRUE` mean what was written. Tells whether any was put back."""
    restored = False
    for problem in problems:
        if isinstance(problem, NotText) and (path := document.nearest(problem.path)) in document.written:
            parent = reduce(getitem, path[:-1], document.values)
            restored |= not isinstance(parent[path[-1]], str)
            parent[path[-1]] = document.written[path]
    return restored
