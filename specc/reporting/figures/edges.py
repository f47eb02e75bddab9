"""Axes that a wild value cannot stretch. What lies beyond them is drawn on their edge, and counted."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from specc.prose import counted
from specc.reporting.figures import style

WIDEST_GAP = 5
"""A value is wild if it is this many times as far from the others as they are from each other."""
ON_WHITE: dict[str, Any] = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5}


class Reach(NamedTuple):
    """How far an axis may go."""

    low: float = -math.inf
    high: float = math.inf

    def beyond(self, values: ArrayLike) -> np.ndarray:
        numbers = np.asarray(values, dtype=float)
        return (numbers < self.low) | (numbers > self.high)

    def clip(self, values: ArrayLike) -> np.ndarray:
        return np.clip(np.asarray(values, dtype=float), self.low, self.high)


def of_bulk(values: ArrayLike) -> Reach:
    """From the middle half outwards, up to a gap that would leave the rest unreadable.

    >>> of_bulk([4, 5, 6, 16, 1e6])
    Reach(low=-inf, high=17.8)
    """
    numbers = np.asarray(values, dtype=float).ravel()
    numbers = np.sort(numbers[np.isfinite(numbers)])
    if len(numbers) < 3:
        return Reach()
    low, high = numbers[math.ceil((len(numbers) - 1) / 4)], numbers[(len(numbers) - 1) * 3 // 4]
    # Without a least spread, a few nearly equal values would make every other one wild.
    while spread := max(high - low, abs(low + high) / 8):
        near = numbers[(numbers >= low - WIDEST_GAP * spread) & (numbers <= high + WIDEST_GAP * spread)]
        if (near[0], near[-1]) == (low, high):
            below, above = float(low - 0.15 * spread), float(high + 0.15 * spread)
            return Reach(below if numbers[0] < low else -math.inf, above if numbers[-1] > high else math.inf)
        low, high = near[0], near[-1]
    return Reach()


def of_scores(values: np.ndarray, ends: np.ndarray) -> Reach:
    """For rows of scores, with the interval of each row's first. A wild score's interval counts for nothing.

    >>> of_scores(np.array([[4], [5], [6], [90]]), np.array([[3, 5], [4, 6], [5, 13], [7, 500]]))
    Reach(low=-inf, high=14.5)
    """
    wild = of_bulk(values).beyond(values)
    kept = np.r_[values[~wild], ends[~wild[:, 0]].ravel() if ends.size else []]
    if not (kept := kept[np.isfinite(kept) & ~of_bulk(kept).beyond(kept)]).size:
        return Reach()
    low, high = around(kept, 0.15)
    every = np.r_[values.ravel(), ends.ravel()]
    return Reach(
        float(low) if (every < low).any() else -math.inf, float(high) if (every > high).any() else math.inf
    )


def intervals(axes: Axes, reach: Reach, places: np.ndarray, ends: np.ndarray, colour: str) -> None:
    """In a chart of rows. One that the edge cuts ends in an arrowhead."""
    axes.hlines(places, *reach.clip(ends).T, color=colour, linewidth=1)
    for edge, head in ((reach.low, "<"), (reach.high, ">")):
        if (cut := (ends[:, 0] < edge) & (edge < ends[:, 1])).any():
            axes.scatter(np.full(cut.sum(), edge), places[cut], color=colour, marker=head, s=12, linewidth=0)


def around(measured: ArrayLike, share: float, log: bool = False) -> Reach:
    """The range of the measured values, and that share of it more on each side."""
    low, high = np.nanmin(np.asarray(measured, dtype=float)), np.nanmax(np.asarray(measured, dtype=float))
    if log:
        return Reach(low / (high / low) ** share, high * (high / low) ** share)
    return Reach(low - share * (high - low), high + share * (high - low)) if high > low else Reach()


def crosses(axes: Axes, x: ArrayLike, y: ArrayLike, colour: str = "black") -> None:
    """At points that were moved to the edge."""
    if np.size(x):
        axes.scatter(x, y, color=colour, marker="x", s=12, linewidth=0.8, zorder=4)


def line(axes: Axes, reach: Reach, x: ArrayLike, y: ArrayLike, **look: Any) -> None:
    """A line that runs along the edge, in crosses of its colour, wherever it is beyond it."""
    axes.plot(x, reach.clip(y), **look)
    if (far := reach.beyond(y)).any():
        crosses(axes, np.asarray(x)[far], reach.clip(y)[far], look["color"])


def write_values(axes: Axes, reach: Reach, rows: ArrayLike, values: ArrayLike) -> None:
    """In a chart of rows, each value that is beyond the x axis is written beside its marker on the edge."""
    places, numbers = np.asarray(rows), np.asarray(values, dtype=float)
    for edge, far, side in ((reach.low, numbers < reach.low, 1), (reach.high, numbers > reach.high, -1)):
        for row in np.unique(places[far].round()):
            own = far & (places.round() == row)
            text = ", ".join(map(style.number, numbers[own]))
            look: dict[str, Any] = {"ha": "left" if side > 0 else "right", "va": "center", "size": 6.5}
            text = f"← {text}" if side > 0 else f"{text} →"
            axes.annotate(
                text,
                (edge, places[own].mean()),
                (4 * side, 0),
                textcoords="offset points",
                bbox=ON_WHITE | {"alpha": 1},
                zorder=2.5,
                **look,
            )


def crossed(count: int, noun: str) -> str:
    """A sentence for the caption."""
    return f" Crosses at the edge stand for {counted(count, noun)} beyond the axes." if count else ""


def cut(reach: Reach, ends: np.ndarray) -> str:
    """The same for `intervals`."""
    count = int(reach.beyond(ends).any(axis=1).sum())
    return f" Not shown in full: {counted(count, 'interval')} beyond the axis." if count else ""


def written(reach: Reach, values: ArrayLike) -> str:
    """The same for `write_values`."""
    count = int(reach.beyond(values).sum())
    return f" Written at the edge, with an arrow: {counted(count, 'score')} beyond the axis." if count else ""
