"""Which rows must stay together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from specc.columns import first_equal_row, values_of
from specc.data.ingest import Table
from specc.notes import Note
from specc.splits.twins import copies_by_chance, linked, near_twins


@dataclass(frozen=True, eq=False)
class Groups:
    codes: np.ndarray
    """For each row, the position of its group's first row."""
    names: pl.Series
    declared: bool
    """Whether columns of the table define the groups. If not, they are single rows and sets of twins."""
    notes: tuple[Note, ...] = ()
    twins: np.ndarray | None = None
    """For each row, the position of the first of its copies and near twins, if any row has one."""


def groups_of(table: Table, group: Sequence[str] | None) -> Groups:
    """Rows that are equal in the columns `group` form a group. Without any, each row is its own."""
    if not group:
        return Groups(np.arange(table.frame.height), table.row_ids, declared=False)
    columns = [values_of(table.frame, name) for name in group]
    codes = first_equal_row(columns)
    if len(group) > 1:
        return Groups(codes, table.row_ids.gather(codes), declared=True)
    notes = []
    if missing := columns[0].null_count():
        message = f"`{group[0]}` is missing in {missing} rows, which are kept together as one group."
        notes.append(Note("group", group[0], message))
    return Groups(codes, columns[0].cast(pl.String).fill_null("(missing)"), True, tuple(notes))


def agreement(*has_classes: bool) -> str:
    """How closely twins agree, given whether each of the targets has classes."""
    targets = dict.fromkeys("in the class" if own else "5% in the target" for own in has_classes)
    return f"to 1% in the features and {' or '.join(targets)}"


def twins_in(
    groups: Groups, table: Table, features: Sequence[pl.Series], target: pl.Series
) -> tuple[np.ndarray, list[Note]]:
    """For each row, the position of the first of its copies and near twins."""
    rows = np.arange(table.frame.height)
    copies, notes = _copies(groups, table, [target, *features])
    near = near_twins(features, target)
    if len(apart := np.flatnonzero(near != rows)) and not groups.declared:
        # An exact copy would be a poor example of a near twin.
        example = apart[np.argmax(copies[apart] != copies[near[apart]])]
        message = (
            f"{len(apart) + len(np.unique(near[apart]))} rows have a near twin, which agrees "
            f"{agreement(not target.dtype.is_numeric())}, such as {_pair(table, near, example)}. "
            "Twins are one group, so that no model is tested on the twin of a row that trained it."
        )
        notes.append(Note("twins_joined", "split", message))
    return _joined(copies, near), notes


def with_twins(groups: Groups, table: Table, first: np.ndarray, second: np.ndarray) -> Groups:
    """Joins each of `first` with its twin in `second`, unless groups are declared: see `merged`."""
    twins = linked(table.frame.height, first, second)
    groups = replace(groups, twins=_if_any(twins))
    return groups if groups.declared else replace(groups, codes=twins, names=table.row_ids.gather(twins))


def merged(groups: Groups, table: Table, sides: Sequence[pl.Series], fewest: int, agree: str) -> Groups:
    """Merges declared groups that share twins. Only twins that are equal in the columns `sides` count.

    Nothing merges if that would leave under `fewest` groups, or put most rows in one group.
    `agree` is the twins' `agreement`.
    """
    twins = first_equal_row([pl.Series(groups.twins), *sides])
    across = np.flatnonzero(groups.codes != groups.codes[twins])
    if not len(across):
        return groups
    codes = _joined(groups.codes, twins)
    grown = np.unique(codes[codes != groups.codes])
    before, after = np.unique(groups.codes), np.unique(codes)
    if len(after) < fewest or 2 * np.bincount(codes)[grown].max() > len(codes):
        message = (
            f"Groups share copies or near twins, such as {_pair(table, twins, across[0])}. Merged, they "
            "would be too few or too large to split, so they stay apart. Validation scores may be hopeful."
        )
        return replace(groups, notes=(*groups.notes, Note("twins_apart", "split", message)))
    names = (
        pl.DataFrame({"code": codes[before], "name": groups.names.gather(before)})
        .select(_listed(pl.col("name")).over("code"))
        .to_series()
        .gather(np.searchsorted(before, groups.codes))
    )
    message = (
        f"{len(before) - len(after) + len(grown)} groups are merged into {len(grown)}, which leaves "
        f"{len(after)}. They share rows that agree {agree}, such as "
        f"{_pair(table, twins, across[0])}."
    )
    notes = (*groups.notes, Note("twins_joined", "split", message))
    return replace(groups, codes=codes, names=names, notes=notes)


def _copies(groups: Groups, table: Table, columns: Sequence[pl.Series]) -> tuple[np.ndarray, list[Note]]:
    """For each row, the first that is equal to it in these columns or, for curves, has the same curve."""
    rows = np.arange(table.frame.height)
    # Beside a curve, another target may have rows without one. Equal curves are then the curve's to find.
    by_curve = table.curves and not np.isnan(table.curves.y).any()
    if table.curves and by_curve:
        curves = pl.Series([curve.tobytes() for curve in table.curves.y])
        # No two records are equal by chance, but a simulation may give one curve for many cases.
        columns = [curves] if 2 * curves.n_unique() >= len(rows) else [curves, *columns[1:]]
    copies = first_equal_row(columns)
    if (groups.codes == groups.codes[copies]).all():
        return copies, []
    repeats, same = int((copies != rows).sum()), "their curve" if by_curve else "target and features"
    by_chance = len(columns) > 1 and repeats < 3 * copies_by_chance(columns)
    too_few_left = len(rows) - repeats < min(10, repeats)
    if too_few_left or (by_chance and (groups.declared or 2 * repeats > len(rows))):
        message = (
            f"{repeats} of {len(rows)} rows repeat another in {same}. Among so few values that happens by "
            "chance, so they are not kept together. If some belong together, say so in `split.group`."
        )
        return rows, [Note("repeated_rows", "split", message)]
    message = (
        f"{repeats} rows repeat another in {same}. No model is tested on a copy of a row that trained it."
    )
    return copies, [Note("repeated_rows", "split", message)]


def _if_any(twins: np.ndarray) -> np.ndarray | None:
    return twins if (twins != np.arange(len(twins))).any() else None


def _listed(names: pl.Expr) -> pl.Expr:
    more = pl.when(names.len() > 3).then(pl.lit(" + ...")).otherwise(pl.lit(""))
    return names.sort().head(3).str.join(" + ") + more


def _joined(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The groups in which rows stay together if either grouping has them together."""
    rows = np.arange(len(one))
    return linked(len(one), np.tile(rows, 2), np.concatenate([one, other]))


def _pair(table: Table, firsts: np.ndarray, row: int) -> str:
    return f"row_id {table.row_ids[int(firsts[row])]} and {table.row_ids[int(row)]}"
