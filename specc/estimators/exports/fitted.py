"""Any fitted model of a study, single or composite, from the named columns to its predictions."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from specc.estimators.combiners.combiner import Average, Restarts
from specc.estimators.combiners.per_class import PerClass
from specc.estimators.combiners.stack import Auto, Stack, member_output
from specc.estimators.corrections import Base
from specc.estimators.exports import formulas
from specc.estimators.exports.per_class import decided
from specc.estimators.exports.prepared import NOT_FINITE, not_finite, prepared
from specc.estimators.models.equation import Equation
from specc.estimators.models.formula import Formula
from specc.estimators.models.formula_classifier import FormulaClassifier
from specc.estimators.prepared import Prepared
from specc.estimators.search.search import Search
from specc.estimators.threshold import Threshold
from specc.estimators.training import Unvalidated
from specc.exporting.columns import Columns, Numbers, TracedFault
from specc.exporting.operations import join, where
from specc.exporting.predictions import TracedPredictions
from specc.exporting.vector import NotExportable


def exported(model: Any, columns: Columns) -> TracedPredictions:
    """What `outputs_of` gives for a row. One that it would refuse has NaN for every number."""
    return traced(model, columns).blanked()


def traced(model: Any, columns: Columns) -> TracedPredictions:
    """As `exported`, but the numbers of a refused row mean nothing.

    The class must match exactly, since a subclass may predict in another way.
    """
    if type(model) not in _MODELS:
        raise NotExportable(f"the class {type(model).__name__}")
    return _MODELS[type(model)](model, columns)


def corrected(
    base: Base | None, errors: TracedPredictions, columns: Columns, in_logs: bool = True
) -> TracedPredictions:
    """The predictions of the target, from those of a model that may have learned the errors of `base`.

    A ratio is learned as its logarithm, unless not `in_logs`.
    """
    if base is None:
        return errors
    own = traced(base.model, columns)
    # A preparation's refusals come before those of the corrected model, and its estimator's come last.
    refusals = [one for one in errors.refusals if one[0] != NOT_FINITE]
    for reason, holds in own.refusals:
        refusals.append((reason if reason == NOT_FINITE else f"in the corrected model, {reason}", holds))
    if base.by == "ratio":
        refusals.append(("the corrected model's prediction is not above 0", own.predicted <= 0))
    is_factor = base.by == "ratio" and not in_logs
    values = (
        own.predicted * errors.predicted if is_factor else base.corrected(own.predicted, errors.predicted)
    )
    return TracedPredictions(values, refusals=[*errors.refusals, not_finite(values)]).after(refusals)


def _threshold(model: Threshold, columns: Columns) -> TracedPredictions:
    inner, classes = traced(model.model_, columns), model.classes_
    yes = int(np.searchsorted(classes, model.positive))
    score = inner.scores[inner.classes == model.positive].sum()
    predicted = where(score >= model.threshold_, yes, len(classes) - 1 - yes)
    return TracedPredictions(predicted, classes, inner.over(classes).scores, refusals=inner.refusals)


def _mean(models: Iterable[Any], columns: Columns) -> TracedPredictions:
    parts = [traced(model, columns) for model in models]
    if len(parts) == 1:
        return parts[0]
    if parts[0].classes is None:
        mean = TracedPredictions(reduce(add, (part.predicted for part in parts)) / len(parts))
    else:
        classes = reduce(np.union1d, (part.classes for part in parts))
        scores = reduce(add, (part.over(classes).scores for part in parts)) / len(parts)
        mean = TracedPredictions(scores.argmax(), classes, scores)
    return mean.after(_refusals(parts))


def _stack(model: Stack, columns: Columns) -> TracedPredictions:
    parts = [traced(member, columns) for member in model.members_.values()]
    values = join(one.over(model.columns_).scores if model.classifies else one.predicted for one in parts)
    inputs = {member_output(at): Numbers(value, pl.Float64()) for at, value in enumerate(values)}
    return traced(model.meta_, {**columns, **inputs}).after(_refusals(parts))


def _per_class(model: PerClass, columns: Columns) -> TracedPredictions:
    return decided(model, [traced(expert.model, columns) for expert in model.experts_], columns)


def _refusals(parts: Iterable[TracedPredictions]) -> list[TracedFault]:
    return [refusal for part in parts for refusal in part.refusals]


_MODELS: dict[type, Callable[[Any, Columns], TracedPredictions]] = {
    Prepared: lambda model, columns: corrected(model.base_, prepared(model, columns), columns),
    Formula: formulas.formula,
    FormulaClassifier: formulas.rule,
    Equation: lambda model, columns: corrected(
        model.base_, formulas.equation(model, columns), columns, False
    ),
    Search: lambda model, columns: traced(model.best_estimator_, columns),
    Unvalidated: lambda model, columns: traced(model.model_, columns),
    Threshold: _threshold,
    Average: lambda model, columns: _mean(model.members_.values(), columns),
    Restarts: lambda model, columns: _mean(model.kept_, columns),
    Stack: _stack,
    Auto: _stack,
    PerClass: _per_class,
}
