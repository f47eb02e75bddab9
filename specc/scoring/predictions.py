"""A model's predictions for some rows, alone and beside the actual values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

UNPREDICTED = -1
"""Stands in `Predictions.predicted` for a row that a classifier gives no class."""


@dataclass(frozen=True, eq=False)
class Predictions:
    predicted: np.ndarray
    """Numbers or, for a classifier, positions in `classes`."""
    classes: Any = None
    """The labels that the classifier knows, sorted."""
    scores: Any = None
    """A probability for each row and class."""
    margins: Any = None
    """The `decision_function` of a two-class model that has no probabilities of its own."""
    bounds: Any = None
    """Each row's prediction interval, if one was made. The axes are row, end and, for curves, point."""

    def take(self, index: np.ndarray) -> "Predictions":
        others = (None if part is None else part[index] for part in (self.scores, self.margins, self.bounds))
        return Predictions(self.predicted[index], self.classes, *others)

    def interval(self) -> np.ndarray:
        """Each row's lower and upper bound, or NaN if it has none."""
        rows, *points = self.predicted.shape
        return np.full((rows, 2, *points), np.nan) if self.bounds is None else self.bounds

    def bound_columns(self) -> dict[str, np.ndarray]:
        """`lower` and `upper` as they are stored, curve after curve. Empty without an interval."""
        if self.bounds is None:
            return {}
        return {"lower": self.bounds[:, 0].ravel(), "upper": self.bounds[:, 1].ravel()}

    def over(self, classes: np.ndarray) -> "Predictions":
        """The same predictions for another list of classes. Added classes get a score of 0.

        A formula may know a class that the list lacks. The rows that it gives that class are unpredicted.
        """
        if np.array_equal(classes, self.classes):
            return self
        kept = np.isin(self.classes, classes)
        at = np.where(kept, np.searchsorted(classes, self.classes), UNPREDICTED)
        scores = np.zeros((len(self.predicted), len(classes)))
        scores[:, at[kept]] = self.scores[:, kept]
        return Predictions(np.append(at, UNPREDICTED)[self.predicted], classes, scores)

    def knowing(self, label: Any) -> "Predictions":
        """The same predictions with this class among the others. A fit's training rows may have lacked it."""
        return self.over(np.union1d(self.classes, [label]))

    def score_of(self, label: Any) -> np.ndarray:
        """Each row's score for one class."""
        return self.scores[:, self.classes == label].sum(axis=1, dtype=np.float64)

    def as_matrix(self) -> np.ndarray:
        """A column of predicted numbers, or one of probabilities for each class."""
        return self.predicted[:, None] if self.classes is None else self.scores

    def values(self) -> np.ndarray:
        """What `predict` gives: numbers, or labels with None for an unpredicted row."""
        if self.classes is None:
            return self.predicted
        if (self.predicted == UNPREDICTED).any():
            return np.array([*self.classes.tolist(), None], dtype=object)[self.predicted]
        return self.classes[self.predicted]

    def column(self) -> pl.Series:
        """The same as a column of a table: numbers, or text labels with NULL for an unpredicted row."""
        if self.classes is None:
            return pl.Series(self.predicted)
        return pl.Series([*self.classes.tolist(), None], dtype=pl.String).gather(self.predicted)

    @staticmethod
    def aligned(parts: Sequence["Predictions"]) -> Sequence["Predictions"]:
        """Gives all parts the same classes, since the training rows of one fold may lack a class."""
        first = parts[0].classes
        if first is None or all(np.array_equal(part.classes, first) for part in parts[1:]):
            return parts
        classes = reduce(np.union1d, (part.classes for part in parts))
        return [part.over(classes) for part in parts]

    @staticmethod
    def pooled(parts: Sequence["Predictions"]) -> "Predictions":
        """The parts' rows, one after another."""
        parts = Predictions.aligned(parts)
        scores = None if parts[0].scores is None else np.concatenate([part.scores for part in parts])
        bounded = any(part.bounds is not None for part in parts)
        bounds = np.concatenate([part.interval() for part in parts]) if bounded else None
        predicted = np.concatenate([part.predicted for part in parts])
        return Predictions(predicted, parts[0].classes, scores, bounds=bounds)


class PredictedRows(NamedTuple):
    """Some rows' actual values, and a model's predictions for them."""

    actual: np.ndarray
    predictions: Predictions
    fits: np.ndarray | None = None
    """For rows that were pooled, the number of the fold or split that each came from."""

    @property
    def fit_of_rows(self) -> np.ndarray:
        return np.zeros(len(self.actual), dtype=np.int64) if self.fits is None else self.fits

    def take(self, index: np.ndarray) -> "PredictedRows":
        return PredictedRows(self.actual[index], self.predictions.take(index), self.fit_of_rows[index])

    @staticmethod
    def pooled(parts: Sequence["PredictedRows"]) -> "PredictedRows":
        masked = np.ma.isMaskedArray(parts[0].actual)
        actual = (np.ma.concatenate if masked else np.concatenate)([part.actual for part in parts])
        fits = np.repeat(np.arange(len(parts)), [len(part.actual) for part in parts])
        return PredictedRows(actual, Predictions.pooled([part.predictions for part in parts]), fits)
