"""Dicts for specs and frames for tables, against the same written as files."""

import re
import shutil
import sys
from datetime import date
from decimal import Decimal
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import loguniform
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingRegressor
from sklearn.tree import DecisionTreeRegressor

import specc
from specc.data.frames import as_parquet
from specc.spec.document import read_yaml
from specc.spec.python_values import as_yaml, plain_values
from tests.projects import smooth_table

SPEC = {"target": "y", "split": {"test": 0.25, "folds": 2}, "models": {"ridge": {}}}
TEXT = "split: {test: 0.25, folds: 2}\nmodels: {ridge: {}}"


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)


def run(spec=SPEC, **options):
    return specc.run(spec, workers=1, **options)


def predictions(done):
    return done.table("predictions").drop("run_id", "study", strict=False)


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def saved(frame):
    return pl.read_parquet(BytesIO(as_parquet(frame, "The frame")[0]))


def test_a_dict_and_a_frame_give_what_files_give_and_the_commands_work_later(project):
    table = smooth_table()
    done = run(data=table.to_pandas())
    assert done.study == "y_study"
    assert_frame_equal(predictions(done), predictions(project.run(TEXT, table)), check_exact=True)
    assert project.python("generated/y_study/train_ridge.py", LOKY_MAX_CPU_COUNT="1").returncode == 0
    shutil.rmtree(project.folder / "warehouse" / "frames")
    for command in (
        ("verify", "y_study", "--leakage", "--workers", 1),
        ("export", "y_study", "-o", "run.zip"),
        ("diff", "study", "y_study"),
        ("predict", "y_study", "table.csv", "--workers", 1),
        ("report", "y_study"),
    ):
        result = project.cli(*command)
        assert result.exit_code == 0, result.output
    expected = specc.predict("study", "table.csv", workers=1)["predicted"]
    for rows in (table.lazy(), table.to_pandas().set_index("a").astype({"kind": "category"})):
        assert specc.predict(done, rows, workers=1)["predicted"].equals(expected)


def test_an_equal_frame_is_up_to_date_and_a_changed_one_replaces_it(project):
    table = smooth_table()
    assert specc.check(SPEC, data=table) is not None and specc.plan(SPEC, data=table).work.most
    assert not files(project.folder)
    first = run(data=table)
    pieces = pl.concat([table[:7], table[7:]], rechunk=False).cast({"kind": pl.Categorical})
    for again in (run(data=pieces.lazy()), run(SPEC | {"data": table.to_pandas()})):
        assert (again.run_id, again.trained) == (first.run_id, False)
    changed = table.with_columns(table["y"].clone().scatter(3, 9.0))
    assert specc.plan(SPEC, data=table).current and not specc.plan(SPEC, data=changed).current
    second = run(data=changed)
    assert second.trained and not specc.diff(first, second).spec and specc.diff(first, second).inputs
    assert files(project.folder / "warehouse" / "frames") == ["y_study/data.parquet"]
    assert_frame_equal(pl.read_parquet("warehouse/frames/y_study/data.parquet"), changed)


def test_paths_and_modules_are_found_from_the_working_folder_whatever_the_project(project):
    project.write("lab.csv", smooth_table(20, seed=1))
    project.write("base/base.yaml", TEXT)
    project.write("mine.py", "from sklearn.linear_model import Ridge\nclass Mine(Ridge): pass")
    external = {"file": Path("lab.csv"), "Lab B/2": smooth_table(15, seed=2)}
    spec = {"extends": "base/base.yaml", "target": "y", "external": external}
    spec |= {"models": {"mine": {"kind": "mine.Mine"}}}
    done = run(spec, data=smooth_table(), project="elsewhere")
    assert set(done.table("external")["model"]) >= {"ridge", "mine"}
    assert len(done.inputs) == 3 and "../lab.csv" in done.inputs
    assert not run(spec, data=smooth_table(), project="elsewhere").trained
    assert project.cli("-C", project.folder / "elsewhere", "verify", "y_study", "--workers", 1).exit_code == 0


@pytest.mark.parametrize("name", ["walls.yaml", "walls.toml"])
def test_a_frame_replaces_only_where_the_rows_of_a_spec_file_come_from(project, capsys, name):
    table = smooth_table().rename({"a": "A (mm)"}).with_row_index("n")
    lab = smooth_table(20, seed=1).rename({"a": "A (mm)"}).with_row_index("n", 100)
    table.write_csv("table.csv", separator=":")
    lab.write_csv("lab.csv", separator=":")
    text = """
        target = "y"
        data = {path = "table.csv", delimiter = ":", id = "n", columns = {a = "A (mm)"}}
        external = {lab = "lab.csv"}
        features = ["a", "b"]
        split = {test = 0.25, folds = 2}
        models = {ridge = {}}
        """
    spec = project.write(name, text if name.endswith("toml") else text.replace(" = ", ": "))
    before, from_file = spec.read_bytes(), run(spec)
    from_frame = run(spec, data=table)
    assert "not applied to it: `delimiter`" in capsys.readouterr().err
    assert from_frame.trained and from_frame.study == "walls" and spec.read_bytes() == before
    assert_frame_equal(predictions(from_frame), predictions(from_file), check_exact=True)
    assert from_frame.table("external")["value"].equals(from_file.table("external")["value"])
    assert project.cli("diff", from_file.run_id, from_frame.run_id).exit_code == 0
    with pytest.raises(specc.UserError, match=rf"{name}:4:\d+: Unknown column `b`"):
        specc.check(spec, data=table.drop("b"))


def test_a_draft_from_a_frame_is_ready_and_overwrites_nothing(project):
    theirs = project.write("y.parquet", "the user's own")
    started = specc.init(smooth_table().to_pandas(), "y")
    path = read_yaml(started.spec.read_text(encoding="utf-8")).values["data"]["path"]
    assert started.spec == Path("y.yaml") and theirs.read_text(encoding="utf-8") == "the user's own"
    assert_frame_equal(pl.read_parquet(path), smooth_table())
    assert run(started, only="ridge").leaderboard.height
    before = files(project.folder)
    with pytest.raises(specc.UserError, match="The frame has no column `z`"):
        specc.init(smooth_table(), "z")
    assert files(project.folder) == before


def test_a_dict_does_not_replace_the_code_of_a_file_with_its_name(project):
    specc.compile(project.spec(TEXT, name="walls.yaml"))
    with pytest.raises(specc.UserError, match=r"^The dict and .*walls\.yaml both name their study"):
        specc.compile(SPEC | {"study": "walls"}, data=smooth_table())


def test_values_are_stored_as_they_were_given():
    texts = [
        "no",
        "1e3",
        "none",
        "null",
        "010",
        "~",
        "",
        " a: b #",
        'it\'s "x"\n\\',
        "ρ\x85\u2028",
        "<<",
        "_",
    ]
    given = {
        "texts": texts,
        "keys": dict.fromkeys(texts) | {0: 1, np.int64(1): 5},
        "numbers": (np.int64(3), np.float32(0.1), np.float64(1e-7), np.True_, 1e22, -np.inf, Decimal("0.5")),
        "lists": [range(2), np.array([[1.5], [2.5]]), pd.Index(["a"]), pl.Series([1]), np.array(["b"])],
        "others": [Path("data", "a.csv"), date(2020, 1, 2), None],
    }
    assert read_yaml(as_yaml(plain_values(given, None))).values == {
        "texts": texts,
        "keys": dict.fromkeys(texts) | {"0": 1, "1": 5},
        "numbers": [3, 0.1, 1e-7, True, 1e22, -np.inf, 0.5],
        "lists": [[0, 1], [[1.5], [2.5]], ["a"], [1], ["b"]],
        "others": ["data/a.csv", "2020-01-02", None],
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"split": {"fold": 3}}, "spec['split']['fold']: Unknown key `fold`. Did you mean `folds`?"),
        ({"features": ["a", "bb"]}, "spec['features'][1]: Unknown column `bb`."),
        ({"features": {"a", "b"}}, "spec['features']: A set has no fixed order."),
        ({"study": "../up"}, "spec['study']: The study's name is a folder's too"),
        ({"slices": smooth_table()}, "spec['slices']: A frame can stand only for a table"),
        ({"external": {"lab": smooth_table().head(0)}}, "spec['external']['lab']: it has no rows."),
        ({"data": smooth_table().with_columns(a=pl.col("a") / (pl.col("a") > 2))}, "spec['data'], row "),
        ({"data": np.zeros((3, 2))}, "spec['data']: "),
    ],
)
def test_a_mistake_is_placed_by_its_keys(change, message):
    with pytest.raises(specc.UserError, match=f"^{re.escape(message)}"):
        specc.check({"data": smooth_table()} | SPEC | change)


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (
            {"models": {"bag": BaggingRegressor(DecisionTreeRegressor(max_depth=2))}},
            "{'kind': 'sklearn.ensemble.BaggingRegressor', 'params': {'estimator': "
            "{'kind': 'sklearn.tree.DecisionTreeRegressor', 'params': {'max_depth': 2}}}}",
        ),
        ({"models": {"bag": {"kind": BaggingRegressor}}}, "Write 'sklearn.ensemble.BaggingRegressor'"),
        ({"steps": [PCA(2)]}, "{'sklearn.decomposition.PCA': {'n_components': 2}}"),
        ({"models": {"svm": {"params": {"kernel": np.dot}}}}, "{'import': 'numpy.dot'}"),
        ({"models": {"svm": {"params": {"kernel": lambda a, b: 0}}}}, "Define this in a file"),
        ({"models": {"svm": {"search": {"random": {"C": loguniform(1, 9)}}}}}, "{'log': [0.01, 100]}"),
    ],
)
def test_an_object_is_refused_with_what_to_write(change, advice):
    with pytest.raises(specc.UserError, match=re.escape(advice)):
        specc.check(SPEC | change, data=smooth_table())


def test_pandas_columns_become_what_a_file_would_hold():
    frame = pd.DataFrame(
        {
            0: [1.5, np.nan, 3],
            "nullable": pd.array([1, None, 3], dtype="Int64"),
            "flag": pd.array([True, None, False], dtype="boolean"),
            "marked": [1, "-", 2.5],
            "mixed": ["A", 2, pd.NA],
            "bins": pd.cut([1, 2, np.nan], [0, 1, 2]),
            "code": pd.Categorical([1, None, 2]),
            "sparse": pd.arrays.SparseArray([0.0, 1.5, 0.0]),
        },
        index=pd.Index(["p", "q", "r"], name="specimen"),
    )
    assert saved(frame).to_dict(as_series=False) == {
        "specimen": ["p", "q", "r"],
        "0": [1.5, None, 3],
        "nullable": [1, None, 3],
        "flag": [True, None, False],
        "marked": [1, None, 2.5],
        "mixed": ["A", "2", None],
        "bins": ["(0, 1]", "(1, 2]", None],
        "code": [1, None, 2],
        "sparse": [0, 1.5, 0],
    }
    notes = as_parquet(frame.rename_axis(None), "The frame")[1]
    assert [note.kind for note in notes] == ["column_left_out", "numeric_categories"]
    assert saved(frame.set_index("nullable", drop=False)).width == frame.shape[1]
    tiers = pd.MultiIndex.from_tuples([("load", "peak"), ("age", "")])
    assert saved(pd.DataFrame([[1, 2]], columns=tiers)).columns == ["load_peak", "age"]
    assert saved(pd.DataFrame([[1.5, 2.5]], columns=["^x$", "*"])).columns == ["^x$", "*"]
    with pytest.raises(specc.UserError, match="2 columns are named `1`"):
        saved(pd.DataFrame([[1, 2]], columns=[1, "1"]))


@pytest.mark.parametrize("zone", [None, "Asia/Seoul", "+02:00"])
def test_dates_can_order_and_filter_rows(zone):
    frame = smooth_table().to_pandas().assign(cast=pd.date_range("2020-01-01 12:00", periods=60, tz=zone))
    spec = SPEC | {"features": ["a"], "filters": {"late": "\"cast\" >= DATE '2020-01-11'"}}
    assert specc.plan(spec, data=frame).studies[0].attrition["rows_out"][-1] == 50


def test_polars_frames_need_no_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    values = plain_values({"data": smooth_table()}, lambda path, frame: "held")
    assert values == {"data": "held"}
    assert_frame_equal(saved(smooth_table()), smooth_table())
