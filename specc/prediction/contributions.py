"""What each input adds to a final model's predictions for new rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from specc.columns import values_of
from specc.data.ingest import Table
from specc.errors import UserError
from specc.estimators.training import FitError, outputs_of
from specc.fitting.rows import Rows
from specc.fitting.threads import side_by_side
from specc.notes import Note
from specc.prediction.background import background_of
from specc.prediction.final_model import FinalModel
from specc.prediction.predictions import PredictedTable, with_null_rows
from specc.prediction.shapley import Explainer
from specc.program.raw_inputs import RawInputs
from specc.program.rows import derivation, with_columns
from specc.prose import quoted


def explained(final: FinalModel, new: Table, predicted: PredictedTable, threads: int) -> PredictedTable:
    """With `base_value` and a `contribution_<input>` for each input, and for classes `explained_class`."""
    loaded, study = final.loaded, final.loaded.study
    # The prediction rests on a derived column as the rows give it, so its explanation must too.
    given = [step.name for step in derivation(study, final.columns, ())[0] if step.name in new.frame.columns]
    inputs = RawInputs(loaded, final.columns, given)
    if not inputs.names:
        raise UserError(f"The model of `{study.target}` reads no column, so there is nothing to explain.")
    notes = list(_input_notes(inputs, given, new))
    not_finite: set[str] = set()

    def predict(rows: pl.DataFrame) -> np.ndarray:
        try:
            features, lost = inputs.with_features(rows)
        except UserError as error:
            raise FitError(str(error)) from error
        not_finite.update(lost)
        return outputs_of(final.fitted, Rows(features)).as_matrix()

    known, random = inputs.frame(), np.random.default_rng(study.validation.seed)
    background = background_of(known, predict, random)
    explainer = Explainer(final.fitted, inputs, predict, background, random)
    rows = _like(known, with_columns(loaded, new, inputs.names).frame).filter(predicted.usable)
    values, failures = _values(explainer, rows, predicted.predictions.as_matrix(), threads)
    if failures:
        message = (
            f"{len(failures)} of {len(predicted.usable)} rows get no contributions, since the model cannot "
            f"predict their inputs mixed with those of training rows: {failures[0].rstrip('.')}."
        )
        notes.append(Note("explain", "rows", message))
    for name in sorted(not_finite):
        message = f"`{name}` is not finite in some rows that explaining altered, and is missing there."
        notes.append(Note("explain", name, message))
    columns = with_null_rows(_columns(explainer, values, predicted, study.positive), predicted.usable)
    return predicted._replace(columns=predicted.columns.hstack(columns), notes=[*predicted.notes, *notes])


def _input_notes(inputs: RawInputs, given: list[str], new: Table) -> Iterator[Note]:
    for name, reason in inputs.kept.items():
        yield Note("explain", name, f"`{name}` gets a contribution of its own: it {reason}.")
    study, columns = inputs.loaded.study, new.frame.columns
    for name in (name for name in given if name in inputs.names):
        others = [column for column in columns if column != name]
        steps, lacking = derivation(study, [name], others)
        if not lacking:
            message = (
                f"`{name}` gets a contribution of its own, since the rows give it. Without that column it is "
                f"computed from {quoted(steps[-1].columns, 10)}, and its share goes to the raw inputs."
            )
            yield Note("explain", name, message)


def _like(known: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The same columns. One that is empty has no type of its own."""
    pairs = ((column, values_of(rows, column.name)) for column in known)
    return pl.DataFrame({old.name: own if own.count() else old.clear(len(own)) for old, own in pairs})


def _values(
    explainer: Explainer, rows: pl.DataFrame, predicted: np.ndarray, threads: int
) -> tuple[np.ndarray, list[str]]:
    """NaN for each row that cannot be explained, and the reasons."""
    values = np.full((len(rows), rows.width, len(explainer.base)), np.nan)

    def failures(at: np.ndarray) -> list[str]:
        try:
            values[at] = explainer.values(rows[at], predicted[at])
        except FitError as error:
            return [str(error)] if len(at) == 1 else [why for one in at[:, None] for why in failures(one)]
        return []

    batches = np.split(np.arange(len(rows)), range(explainer.batch, len(rows), explainer.batch))
    return values, [why for found in side_by_side(failures, batches, threads) for why in found]


def _columns(
    explainer: Explainer, values: np.ndarray, predicted: PredictedTable, positive: str | None
) -> pl.DataFrame:
    """Of a class's scores, those of the positive one are explained, or else those of the predicted one."""
    predictions, columns = predicted.predictions, {}
    output = np.zeros(len(values), dtype=int)
    shown = ~np.isnan(values).any(axis=(1, 2))
    if predictions.classes is not None:
        places = {label: at for at, label in enumerate(predictions.classes.tolist())}
        labels = [label if None in (label, positive) else positive for label in predictions.column()]
        output = np.array([places.get(label, -1) for label in labels])
        shown &= output >= 0
        columns["explained_class"] = pl.Series(labels, dtype=pl.String)
    columns["base_value"] = pl.Series(explainer.base[output])
    for name, own in zip(explainer.inputs.names, values[np.arange(len(values)), :, output].T, strict=True):
        columns[f"contribution_{name}"] = pl.Series(own)
    return pl.DataFrame(columns).select(pl.when(pl.Series(shown)).then(pl.all()).name.keep())
