"""Making sure that the code which runs is the code whose checksum or version is recorded."""

import marshal
import struct
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import MAGIC_NUMBER, cache_from_source
from pathlib import Path

from specc.errors import RunError
from specc.files import delete, files_in
from specc.manifest import snapshot
from specc.provenance.dependencies import SOURCE, Dependencies, of_study
from specc.provenance.distributions import named
from specc.provenance.local_modules import Sources, imported_files, imported_from, is_installed, parsing

_STARTED = time.time()
_COARSEST_CLOCK_SECONDS = 2
_loaded: dict[str, object] = {}
"""The version and checksum that each dependency had when this process last used it."""
_loaded_files: dict[Path, object] = {}
"""When each of their files had last been saved then."""


class StudyCode:
    """A generated folder and the libraries that it uses, as they were when the study was opened."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.snapshot, self.used = folder, snapshot(folder), of_study(folder)
        self._files = {file: (name, _saved(file)) for file, name in self.used.files().items()}
        self.versions = self.used.versions()
        self.sources: Sources = tuple(
            (name, file.read_bytes())
            for name, file in files_in(folder, "*.py").items()
            if name not in ("run.py", "study.py") and not name.startswith("train_")
        )
        """The user's modules. They travel with each fit, so that an import inside `fit` works anywhere."""
        self.checksums: dict[tuple[str, str | None], str] = {}
        """Of the code behind each module and file that a fit's key has needed so far."""

    def require_same_folder(self) -> None:
        if snapshot(self.folder) != self.snapshot:
            raise RunError(
                f"{self.folder} was edited or compiled anew while this run was starting. Run it again."
            )

    def require_same_libraries(self, by_content: bool = False) -> None:
        """File times are quick to read, and show an undone edit. Contents show one that keeps the time."""
        changed = [name for file, (name, saved) in self._files.items() if _saved(file) != saved]
        if by_content:
            changed += [name for name, now in self.used.versions().items() if now != self.versions.get(name)]
        if changed:
            name = changed[0].removesuffix(SOURCE)
            raise RunError(f"`{name}` changed while this run was training. Run it again.")


STUDY_CODE: ContextVar[StudyCode | None] = ContextVar("study_code", default=None)
"""Of the study that is asking for fits, if any."""


@contextmanager
def study_code(folder: Path) -> Iterator[StudyCode]:
    token = STUDY_CODE.set(code := StudyCode(folder))
    try:
        yield code
    finally:
        STUDY_CODE.reset(token)


def drop_stale_bytecode(files: Iterable[Path]) -> bool:
    """Python trusts old bytecode when an edit keeps a file's size and second. Says whether there was any."""
    stale = [Path(cache_from_source(str(file))) for file in files if file.suffix == ".py" and _is_stale(file)]
    for bytecode in stale:
        try:
            delete(bytecode)
        except OSError as error:
            raise RunError(f"{bytecode} is out of date and cannot be deleted: {error.strerror}.") from error
    return bool(stale)


def _is_stale(file: Path) -> bool:
    """Whether Python would take the file's bytecode, though that was compiled from other text."""
    with suppress(OSError, SyntaxError, ValueError, EOFError):
        bytecode, facts = Path(cache_from_source(str(file))), file.stat()
        if bytecode.stat().st_mtime > max(facts.st_mtime, facts.st_ctime) + _COARSEST_CLOCK_SECONDS:
            return False
        content = bytecode.read_bytes()
        # Bytecode starts with flags, and with the time and size of its source, each cut to 32 bits.
        stamp = struct.pack("<3I", 0, int(facts.st_mtime) % 2**32, facts.st_size % 2**32)
        if content.startswith(MAGIC_NUMBER + stamp):
            with parsing:
                compiled = compile(file.read_bytes(), file, "exec", dont_inherit=True)
            return marshal.loads(content[16:]) != compiled
    return False


def renew(used: Dependencies) -> None:
    """Forgets imported code that has changed on disk, so that it is imported anew."""
    versions, owners = used.versions(), used.files()
    now = {
        name: (versions.get(name), versions.get(name + SOURCE)) for name in (*used.distributions, *used.loose)
    }
    saved = {file: _saved(file) for file in owners}
    changed = {name for name in now if _loaded.get(name, now[name]) != now[name]}
    # An edit may have been imported, and then undone.
    changed |= {owners[file] for file in saved if _loaded_files.get(file, saved[file]) != saved[file]}
    drop_stale_bytecode(file for file, name in owners.items() if name in changed)
    # Looking through thousands of modules is slow, and most studies give no cause for it.
    imported = imported_files() if changed or used.loose else {}
    for name, files in used.loose.items():
        in_use = set(files.values()) & {Path(imported.get(module, "")) for module in imported_from({name})}
        # The user may have imported it, and edited it afterwards.
        if drop_stale_bytecode(files.values()) or (name not in _loaded and any(map(_is_newer, in_use))):
            changed.add(name)
    compiled = {module for module, file in imported.items() if file.endswith(tuple(EXTENSION_SUFFIXES))}
    # The user's modules hold on to what they imported from each other.
    outdated = set(imported_from(used.loose)) if changed else set()
    for name in sorted(changed):
        modules = set(imported_from({name} if name in used.loose else used.distributions[name].modules()))
        if modules and name in _loaded and (modules & compiled or name in used.required):
            raise RunError(f"`{name}` has changed since this process imported it. Restart Python.")
        outdated |= modules
    for module in outdated - compiled:
        del sys.modules[module]
    _loaded.update(now)
    _loaded_files.update(saved)


def watch_used_code() -> Callable[[], bool]:
    """Returns a test that the user's modules and past studies' libraries have not changed since now."""
    own = {Path(file) for file in imported_files().values() if not is_installed(file)}

    def state() -> list[object]:
        # A copy can keep a file's size and its time of last change, but not its ctime.
        files = {file: _saved(file, "st_ctime_ns") for file in {*_loaded_files, *own}}
        return [files, *((one.version, one.source()) for one in map(named, sorted(_loaded)) if one)]

    before = state()
    return lambda: state() == before


def _saved(file: Path, *more: str) -> list[int] | None:
    """Facts of the file that change whenever it is saved, or None if it is gone."""
    with suppress(OSError):
        facts = file.stat()
        return [getattr(facts, name) for name in ("st_mtime_ns", "st_size", *more)]
    return None


def _is_newer(file: Path) -> bool:
    """Whether it was saved after specc was imported, or after Python last compiled it."""
    since = _STARTED
    with suppress(OSError):
        since = min(since, Path(cache_from_source(str(file))).stat().st_mtime)
    return file.stat().st_mtime > since
