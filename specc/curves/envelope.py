"""From a record, cyclic or not, to one y for each x."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from specc.curves.records import Curve, Floats, checked

Side = Literal["mean", "positive", "negative"]

# An excursion that passes the last counted one by less than this share repeats it: no rig stops twice at one x.
REPEAT = 0.08
# Within this share of an excursion's reach, y may already be unloading while x still creeps on.
TIP = 0.05
# Shares of the record's largest |x| and |y|. An excursion below either is the instruments' noise.
NOISE_X = 0.005
NOISE_Y = 0.02


def envelope(x: ArrayLike, y: ArrayLike, side: Side) -> Curve:
    """The backbone of cyclic loops, in the first quadrant, from (0, 0), with x strictly increasing."""
    x, y = checked(x, y)
    signs = {"mean": (1, -1), "positive": (1,), "negative": (-1,)}[side]
    loaded = [branch for sign in signs if len((branch := _backbone(sign * x, sign * y))[0]) > 1]
    if not loaded:
        where = "either direction" if side == "mean" else f"the {side} direction"
        raise ValueError(f"the record is never loaded in {where}; an envelope needs x and y of the same sign")
    return _mean(*loaded) if len(loaded) == 2 else loaded[0]


def monotonic(x: ArrayLike, y: ArrayLike) -> Curve:
    """A record without loops, sorted by x, with the mean of y where x repeats."""
    x, y = checked(x, y)
    levels, level, counts = np.unique(x, return_inverse=True, return_counts=True)
    return levels, np.bincount(level, weights=y) / counts


def _backbone(x: Floats, y: Floats) -> Curve:
    """The envelope of the excursions to positive x."""
    xs, ys = [np.zeros(1)], [np.zeros(1)]
    reach = 0.0
    for u, v in _excursions(x, y):
        if u[-1] <= reach * (1 + REPEAT):
            continue
        u, v = u[u > reach], v[u > reach]
        # Reloading runs below the backbone. It is back on it where a line from the last tip touches it.
        back = np.argmax((v - ys[-1][-1]) / (u - xs[-1][-1])) if reach else 0
        tip = back + _tip(u[back:], v[back:])
        xs.append(u[back : tip + 1])
        ys.append(v[back : tip + 1])
        reach = u[-1]
    return np.concatenate(xs), np.maximum(np.concatenate(ys), 0)


def _excursions(x: Floats, y: Floats) -> list[Curve]:
    """Each unbroken run of points that go farther than any before; unloading breaks a run."""
    farthest = np.maximum.accumulate(np.maximum(x, 0))
    new = np.flatnonzero(x > np.concatenate(([0.0], farthest[:-1])))
    least_x, least_y = NOISE_X * np.abs(x).max(), NOISE_Y * np.abs(y).max()
    retreats = np.cumsum(x < farthest - np.maximum(REPEAT * farthest, least_x))
    runs = np.split(new, np.flatnonzero(np.diff(retreats[new])) + 1)
    return [(x[run], y[run]) for run in runs if len(run) and x[run[-1]] > least_x and y[run].max() > least_y]


def _tip(x: Floats, y: Floats) -> int:
    """Where an excursion turns: its outer corner."""
    return int(np.argmax(np.where(x >= x[-1] * (1 - TIP), x / x[-1] + y / np.abs(y).max(), -np.inf)))


def _mean(first: Curve, second: Curve) -> Curve:
    """The mean of two directions, passing gradually into the one that goes farther."""
    short, long = sorted((first, second), key=lambda branch: branch[0][-1])
    shared = short[0][-1]
    x = np.union1d(short[0], long[0])
    both = np.minimum(x, shared)
    gap = np.interp(both, *short) - np.interp(both, *long)
    return x, np.maximum(np.interp(x, *long) + gap / 2 * np.clip(2 - x / shared, 0, 1), 0)
