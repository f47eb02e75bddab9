"""What a study's targets share: a table and its test splits. Each has its own rows and groups."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from specc.columns import values_of
from specc.data.ingest import Audit, Table, with_target
from specc.errors import SettingError
from specc.notes import Note
from specc.program.definition import StudyDefinition
from specc.repeated_notes import for_target, for_targets
from specc.splits.groups import Groups, agreement, groups_of, merged, twins_in, with_twins
from specc.splits.holdouts import EachClass, SplitRows
from specc.splits.suspect_columns import decides, distinct


class TargetRows(NamedTuple):
    table: Table
    positions: np.ndarray
    """Where its rows lie in the shared table."""


@dataclass(frozen=True, eq=False)
class SharedRows:
    table: Table
    """The rows that have any target."""
    by_target: Mapping[str, TargetRows]
    groups: Groups
    """They keep the twins of every target together, and serve only to deal the test splits."""
    own_groups: Mapping[str, Groups]
    """Each target's groups, among its own rows, as it has them alone."""

    def regrouped(self, study: StudyDefinition) -> "SharedRows":
        return _grouped(study, self.table, self.by_target)

    def dealt(self, study: StudyDefinition) -> list[SplitRows]:
        """The test splits of the shared table. Twins of test rows are yet to be left out."""
        leader = _leader(study)
        table, positions = self.by_target[leader.target]
        y = leader.task.read(table, leader.target)
        validation = replace(study.validation, stratify=leader.validation.stratify)
        groups = replace(self.groups, twins=None)
        return study.split.divide(self.table, y, positions, leader.task, groups, validation)


def shared_rows(study: StudyDefinition, table: Table, audit: Audit | None = None) -> SharedRows:
    """It is the same whichever of a study's targets asks."""
    if not study.targets:
        by_target = {study.target: TargetRows(table, np.arange(table.frame.height))}
    else:
        tables = {one.column: with_target(table, one.column, audit) for one in study.targets}
        by_target = {
            name: TargetRows(own, np.flatnonzero(table.row_ids.is_in(own.row_ids.implode()).to_numpy()))
            for name, own in tables.items()
        }
    return _grouped(study, table, by_target)


def by_scope(notes: Mapping[str, Sequence[Note]]) -> list[tuple[str | None, Note]]:
    """Each target's notes, under its name. One that all of several targets have comes once, under None."""
    first, *others = notes.values()
    common = [note for note in first if others and all(note in theirs for theirs in others)]
    own = [(target, note) for target, theirs in notes.items() for note in theirs if note not in common]
    return [*((None, note) for note in common), *own]


def said_once(notes: Mapping[str, Sequence[Note]]) -> list[Note]:
    """The notes of all targets as one list, in which a note that only some have names its target."""
    return for_targets((target if len(notes) > 1 else None, note) for target, note in by_scope(notes))


@contextmanager
def blaming_target(study: StudyDefinition) -> Iterator[None]:
    """In a study with several targets, a SettingError from within names this one."""
    try:
        yield
    except SettingError as error:
        if not study.targets:
            raise
        key = ("target", study.target, *error.key) if error.key[0] == "metrics" else error.key
        raise SettingError(key, for_target(study.target, str(error))) from error


def _leader(study: StudyDefinition) -> StudyDefinition:
    """The target whose values the test splits heed: for their strata, or for so many rows of each class."""
    targets = study.of_all_targets
    leaders = (one for one in targets if one.validation.by_target(one.task))
    if isinstance(study.split.test, EachClass):
        leaders = (one for one in targets if one.task.has_classes)
    return next(leaders, targets[0])


def _grouped(study: StudyDefinition, table: Table, by_target: Mapping[str, TargetRows]) -> SharedRows:
    if not study.targets:
        groups = _merged(study, table, _with_own_twins(study, table))
        return SharedRows(table, by_target, groups, {study.target: groups})
    targets = {one.target: one for one in study.of_all_targets}
    unmerged = {name: _with_own_twins(one, by_target[name].table) for name, one in targets.items()}
    groups = declared = _declared(study, table)
    pairs = {
        name: np.stack([at, at[twins]])
        for name, (_, at) in by_target.items()
        if (twins := unmerged[name].twins) is not None
    }
    if pairs and not study.split.fixed:
        twinned = with_twins(declared, table, *np.hstack(list(pairs.values())))
        groups = _merged(study, table, twinned, *(targets[name] for name in pairs))
    own, coarsened = {}, []
    for name, (its_table, at) in by_target.items():
        own[name] = _merged(study, its_table, unmerged[name], targets[name])
        if study.split.fixed or (study.validation.order and not groups.declared):
            continue
        if not decides(own[name].codes, groups.codes[at]):
            # The twins of all targets were too many to merge, so the test splits would part this target's.
            apart = (note for note in groups.notes if note.kind == "twins_apart")
            own[name] = replace(unmerged[name], notes=(*unmerged[name].notes, *apart))
        if distinct(groups.codes[at]) < distinct(own[name].codes):
            coarsened.append(name)
    # Rows without a group are counted once, over the shared table.
    common = [note for note in declared.notes if note.kind == "group"]
    if coarsened:
        joining = [name for name, pair in pairs.items() if np.not_equal(*declared.codes[pair]).any()]
        common.append(_coarsened_note([name for name in joining if [name] != coarsened], coarsened, groups))
    for name, one in own.items():
        own[name] = replace(one, notes=(*common, *(note for note in one.notes if note.kind != "group")))
    return SharedRows(table, by_target, groups, own)


def _coarsened_note(joining: Sequence[str], coarsened: Sequence[str], groups: Groups) -> Note:
    whose = "each" if joining == coarsened else quoted(coarsened)
    message = (
        f"The targets share their test splits, which keep the copies and near twins under {quoted(joining)} "
        f"together. So they are dealt in {distinct(groups.codes)} groups, which are coarser than those "
        f"of {whose} alone. Validation folds and intervals use each target's own."
    )
    return Note("twins_shared", "split", message)


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _declared(study: StudyDefinition, table: Table) -> Groups:
    implied = study.split.implied_group(table, study.validation)
    groups = groups_of(table, [implied] if implied else study.split.group)
    if not implied:
        return groups
    message = (
        f"Each value of `{implied}` is left out for testing, so it is the group too: validation folds "
        "and intervals keep its rows together. To change that, set `group` under `split`."
    )
    return replace(groups, notes=(*groups.notes, Note("group_implied", implied, message)))


def _with_own_twins(study: StudyDefinition, table: Table) -> Groups:
    groups = _declared(study, table)
    if study.split.independent:
        return groups
    twins, notes = _twins(study, table, groups)
    return with_twins(replace(groups, notes=(*groups.notes, *notes)), table, np.arange(len(twins)), twins)


def _merged(study: StudyDefinition, table: Table, groups: Groups, *targets: StudyDefinition) -> Groups:
    """The twins are those of `targets`, or else the study's own."""
    if groups.twins is None or not groups.declared:
        return groups
    split = study.split
    agree = agreement(*(one.task.has_classes for one in targets or [study]))
    return merged(
        groups, table, split.sides(table, study.validation), split.fewest_groups(study.validation), agree
    )


def _twins(study: StudyDefinition, table: Table, groups: Groups) -> tuple[np.ndarray, list[Note]]:
    def column(name: str, labels: bool) -> pl.Series:
        return values_of(table.frame, name).cast(pl.String) if labels else values_of(table.frame, name)

    features = [column(name, name in study.categorical) for name in study.features]
    target = column(study.task.summary_column(study.target), study.task.has_classes)
    return twins_in(groups, table, features, target)
