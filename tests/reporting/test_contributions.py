import numpy as np
import polars as pl
import pytest

from specc.reporting.figures.interactions import strongest_partner
from tests.projects import Project, smooth_table
from tests.reporting.test_figures import figures_of


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The effect of a depends on the kind, and that of b on nothing."""
    project = Project(tmp_path_factory.mktemp("contributions"))
    project.run(
        """
        data: {path: table.csv, id: name, columns: {b: {from: b, unit: mm}}}
        split: {test: 0.6, folds: 2}
        features: [a, b, kind]
        labels: {a: Depth}
        models: {law: {kind: formula, formula: "a * (1 + 3 * (kind = 'round')::INT) + b * b"}}
        analyses: {shap: {}}
        """,
        smooth_table(120).with_columns(name=pl.format("S{}", pl.int_range(120))),
    )
    return project


def test_a_dependence_panel_holds_the_stored_values_and_is_coloured_only_by_an_interaction(study):
    panels = {axes.get_xlabel(): axes for axes in figures_of(study)["shap-dependence-1-law"].draw().axes}
    stored = study.sql("SELECT row_id, value FROM contributions WHERE feature = 'b'")
    b = smooth_table(120)["b"].gather(stored["row_id"].str.slice(1).cast(int))
    (dots,) = panels["b (mm)"].collections
    np.testing.assert_allclose(
        sorted(dots.get_offsets().tolist()), sorted(zip(b, stored["value"], strict=True))
    )
    assert [text.get_text() for text in panels["Depth"].get_legend().texts] == ["round", "square"]
    assert [text.get_text() for text in panels["kind"].get_xticklabels()] == ["round", "square"]
    assert [key.get_xlabel() for key in panels["kind"].child_axes] == ["Colour: Depth"]


def test_waterfalls_lead_from_the_base_to_the_lowest_median_and_highest_prediction(study):
    rows = study.sql("SELECT row_id, predicted FROM predictions WHERE part = 'test' ORDER BY predicted")
    base = study.sql("SELECT DISTINCT value FROM contributions WHERE feature = '(base)'").item()
    panels = figures_of(study)["shap-waterfall-1-law"].draw().axes
    for axes, (name, predicted) in zip(panels, rows[[0, (len(rows) - 1) // 2, -1]].rows(), strict=True):
        first, *_, last = axes.patches
        assert axes.get_title().endswith(f" {name}")
        assert (first.get_x(), last.get_x() + last.get_width()) == pytest.approx((base, predicted))
        b = smooth_table(120)["b"][int(name[1:])]
        assert f"b = {b:.3g} mm" in [text.get_text() for text in axes.get_yticklabels()]


def test_noise_has_no_partner_and_a_product_has_its_other_factor():
    a, b, c, noise = map(pl.Series, np.random.default_rng(0).normal(size=(4, 300)))
    others = {"b": b, "c": c, "lot": (pl.int_range(300, eager=True) % 8).cast(pl.String)}
    one = pl.Series([0] * 300)
    assert strongest_partner(a + noise, a, others, one) is None
    assert strongest_partner(a * c + noise / 2, a, others, one) == "c"


def test_fits_that_differ_between_splits_are_no_interaction():
    a, b = map(pl.Series, np.random.default_rng(0).normal(size=(2, 300)))
    splits = pl.int_range(300, eager=True) % 5
    values, others = a * (1 + splits) + splits, {"b": b + splits}
    assert strongest_partner(values, a, others, splits * 0) == "b"
    assert strongest_partner(values, a, others, splits) is None
