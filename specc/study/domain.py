"""Whether new rows are like those that a model learned from."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from specc.columns import numbers, values_of
from specc.estimators.encoding import Encoder

_MOST_KNOWN = 20_000
_MOST_SPACED = 1000
_STEP = 128

Fault = tuple[str, np.ndarray]
"""A reason, and the rows that it holds for."""


class Domain:
    """Far means farther, in standardised features, than any training row is from all other groups."""

    def __init__(
        self, known: pl.DataFrame, features: Sequence[str], categorical: Sequence[str], groups: np.ndarray
    ) -> None:
        self._columns = {name: values_of(known, name) for name in features}
        self._categorical = {
            name for name, column in self._columns.items() if name in categorical or column.dtype == pl.String
        }
        self._encoder = Encoder(features, categorical, "standard", {}).fit(known)
        # In a random order, the first few rows cover most of the domain.
        drawn = np.random.RandomState(0).permutation(known.height)[:_MOST_KNOWN]
        self._points, groups = self._encoder.transform(known[drawn]), groups[drawn]
        squares = _squared_distances(self._points[:_MOST_SPACED], self._points)
        squares[groups[:_MOST_SPACED, None] == groups] = np.inf
        self._reach = squares.min(axis=1).max() + 1e-9

    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        for name, known in self._columns.items():
            column = values_of(frame, name)
            if not known.has_nulls():
                yield f"`{name}` is missing", column.is_null().to_numpy()
            if name in self._categorical:
                kind = pl.Float64 if known.dtype.is_numeric() else pl.String
                seen = column.cast(kind).is_in(known.cast(kind).unique().implode())
                yield f"`{name}` is a new category", ~seen.fill_null(True).to_numpy()
            elif known.count():
                values, learned = numbers(column), numbers(known)
                low, high = np.nanmin(learned), np.nanmax(learned)
                ends = (
                    f"{low:.6g} to {high:.6g}"
                    if known.dtype.is_numeric()
                    else f"{known.min()!s} to {known.max()!s}"
                )
                yield f"`{name}` is outside {ends}", (values < low) | (values > high)
        yield "far from every training row", self._far(self._encoder.transform(frame))

    def _far(self, points: np.ndarray) -> np.ndarray:
        far = np.arange(len(points))
        for start in range(0, len(self._points), _STEP):
            near = (
                _squared_distances(points[far], self._points[start : start + _STEP]).min(axis=1)
                <= self._reach
            )
            if not len(far := far[~near]):
                break
        return np.isin(np.arange(len(points)), far)


def reasons(faults: Sequence[Fault], rows: int) -> pl.Series:
    """Each row's reasons in one text; NULL for a row that has none."""
    found = [(reason, holds) for reason, holds in faults if holds.any()]
    if not found:
        return pl.repeat(None, rows, dtype=pl.String, eager=True)
    flags = pl.DataFrame({str(at): holds for at, (_, holds) in enumerate(found)})
    texts = [pl.when(str(at)).then(pl.lit(reason)) for at, (reason, _) in enumerate(found)]
    return flags.select(pl.concat_str(texts, separator="; ", ignore_nulls=True).replace("", None)).to_series()


def _squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    squares = points @ (-2 * others.T)
    squares += (others**2).sum(axis=1)
    squares += (points**2).sum(axis=1)[:, None]
    return squares
