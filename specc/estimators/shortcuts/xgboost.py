"""XGBoost, bit for bit, on one thread and with one run for all values of `n_estimators`."""

from numbers import Integral
from typing import Any

import numpy as np
import xgboost
from sklearn.base import clone

# Other releases still share rounds, which takes only public API, but they boost through `fit`.
TESTED_RELEASES = ("3.2.",)

# Each of these makes a round depend on how many follow, or runs the user's code.
_UNSHARED = ("callbacks", "early_stopping_rounds", "process_type", "updater", "rate_drop", "one_drop")


def family(estimator: Any) -> dict[str, Any] | None:
    """The parameters on which models must agree to share rounds, or None if this one needs the plain fit."""
    if not isinstance(estimator.random_state, Integral):
        return None
    # `get_params` reads the signatures of three classes on each call.
    params = {name: value for name, value in vars(estimator).items() if not name.startswith("_")}
    params |= params.pop("kwargs", None) or {}
    del params["n_estimators"]
    rounds = estimator.get_num_boosting_rounds()
    shares = (
        isinstance(rounds, Integral)
        and int(rounds) > 0
        and params["booster"] in (None, "gbtree")
        and params["device"] in (None, "cpu")
        and not callable(params["objective"])
        and all(params.get(name) is None for name in _UNSHARED)
    )
    return params if shares else None


def held_outputs(estimators: list[Any], X: np.ndarray, y: np.ndarray, held: np.ndarray) -> list[np.ndarray]:
    """What each model of one family predicts for `held` after a fit to `X` and `y`."""
    rounds = [estimator.get_num_boosting_rounds() for estimator in estimators]
    model = clone(estimators[rounds.index(max(rounds))])
    model.n_jobs = 1
    classifies = isinstance(model, xgboost.XGBClassifier)
    if not classifies and xgboost.__version__.startswith(TESTED_RELEASES) and _needs_only_params(model):
        _boost(model, X, y)
    else:
        model.fit(X, y)
    predict = model.predict_proba if classifies else model.predict
    return [predict(held, iteration_range=(0, count)) for count in rounds]


def fitted(estimator: Any, X: np.ndarray, y: np.ndarray) -> Any:
    """A fitted copy of the model."""
    model = clone(estimator)
    model.n_jobs = 1
    model.fit(X, y)
    model.n_jobs = estimator.n_jobs
    return model


def _needs_only_params(model: Any) -> bool:
    """Whether `fit` would pass nothing to the booster but the model's parameters and the rows."""
    extras = (model.eval_metric, model.feature_weights, model.feature_types)
    return all(extra is None for extra in extras) and not model.enable_categorical


def _boost(model: Any, X: np.ndarray, y: np.ndarray) -> None:
    """Fit without the callbacks and checks of each round, or the copy of all trees that ends `fit`."""
    with xgboost.config_context(verbosity=model.verbosity):
        rows = model._create_dmatrix(ref=None, data=X, label=y, missing=model.missing)
        booster = xgboost.Booster(model.get_xgb_params(), [rows])
        for index in range(model.get_num_boosting_rounds()):
            xgboost.core._check_call(
                xgboost.core._LIB.XGBoosterUpdateOneIter(booster.handle, index, rows.handle)
            )
    model._Booster = booster
