"""The rows on which a page compares itself with specc before it shows a number."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from specc.columns import values_of
from specc.prediction.calculator.answers import ExportedModel
from specc.prediction.calculator.contents import Expected, Input
from specc.prediction.new_rows import new_rows
from specc.prediction.predictions import predict_rows

TESTED_ROWS = 4
"""How many tested rows are carried as they are, the start row among them."""
RELATIVE, OF_SPREAD = 1e-5, 1e-4
"""The error that passes. It leaves room for models that add in single precision, and in another order."""
_NUDGE, _NUDGES = 1e-9, 8
_FEW_VALUES = 10
_CLOSE_SCORES = 1e-3


class SelfCheck:
    """Tested rows, rows a little off them, and rows with a gap, a new category or a value out of range."""

    def __init__(self, frame: pl.DataFrame, inputs: Sequence[Input], start: int) -> None:
        random = np.random.RandomState(0)
        self._smooth = [one.name for one in inputs if _is_smooth(one, values_of(frame, one.name))]
        self._listed = [one.name for one in inputs if one.categories is not None]
        others = random.choice(frame.height, 2 * TESTED_ROWS - 1)
        positions = [start, *others, start, start, start]
        columns = {one.name: values_of(frame, one.name).gather(positions) for one in inputs}
        gap, novel, beyond = range(len(positions) - 3, len(positions))
        for one in inputs:
            if one.name in self._smooth and one.range:
                values = columns[one.name].cast(pl.Float64).to_numpy().copy()
                values[TESTED_ROWS:] *= random.uniform(0.97, 1.03, len(positions) - TESTED_ROWS)
                if one.name == self._smooth[-1]:
                    values[beyond] = 2.1 * one.range[1] - 1.1 * one.range[0]
                columns[one.name] = pl.Series(values, nan_to_null=True)
        for one in inputs[:1]:
            columns[one.name] = columns[one.name].scatter(gap, None)
        for one in [one for one in inputs if one.type == "text"][:1]:
            columns[one.name] = columns[one.name].scatter(novel, "an untested category")
        self.rows = pl.DataFrame(columns)
        nudges = random.uniform(-_NUDGE, _NUDGE, (_NUDGES // 2, len(self._smooth), len(positions)))
        self._with_nudged = pl.concat([self.rows, *map(self._nudged, [*nudges, *-nudges])])

    def expected(self, model: ExportedModel, threads: int) -> Iterator[Expected]:
        """What specc predicts. An answer that a nudge of the inputs changes is left out.

        Such a row lies on a step of the model, where the last bit of a logarithm decides.
        """
        if self.rows.is_empty():
            return
        rows, final = self._with_nudged, model.final
        table = new_rows(final.loaded, final.columns, rows).table
        predicted = predict_rows(final, table, model.level, threads)
        found = _by_output(model, predicted.columns, rows.height)
        spread = 1.0 if final.loaded.study.task.has_classes else float(np.std(final.loaded.rows.y))
        for part, values in found.items():
            if (output := model.output(part)) not in model.outputs:
                continue
            absolute = 0 if part == "in_domain" else OF_SPREAD * spread
            own, *nudged = np.split(values, 1 + _NUDGES)
            steady = np.isclose(nudged, own, RELATIVE / 10, absolute / 10).all(axis=(0, 2))
            steady &= self._answerable(model)
            if part == "predicted" and "scores" in found:
                steady &= _is_clear(model, found["scores"][: len(own)])
            kept = [row if keep else None for row, keep in zip(own.tolist(), steady, strict=True)]
            yield Expected(output, kept, RELATIVE, absolute)

    def _answerable(self, model: ExportedModel) -> np.ndarray:
        """The graph holds no text, so it refuses a new category in a function of text, as specc does not."""
        rows = np.ones(self.rows.height, dtype=bool)
        if any("this page cannot" in reason for reason, _ in model.traced.faults):
            for name in self._listed:
                known = values_of(model.final.loaded.table.frame, name).implode()
                rows &= values_of(self.rows, name).is_in(known).fill_null(True).to_numpy()
        return rows

    def _nudged(self, shares: np.ndarray) -> pl.DataFrame:
        moved = zip(self._smooth, 1 + shares, strict=True)
        return self.rows.with_columns((values_of(self.rows, name) * by).alias(name) for name, by in moved)


def _is_smooth(field: Input, column: pl.Series) -> bool:
    """A few whole numbers may be codes, which an expression tests for equality."""
    if field.range is None or not column.dtype.is_numeric():
        return False
    return not field.whole or column.n_unique() > _FEW_VALUES


def _by_output(model: ExportedModel, columns: pl.DataFrame, rows: int) -> Mapping[str, np.ndarray]:
    """The columns of `predict` as the graph gives them, with NaN where there is no prediction."""
    found = {"in_domain": columns["in_domain"].cast(pl.Float64).to_numpy().reshape(rows, -1)[:, :1]}
    study = model.final.loaded.study
    if not study.task.has_classes:
        parts = ("predicted", "lower", "upper")
        return found | {part: columns[part].to_numpy().reshape(rows, -1) for part in parts}
    places = {label: place for place, label in enumerate(study.classes)}
    return found | {
        "predicted": np.array([[places.get(label, np.nan)] for label in columns["predicted"]], dtype=float),
        "scores": np.column_stack([columns[f"score_{label}"].to_numpy() for label in study.classes]),
    }


def _is_clear(model: ExportedModel, scores: np.ndarray) -> np.ndarray:
    """Marks the rows whose class does not hang on the rounding of their scores."""
    if threshold := model.threshold:
        return np.asarray(np.abs(scores[:, threshold.positive] - threshold.value) > _CLOSE_SCORES)
    return np.asarray(np.ptp(np.sort(scores)[:, -2:], axis=1) > _CLOSE_SCORES)
