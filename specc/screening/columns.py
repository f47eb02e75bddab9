"""Columns that are not what a feature should be: copies of the target, ids, and groups."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from specc.columns import numbers, values_of

LEAST_ROWS = 20
"""With fewer, chance alone gives every one of these signs."""
MOST_ROWS = 5000
"""A sample of this size tells as much as the whole."""
COPY_CORRELATION = 0.99

_ID_WORDS = {"id", "no", "nr", "index", "idx", "serial", "row", "specimen", "sample", "name", "label"}
_GROUP_WORDS = {
    *("source", "author", "authors", "researcher", "reference", "ref", "references", "paper", "study"),
    *("publication", "doi", "lab", "laboratory", "mix", "batch", "series", "campaign", "group", "site"),
    *("subject", "patient", "programme", "program"),
}


def sample_of(frame: pl.DataFrame) -> pl.DataFrame:
    return (
        frame if frame.height <= MOST_ROWS else frame[np.linspace(0, frame.height - 1, MOST_ROWS).astype(int)]
    )


def ranks(values: np.ndarray) -> np.ndarray:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[inverse]


def copies_of_target(frame: pl.DataFrame, names: Sequence[str], target: str, classes: bool) -> list[str]:
    """Those that rise or fall with the target almost exactly or, for classes, never mix them up."""
    frame = sample_of(frame)
    y = _codes(values_of(frame, target)) if classes else numbers(values_of(frame, target))
    found = []
    for name in names:
        column = values_of(frame, name)
        text = column.dtype == pl.String
        x = _codes(column) if text else numbers(column)
        both = ~np.isnan(x) & ~np.isnan(y)
        x, own = x[both], y[both]
        if len(x) < LEAST_ROWS or np.ptp(x) == 0 or np.ptp(own) == 0 or (text and not classes):
            continue
        if classes:
            values, labels = len(np.unique(x)), len(np.unique(own))
            decides = len(np.unique(x + 1j * own)) == values
            if text:
                copies = decides and values <= 2 * labels
            else:
                copies = decides and int(np.count_nonzero(np.diff(own[np.argsort(x)]))) < labels
            # A class of a few rows falls at one end of some column by chance.
            copies = copies and int(np.sort(np.unique(own, return_counts=True)[1])[-2]) >= 5
        else:
            copies = abs(np.corrcoef(ranks(x), ranks(own))[0, 1]) >= COPY_CORRELATION
        if copies:
            found.append(name)
    return found


def looks_like_id(frame: pl.DataFrame, name: str) -> bool:
    """Text that hardly repeats, or distinct whole numbers that count the rows or are called an id."""
    column = values_of(frame, name)
    if column.count() < LEAST_ROWS or not (column.dtype == pl.String or column.dtype.is_integer()):
        return False
    distinct = column.drop_nulls().n_unique()
    if column.dtype == pl.String:
        return distinct >= 0.8 * column.count()
    values = column.drop_nulls().to_numpy()
    if distinct < len(values):
        # A numbering that slips or starts again is still one, if its name says so.
        return bool(_words(name) & _ID_WORDS and (np.diff(values) == 1).mean() > 0.5)
    counting = (np.diff(values) == 1).mean() > 0.5 or np.ptp(values) + 1 == len(values)
    return bool(counting or _words(name) & _ID_WORDS)


def likely_groups(frame: pl.DataFrame, target: str) -> list[str]:
    """Columns that seem to say where rows come from, the likeliest first.

    The name is one sign. The other is text with many values, whose rows are alike in their numbers.
    """
    frame = sample_of(frame)
    measured = [name for name, kind in frame.schema.items() if kind.is_numeric() and name != target][:30]
    scored = []
    for name, kind in frame.schema.items():
        named = bool(_words(name) & _GROUP_WORDS)
        # A number is a group only by a name such as `mix` or `Ref. No`, and not by `mix temperature`.
        coded = kind.is_integer() and named and _words(name) <= _GROUP_WORDS | _ID_WORDS | {"number", "code"}
        if name == target or not (kind == pl.String or coded):
            continue
        column = values_of(frame, name)
        distinct = column.n_unique()
        if frame.height < LEAST_ROWS or column.count() < 0.8 * frame.height or distinct > frame.height * 0.6:
            continue
        likeness = _likeness(frame, [other for other in measured if other != name], _codes(column))
        if (named and distinct >= 5) or (distinct >= 10 and likeness > 0.35):
            scored.append((named, distinct >= 10, likeness, name))
    return [name for *_, name in sorted(scored, key=lambda entry: entry[:3], reverse=True)]


def _likeness(frame: pl.DataFrame, names: Sequence[str], codes: np.ndarray) -> float:
    """The mean share of the columns' variance, in ranks, that lies between groups, beyond chance."""
    shares = []
    for name in names:
        values = numbers(values_of(frame, name))
        known = ~np.isnan(values) & ~np.isnan(codes)
        _, group, sizes = np.unique(codes[known], return_inverse=True, return_counts=True)
        ranked = ranks(values[known])
        if len(ranked) > len(sizes) and ranked.var() > 0:
            within = ((ranked - (np.bincount(group, ranked) / sizes)[group]) ** 2).sum() / (
                len(ranked) - len(sizes)
            )
            shares.append(1 - within / ranked.var(ddof=1))
    return float(np.mean(shares)) if shares else 0.0


def _codes(column: pl.Series) -> np.ndarray:
    return numbers(column.rank("dense"))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
