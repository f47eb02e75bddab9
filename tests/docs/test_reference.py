"""The reference pages are what their generator writes from today's code."""

import re
from runpy import run_path

import pytest

from tests.projects import ROOT

FOLDER = ROOT / "docs" / "reference"


@pytest.fixture(scope="module")
def pages():
    return run_path(str(FOLDER / "generate.py"))["pages"]()


def test_the_committed_pages_are_up_to_date(pages):
    committed = {page.name: page.read_text(encoding="utf-8") for page in FOLDER.glob("*.md")}
    assert committed == pages, "run `python docs/reference/generate.py`"


def test_each_link_within_a_page_leads_to_one_heading(pages):
    for name, text in pages.items():
        headings = [heading.lower().replace(" ", "-") for heading in re.findall(r"(?m)^#+ (.*)", text)]
        for anchor in re.findall(r"\]\(#(.*?)\)", text):
            assert headings.count(anchor) == 1, (name, anchor)
