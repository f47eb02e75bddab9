"""Finished fits, one file each. The folder can be deleted at any time."""

import hashlib
import uuid
from pathlib import Path

from specc.errors import RunError

_SEAL = hashlib.sha256().digest_size


class FitCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _file(self, key: str) -> Path:
        return self._folder / key[:2] / key[2:]

    def get(self, key: str) -> memoryview | None:
        """The entry, or None if it is absent or damaged."""
        try:
            content = memoryview(self._file(key).read_bytes())
        except OSError:
            return None
        return content[_SEAL:] if _seal(key, content[_SEAL:]) == content[:_SEAL] else None

    def put(self, key: str, content: bytes) -> None:
        file = self._file(key)
        draft = file.with_name(f"{uuid.uuid4().hex}.draft")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as stream:
                stream.write(_seal(key, content))
                stream.write(content)
            draft.replace(file)
        except OSError as error:
            if draft.exists():
                draft.unlink()
            raise RunError(
                f"A fit could not be stored in {self._folder}: {error.strerror}. "
                "Make room there (`specc clean` empties it), or point SPECC_CACHE to another folder."
            ) from error


def _seal(key: str, content: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(content)
    return digest.digest()
