"""Partial dependence: the mean prediction when every row is given one value of a feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from specc.columns import values_of
from specc.notes import Note
from specc.study.analyses.analysis import Findings, diagnostics
from specc.study.analyses.probe import Explanation, Probe, as_matrix, values_by_key

MOST_ROWS = 500
MOST_CATEGORIES = 50


@dataclass(frozen=True, kw_only=True)
class Effects(Explanation):
    """Averaged over each split's training rows, and then over the splits, which share one grid."""

    features: Sequence[str] | None = None
    points: int = 20
    name = "effects"

    def in_split(self, probe: Probe) -> list[tuple[tuple[str, str, str], float]]:
        """The mean prediction for each feature, value and statistic."""
        if len(probe.split.train) > MOST_ROWS:
            message = (
                f"`effects` averages over a sample of {MOST_ROWS} training rows in a split that has more."
            )
            probe.notes.append(Note(self.name, self.name, message))
        names = dict.fromkeys(self.features or probe.features)
        return [found for name in names for found in self._curve(probe.altering([name]), name)]

    def _curve(self, probe: Probe, name: str) -> list[tuple[tuple[str, str, str], float]]:
        frame, grid = probe.frame[probe.sample(probe.split.train, MOST_ROWS)], self._grid(probe, name)
        altered = (
            frame.with_columns(grid.new_from_index(at, len(frame)).alias(name)) for at in range(len(grid))
        )
        classes = np.unique(probe.setup.rows.y) if probe.setup.study.task.has_classes else None
        statistics = ["prediction"] if classes is None else [f"score:{label}" for label in classes]
        found = []
        for text, predictions in zip(
            grid.cast(pl.String), probe.predict_each(altered, len(frame)), strict=True
        ):
            means = as_matrix(predictions if classes is None else predictions.over(classes)).mean(axis=0)
            found += [((name, text, statistic), means[at]) for at, statistic in enumerate(statistics)]
        return found

    def over_splits(self, model: str, splits: Sequence[Any]) -> Findings:
        means = values_by_key(chain.from_iterable(splits))
        return diagnostics(self.name, ((*key, values.mean()) for key, values in means.items()), model=model)

    def _grid(self, probe: Probe, name: str) -> pl.Series:
        """The values that a feature is given in turn."""
        if name not in probe.features:
            message = f"`{probe.name}` does not read `{name}`, so `effects` has no curve of it."
            probe.notes.append(Note(self.name, probe.name, message))
            return pl.Series()
        column = values_of(probe.frame, name).drop_nulls()
        ordered = column.dtype.is_numeric() or column.dtype.is_temporal()
        if ordered and name not in probe.setup.study.categorical:
            return _spaced(column, self.points)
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
