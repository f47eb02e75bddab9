"""`extends`: a spec's file and those that it extends, merged into values that know which file wrote them."""

import json
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from specc.errors import UserError
from specc.files import path_from
from specc.spec.document import MOST_BYTES, MOST_FILES, Document, Unreadable, nearest, read_toml, read_yaml
from specc.spec.problems import KeyPath, Located, Problem, SpecError
from specc.spec.table import is_checksum
from specc.spec.values import is_model, is_object

_READERS = {".yaml": read_yaml, ".yml": read_yaml, ".toml": read_toml}


@dataclass(frozen=True)
class Layer:
    """One file of a chain of `extends`."""

    path: Path
    content: bytes
    document: Document

    @property
    def folder(self) -> Path:
        return self.path.resolve().parent


@dataclass(frozen=True)
class Layers:
    files: tuple[Layer, ...]
    """The spec's own file, then the one that it extends, and so on."""
    values: Any
    """Those of all files, merged."""

    def writer(self, path: KeyPath) -> Layer:
        """The file that wrote the value at `path` or, if there is none, the nearest value around it."""
        path = nearest(self.values, path)
        return next(layer for layer in self.files if nearest(layer.document.values, path) == path)

    def locate(self, problems: Iterable[Problem]) -> list[Located]:
        """These problems and those of reading, each in the file that wrote its value."""
        found = [(layer, problem) for layer in self.files for problem in layer.document.problems]
        for problem in problems:
            layer = self.writer(problem.path)
            found.append((layer, layer.document.locate(nearest(self.values, problem.path), problem.message)))
        return [one if layer is self.files[0] else replace(one, file=str(layer.path)) for layer, one in found]

    def restore_text(self, path: KeyPath) -> bool:
        """Puts back the written text of a value such as `010` or `TRUE`. Returns whether that changed it."""
        path = nearest(self.values, path)
        text = self.writer(path).document.written.get(path)
        holder = reduce(getitem, path[:-1], self.values)
        if text is None or holder[path[-1]] == text:
            return False
        holder[path[-1]] = text
        return True

    def rebase_paths(self) -> None:
        """Rewrites the paths that other files wrote, so that they start from the spec's own folder."""
        for path in _file_keys(self.values):
            holder = reduce(getitem, path[:-1], self.values)
            text, prefix = holder[path[-1]], path_from(self.files[0].folder, self.writer(path).folder)
            if prefix == "." or text.startswith("~") or Path(text).is_absolute():
                continue
            if path == ("curve", "path") and not holder.get("using"):
                # This path is a pattern, in which braces mark a column.
                prefix = prefix.replace("{", "{{").replace("}", "}}")
            holder[path[-1]] = posixpath.normpath(f"{prefix}/{text}")


def read_layers(path: Path) -> Layers:
    files = [_layer(path)]
    while isinstance(files[-1].document.values, dict) and "extends" in files[-1].document.values:
        last = files[-1]
        try:
            files.append(_parent(files))
        except SpecError:
            raise
        except UserError as error:
            raise SpecError(last.path, [last.document.locate(("extends",), str(error))]) from None
    return _stacked(files)


def stored_layers(contents: dict[str, bytes]) -> Layers:
    """The spec files that a run stores, by name and nearest first. Their `extends` is not followed."""
    return _stacked([_parsed(Path(name), content) for name, content in contents.items()])


def _stacked(files: list[Layer]) -> Layers:
    values = reduce(_merged, (layer.document.values for layer in reversed(files)), None)
    if isinstance(values, dict):
        values.pop("extends", None)
        if "study" not in files[0].document.values:
            values.pop("study", None)
    return Layers(tuple(files), values)


def _parent(files: list[Layer]) -> Layer:
    name = files[-1].document.values["extends"]
    if not isinstance(name, str) or not name.isprintable():
        raise UserError("`extends` must be the path of one other spec, with `/` between folders.")
    path = (files[-1].folder / Path(name).expanduser()).resolve()
    if path in (layer.path.resolve() for layer in files):
        chain = " -> ".join([*(layer.path.name for layer in files), path.name])
        raise UserError(f"A spec cannot extend itself: {chain}.")
    if len(files) == MOST_FILES:
        raise UserError(f"A chain of `extends` may have at most {MOST_FILES} files.")
    if not isinstance((parent := _layer(path)).document.values, dict):
        raise UserError(f"{path}: a spec to extend must be a mapping of keys to values.")
    return parent


def _layer(path: Path) -> Layer:
    if path.suffix.lower() not in _READERS:
        raise UserError(f"{path}: a spec's name must end in one of {', '.join(_READERS)}.")
    try:
        with path.open("rb") as stream:
            return _parsed(path, stream.read(MOST_BYTES + 1))
    except OSError as error:
        raise UserError(f"{path}: cannot read the spec: {error.strerror}.") from None


def _parsed(path: Path, content: bytes) -> Layer:
    read = _READERS.get(path.suffix.lower(), read_yaml)
    try:
        if len(content) > MOST_BYTES:
            raise Unreadable((1, 1), f"A spec may have at most {MOST_BYTES:,} bytes. Is this a data file?")
        return Layer(path, content, read(decoded(content)))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SpecError(path, [Located(line, 1, "This line is not UTF-8. Save the spec as UTF-8.")]) from None
    except Unreadable as error:
        raise SpecError(path, [error.problem]) from None


def _merged(old: Any, new: Any, path: KeyPath = ()) -> Any:
    if not isinstance(new, dict):
        return new
    if not isinstance(old, dict) or _of_another_kind(path, old, new):
        old = {}
    merged = old | {key: _merged(old.get(key), value, (*path, key)) for key, value in new.items()}
    removed = [key for key in old if new.get(key) is False and _is_removable((*path, key))]
    return {key: value for key, value in merged.items() if key not in removed}


def _is_removable(path: KeyPath) -> bool:
    """`false` removes one of these sections from what a spec inherits, or one of a section's entries."""
    sections = ("derive", "filters", "external", "models", "combiners", "slices", "analyses", "designs")
    if path[0] == "designs" and len(path) == 4:
        # A fixed input may be true or false, so there `false` is a value.
        return path[2] in ("vary", "where", "goals")
    return path[0] in (*sections, "labels") and len(path) <= 2


def _of_another_kind(path: KeyPath, old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Whether the two mappings are different ways to do one thing, whose keys cannot stand together."""
    if path == ("split", "test"):
        if new.keys() == {"repeats"} and "share" in old:
            return False
        kinds = [{"share"}, {"where"}, {"column"}, {"per_class"}]
        if "share" not in new:
            kinds.append({"folds"} if "share" in old else {"folds", "repeats"})
    elif path[:1] == ("models",) and path[2:] == ("search",):
        kinds = [{"grid"}, {"random"}, {"bayes"}]
    elif path[-2:] == ("features", "select"):
        kinds = [{"top"}, {"below"}]
    elif path == ("steps",) or (path[:1] == ("models",) and path[2:] == ("steps",)):
        return True
    elif ("params" in path[2:-1] or path[-2:] == ("select", "model")) and (is_model(new) or is_object(new)):
        return any(old.get(key) != new.get(key) for key in ("kind", "import"))
    elif path[:1] == ("designs",) and path[2:3] == ("vary",) and len(path) == 4:
        kinds = [{"range"}, {"values"}]
    elif path[2:] == ("threshold",) and path[0] in ("models", "combiners"):
        kinds = [{key} for key in new]
    else:
        return False
    return any(kind & new.keys() and not kind & old.keys() for kind in kinds)


def _file_keys(values: dict[str, Any]) -> Iterator[KeyPath]:
    """Where a valid spec names a file."""
    tables: dict[KeyPath, Any] = {("data",): values["data"]}
    tables |= {("external", name): table for name, table in values.get("external", {}).items()}
    for name, design in values.get("designs", {}).items():
        if design.get("candidates"):
            tables["designs", name, "candidates"] = design["candidates"]
    for place, table in tables.items():
        if isinstance(table, str):
            yield place
            continue
        if table.get("path"):
            yield (*place, "path")
        for at, join in enumerate(table.get("join", ())):
            if join.get("path"):
                yield (*place, "join", at, "path")
    curve = values.get("curve") or {}
    for key in ("path", "sha256"):
        if curve.get(key) and not is_checksum(curve[key]):
            yield ("curve", key)
    for name, how in values.get("derive", {}).items():
        if isinstance(how, dict):
            yield ("derive", name, "study")


def decoded(content: bytes) -> str:
    """The text in UTF-8, or in the encoding that a byte-order mark names."""
    return content.decode(json.detect_encoding(content))
