"""Which rows of an external table belong together, and the proof that none belongs with the study's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from specc.columns import as_labels, first_equal_row, values_of
from specc.data.ingest import Table
from specc.data.inputs import locate_all
from specc.data.joins import files_of
from specc.data.source import Source
from specc.errors import UserError
from specc.notes import Note
from specc.program.rows import LoadedStudy, derivation
from specc.prose import counted, listed, quoted
from specc.scoring.bootstrap import FEWEST_GROUPS
from specc.splits.groups import Groups, agreement, groups_of, merged, twins_in, with_twins
from specc.study.external_rounding import rounded_copies

_LISTED_ROWS = 50


def group_columns(loaded: LoadedStudy) -> Sequence[str]:
    study = loaded.study
    implied = study.split.implied_group(loaded.table, study.validation)
    return [implied] if implied else study.split.group or []


def own_groups(loaded: LoadedStudy, table: Table) -> Groups:
    """The groups that an interval resamples. They are found as the study's were."""
    group = group_columns(loaded)
    lacking = [name for name in group if name not in table.frame.columns]
    groups = groups_of(table, None if lacking else group)
    notes = list(groups.notes)
    if lacking:
        message = (
            f"It has no {quoted(lacking)}, so each row, or set of twins, counts as a group of its own. "
            "Its intervals may be too narrow, and a group that is also in the study would go unnoticed."
        )
        notes.append(Note("external_group", "", message))
    if not loaded.study.split.independent:
        target, *features = _compared(loaded, [table])
        twins = twins_in(groups, table, features, target)[0]
        groups = with_twins(groups, table, np.arange(len(twins)), twins)
        if groups.declared and groups.twins is not None:
            groups = merged(groups, table, [], FEWEST_GROUPS, agreement(loaded.study.task.has_classes))
    if (count := len(np.unique(groups.codes))) < FEWEST_GROUPS:
        message = (
            f"Its scores have no intervals: it has {counted(count, 'group')}, and they need {FEWEST_GROUPS}."
        )
        notes.append(Note("no_interval", "", message))
    return replace(groups, notes=tuple(notes))


def require_apart(loaded: LoadedStudy, table: Table, source: Source) -> list[Note]:
    """Refuses a table that shares a row or a group with the study. Agreement by chance gets a note."""
    notes = list(_require_new_rows(loaded, table))
    _require_new_groups(loaded, table)
    _require_new_to_cascades(loaded, source)
    return notes


def _compared(loaded: LoadedStudy, tables: Sequence[Table], as_read: bool = False) -> list[pl.Series]:
    """The target and then the features that all the tables have, each with their rows one after another.

    With `as_read`, a derived number gives way to its inputs, since only those show how they were rounded.
    """
    study = loaded.study
    labels = {*study.categorical, *([study.target] if study.task.has_classes else ())}
    common = set.intersection(*(set(one.frame.columns) for one in tables))
    names = [study.task.summary_column(study.target), *(name for name in study.features if name in common)]
    if as_read:
        inputs = {name: derivation(study, [name], list(labels))[1] or [name] for name in names}
        sources = (inputs[name] if common.issuperset(inputs[name]) else [name] for name in names)
        names = list(dict.fromkeys(name for some in sources for name in some))
    columns = []
    for name in names:
        pieces = [values_of(one.frame, name).to_frame() for one in tables]
        column = pl.concat(pieces, how="vertical_relaxed").to_series()
        columns.append(as_labels(column) if name in labels else column)
    return columns


def _require_new_rows(loaded: LoadedStudy, table: Table) -> Iterator[Note]:
    ours, size = loaded.table, loaded.table.frame.height
    columns = _compared(loaded, [ours, table])
    row_ids = pl.concat([ours.row_ids, table.row_ids])
    outside = np.arange(len(row_ids)) >= size
    copies = first_equal_row(columns)
    # Repeats within either table are no evidence against chance, so each counts once.
    distinct = first_equal_row([*columns, pl.Series(outside)])
    at = np.unique(distinct)
    curves = None
    if ours.curves and table.curves:
        curves = replace(ours.curves, y=np.vstack([ours.curves.y, table.curves.y])[at])
    both = replace(table, frame=row_ids.gather(at).to_frame(), row_ids=row_ids.gather(at), curves=curves)
    target, *features = (column.gather(at) for column in columns)
    # Where groups are declared, copies that chance explains are not taken for twins.
    twins = twins_in(replace(groups_of(both, None), declared=True), both, features, target)[0]
    firsts = at[twins][np.searchsorted(at, distinct)]
    if 2 * size == len(row_ids) and (copies[size:] == copies[:size]).all():
        firsts = copies.copy()
    rounded, originals = rounded_copies(_compared(loaded, [ours, table], as_read=True), size)
    firsts[rounded] = np.where(firsts[rounded] < size, firsts[rounded], originals)
    shared = np.flatnonzero(outside & (firsts < size))
    # With `group: none` the spec says that equal rows are separate tests, which most rows cannot be.
    if len(shared) > (table.frame.height / 2 if loaded.study.split.independent else 0):
        ids, first = row_ids.gather(shared), row_ids[int(firsts[shared[0]])]
        raise UserError(
            f"It has copies or near twins of the study's rows, in {len(ids)} of its {table.frame.height}: "
            f"row_id {listed(ids, _LISTED_ROWS)}. Its {ids[0]} and the study's {first}, for one, agree "
            f"{agreement(loaded.study.task.has_classes)}, or but for rounding. Remove them from one of the "
            "two tables. A case whose values were derived anew can escape this check, so compare the sources "
            "too."
        )
    if equal := int((outside & (np.minimum(copies, firsts) < size)).sum()):
        why = "the spec says `group: none`" if len(shared) else "among so few values that happens by chance"
        message = f"{equal} of its rows agree with a row of the study. They are scored, since {why}."
        yield Note("repeated_rows", "", message)


def _require_new_groups(loaded: LoadedStudy, table: Table) -> None:
    group, known = group_columns(loaded), (loaded.shared or loaded).table.frame
    if not group or not set(group) <= set(table.frame.columns):
        return
    if list(group) == [loaded.study.source.id] and known.schema[group[0]].is_numeric():
        return  # Any two tables may number their rows from 1.
    ours, theirs = (
        pl.DataFrame({f"c{at}": as_labels(values_of(frame, name)) for at, name in enumerate(group)})
        for frame in (known, table.frame)
    )
    shared = theirs.join(ours, theirs.columns, how="semi", maintain_order="left")
    if shared.height:
        values = [", ".join(row) for row in shared.unique(maintain_order=True).rows()]
        raise UserError(
            f"{shared.height} of its {theirs.height} rows are in {counted(len(values), 'group')} that the "
            f"study has too: {quoted(group)} = {quoted(values, 5)}. Remove them from one of the two tables. "
            "If they are other groups with the same names, rename them."
        )


def _require_new_to_cascades(loaded: LoadedStudy, source: Source) -> None:
    """The study's other inputs are its records, and the tables of studies that predict a column for it."""
    study = loaded.study
    if source.sheet is not None or source.table is not None:
        return  # One part of a file may be new although another is not.
    own = {file.checksum for file in files_of(study.source, study.base).inputs.values()}
    others = {file.checksum for file in loaded.table.inputs.values()} - own
    for name, file in locate_all(source, study.base).items():
        if file.checksum in others:
            raise UserError(f"A study that predicts a column for this one has learned from {name}.")
