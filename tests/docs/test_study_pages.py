"""Each shipped study runs, in miniature, and answers every query on its page."""

import json
import re

import pytest
from ruamel.yaml import YAML

import specc
from tests.projects import ROOT

PAGES = sorted((ROOT / "docs" / "studies").glob("*.md"))
SMALLER = {"epochs": 2, "draws": 2, "count": 3, "n_estimators": 3, "sizes": 2, "units": [2, 3]}


def miniature(value, key=None):
    """The same spec with less of everything that takes time."""
    if key in SMALLER:
        return [SMALLER[key]] if isinstance(value, list) else SMALLER[key]
    if isinstance(value, dict):
        smaller = {name: miniature(item, name) for name, item in value.items()}
        return smaller | {"params": {"epochs": 2}} if key == "vaegan" else smaller
    return [miniature(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_query_on_a_studys_page_has_an_answer(page, project, public_data):
    text = page.read_text(encoding="utf-8")
    for file in (ROOT / "specs" / "data").glob("*.*"):
        project.write(f"data/{file.name}", file.read_text(encoding="utf-8"))
    names = dict.fromkeys(re.findall(r"\(\.\./\.\./specs/(\w+\.yaml)\)", text))
    specs = [
        project.write(name, json.dumps(miniature(YAML(typ="safe").load(ROOT / "specs" / name))))
        for name in names
    ]
    for spec in specs:
        specc.run(spec, project=project.folder, workers=1)
    queries = re.findall(r"```sql\n(.*?)```", text, re.DOTALL)
    assert specs and queries
    for query in queries:
        answer = project.sql(query)
        assert answer.height and all(column.null_count() < answer.height for column in answer), query
