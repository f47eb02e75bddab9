"""A paired bootstrap of whole groups of test rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from specc.scoring.dealing import numbered
from specc.scoring.scorer import Scored, Scorer
from specc.scoring.weights import Drawn

LEVEL = 0.95
REPLICATES = 999
FEWEST_GROUPS = 10
MOST_BLOCKS = 1000
"""More groups than this are dealt into blocks, whose sums vary just as much and cost less to draw."""


class Interval(NamedTuple):
    low: float
    high: float


class Bootstrap:
    """`groups[s]` is the group of each test row of split s. One draw serves every split, model and metric."""

    def __init__(self, groups: Sequence[np.ndarray], seed: int) -> None:
        random = np.random.RandomState(seed)
        codes = numbered(np.concatenate(groups))
        self.size = min(int(codes.max()) + 1, MOST_BLOCKS)
        self._blocks = (random.permutation(codes.max() + 1) % self.size)[codes]
        draws = random.randint(self.size, size=(REPLICATES, self.size), dtype=np.int64)
        # The first column is the test rows as they are.
        counts = [np.ones(self.size), *(np.bincount(draw, minlength=self.size) for draw in draws)]
        self._times = np.column_stack(counts)
        ends = np.cumsum([len(split) for split in groups])
        self._splits = [Drawn(self._times, blocks) for blocks in np.split(self._blocks, ends[:-1])]

    @cached_property
    def _pooled(self) -> Drawn:
        return Drawn(self._times, self._blocks)

    def replicates(self, scorer: Scorer, splits: Sequence[Scored]) -> np.ndarray:
        """The mean over splits in each replicate or, where one is undefined, the metric of their rows pooled.

        A split weighs as much as its groups were drawn, or else one of a single group would never vary.
        """
        total, weight = np.zeros((2, 1 + REPLICATES))
        for rows, drawn in zip(splits, self._splits, strict=True):
            total += np.where(drawn.share > 0, drawn.share * scorer.weighted(rows, drawn), 0)
            weight += drawn.share
        values = total / weight
        if (undefined := np.isnan(values) | np.isnan(values[0])).any():
            values = np.where(undefined, scorer.weighted(Scored.pooled(splits), self._pooled), values)
        return np.full(REPLICATES, np.nan) if np.isnan(values[0]) else values[1:]

    def interval(self, replicates: np.ndarray) -> Interval:
        """Hesterberg's expanded percentiles: wider for few groups, as Student's t is than the normal."""
        values = np.sort(replicates[~np.isnan(replicates)])
        tail = ndtr(self._widening * stdtrit(self.size - 1, (1 - LEVEL) / 2))
        beyond = int(tail * (len(values) + 1))
        return Interval(values[beyond - 1], values[-beyond]) if beyond else Interval(np.nan, np.nan)

    def p_value(self, differences: np.ndarray) -> float:
        """Two-sided, for no difference. It is under 1 - LEVEL just when `interval` leaves out 0."""
        values = differences[~np.isnan(differences)]
        tail = (min((values <= 0).sum(), (values >= 0).sum()) + 1) / (len(values) + 1)
        p_value = 2 * stdtr(self.size - 1, ndtri(min(tail, 0.5)) / self._widening)
        return float(p_value) if len(values) else np.nan

    @property
    def _widening(self) -> float:
        return (self.size / (self.size - 1)) ** 0.5


def differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Shares of a few rows tie often, and the order of a sum must not break the tie."""
    return np.where(np.abs(first - second) <= 1e-13 * np.abs(first), 0.0, first - second)
