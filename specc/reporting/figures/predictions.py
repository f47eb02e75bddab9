"""Predicted numbers beside the actual ones."""

import math
from collections.abc import Callable, Iterator
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from specc.prose import rounded
from specc.reporting.figures import edges, style
from specc.reporting.figures.source import (
    MOST_POINTS,
    Exhibit,
    FigureSource,
    Scored,
    one_of,
)
from specc.reporting.figures.style import BLUE, GREY, GUIDE, RED

HOW_TO_READ_RESIDUALS = (
    "A bend or a funnel in (a) is a pattern that was missed; normal errors follow the line in (c)."
)
SAMPLED = f" Shown: a fixed sample of {MOST_POINTS:,} rows."

BAND = 0.2


def predicted_against_actual(source: FigureSource) -> Iterator[Exhibit]:
    for part in source.parts:
        yield from _parity(source, part)


def _parity(source: FigureSource, part: Scored) -> Iterator[Exhibit]:
    models, cut = source.varied(source.most(6, style.MOST_PANELS))
    sql, frame, sampled = _scored_rows(source, models, part)
    if not frame.height:
        return
    shown = [model for model in models if model in frame["model"]]
    actual = frame["actual"].to_numpy()
    positive, log = actual.min() > 0, style.spans_decades(actual)
    # The panels have the same axes, so one wild prediction would squeeze every model into a corner.
    reach = edges.around(actual, 0.15, log)
    outside = pl.lit(False) if part.external is None else pl.col("in_domain").eq_missing(False)
    predicted = frame["predicted"].to_numpy()
    frame = frame.with_columns(
        predicted=reach.clip(predicted),
        beyond=reach.beyond(predicted),
        outside=outside,
        no_log=log & (predicted <= 0),
    )

    def draw() -> Figure:
        titles = [source.label(model) for model in shown]
        names = source.target("Actual"), source.target("Predicted")
        figure, all_axes = style.panels(titles, *names, square=True)
        values = frame.select("actual", "predicted").to_numpy()
        ends = np.array([values.min(), values.max()])
        for axes, model in zip(all_axes, shown, strict=True):
            if log:
                style.log_scale(axes, "xy")
            else:
                axes.locator_params(nbins=5)
            axes.plot(ends, ends, color="black", linewidth=0.6, zorder=2)
            # The diagonal sets the limits, which are thus the same for both axes and all panels.
            axes.set(xlim=axes.get_xlim(), ylim=axes.get_xlim())
            for factor in (1 - BAND, 1 + BAND) if positive else ():
                axes.plot(ends.clip(0), factor * ends.clip(0), "--", color=GREY, linewidth=0.6, zorder=2)
            _cloud(axes, frame.filter(model=model), _scores(source, part, model))
        return figure

    caption = f"{part.in_words('Test rows of all splits.')} A perfect model lies on the solid line"
    caption += f", and the dashed ones are {BAND:.0%} above and below the actual value." if positive else "."
    caption += " Both axes are logarithmic." if log else ""
    caption += " The scores in a panel are those of the table."
    caption += " Triangles are rows outside the model's domain." if frame["outside"].any() else ""
    caption += cut + sampled + edges.crossed(int(frame["beyond"].sum()), "prediction")
    if count := int(frame["no_log"].sum()):
        caption += f" At or below zero, which these axes cannot show: {count:,} of them."
    yield part.exhibit("predicted", "Predicted against actual", caption, sql, draw)


def _cloud(axes: Axes, rows: pl.DataFrame, scores: list[str]) -> None:
    for outside, colour, marker in ((False, BLUE, "o"), (True, RED, "^")):
        if (own := rows.filter(beyond=False, outside=outside)).height:
            look = style.cloud(rows.height)
            axes.scatter(own["actual"], own["predicted"], color=colour, marker=marker, **look)
    far = rows.filter("beyond")
    edges.crosses(axes, far["actual"], far["predicted"])
    # In a small panel a third score would reach the diagonal.
    small = style.panel_width(axes) < 35
    texts = ["\n".join(scores[: 2 if small else 3])]
    if far.height:
        below = f",\n{count:,} of them ≤ 0" if (count := far["no_log"].sum()) else ""
        texts.append(f"\N{MULTIPLICATION SIGN} {far.height:,} beyond{below}")
    # The corners leave room for the crosses, and the scores take the one that has fewer points.
    top = 0.92 if (far["predicted"] > far["actual"]).any() else 0.99
    bottom = 0.08 if (far["predicted"] < far["actual"]).any() else 0.03
    corners = [(0.04, top, "left", "top"), (0.99, bottom, "right", "bottom")]
    near = rows.filter(beyond=False).select("actual", "predicted").to_numpy()
    x, y = (axes.transScale + axes.transLimits).transform(near).T
    if ((x < 0.5) & (y > top - 0.25)).sum() > ((x > 0.5) & (y < bottom + 0.25)).sum():
        corners.reverse()
    backed: dict[str, Any] = {"size": 6 if small else 6.5, "bbox": edges.ON_WHITE, "zorder": 1.5}
    for text, (left, up, ha, va) in zip(texts, corners, strict=False):
        axes.text(left, up, text, ha=ha, va=va, linespacing=1.3, transform=axes.transAxes, **backed)


def _scores(source: FigureSource, part: Scored, model: str) -> list[str]:
    """The stored scores, never those of the points, which may be a sample or pool the repeats."""
    if part.external is None:
        values = {metric: one.test for (name, metric), one in source.scores.items() if name == model}
    else:
        values = dict(source.external[part.external].filter(model=model)["metric", "value"].rows())
    # Readers look for R² beside a parity plot.
    names = sorted(source.metrics, key=lambda name: (name != source.run.metric, name != "r2"))
    texts = []
    for name in [name for name in names if values.get(name) is not None]:
        metric = source.task.metrics[name]
        value = str(rounded(values[name])).replace("-", "\N{MINUS SIGN}")
        value += ("" if metric.unit == "percent" else " ") + source.score_unit(name)
        texts.append(f"{metric.symbol or name.replace('_', ' ')} = {value}".rstrip())
    return texts


def residuals(source: FigureSource) -> Iterator[Exhibit]:
    models, _ = source.leading(1)
    sql, frame, sampled = _scored_rows(source, models, Scored())
    if frame.height > 2:
        errors = (frame["actual"] - frame["predicted"]).to_numpy()
        draw, far = _residuals(source, frame["predicted"].to_numpy(), errors)
        caption = f"Actual minus predicted, for {source.label(models[0])} on test rows. "
        caption += HOW_TO_READ_RESIDUALS + sampled + far
        yield Exhibit("residuals", "fit", "Residuals", caption, sql, draw)


def linearity(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = source.query(
        "SELECT subject AS row_id, max(value) FILTER (statistic = 'fitted') AS fitted,",
        "  max(value) FILTER (statistic = 'residual') AS residual",
        f"FROM diagnostics WHERE {source.this} AND analysis = 'linearity' "
        "AND statistic IN ('fitted', 'residual')",
        f"GROUP BY subject ORDER BY md5(subject) LIMIT {MOST_POINTS}",
    )
    if (frame := frame.drop_nulls()).height > 2:
        caption = "Residuals of one least-squares fit to the data, which scores nothing. "
        caption += HOW_TO_READ_RESIDUALS + (SAMPLED if frame.height == MOST_POINTS else "")
        draw, far = _residuals(source, frame["fitted"].to_numpy(), frame["residual"].to_numpy())
        yield Exhibit("linearity", "data", "Residuals of a linear fit", caption + far, sql, draw)


def _scored_rows(source: FigureSource, models: list[str], part: Scored) -> tuple[str, pl.DataFrame, str]:
    domain = "" if part.external is None else ", in_domain"
    sql, frame = source.query(
        f"SELECT model, row_id, actual, predicted{domain} FROM predictions",
        f"WHERE {source.this} AND {part.condition} AND isfinite(predicted) AND {one_of('model', models)}",
        f"QUALIFY row_number() OVER (PARTITION BY model ORDER BY md5(row_id), split) <= {MOST_POINTS}",
        "ORDER BY model, split, row_id",
    )
    return sql, frame, SAMPLED if MOST_POINTS in frame["model"].value_counts()["count"] else ""


def _residuals(
    source: FigureSource, predicted: np.ndarray, errors: np.ndarray
) -> tuple[Callable[[], Figure], str]:
    """How to draw them, and a sentence on those that lie beyond the axes."""
    across, up, count = edges.of_bulk(predicted), edges.of_bulk(errors), len(errors)
    wild = up.beyond(errors)
    far = wild | across.beyond(predicted)

    def draw() -> Figure:
        titles = ["Against the prediction", "Histogram", "Normal Q-Q"]
        figure, (against, histogram, quantiles) = style.panels(titles, height=45)
        name, x, y = source.target("Residual of"), across.clip(predicted), up.clip(errors)
        against.axhline(0, **GUIDE)
        against.scatter(x[~far], y[~far], color=BLUE, **style.cloud(count))
        edges.crosses(against, x[far], y[far])
        if style.spans_decades(x):
            style.log_scale(against, "x")
        against.set(xlabel=source.target("Predicted"), ylabel=name)
        histogram.hist(y, min(30, math.ceil(math.sqrt(count))), color=BLUE, edgecolor="white", linewidth=0.3)
        histogram.set(xlabel=name, ylabel="Rows")
        histogram.locator_params("y", integer=True)
        normal = np.array([NormalDist().inv_cdf((at + 0.5) / count) for at in range(count)])
        ends, own = normal[[0, -1]], normal[errors.argsort().argsort()]
        quantiles.plot(ends, y[~wild].mean() + y[~wild].std(ddof=1) * ends, **GUIDE)
        quantiles.scatter(own[~wild], y[~wild], color=BLUE, **style.cloud(count))
        edges.crosses(quantiles, own[wild], y[wild])
        quantiles.set(xlabel="Normal quantile", ylabel=name)
        return figure

    sentence = edges.crossed(int(far.sum()), "row")
    return draw, sentence + " The histogram counts such residuals in its end bars." * bool(wild.any())
