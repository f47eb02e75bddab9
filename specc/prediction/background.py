"""The few training rows that stand for all of them in Shapley values."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from specc.columns import codes_of, numbers

BACKGROUND_ROWS = 50
MOST_CANDIDATES = 2000
MOST_CATEGORIES = 20
_QUANTILES = np.arange(1, 8) / 8
_PREDICTION_WEIGHT = 4
_PASSES = 10


def background_of(
    rows: pl.DataFrame, predict: Callable[[pl.DataFrame], np.ndarray], random: np.random.Generator
) -> pl.DataFrame:
    """A balanced sample: its mean prediction, and each input's mean and spread, are close to those of all."""
    if len(rows) <= BACKGROUND_ROWS:
        return rows
    candidates = random.permutation(len(rows))[:MOST_CANDIDATES]
    predicted = (_PREDICTION_WEIGHT * _standard(one) for one in predict(rows).T)
    terms = np.column_stack([term[candidates] for term in chain(predicted, *map(_terms, rows))])
    return rows[np.sort(candidates[_balanced(terms)])]


def _standard(values: np.ndarray) -> np.ndarray:
    """In standard deviations from the mean. A gap counts as the mean."""
    values = values.astype(np.float64)
    known = np.isfinite(values)
    if not known.any() or not np.ptp(values[known]):
        return np.zeros(len(values))
    return np.where(known, (values - values[known].mean()) / values[known].std(), 0)


def _terms(column: pl.Series) -> Iterator[np.ndarray]:
    """Quantities with a mean of 0 over all rows, which should have that mean in the sample too."""
    if (column.dtype.is_numeric() or column.dtype.is_temporal()) and column.count():
        values = numbers(column)
        yield _standard(values)
        marks = [np.isnan(values), *(values <= cut for cut in np.nanquantile(values, _QUANTILES))]
    else:
        codes = codes_of(column.cast(pl.String))
        commonest = np.argsort(-np.bincount(codes), kind="stable")[:MOST_CATEGORIES]
        marks = [2 * (codes == code) for code in commonest]
    yield from (mark - mark.mean() for mark in marks)


def _balanced(terms: np.ndarray) -> np.ndarray:
    """From the first rows, each is swapped in turn for the one that brings the terms' sums closest to 0."""
    chosen, sizes = np.arange(BACKGROUND_ROWS), (terms**2).sum(axis=1)
    for _ in range(_PASSES):
        before = chosen.copy()
        for place in range(BACKGROUND_ROWS):
            others = np.delete(chosen, place)
            # Unlike a matrix product, einsum gives the same bits with any number of threads.
            misses = sizes + 2 * np.einsum("rt,t->r", terms, terms[others].sum(axis=0))
            misses[others] = np.inf
            chosen[place] = misses.argmin()
        if (chosen == before).all():
            break
    return chosen
