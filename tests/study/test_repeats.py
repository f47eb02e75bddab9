"""Repeated holdouts, and p-values among many pairs. The tables are simulated."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import specc
from specc.errors import UserError
from specc.scoring.bootstrap import REPLICATES, Bootstrap, Replicates
from specc.scoring.predictions import PredictedRows, Predictions
from specc.study.holm import PValue, holm
from specc.tasks import CLASSIFICATION
from tests.projects import smooth_table

MODELS = "features: [a, b, kind]\nmodels: {baseline: , linear: , knn: {search: none}}\n"


def test_each_repeat_is_a_holdout_of_whole_groups_and_the_first_is_the_single_one(project):
    table = smooth_table().with_columns(rig=pl.int_range(60) // 3)
    run = project.run(MODELS + "split: {test: {share: 0.2, repeats: 4}, group: rig, folds: 2}", table)
    tested = run.table("splits").filter(part="test")
    assert (tested["split"] == tested["repeat"]).all()
    assert set(tested.group_by("split", "group_id").len()["len"]) == {3}
    rows = [frozenset(tested.filter(split=split)["row_id"]) for split in range(4)]
    assert len(set(rows)) == 4 and {len(own) for own in rows} == {12}
    (mean,) = project.sql(
        "SELECT avg(rmse) FROM (SELECT sqrt(avg((predicted - actual) ** 2)) AS rmse FROM predictions "
        "WHERE part = 'test' AND model = 'linear' GROUP BY split)"
    ).row(0)
    assert run.table("leaderboard").filter(model="linear", metric="rmse")["test"].item() == pytest.approx(
        mean
    )
    single = project.run(MODELS + "split: {test: 0.2, group: rig, folds: 2}", name="single.yaml")
    assert set(single.table("splits").filter(part="test")["row_id"]) == rows[0]


def test_slices_take_the_holdouts_together(project):
    run = project.run(MODELS + "split: {test: {share: 0.2, repeats: 3}, folds: 2}\nslices: {kind: each}")
    expected = project.sql(
        "SELECT kind, count(DISTINCT row_id), avg(abs(predicted - actual)) FROM predictions JOIN "
        "dataset('study') USING (row_id) WHERE part = 'test' AND model = 'linear' GROUP BY 1 ORDER BY 1"
    )
    found = run.table("slice_metrics").filter(model="linear", metric="mae").sort("bin")
    assert found.select("bin", "n", "value").rows() == [pytest.approx(row) for row in expected.rows()]


def test_a_holdout_that_lacks_a_class_does_not_flatter_a_constant_guess(project):
    run = project.run(
        """
        derive: {mode: CASE WHEN a > 2.7 THEN 'rare' ELSE 'usual' END}
        target: {column: mode, positive: rare}
        features: [b, y]
        split: {test: {share: 0.1, repeats: 8}, folds: 2, stratify: none}
        metrics: [balanced_accuracy, sensitivity, auc]
        models: {baseline: }
        """
    )
    board = run.table("leaderboard")
    assert dict(board["metric", "test"].rows()) == {"balanced_accuracy": 0.5, "sensitivity": 0, "auc": 0.5}
    assert not board["test_high"].has_nulls() and "repeats_pooled" in run.table("notes")["kind"]


def test_repeats_are_refused_in_time_order(project):
    spec = project.spec(MODELS + "split: {test: {share: 0.2, repeats: 4}, order: c}")
    with pytest.raises(UserError, match=r"study.yaml:3.*repeat"):
        specc.check(spec)


def test_the_interval_of_many_holdouts_is_about_that_of_testing_every_row_once():
    random, classes = np.random.default_rng(0), np.array(["a", "b"])
    actual = np.arange(150) % 2
    said = np.where(np.arange(150) < 15, 1 - actual, actual)

    def width(tests):
        repeats = [
            PredictedRows(classes[actual[at]], Predictions(said[at], classes, np.eye(2)[said[at]]))
            for at in tests
        ]
        low, high = (
            Bootstrap(tests, 0).resample(CLASSIFICATION.metric("accuracy"), repeats).replicates.interval()
        )
        return high - low

    holdouts = [random.permutation(150)[:30] for _ in range(100)]
    assert width(holdouts) == pytest.approx(width([np.arange(150)]), rel=0.15)


def test_p_holm_follows_holms_rule_within_each_metric(project):
    pairs = project.run(MODELS + "split: {test: {folds: 3}, folds: 2}").table("comparisons")
    assert (
        pairs.select(
            pl.col("p_holm")
            .n_unique()
            .over("metric", pl.min_horizontal("model", "other"), pl.max_horizontal("model", "other"))
        )
        .max()
        .item()
        == 1
    )
    once = pairs.filter(pl.col("model") < pl.col("other")).sort("p_value")
    once = once.with_columns(picked=(pl.col("model") == "selected") | (pl.col("other") == "selected"))
    for own in once.partition_by("metric", "picked"):
        steps = [(3 - at) * p for at, p in enumerate(own["p_value"])]
        assert own["p_holm"].to_list() == pytest.approx([min(1, max(steps[: at + 1])) for at in range(3)])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_clear_difference_stays_significant_among_many_pairs(sign):
    draws = norm.ppf(np.arange(1, REPLICATES + 1) / (REPLICATES + 1))
    distances = [8, 3.3, *[0.5] * 98, np.nan]
    p_values = [PValue.of(Replicates(*[sign * (draws + z)] * 2)) for z in distances]
    assert all(p.extended >= 2 * norm.sf(z) for p, z in zip(p_values[:2], distances, strict=False))
    adjusted = holm(p_values)
    assert adjusted[0] == 0.002 and adjusted[1] > 0.05 and np.isnan(adjusted[-1])
