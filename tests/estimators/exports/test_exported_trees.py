"""Exported trees, evaluated in Chromium, against each library's own predictions."""

import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import get_tags

import specc.estimators
from specc.estimators.exports.dispatch import export
from specc.exporting.graph import Graph
from specc.exporting.vector import NotExportable
from tests.browser import evaluate, inputs

WIDTH, CODES = 5, 4
"""The last column holds the codes of a category."""


def table(rows, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, WIDTH))
    X[:, 1], X[:, CODES] = X[:, 1].round(), random.integers(0, 7, rows)
    y = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] + 2 * (X[:, CODES] % 3 == 1) + random.normal(0, 0.3, rows)
    return X, y


def fitted(model, target="number", stops=False):
    X, y = table(150, seed=0)
    y = {
        "number": y,
        "positive": np.exp(y / 3),
        "curve": np.column_stack([y, X[:, 0], y**2]),
        "two": np.digitize(y, [0.5]),
        "three": np.digitize(y, [0, 1.5]),
    }[target]
    if takes_gaps(model):
        X[::5, 0] = X[::7, CODES] = np.nan
    # Rows that contradict the others soon end the training.
    held = {"eval_set": [(X[:40], np.concatenate([y[:22], y[50:68]]))]} if stops else {}
    return model.fit(X, y, **held)


def takes_gaps(model):
    return get_tags(model).input_tags.allow_nan


def hard_rows(model, graph):
    """New rows with gaps, zeros and new categories, and rows on and beside the thresholds."""
    random = np.random.default_rng(1)
    blocks = [table(70, seed=1)[0]]
    blocks[0][::6, CODES], blocks[0][1::8, 3] = 9, 0
    for node in (node for node in graph.nodes if node.operation == "trees"):
        tests, thresholds = node.settings["tests"], node.settings["thresholds"]
        features = (tests[tests > 0].astype(int) - 1) // 2
        for feature in range(CODES):
            own = thresholds[(features == feature) & (abs(thresholds) < 1e30)][:12]
            single = own.astype(np.float32)
            above, below = np.nextafter(single, np.float32(9e9)), np.nextafter(single, np.float32(-9e9))
            between = (single.astype(float) + above) / 2
            values = np.concatenate([own, np.nextafter(own, 9e9), above, below, between])
            # These differ in one feature, as the rows of a profile do.
            rows = np.tile(blocks[0][2 + feature], (len(values), 1))
            scattered = table(len(values), seed=feature)[0]
            rows[:, feature] = scattered[:, feature] = values
            blocks += [rows, scattered]
    if takes_gaps(model):
        blocks[0][random.random(blocks[0].shape) < 0.15] = np.nan
    return np.vstack(blocks)


def assert_exported(model, tolerance=1e-12):
    outputs = export(model, inputs(WIDTH))
    traced = {
        "predict": outputs.predicted,
        "predict_proba": outputs.probabilities,
        "decision_function": outputs.margins,
    }
    graph = Graph({name: vector for name, vector in traced.items() if vector is not None})
    assert set(graph.outputs) == {name for name in traced if hasattr(model, name)}
    X = hard_rows(model, graph)
    for name, values in evaluate(graph, X).items():
        if name == "predict" and is_classifier(model):
            values = model.classes_[values.astype(int)]
        expected = getattr(model, name)(X).reshape(len(X), -1)
        np.testing.assert_allclose(values, expected, rtol=tolerance, atol=tolerance, err_msg=name)


FEW = {"n_estimators": 6, "random_state": 0}
BINNED = {"max_iter": 6, "min_samples_leaf": 3, "random_state": 0}


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (tree.DecisionTreeRegressor(random_state=0), "curve"),
        (tree.DecisionTreeRegressor(min_samples_leaf=100), "number"),
        (tree.DecisionTreeClassifier(max_leaf_nodes=9, class_weight="balanced", random_state=0), "three"),
        (ensemble.RandomForestRegressor(**FEW), "number"),
        (ensemble.RandomForestClassifier(**FEW), "two"),
        (ensemble.ExtraTreesRegressor(**FEW), "curve"),
        (ensemble.ExtraTreesClassifier(min_samples_leaf=3, **FEW), "three"),
        (ensemble.GradientBoostingRegressor(loss="huber", **FEW), "number"),
        (ensemble.GradientBoostingRegressor(init=Ridge(), **FEW), "number"),
        (ensemble.GradientBoostingClassifier(loss="exponential", **FEW), "two"),
        (ensemble.GradientBoostingClassifier(init="zero", **FEW), "two"),
        (ensemble.GradientBoostingClassifier(n_iter_no_change=1, tol=0.1, **FEW), "three"),
        (ensemble.HistGradientBoostingRegressor(loss="gamma", **BINNED), "positive"),
        (ensemble.HistGradientBoostingRegressor(categorical_features=[CODES], **BINNED), "number"),
        (ensemble.HistGradientBoostingClassifier(early_stopping=True, **BINNED), "two"),
        (ensemble.HistGradientBoostingClassifier(**BINNED), "three"),
        (ensemble.AdaBoostRegressor(**FEW), "number"),
        (ensemble.AdaBoostRegressor(Ridge(), n_estimators=40, random_state=0), "number"),
        (ensemble.AdaBoostClassifier(**FEW), "two"),
        (ensemble.AdaBoostClassifier(**FEW), "three"),
        (ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(), **FEW), "three"),
        (ensemble.AdaBoostClassifier(LogisticRegression(), **FEW), "three"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_scikit_learns_trees_predict_the_same(model, target):
    # Boosting hands its `init` the inputs in single precision.
    assert_exported(fitted(model, target), 1e-6 if isinstance(getattr(model, "init", 0), Ridge) else 1e-12)


def booster(library, target, params):
    kind = "Classifier" if target in ("two", "three") else "Regressor"
    module = pytest.importorskip(library)
    if library == "catboost":
        return getattr(specc.estimators, f"CatBoost{kind}")(**FEW | {"depth": 3} | params)
    if library == "xgboost":
        return getattr(module, f"XGB{kind}")(**FEW | {"n_jobs": 1} | params)
    return getattr(module, f"LGBM{kind}")(
        **FEW | {"n_jobs": 1, "verbose": -1, "min_child_samples": 4} | params
    )


TYPED = {"enable_categorical": True, "feature_types": [*"qqqqc"]}
STOPS = {"n_estimators": 40, "early_stopping_rounds": 2, "learning_rate": 0.5}


@pytest.mark.parametrize(
    ("library", "target", "params"),
    [
        ("xgboost", "number", {"missing": 0}),
        ("xgboost", "number", TYPED),
        ("xgboost", "number", TYPED | {"max_cat_to_onehot": 20}),
        ("xgboost", "number", STOPS | {"num_parallel_tree": 2, "subsample": 0.7}),
        ("xgboost", "number", {"booster": "dart", "rate_drop": 0.5}),
        ("xgboost", "number", {"tree_method": "exact", "gamma": 5}),
        ("xgboost", "number", {"objective": "reg:quantileerror", "quantile_alpha": 0.3}),
        ("xgboost", "positive", {"objective": "reg:tweedie"}),
        ("xgboost", "curve", {}),
        ("xgboost", "curve", {"multi_strategy": "multi_output_tree"}),
        ("xgboost", "two", {}),
        ("xgboost", "two", {"booster": "gblinear"}),
        ("xgboost", "two", {"booster": "dart", "rate_drop": 0.5}),
        ("xgboost", "two", {"base_score": 0.2}),
        ("xgboost", "two", {"objective": "binary:hinge"}),
        ("xgboost", "three", {}),
        ("xgboost", "three", {"objective": "multi:softmax"}),
        ("xgboost", "three", {"booster": "gblinear"}),
        ("lightgbm", "number", {}),
        ("lightgbm", "number", {"zero_as_missing": True}),
        ("lightgbm", "number", {"use_missing": False, "reg_sqrt": True}),
        ("lightgbm", "number", {"categorical_column": [CODES], "min_data_per_group": 2, "cat_smooth": 1}),
        ("lightgbm", "number", STOPS),
        ("lightgbm", "number", {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0}),
        ("lightgbm", "number", {"min_child_samples": 100}),
        ("lightgbm", "positive", {"objective": "poisson"}),
        ("lightgbm", "two", {"sigmoid": 0.7}),
        ("lightgbm", "two", {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}),
        ("lightgbm", "three", {"linear_tree": True, "num_leaves": 4}),
        ("lightgbm", "three", {"objective": "multiclassova"}),
        ("lightgbm", "two", {"objective": "cross_entropy_lambda"}),
        ("catboost", "number", {}),
        ("catboost", "number", STOPS | {"nan_mode": "Max"}),
        ("catboost", "number", {"grow_policy": "Lossguide"}),
        ("catboost", "positive", {"loss_function": "Tweedie:variance_power=1.5"}),
        ("catboost", "curve", {"loss_function": "MultiRMSE"}),
        ("catboost", "two", {}),
        ("catboost", "number", {"depth": 0}),
        ("catboost", "three", {"grow_policy": "Depthwise"}),
        ("catboost", "three", {"loss_function": "MultiClassOneVsAll"}),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:.*eval_set", "ignore:.*categorical_")
def test_boosters_predict_the_same(library, target, params):
    model = fitted(booster(library, target, params), target, stops="early_stopping_rounds" in params)
    assert_exported(model, 1e-6 if library == "xgboost" else 1e-12)


def test_xgboost_is_summed_in_its_own_precision():
    assert_exported(fitted(booster("xgboost", "number", {"n_estimators": 60})), tolerance=0)


@pytest.mark.parametrize(
    ("library", "target", "params", "named"),
    [
        ("lightgbm", "two", {"pred_early_stop": True}, "pred_early_stop"),
        ("lightgbm", "number", {"objective": lambda y, guess: (guess - y, np.ones(len(y)))}, "objective"),
        ("catboost", "number", {"cat_features": [CODES]}, "cat_features"),
        ("catboost", "number", {"loss_function": "RMSEWithUncertainty"}, "RMSEWithUncertainty"),
    ],
)
def test_what_cannot_be_exported_is_named(library, target, params, named):
    with pytest.raises(NotExportable, match=named):
        export(fitted(booster(library, target, params), target), inputs(WIDTH))


def test_a_forest_takes_a_few_bytes_for_each_leaf():
    model = ensemble.ExtraTreesRegressor(30, random_state=0).fit(*table(300, seed=0))
    packed = Graph({"predicted": export(model, inputs(WIDTH)).predicted}).packed()
    assert len(packed) < 9 * sum(member.get_n_leaves() for member in model.estimators_)
