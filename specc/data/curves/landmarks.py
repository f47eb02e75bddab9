"""The two-line idealisation of FEMA 440, and the peak and ultimate points."""

from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

SECANT = 0.6
ULTIMATE = 0.8


class Landmarks(NamedTuple):
    """The points that summarise a curve; NaN where the curve has no such point."""

    stiffness: float = nan
    yield_x: float = nan
    yield_y: float = nan
    peak_x: float = nan
    peak_y: float = nan
    ultimate_x: float = nan


def landmarks(x: ArrayLike, y: ArrayLike) -> Landmarks:
    """The landmarks of a curve whose x increases. If it starts after x = 0, (0, 0) is put in front."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    if not len(x) or not (np.isfinite(x).all() and np.isfinite(y).all()):
        return Landmarks()
    sign = float(directions(y))
    x, y = from_origin(x, sign * y)
    top = int(y.argmax())
    peak = Landmarks(peak_x=float(x[top]), peak_y=sign * float(y[top]))
    if y[top] == 0:
        return peak
    yield_x, height = _yield_point(x[: top + 1], y[: top + 1])
    yield_y, ultimate_x = sign * height, _ultimate_x(x[top:], y[top:])
    return Landmarks(yield_y / yield_x, yield_x, yield_y, peak.peak_x, peak.peak_y, ultimate_x)


def directions(curves: Floats) -> Floats:
    """-1 for each curve that reaches farther below 0 than above, as in compression, and 1 for the others."""
    return np.where(-curves.min(axis=-1) > curves.max(axis=-1), -1.0, 1.0)


def peaks(curves: Floats) -> Floats:
    """Each curve's value that lies farthest from 0."""
    return directions(curves) * np.abs(curves).max(axis=-1)


def from_origin(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The curve with (0, 0) in front, unless it has a point at or before x = 0."""
    if x[0] <= 0:
        return x, y
    return np.concatenate(([0.0], x)), np.concatenate(([0.0], y))


def _yield_point(x: Floats, y: Floats) -> tuple[float, float]:
    """The corner of two lines that end at the curve's last point, its peak, and cover the same area.

    The corner is a point of the curve divided by 0.6, and the area under the lines is linear in the corner.
    So the answer lies on one segment of the curve and is found exactly, with no iteration to diverge.
    """
    peak_x, peak_y = x[-1], y[-1]
    if x[0] < 0 or y[0] >= SECANT * peak_y:
        return nan, nan
    # As shares of the peak, two lines with their corner at (a, b) cover (1 + b - a) / 2.
    u, v = x / peak_x, y / peak_y
    bulge = np.diff(u) @ (v[1:] + v[:-1]) - 1
    if bulge <= 1e-9:
        # Straight or stiffening: nothing yields before the peak.
        return float(peak_x), float(peak_y)
    a, b = _first_crossings(u, v)
    excess = b - a - bulge
    after = int((excess >= 0).argmax())
    if excess[after] < 0:
        # No corner covers the area, so the yield strength takes its limit.
        corner = a[-1], 1.0
    elif after == 0:
        return nan, nan
    else:
        pair = slice(after - 1, after + 1)
        corner = np.interp(0, excess[pair], a[pair]), np.interp(0, excess[pair], b[pair])
    return float(min(corner[0], 1) * peak_x), float(corner[1] * peak_y)


def _first_crossings(u: Floats, v: Floats) -> tuple[Floats, Floats]:
    """The path of possible corners: where the curve first reaches each level up to 0.6, divided by 0.6."""
    end = int((v >= SECANT).argmax())
    highest = np.maximum.accumulate(v[: end + 1])
    rising = np.flatnonzero(highest[1:] > highest[:-1])
    levels = np.minimum(np.column_stack((highest[rising], highest[rising + 1])), SECANT)
    run = (u[rising + 1] - u[rising]) / (v[rising + 1] - v[rising])
    places = u[rising, None] + (levels - v[rising, None]) * run[:, None]
    return places.ravel() / SECANT, levels.ravel() / SECANT


def _ultimate_x(x: Floats, y: Floats) -> float:
    """Where a curve that starts at its peak first falls to 80% of it, or else its end."""
    level = ULTIMATE * y[0]
    after = int((y <= level).argmax())
    if after == 0:
        return float(x[-1])
    return float(x[after] - (x[after] - x[after - 1]) * (level - y[after]) / (y[after - 1] - y[after]))
