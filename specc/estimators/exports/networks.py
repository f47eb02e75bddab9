"""Dense layers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier

from specc.estimators.models import allowed, mlp_learner
from specc.estimators.models.bayesian_net import Network
from specc.exporting.operations import join, softmax, where
from specc.exporting.outputs import Outputs, likeliest, no_and_yes
from specc.exporting.vector import Vector

# Traced values pass through the very functions that predict, all but NumPy's `where`.
_ACTIVATIONS: dict[str, Callable[[Any], Any]] = mlp_learner.ACTIVATIONS | {
    "elu": lambda z: where(z > 0, z, np.expm1(z)),
    "identity": lambda z: z,
    "logistic": expit,
    "exp": np.exp,
    "softmax": softmax,
}


def _forward(layers: list[tuple[Any, Any]], activation: str, x: Vector) -> Vector:
    for depth, (weights, biases) in enumerate(layers):
        x = (_ACTIVATIONS[activation](x) if depth else x) @ weights + biases
    return x


def perceptron(model: Any, x: Vector) -> Outputs:
    values = _forward([(layer[:, 1:].T, layer[:, 0]) for layer in model.layers_], model.activation, x)
    return Outputs(values.argmax(), softmax(values)) if is_classifier(model) else Outputs(values)


def library_perceptron(model: Any, x: Vector) -> Outputs:
    values = _forward(list(zip(model.coefs_, model.intercepts_, strict=True)), model.activation, x)
    values = _ACTIVATIONS[model.out_activation_](values)
    if not is_classifier(model):
        return Outputs(values)
    return likeliest(no_and_yes(values) if values.width == 1 else values)


def bayesian_net(model: Any, x: Vector) -> Outputs:
    network = Network(np.empty((0, x.width)), allowed.widths(model.hidden), model.output_bias)
    *hidden, output = network.layers(model.weights_)
    values = model.x_range_.scaled(x)
    for layer in hidden:
        values = np.tanh(join([values, 1]) @ layer.T)
    values = (join([values, 1]) if model.output_bias else values) @ output.T
    return Outputs(model.y_range_.middle + model.y_range_.half * values)
