"""Rows that are too alike to lie on both sides of a split."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from specc.columns import numbers, values_of
from specc.screening.columns import LEAST_ROWS, MOST_ROWS

TOLERANCE = 0.01
_NEIGHBOURS = 40
_MOST_COLUMNS = 40
_MOST_SEARCHED = 50_000


def near_twins(frame: pl.DataFrame, names: Sequence[str], groups: np.ndarray) -> np.ndarray:
    """Pairs of positions, in different groups, that agree to 1% in all these columns.

    In a crowded table some do by chance, but then far more agree to 3%. Those are not reported.
    """
    frame, groups = frame[:_MOST_SEARCHED], groups[:_MOST_SEARCHED]
    points = np.column_stack([_in_percent(values_of(frame, name)) for name in names[:_MOST_COLUMNS]])
    asked = np.arange(min(len(points), MOST_ROWS))
    distances, others = KDTree(points).query(
        points[asked], _NEIGHBOURS, p=np.inf, distance_upper_bound=3 * TOLERANCE
    )
    within = np.isfinite(distances)
    apart = within & (groups[np.minimum(others, len(groups) - 1)] != groups[asked, None])
    row, place = np.nonzero(apart & (distances <= TOLERANCE))
    few = len(np.unique(row)) < max(4, 0.02 * len(asked))
    if few or len(row) < 0.5 * apart.sum() or within[:, -1].mean() > 0.5:
        return np.empty((0, 2), dtype=int)
    return np.column_stack([row, others[row, place]])


def _in_percent(column: pl.Series) -> np.ndarray:
    """A scale on which a step of 0.01 is 1% of the value or, for values as close as years, of their range."""
    if not column.dtype.is_numeric():
        return np.nan_to_num(numbers(column.rank("dense")))
    values = numbers(column)
    if np.isnan(values).all():
        return np.zeros(len(values))
    span = (np.nanmax(values) - np.nanmin(values)) or 1.0
    scaled = values / span if span < abs(np.nanmedian(values)) else np.arcsinh(values / (1e-6 * span))
    return np.nan_to_num(scaled, nan=-1e3)


def lone_difference(
    frame: pl.DataFrame, features: Sequence[str], groups: np.ndarray
) -> tuple[str, int] | None:
    """The feature in which most rows differ, and in no other, from a row of another group; and how many do.

    Specimens of one mix tested at several ages are such rows. It is no sign where the other columns repeat as
    often when each is shuffled, nor in a full grid of cases, where it is true of several features.
    """
    if not 3 <= len(features) <= _MOST_COLUMNS or frame.height < LEAST_ROWS:
        return None
    frame, groups = frame[:_MOST_SEARCHED], groups[:_MOST_SEARCHED]
    random = np.random.RandomState(0)
    codes = np.column_stack(
        [np.unique(_in_percent(values_of(frame, name)), return_inverse=True)[1] for name in features]
    )
    marks = random.randint(2**62, size=codes.shape, dtype=np.int64)
    hashed = np.take_along_axis(marks, codes, axis=0)
    shuffled = np.column_stack([random.permutation(column) for column in hashed.T])
    totals, shuffled_totals = hashed.sum(axis=1), shuffled.sum(axis=1)
    found = []
    for at, name in enumerate(features):
        _, first, family = np.unique(totals - hashed[:, at], return_index=True, return_inverse=True)
        differs = (codes[:, at] != codes[first[family], at]) & (groups != groups[first[family]])
        if (count := int(np.isin(family, family[differs]).sum())) >= 0.3 * frame.height:
            by_chance = len(np.unique(shuffled_totals - shuffled[:, at]))
            found.append((count, name, 10 <= len(first) < 0.7 * by_chance))
    grid = sum(count > 0.95 * frame.height for count, _, _ in found) > 1
    return next(
        ((name, count) for count, name, telling in sorted(found, reverse=True) if telling and not grid), None
    )
