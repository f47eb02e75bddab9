"""Rows that nobody tested are not in domain, in `predict` and on the page alike."""

import json

import polars as pl

import specc
from tests.prediction.test_calculator import compare
from tests.projects import smooth_table

TABLE = smooth_table(60)
USUAL = {"a": 2.0, "b": 2.0, "c": 2.0, "kind": "round"}


def answers(project, table, changes, **spec):
    """What the page says of the usual row with each change. It must be what `predict` says."""
    project.write("table.csv", table)
    spec = {
        "data": "table.csv",
        "target": "y",
        "split": {"test": 0.2, "folds": 2},
        "models": {"ridge": {}},
    } | spec
    run = specc.run(project.write("study.yaml", json.dumps(spec)), project=project.folder, workers=1)
    rows = pl.DataFrame([USUAL | change for change in changes])
    return run, compare(run, rows, project.folder / "page.html")[1]


def test_raw_inputs_derived_gaps_and_filters(project):
    table = TABLE.with_columns(c=pl.when(pl.int_range(60) % 6 > 0).then("c"))
    derive = {"ratio": "a / b", "root": "sqrt(c)", "curved": "if(kind = 'round', 1, 0)"}
    changes = [{}, {"c": None}, {"a": 20.0, "b": 20.0}, {"kind": "oval"}, {"c": -1.0}]
    filters = {"small": "a  < 10"}
    run, found = answers(project, table, changes, derive=derive, features=list(derive), filters=filters)
    usual, gap, scaled, oval, rootless = found["reason"]
    assert usual is None and gap is None
    assert f"`a` is outside {table['a'].min():.6g} to {table['a'].max():.6g}" in scaled
    assert "`ratio`" not in scaled and scaled.endswith("fails the filter `small`, which keeps `a < 10`")
    assert oval == "`kind` is a new category"
    assert rootless.startswith("no prediction: `root` has no finite value")
    derived = {"ratio": [1.0], "root": [1.4], "curved": [1]}
    assert specc.predict(run, derived, project=project.folder, workers=1)["in_domain"].item()


def test_a_row_outside_the_domain_of_an_upstream_model(project):
    project.write("theirs.csv", smooth_table(120, seed=1).filter(pl.col("a") < 2.3))
    other = "data: theirs.csv\nderive: {twice: 2 * a}\nfeatures: [twice, b]\nsplit: {test: 0.2, folds: 2}\n"
    project.spec(other + "models: {ridge: {}}", name="other.yaml")
    derive = {"guess": {"study": "other.yaml", "model": "ridge"}}
    _, found = answers(project, TABLE, [{}, {"a": 2.7}], derive=derive, features=["guess"])
    assert found["reason"][0] is None
    assert found["reason"][1].startswith("for `guess` (`ridge` of `other`), `a` is outside")
    assert "in `other` too" in project.cli("calculator", "study", "--workers", 1).stderr


def test_a_prediction_with_a_sign_that_the_target_never_has(project):
    table = TABLE.with_columns(y=(pl.col("a") - 1) ** 4 + 0.1)
    _, found = answers(project, table, [{}, {"a": table["a"].min()}], features=["a"])
    assert found["predicted"][1] < 0
    assert found["reason"].to_list() == [None, "the prediction is negative, though `y` never is"]


def test_a_curve_may_dip_a_little(project):
    table = TABLE.with_columns(n=pl.int_range(60))
    a, u = pl.col("a"), pl.col("u")
    points = table.join(pl.DataFrame({"u": [0.0, 1, 2]}), how="cross")
    # A line dips under the first point for small `a`, and falls far under the second for large `a`.
    v = pl.when(u == 1).then((a - 1) ** 4 / 1e3).when(u == 2).then(2 * (3 - a) ** 4).otherwise(0)
    project.write("long.csv", points.select("n", "u", v=v))
    curve = {"path": "long.csv", "using": ["n"], "x": "u", "y": "v", "grid": {"to": 2, "points": 2}}
    changes = [{"a": table["a"].min()}, {"a": table["a"].max()}]
    _, found = answers(project, table, changes, target="curve", curve=curve, features=["a"])
    assert (found["predicted"] < 0).to_list() == [True, False, False, True]
    assert (
        found["reason"].to_list() == [None] * 2 + ["the prediction is negative, though `curve` never is"] * 2
    )


def test_a_rule_that_gives_no_class_has_no_scores(project):
    table = TABLE.with_columns(y=pl.when(pl.col("a") > 2).then(pl.lit("tall")).otherwise(pl.lit("squat")))
    rule = {"kind": "formula", "formula": "CASE WHEN a > 2 THEN 'tall' WHEN a <= 2 THEN 'squat' END"}
    _, found = answers(project, table, [{}, {"a": None}], features=["a"], models={"rule": rule})
    assert found.select("predicted", "score_squat", "score_tall").rows() == [("squat", 1, 0), (None,) * 3]
    assert found["reason"][1] == "no prediction: the model gives no class; `a` is missing"
