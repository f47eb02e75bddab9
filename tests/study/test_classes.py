"""Whole studies of classes."""

import numpy as np
import openpyxl
import polars as pl
import pytest
from sklearn.model_selection import train_test_split

import specc
from specc.fitting.rows import Rows
from specc.splits.folds import Validation
from specc.study.analyses.learning_curve import _growing_steps
from specc.tasks import CLASSIFICATION
from tests.projects import smooth_table

SPLIT = "split: {test: 0.25, folds: 2}\n"


def graded(labels=("low", "mid", "top")):
    table = smooth_table()
    return table.with_columns(
        y=pl.Series(labels).gather((table["y"].rank("ordinal") - 1) * len(labels) // 60)
    )


@pytest.mark.parametrize(
    "labels", [("-1", "1"), ("True", "False"), ("01", "1"), ("yes", "no"), ("T", "F"), ("US", "EU")]
)
def test_labels_come_back_as_written(project, labels):
    run = project.run(SPLIT + "target: {column: y, task: classification}\nmodels: {knn: }", graded(labels))
    said = run.table("predictions")
    assert set(said["actual_class"]) == set(said["predicted_class"]) == set(labels)


def test_labels_that_are_random_by_group_stay_at_chance(project):
    random, group = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    near = random.normal(size=(40, 3))[group] + random.normal(0, 0.01, (400, 3))
    table = pl.DataFrame(near, list("abc")).with_columns(g=group, y=np.array(["p", "q"])[group % 2])
    run = project.run(
        """
        split: {test: {folds: 2}, folds: 3, group: g}
        models: {knn: {search: {grid: {n_neighbors: [1, 3]}}}, svm: {params: {gamma: 5.0}}}
        combiners: {stacking: {of: [knn, svm]}, per_class: {of: [knn]}}
        analyses: {learning_curve: {sizes: 2}}
        """,
        table,
    )
    board = run.table("leaderboard").filter(metric="accuracy")
    assert max(board["test"].max(), board["validation"].max()) < 0.75
    assert run.table("learning_curves").filter(part="validation", metric="accuracy")["value"].mean() < 0.7
    assert project.sql(
        "SELECT 1 FROM splits GROUP BY split, group_id HAVING count(DISTINCT (part, fold)) > 1"
    ).is_empty()


def test_a_class_in_one_group_scores_zero_where_it_is_unseen(project):
    g = pl.int_range(60) // 5
    table = graded(("a", "c")).with_columns(g=g, y=pl.when(g == 0).then(pl.lit("b")).otherwise("y"))
    run = project.run(
        """
        split: {test: {folds: 2}, folds: 2, group: g}
        models: {xgboost: {params: {n_estimators: 3}}, svm: }
        combiners: {stacking: {of: [xgboost, svm]}, average: {of: [xgboost, svm]}, per_class: {of: [svm]}}
        """,
        table,
    )
    assert "`b` has 5 rows in 1 group" in project.cli("check", project.folder / "study.yaml").output
    unseen = project.sql(
        "SELECT model, max(score) AS top FROM class_scores "
        "JOIN predictions USING (model, split, part, row_id) "
        "WHERE class = 'b' AND actual_class = 'b' AND part <> 'train' GROUP BY ALL"
    )
    assert len(unseen) >= 5
    assert set(unseen["top"]) == {0}
    assert set(run.table("slice_metrics").filter(bin="b", metric="f1")["value"]) == {0}


def test_auc_of_a_test_part_with_one_class_is_null_with_a_note(project):
    table = graded().with_columns(same=1, held=(pl.col("y") == "top") & (pl.col("a") > 2.8))
    run = project.run("split: {test: {where: held}, folds: 2}\nmodels: {naive_bayes: }", table)
    assert set(run.table("metrics").filter(part="test", metric="auc")["value"]) == {None}
    assert len(run.table("notes").filter(kind="undefined_metric", subject="auc"))
    for name in ("metrics", "leaderboard", "slice_metrics", "class_scores"):
        assert not run.table(name).select(pl.any_horizontal(pl.col(pl.Float64).is_nan()).any()).item()


def test_rules_share_their_fits_on_a_test_part_with_as_many_of_each_class(project):
    spec = "split: {test: {per_class: 4}, folds: 2}\nmodels: {svm: , knn: }\n"
    spec += "combiners: {per_class: {of: [svm, knn]%s}}"
    one = project.run(spec % "", graded())
    every = project.run(spec % ", vary: {rule: [sequential, min_negative], scores: [native, probability]}")
    assert every.table("runs")["fits"].item() == one.table("runs")["fits"].item()
    test = one.table("predictions").filter(model="svm", part="test")
    assert test["actual_class"].value_counts()["count"].to_list() == [4, 4, 4]


def with_a_rare_class(rare):
    table = smooth_table(200)
    noisy = table["y"] / table["y"].std() + pl.Series(np.random.default_rng(0).normal(size=200))
    return table.with_columns(y=pl.Series(np.where(noisy.rank() <= rare, "rare", "usual")))


def test_a_test_with_as_many_of_each_class_is_chosen_for_by_default(project):
    spec = (
        "split: {test: {per_class: 10}}\nmodels: {linear: {search: {grid: {class_weight: [null, balanced]}}}}"
    )
    default, listed = (
        project.run(spec + more, with_a_rare_class(30)) for more in ("", "\nmetrics: [accuracy]")
    )
    assert (default.metric, listed.metric) == ("balanced_accuracy", "accuracy")
    better, worse = (run.leaderboard.filter(metric="accuracy")["test"].item() for run in (default, listed))
    assert better > worse
    assert ["uneven_folds" in run.table("notes")["kind"] for run in (default, listed)] == [False, True]


def test_one_training_row_of_a_class_is_enough_for_that_default(project):
    run = project.run("split: {test: {per_class: 10}}\nmodels: {knn: }", with_a_rare_class(11))
    assert run.leaderboard.filter(metric="balanced_accuracy")["validation"].item() == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("test", "rare", "metric"),
    [("0.2", 30, "f1"), ("{per_class: 10}", 95, "f1"), ("{per_class: 10}", 30, "auc")],
)
def test_folds_that_ask_what_the_test_asks_get_no_warning(project, test, rare, metric):
    spec = project.spec(
        f"split: {{test: {test}}}\nmodels: {{knn: }}\nmetrics: [{metric}]", with_a_rare_class(rare)
    )
    assert "uneven_folds" not in [note.kind for note in specc.check(spec)]


@pytest.mark.parametrize("labels", [("low", "top"), ("true", "false")])
def test_a_heavy_class_is_predicted_more_often(project, labels):
    vary = f"vary: {{class_weight: {{even: balanced, heavy: {{{labels[1]}: 50}}}}}}"
    run = project.run(
        f"{SPLIT}features: [b]\nmodels: {{linear: {{{vary}}}, naive_bayes: {{{vary}}}}}", graded(labels)
    )
    said = run.table("predictions").filter(part="train", predicted_class=labels[1])["model"].to_list()
    for kind in ("linear", "naive_bayes"):
        assert said.count(f"{kind}[class_weight=heavy]") > said.count(f"{kind}[class_weight=even]") + 5


@pytest.mark.parametrize("seed", range(3))
def test_a_learning_curves_subsets_keep_the_shares_of_the_classes(seed):
    y = np.repeat(["common", "fair", "rare"], [160, 60, 20])
    rows = Rows(np.zeros((240, 1)), y, np.arange(240), task=CLASSIFICATION)
    for step in _growing_steps(rows, Validation(2, "accuracy", seed), [0.1, 0.5, 1.0]):
        counts = np.unique(step.rows.y, return_counts=True)[1]
        np.testing.assert_allclose(counts, np.array([80, 30, 10]) * step.share, atol=1)


def test_the_published_forest_on_shear_walls_scores_as_published(project, public_data):
    path = public_data / "shear-wall-failure-mode" / "Shear_Wall_Database.xlsx"
    sheet = openpyxl.load_workbook(path, data_only=True)["Database"]
    header, *cells = sheet.values
    table = pl.DataFrame(cells, [str(name) for name in header], orient="row", infer_schema_length=None)
    held = train_test_split(np.arange(393), test_size=0.3, random_state=0)[1]
    table = table.drop("None", "Author", "Specimen").with_columns(held=np.isin(np.arange(393), held))
    run = project.run(
        """
        target: {column: FailureMode, task: classification}
        split: {test: {where: held}, folds: 2, group: none, stratify: none}
        models: {random_forest: {params: {n_estimators: 200}}}
        """,
        table,
    )
    score = run.table("metrics").filter(model="random_forest", part="test", metric="accuracy")["value"].item()
    assert score == pytest.approx(0.86, abs=0.02)
