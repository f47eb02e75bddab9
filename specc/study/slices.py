"""The table `slice_metrics`: test scores by bins of a column."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from specc.columns import numbers, values_of
from specc.notes import Note
from specc.scoring.scorer import Scored, Scorer
from specc.study.records import frame
from specc.study.results import Result
from specc.study.scoreboard import by_model
from specc.study.setup import Setup

MISSING, OUTSIDE = "(missing)", "(outside)"


def slice_metrics(setup: Setup, results: Sequence[Result]) -> pl.DataFrame:
    study = setup.study
    slices = {name: _bins(values_of(setup.table.frame, name), edges) for name, edges in study.slices.items()}
    scorers = [Scorer(study.task, metric) for metric in study.metrics]
    rows: list[tuple[object, ...]] = []
    for model, splits in by_model(results).items():
        pooled = Scored.pooled([result.scored["test"][0] for result in splits])
        positions = np.concatenate([result.part.test for result in splits])
        for label in study.classes:
            if count := int((pooled.actual == label).sum()):
                rows += [
                    (model, "class", label, s.metric, s.of_class(pooled, label), np.nan, count)
                    for s in scorers
                ]
        for name, (labels, bin_of) in slices.items():
            bins = bin_of[positions]
            order = np.argsort(bins, kind="stable")
            for at in np.split(order, np.flatnonzero(np.diff(bins[order])) + 1):
                scored = pooled.take(at)
                label = labels[bins[at[0]]]
                rows += [
                    (model, name, label, s.metric, s(scored), s.spread(scored), len(at)) for s in scorers
                ]
    return frame(rows, "model slice bin metric value spread n")


def slice_notes(table: pl.DataFrame) -> list[Note]:
    cells = table.select("slice", "metric", "value").iter_rows()
    undefined = dict.fromkeys((name, metric) for name, metric, value in cells if np.isnan(value))
    return [
        Note(
            "undefined_metric",
            metric,
            f"`{metric}` is undefined in some bins of `{name}`, and is NULL there.",
        )
        for name, metric in undefined
    ]


def _bins(column: pl.Series, edges: Sequence[float] | str) -> tuple[list[str], np.ndarray]:
    """The bins' labels and each row's bin. No row is left out: the last bins take the rest."""
    if isinstance(edges, str):
        labels = column.drop_nulls().unique().sort().cast(pl.String).to_list()
        return [*labels, MISSING], column.rank("dense").fill_null(len(labels) + 1).to_numpy() - 1
    labels = [f"[{low:.15g}, {high:.15g}{']' if high == edges[-1] else ')'}" for low, high in pairwise(edges)]
    values = numbers(column)
    bins = np.minimum(np.searchsorted(edges, values, side="right") - 1, len(labels) - 1)
    bins[(values < edges[0]) | (values > edges[-1])] = len(labels)
    bins[np.isnan(values)] = len(labels) + 1
    return [*labels, OUTSIDE, MISSING], bins
