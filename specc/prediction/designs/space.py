"""The designs that a question allows, and their codes: one number from 0 to 1 for each input that varies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import floor, log10, prod
from typing import Self

import numpy as np
import polars as pl

from specc.columns import as_labels, numbers, values_of
from specc.errors import UserError
from specc.program.designs import Between, Design, Setting, Total, Values, Whole

MOST_LISTED = 20_000
"""A finite space of up to this many designs is tried whole."""
_SLACK = 1e-10
"""The share of a total by which its parts may miss it, since sums of floats are not exact."""
_MOST_SWEEPS = 100


@dataclass(frozen=True, eq=False)
class Axis:
    """One input that varies. Its place is its value or, for a category, that category's position."""

    low: float
    high: float
    decimals: int | None = None
    """Places are rounded to these."""
    values: pl.Series | None = None
    """Categories, or stock sizes in rising order."""
    whole: bool = False
    ordered: bool = True

    @classmethod
    def of(cls, given: Between | Whole | Values, label: bool, known: pl.DataFrame, name: str) -> Self:
        if isinstance(given, Between):
            return cls(given.low, given.high)
        if isinstance(given, Whole):
            return cls(given.low, given.high, 0, whole=True, ordered=not label)
        values = _typed(given.values, known, name).unique(maintain_order=True)
        if not values.dtype.is_numeric():
            return cls(0, len(values) - 1, values=values, ordered=False)
        return cls(float(values.min()), float(values.max()), values=values.sort(), ordered=not label)  # type: ignore[arg-type]

    @property
    def count(self) -> int | None:
        """How many values it has; None for a range of all numbers."""
        if self.values is not None:
            return len(self.values)
        return int(self.high - self.low) + 1 if self.whole or self.low == self.high else None

    @property
    def coarseness(self) -> float:
        """Parts of a total are settled from the coarsest on, so that the finest takes up what is left."""
        if self.values is not None:
            return float(np.diff(self._stock).max(initial=0)) + 1e9
        return 0.0 if self.decimals is None else 10.0**-self.decimals

    @property
    def _stock(self) -> np.ndarray:
        assert self.values is not None
        return numbers(self.values) if self.values.dtype.is_numeric() else np.arange(len(self.values))

    def places(self, codes: np.ndarray) -> np.ndarray:
        if self.count is None:
            return self.low + codes * (self.high - self.low)
        at = np.minimum(codes * self.count, self.count - 1).astype(np.int64)
        return self.low + at if self.values is None else self._stock[at]

    def snapped(self, places: np.ndarray) -> np.ndarray:
        """The nearest places that it allows."""
        if self.values is not None:
            return self._stock[self._positions(places)]
        places = places if self.decimals is None else places.round(self.decimals) + 0.0
        return places.clip(self.low, self.high)

    def column(self, places: np.ndarray) -> pl.Series:
        if self.values is not None:
            return self.values.gather(self._positions(places))
        return pl.Series(places.astype(np.int64 if self.whole else np.float64))

    def codes(self, column: pl.Series) -> np.ndarray:
        """A value beyond the range has a code beyond 0 or 1. A gap or another category has NaN."""
        if self.values is not None and not self.values.dtype.is_numeric():
            labels = as_labels(self.values)
            at = numbers(as_labels(column).replace_strict(labels, range(len(labels)), default=None))
        elif self.values is not None:
            at = np.where(column.is_null(), np.nan, self._positions(numbers(column)))
        else:
            at = numbers(column) - self.low
        return at / (self.high - self.low) if self.count is None else (at + 0.5) / self.count

    def _positions(self, places: np.ndarray) -> np.ndarray:
        return np.searchsorted((self._stock[1:] + self._stock[:-1]) / 2, places)


@dataclass(frozen=True, eq=False)
class Space:
    axes: Mapping[str, Axis]
    fixed: Mapping[str, Setting]
    totals: Sequence[Total]
    known: pl.DataFrame
    """The study's rows."""
    candidates: pl.DataFrame | None = None
    """With these, the space is their rows, and its axes only measure distances."""

    @classmethod
    def of(
        cls,
        design: Design,
        known: pl.DataFrame,
        categorical: Sequence[str] = (),
        candidates: pl.DataFrame | None = None,
    ) -> Self:
        rows, vary = known, design.vary
        if candidates is not None:
            rows = candidates
            vary = {name: None for name in rows.columns if name not in design.fixed}
            vary = {name: None for name in vary if values_of(rows, name).count()}
        axes = {
            name: Axis.of(given or _as_in(rows, name, name in categorical), name in categorical, known, name)
            for name, given in vary.items()
        }
        return cls(axes, design.fixed, design.totals, known, candidates)

    @property
    def inputs(self) -> list[str]:
        return [*self.axes, *self.fixed] if self.candidates is None else self.candidates.columns

    def draw(self, count: int, random: np.random.Generator) -> pl.DataFrame:
        if self.candidates is not None:
            return self.candidates[random.permutation(self.candidates.height)[:count]]
        return self.decoded(self.drawn_codes(count, random))

    def drawn_codes(self, count: int, random: np.random.Generator) -> np.ndarray:
        """A Latin hypercube."""
        strata = random.permuted(np.tile(np.arange(count), (len(self.axes), 1)), axis=1).T
        return (strata + random.random(strata.shape)) / count

    def every(self) -> pl.DataFrame | None:
        """All its designs, if they are candidates or few enough to list."""
        if self.candidates is not None:
            return self.candidates
        counts = [axis.count or MOST_LISTED + 1 for axis in self.axes.values()]
        if (size := prod(counts)) > MOST_LISTED:
            return None
        codes = (np.indices(counts).reshape(len(counts), size).T + 0.5) / counts
        return replace(self, totals=()).decoded(codes)

    def tested(self) -> pl.DataFrame:
        """The study's rows, each moved to the nearest design of the space."""
        return self.decoded(np.nan_to_num(self.coded(self.known), nan=0.5))

    def coded(self, frame: pl.DataFrame) -> np.ndarray:
        codes = [
            axis.codes(values_of(frame, name)) if name in frame.columns else np.full(frame.height, np.nan)
            for name, axis in self.axes.items()
        ]
        return np.reshape(codes, (len(codes), frame.height)).T

    def decoded(self, codes: np.ndarray) -> pl.DataFrame:
        """The designs of these codes, moved as little as it takes to hold the totals."""
        axes = list(self.axes.values())
        places = np.empty(codes.shape)
        for at, axis in enumerate(axes):
            places[:, at] = axis.places(codes[:, at].clip(0, 1))
        free = np.ones(len(axes), dtype=bool)
        moved = True
        for at in sorted(range(len(axes)), key=lambda at: -axes[at].coarseness):
            if moved:
                self._balance(places, free)
            snapped = axes[at].snapped(places[:, at])
            moved = bool((snapped != places[:, at]).any())
            places[:, at], free[at] = snapped, False
        columns = {name: axis.column(places[:, at]) for at, (name, axis) in enumerate(self.axes.items())}
        for name, value in self.fixed.items():
            columns[name] = _typed([value], self.known, name).new_from_index(0, len(codes))
        return pl.DataFrame(columns)

    def rounded(self, digits: int) -> Self:
        """The space whose numbers have about `10 ** digits` steps across each range."""
        axes = {
            name: axis if axis.count else replace(axis, decimals=digits - floor(log10(axis.high - axis.low)))
            for name, axis in self.axes.items()
        }
        return replace(self, axes=axes)

    def distances(self, these: pl.DataFrame, those: pl.DataFrame) -> np.ndarray:
        """Between each pair of designs, in shares of the ranges. Another category counts as 1."""
        squares = np.zeros((these.height, those.height))
        for axis, ours, theirs in zip(
            self.axes.values(), self.coded(these).T, self.coded(those).T, strict=True
        ):
            gaps = ours[:, None] - theirs
            squares += np.nan_to_num(gaps**2, nan=1) if axis.ordered else gaps != 0
        return np.sqrt(squares)

    def _balance(self, places: np.ndarray, free: np.ndarray) -> None:
        """Moves the free parts until the totals hold. Totals that share a part take turns."""
        low, high = np.reshape([(axis.low, axis.high) for axis in self.axes.values()], (-1, 2)).T
        for _ in range(_MOST_SWEEPS):
            before = places.copy()
            for total in self.totals:
                parts = np.isin(list(self.axes), total.of)
                amount = total.amount - sum(float(self.fixed.get(name, 0)) for name in total.of)
                for _ in range(parts.sum()):
                    # Each pass either settles a row or takes one more of its parts to a bound.
                    lack = (amount - places[:, parts].sum(axis=1))[:, None]
                    shares = np.where(lack > 0, places < high, places > low) * (parts & free) * (high - low)
                    if not (shares * (np.abs(lack) > 1e-14 * abs(amount))).any():
                        break
                    shares = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
                    np.clip(places + lack * shares, low, high, out=places)
            if len(self.totals) < 2 or np.allclose(before, places, rtol=1e-14, atol=0):
                break


def missed_by(total: Total, frame: pl.DataFrame) -> np.ndarray:
    """How far each design's parts are from the total; 0 if only by the rounding of floats."""
    parts = np.array([numbers(values_of(frame, name)) for name in total.of])
    miss = np.abs(parts.sum(axis=0) - total.amount)
    return np.where(miss <= _SLACK * np.abs(parts).sum(axis=0), 0.0, miss)


def _typed(values: Sequence[Setting], known: pl.DataFrame, name: str) -> pl.Series:
    """Generated code gives a date as text."""
    column, kind = pl.Series(list(values), strict=False), known.schema.get(name)
    if column.dtype == pl.String and kind is not None and kind.is_temporal():
        return column.str.to_datetime().cast(kind)
    return column


def _as_in(rows: pl.DataFrame, name: str, label: bool) -> Between | Whole | Values:
    """What an input may be, going by these rows."""
    if name not in rows.columns or (column := values_of(rows, name).drop_nulls()).is_empty():
        raise UserError(f"`{name}` has no values in the study's rows. Give it a range under `vary`.")
    if label or not column.dtype.is_numeric():
        return Values(column.unique().sort().to_list())
    values = numbers(column)
    if (values == values.round()).all():
        return Whole(int(values.min()), int(values.max()))
    return Between(float(values.min()), float(values.max()))
