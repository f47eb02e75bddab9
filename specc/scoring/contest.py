"""Choosing among models by their validation folds, without flattering the one chosen."""

from collections.abc import Sequence

import numpy as np

from specc.scoring.outputs import Outputs
from specc.scoring.scorer import Scored, Scorer


class Contest:
    """`entrants[i][k]` is what entrant i predicts for fold k, whose actual values are `actual[k]`."""

    def __init__(
        self, scorer: Scorer, actual: Sequence[np.ndarray], entrants: Sequence[Sequence[Outputs]]
    ) -> None:
        self._scorer = scorer
        self._folds = [[Scored(*pair) for pair in zip(actual, folds, strict=True)] for folds in entrants]
        self.values = [[scorer(fold) for fold in folds] for folds in self._folds]

    def ranking(self, without: int | None = None) -> list[int]:
        """The entrants from best to worst, judged on every fold but one. Ties go to the earlier."""

        def loss(entrant: int) -> float:
            folds, values = self._folds[entrant], self.values[entrant]
            used = [fold for fold in range(len(folds)) if fold != without]
            return self._scorer.loss(self._scorer.over([folds[k] for k in used], [values[k] for k in used]))

        return sorted(range(len(self._folds)), key=loss)

    def held_out(self) -> list[Outputs]:
        """Each fold as predicted by the winner of the other folds."""
        folds = range(len(self._folds[0]))
        return [self._folds[self.ranking(without=fold)[0]][fold].outputs for fold in folds]
