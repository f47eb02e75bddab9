"""From all the designs that a search tried to a few that one can read and weigh out."""

import numpy as np
import polars as pl
from moocore import hv_contributions, hypervolume, is_nondominated

from specc.prediction.designs.appraisal import Appraisal, Appraiser

_BEST = 5
_APART = 0.25
"""The least distance between two of the best designs, in shares of the ranges."""
_MOST_ON_FRONT = 80
_HELD = 0.995
"""The share of its hypervolume that a front keeps when it is thinned."""
_MOST_WEIGHED = 1500
_DIGITS = (2, 3, 4, 5, 7)
_ROUNDINGS = 2000
"""How many round designs are tried at each number of digits, for all designs together."""
_MOST_STEPS, _MOST_SHIFT = 30, 0.015
"""How far rounding may move an input: in its last digit, and as a share of its range."""
_LOSS = 1e-3
"""The share of a goal's value, or of its extent if that is less, that rounding may cost."""


def chosen(appraiser: Appraiser, tried: Appraisal, random: np.random.Generator) -> pl.DataFrame:
    """The inputs of the best designs or of the front, in the order of the first goal."""
    found = tried.take(np.flatnonzero(tried.feasible))
    searched, several = appraiser.space.every() is None, found.costs.shape[1] > 1
    if several:
        best = found.take(_front(found.costs, thin=searched))
        loss = _LOSS * np.ptp(best.costs, axis=0)
    else:
        best = found.take(_unlike(appraiser, found, _APART + 2 * _MOST_SHIFT if searched else 0))
        loss = _LOSS * np.minimum(np.abs(best.costs[0]), np.ptp(found.costs))
        if not isinstance(next(iter(appraiser.design.goals.values())), str):
            # The cost of a number to come near is about 0, and so is no measure.
            loss = _LOSS * np.ptp(found.costs, axis=0) / 10
    if searched:
        best = _rounded(appraiser, best, loss, random)
        if not several:
            best = best.take(_unlike(appraiser, best, _APART))
    order = np.lexsort(best.costs.T[::-1])
    if several:
        order = order[is_nondominated(best.costs[order], keep_weakly=not searched)]
    return appraiser.inputs_of(best.frame[order]).unique(maintain_order=True)


def _unlike(appraiser: Appraiser, found: Appraisal, apart: float) -> np.ndarray:
    """The best design, then the best that is visibly another, and so on."""
    left = np.argsort(found.costs[:, 0], kind="stable")
    picked: list[int] = []
    while len(left) and len(picked) < _BEST:
        picked.append(left[0])
        left = left[1:][appraiser.space.distances(found.frame[left[:1]], found.frame[left[1:]])[0] > apart]
    return np.array(picked)


def _front(costs: np.ndarray, thin: bool) -> np.ndarray:
    """The positions of a front of readable size. The best design for each goal is always among them."""
    front = np.flatnonzero(is_nondominated(costs))
    if len(front) <= (2 if thin else _MOST_ON_FRONT):
        return front
    points = costs[front] - costs[front].min(axis=0)
    points /= np.where(points.any(axis=0), points.max(axis=0), 1)
    goals, ends = points.shape[1], np.unique(points.argmin(axis=0))
    # Hypervolumes are slow beyond three goals. There the front is only spread evenly.
    kept = _spread(points, ends, _MOST_WEIGHED if goals == 2 else 400 if goals == 3 else _MOST_ON_FRONT)
    if goals <= 3:
        corner = np.full(goals, 1.1)
        spare = (1 - _HELD) * hypervolume(points[kept], ref=corner) if thin else -1
        while len(kept) > len(ends):
            shares = hv_contributions(points[kept], ref=corner)[len(ends) :]
            spare -= shares.min()
            if spare < 0 and len(kept) <= _MOST_ON_FRONT:
                break
            kept = np.delete(kept, len(ends) + shares.argmin())
    return front[kept]


def _spread(points: np.ndarray, first: np.ndarray, count: int) -> np.ndarray:
    """After the `first`, each is the point that is farthest from those before it."""
    kept, gaps = [], np.full(len(points), np.inf)
    for turn in range(min(len(points), max(count, len(first)))):
        kept.append(first[turn] if turn < len(first) else gaps.argmax())
        gaps = np.minimum(gaps, ((points - points[kept[-1]]) ** 2).sum(axis=1))
    return np.array(kept)


def _rounded(
    appraiser: Appraiser, best: Appraisal, loss: np.ndarray, random: np.random.Generator
) -> Appraisal:
    """Each design with as few digits as meet the conditions and cost no more than `loss`.

    The best designs lie on the edge of a condition, so the nearest round numbers often fail it. Several of
    those around a design are tried.
    """
    done = []
    for digits in _DIGITS:
        space, count = appraiser.space.rounded(digits), best.frame.height
        steps = [
            0 if axis.count else axis.coarseness / (axis.high - axis.low) for axis in space.axes.values()
        ]
        reach, tries = np.minimum(_MOST_STEPS * np.array(steps), _MOST_SHIFT), _ROUNDINGS // count
        shifts = random.uniform(-1, 1, (count, tries, len(steps))) * reach
        shifts *= np.linspace(0, 1, tries)[:, None] ** 2
        codes = (space.coded(best.frame)[:, None] + shifts).reshape(-1, len(steps))
        near = appraiser.appraise(space.decoded(codes))
        worse = near.costs - np.repeat(best.costs, tries, axis=0)
        fits = near.feasible & (worse <= loss).all(axis=1)
        harm = np.where(fits, (worse / np.where(loss > 0, loss, 1)).sum(axis=1), np.inf).reshape(count, -1)
        settled = np.isfinite(harm).any(axis=1)
        done.append(near.take((np.arange(count) * tries + harm.argmin(axis=1))[settled]))
        best = best.take(np.flatnonzero(~settled))
        if settled.all():
            break
    return Appraisal.pooled([*done, best])
