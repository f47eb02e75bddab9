"""What resolving settles, and that a run keeps it."""

import json
import shutil
from dataclasses import replace

import polars as pl
import pytest

import specc
from specc.compiler.resolved import from_json, to_json
from specc.compiler.resolver import outlines
from specc.manifest import RESOLVED
from specc.reporting.facts import Facts
from specc.reporting.methods import methods
from specc.spec.loader import load
from specc.tasks import CLASSIFICATION, REGRESSION
from tests.projects import ROOT, smooth_table
from tests.reporting.prose import methods_text

RIDGE = "\nmodels: {ridge: {}}"
GRADED = smooth_table().with_columns(y=pl.Series(["10", "9", "100"] * 20))
STUDY = """
    derive: {twice: 2 * y}
    split: {test: {folds: 2}, folds: 2}
    models:
      ridge: {search: default, untuned: true}
      knn: {vary: {n_neighbors: [2, 3]}, features: [a], normalizations: {features: robust}}
    combiners:
      stacking: {of: [ridge, knn]}
    analyses: {importance: {models: [knn], repeats: 1}}
"""


def resolved(project, text, table=None):
    folder = specc.compile(project.spec(text, table), project=project.folder)
    return from_json((folder / RESOLVED).read_bytes())[0]


def test_variants_and_defaults_are_settled(project):
    target = resolved(project, STUDY).target
    ridge, *near = target.models
    assert (target.task, target.metrics, target.strata) == (REGRESSION, ["rmse", "mae", "r2"], None)
    assert (target.inputs.features, target.ingredients) == (["a", "b", "c", "kind"], ["twice"])
    assert [(stage.method, stage.draws) for stage in ridge.stages] == [("random", 20)]
    assert near[0].inputs == replace(target.inputs, features=["a"], normalize_features=["robust"])
    variants = ["knn[n_neighbors=2]", "knn[n_neighbors=3]"]
    assert target.combiners[0].members == ["ridge", *variants]
    assert target.analyses == {"importance": {"models": variants, "repeats": 1}}


def test_the_file_states_defaults_so_that_later_ones_cannot_change_it(project):
    text = "models: {ridge: {search: {random: {alpha: [1, 2]}}}}\ncombiners: {stacking: {of: [ridge]}}"
    stored = json.loads(to_json([resolved(project, text)]))
    assert stored["split"]["test"] == {"folds": 5, "repeats": 1}
    assert stored["target"]["models"][0]["stages"][0]["draws"] == 20
    assert stored["target"]["combiners"][0]["entry"]["meta"] == "ridge"


@pytest.mark.parametrize(
    ("split", "strata"),
    [("{}", "y"), ("{stratify: none}", None), ("{stratify: kind}", "kind"), ("{order: c}", None)],
)
def test_classes_are_the_strata_unless_the_split_says_otherwise(project, split, strata):
    target = resolved(
        project, f"target: {{column: y, task: classification}}\nsplit: {split}{RIDGE}", GRADED
    ).target
    assert (target.classes, target.strata) == (["9", "10", "100"], strata)


def test_the_size_of_the_table_picks_the_members_of_auto(project):
    def members(study):
        return [member.name for member in study.target.models[0].members]

    text = "models: {auto: {effort: fast}}"
    assert "bayesian_net" in members(resolved(project, text))
    assert "bayesian_net" not in members(resolved(project, text, smooth_table(401)))
    numbers, classes = outlines(load(project.spec(text)))
    assert (numbers.target.task, classes.target.task) == (REGRESSION, CLASSIFICATION)
    assert "ridge" in members(numbers) and "logistic" in members(classes)


@pytest.mark.parametrize(
    "file", sorted(ROOT.glob(f"generated/*/{RESOLVED}")), ids=lambda file: file.parent.name
)
def test_a_shipped_study_reads_back_as_it_was_written(file):
    content = file.read_bytes().replace(b"\r\n", b"\n")
    assert to_json(from_json(content)) == content


def test_odd_values_read_back(project):
    name = 'a "b" \\ {압}\n' * 12
    text = f"models: {{{json.dumps(name)}: {{kind: xgboost, params: {{missing: .inf, max_depth: none}}}}}}"
    [model] = resolved(project, text).target.models
    assert (model.name, model.entry.params) == (name, {"missing": float("inf"), "max_depth": None})


def test_a_run_without_the_file_gets_the_same_study_from_its_spec(project):
    """That is how specc 0.1 stored a run. The data and the generated folder are gone by then."""
    run = project.run(STUDY)
    stored = Facts(run)
    study, text = stored.study, methods(stored)
    (run.folder / "code" / RESOLVED).unlink()
    (project.folder / "table.csv").unlink()
    shutil.rmtree(project.folder / "generated")
    assert Facts(run).study == study
    assert methods(Facts(run)) == text != []


def test_the_methods_follow_the_stored_study_and_not_todays_defaults(project, monkeypatch):
    run = project.run(STUDY)
    monkeypatch.setattr("specc.compiler.resolver.DEFAULT_DRAWS", 7)
    assert "up to 20 draws" in methods_text(Facts(run))


def test_an_edit_of_the_file_marks_the_run_and_an_unreadable_one_gives_no_methods(project):
    text = "split: {test: 0.3, folds: 2}" + RIDGE
    folder = specc.compile(project.spec(text), project=project.folder)
    (folder / RESOLVED).write_text('{"name": 1}', encoding="utf-8")
    run = project.run(text)
    assert run.edited
    assert methods(Facts(run)) == []


def test_the_runs_of_0_1_keep_their_methods(project):
    shutil.unpack_archive(ROOT / "tests/warehouse/format_1.zip", project.folder)
    texts = {run.study: methods_text(Facts(run)) for run in specc.runs(project=project.folder)}
    assert "We tuned ridge by a grid search. The search of ridge chose alpha = " in texts["number"]
    assert "validated on 2 folds, stratified by class" in texts["grade"]
    assert "sampled as a curve at 4 even steps of x up to 4" in texts["shape"]
