import json

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import specc
from specc.catalogue.portfolio import EFFORTS, portfolio
from specc.estimators import Auto, Validation
from specc.estimators.preprocessing.normalizer import Normalizer
from tests.projects import smooth_table

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(50, 3))
y = np.sin(X[:, 0]) + X[:, 1] / 2 + RANDOM.normal(0, 0.05, 50)


def test_columns_of_a_target_are_blended_alike_in_any_unit():
    targets = np.column_stack([y, X[:, 2] + y])
    members = {"ridge": Ridge(), "near": KNeighborsRegressor(3)}
    plain, scaled = (Auto(members, Validation()).fit(X, targets * unit) for unit in ([1, 1], [1, 1000]))
    weights = plain.details()["weights"]
    by_hand = sum(weights[name] * one.fit(X, targets).predict(X) for name, one in members.items())
    assert plain.predict(X) == pytest.approx(by_hand)
    assert scaled.predict(X) == pytest.approx(by_hand * [1, 1000])


@pytest.mark.parametrize(("metric", "share"), [("max_error", 0.2), ("mae", 0.0)])
def test_the_blend_follows_the_metric(metric, share):
    """A fifth of the values are 2 and the others 1, so the best constant is their mean or their median."""
    target = 1.0 + (np.arange(2000) % 5 == 0)
    members = {str(value): DummyRegressor(strategy="constant", constant=value) for value in (1, 2)}
    auto = Auto(members, Validation(2, metric)).fit(np.zeros((2000, 1)), target)
    assert auto.details()["weights"]["2"] == pytest.approx(share, abs=0.03)


def test_balanced_accuracy_changes_the_classes_and_not_the_probabilities():
    rare = y + np.random.default_rng(1).normal(0, 0.5, 50) > 1
    members = {"logistic": LogisticRegression(), "near": KNeighborsClassifier()}
    plain, balanced = (Auto(members, Validation(3, by)).fit(X, rare) for by in ("f1", "balanced_accuracy"))
    chances = plain.predict_proba(X)[:, 1]
    assert balanced.predict_proba(X)[:, 1] == pytest.approx(chances)
    assert (plain.predict(X) == (chances > 0.5)).all()
    assert (balanced.predict(X) == (chances > rare.mean())).all()
    assert balanced.predict(X).sum() > plain.predict(X).sum()


def test_a_member_that_cannot_be_fitted_is_left_out():
    auto = Auto({"ridge": Ridge(), "too_many": KNeighborsRegressor(500)}, Validation()).fit(X, y)
    assert auto.predict(X) == pytest.approx(Ridge().fit(X, y).predict(X))
    assert "too_many" in auto.left_out_[0]


def test_only_positive_skewed_columns_are_logged_and_far_values_are_bent():
    columns = np.column_stack([np.exp(2 * X[:, 0]), X[:, 1] ** 3, RANDOM.uniform(1, 2, 50)])
    logged = Normalizer("log_if_skewed").fit(columns)
    assert logged.transform(columns) == pytest.approx(np.column_stack([2 * X[:, 0], columns[:, 1:]]))
    every = Normalizer("log_if_positive").fit(columns).transform(columns)
    assert every == pytest.approx(np.column_stack([2 * X[:, 0], columns[:, 1], np.log(columns[:, 2])]))
    bent = Normalizer("robust_clipped").fit(X)
    assert np.abs(bent.transform(1e6 * X)).max() <= 3 and np.isfinite(logged.transform(-columns)).all()
    for normalizer, values in ((logged, columns), (bent, X)):
        assert normalizer.inverse_transform(normalizer.transform(values)) == pytest.approx(values)


@pytest.mark.parametrize("task", ["regression", "classification", "curve"])
@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("rows", [60, 400, 401, 5000, 5001, 50_000, 10**6])
def test_members_have_distinct_names_and_fast_needs_no_torch(task, effort, rows):
    members = portfolio(effort, task, rows)
    assert len({member.name for member in members}) == len(members) > 1
    assert effort != "fast" or "mlp" not in [member.entry["kind"] for member in members]


@pytest.mark.parametrize("classes", [False, True])
def test_normal_effort_shows_its_members_keeps_groups_and_repeats_with_other_workers(project, classes):
    table = smooth_table(45).with_columns(lab=pl.int_range(45) // 3)
    if classes:
        table = table.with_columns(y=(pl.col("y") > 9.5).cast(pl.String))
    run = project.run("split: {test: 0.2, folds: 2, group: lab}\nmodels: {auto: {}, baseline: {}}", table)
    assert run.leaderboard["model"][0] == "auto"
    weights = json.loads(run.table("models").filter(kind="auto")["details"].item())["weights"]
    assert min(weights.values()) >= 0 and sum(weights.values()) == pytest.approx(1)
    assert list(weights) == [member.name for member in portfolio("normal", run.task, 45)]
    code = (project.folder / "generated/study/train_auto.py").read_text("utf-8")
    assert all(f'"{name}":' in code for name in weights) and "NetworkRegressor(" in code.replace(
        "Classifier", "Regressor"
    )
    verdict = specc.verify("study", project=project.folder, leakage=True, workers=1 + classes)
    assert (verdict.outcome, verdict.leaks) == ("identical", [])


def test_another_librarys_model_by_import_path(project):
    run = project.run(
        """
        features: [a, b]
        normalizations: none
        split: {test: {where: c > 2.5}, folds: 2}
        models:
          lightgbm: {kind: lightgbm.LGBMRegressor, params: {min_child_samples: 3, verbose: -1}}
        """
    )
    train, test = (smooth_table().filter((pl.col("c") > 2.5) == held) for held in (False, True))
    plain = LGBMRegressor(min_child_samples=3, random_state=0, verbose=-1).fit(
        train["a", "b"].to_numpy(), train["y"].to_numpy()
    )
    assert (
        run.table("predictions").filter(part="test")["predicted"].to_list()
        == plain.predict(test["a", "b"].to_numpy()).tolist()
    )
