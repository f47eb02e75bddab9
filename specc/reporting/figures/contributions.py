"""Figures of SHAP values: all inputs at a glance, each input on its own, and single rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl
from matplotlib.figure import Figure

from specc.quoting import sql_name, sql_text
from specc.reporting.figures import style
from specc.reporting.figures.source import Exhibit, FigureSource, distinct, file_name, first_of, one_of
from specc.reporting.figures.style import GREY, GUIDE

MOST_SWARMS = 15
MOST_SWARM_ROWS = 1000


def beeswarm(source: FigureSource) -> Iterator[Exhibit]:
    _, sizes = source.query(
        "SELECT model, class, feature, count(*) AS rows FROM contributions",
        f"WHERE {source.this} AND feature <> '(base)' AND isfinite(value)",
        "GROUP BY ALL ORDER BY round(avg(abs(value)), 12) DESC, feature, class, model",
    )
    if not sizes.height:
        return
    (model,), cut = source.described(1, sizes["model"])
    sizes = sizes.filter(model=model)
    shown, fewer = source.explained(distinct(sizes, "class"), 3)
    for at, label in enumerate(shown or [None]):
        own = sizes if label is None else sizes.filter(pl.col("class") == label)
        features = own["feature"].head(MOST_SWARMS).to_list()
        sql, frame = _contributions(source, model, label, features)
        caption = (
            "Each dot is a test row: how far a feature moved its prediction from the base value. "
            f"Grey crosses have no number for that feature.{cut}"
            + first_of(MOST_SWARMS, own.height, "features, by mean absolute contribution")
            + first_of(MOST_SWARM_ROWS, own["rows"][0], "rows, in a fixed random order")
            + fewer
            + source.whole(model)
        )
        name = source.target("Contribution to") if label is None else f"Contribution to the score of {label}"
        title = f"SHAP values of {model}" + ("" if label is None else f" for {label}")
        draw = partial(_swarm, frame, features, name)
        yield Exhibit(file_name("shap", at, label or model), "explanation", title, caption, sql, draw)


def _contributions(
    source: FigureSource, model: str, label: str | None, features: list[str]
) -> tuple[str, pl.DataFrame]:
    # The dataset's columns may have any name, `target` too.
    rows = f"(SELECT * FROM contributions WHERE {source.this}) AS c"
    cases = [
        f"  WHEN {sql_text(name)} THEN TRY_CAST(d.{sql_name(source.run.renamed.get(name, name))} AS DOUBLE)"
        for name in features
    ]
    joined = [
        "CASE c.feature",
        *cases,
        "END AS feature_value",
        f"FROM {rows} JOIN dataset({sql_text(source.run.run_id)}) AS d USING (row_id)",
    ]
    return source.query(
        "SELECT row_id, c.feature, c.value,",
        *(joined if source.run.has_data else [f"NULL AS feature_value FROM {rows}"]),
        f"WHERE c.model = {sql_text(model)} AND {one_of('c.feature', features)} AND isfinite(c.value)",
        *([] if label is None else [f"AND c.class = {sql_text(label)}"]),
        "QUALIFY row_number() OVER (PARTITION BY c.feature ORDER BY md5(row_id), c.split) <= "
        f"{MOST_SWARM_ROWS}",
        "ORDER BY c.feature, md5(row_id), c.split",
    )


def _swarm(frame: pl.DataFrame, features: list[str], name: str) -> Figure:
    figure, axes = style.rows_of(features, name, pitch=7)
    value, numbers = pl.col("value"), pl.col("feature_value").cast(pl.Float64)
    # Dots with nearly one value fan out from their row's middle, to either side in turn.
    pile = ((value - value.min()) / (value.max() - value.min()) * 60).fill_nan(0).round()
    frame = frame.with_columns(pile=pile).with_columns(turn=pl.int_range(pl.len()).over("feature", "pile"))
    turn = pl.col("turn")
    side = pl.when(turn % 2 == 0).then(1).otherwise(-1)
    offset = (turn + 1) // 2 * side * 0.75 / (turn.max().over("feature") + 4)
    frame = frame.with_columns(
        y=pl.col("feature").replace_strict(features, range(len(features))) + offset,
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
        figure.colorbar(drawn, label="Feature's value", aspect=30).set_ticks([0, 1], labels=["Low", "High"])
    return figure
