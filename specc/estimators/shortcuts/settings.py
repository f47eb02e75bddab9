"""Reading and checking the parameters of scikit-learn's estimators, many times over."""

from collections.abc import Collection
from functools import cache
from typing import Any

import sklearn
from sklearn.base import clone
from sklearn.utils._param_validation import validate_parameter_constraints

TESTED_RELEASES = ("1.9.",)


def is_tested_release() -> bool:
    """Private scikit-learn API is used only with releases whose results the tests compare."""
    return bool(sklearn.__version__.startswith(TESTED_RELEASES))


def params_but(estimator: Any, free: Collection[str]) -> dict[str, Any]:
    """As `get_params`, which reads the class's signature on each call, less those in `free`."""
    kind: Any = type(estimator)
    return {name: getattr(estimator, name) for name in _param_names(kind) if name not in free}


def check_params(estimators: list[Any], free: Collection[str]) -> None:
    """Refuse what the library would among the `free` parameters, in which a family's members differ."""
    kind = type(estimators[0])
    for name in kind._parameter_constraints.keys() & free:
        values = [getattr(estimator, name) for estimator in estimators]
        for value in {repr(value): value for value in values}.values():
            validate_parameter_constraints(kind._parameter_constraints, {name: value}, kind.__name__)


def plain_fit(estimator: Any, X: Any, y: Any) -> Any:
    """A copy fitted by the library, for kinds in which a single fit has nothing to share."""
    return clone(estimator).fit(X, y)


@cache
def _param_names(kind: Any) -> list[str]:
    return list(kind._get_param_names())
