"""Made-up stress-strain curves, in one long table with no envelope."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import r2_score

import specc
from specc.catalogue.kinds import KINDS
from specc.errors import UserError
from specc.estimators import Components, Peak, Prepared
from specc.scoring.predictions import PredictedRows, Predictions
from specc.tasks import CURVES
from tests.projects import Project

RANDOM = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "n": range(30),
        "fc": RANDOM.uniform(20, 60, 30),
        "ties": RANDOM.uniform(0, 1, 30),
        "noise": RANDOM.random(30),
    }
)
GRID = np.linspace(0.001, 0.008, 8)
START = """
data: {path: table.csv, id: n}
curve: {path: long.csv, using: [n], x: strain, y: stress, grid: {to: 0.008, points: 8}, extend: {floor: 0.2}}
target: curve
split: {test: {where: n::INT % 5 = 0}, folds: 2}
"""
FEATURES = "features: [fc, ties, noise]\n"


def stress(row, strain):
    ratio = strain / (0.002 + 0.002 * row["ties"])
    return row["fc"] * 2 * ratio / (1 + ratio**2)


def write_records(project, factor=1.0):
    """Every third record ends early. `factor` spoils the test rows'."""
    frames = []
    for row in TABLE.iter_rows(named=True):
        strain = np.linspace(0, 0.008, 33)[: 25 if row["n"] % 3 == 0 else 33]
        values = stress(row, strain) * (1 if row["n"] % 5 else factor)
        frames.append(pl.DataFrame({"n": row["n"], "strain": strain, "stress": values}))
    project.write("long.csv", pl.concat(frames))


def small(kind):
    wanted = {"n_estimators": 3, "max_iter": 3, "iterations": 3, "hidden": [2]}
    params = {key: value for key, value in wanted.items() if key in kind.space}
    params |= {"epochs": 2} if kind.extra == "torch" else {}
    if kind.name == "auto":
        return {"effort": "fast"}
    return {"params": params} if "params" in kind.keys else {}


MODELS = {name: small(kind) for name, kind in KINDS.items() if kind.path("curve")} | {
    "searched": {"kind": "extra_trees", "search": {"grid": {"n_estimators": [2, 4]}}},
    "components": {"kind": "svm", "basis": {"components": 2}},
    "peak": {"kind": "knn", "basis": {"peak": "ridge"}},
    "once": {"kind": "ridge", "validate": False},
}
COMBINERS = {"stacking": {"of": ["ridge", "peak"]}, "average": {"of": ["ridge", "searched"]}}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    text = START + f"models: {json.dumps(MODELS)}\ncombiners: {json.dumps(COMBINERS)}\n"
    select = "{method: spearman, top: 2, against: [curve_peak_x, curve_peak_y]}"
    text += f"features: {{columns: [fc, ties, noise], select: {select}}}\n"
    text += (
        "metrics: [rmse_measured, rmse, mse, r2, r2_median, stiffness_error, peak_error, ultimate_error]\n"
    )
    done = []
    with pytest.MonkeyPatch.context() as patch:
        for factor in (1.0, 50.0):
            patch.setenv("SPECC_CACHE", str(tmp_path_factory.mktemp("cache")))
            write_records(project := Project(tmp_path_factory.mktemp("curves")), factor)
            done.append(project.run(text, TABLE))
    return done


@pytest.mark.parametrize("model", [*MODELS, *COMBINERS, "selected"])
def test_every_model_predicts_curves_and_learns_nothing_from_test_records(runs, model):
    plain, spoilt = (run.table("curve_points").filter(model=model).drop("run_id") for run in runs)
    assert plain.filter(part="test").height == 6 * 8
    assert plain["predicted"].equals(spoilt["predicted"]) and not plain["actual"].equals(spoilt["actual"])


def test_stored_points_are_the_records_and_the_metrics_follow_from_them(runs):
    points = runs[0].table("curve_points").filter(model="ridge", part="test")
    actual, predicted, extended = (
        points[name].to_numpy().reshape(6, 8) for name in ("actual", "predicted", "extended")
    )
    expected = np.array([stress(row, GRID) for row in TABLE[::5].iter_rows(named=True)])
    assert extended.sum(axis=1).tolist() == [2, 0, 0, 2, 0, 0]
    assert actual[~extended] == pytest.approx(expected[~extended])
    squares = (actual - predicted) ** 2
    r2 = r2_score(actual.T, predicted.T, multioutput="raw_values")
    scores = dict(runs[0].leaderboard.filter(model="ridge").select("metric", "test").rows())
    assert scores["rmse"] == pytest.approx(np.sqrt(squares.mean(axis=1)).mean())
    assert scores["rmse_measured"] == pytest.approx(
        np.mean([np.sqrt(s[~e].mean()) for s, e in zip(squares, extended, strict=True)])
    )
    assert (scores["mse"], scores["r2"], scores["r2_median"]) == pytest.approx(
        (squares.mean(), r2.mean(), np.median(r2))
    )


def test_selection_goes_by_the_curves_landmarks(runs):
    assert runs[0].table("models").filter(model="ridge")["features"].to_list() == [["fc", "ties"]]


def test_an_unvalidated_model_has_no_rank_and_the_same_test_score(runs):
    board = runs[0].leaderboard.filter(metric="rmse")
    once, ridge = (board.filter(model=name).row(0, named=True) for name in ("once", "ridge"))
    assert (once["rank"], once["validation"], once["test"]) == (None, None, ridge["test"])


def test_bands_are_scored_as_sql_counts_and_are_those_of_predict(project):
    write_records(project)
    text = START + FEATURES + "models: {ridge: {}}\nlevel: 0.7\n"
    run = project.run(text + "metrics: [rmse, coverage, whole_coverage, interval_width]", TABLE)
    counted = project.sql(
        "SELECT avg(inside) AS coverage, avg((inside = 1)::INT) AS whole_coverage, "
        "avg(width) AS interval_width FROM (SELECT avg((actual BETWEEN lower AND upper)::INT) AS inside, "
        "avg(upper - lower) AS width FROM curve_points WHERE part = 'test' GROUP BY row_id)"
    ).row(0, named=True)
    scores = dict(run.leaderboard.filter(pl.col("metric") != "rmse").select("metric", "test").rows())
    assert scores == pytest.approx(counted) and 0 < scores["whole_coverage"] < scores["coverage"] < 1
    points = run.table("curve_points")
    assert points.filter(pl.col("part") != "test")["lower"].is_null().all()
    # A study of the training rows alone knows nothing of the test curves.
    trained = project.run(text.replace("5 = 0", "5 = 1"), TABLE.filter(pl.col("n") % 5 > 0))
    found = specc.predict(trained, TABLE[::5], project=project.folder, workers=1)
    stored = points.filter(part="test").sort(pl.col("row_id").cast(int), "x")
    assert found["lower", "upper"].to_numpy() == pytest.approx(stored["lower", "upper"].to_numpy())


def test_landmark_errors_of_a_stretched_curve():
    x = np.arange(1.0, 201)
    actual, stretched = (
        np.interp(x / s, [0, 20, 60, 160], [0, 8, 10, 5])[None] * h for s, h in ((1, 1), (1.25, 1.5))
    )
    errors = [
        CURVES.metric(f"{name}_error")(PredictedRows(actual, Predictions(stretched)))
        for name in ("stiffness", "peak", "ultimate")
    ]
    assert errors == pytest.approx([20, 50, 25], rel=1e-3)


def test_each_basis_equals_the_same_steps_by_hand():
    X = TABLE["fc", "ties"].to_numpy()
    y = np.array([stress(row, GRID) for row in TABLE.iter_rows(named=True)])
    plain = {"normalize_features": "none", "normalize_target": "none"}
    pca, peaks = PCA(2).fit(y), y.max(axis=1)
    expected = pca.inverse_transform(Ridge().fit(X, pca.transform(y)).predict(X))
    assert Prepared(Ridge(), basis=Components(2), **plain).fit(X, y).predict(X) == pytest.approx(expected)
    trees = ExtraTreesRegressor(3, min_samples_leaf=3, random_state=0)
    expected = (
        trees.fit(X, y / peaks[:, None]).predict(X)
        * np.exp(LinearRegression().fit(X, np.log(peaks)).predict(X))[:, None]
    )
    assert Prepared(trees, basis=Peak(LinearRegression()), **plain).fit(X, y).predict(X) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("entry", "y", "apart"),
    [
        ("{}", "stress", True),
        ("{vary: {mismatch: [0]}}", "stress", True),
        ("{basis: null}", "stress", False),
        ("{params: {paired: 0}}", "stress", False),
        ("{}", "-stress", True),
        ("{}", "stress * (fc - 40)", False),
    ],
)
def test_our_vaegan_learns_peaks_apart_where_the_curves_have_them(project, entry, y, apart):
    write_records(project)
    text = START.replace("y: stress", f"y: {y}") + FEATURES + f"models: {{vaegan: {entry}}}"
    assert project.cli("compile", project.spec(text, TABLE)).exit_code == 0
    assert ("Peak(" in (project.folder / "generated/study/train_vaegan.py").read_text()) == apart


def test_curves_of_compression_are_the_mirror_images_of_positive_ones(project):
    write_records(project)
    text = START + FEATURES + "models: {ridge: {basis: {peak: linear}}}\n"
    text += "metrics: [rmse, peak_error, stiffness_error, ultimate_error, coverage, interval_width]"
    up, down = (project.run(text.replace("y: stress", f"y: {y}"), TABLE) for y in ("stress", "-stress"))
    assert down.leaderboard["test"].to_list() == pytest.approx(up.leaderboard["test"].to_list())
    found, mirrored = up.table("curve_points"), down.table("curve_points")
    assert found["extended"].any()
    assert -mirrored["actual", "predicted"].to_numpy() == pytest.approx(
        found["actual", "predicted"].to_numpy()
    )


def test_a_landmark_can_be_the_target_and_is_no_default_feature(project):
    write_records(project)
    text = START.replace("target: curve", "target: curve_peak_y") + "models: {linear: {}}"
    # The peak follows fc closely, and the refusal lists every other default feature.
    with pytest.raises(
        UserError, match=r": `fc` is nearly a copy [^.]*\. To do [^.]*`features: \[ties, noise\]`"
    ):
        project.run(text, TABLE)
    run = project.run(text + "\nfeatures: [fc, ties, noise]", TABLE)
    assert run.leaderboard.filter(metric="r2")["test"].item() > 0.99


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("features: [fc, curve_peak_y]\nmodels: {ridge: {}}", "can be no feature"),
        (FEATURES + "models: {ridge: {basis: {peak: vaegan}}}", "no kind that can predict a peak"),
        (FEATURES + "models: {ridge: {validate: false, search: default}}", "cannot go without"),
        (
            FEATURES + "models: {ridge: {validate: false}}\ncombiners: {average: {of: [ridge]}}",
            "members are validated",
        ),
        (FEATURES + "models: {ridge: {}}\nmetrics: [mape]", "no metric for curve"),
    ],
)
def test_mistakes_are_refused(project, text, cause):
    write_records(project)
    with pytest.raises(specc.UserError, match=cause):
        specc.check(project.spec(START + text, TABLE))
