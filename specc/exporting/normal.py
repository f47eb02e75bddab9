"""The normal distribution and its inverse, for traced values up to 8 standard deviations from the mean."""

import numpy as np
from scipy.special import ndtr

from specc.exporting.operations import interp, take, where
from specc.exporting.vector import Vector

_STEPS, _END = 16, 8
_GRID = np.arange(-_END * _STEPS, _END * _STEPS + 1) / _STEPS


def normal_share(x: Vector, less: Vector | float = 0.0) -> Vector:
    """`ndtr(x) - less`: the value at the nearest point of a grid, and the density's integral from there.

    Subtracting first keeps the digits of a small difference.
    """
    x = x.clip(-_END, _END)
    nearest = np.rint(x * _STEPS)
    half = (x - nearest / _STEPS) / 2
    nodes, weights = np.polynomial.legendre.leggauss(4)
    area = sum(weight * _density(x - half * (1 - node)) for node, weight in zip(nodes, weights, strict=True))
    return take(ndtr(_GRID), nearest + _END * _STEPS) - less + half * area


def normal_quantile(share: Vector) -> Vector:
    """`ndtri`, by Newton's method in the lower tail, where shares have all their digits."""
    lower = where(share > 0.5, 1 - share, share)
    x = interp(lower, ndtr(_GRID), _GRID)
    for _ in range(3):
        x = x - normal_share(x, less=lower) / _density(x)
    return where(share > 0.5, -x, x)


def _density(x: Vector) -> Vector:
    return np.exp(x * x / -2) / np.sqrt(2 * np.pi)
