"""The designs that a study's file already has, tested or only cast."""

from dataclasses import replace

import numpy as np
import polars as pl

from specc.columns import as_labels, numbers, values_of
from specc.data.cells.spellings import respelled
from specc.data.joins import files_of, joined
from specc.prediction.designs.appraisal import Appraiser
from specc.prediction.designs.space import Space
from specc.program.rows import derivation

_LEEWAY = 0.02
"""The share of a range by which a row may lie outside a question, since none is made exactly as designed."""
_MOST_WAITING = 200


class Taken:
    """Every row of the file counts, also one that a filter drops or that has no result yet."""

    def __init__(self, appraiser: Appraiser, targets: list[str]) -> None:
        """`targets` are those that the question reads."""
        self._appraiser, design, study = appraiser, appraiser.design, appraiser.loaded.study
        table = appraiser.tested
        rows = (
            joined(study.source, files_of(study.source, study.base)).frame if table.dropped.height else None
        )
        self._rows = rows = table.frame if rows is None else self._spelled(rows)
        features = [name for one in study.of_all_targets for name in one.features]
        features += [name for final in appraiser.finals.values() for name in final.columns]
        # A candidate's label or price does not make it another test.
        telling = {*design.vary, *design.fixed, *derivation(study, features, ())[1]}
        self._names = [name for name in appraiser.inputs if name in telling and name in rows.columns]
        axes = {name: axis for name, axis in appraiser.space.axes.items() if name in telling}
        self.space = replace(appraiser.space, axes=axes or appraiser.space.axes)
        """It measures how far apart two tests are."""
        self._waiting = np.ones(rows.height, dtype=bool)
        for target in targets or appraiser.finals:
            measured = [name for name in derivation(study, [target], ())[1] if name in rows.columns]
            self._waiting &= np.any([values_of(rows, name).is_null() for name in measured], axis=0)

    def repeats(self, designs: pl.DataFrame, space: Space) -> np.ndarray:
        """Marks the designs that equal a row, to the digits of `space`."""

        def keys(frame: pl.DataFrame) -> pl.Series:
            columns: list[pl.Series] = []
            for name in self._names:
                column, axis = values_of(frame, name), space.axes.get(name)
                if values_of(self._rows, name).dtype.is_numeric():
                    column = column.cast(pl.Float64, strict=False)
                    if axis and axis.decimals is not None and not axis.whole:
                        column = pl.Series(numbers(column).round(axis.decimals), nan_to_null=True)
                    column = column.round_sig_figs(12) + 0.0
                columns.append(as_labels(column).alias(str(len(columns))))
            return pl.DataFrame(columns).hash_rows()

        if not self._names:
            return np.zeros(designs.height, dtype=bool)
        return keys(designs).is_in(keys(self._rows).implode()).to_numpy()

    def tested(self, like: pl.DataFrame) -> pl.DataFrame:
        """The study's rows that the question allows, with the columns of `like`."""
        return self._allowed(self._appraiser.tested.frame, like)

    def waiting(self, like: pl.DataFrame) -> pl.DataFrame:
        """The same for rows that have none of the results which the question reads."""
        return self._allowed(self._rows.filter(self._waiting), like).tail(_MOST_WAITING)

    def _allowed(self, rows: pl.DataFrame, like: pl.DataFrame) -> pl.DataFrame:
        inside = np.ones(rows.height, dtype=bool)
        for name in self._names:
            column = values_of(rows, name)
            axis, fixed = self.space.axes.get(name), self.space.fixed.get(name)
            if axis and axis.ordered:
                low, high = axis.low, axis.high
            elif not axis and column.dtype.is_numeric() and name not in self._appraiser.categorical:
                low = high = float(fixed or 0)
            else:
                inside &= (
                    as_labels(column)
                    .is_in(as_labels(values_of(like, name)).implode())
                    .fill_null(False)
                    .to_numpy()
                )
                continue
            leeway = _LEEWAY * (high - low or abs(low))
            inside &= (numbers(column) >= low - leeway) & (numbers(column) <= high + leeway)
        rows = rows.filter(inside)
        columns = [
            rows.get_column(name).cast(pl.Float64 if kind.is_numeric() else kind, strict=False)
            if name in rows.columns
            else pl.Series(name, [None] * rows.height, kind)
            for name, kind in like.schema.items()
        ]
        return pl.DataFrame(columns)

    def _spelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        table = self._appraiser.tested
        return rows.with_columns(
            respelled(values_of(rows, name), values_of(table.frame, name)).alias(name)
            for name in rows.columns
            if name in table.spellings
        )
