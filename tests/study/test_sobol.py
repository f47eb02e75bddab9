import numpy as np
import polars as pl
import pytest

from tests.projects import smooth_table

SPLIT = "split: {test: 0.25, folds: 2}\n"


def indices(project, model, label=None):
    found = project.sql("SELECT * FROM latest.diagnostics WHERE analysis = 'sobol'").filter(model=model)
    found = found if label is None else found.filter(other=label)
    return found.pivot("statistic", index="subject", values="value").sort("subject")


def test_indices_of_the_ishigami_function_equal_its_closed_form(project):
    random, even = np.random.default_rng(0), (np.arange(1000) + 0.5) / 1000 * 2 * np.pi - np.pi
    x1, x2, x3 = (random.permutation(even) for _ in range(3))
    table = pl.DataFrame(
        {"x1": x1, "x2": x2, "x3": x3, "y": np.sin(x1) * (1 + 0.1 * x3**4) + 7 * np.sin(x2) ** 2}
    )
    project.run(
        SPLIT + "derive: {joint: 'pow(x3, 4) * sin(x1)'}\nanalyses: {sobol: }\n"
        "models: {exact: {kind: formula, formula: 'sin(x1) + 7 * pow(sin(x2), 2) + 0.1 * joint'}}",
        table,
    )
    alone, joint = np.array([(1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0]), 0.01 * np.pi**8 * 8 / 225
    found, variance = indices(project, "exact"), alone.sum() + joint
    for name, exact in (
        ("first_order", alone / variance),
        ("total", (alone + joint * np.array([1, 0, 1])) / variance),
    ):
        np.testing.assert_allclose(found[name], exact, atol=0.015)
        assert ((found[f"{name}_low"] < exact) & (found[f"{name}_high"] > exact)).all()
        assert (found[f"{name}_high"] - found[f"{name}_low"]).max() < 0.2
    assert project.sql("SELECT * FROM notes WHERE kind = 'sobol'").is_empty()


def test_categories_one_input_and_a_constant_model(project):
    table = smooth_table(200).with_columns(y=pl.col("a") + (pl.col("kind") == "round"), c=pl.col("a") ** 2)
    project.run(
        SPLIT
        + "features: [a, kind]\nanalyses: {sobol: {samples: 1024}}\nmodels:\n  linear: {}\n  baseline: {}\n"
        "  one: {kind: formula, formula: a}\n  twice: {kind: formula, formula: a + c}",
        table,
    )
    variances = np.array([table["a"].var(), (table["kind"] == "round").cast(float).var()])
    np.testing.assert_allclose(indices(project, "linear")["total"], variances / variances.sum(), atol=0.01)
    assert indices(project, "one")["first_order"].item() == pytest.approx(1, abs=0.01)
    assert indices(project, "baseline")["total"].is_null().all()
    notes = dict(project.sql("SELECT subject, message FROM notes WHERE kind = 'sobol'").iter_rows())
    assert "does not vary" in notes["baseline"] and "`a`" in notes["sobol"] and "`kind`" not in notes["sobol"]


def test_each_class_has_its_own_indices_and_they_repeat(project):
    y = pl.when(pl.col("a") > 2.3).then(pl.lit("big")).when(pl.col("kind") == "round").then(pl.lit("round"))
    table = smooth_table(120).with_columns(y=y.otherwise(pl.lit("rest")))
    found = []
    for _ in range(2):
        spec = "features: [a, kind]\nmodels: {decision_tree: {}}\nanalyses: {sobol: {samples: 256}}"
        project.run(SPLIT + spec, table, fresh=True)
        found.append(indices(project, "decision_tree", "round"))
    assert found[0].equals(found[1]) and found[0]["total"].min() > 0.2
    np.testing.assert_allclose(indices(project, "decision_tree", "big")["total"], [1, 0], atol=0.05)


@pytest.mark.parametrize(
    ("analysis", "said"),
    [
        ("sobol: {samples: 1000}", "power of 2"),
        ("effects: {features: [a, [a, a]]}", "Entry 2 is not a pair"),
        ("effects: {features: [[a, b, c]]}", "Entry 1 is not a pair"),
        ("effects: {features: [[a, kin]]}", "`kind`"),
        ("importance: {alter: raw}", "inputs"),
    ],
)
def test_bad_options_are_refused(project, analysis, said):
    result = project.cli("check", project.spec(f"models: {{ridge: {{}}}}\nanalyses: {{{analysis}}}"))
    assert result.exit_code and said in result.output
