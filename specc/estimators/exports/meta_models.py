"""The models on top of a stack, from `combiners/meta_model.py` and `combiners/blends.py`."""

import math
from typing import Any

import numpy as np

from specc.estimators.combiners.blends import LEAST_SCORE
from specc.estimators.exports.dispatch import export
from specc.exporting.operations import softmax
from specc.exporting.outputs import Outputs, likeliest
from specc.exporting.vector import Vector


def linear(model: Any, x: Vector) -> Outputs:
    return Outputs(_weighted_sum(x, _by_point(model, x), model.coef_) + model.intercept_)


def blend(model: Any, x: Vector) -> Outputs:
    return Outputs(_weighted_sum(x.clip(*model.ends_), _by_point(model, x), model.weights_))


def logistic(model: Any, x: Vector) -> Outputs:
    scores = export(model.model_, (x - model.scaler_.mean_) / model.scaler_.scale_).probabilities
    assert scores is not None
    return likeliest(scores)


def score_mean(model: Any, x: Vector) -> Outputs:
    scores = _weighted_sum(x, model.columns, model.weights_) + 1e-12
    return likeliest(scores / scores.sum())


def score_blend(model: Any, x: Vector) -> Outputs:
    logs = _weighted_sum(np.log(x + LEAST_SCORE), model.columns, model.power_ * model.weights_)
    return Outputs((logs + model.handicaps_).argmax(), softmax(logs))


def _by_point(model: Any, x: Vector) -> np.ndarray:
    return np.arange(x.width).reshape(-1, math.prod(model.shape_))


def _weighted_sum(x: Vector, places: Any, weights: np.ndarray) -> Vector:
    """`places[i]` says where in x the values lie that have the weight i."""
    outputs = len(places[0])
    return (x[np.transpose(places)] * np.tile(weights, outputs)).sum(outputs)
