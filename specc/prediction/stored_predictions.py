"""What a stored run predicts for new rows, for one target or for several."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from specc.catalogue.names import SELECTED
from specc.columns import values_of
from specc.data.cells.spellings import missing_labels
from specc.data.inputs import confined_to, reading_once
from specc.data.source import Source
from specc.errors import UserError, suggestion
from specc.notes import Note
from specc.prediction.contributions import explained
from specc.prediction.final_model import FinalModel, train_final
from specc.prediction.new_rows import LackingColumns, NewRows, new_rows, with_measured
from specc.prediction.predictions import PredictedTable, predict_rows
from specc.prediction.stored_model import best_model, training_again
from specc.program.rows import derivation
from specc.prose import counted, quoted, rounded
from specc.scoring.predictions import PredictedRows
from specc.tasks import task_named
from specc.terminal.messages import print_notes
from specc.warehouse.runs import StoredRun


def predict_stored(
    run: StoredRun,
    rows: Any,
    model: str | None,
    targets: Sequence[str],
    level: float | None,
    workers: int | None,
    explain: bool = False,
) -> pl.DataFrame:
    """The rows, then the columns of each of the `targets`, or of all. The caller must have checked trust.

    `model` serves the targets that have it, and the others get their best by validation.
    """
    views = [run.of_target(name) for name in dict.fromkeys(targets)] or run.by_target()
    chosen = chosen_models(views, model)
    if explain:
        _refuse_curves(views)
    if isinstance(rows, str | Path):
        rows = Source(path=str(rows))
    elif not isinstance(rows, Source):
        try:
            rows = pl.DataFrame(rows, strict=False)
        except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise UserError(
                f"This {type(rows).__name__} cannot be read as rows. Give a frame: {error}"
            ) from None
    columns, given = {}, []
    notes: list[Note] = []
    with training_again(run, ", ".join(dict.fromkeys(chosen)), workers) as (program, threads), reading_once():
        for view, name in zip(views, chosen, strict=True):
            final = train_final(program.study, program.models, name, view.only_target)
            with confined_to(None):
                given.append(new := new_rows(final.loaded, final.columns, rows))
            predicted = predict_rows(final, new.table, level or final.loaded.study.level, threads)
            if explain:
                predicted = explained(final, new.table, predicted, threads)
            columns[view.only_target] = predicted.columns
            own = [*predicted.notes, *_measured_notes(final, new, predicted)]
            about = f"`{view.only_target}`: " if view.only_target else ""
            notes += model_note(view, name, model)
            notes += [note._replace(message=about + note.message) for note in own]
    outputs = _side_by_side(columns)
    for name, renamed in given[0].renamed_beside(outputs).items():
        notes.append(Note("renamed", name, f"The rows' own `{name}` is called `{renamed}` in the output."))
    print_notes(notes)
    return given[0].beside(outputs)


def _refuse_curves(views: Sequence[StoredRun]) -> None:
    if curves := [view.about["target"] for view in views if task_named(view.task).has_curves]:
        others = " Name the other targets with `--target`." if len(curves) < len(views) else ""
        raise UserError(f"`--explain` is for numbers and classes, and `{curves[0]}` is a curve.{others}")


def chosen_models(views: Sequence[StoredRun], model: str | None) -> list[str]:
    if model is None or model == SELECTED:
        return list(map(best_model, views))
    known = dict.fromkeys(name for view in views for name in view.about["models"])
    if model not in known:
        if views[0].only_target is None:
            return [model]  # A partial run's code has other models too, and says so if this is none of them.
        raise UserError(f"No target to predict has a model `{model}`. {suggestion(model, known)}")
    return [model if model in view.about["models"] else best_model(view) for view in views]


def model_note(view: StoredRun, chosen: str, asked: str | None) -> Iterator[Note]:
    """Names the model, unless the user did or there was no choice."""
    if chosen != asked and (len(view.about["models"]) > 1 or asked not in (None, SELECTED)):
        about = f"`{view.only_target}`: " if view.only_target else ""
        yield Note("model", "model", f"{about}The model is `{chosen}`, the best by validation.")


def _side_by_side(by_target: Mapping[str | None, pl.DataFrame]) -> pl.DataFrame:
    """Each target's columns under its name. Beside a curve, the others are repeated for each point."""
    height, columns = max(frame.height for frame in by_target.values()), []
    for target, frame in by_target.items():
        if frame.height < height:
            frame = frame[np.repeat(np.arange(frame.height), height // frame.height)]
        columns += [one if target is None else one.alias(f"{target}_{one.name}") for one in frame]
    names = [column.name for column in columns]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"Two targets would both write `{twice[0]}`. Predict them in turn, with `--target`.")
    return pl.DataFrame(columns)


def _measured_notes(final: FinalModel, new: NewRows, predicted: PredictedTable) -> Iterator[Note]:
    """How the predictions score, if the rows hold the target or all that it is derived from."""
    loaded, study = final.loaded, final.loaded.study
    if study.task.has_curves:
        return
    try:
        table = with_measured(loaded, new_rows(loaded, [study.target], new.shown).table)
    except LackingColumns:
        return
    except UserError as error:
        yield Note("measured", study.target, f"The rows' own `{study.target}` cannot be scored. {error}")
        return
    cells = values_of(table.frame, study.target)
    if study.task.has_classes:
        cells = cells.replace(missing_labels(cells, study.classes), None)
        labels = cells.drop_nulls().unique(maintain_order=True)
        if unknown := [label for label in labels if label not in study.classes]:
            message = (
                f"The rows' own `{study.target}` is not scored: {quoted(unknown, 5)} "
                f"{'is no class' if len(unknown) == 1 else 'are no classes'} of the study, which has "
                f"{quoted(study.classes, 10)}."
            )
            yield Note("measured", study.target, message)
            return
    measured = cells.is_not_null().to_numpy()
    if not measured.all() and derivation(study, [study.target], new.shown.columns)[0]:
        message = (
            f"The expression for `{study.target}` gives no value in {(~measured).sum()} of "
            f"{counted(len(measured), 'row')}, which are not scored. Their inputs are missing, or are values "
            "that it does not provide for."
        )
        yield Note("measured", study.target, message)
    if not (scored := measured & predicted.usable).any():
        return
    actual = study.task.read(table, study.target)[scored]
    rows = PredictedRows(actual, predicted.predictions.take(measured[predicted.usable]))
    metrics = study.point_metrics if rows.predictions.bounds is None else study.listed_metrics
    values = {study.task.called(metric.name): metric(rows) for metric in metrics}
    scores = ", ".join(f"{name} {'undefined' if np.isnan(x) else rounded(x)}" for name, x in values.items())
    message = (
        f"`{study.target}` is measured in {counted(len(actual), 'row')}, where the predictions score "
        f"{scores}. Nothing checks here that these rows are new. List them under `external` in the spec "
        "to have that checked, and every model's scores stored with intervals."
    )
    yield Note("measured", study.target, message)
