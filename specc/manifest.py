"""`manifest.json`: what the compiler wrote into a generated folder, and from which spec."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath

from specc.checksums import checksum
from specc.errors import UserError
from specc.files import files_in

MANIFEST = "manifest.json"
RESOLVED = "resolved.json"
UPSTREAM = "upstream"
FROM_PYTHON = "# The whole spec, as a call in Python gave it.\n"
"""The first line of a spec that specc wrote, which is YAML whatever it was made from."""


@dataclass(frozen=True)
class Manifest:
    study: str
    spec: str
    """The spec's path from the generated folder. Data paths are relative to the spec's folder."""
    spec_hash: str
    files: dict[str, str]
    """The checksum of each file as compiled. One that differs now has been edited."""
    modules: list[str]
    """The files among them that are copies of the user's modules beside the spec."""
    upstream: list[str]
    """The studies whose models it draws on, directly or through others. Their folders are beside this one."""
    spec_text: str
    extended: dict[str, str] = field(default_factory=dict)
    """The text of each spec that it extends, nearest first, by the name under which a run stores it."""
    module_folders: dict[str, str] = field(default_factory=dict)
    """For each module that lies beside an extended spec, that folder's path from the spec's own."""
    unlabelled_hash: str | None = None
    """For a spec with labels, the checksum of the rest. Other labels are no new attempt on the test rows."""

    def spec_files(self) -> dict[str, bytes]:
        own = (
            f"{self.study}.yaml" if self.spec_text.startswith(FROM_PYTHON) else PurePosixPath(self.spec).name
        )
        texts = {own: self.spec_text} | self.extended
        return {name: text.encode() for name, text in texts.items()}

    def content(self) -> bytes:
        stated = {key: value for key, value in asdict(self).items() if value not in ({}, None)}
        return (json.dumps(stated, indent=2, ensure_ascii=False) + "\n").encode()

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            return cls(**json.loads((folder / MANIFEST).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(
                f"{folder / MANIFEST}: cannot be read ({error}). `specc compile --force` writes it anew."
            ) from error


@dataclass(frozen=True)
class Snapshot:
    """A study's code and manifest and, under `upstream/<study>/`, those of the studies that it draws on."""

    files: dict[str, bytes]
    hash: str
    edited: bool


def snapshot(folder: Path) -> Snapshot:
    folders = {"": folder} | {
        f"{UPSTREAM}/{name}/": folder.parent / name for name in Manifest.read(folder).upstream
    }
    files: dict[str, bytes] = {}
    checksums: dict[str, str] = {}
    edited = False
    for prefix, one in folders.items():
        manifest, code = Manifest.read(one), code_in(one)
        own = code_checksums(code)
        edited = edited or own != manifest.files
        files |= {prefix + name: content for name, content in (code | {MANIFEST: manifest.content()}).items()}
        checksums |= {prefix + name: digest for name, digest in own.items()}
    return Snapshot(files, checksum(checksums), edited)


def upstream_folders(code: Path) -> list[Path]:
    """The generated folders of the studies that a stored run draws on. `code` is the run's own."""
    return sorted(file.parent for file in code.glob(f"{UPSTREAM}/*/{MANIFEST}"))


def code_checksum(content: bytes) -> str:
    """A checksum that ignores the kind of line end, since git and editors change it."""
    return checksum(content.replace(b"\r\n", b"\n"))


def code_in(folder: Path) -> dict[str, bytes]:
    """The Python, the SQL and the resolved study in a generated folder, whoever wrote them."""
    files = files_in(folder).items()
    return {
        name: path.read_bytes() for name, path in files if path.suffix in (".py", ".sql") or name == RESOLVED
    }


def code_checksums(code: dict[str, bytes]) -> dict[str, str]:
    return {name: code_checksum(code[name]) for name in sorted(code)}
