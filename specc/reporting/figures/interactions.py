"""Which other input makes an input's contribution differ between rows that are alike in it."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from specc.columns import codes_of, positions_by

_BAND_ROWS = 25
_MOST_BANDS = 8
_LEAST_SPREAD = 1e-3
"""Of the contribution's variance. Less than this is what a smooth curve leaves of an additive effect."""
_LEAST_SHARE = 0.1
"""Of that spread, which a partner must account for."""


def strongest_partner(values: pl.Series, own: pl.Series, others: Mapping[str, pl.Series]) -> str | None:
    """Within narrow bands of the input, its values are fitted without and then with each of the others."""
    kept = values.is_not_null() & own.is_not_null()
    y, own = values.filter(kept).to_numpy(), own.filter(kept)
    if own.dtype == pl.String:
        bands, trend = codes_of(own), np.ones((len(y), 1))
    else:
        places = _columns(own)[:, 0]
        bands = (places * np.clip(len(y) // _BAND_ROWS, 1, _MOST_BANDS)).astype(int)
        x = own.to_numpy()
        trend = np.column_stack([np.vander(places, 4), (x - x.mean()) / (x.std() or 1)])

    def spread(columns: np.ndarray) -> float:
        """The variance that is left, allowing for what any column would remove by chance."""
        squares = free = 0.0
        for at in positions_by(bands):
            weights, _, rank, _ = np.linalg.lstsq(columns[at], y[at], rcond=1e-9)
            squares, free = squares + np.sum((y[at] - columns[at] @ weights) ** 2), free + len(at) - rank
        return squares / free if free >= _BAND_ROWS / 2 else np.inf

    alone = spread(trend)
    if not _LEAST_SPREAD * y.var() < alone < np.inf:
        return None
    left = {name: spread(np.hstack([trend, _columns(one.filter(kept))])) for name, one in others.items()}
    best = min(left, key=left.__getitem__, default=None)
    return best if best is not None and left[best] <= (1 - _LEAST_SHARE) * alone else None


def _columns(column: pl.Series) -> np.ndarray:
    """Ranks between 0 and 1, or a 0/1 column for each category."""
    if column.dtype == pl.String:
        codes = codes_of(column)
        return np.eye(codes.max() + 1)[codes]
    return ((column.rank() - 0.5) / max(column.count(), 1)).fill_null(0.5).to_numpy()[:, None]
