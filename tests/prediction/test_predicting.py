import io

import numpy as np
import openpyxl
import polars as pl
import pytest
from mapie.regression import CrossConformalRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit

import specc
from specc.estimators import Validation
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


def test_the_best_model_is_trained_on_all_rows_and_bounded_as_mapie_bounds_it(run):
    kept = TABLE.filter(pl.col("c") < 2.9)
    X, y = inputs(kept), kept["y"].to_numpy()
    expected = LinearRegression().fit(X, y).predict(inputs(NEW))
    fold_of = np.empty(len(y), dtype=int)
    for k, (_, held) in enumerate(Validation(3).split(X, y)):
        fold_of[held] = k
    mapie = CrossConformalRegressor(LinearRegression(), 0.8, method="plus", cv=PredefinedSplit(fold_of))
    bounds = mapie.fit_conformalize(X, y).predict_interval(inputs(NEW))[1][:, :, 0]
    found = predict(run, NEW.drop("c"), level=0.8)
    assert found.columns == ["a", "b", "kind", "predicted", "lower", "upper", "in_domain", "reason"]
    assert found["predicted", "lower", "upper"].to_numpy() == pytest.approx(
        np.column_stack([expected, bounds])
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
    changes = [{}, {"a": 3.4, "b": 3.44}, {"kind": "oval"}, {"a": 1.2, "b": 2.8}, {"c": 2.95}, {"a": None}]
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


def test_the_width_follows_the_errors_whatever_the_model_learns(project):
    random = np.random.default_rng(0)
    a, b = random.uniform(size=(2, 160))
    table = pl.DataFrame({"a": a, "b": b, "y": np.exp(1 + 4 * a + 2 * b + random.normal(0, 0.2, 160))})
    models = """
    split: {test: 0.25, folds: 3}
    models:
      log: {kind: ridge, normalizations: {target: [log, standard]}}
      ifskew: {kind: ridge, normalizations: {target: [log_if_skewed, standard]}}
      code: {kind: formula, formula: exp(1 + 4 * a + 2 * b)}
      linear: {}
    """
    run, new = project.run(models, table), {"a": [0.05, 0.95], "b": [0.1, 0.9]}
    true = np.exp(np.array([[1.4], [6.6]]) + 0.2 * 1.645 * np.array([-1, 1]))
    for model in ("log", "ifskew", "code"):
        assert predict(run, new, model=model)["lower", "upper"].to_numpy() == pytest.approx(true, rel=0.15)
    small = predict(run, new, model="linear").row(0, named=True)
    assert small["predicted"] < 0 <= small["lower"] < np.exp(1.4) < small["upper"]


@pytest.mark.needs("pool")
def test_a_second_prediction_fits_nothing(project, own_cache):
    run = project.run(
        "split: {test: 0.2, folds: 3}\nmodels: {ridge: {search: {grid: {alpha: [0.1, 1]}}}, knn: {}}\n"
        "combiners: {both: {kind: stacking, of: [ridge, knn]}}"
    )
    first = predict(run, NEW, model="both")
    entries = {file: file.stat().st_ino for file in own_cache.rglob("??/*")}
    assert predict(run, NEW, model="both").equals(first)
    assert entries and {file: file.stat().st_ino for file in own_cache.rglob("??/*")} == entries
    assert specc.predict(run, NEW, model="both", workers=2).equals(first)


def test_too_few_groups_or_no_validation_give_no_interval_and_a_note(project, capsys):
    run = project.run("split: {test: 0.2}\nmodels: {ridge: {}, linear: {validate: false}}")
    for options, cause in (({"level": 0.99}, "needs more groups"), ({"model": "linear"}, "not validated")):
        assert predict(run, NEW, **options)["lower"].is_null().all()
        assert cause in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(
    "models",
    [
        "models: {code: {kind: formula, formula: '1'}}",
        "models: {code: {kind: formula, formula: k, constants: {k: 1}}}",
        "models: {code: {kind: formula, formula: k, constants: {k: 1}}, ridge: {}}\n"
        "combiners: {mean: {kind: average, of: [code, ridge]}}",
        "models: {code: {kind: formula, formula: '1'}, two: {kind: formula, formula: '2'}}\n"
        "combiners: {both: {kind: stacking, of: [code, two], passthrough: true}}",
    ],
)
def test_a_formula_that_reads_no_column_runs_reports_and_predicts(project, models):
    run = project.run("split: {test: 0.2, folds: 3}\n" + models)
    assert project.cli("report", run.study).exit_code == 0
    expected = TABLE["y"].mean() if "constants" in models else 1
    for rows in (NEW, project.write("new.csv", pl.DataFrame({"tag": list("pqrstuvw")}))):
        found = predict(run, rows, model="code")
        assert found["predicted"].to_list() == pytest.approx([expected] * 8)
        assert found["in_domain"].all() and (found["upper"] > TABLE["y"].median()).all()
    for model in run.about["models"]:
        assert predict(run, NEW, model=model)["upper"].is_finite().all()


def test_a_cascade_may_use_a_formula_that_reads_no_column(project):
    project.write("theirs.csv", smooth_table(seed=2))
    project.write("first.yaml", "data: theirs.csv\ntarget: y\nmodels: {code: {kind: formula, formula: '2'}}")
    derive = "derive: {two: {study: first.yaml, model: code}}\nsplit: {test: 0.2}\n"
    run = project.run(derive + "features: [a]\nmodels: {code: {kind: formula, formula: two * a}}")
    assert predict(run, {"a": [1.5, 2.5]})["predicted"].to_list() == [3, 5]


def test_a_mix_that_does_not_sum_to_one_is_out_of_domain(project):
    names = ["cement", "water", "sand", "ash"]
    fractions = np.random.default_rng(0).dirichlet([3] * 4, 150).round(4)
    table = pl.from_numpy(fractions, names).with_columns(rare=np.eye(150)[0], y=3 * pl.col("cement"))
    run = project.run(
        "split: {test: 0.2}\nfeatures: [cement, water, sand, ash, rare]\nmodels: {ridge: {}}", table
    )
    new = pl.from_numpy(np.outer([1, 0.99, 1.15, 2], [0.25] * 4), names, orient="row").with_columns(rare=0)
    found = predict(run, new)
    assert found["in_domain"].to_list() == [True, True, False, False]
    assert "`cement`, `water`, `sand` and `ash` break a relation" in found["reason"][2]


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
    assert found["lower"].to_list() == pytest.approx(found["upper"].to_list())


def test_a_run_hands_over_its_estimator_and_shows_its_leaderboard(project):
    run = project.run(
        "features: [a, b]\nnormalizations: none\nmodels: "
        "{<b>: {kind: extra_trees, params: {n_estimators: 3}}}"
    )
    plain = ExtraTreesRegressor(3, random_state=0).fit(TABLE["a", "b"].to_numpy(), TABLE["y"])
    assert np.array_equal(run.estimator(workers=1).predict(NEW), plain.predict(NEW["a", "b"].to_numpy()))
    assert "<td>&lt;b&gt;</td>" in run._repr_html_()
    assert "<th>95% interval</th>" in run._repr_html_()


def test_rows_of_descriptions_are_skipped_as_the_error_says(project):
    run = project.run("features: [a, b]\nsplit: {test: 0.3, folds: 2}\nmodels: {ridge: {}}")
    project.write("new.csv", "a,b\nmm,kN\nSTART,\n1,2\n2,1\n2,2\n")
    assert "`--skip 2`" in project.cli("predict", run.study, "new.csv", "--workers", 1).stderr
    result = project.cli("predict", run.study, "new.csv", "--skip", "2", "--workers", 1)
    assert [line[:4] for line in result.stdout.splitlines()[1:]] == ["1,2,", "2,1,", "2,2,"]


def test_notes_name_the_model_and_a_prediction_that_cannot_be(project, capsys):
    run = project.run("features: [a]\nmodels: {linear: , baseline: }\nsplit: {test: 0.2, folds: 2}")
    assert specc.predict(run, {"a": [-50.0, 2.0]}, workers=1)["predicted"][0] < 0
    said = " ".join(capsys.readouterr().err.split())
    assert "The model is `linear`" in said
    assert "1 predictions are negative" in said
