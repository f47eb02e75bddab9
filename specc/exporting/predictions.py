"""What an exported model gives for a row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from specc.exporting.columns import TracedFault
from specc.exporting.operations import join, take, where
from specc.exporting.vector import Vector


@dataclass(frozen=True, eq=False)
class TracedPredictions:
    """One row's `Predictions`, and why there may be none."""

    predicted: Vector
    """A number, a curve's points, or a position in `classes`, with -1 for no class."""
    classes: Any = None
    scores: Any = None
    margins: Any = None
    refusals: Sequence[TracedFault] = ()
    """In the order in which specc meets them, so the first that holds is the one that it reports."""

    def after(self, refusals: Iterable[TracedFault]) -> "TracedPredictions":
        """The same predictions, with refusals that come before their own."""
        distinct = {(reason, holds.key): (reason, holds) for reason, holds in (*refusals, *self.refusals)}
        return replace(self, refusals=tuple(distinct.values()))

    def blanked(self) -> "TracedPredictions":
        """With NaN in place of every number of a refused row."""
        if not self.refusals:
            return self
        refused = join(holds for _, holds in self.refusals).any()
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
