"""Designs in a report: the question, the tables, the figures and the methods."""

import re
from html import unescape

import polars as pl
import pytest

import specc
from specc.reporting.layout import printed
from specc.reporting.tables import Table
from specc.reporting.tabulars import as_tabulars
from specc.warehouse.formats import PlainTable
from tests.projects import Project, smooth_table
from tests.reporting.test_figures import figures_of

ODD = "<b>50%_$c"
TABLE = smooth_table(60).rename({"c": ODD})
TABLE = TABLE.with_columns(
    grade=pl.when(pl.col("b") > 2).then(pl.lit("it's high")).otherwise(pl.lit("low")), id=pl.int_range(60)
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("designs"))
    project.run(
        f"""
        data: {{path: table.csv, id: id, columns: {{y: {{from: y, unit: MPa}}, a: {{from: a, unit: mm}}}}}}
        derive: {{cost: 3 * a + b}}
        target: [y, grade]
        features: [a, b, "{ODD}", kind]
        split: {{test: 0.2, folds: 2}}
        models: {{knn: {{}}}}
        designs:
          cheap:
            vary:
              a: {{values: [1.25, 1.5, 2.00005, 2.5]}}
              b: {{values: [1.5, 2.5]}}
              kind: {{values: [round]}}
            fixed: {{"{ODD}": 2}}
            where: {{strong: y_lower / 2 > 3.5, high: '"grade_score_it''s high" >= 0.5'}}
            goals: {{cost: minimize, y_lower: maximize}}
            extrapolate: true
          never:
            vary: {{a: {{values: [1.5, 2]}}}}
            fixed: {{b: 2, "{ODD}": 2, kind: round}}
            where: {{too_strong: y > 1000}}
            goals: {{y: 9}}
        """,
        TABLE,
    )
    specc.report(
        "study", project.folder / "page.html", figures=project.folder / "out", project=project.folder
    )
    return project


def section_of(project, name):
    page = (project.folder / "page.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    (section,) = re.findall(rf'<section id="designs-\d-{name}">(.*?)</section>', page, re.S)
    return unescape(re.sub(r"</?code>", "", section))


def test_a_question_is_stated_once_with_its_caution(study):
    section = section_of(study, "cheap")
    assert "minimize cost; maximize the lower end of the 90% prediction interval of y" in section
    assert "a among 1.25, 1.5, 2.00005 and 2.5 mm" in section
    assert "hopeful" in section
    assert "<th>y: 90% interval</th>" in section


def test_a_question_without_a_design_has_its_note_and_no_table(study):
    section = section_of(study, "never")
    (note,) = study.sql("SELECT message FROM notes WHERE subject = 'never'")["message"]
    assert note.replace("`", "")[-40:] in section
    assert "bring the predicted y near 9 MPa" in section
    assert "<table" not in section
    assert "hopeful" not in section


def test_the_files_hold_the_stored_designs_and_the_measured_rows(study):
    out = study.folder / "out"
    stored = study.sql("FROM design('study', 'cheap')")
    assert pl.read_csv(out / "designs-1-cheap-table.csv").rows() == stored.rows()
    # Four digits would make it 2.000, for which no condition was checked.
    assert 2.00005 in stored["a"]
    assert "2.00005" in (out / "designs-1-cheap-table.tex").read_text()
    nearest = pl.read_csv(out / "designs-1-cheap-nearest.csv")
    assert set(nearest["design"]) == set(stored["number"])
    assert nearest["a", "y"].equals(TABLE[nearest["row"]]["a", "y"])


def test_each_figure_has_a_query_and_tested_rows_are_judged_as_measured(study):
    figures = {name: one for name, one in figures_of(study).items() if name.startswith("designs")}
    assert list(figures) == [f"designs-1-cheap-{name}" for name in ("front", "predictions", "inputs")]
    front, beside, inputs = (study.sql(one.sql) for one in figures.values())
    stored = study.sql("FROM design('study', 'cheap')")
    assert front.filter(kind="design")["x1", "x2"].rows() == stored["cost", "y_lower"].rows()
    assert beside.filter(kind="design")["x1"].to_list() == stored["y_predicted"].to_list()
    assert inputs.height == stored.height + TABLE.height
    failing = TABLE.filter((pl.col("y") <= 7) | (pl.col("grade") == "low"))
    assert set(front.filter(kind="fails")["row_id"].cast(int)) == set(failing["id"])
    # No tested row has the fixed value.
    assert front.filter(kind="outside").height == TABLE.height - failing.height


def test_a_wide_table_loses_no_column_in_print_or_latex():
    names = [f"ingredient{at}" for at in range(30)]
    table = Table("", PlainTable(["design", *names], [list(range(31))]), repeated=1)
    assert len(printed(table)) > 1
    assert all(block.columns[0] == "design" for block in printed(table))
    assert [name for block in printed(table) for name in block.columns[1:]] == names
    assert re.findall(r"ingredient\d+", as_tabulars(table)) == names
