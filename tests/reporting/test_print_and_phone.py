"""A wide report, as Chromium prints it and as it shows it on a phone."""

import base64
import re
import shutil
import subprocess
from collections import Counter

import numpy as np
import polars as pl
import pytest

import specc
from specc.prose import rounded
from specc.reporting.figures import confusion, scores
from tests.browser import chromium
from tests.projects import Project

LONG_NAME = "nearest_neighbours_of_the_reinforced_concrete_columns"
SPEC = f"""
description: A line that is too long for any page, {"and that goes on, " * 12}to its very end.
split: {{test: 0.4, folds: 2}}
metrics: [accuracy, balanced_accuracy, precision, recall, f1, auc, mcc, log_loss]
labels: {{y: "Mode at $f'_c$", failure mode 2: '$\\frac{{V_u}}{{V_c}}$', failure mode 3: '$M_3$'}}
models:
  baseline: {{}}
  {LONG_NAME}: {{kind: knn, vary: {{n_neighbors: [3, 5], weights: [uniform, distance]}}}}
"""
MARGIN = 10 * 72 / 25.4
"""In points. Few printers reach nearer to the edge."""


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Many metrics, long names and twelve classes."""
    project = Project(tmp_path_factory.mktemp("wide"))
    classes = np.arange(180) % 12
    values = classes[:, None] + np.random.default_rng(0).normal(size=(180, 2))
    table = pl.DataFrame(values, schema=["W" * 70, "transverse_reinforcement_ratio_times_yield_strength"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPECC_CACHE", str(project.folder / "cache"))
        patch.setattr("specc.reporting.report.FIGURES", (scores.leaderboard, confusion.confusion))
        project.run(SPEC, table.with_columns(y=pl.Series([f"failure mode {at}" for at in classes])))
        specc.report(
            "study", project.folder / "page.html", figures=project.folder / "out", project=project.folder
        )
    return project


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed.")
def test_every_latex_table_fits_an_article_page(wide):
    tables = {path.stem: path.read_text(encoding="utf-8") for path in (wide.folder / "out").glob("*.tex")}
    assert all(tables[name].count(r"\begin{tabular}") > 1 for name in ("leaderboard", "by_class"))
    body = "".join(tables.values())
    wide.write("paper.tex", rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=wide.folder, capture_output=True)
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout.decode(errors="replace")


def packed(text):
    return "".join(text.split())


def printed_pages(pdf):
    """The text inside each page's margins, without spaces. A PDF also holds the text that is cut off."""
    pages = []
    for page in pytest.importorskip("pypdfium2").PdfDocument(pdf):
        (width, height), text = page.get_size(), page.get_textpage()
        pages.append(packed(text.get_text_bounded(MARGIN, MARGIN, width - MARGIN, height - MARGIN)))
        edges = [text.get_rect(at)[::2] for at in range(text.count_rects())]
        assert np.min(edges) > MARGIN and np.max(edges) < width - MARGIN
        # A browser shrinks every page if one thing is too wide.
        if heading := text.search("rank", match_whole_word=True).get_next():
            _, bottom, _, top = text.get_charbox(heading[0] + "rank".index("k"))
            assert top - bottom > 5.4
    return pages


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_print_loses_no_heading_no_number_and_no_line_of_the_spec(wide, paper):
    with chromium().new_page() as tab:
        tab.goto((wide.folder / "page.html").as_uri())
        headings = tab.locator(".scroll th").all_text_contents()
        cells = tab.locator(".scroll td").all_text_contents()
        figures = tab.eval_on_selector_all(
            "figure",
            "all => all.map(one => ['h3', 'figcaption'].map(tag => one.querySelector(tag).innerText))",
        )
        pages = printed_pages(tab.pdf(format=paper))
    text = "".join(pages)
    for one, count in Counter(map(packed, headings + cells)).items():
        assert text.count(one) >= count, one
    stored = wide.sql("SELECT test FROM leaderboard WHERE test IS NOT NULL AND model <> 'selected'")
    board = text[text.index("Rankedbyvalidation") : text.index("Everyscorewithitsinterval")]
    assert stored.height >= 40 and all(str(rounded(score)) in board for score in stored["test"])
    blocks = board.count("rankmodel")
    assert blocks > 1 and board.count("baseline") == blocks
    assert all(packed(line) in text for line in SPEC.splitlines())
    assert figures
    for title, caption in figures:
        assert any(packed(title) in page and packed(caption).removesuffix("SQL") in page for page in pages)


def test_on_a_phone_no_figure_scrolls_or_has_text_under_nine_pixels(wide):
    with chromium().new_page(viewport={"width": 390, "height": 800}) as tab:
        tab.goto((wide.folder / "page.html").as_uri())
        shown = tab.eval_on_selector_all("figure img", "all => all.map(one => [one.currentSrc, one.width])")
        assert shown
        assert tab.eval_on_selector_all(
            "figure .scroll", "all => all.every(one => one.scrollWidth <= one.clientWidth)"
        )
        for address, width in shown:
            # An image hides its text, so the same drawing is set into a page at the same width.
            svg = base64.b64decode(address.partition(",")[2]).decode()
            tab.goto("about:blank")
            tab.set_content(f"<style>svg {{ width: {width}px; height: auto }}</style>{svg}")
            sizes = tab.eval_on_selector_all(
                "text, use[*|href^='#DejaVu']",
                """all => all.map(one => {
                    const { a, b } = one.getScreenCTM();
                    // Matplotlib's outlines of letters are 100 units high.
                    const size = one.tagName == "use" ? 100 : parseFloat(getComputedStyle(one).fontSize);
                    return size * Math.hypot(a, b);
                })""",
            )
            assert min(sizes) >= 9
        assert "#DejaVuSans-Oblique" in svg


def test_on_a_phone_tables_scroll_past_their_models_and_the_page_does_not(wide):
    with chromium().new_page(viewport={"width": 390, "height": 800}) as tab:
        tab.goto((wide.folder / "page.html").as_uri())
        tab.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        board = tab.locator("table.leaderboard")
        assert (
            board.evaluate("table => (table.parentNode.scrollLeft = 9999, table.parentNode.scrollLeft)") > 0
        )
        name = board.locator("td", has_text=LONG_NAME).first
        box = name.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] < 390 / 2
        lines = name.evaluate(
            """cell => {
                const lines = {}, range = new Range();
                for (const node of cell.childNodes)
                    for (let at = 0; at < (node.length ?? 0); at++) {
                        range.setStart(node, at), range.setEnd(node, at + 1);
                        const top = Math.round(range.getBoundingClientRect().top);
                        lines[top] = (lines[top] ?? "") + node.data[at];
                    }
                return Object.values(lines).join("\\n");
            }"""
        )
    assert "\n" in lines and not re.search(r"[^_, ]\n[^[]", lines)
