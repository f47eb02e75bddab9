"""Checking a spec against its data, and compiling it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from traceback import extract_tb
from types import ModuleType

from specc.errors import SettingError, UserError
from specc.local_modules import importing_from
from specc.notes import Note
from specc.spec.loading import LoadedSpec, load
from specc.spec.problems import Problem


def check(spec: str | Path) -> list[Note]:
    """Raises all that is wrong with a spec, and returns what a run would warn of. Writes and fits nothing."""
    loaded = load(Path(spec))
    from specc.study.setup import set_up

    with TemporaryDirectory() as folder, generated(loaded, build(loaded, Path(folder))) as program:
        return set_up(program.study, program.models).notes


def compile(spec: str | Path, *, project: str | Path = ".", force: bool = False) -> Path:
    """Writes `generated/<study>/` in the project folder, and returns that path."""
    return build(load(Path(spec)), Path(project), force)


def build(loaded: LoadedSpec, project: Path, force: bool = False) -> Path:
    from specc.compiler.compiling import compile_spec
    from specc.compiler.writing import write

    folder = generated_folder(loaded, project)
    write(compile_spec(loaded, project.resolve()), folder, force)
    return folder


def generated_folder(loaded: LoadedSpec, project: Path) -> Path:
    return project / "generated" / loaded.spec.study


@contextmanager
def generated(loaded: LoadedSpec, folder: Path) -> Iterator[ModuleType]:
    """The folder's `run.py`, imported. A setting that the data cannot serve is placed in the spec."""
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
        try:
            yield program
        except SettingError as error:
            raise loaded.error([Problem(error.key, str(error))]) from error
