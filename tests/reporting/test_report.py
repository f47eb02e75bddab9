"""The page and its files, as a reader gets them."""

import csv
import re
import shutil
import subprocess
from html import escape

import numpy as np
import polars as pl
import pytest

import specc
from tests.browser import chromium
from tests.projects import Project, smooth_table

ODD = ["<script>", "50%_a&b", "$x$", "=1+1", "압축강도"]


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """The report of a study whose columns and classes have names that mean something in markup."""
    project = Project(tmp_path_factory.mktemp("odd"))
    values = np.random.default_rng(0).normal(size=(100, len(ODD)))
    table = pl.DataFrame(values, schema=ODD).with_columns(y=pl.Series([ODD[at] for at in values.argmax(1)]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPECC_CACHE", str(project.folder / "cache"))
        project.run(
            """
            description: <script>alert(1)</script> <b>bold</b>
            split: {test: 0.3, folds: 2}
            models: {baseline: {}, <i>bayes: {kind: naive_bayes}}
            analyses: {vif: {}}
            """,
            table,
        )
    assert project.cli("report", "study", "-o", "page.html", "--figures", "out").exit_code == 0
    return project.folder


@pytest.mark.parametrize("width", [1280, 375])
def test_a_browser_shows_it_with_no_error_and_no_request(odd, width):
    errors, requests = [], []
    address = (odd / "page.html").as_uri()
    with chromium().new_page(viewport={"width": width, "height": 800}) as tab:
        tab.on("console", lambda message: errors.append(message.text))
        tab.on("pageerror", errors.append)
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(address)
        tab.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert tab.locator("script, b, i").count() == 0
        assert set(tab.locator("table.classes td:first-child").all_inner_texts()) == set(ODD)
        assert tab.locator("figure img").count() == tab.locator("figure details pre").count() > 0
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert errors == []
    assert [url for url in requests if not url.startswith("data:")] == [address]


def test_names_stay_text_in_the_page_and_in_a_spreadsheet(odd):
    page = (odd / "page.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert all(f">{escape(name)}</td>" in page for name in ODD)
    rows = list(csv.reader((odd / "out/classes.csv").read_text(encoding="utf-8").splitlines()))[1:]
    assert {row[0] for row in rows} == {*ODD, "'=1+1"} - {"=1+1"}
    assert sum(int(row[1]) for row in rows) == 100


def test_every_figure_and_table_comes_in_three_formats(odd):
    def named(suffix):
        return {path.stem for path in (odd / "out").glob(f"*.{suffix}")}

    assert named("pdf") == named("svg") == named("png") != set()
    assert named("csv") == named("md") == named("tex") >= {"rows", "summary", "leaderboard"}


def test_latex_compiles_the_tables(odd, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on PATH")
    body = "\n".join(path.read_text(encoding="utf-8") for path in sorted((odd / "out").glob("*.tex")))
    assert r"50\%\_a\&b" in body and r"\$x\$" in body and "압축강도" in body
    # Plain pdfLaTeX has no Hangul, which a paper gets from a package or from XeLaTeX.
    hangul = "".join(rf"\DeclareUnicodeCharacter{{{ord(letter):04X}}}{{?}}" for letter in ODD[-1])
    document = rf"\documentclass{{article}}{hangul}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, encoding="utf-8")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")


def test_a_run_imported_without_its_data_has_a_report(odd, project):
    specc.export("study", project.folder / "run.zip", data=False, project=odd)
    specc.import_run(project.folder / "run.zip", project=project.folder)
    page = specc.report("study", project=project.folder).read_text(encoding="utf-8")
    assert "came without its data" in page
    assert 'class="leaderboard"' in page and 'class="summary"' not in page


def test_the_summary_and_the_leaderboard_hold_the_stored_numbers(project):
    run = project.run("split: {test: 0.25, folds: 2}\nmodels: {ridge: {}}")
    page = specc.report("study", figures=project.folder / "out", project=project.folder)
    assert page == project.folder / "reports/study.html"
    summary = pl.read_csv(project.folder / "out/summary.csv").row(0, named=True)
    y = smooth_table()["y"].to_numpy()
    assert [summary["mean"], summary["SD"]] == pytest.approx([y.mean(), y.std(ddof=1)])
    score = run.leaderboard.filter(metric="rmse")["test"].item()
    assert pl.read_csv(project.folder / "out/leaderboard.csv")["test rmse"].item() == score
    assert f'<span class="score">{score:#.4g}</span>' in page.read_text(encoding="utf-8")


def test_a_name_that_is_no_page_is_refused(odd):
    before = (odd / "table.csv").read_bytes()
    result = Project(odd).cli("report", "study", "-o", "table.csv")
    assert result.exit_code == 2 and ".html" in result.output
    assert (odd / "table.csv").read_bytes() == before


def test_a_lower_score_is_lower_by_a_positive_amount(project):
    project.run("split: {test: 0.4, folds: 2}\nmodels: {baseline: {}, ridge: {}}")
    scores = dict(project.sql("SELECT model, test FROM leaderboard WHERE metric = 'rmse'").rows())
    page = specc.report("study", project.folder / "page.html", project=project.folder).read_text("utf-8")
    size, low, high = map(float, re.search(r" by (\S+) \(95% interval (\S+) to (\S+)\)", page).groups())
    assert 0 < low < size < high
    assert size == pytest.approx(scores["baseline"] - scores["ridge"], rel=1e-3)
