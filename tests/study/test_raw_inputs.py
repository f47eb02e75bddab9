import numpy as np
import polars as pl
import pytest

from tests.projects import smooth_table

SPLIT = "split: {test: 0.25, folds: 2}\n"
RATIO = "derive: {ratio: a / b, square: ratio * ratio}\nfeatures: [a, ratio, square]\n"
FORMULA = "models: {sum: {kind: formula, formula: a + ratio + square}}\n"


def curve(project, name):
    found = project.sql(
        "SELECT other::DOUBLE, value FROM latest.diagnostics "
        f"WHERE analysis = 'effects' AND subject = '{name}'"
    )
    return found.to_numpy().T


def subjects(project, analysis):
    found = project.sql(f"SELECT subject FROM latest.diagnostics WHERE analysis = '{analysis}'")
    return set(found["subject"])


def training_rows(project, table):
    actual = project.sql("SELECT DISTINCT actual FROM latest.predictions WHERE part = 'train'")["actual"]
    return table.filter(pl.col("y").is_in(actual.to_list()))


def test_derived_features_follow_an_altered_column_and_no_filter_drops_the_row(project):
    table = smooth_table()
    analyses = "analyses: {effects: {features: [a, ratio], points: 3}, importance: {repeats: 1}}"
    kept = f"filters: {{low: {{keep: ratio <= {(table['a'] / table['b']).quantile(0.6)}}}}}\n"
    project.run(SPLIT + RATIO + kept + FORMULA + analyses, table)
    train = training_rows(project, table)
    a, mean = curve(project, "a")
    ratio = a[:, None] / train["b"].to_numpy()
    np.testing.assert_allclose(mean, a + (ratio + ratio**2).mean(axis=1))
    ratio, mean = curve(project, "ratio")
    np.testing.assert_allclose(mean, train["a"].mean() + ratio + ratio**2)
    assert subjects(project, "importance") == {"a", "b"}
    assert subjects(project, "derived_again") == {"ratio", "square"}


def test_alter_features_holds_the_others(project):
    project.run(SPLIT + RATIO + FORMULA + "analyses: {effects: {alter: features, points: 3}}")
    a, mean = curve(project, "a")
    np.testing.assert_allclose(np.diff(mean), np.diff(a))
    assert subjects(project, "effects") == {"a", "ratio", "square"}
    assert not subjects(project, "derived_again")


def test_a_change_of_units_keeps_its_name_and_what_reads_the_group_is_an_input(project):
    project.run(
        "split: {test: 0.25, folds: 2, group: lot}\n"
        "derive: {metres: a / 1000, area: metres * b, mixed: c + lot, kilo: c * 1000}\n"
        "features: [metres, area, mixed, c, kilo]\nmodels: {ridge: {}}\nanalyses: {importance: {repeats: 1}}",
        smooth_table(60).with_columns(lot=pl.int_range(60) // 3),
    )
    assert subjects(project, "importance") == {"metres", "b", "mixed", "c"}
    note = project.sql("SELECT message FROM notes WHERE kind = 'importance' AND subject = 'mixed'").item()
    assert "reads the group `lot`" in note


def test_a_derived_value_that_is_not_finite_is_missing_with_a_note(project):
    project.run(
        SPLIT + "derive: {root: sqrt(b - a)}\nfeatures: [a, root]\n"
        "models: {ridge: {}, plain: {kind: formula, formula: root}}\nanalyses: {effects: {points: 3}}",
        smooth_table().with_columns(b=pl.col("a") + pl.col("c").abs() / 10 + 0.01),
    )
    notes = dict(project.sql("SELECT subject, message FROM notes WHERE kind = 'effects'").iter_rows())
    assert "not finite" in notes["root"] and "alter: features" in notes["plain"]
    assert np.isfinite(curve(project, "a")).all() and curve(project, "a").shape == (2, 3)


@pytest.mark.needs("shap")
def test_contributions_are_by_raw_input_and_sum_to_the_prediction(project):
    project.run(SPLIT + RATIO + "models: {ridge: {}}\nanalyses: {shap: {rows: 3}}")
    assert set(project.sql("SELECT feature FROM contributions")["feature"]) == {"(base)", "a", "b"}
    gaps = project.sql(
        "SELECT sum(value) - any_value(predicted) AS gap FROM contributions "
        "JOIN predictions USING (model, split, row_id) WHERE part = 'test' GROUP BY row_id"
    )
    np.testing.assert_allclose(gaps["gap"], [0] * 3, atol=1e-9)


def test_cascades_and_joined_columns_are_inputs_and_the_numbers_of_a_group_are_too(project):
    project.write("other.csv", smooth_table(seed=1))
    project.spec(SPLIT + "data: other.csv\nfeatures: [a]\nmodels: {linear: {}}", name="first.yaml")
    project.write("kinds.csv", pl.DataFrame({"kind": ["round", "square"], "factor": [1.5, 2.5]}))
    project.run(
        "data: {path: table.csv, join: [{path: kinds.csv, using: [kind]}]}\n"
        "split: {test: 0.25, folds: 2, group: [b, c]}\n"
        "derive: {guess: {study: first.yaml, model: linear}, scaled: guess * factor / b}\n"
        "features: [kind, scaled]\nmodels: {ridge: {}}\nanalyses: {importance: {repeats: 1}}"
    )
    assert subjects(project, "importance") == {"kind", "guess", "factor", "b"}
    notes = dict(project.sql("SELECT subject, message FROM notes WHERE kind = 'importance'").iter_rows())
    assert "predicted by the study `first`" in notes["guess"] and "joined" in notes["kind"]
