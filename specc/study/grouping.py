"""Which rows must stay together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from specc.columns import values_of
from specc.data.ingest import Table
from specc.notes import Note


@dataclass(frozen=True, eq=False)
class Groups:
    codes: np.ndarray
    """For each row, the position of its group's first row."""
    names: pl.Series
    declared: bool
    notes: tuple[Note, ...] = ()


def first_equal_row(columns: Sequence[pl.Series]) -> np.ndarray:
    frame = pl.DataFrame({f"c{at}": column for at, column in enumerate(columns)})
    return frame.with_row_index().select(pl.col("index").min().over(frame.columns)).to_series().to_numpy()


def groups_of(table: Table, group: Sequence[str] | None, compared: Sequence[str]) -> Groups:
    """By the columns `group` or, if that is None, by equality in the columns `compared`."""
    alone = Groups(np.arange(table.frame.height), table.row_ids, declared=False)
    if group is not None and not group:
        return alone
    columns = [values_of(table.frame, name) for name in group or compared]
    codes = first_equal_row(columns)
    names = table.row_ids.gather(codes)
    if group:
        notes = []
        if len(group) == 1:
            names = columns[0].cast(pl.String).fill_null("(missing)")
            if missing := columns[0].null_count():
                message = f"`{group[0]}` is missing in {missing} rows, which are kept together as one group."
                notes.append(Note("group", group[0], message))
        return Groups(codes, names, declared=True, notes=tuple(notes))
    repeats = int((codes != alone.codes).sum())
    if not repeats:
        return alone
    if 2 * repeats > len(codes):
        message = (
            f"{repeats} of {len(codes)} rows repeat another in target and features. That is too many to be "
            "copies, so rows are split one by one. If some belong together, set `split.group`."
        )
        return Groups(alone.codes, alone.names, False, (Note("repeated_rows", "split", message),))
    message = f"{repeats} rows repeat another in target and features. Each stays in one part with its twin."
    return Groups(codes, names, False, (Note("repeated_rows", "split", message),))
