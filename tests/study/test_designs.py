"""Designs from the spec to the warehouse, on simulated rows."""

import os
import shutil
from dataclasses import replace

import duckdb
import polars as pl
import pytest

import specc
from specc.audit.verify import _compared
from specc.checksums import file_checksum
from specc.errors import UserError
from tests.projects import Project, smooth_table
from tests.warehouse.test_views import client

pytestmark = pytest.mark.needs("pymoo")

STUDY = """
data: table.csv
derive:
  cost: 3 * a + b + 0.2 * bars
  state: case when a + b / 4 + c / 10 > 2.6 then 'sound' else 'it''s cracked' end
filters: {strong: y > 6}
target: [y, state]
features: [a, b, bars, kind]
split: {test: 0.25, folds: 3}
models: {baseline: {}, linear: {}}
designs:
"""
QUESTIONS = {
    "cheap": """
    vary: {a: [1, 3], b: [1, 3], bars: {range: [2, 6]}, kind: {values: [round, square]}}
    total: {of: [a, b], is: 4}
    where: {enough: y_lower >= 8.5, likely: state_score_sound > 0.6}
    goals: {cost: minimize}""",
    "stock": """
    candidates: stock.csv
    fixed: {bars: 4}
    goals: {cost: minimize, y: maximize}""",
    "next": """
    vary: [a, b]
    fixed: {bars: 4, kind: round}
    goals: {y: maximize}
    suggest: 3""",
    "impossible": """
    candidates: stock.csv
    fixed: {bars: 4}
    where: {tall: y > 11, lean: a < 1.5}
    goals: {cost: minimize}""",
}


def spec(*names):
    return STUDY + "".join(f"  {name}:{QUESTIONS[name]}\n" for name in names)


def table():
    return smooth_table(80).with_columns(bars=pl.int_range(80) % 5 + 2)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """The project, its run, what the command printed, and the cache."""
    project, cache = Project(tmp_path_factory.mktemp("designs")), tmp_path_factory.mktemp("cache")
    project.write("stock.csv", smooth_table(30, seed=1).select("a", "b", "kind"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPECC_CACHE", str(cache))
        done = project.cli("run", project.spec(spec(*QUESTIONS), table()), "--workers", 1)
    assert done.exit_code == 0, done.output
    return project, specc.show("study", project=project.folder), done, cache


@pytest.fixture
def copy(stored, project, monkeypatch):
    shutil.copytree(stored[0].folder, project.folder, dirs_exist_ok=True)
    monkeypatch.setenv("SPECC_CACHE", str(stored[3]))
    return project


def test_sql_shows_that_every_design_meets_every_condition(stored):
    (met,) = stored[0].sql("""
        SELECT bool_and(y_lower >= 8.5 AND state_score_sound > 0.6 AND y_predicted > 6 AND in_domain
            AND abs(a + b - 4) < 1e-9 AND abs(cost - (3 * a + b + 0.2 * bars)) < 1e-9
            AND bars BETWEEN 2 AND 6)
        FROM design('study', 'cheap')""").row(0)  # fmt: skip
    assert met is True


def test_the_macro_has_the_tables_cells_in_their_own_types(stored):
    project, run, *_ = stored
    wide = project.sql("FROM design('study', 'cheap')")
    types = {"bars": pl.Int64, "a": pl.Float64, "kind": pl.String, "in_domain": pl.Boolean}
    assert {name: wide.schema[name] for name in types} == types
    assert not {"y", "state"} & set(wide.columns)
    cells = run.table("designs").filter(design="cheap")
    assert cells.height == wide.height * (wide.width - 1)
    for number, name, value, text in cells.select("number", "name", "value", "text").rows():
        assert wide[number - 1, name] == (text if value is None else value)
    assert run.design("cheap").equals(wide) and run.of_target("y").design("cheap").equals(wide)
    assert project.sql(f"FROM design('{run.run_id}', 'cheap')").equals(wide)


@pytest.mark.parametrize("name", ["cheap", "next"])
def test_predict_gives_the_same_numbers_for_the_saved_designs(stored, copy, name):
    saved = copy.cli("sql", f"FROM design('study', '{name}')", "--format", "csv").stdout
    done = copy.cli("predict", "study", copy.write("saved.csv", saved), "--workers", 1, "--trust")
    again, designs = pl.read_csv(done.stdout_bytes), stored[1].design(name)
    columns = ["y_predicted", "y_lower", "y_upper", "state_predicted", "state_score_sound"]
    assert again.select(columns).equals(designs.select(columns))
    assert "measured" not in done.stderr


def test_the_nearest_rows_are_rows_of_the_study(stored):
    query = """
        SELECT count(DISTINCT (design, number)) FROM design_neighbours JOIN dataset('study') USING (row_id)
        WHERE rank = 1"""
    assert stored[0].sql(query).item() == stored[1].table("questions")["found"].sum()


def test_run_and_show_print_the_best_few_with_a_warning(stored):
    project, run, done, _ = stored
    low, high = run.design("cheap").select("y_lower", "y_upper").row(0)
    for text in (done.stdout, project.cli("show", "study").stdout, str(run), run._repr_html_()):
        assert f"({low:#.4g}, {high:#.4g})" in text and "hopeful" in text
        assert all(f"Designs {name}" in text for name in QUESTIONS)


def test_a_question_with_no_design_has_a_note_and_loses_nothing(stored):
    project, run, done, _ = stored
    (message,) = run.table("notes").filter(subject="impossible", kind="no_design")["message"]
    assert "tall" in message and message in done.stderr
    assert project.sql("FROM design('study', 'impossible')").is_empty()
    assert run.design("impossible").is_empty() and run.leaderboard.height


def test_a_question_that_fails_loses_nothing(stored, copy, monkeypatch):
    monkeypatch.setattr("specc.prediction.designs.answer.answer", lambda *_: 1 / 0)
    run = copy.run(spec("stock"))
    assert run.results_hash == stored[1].results_hash and run.design("stock").is_empty()
    assert "ZeroDivisionError" in run.table("notes").filter(kind="design_failed")["message"].item()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'study', 'chaep'", "`chaep`. The questions are `cheap`"),
        ("'it''s', 'cheap'", "`it's` is"),
    ],
)
def test_an_unknown_name_is_an_error(stored, arguments, message):
    with pytest.raises(UserError, match=message):
        stored[0].sql(f"FROM design({arguments})")


def test_changing_only_designs_refits_nothing_and_diff_says_what_changed(stored, copy):
    run = copy.run(spec("stock").replace("bars: 4", "bars: 5"))
    assert run.trained and run.fits == run.fits_cached
    assert "other spec" not in str(run)
    changes = specc.diff(stored[1].run_id, run, project=copy.folder).designs
    assert [change.name for change in changes] == list(QUESTIONS)
    printed = copy.cli("diff", stored[1].run_id, run.run_id).stdout
    assert "bars 4 -> 5" in printed and "next: 3 designs -> (not asked)" in printed
    with pytest.raises(UserError, match=r"no question `cheap`\. It has `stock`"):
        copy.sql("FROM design('study', 'cheap')")


def test_an_open_connection_sees_later_designs_or_says_that_their_columns_changed(stored, copy):
    query = "SELECT min(bars) FROM design('study', 'stock')"
    with specc.connect(project=copy.folder) as connection:
        copy.run(spec("stock").replace("bars: 4", "bars: 5"))
        assert connection.execute(query).fetchone() == (5,)
        copy.run(spec("stock").replace("cost", "price"))
        with pytest.raises(duckdb.Error, match="Connect again"):
            connection.execute(query).fetchall()
    assert "price" in copy.sql("FROM design('study', 'stock')").columns
    assert copy.sql(f"FROM design('{stored[1].run_id}', 'stock')").equals(stored[1].design("stock"))


def test_a_partial_run_answers_no_designs(copy):
    run = copy.run(spec(*QUESTIONS), only=["linear"])
    with pytest.raises(UserError, match="partial run answers none"):
        run.design("cheap")


def test_tested_suggestions_are_added_and_others_are_suggested(stored, copy):
    cast = stored[1].design("next").select("a", "b", "bars", "kind")
    tested = cast.with_columns(y=6 + 2 * pl.col("a") + (2 * pl.col("b")).sin(), c=2.0)
    run = copy.run(spec("next"), pl.concat([table(), tested], how="diagonal_relaxed"))
    assert run.design("next").height == 3
    assert run.design("next").join(cast, ["a", "b"]).is_empty()


def test_an_export_carries_the_candidates_and_its_designs_regenerate(stored, project):
    run = stored[1]
    assert run.inputs["stock.csv"] == file_checksum(stored[0].folder / "stock.csv")
    specc.import_run(specc.export(run, project.folder / "run.zip"), project=project.folder)
    verdict = specc.verify("study", project=project.folder, trust=True, leakage=True, workers=1)
    assert (verdict.outcome, verdict.leaks) == ("identical", [])


def test_verify_names_a_design_that_differs(stored, copy):
    run = specc.show("study", project=copy.folder)
    changed = pl.when(design="next", number=2, name="a").then(9.0).otherwise("value")
    run.table("designs").with_columns(value=changed).write_parquet(file := run.folder / "designs.parquet")
    run = replace(run, checksums=run.checksums | {file.name: file_checksum(file)})
    assert "design next, number 2, name a: `value` is 9.0" in _compared(run, stored[1], 0).findings[0]


@pytest.mark.parametrize("old", [False, True])
def test_plain_duckdb_has_the_macro_in_the_catalog_and_in_an_export(stored, tmp_path, old):
    if old and not os.environ.get("SPECC_OLD_DUCKDB"):
        pytest.skip("set SPECC_OLD_DUCKDB to a folder made by `pip install --target FOLDER duckdb==1.1.3`")
    run = stored[1]
    specc.export(run, tmp_path / "specc.duckdb")
    for folder in (run.warehouse, tmp_path):
        with client(folder, **({"PYTHONPATH": os.environ["SPECC_OLD_DUCKDB"]} if old else {})) as ask:
            assert ask("FROM design('study', 'cheap')") == list(map(list, run.design("cheap").rows()))


def test_odd_names_and_types_come_back_as_they_were(project):
    rows = smooth_table(30).select(
        "y",
        number="a",
        b="b",
        B="c",
        wet=pl.col("kind") == "round",
        **{'it\'s "x"': pl.col("a") * pl.col("b")},
    )
    text = """
    split: {test: 0.25, folds: 2}
    models: {linear: {}}
    designs: {"o'clock": {candidates: table.csv, goals: {y: maximize}}}
    """
    run = project.run(text, rows)
    found, inputs = run.design("o'clock"), rows.columns[1:]
    assert found["design_number"][0] == 1 and found.join(rows, inputs).height == found.height
    assert project.sql("FROM design('study', 'o''clock')").rows() == found.rows()
    again = specc.predict(run, found.select(inputs), project=project.folder, workers=1)
    assert again["predicted"].to_list() == found["y_predicted"].to_list()
