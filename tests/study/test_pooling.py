"""Scores do not depend on how test rows, or a class, happen to fall into splits and folds."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

from specc.errors import UserError
from specc.reporting.report import exhibits
from tests.study.test_scores import DEFINITIONS, OF_POINTS

SPLITS = ["{folds: 2}", "{folds: 5, repeats: 2}", "{column: lab}"]


def labs(seed, count=12):
    """Labs of very unequal size, each with a level and a bias of its own, and a class that few see."""
    random = np.random.default_rng(seed)
    lab = np.repeat(np.arange(count), np.ceil(3 * random.lognormal(0.5, 0.8, count)).astype(int))
    x = random.lognormal(3, 0.7, count)[lab] * random.uniform(0.8, 1.2, len(lab))
    y = x * random.lognormal(0, 0.3, count)[lab] * random.lognormal(0, 0.05, len(lab))
    z = random.normal(size=len(lab))
    mode = np.where(z + random.normal(size=len(lab)) > 1.2, "flexure", "shear")
    mode[np.searchsorted(lab, range(1 + seed % 2))] = "bond"
    return pl.DataFrame({"lab": lab, "x": x, "z": z, "y": y, "mode": mode})


@pytest.mark.parametrize("seed", range(3))
def test_a_fixed_formula_scores_the_same_however_the_rows_are_split(project, seed):
    table, names = labs(seed), OF_POINTS
    expected = [DEFINITIONS[name][0](table["y"].to_numpy(), table["x"].to_numpy()) for name in names]
    ends = []
    for test in SPLITS:
        run = project.run(
            f"features: [x, z]\nmodels: {{code: {{kind: formula, formula: x}}}}\nmetrics: {names}\n"
            f"split: {{test: {test}, group: lab, folds: 2}}\nslices: {{z: [-9, 9]}}",
            table,
        )
        np.testing.assert_allclose(run.leaderboard["test"], expected)
        np.testing.assert_allclose(run.table("slice_metrics")["value"], expected)
        assert set(run.table("slice_metrics")["n"]) == {table.height}
        ends.append(run.leaderboard["test_low", "test_high"].to_numpy())
    np.testing.assert_allclose(ends, [ends[0]] * len(SPLITS))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("test", SPLITS)
@pytest.mark.parametrize("classes", [2, 3])
def test_a_constant_answer_scores_one_in_k_with_that_as_its_interval(project, seed, test, classes):
    table = labs(seed).filter((pl.col("mode") != "flexure") | (classes == 3))
    run = project.run(
        "target: mode\nfeatures: [x, z]\nmodels: {baseline: }\nmetrics: [balanced_accuracy, recall, mcc]\n"
        f"split: {{test: {test}, group: lab, folds: 3}}",
        table,
    )
    assert set(run.table("predictions")["predicted_class"]) == {"shear"}
    scores = run.leaderboard["train", "validation", "test", "test_low", "test_high"].to_numpy()
    np.testing.assert_allclose(scores, np.repeat([[1 / classes], [1 / classes], [0]], 5, axis=1), atol=1e-12)
    own = run.table("metrics").filter(part="test", metric="recall")["value"]
    held = run.table("predictions").filter(part="test").group_by("split").n_unique().sort("split")
    assert own.is_null().equals(held["actual_class"] < classes)
    np.testing.assert_allclose(own.drop_nulls(), 1 / classes)


def test_auc_pairs_rows_within_splits_and_the_drawn_curve_has_that_area(project):
    run = project.run(
        "target: mode\nfeatures: [x, z]\nmodels: {knn: , baseline: }\nmetrics: auc\n"
        "split: {test: {folds: 4, repeats: 2}, group: lab, folds: 3}",
        labs(1, 24),
    )
    rows = project.sql("""
        SELECT class, repeat, split, list(class = actual_class) AS own, list(score) AS scores
        FROM class_scores JOIN predictions USING (model, split, part, row_id)
        JOIN splits USING (split, part, row_id)
        WHERE model = 'knn' AND part = 'test' GROUP BY ALL HAVING count(DISTINCT class = actual_class) = 2""")
    areas = {}
    for (label, _), splits in rows.partition_by("class", "repeat", as_dict=True).items():
        each = [metrics.roc_auc_score(*split) for split in splits["own", "scores"].rows()]
        pairs = [sum(own) * (len(own) - sum(own)) for own in splits["own"].to_list()]
        areas[label] = areas.get(label, 0) + np.average(each, weights=pairs) / 2
    board = {model: ends for model, *ends in run.leaderboard["model", "test", "test_low", "test_high"].rows()}
    assert board["knn"][0] == pytest.approx(np.mean(list(areas.values())))
    assert board["baseline"] == pytest.approx([0.5] * 3)
    by_class = run.table("slice_metrics").filter(model="knn", slice="class")
    assert dict(by_class["bin", "value"].rows()) == pytest.approx(areas)
    figure = next(one for one in exhibits(run) if one.name == "roc").draw()
    assert {axes.get_title() for axes in figure.axes} == {"knn"}
    curves = next(axes for axes in figure.axes if axes.get_title() == "knn").lines[1:]
    drawn = [np.trapezoid(curve.get_ydata(), curve.get_xdata()) for curve in curves]
    assert drawn == pytest.approx([areas[label] for label in run.about["classes"]])


def test_an_auc_that_one_split_rules_gets_a_note(project):
    spec = "target: mode\nfeatures: [x, z]\nmodels: {baseline: }\nsplit: {test: {column: lab}, group: lab}"
    notes = project.run(spec, labs(0)).table("notes").filter(kind="ruled_auc", subject="bond")
    assert "Split 0 holds 100% of the pairs" in notes["message"].item()


def test_a_lasso_learns_with_its_defaults(project):
    run = project.run("models: {lasso: , elastic_net: , linear: }\nmetrics: r2\nsplit: {test: 0.3, folds: 2}")
    np.testing.assert_allclose(
        run.leaderboard["test"], run.leaderboard.filter(model="linear")["test"][0], atol=0.02
    )


def test_auc_is_undefined_where_no_fit_predicts_two_classes(project):
    table = labs(0).with_columns(y=pl.col("lab") % 2 == 0)
    spec = "features: [x, z]\nmodels: {baseline: }\nsplit: {test: {column: lab}, group: lab, folds: %d}\n"
    spec += "metrics: %s"
    run = project.run(spec % (2, "[accuracy, auc]"), table)
    assert run.leaderboard.filter(metric="auc")["test"].item() is None
    assert "beside another" in run.table("notes").filter(subject="auc")["message"][0]
    with pytest.raises(UserError, match="never shares a validation fold"):
        project.run(spec % (11, "auc"), table)


def test_a_slice_shows_only_what_it_can_mean(project):
    table = labs(1).with_columns(first=pl.col("lab") < 2)
    run = project.run(
        "target: mode\nfeatures: [x, z]\nmodels: {knn: }\nmetrics: [accuracy, balanced_accuracy, f1]\n"
        "split: {group: lab, folds: 2}\nslices: {first: each}",
        table,
    )
    rows, slices = run.table("predictions").filter(part="test"), run.table("slice_metrics")
    by_class = slices.filter(slice="class").sort("bin")
    assert set(by_class["metric"]) == {"recall", "f1"}
    recalls = metrics.recall_score(rows["actual_class"], rows["predicted_class"], average=None)
    np.testing.assert_allclose(by_class.filter(metric="recall")["value"], recalls)
    lacking_a_class = slices.filter(slice="first", bin="false")
    assert lacking_a_class.drop_nulls("value")["metric"].to_list() == ["accuracy"]


@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_a_search_goes_by_the_mean_over_folds_or_by_the_folds_together(project, metric):
    table, counts = labs(2, 20).with_row_index("n"), [1, 2, 4, 8, 16]
    run = project.run(
        f"data: {{path: table.csv, id: n}}\nfeatures: [x]\nnormalizations: none\nmetrics: {metric}\n"
        "split: {test: 0.2, group: lab}\n"
        f"models: {{knn: {{search: {{grid: {{n_neighbors: {counts}}}}}}}}}\n"
        "analyses: {learning_curve: {sizes: [1.0]}}",
        table,
    )
    rows = (
        run.table("splits").filter(part="train").join(table, left_on="row_id", right_on=pl.col("n").cast(str))
    )
    X, y, folds = rows[["x"]].to_numpy(), rows["y"].to_numpy(), PredefinedSplit(rows["fold"])
    if metric == "rmse":
        search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": counts}, cv=folds)
        scores = (
            -search.set_params(scoring="neg_root_mean_squared_error").fit(X, y).cv_results_["mean_test_score"]
        )
    else:
        scores = [
            metrics.r2_score(y, cross_val_predict(KNeighborsRegressor(k), X, y, cv=folds)) for k in counts
        ]
    trials, best = run.table("trials").filter(fold=0), (np.argmin if metric == "rmse" else np.argmax)(scores)
    np.testing.assert_allclose(trials["score"], scores)
    assert json.loads(trials.filter("chosen")["params"].item()) == {"n_neighbors": counts[best]}
    np.testing.assert_allclose(run.table("learning_curves").filter(part="validation")["score"], scores[best])


def test_importance_is_what_the_test_score_loses(project):
    """Shuffled within one lab, x costs the R2 of all rows little, though it would ruin each lab's own."""
    table = labs(0).with_columns(y="x")
    run = project.run(
        "features: [x, z]\nmodels: {code: {kind: formula, formula: x + 0 * z}}\nmetrics: r2\n"
        "split: {test: {column: lab}, group: lab, folds: 2}\nanalyses: {importance: {repeats: 100}}",
        table,
    )
    within = table.select((pl.col("x") - pl.col("x").mean().over("lab")).pow(2).mean()).item()
    lost = dict(run.table("diagnostics").filter(statistic="mean")["subject", "value"].rows())
    assert lost == pytest.approx({"x": 2 * within / table["x"].var(ddof=0), "z": 0}, rel=0.1)
