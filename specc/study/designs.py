"""Putting a study's `designs` to its models, and the tables that hold the answers."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from itertools import takewhile
from typing import Any

import polars as pl

from specc.data.inputs import Contents
from specc.data.joins import files_of
from specc.errors import RunError, UserError, blaming_setting
from specc.estimators.training import FitError
from specc.fitting.session import Session
from specc.fitting.threads import side_by_side
from specc.notes import Note
from specc.prediction.final_model import FinalModel, fit_final
from specc.prediction.stored_model import best_on
from specc.program.definition import AnyDefinition
from specc.program.designs import Between, Design, Values, Whole
from specc.program.rows import derivation
from specc.study.analyses.analysis import Findings
from specc.study.setup import SetUps
from specc.warehouse.design_macro import STORED_IN


def candidate_files(study: AnyDefinition) -> dict[str, Contents]:
    """The files to store with the run. Within `reading_once`, these are the bytes that are chosen from."""
    files: dict[str, Contents] = {}
    for name, design in study.designs.items():
        if source := design.candidates:
            with blaming_setting("designs", name, "candidates"):
                files |= files_of(source, study.base).inputs
    return files


def answer_designs(
    setups: SetUps, leaderboards: Mapping[str, pl.DataFrame], session: Session, threads: int
) -> Findings:
    """The fits are those that `predict` makes, so neither does them again."""
    by_target = {setup.study.target: (setup, models) for setup, models in setups}
    finals: dict[tuple[str, str], FinalModel] = {}

    def train(chosen: tuple[str, str]) -> FinalModel:
        target, model = chosen
        if chosen not in finals:
            finals[chosen] = fit_final(*by_target[target], model)
        return finals[chosen]

    found = []
    # A search is mostly Python, so questions would gain nothing from running side by side.
    for name, design in setups[0][0].study.designs.items():
        models: dict[str, str] = {}
        try:
            for target, (_, own) in by_target.items():
                models[target] = design.model_for(target) or best_on(leaderboards[target], list(own), target)
            trained = dict(zip(models, side_by_side(train, models.items()), strict=True))
            found.append(_answered(name, design, models, trained, threads))
        except Exception as error:
            # Lost workers are no fault of the question, and the next run must not find it answered.
            session.require_running()
            found.append(_unanswered(name, design, models, setups[0][0].study.level, error))
    return Findings.pooled(found)


def column_types(found: Findings) -> dict[str, dict[str, str]]:
    """By question, each column's SQL type, from which the macro `design` is written."""
    rows = found.tables["questions"].select("design", "columns", "types").rows()
    return {name: dict(zip(columns, types, strict=True)) for name, columns, types in rows}


def _answered(
    name: str, design: Design, models: Mapping[str, str], finals: Mapping[str, FinalModel], threads: int
) -> Findings:
    # Only a study with designs needs the search and its libraries.
    from specc.prediction.designs.answer import answer

    found = answer(design, finals, threads)
    # Under the target's own name, a prediction would pass for a measurement.
    frame = found.frame.rename({one: f"{one}_predicted" for one in finals if one in found.frame.columns})
    study = next(iter(finals.values())).loaded.study
    own = takewhile(lambda one: one not in (*finals, "in_domain"), found.frame.columns)
    stated = {*design.vary, *design.fixed}
    inputs = [one for one in own if one in stated or not derivation(study, [one], ())[0]]
    tables = {"questions": _question(name, design, models, study.level, frame, inputs)}
    if frame.height:
        tables["designs"] = _long(frame).with_columns(design=pl.lit(name))
        tables["design_neighbours"] = found.nearest.with_columns(design=pl.lit(name))
    notes = [Note(note.kind, name, f"Designs `{name}`: {note.message}") for note in found.notes]
    return Findings(tables, notes)


def _unanswered(
    name: str, design: Design, models: Mapping[str, str], level: float, error: Exception
) -> Findings:
    cause = str(error) if isinstance(error, UserError | RunError | FitError) else repr(error)
    question = _question(name, design, models, level, pl.DataFrame(), [])
    note = Note("design_failed", name, f"Designs `{name}` could not be looked for: {cause}")
    return Findings({"questions": question}, [note])


def _question(
    name: str, design: Design, models: Mapping[str, str], level: float, frame: pl.DataFrame, inputs: list[str]
) -> pl.DataFrame:
    settings = {
        "goals": dict(design.goals),
        "where": dict(design.where),
        "vary": {column: _range(extent) for column, extent in design.vary.items()},
        "fixed": dict(design.fixed),
        "totals": [{"of": list(total.of), "is": total.amount} for total in design.totals],
        "candidates": design.candidates.name if design.candidates else None,
        "suggest": design.suggest,
        "extrapolate": design.extrapolate,
        "level": level,
    }
    row = {
        "design": name,
        "kind": "suggest" if design.suggest else "front" if len(design.goals) > 1 else "best",
        "found": frame.height,
        "models": json.dumps(models, ensure_ascii=False),
        "inputs": inputs,
        "columns": frame.columns,
        "types": [_sql_type(dtype) for dtype in frame.dtypes],
        "settings": json.dumps(settings, ensure_ascii=False, default=str),
    }
    lists = dict.fromkeys(("inputs", "columns", "types"), pl.List(pl.String))
    return pl.DataFrame([row], schema_overrides=lists)


def _range(extent: Between | Whole | Values | None) -> dict[str, Any] | None:
    if extent is None:
        return None
    return asdict(extent) | ({"whole": True} if isinstance(extent, Whole) else {})


def _sql_type(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "BIGINT" if dtype.is_integer() else "DOUBLE"
    others = {pl.Boolean: "BOOLEAN", pl.Date: "DATE", pl.Datetime: "TIMESTAMP"}
    return others.get(dtype.base_type(), "VARCHAR")


def _long(frame: pl.DataFrame) -> pl.DataFrame:
    """A row for each cell, design by design."""
    parts = []
    for column in frame:
        kind = _sql_type(column.dtype)
        cells = {
            "number": range(1, frame.height + 1),
            "name": column.name,
            "value": column.cast(pl.Float64) if STORED_IN[kind] == "value" else None,
            "text": None if column.dtype.is_numeric() else column.cast(pl.String),
        }
        parts.append(pl.DataFrame(cells))
    return pl.concat(parts, how="vertical_relaxed").sort("number", maintain_order=True)
