"""Which library class has a shortcut, and what a shortcut offers."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Protocol, cast

import numpy as np

_MODULES = {
    ("sklearn", "RandomForestRegressor"): "forests",
    ("sklearn", "ExtraTreesRegressor"): "forests",
    ("sklearn", "GradientBoostingRegressor"): "boosting",
    ("xgboost", "XGBRegressor"): "xgboost",
}


class Shortcut(Protocol):
    def family(self, estimator: Any) -> dict[str, Any] | None:
        """The parameters that estimators must agree on to share work, or None if there is no exact way."""

    def held_outputs(
        self, estimators: Sequence[Any], X: np.ndarray, y: np.ndarray, held: np.ndarray
    ) -> list[np.ndarray]:
        """What each estimator of one family, fitted on X and y, predicts for `held`."""

    def fitted(self, estimator: Any, X: np.ndarray, y: np.ndarray) -> Any:
        """A fitted copy."""


def shortcut_for(estimator: Any) -> Shortcut | None:
    """By exact class: a subclass may fit in another way."""
    name = _MODULES.get((type(estimator).__module__.partition(".")[0], type(estimator).__name__))
    if name is None:
        return None
    shortcut = cast(Shortcut, import_module(f"{__package__}.{name}"))
    return None if shortcut.family(estimator) is None else shortcut
