import json

import pytest

import specc
from tests.projects import smooth_table

SPLIT = "split: {test: 0.3, folds: 2}\n"
RIDGE = SPLIT + "models: {ridge: {}}"
MAIN = "from specc.cli.main import main; main()"


def test_several_specs_run_in_the_folder_given(project):
    project.spec(RIDGE, name="one.yaml")
    project.spec(SPLIT + "models: {linear: {}}", name="two.yaml")
    done = project.cli("run", "one.yaml", "two.yaml", "--workers", 1)
    assert done.exit_code == 0
    assert "ridge" in done.stdout
    assert project.sql("SELECT study, model FROM models ORDER BY 1").rows() == [
        ("one", "ridge"),
        ("two", "linear"),
    ]
    assert "up to date" in project.cli("run", "one.yaml").stderr


@pytest.mark.parametrize("second", ["features: [knd]\n", "study: one\nseed: 1\n"])
def test_nothing_trains_if_a_later_spec_is_wrong_or_takes_the_same_name(project, second):
    project.spec(RIDGE, name="one.yaml")
    project.spec(second + RIDGE, name="two.yaml")
    done = project.cli("run", "one.yaml", "two.yaml", "--workers", 1)
    assert (done.exit_code, done.stdout) == (2, "")
    assert "two.yaml" in done.stderr
    assert specc.runs(project=project.folder) == []


def test_a_failed_fit_exits_with_1_and_names_the_model(project):
    project.spec(SPLIT + "models: {wide: {kind: knn, params: {n_neighbors: 500}}}")
    done = project.cli("run", "study.yaml", "--workers", 1)
    assert done.exit_code == 1
    assert "wide" in done.stderr


@pytest.mark.parametrize("call", ["run absent.yaml", "check .", "compile table.csv", "rnu", "run"])
def test_a_bad_call_exits_with_2(project, call):
    project.spec(RIDGE)
    done = project.cli(*call.split())
    assert (done.exit_code, done.stdout) == (2, "")


def test_the_schema_is_json(project):
    assert "models" in json.loads(project.cli("schema").stdout)["properties"]


def test_korean_names_work_under_an_ascii_locale(project):
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    table = smooth_table().rename({"y": "압축강도"})
    project.spec(SPLIT + "target: 압축강도\nmodels: {능형: {kind: ridge}}", table)
    done = project.python("-c", MAIN, "run", "study.yaml", "--workers", 1, **locale)
    assert done.returncode == 0, done.stderr
    project.spec("target: 압축강\n" + RIDGE)
    done = project.python("-c", MAIN, "check", "study.yaml", **locale)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(("call", "status"), [("--help", 0), ("run study.yaml", 2)])
def test_help_and_a_mistyped_key_import_nothing_heavy(project, call, status):
    project.spec("sead: 1\n" + RIDGE)
    done = project.python("-X", "importtime", "-c", MAIN, *call.split())
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == status
    assert "click" in imported
    assert not imported & {"numpy", "polars", "duckdb", "sklearn", "scipy", "xgboost", "torch"}
