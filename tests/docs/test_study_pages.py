"""Each shipped study runs, in miniature, and answers every query on its page."""

import re

import pytest

from tests.docs.pages import assert_answered, copy_shipped_data, queries, read_yaml, run, write_miniature
from tests.projects import ROOT

PAGES = sorted((ROOT / "docs" / "studies").glob("*.md"))


def with_two_folds(spec):
    """The same kind of split, with no more than two of anything."""
    split = spec.get("split", {})
    test = split.get("test", {"folds": 2})
    if isinstance(test, dict):
        test = test | {key: min(test[key], 2) for key in ("folds", "repeats") if key in test}
    return spec | {"split": split | {"test": test, "folds": 2}}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_query_on_a_studys_page_has_an_answer(page, project, public_data):
    text = page.read_text(encoding="utf-8")
    copy_shipped_data(project)
    names = dict.fromkeys(re.findall(r"\(\.\./\.\./specs/(\w+\.yaml)\)", text))
    specs = [
        write_miniature(project, name, with_two_folds(read_yaml(ROOT / "specs" / name))) for name in names
    ]
    for spec in specs:
        run(project, spec)
    assert specs and queries(text)
    for query in queries(text):
        assert_answered(project, query)
