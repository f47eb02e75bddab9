"""One checksum for what a run found.

It is taken of values, so the order of rows, the Parquet writer and Polars' own hashing play no part.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from itertools import takewhile

import numpy as np
import polars as pl

COVERED = ("splits", "trials", "predictions", "metrics", "class_scores", "curve_points")
# An error's text can hold paths and addresses; the failure itself shows as a NULL value.
LEFT_OUT = ("run_id", "study", "error")


def results_hash(tables: Mapping[str, pl.DataFrame]) -> str:
    """The SHA-256 of tables that have the schema's columns and types."""
    digest = hashlib.sha256()
    for name in COVERED:
        digest.update(json.dumps([name, tables[name].height]).encode())
        for piece in _pieces(tables[name].drop(LEFT_OUT, strict=False)):
            digest.update(piece)
    return digest.hexdigest()


def _pieces(frame: pl.DataFrame) -> Iterator[bytes]:
    numbers = []
    for column in frame:
        if column.null_count() == frame.height:
            continue
        # Text becomes its place among the sorted distinct values: numbers sort and hash far faster.
        words = column.drop_nulls().unique().sort() if column.dtype == pl.String else pl.Series()
        yield json.dumps([column.name, words.to_list()]).encode()
        numbers.append(column.cast(pl.Enum(words)).to_physical() if len(words) else column)
    if not numbers:
        return
    for column in _sorted(pl.DataFrame(numbers)):
        yield column.is_null().to_numpy().tobytes()
        # Adding zero turns -0.0 into 0.0, which sorting does not tell apart.
        values = column.cast(pl.Float64).fill_null(0.0).to_numpy() + 0.0
        yield values.astype("<f8", copy=False).tobytes()


def _sorted(frame: pl.DataFrame) -> pl.DataFrame:
    """By all columns in turn. The first few usually settle it, and sort much faster as one number."""
    key, room = np.zeros(frame.height, dtype=np.int64), 2**62
    for column in takewhile(lambda column: column.dtype.is_integer() and not column.has_nulls(), frame):
        values = column.to_numpy().astype(np.int64)
        if not (room := room // (span := int(np.ptp(values)) + 1)):
            break
        key = key * span + (values - values.min())
    order = np.argsort(key)
    return frame[order] if np.diff(key[order]).all() else frame.sort(frame.columns)
