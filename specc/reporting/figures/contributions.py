"""Figures of SHAP values: all inputs at a glance, each input on its own, and single rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from specc.quoting import sql_name, sql_text
from specc.reporting.figures import style
from specc.reporting.figures.explanations import how_altered
from specc.reporting.figures.interactions import strongest_partner
from specc.reporting.figures.options import PAGE
from specc.reporting.figures.source import Exhibit, FigureSource, distinct, file_name, first_of, one_of
from specc.reporting.figures.style import BLUE, COLOURS, GREY, GUIDE, MARKERS, RED

BASE = "(base)"
MOST_INPUTS = 15
MOST_ROWS = 1000
MOST_PANELS = 6
MOST_CATEGORIES = 12
MOST_STEPS = 9
MOST_ABREAST = 16
"""Letters in the name of a step. Longer ones leave no room for waterfalls side by side."""


@dataclass(frozen=True)
class _Explained:
    """The stored values of one model, for the target or for one class's score."""

    source: FigureSource
    model: str
    label: str | None
    at: int
    inputs: list[str]
    """By mean absolute contribution."""
    rows: int
    remarks: str

    def named(self, of_target: str, of_class: str) -> str:
        if self.label is None:
            return self.source.with_unit(self.source.target_name, of_target)
        return of_class.format(self.source.label(self.label))

    @property
    def contribution(self) -> str:
        return self.named("Contribution to {}", "Contribution to the score of {}")

    @property
    def stored(self) -> str:
        own = f"{self.source.this} AND model = {sql_text(self.model)} AND isfinite(value)"
        own += "" if self.label is None else f" AND class = {sql_text(self.label)}"
        return f"SELECT split, row_id, feature, value FROM contributions WHERE {own}"

    def with_inputs(self, rows: str, inputs: list[str]) -> list[str]:
        """Lines of SQL that give each of these `rows` its input's value, as a number or as a category."""
        run = self.source.run
        if not run.has_data:
            return [f"SELECT c.*, NULL::DOUBLE AS feature_value, NULL::VARCHAR AS category FROM {rows} AS c"]

        def cases(categories: bool, kind: str) -> list[str]:
            own = [
                f"    WHEN {sql_text(name)} THEN d.{sql_name(run.renamed.get(name, name))}::{kind}"
                for name in inputs
                if _has_categories(self.source, name) == categories
            ]
            return ["  CASE c.feature", *own, "  END"] if own else [f"  NULL::{kind}"]

        numbers, categories = cases(False, "DOUBLE"), cases(True, "VARCHAR")
        numbers[-1] += " AS feature_value,"
        categories[-1] += " AS category"
        joined = f"FROM {rows} AS c JOIN dataset({sql_text(run.run_id)}) AS d USING (row_id)"
        return ["SELECT c.*,", *numbers, *categories, joined]

    def exhibit(self, family: str, title: str, caption: str, sql: str, plot: Callable[[], Figure]) -> Exhibit:
        title += f" of {self.source.label(self.model)}"
        title += "" if self.label is None else f" for {self.source.label(self.label)}"
        name = file_name(family, self.at, self.label or self.model)
        return Exhibit(name, "explanation", title, caption + self.remarks, sql, plot)


def _has_categories(source: FigureSource, name: str) -> bool:
    column, models = source.column(name), source.study.target.models if source.study else []
    declared = any(name in one.inputs.categorical for one in models if one.inputs)
    return declared or column is None or not column.dtype.is_numeric()


def shap_figures(source: FigureSource) -> Iterator[Exhibit]:
    for explained in _explained(source):
        inputs = explained.inputs[:MOST_INPUTS]
        sql, frame = source.query(
            *explained.with_inputs(f"({explained.stored} AND {one_of('feature', inputs)})", inputs),
            "QUALIFY row_number() OVER (PARTITION BY c.feature ORDER BY md5(c.row_id), c.split)",
            f"  <= {MOST_ROWS}",
            "ORDER BY c.feature, md5(c.row_id), c.split",
        )
        frame = frame.cast({"feature_value": pl.Float64, "category": pl.String})
        sampled = first_of(MOST_ROWS, explained.rows, "rows, in a fixed random order")
        yield _beeswarm(explained, sql, frame, sampled)
        yield from _dependence(explained, sql, frame, sampled)
        yield _waterfall(explained)


def _explained(source: FigureSource) -> Iterator[_Explained]:
    _, sizes = source.query(
        "SELECT model, class, feature, count(*) AS rows FROM contributions",
        f"WHERE {source.this} AND feature <> {sql_text(BASE)} AND isfinite(value)",
        "GROUP BY ALL ORDER BY round(avg(abs(value)), 12) DESC, feature, class, model",
    )
    if not sizes.height:
        return
    models, cut = source.interpreted(source.most(1, 3), sizes["model"])
    at = 0
    for model in models:
        of_model = sizes.filter(model=model)
        shown, fewer = source.explained(distinct(of_model, "class"), 3)
        remarks = how_altered(source, "shap", [model]) + cut + fewer + source.whole(model)
        labels: list[str | None] = [*shown] or [None]
        for label in labels:
            own = of_model if label is None else of_model.filter(pl.col("class") == label)
            yield _Explained(source, model, label, at, own["feature"].to_list(), own["rows"][0], remarks)
            at += 1


def _pooled(frame: pl.DataFrame) -> str:
    fits = frame["split"].n_unique()
    return f" The dots pool {fits} fits of the model, one for each split." if fits > 1 else ""


def _beeswarm(explained: _Explained, sql: str, frame: pl.DataFrame, sampled: str) -> Exhibit:
    inputs = explained.inputs[:MOST_INPUTS]
    caption = "Each dot is a test row: how far an input moved its prediction from the base value."
    caption += _pooled(frame)
    if frame["feature_value"].has_nulls():
        caption += " Grey crosses have no number for that input."
    caption += first_of(MOST_INPUTS, len(explained.inputs), "inputs, by mean absolute contribution") + sampled
    labels = {name: explained.source.short(name) for name in inputs}
    draw = partial(_swarm, frame, labels, explained.contribution)
    return explained.exhibit("shap", "SHAP values", caption, sql, draw)


def _swarm(frame: pl.DataFrame, labels: dict[str, str], name: str) -> Figure:
    figure, axes = style.rows_of(list(labels.values()), name, pitch=7)
    value, numbers = pl.col("value"), pl.col("feature_value")
    # Dots with nearly one value fan out from their row's middle, to either side in turn.
    pile = ((value - value.min()) / (value.max() - value.min()) * 60).fill_nan(0).round()
    frame = frame.with_columns(pile=pile).with_columns(turn=pl.int_range(pl.len()).over("feature", "pile"))
    turn = pl.col("turn")
    side = pl.when(turn % 2 == 0).then(1).otherwise(-1)
    offset = (turn + 1) // 2 * side * 0.75 / (turn.max().over("feature") + 4)
    frame = frame.with_columns(
        y=pl.col("feature").replace_strict(list(labels), range(len(labels))) + offset,
        shade=((numbers.rank() - 0.5) / numbers.count()).over("feature"),
    )
    axes.axvline(0, **GUIDE)
    look: dict[str, Any] = style.cloud(frame.height) | {"alpha": 0.9}
    plain, shaded = frame.filter(pl.col("shade").is_null()), frame.drop_nulls("shade")
    axes.scatter(plain["value"], plain["y"], color=GREY, marker="x", **look).set_linewidth(0.4)
    if shaded.height:
        drawn = axes.scatter(
            shaded["value"], shaded["y"], c=shaded["shade"], cmap="viridis", vmin=0, vmax=1, **look
        )
        figure.colorbar(drawn, label="Input's value", aspect=30).set_ticks([0, 1], labels=["Low", "High"])
    return figure


def _dependence(explained: _Explained, sql: str, frame: pl.DataFrame, sampled: str) -> Iterator[Exhibit]:
    # Splits whose models read other inputs leave gaps, so all inputs are laid along the same rows.
    rows = frame.select("split", "row_id").unique(maintain_order=True)
    values, inputs = {}, {}
    for name in explained.inputs[:MOST_INPUTS]:
        own = rows.join(frame.filter(feature=name), ["split", "row_id"], "left", maintain_order="left")
        column = own["category"] if own["category"].count() else own["feature_value"]
        if column.count():
            values[name], inputs[name] = own["value"], column
    if not (shown := [name for name in inputs if values[name].abs().sum()][:MOST_PANELS]):
        return
    colouring = {
        name: one for name, one in inputs.items() if one.dtype.is_numeric() or one.n_unique() <= len(COLOURS)
    }
    partners = {
        name: strongest_partner(
            values[name], inputs[name], {k: v for k, v in colouring.items() if k != name}, rows["split"]
        )
        for name in shown
    }
    caption = "Each dot is a test row: an input's value, and how far it moved the prediction."
    pooled = _pooled(frame)
    caption += pooled and f"{pooled} Their differences add to the vertical spread."
    if any(partners.values()):
        spread = "the spread within each fit" if pooled else "the vertical spread"
        caption += f" Colour shows the other input that best accounts for {spread}, if one does."
    if any(inputs[name].has_nulls() for name in partners.values() if name):
        caption += " Grey dots have no value for that input."
    if any(inputs[name].null_count() > values[name].null_count() for name in shown):
        caption += " A row that lacks an input is not in its panel."
    if any(inputs[name].dtype == pl.String and inputs[name].n_unique() > MOST_CATEGORIES for name in shown):
        caption += f" Of many categories, the {MOST_CATEGORIES} commonest are drawn."
    caption += first_of(len(shown), len(explained.inputs), "inputs, by mean absolute contribution") + sampled
    draw = partial(_dependence_panels, explained, values, inputs, partners)
    yield explained.exhibit("shap-dependence", "SHAP dependence", caption, sql, draw)


def _dependence_panels(
    explained: _Explained,
    values: dict[str, pl.Series],
    inputs: dict[str, pl.Series],
    partners: dict[str, str | None],
) -> Figure:
    source = explained.source
    figure, panels = style.panels([""] * len(partners), y=explained.contribution, height=58)
    # A key must not seem to belong to the panel above it.
    figure.set_layout_engine("constrained", hspace=0.08)
    for axes, (name, partner) in zip(panels, partners.items(), strict=True):
        own = pl.DataFrame({"x": inputs[name], "y": values[name], "by": inputs[partner or name]})
        own = own.drop_nulls(["x", "y"])
        own = _along_categories(axes, own) if own["x"].dtype == pl.String else own
        axes.axhline(0, **GUIDE)
        axes.set_xlabel(style.fitted(source.with_unit(name), 60))
        look: dict[str, Any] = style.cloud(own.height) | {"alpha": 0.85}
        plain = own.filter(pl.col("by").is_null()) if partner else own
        axes.scatter(plain["x"], plain["y"], color=GREY if partner else BLUE, **look)
        if partner:
            _colour(figure, axes, own.drop_nulls("by"), source, partner, look)
    return figure


def _along_categories(axes: Axes, rows: pl.DataFrame) -> pl.DataFrame:
    """Each category gets a place on the axis, over which its rows are spread evenly."""
    counts = rows.group_by("x").len().sort("len", "x", descending=[True, False])
    names = sorted(counts["x"].head(MOST_CATEGORIES))
    axes.set_xticks(range(len(names)), [style.fitted(name, 16) for name in names])
    axes.set_xlim(-0.6, len(names) - 0.4)
    spread = ((pl.int_range(pl.len()) + 0.5) / pl.len()).over("x") * 0.6 - 0.3
    rows = rows.filter(pl.col("x").is_in(names))
    return rows.with_columns(x=pl.col("x").replace_strict(names, range(len(names))) + spread)


def _colour(
    figure: Figure, axes: Axes, rows: pl.DataFrame, source: FigureSource, name: str, look: dict[str, Any]
) -> None:
    """The key stands above the panel, which keeps its whole width."""
    title = style.fitted(f"Colour: {source.with_unit(name)}", 28)
    if rows["by"].dtype == pl.String:
        categories = sorted(set(rows["by"]))
        marks = []
        for at, category in enumerate(categories):
            own = rows.filter(by=category)
            marks.append(axes.scatter(own["x"], own["y"], color=COLOURS[at], marker=MARKERS[at], **look))
        texts = [style.fitted(category, 14) for category in categories]
        across = max(1, 26 // (max(map(len, texts)) + 4))
        tight: dict[str, Any] = {
            "handletextpad": 0,
            "columnspacing": 0.4,
            "borderpad": 0,
            "labelspacing": 0.2,
        }
        axes.legend(
            marks, texts, title=title, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=across, **tight
        )
        return
    # A few far values would leave all the others in one colour.
    low, high = np.quantile(rows["by"], [0.05, 0.95])
    low, high = (low, high) if low < high else np.quantile(rows["by"], [0, 1])
    drawn = axes.scatter(rows["x"], rows["y"], c=rows["by"], cmap="viridis", vmin=low, vmax=high, **look)
    key = axes.inset_axes((0.12, 1.04, 0.76, 0.035))
    beyond = (rows["by"] < low).any() + 2 * (rows["by"] > high).any()
    ticks, extend = MaxNLocator(3, steps=[1, 2, 5, 10]), ("neither", "min", "max", "both")[beyond]
    figure.colorbar(drawn, cax=key, location="top", label=title, ticks=ticks, extend=extend)


def _waterfall(explained: _Explained) -> Exhibit:
    sql, frame = explained.source.query(
        f"WITH stored AS ({explained.stored}),",
        "ranked AS (",
        "  SELECT split, row_id, count(*) OVER () AS rows,",
        "    row_number() OVER (ORDER BY sum(value ORDER BY feature), row_id, split) AS place",
        "  FROM stored GROUP BY split, row_id",
        "), picked AS (",
        "  SELECT CASE place WHEN rows THEN 'Highest' WHEN 1 THEN 'Lowest' ELSE 'Median' END AS prediction,",
        "    place, stored.*",
        "  FROM stored JOIN ranked USING (split, row_id) WHERE place IN (1, (rows + 1) // 2, rows)",
        ")",
        *explained.with_inputs("picked", explained.inputs),
        "ORDER BY c.place, abs(c.value) DESC, c.feature",
    )
    caption = (
        "How a test row's inputs lead from the base value to its prediction, for the explained rows with the "
        "lowest, the median and the highest one. The base value is the mean prediction for a sample of the "
        "training rows of that row's split. Each panel has its own scale."
    )
    return explained.exhibit(
        "shap-waterfall", "SHAP waterfalls", caption, sql, partial(_falls, explained, frame)
    )


def _falls(explained: _Explained, frame: pl.DataFrame) -> Figure:
    rows = frame.partition_by("place", maintain_order=True)
    titles = [f"{one['prediction'][0]}: row {one['row_id'][0]}" for one in rows]
    name = explained.named("Predicted {}", "Score of {}")
    room = 44 if style.width_for(PAGE) == PAGE else 22
    steps = [_steps(one, explained.source, room) for one in rows]
    texts = [text for own, _ in steps for text in own]
    figure, panels = style.panels(titles, stacked=max(map(style.length, texts)) > MOST_ABREAST)
    down = panels[0].get_subplotspec().get_geometry()[0]  # type: ignore[union-attr]
    pitch = 7 if any("\n" in text for text in texts) else 4
    figure.set_figheight(down * (18 + (max(len(own) for own, _ in steps) + 2) * pitch) / style.INCH)
    largest = np.abs(frame.filter(pl.col("feature") != BASE)["value"].to_numpy()).max()
    decimals = int(np.clip(2 - np.floor(np.log10(largest or 1)), 0, 12))
    for axes, one, own in zip(panels, rows, steps, strict=True):
        _fall(axes, float(one.filter(feature=BASE)["value"].sum()), *own, decimals)
        axes.set_xlabel(style.fitted(name, 60))
    return figure


def _steps(rows: pl.DataFrame, source: FigureSource, room: int) -> tuple[list[str], list[float]]:
    """Each step's text and size. A value stays on the line of its input's name."""
    inputs = rows.filter(pl.col("feature") != BASE)
    own = inputs.head(MOST_STEPS if len(inputs) <= MOST_STEPS else MOST_STEPS - 1)
    texts, steps = [], own["value"].to_list()
    for name, number, category in own["feature", "feature_value", "category"].iter_rows():
        value = "missing" if category is None else style.fitted(category, 16, most=1)
        value = value if number is None else f"{style.number(number)} {source.unit(name) or ''}".strip()
        texts.append(style.fitted(source.short(name), room) + (f" = {value}" if source.run.has_data else ""))
    if len(own) < len(inputs):
        texts.append(f"{len(inputs) - len(own)} other inputs")
        steps.append(inputs["value"][len(own) :].sum())
    return texts, steps


def _fall(axes: Axes, base: float, texts: list[str], steps: list[float], decimals: int) -> None:
    levels, places = base + np.cumsum([0.0, *steps]), np.arange(len(steps) + 2)
    axes.barh(places[1:-1], steps, 0.62, levels[:-1], color=[RED if step > 0 else BLUE for step in steps])
    axes.vlines(levels, places[:-1], places[1:], color=GREY, linewidth=0.5, zorder=0.5)
    axes.plot(levels[[0, -1]], places[[0, -1]], "D", color="black", markersize=3)
    axes.set_yticks(places, ["Base value", *texts, "Prediction"])
    axes.set_ylim(places[-1] + 0.6, -0.6)
    axes.use_sticky_edges = False
    axes.margins(x=0.08)
    axes.grid(axis="y")
    # The numbers stand in a column of their own, where no bar can run into them.
    numbers = [f"{levels[0]:z,.{decimals}f}", *(f"{step:+,.{decimals}f}" for step in steps)]
    for place, text in enumerate([*numbers, f"{levels[-1]:z,.{decimals}f}"]):
        weight = "bold" if place in (0, places[-1]) else "normal"
        where = axes.get_yaxis_transform()
        axes.text(
            1.03, place, text.replace("-", "\N{MINUS SIGN}"), transform=where, va="center", weight=weight
        )
