import csv
import json

import numpy as np
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import specc
from specc.drafting.vocabulary import short_names, unit_of
from specc.spec.loader import load
from tests.projects import smooth_table

ODD = [
    'say "a": b',
    "# bars",
    "two\nlines",
    "ρ (%)",
    "압축 강도 (MPa)",
    "order",
    "null",
    "^a$",
    "2nd",
    "a\\b",
    "???",
]


def drafted(project, table, target="y"):
    started = specc.init(project.write("table.csv", table), target, project.folder / "s.yaml")
    return load(started.spec).spec


@pytest.mark.parametrize("header", ["Forscher", "c3"])
def test_the_researcher_is_the_group_under_any_header(public_data, project, header):
    book = CalamineWorkbook.from_path(public_data / "punching-shear/Daten_Siburg.xlsx")
    rows = book.get_sheet_by_name("Tabelle1", load_merged_cells=False).to_python()
    rows[0][rows[0].index("Forscher")] = header
    with (project.folder / "t.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows)
    assert project.cli("init", "t.csv", "--target", "V_test").exit_code == 0
    spec = load(project.folder / "t.yaml").spec
    assert spec.split.group == [header]
    assert "Nr" not in spec.features.columns


def test_names_are_readable_and_units_are_found():
    headers = ["b", "B", "Axial Load (kN)", "ρ_l", "압축 강도", "order", "Stütze", "V-1", "V-1"]
    expected = ["b", "B", "axial_load", "rho_l", "압축_강도", "order_value", "stutze", "V_1_1", "V_1_2"]
    assert short_names(headers) == expected
    assert [unit_of(h) for h in ("w (kg/m3)", "Ash (of binder, %)", "Bars (perp.)")] == ["kg/m3", "%", None]


def test_unusable_columns_are_named_and_the_spec_runs(project):
    table = smooth_table().with_columns(
        twice=pl.col("y") * 2, same=1, typo=pl.Series(["1.5", "2", "oops"] * 20), no=pl.int_range(1, 61)
    )
    project.write("data/t.csv", table)
    result = project.cli("init", "data/t.csv", "--target", "Y", "-o", "specs/s.yaml")
    path = project.folder / "specs/s.yaml"
    for name in ("twice", "same", "typo"):
        assert f"`{name}` is left out" in result.stderr
        assert ("# twice," if name == "twice" else f"# `{name}` is left out") in path.read_text("utf-8")
    spec = load(path).spec
    assert (spec.data.path, spec.data.id) == ("../data/t.csv", "no")
    assert spec.features.columns == ["a", "b", "c", "kind"]
    assert json.loads(path.with_name("specc.schema.json").read_text("utf-8")) == specc.schema()
    # Five splits of `auto` would show no more than one.
    once = project.write("specs/once.yaml", "extends: s.yaml\nsplit: {test: 0.25}")
    scores = dict(
        specc.run(once, project=project.folder, workers=1)
        .leaderboard.filter(metric="rmse")
        .select("model", "test")
        .rows()
    )
    assert scores["ridge"] < scores["baseline"]


def test_nothing_is_overwritten_and_a_wrong_target_gets_a_hint(project):
    project.write("t.csv", smooth_table())
    assert "Did you mean `kind`?" in project.cli("init", "t.csv", "--target", "kinds").stderr
    spec, schema = project.write("t.yaml", "mine"), project.write("specc.schema.json", "mine")
    assert project.cli("init", "t.csv", "--target", "y").exit_code == 2
    assert project.cli("init", "t.csv", "--target", "y", "-o", "u.yaml").exit_code == 0
    assert spec.read_text("utf-8") == schema.read_text("utf-8") == "mine"


def test_a_source_on_first_rows_is_filled_down(project):
    source = pl.Series([None if row % 10 else f"Paper {row}" for row in range(60)])
    spec = drafted(project, smooth_table().with_columns(Source=source))
    assert spec.split.group == ["Source"]
    assert spec.data.columns["Source"].fill_down


def test_a_big_table_gets_a_holdout(project):
    assert drafted(project, smooth_table(5000)).split.test == 0.2


@pytest.mark.parametrize("seed", range(12))
def test_untidy_tables_keep_their_headers_and_pass_check(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows, classes = int(random.choice([9, 25, 80])), seed % 3 == 0
    headers = random.choice(ODD, 5).tolist()
    y = np.arange(rows) % 3 if classes else random.normal(size=rows).round(4)
    with (tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter=",;\t"[random.integers(3)])
        writer.writerows([["A title"]] * (seed % 2) + [[*headers, "lab", "blank", "Result: y"]])
        for row in range(rows):
            writer.writerow([*random.normal(size=5).round(4), f"L{random.integers(6)}", "", y[row]])
    started = specc.init(tmp_path / "t.csv", "result_y", tmp_path / "s.yaml")
    specc.check(started.spec)
    spec = load(started.spec).spec
    assert [spec.data.columns[name].header for name in spec.features.columns[:5]] == headers
    assert (spec.target.task == "classification") == classes


def test_a_table_split_by_blanks_is_read(project):
    assert drafted(project, smooth_table().write_csv(separator=" ")).features.columns == [
        "a",
        "b",
        "c",
        "kind",
    ]


def test_clashing_names_are_told_apart_by_their_brackets():
    headers = ["fy (longi. reinf.) [psi]", "fy (trans. reinf.) [psi]", "d [in.]", "d [in.]", "w", "w (dry)"]
    assert short_names(headers) == ["fy_longi", "fy_trans", "d_1", "d_2", "w", "w_dry"]


def test_a_wrong_target_is_answered_from_the_header_and_not_from_descriptions(project):
    project.write("t.csv", "Title\nb,h,Peak load (Vmax) [kN],\nwide,deep,strong,more\n1,2,3,\n")
    assert "Choose from `b`, `h`, `peak_load`" in project.cli("init", "t.csv", "--target", "qq").stderr
    assert "Did you mean `peak_load` (" in project.cli("init", "t.csv", "--target", "vmax").stderr


def test_the_commented_examples_work_once_uncommented(project):
    path = specc.init(project.write("t.csv", smooth_table()), "y", project.folder / "s.yaml").spec
    text = path.read_text("utf-8").replace("# derive:", "derive:").replace("# filters:", "filters:")
    path.write_text(text, "utf-8")
    specc.check(path)
    assert (list(load(path).spec.derive), list(load(path).spec.filters)) == (["a_squared"], ["measured"])


@pytest.mark.parametrize(
    ("torch", "effort"), [pytest.param(True, "normal", marks=pytest.mark.needs("torch")), (None, "fast")]
)
def test_a_draft_has_auto_at_an_effort_that_can_run_and_names_its_schema(project, monkeypatch, torch, effort):
    monkeypatch.setattr("specc.drafting.draft.find_spec", {"torch": torch}.get)
    project.write("t.csv", smooth_table())
    assert project.cli("init", "t.csv", "--target", "y").exit_code == 0
    path = project.folder / "t.yaml"
    assert load(path).spec.models["auto"].effort == effort
    assert path.read_text("utf-8").startswith("# yaml-language-server: $schema=specc.schema.json\n")
