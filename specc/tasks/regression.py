"""Predicting a number, and its metrics. A metric is NaN or infinite where it is undefined."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from specc.catalogue.metrics import MetricEntry
from specc.columns import numbers, values_of
from specc.scoring.metrics import MeanOverRows, Metric, Overall
from specc.scoring.predictions import PredictedRows
from specc.scoring.weights import Weights
from specc.tasks.task import StoredColumns, Task, strata_of

if TYPE_CHECKING:
    from specc.data.ingest import Table


class Regression(Task):
    """In Python, `y` may have several columns. Each is scored alone and, as in scikit-learn, averaged."""

    name = "regression"

    def read(self, table: "Table", target: str) -> np.ndarray:
        return numbers(values_of(table.frame, target))

    def strata(self, y: np.ndarray) -> np.ndarray:
        if np.size(y) != len(y):
            raise ValueError("`stratify=True` needs a target of one column. Name a column of X instead.")
        return strata_of(pl.Series(np.ravel(y)))

    def _metric(self, entry: MetricEntry) -> Metric:
        if entry.needs_interval:
            return MeanOverRows(entry, OF_INTERVALS[entry.name])

        def figures(rows: PredictedRows) -> np.ndarray:
            return _mean([BY_ROW[entry.name](*column) for column in _target_columns(rows)])

        def overall(rows: PredictedRows, weights: Weights) -> Any:
            values = [OVERALL[entry.name](*column, weights) for column in _target_columns(rows)]
            return np.max(values) if OVERALL[entry.name] is max_error else _mean(values)

        return MeanOverRows(entry, figures) if entry.name in BY_ROW else Overall(entry, overall)

    def stored_rows(self, table: "Table", y: np.ndarray) -> dict[str, StoredColumns]:
        def predictions(ids: pl.Series, rows: PredictedRows) -> dict[str, Any]:
            columns = {"row_id": ids, "actual": rows.actual, "predicted": rows.predictions.predicted}
            return columns | rows.predictions.bound_columns()

        return {"predictions": predictions}


REGRESSION = Regression()


def _target_columns(rows: PredictedRows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The actual and the predicted values of each column of the target."""
    count = len(rows.actual)
    return zip(rows.actual.reshape(count, -1).T, rows.predictions.predicted.reshape(count, -1).T, strict=True)


def _mean(by_column: list[Any]) -> Any:
    return by_column[0] if len(by_column) == 1 else np.mean(by_column, axis=0)


def _errors(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.abs(actual - predicted)


def _squared_errors(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (actual - predicted) ** 2


def _percent_errors(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return 100 * np.abs((actual - predicted) / actual)


def _ratios(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return actual / predicted


def _above(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (predicted > actual).astype(float)


def _within_a_fifth(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (_errors(actual, predicted) <= 0.2 * np.abs(actual)).astype(float)


def _covered(rows: PredictedRows) -> np.ndarray:
    actual, (lower, upper) = np.asarray(rows.actual), rows.predictions.interval().swapaxes(0, 1)
    return np.where(np.isnan(lower), np.nan, (lower <= actual) & (actual <= upper))


def _widths(rows: PredictedRows) -> np.ndarray:
    lower, upper = rows.predictions.interval().swapaxes(0, 1)
    return upper - lower


def rmse(actual: np.ndarray, predicted: np.ndarray, weights: Weights) -> Any:
    return np.sqrt(weights.mean(_squared_errors(actual, predicted)))


def r2(actual: np.ndarray, predicted: np.ndarray, weights: Weights) -> Any:
    return 1 - weights.sum(_squared_errors(actual, predicted)) / weights.squares(actual)


def max_error(actual: np.ndarray, predicted: np.ndarray, weights: Weights) -> Any:
    return _errors(actual, predicted).max()


def ratio_cov(actual: np.ndarray, predicted: np.ndarray, weights: Weights) -> Any:
    ratios = _ratios(actual, predicted)
    return np.sqrt(weights.squares(ratios) / (weights.count(len(ratios)) - 1)) / abs(weights.mean(ratios))


BY_ROW = {
    "mae": _errors,
    "mse": _squared_errors,
    "mape": _percent_errors,
    "ratio_mean": _ratios,
    "overpredicted": _above,
    "a20": _within_a_fifth,
}
"""Metrics that are the mean of one figure per row, and so have a spread."""

OVERALL = {"rmse": rmse, "r2": r2, "max_error": max_error, "ratio_cov": ratio_cov}

OF_INTERVALS = {"coverage": _covered, "interval_width": _widths}
"""Means over rows too, of figures that are NaN for a row without a prediction interval."""
