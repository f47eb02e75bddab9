"""What would flatter a study's scores. It is an error until the spec shows that its author has chosen."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from specc.columns import codes_of, values_of
from specc.errors import SettingError
from specc.notes import Note
from specc.prediction.gaps import gap_handling
from specc.program.definition import StudyDefinition
from specc.program.rows import LoadedStudy, derivation, regrouped, splits_of
from specc.program.shared_rows import quoted
from specc.splits.groups import groups_of
from specc.splits.holdouts import EachValue, Folds, Split, SplitRows
from specc.splits.series import Series, likely_series
from specc.splits.suspect_columns import (
    copies_of_target,
    decides,
    heads_blocks,
    likely_groups,
    looks_like_id,
    restates_target,
)
from specc.study.sampler_notes import resampling_notes
from specc.study.split_notes import tiny_holdout_notes, uneven_folds_notes

LEAST_TEST_ROWS = 30


def cautions(loaded: LoadedStudy, splits: Sequence[SplitRows], models: Mapping[str, Any]) -> Iterator[Note]:
    study, frame = loaded.study, loaded.table.frame
    others = {*study.responses, *study.validation.reads()}
    features = [name for name in loaded.rows.X.columns if name in study.features or name not in others]
    yield from _gap_notes(frame, features, models)
    if left_out := [name for name in study.ingredients if name in frame.columns]:
        message = (
            f"The features leave out {', '.join(f'`{name}`' for name in left_out)}, which went into the "
            "target or come from what did. If one is known beforehand, list it in `features` with the others."
        )
        yield Note("ingredients", "features", message)
    yield from _leaking_features(loaded, features)
    yield from _other_targets_read(study, features)
    yield from _parted_groups(loaded)
    yield from resampling_notes(study, models)
    if study.task.has_classes:
        yield from _rare_classes(loaded, splits)
        yield from uneven_folds_notes(loaded, splits)
    tested = len(np.unique(np.concatenate([split.test for split in splits])))
    if len(models) > 1 and tested < LEAST_TEST_ROWS and tested < frame.height / 2:
        message = (
            f"{tested} test rows are too few to tell models apart. "
            "With `split: {test: {folds: 5}}`, every row is tested once."
        )
        yield Note("small_test", "split", message)
    else:
        yield from tiny_holdout_notes(study, splits)


def _gap_notes(frame: pl.DataFrame, features: Sequence[str], models: Mapping[str, Any]) -> Iterator[Note]:
    """Each way of handling gaps is spelt out once, for the first feature that it applies to."""
    firsts: dict[str, str] = {}
    for name in features:
        if missing := frame.get_column(name).null_count():
            handling = gap_handling(models, name)
            if (first := firsts.setdefault(handling, name)) != name:
                handling = f"It is handled as `{first}` is."
            yield imputed_note(name, f"{missing} of {frame.height} rows", handling)


def imputed_note(name: str, rows: str, handling: str) -> Note:
    return Note("imputed", name, f"`{name}` is missing in {rows}. {handling}")


def _other_targets_read(study: StudyDefinition, features: Sequence[str]) -> Iterator[Note]:
    for name in features if study.targets else ():
        steps, columns = derivation(study, [name], ())
        origins = {*columns, *(step.name for step in steps)}
        if read := [target for target in study.other_targets if target in origins]:
            what = "is another target" if name in read else f"comes from the target {quoted(read)}"
            message = (
                f"A model reads `{name}`, which {what}. It gets the measured value, not a prediction, "
                f"so its scores hold only where that is known before `{study.target}` is."
            )
            yield Note("target_copy", name, message)


def refuse_unfilled(loaded: LoadedStudy) -> None:
    """A source that is written once for each block of rows, as merged cells are, must be filled down."""
    study, frame, split = loaded.study, loaded.table.frame, loaded.study.split
    group = split.group or ()
    # A column that alone decides the split is refused outright. Any other must also look like a source.
    deciding = list(group) if len(group) == 1 else []
    if isinstance(split.test, EachValue):
        deciding.append(split.test.column)
    unfilled = _unfilled_columns(frame)
    unchosen = frame.columns if split.group is None else _default_features(study)
    suspects = [name for name in unfilled if name in unchosen or name in group]
    found = [name for name in unfilled if name in deciding]
    if suspects and not found:
        found = [name for name in _likely_sources(loaded) if name in suspects]
    if not found:
        return
    name = found[0]
    advice = f"Under `data`, write `columns: {{{_as_yaml(name)}: {{fill_down: true}}}}`"
    if study.source.columns:
        advice = "Give it `fill_down: true` under `data.columns`"
    message = (
        f"`{name}` is empty in {frame[name].null_count()} of {frame.height} rows. It seems to be written "
        f"once for each block of rows, as in merged cells. {advice}, so that an empty cell repeats the one "
        "above it."
    )
    if name not in (*group, *deciding):
        message += " If the rows are independent, write `group: none` under `split`, and "
        message += "list `features` without it."
    raise SettingError(("split", "group") if name in group else ("data",), message)


def _default_features(study: StudyDefinition) -> Sequence[str]:
    """Those that nobody chose."""
    return () if study.features_listed else study.features


def _unfilled_columns(frame: pl.DataFrame) -> list[str]:
    gapped = {name: values_of(frame, name) for name in frame.columns if frame[name].has_nulls()}
    # A filter may have taken the head of the first block.
    return [name for name, own in gapped.items() if heads_blocks(own[own.is_not_null().arg_max() :], name)]


def _likely_sources(loaded: LoadedStudy, fewest: int = 5) -> dict[str, pl.Series]:
    """The columns that seem to say where rows come from, the likeliest first, with their blocks filled."""
    study, frame = loaded.study, loaded.table.frame
    # Another target is a result, however well it sorts the rows, and its gaps are no merged cells.
    frame = pl.DataFrame([column for column in frame if column.name not in study.other_targets])
    filled = [values_of(frame, name).forward_fill().alias(name) for name in _unfilled_columns(frame)]
    frame = frame.with_columns(filled)
    names = likely_groups(frame, study.target, study.features if study.features_listed else (), fewest)
    return {name: values_of(frame, name) for name in names}


def _as_yaml(names: str | Sequence[str]) -> str:
    if not isinstance(names, str):
        return f"[{', '.join(map(_as_yaml, names))}]"
    plain = names.isidentifier() and names.lower() not in ("true", "false", "null")
    return names if plain else json.dumps(names, ensure_ascii=False)


def _leaking_features(loaded: LoadedStudy, features: Sequence[str]) -> Iterator[Note]:
    """Copies of the target, and ids. One that is a feature by default is an error."""
    study, frame, classes = loaded.study, loaded.table.frame, loaded.study.task.has_classes
    notes, refused, unchosen = [], [], _default_features(study)
    for name in [] if study.task.has_curves else copies_of_target(frame, features, study.target, classes):
        notes.append(Note("target_copy", name, f"`{name}` is nearly a copy of the target `{study.target}`."))
        if name in unchosen and (classes or restates_target(frame, name, study.target)):
            refused.append(notes[-1])
    for name in (name for name in features if looks_like_id(frame, name)):
        message = (
            f"The feature `{name}` looks like an id, from which a model can learn the order of the file."
        )
        if not study.source.id and values_of(frame, name).drop_nulls().n_unique() == frame.height:
            message += f" If it names the rows, write `id: {_as_yaml(name)}` under `data`."
        notes.append(Note("id_feature", name, message))
        if name in unchosen:
            refused.append(notes[-1])
    if refused:
        advice = _advice_on_features(loaded, [note.subject for note in refused])
        raise SettingError(("features",), " ".join([*(note.message for note in refused), advice]))
    advice = "Unless it is known before the target is, and bears on it, list `features` without it."
    return (note._replace(message=f"{note.message} {advice}") for note in notes)


def _advice_on_features(loaded: LoadedStudy, refused: Sequence[str]) -> str:
    """The line to write. It leaves out likely sources too, unless no feature would then be left."""
    study = loaded.study
    rest = [name for name in study.features if name not in refused]
    sources = [name for name in _likely_sources(loaded) if name in rest and name not in study.categorical]
    if len(sources) == len(rest):
        sources = []
    listed = [name for name in rest if name not in sources] or study.features
    value = _as_yaml(listed)
    if categorical := [name for name in listed if name in study.categorical]:
        value = f"{{columns: {value}, categorical: {_as_yaml(categorical)}}}"
    return (
        f"{'To do without' if rest else 'If that is as meant'}, write `features: {value}`. "
        + "".join(f"`{name}` is left out too: it seems to say where rows come from. " for name in sources)
        + "A column that you list there is taken to be a fair input."
    )


def _parted_groups(loaded: LoadedStudy) -> Iterator[Note]:
    """Rows that seem to belong together, and that the split may part. Without `group`, that is an error."""
    split = loaded.study.split
    if split.independent or not (found := _likely_group(loaded)):
        return
    note, choices = found
    if choices != [[note.subject]] and _grouped_by_source(loaded):
        # A guess at series would part the sources, so it is no better a group.
        kept = (
            "The groups keep each source whole, so the scores hold for a new source that repeats such sets."
        )
        yield note._replace(message=f"{note.message} {kept}")
        return
    settings = next(filter(None, (_settings_for(loaded, group) for group in choices)), None)
    hint = " A column that names each row's source is a better group than this guess."
    if choices == [[note.subject]]:
        hint = ""
    if not settings:
        yield note._replace(message=f"{note.message} This split cannot keep them whole.")
    elif split.group:
        advice = f"To test on new ones, write {settings} under `split`.{hint}"
        yield note._replace(message=f"{note.message} {advice}")
    else:
        raise SettingError(
            ("split", "group"),
            f"{note.message} A split that parts them flatters the scores. Under `split`, write {settings} to "
            f"keep them together, or `group: none` if the rows are independent.{hint}",
        )


def _grouped_by_source(loaded: LoadedStudy) -> bool:
    """Whether `group` keeps whole a column that looks like a source, among the rows of all targets."""
    if not loaded.study.split.group or not loaded.shared:
        return False
    sources = _likely_sources(replace(loaded, table=loaded.shared.table))
    codes = loaded.shared.groups.codes
    return any(
        decides(codes_of(column.drop_nulls()), codes[column.is_not_null().to_numpy()])
        for column in sources.values()
    )


def _likely_group(loaded: LoadedStudy) -> tuple[Note, list[list[str]]] | None:
    """The evidence, from a source's column or series of tests, and values for `group`, the best first."""
    study, frame, test = loaded.study, loaded.table.frame, loaded.study.split.test
    groups = loaded.groups.codes if loaded.groups.declared else None
    left_out = test.column if groups is None and isinstance(test, EachValue) else None
    # Whoever leaves out each of a few laboratories has said that they differ.
    sources = _likely_sources(loaded, 2 if left_out else 5)
    for name, column in sources.items():
        known = pl.DataFrame({"source": column, "group": loaded.groups.codes}).drop_nulls()
        divided = int((known.group_by("source").n_unique()["group"] > 1).sum())
        if divided and (column.n_unique() >= 5 or name == left_out):
            message = (
                f"`{name}` looks like a group: its {column.n_unique()} values mark rows that belong together."
            )
            if groups is not None:
                message += f" The study's groups divide {divided} of them."
            return Note("likely_group", name, message), [[name]]
    if left_out:
        groups = codes_of(values_of(frame, left_out))
    target, sourced = study.task.summary_column(study.target), groups is not None and bool(sources)
    if not (series := likely_series(frame, study.features, target, study.task.has_classes, groups, sourced)):
        return None
    codes = groups_of(loaded.table, series.group).codes
    if decides(codes, loaded.groups.codes):
        return None
    return _series_note(series, frame.height, len(np.unique(codes))), [series.group, series.shared]


def _series_note(series: Series, rows: int, groups: int) -> Note:
    if not series.varied:
        message = (
            f"The {rows} rows form {groups} sets that look like series of tests: each repeats its values "
            f"in {len(series.group)} features."
        )
        return Note("likely_group", "split", message)
    message = (
        f"The {rows} rows form {series.count} sets, within which they differ in `{series.varied}` alone."
    )
    if groups < series.count:
        message += f" These seem to come from {groups} series of tests."
    return Note("lone_difference", series.varied, message)


def _settings_for(loaded: LoadedStudy, group: list[str]) -> str | None:
    """What to write for this group, with fewer folds if it needs them. None if no such split can be made."""
    validation, test = loaded.study.validation, loaded.study.split.test
    settings = [f"`group: {_as_yaml(group[0] if len(group) == 1 and group != ['none'] else group)}`"]
    count = len(np.unique(groups_of(loaded.table, group).codes))
    if isinstance(test, Folds) and test.folds > count:
        test = replace(test, folds=count)
        repeats = f", repeats: {test.repeats}" if test.repeats > 1 else ""
        settings.append(f"`test: {{folds: {count}{repeats}}}`")
    for folds in range(validation.folds, 1, -1):
        # Advice is tried before it is given.
        with suppress(SettingError):
            splits_of(regrouped(loaded, Split(test, group), replace(validation, folds=folds)))
            return " and ".join(settings if folds == validation.folds else [*settings, f"`folds: {folds}`"])
    return None


def _rare_classes(loaded: LoadedStudy, splits: Sequence[SplitRows]) -> Iterator[Note]:
    labels, codes = np.unique(loaded.rows.y, return_inverse=True)
    unseen, scarce = np.zeros((2, len(labels)), dtype=bool)
    for split in splits:
        counts = np.bincount(codes[split.train], minlength=len(labels))
        scarce |= counts < len(split.folds)
        for held in split.folds:
            unseen |= counts == np.bincount(codes[held], minlength=len(labels))
    for at in np.flatnonzero(unseen | scarce):
        groups = loaded.groups.codes[codes == at]
        effect = (
            "some fits never see it, and it scores 0 there" if unseen[at] else "some folds have none of it"
        )
        message = (
            f"The class `{labels[at]}` has {len(groups)} rows in {len(np.unique(groups))} groups, "
            f"so {effect}. Merge it with another in `derive`, or filter it out."
        )
        yield Note("rare_class", str(labels[at]), message)
