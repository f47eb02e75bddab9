"""What to say of a word that a spec does not know. A hint never offers a name that only looks like it."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher
from itertools import chain

from specc.prose import quoted

_ALSO_CALLED = {
    # Kinds of model and of combiner.
    "baseline": "dummy mean majority",
    "formula": "expression",
    "equation": "symbolic symbolic_regression power_law gep gplearn pysr operon",
    "linear": "ols mlr lr logistic logit least_squares linreg logreg",
    "elastic_net": "enet",
    "pls": "plsr partial_least_squares",
    "decision_tree": "tree dt cart",
    "random_forest": "forest rf rfr",
    "extra_trees": "et ert extremely_randomized_trees",
    "gradient_boosting": "gb gbm gbr gbdt gbrt boosting",
    "hist_gradient_boosting": "hgb hgbr hist_gb",
    "xgboost": "xgb xgbr",
    "lightgbm": "lgbm lgb",
    "catboost": "cat cb",
    "adaboost": "ada",
    "kernel_ridge": "krr",
    "svm": "svr svc support_vector support_vector_machine",
    "knn": "k_neighbors k_neighbours nearest_neighbors nearest_neighbours k_nearest_neighbors",
    "discriminant": "lda linear_discriminant_analysis",
    "naive_bayes": "nb gnb gaussian_nb bayes",
    "gaussian_process": "gp gpr gpc kriging",
    "mlp": "ann nn dnn bpnn network neural_net neural_network multilayer_perceptron",
    "auto": "automl",
    "stacking": "stack stacked blend",
    "average": "mean voting vote",
    # Steps, and ways to impute and select.
    "polynomial": "poly polynomial_features interactions quadratic",
    "splines": "spline_transformer b_splines",
    "pca": "principal_components",
    "smote": "oversample oversampling upsample smotenc smoten",
    "undersample": "undersampling downsample random_under_sampler rus",
    "outliers": "isolation_forest remove_outliers drop_outliers outlier_removal",
    "iterative": "mice iterative_imputer",
    "recursive": "rfe rfecv recursive_feature_elimination",
    "model": "importance importances feature_importance from_model select_from_model estimator",
    "mutual_information": "mi mutual_info information_gain",
    "uncorrelated": "decorrelate drop_correlated",
    "standard": "z_score standardize standardise standard_scaler",
    "min_max": "min_max_scaler",
    # Keys.
    "bayes": "optuna tpe bayesian bayesian_optimization bayes_opt hyperopt skopt bayes_search_cv",
    "grid": "grid_search grid_search_cv",
    "random": "random_search randomized randomized_search_cv",
    "draws": "n_iter n_trials trials iterations n_calls max_evals",
    "race": "racing prune pruner pruning halving",
    "search": "tune tuning optimize optimise",
    "steps": "pipeline transformers sampler samplers sampling resample resampling balance",
    "impute": "imputer imputation missing fillna",
    "select": "selection feature_selection",
    "top": "k n_features n_features_to_select",
    "below": "threshold",
    "params": "parameters hyperparameters kwargs args",
    "kind": "type class algorithm model estimator",
    "normalizations": "normalize normalise scale scaler scaling",
    "seed": "random_state random_seed",
    "folds": "cv k n_splits",
    "test": "test_size holdout",
    "of": "members estimators models",
    "metrics": "scoring",
    "goals": "objective objectives",
    "where": "constraint constraints conditions",
    "minimize": "minimise",
    "maximize": "maximise",
}
"""The words that papers and libraries have for the same thing."""

_STEP = "It is a step: write `steps: [{}]`."
_SELECT = "It is a way to select: write `features: {{select: {{method: {}, top: 8}}}}`."
_ELSEWHERE = {
    **{name: _STEP.format(name) for name in ("polynomial", "splines", "pca", "smote", "undersample")},
    **{name: _SELECT.format(name) for name in ("recursive", "mutual_information")},
    "outliers": "It is a step: write `steps: [{outliers: {share: 0.02}}]`.",
    "steps": "The study or a model lists them, as in `steps: [smote]`.",
    "impute": "It belongs under `features`, as in `features: {impute: knn}`.",
    "select": "It belongs under `features`, as in `features: {select: {method: model, top: 8}}`.",
    "bayes": "It is a model's search: write `search: {bayes: default}`.",
    "race": "It belongs in a search, as in `search: {random: default, race: true}`.",
    "draws": "It belongs in a search, as in `search: {bayes: default, draws: 30}`.",
}
"""Where these go, for a spec that has one of them in another place."""

_IMPORT_PATHS = {
    "adasyn": "imblearn.over_sampling.ADASYN",
    "borderlinesmote": "imblearn.over_sampling.BorderlineSMOTE",
    "randomoversampler": "imblearn.over_sampling.RandomOverSampler",
    "smoteenn": "imblearn.combine.SMOTEENN",
    "smotetomek": "imblearn.combine.SMOTETomek",
    "tomeklinks": "imblearn.under_sampling.TomekLinks",
    "kpca": "sklearn.decomposition.KernelPCA",
    "kernelpca": "sklearn.decomposition.KernelPCA",
    "ngboost": "ngboost.NGBRegressor",
    "bayesianridge": "sklearn.linear_model.BayesianRidge",
    "bagging": "sklearn.ensemble.BaggingRegressor",
}


def meant(word: str, known: Collection[str]) -> str | None:
    """The known name that a word stands for, or is a slip of the hand for."""
    if (same := _synonym(word, known)) or _bare(word) in _IMPORT_PATHS or _synonym(word, _ALSO_CALLED):
        return same
    word = word.casefold()
    likeness = {name: SequenceMatcher(None, word, name).ratio() for name in known}
    slips = [name for name in known if _is_slip(word, name, likeness[name])]
    return max(slips, key=likeness.__getitem__, default=None)


def hint(word: str, known: Collection[str]) -> str:
    """A sentence for a word that is none of the known names."""
    if name := meant(word, known):
        return f"Did you mean `{name}`?"
    return f"Choose from {quoted(list(known), len(known))}." if known else "There are none."


def key_hint(word: str, known: Collection[str]) -> str:
    """As `hint`, for a key that may belong in another part of the spec."""
    name = None if meant(word, known) else _synonym(word, _ELSEWHERE)
    return _ELSEWHERE[name] if name else hint(word, known)


def class_hint(word: str, known: Collection[str]) -> str:
    """As `key_hint`, for a kind or a step, which may have an import path and no name."""
    if path := _IMPORT_PATHS.get(_bare(word)):
        return f"Write its import path, such as `{path}`."
    return key_hint(word, known)


def _bare(word: str) -> str:
    """`RandomForestRegressor` and `random-forest` are one word."""
    return re.sub(r"(?<=.)(regressor|regression|classifier)$", "", re.sub(r"[\W_]", "", word.casefold()))


def _synonym(word: str, names: Collection[str]) -> str | None:
    own = (name for name in names if _bare(name) == _bare(word))
    others = (name for name in names if _bare(word) in map(_bare, _ALSO_CALLED.get(name, "").split()))
    plurals = (name for name in names if name in (f"{word}s", f"{word}es"))
    return next(chain(own, plurals, others), None)


def _is_slip(word: str, name: str, likeness: float) -> bool:
    if sorted(word) == sorted(name) or (len(word) >= 3 and name.startswith(word)):
        return True
    if word[:1] != name[:1]:
        return likeness >= 0.85
    return likeness >= 0.75 and abs(len(word) - len(name)) <= 2
