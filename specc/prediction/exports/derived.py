"""A study's derived columns, traced from its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from specc.columns import values_of
from specc.data.cells.spellings import respelled
from specc.data.steps import Derive, Predicted
from specc.estimators.exports.fitted import exported
from specc.exporting.columns import Column, Columns, Numbers, Text, TracedFault, coded_text, input_column
from specc.exporting.expressions.tracing import traced
from specc.exporting.operations import where
from specc.exporting.vector import NotExportable, Vector
from specc.prediction.final_model import FinalModel, KeptCascades
from specc.program.rows import LoadedStudy, derivation


@dataclass(frozen=True, eq=False)
class Derivation:
    columns: Columns
    refusals: Sequence[TracedFault] = ()
    """Why a row's derived columns cannot be trusted."""


def inputs_of(loaded: LoadedStudy, needed: Sequence[str]) -> dict[str, Column]:
    """The inputs that these columns are, or are derived from."""
    study, frame = loaded.study, loaded.table.frame
    names = derivation(study, needed, ())[1]
    return {name: input_column(name, values_of(frame, name), name in study.categorical) for name in names}


def with_derived(
    loaded: LoadedStudy, given: Columns, needed: Sequence[str], cascades: KeptCascades
) -> Derivation:
    """As `with_columns`."""
    columns = {name: _spelled_alike(loaded, name, column) for name, column in given.items()}
    refusals: list[TracedFault] = []
    for step in derivation(loaded.study, needed, list(given))[0]:
        try:
            column, own = _column(loaded, step, columns, cascades)
        except NotExportable as error:
            raise NotExportable(f"{error.what}, for the derived column `{step.name}`") from error
        columns[step.name] = _spelled_alike(loaded, step.name, column)
        refusals += own
    return Derivation(columns, refusals)


def as_read_by(model: FinalModel, step: Predicted, columns: Columns, cascades: KeptCascades) -> Derivation:
    """Our columns as those of the other study's model."""
    given = {theirs: columns[ours] for theirs, ours in step.inputs.items()}
    return with_derived(model.loaded, given, model.columns, cascades)


def _column(
    loaded: LoadedStudy, step: Derive | Predicted, columns: Columns, cascades: KeptCascades
) -> tuple[Column, list[TracedFault]]:
    if isinstance(step, Derive):
        result = traced(step.expression, columns, step.sql)
        return result.column, result.refusals
    model = cascades.model_of(loaded.study, step)
    theirs = as_read_by(model, step, columns, cascades)
    answer = exported(model.fitted, theirs.columns)
    refusals = [
        (f"for `{step.name}`, {reason}", rows) for reason, rows in (*theirs.refusals, *answer.refusals)
    ]
    if answer.classes is None:
        return Numbers(answer.predicted, pl.Float64()), refusals
    return coded_text(answer.predicted, [str(label) for label in answer.classes]), refusals


def _spelled_alike(loaded: LoadedStudy, name: str, column: Column) -> Column:
    """Each text that the column is known to be takes the spelling that it has in this study."""
    if not isinstance(column, Text) or name not in loaded.table.spellings:
        return column
    labels = pl.Series(column.labels, dtype=pl.String)
    spelled = respelled(labels, values_of(loaded.table.frame, name))
    if spelled.equals(labels):
        return column
    place = column.among(column.labels)
    known = coded_text(place, spelled.to_list())

    def among(texts: Sequence[Any]) -> Vector:
        return where(place < 0, column.among(texts), known.among(texts))

    return known if column.closed else replace(known, among=among, closed=False)
