"""Estimators that work in any scikit-learn code, with or without a spec.

Each is imported when first used, since some need libraries that take seconds to load.
"""

from typing import Any

from specc.lazy import exported

_HOMES = {
    "Auto": "specc.estimators.auto",
    "QuickProcess": "specc.estimators.quick_process",
    "Average": "specc.estimators.average",
    "Components": "specc.estimators.basis",
    "Peak": "specc.estimators.basis",
    "Unvalidated": "specc.estimators.unvalidated",
    "Vaegan": "specc.estimators.vaegan.model",
    "Formula": "specc.estimators.formula",
    "GaussianProcess": "specc.estimators.gaussian_process",
    "GaussianProcessClasses": "specc.estimators.gaussian_process",
    "PerClass": "specc.estimators.per_class",
    "Grid": "specc.estimators.stages",
    "BayesianNet": "specc.estimators.bayesian_net",
    "Kept": "specc.estimators.stages",
    "NetworkClassifier": "specc.estimators.mlp.networks",
    "NetworkRegressor": "specc.estimators.mlp.networks",
    "Restarts": "specc.estimators.restarts",
    "Select": "specc.estimators.selection",
    "layouts": "specc.estimators.stages",
    "Prepared": "specc.estimators.prepared",
    "RandomDraws": "specc.estimators.stages",
    "Search": "specc.estimators.search",
    "Stack": "specc.estimators.stack",
    "Validation": "specc.scoring.validation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    return exported(__name__, _HOMES, name)
