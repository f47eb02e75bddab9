"""What goes into an exported model, and what comes out of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from specc.exporting.operations import join, take, where
from specc.exporting.vector import Vector


class Columns(Protocol):
    """A row's columns by name. The module `operations` is one, whose columns are the graph's inputs."""

    def number(self, name: str) -> Vector:
        """As `specc.columns.numbers` gives it: NaN for a gap, and days since 1970 for a date."""

    def category(self, name: str, known: Iterable[str]) -> Vector:
        """The position among `known` of the text that `as_labels` gives: -1 for other text, NaN for a gap."""


class Refusal(NamedTuple):
    """`holds` is true for a row that a model cannot take."""

    reason: str
    holds: Vector


@dataclass(frozen=True, eq=False)
class TracedPredictions:
    """One row's `Predictions`, and why there may be none."""

    predicted: Vector
    """A number, a curve's points, or a position in `classes`, with -1 for no class."""
    classes: Any = None
    scores: Any = None
    margins: Any = None
    refusals: Sequence[Refusal] = ()
    """In the order in which specc meets them, so the first that holds is the one that it reports."""

    def after(self, refusals: Iterable[Refusal]) -> "TracedPredictions":
        """The same predictions, with refusals that come before their own."""
        distinct = {(one.reason, one.holds.key): one for one in (*refusals, *self.refusals)}
        return replace(self, refusals=tuple(distinct.values()))

    def blanked(self) -> "TracedPredictions":
        """With NaN in place of every number of a refused row."""
        if not self.refusals:
            return self
        refused = join(one.holds for one in self.refusals).any()
        predicted, scores, margins = (
            None if part is None else where(refused, np.nan, part)
            for part in (self.predicted, self.scores, self.margins)
        )
        assert predicted is not None
        return replace(self, predicted=predicted, scores=scores, margins=margins)

    def over(self, classes: np.ndarray) -> "TracedPredictions":
        """As `Predictions.over`."""
        if np.array_equal(classes, self.classes):
            return self
        own, wanted = self.classes.tolist(), classes.tolist()
        scores = join([self.scores, 0.0])[[own.index(one) if one in own else -1 for one in wanted]]
        moved = [-1, *(wanted.index(one) if one in wanted else -1 for one in own)]
        return TracedPredictions(take(moved, self.predicted + 1), classes, scores, refusals=self.refusals)
