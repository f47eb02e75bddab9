"""Constants, affine maps, and the classifiers that take each class to be Gaussian."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier

from specc.exporting.operations import join, softmax
from specc.exporting.outputs import Outputs, by_margins, no_and_yes
from specc.exporting.vector import NotExportable, Vector, constant


def baseline(model: Any, x: Vector) -> Outputs:
    if model.strategy in ("stratified", "uniform"):
        raise NotExportable(f"the random strategy {model.strategy}")
    row = np.zeros((1, x.width))
    if not is_classifier(model):
        return Outputs(constant(model.predict(row)))
    position = np.searchsorted(model.classes_, model.predict(row))
    return Outputs(constant(position), constant(model.predict_proba(row)))


def affine(model: Any, x: Vector) -> Outputs:
    values = x @ np.transpose(model.coef_) + model.intercept_
    if not is_classifier(model):
        return Outputs(values)
    if not hasattr(model, "predict_proba"):
        return by_margins(values)
    return by_margins(values, no_and_yes(expit(values)) if values.width == 1 else softmax(values))


def partial_least_squares(model: Any, x: Vector) -> Outputs:
    # The library keeps the inputs' mean to itself, but it is what scores of 0 stand for.
    mean = model.inverse_transform(np.zeros((1, model.x_loadings_.shape[1])))
    return affine(model, x - mean)


def naive_bayes(model: Any, x: Vector) -> Outputs:
    squares = join(
        ((x - mean) ** 2 / variance).sum() for mean, variance in zip(model.theta_, model.var_, strict=True)
    )
    with np.errstate(divide="ignore"):
        logs = np.log(model.class_prior_) - np.log(2 * np.pi * model.var_).sum(axis=1) / 2 - squares / 2
    return Outputs(logs.argmax(), softmax(logs))


def quadratic_discriminant(model: Any, x: Vector) -> Outputs:
    classes = zip(model.means_, model.rotations_, model.scalings_, strict=True)
    squares = join(
        (((x - mean) @ (rotation / np.sqrt(scales))) ** 2).sum() + np.log(scales).sum()
        for mean, rotation, scales in classes
    )
    logs = np.log(model.priors_) - squares / 2
    return Outputs(logs.argmax(), softmax(logs), logs[1] - logs[0] if logs.width == 2 else logs)
