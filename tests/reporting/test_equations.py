"""Equations in a report: as mathematics, as LaTeX, in figures and in the methods."""

import re
import shutil
import subprocess
from html import unescape

import numpy as np
import polars as pl
import pytest

import specc
from specc.data.expressions.latex import latex
from specc.reporting.equations import all_symbols, final_equations
from specc.reporting.facts import Facts
from specc.reporting.mathematics import as_display, as_svg, lines_of
from tests.projects import Project, smooth_table
from tests.reporting.test_figures import figures_of

ODD = r"<b>50%_$c\&"
TABLE = smooth_table(80).drop("kind").rename({"c": ODD, "b": "압축강도"})
SUM = " + ".join(f"{at}.25 * column_{at}" for at in range(20))
LONG = [SUM, f"exp({SUM})", f"a * (b + c * ({SUM})) - d"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("equations"))
    project.run(
        """
        data: {path: table.csv, columns: {a: {from: a, unit: mm}}}
        split: {test: {folds: 2}, folds: 2}
        level: 0.8
        models:
          code: {kind: formula, formula: 4 * a}
          refitted: {kind: formula, formula: k + m * a, constants: {k: 1, m: 1}, loss: log}
          linear: {}
          mended: {kind: decision_tree, corrects: {model: code, by: ratio}}
        metrics: [rmse, coverage, interval_width]
        analyses: {importance: {models: [mended]}}
        """,
        TABLE,
    )
    specc.report(
        "study", project.folder / "page.html", figures=project.folder / "out", project=project.folder
    )
    return project


def page_of(project):
    return (project.folder / "page.html").read_text(encoding="utf-8")


def block_of(project, model):
    return re.search(
        rf'"equation"><h3>{model}</h3>(.*?)(<div class="equation"|</section>)', page_of(project), re.S
    )[1]


def test_each_final_equation_is_set_and_given_as_text(study):
    stored = dict(study.sql("SELECT model, expression FROM equations WHERE split IS NULL").rows())
    assert set(stored) == {"code", "refitted", "linear"}
    for model, expression in stored.items():
        block = block_of(study, model)
        assert '<img src="data:image/svg+xml' in block
        assert unescape(re.search("<pre>(.*?)</pre>", block)[1]) == expression
        assert ("only if its form and constants were not found" in block) == (model == "code")
        assert ("would be no test score" in block) == (model != "code")
    assert "<b>" not in page_of(study)
    (symbols,) = re.findall('<table class="symbols">.*?</table>', page_of(study), re.S)
    assert "<sub>1</sub></span></td><td>압축강도</td>" in symbols


def test_the_range_is_the_tables_and_the_constants_are_those_of_all_rows(study):
    (symbols,), (constants,) = (
        (study.folder / "out").glob(f"equation-*-refitted-{name}.csv") for name in ("symbols", "constants")
    )
    assert pl.read_csv(symbols).row(1) == ("a", "mm", TABLE["a"].min(), TABLE["a"].max())
    k, m = pl.read_csv(constants)["value"]
    a, y = TABLE["a"].to_numpy(), TABLE["y"].to_numpy()
    # At the least squared error of logarithms, its slope is 0.
    assert np.mean(np.log((k + m * a) / y) / (k + m * a)) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("expression", LONG)
def test_a_long_equation_wraps_and_loses_nothing(expression):
    lines = lines_of(latex(expression))
    assert 3 < len(lines) < 15 and as_svg(lines)
    assert re.sub(r"\\left\.|\\right\.|^\{\}|(?<=\.)\{\}", "", "\n".join(lines), flags=re.M).replace(
        "\n", ""
    ) == latex(expression)


def test_the_picture_is_as_tall_as_its_fractions():
    plain, nested = (
        float(re.search(rb'height="([\d.]+)pt"', as_svg([latex(one)]))[1])
        for one in ("a", "(a / b) / (c / d)")
    )
    assert nested > 2.5 * plain


def test_latex_compiles_the_equations_with_no_package(study, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on PATH")
    files = [
        path for path in sorted((study.folder / "out").glob("equation-*.tex")) if path.name.count("-") == 2
    ]
    parts = [path.read_text(encoding="utf-8") for path in files]
    body = "\n".join([*parts, *(as_display(lines_of(latex(one))) for one in LONG)])
    assert body.count(r"\begin{equation}") == 3 + len(LONG)
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")
    assert b"Overfull" not in done.stdout


def test_the_ratios_are_those_of_the_formula_and_its_trend_shows_the_bias(study):
    figures = figures_of(study)
    assert {name for name in figures if name.startswith("ratio")} == {
        "ratio-1-code",
        "ratio-2-mended",
        "ratio-3-refitted",
    }
    axes = figures["ratio-1-code"].draw().axes[0]
    expected = TABLE.select("a", pl.col("y") / (4 * pl.col("a"))).sort("a").to_numpy()
    assert np.array(sorted(axes.collections[0].get_offsets().tolist())) == pytest.approx(expected)
    assert axes.lines[1].get_xydata() == pytest.approx(np.median(expected.reshape(4, 20, 2), axis=1))


def test_the_methods_and_captions_say_what_was_done(study):
    page = page_of(study)
    for words in (
        "k and m fitted by least squares of the logarithms",
        "The model mended learned the logarithm of actual / code",
        "80% prediction intervals",
    ):
        assert words in page
    assert "code" in figures_of(study)["importance-1-mended"].caption


def test_the_front_marks_the_printed_equation(project):
    pytest.importorskip("pyoperon")
    project.run(
        "features: [a, b]\nsplit: {test: 0.25}\nmodels: {equation: {params: {size: 7}, validate: false}}"
    )
    front = figures_of(project)["front-1-equation"]
    (chosen,) = project.sql(front.sql).filter("chosen").to_dicts()
    assert chosen["expression"] == project.sql("SELECT expression FROM equations WHERE split IS NULL").item()
    assert front.draw().axes[0].lines[1].get_xydata().tolist() == [[chosen["size"], chosen["error"]]]


def test_a_range_of_validity_is_that_of_the_rows_that_have_the_target(project):
    table = smooth_table().with_columns(late=pl.when(pl.col("a") > 2).then("y"))
    run = project.run("target: [y, late]\nsplit: {test: 0.3, folds: 2}\nmodels: {linear: {}}", table)
    for view, rows in zip(run.by_target(), (table, table.drop_nulls("late")), strict=True):
        facts = Facts(view)
        symbols = all_symbols(facts, final_equations(facts))["symbols"].result
        named = [dict(zip(symbols.columns, row, strict=True)) for row in symbols.rows]
        assert [row["from"] for row in named if row["symbol"] == "a"] == [rows["a"].min()]
