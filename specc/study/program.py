"""Importing a generated folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from traceback import extract_tb
from types import ModuleType

import cloudpickle

from specc.errors import UserError
from specc.local_modules import importing_from, modules_from


@contextmanager
def program_in(folder: Path) -> Iterator[ModuleType]:
    """The folder's `run.py`, which has `study` and `models`. It is forgotten afterwards."""
    folder = folder.resolve()
    with importing_from(folder):
        try:
            program = import_module("run")
        except Exception as error:
            frames = [
                frame for frame in extract_tb(error.__traceback__) if frame.filename.startswith(str(folder))
            ]
            place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else folder
            raise UserError(f"{place}: {type(error).__name__}: {error}") from error
        with sent_by_value(folder):
            yield program


@contextmanager
def sent_by_value(folder: Path) -> Iterator[None]:
    """Workers cannot import the user's classes, so they get them whole."""
    already = cloudpickle.list_registry_pickle_by_value()
    found = modules_from(folder).items()
    modules = [module for name, module in found if not name.endswith("_main__") and name not in already]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
