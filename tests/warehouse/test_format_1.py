"""A warehouse of format 1, which every later version must open. It is never made anew.

Its three runs are of 20 made-up rows: a = n / 2, b = 7n mod 5, y = 3 + 2a + b², the grade is high above
n = 10, and the curve is a * x. Every fifth row is a test row.
"""

import json
import os
from pathlib import Path
from zipfile import ZipFile

import duckdb
import pytest

import specc
from specc.audit.row_changes import matched_rows
from specc.audit.shared_tests import shared_tests
from specc.warehouse.damage import damage
from specc.warehouse.schema import TABLES
from tests.warehouse.test_views import client


@pytest.fixture
def old(project):
    with ZipFile(Path(__file__).with_name("format_1.zip")) as archive:
        archive.extractall(project.folder)
    return project


def test_every_table_and_run_opens(old):
    runs = specc.runs(project=old.folder)
    assert [(run.task, damage(run)) for run in runs] == [
        ("regression", []),
        ("classification", []),
        ("curve", []),
    ]
    for name, table in TABLES.items():
        assert old.sql(f"FROM latest.{name}").columns == [column.name for column in table.columns]
    for run in runs:
        assert run.results_hash in old.cli("show", run.study).output
    assert "target" in old.cli("diff", "number", "grade").output


def test_stored_numbers_classes_and_curves_give_the_leaderboards_score_again(old):
    for run in specc.runs(project=old.folder):
        (change,) = shared_tests(run, run, matched_rows(run, run)[1]).changes
        assert change.before == pytest.approx(run.leaderboard.filter(metric=run.metric)["test"].item())


def test_it_holds_the_known_values(old):
    tested = "WHERE part = 'test' AND study = '{}' ORDER BY row_id::INT"
    assert old.sql("SELECT actual FROM predictions " + tested.format("number"))["actual"].to_list() == [
        8,
        13,
        18,
        23,
    ]
    assert old.sql(
        "SELECT actual_class FROM predictions " + tested.format("grade")
    ).to_series().to_list() == ["low", "low", "high", "high"]
    points = old.sql("SELECT x, actual FROM curve_points WHERE row_id = '10' ORDER BY x")
    assert points.rows() == [(1, 5), (2, 10), (3, 15), (4, 20)]
    assert old.sql("SELECT sum(a) FROM dataset('number')").item() == 105
    rmse = old.sql("SELECT sqrt(avg((actual - predicted) ** 2)) FROM predictions WHERE part = 'test'").item()
    assert old.sql(
        "SELECT test FROM leaderboard WHERE study = 'number' AND metric = 'rmse'"
    ).item() == pytest.approx(rmse)


@pytest.mark.parametrize("study", ["number", "grade", "shape"])
def test_its_runs_can_be_moved_with_their_results_hash(old, study):
    archive = specc.export(study, old.folder / "run.zip", project=old.folder)
    moved = specc.import_run(archive, project=old.folder / "other")
    assert moved.results_hash == specc.show(study, project=old.folder).results_hash


@pytest.mark.parametrize(
    "command",
    [
        "runs",
        "show grade",
        "sql FROM(runs)",
        "diff grade shape",
        "export grade -o a.zip",
        "forget grade",
        "verify grade",
    ],
)
def test_a_newer_format_is_refused_by_every_reader(old, command):
    manifest = specc.show("number", project=old.folder).folder / "run.json"
    manifest.write_text(json.dumps({"format": 99}), encoding="utf-8")
    done = old.cli(*command.split())
    assert done.exit_code
    assert "Upgrade specc" in done.output


def test_its_runs_say_that_their_scores_were_averaged_over_splits(old):
    said = "its scores were averaged over splits"
    for study in ("number", "grade", "shape"):
        assert said in " ".join(old.cli("show", study).output.split())
        assert said in specc.report(study, project=old.folder).read_text(encoding="utf-8")
    old.run("models: {ridge: }")
    assert said not in " ".join(old.cli("show", "study").output.split())
    assert said not in specc.report("study", project=old.folder).read_text(encoding="utf-8")


def test_its_runs_lie_beside_new_ones_with_null_for_later_columns(old):
    query = (
        "SELECT study, format, max(repeat) FROM runs JOIN splits USING (run_id, study) "
        "WHERE study IN ('number', 'study') GROUP BY ALL ORDER BY ALL"
    )
    with specc.connect(project=old.folder) as opened_before:
        old.run("models: {ridge: }\nsplit: {test: {folds: 2, repeats: 2}}")
        expected = [("number", None, None), ("study", 2, 1)]
        assert opened_before.execute(query).fetchall() == old.sql(query).rows() == expected
    assert specc.show("number", project=old.folder).table("splits")["repeat"].null_count() == 20
    database = specc.export("number", old.folder / "run.duckdb", project=old.folder)
    with duckdb.connect(database) as exported:
        assert exported.execute(query).fetchall() == expected[:1]


def test_its_stored_code_predicts_every_kind_of_target(old):
    def predicted(study, a):
        rows = {"a": a, "b": [1] * len(a)}
        return specc.predict(study, rows, project=old.folder, trust=True, workers=1)["predicted"].to_list()

    assert predicted("number", [4.0]) == pytest.approx([12], abs=3)
    assert predicted("grade", [1.0, 9.0]) == ["low", "high"]
    assert predicted("shape", [4.0]) == pytest.approx([4, 8, 12, 16], rel=0.15)


@pytest.mark.parametrize("study", ["number", "grade", "shape"])
def test_its_reports_have_methods_and_figures(old, study):
    page = specc.report(study, project=old.folder).read_text(encoding="utf-8")
    assert "<svg" in page or "<img" in page
    assert "Methods" in page and "20 rows" in page


def test_its_runs_regenerate_their_rows(old):
    verdict = specc.verify("number", project=old.folder, trust=True, workers=1)
    assert verdict.outcome == "different"
    assert "its splits and predictions regenerate, but it was scored by the rules" in verdict.findings[-1]


TARGETS_OF_RUNS = """
SELECT DISTINCT study, target, task FROM predictions
JOIN splits USING (run_id, study, target, split, part, row_id) JOIN targets USING (run_id, study, target)
WHERE study IN ('number', 'study') ORDER BY ALL
"""


def test_its_runs_have_their_target_and_no_external_scores(old):
    number = specc.show("number", project=old.folder)
    assert number.targets == ["y"]
    for name, table in TABLES.items():
        frame = number.table(name)
        assert frame.columns == [column.name for column in table.columns]
        assert sorted(frame.rows(), key=repr) == sorted(
            old.sql(f"FROM {name} WHERE study = 'number'").rows(), key=repr
        )
    assert number.table("external").is_empty()
    assert old.sql(TARGETS_OF_RUNS).rows() == [("number", "y", "regression")]
    assert "damaged" not in old.cli("runs").output


def test_a_connection_to_its_runs_alone_sees_tables_that_came_later(old):
    with specc.connect(project=old.folder) as opened_before:
        assert opened_before.execute("SELECT external, target FROM latest.external").fetchall() == []
        old.run("models: {ridge: }")
        expected = [("number", "y", "regression"), ("study", "y", "regression")]
        assert opened_before.execute(TARGETS_OF_RUNS).fetchall() == expected


def test_duckdb_1_1_reads_its_runs_alone_and_beside_new_ones(old):
    if not os.environ.get("SPECC_OLD_DUCKDB"):
        pytest.skip("set SPECC_OLD_DUCKDB to a folder made by `pip install --target FOLDER duckdb==1.1.3`")
    for store in (lambda: old.cli("runs"), lambda: old.run("models: {ridge: }")):
        store()
        with client(old.folder / "warehouse", PYTHONPATH=os.environ["SPECC_OLD_DUCKDB"]) as ask:
            assert ask(TARGETS_OF_RUNS) == list(map(list, old.sql(TARGETS_OF_RUNS).rows()))
            for name in TABLES:
                query = f"SELECT count(*), count(COLUMNS(*)) FROM latest.{name}"
                assert ask(query) == [list(old.sql(query).row(0))]
