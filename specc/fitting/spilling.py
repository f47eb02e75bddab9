"""A large table reaches local workers as one memory-mapped file, not through a pipe with every fit."""

import os
import tempfile
import threading
import weakref
from contextlib import suppress
from pathlib import Path

import polars as pl
import pyarrow as pa

_files: dict[int, str] = {}
_lock = threading.Lock()


def spilled(table: pl.DataFrame) -> str:
    """The table's file, which lasts as long as the table does."""
    with _lock:
        if id(table) not in _files:
            descriptor, name = tempfile.mkstemp(prefix="specc-", suffix=".arrow")
            weakref.finalize(table, _remove, id(table), name)
            with os.fdopen(descriptor, "wb") as file:
                table.write_ipc(file)
            _files[id(table)] = name
        return _files[id(table)]


def mapped(name: str) -> pl.DataFrame:
    return pl.DataFrame(pa.ipc.open_file(pa.memory_map(name)).read_all())


def _remove(key: int, name: str) -> None:
    _files.pop(key, None)
    with suppress(OSError):
        Path(name).unlink()
