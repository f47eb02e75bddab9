"""Which features and members a model relies on, and how."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from specc.reporting.figures import style
from specc.reporting.figures.source import Exhibit, FigureSource, distinct, file_name, first_of
from specc.reporting.figures.style import COLOURS, INCH, MOST_ROWS

MOST_EFFECTS = 9
MOST_CATEGORIES = 12


def importance(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = source.query(
        "SELECT model, subject AS feature, max(value) FILTER (statistic = 'mean') AS mean,",
        "  max(value) FILTER (statistic = 'sd') AS sd",
        f"FROM diagnostics WHERE {source.this} AND analysis = 'importance'",
        "GROUP BY model, feature ORDER BY model, mean DESC, feature",
    )
    frame = frame.drop_nulls("mean")
    models, cut = source.leading(3, frame["model"])
    for at, model in enumerate(models):
        rows = frame.filter(model=model)
        caption = (
            "How much the test score worsens when a feature is shuffled, with one standard deviation. "
            f"Features that go together hide each other.{cut}{first_of(MOST_ROWS, rows.height, 'features')}"
        ) + source.whole(model)
        draw = partial(style.bars, rows.drop("model"), source.metric("Worsening of"))
        title = f"Permutation importance in {model}"
        yield Exhibit(file_name("importance", at, model), "explanation", title, caption, sql, draw)


def effects(source: FigureSource) -> Iterator[Exhibit]:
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
    models, cut = source.leading(3, frame["model"])
    if source.task.has_classes:
        models, cut = source.described(1 if by_class else 3, frame["model"])
    frame = frame.filter(pl.col("model").is_in(models))
    frame = frame.with_columns(series=pl.col("statistic").str.strip_prefix("score:") if by_class else "model")
    series = distinct(frame, "series") if by_class else models
    swing = (pl.col("value").max() - pl.col("value").min()).over("feature", "series")
    features = distinct(frame.sort(swing, descending=True, maintain_order=True), "feature")

    def draw() -> Figure:
        shown = features[:MOST_EFFECTS]
        name = "Score of the class" if by_class else source.target("Predicted")
        name = name if positive is None else f"Score of “{positive}”"
        figure, all_axes = style.panels([""] * len(shown), y=name, height=42, same_y=True)
        for axes, feature in zip(all_axes, shown, strict=True):
            axes.set_xlabel(style.fitted(source.with_unit(feature)))
            _effect(axes, frame.filter(feature=feature), series[: len(COLOURS)])
        if any(label.get_rotation() for axes in all_axes for label in axes.get_xticklabels()):
            figure.set_figheight(figure.get_figheight() + 25 / INCH)
        style.legend(figure)
        return figure

    caption = (
        f"The mean prediction{f' of {models[0]}' if by_class else ''} "
        f"when every row is given one value of a feature. It describes the model, not cause and effect.{cut}"
        + first_of(MOST_EFFECTS, len(features), "features, by the size of their effect")
        + first_of(len(COLOURS), len(series), "classes")
        + source.whole(*models)
    )
    yield Exhibit("effects", "explanation", "Partial dependence", caption, sql, draw)


def _effect(axes: Axes, rows: pl.DataFrame, series: list[str]) -> None:
    rows = rows.with_columns(x=pl.col("level").cast(pl.Float64, strict=False))
    if categorical := rows["x"].has_nulls():
        levels = distinct(rows, "level")
        shown = levels[:MOST_CATEGORIES]
        rows = rows.with_columns(x=pl.col("level").replace_strict(shown, range(len(shown)), default=None))
        turn: dict[str, Any] = {"rotation": 90} if len(shown) * max(map(len, shown)) > 26 else {}
        labels = [style.fitted(level, 14).replace("\n", " ") for level in shown]
        axes.set_xticks(range(len(shown)), labels, **turn)
        axes.set_xlim(-0.5, len(shown) - 0.5)
        axes.set_title(f"First {len(shown)} of {len(levels)} values" if levels != shown else "")
    for at, name in enumerate(series):
        own = rows.filter(series=name).drop_nulls("x").sort("x")
        if own.height and categorical:
            axes.plot(own["x"], own["value"], **style.marks(at, name))
        elif own.height:
            axes.plot(own["x"], own["value"], markersize=2.5, **style.marks(at, name, joined=True))


def stack_weights(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = _details(source, "weights", "kind = 'stacking'")
    if not frame.height:
        return
    models, cut = source.leading(len(COLOURS), frame["model"])
    shown = pl.concat(frame.filter(model=model) for model in models).head(MOST_ROWS)
    label = pl.col("name") if len(models) == 1 else pl.format("{}: {}", "model", "name")
    caption = f"The weight that each stack gives each member. {_spread(shown)}{cut}"
    caption += first_of(MOST_ROWS, frame.height, "weights")
    draw = partial(style.bars, shown.select(label, "mean", "sd"), "Weight")
    yield Exhibit("stack-weights", "explanation", "Stack weights", caption, sql, draw)


def feature_scores(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = _details(source, "feature_scores", "kind <> 'selected'")
    if not frame.height:
        return
    (model,), cut = source.leading(1, frame["model"])
    rows = frame.filter(model=model)
    caption = f"The scores by which the features of {model} were selected, on training rows. "
    if model in source.corrected:
        caption += f"They are scores for the error of {source.corrected[model]}, not for the target. "
    caption += _spread(rows.head(MOST_ROWS)) + cut + first_of(MOST_ROWS, rows.height, "features")
    draw = partial(style.bars, rows.drop("model"), "Selection score")
    yield Exhibit("feature-scores", "explanation", "Feature scores", caption, sql, draw)


def _details(source: FigureSource, key: str, condition: str) -> tuple[str, pl.DataFrame]:
    return source.query(
        "SELECT model, entry.key AS name, avg(entry.value ORDER BY split) AS mean, "
        "stddev(entry.value ORDER BY split) AS sd",
        "FROM (",
        "  SELECT model, split, "
        f"unnest(map_entries(TRY_CAST(details::JSON -> '{key}' AS MAP(VARCHAR, DOUBLE)))) AS entry",
        f"  FROM models WHERE {source.this} AND split IS NOT NULL AND {condition}",
        ") WHERE entry.value IS NOT NULL GROUP BY model, name ORDER BY model, mean DESC, name",
    )


def _spread(frame: pl.DataFrame) -> str:
    several = frame["sd"].count()
    return "Bars are means over splits, with one standard deviation." if several else "There is one split."
