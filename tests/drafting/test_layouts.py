import numpy as np
import polars as pl
import pytest

import specc
from specc.api import init as starting
from specc.errors import UserError
from specc.spec.loader import load
from tests.drafting.test_outcomes import drafted, simulated


@pytest.mark.parametrize("prefixed", [False, True])
def test_a_heading_written_for_each_column_outranks_names(project, prefixed):
    table = simulated(["p", "q", "slump"], ["y"]).with_columns(z=pl.int_range(150) % 3 + 0.5)
    headings = ["Input"] * 3 + ["Output"] * 2
    if prefixed:
        table.columns = [f"{heading}: {name}" for heading, name in zip(headings, table.columns, strict=True)]
    text = ("" if prefixed else ",".join(headings) + "\n") + table.write_csv()
    features = drafted(project, text, table.columns[3]).features.columns
    assert [name.removeprefix("input_") for name in features] == ["p", "q", "slump"]


def test_properties_are_outcomes_and_test_conditions_are_not(project):
    table = simulated(["p", "q", "PROPERTY: Test temperature"], ["PROPERTY: HV", "PROPERTY: K"])
    table = table.select("PROPERTY: HV", pl.exclude("PROPERTY: HV"))
    assert drafted(project, table, "PROPERTY: K").features.columns == ["p", "q", "property_test_temperature"]


def test_ages_alone_are_siblings(project):
    table = simulated(["p", "q", "r"], ["3 days", "28 days"]).select("3 days", "p", "q", "r", "28 days")
    assert drafted(project, table, "28 days").features.columns == ["p", "q", "r"]


@pytest.mark.parametrize("name", ["Article ID", "IDENTIFIER: Reference ID", "Thesis", "Origin: report no"])
def test_a_numbered_document_is_the_group_and_its_near_copy_goes(project, name):
    paper = np.repeat(np.arange(15), 10)
    slipped = np.where(np.arange(150) < 3, 99, paper * 7 % 15)
    spec = drafted(project, simulated(["p", "q"], ["y"]).with_columns(pl.Series(name, paper), k=slipped), "y")
    assert (spec.features.columns, len(spec.split.group)) == (["p", "q"], 1)
    project.write("u.csv", simulated(["p", "q"], ["y"]).with_columns(pl.Series(name, paper)))
    with pytest.raises(UserError, match=name):
        specc.check(project.write("u.yaml", "data: {path: u.csv}\ntarget: y\nmodels: {ridge: {}}\n"))


@pytest.mark.parametrize("designed", [True, False])
def test_what_is_measured_after_the_factors_of_a_design_is_left_out(project, designed):
    random = np.random.default_rng(0)
    cell = np.repeat(np.arange(24), 5)
    later = {n: designed * random.normal(0, 2, 12)[cell // 2] + random.normal(9, 1, 120) for n in "uvwxz"}
    table = pl.DataFrame(
        {"soil": [f"s{k % 2}" for k in cell], "treatment": [f"t{k // 2}" for k in cell]}
        | {"y": cell // 2 + random.normal(30, 1, 120)}
        | later
        | {"dose": np.sqrt(cell // 2 + 1) + random.normal(0, 0.001, 120)}
    )
    kept = ["dose"] if designed else [*later, "dose"]
    assert drafted(project, table, "y").features.columns == ["soil", "treatment", *kept]


def test_a_logged_target_survives_a_group_far_from_the_others(project):
    random = np.random.default_rng(0)
    paper = np.repeat(np.arange(10), 12)
    x, trace = random.normal(size=(2, 120))
    table = pl.DataFrame(
        {"paper": paper, "x": x, "Nb": np.where(paper, 0.7 + trace / 1000, 18.7)}
        | {"y": np.exp(x + trace + random.normal(0, 0.3, 120))}
    )
    path = specc.init(project.write("t.csv", table), "y", project.folder / "s.yaml").spec
    assert load(path).spec.normalizations.target[0] == "log"
    path.write_text(path.read_text("utf-8").replace("  auto:", "  # auto:"), "utf-8")
    assert project.cli("run", "s.yaml", "--workers", 1).exit_code == 0


@pytest.mark.parametrize("alike", [True, False])
def test_text_that_repeats_in_like_rows_is_the_group(project, alike):
    random = np.random.default_rng(0)
    kind = np.concatenate([np.arange(60), np.arange(30)])
    table = pl.DataFrame(
        {"Biomass": [f"plant {k}" for k in kind]}
        | {n: alike * random.normal(0, 3, 60)[kind] + random.normal(size=90) for n in "pqry"}
    )
    assert drafted(project, table, "y").split.group == (["Biomass"] if alike else None)


def test_blank_elements_come_with_the_line_that_reads_them_as_zero(project):
    table = simulated(["Al", "Fe", "Si", "Zr (%)"], ["y"])
    table = table.with_columns(pl.when(pl.int_range(150) % 4 == 0).then("Zr (%)"))
    path = specc.init(project.write("t.csv", table), "y", project.folder / "s.yaml").spec
    text = path.read_text("utf-8").replace("# derive:", "derive:").replace("Si]", "Si, Zr_or_0]")
    path.write_text(text, "utf-8")
    assert "coalesce(Zr, 0)" in text
    assert "imputed" not in {note.kind for note in specc.check(path)}
    assert "Zr_or_0" in load(path).spec.features.columns


def test_a_failed_draft_names_no_temporary_file(project, monkeypatch):
    monkeypatch.setattr(starting, "spec_text", lambda *_: "data: {path: t.csv}\ntarget: y\nmodles: {}\n")
    with pytest.raises(UserError, match="No spec was written") as caught:
        drafted(project, simulated(["p", "q"], ["y"]), "y")
    assert "modles" in str(caught.value)
    assert "s.yaml" not in str(caught.value)
