"""`manifest.json`: what the compiler wrote into a generated folder, and from which spec."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from specc.checksums import checksum
from specc.errors import UserError

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Manifest:
    study: str
    spec: str
    """The spec's path from the generated folder. Data paths start where it lies."""
    spec_hash: str
    files: dict[str, str]
    """The checksum of each file as compiled. One that differs now has been edited."""
    modules: list[str]
    """The files among them that are copies of the user's modules beside the spec."""
    spec_text: str

    def content(self) -> bytes:
        return (json.dumps(asdict(self), indent=2, ensure_ascii=False) + "\n").encode()

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            return cls(**json.loads((folder / MANIFEST).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(
                f"{folder / MANIFEST}: cannot be read ({error}). `specc compile --force` writes it anew."
            ) from error


def code_checksum(content: bytes) -> str:
    """Line ends do not count, since git and editors change them."""
    return checksum(content.replace(b"\r\n", b"\n"))


def code_in(folder: Path) -> dict[str, bytes]:
    """The Python and SQL in a generated folder, whoever wrote it."""
    files = sorted(path for path in folder.rglob("*") if path.suffix in (".py", ".sql"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def code_checksums(code: dict[str, bytes]) -> dict[str, str]:
    return {name: code_checksum(code[name]) for name in sorted(code)}
