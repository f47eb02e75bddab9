"""Traced rows against `predict_rows`, and their parts against the Python that they mirror."""

import numpy as np
import polars as pl
import pytest

from specc.estimators import Corrects, Equation, Formula, FormulaClassifier
from specc.estimators.exports.fitted import exported
from specc.exporting.columns import input_columns
from specc.exporting.graph import Graph
from specc.exporting.operations import join
from specc.prediction.domain import learn_domain, reasons
from specc.prediction.exports.domain import traced_faults
from specc.prediction.exports.intervals import traced_bounds
from specc.prediction.exports.predictions import traced_rows
from specc.prediction.new_rows import new_rows
from specc.prediction.predictions import predict_rows
from specc.prediction.stored_model import stored_model
from specc.scoring.intervals import HeldFold, interval_of
from tests.browser import evaluate, inputs
from tests.projects import smooth_table


def reasons_of(faults, rows):
    flags = evaluate(join(holds for _, holds in faults), rows)
    return reasons([(why, own == 1) for (why, _), own in zip(faults, flags.T, strict=True)], len(flags))


@pytest.mark.parametrize("forward", [False, True])
def test_bounds_are_those_of_the_interval(forward):
    random = np.random.default_rng(0)
    size = np.exp(random.uniform(0, 5, (300, 1)))
    # These columns have even, relative, uneven, negative and tied errors.
    predicted = size * [1, 1, 1, -1, 1] + [-20, 0, 0, 0, 0]
    spread = np.hstack([size**0, size / 9, np.abs(size - 20) ** 0.5, size / 9, size**0])
    actual = predicted + spread * random.uniform(-1, 1, predicted.shape)
    actual[:, 4], predicted[:, 4] = actual[:, 4].round(), predicted[:, 4].round()
    groups = np.sort(random.integers(90, size=300))
    new = predicted[:60] * random.choice([1, 1, -1, 0, 30], (60, 1)) * random.uniform(0.9, 1.1, (4, 60, 5))
    scales = []
    # Each column is a target, and then several are the points of a curve, with both signs and with one.
    for at in [*range(5), slice(5), slice(1, 2)]:
        held = (groups % 3 == k for k in range(3))
        folds = [HeldFold(actual[own, at], predicted[own, at], groups[own]) for own in held]
        interval = interval_of(folds, actual[:, at], 0.9, forward)
        final, *by_fold = (inputs(20)[start : start + 5][at] for start in range(0, 20, 5))
        found = evaluate(join(traced_bounds(interval, final, by_fold)), np.hstack(new))
        expected = np.column_stack(interval.bounds(new[0, :, at], new[1:, :, at]))
        np.testing.assert_allclose(found, expected, rtol=1e-10)
        scales.append(interval.scale)
    assert (
        {scale.knee is None for scale in scales}
        == {len(scale.knots) > 1 for scale in scales}
        == {True, False}
    )
    assert 0 < scales[-2].power < scales[-1].power


@pytest.mark.parametrize("impute", ["median", "knn", "iterative"])
def test_the_domain_gives_the_same_reasons(impute):
    random = np.random.default_rng(0)
    a, b, c, d = random.uniform(1, 9, (4, 300))
    kind = np.where(c > 5, "high", "low")
    frame = pl.DataFrame({"a": a, "b": b, "rest": 20 - a - b, "c": c, "d": d, "area": c * d, "kind": kind})
    frame = frame.with_columns(wet=pl.col("d") > 3, grade=(pl.col("a") // 3).cast(pl.Int64))
    frame[0, "rest"], frame[1, "b"] = 5.0, None
    domain = learn_domain(frame, frame.columns, ["grade"], np.arange(300), impute)
    rows = [
        frame.head(40),
        frame.head(40).with_columns(pl.col("a") * 1.5),
        frame.head(9).with_columns(grade=pl.lit(7, int)),
    ]
    rows.append(frame.head(9).with_columns(kind=pl.lit("new")))
    for name in frame.columns:
        rows.append(frame.head(9).with_columns(pl.lit(None, frame.schema[name]).alias(name)))
        rows.append(frame.head(9).with_columns(pl.col(name).reverse()))
    rows = pl.concat(rows)
    faults = traced_faults(domain, input_columns(frame, ["grade"]))
    expected = reasons(list(domain.faults(rows)), rows.height)
    assert reasons_of(faults, rows).to_list() == expected.to_list()
    for words in ("missing", "new category", "outside", "far from", "relation"):
        assert expected.str.contains(words).any()
    assert expected[0] is None
    assert Graph(dict(faults)).holds


def test_a_domain_of_categories_alone_finds_a_new_combination():
    frame = pl.DataFrame({"kind": ["a", "b", "b"] * 20, "cure": ["wet", "wet", "dry"] * 20})
    rows = pl.DataFrame({"kind": ["a", "a", "b"], "cure": ["wet", "dry", "dry"]})
    faults = traced_faults(learn_domain(frame, frame.columns, [], np.arange(60)), input_columns(frame))
    assert reasons_of(faults, rows).to_list() == [None, "far from every training row", None]


def test_formulas_and_equations_predict_the_same():
    table = smooth_table()
    X, columns = table.drop("y"), input_columns(table)
    rows = X.head(12).with_columns(
        b=pl.Series([0.0, -1.0, None, 50.0] * 3), kind=pl.Series(["new", None, "round"] * 4)
    )
    formula = Formula("k * a ^ p + if(kind = 'round', 1, 0)", {"k": 1, "p": 1})
    models = [formula, Equation(form="power_law")]
    models += [Equation(form="power_law", corrects=Corrects(formula, by)) for by in ("ratio", "difference")]
    for model in models:
        model.fit(X, table["y"] * table["b"])
        np.testing.assert_allclose(
            evaluate(exported(model, columns).predicted, rows)[:, 0], model.predict(rows), 1e-10
        )
    assert models[1].clipped(rows)["b"].any()


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("a > 2", ["no", "yes"]),
        ("CASE WHEN a > 2 THEN 'yes' WHEN b > 2 THEN 'no' END", ["no", "yes"]),
        ("floor(a)", ["1", "2"]),
    ],
)
def test_a_rule_gives_the_same_classes(text, labels):
    table = smooth_table()
    model = FormulaClassifier(text, positive=labels[0]).fit(table, labels * 30)
    rows = table.with_columns(a=pl.when(pl.col("c") > 1.3).then("a"))
    answer, expected = exported(model, input_columns(table)), model.outputs_for(rows)
    found = evaluate(join([answer.predicted, answer.scores]), rows)
    assert found.tolist() == np.column_stack([expected.predicted, expected.scores]).tolist()


OTHER = """
data: theirs.csv
derive: {area: a * b, size: "if(area > 4, 'Big', 'small')"}
features: [area, size]
split: {test: 0.2, folds: 2}
models: {ridge: {}}
"""
OURS = """
derive:
  guess: {study: other.yaml, model: ridge}
  ratio: a / b
  root: sqrt(c)
  shape: CASE WHEN a > 2 THEN upper(kind) WHEN a > 1.5 THEN 'round' ELSE kind END
filters:
  stocky: ratio < 2.5
  named: shape <> 'odd'
  printed: length(a::TEXT) > 1
  measured: y > 0
features: [guess, ratio, root, shape]
normalizations: {features: standard, columns: {ratio: [log, standard]}}
split: {test: 0.2, folds: 3}
models: {ridge: {}}
"""


def test_a_row_gets_all_that_predict_gives(project):
    project.write("theirs.csv", smooth_table(50, seed=1))
    project.spec(OTHER, name="other.yaml")
    rows = smooth_table(20, seed=2).drop("y")
    for at, (name, value) in enumerate(
        [("b", 0.0), ("c", -1.0), ("b", -1.0), ("c", None), ("b", 0.2), ("kind", None)]
    ):
        rows[at, name] = value
    rows[6, "a"], rows[6, "kind"] = 1.2, "odd"
    with stored_model(project.run(OURS), "ridge", 1) as (final, _):
        expected = predict_rows(final, new_rows(final.loaded, final.columns, rows).table, 0.8, 1).columns
        traced = traced_rows(final, 0.8)
    found = evaluate(join([traced.predictions.predicted, traced.lower, traced.upper]), rows)
    np.testing.assert_allclose(found, expected.select("predicted", "lower", "upper").to_numpy(), rtol=1e-9)
    assert reasons_of(traced.faults, rows).to_list() == expected["reason"].to_list()
    assert expected["predicted"].is_null().arg_true().to_list() == [0, 1, 2]
    assert "fails the filter `named`" in expected["reason"][6]
    assert traced.untested == {"printed": "a conversion in `length(a::TEXT) > 1`"}
    assert sorted(traced.inputs) == ["a", "b", "c", "kind"]
