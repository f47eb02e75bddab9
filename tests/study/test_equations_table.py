import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

import specc
from specc.estimators import Formula
from specc.estimators.prepared import Prepared
from specc.estimators.preprocessing.selection import Select
from specc.estimators.written import expression_of
from tests.projects import smooth_table

SQUARES = ("polynomial", PolynomialFeatures(2, include_bias=False))
LINEAR = {
    "plain": Prepared(LinearRegression()),
    "raw": Prepared(Ridge(), normalize_features="none", normalize_target="none"),
    "scaled": Prepared(ElasticNet(0.01), normalize_features="min_max", normalize_target="robust"),
    "logs": Prepared(Ridge(), normalize_columns={"a": ["log", "standard"]}, normalize_target="log"),
    "skewed": Prepared(Ridge(), normalize_features="log_if_skewed", normalize_target="log_if_skewed"),
    "pls": Prepared(PLSRegression(3)),
    "selected": Prepared(Ridge(), select=Select("spearman", top=2)),
    "squares": Prepared(Ridge(), steps=[SQUARES]),
    "years": Prepared(Ridge(), features=["year", "a"], steps=[("polynomial", PolynomialFeatures(6))]),
    "components": Prepared(Ridge(), steps=[("pca", PCA(3, whiten=True)), SQUARES]),
    "coded": Prepared(Ridge(), categorical=["year", "flag", "day"]),
}


def awkward_rows():
    table, random = smooth_table(), np.random.default_rng(1)
    X = table.drop("y").with_columns(
        table["b"].scatter([1, 5], None),
        table["kind"].replace("round", "it's round").scatter([2], None),
        pl.Series("fly ash", random.lognormal(-40, 1, 60)),
        pl.Series("order", random.integers(1, 10**10, 60)),
        year=random.integers(2000, 2006, 60),
        flag=random.random(60) < 0.5,
        day=pl.Series([date(2020, 1, 1) + timedelta(at % 4) for at in range(60)]),
        same=pl.lit(3.0),
    )
    return X, np.exp(table["y"].to_numpy())


@pytest.mark.parametrize("name", LINEAR)
def test_a_linear_model_predicts_as_its_expression_does(name):
    X, y = awkward_rows()
    model = LINEAR[name].fit(X, y)
    pasted = Formula(expression_of(model, X)).fit(X, y)
    np.testing.assert_allclose(pasted.predict(X), model.predict(X), rtol=1e-8, atol=1e-9 * y.std())


def test_logarithms_on_both_sides_read_as_a_power_law_without_its_zero_terms():
    X = smooth_table().select("a", "b", "c")
    y = (3 * X["a"] ** 2 / X["b"]).to_numpy()
    text = expression_of(Prepared(Lasso(1e-3), normalize_features="log", normalize_target="log").fit(X, y), X)
    assert text.count("pow(") == 2 and "c" not in text and "exp" not in text


@pytest.mark.parametrize(
    "settings",
    [{"normalize_features": "quantile"}, {"impute": "knn"}, {"steps": [("s", SplineTransformer())]}],
)
def test_what_cannot_be_written_has_no_expression(settings):
    assert expression_of(Prepared(Ridge(), **settings).fit(*awkward_rows())) is None


SPEC = """
split: {test: {folds: 2}, folds: 2}
models:
  ridge: {search: {grid: {alpha: [0.1, 10]}}}
  code: {kind: formula, formula: 5 + 2 * a}
  fitted: {kind: formula, formula: k * a^n, constants: {k: 1, n: 1}}
  scaled: {kind: linear, corrects: {model: fitted, by: ratio}}
  shifted: {kind: lasso, corrects: {model: code, by: difference}}
  law: {kind: equation, params: {form: power_law}}
  knn:
"""


def pasted_spec(equations, rest=""):
    rows = enumerate(equations["expression"])
    models = {f"m{at}": {"kind": "formula", "formula": text} for at, text in rows}
    return f"{rest}\nmodels: {json.dumps(models)}"


def predicted(run, model, column="predicted", **where):
    rows = run.table("predictions").filter(pl.col("part") != "validation", model=model, **where)
    return rows.sort("row_id")[column]


def test_each_stored_expression_pasted_into_a_formula_predicts_the_same(project):
    run = project.run(SPEC)
    equations = run.table("equations")
    written = set(run.table("models").filter(pl.col("kind") != "selected")["model"]) - {"knn"}
    assert set(equations["model", "split"].rows()) == {(one, at) for one in written for at in (0, 1, None)}
    pasted = project.run(pasted_spec(equations, SPEC.split("models")[0]), name="pasted.yaml")
    for at, (model, split) in enumerate(equations["model", "split"].rows()):
        if split is None:
            expected = specc.predict(run.run_id, smooth_table(), model=model, project=project.folder)
            expected = expected["predicted"].gather(pl.Series(range(1, 61)).cast(str).arg_sort())
        else:
            expected = predicted(run, model, split=split)
        np.testing.assert_allclose(predicted(pasted, f"m{at}", split=split or 0), expected, rtol=1e-10)


def test_a_rule_is_stored_as_it_was_written(project):
    rule = "CASE WHEN a > 2 THEN 'round' ELSE 'square' END"
    run = project.run(f'target: kind\nmodels:\n  linear:\n  rule: {{kind: formula, formula: "{rule}"}}')
    assert set(run.table("equations")["model", "expression"].rows()) == {("rule", rule)}


def test_equations_are_planned_shown_verified_and_compared(project):
    spec = "split: {test: 0.3, folds: 2}\nmodels:\n  fitted: {kind: formula, formula: k * a, "
    spec += "constants: {k: 1}}"
    assert "(equations)" in project.cli("plan", project.spec(spec)).output
    first, table = project.run(spec), smooth_table()
    k = (table["a"] @ table["y"]) / (table["a"] @ table["a"])
    assert f"y = {k:.6g} * a" in " ".join(project.cli("show", first.run_id).output.split())
    assert project.cli("verify", first.run_id, "--leakage", "--workers", 1).exit_code == 0
    second = project.run(spec, table.with_columns(pl.col("y") * 2))
    changes = " ".join(project.cli("diff", first.run_id, second.run_id).output.split())
    assert f"after: {2 * k:.4g} * a" in changes


def test_a_failed_fit_on_all_rows_leaves_a_note_and_the_other_results(project, monkeypatch):
    fit = Formula.fit
    monkeypatch.setattr(Formula, "fit", lambda self, X, y: 1 / 0 if len(y) == 60 else fit(self, X, y))
    run = project.run("split: {test: 0.3}\nmodels: {code: {kind: formula, formula: 2 * a}}")
    assert run.table("equations")["split"].to_list() == [0]
    assert "ZeroDivisionError" in run.table("notes").filter(kind="no_equation")["message"].item()
