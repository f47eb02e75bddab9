"""Kinds of chart that several families share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from specc.reporting.figures.style import BLUE, COLUMN, PAGE, fitted, legend, mark, single

MOST_ROWS = 30
MOST_NUMBERED_CELLS = 420


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}"


def rows_of(labels: Sequence[str], name: str, pitch: float = 4) -> tuple[Figure, Axes]:
    """A chart with a row for each label, from the top down, and `name` under it."""
    wide = max(map(len, labels)) > 26
    texts = [fitted(label, 56 if wide else 26) for label in labels]
    pitch = max(pitch, 6.5) if any("\n" in text for text in texts) else pitch
    figure, axes = single(PAGE if wide else COLUMN, 15 + pitch * max(len(labels), 3))
    axes.set_yticks(range(len(labels)), texts)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.set_xlabel(fitted(name, 34))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.grid(axis="x")
    return figure, axes


def bars(labels: Sequence[str], values: pl.Series, name: str, spread: pl.Series | None = None) -> Figure:
    """Each bar ends in its value, or in a whisker if there is a spread."""
    figure, axes = rows_of(labels, name)
    whiskers = spread.fill_null(0).to_numpy() if spread is not None and spread.count() else None
    drawn = axes.barh(
        range(len(labels)), values.fill_null(0), 0.65, xerr=whiskers, color=BLUE, error_kw={"linewidth": 0.8}
    )
    if whiskers is None:
        texts = ["undefined" if value is None else number(value) for value in values]
        axes.bar_label(drawn, texts, padding=2, bbox={"color": "white", "pad": 0})
        axes.margins(x=0.25)
    axes.axvline(0, color="black", linewidth=0.6)
    return figure


def dots(frame: pl.DataFrame, series: dict[str, str], name: str, joined: bool = False) -> Figure:
    """A row per model, with a marker for each column in `series`, which gives its name in the legend."""
    figure, axes = rows_of(frame["model"].to_list(), name)
    places = np.arange(frame.height)
    if joined:
        first, second = (frame[column].to_numpy() for column in series)
        axes.hlines(places, first, second, color="#bbbbbb", linewidth=1, zorder=1)
    entries: list[tuple[Artist, str]] = [
        (axes.plot(frame[column].to_numpy(), places, linestyle="none", zorder=3, **mark(at))[0], label)
        for at, (column, label) in enumerate(series.items())
        if frame[column].count()
    ]
    legend(figure, entries)
    return figure


def heat_map(
    axes: Axes,
    shades: np.ndarray,
    across: Sequence[str],
    down: Sequence[str],
    texts: Sequence[Sequence[str]],
    room: int,
    **colours: Any,
) -> QuadMesh:
    """`room` is how many letters fit side by side under the map; more than that are turned."""
    rows, columns = shades.shape
    mesh = axes.pcolormesh(np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5, shades, **colours)
    turned = (max(map(len, across)) + 1) * columns > room
    turn: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if turned else {}
    axes.set_xticks(range(columns), [fitted(label, 22) for label in across], **turn)
    axes.set_yticks(range(rows), [fitted(label, 22) for label in down])
    axes.set_ylim(rows - 0.5, -0.5)
    axes.spines[:].set_visible(False)
    cells = np.argwhere(np.isfinite(shades))
    longest = max((len(texts[row][column]) for row, column in cells), default=0)
    if len(cells) <= MOST_NUMBERED_CELLS and longest * columns <= room * 1.15:
        lightness = mesh.to_rgba(shades)[..., :3] @ [0.3, 0.59, 0.11]
        for row, column in cells:
            ink = "black" if lightness[row, column] > 0.5 else "white"
            text = texts[row][column]
            axes.text(column, row, text, ha="center", va="center", color=ink, size=6, in_layout=False)
    return mesh


def log_if_wide(axes: Axes, values: np.ndarray) -> None:
    """A log scale up the side for positive values that span orders of size."""
    values = values[np.isfinite(values)]
    if len(values) and values.min() > 0 and values.max() > 100 * values.min():
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(numticks=6))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.yaxis.set_minor_locator(NullLocator())
