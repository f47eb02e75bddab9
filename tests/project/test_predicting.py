import io

import numpy as np
import openpyxl
import polars as pl
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

import specc
from specc.estimators import Validation
from specc.scoring.conformal import margin
from tests.projects import smooth_table

TABLE, NEW = smooth_table(), smooth_table(8, seed=5).drop("y")
SPEC = """
data: {path: table.csv, columns: {a: Depth (mm)}}
derive: {ratio: a / b}
filters: {squat: c < 2.9, strong: y > 0}
features: [a, ratio, kind]
split: {test: 0.2, folds: 3}
models: {baseline: {}, linear: {}}
"""


@pytest.fixture
def run(project):
    return project.run(SPEC, TABLE.rename({"a": "Depth (mm)"}))


def predict(run, rows, **options):
    return specc.predict(run, rows, workers=1, **options)


def inputs(table):
    return np.column_stack([table["a"], table["a"] / table["b"], table["kind"] == "round"])


def test_the_best_model_is_trained_on_all_rows_and_bounded_by_its_residuals(run):
    kept = TABLE.filter(pl.col("c") < 2.9)
    X, y = inputs(kept), kept["y"].to_numpy()
    expected = LinearRegression().fit(X, y).predict(inputs(NEW))
    residuals = np.sort(np.abs(y - cross_val_predict(LinearRegression(), X, y, cv=Validation(3))))
    reach = residuals[int(np.ceil(0.8 * (len(y) + 1))) - 1]
    found = predict(run, NEW.drop("c"), level=0.8)
    assert found.columns == ["a", "b", "kind", "predicted", "lower", "upper", "in_domain", "reason"]
    assert found["predicted", "lower", "upper"].to_numpy() == pytest.approx(
        expected[:, None] + [0, -reach, reach]
    )
    assert predict(run, NEW.to_pandas(), model="baseline")["predicted"][0] == pytest.approx(y.mean())


def test_a_file_may_use_the_original_headers_and_its_other_cells_pass_through(project, run):
    rows = (
        NEW[:2]
        .rename({"a": "depth (MM)"})
        .with_columns(tag=pl.Series(["007", "08"]), note=pl.lit("=1+1"), n=1)
    )
    project.write("new.csv", rows)
    result = project.cli("predict", "study", "new.csv", "--workers", 1)
    found = pl.read_csv(io.StringIO(result.stdout), schema_overrides={"tag": pl.String})
    assert found["predicted"].to_list() == pytest.approx(predict(run, NEW[:2])["predicted"].to_list())
    assert found.columns[:7] == rows.columns and found.row(0)[4:7] == ("007", "'=1+1", 1)
    for name in ("out.xlsx", "out.parquet"):
        assert project.cli("predict", "study", "new.csv", "-o", name, "--workers", 1).exit_code == 0
    cell = openpyxl.load_workbook(project.folder / "out.xlsx").active["F2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert pl.read_parquet(project.folder / "out.parquet")[rows.columns].equals(rows)


def test_no_row_is_dropped_and_each_reason_is_given(project):
    line = TABLE.with_columns(b=pl.col("a") + pl.col("b") / 50)
    run = project.run("filters: {squat: c < 2.9}\nfeatures: [a, b, kind]\nmodels: {ridge: {}}", line)
    usual = {"a": 2.0, "b": 2.04, "c": 2.0, "kind": "round"}
    changes = [{}, {"a": 3.02, "b": 3.0}, {"kind": "oval"}, {"a": 1.2, "b": 2.8}, {"c": 2.95}, {"a": None}]
    found = predict(run, [usual | change for change in changes])
    assert found["predicted"].is_finite().all() and found["in_domain"].to_list() == [True] + [False] * 5
    causes = [
        "`a` is outside",
        "`kind` is a new category",
        "far from every",
        "fails the filter `squat`",
        "`a` is missing",
    ]
    assert [reason.startswith(cause) for reason, cause in zip(found["reason"][1:], causes, strict=True)] == [
        True
    ] * 5


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a,kind\n1,round\n", "no column `b`"), ("a,b,kind\n1,2,round\n1,two,round\n", "column `b`: `two`")],
)
def test_a_missing_column_or_a_bad_cell_is_named(project, run, text, cause):
    project.write("new.csv", text)
    result = project.cli("predict", "study", "new.csv", "--workers", 1)
    assert result.exit_code == 2 and cause in result.stderr and not result.stdout


def test_a_log_target_gets_an_interval_of_factors(project):
    run = project.run("normalizations: {target: log}\nmodels: {ridge: {}}")
    found = predict(run, NEW)
    factors = np.concatenate([found["upper"] / found["predicted"], found["predicted"] / found["lower"]])
    assert factors == pytest.approx(np.full(16, factors[0]))


def test_classes_get_a_score_each_through_a_cascade(project, capsys):
    project.write("theirs.csv", smooth_table(seed=2).with_columns(pl.col("a") / 2))
    project.write("first.yaml", "data: theirs.csv\ntarget: y\nfeatures: [a]\nmodels: {linear: {}}")
    table = TABLE.with_columns(y=pl.when(pl.col("a") > 2).then(pl.lit("big")).otherwise(pl.lit("01")))
    run = project.run(
        "derive: {guess: {study: first.yaml, model: linear}}\nfeatures: [guess]\nmodels: {knn: {}}", table
    )
    assert "outside_domain" in run.table("notes")["kind"]
    found = predict(run, {"a": [1.2, 2.8]})
    assert found.select("predicted", "score_01", "score_big").rows() == [("01", 1, 0), ("big", 0, 1)]


def test_curves_get_a_row_per_point(project):
    points = TABLE.with_row_index("n").join(pl.DataFrame({"u": [0.0, 1, 2]}), how="cross")
    project.write("long.csv", points.select("n", "u", v=pl.col("a") * pl.col("u")))
    curve = "curve: {path: long.csv, using: [n], x: u, y: v, grid: {to: 2, points: 2}}\ntarget: curve\n"
    run = project.run(curve + "features: [a]\nmodels: {linear: {}}", TABLE.with_row_index("n"))
    found = predict(run, {"a": [1.5, 2.5], "x": ["p", "q"]})
    assert found["x_given", "x"].rows() == [("p", 1), ("p", 2), ("q", 1), ("q", 2)]
    assert found["predicted"].to_list() == pytest.approx([1.5, 3, 2.5, 5])


def test_a_run_hands_over_its_estimator_and_shows_its_leaderboard(project):
    run = project.run(
        "features: [a, b]\nnormalizations: none\nmodels: "
        "{<b>: {kind: extra_trees, params: {n_estimators: 3}}}"
    )
    plain = ExtraTreesRegressor(3, random_state=0).fit(TABLE["a", "b"].to_numpy(), TABLE["y"])
    assert np.array_equal(run.estimator(workers=1).predict(NEW), plain.predict(NEW["a", "b"].to_numpy()))
    assert "<td>&lt;b&gt;</td>" in run._repr_html_()


def test_each_group_weighs_the_same_and_too_few_give_no_interval():
    groups, residuals = np.array([0] * 90 + list(range(1, 10))), np.array([100.0] * 90 + list(range(1, 10)))
    assert margin(residuals, np.zeros(99), groups, 0.8, False).reach == 9
    assert margin(residuals, np.zeros(99), groups, 0.95, False) is None


def test_rows_of_descriptions_are_skipped_as_the_error_says(project):
    run = project.run("features: [a, b]\nsplit: {test: 0.3, folds: 2}\nmodels: {ridge: {}}")
    project.write("new.csv", "a,b\nmm,kN\nSTART,\n1,2\n2,1\n2,2\n")
    assert "`--skip 2`" in project.cli("predict", run.study, "new.csv").stderr
    result = project.cli("predict", run.study, "new.csv", "--skip", "2")
    assert [line[:4] for line in result.stdout.splitlines()[1:]] == ["1,2,", "2,1,", "2,2,"]
