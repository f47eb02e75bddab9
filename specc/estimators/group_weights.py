"""How much each row counts when rows come in groups."""

from typing import Any

import numpy as np


def group_weights(groups: Any, rows: int) -> np.ndarray:
    """Rows of one group repeat each other in part, so together they count as the root of their number."""
    if groups is None:
        return np.ones(rows)
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.asarray(sizes[codes] ** -0.5)
