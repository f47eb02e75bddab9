"""The first place where two versions of a warehouse table differ."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

_UNCOMPARED = ("run_id", "study", "seconds", "error")
_PLACES = (
    "model",
    "split",
    "stage",
    "trial",
    "part",
    "row_id",
    "fold",
    "class",
    "x",
    "epoch",
    "rows",
    "step",
)
_LABELS = ("slice", "bin", "analysis", "subject", "other", "statistic", "feature", "metric")


@dataclass(frozen=True)
class Gap:
    """How two tables differ. `place` is None if they are equal within the tolerance."""

    largest: float = 0.0
    """Relative to the value or, for values near 0, to the median size of its column."""
    place: str | None = None


def gap(table: str, stored: pl.DataFrame, again: pl.DataFrame, tolerance: float = 0.0) -> Gap:
    columns = [name for name in stored.columns if name not in _UNCOMPARED]
    keys = [name for name in (*_PLACES, *_LABELS) if name in columns]
    stored, again = (frame.select(columns).sort(keys, maintain_order=True) for frame in (stored, again))
    if stored.equals(again):
        return Gap()
    for one, other, side in ((stored, again, "only stored"), (again, stored, "not stored")):
        if (alone := one.join(other, keys, how="anti", nulls_equal=True, maintain_order="left")).height:
            return Gap(np.inf, f"{table}, {_place(alone, keys, 0)}: this row is {side}")
    if stored.height != again.height:
        return Gap(np.inf, f"{table}: {stored.height} rows are stored, and {again.height} regenerated")
    sizes = np.column_stack([_sizes(stored[name], again[name]) for name in columns])
    if not len(over := np.argwhere(sizes > tolerance)):
        return Gap(float(sizes.max()))
    row, name = int(over[0, 0]), columns[over[0, 1]]
    values = f"`{name}` is {stored[row, name]!r} as stored, and {again[row, name]!r} regenerated"
    return Gap(float(sizes.max()), f"{table}, {_place(stored, keys, row)}: {values}")


def _sizes(stored: pl.Series, again: pl.Series) -> np.ndarray:
    differs = stored.ne_missing(again).to_numpy()
    if not stored.dtype.is_float() or not differs.any():
        return np.where(differs, np.inf, 0.0)
    scale = stored.abs().clip(lower_bound=cast(float, stored.abs().median()))
    relative = ((stored - again).abs() / scale).fill_null(np.inf).to_numpy()
    return np.where(differs, relative, 0.0)


def _place(frame: pl.DataFrame, keys: list[str], row: int) -> str:
    return ", ".join(f"{key} {frame[row, key]}" for key in keys if frame[row, key] is not None)
