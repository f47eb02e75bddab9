import warnings

import numpy as np
import pytest
from sklearn import kernel_ridge, linear_model, neighbors, neural_network, preprocessing, svm
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import specc
from specc.fitting.fit import Fit, perform
from specc.fitting.rows import Rows
from specc.notes import Note
from specc.repeated_notes import for_targets
from specc.study.fit_warnings import in_spec_terms

X = np.random.default_rng(0).normal(size=(30, 3))
X = np.column_stack([X, X[:, 0] + 1e-9 * X[:, 1]])
Y = (3 * X[:, 0] + X[:, 1] ** 2 > 1) * 1


@pytest.mark.parametrize(
    ("model", "key"),
    [
        (linear_model.Lasso(1e-6, max_iter=1), "`max_iter`"),
        (linear_model.LogisticRegression(max_iter=1), "`max_iter`"),
        (linear_model.LogisticRegression(max_iter=1, solver="saga"), "`max_iter`"),
        (linear_model.Ridge(1e-14), "`alpha`"),
        (linear_model.RidgeCV(cv=30), "`cv`"),
        (kernel_ridge.KernelRidge(alpha=0), "`alpha`"),
        (svm.SVR(max_iter=1), "`C`"),
        (svm.LinearSVR(max_iter=1), "`C`"),
        (neural_network.MLPRegressor(max_iter=1), "`learning_rate_init`"),
        (GaussianProcessRegressor(kernels.RBF(0.01, (0.001, 0.01)), alpha=1), "no use for"),
        (GaussianProcessRegressor(kernels.WhiteKernel(10, (10, 20))), "`alpha`"),
        (GaussianProcessRegressor(kernels.ConstantKernel(1e-3, (1e-4, 1e-3)), alpha=0.1), "`constant_value`"),
        (preprocessing.QuantileTransformer(), "`n_quantiles`"),
        (neighbors.LocalOutlierFactor(50), "`n_neighbors`"),
    ],
)
def test_what_the_installed_library_says_is_known(model, key):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(X, Y)
    (said,) = in_spec_terms(str(one.message) for one in caught)
    assert key in said


def test_a_candidate_with_too_many_neighbours_is_explained(project):
    run = project.run("split: {test: 0.2, folds: 2}\nmodels: {knn: {search: {grid: {n_neighbors: [2, 30]}}}}")
    message = run.table("notes").filter(kind="failed_trial")["message"].item()
    assert "24 training rows, too few for 30 neighbours" in message


def test_an_unknown_warning_is_kept_once_whatever_its_figures():
    assert in_spec_terms(["Odd {0}\n by 1.5e-3", "Odd {0} by 20", "New"]) == ["Odd {0} by 1.5e-3", "New"]


def test_harmless_warnings_of_a_kernel_are_one():
    said = "The optimal value found for dimension 0 of parameter k1__{} is close to the specified {} bound 1."
    assert (
        len(in_spec_terms([said.format("length_scale", "upper"), said.format("constant_value", "lower")]))
        == 1
    )


def test_a_note_names_its_targets_and_models_together_and_loses_none():
    def note(model, text="odd"):
        return Note("fit_warning", model, f"Fitting `{model}` warned: {text}")

    scoped = [(target, note(model)) for target in "yz" for model in "ab"]
    assert [one.message for one in for_targets([*scoped, ("y", note("c")), ("y", note("a", "new"))])] == [
        "For the targets `y` and `z`: fitting `a` and `b` warned: odd",
        "For the target `y`: fitting `c` warned: odd",
        "For the target `y`: fitting `a` warned: new",
    ]


def test_variants_and_splits_share_one_printed_note_and_each_model_stores_its_own(project):
    spec = "split: {test: {folds: 2}, folds: 2}\nmodels: {svm: {params: {max_iter: 1}, vary: {C: [1, 2]}}}"
    done = project.cli("run", project.spec(spec), "--workers", 1)
    for text in (done.stderr, project.cli("show", "study").stdout):
        assert text.count("warned") == 1 and "`svm[C=1]` and `svm[C=2]` warned: the solver stopped" in text
    assert project.sql("FROM notes WHERE kind = 'fit_warning'")["subject"].to_list() == [
        "svm[C=1]",
        "svm[C=2]",
    ]


def test_a_fit_keeps_the_warning_of_an_ill_conditioned_matrix():
    (result,) = perform([Fit(linear_model.Ridge(1e-14), Rows(X, Y * 1.0))])
    assert "`alpha`" in in_spec_terms(result.warnings)[0]


def test_a_formula_that_is_sure_to_fail_is_refused_before_any_fit(project):
    spec = (
        "derive: {gappy: CASE WHEN a > 1.2 THEN a END}\nfeatures: [a, b]\nmodels: {law: {kind: formula, %s}}"
    )
    with pytest.raises(specc.UserError, match=r"has no value for \d+ of 60 rows: `gappy` is missing"):
        specc.check(project.spec(spec % "formula: k * gappy, constants: {k: 1}"))
    specc.check(project.spec(spec % "formula: 'k * coalesce(gappy, 1)', constants: {k: 1}"))
