"""Support vector machines, bit for bit, with the rows checked once for all of `C`, `gamma` and `epsilon`."""

from typing import Any

import numpy as np
from sklearn.svm import _base as internals
from sklearn.utils.multiclass import _ovr_decision_function

from specc.estimators.shortcuts.settings import check_params, is_tested_release, params_but, plain_fit

MOST_ROWS = 400
_FREE = ("C", "epsilon", "gamma")

fitted = plain_fit


def family(estimator: Any) -> dict[str, Any] | None:
    """The parameters on which machines must agree to share checks, or None if this needs the plain fit."""
    known = (
        estimator.kernel in ("rbf", "linear", "poly", "sigmoid")
        and estimator.probability in (False, "deprecated")
        and not getattr(estimator, "break_ties", False)
        and not estimator.verbose
    )
    if not known or not is_tested_release():
        return None
    # A named gamma is worked out by the family's one checked fit.
    return params_but(estimator, _FREE) | {"gamma": estimator.gamma if _named_gamma(estimator) else None}


def held_outputs(estimators: list[Any], X: np.ndarray, y: np.ndarray, held: np.ndarray) -> list[Any]:
    """What each machine of one family predicts for `held`. A classifier gives its labels and its scores."""
    check_params(estimators, _FREE)
    model = plain_fit(estimators[0], X, y)
    held = model._validate_for_predict(held)
    X, y = np.ascontiguousarray(X, dtype=np.float64), np.ascontiguousarray(y, dtype=np.float64)
    solver = internals.LIBSVM_IMPL.index(model._impl)
    outputs = [_outputs(model, solver, held)]
    for estimator in estimators[1:]:
        model.C, model.epsilon = estimator.C, estimator.epsilon
        if not _named_gamma(estimator):
            model._gamma = estimator.gamma
        model._dense_fit(X, y, np.empty(0), solver, model.kernel, random_seed=0)  # only probabilities draw
        model._intercept_, model._dual_coef_ = model.intercept_, model.dual_coef_
        if not (np.isfinite(model.intercept_).all() and np.isfinite(model.dual_coef_).all()):
            plain_fit(estimator, X, y)  # raises the library's own error
        outputs.append(_outputs(model, solver, held))
    return outputs


def _named_gamma(estimator: Any) -> bool:
    return isinstance(estimator.gamma, str)


def _outputs(model: Any, solver: int, held: np.ndarray) -> Any:
    predicted = model._dense_predict(held)
    if model._impl != "c_svc":
        return predicted
    scores = internals.libsvm.decision_function(
        held,
        model.support_,
        model.support_vectors_,
        model._n_support,
        model._dual_coef_,
        model._intercept_,
        svm_type=solver,
        kernel=model.kernel,
        degree=model.degree,
        cache_size=model.cache_size,
        coef0=model.coef0,
        gamma=model._gamma,
    )
    if len(model.classes_) == 2:
        scores = -scores.ravel()
    elif model.decision_function_shape == "ovr":
        scores = _ovr_decision_function(scores < 0, -scores, len(model.classes_))
    return model.classes_.take(predicted.astype(np.intp)), scores
