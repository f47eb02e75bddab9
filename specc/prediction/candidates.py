"""The file of designs that a question chooses among."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from specc.data.ingest import Table
from specc.data.inputs import fetch, reading_once
from specc.errors import UserError
from specc.prediction.new_rows import NewRows, new_rows
from specc.program.designs import Design
from specc.program.rows import LoadedStudy, derivation


@reading_once()
def read_candidates(loaded: LoadedStudy, design: Design, needed: Sequence[str]) -> Table:
    """Its rows, with the fixed inputs and all others that the `needed` columns are, or are derived from."""
    study, source = loaded.study, design.candidates
    assert source
    inputs = derivation(study, needed, [*design.fixed, *study.classes_by_target])[1]
    if not inputs:
        raise UserError(f"Every input is fixed, so nothing is read from {source.name}.")
    new = new_rows(loaded, inputs, source, study.base)
    table = replace(new.table, row_ids=_labels(new, loaded))
    columns = {column.name: column for column in table.frame if column.name not in study.classes_by_target}
    if design.fixed:
        rows = pl.DataFrame({name: [value] * table.frame.height for name, value in design.fixed.items()})
        fixed = new_rows(loaded, list(design.fixed), rows).table.frame
        columns |= {name: fixed.get_column(name) for name in design.fixed}
    return replace(table, frame=pl.DataFrame(columns), inputs={source.name: fetch(source, study.base)})


def _labels(new: NewRows, loaded: LoadedStudy) -> pl.Series:
    """What tells the candidates apart: the study's id, or a column of names, or else their rows."""
    source = loaded.study.source
    ids = {source.id, source.named[source.id].header} if source.id else set()
    names = (one for one in new.shown if one.dtype == pl.String and one.name not in new.table.frame.columns)
    for column in [*(one for one in new.shown if one.name in ids), *names]:
        if column.drop_nulls().n_unique() == len(column):
            return column.cast(pl.String)
    return new.table.row_ids
