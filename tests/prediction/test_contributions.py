from itertools import permutations

import numpy as np
import polars as pl
import pytest

import specc
from specc.errors import UserError
from specc.prediction import shapley
from specc.prediction.background import background_of
from tests.projects import Project, smooth_table
from tests.study.test_curves import FEATURES, START, TABLE, write_records

SPLIT = "split: {test: 0.25, folds: 2}\n"
NEW = smooth_table(5, seed=1).drop("y")


def by_definition(explainer, rows):
    """What an input adds to the mean prediction, over every order of the inputs."""
    names, background = explainer.inputs.names, explainer.background
    values = np.zeros((len(rows), len(names)))
    own, others = rows[np.arange(len(rows)).repeat(len(background))], pl.concat([background] * len(rows))

    def worth(taken):
        blend = others.with_columns(own[name] for name in taken)
        return explainer.predict(blend).reshape(len(rows), -1).mean(axis=1, dtype=float)

    orders = list(permutations(names))
    for order in orders:
        worths = [worth(order[:count]) for count in range(len(names) + 1)]
        values[:, list(map(names.index, order))] += np.diff(worths, axis=0).T / len(orders)
    return values


@pytest.fixture
def watched(monkeypatch):
    """Each explainer with its rows and values, and how many rows were explained from predictions."""
    values, by_predictions = shapley.Explainer.values, shapley.Explainer._by_predictions
    seen, slow = [], []

    def explain(self, rows, predicted):
        seen.append((self, rows, values(self, rows, predicted)))
        return seen[-1][2]

    def count(self, rows, predicted):
        slow.append(len(rows))
        return by_predictions(self, rows, predicted)

    monkeypatch.setattr(shapley.Explainer, "values", explain)
    monkeypatch.setattr(shapley.Explainer, "_by_predictions", count)
    return seen, slow


@pytest.mark.parametrize(
    ("model", "by_structure"),
    [
        ("{kind: ridge, steps: [{pca: {n_components: 3}}]}", False),
        ("{kind: decision_tree, steps: [polynomial]}", False),
        ("{kind: ridge, features: {impute: knn}}", False),
        ("{kind: ridge, steps: [{outliers: {share: 0.1}}]}", True),
        ("{kind: ridge, features: [a, b, square, kind]}", True),
        ("{kind: ridge, features: [a, ratio]}", False),
        ("{kind: decision_tree, features: [a, b, kind]}", False),
        ("{kind: decision_tree, features: [a, b, square]}", False),
        ("{kind: hist_gradient_boosting, params: {max_iter: 5}, features: {impute: none}}", True),
        ("{kind: gradient_boosting, params: {n_estimators: 20}}", True),
        ("{kind: xgboost, params: {n_estimators: 200}, features: {impute: none}}", True),
        ("{kind: xgboost, params: {n_estimators: 20}, normalizations: {target: log}}", False),
        ("{kind: lightgbm, params: {n_estimators: 5}, features: {impute: none}}", True),
        ("{kind: catboost, params: {iterations: 5}, features: {impute: none}}", True),
        ("{kind: catboost, params: {iterations: 5, grow_policy: Depthwise}}", False),
    ],
)
def test_stored_values_are_the_shapley_values_of_the_raw_inputs(project, watched, model, by_structure):
    table = smooth_table(120).with_columns(a=pl.when(pl.int_range(120) % 3 > 0).then("a"))
    project.run(
        SPLIT + "derive: {square: b * b, ratio: b / c}\nfeatures: [a, b, c]\n"
        f"models: {{one: {model}}}\nanalyses: {{shap: {{rows: 6}}}}",
        table,
    )
    ((explainer, rows, _),), slow = watched
    expected = by_definition(explainer, rows)
    stored = project.sql("SELECT value FROM contributions WHERE feature <> '(base)'")["value"]
    assert (not slow) == by_structure and expected.any()
    np.testing.assert_allclose(stored, expected.ravel(), atol=1e-5)


@pytest.mark.parametrize(("inputs", "error"), [(8, 1e-9), (9, 0.03)])
def test_values_from_predictions_are_those_of_the_shap_library(project, watched, inputs, error):
    shap = pytest.importorskip("shap")
    X = np.random.default_rng(0).uniform(1, 2, (80, inputs))
    table = pl.DataFrame(X).with_columns(y=X.prod(axis=1))
    formula = " * ".join(table.columns[:-1])
    project.run(
        SPLIT + f"models: {{f: {{kind: formula, formula: {formula}}}}}\nanalyses: {{shap: {{rows: 2}}}}",
        table,
    )
    ((explainer, rows, values),), _ = watched
    # shap's exact explainer is compiled at its first call, which takes seconds. Its kernel is exact here too.
    kernel = shap.KernelExplainer(lambda X: X.prod(axis=1), explainer.background.to_numpy())
    expected = kernel.shap_values(rows.to_numpy(), nsamples=2**inputs, l1_reg=0, silent=True)
    np.testing.assert_allclose(values[..., 0], expected, atol=error * np.abs(expected).max())


def test_the_background_has_the_mean_prediction_and_each_inputs_mean_gaps_and_categories():
    random = np.random.default_rng(0)
    a, b = random.lognormal(0, 0.8, (2, 400))
    kind = random.permutation(["rare"] * 40 + [None] * 80 + ["usual"] * 280).tolist()
    rows = pl.DataFrame({"a": a, "b": b, "kind": kind, "empty": None}).with_columns(
        gappy=pl.when(pl.col("a") > 1).then("b")
    )
    few = background_of(rows, lambda rows: (rows["a"] * rows["b"]).to_numpy()[:, None], random)
    assert len(few.unique()) == 50
    assert (few["a"] * few["b"]).mean() == pytest.approx((a * b).mean(), rel=0.01)
    assert (few["a"].mean(), few["b"].mean()) == pytest.approx((a.mean(), b.mean()), rel=0.02)
    assert ((few["kind"] == "rare").sum(), few["kind"].null_count()) == (5, 10)
    assert few["gappy"].null_count() == pytest.approx(rows["gappy"].null_count() / 8, abs=1)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("explained"))
    table = smooth_table(50).with_columns(**{f"d{n}": pl.col("c") ** (n + 2) for n in range(6)})
    project.run(
        SPLIT
        + """derive: {product: a * b, gap: b - a + 2}
features: [a, product, c, kind]
models:
  law: {kind: formula, formula: product + 3 * c}
  root: {kind: formula, formula: sqrt(gap)}
  logs: {kind: ridge, features: [a, b], normalizations: {features: log}}
  wide: {kind: knn, features: [a, b, c, d0, d1, d2, d3, d4, d5]}
  corrected: {kind: decision_tree, corrects: {model: law, by: ratio}}
combiners: {stack: {kind: stacking, of: [logs, corrected]}}
""",
        table,
    )
    return project


def explain(project, rows, **options):
    return specc.predict("study", rows, explain=True, project=project.folder, workers=1, **options)


def totals(frame, prefix=""):
    return frame.select(f"^{prefix}(base_value|contribution_.*)$").sum_horizontal(ignore_nulls=False)


def test_a_product_is_shared_between_its_raw_inputs_as_the_closed_form_says(study):
    found, known = explain(study, NEW, model="law"), smooth_table(50)
    a, b, product = known["a"].mean(), known["b"].mean(), (known["a"] * known["b"]).mean()
    np.testing.assert_allclose(found["base_value"], product + 3 * known["c"].mean())
    np.testing.assert_allclose(found["contribution_c"], 3 * (NEW["c"] - known["c"].mean()))
    shared = (NEW["a"] * b - product + NEW["a"] * NEW["b"] - a * NEW["b"]) / 2
    np.testing.assert_allclose(found["contribution_a"], shared)


@pytest.mark.parametrize("model", ["wide", "corrected", "stack"])
def test_a_rows_values_sum_to_its_prediction_whatever_the_other_rows(study, model):
    rows = NEW.with_columns(**{f"d{n}": pl.col("c") ** (n + 2) for n in range(6)})
    found, alone = explain(study, rows, model=model), explain(study, rows[3], model=model)
    np.testing.assert_allclose(totals(found), found["predicted"])
    own = "^contribution_.*$"
    np.testing.assert_allclose(alone.select(own), found[3].select(own), atol=1e-12)


def test_a_derived_column_that_the_rows_give_is_an_input_itself(study, capsys):
    found = explain(study, NEW.with_columns(product=2.0), model="law")
    known = smooth_table(50)
    np.testing.assert_allclose(found["contribution_product"], 2 - (known["a"] * known["b"]).mean())
    assert "since the rows give it" in " ".join(capsys.readouterr().err.split())


def test_rows_without_a_prediction_or_with_impossible_blends_get_empty_cells(study, capsys):
    found = explain(study, {"a": [0, 2, None], "b": [1, 2, 2]}, model="logs")
    assert found["predicted"].is_null().to_list() == totals(found).is_null().to_list() == [True, False, False]
    found = explain(study, {"a": [2, 9], "b": [2, 9]}, model="root")
    assert found["predicted"].count() == 2 and totals(found).is_null().to_list() == [False, True]
    assert "1 of 2 rows get no contributions" in " ".join(capsys.readouterr().err.split())


def test_a_users_column_of_the_same_name_is_kept_and_noted(study):
    study.write("new.csv", NEW.with_columns(base_value=7))
    result = study.cli("predict", "study", study.folder / "new.csv", "--explain", "--model", "law")
    found = pl.read_csv(result.stdout.encode())
    assert found["base_value_given"].to_list() == [7] * 5 and "base_value_given" in result.stderr
    np.testing.assert_allclose(totals(found.drop("base_value_given")), found["predicted"])


def test_each_target_is_explained_and_a_class_by_its_positive_or_predicted_score(project):
    size = ((pl.col("y").rank() - 1) // 20).replace_strict(range(3), ["small", "mid", "big"])
    table = smooth_table().with_columns(
        size=size, fails=pl.when(pl.col("a") > 2).then(pl.lit("yes")).otherwise(pl.lit("no"))
    )
    project.run(
        SPLIT + "target: [y, size, {column: fails, positive: 'no'}]\nfeatures: [a, b]\n"
        "models: {random_forest: {params: {n_estimators: 5}}}",
        table,
    )
    found = explain(project, smooth_table(12, seed=1).select("a", "b"))
    np.testing.assert_allclose(totals(found, "y_"), found["y_predicted"])
    np.testing.assert_allclose(totals(found, "fails_"), found["fails_score_no"], atol=1e-12)
    np.testing.assert_allclose(totals(found, "size_"), found.select("^size_score_.*$").max_horizontal())
    assert set(found["fails_explained_class"]) == {"no"}
    assert (
        found["size_explained_class"].equals(found["size_predicted"])
        and found["size_predicted"].n_unique() > 1
    )


def test_a_column_from_another_study_is_an_input(project):
    project.write("first.csv", smooth_table(seed=2))
    project.spec(SPLIT + "data: first.csv\ntarget: b\nfeatures: [c]\nmodels: {ridge: {}}", name="first.yaml")
    project.run(
        SPLIT
        + "derive: {guess: {study: first.yaml, model: ridge}}\nfeatures: [a, guess]\nmodels: {ridge: {}}"
    )
    found = explain(project, NEW.select("a", "c"))
    assert found["contribution_guess"].n_unique() == 5
    np.testing.assert_allclose(totals(found), found["predicted"])


def test_curves_are_refused(project):
    write_records(project)
    run = project.run(START + FEATURES + "models: {ridge: {}}", TABLE)
    with pytest.raises(UserError, match="is a curve"):
        specc.predict(run, TABLE, explain=True, project=project.folder)
