"""Fitting a library's estimator so that any split it makes inside keeps groups whole."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from specc.scoring.dealing import hold_share
from specc.scoring.validation import Validation

_STOPPING = ("early_stopping", "early_stopping_rounds")


def splits_inside(estimator: Any) -> bool:
    params = estimator.get_params()
    return has_fit_parameter(estimator, "groups") or bool(_own_folds(params)) or _stops_early(params)


def fit_in_groups(estimator: Any, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> Any:
    model = clone(estimator)
    params = model.get_params()
    seed = params["random_state"] if isinstance(params.get("random_state"), int) else 0
    groups = np.arange(len(y)) if groups is None else groups
    distinct = len(np.unique(groups))
    grouped = distinct < len(y)
    extra: dict[str, Any] = {"groups": groups} if has_fit_parameter(model, "groups") else {}
    if grouped:
        for name in _own_folds(params):
            folds = Validation(min(params[name] or 5, distinct), seed=seed)
            model.set_params(**{name: folds.split(X, y, groups)})
    if not extra and _stops_early(params) and (grouped or params.get("early_stopping_rounds")):
        held = hold_share(groups, None, params.get("validation_fraction") or 0.1, seed)
        if params.get("early_stopping_rounds"):
            X, y, extra = X[~held], y[~held], {"eval_set": [(X[held], y[held])], "verbose": False}
        elif has_fit_parameter(model, "X_val"):
            if params["early_stopping"] is True or len(y) > 10_000:
                model.set_params(early_stopping=True)
                X, y, extra = X[~held], y[~held], {"X_val": X[held], "y_val": y[held]}
        elif hasattr(model, "staged_predict"):
            model.set_params(n_iter_no_change=None).fit(X[~held], y[~held])
            losses = [np.mean((y[held] - stage) ** 2) for stage in model.staged_predict(X[held])]
            model.set_params(n_estimators=_stages_to_keep(losses, params["n_iter_no_change"], params["tol"]))
            X, y = X[~held], y[~held]
        else:
            raise ValueError(
                f"{type(model).__name__} stops early on rows of its own choosing, which would split groups. "
                "Turn its early stopping off."
            )
    model.fit(X, y, **extra)
    return model


def _own_folds(params: Mapping[str, Any]) -> list[str]:
    """The `cv` parameters, at any depth, that leave the choice of folds to the estimator."""
    named = (name for name in params if name.rpartition("__")[2] == "cv")
    return [name for name in named if params[name] is None or isinstance(params[name], int)]


def _stops_early(params: Mapping[str, Any]) -> bool:
    if any(name in params for name in _STOPPING):
        return any(params.get(name) for name in _STOPPING)
    return bool(params.get("n_iter_no_change") and "validation_fraction" in params)


def _stages_to_keep(losses: list[float], patience: int, tolerance: float) -> int:
    """Gradient boosting's own rule: stop at the first stage that beats none of the last few."""
    for stage in range(patience, len(losses)):
        if losses[stage] + tolerance >= max(losses[stage - patience : stage]):
            return stage + 1
    return len(losses)
