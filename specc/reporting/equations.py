"""The final equations of a run, each with what a designer needs in order to use it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import polars as pl

from specc.data.expressions.checks import parse
from specc.data.expressions.latex import latex
from specc.data.expressions.readable import readable
from specc.data.expressions.symbols import symbol, upright
from specc.labels import MARKED, label_in, split_unit
from specc.notation import as_factor
from specc.prose import counted, listed
from specc.reporting.answer import bracketed
from specc.reporting.facts import Facts
from specc.reporting.mathematics import as_display, as_svg, lines_of
from specc.reporting.tables import Table, with_rows
from specc.warehouse.factors import factors_of, fixed_formulas
from specc.warehouse.formats import latex_cell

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
    remarks: list[str]
    """What a linear model does that its lines leave out."""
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
        """With its remarks. One in a script that plain LaTeX lacks is a comment."""
        remarks = ["% " * (max(MARKED.sub("", one)) > "ÿ") + latex_cell(one) + "\n" for one in self.remarks]
        return as_display(self.lines) + "".join(remarks)


def final_equations(facts: Facts) -> list[PrintedEquation]:
    """Those of the fits on all rows, the best rank first."""
    stored = facts.table("equations").filter(pl.col("split").is_null())
    final = {row["model"]: row for row in stored.to_dicts()}
    models = [model for model in facts.with_role("model", "combiner", "untuned") if model in final]
    models = models[:MOST_PRINTED]
    printed, fixed, factors = [], fixed_formulas(facts.run), factors_of(facts.run, models)
    printed_as = _printed_as(facts, _names(facts, [final[model]["expression"] for model in models]))
    set_as = {name: one for name, (_, one) in printed_as.items()}
    for at, model in enumerate(models):
        expression = shown = final[model]["expression"]
        constants = json.loads(final[model]["details"] or "{}").get("constants") or {}
        names, right, remarks = _names(facts, [expression]), final[model]["latex"], []
        rows = _rows(facts, names[1:])
        if facts.models.filter(model=model)["kind"][0] not in ("equation", "formula"):
            others = [one["expression"] for one in final.values()]
            short = readable(expression, names[0], others, rows, lambda name: _in_text(name, printed_as))
            shown, remarks = short.expression, short.remarks
        if shown != expression or set_as.keys() & names[1:]:
            right = latex(shown, set_as, rows)
        values = [{"constant": name, "value": one} for name, one in constants.items()]
        tables = _symbols(facts, names, printed_as) | with_rows({"constants": ("Constants", values)})
        lines = lines_of(f"{set_as.get(names[0]) or symbol(names[0])} = {right}")
        is_fitted = model not in fixed
        has_factors = factors.get(model, {}).get("characteristic") is not None
        sentences = list(_standing(facts, model, is_fitted, has_factors))
        printed.append(
            PrintedEquation(
                model, facts.label(model), at, expression, is_fitted, lines, remarks, sentences, tables
            )
        )
    return printed


def all_symbols(facts: Facts, equations: Sequence[PrintedEquation]) -> dict[str, Table]:
    """One table for the page, where each equation's own would mostly repeat the others."""
    names = _names(facts, [one.expression for one in equations])
    return _symbols(facts, names, _printed_as(facts, names))


def _names(facts: Facts, expressions: Sequence[str]) -> list[str]:
    return list(
        dict.fromkeys([facts.target_name, *(name for one in expressions for name in parse(one).columns)])
    )


def _symbols(facts: Facts, names: Sequence[str], printed_as: dict[str, tuple[str, str]]) -> dict[str, Table]:
    """A CSV file holds no mathematics, so only what is read has each symbol as it is set."""

    def table(shown: dict[str, str]) -> Table:
        rows = [_symbol(facts, name, shown.get(name)) for name in names]
        return with_rows({"symbols": ("Symbols and range of validity", rows)})["symbols"]

    renamed = bool(printed_as.keys() & names)
    stored = table({name: printed_as.get(name, (name,))[0] for name in names if renamed})
    if not renamed and all(symbol(name) in (name, upright(name)) for name in names):
        return {"symbols": stored}
    shown = table({name: _in_text(name, printed_as) for name in names}).shown
    return {"symbols": replace(stored, for_reading=shown)}


def _in_text(name: str, printed_as: dict[str, tuple[str, str]]) -> str:
    """The column as the equation shows it, for a sentence or a cell."""
    name = printed_as.get(name, (name,))[0]
    if MARKED.fullmatch(name) or symbol(name) == upright(name):
        return name
    source = f"${symbol(name)}$"
    # What a label may not hold comes back as it went in.
    return name if (found := label_in(name, {name: source})) == source else found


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
    if (column := facts.column(name, own_rows=True)) is not None and not column.dtype.is_nested():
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
