"""A file of designs to choose among, read as `predict` reads new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from specc.prediction.final_model import FinalModel
from specc.prediction.new_rows import new_rows
from specc.program.designs import Design
from specc.program.rows import LoadedStudy, derivation


def candidates_of(
    design: Design, loaded: LoadedStudy, finals: Mapping[str, FinalModel], asked: Sequence[str]
) -> pl.DataFrame | None:
    """Its distinct rows, with the inputs that the models read, those `asked` for, and the fixed ones."""
    if (source := design.candidates) is None:
        return None
    study = loaded.study
    needed = [*(name for final in finals.values() for name in final.columns), *asked]
    needed += [name for total in design.totals for name in total.of]
    inputs = derivation(study, needed, list(design.fixed))[1]
    if source.path:
        source = replace(source, path=str(study.base / source.path))
    frame = new_rows(loaded, inputs, source).table.frame
    unwanted = {
        *design.fixed,
        *study.classes_by_target,
        *(one.name for one in derivation(study, frame.columns, ())[0]),
    }
    frame = pl.DataFrame([column for column in frame if column.name not in unwanted]).unique(
        maintain_order=True
    )
    return frame.hstack([pl.Series(name, [value] * frame.height) for name, value in design.fixed.items()])
