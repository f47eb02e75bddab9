"""Models that differ only in their threshold: their ranks, their notes and their figures."""

import json

import numpy as np
import polars as pl
import pytest

from specc.reporting.answer import answer
from specc.reporting.facts import Facts
from specc.reporting.report import exhibits
from specc.reporting.tables import tables
from tests.projects import Project
from tests.reporting.prose import methods_text
from tests.reporting.test_decisions import walls

STUDY = """
target: {column: y, positive: fails}
features: [a, b]
split: {test: {folds: 2}, folds: 2}
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ties"))
    project.write("other.csv", walls(40, 1))
    models = "{a: {kind: naive_bayes, threshold: 0.9}, z: {kind: naive_bayes, threshold: 0.02}}"
    rest = "external: {lab: other.csv}\nanalyses: {calibration: {strategy: quantile, bins: 4}}"
    return project.run(f"{STUDY}models: {models}\n{rest}", walls())


def test_a_later_metric_breaks_a_tie_before_the_name_does(run):
    assert set(run.leaderboard.filter(rank=1)["model"]) == {"z"}
    picked = run.table("models").filter(role="selected").drop_nulls("split")["details"]
    assert list(map(json.loads, picked)) == [{"model": "z", "tie_broken_by": "sensitivity"}] * 2
    found = dict(run.leaderboard.filter(metric="sensitivity")["model", "validation"].rows())
    assert found["selected"] == found["z"] > found["a"]
    note = run.table("notes").filter(kind="tied_ranking")["message"].item()
    assert "`z` ranks first by its validation `sensitivity`" in note


def test_the_prose_tells_of_the_tie_and_of_auc_within_splits(run):
    text = " ".join(answer(Facts(run)).sentences)
    assert "best validation score" not in text and "auc is taken within each split" in text
    assert "tied for the best validation auc in 2 splits, and validation sensitivity decided" in text
    assert "other overlap was not ruled out" in methods_text(Facts(run))


def test_the_tables_have_external_rates_with_intervals_and_the_final_threshold(run):
    shown = {name: table.result for name, table in tables(Facts(run)).items()}
    row = dict(zip(shown["external"].columns, shown["external"].rows[0], strict=True))
    stored = run.table("external").filter(model="z", metric="sensitivity")
    assert (row["sensitivity 95% low"], row["sensitivity 95% high"]) == stored["low", "high"].row(0)
    assert row["positive rows"] == (walls(40, 1)["y"] == "fails").sum()
    assert shown["thresholds"].columns[-1] == "on all rows" and shown["thresholds"].rows[0][-1] == 0.02


def test_the_same_scores_are_drawn_once(run):
    figures = {one.name: one for one in exhibits(run)}
    _, *lines = figures["roc"].draw().axes[0].lines
    assert [len(line.get_xdata()) > 1 for line in lines] == [True, False, False]
    assert [axes.get_title() for axes in figures["calibration"].draw().axes] == ["z and a"]
    assert figures["slice-1-class"].draw().axes[0].get_xlabel() == "Test recall"


def test_the_calibration_of_a_rare_class_fills_its_axes(project):
    table = walls(400).with_columns(y=pl.Series(np.where(np.arange(400) % 25, "holds", "fails")))
    run = project.run(STUDY + "models: {linear: {}}\nanalyses: {calibration: {strategy: quantile}}", table)
    axes = next(one for one in exhibits(run) if one.name == "calibration").draw().axes[0]
    assert axes.lines[1].get_xdata().max() < axes.get_xlim()[1] < 0.5


@pytest.mark.parametrize(
    ("first", "models", "noted"),
    [
        ("recall", "naive_bayes: {}", True),
        ("specificity", "naive_bayes: {threshold: {specificity: 0.8}}", True),
        ("specificity", "naive_bayes: {threshold: {sensitivity: 0.8}}", False),
        ("specificity", "naive_bayes: {threshold: {sensitivity: 0.9}}, baseline: {}", True),
    ],
)
def test_ranking_by_one_rate_is_noted_unless_the_other_is_held(project, first, models, noted):
    run = project.run(f"{STUDY}metrics: [{first}]\nmodels: {{{models}}}", walls())
    assert ("one_sided_ranking" in run.table("notes")["kind"]) == noted
