"""Predictions beside the actual values: for numbers, for classes and for curves."""

import math
from collections.abc import Iterator
from functools import partial
from statistics import NormalDist

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from specc.prose import counted
from specc.reporting.figures import style
from specc.reporting.figures.source import (
    MOST_POINTS,
    Exhibit,
    FigureSource,
    Scored,
    distinct,
    first_of,
    one_of,
)
from specc.reporting.figures.style import BLUE, GUIDE, INCH, PAGE, RED

HOW_TO_READ_RESIDUALS = (
    "A bend or a funnel on the left is a pattern that was missed; normal errors follow the line on the right."
)
SAMPLED = f" Shown: a fixed sample of {MOST_POINTS:,} rows."

MOST_CLASSES = 20
UNPREDICTED = "(none)"


def predicted_against_actual(source: FigureSource) -> Iterator[Exhibit]:
    for part in source.parts:
        yield from _parity(source, part)


def _parity(source: FigureSource, part: Scored) -> Iterator[Exhibit]:
    models, cut = source.varied(6 if len(source.kinds) >= 6 else 4)
    sql, frame, sampled = _scored_rows(source, models, part)
    if not frame.height:
        return
    shown = [model for model in models if model in frame["model"]]
    # The panels share their axes, so one wild prediction would squeeze every model into a corner.
    actual = frame["actual"].to_numpy()
    reach = float(np.ptp(actual)) / 2 or math.inf
    drawn = pl.col("predicted").clip(actual.min() - reach, actual.max() + reach)
    outside = pl.lit(False) if part.external is None else pl.col("in_domain").eq_missing(False)
    frame = frame.with_columns(predicted=drawn, beyond=drawn != pl.col("predicted"), outside=outside)

    def draw() -> Figure:
        height = 65 if len(shown) in (1, 2, 4) else 52
        figure, all_axes = style.panels(shown, source.target("Actual"), source.target("Predicted"), height)
        values = frame.select("actual", "predicted").to_numpy()
        ends = [values.min(), values.max()]
        for axes, model in zip(all_axes, shown, strict=True):
            rows, far = (frame.filter(model=model, beyond=beyond) for beyond in (False, True))
            axes.plot(ends, ends, **GUIDE)
            for outside, colour, marker in ((False, BLUE, "o"), (True, RED, "^")):
                if (own := rows.filter(outside=outside)).height:
                    axes.scatter(
                        own["actual"],
                        own["predicted"],
                        color=colour,
                        marker=marker,
                        **style.cloud(frame.height),
                    )
            if far.height:
                axes.scatter(far["actual"], far["predicted"], color="black", marker="x", s=16, linewidth=0.8)
            axes.locator_params(nbins=5)
        return figure

    caption = f"{part.in_words('Test rows of all splits.')} A perfect model lies on the dashed line."
    caption += " Triangles are rows outside the model's domain." if frame["outside"].any() else ""
    caption += cut + sampled
    if count := int(frame["beyond"].sum()):
        caption += f" Crosses at the edge stand for {counted(count, 'prediction')} beyond the axes."
    yield part.exhibit("predicted", "Predicted against actual", caption, sql, draw)


def residuals(source: FigureSource) -> Iterator[Exhibit]:
    models, _ = source.leading(1)
    sql, frame, sampled = _scored_rows(source, models, Scored())
    if frame.height > 2:
        errors = (frame["actual"] - frame["predicted"]).to_numpy()
        caption = f"Actual minus predicted, for {models[0]} on test rows. {HOW_TO_READ_RESIDUALS}{sampled}"
        draw = partial(_residuals, source, frame["predicted"].to_numpy(), errors)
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
        draw = partial(_residuals, source, frame["fitted"].to_numpy(), frame["residual"].to_numpy())
        yield Exhibit("linearity", "data", "Residuals of a linear fit", caption, sql, draw)


def _scored_rows(source: FigureSource, models: list[str], part: Scored) -> tuple[str, pl.DataFrame, str]:
    domain = "" if part.external is None else ", in_domain"
    sql, frame = source.query(
        f"SELECT model, row_id, actual, predicted{domain} FROM predictions",
        f"WHERE {source.this} AND {part.condition} AND isfinite(predicted) AND {one_of('model', models)}",
        f"QUALIFY row_number() OVER (PARTITION BY model ORDER BY md5(row_id), split) <= {MOST_POINTS}",
        "ORDER BY model, split, row_id",
    )
    return sql, frame, SAMPLED if MOST_POINTS in frame["model"].value_counts()["count"] else ""


def _residuals(source: FigureSource, predicted: np.ndarray, errors: np.ndarray) -> Figure:
    titles = ["Against the prediction", "Histogram", "Normal Q-Q"]
    figure, (against, histogram, quantiles) = style.panels(titles, height=45)
    name, count = style.fitted(source.target("Residual of"), 28), len(errors)
    against.axhline(0, **GUIDE)
    against.scatter(predicted, errors, color=BLUE, **style.cloud(count))
    against.set(xlabel=style.fitted(source.target("Predicted")), ylabel=name)
    histogram.hist(errors, min(30, math.ceil(math.sqrt(count))), color=BLUE, edgecolor="white", linewidth=0.3)
    histogram.set(xlabel=name, ylabel="Rows")
    histogram.locator_params("y", integer=True)
    normal = np.array([NormalDist().inv_cdf((at + 0.5) / count) for at in range(count)])
    quantiles.plot(normal[[0, -1]], errors.mean() + errors.std(ddof=1) * normal[[0, -1]], **GUIDE)
    quantiles.scatter(normal, np.sort(errors), color=BLUE, **style.cloud(count))
    quantiles.set(xlabel="Normal quantile", ylabel=name)
    return figure


def confusion(source: FigureSource) -> Iterator[Exhibit]:
    for part in source.parts if source.run.about["classes"] else ():
        yield from _confusion(source, part, source.run.about["classes"])


def _confusion(source: FigureSource, part: Scored, classes: list[str]) -> Iterator[Exhibit]:
    # Repeats of folds test the same rows again, so one will do. Repeated holdouts each test others.
    tested = source.splits.filter(part="test").group_by("repeat").len()["len"]
    again = len(tested) > 1 and tested.min() == source.splits.filter(part="test")["row_id"].n_unique()
    once = f" AND {source.first('repeat')}" if again and part.external is None else ""
    sql, frame = source.query(
        "SELECT model, actual_class, predicted_class, count(*) AS rows",
        f"FROM predictions LEFT JOIN splits USING ({source.keys}, split, part, row_id)",
        f"WHERE {source.this} AND {part.condition}{once}",
        "GROUP BY ALL ORDER BY ALL",
    )
    if not frame.height:
        return
    models, cut = source.varied(6) if len(classes) <= 6 else source.leading(1)
    silent = distinct(frame.filter(pl.col("predicted_class").is_null()), "model")
    if silent and len(models) > 1 and not set(silent) & set(models):
        models[-1:] = source.leading(1, silent)[0]
        cut += " The last is the best of those that leave rows unpredicted."
    frame = frame.filter(pl.col("model").is_in(models))
    counts = {tuple(cell): rows for *cell, rows in frame.iter_rows()}
    shown = commonest(classes, frame, MOST_CLASSES)

    def draw() -> Figure:
        height = 60 if len(models) == 1 else 48
        figure, all_axes = style.panels(models, source.target("Predicted"), source.target("Actual"), height)
        if len(classes) > 6:
            figure.set_size_inches(PAGE / INCH, (50 + 5.5 * len(shown)) / INCH)
        for axes, model in zip(all_axes, models, strict=True):
            across = [*shown, None] if model in silent else shown
            labels = [UNPREDICTED if label is None else label for label in across]
            cells = np.array([[counts.get((model, a, p), 0) for p in across] for a in shown])
            totals = [[frame.filter(model=model, actual_class=a)["rows"].sum() or 1] for a in shown]
            texts = cells.astype(str).tolist()
            style.heat_map(axes, cells / totals, labels, shown, texts, cmap="Blues", vmin=0, vmax=1)
        return figure

    scope = "the first repeat" if again else "all splits"
    scope += ", counted each time they were tested" if len(tested) > 1 and not again else ""
    caption = part.in_words(f"Test rows of {scope}.")
    caption += " A cell's shade is its share of the actual class; the diagonal is right."
    caption += f" {UNPREDICTED} holds the unpredicted rows." if set(silent) & set(models) else ""
    caption += cut + first_of(MOST_CLASSES, len(classes), "classes, by size")
    yield part.exhibit("confusion", "Confusion matrices", caption, sql, draw)


def commonest(classes: list[str], frame: pl.DataFrame, most: int) -> list[str]:
    """The `most` largest classes, in the study's own order."""
    sizes = dict(frame.group_by("actual_class").agg(pl.col("rows").sum()).iter_rows())
    kept = sorted(classes, key=lambda label: -sizes.get(label, 0))[:most]
    return [label for label in classes if label in kept]


def predicted_curves(source: FigureSource) -> Iterator[Exhibit]:
    if not source.task.has_curves:
        return
    models, cut = source.leading(3)
    sql, frame = source.query(
        f"WITH points AS (SELECT * FROM curve_points WHERE {source.this} AND part = 'test'),",
        "ranked AS (",
        "  SELECT split, row_id, count(*) OVER () AS curves,",
        "    row_number() OVER (ORDER BY avg((predicted - actual) ^ 2), split, row_id) AS place",
        f"  FROM points WHERE {one_of('model', models[:1])} GROUP BY split, row_id",
        ")",
        "SELECT place, curves, row_id, model, x, actual, predicted, extended",
        "FROM points JOIN ranked USING (split, row_id)",
        f"WHERE {one_of('model', models)} "
        "AND place IN (SELECT 1 + round((curves - 1) * i / 5) FROM range(6) AS t(i))",
        "ORDER BY place, model, x",
    )
    if not frame.height:
        return

    def draw() -> Figure:
        curves = frame.partition_by("place")
        titles = [f"Row {rows['row_id'][0]}: {rows['place'][0]} of {rows['curves'][0]}" for rows in curves]
        figure, all_axes = style.panels(titles, _axis(source, "x"), _axis(source, "y"), 42)
        for axes, rows in zip(all_axes, curves, strict=True):
            record = rows.filter(model=models[0])
            for name, extended, grey in (("Measured", False, "#999999"), ("Extended", True, "#d9d9d9")):
                if (own := record.filter(extended=extended)).height:
                    axes.plot(own["x"], own["actual"], color=grey, linewidth=2.6, **style.named(name))
            for at, model in enumerate(models):
                own = rows.filter(model=model)
                axes.plot(own["x"], own["predicted"], **style.line(at, model))
        style.legend(figure, first=("Measured", "Extended"))
        return figure

    caption = (
        f"Test curves, evenly spaced from the one that {models[0]} predicts best "
        f"to the one that it predicts worst. The pale part of a record lies beyond its last measurement.{cut}"
    )
    yield Exhibit("curves", "fit", "Predicted and measured curves", caption, sql, draw)


def error_against_x(source: FigureSource) -> Iterator[Exhibit]:
    for part in source.parts if source.task.has_curves else ():
        yield from _error_against_x(source, part)


def _error_against_x(source: FigureSource, part: Scored) -> Iterator[Exhibit]:
    models, cut = source.leading(6)
    sql, frame = source.query(
        "SELECT model, x, sqrt(avg((predicted - actual) ^ 2 ORDER BY split, row_id)) AS rmse "
        "FROM curve_points",
        f"WHERE {source.this} AND {part.condition} AND {one_of('model', models)}",
        "GROUP BY model, x ORDER BY model, x",
    )
    if not frame["rmse"].count():
        return

    def draw() -> Figure:
        figure, (axes,) = style.panels([""], _axis(source, "x"), f"RMSE of {_axis(source, 'y')}")
        for at, model in enumerate(models):
            own = frame.filter(model=model)
            axes.plot(own["x"], own["rmse"], **style.line(at, model))
        axes.set_ylim(bottom=0)
        style.legend(figure)
        return figure

    caption = part.in_words("Test curves of all splits.")
    caption += f" Root mean squared error at each x, extended points included.{cut}"
    yield part.exhibit("error-against-x", "Error along the curve", caption, sql, draw)


def _axis(source: FigureSource, name: str) -> str:
    """The expression that the spec gives for x or y."""
    curve = source.study.curve if source.study else None
    return source.with_unit(getattr(curve, name)).strip() if curve else name
