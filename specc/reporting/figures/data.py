"""The data before any model: its sources, and how its columns go together."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from specc.reporting.figures import style
from specc.reporting.figures.source import Exhibit, FigureSource, distinct, first_of
from specc.reporting.figures.style import COLUMN, GUIDE, MOST_ROWS, PAGE

MOST_COLUMNS = 30


def counts(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = source.query(
        "SELECT other AS counted_by, coalesce(subject, '(missing)') AS label, value AS rows FROM diagnostics",
        f"WHERE {source.this} AND analysis = 'counts' AND statistic = 'rows'",
        "ORDER BY value DESC, label",
    )
    if frame.height:
        by = source.short(frame["counted_by"][0])
        caption = f"How many rows have each value of {by}."
        caption += first_of(MOST_ROWS, frame.height, "values, by size")
        labels = source.labels if frame["counted_by"][0] == source.target_name else {}
        draw = partial(style.bars, frame.select(pl.col("label").replace(labels), "rows"), "Rows")
        yield Exhibit("counts", "data", f"Rows per {by}", caption, sql, draw)


def correlation(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = source.query(
        "SELECT subject, other, value AS spearman FROM diagnostics",
        f"WHERE {source.this} AND analysis = 'correlation' AND statistic = 'spearman'",
    )
    names = distinct(frame, "subject")
    if len(names) < 2 or not frame["spearman"].count():
        return
    values = {(subject, other): value for subject, other, value in frame.iter_rows()}
    about = source.run.about
    targets = [f"{about['target']}={label}" for label in about["classes"]] or [about["target"]]
    strength = {name: max(abs(values.get((name, target)) or 0) for target in targets) for name in names}
    closest = sorted(names, key=lambda name: -strength[name])[:MOST_COLUMNS]
    shown = [name for name in names if name in closest]

    classes = {
        f"{about['target']}={one}": f"{source.short(about['target'])}={source.label(one)}"
        for one in about["classes"]
    }
    labels = [classes.get(name) or source.short(name) for name in shown]

    def draw() -> Figure:
        shades = np.array([[values.get((a, b)) for b in shown] for a in shown], dtype=float)
        width = style.width_for(COLUMN if len(shown) <= 5 else PAGE)
        figure, axes = style.single(
            width, min(165, 45 + 8 * len(shown)) if width == PAGE else max(80, 35 + 4 * len(shown))
        )
        texts = [[f"{value:z.2f}".replace("-", "\N{MINUS SIGN}") for value in row] for row in shades]
        mesh = style.heat_map(axes, shades, labels, labels, texts, cmap="RdBu_r", vmin=-1, vmax=1)
        # A column needs all its width for the cells.
        side = "right" if width == PAGE else "top"
        figure.colorbar(
            mesh, label="Spearman correlation", ticks=[-1, -0.5, 0, 0.5, 1], aspect=30, location=side
        )
        return figure

    caption = "Rank correlation of each pair of numeric columns, from -1 to 1. A blank cell is undefined."
    caption += " A class is a column that is 1 in its rows and 0 in others." if about["classes"] else ""
    caption += first_of(MOST_COLUMNS, len(names), "columns, by their correlation with the target")
    yield Exhibit("correlation", "data", "Spearman correlation", caption, sql, draw)


def inflation(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = source.query(
        "SELECT subject AS feature, value AS vif FROM diagnostics",
        f"WHERE {source.this} AND analysis = 'vif'",
        "ORDER BY value DESC NULLS FIRST, feature",
    )
    if not frame["vif"].count():
        return

    def draw() -> Figure:
        features = [source.short(name) for name in frame["feature"]]
        figure = style.bars(frame.with_columns(feature=pl.Series(features)), "Variance inflation factor")
        figure.axes[0].axvline(10, **GUIDE)
        return figure

    caption = "Past the dashed line at 10, a feature's effect is hard to tell from that of the others."
    caption += first_of(MOST_ROWS, frame.height, "features, by size")
    yield Exhibit("vif", "data", "Variance inflation factors", caption, sql, draw)
