"""The models that read raw columns through an expression: formulas, design rules and found equations."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from specc.errors import UnusableRows
from specc.estimators.models.equation import Equation
from specc.estimators.models.formula import Formula
from specc.estimators.models.formula_classifier import FormulaClassifier
from specc.exporting.columns import Column, Columns, Numbers, Text, numbers_of
from specc.exporting.expressions.tracing import traced
from specc.exporting.operations import take, where
from specc.exporting.predictions import TracedPredictions
from specc.exporting.vector import Vector, constant
from specc.scoring.predictions import UNPREDICTED


def formula(model: Formula, columns: Columns) -> TracedPredictions:
    constants = {name: Numbers(constant(value), pl.Float64()) for name, value in model.constants_.items()}
    result = traced(model.formula, {**columns, **constants})
    assert isinstance(result.column, Numbers)
    refusals = [*result.refusals, ("the formula has no value", result.column.missing)]
    return TracedPredictions(result.column.values, refusals=refusals)


def rule(model: FormulaClassifier, columns: Columns) -> TracedPredictions:
    result, size = traced(model.formula, columns), len(model.classes_)
    codes = {}
    for verdict in _verdicts(model, result.column):
        with suppress(UnusableRows):
            codes[verdict] = model.code_of(verdict, np.ones(1, dtype=bool))
    place = result.column.among(list(codes))
    predicted = where(place >= 0, take(list(codes.values()), place), UNPREDICTED)
    scores = where(predicted == UNPREDICTED, 1 / size, predicted == np.arange(size))
    refusals = [*result.refusals, ("the formula gives no known class", place < 0)]
    return TracedPredictions(predicted, model.classes_, scores, refusals=refusals)


def _verdicts(model: FormulaClassifier, column: Column) -> Iterator[Any]:
    """Every value of this column's type that may stand for a class."""
    if column.dtype == pl.Boolean:
        yield from (False, True)
        return
    for label in model.classes_.tolist():
        with suppress(ValueError):
            yield str(label) if isinstance(column, Text) else float(label)


def equation(model: Equation, columns: Columns) -> TracedPredictions:
    """The part that was found, without a model that it corrects."""
    return formula(model.formula_, _usable(model, columns))


def _usable(model: Equation, columns: Columns) -> Columns:
    """As `Equation._usable`."""
    given = {name: numbers_of(columns, name) for name in model.formula_.reads() if name in model.medians_}
    values = {name: where(np.isnan(own), model.medians_[name], own) for name, own in given.items()}
    outside = {
        name: (own < model.ranges_[name][0]) | (own > model.ranges_[name][1]) for name, own in given.items()
    }
    lost_sign = {name: own <= 0 for name, own in given.items() if model.ranges_[name][0] > 0}

    def with_numbers(numbers: Mapping[str, Vector]) -> Columns:
        return {**columns, **{name: Numbers(own, pl.Float64()) for name, own in numbers.items()}}

    for suspects in (lost_sign, outside):
        own = formula(model.formula_, with_numbers(values)).predicted
        failed = ~(own > 0) if model.error_ == "rms_log_ratio" else np.isnan(own)
        for name, rows in suspects.items():
            values[name] = where(rows & failed, values[name].clip(*model.ranges_[name]), values[name])
    return with_numbers(values)
