"""What identifies an estimator: its class, its parameters, and the source of any class of the user's."""

import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

import cloudpickle
import numpy as np

from specc.checksums import checksum, file_checksum
from specc.local_modules import is_installed, local_files

_VERSIONED = ("specc", "sklearn", "xgboost", "torch", "numpy", "scipy", "builtins")
"""Packages whose versions are part of every key already."""


def fingerprint(value: Any) -> str:
    return checksum(_described(value))


def _described(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    if isinstance(value, set | frozenset):
        return {"set": sorted(fingerprint(item) for item in value)}
    if isinstance(value, Mapping):
        return {"mapping": [[_described(key), _described(item)] for key, item in value.items()]}
    if isinstance(value, type):
        return {"class": [_origin(base) for base in value.__mro__]}
    if hasattr(value, "get_params"):
        return {
            "of": _described(type(value)),
            "with": _described(dict(sorted(value.get_params(False).items()))),
        }
    if is_dataclass(value):
        named = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"of": _described(type(value)), "with": _described(named)}
    origin = _origin(value if isinstance(value, FunctionType) else type(value))
    return {"origin": origin, "pickle": checksum(cloudpickle.dumps(value))}


def _origin(thing: Any) -> list[str]:
    name = f"{thing.__module__}.{thing.__qualname__}"
    package = thing.__module__.partition(".")[0]
    if package in _VERSIONED:
        return [name]
    file = Path(getattr(sys.modules.get(thing.__module__), "__file__", None) or "")
    if not file.is_file():
        return [name, checksum(cloudpickle.dumps(thing))]
    files = {file}
    if not is_installed(str(file)):
        root = file.parents[thing.__module__.count(".") + (file.stem == "__init__")]
        files.update(local_files(root, package))
    version = str(getattr(sys.modules.get(package), "__version__", ""))
    return [name, version, *sorted(map(file_checksum, files))]
