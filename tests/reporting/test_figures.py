import io
import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from PIL import Image
from sklearn.metrics import confusion_matrix, roc_auc_score

from specc.reporting.figures.style import fitted
from specc.reporting.report import exhibits
from specc.warehouse.runs import stored_runs
from tests.projects import Project, smooth_table

ODD = {"a": "$x$", "b": "<script>", "c": "50%_a&b", "kind": "압축강도"}
CLASSES = ["_low", "$mid$", "it's high"]


def figures_of(project):
    return {one.name: one for one in exhibits(stored_runs(project.folder / "warehouse")[-1])}


def texts_of(exhibit):
    root = ElementTree.fromstring(exhibit.saved("svg"))
    return {text.text for text in root.iter("{http://www.w3.org/2000/svg}text")}


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("numbers"))
    project.run(
        """
        data: {path: table.csv, columns: {y: {from: y, unit: MPa}}}
        split: {test: 0.3, folds: 2}
        models:
          ridge: {features: {columns: ["$x$", "<script>", "50%_a&b"], select: {method: spearman, top: 2}}}
          tree:
            kind: decision_tree
            untuned: true
            search: {grid: {max_depth: [1, 3], min_samples_leaf: [1, 5, 9]}}
        combiners:
          stack: {kind: stacking, of: [ridge, tree]}
          again: {kind: restarts, of: [tree], count: 3}
        slices: {압축강도: each}
        analyses:
          correlation: {}
          vif: {}
          linearity: {}
          counts: {by: 압축강도}
          learning_curve: {sizes: 2, models: [ridge]}
          importance: {models: [tree]}
          effects: {models: [tree]}
          shap: {models: [tree]}
        """,
        smooth_table().rename(ODD),
    )
    return project


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("labels"))
    project.run(
        """
        split: {test: 0.4, folds: 2}
        models: {knn: {}}
        analyses: {effects: {}}
        """,
        smooth_table(90).with_columns(((pl.col("y").rank() - 1) // 30).replace_strict(range(3), CLASSES)),
    )
    return project


def test_a_run_has_the_figures_that_it_has_data_for(numbers, labels):
    def families(project):
        return {re.sub(r"-\d.*", "", name) for name in figures_of(project)}

    assert families(labels) == {"leaderboard", "confusion", "roc", "slice", "effects"}
    assert families(numbers) == {
        *("counts", "correlation", "vif", "linearity", "leaderboard", "predicted", "residuals", "slice"),
        *("tuning", "stages", "search", "seeds", "learning-curves", "learning-gap", "stack-weights"),
        *("feature-scores", "importance", "effects", "shap", "shap-dependence", "shap-waterfall"),
    }


def test_figures_share_a_page_with_no_empty_panel_and_queries_that_run(numbers):
    ids = []
    for exhibit in figures_of(numbers).values():
        assert numbers.sql(exhibit.sql).height
        assert all(axes.has_data() for axes in exhibit.draw().axes)
        svg = exhibit.saved("svg").decode()
        own = re.findall(r' id="([^"]+)"', svg)
        assert set(re.findall(r'(?:url\(|href=")#([^")]+)', svg)) <= set(own)
        assert "<script" not in svg
        ids += own
    assert len(ids) == len(set(ids))


def test_users_text_stays_text(numbers, labels):
    assert set(ODD.values()) <= texts_of(figures_of(numbers)["importance-1-tree"])
    assert set(CLASSES) <= texts_of(figures_of(labels)["roc"])
    assert "Actual y (MPa)" in texts_of(figures_of(numbers)["predicted"])


@pytest.mark.parametrize("format", ["svg", "pdf", "png"])
def test_a_figure_gives_the_same_bytes_whatever_the_users_settings(numbers, format):
    first = figures_of(numbers)["vif"].saved(format)
    with matplotlib.rc_context({"font.size": 30, "savefig.bbox": "tight", "text.usetex": True}):
        assert figures_of(numbers)["vif"].saved(format) == first
        assert matplotlib.rcParams["font.size"] == 30
        assert matplotlib.rcParams["text.parse_math"]


def test_a_png_is_a_column_wide_at_300_dpi(numbers):
    image = Image.open(io.BytesIO(figures_of(numbers)["vif"].saved("png")))
    assert image.info["dpi"][0] == pytest.approx(300, abs=0.1)
    assert image.width / 300 * 25.4 == pytest.approx(85, abs=0.2)


def test_the_scatter_holds_the_test_rows(numbers):
    axes = figures_of(numbers)["predicted"].draw().axes[0]
    rows = numbers.sql(
        f"SELECT actual, predicted FROM predictions WHERE part = 'test' AND model = '{axes.get_title()}'"
    )
    assert sorted(map(tuple, axes.collections[0].get_offsets().tolist())) == sorted(rows.rows())


def test_the_confusion_matrix_is_scikit_learns(labels):
    (axes,) = figures_of(labels)["confusion"].draw().axes
    rows = labels.sql("SELECT * FROM predictions WHERE part = 'test'")
    order = [label.get_text() for label in axes.get_yticklabels()]
    expected = confusion_matrix(rows["actual_class"], rows["predicted_class"], labels=order)
    assert [int(text.get_text()) for text in axes.texts] == expected.ravel().tolist()


def test_the_area_under_each_roc_curve_is_scikit_learns(labels):
    figure = figures_of(labels)["roc"].draw()
    rows = labels.sql(
        "SELECT * FROM class_scores JOIN predictions USING (model, split, part, row_id) WHERE part = 'test'"
    )
    for label, curve in zip(figure.legends[0].texts, figure.axes[0].lines[1:], strict=True):
        own = rows.filter(pl.col("class") == label.get_text())
        expected = roc_auc_score(own["actual_class"] == label.get_text(), own["score"])
        assert np.trapezoid(curve.get_ydata(), curve.get_xdata()) == pytest.approx(expected)


def test_a_label_takes_two_lines_at_most_and_loses_letters_only_to_an_ellipsis():
    random = np.random.default_rng(0)
    for length in random.integers(1, 120, 200):
        text = "".join(random.choice(list("abc_[],= "), length))
        short = fitted(text, 26)
        assert len(short.splitlines()) <= 2
        assert short.endswith("…") or "".join(short.split()) == "".join(text.split())


def test_rows_that_got_no_class_have_a_column_of_their_own(project):
    project.run(
        """
        split: {test: 0.4, folds: 2}
        models: {baseline: {}}
        combiners: {experts: {kind: per_class, of: [baseline], rule: sequential}}
        """,
        smooth_table().with_columns(y=pl.Series(CLASSES * 20)),
    )
    (missed,) = project.sql(
        "SELECT count(*) FROM predictions WHERE part = 'test' AND predicted_class IS NULL"
    ).row(0)
    (axes,) = (axes for axes in figures_of(project)["confusion"].draw().axes if axes.get_title() == "experts")
    assert axes.get_xticklabels()[-1].get_text() == "(none)"
    assert sum(int(text.get_text()) for text in axes.texts[3::4]) == missed > 0


def test_curves_run_from_the_best_predicted_to_the_worst(project):
    table = smooth_table(30).with_row_index("id")
    x = pl.DataFrame({"x": np.linspace(0, 1, 9)})
    project.write(
        "records.csv", table.join(x, how="cross").select("id", "x", force=pl.col("y") * pl.col("x").sqrt())
    )
    project.run(
        """
        target: curve
        features: [a, b]
        curve: {path: records.csv, using: [id], x: x, y: force, grid: {to: 1, points: 8}}
        split: {test: 0.3, folds: 2}
        models: {ridge: {}}
        metrics: [rmse, coverage]
        level: 0.8
        """,
        table.drop("y"),
    )
    figures = figures_of(project)
    assert {"x", "force", "80% band"} <= texts_of(figures["curves"])
    points = project.sql("SELECT *, (actual - predicted) ^ 2 AS square FROM curve_points WHERE part = 'test'")
    by_row = points.group_by("row_id").agg(pl.col("square").mean())["square"]
    panels = figures["curves"].draw().axes
    drawn = [np.mean((a.lines[0].get_ydata() - a.lines[1].get_ydata()) ** 2) for a in panels]
    best = points.filter(pl.col("square").mean().over("row_id").rank("dense") == 1)
    outline = set(map(tuple, panels[0].collections[-1].get_paths()[0].vertices))
    assert outline == {*best["x", "lower"].rows(), *best["x", "upper"].rows()}
    assert drawn == sorted(drawn)
    assert [drawn[0], drawn[-1]] == pytest.approx([by_row.min(), by_row.max()])
    by_x = points.group_by("x").agg(pl.col("square").mean().sqrt()).sort("x")["square"]
    assert figures["error-against-x"].draw().axes[0].lines[0].get_ydata() == pytest.approx(by_x.to_numpy())


def test_a_searched_network_shows_its_winners_loss(project):
    run = project.run("split: {test: 0.2, folds: 2}\nmodels: {mlp: {search: {grid: {epochs: [2, 30]}}}}")
    (loss,) = (exhibit for exhibit in exhibits(run) if exhibit.name.startswith("loss"))
    assert project.sql(loss.sql).height == 30 * 2 * 2


def test_a_wild_prediction_is_marked_at_the_edge_and_leaves_the_axes_readable(project):
    table = smooth_table()
    wild = f"CASE WHEN a = {table['a'][0]} THEN 1000000 ELSE {table['y'].mean()} END"
    project.run(
        f'split: {{test: {{folds: 2}}, folds: 2}}\nmodels: {{wild: {{kind: formula, formula: "{wild}"}}}}',
        table,
    )
    exhibit = figures_of(project)["predicted"]
    assert "1 prediction beyond the axes" in exhibit.caption
    assert exhibit.draw().axes[0].get_ylim()[1] < 2 * table["y"].max() - table["y"].min()
