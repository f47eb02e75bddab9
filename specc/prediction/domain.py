"""Whether new rows are like those that a model learned from.

Each test is set from the training groups themselves, so that few ordinary new rows fail any of them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from specc.columns import numbers, values_of
from specc.estimators.preprocessing.imputer import Imputer
from specc.prediction.relations import Relation, relations_in, spreads
from specc.prose import quoted

_OUTSIDE = 0.02
"""The share of ordinary new rows that may lie beyond a range, over all features."""
_NOVEL = 0.05
"""The share that may have a new category or a new gap."""
_TAIL = 5
"""How many of a column's extreme groups show how its values thin out."""
_MOST_KNOWN = 20_000
_MOST_SPACED = 1000
_MOST_RELATED = 2000
_MOST_PAIRS = 1 << 21

Fault = tuple[str, np.ndarray]
"""A reason, and the rows that it holds for."""


@dataclass(frozen=True)
class Range:
    """Of one column of numbers."""

    low: float
    high: float
    """The least and the most that are in domain."""
    learned: str
    """The training rows' own range, in words."""
    median: float
    unit: float
    """About a standard deviation. Distances are measured in it."""


@dataclass(frozen=True, eq=False)
class Domain:
    ranges: Mapping[str, Range]
    categories: Mapping[str, Sequence[Any]]
    complete: Sequence[str]
    """The columns in which a gap is out of domain."""
    closed: Sequence[str]
    """The columns in which a new category is."""
    relations: Sequence[Relation]
    """Their columns are positions in `ranges`."""
    known: np.ndarray
    """The training rows as `_points` gives them, shuffled so that the first few cover most of the domain."""
    radius: float
    imputer: Imputer | None = None
    """Places a row that has gaps. Without it, the medians do."""

    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        """The same reasons in the same order, whatever the rows."""
        values, codes = _values(frame, list(self.ranges)), _codes(frame, self.categories)
        for name in self.complete:
            yield f"`{name}` is missing", values_of(frame, name).is_null().to_numpy()
        for name, column in zip(self.categories, codes.T, strict=True):
            if name in self.closed:
                yield f"`{name}` is a new category", column == len(self.categories[name])
        inside = np.ones(len(frame), dtype=bool)
        for (name, ends), column in zip(self.ranges.items(), values.T, strict=True):
            outside = (column < ends.low) | (column > ends.high)
            inside &= ~outside
            yield f"`{name}` is outside {ends.learned}", outside
        if not self.known.size:
            return
        points = _points(values, codes, self.ranges, self.imputer)
        yield "far from every training row", self._far(points, np.flatnonzero(inside))
        names = list(self.ranges)
        for relation in self.relations:
            broken = relation.broken(values)
            if broken.any():
                # A training row is in domain even if it is the exception to a relation.
                broken[broken] = ~_hashes(points[broken]).is_in(self._known_hashes.implode()).to_numpy()
            related = quoted(names[at] for at in sorted(relation.columns))
            yield f"{related} break a relation that the training rows keep", broken

    def excess(self, frame: pl.DataFrame) -> np.ndarray:
        """About how many standard deviations each row lies outside, which shows a search the way in."""
        values, codes = _values(frame, list(self.ranges)), _codes(frame, self.categories)
        parts = [np.zeros(len(frame)), *(relation.excess(values) for relation in self.relations)]
        for ends, column in zip(self.ranges.values(), values.T, strict=True):
            if np.isfinite(ends.unit):
                parts.append(np.maximum(ends.low - column, column - ends.high) / ends.unit)
        if self.known.size:
            points = _points(values, codes, self.ranges, self.imputer)
            distances = _nearest(points, self.known[:_MOST_RELATED], len(self.ranges), 1)[1]
            parts.append(distances[:, 0] - self.radius)
        return np.fmax(parts, 0).sum(axis=0)

    @cached_property
    def _known_hashes(self) -> pl.Series:
        return _hashes(self.known)

    def _far(self, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Marks those of the positions `rows` that have no training row within the radius."""
        start = 0
        while len(rows) and start < len(self.known):
            # Most rows soon find a neighbour, so the steps start small.
            step = max(32, min(start, _MOST_PAIRS // len(rows)))
            squares = _squared_distances(points[rows], self.known[start : start + step], len(self.ranges))
            rows, start = rows[squares.min(axis=1) > self.radius**2], start + step
        return np.isin(np.arange(len(points)), rows)


def learn_domain(
    frame: pl.DataFrame,
    features: Sequence[str],
    categorical: Sequence[str],
    groups: np.ndarray,
    impute: str = "median",
) -> Domain:
    """A row with gaps is placed where `impute` puts it. With `none`, that is among its nearest rows."""
    groups = np.unique(groups, return_inverse=True)[1]
    limits = learn_limits(frame, features, categorical, groups)
    ranges = limits.ranges
    values, codes = _values(frame, list(ranges)), _codes(frame, limits.categories)
    drawn = np.random.RandomState(0).permutation(frame.height)
    related = drawn[:_MOST_RELATED]
    relations = relations_in(values[related], np.unique(groups[related], return_inverse=True)[1])
    imputer = None
    if impute != "median":
        table = _table(values, codes)
        imputer = Imputer("knn" if impute == "none" else impute, table, range(len(ranges), table.shape[1]))
    known = _points(values, codes, ranges, imputer)[drawn]
    radius = _radius(known[:_MOST_KNOWN], len(ranges), groups[drawn[:_MOST_KNOWN]])
    return replace(limits, relations=relations, known=known, radius=radius, imputer=imputer)


def learn_limits(
    frame: pl.DataFrame,
    names: Sequence[str],
    categorical: Sequence[str],
    groups: np.ndarray,
    widest: float | None = None,
) -> Domain:
    """A domain that tests each column by itself. `widest` caps each margin, as a share of the range."""
    groups = np.unique(groups, return_inverse=True)[1]
    labelled = [name for name in names if name in categorical or frame.schema[name] == pl.String]
    categories = {name: _categories(values_of(frame, name)) for name in labelled}
    columns = {name: values_of(frame, name) for name in names if name not in categories}
    ranges = _ranges(columns, _values(frame, list(columns)), groups, widest)
    codes = dict(zip(categories, _codes(frame, categories).T, strict=True))
    complete, closed = _complete_and_closed(frame, names, codes, groups)
    return Domain(ranges, categories, complete, closed, (), np.empty(0), 0.0)


def nearest_rows(
    frame: pl.DataFrame, known: pl.DataFrame, categorical: Sequence[str], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the positions of the nearest of `known` and their distances, as a domain measures."""
    limits = learn_limits(known, known.columns, categorical, np.arange(known.height))
    ranges = limits.ranges
    ours, theirs = (
        _points(_values(rows, list(ranges)), _codes(rows, limits.categories), ranges, None)
        for rows in (frame, known)
    )
    return _nearest(ours, theirs, len(ranges), min(count, known.height))


def _nearest(
    points: np.ndarray, known: np.ndarray, numeric: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    positions, distances = [], []
    for some in np.array_split(points, 1 + len(points) * len(known) // _MOST_PAIRS):
        squares = _squared_distances(some, known, numeric)
        order = squares.argmin(axis=1)[:, None] if count == 1 else np.argsort(squares, kind="stable")
        positions.append(order[:, :count])
        distances.append(np.sqrt(np.take_along_axis(squares, positions[-1], axis=1).clip(0)))
    return np.vstack(positions), np.vstack(distances)


def reasons(faults: Sequence[Fault], rows: int) -> pl.Series:
    """Each row's reasons in one text; NULL for a row that has none."""
    found = [(reason, holds) for reason, holds in faults if holds.any()]
    if not found:
        return pl.repeat(None, rows, dtype=pl.String, eager=True)
    flags = pl.DataFrame({str(at): holds for at, (_, holds) in enumerate(found)})
    texts = [pl.when(str(at)).then(pl.lit(reason)) for at, (reason, _) in enumerate(found)]
    return flags.select(pl.concat_str(texts, separator="; ", ignore_nulls=True).replace("", None)).to_series()


def _ranges(
    columns: Mapping[str, pl.Series], values: np.ndarray, groups: np.ndarray, widest: float | None
) -> dict[str, Range]:
    """A new group is the most extreme of n + 1 once in n + 1 times, at each end of each column.

    Where that adds up to too much, the ends move out, each by as much as its tail is long.
    """
    tails = np.array([(_tail(-column, groups), _tail(column, groups)) for column in values.T])
    excess = np.count_nonzero(tails) / (groups.max() + 2) / _OUTSIDE
    # This holds for an exponential tail whose length is known from only a few spacings.
    reach = _TAIL * (max(excess, 1) ** (1 / _TAIL) - 1)
    ranges = {}
    for (name, given), column, margin, spread in zip(
        columns.items(), values.T, tails * reach, spreads(values), strict=True
    ):
        if not given.count():
            ranges[name] = Range(-np.inf, np.inf, "", 0.0, np.inf)
            continue
        least, most = np.nanmin(column), np.nanmax(column)
        if widest is not None:
            margin = np.minimum(margin, widest * (most - least))
        low, high = least - margin[0] - 1e-9 * abs(least), most + margin[1] + 1e-9 * abs(most)
        if low < least / 2 and least > 0:
            # A margin that nears 0 would admit metres for millimetres, so it is taken on the logarithms.
            low = max(low, least * np.exp(-reach * _tail(-np.log(column), groups)) * (1 - 1e-9))
        # A column that has one sign keeps it.
        low, high = max(low, 0) if least >= 0 else low, min(high, 0) if most <= 0 else high
        words = f"{least:.6g} to {most:.6g}"
        if not given.dtype.is_numeric():
            words = f"{given.min()!s} to {given.max()!s}"
        ranges[name] = Range(float(low), float(high), words, float(np.nanmedian(column)), float(spread))
    return ranges


def _tail(column: np.ndarray, groups: np.ndarray) -> float:
    """The length of the upper tail, from the spacings of the groups' largest values; 0 if it ends sharply."""
    tops = np.full(groups.max() + 1, np.nan)
    np.fmax.at(tops, groups, column)
    spacings = np.diff(np.sort(-tops[~np.isnan(tops)])[: _TAIL + 2])
    if not spacings.any() or len(np.unique(column[~np.isnan(column)][:_MOST_RELATED])) <= 2:
        return 0.0
    lengths = spacings * np.arange(1, len(spacings) + 1)
    # One outlying row must not set the length.
    lengths[0] = min(lengths[0], 3 * lengths[1:].max(initial=0) or lengths[0])
    return float(lengths.mean())


def _complete_and_closed(
    frame: pl.DataFrame, features: Sequence[str], codes: Mapping[str, np.ndarray], groups: np.ndarray
) -> tuple[list[str], list[str]]:
    """The columns in which a gap is out of domain, and those in which a new category is.

    A new group brings one about as often as a training group is alone in having one (Good and Turing). Where
    that is common, it is no fault, and validation has already counted its cost.
    """
    weights = 1 / np.bincount(groups)[groups]

    def common(rows: np.ndarray) -> bool:
        return len(np.unique(groups[rows])) > 1 and np.average(rows, weights=weights) > _NOVEL

    def in_one_group(column: np.ndarray) -> np.ndarray:
        """The rows whose category no other group has."""
        rows = pl.DataFrame({"code": column, "group": groups})
        return rows.select(pl.col("group").n_unique().over("code") == 1)["group"].to_numpy() & (column >= 0)

    gaps = {name: values_of(frame, name).is_null().to_numpy() for name in features}
    novel = np.zeros(len(groups), dtype=bool)
    for rows in gaps.values():
        if len(np.unique(groups[rows])) == 1:
            novel |= rows
    complete = [name for name, rows in gaps.items() if not rows.any()]
    if common(novel):
        complete, novel = [], np.zeros_like(novel)
    closed = []
    lone = {name: in_one_group(column) for name, column in codes.items()}
    for name in sorted(lone, key=lambda name: weights @ lone[name]):
        if not common(novel | lone[name]) or not lone[name].any():
            closed.append(name)
            novel |= lone[name]
    return complete, closed


def _radius(points: np.ndarray, numeric: int, groups: np.ndarray) -> float:
    """Somewhat more than all but the most isolated training rows are from any other group."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < 3:
        groups, sizes = np.arange(len(points)), np.ones(len(points), dtype=int)
    nearest = []
    for start in range(0, min(len(points), _MOST_SPACED), 100):
        squares = _squared_distances(points[start : start + 100], points, numeric)
        squares[groups[start : start + 100, None] == groups] = np.inf
        nearest.append(squares.min(axis=1))
    distances = np.sqrt(np.concatenate(nearest).clip(0))
    level, weights = np.clip(1 - 1.5 / len(sizes), 0.5, 0.98), 1 / sizes[groups[: len(distances)]]
    usual = np.quantile(distances, level, weights=weights, method="inverted_cdf")
    # Few groups say little of how far the next may lie. Where rows repeat, the usual distance can be 0.
    return float(max((1.15 + 8 / len(sizes)) * usual, 0.05))


def _categories(column: pl.Series) -> list[Any]:
    labels = column.cast(pl.Float64 if column.dtype.is_numeric() else pl.String)
    return labels.drop_nulls().unique().sort().to_list()


def _values(frame: pl.DataFrame, names: Sequence[str]) -> np.ndarray:
    return np.reshape([numbers(values_of(frame, name)) for name in names], (len(names), len(frame))).T


def _codes(frame: pl.DataFrame, categories: Mapping[str, Sequence[Any]]) -> np.ndarray:
    """Each category's position among the known ones, with -1 for a gap. A new one comes after them."""
    codes = np.empty((len(frame), len(categories)), dtype=np.int64)
    for at, (name, known) in enumerate(categories.items()):
        labels = pl.Series(known, dtype=None if known else pl.String)
        column = values_of(frame, name).cast(labels.dtype)
        found = column.replace_strict(labels, range(len(known)), default=len(known), return_dtype=pl.Int64)
        codes[:, at] = np.where(column.is_null(), -1, found)
    return codes


def _table(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.hstack([values, np.where(codes < 0, np.nan, codes)])


def _points(
    values: np.ndarray, codes: np.ndarray, ranges: Mapping[str, Range], imputer: Imputer | None
) -> np.ndarray:
    """The numbers, standardised and with the median for any gap that is left, then the categories' codes."""
    if imputer:
        values, codes = np.hsplit(imputer.filled(_table(values, codes)), [len(ranges)])
        codes = np.nan_to_num(codes, nan=-1)
    scaled = (values - [one.median for one in ranges.values()]) / [one.unit for one in ranges.values()]
    return np.hstack([np.nan_to_num(scaled), codes])


def _hashes(points: np.ndarray) -> pl.Series:
    """Of single precision, since a derived column's last bits may differ from those in training."""
    return pl.from_numpy(points.astype(np.float32) + np.float32(0), orient="row").hash_rows()


def _squared_distances(points: np.ndarray, others: np.ndarray, numeric: int) -> np.ndarray:
    """The first `numeric` columns are numbers. Another category adds 2, as it would if one-hot encoded."""
    ours, theirs = points[:, :numeric], others[:, :numeric]
    squares = ours @ (-2 * theirs.T)
    squares += (theirs**2).sum(axis=1)
    # An extreme outlier's squares lose digits, and must still find it near itself.
    squares += (1 - 1e-12) * (ours**2).sum(axis=1)[:, None]
    for at in range(numeric, points.shape[1]):
        squares += np.uint8(2) * (points[:, at, None] != others[:, at])
    return squares
