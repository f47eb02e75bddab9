"""Predicted curves beside the measured ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from specc.reporting.figures import edges, style
from specc.reporting.figures.source import (
    Exhibit,
    FigureSource,
    Scored,
    one_of,
)


def predicted_curves(source: FigureSource) -> Iterator[Exhibit]:
    if not source.task.has_curves:
        return
    models, cut = source.varied(source.most(3, len(style.COLOURS)))
    sql, frame = source.query(
        f"WITH points AS (SELECT * FROM curve_points WHERE {source.this} AND part = 'test'),",
        "ranked AS (",
        "  SELECT split, row_id, count(*) OVER () AS curves,",
        "    row_number() OVER (ORDER BY avg((predicted - actual) ^ 2), split, row_id) AS place",
        f"  FROM points WHERE {one_of('model', models[:1])} GROUP BY split, row_id",
        ")",
        "SELECT place, curves, row_id, model, x, actual, predicted, lower, upper, extended",
        "FROM points JOIN ranked USING (split, row_id)",
        f"WHERE {one_of('model', models)} "
        "AND place IN (SELECT 1 + round((curves - 1) * i / 5) FROM range(6) AS t(i))",
        "ORDER BY place, model, x",
    )
    if not frame.height:
        return

    curves = frame.partition_by("place")
    reaches = [edges.around(rows["actual"], 1) for rows in curves]
    far = sum(reach.beyond(rows["predicted"]).sum() for reach, rows in zip(reaches, curves, strict=True))

    banded = frame.filter(model=models[0])["lower"].count() > 0

    def draw() -> Figure:
        titles = [f"Row {rows['row_id'][0]}: {rows['place'][0]} of {rows['curves'][0]}" for rows in curves]
        figure, all_axes = style.panels(titles, _axis(source, "x"), _axis(source, "y"), 42)
        for axes, rows, reach in zip(all_axes, curves, reaches, strict=True):
            record = rows.filter(model=models[0])
            for name, extended, grey in (("Measured", False, "#999999"), ("Extended", True, "#d9d9d9")):
                if (own := record.filter(extended=extended)).height:
                    axes.plot(own["x"], own["actual"], color=grey, linewidth=2.6, **style.named(name))
            for at, model in enumerate(models):
                own = rows.filter(model=model)
                edges.line(axes, reach, own["x"], own["predicted"], **style.line(at, source.label(model)))
            if banded:
                _band(axes, reach, record, f"{source.level} band")
        style.legend(figure, first=("Measured", "Extended"))
        return figure

    caption = (
        f"Test curves, evenly spaced from the one that {source.label(models[0])} predicts best "
        f"to the one that it predicts worst, with each one's place in that order. "
        f"The pale part of a record lies beyond its last measurement.{cut}"
    )
    if banded:
        caption += (
            f" The shading is the {source.level} prediction band of {source.label(models[0])}. "
            "It is pointwise, so fewer curves than that lie wholly within it."
        )
    caption += edges.crossed(int(far), "point")
    yield Exhibit("curves", "fit", "Predicted and measured curves", caption, sql, draw)


def _band(axes: Axes, reach: edges.Reach, rows: pl.DataFrame, name: str) -> None:
    """Beyond the reach it runs off the axes, since a clipped edge would look like its own."""
    look: dict[str, Any] = {"color": style.COLOURS[0], "alpha": 0.15}
    lower, upper = (rows[end].cast(pl.Float64) for end in ("lower", "upper"))
    axes.fill_between(rows["x"], lower, upper, linewidth=0, **look)
    # The legend takes only lines.
    axes.plot([], [], linewidth=6, solid_capstyle="butt", **look, **style.named(name))
    margin = axes.get_ymargin() * (reach.high - reach.low)
    axes.set_ylim(*np.clip(axes.get_ylim(), reach.low - margin, reach.high + margin))


def error_against_x(source: FigureSource) -> Iterator[Exhibit]:
    for part in source.parts if source.task.has_curves else ():
        yield from _error_against_x(source, part)


def _error_against_x(source: FigureSource, part: Scored) -> Iterator[Exhibit]:
    models, cut = source.varied(source.most(6, len(style.COLOURS)))
    sql, frame = source.query(
        "SELECT model, x, sqrt(avg((predicted - actual) ^ 2 ORDER BY split, row_id)) AS rmse "
        "FROM curve_points",
        f"WHERE {source.this} AND {part.condition} AND {one_of('model', models)}",
        "GROUP BY model, x ORDER BY model, x",
    )
    if not frame["rmse"].count():
        return
    # A wild model's error may grow smoothly from 0, so models are compared by their largest.
    reach = edges.Reach(high=edges.of_bulk(frame.group_by("model").agg(pl.col("rmse").max())["rmse"]).high)

    def draw() -> Figure:
        figure, (axes,) = style.panels([""], _axis(source, "x"), _axis(source, "y", "RMSE of {}"))
        for at, model in enumerate(models):
            own = frame.filter(model=model)
            edges.line(axes, reach, own["x"], own["rmse"], **style.line(at, source.label(model)))
        axes.set_ylim(bottom=0)
        style.legend(figure)
        return figure

    caption = part.in_words("Test curves of all splits.")
    caption += f" Root mean squared error at each x, extended points included.{cut}"
    caption += edges.crossed(int(reach.beyond(frame["rmse"]).sum()), "point")
    yield part.exhibit("error-against-x", "Error along the curve", caption, sql, draw)


def _axis(source: FigureSource, name: str, wording: str = "{}") -> str:
    """The expression that the spec gives for x or y."""
    curve = source.study.curve if source.study else None
    return source.with_unit(getattr(curve, name).strip() if curve else name, wording)
