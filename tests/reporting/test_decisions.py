"""The analyses and the report of a yes/no study."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest, pointbiserialr
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_score, recall_score

from specc.reporting.answer import answer
from specc.reporting.checklist import checklist
from specc.reporting.facts import Facts
from specc.reporting.report import exhibits
from specc.reporting.tables import tables
from specc.study.analyses.calibration import _interval
from tests.projects import Project, smooth_table
from tests.reporting.prose import methods_text


def walls(rows=120, seed=0):
    """The positive class sorts first, so that nothing can take the second class for it."""
    table = smooth_table(rows, seed)
    noisy = table["y"] + np.random.default_rng(seed + 9).normal(0, 1, rows)
    return table.with_columns(y=pl.Series(np.where(noisy > 9.7, "fails", "holds")))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("decisions"))
    project.write("other.csv", walls(40, 1))
    run = project.run(
        """
        target: {column: y, positive: fails}
        features: [a, b]
        external: {lab b: other.csv}
        split: {test: {folds: 2, repeats: 2}, folds: 3}
        models:
          baseline: {}
          rule: {kind: formula, formula: a > 2.2}
          tree: {kind: decision_tree, params: {max_depth: 3}, threshold: 0.3}
          cautious: {kind: naive_bayes, threshold: {sensitivity: 0.9}}
        metrics: [balanced_accuracy, sensitivity, specificity, auc, pr_auc]
        analyses:
          correlation: {}
          calibration: {bins: 4}
          learning_curve: {sizes: [0.5, 1], models: [cautious, rule]}
          importance: {repeats: 1}
          effects: {points: 3}
          shap: {rows: 3, models: [tree]}
        """,
        walls(),
    )
    return project, run, {one.name: one for one in exhibits(run)}


def scored(project, model, label="fails"):
    return project.sql(
        "SELECT * FROM class_scores JOIN predictions USING (model, split, part, row_id) "
        f"WHERE part = 'test' AND model = '{model}' AND class = '{label}'"
    )


def bins(run, model, label):
    rows = run.table("diagnostics").filter(analysis="calibration", model=model, subject=label)
    return rows.pivot("statistic", index="other", values="value")


def test_calibration_is_scikit_learns_for_the_positive_class(study):
    project, run, _ = study
    for model in ("tree", "cautious", "rule"):
        rows, found = scored(project, model), bins(run, model, "fails")
        observed, predicted = calibration_curve(rows["actual_class"] == "fails", rows["score"], n_bins=4)
        assert found["observed"].to_list() == pytest.approx(observed)
        assert found["predicted"].to_list() == pytest.approx(predicted)
    assert bins(run, "rule", "fails")["n"].sum() == 120
    assert set(run.table("diagnostics").filter(analysis="calibration")["subject"]) == {"fails"}


def test_calibration_by_quantiles_for_each_class_has_wilsons_interval(project):
    table = smooth_table().with_columns(y=(pl.col("y").rank() - 1) // 20)
    run = project.run(
        """
        target: {column: y, task: classification}
        split: {test: {share: 0.5}, folds: 2}
        models: {naive_bayes: {}}
        metrics: [recall]
        analyses: {calibration: {bins: 3, strategy: quantile}}
        """,
        table,
    )
    for label in run.about["classes"]:
        rows, found = scored(project, "naive_bayes", label), bins(run, "naive_bayes", label)
        observed, _ = calibration_curve(
            rows["actual_class"] == label, rows["score"], n_bins=3, strategy="quantile"
        )
        assert found["observed"].to_list() == pytest.approx(observed)
        for share, n, *ends in found["observed", "n", "low", "high"].rows():
            wilson = binomtest(round(share * n), int(n)).proportion_ci(method="wilson")
            assert ends == pytest.approx(list(wilson))
    assert "test mean recall" in tables(Facts(run))["leaderboard"].result.columns
    figures = {one.name: one.draw() for one in exhibits(run)}
    assert len(figures["calibration"].axes) == 3
    assert figures["leaderboard"].axes[0].get_xlabel() == "Mean recall"
    assert figures["slice-1-class"].axes[0].get_xlabel() == "Test recall"


def test_neither_a_repeat_nor_a_copy_in_a_group_narrows_the_interval():
    rows = pl.DataFrame({"row": range(20), "group": range(20), "occurs": [True] * 6 + [False] * 14})
    low, high = _interval(rows)
    assert _interval(pl.concat([rows] * 5)) == pytest.approx((low, high))
    copies = _interval(pl.concat([rows] * 5).with_columns(row=pl.int_range(100)))
    assert copies == pytest.approx((low, high), abs=0.01)


def test_correlation_with_the_positive_class_is_point_biserial(study):
    found = study[1].table("diagnostics").filter(subject="a", other="y=fails", statistic="pearson")
    assert found["value"].item() == pytest.approx(pointbiserialr(walls()["y"] == "fails", walls()["a"])[0])


@pytest.mark.parametrize(("name", "metric"), [("roc", "auc"), ("precision-recall", "pr_auc")])
def test_curves_have_the_stored_area_and_markers_the_stored_rates(study, name, metric):
    project, run, figures = study
    stored = {(model, one): test for model, one, test in run.leaderboard["model", "metric", "test"].rows()}
    chance, *lines = figures[name].draw().axes[0].lines
    marks = {line.get_label().strip().split(",")[0]: line for line in lines if len(line.get_xdata()) == 1}
    curves = {line.get_color(): line for line in lines if len(line.get_xdata()) > 1}
    assert set(marks) == {"tree", "cautious", "rule"} and marks["rule"].get_color() not in curves
    assert marks["tree"].get_label().endswith("threshold 0.3")
    for model in ("tree", "cautious"):
        x, y = curves[marks[model].get_color()].get_data()
        assert np.trapezoid(y, x) == pytest.approx(stored[model, metric])
    for model, mark in marks.items():
        repeats = scored(project, model).with_columns(repeat=pl.col("split") // 2).partition_by("repeat")
        recall, precision = (
            np.mean(
                [score(own["actual_class"], own["predicted_class"], pos_label="fails") for own in repeats]
            )
            for score in (recall_score, precision_score)
        )
        expected = [1 - stored[model, "specificity"], recall] if name == "roc" else [recall, precision]
        assert mark.get_xydata()[0] == pytest.approx(expected)
    assert name == "roc" or chance.get_ydata()[0] == pytest.approx((walls()["y"] == "fails").mean())


def test_every_analysis_serves_thresholds_and_rules_and_explains_the_positive_class(study):
    _, run, figures = study
    for analysis in ("importance", "effects"):
        assert set(run.table("diagnostics").filter(analysis=analysis)["model"]) >= {
            "rule",
            "tree",
            "cautious",
        }
    assert "shap-1-fails" in figures
    assert figures["effects"].draw().axes[0].get_ylabel() == "Score of “fails”"
    assert {axes.get_title() for axes in figures["calibration"].draw().axes} == {"tree", "cautious"}
    curve = run.table("learning_curves").filter(model="cautious", metric="sensitivity", part="validation")
    validation = run.leaderboard.filter(model="cautious", metric="sensitivity")["validation"].item()
    assert curve.filter(pl.col("rows") == pl.col("rows").max())["score"].mean() == pytest.approx(validation)


def test_the_prose_names_the_class_the_thresholds_and_the_external_table(study):
    facts = Facts(study[1])
    sentences, text = answer(facts).sentences, methods_text(facts)
    assert f"`fails`: {(walls()['y'] == 'fails').sum()} of 120 test rows" in sentences[0]
    assert any("`lab b` (40 rows" in sentence for sentence in sentences)
    said = (
        "positive class was fails",
        "sensitivity of 0.9",
        "threshold of 0.3",
        "Holm",
        "lab b (other.csv, 40",
    )
    assert [phrase for phrase in said if phrase not in text] == []
    assert checklist(facts)["Generalisability"]["Does the result hold on data from elsewhere?"][0] == "filled"


def test_external_rows_are_in_their_own_figures_and_tables_alone(study):
    project, run, figures = study
    shown = tables(Facts(run))
    assert sum(rows for _, rows in shown["classes"].result.rows) == 120
    assert {row[1] for row in shown["thresholds"].result.rows} == {4}
    assert len(Facts(run).winners) == 4
    ends = {tuple(row[:3]): tuple(row[3:]) for row in shown["intervals"].result.rows}
    stored = run.table("external").filter(model="tree", metric="auc")
    assert ends["lab b", "tree", "auc"] == stored["value", "low", "high"].row(0)
    for name, rows in (("confusion", 120), ("external-confusion-1-lab-b", 40)):
        assert sum(int(text.get_text()) for text in figures[name].draw().axes[0].texts) == rows
    stored = run.table("external").filter(pl.col("model") != "selected", metric=run.metric)["value"]
    assert sorted(figures["external"].draw().axes[0].lines[1].get_xdata()) == sorted(stored)
    assert all(project.sql(exhibit.sql).height for exhibit in figures.values())


def test_holdouts_that_lack_a_class_are_drawn_and_described_as_they_are_scored(project):
    table = walls(60).with_columns(
        lot=pl.when(y="holds").then(pl.int_range(60) // 2).otherwise(-1 - pl.int_range(60) % 3)
    )
    run = project.run(
        """
        target: {column: y, positive: fails}
        features: [c]
        split: {test: {share: 0.12, repeats: 6}, group: lot, stratify: kind, folds: 2}
        models: {naive_bayes: {}}
        metrics: [accuracy, pr_auc]
        """,
        table,
    )
    assert "repeats_pooled" in run.table("notes")["kind"]
    assert "of 6 splits together" in methods_text(Facts(run))
    figures = {one.name: one for one in exhibits(run)}
    x, y = figures["precision-recall"].draw().axes[0].lines[1].get_data()
    assert np.trapezoid(y, x) == pytest.approx(run.leaderboard.filter(metric="pr_auc")["test"].item())
    assert project.sql(figures["confusion"].sql)["rows"].sum() == sum(Facts(run).sizes("test"))
