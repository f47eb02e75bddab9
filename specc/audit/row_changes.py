"""Which rows of two runs are the same rows, and which were added, removed, filtered or edited."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from operator import eq
from typing import Any, NamedTuple

import polars as pl

from specc.audit.spec_changes import written_spec
from specc.audit.stored_files import rows_of_files, source_of
from specc.data.source import CURVE_COLUMNS
from specc.manifest import Manifest
from specc.warehouse.frames import read_table, table_of
from specc.warehouse.runs import DATASET, StoredRun

MOST_PAIRS = 250_000
"""Beyond this, rows that differ are not each compared with every other."""

Rows = dict[str, tuple[Any, ...]]
Pairs = dict[str, str]
"""A row's id in the second run -> its id in the first."""


class Cell(NamedTuple):
    row_id: str
    """The row's id in the second run."""
    column: str
    before: Any
    after: Any


@dataclass(frozen=True)
class RowChanges:
    """Ids are those of the second run, except in `removed`."""

    added: list[str] = field(default_factory=list)
    """The rows that the first run's files lack, whether or not a filter drops them."""
    removed: list[str] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    derived: dict[str, int] = field(default_factory=dict)
    """Computed columns, and in how many rows each differs."""
    columns_added: list[str] = field(default_factory=list)
    columns_removed: list[str] = field(default_factory=list)
    reordered: bool = False
    no_longer_filtered: dict[str, str] = field(default_factory=dict)
    """Rows of both runs' files, each with the filter that dropped it in the first run alone."""
    newly_filtered: dict[str, str] = field(default_factory=dict)
    added_and_filtered: dict[str, str] = field(default_factory=dict)
    of_files: bool = True
    """False if a file could not be read again. Rows that one run filtered then count as added or removed."""
    named_by: tuple[str, ...] | None = field(default=None, compare=False)
    """What each run's ids are, in words, if the same row may have another id in the other run."""


def matched_rows(a: StoredRun, b: StoredRun) -> tuple[RowChanges | None, Pairs | None]:
    """What differs, and which rows are the same. Either is None if a run lacks the data to tell."""
    first, second = source_of(a), source_of(b)
    same_files = a.data_hash == b.data_hash
    # Which columns are in use has no bearing on how rows are numbered.
    readings = [
        one and replace(one, columns={}, uses=(), uses_rest=False, labels=(), join=())
        for one in (first, second)
    ]
    same_ids = (
        first
        and second
        and ((first.id and first.id == second.id) or (same_files and readings[0] == readings[1]))
    )
    if not (a.has_data and b.has_data):
        if not same_ids:
            return None, None
        pairs = {row: row for row in sorted(_ids(a) & _ids(b), key=lambda row: (len(row), row))}
        return _with_filters(RowChanges(), a, b, pairs) if same_files else None, pairs
    derived = _derived(a) | _derived(b)
    datasets = read_table(a, DATASET), read_table(b, DATASET)
    old, new = rows_of_files(a, first), rows_of_files(b, second)
    of_files = old is not None and new is not None
    if old is None or new is None:
        old, new = (frame.drop(derived, strict=False) for frame in datasets)
    changes, pairs = row_changes(old, new, numbered=not same_ids)
    if not same_ids:
        names = ("row_id" if not one else f"`{one.id}`" if one.id else "position" for one in (first, second))
        changes = replace(changes, named_by=tuple(names))
    if same_files:
        # Any other column, read or derived, follows from the spec, which is named already.
        changes = replace(changes, columns_added=[], columns_removed=[])
    else:
        changes = replace(changes, derived=_derived_counts(*datasets, derived, pairs))
    return _with_filters(replace(changes, of_files=of_files), a, b, pairs), pairs


def _ids(run: StoredRun) -> set[str]:
    return {row for name in ("splits", "dropped") for row in table_of(run, name)["row_id"].unique()}


def _derived(run: StoredRun) -> set[str]:
    spec = written_spec(Manifest.read(run.folder / "code"))
    names = [*(spec.get("derive") or ()), *(CURVE_COLUMNS if spec.get("curve") else ())]
    return {run.renamed.get(name, name) for name in names}


def _derived_counts(
    a: pl.DataFrame, b: pl.DataFrame, derived: Collection[str], pairs: Pairs
) -> dict[str, int]:
    counts = {}
    for name in (name for name in a.columns if name in derived and name in b.columns):
        old, new = _rows(a, [name]), _rows(b, [name])
        counts[name] = sum(old[was] != new[now] for now, was in pairs.items() if was in old and now in new)
    return {name: count for name, count in counts.items() if count}


def _with_filters(changes: RowChanges, a: StoredRun, b: StoredRun, pairs: Pairs) -> RowChanges:
    old, new = _dropped(a), _dropped(b)
    return replace(
        changes,
        no_longer_filtered={now: old[was] for now, was in pairs.items() if was in old and now not in new},
        newly_filtered={now: new[now] for now, was in pairs.items() if now in new and was not in old},
        added_and_filtered={row: new[row] for row in changes.added if row in new},
    )


def _dropped(run: StoredRun) -> dict[str, str]:
    """Each row that no target has, with the filter that dropped it."""
    by_target = [dict(table_of(view, "dropped")["row_id", "name"].rows()) for view in run.by_target()]
    return {row: name for row, name in by_target[0].items() if all(row in own for own in by_target)}


def row_changes(a: pl.DataFrame, b: pl.DataFrame, numbered: bool) -> tuple[RowChanges, Pairs]:
    """Rows are matched by `row_id` or, if that only gives their position (`numbered`), by content."""
    shared = [name for name in a.columns[1:] if name in b.columns]
    old, new = _rows(a, shared), _rows(b, shared)
    if not numbered:
        pairs = {row: row for row in new if row in old}
    else:
        found = _by_content(old, new) if shared else {}
        pairs = {row: found[row] for row in new if row in found}
    kept = dict.fromkeys(pairs.values())
    changes = RowChanges(
        added=[row for row in new if row not in pairs],
        removed=[row for row in old if row not in kept],
        cells=[
            Cell(row, name, was, now)
            for row in pairs
            for name, was, now in zip(shared, old[pairs[row]], new[row], strict=True)
            if was != now
        ],
        columns_added=[name for name in b.columns if name not in a.columns],
        columns_removed=[name for name in a.columns if name not in b.columns],
        reordered=list(kept) != [row for row in old if row in kept],
    )
    return changes, pairs


def _rows(frame: pl.DataFrame, columns: Sequence[str]) -> Rows:
    values = (frame.get_column(name).to_list() for name in ("row_id", *columns))
    return {row[0]: row[1:] for row in zip(*values, strict=True)}


def _by_content(old: Rows, new: Rows) -> Pairs:
    """Equal rows are paired first, then the most alike, wherever they now stand."""
    pairs = {row: row for row in new if old[row] == new[row]} if old.keys() == new.keys() else {}
    waiting: defaultdict[str, deque[str]] = defaultdict(deque)
    for row, values in old.items():
        if row not in pairs:
            waiting[_key(values)].append(row)
    for row, values in new.items():
        if row not in pairs and (equal := waiting[_key(values)]):
            pairs[row] = equal.popleft()
    taken = set(pairs.values())
    gone, arrived = [row for row in old if row not in taken], [row for row in new if row not in pairs]
    places: Iterable[tuple[int, int]] = product(range(len(gone)), range(len(arrived)))
    if len(gone) * len(arrived) > MOST_PAIRS:
        # Rows that were added at one end, or in one block, leave the others in step from one of the ends.
        shifts = {0, len(arrived) - len(gone)}
        places = ((i, i + by) for i in range(len(gone)) for by in shifts if 0 <= i + by < len(arrived))
    likeness = [
        (sum(map(eq, old[gone[i]], new[arrived[j]])), -abs(i - j), gone[i], arrived[j]) for i, j in places
    ]
    for same, _, was, now in sorted(likeness, reverse=True):
        if 2 * same >= len(new[now]) and now not in pairs and was not in taken:
            pairs[now] = was
            taken.add(was)
    return pairs


def _key(values: tuple[Any, ...]) -> str:
    # One added decimal turns a column of integers into floats, so 2.0 must equal 2.
    return repr([int(v) if isinstance(v, float) and v.is_integer() else v for v in values])
