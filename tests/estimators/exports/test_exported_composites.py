"""Searches, thresholds and combiners give in the browser what they give in Python."""

import copy
from itertools import product

import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, SGDRegressor
from sklearn.naive_bayes import GaussianNB

from specc.catalogue.names import CLASS_SCORES, META_MODELS, RULES
from specc.estimators.combiners.combiner import Average, Restarts
from specc.estimators.combiners.per_class import PerClass
from specc.estimators.combiners.stack import Auto, Stack
from specc.estimators.exports.fitted import exported
from specc.estimators.prepared import Prepared
from specc.estimators.search.search import Search
from specc.estimators.search.stages import Grid
from specc.estimators.threshold import Threshold
from specc.estimators.training import Unvalidated, final_model, fold_model
from specc.exporting.columns import input_columns
from specc.exporting.vector import NotExportable
from specc.fitting.rows import Rows
from specc.splits.folds import Validation
from specc.tasks import task_named
from tests.estimators.exports.simulated import CURVES, FAILED, GRADES, NEW, X, Y, assert_exported

FOLDS = Validation(2)
LOGGED = {"features": ["span", "load"], "normalize_columns": {"span": "log"}}
REGRESSORS = {
    "tuned": Search(Prepared(Ridge()), [Grid({"alpha": [0.1, 10]})], FOLDS),
    "logged": Prepared(Ridge(), **LOGGED),
}
CLASSIFIERS = {"margins": Prepared(RidgeClassifier()), "logged": Prepared(GaussianNB(), **LOGGED)}
WITH_ZERO = pl.concat([NEW, X[:1].with_columns(span=0.0, shape=pl.lit("round"))])
TASKS = {
    "numbers": (REGRESSORS, Rows(X, Y)),
    "curves": (REGRESSORS, Rows(X, CURVES, task=task_named("curve"))),
    "two classes": (CLASSIFIERS, Rows(X, FAILED, task=task_named("classification", "yes"))),
    "three classes": (CLASSIFIERS, Rows(X, GRADES, task=task_named("classification"))),
}


def assert_final_and_fold_exported(model, rows, refused=1):
    for fitted in (final_model(model, rows, FOLDS), fold_model(model, rows, FOLDS, 1)):
        assert assert_exported(fitted, WITH_ZERO) == refused


@pytest.mark.parametrize("task", TASKS)
def test_average(task):
    members, rows = TASKS[task]
    assert_final_and_fold_exported(Average(members, FOLDS), rows)


@pytest.mark.parametrize(
    ("task", "meta"),
    [*product(["numbers", "three classes"], META_MODELS), ("curves", "ridge"), ("two classes", "ridge")],
)
def test_stack(task, meta):
    members, rows = TASKS[task]
    passes = task != "curves" and meta == "ridge"
    passed = {"passthrough": ["bars", "shape", "grade"], "categorical": ["grade"]} if passes else {}
    assert_final_and_fold_exported(Stack(members, FOLDS, meta=meta, **passed), rows)


@pytest.mark.parametrize(
    ("task", "metric"), [*product(TASKS, [None]), ("three classes", "balanced_accuracy")]
)
def test_auto(task, metric):
    members, rows = TASKS[task]
    assert_final_and_fold_exported(Auto(members, Validation(2, metric)), rows)


@pytest.mark.parametrize("keep", ["best", "mean"])
def test_restarts(keep):
    model = Restarts({"random": Prepared(SGDRegressor(), **LOGGED)}, FOLDS, count=3, keep=keep)
    assert_final_and_fold_exported(model, TASKS["numbers"][1])


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_threshold(positive):
    model = Threshold(CLASSIFIERS["logged"], FOLDS, positive=positive, sensitivity=0.9)
    assert_final_and_fold_exported(model, TASKS["two classes"][1])


def test_a_model_that_is_not_validated():
    assert assert_exported(Unvalidated(Prepared(LogisticRegression())).fit(X, GRADES)) == 0


@pytest.mark.parametrize("within", [None, "shape", "tied"])
def test_per_class_with_every_rule(within):
    model = PerClass(CLASSIFIERS, FOLDS, within=within, classes=["middle", "low"]).fit(X, GRADES)
    # One member has margins and the other has none, so both kinds of native score meet.
    assert {expert.member for expert in model.experts_} == set(CLASSIFIERS)
    for rule, scores in product(RULES, CLASS_SCORES):
        assert_exported(copy.copy(model).set_params(rule=rule, scores=scores), WITH_ZERO)


def test_a_subclass_is_refused_by_name():
    class Doubled(Average):
        pass

    with pytest.raises(NotExportable, match="the class Doubled"):
        exported(Doubled(REGRESSORS, FOLDS), input_columns(X))
