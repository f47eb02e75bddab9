import numpy as np
import polars as pl
import pytest
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from specc.catalogue.analyses import analysis_hint
from tests.projects import smooth_table
from tests.study.test_curves import FEATURES, START, TABLE, write_records

SPLIT = "split: {test: 0.25, folds: 2}\n"


def rows_of(project, table, part):
    """The part's rows, known by their target."""
    actual = project.sql(f"SELECT DISTINCT actual FROM predictions WHERE part = '{part}'")["actual"]
    return table.filter(pl.col("y").is_in(actual.to_list()))


def test_importance_and_effects_of_a_line_equal_the_closed_form_and_sklearn(project):
    table = smooth_table(400).with_columns(y=3 * pl.col("a") + (pl.col("kind") == "round"))
    analyses = "analyses: {importance: {repeats: 60}, effects: {points: 4, features: [a, kind]}}"
    project.run(SPLIT + "metrics: [r2]\nmodels: {linear: {}}\n" + analyses, table)
    test, train = rows_of(project, table, "test"), rows_of(project, table, "train")
    means = dict(project.sql("SELECT subject, value FROM diagnostics WHERE statistic = 'mean'").iter_rows())
    assert means["a"] == pytest.approx(2 * 9 * test["a"].var() / test["y"].var(), rel=0.05)
    assert means["c"] == pytest.approx(0, abs=1e-9)
    curve = "SELECT other, value FROM diagnostics WHERE analysis = 'effects' AND subject = '{}' ORDER BY 1"
    numbers, kinds = project.sql(curve.format("a")), project.sql(curve.format("kind"))
    X = train.select("a", pl.col("kind") == "round").to_numpy()
    grid = np.linspace(*np.quantile(table["a"], [0.05, 0.95]), 4)
    expected = partial_dependence(LinearRegression().fit(X, train["y"]), X, [0], custom_values={0: grid})
    np.testing.assert_allclose(numbers["other"].cast(float), grid)
    np.testing.assert_allclose(numbers["value"], expected["average"][0])
    assert kinds["other"].to_list() == ["round", "square"]
    assert kinds["value"][0] - kinds["value"][1] == pytest.approx(1)


def test_effects_of_pairs_and_the_importances_of_trees_equal_sklearn(project):
    table = smooth_table(120).with_columns(y=pl.col("a") * pl.col("b") * (1 + (pl.col("kind") == "round")))
    project.run(
        SPLIT + "features: [a, b, kind]\nmodels: {decision_tree: {params: {max_depth: 3}}, ridge: {}}\n"
        "analyses: {importance: {repeats: 1}, effects: {points: 4, features: [a, [a, b], [kind, a]]}}",
        table,
    )
    train = rows_of(project, table, "train")
    X = train.select("a", "b", pl.col("kind") == "square").to_numpy()
    tree = DecisionTreeRegressor(max_depth=3, random_state=0).fit(X, train["y"])
    grids = {at: np.linspace(*np.quantile(table[name], [0.05, 0.95]), 4) for at, name in enumerate("ab")}
    grids[2] = np.array([0.0, 1.0])
    for first, pair in (("a", [0, 1]), ("kind", [2, 0])):
        stored = project.sql(
            "SELECT other_value::DOUBLE AS second, value FROM diagnostics WHERE analysis = 'pair_effects' "
            f"AND model = 'decision_tree' AND subject = '{first}' ORDER BY subject_value, second"
        )
        expected = partial_dependence(tree, X, pair, custom_values=grids, method="brute")["average"]
        np.testing.assert_allclose(stored["value"], expected.ravel())
        np.testing.assert_allclose(stored["second"][:4], grids[pair[1]])
    shares = project.sql("SELECT model, value FROM diagnostics WHERE statistic = 'share' ORDER BY subject")
    assert set(shares["model"]) == {"decision_tree"}
    np.testing.assert_allclose(shares["value"], tree.feature_importances_)


@pytest.mark.parametrize("extra", [0, 6])
def test_contributions_of_a_sum_are_its_centred_terms(project, extra):
    table = smooth_table().with_columns(**{f"d{n}": pl.col("c") ** (n + 2) for n in range(extra)})
    formula = " + ".join(["k * a * b", "c", *(f"d{n}" for n in range(extra))])
    np.random.seed(5)
    project.run(
        SPLIT + f"models: {{sum: {{kind: formula, formula: {formula}, constants: {{k: 2}}}}}}\n"
        "analyses: {shap: }",
        table,
    )
    assert np.random.random() == np.random.RandomState(5).random()
    values = project.sql("SELECT value FROM contributions WHERE feature = 'c' ORDER BY 1")["value"]
    expected = rows_of(project, table, "test")["c"].sort() - rows_of(project, table, "train")["c"].mean()
    np.testing.assert_allclose(values, expected, atol=1e-9)


@pytest.mark.parametrize("target", ["standard", "log"])
def test_contributions_sum_to_the_stored_prediction(project, target):
    project.run(
        SPLIT + f"normalizations: {{target: {target}}}\n"
        "models: {ridge: {}, extra_trees: {params: {n_estimators: 5}}}\n"
        "combiners: {stack: {kind: stacking, of: [ridge, extra_trees]}}\n"
        "analyses: {shap: {rows: 6, models: [ridge, extra_trees, stack]}}"
    )
    sums = project.sql(
        "SELECT sum(value) - any_value(predicted) AS gap, count(*) AS n FROM contributions "
        "JOIN predictions USING (model, split, row_id) WHERE part = 'test' GROUP BY model, split, row_id"
    )
    assert sums["n"].to_list() == [5] * 18
    assert sums["gap"].abs().max() < 1e-5
    assert "sample of 6" in project.sql("SELECT message FROM notes WHERE kind = 'shap'").item()


@pytest.mark.needs("pool")
def test_classes_are_explained_in_probabilities_with_the_same_bits_for_any_workers(project):
    table = smooth_table().with_columns(
        y=pl.when(pl.col("a") > 2).then(pl.lit("hi")).otherwise(pl.lit("lo")),
        **{f"d{n}": pl.col("c") ** n for n in (2, 3, 4)},
    )
    spec = (
        SPLIT + "models: {svm: {}, random_forest: {params: {n_estimators: 5}}}\n"
        "features: [a, b, c, kind, d2, d3, d4]\nanalyses: {shap: {rows: 4}, importance: , effects: }"
    )
    stored = []
    for workers in (1, 2):
        project.run(spec, table, workers=workers, fresh=True)
        stored.append(
            [
                project.sql(f"SELECT * EXCLUDE (run_id) FROM latest.{name} ORDER BY ALL")
                for name in ("contributions", "diagnostics")
            ]
        )
    assert all(one.equals(other) for one, other in zip(*stored, strict=True))
    gaps = project.sql(
        "SELECT sum(value) - any_value(score) AS gap FROM latest.contributions JOIN latest.class_scores "
        "USING (model, split, row_id, class) WHERE part = 'test' GROUP BY model, split, row_id, class"
    )["gap"]
    assert len(gaps) == 16 and gaps.abs().max() < 1e-6
    effects = stored[0][1].filter(analysis="effects")
    assert set(effects["statistic"]) == {"score:hi", "score:lo"}
    np.testing.assert_allclose(effects.group_by("model", "subject", "other").agg(pl.sum("value"))["value"], 1)


@pytest.mark.needs("imblearn")
def test_analyses_see_raw_features_and_real_rows_whatever_the_steps(project):
    table = smooth_table(120).with_columns(
        y=pl.when(pl.col("a") > 2.3).then(pl.lit("hi")).otherwise(pl.lit("lo")), lot=pl.int_range(120) // 3
    )
    project.run(
        "split: {test: 0.25, folds: 2, group: lot}\nfeatures: [a, b, kind]\nmetrics: [accuracy]\n"
        "models:\n  linear: {}\n  piped:\n    kind: linear\n    steps: [{smote: {k_neighbors: 2}}, pca]\n"
        "    search: {grid: {pca.n_components: [3, 4]}}\n"
        "analyses: {learning_curve: {sizes: [0.5, 1]}, importance: , effects: , optimism: }",
        table,
    )
    found = project.sql("SELECT model, analysis, subject, other, statistic FROM diagnostics ORDER BY ALL")
    plain, piped = found.partition_by("model", include_key=False)
    assert plain.equals(piped)
    curves = project.sql("SELECT DISTINCT model, rows, score FROM learning_curves WHERE part = 'validation'")
    assert curves["rows"].n_unique() == 2 and curves["score"].count() == 4
    whole = curves.filter(model="piped").sort("rows")["score"][-1]
    assert whole == pytest.approx(project.sql("SELECT max(score) FROM trials WHERE chosen").item())


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *[("calibraton", "calibration"), ("collinearity", "vif"), ("partial-dependence", "effects")],
        *[("SHAP", "shap"), ("efects", "effects"), ("learning_curves", "learning_curve")],
        *[("optimization", None), ("validation_curve", None), ("sensitivity", None), ("roc", None)],
    ],
)
def test_a_hint_never_offers_a_different_analysis(name, meant):
    hint = analysis_hint(name)
    assert hint == f"Did you mean `{meant}`?" if meant else "Did you mean" not in hint


def test_check_says_how_to_install_shap(project, monkeypatch):
    monkeypatch.setattr("specc.compiler.checks.target.find_spec", lambda name: None)
    result = project.cli("check", project.spec("models: {ridge: {}}\nanalyses: {shap: }"))
    assert result.exit_code and "specc[shap]" in result.output


def test_curves_depend_on_their_strength_and_not_on_noise(project):
    write_records(project)
    project.run(START + FEATURES + "models: {ridge: {}}\nanalyses: {importance: }", TABLE)
    means = dict(project.sql("SELECT subject, value FROM diagnostics WHERE statistic = 'mean'").iter_rows())
    assert means["fc"] > 10 * abs(means["noise"])


def test_a_model_that_cannot_predict_altered_rows_is_left_out_with_a_note(project):
    project.run(
        SPLIT + "models: {ridge: {}, ratio: {kind: formula, formula: k / (a = b)::INT, constants: {k: 2}}}\n"
        "analyses: {importance: }",
        smooth_table().with_columns(b="a"),
    )
    assert project.sql("SELECT DISTINCT model FROM diagnostics").item() == "ridge"
    assert "leaves out `ratio`" in project.sql("SELECT message FROM notes WHERE kind = 'importance'").item()


def test_a_model_that_cannot_predict_shuffled_rows_is_left_out_with_one_note(project):
    table = smooth_table().with_columns(b=pl.col("a") + 0.01)
    project.run(
        "split: {test: {folds: 2}, folds: 2}\nanalyses: {importance: {repeats: 2}}\n"
        "models: {ridge: {}, root: {kind: formula, formula: sqrt(b - a)}}",
        table,
    )
    assert project.sql("SELECT DISTINCT model FROM diagnostics").rows() == [("ridge",)]
    ((subject, message),) = project.sql("SELECT subject, message FROM notes WHERE kind = 'importance'").rows()
    assert subject == "root" and "has no value" in message and not message.endswith("..")
