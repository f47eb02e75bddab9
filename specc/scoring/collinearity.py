"""Variance inflation factors."""

import numpy as np


def inflation_factors(X: np.ndarray) -> np.ndarray:
    """1 / (1 - R2) of each column on the others: infinite if they determine it, and NaN if it is constant."""
    factors = np.full(X.shape[1], np.nan)
    varies = np.ptp(X, axis=0) > 0
    if varies.any():
        centred = X[:, varies] - X[:, varies].mean(axis=0)
        _, singular, directions = np.linalg.svd(
            centred / np.linalg.norm(centred, axis=0), full_matrices=False
        )
        spanned = singular > 1e-8 * singular[0]
        shares = directions[spanned] ** 2
        # A column that lies partly outside the span of the rows is a combination of the others.
        determined = shares.sum(axis=0) < 1 - 1e-8
        factors[varies] = np.where(determined, np.inf, singular[spanned] ** -2.0 @ shares)
    return factors
