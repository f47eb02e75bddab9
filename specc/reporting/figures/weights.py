"""What fitted models say of their own members and features."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from specc.reporting.exhibit import Exhibit
from specc.reporting.figures.charts import MOST_ROWS, bars
from specc.reporting.figures.source import Source, first_of, where
from specc.reporting.figures.style import COLOURS


def stack_weights(source: Source) -> Iterator[Exhibit]:
    sql, frame = _details(source, "weights", "kind = 'stacking'")
    if not frame.height:
        return
    models, cut = source.leading(len(COLOURS), frame["model"])
    shown = pl.concat(where(frame, model=model) for model in models).head(MOST_ROWS)
    labels = [
        name if len(models) == 1 else f"{model}: {name}"
        for model, name in shown.select("model", "name").iter_rows()
    ]
    caption = f"The weight that each stack gives each member. {_spread(shown)}{cut}"
    caption += first_of(MOST_ROWS, frame.height, "weights")
    draw = partial(bars, labels, shown["mean"], "Weight", shown["sd"])
    yield Exhibit("stack-weights", "explanation", "Stack weights", caption, sql, draw)


def feature_scores(source: Source) -> Iterator[Exhibit]:
    sql, frame = _details(source, "feature_scores", "kind <> 'selected'")
    if not frame.height:
        return
    (model,), cut = source.leading(1, frame["model"])
    rows = where(frame, model=model)
    shown = rows.head(MOST_ROWS)
    caption = (
        f"The scores by which the features of {model} were selected, on training rows. {_spread(shown)}{cut}"
    )
    caption += first_of(MOST_ROWS, rows.height, "features")
    draw = partial(bars, shown["name"].to_list(), shown["mean"], "Selection score", shown["sd"])
    yield Exhibit("feature-scores", "explanation", "Feature scores", caption, sql, draw)


def _details(source: Source, key: str, condition: str) -> tuple[str, pl.DataFrame]:
    return source.query(
        "SELECT model, entry.key AS name, avg(entry.value ORDER BY split) AS mean, "
        "stddev(entry.value ORDER BY split) AS sd",
        "FROM (",
        "  SELECT model, split, "
        f"unnest(map_entries(TRY_CAST(details::JSON -> '{key}' AS MAP(VARCHAR, DOUBLE)))) AS entry",
        f"  FROM models WHERE {source.this} AND {condition}",
        ") WHERE entry.value IS NOT NULL GROUP BY model, name ORDER BY model, mean DESC, name",
    )


def _spread(frame: pl.DataFrame) -> str:
    return (
        "Bars are means over splits, with one standard deviation."
        if frame["sd"].count()
        else "There is one split."
    )
