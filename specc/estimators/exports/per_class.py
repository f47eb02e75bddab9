"""The decision among yes/no models, as `PerClass` and its `Answers` make it."""

from collections.abc import Sequence

import numpy as np

from specc.estimators.combiners.per_class import PerClass
from specc.exporting.columns import Columns
from specc.exporting.operations import join, take, where
from specc.exporting.predictions import TracedPredictions
from specc.exporting.vector import Vector, constant
from specc.scoring.predictions import UNPREDICTED


def decided(model: PerClass, said: Sequence[TracedPredictions], columns: Columns) -> TracedPredictions:
    """`said` has the predictions of each of the model's experts."""
    order = model.asking_order()
    # A class's answer is its yes, its probability, and its strength.
    answers, refusals = [constant([0, 0, -np.inf])] * len(order), []
    for expert, outputs, asked in zip(model.experts_, said, _asked(model, columns), strict=True):
        at = order.index(expert.label)
        answers[at] = where(asked, _answer(model, outputs), answers[at])
        refusals += [(reason, holds & asked) for reason, holds in outputs.refusals]
    yes, probability, strength = (join(answer[part] for answer in answers) for part in range(3))
    chosen = where(np.isfinite(strength).any(), strength.argmax(), UNPREDICTED)
    if model.rule not in ("max_positive", "min_negative"):
        chosen = where(yes.any(), yes.argmax(), chosen if model.rule == "combined" else UNPREDICTED)
    scores = where(probability.sum() > 0, probability / probability.sum(), 1 / len(order))
    places = np.searchsorted(model.labels_, order)
    predicted = take([UNPREDICTED, *places], chosen + 1)
    return TracedPredictions(predicted, model.labels_, scores[np.argsort(places)]).after(refusals)


def _asked(model: PerClass, columns: Columns) -> list[Vector]:
    """For each expert, whether the row has its value of `within`."""
    if not model.within:
        return [constant(1)] * len(model.experts_)
    column, values = columns[model.within], [expert.value for expert in model.experts_]
    known = [value for value in dict.fromkeys(values) if value is not None]
    return [column.missing if one is None else column.among(known) == known.index(one) for one in values]


def _answer(model: PerClass, outputs: TracedPredictions) -> Vector:
    margin, outputs = outputs.margins, outputs.over(np.array([False, True]))
    strength = chance = outputs.scores[1]
    if model.scores != "probability":
        if margin is not None:
            strength = margin
        elif model.rule == "min_negative":
            strength = -(1 - chance)
    return join([outputs.predicted == 1, chance, strength])
