"""Estimators that work in any scikit-learn code, with or without a spec.

Each is imported when first used, since some need libraries that take seconds to load.
"""

from typing import Any

from specc.lazy import exported

_HOMES = {
    "Auto": "specc.estimators.combiners.stack",
    "Average": "specc.estimators.combiners.combiner",
    "Bayes": "specc.estimators.search.stages",
    "BayesianNet": "specc.estimators.models.bayesian_net",
    "CatBoostClassifier": "specc.estimators.models.cat_boost",
    "CatBoostRegressor": "specc.estimators.models.cat_boost",
    "Components": "specc.estimators.preprocessing.basis",
    "Corrects": "specc.estimators.corrections",
    "Equation": "specc.estimators.models.equation",
    "Formula": "specc.estimators.models.formula",
    "FormulaClassifier": "specc.estimators.models.formula_classifier",
    "GaussianProcess": "specc.estimators.models.gaussian_process",
    "GaussianProcessClasses": "specc.estimators.models.gaussian_process",
    "Grid": "specc.estimators.search.stages",
    "Kept": "specc.estimators.search.stages",
    "layouts": "specc.estimators.search.stages",
    "NetworkClassifier": "specc.estimators.models.mlp",
    "NetworkRegressor": "specc.estimators.models.mlp",
    "Peak": "specc.estimators.preprocessing.basis",
    "PerClass": "specc.estimators.combiners.per_class",
    "Prepared": "specc.estimators.prepared",
    "QuickProcess": "specc.estimators.models.quick_process",
    "QuickProcessClassifier": "specc.estimators.models.quick_process",
    "RandomDraws": "specc.estimators.search.stages",
    "Restarts": "specc.estimators.combiners.combiner",
    "Search": "specc.estimators.search.search",
    "Select": "specc.estimators.preprocessing.selection",
    "Stack": "specc.estimators.combiners.stack",
    "Threshold": "specc.estimators.threshold",
    "TrendTrees": "specc.estimators.models.trend_trees",
    "TrendTreesClassifier": "specc.estimators.models.trend_trees",
    "Unvalidated": "specc.estimators.training",
    "Vaegan": "specc.estimators.models.vaegan",
    "Validation": "specc.splits.folds",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    return exported(__name__, _HOMES, name)
