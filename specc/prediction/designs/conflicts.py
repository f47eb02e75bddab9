"""Why a question has no design: the fewest conditions that cannot hold together, and how near one came."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from specc.columns import numbers, values_of
from specc.prediction.designs.appraisal import HAS_VALUES, Appraisal, Appraiser
from specc.prediction.designs.conditions import Condition
from specc.prediction.designs.search import approach, weighted
from specc.prediction.domain import reasons
from specc.prose import listed, quoted

_MOST_TOLD = 3
_KEPT = 200
_INSISTING = 1e4
"""The weight of the conditions that must hold while a search comes near to another."""


def conflict_in(
    appraiser: Appraiser, tried: Appraisal, random: np.random.Generator
) -> tuple[list[str], Appraisal]:
    """The names of the conditions, and all designs tried so far. There are none if a design meets all.

    Sets are tried from the smallest on. One that any design has met needs no search.
    """
    names = [name for name, violation in tried.violations.items() if violation.any()]
    for size in range(1, len(names) + 1):
        for some in combinations(names, size):
            weights = dict.fromkeys(some, 1.0)
            if weighted(tried, weights).all():
                tried = _nearer(appraiser, random, weights, tried)
                if weighted(tried, weights).all():
                    return list(some), tried
    return [], tried


def _nearer(
    appraiser: Appraiser, random: np.random.Generator, weights: Mapping[str, float], tried: Appraisal
) -> Appraisal:
    """`tried`, and the best of a search that computes only what these conditions read."""
    if HAS_VALUES in weights or appraiser.space.every() is not None:
        return approach(appraiser, random, weights, tried)
    start = Appraisal(tried.frame, {name: tried.violations[name] for name in weights}, tried.costs[:, :0])
    found = approach(appraiser.only(weights), random, weights, start)
    if not len(best := np.argsort(weighted(found, weights)[tried.frame.height :], kind="stable")[:_KEPT]):
        return tried
    inputs = appraiser.inputs_of(found.frame[tried.frame.height + best])
    return Appraisal.pooled([tried, appraiser.appraise(inputs)])


def explained(
    appraiser: Appraiser, names: Sequence[str], tried: Appraisal, random: np.random.Generator
) -> str:
    conditions = [one for one in appraiser.conditions if one.name in names]
    demands = [*map(_demand, conditions)]
    if HAS_VALUES in names:
        demands.append(f"has a value for {quoted(appraiser.design.goals)} and each prediction")
    subject = "No design was found that" if appraiser.space.every() is None else "No design"
    sentences = [f"{subject} {listed(demands)}."]
    if len(names) > 1:
        sentences.append("Without any one of these, the rest can hold together.")
    # The domain's distance is in no unit that a user has, so it is told only if there is no other.
    for condition in ([one for one in conditions if one.kind != "domain"] or conditions)[:_MOST_TOLD]:
        others = {name: _INSISTING for name in names if name != condition.name}
        if others:  # For a single condition, the search that found the conflict has come nearest.
            tried = _nearer(appraiser, random, others | {condition.name: 1.0}, tried)
        failing = weighted(tried, others | {condition.name: 0.0}) > 0
        at = int(np.where(failing, np.inf, tried.violations[condition.name]).argmin())
        nearest = f"The nearest to {condition.title} that keeps the rest" if others else "The nearest"
        sentences.append(f"{nearest} {_state(appraiser, condition, tried.frame[at])}.")
    if any(one.kind in ("domain", "sign") for one in conditions):
        sentences.append("`extrapolate: true` allows designs that are unlike the tested rows.")
    return " ".join(sentences)


def _demand(condition: Condition) -> str:
    return "is in domain" if condition.kind == "domain" else f"meets {condition.title} (`{condition.text}`)"


def _state(appraiser: Appraiser, condition: Condition, row: pl.DataFrame) -> str:
    """What a design has of the columns that a condition reads."""
    if condition.kind == "domain":
        faults = {
            text: rows for final in appraiser.finals.values() for text, rows in final.domain.faults(row)
        }
        return f"is not: {reasons(list(faults.items()), 1)[0]}"
    if condition.kind == "total":
        return f"adds up to {sum(numbers(values_of(row, name))[0] for name in condition.columns):.6g}"
    values = {name: values_of(row, name)[0] for name in condition.columns}
    shown = {name: f"{value:.5g}" if isinstance(value, float) else value for name, value in values.items()}
    states = [f"no `{name}`" if value is None else f"`{name}` = {value}" for name, value in shown.items()]
    return f"has {listed(states)}" if states else "fails it too"
