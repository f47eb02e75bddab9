"""Which other input makes an input's contribution differ between rows that are alike in it."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy.special import betainc

from specc.columns import codes_of, positions_by

_BAND_ROWS = 25
_MOST_BANDS = 8
_LEAST_SPREAD = 1e-3
"""Of the contribution's variance. Less than this is what a smooth curve leaves of an additive effect."""
_LEAST_SHARE = 0.1
"""Of that spread, which a partner must account for."""
_CHANCE = 0.01


def strongest_partner(
    values: pl.Series, own: pl.Series, others: Mapping[str, pl.Series], splits: pl.Series
) -> str | None:
    """Within narrow bands of the input, its values are fitted without and then with each of the others.

    No band crosses splits, since what differs between their models is no interaction.
    """
    kept = values.is_not_null() & own.is_not_null()
    y, own, split = values.filter(kept).to_numpy(), own.filter(kept), codes_of(splits.filter(kept))
    if own.dtype == pl.String:
        bands, trend = codes_of(own), np.ones((len(y), 1))
    else:
        places = _columns(own)[:, 0]
        bands = (places * np.clip(np.bincount(split)[split] // _BAND_ROWS, 1, _MOST_BANDS)).astype(int)
        x = own.to_numpy()
        trend = np.column_stack([np.vander(places, 4), (x - x.mean()) / (x.std() or 1)])
    cells = positions_by(codes_of(pl.Series(split * (bands.max() + 1) + bands)))

    def spread(columns: np.ndarray) -> tuple[float, float]:
        """The variance that is left, allowing for what any column removes, and its degrees of freedom."""
        squares = free = 0.0
        for at in cells:
            weights, _, rank, _ = np.linalg.lstsq(columns[at], y[at], rcond=1e-9)
            squares, free = squares + np.sum((y[at] - columns[at] @ weights) ** 2), free + len(at) - rank
        return squares / free if free >= _BAND_ROWS / 2 else np.inf, free

    alone, free = spread(trend)
    if not others or not _LEAST_SPREAD * y.var() < alone < np.inf:
        return None
    left = {name: spread(np.hstack([trend, _columns(one.filter(kept))])) for name, one in others.items()}
    best = min(left, key=left.__getitem__)
    rest, still_free = left[best]
    if rest > (1 - _LEAST_SHARE) * alone:
        return None
    # This is the F test. Among few rows, the best of several inputs often removes that share by chance.
    chance = betainc(still_free / 2, (free - still_free) / 2, rest * still_free / (alone * free))
    return best if chance * len(others) < _CHANCE else None


def _columns(column: pl.Series) -> np.ndarray:
    """Ranks between 0 and 1, or a 0/1 column for each category."""
    if column.dtype == pl.String:
        codes = codes_of(column)
        return np.eye(codes.max() + 1)[codes]
    return ((column.rank() - 0.5) / max(column.count(), 1)).fill_null(0.5).to_numpy()[:, None]
