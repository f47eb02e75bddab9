"""scikit-learn's estimator checks, on every public estimator."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from specc import estimators as ours
from tests.projects import smooth_table

CLASSES = {
    name: value
    for name in ours.__all__
    if isinstance(value := getattr(ours, name), type) and issubclass(value, BaseEstimator)
}
FOLDS = ours.Validation(2)


def regressor():
    return ours.Prepared(Ridge(random_state=0), normalize_features="none", normalize_target="none")


def classifier():
    return ours.Prepared(GaussianNB(), normalize_features="none")


EXAMPLES = {
    "Auto": [ours.Auto({"ridge": regressor()}, FOLDS), ours.Auto({"bayes": classifier()}, FOLDS)],
    "Average": [ours.Average({"ridge": regressor()}, FOLDS), ours.Average({"bayes": classifier()}, FOLDS)],
    "BayesianNet": [ours.BayesianNet(2, epochs=20)],
    "Equation": [ours.Equation(form="power_law")],
    "Formula": [ours.Formula("2 * coalesce(column_0, 0)")],
    "FormulaClassifier": [ours.FormulaClassifier("CASE WHEN column_0 > 1e9 THEN 2 ELSE 1 END")],
    "GaussianProcess": [ours.GaussianProcess()],
    "GaussianProcessClasses": [ours.GaussianProcessClasses()],
    "NetworkClassifier": [ours.NetworkClassifier(8, epochs=15, learning_rate=0.05)],
    "NetworkRegressor": [ours.NetworkRegressor(8, epochs=15, learning_rate=0.05)],
    "PerClass": [ours.PerClass({"bayes": classifier()}, FOLDS)],
    "Prepared": [ours.Prepared(Ridge()), ours.Prepared(LogisticRegression())],
    "QuickProcess": [ours.QuickProcess(steps=3)],
    "QuickProcessClassifier": [ours.QuickProcessClassifier(steps=2, tuning_rows=30)],
    "Restarts": [ours.Restarts({"ridge": regressor()}, FOLDS, count=2)],
    "Search": [
        ours.Search(regressor(), [ours.Grid({"alpha": [0.1, 1]})], FOLDS),
        ours.Search(classifier(), [ours.Grid({"var_smoothing": [1e-9, 1e-8]})], FOLDS),
    ],
    "Stack": [ours.Stack({"ridge": regressor()}, FOLDS), ours.Stack({"bayes": classifier()}, FOLDS)],
    "Threshold": [ours.Threshold(classifier(), FOLDS, positive=1, at=0.5)],
    "TrendTrees": [ours.TrendTrees(3, pairs=1)],
    "TrendTreesClassifier": [ours.TrendTreesClassifier(3, pairs=1)],
    "Unvalidated": [ours.Unvalidated(regressor())],
    "Vaegan": [
        ours.Vaegan(
            epochs=2, learning_rate=0.002, adversarial=0, reconstruction=0, kl=0, information=0, smooth=False
        )
    ],
}
NEED_TORCH = ("NetworkClassifier", "NetworkRegressor", "Vaegan")

TOO_FEW_ROWS = {"check_fit2d_1sample": "One row is refused, in words that count rows and folds, not samples."}
OTHER_LABELS = {"check_classifiers_classes": "It names a class, and the check's labels are others."}
EXPECTED_FAILURES = {
    "Auto": TOO_FEW_ROWS,
    "Average": TOO_FEW_ROWS,
    "Formula": {
        "check_regressor_data_not_an_array": "A formula names its columns, and the check's frame has others."
    },
    "FormulaClassifier": {
        "check_classifier_data_not_an_array": "A formula names its columns, and the check's frame has others."
    }
    | OTHER_LABELS,
    "PerClass": TOO_FEW_ROWS
    | {"check_classifiers_train": "Its `rule` picks the class, which need not have the highest score."},
    "Restarts": TOO_FEW_ROWS,
    "Search": TOO_FEW_ROWS,
    "Stack": TOO_FEW_ROWS,
    "Threshold": TOO_FEW_ROWS | OTHER_LABELS,
}


def cases():
    for name, examples in EXAMPLES.items():
        marks = [pytest.mark.needs("torch")] if name in NEED_TORCH else []
        for example in examples:
            yield pytest.param(example, id=f"{name}-{get_tags(example).estimator_type}", marks=marks)


def test_every_public_estimator_has_an_example():
    assert {type(example) for examples in EXAMPLES.values() for example in examples} == {*CLASSES.values()}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", list(cases()))
def test_it_passes_scikit_learns_checks(estimator):
    expected = EXPECTED_FAILURES.get(type(estimator).__name__, {})
    with threadpool_limits(1):
        results = check_estimator(estimator, expected_failed_checks=expected, on_skip=None)
    # A check that has begun to pass must leave the list.
    assert {result["check_name"] for result in results if result["status"] == "xfail"} == set(expected)


def test_a_frame_is_read_by_name_and_an_array_by_position():
    table = smooth_table(30)
    X, y = table["a", "b"], table["y"]
    model = ours.Prepared(Ridge()).fit(X, y)
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (2, ["a", "b"])
    assert np.array_equal(model.predict(table["c", "b", "a"]), model.predict(X))
    with pytest.raises(ValueError, match="has 3 features, but Prepared is expecting 2"):
        model.fit(X.to_numpy(), y).predict(table["a", "b", "c"].to_numpy())


def test_a_few_fractions_may_be_labels():
    grades = np.repeat([0.5, 1.5, 2.5], 4)
    X = (grades + np.linspace(0, 0.1, 12))[:, None]
    assert np.array_equal(classifier().fit(X, grades).predict(X), grades)


def test_a_composite_takes_what_the_estimators_inside_it_take():
    X = np.random.default_rng(0).normal(size=(20, 3))
    y = X @ [1.0, 2.0, 3.0]
    search = ours.Search(Ridge(), [ours.Grid({"alpha": [0.1, 10]})], FOLDS).fit(csr_array(X), y)
    assert search.predict(csr_array(X)) == pytest.approx(Ridge(0.1).fit(csr_array(X), y).predict(X))
    # A pipeline does not say that it takes missing values.
    X[0, 0], filling = np.nan, make_pipeline(SimpleImputer(), Ridge())
    assert ours.Average({"one": filling}, FOLDS).fit(X, y).predict(X) == pytest.approx(
        filling.fit(X, y).predict(X)
    )


def test_only_a_fitted_generative_model_has_draws():
    X, model = np.eye(3), regressor()
    with pytest.raises(NotFittedError):
        model.draws(X)
    with pytest.raises(TypeError, match="needs a generative model, not Ridge"):
        model.fit(X, [1.0, 2.0, 3.0]).draws(X)
