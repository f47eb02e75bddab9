import re

import jsonschema
import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import learning_curve
from statsmodels.stats.outliers_influence import variance_inflation_factor

import specc
from specc.catalogue.analyses import ANALYSES
from specc.estimators import Prepared, Validation
from specc.fitting.rows import Rows
from specc.study.analyses.learning_curve import _growing_steps
from tests.projects import ROOT, smooth_table

QUICK = "split: {test: 0.2, folds: 3}\nmodels: {baseline: {}}\n"


def found(project, analysis):
    rows = project.sql(
        f"SELECT subject, other, statistic, value FROM diagnostics WHERE analysis = '{analysis}'"
    )
    return {tuple(key for key in row[:3] if key is not None): row[3] for row in rows.iter_rows()}


def notes(project, subject):
    return " ".join(project.sql(f"SELECT message FROM notes WHERE subject = '{subject}'")["message"])


def test_correlations_equal_pandas_on_the_rows_that_have_both_values(project):
    gaps = [pl.when(pl.int_range(60) % n > 0).then(pl.col(name).round(1)) for name, n in (("a", 7), ("b", 5))]
    table = smooth_table().with_columns(*gaps, flat=0.1, empty=pl.when(pl.int_range(60) == 0).then(1.0))
    project.run(QUICK + "analyses: {correlation: }", table)
    values, plain = found(project, "correlation"), table.select("a", "b", "c", "y").to_pandas()
    for method in ("pearson", "spearman"):
        for (left, right), expected in plain.corr(method).stack().items():
            assert values[left, right, method] == pytest.approx(expected, abs=1e-12)
    assert values["a", "b", "n"] == len(plain.dropna())
    assert values["flat", "y", "pearson"] is values["a", "empty", "spearman"] is None
    assert "`flat`" in notes(project, "correlation")
    assert not any("kind" in key for key in values)


def test_inflation_factors_equal_statsmodels_and_exact_combinations_are_null(project):
    noise = np.random.default_rng(1).normal(0, 0.05, (2, 60))
    table = smooth_table().with_columns(near=pl.col("c") + noise[0], code=pl.int_range(60) % 3)
    table = table.with_columns(total=pl.col("a") + pl.col("b"), flat=0.1)
    project.run(QUICK + "features: {categorical: [code]}\nanalyses: {vif: {}}", table)
    values, X = found(project, "vif"), sm.add_constant(table.select("c", "near", "a", "b").to_numpy())
    assert values.pop(("c", "vif")) == pytest.approx(variance_inflation_factor(X, 1), rel=1e-9)
    assert values.pop(("near", "vif")) == pytest.approx(variance_inflation_factor(X, 2), rel=1e-9)
    assert values == {(name, "vif"): None for name in ("a", "b", "total", "flat")}
    assert "over 10 for `c`, `near`" in notes(project, "vif")
    assert "NULL for `a`, `b`, `total`, `flat`" in notes(project, "vif")


def test_linearity_equals_statsmodels_with_categories_and_a_redundant_column(project):
    table = smooth_table().with_columns(twice=2 * pl.col("a"))
    project.run(QUICK + "analyses: {linearity: {}}", table)
    values = found(project, "linearity")
    X = table.select("a", "b", "c", pl.col("kind") == "square").to_numpy()
    plain = sm.OLS(table["y"].to_numpy(), sm.add_constant(X)).fit()
    by_term = {
        "coefficient": plain.params,
        "standard_error": plain.bse,
        "t": plain.tvalues,
        "p": plain.pvalues,
    }
    for name, expected in by_term.items():
        terms = ("(intercept)", "a", "b", "c", "kind=square")
        np.testing.assert_allclose([values[term, name] for term in terms], expected, rtol=1e-8)
    overall = [values[name,] for name in ("r2", "adjusted_r2", "f", "f_p")]
    np.testing.assert_allclose(overall, [plain.rsquared, plain.rsquared_adj, plain.fvalue, plain.f_pvalue])
    fitted, residuals, quantiles = (
        np.array([values[str(row), name] for row in range(1, 61)])
        for name in ("fitted", "residual", "normal_quantile")
    )
    np.testing.assert_allclose([fitted, residuals], [plain.fittedvalues, plain.resid], atol=1e-10)
    np.testing.assert_allclose(quantiles[np.argsort(residuals)], stats.probplot(plain.resid)[0][0])
    assert values["twice", "coefficient"] is None
    assert "`twice`" in notes(project, "linearity")


def test_more_features_than_rows_give_nulls_and_notes(project):
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(10, 13)), schema=[*"abcdefghijkl", "y"])
    project.run(QUICK + "analyses: {linearity: {}, vif: {}}", table)
    assert set(found(project, "vif").values()) == {None}
    assert found(project, "linearity")["a", "p"] is None
    assert "passes through every row" in notes(project, "linearity")


def test_a_study_with_no_numeric_feature_is_described_all_the_same(project):
    project.run(QUICK + "features: [kind]\nanalyses: {linearity: {}, vif: {}, correlation: {}}")
    means = smooth_table().group_by("kind").agg(pl.col("y").mean()).sort("kind")["y"]
    assert found(project, "linearity")["kind=square", "coefficient"] == pytest.approx(means[1] - means[0])
    assert "no numeric feature" in notes(project, "vif")


@pytest.mark.parametrize("name", ["Longley", "Norris"])
def test_linearity_and_the_linear_kind_match_certified_values(project, public_data, name):
    text = (public_data / "nist-strd-linear" / f"{name}.dat").read_text(encoding="ascii")
    certified = np.array(re.findall(r"(?m)^ +B\d +(\S+) +(\S+)", text), dtype=float)
    terms = [f"x{at}" for at in range(1, len(certified))]
    table = pl.DataFrame(np.loadtxt(text.splitlines()[60:]), schema=["y", *terms], orient="row")
    project.run(QUICK + f"features: {terms}\nanalyses: {{linearity: {{}}}}", table)
    values = found(project, "linearity")
    ours = [[values[term, "coefficient"], values[term, "standard_error"]] for term in ["(intercept)", *terms]]
    np.testing.assert_allclose(ours, certified, rtol=1e-11)
    labels = {
        "residual_sd": r"Residual\s+Standard Deviation",
        "r2": "R-Squared",
        "f": r"\nRegression(?: +\S+){3}",
    }
    for statistic, label in labels.items():
        assert values[statistic,] == pytest.approx(float(re.search(label + r" +(\S+)", text)[1]), rel=1e-11)

    model = Prepared(LinearRegression()).fit(table.drop("y"), table["y"])
    # Steps as long as the columns' values, so that the differences lose no digits.
    steps = table.drop("y").max().to_numpy()[0]
    at = model.predict(pl.DataFrame(np.vstack([0 * steps, np.diag(steps)]), schema=terms, orient="row"))
    np.testing.assert_allclose([at[0], *(at[1:] - at[0]) / steps], certified[:, 0], rtol=1e-10)


def test_counts_give_rows_and_groups_per_value(project):
    table = smooth_table().with_columns(
        mix=pl.int_range(60) // 5, paper=pl.Series(["p"] * 40 + ["q"] * 15 + [None] * 5)
    )
    spec = "features: [a]\nsplit: {test: 0.2, group: mix}\nmodels: {baseline: {}}\n"
    project.run(spec + "analyses: {counts: {by: paper}}", table)
    counted = project.sql(
        "PIVOT (SELECT subject, statistic, value FROM diagnostics) ON statistic USING sum(value)"
    )
    assert set(counted.select("subject", "rows", "groups").rows()) == {
        ("p", 40, 8),
        ("q", 15, 3),
        (None, 5, 1),
    }


def test_a_learning_curve_equals_scikit_learn_with_the_tuned_settings(project):
    table = smooth_table().drop("kind")
    project.run(
        """
        split: {test: 0.25, folds: 3}
        normalizations: none
        metrics: [rmse, r2]
        models: {ridge: {untuned: true, search: {grid: {alpha: [1000, 3]}}}, baseline: {}}
        combiners: {average: {of: [ridge, baseline]}}
        analyses: {learning_curve: {sizes: [0.2, 0.5, 1]}}
        """,
        table,
    )
    curves = project.sql("SELECT * FROM learning_curves ORDER BY rows, fold")
    assert set(curves["model"]) == {"ridge", "baseline"}
    assert set(curves["rows"]) == {6, 15, 30}
    train = table[project.sql("SELECT row_id::INT - 1 AS i FROM splits WHERE part = 'train' ORDER BY i")["i"]]
    X, y = train.drop("y").to_numpy(), train["y"].to_numpy()
    folds = []
    for fold, (kept, held) in enumerate(Validation(3).split(X, y)):
        folds.append((kept[np.argsort(np.random.RandomState([0, fold]).permutation(30))], held))
    _, *expected = learning_curve(Ridge(alpha=3), X, y, train_sizes=[6, 15, 30], cv=folds, scoring="r2")
    for part, scores in zip(("train", "validation"), expected, strict=True):
        ours = curves.filter(model="ridge", metric="r2", part=part)["value"]
        np.testing.assert_allclose(ours, scores.ravel(), rtol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_sizes_are_nested_whole_groups_that_precede_their_fold_in_time(seed):
    groups = np.random.default_rng(seed).integers(0, 30, 120)
    rows = Rows(pl.DataFrame({"time": groups}), np.arange(120), groups)
    validation = Validation(3, seed=seed, order="time" if seed % 2 else None)
    steps = list(_growing_steps(rows, validation, [0.1, 0.5, 1]))
    for fold, (kept, held) in enumerate(validation.split(rows.X, rows.y, groups)):
        small, middle, whole = (step.rows.y for step in steps if step.fold == fold)
        assert set(small) < set(middle) < set(whole) == set(kept)
        for taken in (small, middle):
            assert list(taken) == list(np.flatnonzero(np.isin(groups, groups[taken])))
            assert not validation.order or groups[taken].max() < groups[held].min()


def test_a_learning_curve_stays_at_chance_when_groups_share_a_random_target(project):
    random, group = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    X = random.normal(size=(40, 3))[group] + random.normal(0, 0.01, (400, 3))
    table = pl.DataFrame(X, schema=list("abc")).with_columns(g=group, y=random.normal(size=40)[group])
    spec = "split: {test: {folds: 3}, folds: 3, group: g}\nmodels: {knn: {}}\nanalyses: {learning_curve: {}}"
    project.run(spec, table)
    curve = project.sql(
        "SELECT rows, part, avg(value) AS r2 FROM learning_curves WHERE metric = 'r2' GROUP BY ALL"
    )
    assert curve["rows"].n_unique() == 5
    assert curve.filter(part="train")["r2"].min() > 0.99
    assert curve.filter(part="validation")["r2"].max() < 0.1


def test_a_size_too_small_is_null_with_a_note_and_analyses_change_no_result(project):
    spec = "split: {test: 0.25, folds: 3}\nmodels: {knn: {vary: {n_neighbors: [1, 5]}}, linear: {}}\n"
    project.run(spec)
    spec += "analyses: {learning_curve: {sizes: [0.1, 0.11, 1], models: [knn]}}"
    project.run(spec)
    assert project.sql("SELECT count(*), count(DISTINCT results_hash) FROM runs").row(0) == (2, 1)
    filled = project.sql("SELECT model, rows, count(value) FROM learning_curves GROUP BY ALL ORDER BY ALL")
    one, five = "knn[n_neighbors=1]", "knn[n_neighbors=5]"
    assert filled.rows() == [(one, 3, 18), (one, 30, 18), (five, 3, 0), (five, 30, 18)]
    assert "NULL at 3 rows" in notes(project, five)
    assert "3 sizes come to 2" in notes(project, "sizes")
    assert project.python("generated/study/train_linear.py", LOKY_MAX_CPU_COUNT="1").returncode == 0
    assert project.sql("SELECT count(DISTINCT run_id) FROM learning_curves").item() == 1


@pytest.mark.parametrize(
    ("analyses", "message"),
    [
        ("{corelation: {}}", "`correlation`"),
        ("{vif: {by: a}}", "Unknown key `by`"),
        ("{counts: {}}", "`by`"),
        ("{counts: {by: knid}}", "`kind`"),
        ("{learning_curve: {sizes: 1}}", "from 2 to 100"),
        ("{learning_curve: {sizes: 0.5}}", "list of shares"),
        ("{learning_curve: {sizes: [10, 20]}}", "at most 1"),
        ("{learning_curve: {sizes: [1, 0.5]}}", "above the one before"),
        ("{learning_curve: {models: [rigde]}}", "Unknown model `rigde`.*`ridge`"),
        ("{learning_curve: {models: [ridge, ridge]}}", "listed twice"),
        ("{learning_curve: {models: [average]}}", "is a combiner"),
    ],
)
def test_a_mistake_is_refused_at_its_line(project, analyses, message):
    spec = f"analyses: {analyses}\nmodels: {{ridge: , knn: }}\ncombiners: {{average: {{of: [ridge, knn]}}}}"
    with pytest.raises(specc.UserError, match=rf"study.yaml:1:\d+: .*{message}"):
        project.run(spec)


def test_the_schema_and_the_manual_cover_the_catalogue():
    spec = {"data": "a.csv", "target": "y", "models": {"ridge": {}}}
    validator = jsonschema.Draft202012Validator(specc.schema())
    assert validator.is_valid(spec | {"analyses": {"vif": None, "learning_curve": {"sizes": [0.5, 1]}}})
    assert not validator.is_valid(spec | {"analyses": {"counts": {}}})
    manual = (ROOT / "docs" / "analyses.md").read_text(encoding="utf-8")
    assert all(f"## {name}\n" in manual for name in ANALYSES)


def test_for_a_number_stratify_shapes_a_learning_curves_folds_and_not_its_subsets():
    kinds = np.repeat([0, 1], [200, 40])
    rows = Rows(pl.DataFrame({"kind": kinds}), np.arange(240), np.arange(240))
    validation = Validation(2, stratify="kind")
    steps = _growing_steps(rows, validation, [0.5])
    for step, (kept, _) in zip(steps, validation.split(rows.X, rows.y), strict=True):
        turns = np.random.RandomState([0, step.fold]).permutation(120)
        assert np.bincount(kinds[kept]).tolist() == [100, 20]
        assert step.rows.y.tolist() == kept[turns < 60].tolist()
