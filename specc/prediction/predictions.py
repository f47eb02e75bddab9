"""What a final model says of new rows: predictions, intervals, and whether each row is in its domain."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import ceil
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from specc.columns import values_of
from specc.data.ingest import Table
from specc.data.steps import Derive, Filter, Predicted, read_sql
from specc.errors import UnusableRows, UserError
from specc.estimators.training import FitError, Fold, Unvalidated, fold_model, folds_of, outputs_of
from specc.fitting.rows import Rows
from specc.fitting.threads import side_by_side
from specc.notes import Note
from specc.prediction.domain import Fault, reasons
from specc.prediction.final_model import FinalModel
from specc.prediction.gaps import clipped_in, clipped_note, equations_in, handling_of, normalizes_target
from specc.prediction.model_domain import ModelDomain
from specc.program.rows import LoadedStudy, derivation, with_columns
from specc.scoring.intervals import HeldFold, PredictionInterval, interval_of, reaches
from specc.scoring.predictions import Predictions
from specc.splits.folds import Validation

CHUNK = 32_768
"""The rows in one call of a model. It is fixed, since a matrix product's last bits follow its size."""
NO_CLASS = "the model gives no class"
_DIP = 0.01
"""How far past 0 a prediction may go where the target itself comes to 0, as a share of its usual size."""

T = TypeVar("T")


class PredictedTable(NamedTuple):
    columns: pl.DataFrame
    """A row for each new row or, for curves, for each of their points."""
    notes: list[Note]
    predictions: Predictions
    usable: np.ndarray
    """Marks the rows that `predictions` are for."""


class NoUsableRow(UserError):
    """The model can predict none of the new rows."""


def predict_rows(final: FinalModel, new: Table, level: float, threads: int) -> PredictedTable:
    loaded, study = final.loaded, final.loaded.study
    table = with_columns(loaded, new, final.columns)
    notes = list(table.notes)
    trained_on = final.estimator, loaded.rows, study.validation
    no_interval = None if study.task.has_classes else why_no_interval(*trained_on, level)
    if no_interval:
        notes.append(Note("no_interval", "level", f"`lower` and `upper` are empty: {no_interval}."))

    def predict(rows: pl.DataFrame) -> tuple[Predictions, pl.DataFrame]:
        predictions = _predict_in_chunks(final.fitted, rows, threads)
        if predictions.classes is not None:
            return predictions, _class_columns(predictions, study.classes)
        predicted = predictions.predicted
        lower = upper = np.full_like(predicted, np.nan)
        if not no_interval:
            lower, upper = prediction_bounds(*trained_on, rows, predicted, level, threads)
            if study.interval_metrics:
                predictions = replace(predictions, bounds=np.stack([lower, upper], axis=1))
        columns = {"predicted": predicted.ravel(), "lower": lower.ravel(), "upper": upper.ravel()}
        return predictions, pl.DataFrame(columns, nan_to_null=True)

    (predictions, columns), usable, refusals, outside = _with_faults(predict, final, table, threads)
    columns, rows = with_null_rows(columns, usable), len(usable)
    no_class = np.zeros(rows, dtype=bool)
    if study.task.has_classes:
        no_class = usable & columns["predicted"].is_null().to_numpy()
    outside += _failed_filters(loaded, table)
    for text, sign, slack in sign_limits(loaded):
        outside.append(
            (text, (sign * columns["predicted"].to_numpy().reshape(rows, -1) < -slack).any(axis=1))
        )
    reason = reasons([*refusals, (f"no prediction: {NO_CLASS}", no_class), *outside], rows)
    if (x := study.task.grid(loaded.table)) is not None:
        columns = columns.insert_column(0, pl.Series("x", np.tile(x, rows)))
        reason = reason.gather(np.repeat(np.arange(rows), len(x)))
    if count := (~usable | no_class).sum():
        message = f"{count} of {rows} rows get no prediction: see `reason`."
        notes.append(Note("unpredicted", "rows", message))
    notes += _gap_notes(final, table.frame, usable)
    if equations_in(final.estimator):
        for name, at in clipped_in(final.fitted, table.frame.filter(usable)).items():
            notes.append(clipped_note(name, "The equation", f"{at.sum()} of {rows} rows"))
    never_negative = not study.task.has_classes and np.asarray(loaded.rows.y).min() >= 0
    if never_negative and (count := (columns["predicted"] < 0).sum()):
        message = f"{count} predictions are negative, though `{study.target}` never is."
        if normalizes_target(final.estimator):
            message += " A model of its logarithm, with `normalizations: {target: [log, standard]}`, "
            message += "gives none."
        notes.append(Note("negative_prediction", study.target, message))
    columns = columns.with_columns(in_domain=reason.is_null(), reason=reason)
    return PredictedTable(columns, notes, predictions, usable)


def sign_limits(loaded: LoadedStudy) -> Iterator[tuple[str, int, float]]:
    """If the target keeps one sign: the reason for a prediction with the other, the sign, and a slack."""
    if loaded.study.task.has_classes:
        return
    y = np.asarray(loaded.rows.y, dtype=float)
    # A curve starts at 0, so a sound prediction may dip a little there.
    slack = 0.0 if y.ndim == 1 and y.all() else _DIP * float(np.abs(y).reshape(len(y), -1).max(axis=1).mean())
    for sign, other in ((1, "negative"), (-1, "positive")):
        if (sign * y).min() >= 0:
            yield f"the prediction is {other}, though `{loaded.study.target}` never is", sign, slack


class Predictor:
    """The numbers of `predict_rows` for one small batch after another. The fold models are loaded once."""

    def __init__(self, final: FinalModel, threads: int) -> None:
        self.final, self.threads, self.study = final, threads, final.loaded.study
        self._trained_on = final.estimator, final.loaded.rows, self.study.validation

    @cached_property
    def no_interval(self) -> str | None:
        return why_no_interval(*self._trained_on, self.study.level)

    def columns(self, table: Table, bounds: bool) -> pl.DataFrame:
        """For rows that have the model's columns. One that cannot be predicted gets NULLs."""

        def predict(rows: pl.DataFrame) -> pl.DataFrame:
            predictions = _predict_in_chunks(self.final.fitted, rows, self.threads)
            if predictions.classes is not None:
                return _class_columns(predictions, self.study.classes)
            columns = {"predicted": predictions.predicted}
            if bounds:
                models, interval = self._folds
                by_fold = side_by_side(
                    lambda model: _predict_in_chunks(model, rows, 1).predicted, models, self.threads
                )
                columns["lower"], columns["upper"] = interval.bounds(predictions.predicted, by_fold)
            return pl.DataFrame({name: values.ravel() for name, values in columns.items()})

        underivable = list(_underivable(self.final.loaded, table, self.final.columns))
        return with_null_rows(*_predict_usable(predict, table.frame, underivable)[:2])

    @cached_property
    def _folds(self) -> tuple[list[Any], PredictionInterval]:
        return folds_and_interval(self.final, self.study.level, self.threads)


def folds_and_interval(final: FinalModel, level: float, threads: int) -> tuple[list[Any], PredictionInterval]:
    """The fold models, and the interval that their residuals give."""
    rows, validation = final.loaded.rows, final.loaded.study.validation
    folds = folds_of(rows, validation)
    models = side_by_side(partial(fold_model, final.estimator, rows, validation), range(len(folds)), threads)
    held = [_held_fold(model, fold, threads) for model, fold in zip(models, folds, strict=True)]
    return models, interval_of(held, rows.y, level, forward=bool(validation.order))


def _held_fold(model: Any, fold: Fold, threads: int) -> HeldFold:
    groups = fold.held_positions if fold.held.groups is None else fold.held.groups
    return HeldFold(fold.held.y, _predict_in_chunks(model, fold.held.X, threads).predicted, groups)


def _gap_notes(final: FinalModel, frame: pl.DataFrame, usable: np.ndarray) -> Iterator[Note]:
    for name in final.columns:
        if missing := int((values_of(frame, name).is_null().to_numpy() & usable).sum()):
            handling = handling_of(final.estimator, name)
            yield Note("imputed", name, f"`{name}` is missing in {missing} of {len(usable)} rows. {handling}")


def usable_predictions(final: FinalModel, table: Table) -> tuple[Predictions, np.ndarray, pl.Series]:
    """For rows that have the model's columns: its predictions, the rows that got one, and each `reason`."""
    predict = partial(_predict_in_chunks, final.fitted, threads=1)
    predictions, usable, refusals, outside = _with_faults(predict, final, table, 1)
    return predictions, usable, reasons([*refusals, *outside], len(usable))


def _with_faults(
    predict: Callable[[pl.DataFrame], T], final: FinalModel, table: Table, threads: int
) -> tuple[T, np.ndarray, list[Fault], list[Fault]]:
    """What `predict` gives, the rows that it can take, why not the others, and the domain's faults."""
    # A formula may read no column, and a slice of a frame without one has no rows.
    frame = table.frame if table.frame.width else table.row_ids.to_frame("(row)")
    underivable = list(_underivable(final.loaded, table, final.columns))
    predicted, usable, refusals = _predict_usable(predict, frame, underivable)
    return predicted, usable, refusals, list(_domain_faults(final.domain, frame, threads))


def _chunks(rows: int, size: int = CHUNK) -> list[slice]:
    return [slice(start, start + size) for start in range(0, rows, size)]


def _predict_in_chunks(model: Any, X: Any, threads: int) -> Predictions:
    chunks = side_by_side(lambda at: outputs_of(model, Rows(X[at])), _chunks(len(X)), threads)
    return Predictions.pooled(chunks)


def _class_columns(predictions: Predictions, classes: Sequence[str]) -> pl.DataFrame:
    scores = dict(zip(predictions.classes.tolist(), predictions.scores.T, strict=True))
    columns = {f"score_{label}": scores.get(label, 0.0) for label in classes}
    # A row without a class has equal scores, which serve the metrics and say nothing of the row.
    frame = pl.DataFrame({"predicted": predictions.column(), **columns})
    return frame.select(pl.when(pl.col("predicted").is_not_null()).then(pl.all()))


def why_no_interval(estimator: Any, rows: Rows, validation: Validation, level: float) -> str | None:
    if isinstance(estimator, Unvalidated):
        return "the model is not validated"
    folds = folds_of(rows, validation)
    groups = np.unique(np.concatenate([fold.held.groups for fold in folds]))
    return None if reaches(level, len(groups)) else f"a level of {level:g} needs more groups"


def prediction_bounds(
    estimator: Any,
    rows: Rows,
    validation: Validation,
    X: Any,
    predicted: np.ndarray,
    level: float,
    threads: int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """The interval for the new rows `X`, of which `estimator`, trained on all `rows`, has `predicted`."""
    folds = folds_of(rows, validation)

    def predict_by_fold(k: int) -> tuple[HeldFold, np.ndarray]:
        # A forest can take a gigabyte, so each model is let go once it has predicted.
        model, share = fold_model(estimator, rows, validation, k), ceil(threads / len(folds))
        return _held_fold(model, folds[k], share), _predict_in_chunks(model, X, share).predicted

    held, by_fold = zip(*side_by_side(predict_by_fold, range(len(folds)), threads), strict=True)
    interval = interval_of(held, rows.y, level, forward=bool(validation.order))
    chunks = _chunks(len(X), ceil(CHUNK / predicted[0].size))
    bounds = side_by_side(
        lambda at: interval.bounds(predicted[at], [fold[at] for fold in by_fold]), chunks, threads
    )
    lower, upper = (np.concatenate(side) for side in zip(*bounds, strict=True))
    return lower, upper


def _underivable(loaded: LoadedStudy, table: Table, needed: Sequence[str]) -> Iterator[Fault]:
    for step in steps_with_values(loaded, needed):
        if {step.name, *step.columns} <= {*table.frame.columns} and (rows := _own_gaps(step, table)).any():
            yield f"no prediction: `{step.name}` has no finite value", rows


def steps_with_values(loaded: LoadedStudy, needed: Sequence[str]) -> list[Derive | Predicted]:
    """The steps that give a value in every training row that has their inputs. A new row must get one too."""
    return [
        step for step in derivation(loaded.study, needed, ())[0] if not _own_gaps(step, loaded.table).any()
    ]


def _own_gaps(step: Derive | Predicted, table: Table) -> np.ndarray:
    """Marks the rows that have all of a step's inputs, and yet no value."""
    names = [step.name, *step.columns]
    no_value, *no_input = (values_of(table.frame, name).is_null().to_numpy() for name in names)
    return np.asarray(no_value & ~np.any(no_input, axis=0))


def _predict_usable(
    predict: Callable[[pl.DataFrame], T], frame: pl.DataFrame, refusals: list[Fault]
) -> tuple[T, np.ndarray, list[Fault]]:
    """The predictions, the rows that they are for, and why the others have none."""
    usable = np.ones(frame.height, dtype=bool)
    for _, refused in refusals:
        usable &= ~refused
    while usable.any():
        rows, positions = frame.filter(usable) if refusals else frame, np.flatnonzero(usable)
        try:
            return predict(rows), usable, refusals
        except FitError as error:
            if not (failures := list(_failing_rows(predict, rows, error))):
                raise UserError(f"These rows cannot be predicted: {error}") from error
        for reason, at in failures:
            refusals.append((f"no prediction: {reason}", np.isin(np.arange(frame.height), positions[at])))
            usable[positions[at]] = False
    first = next(reason for reason, refused in refusals if refused[0])
    raise NoUsableRow(f"No row can be predicted. The first has {first}.")


def with_null_rows(columns: pl.DataFrame, usable: np.ndarray) -> pl.DataFrame:
    """Spreads the predictions of the usable rows over all rows. A curve takes a row for each point."""
    if usable.all():
        return columns
    filled = pl.Series(np.repeat(usable, columns.height // usable.sum()))
    return columns.select(pl.all().gather(pl.when(filled).then(filled.cum_sum() - 1)))


def _failing_rows(
    predict: Callable[[pl.DataFrame], object], rows: pl.DataFrame, error: FitError
) -> Iterator[tuple[str, np.ndarray]]:
    """Why, and at which positions, rows cannot be predicted. If the error does not say, they are halved."""
    cause = error.__cause__
    if isinstance(cause, UnusableRows) and np.shape(cause.rows) == (rows.height,):
        yield cause.reason, np.flatnonzero(cause.rows)
    elif cause is None:
        return  # A fold model could not be fitted, which no choice of new rows can mend.
    elif rows.height == 1:
        yield str(cause).rstrip("."), np.zeros(1, dtype=int)
    else:
        for half in np.array_split(np.arange(rows.height), 2):
            try:
                predict(rows[half])
            except FitError as again:
                yield from ((reason, half[at]) for reason, at in _failing_rows(predict, rows[half], again))


def _domain_faults(domain: ModelDomain, frame: pl.DataFrame, threads: int) -> Iterator[Fault]:
    by_chunk = side_by_side(lambda at: list(domain.faults(frame[at])), _chunks(frame.height), threads)
    for same_fault in zip(*by_chunk, strict=True):
        yield same_fault[0][0], np.concatenate([rows for _, rows in same_fault])


def _failed_filters(loaded: LoadedStudy, table: Table) -> Iterator[Fault]:
    """A filter whose columns are not given, such as one on the target, cannot be tested."""
    for step in read_sql(loaded.study.sql):
        if isinstance(step, Filter) and not derivation(loaded.study, step.columns, table.frame.columns)[1]:
            verdicts = step.computed(with_columns(loaded, table, step.columns).frame).values
            yield failing(step), ~verdicts.fill_null(True).to_numpy()


def failing(step: Filter) -> str:
    return f"fails the filter `{step.name}`, which keeps `{' '.join(step.shown.split())}`"
