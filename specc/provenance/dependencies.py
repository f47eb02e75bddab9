"""The distributions and the user's own code that a study uses, found by reading its imports.

Nothing is imported and `sys.modules` plays no part, so the answer is quick and the same in every process.
"""

import platform
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path

from specc.catalogue.analyses import ANALYSES
from specc.catalogue.kinds import KINDS
from specc.checksums import checksum
from specc.files import files_in
from specc.manifest import Manifest, code_checksum
from specc.provenance.distributions import Distribution, Required, named, owner
from specc.provenance.environment import LIBRARIES, environment
from specc.provenance.local_modules import CORE_MODULES, import_root, imports_in, is_installed, top_module

SOURCE = "_source"
"""Ends the key of code that counts by its checksum."""
MAIN = "__main__"
"""A notebook or a script. What its classes are now cannot be told from any file."""
OPTIONAL = {
    path: kind.extra
    for kind in KINDS.values()
    if kind.extra
    for path in (kind.regressor, kind.classifier)
    if path and path.startswith("specc.")
} | {f"specc.study.analyses.{one.class_name}": one.extra for one in ANALYSES.values() if one.extra}
OPTIONAL |= {"specc.estimators.Bayes": "optuna", "specc.estimators.Equation": "pyoperon"}
OPTIONAL |= {"specc.study.Design": "pymoo"}
"""The optional package that each of specc's own classes needs."""
_CORE = [name for name in LIBRARIES if name not in ("specc", *OPTIONAL.values())]
_WORKBOOK_READERS = {
    b"PK\x03\x04": ("python-calamine",),
    b"\xd0\xcf\x11\xe0": ("python-calamine", "xlrd"),
}


class Dependencies:
    """Follows imports through the user's code, and requirements through distributions."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.distributions: dict[str, Distribution] = {}
        self.required: set[str] = set()
        """The distributions that others require."""
        self.loose: dict[str, dict[str, Path]] = {}
        """By top-level name, the files of code that is no distribution's, or is an editable one's."""
        self.in_memory = False
        self.from_specc: set[str] = set()
        """What this code imports from specc. A distribution that requires specc may import any of it."""
        self._imported: set[str] = set()
        """The distributions that a `kind` or the user's code imports, and that the user may thus edit."""
        self._known = set(known)
        self._everywhere: set[str] = set()
        self._seen: set[object] = set()

    def versions(self) -> dict[str, str]:
        found = {MAIN: "not stored"} if self.in_memory else {}
        for name, one in self.distributions.items():
            if not one.editable:
                found[name] = one.version
                if source := (name in self._imported and one.edits()) or one.source():
                    found[name + SOURCE] = source
        for name, files in self.loose.items():
            digests = {
                at: code_checksum(file.read_bytes()) for at, file in sorted(files.items()) if file.exists()
            }
            found[name + SOURCE] = checksum(digests)[:16]
        return dict(sorted(found.items()))

    def files(self) -> dict[Path, str]:
        """The files that may change under a run, each with the name of what it belongs to."""
        found = {one.record_file: name for name, one in self.distributions.items() if not one.editable}
        for name in self._imported & self.distributions.keys():
            found |= dict.fromkeys(self.distributions[name].module_files(), name)
        for name, files in self.loose.items():
            found |= dict.fromkeys(files.values(), name)
        return found

    def platform_only(self) -> set[str]:
        return self.distributions.keys() - self._everywhere

    def add_module(self, name: str, beside: Path | None = None) -> None:
        """`name` may go on into the module, as `package.module.Class` does. `beside` is searched first."""
        wanted = [name]
        while wanted:
            name = wanted.pop()
            top = name.partition(".")[0]
            if top == MAIN:
                self.in_memory = True
            if name in OPTIONAL:
                wanted.append(OPTIONAL[name])
            if top == "specc":
                self.from_specc.add(name)
            if top in ("specc", MAIN) or top in sys.stdlib_module_names:
                continue
            for spec in _specs(name, beside):
                file = Path(spec.origin or "")
                if not spec.has_location or not file.is_file():
                    continue
                if top in CORE_MODULES and is_installed(str(file)):
                    break
                if self._is_new(file):
                    wanted += self._add_file(spec, file)
                if top not in self.loose:
                    break

    def add_distribution(self, wanted: Required, found: Distribution | None = None) -> None:
        if wanted.name == "specc":
            self.from_specc.add("specc")
            return
        if wanted.name in self._known or not self._is_new(wanted):
            return
        if not (found := found or self.distributions.get(wanted.name) or named(wanted.name)):
            return
        self.distributions[wanted.name] = found
        if wanted.everywhere:
            self._everywhere.add(wanted.name)
        if found.editable:
            for module in sorted(found.modules()):
                self.add_module(module)
        for other in found.requirements(wanted.extras):
            self.required.add(other.name)
            self.add_distribution(other._replace(everywhere=other.everywhere and wanted.everywhere))

    def _is_new(self, thing: object) -> bool:
        new = thing not in self._seen
        self._seen.add(thing)
        return new

    def _add_file(self, spec: ModuleSpec, file: Path) -> list[str]:
        """Returns the imports to follow."""
        root = import_root(spec.name, file)
        top = spec.name.partition(".")[0]
        if top not in self.loose and (found := owner(file, root)) and not found.editable:
            self.add_distribution(Required(found.name), found)
            if found.name not in OPTIONAL.values():
                self._imported.add(found.name)
            return []
        files = self.loose.setdefault(top, {})
        if (relative := file.relative_to(root).as_posix()) not in files:
            files[relative] = file
            # A package may load its parts by computed names, so all of them count.
            for part in files_in(file.parent).values() if spec.submodule_search_locations is not None else ():
                if part.name.endswith((".py", *EXTENSION_SUFFIXES)):
                    files[part.relative_to(root).as_posix()] = part
        if spec.name == top and (found := named(top)) and found.editable:
            self.add_distribution(Required(found.name), found)
        names = []
        for name in imports_in(file.read_bytes()) if file.suffix == ".py" else ():
            with suppress(ImportError):
                names.append(resolve_name(name, spec.parent))
        return names


def _specs(name: str, beside: Path | None) -> Iterator[ModuleSpec]:
    """Where the import system would find each package on the way to `name`."""
    top, *rest = name.split(".")
    spec = PathFinder.find_spec(top, [str(beside)]) if beside else None
    for finder in sys.meta_path if spec is None else ():
        if hasattr(finder, "find_spec") and (spec := finder.find_spec(top, None)):
            break
    while spec:
        yield spec
        if not rest or spec.submodule_search_locations is None:
            return
        # Under its full name, a namespace package would look for its parent in `sys.modules`.
        inner = PathFinder.find_spec(rest[0], places := list(spec.submodule_search_locations))
        if inner and not inner.has_location:
            inner.submodule_search_locations = [str(Path(place, rest[0])) for place in places]
        if inner:
            inner.name = f"{spec.name}.{rest.pop(0)}"
        spec = inner


@cache
def _core() -> Dependencies:
    found = Dependencies()
    for name in _CORE:
        found.add_distribution(Required(name))
    return found


@cache
def _core_versions() -> dict[str, str]:
    libc = " ".join(platform.libc_ver()).strip() if sys.platform == "linux" else ""
    return ({"libc": libc} if libc else {}) | _core().versions()


def common_environment() -> dict[str, str]:
    """The machine, and the libraries that every study uses."""
    always = {key: value for key, value in environment().items() if key not in OPTIONAL.values()}
    return always | {name: version for name, version in _core_versions().items() if name not in always}


def beyond_common() -> Dependencies:
    return Dependencies(_core().distributions)


def of_folders(*folders: Path) -> Dependencies:
    """What generated folders import from elsewhere. Their own code has a checksum already."""
    found = beyond_common()
    for folder in folders:
        files = files_in(folder, "*.py")
        own = set(map(top_module, files))
        for file in files.values():
            for name in imports_in(file.read_bytes()):
                if not name.startswith(".") and name.partition(".")[0] not in own:
                    found.add_module(name)
    return found


def of_study(folder: Path) -> Dependencies:
    """Of a generated folder and its cascades."""
    return of_folders(folder, *(folder.parent / name for name in Manifest.read(folder).upstream))


def of_readers(starts: Iterable[bytes]) -> Dependencies:
    """The libraries that read the inputs. The first four bytes of each tell if it is a workbook."""
    found = beyond_common()
    for start in set(starts):
        for name in _WORKBOOK_READERS.get(start, ()):
            found.add_distribution(Required(name))
    return found


def platform_only(*used: Dependencies) -> list[str]:
    """The distributions, common ones included, that another platform may not have."""
    return sorted({name for one in (_core(), *used) for name in one.platform_only()})
