"""Models' scores side by side."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from specc.quoting import sql_text
from specc.reporting.figures import edges, style
from specc.reporting.figures.source import Exhibit, FigureSource, distinct, file_name, first_of, one_of
from specc.reporting.figures.style import BLUE, COLOURS, MOST_ROWS

MOST_BINS = 20
MOST_EXTERNAL_MODELS = 12


def leaderboard(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = source.query(
        "SELECT model, validation, test, test_low, test_high FROM leaderboard",
        f"WHERE {source.scored} AND test IS NOT NULL",
        f"AND {source.has_role('model', 'combiner', 'untuned')}",
        "ORDER BY rank, model",
    )
    if not frame["test"].count():
        return
    shown = frame.head(MOST_ROWS)

    draw, far = _dots(source, shown, {"test": "Test", "validation": "Validation"}, source.metric())
    caption = f"Models in order of validation score; those with no rank come last. {source.direction}"
    caption += "" if source.asked is None else " The figures show only the models that were asked for."
    if shown["test_low"].count():
        caption += (
            " Lines are 95% intervals of the test score, which cover the choice of test rows, not retraining."
        )
    caption += first_of(MOST_ROWS, frame.height, "models") + far
    yield Exhibit("leaderboard", "fit", "Scores of the models", caption, sql, draw)


def _dots(
    source: FigureSource, frame: pl.DataFrame, series: dict[str, str], name: str, joined: bool = False
) -> tuple[Callable[[], Figure], str]:
    """How to draw a row per model, and a sentence on the scores that lie beyond the axis.

    Each column in `series`, which gives its name in the legend, is a marker.
    """
    values = frame.select(list(series)).cast(pl.Float64).to_numpy()
    ends = frame.select(pl.col("^test_(low|high)$")).cast(pl.Float64).to_numpy()
    reach, places = edges.of_scores(values, ends), np.arange(frame.height)

    def draw() -> Figure:
        figure, axes = style.rows_of([source.label(model) for model in frame["model"]], name)
        if joined:
            axes.hlines(places, *reach.clip(values).T, color="#bbbbbb", linewidth=1, zorder=1)
        if ends.size:
            edges.intervals(axes, reach, places, ends, BLUE)
        for at, (column, label) in enumerate(series.items()):
            if frame[column].count():
                axes.plot(reach.clip(values[:, at]), places, zorder=3, **style.marks(at, label))
        edges.write_values(axes, reach, places.repeat(len(series)), values.ravel())
        style.legend(figure)
        return figure

    return draw, edges.written(reach, values) + edges.cut(reach, ends)


def external(source: FigureSource) -> Iterator[Exhibit]:
    if not source.external:
        return
    models, cut = source.leading(source.most(MOST_EXTERNAL_MODELS, MOST_ROWS))
    which = f"{source.scored} AND {one_of('model', models)}"
    sql, frame = source.query(
        "SELECT NULL AS external, model, test AS value, test_low AS low, test_high AS high",
        f"FROM leaderboard WHERE {which}",
        f"UNION ALL SELECT external, model, value, low, high FROM external WHERE {which}",
        "ORDER BY external NULLS FIRST, model",
    )
    if not (frame := frame.drop_nulls("value")).height:
        return
    tables = [None, *source.external][: len(COLOURS)]
    frame = frame.filter([name in tables for name in frame["external"]])
    numbers = frame.select("value", "low", "high").cast(pl.Float64).to_numpy()
    reach = edges.of_scores(numbers[:, :1], numbers[:, 1:])

    def draw() -> Figure:
        figure, axes = style.rows_of(
            [*map(source.label, models)], source.metric(), pitch=2.5 * len(tables) + 1
        )
        for at, name in enumerate(tables):
            own = frame.filter(pl.col("external").eq_missing(name))
            shift = 0.7 * (at - (len(tables) - 1) / 2) / len(tables)
            places = np.array([models.index(model) for model in own["model"]]) + shift
            edges.intervals(
                axes, reach, places, own.select("low", "high").cast(pl.Float64).to_numpy(), COLOURS[at]
            )
            axes.plot(
                reach.clip(own["value"]),
                places,
                zorder=3,
                **style.marks(at, "Test rows" if name is None else name),
            )
        edges.write_values(axes, reach, [*map(models.index, frame["model"])], frame["value"])
        style.legend(figure)
        return figure

    lines = " Lines are 95% intervals." if frame["low"].count() else ""
    caption = (
        "Each model's test score, and its score on each external table after training on all the study's "
        f"rows.{lines} {source.direction}{cut}"
    )
    caption += first_of(len(tables) - 1, len(source.external), "tables") + edges.written(
        reach, frame["value"]
    )
    caption += edges.cut(reach, numbers[:, 1:])
    yield Exhibit("external", "external", "Test and external scores", caption, sql, draw)


def tuning(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = source.query(
        f"WITH scores AS (SELECT model, test, rank FROM leaderboard WHERE {source.scored})",
        "SELECT tuned.model, plain.test AS untuned, tuned.test AS tuned",
        "FROM models JOIN scores AS plain USING (model) JOIN scores AS tuned ON tuned.model = parent",
        f"WHERE {source.this} AND {source.first('split')} AND role = 'untuned'",
        "AND plain.test IS NOT NULL AND tuned.test IS NOT NULL",
        "ORDER BY tuned.rank, tuned.model",
    )
    if frame.height:
        series = {"tuned": "Tuned", "untuned": "Untuned"}
        draw, far = _dots(source, frame.head(MOST_ROWS), series, source.metric("Test"), joined=True)
        caption = f"Each model's test score with and without its search. {source.direction}"
        caption += first_of(MOST_ROWS, frame.height, "models") + far
        yield Exhibit("tuning", "tuning", "Before and after tuning", caption, sql, draw)


def optimism(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = source.query(
        "SELECT model, max(value) FILTER (statistic = 'grouped') AS grouped,",
        "  max(value) FILTER (statistic = 'random') AS random",
        f"FROM diagnostics WHERE {source.this} AND analysis = 'optimism' "
        f"AND subject = {sql_text(source.run.metric)}",
        "GROUP BY model ORDER BY model",
    )
    if (frame := frame.drop_nulls()).height:
        models, cut = source.leading(MOST_ROWS, frame["model"])
        shown = pl.concat(frame.filter(model=model) for model in models)
        series = {"grouped": "Study's split", "random": "Random split"}
        draw, far = _dots(source, shown, series, source.metric("Test"), joined=True)
        caption = (
            "Each model's test score on the study's split, and on one that ignores its groups. "
            f"The gap is what a random split would have overstated. {source.direction}{cut}{far}"
        )
        yield Exhibit("optimism", "fit", "Optimism of a random split", caption, sql, draw)


def slices(source: FigureSource) -> Iterator[Exhibit]:
    models, cut = source.varied(source.most(4, len(COLOURS)))
    metric = sql_text(source.run.metric)
    of_class = source.class_metric
    if source.run.metric == "auc" and len(source.run.about["classes"]) == 2:
        # Two classes have one AUC. Their recalls differ, and without those there is no figure.
        of_class = "recall"
    if of_class:
        metric = f"if(slice = 'class', {sql_text(of_class)}, {metric})"
    sql, frame = source.query(
        "SELECT slice, bin, model, metric, value, n FROM slice_metrics",
        f"WHERE {source.this} AND metric = {metric} AND {one_of('model', models)}",
    )
    for at, name in enumerate(distinct(frame, "slice")):
        rows = frame.filter(slice=name)
        if not rows["value"].count():
            continue
        bins = rows.unique("bin", keep="first", maintain_order=True)
        largest = bins.filter(pl.col("n").rank("ordinal", descending=True) <= MOST_BINS)
        rows = rows.filter(pl.col("bin").is_in(largest["bin"].to_list()))
        reach, label = edges.of_bulk(rows["value"]), source.short(name)
        caption = f"Test score in each bin of {label}, with its number of test rows. {source.direction}{cut}"
        caption += first_of(MOST_BINS, bins.height, "bins, by size") + edges.written(reach, rows["value"])
        if rows["value"].has_nulls():
            why = ", as when the bin lacks a class" if source.task.has_classes else ""
            caption += f" A marker is missing where the score is undefined{why}."
        draw = partial(_slice, source, rows, largest, models, reach)
        own = f"{sql}\nAND slice = {sql_text(name)}"
        yield Exhibit(file_name("slice", at, name), "fit", f"Score by {label}", caption, own, draw)


def _slice(
    source: FigureSource, rows: pl.DataFrame, bins: pl.DataFrame, models: list[str], reach: edges.Reach
) -> Figure:
    name = rows["slice"][0]
    by_class = name == "class" and source.task.has_classes
    labels = [
        f"{source.label(label) if by_class else label}, n = {count:,}"
        for label, count in bins.select("bin", "n").iter_rows()
    ]
    figure, axes = style.rows_of(
        labels, source.metric("Test", rows["metric"][0], by_class), pitch=max(8, 1.7 * len(models))
    )
    axes.set_ylabel(source.with_unit(source.target_name if by_class else name))
    axes.hlines(
        np.arange(1, bins.height) - 0.5, 0, 1, "#e6e6e6", linewidth=0.5, transform=axes.get_yaxis_transform()
    )
    drawn = []
    for at, model in enumerate(models):
        values = dict(rows.filter(model=model).select("bin", "value").iter_rows())
        places = np.arange(bins.height) + min(0.18, 0.8 / len(models)) * (at - (len(models) - 1) / 2)
        scores = np.array([values.get(label) for label in bins["bin"]], dtype=float)
        drawn.append((places, scores))
        axes.plot(reach.clip(scores), places, zorder=3, **style.marks(at, source.label(model)))
    for place, label in enumerate(bins["bin"]):
        if not rows.filter(bin=label)["value"].count():
            where = axes.get_yaxis_transform()
            axes.text(0.5, place, "undefined", transform=where, ha="center", va="center", color=style.GREY)
    edges.write_values(axes, reach, *np.hstack(drawn))
    style.legend(figure)
    return figure
