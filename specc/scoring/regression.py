"""The regression metrics. Each gives NaN where it is undefined."""

import numpy as np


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


def rmse(actual: np.ndarray, predicted: np.ndarray) -> float:
    return np.sqrt(_squared_errors(actual, predicted).mean())


def r2(actual: np.ndarray, predicted: np.ndarray) -> float:
    if actual.min() == actual.max():
        return np.nan
    return 1 - _squared_errors(actual, predicted).sum() / ((actual - actual.mean()) ** 2).sum()


def max_error(actual: np.ndarray, predicted: np.ndarray) -> float:
    return _errors(actual, predicted).max()


def ratio_cov(actual: np.ndarray, predicted: np.ndarray) -> float:
    ratios = _ratios(actual, predicted)
    return ratios.std(ddof=1) / abs(ratios.mean()) if len(ratios) > 1 else np.nan


BY_ROW = {
    "mae": _errors,
    "mse": _squared_errors,
    "mape": _percent_errors,
    "ratio_mean": _ratios,
    "overpredicted": _above,
}
"""Metrics that are the mean of one figure per row, and so have a spread."""

OVERALL = {"rmse": rmse, "r2": r2, "max_error": max_error, "ratio_cov": ratio_cov}
