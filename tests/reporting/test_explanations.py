import numpy as np
import polars as pl
import pytest

from tests.projects import Project, smooth_table
from tests.reporting.test_figures import figures_of, texts_of


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("explained"))
    project.run(
        """
        split: {test: 0.3, folds: 2}
        derive: {ratio: a / b}
        features: [a, ratio, kind]
        labels: {ratio: Slenderness}
        models: {decision_tree: {}}
        analyses:
          importance: {repeats: 2}
          sobol: {samples: 64}
          effects: {alter: features, points: 4, features: [a, [a, ratio], [kind, a]]}
        """,
        smooth_table().with_columns(b=pl.col("a") + pl.col("b") / 100),
    )
    return project


@pytest.fixture(scope="module")
def figures(project):
    return figures_of(project)


def test_captions_say_what_was_altered_and_what_is_assumed(figures):
    assert "Slenderness derived from them again" in figures["importance-1-decision-tree"].caption
    assert "other features held" in figures["effects"].caption
    assert (
        "independently" in (caption := figures["sobol-1-decision-tree"].caption) and "much of a, b" in caption
    )


def test_shuffles_are_by_input_and_the_trees_by_feature(figures):
    panels = figures["importance-1-decision-tree"].draw().axes
    names = [{label.get_text() for label in axes.get_yticklabels()} for axes in panels]
    assert names == [{"a", "b", "kind"}, {"a", "Slenderness", "kind"}]


def test_bars_are_the_stored_indices(project, figures):
    exhibit = figures["sobol-1-decision-tree"]
    stored = project.sql(exhibit.sql)
    widths = [bar.get_width() for bar in exhibit.draw().axes[0].patches]
    np.testing.assert_allclose(widths, [*stored["first_order"], *stored["total"]])


def test_a_map_holds_the_stored_means_and_the_tested_rows(project, figures):
    axes = figures["pair-1-decision-tree-a-ratio"].draw().axes[0]
    rows = project.sql("SELECT a, ratio FROM dataset('study')")
    assert sorted(map(tuple, axes.collections[-1].get_offsets().tolist())) == sorted(rows.rows())
    exhibit = figures["pair-2-decision-tree-kind-a"]
    axes, stored = exhibit.draw().axes[0], project.sql(exhibit.sql)
    cells = stored.sort(pl.col("other_value").cast(float), "subject_value")["value"]
    np.testing.assert_allclose(axes.collections[0].get_array().ravel(), cells)
    assert axes.get_xlim() == (-0.5, 1.5) and {"round", "square"} <= texts_of(exhibit)


@pytest.fixture(scope="module")
def led_by_a_formula(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("formula"))
    project.run(
        """
        split: {test: 0.3, folds: 2}
        derive: {b2: 2 * b}
        features: [a, b]
        models: {law: {kind: formula, formula: a * b2}, linear: {}, lasso: {params: {alpha: 1000}}}
        analyses: {importance: {repeats: 2}, sobol: {samples: 64}, shap: {rows: 5}}
        """,
        smooth_table().with_columns(y=2 * pl.col("a") * pl.col("b")),
    )
    return project


def test_the_best_model_and_the_best_learned_one_are_drawn_and_the_rest_named(led_by_a_formula):
    figures = figures_of(led_by_a_formula)
    assert {"shap-1-law", "shap-2-linear", "sobol-1-law", "sobol-2-linear"} <= figures.keys()
    assert "not drawn: lasso." in figures["shap-1-law"].caption


def test_run_points_to_show_which_gives_the_best_models_inputs_by_the_studys_names(led_by_a_formula):
    project = led_by_a_formula
    assert "What the models rely on: specc show" in project.cli("run", project.folder / "study.yaml").stdout
    lines = project.cli("show", "study").stdout.split("What law relies on\n")[1].splitlines()
    shown = {line.split()[0]: float(line.split()[2]) for line in lines[2:4]}
    stored = project.sql(
        "SELECT feature, avg(abs(value)) FROM contributions WHERE model = 'law' AND feature IN ('a', 'b') "
        "GROUP BY ALL"
    )
    assert shown == pytest.approx(dict(stored.rows()), rel=1e-3)
