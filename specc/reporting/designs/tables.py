"""The tables of a question: its designs, and the tested rows that are nearest to them."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import dropwhile
from typing import Any

from specc.prose import rounded
from specc.reporting.designs.phrases import exactly, reasons, short
from specc.reporting.designs.question import Answered
from specc.reporting.tables import Table
from specc.warehouse.formats import PlainTable

Row = dict[str, Any]


def design_tables(one: Answered) -> dict[str, Table]:
    """By the ends of their files' names."""
    if not one.designs:
        return {}
    rows = [
        [number, *_cells(one, design, "predicted ").values()] for number, design in enumerate(one.designs, 1)
    ]
    shown = PlainTable(["design", *_cells(one, one.designs[0], "predicted ")], rows)
    title = f"The {len(rows):,} designs" if len(rows) > 1 else "The design"
    found = {"table": Table(title, one.table, reasons(one), for_reading=shown, repeated=1)}
    if not (nearest := _nearest(one)):
        return found
    for number, why in _leading(one).items():
        if own := [row for row in nearest if row["number"] == number]:
            found[f"beside-{number}"] = _beside(one, number, why, own)
    names = list(nearest[0]["values"])
    result = PlainTable(
        ["design", "row", "distance", *names, "conditions not met"],
        [[r["number"], r["row_id"], r["distance"], *r["values"].values(), r["fails"]] for r in nearest],
    )
    if not one.question.settings["where"]:
        result = result.without("conditions not met")
    headings = [one.with_unit(name) if name in names else name for name in result.columns]
    shown = PlainTable(
        headings, [list(map(one.shown, result.columns, map(rounded, row))) for row in result.rows]
    )
    title = "The nearest tested rows of every design, as measured"
    return found | {"nearest": Table(title, result, for_reading=shown, repeated=2)}


def _cells(one: Answered, design: Row, prefix: str) -> Row:
    """By heading. An interval is one cell. The inputs come last, since a narrow screen shows few columns."""

    def subject(name: str) -> str:
        return output.target if (output := one.output(name)) else name

    def place(name: str) -> tuple[bool, ...]:
        is_input = name in one.question.inputs
        is_reason = one.question.kind == "suggest" and name in after_domain
        return (
            name != "candidate",
            subject(name) not in goals,
            is_input or subject(name) not in read,
            not is_reason,
        )

    cells: Row = {}
    goals, read = set(map(subject, one.goals)), set(map(subject, one.read))
    after_domain = list(dropwhile(lambda name: name != "in_domain", design))[1:]
    # The file of candidates has all their digits.
    shown = short if one.question.settings["candidates"] else _input
    for name in sorted(design, key=place):
        value, output = design[name], one.outputs.get(name)
        if output is None:
            if name != "in_domain" or not all(other[name] for other in one.designs):
                cells[one.with_unit(name)] = shown(value) if name in one.question.inputs else rounded(value)
        elif output.part == "predicted":
            cells[one.with_unit(name, prefix + "{}")] = one.shown(name, rounded(value))
        elif output.part == "score":
            cells[one.score_of(output)] = rounded(value)
        elif output.part == "lower" and one.has_interval(output.target):
            ends = rounded(value), rounded(design[f"{output.target}_upper"])
            cells[f"{one.source.short(output.target)}: {one.level} interval"] = (
                None if None in ends else "{} to {}".format(*ends)
            )
    return cells


def _input(value: Any) -> Any:
    """It is not rounded, since the conditions and totals hold for these very digits."""
    return Decimal(exactly(value)) if isinstance(value, float) else value


def _nearest(one: Answered) -> list[Row]:
    if not one.source.run.has_data:
        return []
    names = [name for name in one.question.columns if name not in one.outputs and name != "in_domain"]
    names += [output.target for output in one.outputs.values()]
    known = {name: sql for name in names if (sql := one.measured(name))}
    keys = {name: f"x{at}" for at, name in enumerate(known)}
    macros, tested = one.tested({keys[name]: sql for name, sql in known.items()})
    _, frame = one.source.query(
        *macros,
        "SELECT number, distance, t.* FROM design_neighbours JOIN (",
        *tested,
        f") AS t USING (row_id) WHERE {one.this} ORDER BY number, rank",
    )
    return [row | {"values": {name: row[key] for name, key in keys.items()}} for row in frame.to_dicts()]


def _leading(one: Answered) -> dict[int, str]:
    """The designs to show beside their nearest rows: the first, or of a front the best for each goal."""
    if one.question.kind != "front":
        return {1: ""}
    best: dict[int, list[str]] = {}
    for name, aim in one.goals.items():
        values = (design[one.question.stored_name(name)] for design in one.designs)
        costs = [
            {"minimize": v, "maximize": -v}[aim] if isinstance(aim, str) else abs(v - aim) for v in values
        ]
        best.setdefault(costs.index(min(costs)) + 1, []).append(one.called(name))
    return {number: f", the best for {' and '.join(names)}," for number, names in best.items()}


def _beside(one: Answered, number: int, why: str, nearest: Sequence[Row]) -> Table:
    """A column for the design, and one for each row."""
    lines = {heading: [cell] for heading, cell in _cells(one, one.designs[number - 1], "").items()}
    for row in nearest:
        cells = {
            one.with_unit(name): short(value)
            if name in one.question.inputs
            else one.shown(name, rounded(value))
            for name, value in row["values"].items()
        }
        for heading, line in lines.items():
            line.append(cells.get(heading))
    if one.question.settings["where"]:
        lines["conditions not met"] = [None, *(row["fails"] or "none" for row in nearest)]
    headings = ["column", f"design {number}, predicted", *(f"row {row['row_id']}, tested" for row in nearest)]
    result = PlainTable(headings, [[heading, *line] for heading, line in lines.items()])
    return Table(f"Design {number}{why} beside its nearest tested rows", result, repeated=1)
