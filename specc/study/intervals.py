"""Prediction intervals for the rows that a run scores. They are what `predict` would give those rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from specc.estimators.fold_needs import fold_needs
from specc.estimators.training import FitError, Need
from specc.fitting.rows import Rows
from specc.notes import Note
from specc.prediction.predictions import prediction_bounds, why_no_interval
from specc.program.definition import StudyDefinition
from specc.prose import quoted
from specc.scoring.predictions import Predictions


def with_interval(
    study: StudyDefinition, estimator: Any, rows: Rows, X: Any, predictions: Predictions
) -> tuple[Predictions, str | None]:
    """`predictions` are for `X`, by the estimator as trained on `rows`. With them, why they got no bounds."""
    if not study.interval_metrics:
        return predictions, None
    validation, level = study.validation, study.level
    if reason := why_no_interval(estimator, rows, validation, level):
        return predictions, reason
    try:
        # Models of curves are too large to load all at once.
        at_once = 1 if study.task.has_curves else validation.folds
        bounds = prediction_bounds(estimator, rows, validation, X, predictions.predicted, level, at_once)
    except FitError as error:
        return predictions, f"with a validation fold's model, {str(error).rstrip('.')}"
    return replace(predictions, bounds=np.stack(bounds, axis=1)), None


def interval_needs(study: StudyDefinition, estimator: Any, rows: Rows) -> list[Need]:
    """The fits that `with_interval` will ask for."""
    if not study.interval_metrics or why_no_interval(estimator, rows, study.validation, study.level):
        return []
    return fold_needs(estimator, rows, study.validation)


def no_interval_notes(study: StudyDefinition, reasons: Mapping[str, str]) -> Iterator[Note]:
    """One for each reason. `reasons` has that of each model that lacks an interval in some split."""
    metrics: Sequence[str] = study.interval_metrics
    for reason in dict.fromkeys(reasons.values()):
        models = [model for model, own in reasons.items() if own == reason]
        message = (
            f"{quoted(metrics)} of {quoted(models, 8)} {'is' if len(metrics) == 1 else 'are'} NULL, "
            f"for lack of a prediction interval: {reason}."
        )
        yield Note("no_interval", models[0], message)
