"""Predicting a curve, and its metrics. Each is taken curve by curve."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from specc.catalogue.metrics import MetricEntry
from specc.data.curves.landmarks import directions, landmarks, peaks
from specc.data.source import CURVE_COLUMNS
from specc.scoring.metrics import MeanOverRows, Metric, Overall
from specc.scoring.predictions import PredictedRows
from specc.scoring.weights import Weights
from specc.tasks.regression import OF_INTERVALS
from specc.tasks.task import StoredColumns, Task, strata_of

if TYPE_CHECKING:
    from specc.data.curves.target import Curves
    from specc.data.ingest import Table

ByCurve = Callable[[np.ndarray, np.ndarray], np.ndarray]


class CurveTask(Task):
    """Each row of `y` is one curve on an even grid. The points that extend a record are masked."""

    name = "curve"
    has_curves = True

    def read(self, table: "Table", target: str) -> np.ndarray:
        curves = _curves_of(table)
        return np.ma.MaskedArray(curves.y, np.arange(len(curves.x)) >= curves.measured[:, None])

    def columns(self, target: str) -> Sequence[str]:
        return CURVE_COLUMNS

    def summary_column(self, target: str) -> str:
        return "curve_peak_y"

    def grid(self, table: "Table") -> np.ndarray:
        return _curves_of(table).x

    def strata(self, y: np.ndarray) -> np.ndarray:
        return strata_of(pl.Series(peaks(np.asarray(y))))

    def _metric(self, entry: MetricEntry) -> Metric:
        if entry.needs_interval:
            return MeanOverRows(entry, OF_BANDS[entry.name])

        def figures(rows: PredictedRows) -> np.ndarray:
            return BY_ROW[entry.name](rows.actual, rows.predictions.predicted)

        def overall(rows: PredictedRows, weights: Weights) -> Any:
            return OVERALL[entry.name](rows.actual, rows.predictions.predicted, weights)

        return MeanOverRows(entry, figures) if entry.name in BY_ROW else Overall(entry, overall)

    def stored_rows(self, table: "Table", y: np.ndarray) -> dict[str, StoredColumns]:
        x = self.grid(table)

        def curve_points(ids: pl.Series, rows: PredictedRows) -> dict[str, Any]:
            return {
                "row_id": ids.gather(np.repeat(np.arange(len(ids)), len(x))),
                "x": np.tile(x, len(ids)),
                "actual": np.asarray(rows.actual).ravel(),
                "predicted": rows.predictions.predicted.ravel(),
                "extended": np.ma.getmaskarray(rows.actual).ravel(),
                **rows.predictions.bound_columns(),
            }

        return {"curve_points": curve_points}


CURVES = CurveTask()


def _curves_of(table: "Table") -> "Curves":
    if table.curves is None:
        raise ValueError("A study whose task is `curve` needs a `curve` that says how to read its records.")
    return table.curves


def _mse(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return ((np.asarray(actual) - predicted) ** 2).mean(axis=1)


def _rmse_measured(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    measured = ~np.ma.getmaskarray(actual)
    return np.sqrt(((np.asarray(actual) - predicted) ** 2 * measured).sum(axis=1) / measured.sum(axis=1))


def _r2(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    values = np.asarray(actual)
    return np.where(np.ptp(values, axis=1) > 0, 1 - _mse(actual, predicted) / values.var(axis=1), np.nan)


def _percent_error(landmark: str) -> ByCurve:
    """The error of one landmark. A predicted curve that lacks it is 100% off."""

    def errors(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        # The grid's step cancels in the ratio, so any even grid will do.
        x = np.arange(1.0, actual.shape[1] + 1)
        true = np.array([getattr(landmarks(x, curve), landmark) for curve in np.asarray(actual)])
        found = np.array([getattr(landmarks(x, curve), landmark) for curve in np.asarray(predicted)])
        return 100 * np.abs(np.nan_to_num(found) / true - 1)

    return errors


def _peak_error(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    signs = directions(np.asarray(actual))[:, None]
    return 100 * np.abs((signs * predicted).max(axis=1) / (signs * np.asarray(actual)).max(axis=1) - 1)


BY_ROW: dict[str, ByCurve] = {
    "rmse": lambda actual, predicted: np.sqrt(_mse(actual, predicted)),
    "rmse_measured": _rmse_measured,
    "mse": _mse,
    "r2": _r2,
    "stiffness_error": _percent_error("stiffness"),
    "peak_error": _peak_error,
    "ultimate_error": _percent_error("ultimate_x"),
}
OF_BANDS = {
    "coverage": lambda rows: OF_INTERVALS["coverage"](rows).mean(axis=1),
    "whole_coverage": lambda rows: OF_INTERVALS["coverage"](rows).min(axis=1),
    "interval_width": lambda rows: OF_INTERVALS["interval_width"](rows).mean(axis=1),
}
OVERALL = {"r2_median": lambda actual, predicted, weights: weights.median(_r2(actual, predicted))}
