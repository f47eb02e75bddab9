import json
import os
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import duckdb
import numpy as np
import polars as pl
import pytest

import specc
from specc.audit import archive as archives
from specc.audit.archive import requirements
from specc.checksums import checksum
from specc.warehouse.damage import damage
from specc.warehouse.schema import TABLES
from tests.projects import Project, smooth_table

SPEC = "models: {ridge: {}}\nsplit: {folds: 2}"


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A project with one run, exported as whole.zip and bare.zip."""
    project = Project(tmp_path_factory.mktemp("origin"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPECC_CACHE", str(project.folder / "cache"))
        project.stored = project.run(SPEC)
    assert "table.csv" in project.cli("export", "study", "-o", "whole.zip").output
    assert "measured target" in project.cli("export", "study", "-o", "bare.zip", "--no-data").output
    return project


def files_in(archive):
    with ZipFile(archive) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def test_a_run_arrives_whole_and_importing_again_changes_nothing(origin, project):
    run = specc.import_run(origin.folder / "whole.zip", project=project.folder)
    assert (run.marks, damage(run), origin.stored.imported) == (["imported"], [], False)
    for table in [*TABLES, "dataset('study')"]:
        assert project.sql(f"FROM {table}").equals(origin.sql(f"FROM {table}"))
    assert "already stored" in project.cli("import", origin.folder / "whole.zip").output
    assert [path.name for path in project.folder.iterdir()] == ["warehouse"]
    assert not specc.import_run(origin.folder / "whole.zip", project=origin.folder).imported


def test_an_imported_run_is_never_up_to_date(origin, project):
    specc.compile(project.spec(SPEC), project=project.folder)
    specc.import_run(origin.folder / "whole.zip", project=project.folder)
    assert project.run(SPEC).trained


def test_a_run_without_data_can_be_read_and_completed_later(origin, project):
    assert not [
        name for name in files_in(origin.folder / "bare.zip") if "dataset" in name or "inputs" in name
    ]
    run = specc.import_run(origin.folder / "bare.zip", project=project.folder)
    assert "ridge" in project.cli("show", "study").output
    listed = project.cli("runs").output
    assert "no data" in listed
    assert "out of date" not in listed
    with pytest.raises(specc.UserError, match="without its data"):
        project.sql("FROM dataset('study')")
    with pytest.raises(specc.UserError, match="--no-data"):
        specc.export("study", project.folder / "again.zip", project=project.folder)
    specc.import_run(origin.folder / "whole.zip", project=project.folder)
    assert (run.has_data, damage(run)) == (True, [])


def test_requirements_are_pinned_and_hold_nothing_else(origin):
    assert f"numpy=={np.__version__}\n".encode() in files_in(origin.folder / "whole.zip")["requirements.txt"]
    assert "scipy" not in requirements({"scipy": "1.0 --pre"})


def test_an_export_overwrites_nothing(origin, project):
    kept = project.write("mine.zip", "mine")
    with pytest.raises(specc.UserError, match="exists"):
        specc.export("study", kept, project=origin.folder)
    assert kept.read_text(encoding="utf-8") == "mine"


def stating(**fields):
    return lambda files, run, manifest: manifest.update(fields)


def holding(name, content=b"x", listed=True):
    def change(files, run, manifest):
        files[run + name] = content
        if listed:
            manifest["checksums"][name] = checksum(content)

    return change


def with_predictions(column):
    def change(files, run, manifest):
        frame = pl.read_parquet(files[run + "predictions.parquet"]).with_columns(column)
        frame.write_parquet(buffer := BytesIO())
        holding("predictions.parquet", buffer.getvalue())(files, run, manifest)

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (holding("code/../../../../../outside.py"), "not a path"),
        (holding("code/..\\outside.py"), "not a path"),
        (holding("imported"), "not a path"),
        (holding("code/extra.py", listed=False), "no part of the run"),
        (holding("code/run.py", listed=False), "has changed"),
        (holding("notes.parquet"), "cannot be read"),
        (lambda files, run, manifest: files.pop(run + "code/run.py"), "is missing"),
        (stating(study="../up"), "study's name"),
        (stating(run_id="../up"), "run id"),
        (stating(format=3), "Upgrade specc"),
        (stating(fits="many"), "fits"),
        (stating(surprise=1), "not one that specc wrote"),
        (stating(edited=True), "disagrees"),
        (stating(started_at="2999-01-01T00:00:00+00:00"), "future"),
        (stating(inputs={"a": "../up"}), "SHA-256"),
        (with_predictions(pl.col("predicted") + 1), "results hash"),
        (with_predictions(pl.lit("other").alias("run_id")), "another run"),
        (with_predictions(pl.lit(1).alias("more")), "columns"),
    ],
)
def test_a_bad_archive_is_refused_and_leaves_nothing(origin, project, change, cause):
    files, run = files_in(origin.folder / "whole.zip"), f"runs/{origin.stored.run_id}/"
    manifest = json.loads(files[run + "run.json"])
    change(files, run, manifest)
    with ZipFile(project.folder / "bad.zip", "w", ZIP_DEFLATED) as archive:
        for name, content in (files | {run + "run.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    with pytest.raises(specc.UserError, match=cause):
        specc.import_run(project.folder / "bad.zip", project=project.folder)
    assert [path.name for path in project.folder.rglob("*") if path.is_file()] == ["bad.zip"]


def test_what_is_no_archive_or_unpacks_to_too_much_is_refused(project, monkeypatch):
    with pytest.raises(specc.UserError, match="cannot be read"):
        specc.import_run(project.write("text.zip", "text"), project=project.folder)
    monkeypatch.setattr(archives, "GROWTH_FLOOR_BYTES", 1000)
    with ZipFile(project.folder / "zeros.zip", "w", ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(10**6))
    with pytest.raises(specc.UserError, match="too much"):
        specc.import_run(project.folder / "zeros.zip", project=project.folder)


@pytest.mark.parametrize("data", [True, False])
def test_a_database_has_real_tables_with_comments(origin, project, data):
    file = specc.export("study", project.folder / "run.duckdb", data=data, project=origin.folder)
    with duckdb.connect(file, read_only=True) as database:
        names = database.sql("SELECT table_name FROM duckdb_tables() WHERE comment <> ''").pl().to_series()
        assert set(names) == {*TABLES, *["dataset"] * data}
        assert database.sql("FROM latest.predictions").pl().equals(origin.stored.table("predictions"))


def test_duckdb_1_1_reads_an_exported_database(origin, project):
    if not os.environ.get("SPECC_OLD_DUCKDB"):
        pytest.skip("set SPECC_OLD_DUCKDB to a folder made by `pip install --target FOLDER duckdb==1.1.3`")
    specc.export("study", project.folder / "run.duckdb", project=origin.folder)
    query = (
        "SELECT version()[:4], count(DISTINCT row_id), (SELECT comment FROM duckdb_columns() "
        "WHERE table_name = 'runs' AND schema_name = 'main' AND column_name = 'study') "
        "FROM latest.predictions JOIN dataset('study') USING (row_id)"
    )
    code = f"import duckdb; c = duckdb.connect('run.duckdb'); print(*c.sql({query!r}).fetchone())"
    done = project.python("-c", code, PYTHONPATH=os.environ["SPECC_OLD_DUCKDB"])
    assert done.stdout == "v1.1 60 The study's name.\n", done.stderr


def test_forgetting_takes_only_what_no_other_run_needs(project):
    first, second = project.run(SPEC), project.run(SPEC + "\nseed: 1")
    third = project.run(SPEC, smooth_table(seed=1))
    warehouse = project.folder / "warehouse"
    assert third.run_id in project.cli("forget", "study").output
    specc.forget(first.run_id, project=project.folder)
    assert damage(second) == []
    assert specc.verify(second.run_id, project=project.folder, workers=1).outcome == "identical"
    assert [file.name for file in (warehouse / "inputs").iterdir()] == list(second.inputs.values())
    assert pl.read_parquet(warehouse / "studies/study/dataset.parquet")["a"].equals(smooth_table()["a"])
    specc.forget(second.run_id, project=project.folder)
    left = {file.name for file in warehouse.rglob("*") if file.is_file()}
    assert left == {"specc.duckdb", ".views", ".gitattributes"}
    assert project.sql("FROM latest.leaderboard").is_empty()
