"""Which classes each model takes for which."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from specc.reporting.figures import style
from specc.reporting.figures.options import entry_names
from specc.reporting.figures.source import (
    Exhibit,
    FigureSource,
    Scored,
    distinct,
    file_name,
    first_of,
)
from specc.reporting.figures.style import PAGE

MOST_CLASSES = 20
MOST_SMALL = 6
"""The most classes for which several matrices share a figure."""
UNPREDICTED = "(none)"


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
    scope = "the first repeat" if again else "all splits"
    scope += ", counted each time they were tested" if len(tested) > 1 and not again else ""
    caption = part.in_words(f"Test rows of {scope}.")
    caption += " A cell's shade is its share of the actual class; the diagonal is right."
    small = len(classes) <= MOST_SMALL
    models, cut = source.compared(6 if small else 1, style.MOST_PANELS)
    if small:
        # Variants are easiest to compare side by side, in the spec's order.
        variants = [model for model, entry in entry_names(source).items() if entry != model]
        models.sort(key=lambda model: variants.index(model) if model in variants else -1)
    silent = distinct(frame.filter(pl.col("predicted_class").is_null()), "model")
    if small and silent and not set(silent) & set(models):
        models += source.leading(1, silent)[0]
        cut += " One more is the best of those that leave rows unpredicted."
    cut += first_of(MOST_CLASSES, len(classes), "classes, by size")
    shown = commonest(classes, frame.filter(pl.col("model").is_in(models)), MOST_CLASSES)
    for at, own in enumerate([models] if small else [[model] for model in models]):
        unpredicted = f" {UNPREDICTED} holds the unpredicted rows." if set(silent) & set(own) else ""
        name = file_name("confusion", at, own[0]) if at else "confusion"
        draw = partial(_matrices, source, frame, own, shown)
        yield part.exhibit(name, "Confusion matrices", caption + unpredicted + cut, sql, draw)


def _matrices(source: FigureSource, frame: pl.DataFrame, models: list[str], classes: list[str]) -> Figure:
    titles = [source.label(model) for model in models]
    names = source.target("Predicted"), source.target("Actual")
    if len(classes) <= MOST_SMALL:
        figure, all_axes = style.panels(titles, *names, 60 if len(models) == 1 else 48)
    else:
        height = min(50 + 5.5 * len(classes), style.width_for(PAGE) + 5)
        figure, axes = style.single(PAGE, height)
        axes.set(title=titles[0], xlabel=names[0], ylabel=names[1])
        all_axes = [axes]
    for axes, model in zip(all_axes, models, strict=True):
        own = frame.filter(model=model)
        counts = {(actual, predicted): rows for _, actual, predicted, rows in own.iter_rows()}
        across = [*classes, None] if own["predicted_class"].has_nulls() else classes
        labels = [UNPREDICTED if label is None else source.label(label) for label in across]
        cells = np.array([[counts.get((a, p), 0) for p in across] for a in classes])
        totals = [[own.filter(actual_class=a)["rows"].sum() or 1] for a in classes]
        down, texts = labels[: len(classes)], cells.astype(str).tolist()
        style.heat_map(axes, cells / totals, labels, down, texts, cmap="Blues", vmin=0, vmax=1)
    return figure


def commonest(classes: list[str], frame: pl.DataFrame, most: int) -> list[str]:
    """The `most` largest classes, in the study's own order."""
    sizes = dict(frame.group_by("actual_class").agg(pl.col("rows").sum()).iter_rows())
    kept = sorted(classes, key=lambda label: -sizes.get(label, 0))[:most]
    return [label for label in classes if label in kept]
