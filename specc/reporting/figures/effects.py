"""Partial dependence: curves for single features, and maps for pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from specc.columns import numbers, values_of
from specc.quoting import sql_text
from specc.reporting.figures import style
from specc.reporting.figures.explanations import how_altered
from specc.reporting.figures.source import Exhibit, FigureSource, distinct, file_name, first_of
from specc.reporting.figures.style import COLOURS

MOST_EFFECTS = 9
MOST_CATEGORIES = 12
MOST_PAIRS = 6
MOST_DOTS = 2000
_NO_CAUSE = "It describes the model, not cause and effect."


@dataclass(frozen=True, eq=False)
class _Scale:
    """Where the stored values of one column lie on an axis: by their size, or in a row as categories."""

    source: FigureSource
    name: str
    levels: list[str]

    @property
    def is_date(self) -> bool:
        return bool(pl.Series(self.levels).str.contains(r"^\d{4}-\d\d-\d\d( [\d:.]+)?$").all())

    @property
    def categories(self) -> list[str]:
        """Those that are drawn. A column of numbers or dates has none."""
        study = self.source.study
        listed = study is not None and self.name in study.target.inputs.categorical
        numeric = not pl.Series(self.levels).cast(pl.Float64, strict=False).has_nulls()
        return self.levels[:MOST_CATEGORIES] if listed or not (numeric or self.is_date) else []

    def places(self, values: pl.Series) -> np.ndarray:
        """NaN for a value that is not drawn."""
        texts = values.cast(pl.String)
        if shown := self.categories:
            return numbers(texts.replace_strict(shown, range(len(shown)), default=None))
        return numbers(texts.str.to_datetime() if self.is_date else texts.cast(pl.Float64, strict=False))

    def mark(self, axis: Axis) -> None:
        name = style.fitted(self.source.with_unit(self.name), 60)
        if shown := self.categories:
            axis.set_ticks(range(len(shown)), [style.fitted(one, 14) for one in shown])
            name += f", first {len(shown)} of {len(self.levels)} values" if shown != self.levels else ""
        elif self.is_date:
            axis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
            axis.set_major_formatter(ConciseDateFormatter(locator))
        axis.set_label_text(name)


def curves(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = source.query(
        "SELECT model, subject AS feature, coalesce(other, '(missing)') AS level, statistic, value "
        "FROM diagnostics",
        f"WHERE {source.this} AND analysis = 'effects' AND isfinite(value)",
    )
    if not frame.height:
        return
    # A line for each model or, where there are classes, for each class of one model.
    positive = source.run.positive
    by_class = source.task.has_classes and positive is None
    if positive is not None:
        frame = frame.filter(statistic=f"score:{positive}")
    most = 1 if by_class else source.most(3, len(COLOURS))
    models = (source.described if source.task.has_classes else source.interpreted)(most, frame["model"])[0]
    cut = source.left_out(models, frame["model"])
    frame = frame.filter(pl.col("model").is_in(models))
    frame = frame.with_columns(series=pl.col("statistic").str.strip_prefix("score:") if by_class else "model")
    series = distinct(frame, "series") if by_class else models
    swing = (pl.col("value").max() - pl.col("value").min()).over("feature", "series")
    features = distinct(frame.sort(swing, descending=True, maintain_order=True), "feature")
    shown = features[:MOST_EFFECTS]

    def draw() -> Figure:
        name = "Score of the class" if by_class else _output(source, positive)
        figure, all_axes = style.panels([""] * len(shown), y=name, height=42, same_y=True)
        for axes, feature in zip(all_axes, shown, strict=True):
            rows = frame.filter(feature=feature)
            _curve(axes, _Scale(source, feature, distinct(rows, "level")), rows, series[: len(COLOURS)])
        style.legend(figure)
        return figure

    caption = (
        f"The mean prediction{f' of {source.label(models[0])}' if by_class else ''} "
        f"when every row is given one value of a feature.{how_altered(source, 'effects', models, shown)} "
        f"{_NO_CAUSE}{cut}"
        + first_of(MOST_EFFECTS, len(features), "features, by the size of their effect")
        + first_of(len(COLOURS), len(series), "classes")
        + source.whole(*models)
    )
    yield Exhibit("effects", "explanation", "Partial dependence", caption, sql, draw)


def _output(source: FigureSource, label: str | None) -> str:
    return source.target("Predicted") if label is None else f"Score of “{source.label(label)}”"


def _curve(axes: Axes, scale: _Scale, rows: pl.DataFrame, series: list[str]) -> None:
    rows = rows.with_columns(x=scale.places(rows["level"])).drop_nans("x").sort("x")
    for at, name in enumerate(series):
        if (own := rows.filter(series=name)).height:
            look = style.marks(at, scale.source.label(name), joined=not scale.categories)
            axes.plot(own["x"], own["value"], markersize=3.5 if scale.categories else 2.5, **look)
    scale.mark(axes.xaxis)
    if scale.categories:
        axes.set_xlim(-0.5, len(scale.categories) - 0.5)


def pairs(source: FigureSource) -> Iterator[Exhibit]:
    where = f"FROM diagnostics WHERE {source.this} AND analysis = 'pair_effects' AND isfinite(value)"
    _, found = source.query(f"SELECT model, subject, other, statistic {where}")
    if not found.height:
        return
    models, cut = source.interpreted(source.most(1, 3), found["model"])
    labels = [statistic.removeprefix("score:") for statistic in distinct(found, "statistic")]
    classes, fewer = source.explained(labels, 3) if source.task.has_classes else ([], "")
    numbering = count()
    for model in models:
        asked = found.filter(model=model).select("subject", "other").unique(maintain_order=True).rows()
        for first, second in asked[:MOST_PAIRS]:
            sql, frame = source.query(
                f"SELECT subject_value, other_value, statistic, value {where}",
                f"AND model = {sql_text(model)}",
                f"AND subject = {sql_text(first)} AND other = {sql_text(second)}",
            )
            x = _Scale(source, first, distinct(frame, "subject_value"))
            y = _Scale(source, second, distinct(frame, "other_value"))
            both = f"{source.short(first)} and {source.short(second)}"
            caption = f"The mean prediction when every row is given one value each of {both}."
            caption += how_altered(source, "effects", [model], [first, second])
            dots = None
            if source.run.has_data:
                dots = source.own_rows.sample(min(MOST_DOTS, source.own_rows.height), seed=0)
                caption += (
                    " Dots are the study's rows that lie within the axes: where there are none, no test "
                    "supports the prediction."
                ) + f" They are a sample of {MOST_DOTS:,}." * (source.own_rows.height > MOST_DOTS)
            caption += (
                f" {_NO_CAUSE}{cut}{fewer}{first_of(MOST_PAIRS, len(asked), 'pairs')}{source.whole(model)}"
            )
            name = file_name("pair", next(numbering), f"{model[:20]} {first} {second}")
            title = f"Joint effect of {both} in {source.label(model)}"
            yield Exhibit(
                name,
                "explanation",
                title,
                caption,
                sql,
                partial(_maps, source.label(model), frame, x, y, classes, dots),
            )


def _maps(
    model: str, frame: pl.DataFrame, x: _Scale, y: _Scale, classes: Sequence[str], dots: pl.DataFrame | None
) -> Figure:
    figure, all_axes = style.panels([model] * max(1, len(classes)), height=55)
    frame = frame.with_columns(x=x.places(frame["subject_value"]), y=y.places(frame["other_value"]))
    frame = frame.drop_nans(["x", "y"]).sort("y", "x")
    across, up = np.unique(frame["x"]), np.unique(frame["y"])
    labels: list[str | None] = [*classes] or [None]
    parts = [frame.filter(statistic=f"score:{label}") for label in classes] or [frame]
    maps = np.array([part["value"] for part in parts]).reshape(-1, len(up), len(across))
    # Classes share one scale, or a score that hardly moves would look like an effect.
    levels = MaxNLocator(10).tick_values(maps.min(), maps.max())
    flat = np.ptp(maps) <= 1e-9 * np.abs(maps).max()
    shades: ScalarMappable
    for axes, label, values in zip(all_axes, labels, maps, strict=True):
        if x.categories or y.categories or min(values.shape) < 2 or flat:
            xs, ys = _edges(across), _edges(up)
            shades = axes.pcolormesh(xs, ys, values, vmin=maps.min(), vmax=maps.max(), edgecolors="face")
        else:
            xs, ys = across, up
            shades = axes.contourf(xs, ys, values, levels)
            axes.contour(xs, ys, values, levels, colors="white", linewidths=0.3, linestyles="solid")
        figure.colorbar(shades, label=style.fitted(_output(x.source, label), 60), aspect=25)
        axes.set(xlim=(xs[0], xs[-1]), ylim=(ys[0], ys[-1]))
        if dots is not None:
            look: dict[str, Any] = style.cloud(dots.height) | {"s": 5, "alpha": 0.9, "linewidths": 0.35}
            axes.scatter(_dots(x, dots, 0), _dots(y, dots, 1), color="white", edgecolors="black", **look)
        x.mark(axes.xaxis)
        y.mark(axes.yaxis)
    return figure


def _edges(centres: np.ndarray) -> np.ndarray:
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    middles = (centres[:-1] + centres[1:]) / 2
    return np.array([2 * centres[0] - middles[0], *middles, 2 * centres[-1] - middles[-1]])


def _dots(scale: _Scale, rows: pl.DataFrame, seed: int) -> np.ndarray:
    """The rows of a category are spread over its cell, so that they do not hide each other."""
    places = scale.places(values_of(rows, scale.source.run.renamed.get(scale.name, scale.name)))
    return places + np.random.default_rng(seed).uniform(-0.3, 0.3, len(rows)) if scale.categories else places
