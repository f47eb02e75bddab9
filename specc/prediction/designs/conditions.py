"""What a design must meet, and how far it is from that. A search needs the distance to find thin regions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from specc.columns import numbers, values_of
from specc.data.expressions.syntax import Node, children, literal_of, selected, to_sql, to_tree, tree_of
from specc.data.steps import Derive, Filter
from specc.errors import UserError
from specc.prediction.designs.space import missed_by
from specc.prediction.model_domain import ModelDomain
from specc.program.designs import Total

Measure = Callable[[pl.DataFrame], np.ndarray]

_LEAST = 1e-12
"""The violation of a design that fails only just, as 3 does `x < 3`."""
_UNKNOWN = 1e3
"""That of one whose distance has no value."""
_SIGNS = {
    "COMPARE_LESSTHAN": 1,
    "COMPARE_LESSTHANOREQUALTO": 1,
    "COMPARE_GREATERTHAN": -1,
    "COMPARE_GREATERTHANOREQUALTO": -1,
}


@dataclass(frozen=True, eq=False)
class Condition:
    name: str
    kind: Literal["where", "filter", "total", "sign", "domain"]
    columns: Sequence[str]
    met: Measure = field(repr=False)
    distance: Measure = field(repr=False)
    """For designs that fail it, in about standard deviations of what is compared."""
    text: str = ""

    @property
    def title(self) -> str:
        """What a message calls it."""
        if self.kind == "sign":
            return f"the limit that the tested rows set for `{self.columns[0]}`"
        if self.kind == "filter":
            return f"the filter `{self.name.removeprefix('filter ')}`"
        return "the total" if self.kind == "total" else f"`{self.name}`"

    def violation(self, frame: pl.DataFrame) -> np.ndarray:
        """0 where it is met, and more the farther a design is from that."""
        violation = np.zeros(frame.height)
        if (failed := ~self.met(frame)).any():
            distance = self.distance(frame.filter(failed))
            violation[failed] = np.where(np.isfinite(distance), np.maximum(distance, _LEAST), _UNKNOWN)
        return violation


def of_expression(step: Filter, kind: Literal["where", "filter"], usual: pl.DataFrame) -> Condition:
    """DuckDB gives the verdict. The designs in `usual` show how much each side of a comparison varies."""
    step = replace(step, sql=step.computed(usual).sql)

    def met(frame: pl.DataFrame) -> np.ndarray:
        # As in `predict`, a filter that cannot be tested is not failed.
        return step.computed(frame).values.fill_null(kind == "filter").to_numpy()

    name = step.name if kind == "where" else f"filter {step.name}"
    return Condition(name, kind, step.columns, met, _graded(tree_of(step.expression), usual), step.shown)


def of_total(total: Total) -> Condition:
    miss, text = partial(missed_by, total), f"{' + '.join(total.of)} = {total.amount:g}"
    unit = abs(total.amount) / 10 or 1
    return Condition(
        f"total {text}", "total", total.of, lambda rows: miss(rows) == 0, lambda rows: miss(rows) / unit, text
    )


def of_sign(name: str, low: float, high: float) -> Condition:
    """For a column whose tested values, from `low` to `high`, lie on one side of 0.

    With the sign alone, a search would end on a design that weighs next to nothing.
    """
    edge, farthest = (low / 2, high) if low >= 0 else (high / 2, low)

    def distance(frame: pl.DataFrame) -> np.ndarray:
        return 4 * (edge - numbers(values_of(frame, name))) / farthest

    text = f"{name} {'>=' if low >= 0 else '<='} {edge:.4g}"
    return Condition(f"sign of {name}", "sign", [name], lambda rows: ~(distance(rows) > 0), distance, text)


def of_domains(domains: Sequence[ModelDomain], columns: Sequence[str]) -> Condition:
    def met(frame: pl.DataFrame) -> np.ndarray:
        faults = [rows for domain in domains for _, rows in domain.faults(frame)]
        return ~np.any([np.zeros(frame.height, dtype=bool), *faults], axis=0)

    def distance(frame: pl.DataFrame) -> np.ndarray:
        return np.max([domain.excess(frame) for domain in domains], axis=0)

    return Condition("in domain", "domain", columns, met, distance)


def _graded(node: Node, usual: pl.DataFrame, negated: bool = False) -> Measure:
    """The distance from making a node true or, if `negated`, false."""
    kind = node["type"]
    if kind == "OPERATOR_NOT":
        return _graded(next(children(node)), usual, not negated)
    if kind in ("CONJUNCTION_AND", "CONJUNCTION_OR"):
        parts = [_graded(child, usual, negated) for child in children(node)]
        return _joined(parts, every=(kind == "CONJUNCTION_AND") != negated)
    sign = -1 if negated else 1
    try:
        if kind in _SIGNS:
            return _beyond(node["left"], node["right"], sign * _SIGNS[kind], usual)
        if kind == "COMPARE_BETWEEN":
            ends = (node["lower"], -sign), (node["upper"], sign)
            return _joined([_beyond(node["input"], end, way, usual) for end, way in ends], every=not negated)
        if kind == ("COMPARE_NOTEQUAL" if negated else "COMPARE_EQUAL"):
            return _joined([_beyond(node["left"], node["right"], way, usual) for way in (1, -1)], every=True)
    except UserError:
        pass  # It compares text, and so is simply true or false.
    try:
        truth = _values(node, usual)
    except UserError:
        return lambda frame: np.ones(frame.height)
    return lambda frame: (truth(frame) != (not negated)).astype(float)


def _joined(parts: Sequence[Measure], every: bool) -> Measure:
    combine = np.add if every else np.fmin
    return lambda frame: combine.reduce([part(frame) for part in parts])


def _beyond(left: Node, right: Node, sign: int, usual: pl.DataFrame) -> Measure:
    """By how much `left` exceeds `right` or, with a sign of -1, falls short of it."""
    ours, theirs = _values(left, usual), _values(right, usual)
    gaps = ours(usual) - theirs(usual)
    gaps = gaps[np.isfinite(gaps)]
    unit = (np.ptp(np.quantile(gaps, [0.25, 0.75])) or np.abs(gaps).max() or 1) if len(gaps) else 1
    return lambda frame: np.maximum(sign * (ours(frame) - theirs(frame)) / unit, 0)


def _values(node: Node, usual: pl.DataFrame) -> Measure:
    """A part of an expression, as numbers. A query has a fixed cost, so a name or a number gets none."""
    if (number := literal_of(node, "INTEGER", "NUMERIC")) is not None:
        return lambda frame: np.full(frame.height, float(number))
    tree = to_tree("SELECT 1")
    selected(tree)[0] = node
    step = Derive("part", to_sql(tree).removeprefix("SELECT "))
    result = step.computed(usual)
    if result.values.dtype == pl.String:
        raise UserError("Text has no distance.")
    if node["class"] == "COLUMN_REF":
        return lambda frame: numbers(values_of(frame, step.columns[0]))
    prepared = replace(step, sql=result.sql)
    return lambda frame: numbers(prepared.computed(frame).values)
