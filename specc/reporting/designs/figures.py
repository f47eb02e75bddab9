"""The designs among the tested rows: in their goals, beside their nearest rows, and along each input."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from specc.prose import listed
from specc.quoting import sql_text
from specc.reporting.designs.question import Answered
from specc.reporting.figures import style
from specc.reporting.figures.source import MOST_POINTS, Exhibit, first_of
from specc.reporting.figures.style import BLUE, GUIDE, RED

MOST_GOALS = 4
MOST_PANELS = 9
MOST_CATEGORIES = 12
MOST_NUMBERED = 12

DESIGN, NEAREST = "design", "nearest"
TESTED: dict[str, tuple[str, dict[str, Any]]] = {
    "fails": ("Tested, fails a condition", {"color": "#808080", "marker": "x", "markersize": 3}),
    "outside": ("Tested, outside the inputs asked", {"color": "#56b4e9", "marker": "s", "mfc": "none"}),
    "meets": ("Tested", {"color": BLUE, "marker": "o"}),
}
"""Each kind of tested row, with its name in the legend and its marker."""
MARKED: dict[str, Any] = {"color": RED, "marker": "D", "markersize": 3.2, "linestyle": "none", "zorder": 4}
RING: dict[str, Any] = {"color": BLUE, "marker": "o", "ms": 3, "mfc": "none", "mew": 0.7, "linestyle": "none"}


def design_figures(one: Answered) -> list[Exhibit]:
    return [*_goals(one), *_nearest(one), *_inputs(one)] if one.designs else []


def _goals(one: Answered) -> Iterator[Exhibit]:
    if len(goals := list(one.goals)[:MOST_GOALS]) < 2:
        return
    sql, frame = _points(one, goals)
    caption = "Numbers are those of the table." + _legend(one, goals, frame)
    if len(goals) > 2:
        caption += " Each panel shows two goals, so a design that seems beaten there gains in another."
    caption += first_of(MOST_GOALS, len(one.goals), "goals")
    what = "The front" if one.question.kind == "front" else "The suggestions' goals"
    draw = partial(_pairs, one, frame, goals, list(combinations(range(len(goals)), 2)), numbered=True)
    yield Exhibit(f"{one.stem}-front", "front", f"{what} and the tested rows", caption, sql, draw)


def _inputs(one: Answered) -> Iterator[Exhibit]:
    def can_be_drawn(name: str) -> bool:
        column = one.source.column(name)
        return not _is_text(one, name) or (column is not None and column.n_unique() <= MOST_CATEGORIES)

    goal = next((name for name in one.goals if one.output(name)), next(iter(one.goals)))
    skipped = (goal, *one.question.settings["fixed"])
    if not (varied := [name for name in one.question.inputs if name not in skipped and can_be_drawn(name)]):
        return
    names = [goal, *varied[:MOST_PANELS]]
    sql, frame = _points(one, names)
    caption = "A design at the edge of the tested rows has the least support." + _legend(one, [goal], frame)
    caption += first_of(MOST_PANELS, len(varied), "inputs")
    draw = partial(_pairs, one, frame, names, [(at, 0) for at in range(1, len(names))], numbered=False)
    yield Exhibit(f"{one.stem}-inputs", "designs", "Where the designs lie, by input", caption, sql, draw)


def _nearest(one: Answered) -> Iterator[Exhibit]:
    """Of a number, it shows the prediction even if the question reads an end of the interval."""
    read = {name: output for name in one.read if (output := one.output(name))}
    every = list(dict.fromkeys(n if output.part == "score" else output.target for n, output in read.items()))
    every = [name for name in every if not _is_text(one, name)]
    if not (names := every[:MOST_PANELS]) or not one.source.run.has_data:
        return
    sql, frame = one.source.query(
        *_designs(one, names),
        "UNION ALL BY NAME",
        f"SELECT '{NEAREST}' AS kind, n.number, n.rank, row_id, d.* EXCLUDE (row_id)",
        f"FROM (FROM design_neighbours WHERE {one.this}) AS n JOIN (",
        f"  SELECT row_id, {', '.join(f'{sql} AS {x}' for x, sql in _measured(one, names).items())}",
        f"  FROM {one.dataset}",
        ") AS d USING (row_id) ORDER BY number, rank NULLS FIRST",
    )
    designs, rows = frame.filter(kind=DESIGN), frame.filter(kind=NEAREST)

    def draw() -> Figure:
        figure, all_axes = style.panels([""] * len(names), "Design")
        for at, (axes, name) in enumerate(zip(all_axes, names, strict=True)):
            x = _key(at)
            _whiskers(axes, designs, "number", x)
            axes.plot(designs["number"], designs[x], **style.named("Design, predicted"), **MARKED)
            axes.plot(rows["number"] + 0.25, _numbers(rows[x]), **style.named("Nearest rows, tested"), **RING)
            axes.set_ylabel(style.fitted(_label(one, name), 32))
            axes.set_xlim(0.4, designs.height + 0.8)
            step = 1 if designs.height <= 10 else 5 * -(-designs.height // 40)
            axes.set_xticks(sorted({1, *range(step, designs.height + 1, step)}))
            if not isinstance(aim := one.goals.get(name, ""), str):
                axes.axhline(aim, **GUIDE)
        style.legend(figure)
        return figure

    caption = "A prediction far from what similar rows measured rests on the model alone."
    caption += _marks(one, names) + first_of(MOST_PANELS, len(every), "predictions")
    title = "Predictions beside the nearest tested rows"
    yield Exhibit(f"{one.stem}-predictions", "designs", title, caption, sql, draw)


def _key(at: int) -> str:
    """A column may have any name, `kind` too, so the queries number them."""
    return f"x{at + 1}"


def _is_text(one: Answered, name: str) -> bool:
    return any(isinstance(design[one.question.stored_name(name)], str | bool) for design in one.designs)


def _designs(one: Answered, names: Sequence[str]) -> list[str]:
    """The lines of a query for these columns of the designs, with their intervals."""
    picked = []
    for at, name in enumerate(names):
        stored = {_key(at): one.question.stored_name(name)}
        if (output := one.output(name)) and one.has_interval(output.target):
            stored |= {f"{_key(at)}_{end}": f"{output.target}_{end}" for end in ("lower", "upper")}
        cell = "text" if _is_text(one, name) else "value"
        picked += [f"  max({cell}) FILTER (name = {sql_text(own)}) AS {x}," for x, own in stored.items()]
    return [f"SELECT '{DESIGN}' AS kind, number,", *picked, f"FROM designs WHERE {one.this} GROUP BY number"]


def _measured(one: Answered, names: Sequence[str]) -> dict[str, str]:
    return {
        _key(
            at
        ): f"TRY_CAST({one.measured(name) or 'NULL'} AS {'VARCHAR' if _is_text(one, name) else 'DOUBLE'})"
        for at, name in enumerate(names)
    }


def _points(one: Answered, names: Sequence[str]) -> tuple[str, pl.DataFrame]:
    """The designs and the tested rows."""
    if not one.source.run.has_data:
        return one.source.query(*_designs(one, names), "ORDER BY number")
    macros, tested = one.tested(_measured(one, names))
    return one.source.query(
        *macros,
        *_designs(one, names),
        "UNION ALL BY NAME",
        "SELECT CASE WHEN fails <> '' THEN 'fails' WHEN within THEN 'meets' ELSE 'outside' END AS kind,",
        "  * EXCLUDE (within) FROM (",
        *(f"  {line}" for line in tested),
        f"  ORDER BY md5(row_id) LIMIT {MOST_POINTS}",
        ") ORDER BY number, row_id",
    )


def _label(one: Answered, name: str) -> str:
    if not (output := one.output(name)) or output.part == "predicted":
        return one.with_unit(name)
    if output.part == "score":
        return one.score_of(output)
    return one.with_unit(name, f"{{}}, {output.part} end")


def _marks(one: Answered, names: Sequence[str]) -> str:
    """For a caption: how these columns are drawn."""
    outputs = [output for name in names if (output := one.output(name))]
    text = f" Lines are {one.level} prediction intervals." * any(one.has_interval(o.target) for o in outputs)
    if any(output.part in ("lower", "upper") for output in outputs):
        text += (
            " A design is marked at the end of its interval that the goal names, a tested row as measured."
        )
    if any(output.part == "score" for output in outputs):
        text += " For the score of a class, a tested row is at 1 if it has that class, and else at 0."
    aims = any(not isinstance(one.goals.get(name, ""), str) for name in names)
    return text + " A dashed line is a value to come near." * aims


def _legend(one: Answered, names: Sequence[str], frame: pl.DataFrame) -> str:
    """As `_marks`, and how the tested rows are told apart."""
    text, kinds = _marks(one, names), set(frame["kind"])
    if kinds == {DESIGN}:
        return text + " The run holds no tested rows."
    if "fails" in kinds:
        text += " Tested rows are judged by their measured values; one that lacks such a value fails."
    if "outside" in kinds:
        text += " A row outside the inputs asked meets the conditions, but not the ranges or fixed values."
    if one.verdict.unjudged:
        text += f" Tested rows cannot be judged on {listed(one.verdict.unjudged)}."
    if lacking := [name for name in names if not one.measured(name)]:
        text += f" They have no {listed(map(one.source.short, lacking))}."
    sampled = frame.height - len(one.designs) == MOST_POINTS
    return text + f" Shown: a fixed sample of {MOST_POINTS:,} tested rows." * sampled


def _pairs(
    one: Answered, frame: pl.DataFrame, names: Sequence[str], pairs: Sequence[tuple[int, int]], numbered: bool
) -> Figure:
    """A panel for each pair of positions in `names`."""
    figure, all_axes = style.panels([""] * len(pairs), height=62 if len(pairs) == 1 else 46)
    for axes, (across, up) in zip(all_axes, pairs, strict=True):
        x, y, rows = _key(across), _key(up), frame
        if _is_text(one, names[across]):
            levels = frame[x].drop_nulls().unique().sort().to_list()
            turn = 90 if len(levels) * max(map(len, levels)) > 26 else 0
            axes.set_xticks(range(len(levels)), [style.fitted(level, 14) for level in levels], rotation=turn)
            axes.set_xlim(-0.5, len(levels) - 0.5)
            # Designs stand a little aside, or they would hide the rows of their category.
            rows = frame.with_columns(pl.col(x).rank("dense") - 1.1 + 0.2 * (pl.col("kind") == DESIGN))
        for kind, (label, marks) in TESTED.items():
            if (own := rows.filter(kind=kind).drop_nulls([x, y])).height:
                many = frame.height > style.MOST_VECTOR_POINTS
                look: dict[str, Any] = (
                    {"markersize": 2.8, "mew": 0.6}
                    | marks
                    | {"rasterized": many, "alpha": 0.4 if many else 0.8}
                )
                axes.plot(own[x], own[y], linestyle="none", **style.named(label), **look)
        designs = rows.filter(kind=DESIGN)
        _whiskers(axes, designs, x, y)
        axes.plot(designs[x], designs[y], **style.named("Design"), **MARKED)
        for at, guide, name_it in (
            (across, axes.axvline, axes.set_xlabel),
            (up, axes.axhline, axes.set_ylabel),
        ):
            name_it(style.fitted(_label(one, names[at]), 32))
            if not isinstance(aim := one.goals.get(names[at], ""), str):
                guide(aim, **GUIDE)
        if numbered:
            _number(axes, designs.select("number", x, y))
    style.legend(figure, first=["Design"])
    return figure


def _numbers(column: pl.Series) -> np.ndarray:
    return column.cast(pl.Float64).to_numpy()


def _whiskers(axes: Axes, designs: pl.DataFrame, x: str, y: str) -> None:
    for along, other, draw in ((y, x, axes.vlines), (x, y, axes.hlines)):
        if f"{along}_lower" in designs.columns:
            low, high = (_numbers(designs[f"{along}_{end}"]) for end in ("lower", "upper"))
            draw(_numbers(designs[other]), low, high, color=RED, linewidth=0.6, alpha=0.55, zorder=3)


def _number(axes: Axes, designs: pl.DataFrame) -> None:
    """Neighbours among a few designs share a label. Of many, only those with room have one, and the ends."""
    rows = designs.drop_nulls().rows()
    spans = np.array([np.ptp(axes.get_xlim()), np.ptp(axes.get_ylim())])
    labels: dict[tuple[float, ...], list[int]] = {}
    for number, *place in [*rows[:1], *rows[-1:], *rows[1:-1]]:
        near = [other for other in labels if np.abs(np.subtract(place, other) / spans).max() <= 0.08]
        if not near:
            labels[tuple(place)] = [number]
        elif len(rows) <= MOST_NUMBERED:
            labels[near[0]].append(number)
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.5}
    for spot, own in labels.items():
        text = ", ".join(map(str, sorted(own)))
        axes.annotate(
            text,
            (spot[0], spot[1]),
            (-4, 4),
            textcoords="offset points",
            ha="right",
            size=6,
            zorder=5,
            bbox=box,
        )
