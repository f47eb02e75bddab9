"""Shapley values read from a model's trees or coefficients, where that is exact in the target's units."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import BaseDecisionTree

from specc.columns import values_of
from specc.errors import UserError
from specc.estimators.preprocessing.imputer import LEARNED
from specc.estimators.preprocessing.preparation import Preparation
from specc.prediction.final_model import prepared_in
from specc.program.raw_inputs import RawInputs

_TREES = (
    BaseDecisionTree,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
_BOOSTERS = ("HistGradientBoostingRegressor", "LGBMRegressor", "CatBoostRegressor", "XGBRegressor")
"""By name, as their libraries may be missing. Boosted classifiers add up log-odds, not probabilities."""
_MOST_NODES = 2**15 - 1
"""shap numbers the nodes of a tree in 16 bits."""

ByColumn = Callable[[np.ndarray], np.ndarray]
"""From an estimator's own matrix to the values of its columns."""


def by_structure(
    model: Any, inputs: RawInputs, background: pl.DataFrame
) -> Callable[[pl.DataFrame], np.ndarray] | None:
    """What gives the values of rows of inputs, with NaN for a row that it cannot explain."""
    model = prepared_in(model)
    # The trees or coefficients of a correcting model give only a part of its prediction.
    if model is None or model.corrects:
        return None
    steps, fitted = model.preparation_, model.estimator_
    linear = type(fitted).__module__.startswith("sklearn.linear_model") and hasattr(fitted, "coef_")
    if steps.transformers or not (_has_trees(fitted) or (linear and not model.classifies)):
        return None
    # Trees let an input's columns interact, so the sum of their values would not be the input's own.
    owners = _owners(steps, inputs)
    if owners is None or (not linear and len(set(owners)) < len(owners)):
        return None
    features = inputs.with_features(background)[0]
    reference = steps.inputs(features)
    scale = 1.0 if model.classifies else _target_scale(steps, fitted.predict(reference))
    if scale is None or _filled_from_others(steps, features).any():
        return None
    explain = _from_coefficients(fitted, reference) if linear else _from_trees(fitted, reference)
    if explain is None:
        return None

    def values(rows: pl.DataFrame) -> np.ndarray:
        features = inputs.with_features(rows)[0]
        found = scale * explain(steps.inputs(features)).reshape(len(rows), len(owners), -1)
        if model.classifies:
            # The estimator has the classes in the spec's order, and predictions have them sorted.
            found = found[..., np.argsort(steps.classes)]
        found[_filled_from_others(steps, features)] = np.nan
        return np.stack([found[:, owners == name].sum(axis=1) for name in inputs.names], axis=1)

    return values


def _has_trees(fitted: Any) -> bool:
    if not isinstance(fitted, _TREES):
        return type(fitted).__name__ in _BOOSTERS
    trees = np.ravel(getattr(fitted, "estimators_", [fitted]))
    return all(tree.tree_.node_count <= _MOST_NODES for tree in trees)


def _owners(preparation: Preparation, inputs: RawInputs) -> np.ndarray | None:
    """The input behind each of the estimator's columns, or None if one of them has several."""
    behind = {name: {name} for name in inputs.names}
    for step in inputs.steps:
        behind[step.name] = set().union(*(behind[name] for name in step.columns))
    owners = [behind.get(name, ()) for name in preparation.encoder.owners]
    return np.array([min(one) for one in owners]) if all(len(one) == 1 for one in owners) else None


def _target_scale(preparation: Preparation, outputs: np.ndarray) -> float | None:
    """The target's units for one of the estimator's, if its normalization is linear."""
    raw = np.linspace(float(outputs.min()), float(outputs.max()), 9)
    in_units = preparation.unscaled(raw)
    if not np.ptp(in_units):
        return None
    scale = float(np.ptp(in_units) / np.ptp(raw))
    return scale if np.ptp(in_units - scale * raw) <= 1e-9 * np.ptp(in_units) else None


def _filled_from_others(preparation: Preparation, rows: pl.DataFrame) -> np.ndarray:
    """Marks the rows with a gap that their other features fill."""
    encoder = preparation.encoder
    if encoder.impute not in LEARNED:
        return np.zeros(len(rows), dtype=bool)
    return np.asarray(np.any([values_of(rows, name).is_null() for name in encoder.features], axis=0))


def _from_coefficients(fitted: Any, reference: np.ndarray) -> ByColumn:
    return lambda matrix: (matrix - reference.mean(axis=0)) * np.ravel(fitted.coef_)


def _from_trees(fitted: Any, reference: np.ndarray) -> ByColumn | None:
    if find_spec("shap") is None:
        raise UserError('Explaining trees needs the package shap. Run `pip install "specc[shap]"`.')
    shap = import_module("shap")
    try:
        explainer = shap.TreeExplainer(fitted, reference, feature_perturbation="interventional")
    except Exception:
        # shap cannot read some trees, such as CatBoost's that are not symmetric.
        return None
    if explainer.model.values.shape[1] > _MOST_NODES:
        return None
    return lambda matrix: explainer.shap_values(matrix, check_additivity=False)
