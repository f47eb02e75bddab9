"""What an estimator's methods give, as traced values."""

from dataclasses import dataclass

from specc.exporting.operations import join
from specc.exporting.vector import Vector


@dataclass(frozen=True, eq=False)
class Outputs:
    predicted: Vector
    """`predict`: a value for each output, or the position of the class in `classes_`."""
    probabilities: Vector | None = None
    """`predict_proba`, if the estimator has it."""
    margins: Vector | None = None
    """`decision_function`, if the estimator has it. For two classes it is one number."""


def likeliest(probabilities: Vector) -> Outputs:
    """Of a classifier that predicts its first likeliest class."""
    return Outputs(probabilities.argmax(), probabilities)


def by_margins(margins: Vector, probabilities: Vector | None = None) -> Outputs:
    """Of a classifier that predicts by the sign of its one margin, or else by the largest."""
    return Outputs(margins > 0 if margins.width == 1 else margins.argmax(), probabilities, margins)


def no_and_yes(yes: Vector) -> Vector:
    """Both classes' probabilities, from that of the second."""
    return join([1 - yes, yes])
