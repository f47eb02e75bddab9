"""From each row's record to its curve on the grid, and the `curve_` columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from specc.data.curves.envelope import Side, envelope, monotonic
from specc.data.curves.landmarks import SECANT, Floats, Landmarks, directions, from_origin, landmarks
from specc.data.curves.records import Record, read_records
from specc.data.expressions.checks import parse
from specc.data.expressions.engine import evaluate
from specc.data.inputs import Contents
from specc.data.source import CURVE_COLUMNS, Curve
from specc.errors import SettingError, UserError, blaming_setting
from specc.notes import Note

MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class Curves:
    """A line of `y` per row, on the grid `x`. Its first `measured` points are not extended."""

    x: np.ndarray
    y: np.ndarray
    measured: np.ndarray

    def of_rows(self, keep: np.ndarray) -> "Curves":
        return Curves(self.x, self.y[keep], self.measured[keep])


@dataclass(frozen=True, eq=False)
class CurveColumns:
    """Curves and `curve_` columns for all rows. Both are missing where `found` is false."""

    found: pl.Series
    curves: Curves
    columns: pl.DataFrame
    inputs: dict[str, Contents]
    notes: list[Note]


def traced(curve: Curve, frame: pl.DataFrame, row_ids: pl.Series, base: Path) -> CurveColumns:
    records = read_records(curve, frame, row_ids, base)
    steps = grid(curve.to, curve.points)
    values = np.full((frame.height, len(steps)), np.nan)
    landmarks = np.full((frame.height, len(CURVE_COLUMNS)), np.nan)
    measured = np.zeros(frame.height, dtype=np.int64)
    causes = {row: record.cause for row, record in enumerate(records.by_row) if record.points is None}
    gaps, late = {}, {}
    for row, (x, y) in _coordinates(curve, records.by_row, frame).items():
        known = np.isfinite(x) & np.isfinite(y)
        if known.sum() < 2:
            causes[row] = (
                "it has one point" if len(x) == 1 else "x or y is missing at all points, or all but one"
            )
            continue
        try:
            values[row], measured[row], marks = processed(
                x[known], y[known], curve.envelope, steps, curve.floor
            )
        except ValueError as error:
            causes[row] = str(error).rstrip(".")
            continue
        landmarks[row] = [getattr(marks, name.removeprefix("curve_")) for name in CURVE_COLUMNS]
        if not known.all():
            gaps[row] = f"{len(x) - known.sum()} of {len(x)}"
        first = x[known].argmin()
        if x[known][first] > steps[0] and abs(y[known][first]) > SECANT * abs(marks.peak_y):
            late[row] = f"({x[known][first]:g}, {y[known][first]:g})"

    def listed(about: dict[int, str]) -> str:
        lines = [f"row_id {row_ids[row]}, {records.by_row[row].file}: {about[row]}" for row in sorted(about)]
        more = f"; and {len(lines) - MOST_NAMED} more" if len(lines) > MOST_NAMED else ""
        return "; ".join(lines[:MOST_NAMED]) + more

    if len(causes) == frame.height:
        raise SettingError(
            ("curve", curve.place),
            f"No row has a record that can serve. The first is {listed({0: causes[0]})}.",
        )
    notes = list(records.notes)
    if causes:
        notes.append(Note("no_curve", "has_curve", f"{len(causes)} row(s) have no curve: {listed(causes)}."))
    if gaps:
        message = f"Points whose x or y is missing or not finite are left out: {listed(gaps)}."
        notes.append(Note("missing_points", "curve", message))
    if late:
        message = (
            f"{len(late)} record(s) start after the grid does, and far from y = 0: {listed(late)}. "
            "A line from (0, 0) fills the gap. If that is wrong, add their points at x = 0, or shift `x`."
        )
        notes.append(Note("late_start", "curve", message))
    columns = pl.DataFrame(landmarks, list(CURVE_COLUMNS), orient="row").fill_nan(None)
    found = pl.Series([row not in causes for row in range(frame.height)])
    return CurveColumns(found, Curves(steps, values, measured), columns, records.inputs, notes)


def _coordinates(
    curve: Curve, records: Sequence[Record], frame: pl.DataFrame
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """x and y by row. The records are stacked, since a query per record would cost more than reading it."""
    parts = {row: record.points for row, record in enumerate(records) if record.points is not None}
    if not parts:
        return {}
    sizes = [points.height for points in parts.values()]
    points, owners = pl.concat(parts.values(), how="vertical_relaxed"), np.repeat(list(parts), sizes)
    axes = []
    for key, text in curve.expressions.items():
        with blaming_setting("curve", key):
            of_row = [name for name in parse(text).columns if name in frame and name not in points]
            values = evaluate(text, points.hstack([frame.get_column(name).gather(owners) for name in of_row]))
            if not values.dtype.is_numeric():
                raise UserError(f"`{text}` must give a number for each point.")
        axes.append(np.split(values.cast(pl.Float64).to_numpy(), np.cumsum(sizes)[:-1]))
    return {row: (x, y) for row, x, y in zip(parts, *axes, strict=True)}


def grid(to: float, points: int) -> Floats:
    """Even steps up to `to`, without 0."""
    return np.linspace(0, to, points + 1)[1:]


def _resampled(x: Floats, y: Floats, grid: Floats, floor: float | None) -> tuple[Floats, int]:
    """The values on the grid of a curve whose x increases, and how many grid points the curve reaches.

    Past its end it follows the line from its peak through its last point, down to `floor` times the peak.
    """
    # A record that ends on the last grid point may miss it by a rounding error.
    measured = int(np.searchsorted(grid, x[-1] * (1 + 1e-9), side="right"))
    values = np.interp(grid, x, y)
    if measured == len(grid):
        return values, measured
    if -x[0] > x[-1]:
        raise ValueError(
            f"the record runs to x = {x[0]:g}, and the grid goes up from 0; "
            "give `x` a minus sign, or write it as `abs(...)`"
        )
    if measured == 0:
        raise ValueError(f"the record ends at x = {x[-1]:g}, before the grid's first point, {grid[0]:g}")
    if floor is None:
        raise ValueError(
            f"the record ends at x = {x[-1]:g}, before the grid's end, {grid[-1]:g}; "
            "shorten the grid, or set `extend` to continue short records"
        )
    sign = directions(y)
    y = sign * y
    top = y.argmax()
    if y[-1] < y[top]:
        slope = (y[-1] - y[top]) / (x[-1] - x[top])
        lowest = min(floor * y[top], y[-1])
        values[measured:] = sign * np.maximum(y[-1] + slope * (grid[measured:] - x[-1]), lowest)
    return values, measured


def processed(
    x: ArrayLike, y: ArrayLike, side: Side | None, grid: Floats, floor: float | None
) -> tuple[Floats, int, Landmarks]:
    """The record's values on the grid, how many of them were measured, and its landmarks.

    The landmarks come from the record cut at the grid's end, never from extended points.
    """
    x, y = from_origin(*(monotonic(x, y) if side is None else envelope(x, y, side)))
    values, measured = _resampled(x, y, grid, floor)
    end = min(grid[-1], x[-1])
    cut = np.append(x[x < end], end)
    return values, measured, landmarks(cut, np.interp(cut, x, y))
