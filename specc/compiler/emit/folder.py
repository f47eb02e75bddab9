"""Putting compiled files on disk without losing anyone's edits."""

import uuid
from contextlib import suppress
from pathlib import Path

from specc.compiler.passes import CompiledStudy
from specc.errors import UserError
from specc.files import delete, discard, path_from, write_whole
from specc.manifest import MANIFEST, Manifest, code_checksums, code_in
from specc.spec.layers import decoded
from specc.spec.loader import LoadedSpec, load

_PENDING = ".pending-"


def write(compiled: CompiledStudy, folder: Path, force: bool = False) -> None:
    """Writes the generated folder. A file that the user edited is kept, unless the spec changes it too.

    Before any file changes, the new manifest is written into a `.pending-*` folder. Another compiler that
    runs meanwhile, or after this one was killed, can then tell the new files from edited ones.
    """
    manifest = _manifest(compiled, folder)
    if _read(folder) == manifest and code_checksums(code_in(folder)) == manifest.files:
        return
    pending = folder / f"{_PENDING}{uuid.uuid4().hex}"
    try:
        _put(pending / MANIFEST, manifest.content())
        try:
            _replace(compiled, manifest, folder, force)
        except UserError:
            discard(pending)
            raise
    except OSError as error:
        raise UserError(f"{folder}: cannot be written: {error.strerror}.") from error


def _replace(compiled: CompiledStudy, manifest: Manifest, folder: Path, force: bool) -> None:
    on_disk, wanted = code_checksums(code_in(folder)), manifest.files
    pending = {one: found for one in folder.glob(f"{_PENDING}*") if (found := _read(one))}
    last = _read(folder)
    before = last.files if last else {}
    known = [manifest, *pending.values(), *([last] if last else [])]
    edited: set[str] = set()
    if not force:
        for other in known:
            _refuse_namesake(compiled.loaded, other, folder)
        edited = {name for name in on_disk if all(on_disk[name] != one.files.get(name) for one in known)}
    if clashes := sorted(name for name in edited if wanted.get(name) != before.get(name)):
        raise UserError(
            f"{folder}: the spec now changes {', '.join(clashes)}, which someone has edited. "
            "Move the edits into the spec, or overwrite them with --force."
        )
    for name in wanted:
        if name not in edited and on_disk.get(name) != wanted[name]:
            _put(folder / name, compiled.files[name])
    ever_compiled = {name for one in known for name in one.files}
    for name in (ever_compiled & on_disk.keys()) - wanted.keys() - edited:
        delete(folder / name)
    _put(folder / MANIFEST, manifest.content())
    for one in pending:
        discard(one)


def _read(folder: Path) -> Manifest | None:
    with suppress(UserError):
        return Manifest.read(folder)
    return None


def _refuse_namesake(loaded: LoadedSpec, manifest: Manifest, folder: Path) -> None:
    """Refuses to replace the code of another spec that gives its study the same name."""
    other = (folder / manifest.spec).resolve()
    # A spec that was given as a dict has no file.
    if not other.is_file() or (loaded.path.exists() and other.samefile(loaded.path)):
        return
    with suppress(UserError):  # A spec that cannot be loaded may still be that study.
        theirs = load(other)
        # An equal spec in another folder is another study, since its paths lead to other files.
        same = theirs.spec_hash == loaded.spec_hash and other.parent == loaded.path.resolve().parent
        if same or theirs.spec.study != loaded.spec.study:
            return
    raise UserError(
        f"{loaded.path} and {other} both name their study `{loaded.spec.study}`, and {folder} holds the "
        "second one's code. Give one of them another `study`, or replace that code with --force."
    )


def _manifest(compiled: CompiledStudy, folder: Path) -> Manifest:
    loaded, layers = compiled.loaded, compiled.loaded.layers.files
    text, *texts = (decoded(layer.content).replace("\r\n", "\n") for layer in layers)
    homes = {
        name: path_from(layers[0].folder, home) for name, home in sorted(compiled.module_folders.items())
    }
    return Manifest(
        loaded.spec.study,
        path_from(folder.resolve(), loaded.path.resolve()),
        loaded.spec_hash,
        code_checksums(compiled.files),
        list(homes),
        compiled.resolved[0].upstream,
        text,
        {f"extends/{at}/{layers[at].path.name}": parent for at, parent in enumerate(texts, 1)},
        {name: home for name, home in homes.items() if home != "."},
        unlabelled_hash=loaded.unlabelled_hash,
    )


def _put(file: Path, content: bytes) -> None:
    """Replaces the file in one step, since another run of the same study may be importing it."""
    if file.is_file() and file.read_bytes() == content:
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    write_whole(file, content)
