"""Shapley values: how much each raw feature adds to each test prediction.

Throughout, `gains` is each row's prediction less the background's mean one, which is what its values sum to.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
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
from specc.estimators.prepared import Prepared
from specc.estimators.preprocessing.imputer import LEARNED
from specc.estimators.preprocessing.preparation import Preparation
from specc.estimators.search.search import Search
from specc.estimators.threshold import Threshold
from specc.notes import Note
from specc.study.analyses.analysis import Findings
from specc.study.analyses.probe import Explanation, Probe, as_matrix

BASE = "(base)"
BACKGROUND_ROWS = 50
EXACT_FEATURES = 6
ORDERS = 4
"""With more features: the orders in which they are added to each row, each forwards and backwards."""

_TREES = (
    BaseDecisionTree,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
_BOOSTERS = ("HistGradientBoostingRegressor", "LGBMRegressor", "CatBoostRegressor")
"""By name, as their libraries may be missing. Boosted classifiers add up log-odds, not probabilities."""
_MOST_NODES = 2**15 - 1
"""shap numbers the nodes of a tree in 16 bits."""
_lock = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Shap(Explanation):
    """In the target's own units or in probabilities: a row's values, with the base, sum to its prediction."""

    rows: int = 100
    name = "shap"

    def in_split(self, probe: Probe) -> pl.DataFrame:
        split = probe.split
        at = probe.sample(split.test, self.rows)
        if len(at) < len(split.test):
            message = (
                f"`shap` explains a sample of {self.rows} test rows in a split that has more. "
                "Raise `analyses.shap.rows` to explain more."
            )
            probe.notes.append(Note(self.name, self.name, message))
        rows, background = probe.frame[at], probe.frame[probe.sample(split.train, BACKGROUND_ROWS)]
        predictions, base = probe.predict(rows), as_matrix(probe.predict(background)).mean(axis=0)
        gains = as_matrix(predictions) - base
        values = None if probe.inputs.steps else by_structure(probe, rows, background, gains)
        if values is None:
            values = by_coalitions(probe, rows, background, gains, base)
        values = np.concatenate([np.broadcast_to(base, (len(at), 1, len(base))), values], axis=1)
        row, feature, label = np.indices(values.shape).reshape(3, -1)
        classes = [None] if predictions.classes is None else predictions.classes.tolist()
        columns = {
            "row_id": probe.setup.table.row_ids.gather(at[row]),
            "class": pl.Series(classes, dtype=pl.String).gather(label),
            "feature": pl.Series([BASE, *probe.features]).gather(feature),
            "value": values.ravel(),
        }
        return pl.DataFrame(columns | {"model": probe.name, "split": split.number})

    def over_splits(self, model: str, splits: Sequence[pl.DataFrame]) -> Findings:
        return Findings({"contributions": pl.concat(splits)})


@contextmanager
def _library() -> Iterator[Any]:
    """shap seeds and draws from NumPy's global generator, so threads take turns and put its state back."""
    with _lock:
        state = np.random.get_state()
        try:
            yield import_module("shap")
        finally:
            np.random.set_state(state)


def by_structure(
    probe: Probe, rows: pl.DataFrame, background: pl.DataFrame, gains: np.ndarray
) -> np.ndarray | None:
    """From a model's trees or coefficients, or None if that would not be exact in the target's units."""
    model = probe.fitted.model_ if isinstance(probe.fitted, Threshold) else probe.fitted
    model = model.best_estimator_ if isinstance(model, Search) else model
    # The trees or coefficients of a correcting model give only a part of its prediction.
    if not isinstance(model, Prepared) or model.corrects:
        return None
    steps, fitted = model.preparation_, model.estimator_
    trees = type(fitted).__name__ in _BOOSTERS or (
        isinstance(fitted, _TREES)
        and all(
            tree.tree_.node_count <= _MOST_NODES
            for tree in np.ravel(getattr(fitted, "estimators_", [fitted]))
        )
    )
    linear = type(fitted).__module__.startswith("sklearn.linear_model") and hasattr(fitted, "coef_")
    if not (trees or (linear and not model.classifies)) or _mixes_features(
        steps, pl.concat([rows, background])
    ):
        return None
    inputs, reference, scale = steps.inputs(rows), steps.inputs(background), 1.0
    if not model.classifies:
        # The values carry over to the target's units only if its normalization is linear.
        raw = fitted.predict(np.vstack([inputs, reference]))
        in_units = steps.unscaled(raw)
        scale = np.ptp(in_units) / (np.ptp(raw) or 1)
        if np.ptp(in_units - scale * raw) > 1e-9 * np.ptp(in_units):
            return None
    with _library() as shap:
        if trees:
            values = _from_trees(shap, fitted, inputs, reference)
        else:
            values = shap.LinearExplainer((fitted.coef_, fitted.intercept_), reference).shap_values(inputs)
    if values is None:
        return None
    values, owners = scale * values.reshape(*inputs.shape, -1), np.array(steps.encoder.owners)
    if model.classifies:
        # The estimator has the classes in the spec's order, and predictions have them sorted.
        values = values[..., np.argsort(steps.classes)]
    summed = np.stack([values[:, owners == name].sum(axis=1) for name in probe.features], axis=1)
    # A model may have a link. shap may send a row down the wrong branch, since its thresholds have 32 bits
    # and it takes a split on categories for one on numbers.
    return summed if np.abs(summed.sum(axis=1) - gains).max() <= 1e-6 * np.abs(gains).max() else None


def _mixes_features(preparation: Preparation, rows: pl.DataFrame) -> bool:
    """Whether, in these rows, a column that the estimator sees may depend on more than its own feature."""
    encoder = preparation.encoder
    gaps = (values_of(rows, name).has_nulls() for name in encoder.features)
    return bool(preparation.transformers) or (encoder.impute in LEARNED and any(gaps))


def _from_trees(shap: Any, fitted: Any, inputs: np.ndarray, reference: np.ndarray) -> np.ndarray | None:
    try:
        explainer = shap.TreeExplainer(fitted, reference, feature_perturbation="interventional")
        if explainer.model.values.shape[1] <= _MOST_NODES:
            return explainer.shap_values(inputs, check_additivity=False)
    except Exception:
        # shap cannot read some trees, such as CatBoost's that are not symmetric.
        pass
    return None


def by_coalitions(
    probe: Probe, rows: pl.DataFrame, background: pl.DataFrame, gains: np.ndarray, base: np.ndarray
) -> np.ndarray:
    """From predictions alone. A coalition's features come from the row, the rest from the background."""
    count, size = len(probe.features), len(background)
    with _library() as shap:
        coalitions, weights = _coalitions(shap, count, probe.setup.study.validation.seed)
    # Features take other places in each row, so that the errors of few orders cancel over rows.
    places = probe.random(2).permuted(np.tile(np.arange(count), (len(rows), 1)), axis=1)
    whole = coalitions.all(axis=1)
    mixed = coalitions.any(axis=1) & ~whole
    values = np.einsum("f,rc->rfc", weights[:, whole].sum(axis=1), gains)
    if mixed.any():
        both = pl.concat([background, rows])
        others = np.tile(np.arange(size), mixed.sum())

        def blended(row: int) -> pl.DataFrame:
            own = np.repeat(coalitions[mixed][:, places[row]], size, axis=0)
            return both[others].with_columns(
                both.get_column(name)[np.where(own[:, at], size + row, others)]
                for at, name in enumerate(probe.features)
            )

        for row, predictions in enumerate(probe.predict_each(map(blended, range(len(rows))), len(others))):
            worth = as_matrix(predictions).reshape(-1, size, len(base)).mean(axis=1) - base
            values[row] += np.einsum("fk,kc->fc", weights[:, mixed], worth)
    return np.take_along_axis(values, places[:, :, None], axis=1)


@cache
def _coalitions(shap: Any, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The coalitions that shap's explainer asks about, and the weight of each in each feature's value.

    Its answer is linear in the predictions. So it explains, once, a model with an output per coalition, and
    the real model can then predict for many rows in one call.
    """
    exact = count <= EXACT_FEATURES
    most = 2**count if exact else ORDERS * (2 * count + 1)
    seen: dict[tuple[bool, ...], int] = {}

    def indicators(masks: np.ndarray) -> np.ndarray:
        return np.eye(most)[[seen.setdefault(tuple(mask > 0), len(seen)) for mask in masks]]

    def masker(mask: np.ndarray, row: np.ndarray) -> np.ndarray:
        return (mask * row)[None]

    explainer = (
        shap.ExactExplainer(indicators, masker)
        if exact
        else shap.PermutationExplainer(indicators, masker, seed=seed)
    )
    weights = explainer(np.ones((1, count)), max_evals=most, silent=True).values[0]
    return np.array(list(seen)), weights[:, : len(seen)]
