"""The models on top of a stack, from `combiners/meta_model.py`."""

import math
from typing import Any

import numpy as np

from specc.estimators.exports.dispatch import export
from specc.exporting.operations import softmax
from specc.exporting.outputs import Outputs, likeliest
from specc.exporting.vector import Vector


def linear(model: Any, x: Vector) -> Outputs:
    by_point = np.arange(x.width).reshape(-1, math.prod(model.shape_))
    return Outputs(_weighted_sum(x, by_point, model.coef_) + model.intercept_)


def blend(model: Any, x: Vector) -> Outputs:
    return Outputs(x @ model.weights_)


def logistic(model: Any, x: Vector) -> Outputs:
    scores = export(model.model_, (x - model.scaler_.mean_) / model.scaler_.scale_).probabilities
    assert scores is not None
    return likeliest(scores)


def score_mean(model: Any, x: Vector) -> Outputs:
    scores = _weighted_sum(x, model.columns, model.weights_) + 1e-12
    return likeliest(scores / scores.sum())


def mixture(model: Any, x: Vector) -> Outputs:
    logs = np.log(_weighted_sum(x, model.columns, model.weights_) + 1e-6)
    return Outputs(logs.argmax(), softmax(model.power_ * logs))


def _weighted_sum(x: Vector, places: Any, weights: np.ndarray) -> Vector:
    """`places[i]` says where in x the values lie that have the weight i."""
    outputs = len(places[0])
    return (x[np.transpose(places)] * np.tile(weights, outputs)).sum(outputs)
