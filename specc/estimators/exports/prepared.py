"""A single model with its preparation, as `Prepared.outputs_for` and `Preparation` compute it."""

from typing import Any

import numpy as np

from specc.estimators.exports.dispatch import export
from specc.estimators.exports.steps import transformed
from specc.estimators.prepared import OnePerOutput, Prepared
from specc.estimators.preprocessing.basis import PeakScaling, Projection
from specc.estimators.preprocessing.preparation import Preparation
from specc.exporting.columns import Columns, TracedFault
from specc.exporting.operations import join, take
from specc.exporting.outputs import no_and_yes
from specc.exporting.predictions import TracedPredictions
from specc.exporting.vector import Vector

NOT_FINITE = "some of its predictions are not finite numbers"


def prepared(model: Prepared, columns: Columns) -> TracedPredictions:
    """For a model that corrects another, these are the errors that it predicts."""
    preparation, fitted = model.preparation_, model.estimator_
    x, refusals = preparation.encoder.traced(columns)
    for transformer in preparation.transformers:
        x = transformed(transformer, x)
    if preparation.classes is not None:
        return _class_predictions(model, x).after(refusals)
    models = fitted.models if isinstance(fitted, OnePerOutput) else [fitted]
    return _in_units(preparation, join(export(one, x).predicted for one in models), columns).after(refusals)


def not_finite(values: Vector, reason: str = NOT_FINITE) -> TracedFault:
    return reason, ~np.isfinite(values).all()


def _in_units(preparation: Preparation, predicted: Vector, columns: Columns) -> TracedPredictions:
    scales, basis = preparation.target_scales, preparation.basis
    groups = (predicted[at : at + scales] for at in range(0, predicted.width, scales))
    values = join(map(preparation.target.traced_inverse, groups))
    if isinstance(basis, Projection):
        values = values @ basis.components.components_ + basis.components.mean_
    elif isinstance(basis, PeakScaling):
        assert preparation.peak_encoder
        # It reads the same columns as the other encoder, and so refuses the same rows.
        x, _ = preparation.peak_encoder.traced(columns)
        values = values * basis.scale.traced_inverse(export(basis.model, x).predicted)
    return TracedPredictions(values, refusals=[not_finite(join([predicted, values]))])


def _class_predictions(model: Prepared, x: Vector) -> TracedPredictions:
    fitted, classes = model.estimator_, model.preparation_.classes
    outputs = export(fitted, x)
    codes, scores, margins = outputs.predicted, outputs.probabilities, None
    if not hasattr(fitted, "predict_proba"):
        margins = outputs.margins
        if model.calibration_ is None:
            scores = codes == np.arange(len(classes))
        else:
            scores = _calibrated(model.calibration_, margins)
    assert scores is not None
    refusals = [not_finite(scores, "some of its class scores are not finite numbers")]
    margins = margins if margins is not None and margins.width == 1 else None
    order = np.argsort(classes)
    if (np.diff(order) > 0).all():
        return TracedPredictions(codes, classes, scores, margins, refusals)
    flipped = None if margins is None else -margins
    return TracedPredictions(take(np.argsort(order), codes), classes[order], scores[order], flipped, refusals)


def _calibrated(calibration: Any, margins: Any) -> Vector | None:
    if margins.width == 1:
        return no_and_yes(calibration.chance(margins))
    return export(calibration, margins).probabilities
