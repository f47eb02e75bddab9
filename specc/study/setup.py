"""A study's rows and splits, ready to train on, and what the user should know about them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from specc.columns import values_of
from specc.data.ingest import Table, ingest
from specc.errors import SettingError
from specc.estimators.training import columns_read, folds_of
from specc.fitting.rows import Rows
from specc.manifest import Manifest
from specc.notes import Note
from specc.scoring.outputs import Outputs
from specc.scoring.scorer import Scored
from specc.study.grouping import Groups, groups_of
from specc.study.study import Study


@dataclass(frozen=True, eq=False)
class Part:
    """One split, as positions in the table."""

    number: int
    train: np.ndarray
    test: np.ndarray
    folds: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Setup:
    study: Study
    table: Table
    groups: Groups
    rows: Rows
    parts: list[Part]
    notes: list[Note]


def set_up(study: Study, models: Mapping[str, Any]) -> Setup:
    """Reads and splits the data. Whatever would stop the run later is refused here, before any fit."""
    base = (study.folder / Manifest.read(study.folder).spec).resolve().parent
    sql = (study.folder / "ingest.sql").read_text(encoding="utf-8-sig")
    table = ingest(study.source, sql, base, study.target)
    validation = study.validation
    if validation.order and (missing := table.frame.get_column(validation.order).null_count()):
        raise SettingError(
            ("split", "order"), f"`{validation.order}` is missing in {missing} rows. Filter them out."
        )
    groups = groups_of(table, study.split.group, [study.target, *study.features])
    used = dict.fromkeys([*study.features, *(columns_read(models.values()) or ()), *validation.reads()])
    X = pl.DataFrame([table.frame.get_column(name) for name in used])
    rows = Rows(X, values_of(table.frame, study.target).cast(pl.Float64).to_numpy(), groups.codes)
    parts = [
        Part(number, train, test, _folds(study, rows.take(train), train, number))
        for number, (train, test) in enumerate(study.split.parts(table, groups, validation))
    ]
    notes = [*table.notes, *groups.notes, *_imputed(X, validation.reads(), study)]
    return Setup(study, table, groups, rows, parts, notes)


def _folds(study: Study, rows: Rows, positions: np.ndarray, split: int) -> list[np.ndarray]:
    try:
        folds = folds_of(rows, study.validation)
    except ValueError as error:
        raise SettingError(("split", "folds"), f"In the training part of split {split}: {error}") from error
    actual = np.concatenate([fold.held.y for fold in folds])
    if np.isnan(study.validation.scorer(Scored(actual, Outputs(np.abs(actual) + 1)))):
        cause = "all its values are equal" if actual.min() == actual.max() else "it is 0 in some rows"
        raise SettingError(
            ("metrics", 0),
            f"`{study.validation.metric}` decides every choice, but it is undefined for `{study.target}`: "
            f"{cause}. Put another metric first.",
        )
    return [positions[fold.positions] for fold in folds]


def _imputed(X: pl.DataFrame, for_splitting: list[str], study: Study) -> Iterator[Note]:
    for column in X:
        if column.null_count() and (column.name in study.features or column.name not in for_splitting):
            message = (
                f"`{column.name}` is missing in {column.null_count()} of {len(column)} rows. "
                "Each fit fills it with its training rows' median or, for a category, their commonest value."
            )
            yield Note("imputed", column.name, message)
