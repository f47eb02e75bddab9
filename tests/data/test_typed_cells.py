"""Habits of typing, from a spec to the table that its models get."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest
from ruamel.yaml import YAML

import specc
from specc.data.cells.casts import cast_stored, cast_text
from specc.data.cells.quantities import are_quantities
from specc.data.cells.spellings import commonest_spellings
from specc.errors import UserError
from specc.prediction.final_model import cascade
from specc.program.folder import program_in
from specc.program.rows import load
from tests.projects import smooth_table


def table_with(**columns):
    cycled = (
        pl.Series(name, [cells[at % len(cells)] for at in range(60)]) for name, cells in columns.items()
    )
    return smooth_table().drop("kind").with_columns(cycled)


@pytest.fixture
def loaded(project):
    def loaded(text, table):
        spec = project.spec(f"{text}\nmodels: {{linear: {{}}}}", table)
        result = project.cli("compile", spec)
        if result.exit_code:
            raise UserError(" ".join(result.output.split()))
        with program_in(project.folder / "generated" / "study") as program:
            return load(program.study, program.models, cascade)

    return loaded


def test_spellings_become_the_commonest_whatever_the_order_of_rows():
    cells = pl.Series(["li 2019", "Li 2019", "Li\u00a02019", "Li2019\u200b", "Li 2019", "wood", "Wood"])
    for column in (cells, cells.reverse()):
        assert set(commonest_spellings(column).values()) == {"Li 2019", "Wood"}
    apart = ["10²", "102", "1 1/2", "11/2", "1.1", "1.10", "Co", "CO"]
    assert set(commonest_spellings(pl.Series(apart)).values()) == set(apart)


@pytest.mark.parametrize("form", ["csv", "parquet", "json"])
def test_groups_are_one_over_stacked_files_and_joins(project, loaded, form):
    papers = [f"Paper {letter}" for letter in "ABCDEFGHIJKLMNO"]
    table = table_with(
        paper=[*papers, *papers, *map(str.lower, papers), *(p.replace(" ", "  ") for p in papers)]
    )
    for name, part in (("1", table[:30]), ("2", table[30:])):
        getattr(part, f"write_{form}")(project.folder / f"part{name}")
    project.write("papers.csv", pl.DataFrame({"paper": [p.upper() for p in papers], "year": range(15)}))
    got = loaded("data: {path: part*, join: [{path: papers.csv, using: paper}]}\nsplit: {group: paper}", None)
    assert got.table.frame["paper"].to_list() == papers * 4
    assert got.table.frame["year"].to_list() == list(range(15)) * 4
    assert "spellings" in [note.kind for note in got.table.notes]


def test_a_group_that_is_cut_from_an_id_is_one_too(loaded):
    table = table_with(id=[f"{['Wang', 'WANG', 'Park'][at % 3]}-{at}" for at in range(60)])
    got = loaded("data: {path: table.csv, id: id}\nderive: {by: \"split_part(id, '-', 1)\"}", table)
    assert got.table.frame["by"].n_unique() == 2


def test_a_derived_category_of_new_rows_takes_the_spelling_of_the_study(project):
    table = table_with(name=[f"{['Wang', 'Park'][at % 2]}-{at}" for at in range(60)], y=[1.0, 9.0])
    project.run("derive: {by: \"split_part(name, '-', 1)\"}\nfeatures: [by]\nmodels: {linear: {}}", table)
    new = pl.DataFrame({"name": ["PARK-70", "wang-71"]})
    said = specc.predict("study", new, project=project.folder, workers=1)
    assert said["predicted"].to_list() == pytest.approx([9, 1])


def test_short_codes_are_asked_about_and_exact_keeps_all_apart(loaded):
    table = table_with(kind=["Co", "CO", "steel", "Steel"])
    with pytest.raises(UserError, match=r"`CO` and `Co`.*kind: \{exact: true\}"):
        loaded("", table)
    assert loaded("features: [a]", table).table.frame.height == 60
    got = loaded("data: {path: table.csv, columns: {kind: {exact: true}}}", table)
    assert got.table.frame["kind"].n_unique() == 4


@pytest.mark.parametrize(
    "text",
    [
        "filters: {f: {keep: kind = 'steel'}}",
        "filters: {f: {keep: kind <> 'STEEL'}}",
        "filters: {f: {keep: kind NOT LIKE 'st%'}}",
        "derive: {d: \"CASE kind WHEN 'steel' THEN 1 ELSE 0 END\"}",
        "split: {test: {where: \"kind IN ('steel', 'wood')\"}}",
    ],
)
def test_an_expression_that_looks_for_a_rarer_spelling_is_refused(loaded, text):
    with pytest.raises(UserError, match="spelled 'Steel'"):
        loaded(text, table_with(kind=["Steel", "Steel", "steel", "wood", "glass"]))


@pytest.mark.parametrize("keep", ["kind = 'Steel'", "lower(kind) = 'steel'", "kind IN ('steel', 'Steel')"])
def test_other_expressions_get_the_rows_of_every_spelling(loaded, keep):
    table = table_with(kind=["Steel", "Steel", "steel", "wood"])
    assert loaded(f'filters: {{f: {{keep: "{keep}"}}}}', table).table.frame.height == 45


@pytest.mark.parametrize(
    ("target", "cells", "classes"),
    [
        ("y", ["yes", "no", "#N/A", "Yes", "yes"], {"yes": 36, "no": 12}),
        ("{column: y, task: classification}", ["1", "0", "NA", "1.0", "0.0"], {"1": 24, "0": 24}),
        ("{column: y, classes: [NA, EU]}", ["NA", "EU", "#N/A"], {"NA": 20, "EU": 20}),
        ("{column: y, classes: [SHEAR, flexure]}", ["Shear", "Flexure"], {"SHEAR": 30, "flexure": 30}),
        ("y", ["+", "-", "Na"], {"+": 20, "-": 20, "Na": 20}),
    ],
)
def test_class_labels(loaded, target, cells, classes):
    got = loaded(f"target: {target}", table_with(y=cells))
    assert dict(zip(*np.unique(got.rows.y, return_counts=True), strict=True)) == classes
    assert set(got.study.classes) == set(classes)


def test_a_weight_for_another_spelling_of_a_class_is_refused(project):
    table = table_with(y=["Shear", "Shear", "shear", "Flexure"])
    with pytest.raises(UserError, match="Unknown class `shear`"):
        project.run("models: {linear: {params: {class_weight: {shear: 2}}}}", table)


@pytest.mark.parametrize(
    "use", ["features: {columns: [a, s], categorical: [s]}", "split: {group: s, folds: 2}"]
)
def test_codes_keep_their_trailing_zeros_and_still_compute(loaded, use):
    table = table_with(s=["1.1", "1.10", "2", "2.0", "3.5", "NA"])
    frame = loaded(f"derive: {{twice: s * 2}}\nfilters: {{f: {{keep: s > 1}}}}\n{use}", table).table.frame
    assert frame["s"].to_list() == ["1.1", "1.10", "2", "2", "3.5"] * 10
    assert frame["twice"].to_list() == [2.2, 2.2, 4, 4, 7] * 10


def test_new_rows_meet_the_codes(project):
    table = table_with(s=["1.1", "1.10"], y=[1.0, 9.0])
    project.run("features: {columns: [s, a], categorical: [s]}\nmodels: {linear: {}}", table)
    new = project.write("new.csv", "s,a\n1.10,2\n1.1,2\n")
    said = specc.predict("study", new, project=project.folder, workers=1)
    assert said["predicted"].to_list() == pytest.approx([9, 1])


@pytest.mark.parametrize("share", [1, 6, 10])
@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("<{}", "{}"),
        ("{} ± 2.3", "{}"),
        ("{} mm", "{}"),
        ("~{}", "{}"),
        ("{}*", "{}"),
        ("{} (2)", "{}"),
        ("{}x10", "{}"),
        ("{}-100", "({} + 100) / 2"),
        ("{}x10^2", "{} * 100"),
        ("{}/8", "{} / 8"),
    ],
)
def test_a_quantity_is_refused_with_a_derive_that_reads_it(loaded, form, value, share):
    table = table_with(q=[form.format(at + 10) if at % 10 < share else str(at + 10) for at in range(60)])
    with pytest.raises(UserError, match=r"table\.csv, line 2, column `q`") as refusal:
        loaded("", table)
    derive = re.search(r"`(derive: .*?)`", str(refusal.value))[1]
    assert list(YAML().load(derive)["derive"]) == ["q_value"]
    text = f"data: {{path: table.csv, columns: {{q: {{type: text}}}}}}\n{derive}"
    expected = [eval(value.format(at + 10)) if at % 10 < share else at + 10 for at in range(60)]
    assert loaded(f"{text}\nfeatures: [a, q_value]", table).table.frame["q_value"].to_list() == expected


def test_numbers_among_many_nd_are_refused_as_a_feature_and_as_a_target(loaded):
    cells = [f"0.{at + 11}" if at % 5 < 2 else "ND" for at in range(60)]
    for name in ("q", "y"):
        with pytest.raises(UserError, match=r"line 4.*`ND`.*missing: \[ND\].*type: text"):
            loaded("", table_with(**{name: cells}))
    table, derive = table_with(q=cells), "derive: {d: 'coalesce(TRY_CAST(q AS DOUBLE), 0)'}"
    assert loaded("data: {path: table.csv, missing: [ND]}", table).table.frame["q"].count() == 24
    assert loaded(f"{derive}\nfeatures: [a, d]", table).table.frame["d"].count() == 60
    with pytest.raises(UserError, match="in its place"):
        loaded(f"data: {{path: table.csv, columns: {{q: {{type: text}}}}}}\n{derive}", table)


@pytest.mark.parametrize(
    "cells",
    [
        [f"C{grade}" for grade in range(20, 100)],
        ["1:2:4", "1:1.5:3", "1:3:6"],
        ["2D", "3D"],
        [f"[{reference}]" for reference in range(80)],
        [f"#{size}" for size in range(3, 19)],
        ["150x300", "100x200", "75x150"],
        ["<10", "10-20", "20-30", "30-40", ">40"],
    ],
)
def test_categories_that_look_numeric_raise_no_alarm(cells):
    assert not are_quantities(pl.Series(cells * 5))


def test_two_digit_years_follow_a_fixed_rule():
    cells = pl.Series(["15-Mar-65", "15-Mar-30", "15-Mar-29", "29-Feb-00", "Mar 15, 99"])
    assert cast_text(cells, (), numeric=False).dt.year().to_list() == [1965, 1930, 2029, 2000, 1999]
    assert cast_text(pl.Series(["15/03/45 08:00"]), (), numeric=False, dates="dmy")[0].year == 1945


@pytest.mark.parametrize("layout", ["%b-%Y", "%Y-%m", "%m/%Y", "%B %Y", "%b-%y", "%m.%Y", "%Y %b", "%YM%m"])
def test_months_are_dates(layout):
    days = [dt.date(2019 + at // 12, at % 12 + 1, 1) for at in range(30)]
    cells = pl.Series([day.strftime(layout) for day in days])
    assert cast_text(cells, (), numeric=False).to_list() == cast_stored(cells, (), None).to_list() == days


def test_days_of_a_month_are_not_taken_for_years():
    assert cast_text(pl.Series(["Jan-05", "Jan-19", "Feb-02"]), (), numeric=False).dtype == pl.String


def test_order_takes_months_and_refuses_other_text(loaded):
    days = [dt.date(2019 + at // 12, at % 12 + 1, 1) for at in range(60)]
    table = table_with(month=[day.strftime("%b-%Y") for day in days], phase=["early", "middle", "late"])
    assert loaded("split: {order: month}", table).table.frame["month"].to_list() == days
    parsed = loaded("derive: {day: \"strptime(month, '%b-%Y')\"}\nsplit: {order: day}", table)
    assert parsed.table.frame["day"].dt.date().to_list() == days
    with pytest.raises(UserError, match="`phase` holds text"):
        loaded("split: {order: phase}", table)
    with pytest.raises(UserError, match="Cannot compute"):
        loaded("filters: {f: {keep: month > 'Jan-2020'}}", table)
