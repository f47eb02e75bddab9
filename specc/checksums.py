"""SHA-256 of files and of plain values."""

import hashlib
import json
from pathlib import Path


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum(value: object) -> str:
    """The checksum of bytes, or of anything that JSON can hold. The order of a mapping counts."""
    return hashlib.sha256(value if isinstance(value, bytes) else json.dumps(value).encode()).hexdigest()
