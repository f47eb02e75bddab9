"""Every kind of model and of combiner. The schema, error hints, docs and contract tests read these lists."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from specc.catalogue.names import TASK_NAMES, TaskName

MOST_HOURS = 4
MOST_GIGABYTES = 64


@dataclass(frozen=True)
class Demand:
    """What one fit costs on one core, for a kind whose cost grows much faster than the table.

    Both figures are rough, and are functions of the numbers of rows and of features.
    """

    seconds: Callable[[int, int], float]
    bytes: Callable[[int, int], float]
    instead: str
    """The kinds to suggest for a table that is too large."""


GAUSSIAN_PROCESS = Demand(
    lambda rows, columns: 2e-9 * rows**3 + 1.5e-6 * rows**2 * columns,
    lambda rows, columns: 8 * rows**2 * (4 * columns + 10),
    "`auto`, `xgboost` or `mlp`",
)
SVM = Demand(
    lambda rows, columns: rows**2 * (3e-8 + 1e-9 * columns), lambda rows, columns: 0, "`xgboost` or `ridge`"
)
KERNEL_RIDGE = Demand(
    lambda rows, columns: 1.5e-11 * rows**3 + rows**2 * (2e-8 + 1e-10 * columns),
    lambda rows, columns: 24 * rows**2,
    "`xgboost`, or `ridge` with the step `splines`",
)
BAYESIAN_NET = Demand(
    lambda rows, columns: 5e-9 * max(rows, 5 * columns) * min(rows, 5 * columns) ** 2,
    lambda rows, columns: 16 * rows * 5 * columns,
    "`mlp`",
)
VAEGAN = Demand(lambda rows, columns: 0.06 * rows, lambda rows, columns: 0, "`extra_trees` with a `basis`")


@dataclass(frozen=True)
class Kind:
    name: str
    summary: str
    regressor: str | None
    classifier: str | None = None
    phrase: str = field(kw_only=True)
    """What a methods section calls it."""
    space: Mapping[str, Any] = field(default_factory=dict)
    """What `search: default` draws from, in a spec's own notation."""
    default_params: Mapping[str, str] = field(default_factory=dict)
    """specc's defaults where they differ from the library's, as Python source. Classes go by import path."""
    synonyms: Mapping[str, str] = field(default_factory=dict)
    """From the library's other names for a parameter to the one that specc's own settings use."""
    extra: str | None = None
    """The extra of specc that installs the kind's library."""
    keys: frozenset[str] = frozenset(
        {"params", "search", "untuned", "features", "normalizations", "validate", "basis", "threshold"}
        | {"corrects"}
    )
    """The keys of a model's entry, besides `kind`, `targets` and `vary`, that have an effect on this kind."""
    tasks: tuple[TaskName, ...] = TASK_NAMES
    """The tasks that it serves, provided that it has a class for them."""
    demand: Demand | None = None
    takes_gaps: bool = False
    """Whether it learns from missing values as they are, so that `impute: none` is allowed."""
    prepared: bool = True
    """False if it reads its features as the table has them, without selection, normalizations or steps."""
    export: str | None = None
    """The function in `specc.estimators.exports` that exports its classes, as `module.function`."""
    by_task: Mapping[TaskName, Mapping[str, Any]] = field(default_factory=dict)
    """The fields, such as `phrase` and `space`, that have other values for a task."""

    def serving(self, task: TaskName) -> "Kind":
        """The kind with the values that it has for this task."""
        return replace(self, **self.by_task.get(task, {}))

    @property
    def exportable(self) -> bool:
        """Whether a calculator can hold it. Expressions and `auto` are exported from their parts."""
        return self.export is not None or self.name in ("formula", "equation", "auto")

    def main_name(self, name: str) -> str:
        return self.synonyms.get(name, name)

    def left_open(self, values: Mapping[str, Any], given: Collection[str]) -> dict[str, Any]:
        """`values` without the parameters that are `given` under any name, or lie within one that is."""
        taken = set(map(self.main_name, given))
        return {
            name: value
            for name, value in values.items()
            if not {self.main_name(name), name.partition(".")[0]} & taken
        }

    def path(self, task: TaskName) -> str | None:
        """The import path of its class for this task, or None if it does not serve the task."""
        paths = {"regression": self.regressor, "classification": self.classifier, "curve": self.regressor}
        return paths[task] if task in self.tasks else None


_WITH_DEVICE = Kind.keys | {"device"}
_FOREST = {"n_estimators": [100, 200, 400], "max_features": [0.33, 0.5, 1.0], "min_samples_leaf": [1, 2, 4]}
_BOOSTING = {
    "n_estimators": [100, 200, 400, 800],
    "learning_rate": [0.03, 0.1],
    "max_depth": [2, 3, 5, 7],
    "subsample": [0.7, 1.0],
}
_ADABOOST = {"n_estimators": [50, 100, 200], "learning_rate": [0.3, 1.0]}
_LEAVES = [4, 8, 31, 63]
_LEAF_ROWS = [2, 5, 20]
# The libraries' 20 rows to a leaf allow no split at all under 40 rows, and just one under 60.
_SMALL_LEAF = "5"
# On a standardised target, the library's penalty of 1 sets every coefficient of a lasso to 0.
_LIGHT_PENALTY = {"alpha": "0.01"}
_LOGISTIC = {"C": {"log": [1e-2, 1e2]}}
_SPARSE = {"solver": '"saga"', "max_iter": "2000"}
_KERNEL = "1.0 * {0}.Matern(nu=2.5) + 0.1 * {0}.DotProduct() + {0}.WhiteKernel(0.1)".format(
    "sklearn.gaussian_process.kernels"
)

KINDS = {
    kind.name: kind
    for kind in (
        Kind(
            "baseline",
            "The mean of the target, or the commonest class.",
            "sklearn.dummy.DummyRegressor",
            "sklearn.dummy.DummyClassifier",
            phrase="the training mean",
            export="linear.baseline",
            keys=frozenset({"corrects"}),
            by_task={"classification": {"phrase": "the commonest training class"}},
        ),
        Kind(
            "formula",
            "A design equation or a rule, over raw columns. `constants` are fitted by least squares.",
            "specc.estimators.Formula",
            "specc.estimators.FormulaClassifier",
            phrase="a design equation",
            keys=frozenset({"formula", "constants", "loss"}),
            tasks=("regression", "classification"),
            by_task={"classification": {"phrase": "a design rule"}},
        ),
        Kind(
            "equation",
            "Finds a formula: a power law, or with the extra `equations` any form, by symbolic regression.",
            "specc.estimators.Equation",
            phrase="an equation found from the data",
            space={"form": ["power_law", "free"]},
            keys=frozenset({"params", "search", "untuned", "features", "validate", "corrects"}),
            tasks=("regression",),
            prepared=False,
        ),
        Kind(
            "linear",
            "Ordinary least squares, or logistic regression.",
            "sklearn.linear_model.LinearRegression",
            "sklearn.linear_model.LogisticRegression",
            phrase="linear regression",
            export="linear.affine",
            space={"positive": [False, True]},
            by_task={"classification": {"phrase": "logistic regression", "space": _LOGISTIC}},
        ),
        Kind(
            "ridge",
            "Least squares with an L2 penalty.",
            "sklearn.linear_model.Ridge",
            "sklearn.linear_model.RidgeClassifier",
            phrase="ridge regression",
            export="linear.affine",
            space={"alpha": {"log": [1e-3, 1e3]}},
            by_task={"classification": {"phrase": "a ridge classifier"}},
        ),
        Kind(
            "lasso",
            "Least squares with an L1 penalty.",
            "sklearn.linear_model.Lasso",
            "sklearn.linear_model.LogisticRegression",
            phrase="lasso regression",
            export="linear.affine",
            space={"alpha": {"log": [1e-4, 1.0]}},
            default_params=_LIGHT_PENALTY,
            by_task={
                "classification": {
                    "phrase": "L1-penalised logistic regression",
                    "space": _LOGISTIC,
                    "default_params": _SPARSE | {"l1_ratio": "1.0"},
                }
            },
        ),
        Kind(
            "elastic_net",
            "Least squares with both penalties.",
            "sklearn.linear_model.ElasticNet",
            "sklearn.linear_model.LogisticRegression",
            phrase="elastic-net regression",
            export="linear.affine",
            space={"alpha": {"log": [1e-4, 1.0]}, "l1_ratio": {"uniform": [0.1, 0.9]}},
            default_params=_LIGHT_PENALTY,
            by_task={
                "classification": {
                    "phrase": "elastic-net logistic regression",
                    "space": _LOGISTIC,
                    "default_params": _SPARSE | {"l1_ratio": "0.5"},
                }
            },
        ),
        Kind(
            "pls",
            "Partial least squares, for collinear features. `n_components` (2) is at most their number.",
            "sklearn.cross_decomposition.PLSRegression",
            phrase="partial least squares regression",
            export="linear.partial_least_squares",
            space={"n_components": [1, 2, 3, 4, 6, 8]},
        ),
        Kind(
            "decision_tree",
            "One tree.",
            "sklearn.tree.DecisionTreeRegressor",
            "sklearn.tree.DecisionTreeClassifier",
            phrase="a decision tree",
            export="trees.forest",
            space={"max_depth": [2, 3, 5, 8, None], "min_samples_leaf": [1, 2, 5, 10]},
            takes_gaps=True,
        ),
        Kind(
            "random_forest",
            "Trees on bootstrap samples, averaged.",
            "sklearn.ensemble.RandomForestRegressor",
            "sklearn.ensemble.RandomForestClassifier",
            phrase="a random forest",
            export="trees.forest",
            space=_FOREST,
            takes_gaps=True,
        ),
        Kind(
            "extra_trees",
            "Trees with random thresholds, averaged.",
            "sklearn.ensemble.ExtraTreesRegressor",
            "sklearn.ensemble.ExtraTreesClassifier",
            phrase="extremely randomised trees",
            export="trees.forest",
            space=_FOREST,
            takes_gaps=True,
        ),
        Kind(
            "gradient_boosting",
            "scikit-learn's boosted trees.",
            "sklearn.ensemble.GradientBoostingRegressor",
            "sklearn.ensemble.GradientBoostingClassifier",
            phrase="gradient-boosted trees",
            export="trees.gradient_boosting",
            space=_BOOSTING,
        ),
        Kind(
            "xgboost",
            "XGBoost's boosted trees.",
            "xgboost.XGBRegressor",
            "xgboost.XGBClassifier",
            phrase="XGBoost",
            export="boosters.xgboost",
            space=_BOOSTING,
            keys=_WITH_DEVICE,
            takes_gaps=True,
        ),
        Kind(
            "hist_gradient_boosting",
            "scikit-learn's boosted trees on binned features, for large tables.",
            "sklearn.ensemble.HistGradientBoostingRegressor",
            "sklearn.ensemble.HistGradientBoostingClassifier",
            phrase="histogram-based gradient-boosted trees",
            export="trees.histogram_boosting",
            space={
                "max_iter": [100, 200, 400, 800],
                "learning_rate": [0.03, 0.1],
                "max_leaf_nodes": _LEAVES,
                "min_samples_leaf": _LEAF_ROWS,
                "max_features": [0.5, 1.0],
            },
            default_params={"min_samples_leaf": _SMALL_LEAF},
            takes_gaps=True,
        ),
        Kind(
            "lightgbm",
            "LightGBM's boosted trees.",
            "lightgbm.LGBMRegressor",
            "lightgbm.LGBMClassifier",
            phrase="LightGBM",
            export="boosters.lightgbm",
            space={
                "n_estimators": [100, 200, 400, 800],
                "learning_rate": [0.03, 0.1],
                "num_leaves": _LEAVES,
                "min_child_samples": _LEAF_ROWS,
                "subsample": [0.7, 1.0],
                "colsample_bytree": [0.6, 1.0],
            },
            default_params={
                "min_child_samples": _SMALL_LEAF,
                "subsample_freq": "1",  # Without this, the library ignores `subsample`.
                "force_col_wise": "True",  # Otherwise it times two ways of summing, and takes the faster.
                "verbose": "-1",
            },
            synonyms={
                "num_iterations": "n_estimators",
                "min_data_in_leaf": "min_child_samples",
                "bagging_fraction": "subsample",
                "bagging_freq": "subsample_freq",
                "feature_fraction": "colsample_bytree",
                "force_row_wise": "force_col_wise",
                "verbosity": "verbose",
            },
            extra="lightgbm",
            takes_gaps=True,
        ),
        Kind(
            "catboost",
            "CatBoost's boosted symmetric trees.",
            "specc.estimators.CatBoostRegressor",
            "specc.estimators.CatBoostClassifier",
            phrase="CatBoost",
            export="boosters.catboost",
            space={"iterations": [200, 400, 800], "learning_rate": [0.03, 0.1], "depth": [3, 5, 7]},
            synonyms={
                **dict.fromkeys(("n_estimators", "num_boost_round", "num_trees"), "iterations"),
                **dict.fromkeys(("silent", "logging_level"), "verbose"),
                "eta": "learning_rate",
                "max_depth": "depth",
                "random_seed": "random_state",
            },
            extra="catboost",
            takes_gaps=True,
        ),
        Kind(
            "adaboost",
            "AdaBoost over small trees, or over any `estimator`.",
            "sklearn.ensemble.AdaBoostRegressor",
            "sklearn.ensemble.AdaBoostClassifier",
            phrase="AdaBoost",
            export="trees.adaboost",
            space=_ADABOOST | {"estimator.max_depth": [3, 6, 10]},
            # These are the library's own trees, written out so that a search can reach into them.
            default_params={"estimator": "sklearn.tree.DecisionTreeRegressor(max_depth=3)"},
            by_task={
                "classification": {
                    "space": _ADABOOST | {"estimator.max_depth": [1, 3, 6]},
                    "default_params": {"estimator": "sklearn.tree.DecisionTreeClassifier(max_depth=1)"},
                }
            },
        ),
        Kind(
            "kernel_ridge",
            "Ridge regression with a Gaussian kernel.",
            "sklearn.kernel_ridge.KernelRidge",
            phrase="kernel ridge regression",
            export="kernels.kernel_ridge",
            space={"alpha": {"log": [1e-4, 3.0]}, "gamma": {"log": [0.003, 1.0]}},
            # The library's linear kernel would make this `ridge`, and its penalty of 1 underfits.
            default_params={"kernel": '"rbf"', "alpha": "0.3"},
            demand=KERNEL_RIDGE,
        ),
        Kind(
            "svm",
            "A support vector machine.",
            "sklearn.svm.SVR",
            "sklearn.svm.SVC",
            phrase="a support vector machine",
            export="kernels.support_vectors",
            space={"C": {"log": [0.1, 300.0]}, "gamma": {"log": [0.003, 1.0]}},
            demand=SVM,
        ),
        Kind(
            "knn",
            "The nearest training rows.",
            "sklearn.neighbors.KNeighborsRegressor",
            "sklearn.neighbors.KNeighborsClassifier",
            phrase="k-nearest neighbours",
            export="neighbors.neighbors",
            space={"n_neighbors": [1, 2, 3, 5, 8, 12], "weights": ["uniform", "distance"]},
        ),
        Kind(
            "discriminant",
            "Linear discriminant analysis.",
            None,
            "sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
            phrase="linear discriminant analysis",
            export="linear.affine",
            space={"solver": ["lsqr"], "shrinkage": [0.0, 0.1, 0.3, 0.6, "auto"]},
        ),
        Kind(
            "naive_bayes",
            "Gaussian naive Bayes.",
            None,
            "sklearn.naive_bayes.GaussianNB",
            phrase="Gaussian naive Bayes",
            export="linear.naive_bayes",
            space={"var_smoothing": [1e-9, 1e-3, 1e-2, 1e-1, 1.0]},
        ),
        Kind(
            "gaussian_process",
            "A Matern kernel with a length scale per feature, plus a linear term and noise.",
            "specc.estimators.GaussianProcess",
            "specc.estimators.GaussianProcessClasses",
            phrase="a Gaussian process",
            export="gaussian_process.process",
            space={"alpha": [1e-10, 1e-3, 1e-2, 1e-1]},
            default_params={"kernel": _KERNEL},
            demand=GAUSSIAN_PROCESS,
            by_task={"classification": {"space": {"n_restarts_optimizer": [0, 2]}}},
        ),
        Kind(
            "mlp",
            "A multilayer perceptron, trained by Adam.",
            "specc.estimators.NetworkRegressor",
            "specc.estimators.NetworkClassifier",
            phrase="a multilayer perceptron",
            export="networks.perceptron",
            space={
                "hidden": [[32], [64, 32], [128, 64]],
                "activation": ["relu", "tanh", "swish"],
                "learning_rate": {"log": [5e-4, 2e-2]},
                "weight_decay": [0.0, 1e-4, 1e-3],
            },
            extra="torch",
            keys=_WITH_DEVICE,
        ),
        Kind(
            "bayesian_net",
            "A small tanh network with Bayesian regularisation, trained by Levenberg-Marquardt.",
            "specc.estimators.BayesianNet",
            phrase="a Bayesian-regularised neural network",
            export="networks.bayesian_net",
            space={"hidden": [[2], [3], [5], [8], [12], [4, 4], [8, 4]]},
            demand=BAYESIAN_NET,
        ),
        Kind(
            "auto",
            "A fixed portfolio of models, chosen by the table's size, under one non-negative blend.",
            "specc.estimators.Auto",
            "specc.estimators.Auto",
            phrase="a non-negative blend of a fixed portfolio of models",
            keys=frozenset({"effort", "features", "threshold", "corrects"}),
        ),
        Kind(
            "vaegan",
            "A conditional VAEGAN that generates whole curves.",
            "specc.estimators.Vaegan",
            phrase="a conditional VAEGAN",
            export="vaegan.mean_curve",
            space={"paired": [1.0, 10.0], "mismatch": [0.0, 0.5]},
            extra="torch",
            keys=_WITH_DEVICE,
            tasks=("curve",),
            demand=VAEGAN,
        ),
    )
}

_AFFINE = (
    *("ARDRegression", "BayesianRidge", "ElasticNetCV", "HuberRegressor", "Lars", "LassoCV", "LassoLars"),
    *("LogisticRegressionCV", "QuantileRegressor", "RidgeCV", "RidgeClassifierCV", "SGDRegressor"),
    "TheilSenRegressor",
)
OTHER_EXPORTERS = {
    **dict.fromkeys(("sklearn.tree.ExtraTreeRegressor", "sklearn.tree.ExtraTreeClassifier"), "trees.forest"),
    **dict.fromkeys(("xgboost.XGBRFRegressor", "xgboost.XGBRFClassifier"), "boosters.xgboost"),
    **{f"sklearn.linear_model.{name}": "linear.affine" for name in _AFFINE},
    "specc.estimators.QuickProcess": "gaussian_process.quick_process",
    "specc.estimators.QuickProcessClassifier": "gaussian_process.quick_process",
    "specc.estimators.TrendTrees": "trees.trend_trees",
    "specc.estimators.TrendTreesClassifier": "trees.trend_trees",
    "sklearn.gaussian_process.GaussianProcessClassifier": "gaussian_process.process",
    "sklearn.gaussian_process.GaussianProcessRegressor": "gaussian_process.process",
    "sklearn.neural_network.MLPClassifier": "networks.library_perceptron",
    "sklearn.neural_network.MLPRegressor": "networks.library_perceptron",
    "sklearn.svm.NuSVC": "kernels.support_vectors",
    "sklearn.svm.NuSVR": "kernels.support_vectors",
    "sklearn.svm.LinearSVC": "linear.affine",
    "sklearn.svm.LinearSVR": "linear.affine",
    "sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis": "linear.quadratic_discriminant",
}
"""Classes that are no kind's, and can be exported when a spec gives their import path."""

_META_EXPORTERS = {
    f"specc.estimators.combiners.{name}": f"meta_models.{function}"
    for name, function in {
        "meta_model.MetaModel": "linear",
        "meta_model.MetaClassifier": "logistic",
        "meta_model.ScoreMean": "score_mean",
        "blends.Blend": "blend",
        "blends.ScoreBlend": "score_blend",
    }.items()
}

EXPORTERS = (
    OTHER_EXPORTERS
    | _META_EXPORTERS
    | {
        path: kind.export
        for kind in KINDS.values()
        for path in (kind.regressor, kind.classifier)
        if path and kind.export
    }
)
"""From a class's import path to the function that exports it."""

DEFAULT_DRAWS = 20
"""How many candidates `search: default` tries, at most."""


_PHRASES = {
    "specc.estimators.QuickProcess": "a Gaussian process with a Matern and a linear kernel",
    "specc.estimators.QuickProcessClassifier": "logistic regression on a Gaussian process's kernel",
    "specc.estimators.TrendTrees": "ridge regression with extra trees on its errors",
    "specc.estimators.TrendTreesClassifier": "extra trees that also see a logistic regression's log-odds",
}


def kind_named(name: str) -> Kind:
    """A kind of the catalogue, or the one that an import path stands for."""
    own = Kind(name, "A class of the user's choice.", name, name, phrase=_PHRASES.get(name, name))
    if name in ("catboost.CatBoostRegressor", "catboost.CatBoostClassifier"):
        # The library's own classes cannot be cloned, so specc's subclasses stand in for them.
        path = name.replace("catboost.", "specc.estimators.")
        return replace(own, regressor=path, classifier=path, extra="catboost")
    return KINDS.get(name, own)


@dataclass(frozen=True)
class CombinerKind:
    name: str
    summary: str
    estimator: str
    keys: tuple[str, ...] = ()
    """The keys of its entry, besides those that all combiners have. Each is an argument of the class."""
    tasks: tuple[TaskName, ...] = TASK_NAMES


COMBINERS = {
    combiner.name: combiner
    for combiner in (
        CombinerKind(
            "stacking",
            "A meta-model that learns from its members' out-of-fold predictions.",
            "specc.estimators.Stack",
            ("meta", "passthrough", "folds"),
        ),
        CombinerKind("average", "The plain mean of its members.", "specc.estimators.Average"),
        CombinerKind(
            "restarts",
            "One model's tuned settings, trained from many seeds.",
            "specc.estimators.Restarts",
            ("count", "keep"),
        ),
        CombinerKind(
            "per_class",
            "One yes/no model per class, each from the member that suits it best.",
            "specc.estimators.PerClass",
            ("rule", "scores", "within", "rows_per_class"),
            tasks=("classification",),
        ),
    )
}
