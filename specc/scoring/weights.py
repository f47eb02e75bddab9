"""How often each row counts. Metrics sum their rows through these, and so can all be bootstrapped."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import rankdata

MOST_PAIRS = 50_000
MOST_CELLS = 2**22


class Weights:
    """Every row counts once."""

    def count(self, rows: int) -> Any:
        return rows

    def sum(self, values: np.ndarray) -> Any:
        return values.sum()

    def mean(self, values: np.ndarray) -> Any:
        return self.sum(values) / self.count(len(values))

    def squares(self, values: np.ndarray) -> Any:
        """The sum of squares about the mean, which is exactly 0 for equal values."""
        centred = values - values.mean()
        total = self.sum(centred**2)
        squares = total - self.sum(centred) ** 2 / self.count(len(values))
        return np.where(squares > 1e-12 * total, squares, 0.0)

    def max(self, values: np.ndarray) -> Any:
        return values.max()

    def median(self, values: np.ndarray) -> Any:
        return np.median(values)

    def tally(self, codes: np.ndarray, size: int, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The rows with each code, along the last axis."""
        return np.bincount(codes[among], minlength=size)

    def ahead(self, scores: np.ndarray, own: np.ndarray) -> Any:
        """The share of pairs of an `own` row and another in which the first scores more. A tie is half."""
        count = own.sum()
        return (rankdata(scores)[own].sum() - count * (count + 1) / 2) / (count * (len(own) - count))


ONCE = Weights()


class Drawn(Weights):
    """Row i counts `times[groups[i], r]` times in replicate r. Results have a leading axis of replicates."""

    def __init__(self, times: np.ndarray, groups: np.ndarray) -> None:
        present, self._groups = np.unique(groups, return_inverse=True)
        self._times = times[present]

    @cached_property
    def share(self) -> np.ndarray:
        """How often these rows' groups were drawn, on average."""
        return self._times.mean(axis=0)

    @cached_property
    def _count(self) -> np.ndarray:
        return np.bincount(self._groups) @ self._times

    def count(self, rows: int) -> np.ndarray:
        return self._count

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._groups, values) @ self._times

    def max(self, values: np.ndarray) -> np.ndarray:
        largest = np.full(len(self._times), -np.inf)
        np.maximum.at(largest, self._groups, values)
        order = np.argsort(-largest)
        return largest[order][(self._times > 0)[order].argmax(axis=0)]

    def median(self, values: np.ndarray) -> np.ndarray:
        order = np.argsort(values)
        medians = []
        for times in np.array_split(self._times, 1 + len(values) * len(self._count) // MOST_CELLS, axis=1):
            passed = times[self._groups[order]].cumsum(axis=0)
            half = passed[-1] / 2
            middle = [(passed >= half).argmax(axis=0), (passed > half).argmax(axis=0)]
            medians.append(values[order][np.array(middle)].mean(axis=0))
        return np.where(self.sum(np.isnan(values)) > 0, np.nan, np.concatenate(medians))

    def tally(self, codes: np.ndarray, size: int, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        cells = np.bincount(self._groups[among] * size + codes[among], minlength=len(self._times) * size)
        return (cells.reshape(-1, size).T.astype(float) @ self._times).T

    def ahead(self, scores: np.ndarray, own: np.ndarray) -> np.ndarray:
        owns, others = self.sum(own), self.sum(~own)
        if own.sum() * (~own).sum() <= MOST_PAIRS:
            wins = (np.sign(scores[own, None] - scores[~own]) + 1) / 2
            beaten = wins @ self._times[self._groups[~own]]
            return np.einsum("ir,ir->r", beaten, self._times[self._groups[own]]) / (owns * others)
        # Among so many pairs, the effects of the two sides' weights all but add up (Hájek's projection).
        below = rankdata(scores)
        for side in (own, ~own):
            below[side] = (below[side] - rankdata(scores[side])) / (~side).sum()
        return self.sum(below * own) / owns + self.sum((1 - below) * ~own) / others - below[own].mean()
