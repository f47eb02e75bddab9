"""A spec that is given as a dict: its values made plain, and written as YAML."""

import inspect
import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from itertools import count
from numbers import Integral, Real
from typing import Any

from specc.errors import UserError
from specc.quoting import yaml_scalar
from specc.spec.document import DEEPEST, MOST_VALUES, TOO_DEEP, subscripts
from specc.spec.problems import KeyPath


def is_frame(value: object) -> bool:
    """Imports neither library, since whoever has a frame has done that."""
    kinds = (("pandas", "DataFrame"), ("polars", "DataFrame"), ("polars", "LazyFrame"))
    return any(isinstance(value, getattr(sys.modules.get(library), name, ())) for library, name in kinds)


def plain_values(spec: Mapping[Any, Any], path_of: Callable[[KeyPath, Any], str]) -> dict[str, Any]:
    """A copy that holds only what a file could. `path_of` gives the path that stands for a frame."""
    counter, mistakes = count(), []

    def plain(value: Any, path: KeyPath) -> Any:
        if len(path) > DEEPEST:
            raise UserError(f"{subscripts(path[:2])}: {TOO_DEEP}")
        if next(counter) > MOST_VALUES:
            raise UserError(f"{subscripts(path[:-1])}: The spec has over {MOST_VALUES:,} values.")
        if is_frame(value) and _names_table(path):
            return path_of(path, value)
        value = _scalar(value)
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, Mapping):
            items = {}
            for key, item in value.items():
                name = _scalar(key)
                if not (name is None or isinstance(name, str | int | float)):
                    mistakes.append(
                        f"{subscripts(path)}: A key must be text or a number, but one is {key!r}."
                    )
                elif (name := name if isinstance(name, str) else _flow(name)) in items:
                    mistakes.append(f"{subscripts(path)}: `{name}` is given twice.")
                else:
                    items[name] = plain(item, (*path, name))
            return items
        if advice := _advice(value, path):
            mistakes.append(f"{subscripts(path)}: {advice}")
            return None
        return [plain(item, (*path, at)) for at, item in enumerate(value)]

    values = plain(spec, ())
    if mistakes:
        raise UserError("\n".join(mistakes))
    return dict(values)


def _names_table(path: KeyPath) -> bool:
    match path:
        case ("data",) | ("external", _) | ("data" | "curve", "path") | ("external", _, "path"):
            return True
        case ("designs", _, "candidates") | ("designs", _, "candidates", "path"):
            return True
    return path[0] in ("data", "external") and path[-3::2] == ("join", "path")


def _scalar(value: Any) -> Any:
    """Python's own type for a single value. Anything else stays as it is."""
    if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
        # By way of its text, a float32 of 0.1 stays 0.1.
        value = float(str(value)) if value.dtype.kind == "f" else value.item()
    match value:
        case bool():
            return value
        case str() | os.PathLike():
            return str.__str__(value) if isinstance(value, str) else os.fsdecode(value).replace(os.sep, "/")
        case Integral():
            return int(value)
        case Real() | Decimal():
            return float(value)
        case date() | time():
            return value.isoformat()
    return value


def _advice(value: Any, path: KeyPath) -> str:
    """What to write in place of a value that is no list. A run must be able to store its spec as text."""
    if is_frame(value):
        return (
            "A frame can stand only for a table: as `data`, as an `external` table, as `candidates`, "
            "or as the `path` of one."
        )
    if isinstance(value, set | frozenset):
        return "A set has no fixed order. Write a list."
    if hasattr(value, "rvs"):
        return "A spec names a distribution, as in {'log': [0.01, 100]} or {'uniform': [0, 1]}."
    is_named = inspect.isclass(value) or inspect.isroutine(value)
    is_estimator = hasattr(value, "get_params")
    if isinstance(value, Iterable) and not (is_named or is_estimator or isinstance(value, bytes)):
        return ""
    named = value if is_named else type(value)
    if named.__module__ == "builtins" and not is_named:
        return f"A spec cannot hold a value of the type `{named.__name__}`."
    if named.__module__ == "__main__" or "<" in named.__qualname__:
        start = (
            "A run must store its code. Define this in a file of the working folder, say mine.py, and write"
        )
        return f"{start} {_written(value, path, 'mine.' + named.__name__.replace('<lambda>', 'name'))!r}."
    return f"A spec names classes and objects, so that a run can store it. Write {_written(value, path)!r}."


def _written(value: Any, path: KeyPath = (), name: str = "") -> Any:
    """The value as a spec writes it at `path`, with the parameters that are not its class's defaults."""
    if isinstance(value, list | tuple):
        return [_written(item) for item in value]
    is_named = inspect.isclass(value) or inspect.isroutine(value)
    if not (path or is_named or hasattr(value, "get_params")):
        return _scalar(value)
    name, params = name or _import_path(value if is_named else type(value)), {}
    if not is_named and hasattr(value, "get_params"):
        defaults = {key: one.default for key, one in inspect.signature(type(value)).parameters.items()}
        given = value.get_params(deep=False).items()
        params = {
            key: _written(one) for key, one in given if repr(one) not in (repr(defaults.get(key)), "nan")
        }
    if path[-2:-1] == ("steps",) and "params" not in path:
        return {name: params} if params else name
    if path[-1:] == ("kind",) and not params:
        return name
    if hasattr(value, "predict") and (not is_named or len(path) == 2):
        return {"kind": name} | ({"params": params} if params else {})
    return {"import": name} | ({} if is_named else {"params": params})


def _import_path(named: Any) -> str:
    """By the outermost package that offers it, since libraries define their classes in private modules."""
    parts = str(named.__module__).split(".")
    packages = (".".join(parts[:end]) for end in range(1, len(parts)))
    offering = (one for one in packages if getattr(sys.modules.get(one), named.__name__, None) is named)
    return f"{next(offering, named.__module__)}.{named.__name__}"


def as_yaml(values: Mapping[str, Any]) -> str:
    """Plain values, with a line for each key and for each entry of a section."""
    lines = []
    for key, value in values.items():
        if isinstance(value, dict) and value:
            lines += [f"{_flow(key)}:", *(f"  {_flow(name)}: {_flow(item)}" for name, item in value.items())]
        else:
            lines.append(f"{_flow(key)}: {_flow(value)}")
    return "\n".join(lines or ["{}"]) + "\n"


def _flow(value: Any) -> str:
    match value:
        case dict():
            return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(_flow, value)) + "]"
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case float():
            return (
                repr(value)
                if math.isfinite(value)
                else repr(value).replace("inf", ".inf").replace("nan", ".nan")
            )
    return yaml_scalar(value)
