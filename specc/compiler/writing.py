"""Putting compiled files on disk without losing anyone's edits."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

from specc.compiler.compiling import Compiled
from specc.errors import UserError
from specc.manifest import MANIFEST, Manifest, code_checksums, code_in
from specc.spec.layers import decoded


def write(compiled: Compiled, folder: Path, force: bool = False) -> None:
    """An edited file stays as it is while the spec asks for no other change in it."""
    before: dict[str, str] = {}
    with suppress(UserError):
        before = Manifest.read(folder).files
    on_disk, wanted = code_checksums(code_in(folder)), code_checksums(compiled.files)
    edited = (
        set()
        if force
        else {name for name in on_disk if on_disk[name] not in (before.get(name), wanted.get(name))}
    )
    if clashes := sorted(name for name in edited if wanted.get(name) != before.get(name)):
        raise UserError(
            f"{folder}: the spec now changes {', '.join(clashes)}, which someone has edited. "
            "Move the edits into the spec, or overwrite them with --force."
        )
    try:
        for name in wanted:
            if name not in edited and on_disk.get(name) != wanted[name]:
                _put(folder / name, compiled.files[name])
        for name in before.keys() & on_disk.keys() - wanted.keys():
            (folder / name).unlink(missing_ok=True)
        _put(folder / MANIFEST, _manifest(compiled, folder, wanted).content())
    except OSError as error:
        raise UserError(f"{error.filename or folder}: cannot be written: {error.strerror}.") from error


def _manifest(compiled: Compiled, folder: Path, checksums: dict[str, str]) -> Manifest:
    loaded = compiled.loaded
    path = loaded.path.resolve()
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        path = Path(os.path.relpath(path, folder.resolve()))
    layers = loaded.layers
    text, *texts = (decoded(layer.content).replace("\r\n", "\n") for layer in layers.files)
    folders = {name: layers.seen_from_spec(home) for name, home in sorted(compiled.modules.items())}
    return Manifest(
        loaded.spec.study,
        path.as_posix(),
        loaded.spec_hash,
        checksums,
        list(folders),
        compiled.upstream,
        text,
        {f"extends/{at}/{layers.files[at].path.name}": parent for at, parent in enumerate(texts, 1)},
        {name: home for name, home in folders.items() if home != "."},
    )


def _put(file: Path, content: bytes) -> None:
    """By renaming, since another run of the same study may be importing the file."""
    if file.is_file() and file.read_bytes() == content:
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{uuid.uuid4().hex}")
    draft.write_bytes(content)
    draft.replace(file)
