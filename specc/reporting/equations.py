"""The final equations of a run, each with what a designer needs in order to use it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import polars as pl

from specc.data.expressions.checks import parse
from specc.data.expressions.latex import latex
from specc.data.expressions.symbols import symbol
from specc.labels import MARKED, split_unit
from specc.notation import as_factor
from specc.prose import counted, listed
from specc.reporting.answer import bracketed
from specc.reporting.facts import Facts
from specc.reporting.mathematics import as_display, as_svg, lines_of
from specc.reporting.tables import Table, with_rows
from specc.warehouse.factors import factors_of, fixed_formulas

MOST_OPEN = 4
"""Further equations are folded away."""
MOST_PRINTED = 12
MOST_LINES = 20
"""Mathtext is slow, so the page gives longer equations as text alone."""
MOST_VALUES = 12


@dataclass(frozen=True)
class PrintedEquation:
    model: str
    label: str
    at: int
    """Its place among the target's equations, by validation rank."""
    expression: str
    is_fitted: bool
    lines: list[str]
    """In LaTeX, with the target on the left."""
    sentences: list[str]
    tables: dict[str, Table]

    @property
    def is_open(self) -> bool:
        return self.at < MOST_OPEN

    @cached_property
    def svg(self) -> bytes | None:
        return as_svg(self.lines) if len(self.lines) <= MOST_LINES else None

    @property
    def display(self) -> str:
        return as_display(self.lines)


def final_equations(facts: Facts) -> list[PrintedEquation]:
    """Those of the fits on all rows, the best rank first."""
    stored = facts.table("equations").filter(pl.col("split").is_null())
    final = {row["model"]: row for row in stored.to_dicts()}
    models = [model for model in facts.with_role("model", "combiner", "untuned") if model in final]
    models = models[:MOST_PRINTED]
    printed, fixed, factors = [], fixed_formulas(facts.run), factors_of(facts.run, models)
    for at, model in enumerate(models):
        expression = final[model]["expression"]
        constants = json.loads(final[model]["details"] or "{}").get("constants") or {}
        names = [facts.target_name, *parse(expression).columns]
        printed_as = _printed_as(facts, names)
        set_as = {name: one for name, (_, one) in printed_as.items()}
        shown = {name: name for name in names if printed_as} | {
            name: one for name, (one, _) in printed_as.items()
        }
        symbols = [_symbol(facts, name, shown.get(name)) for name in names]
        right = final[model]["latex"]
        if set_as.keys() - names[:1]:
            right = latex(expression, set_as, _rows(facts, names[1:]))
        tables = {
            "symbols": ("Symbols and range of validity", symbols),
            "constants": ("Constants", [{"constant": name, "value": one} for name, one in constants.items()]),
        }
        lines = lines_of(f"{set_as.get(names[0]) or symbol(names[0])} = {right}")
        is_fitted = model not in fixed
        has_factors = factors.get(model, {}).get("characteristic") is not None
        sentences = list(_standing(facts, model, is_fitted, has_factors))
        printed.append(
            PrintedEquation(
                model, facts.label(model), at, expression, is_fitted, lines, sentences, with_rows(tables)
            )
        )
    return printed


def _printed_as(facts: Facts, names: Sequence[str]) -> dict[str, tuple[str, str]]:
    """For the columns that are not set as their names are, the symbol in a table's cell and in LaTeX."""
    found = {}
    for name in names:
        label = split_unit(facts.label(name))[0]
        if name in facts.labels and MARKED.fullmatch(label):
            found[name] = label, as_factor(label[1:-1])

    def look(name: str) -> str:
        return re.sub("[{}]", "", found[name][1] if name in found else symbol(name))

    # Labels that differ only in their units would give two columns one symbol, so these keep their names.
    while alike := [name for name in found if sum(look(other) == look(name) for other in set(names)) > 1]:
        found = {name: one for name, one in found.items() if name not in alike}
    # Letters that plain LaTeX cannot set would print as codes.
    taken = set(map(look, names))
    free = (name for number in count(1) if look(name := f"x{number}") not in taken)
    odd = [name for name in names if name not in found and not name.isascii() and "[U" in symbol(name)]
    return found | {name: (one, symbol(one)) for name, one in zip(odd, free, strict=False)}


def _rows(facts: Facts, names: Sequence[str]) -> pl.DataFrame | None:
    """They decide how many digits the constants need."""
    columns = {name: facts.column(name) for name in names}
    return None if any(one is None for one in columns.values()) else pl.DataFrame(columns)


def _symbol(facts: Facts, name: str, printed_as: str | None) -> dict[str, Any]:
    label, unit = split_unit(facts.labels[name]) if name in facts.labels else (None, None)
    row: dict[str, Any] = {"printed as": printed_as, "symbol": name}
    row |= {"meaning": None if label == printed_as else label, "unit": unit or facts.unit(name)}
    row |= {"from": None, "to": None, "values": None}
    if (column := facts.column(name)) is not None and not column.dtype.is_nested():
        known = column.drop_nulls()
        if column.dtype.is_numeric():
            row |= {"from": known.min(), "to": known.max()}
        else:
            row["values"] = listed(known.unique().sort(), MOST_VALUES)
    derived = facts.study.derive.get(name) if facts.study else None
    return row | {"computed as": " ".join(derived.split()) if isinstance(derived, str) else None}


def _standing(facts: Facts, model: str, is_fitted: bool, has_factors: bool) -> Iterator[str]:
    """How good it is, and whose score that is."""
    score = facts.deciding[model]
    yield f"Test {facts.metric_name}: {bracketed(score.test, score.test_low, score.test_high)}."
    if not is_fitted:
        yield (
            "It was the same in every split. That is a test score only if its form and constants were not "
            "found from these rows."
        )
        return
    kind = facts.models.filter(model=model)["kind"][0]
    differs = "may differ in form and in constants" if kind == "equation" else "has other constants"
    fit = "each split's own fit" if len(facts.sizes("test")) > 1 else "the fit on the training rows"
    yield (
        f"It was fitted on all {counted(facts.rows_kept, 'row')}, so no row has tested it. "
        f"The score belongs to {fit}, which {differs}."
    )
    if has_factors:
        yield "The safety factors belong there too: they were not derived for the equation printed here."
