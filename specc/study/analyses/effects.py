"""Partial dependence: the mean prediction when every row is given one value of a feature, or of two."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from specc.catalogue.analyses import MOST_PAIR_POINTS
from specc.columns import values_of
from specc.notes import Note
from specc.study.analyses.analysis import Findings, diagnostics
from specc.study.analyses.probe import Explanation, Probe, values_by_key

MOST_ROWS = 500
MOST_CATEGORIES = 50


class _Point(NamedTuple):
    """One feature or two, the values that they are given, and what is averaged."""

    names: tuple[str, ...]
    values: tuple[str, ...]
    statistic: str


@dataclass(frozen=True, kw_only=True)
class Effects(Explanation):
    """Averaged over each split's training rows, and then over the splits, which share one grid."""

    features: Sequence[str | Sequence[str]] | None = None
    points: int = 20
    name = "effects"

    def in_split(self, probe: Probe) -> list[tuple[_Point, float]]:
        if len(probe.split.train) > MOST_ROWS:
            message = (
                f"`effects` averages over a sample of {MOST_ROWS} training rows in a split that has more."
            )
            probe.notes.append(Note(self.name, self.name, message))
        entries = self.features or probe.features
        asked = dict.fromkeys((entry,) if isinstance(entry, str) else tuple(entry) for entry in entries)
        return [found for names in asked for found in self._means(probe.altering(names), names)]

    def _means(self, probe: Probe, names: tuple[str, ...]) -> Iterator[tuple[_Point, float]]:
        frame = probe.frame[probe.sample(probe.split.train, MOST_ROWS)]
        points = self.points if len(names) == 1 else min(self.points, MOST_PAIR_POINTS)
        grids = [self._grid(probe, name, points).alias(name) for name in names]
        places = list(product(*(range(len(grid)) for grid in grids)))
        altered = (
            frame.with_columns(
                grid.new_from_index(at, len(frame)) for grid, at in zip(grids, place, strict=True)
            )
            for place in places
        )
        texts = product(*(grid.cast(pl.String) for grid in grids))
        statistics = [f"score:{label}" for label in probe.classes] or ["prediction"]
        for values, predictions in zip(texts, probe.predict_each(altered, len(frame)), strict=True):
            for statistic, mean in zip(statistics, probe.outputs(predictions).mean(axis=0), strict=True):
                yield _Point(names, values, statistic), mean

    def over_splits(self, model: str, splits: Sequence[Any]) -> Findings:
        means = {point: values.mean() for point, values in values_by_key(chain.from_iterable(splits)).items()}
        singles = [
            (*one.names, *one.values, one.statistic, means[one]) for one in means if len(one.names) == 1
        ]
        found = [diagnostics(self.name, singles, model=model)]
        if pairs := [one for one in means if len(one.names) == 2]:
            statistics = [(*one.names, one.statistic, means[one]) for one in pairs]
            frame = diagnostics("pair_effects", statistics, model=model).tables["diagnostics"]
            values = pl.DataFrame(
                [one.values for one in pairs], ["subject_value", "other_value"], orient="row"
            )
            found.append(Findings({"diagnostics": frame.hstack(values)}))
        return Findings.pooled(found)

    def _grid(self, probe: Probe, name: str, points: int) -> pl.Series:
        """The values that a feature is given in turn."""
        if name not in probe.features:
            message = f"`{probe.name}` does not read `{name}`, so `effects` has no curve of it."
            probe.notes.append(Note(self.name, probe.name, message))
            return pl.Series()
        column = values_of(probe.frame, name).drop_nulls()
        if probe.is_ordered(name):
            return _spaced(column, points)
        if column.n_unique() > MOST_CATEGORIES:
            message = f"`effects` has only the {MOST_CATEGORIES} commonest categories of `{name}`."
            probe.notes.append(Note(self.name, name, message))
        counts = column.value_counts().sort("count", "values", descending=[True, False])
        return counts["values"].head(MOST_CATEGORIES).sort()


def _spaced(column: pl.Series, points: int) -> pl.Series:
    """Every value if they are few. Else even steps that leave out the tails, where rows are scarce."""
    distinct = column.unique().sort()
    if len(distinct) <= points:
        return distinct
    values = column.to_physical() if column.dtype.is_temporal() else column
    low, high = np.quantile(values.cast(pl.Float64).to_numpy(), [0.05, 0.95])
    if low == high:
        return distinct[np.linspace(0, len(distinct) - 1, points).round().astype(int)]
    grid = pl.Series(np.linspace(low, high, points))
    if column.dtype.is_integer() or column.dtype.is_temporal():
        grid = grid.round().cast(values.dtype).cast(column.dtype)
    return grid.unique(maintain_order=True)
