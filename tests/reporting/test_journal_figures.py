"""The options that suit figures to a journal, and what a referee looks for in them."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from matplotlib.image import imread
from matplotlib.text import Text
from scipy.ndimage import binary_dilation

import specc
from specc.cli.results import report_command
from specc.errors import UserError
from specc.labels import marked
from specc.notation import COMMANDS
from specc.reporting.facts import Facts
from specc.reporting.figures import edges, style
from specc.reporting.figures.options import DEFAULTS, checked_options
from specc.reporting.figures.svg import compact
from specc.reporting.report import exhibits
from tests.browser import chromium
from tests.projects import Project, smooth_table

KNN = "knn[n_neighbors=1,p=1]"


def figures_of(run, models=None, width=None, font=None):
    return {one.name: one for one in exhibits(run, checked_options([Facts(run)], models, width, font))}


def titles_of(exhibit):
    return [axes.get_title().replace("\n", "") for axes in exhibit.draw().axes]


@pytest.fixture(scope="module")
def decades(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("decades"))
    run = project.run(
        """
        split: {test: 0.3, folds: 2}
        metrics: [mape, rmse, r2]
        labels: {y: 'Strength $V_u$ (kN)'}
        slices: {kind: each}
        models:
          knn: {vary: {n_neighbors: [1, 2], p: [1]}}
          baseline: {}
          wild: {kind: formula, formula: "1e9 + a"}
        """,
        smooth_table().with_columns(y=10 ** (pl.col("y").rank() / 20)),
    )
    return project, run


def test_a_parity_panel_has_a_letter_its_stored_scores_and_lines_at_20_percent(decades):
    project, run = decades
    figure = figures_of(run)["predicted"].draw()
    assert [axes.get_title("left").strip() for axes in figure.axes] == ["(a)", "(b)", "(c)", "(d)"]
    for axes in figure.axes:
        stored = project.sql(f"SELECT metric, test FROM leaderboard WHERE model = '{axes.get_title()}'")
        shown = re.findall(r"= ([^% \n]+)", axes.texts[0].get_text().replace("\N{MINUS SIGN}", "-"))
        expected = [dict(stored.rows())[metric] for metric in ("mape", "r2", "rmse")]
        assert list(map(float, shown)) == pytest.approx(expected, rel=1e-3)
        assert axes.texts[0].get_text().endswith(" kN")
        assert [line.get_ydata()[1] / line.get_xdata()[1] for line in axes.lines] == pytest.approx(
            [1, 0.8, 1.2]
        )
        assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
        assert axes.get_xlim() == axes.get_ylim() == figure.axes[0].get_xlim()


def test_a_wild_model_flattens_no_figure_and_is_counted(decades):
    project, run = decades
    figures = figures_of(run)
    (rows,) = project.sql("SELECT count(*) FROM predictions WHERE part = 'test' AND model = 'wild'").row(0)
    (axes,) = (axes for axes in figures["predicted"].draw().axes if axes.get_title() == "wild")
    assert axes.get_ylim()[1] < 1e4
    assert len(axes.collections[0].get_offsets()) == rows
    assert f"{rows} beyond" in axes.texts[1].get_text()
    assert f"{rows} predictions beyond" in figures["predicted"].caption
    (score,) = project.sql("SELECT test FROM leaderboard WHERE model = 'wild' AND metric = 'mape'").row(0)
    for name in ("leaderboard", "slice-1-kind"):
        assert figures[name].draw().axes[0].get_xlim()[1] < score / 1000
        assert "beyond the axis" in figures[name].caption
    assert style.number(score) in figures["leaderboard"].draw().axes[0].texts[0].get_text()


@pytest.mark.parametrize(("width", "millimetres"), [("single", 85), ("double", 175)])
def test_every_figure_has_the_journals_width_and_holds_all_its_names(decades, width, millimetres):
    for exhibit in figures_of(decades[1], width=width).values():
        box = re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", exhibit.saved("pdf"))
        assert float(box[1]) / 72 * 25.4 == pytest.approx(millimetres)
        figure = exhibit._figure
        assert min(text.get_fontsize() for text in figure.findobj(Text)) >= 6
        with style.styled():
            held = figure.get_tightbbox()
        assert figure.bbox_inches.padded(0.01).count_contains(held.corners()) == 4


def test_models_are_picked_by_name_variant_or_entry(decades):
    _, run = decades
    figures = figures_of(run, f"{KNN}, baseline")
    assert set(titles_of(figures["predicted"])) == {KNN, "baseline"}
    assert {one.get_text() for one in figures["leaderboard"].draw().axes[0].get_yticklabels()} == {
        KNN,
        "baseline",
    }
    assert not any(name.startswith("ratio") for name in figures)
    assert set(titles_of(figures_of(run, ["knn"])["predicted"])) == {KNN, "knn[n_neighbors=2,p=1]"}


def test_words_and_mathematics_are_set_in_the_chosen_font(decades):
    pdf = figures_of(decades[1], "baseline", font="dejavu serif")["predicted"].saved("pdf")
    assert set(re.findall(rb"/BaseFont /(?:\w+\+)?([\w-]+)", pdf)) == {b"DejaVuSerif", b"DejaVuSerif-Italic"}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"models": "baselin"}, "no model `baselin` to draw. Did you mean `baseline`"),
        ({"models": ["selected"]}, "no model `selected`"),
        ({"models": " ,"}, "name at least one"),
        ({"width": "triple"}, "`triple` is not a journal's width"),
        ({"font": "DejaVu Serf"}, "`DejaVu Serf` is not installed. Did you mean `DejaVu Serif`"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(decades, tmp_path, option, message):
    with pytest.raises(UserError, match=message):
        specc.report(decades[1], tmp_path / "page.html", **option)
    assert not (tmp_path / "page.html").exists()


def test_the_command_hands_its_options_to_the_figures(decades, monkeypatch):
    project, run = decades
    monkeypatch.chdir(project.folder)
    seen = []
    monkeypatch.setattr("specc.reporting.report.write_report", lambda *given: seen.append(given[-1]))
    CliRunner().invoke(
        report_command, [run.run_id, "--models", "wild", "--width", "double", "--font", "STIXGeneral"]
    )
    assert [(one.models, one.width, one.font) for one in seen] == [({"wild"}, 175, "STIXGeneral")]


def test_each_variant_has_a_confusion_matrix_and_roc_shows_learned_models(project):
    run = project.run(
        """
        split: {test: 0.4, folds: 2}
        models:
          baseline: {}
          knn: {vary: {n_neighbors: [1, 2, 3, 4, 5, 6, 7]}}
          naive_bayes: {}
        """,
        smooth_table().with_columns(y=((pl.col("y").rank() - 1) // 20).replace_strict(range(3), list("ABC"))),
    )
    figures = figures_of(run)
    matrices = titles_of(figures["confusion"])
    assert matrices[-7:] == [f"knn[n_neighbors={count}]" for count in range(1, 8)]
    curves = titles_of(figures["roc"])
    assert "naive_bayes" in curves
    assert not {"baseline", "selected"} & {*curves, *matrices}


def test_crowded_names_are_wrapped_or_turned_and_lose_no_letter():
    title = "per_grade[rule=max_positive,scores=probability] of 10,000 rows"

    def plot():
        figure, all_axes = style.panels([title] * 6)
        all_axes[0].set_xticks(np.arange(5), ["flexure-shear"] * 5)
        return figure

    axes = style.drawn(plot, DEFAULTS).axes[0]
    assert "".join(axes.get_title().split()) == "".join(title.split())
    assert axes.title.get_window_extent().width < 1.1 * axes.bbox.width
    assert axes.get_xticklabels()[0].get_rotation() == 45


def test_a_browser_shows_all_mathematics_of_an_svg_as_the_png_has_it(caplog):
    arguments = dict.fromkeys(COMMANDS[COMMANDS.index(r"\bar") :], "{x}")
    arguments[r"\frac"] = "{a}{b_c}"
    formulas = ["f'_c", "f''", *(f"{one}{arguments.get(one, '')} x" for one in COMMANDS)]

    def plot():
        figure, axes = style.single(175, 100)
        axes.set_axis_off()
        for at, formula in enumerate(formulas):
            axes.text(at % 12 / 12, at // 12 / 9, marked(f"${formula}$"), size=14)
        return figure

    figure = style.drawn(plot, DEFAULTS)
    svg, png, _ = (style.as_file(figure, format, "", DEFAULTS.font) for format in ("svg", "png", "pdf"))
    assert b"font-family" not in svg and not caplog.records
    expected = imread(io.BytesIO(png))[..., 0] < 0.5
    height, width = expected.shape
    with chromium().new_page(viewport={"width": width, "height": height}) as tab:
        tab.set_content(f"<style>* {{ margin: 0 }} svg {{ width: 100%; height: auto }}</style>{svg.decode()}")
        shown = imread(io.BytesIO(tab.screenshot()))[..., 0] < 0.5
    for one, other in ((shown, expected), (expected, shown)):
        assert not (one & ~binary_dilation(other, iterations=5)).any()


def test_a_wild_interval_does_not_stretch_the_axis_and_the_others_are_whole():
    scores = np.array([11, 14, 17, 21, 23, 27, 227, 447.0])
    ends = np.c_[0.8 * scores, [14, 18, 27, 25, 42, 60, 643, 2700]]
    assert 60 < edges.of_scores(scores[:, None], ends).high < 100


def test_the_code_is_shown_beside_a_fitted_formula_and_restarts_are_no_new_kind(project):
    run = project.run(
        """
        split: {test: 0.3, folds: 2}
        models:
          code: {kind: formula, formula: "0.1 * a - 50"}
          fitted: {kind: formula, formula: "k * a + m", constants: {k: 1, m: 1}}
          trees: {kind: extra_trees, params: {n_estimators: 3}}
          baseline: {}
          knn: {}
          ridge: {}
        combiners:
          seeds: {kind: restarts, of: [trees], count: 2}
        """,
        smooth_table().with_columns(y=pl.col("a") / pl.col("a").std() + 0.4 * (1000 * pl.col("b")).sin()),
    )
    figure = figures_of(run)["predicted"]
    shown = set(titles_of(figure))
    assert {"code", "fitted"} <= shown and len(shown & {"trees", "seeds"}) == 1


def test_a_compact_svg_has_every_point_in_its_place_style_and_clip():
    def points(node, held):
        held = held | node.attrib
        if node.tag.endswith("use"):
            yield float(held["x"]), float(held["y"]), held.get("style"), held.get("clip-path")
        for child in node:
            yield from points(child, held)

    figure, all_axes = style.panels(["plain", "shaded"])
    x, y = np.random.default_rng(0).random((2, 300))
    all_axes[0].scatter(x, y, **style.cloud(300))
    all_axes[1].scatter(x, y, c=x > 0.5, **style.cloud(300))
    with style.styled():
        figure.savefig(file := io.BytesIO(), format="svg")
    whole, short = file.getvalue(), compact(file.getvalue())
    before, after = (list(points(ElementTree.fromstring(svg), {})) for svg in (whole, short))
    assert [one[2:] for one in after] == [one[2:] for one in before]
    assert np.allclose([one[:2] for one in after], [one[:2] for one in before], rtol=0, atol=0.01)
    assert len(short) < 0.6 * len(whole)
