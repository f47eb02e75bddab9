"""A study's model, trained on all its rows, and its use in another study's cascade."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from specc.columns import values_of
from specc.data.ingest import Table
from specc.data.steps import Predicted
from specc.errors import RunError, UserError, suggestion
from specc.estimators.prepared import Prepared
from specc.estimators.search.search import Search
from specc.estimators.threshold import Threshold
from specc.estimators.training import FitError, columns_read, final_model, outputs_of
from specc.files import path_from
from specc.fitting.rows import Rows
from specc.notes import Note
from specc.prediction.domain import learn_domain, learn_limits, reasons
from specc.prediction.gaps import imputing_of
from specc.prediction.model_domain import ModelDomain, Upstream
from specc.program.definition import AnyDefinition, StudyDefinition, each_target
from specc.program.folder import program_in
from specc.program.rows import LoadedStudy, derivation, load, with_columns
from specc.prose import quoted

_INPUT_MARGIN = 0.1
"""The most by which a raw input may pass its range, as a share of it. No distance test backs it up."""


@dataclass(frozen=True, eq=False)
class FinalModel:
    """Trained on all rows. None is left to test it, so its expected error is that of the study's run."""

    loaded: LoadedStudy
    estimator: Any
    """Unfitted, as the study lists it."""
    fitted: Any

    @cached_property
    def columns(self) -> Sequence[str]:
        """Those that it predicts from."""
        columns = columns_read([self.fitted])
        return self.loaded.study.features if columns is None else columns

    @cached_property
    def domain(self) -> ModelDomain:
        study, frame, groups = self.loaded.study, self.loaded.table.frame, self.loaded.groups.codes
        methods = imputing_of(self.estimator, self.columns) or ["median"]
        # Where members differ, the median is the fill that lands farthest from the training rows.
        impute = "median" if "median" in methods else methods[0]
        features = learn_domain(frame, self.columns, study.categorical, groups, impute)
        steps, raw = derivation(study, self.columns, ())
        behind = [name for name in raw if name not in self.columns]
        inputs = learn_limits(frame, behind, study.categorical, groups, _INPUT_MARGIN)
        kept = self.loaded.cascade if isinstance(self.loaded.cascade, KeptCascades) else KeptCascades()
        feeding = [(step, kept.model_of(study, step)) for step in steps if isinstance(step, Predicted)]
        upstream = [Upstream(step, one.domain, partial(_frame_for, one, step)) for step, one in feeding]
        # An expression may give a gap a meaning, as `coalesce` does. If not, the feature has the gap too.
        return ModelDomain(features, replace(inputs, complete=()), upstream)


def prepared_in(fitted: Any) -> Prepared | None:
    """The single model inside any threshold and search, or None for a combiner or a formula."""
    model = fitted.model_ if isinstance(fitted, Threshold) else fitted
    model = model.best_estimator_ if isinstance(model, Search) else model
    return model if isinstance(model, Prepared) else None


def train_final(
    study: AnyDefinition, models: Mapping[str, Any], name: str, target: str | None = None
) -> FinalModel:
    """Reads the study's rows, and trains one model. Only a study with several targets needs `target`."""
    by_target = {one.target: (one, own) for one, own in each_target(study, models)}
    if target is None and len(by_target) > 1:
        raise UserError(f"`{study.name}` has several targets. Name one: {quoted(by_target)}.")
    if target is not None and target not in by_target:
        raise UserError(f"`{study.name}` has no target `{target}`. {suggestion(target, by_target)}")
    study, models = by_target[target or next(iter(by_target))]
    if name not in models:
        raise UserError(f"`{study.name}` has no model `{name}`. {suggestion(name, models)}")
    return fit_final(load(study, models, cascade), models, name)


def fit_final(loaded: LoadedStudy, models: Mapping[str, Any], name: str) -> FinalModel:
    """A model with a search is tuned again, on the folds of all the rows."""
    study = loaded.study
    try:
        return FinalModel(loaded, models[name], final_model(models[name], loaded.rows, study.validation))
    except FitError as error:
        of_target = f" of `{study.target}`" if study.other_targets else ""
        raise RunError(f"The model `{name}`{of_target}, on all rows of `{study.name}`: {error}.") from error


def cascade(study: StudyDefinition, step: Predicted, table: Table) -> Table:
    """The table with one more column, which a model of another study predicts."""
    with program_in(study.folder.parent / step.study) as program:
        model = train_final(program.study, program.models, step.model, step.target)
        frame, values = _predicted_by(model, step, table)
    theirs, needed, notes = model.loaded, model.columns, list(table.notes)
    if gaps := int(np.any([values_of(frame, name).is_null() for name in needed], axis=0).sum()):
        filled = set(imputing_of(model.estimator, needed)) - {"none"}
        message = (
            f"`{step.name}` is predicted from {'imputed' if filled else 'missing'} values in {gaps} rows."
        )
        notes.append(Note("imputed", step.name, message))
    if outside := reasons(list(model.domain.faults(frame)), frame.height).count():
        message = (
            f"`{step.name}` is predicted outside the domain of `{step.study}` in {outside} of "
            f"{frame.height} rows."
        )
        notes.append(Note("outside_domain", step.name, message))
    files = {
        _seen_from(study.base, theirs.study.base, name): file for name, file in theirs.table.inputs.items()
    }
    frame = table.frame.hstack([values.alias(step.name)])
    return replace(table, frame=frame, inputs=table.inputs | files, notes=tuple(notes))


class KeptCascades:
    """As `cascade`, for one batch of rows after another. It trains each model once, and makes no notes."""

    def __init__(self) -> None:
        self._models: dict[tuple[Path, str, str | None], FinalModel] = {}

    def __call__(self, study: StudyDefinition, step: Predicted, table: Table) -> Table:
        values = _predicted_by(self.model_of(study, step), step, table)[1]
        return replace(table, frame=table.frame.hstack([values.alias(step.name)]))

    def model_of(self, study: StudyDefinition, step: Predicted) -> FinalModel:
        folder = study.folder.parent / step.study
        if (key := (folder, step.model, step.target)) not in self._models:
            with program_in(folder) as program:
                model = train_final(program.study, program.models, step.model, step.target)
            self._models[key] = replace(model, loaded=replace(model.loaded, cascade=self))
        return self._models[key]


def _predicted_by(model: FinalModel, step: Predicted, table: Table) -> tuple[pl.DataFrame, pl.Series]:
    """The rows as the other study's model reads them, and what it predicts."""
    frame = _as_read_by(model, step, table)
    return frame, outputs_of(model.fitted, Rows(frame)).column()


def _as_read_by(model: FinalModel, step: Predicted, table: Table) -> pl.DataFrame:
    inputs = {name: values_of(table.frame, ours) for name, ours in step.inputs.items()}
    given = pl.DataFrame(inputs) if inputs else table.row_ids.to_frame("(row)")
    return with_columns(model.loaded, replace(table, frame=given), model.columns).frame


def _frame_for(model: FinalModel, step: Predicted, frame: pl.DataFrame) -> pl.DataFrame:
    row_ids = pl.int_range(1, frame.height + 1, eager=True).cast(pl.String)
    table = replace(model.loaded.table, frame=frame, row_ids=row_ids, notes=(), curves=None)
    return _as_read_by(model, step, table)


def _seen_from(base: Path, their_base: Path, name: str) -> str:
    if "://" in name or Path(name).is_absolute():
        return name
    return path_from(base, their_base / name)
