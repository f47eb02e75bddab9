"""Equations: what their size buys, and where along each feature they are biased."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from specc.data.expressions.checks import parse
from specc.quoting import sql_name, sql_text
from specc.reporting.figures import edges, style
from specc.reporting.figures.source import Exhibit, FigureSource, file_name, first_of
from specc.reporting.figures.style import BLUE, GUIDE, RED

MOST_MODELS = 4
MOST_FEATURES = 9
MOST_RATIOS = 2000
MOST_BINS = 8
FEWEST_IN_BIN = 20
MOST_CATEGORIES = 12


def fronts(source: FigureSource) -> Iterator[Exhibit]:
    found = [model for model, kind in source.kinds.items() if kind == "equation"]
    models, cut = source.leading(MOST_MODELS, found)
    for at, model in enumerate(models):
        sql, frame = source.query(
            "SELECT (point ->> 'size')::INTEGER AS size, (point ->> 'validation_error')::DOUBLE AS error,",
            "  size = kept AS chosen, measure, point ->> 'expression' AS expression",
            "FROM (",
            "  SELECT unnest((details::JSON -> 'front')::JSON[]) AS point,",
            "    (details ->> 'size')::INTEGER AS kept, details ->> 'error' AS measure",
            f"  FROM equations WHERE {source.this} AND model = {sql_text(model)} AND split IS NULL",
            ") ORDER BY size, error",
        )
        if (frame := frame.drop_nulls("error")).height > 1:
            caption = (
                "The equations that the search on all rows found, by their number of nodes. A larger one is "
                "chosen only if it lowers the error enough. Constants were fitted without the validation "
                "rows, but forms were not, so this is no test score. The query gives each one's text."
            )
            if model in source.corrected:
                caption += (
                    f" Sizes are those of the correction, without {source.label(source.corrected[model])}."
                )
            error = "RMS of ln(actual / predicted)"
            if frame["measure"][0] == "rmse":
                error = source.metric(name="rmse")
            title, draw = (
                f"Size against validation error in {source.label(model)}",
                partial(_front, frame, error),
            )
            yield Exhibit(file_name("front", at, model), "equations", title, caption + cut, sql, draw)


def _front(frame: pl.DataFrame, error: str) -> Figure:
    figure, (axes,) = style.panels([""], "Size (nodes)", error)
    axes.plot(frame["size"], frame["error"], **style.marks(0, "Found", joined=True))
    if (chosen := frame.filter("chosen")).height:
        ring: dict[str, Any] = {
            "color": RED,
            "marker": "o",
            "markersize": 9,
            "markerfacecolor": "none",
            "linestyle": "none",
        }
        axes.plot(chosen["size"], chosen["error"], **style.named("Chosen") | ring)
    axes.locator_params("x", integer=True)
    style.log_if_wide(axes, frame["error"].to_numpy())
    style.legend(figure)
    return figure


def ratios(source: FigureSource) -> Iterator[Exhibit]:
    if source.task.has_classes or source.task.has_curves:
        return
    # The code of practice comes first, since its bias is what the others set out to remove.
    formulas, found = (
        [m for m, one in source.kinds.items() if one == kind] for kind in ("formula", "equation")
    )
    others = [model for model in source.kinds if model in found or model in source.corrected]
    corrected = [source.corrected.get(model) for model in others]
    first = sorted(formulas, key=lambda model: model not in corrected)[:1]
    models = list(dict.fromkeys([*first, *others[: MOST_MODELS - 2], *formulas, *others]))
    target = source.column(source.target_name)
    if not models or target is None or (target <= 0).any():
        return
    for at, model in enumerate(models[:MOST_MODELS]):
        yield from _ratios(source, at, model, first_of(MOST_MODELS, len(models), "such models"))


def _ratios(source: FigureSource, at: int, model: str, cut: str) -> Iterator[Exhibit]:
    texts = source.table("equations").filter(model=model)["expression"]
    read = [name for text in texts.tail(1) for name in parse(text).columns]
    columns = {name: source.column(name) for name in (*source.run.about["features"], *read)}
    usable = {
        name: column
        for name, column in columns.items()
        if column is not None
        and not column.dtype.is_nested()
        and (count := column.drop_nulls().n_unique()) > 1
        and (column.dtype.is_numeric() or count <= MOST_CATEGORIES)
    }
    if not (features := list(usable)[:MOST_FEATURES]):
        return
    # A feature may have any name, `ratio` too, so the query numbers them.
    selected = [
        f"  d.{sql_name(source.run.renamed.get(name, name))}::"
        f"{'DOUBLE' if usable[name].dtype.is_numeric() else 'VARCHAR'} AS x{number},"
        for number, name in enumerate(features, 1)
    ]
    sql, frame = source.query(
        "SELECT",
        *selected,
        "  CASE WHEN p.predicted > 0 THEN p.actual / p.predicted END AS ratio",
        f"FROM (FROM predictions WHERE {source.this} AND part = 'test' AND model = {sql_text(model)}) AS p",
        f"JOIN dataset({sql_text(source.run.run_id)}) AS d USING (row_id)",
        f"ORDER BY md5(row_id), p.split LIMIT {MOST_RATIOS}",
    )
    if not (shown := frame.drop_nulls("ratio")).height:
        return

    reach = edges.of_bulk(shown["ratio"])

    def draw() -> Figure:
        figure, all_axes = style.panels([""] * len(features), y="Actual / predicted", height=42, same_y=True)
        for number, (axes, name) in enumerate(zip(all_axes, features, strict=True), 1):
            axes.set_xlabel(source.with_unit(name))
            _against(axes, shown.select("ratio", x=f"x{number}").drop_nulls(), reach)
        style.log_if_wide(all_axes[0], reach.clip(shown["ratio"]))
        return figure

    caption = (
        "Test rows of all splits. Below the dashed line at 1, the model predicts too much. The trend joins "
        "the medians of bins of about equal count; where it stays off the line, the model is biased."
        + cut
        + first_of(MOST_FEATURES, len(usable), "features")
    )
    caption += f" Shown: a fixed sample of {MOST_RATIOS:,} rows." * (frame.height == MOST_RATIOS)
    caption += edges.crossed(int(reach.beyond(shown["ratio"]).sum()), "row")
    if lost := frame.height - shown.height:
        caption += f" Left out: {lost:,} of the predictions, which are not above 0."
    title = f"Actual / predicted of {source.label(model)}, by feature"
    yield Exhibit(file_name("ratio", at, model), "fit", title, caption, sql, draw)


def _against(axes: Axes, rows: pl.DataFrame, reach: edges.Reach) -> None:
    axes.axhline(1, **GUIDE)
    if not rows.height:
        return
    x, is_number = pl.col("x"), rows["x"].dtype.is_numeric()
    if is_number:
        if style.spans_decades(rows["x"].to_numpy()):
            style.log_scale(axes, "x")
        # Equal values have one rank, and so one bin.
        bins = np.clip(rows.height // FEWEST_IN_BIN, 1, MOST_BINS)
        rows = rows.with_columns(bin=((x.rank() - 0.5) * bins / rows.height).floor())
    else:
        levels = rows["x"].unique().sort().to_list()
        rows = rows.with_columns(x=x.rank("dense") - 1.0).with_columns(bin=x)
        axes.set_xticks(range(len(levels)), [style.fitted(level, 14) for level in levels])
        axes.set_xlim(-0.5, len(levels) - 0.5)
    trend = rows.group_by("bin").median().sort("bin")
    pale: dict[str, Any] = style.cloud(rows.height) | {"alpha": 0.4}
    near, far = (rows.filter(reach.beyond(rows["ratio"]) == beyond) for beyond in (False, True))
    axes.scatter(near["x"], near["ratio"], color=BLUE, **pale)
    edges.crosses(axes, far["x"], reach.clip(far["ratio"]))
    axes.plot(
        trend["x"], reach.clip(trend["ratio"]), color=RED, marker="s", linestyle="-" if is_number else "none"
    )
