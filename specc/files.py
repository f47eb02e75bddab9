"""Writing a file so that no reader sees half of it."""

import uuid
from pathlib import Path


def write_whole(file: Path, content: bytes | memoryview) -> None:
    draft = file.with_name(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
