"""The page that `specc calculator` writes, driven in Chromium, against `specc.predict`."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.tree import DecisionTreeRegressor

import specc
from specc.catalogue.kinds import KINDS
from specc.errors import UserError
from specc.prediction.calculator import stored_calculator
from specc.prediction.calculator.inputs import typical_row
from specc.prose import rounded
from tests.calculator_page import opened, pasted
from tests.conftest import available
from tests.projects import Project, smooth_table

UNEXPORTABLE = set()
"""A new kind must be listed here unless it can be exported."""
SINGLE_PRECISION = {"xgboost", "mlp", "vaegan"}
QUICK = {
    "formula": {"formula": "k * a + ratio", "constants": {"k": 1}, "targets": ["y"]},
    "equation": {"params": {"form": "power_law"}, "features": ["a", "b"]},
    "hist_gradient_boosting": {"params": {"max_iter": 5, "min_samples_leaf": 3}},
    "lightgbm": {"params": {"n_estimators": 5, "min_child_samples": 3}},
    "mlp": {"params": {"hidden": [4], "epochs": 5}},
    "bayesian_net": {"params": {"hidden": [2]}},
    "vaegan": {"params": {"epochs": 1}},
    "auto": {"effort": "fast", "targets": ["y"]},
} | {
    kind: {"params": {"n_estimators": 5}}
    for kind in ("random_forest", "extra_trees", "gradient_boosting", "xgboost", "catboost", "adaboost")
}
# With whole numbers as inputs, most libraries split at a whole number or at a half.
TABLE = smooth_table(48).with_columns(
    (pl.col("a", "b") * 6).round(),
    c=pl.when(pl.int_range(48) % 5 > 0).then((pl.col("c") * 4).round()),
    mode=pl.when(pl.col("a") + pl.col("c") / 2 > 3).then(pl.lit("shear")).otherwise(pl.lit("flexure")),
    n=pl.int_range(48),
)
STUDY = {
    "data": "table.csv",
    "derive": {"ratio": "a / b"},
    "filters": {"stocky": "a < 19"},
    "features": ["a", "b", "c", "ratio", "kind"],
    "split": {"test": 0.2, "folds": 2, "stratify": "none"},
}
CURVE = {"path": "long.csv", "using": ["n"], "x": "u", "y": "v", "grid": {"to": 2, "points": 4}}


def new_rows():
    random, halves = np.random.default_rng(0), np.arange(4, 20, 0.5)
    rows = {"a": halves, "b": random.permutation(halves), "c": random.choice(halves[:16], len(halves))}
    grid = pl.DataFrame(rows | {"kind": random.choice(["round", "square"], len(halves))})
    odd = [
        (None, 9, 6, "round"),
        (9, 9, None, "square"),
        (9, 12, 6, None),
        (12, 9, 8, "oval"),
        (9, 0, 6, "round"),
    ]
    odd = pl.DataFrame(odd, grid.schema, orient="row")
    return pl.concat([grid, odd, TABLE[:6].select(grid.columns)])


ROWS = new_rows()


def entry(kind):
    """Trees get the table's own values, and their own handling of gaps."""
    plain = {"normalizations": "none", "features": {"impute": "none"}} if KINDS[kind].takes_gaps else {}
    return plain | QUICK.get(kind, {})


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("calculator"))
    project.write("table.csv", TABLE)
    points = TABLE.join(pl.DataFrame({"u": [0.0, 1, 2]}), how="cross")
    project.write("long.csv", points.select("n", "u", v=pl.col("y") * pl.col("u").sqrt()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPECC_CACHE", str(project.folder / "cache"))
        yield project


@pytest.fixture(autouse=True)
def own_cache(home):
    """The tests of this file share their fits."""


def run_of(home, name, **spec):
    return specc.run(home.write(f"{name}.yaml", json.dumps(STUDY | spec)), project=home.folder, workers=1)


def installed(kind):
    return not KINDS[kind].extra or available(KINDS[kind].extra)


def only_for_curves(kind):
    return KINDS[kind].tasks == ("curve",)


@pytest.fixture(scope="module")
def catalogue(home):
    """Every kind, for a number and for a class, in one run."""
    kinds = [kind for kind in KINDS if kind not in UNEXPORTABLE and installed(kind)]
    models = {kind: entry(kind) for kind in kinds if not only_for_curves(kind)}
    return run_of(home, "catalogue", target=["y", "mode"], models=models)


@pytest.fixture(scope="module")
def curves(home):
    models = {kind: entry(kind) for kind in KINDS if only_for_curves(kind) and installed(kind)}
    return run_of(home, "curves", target="curve", curve=CURVE, models=models | {"ridge": {}})


@pytest.fixture(scope="module")
def decisions(home):
    models = {
        "rule": {"kind": "formula", "formula": "a + n / 100 > 12"},
        "cautious": {"kind": "linear", "threshold": {"sensitivity": 0.8}},
        "foreign": {"kind": "sklearn.semi_supervised.LabelSpreading"},
    }
    return run_of(home, "decisions", target={"column": "mode", "positive": "shear"}, models=models)


def compare(run, rows, file, tolerance=1e-6, as_file=None, **options):
    """Returns the page's text and its table."""
    options |= {"project": run.warehouse.parent, "workers": 1}
    expected = specc.predict(run, as_file or rows, **options)
    with opened(specc.calculator(run, file, **options)) as page:
        assert page.get_attribute("body", "data-state") == "ready"
        text, found = page.inner_text("body"), pasted(page, rows)
    expected = expected.drop(rows.columns)
    for column in expected:
        if column.dtype.is_float():
            scale = np.nan_to_num(np.nanstd(column.to_numpy()))
            given = found[column.name].cast(pl.Float64)
            np.testing.assert_allclose(given, column, tolerance, tolerance * scale / 10, err_msg=column.name)
        else:
            assert found[column.name].cast(pl.String).to_list() == column.cast(pl.String).to_list()
    return text, found


def test_every_kind_is_exportable_or_declared_not_to_be():
    assert {name for name, kind in KINDS.items() if not kind.exportable} == UNEXPORTABLE


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in UNEXPORTABLE])
def test_the_page_predicts_as_specc_does(kind, request, tmp_path):
    if not installed(kind):
        pytest.skip(f"needs {KINDS[kind].extra}")
    run, rows = request.getfixturevalue("curves" if only_for_curves(kind) else "catalogue"), ROWS
    targets = [view.about["target"] for view in run.by_target() if kind in view.about["models"]]
    if kind in ("decision_tree", "extra_trees"):
        rows = pl.concat([rows, on_thresholds(run.estimator(kind, target="y", workers=1).estimator_)])
    tolerance = 1e-5 if kind in SINGLE_PRECISION else 1e-6
    _, found = compare(run, rows, tmp_path / "page.html", tolerance, model=kind, target=targets)
    inside = found.select(pl.selectors.ends_with("in_domain")).to_series().cast(pl.String)
    assert targets and set(inside) == {"true", "false"}


def on_thresholds(model):
    """Rows with `a` on a fitted threshold, and on the nearest single-precision numbers to either side."""
    assert isinstance(model, DecisionTreeRegressor | ExtraTreesRegressor)
    tree = getattr(model, "estimators_", [model])[0].tree_
    cuts = tree.threshold[(tree.feature == 0) & np.isfinite(tree.threshold)]
    values = np.concatenate([cuts, *(np.nextafter(cuts.astype("f4"), side) for side in (0, 99))])
    assert len(cuts)
    return ROWS[np.arange(len(values)) % 32].with_columns(a=values)


def test_the_winner_is_shown_with_the_score_of_picking_by_validation(catalogue, tmp_path):
    text, _ = compare(catalogue, ROWS, tmp_path / "page.html", 1e-5, level=0.8, target="y")
    board = catalogue.leaderboard.filter(target="y", metric="rmse")
    best, picking = board["model"][0], board.filter(model="selected")["test"].item()
    assert f"{best} is the best of" in text and "picking the best by validation" in text
    assert f"{picking:.3g}"[:4] in text and catalogue.run_id in text


def test_a_formula_stands_beside_the_model_and_adds_its_inputs(decisions, tmp_path):
    rows = ROWS.with_columns(n=pl.lit(60.0))
    text, found = compare(decisions, rows, tmp_path / "page.html", model="cautious")
    called = [None if a is None else "shear" if a + 0.6 > 12 else "flexure" for a in rows["a"]]
    assert found["formula_rule"].to_list() == called and "a + n / 100 > 12" in text
    board = decisions.leaderboard.filter(model="cautious")
    assert "for a sensitivity of 0.8" in text
    for metric in ("sensitivity", "specificity"):
        assert f"{metric} {rounded(board.filter(metric=metric)['test'].item())}" in text


def test_cells_and_filters_are_read_as_predict_reads_them(project, tmp_path):
    table = TABLE.with_columns(share=pl.format("{}%", pl.col("n") * 2), year=pl.col("n") + 1990)
    project.write("table.csv", table)
    run = run_of(
        project,
        "shares",
        data={
            "path": "table.csv",
            "columns": {"share": {"unit": "%"}, "b": {"unit": "%"}, "a": {"fill_down": True}},
        },
        filters={"recent": "year >= 1992", "stocky": "a < 19"},
        target="y",
        features=["a", "b", "share"],
        models={"ridge": {}},
    )
    cells = {
        "share": ["50%", "7 %", "0", "−2.5%", "NA"],
        "a": ["+9e0", None, "20", "12.50", ".5"],
        "b": ["9", "9.", "n/a", "9", "-"],
        "year": ["2000", "1991", "1991", None, "1992"],
    }
    rows = pl.DataFrame(cells)
    text, found = compare(run, rows, tmp_path / "page.html", as_file=project.write("new.csv", rows))
    assert found["share"].to_list() == [0.5, 0.07, 0, -0.025, None] and "recent" in found["reason"][1]
    assert "b (%)" in text and "share (%)" not in text
    with opened(tmp_path / "page.html") as page:
        reasons = pasted(page, "a,b,share\n9,9%,5%\n9,9,5\n")["reason"]
    assert "Leave out the %" in reasons[0] and "Write all alike" in reasons[1]


def test_a_model_that_does_not_beat_the_baseline_says_so(project, tmp_path):
    project.write("table.csv", TABLE)
    models = {
        "baseline": {},
        "wild": {"kind": "formula", "formula": "100 * a"},
        "mended": {"kind": "ridge", "corrects": {"model": "wild", "by": "difference"}},
    }
    run = run_of(project, "poor", target="y", models=models)
    text, _ = compare(run, ROWS[:3].select("a"), tmp_path / "page.html", model="wild")
    baseline = run.leaderboard.filter(model="baseline", metric="rmse")["test"].item()
    assert "did not beat the baseline" in text and f"against rmse {rounded(baseline)}" in text.lower()
    assert f"{run.table('splits').filter(part='test').height} held-out rows in 1 split." in text
    text, _ = compare(run, ROWS[:3], tmp_path / "page.html", model="mended")
    assert "adds to the result of the formula 100 * a" in text


def test_text_truth_values_codes_and_dates_pass_the_self_check(project):
    """A new category in a function of text is the one row that the page refuses and `predict` does not."""
    table = TABLE.with_columns(braced=pl.col("b") > 12, grade=pl.col("n") % 3, day=pl.col("n").cast(pl.Date))
    run = project.run(
        """
        derive: {letters: length(kind)}
        filters: {early: n < 46}
        features: {columns: [a, letters, braced, grade, day], categorical: [grade]}
        split: {test: 0.2, folds: 2}
        models: {ridge: {}}
        """,
        table,
    )
    rows = table[:5].select("a", "kind", "braced", "grade", "day")
    expected = specc.predict(run, rows, project=project.folder, workers=1)
    with opened(specc.calculator(run, project=project.folder, workers=1)) as page:
        found = pasted(page, rows.with_columns(pl.col("braced").cast(pl.String).str.to_uppercase()))
        assert found["day"].to_list() == rows["day"].cast(pl.String).to_list()
        assert "Tested 1970-01-01 to 1970-02-15" in page.inner_text("#fields")
        for day in ("12", "1970-02-30", "03/01/1970"):
            assert "Write a date" in pasted(page, rows.with_columns(day=pl.lit(day)))["reason"][0]
        assert "only of rows with n < 46" in page.inner_text("#facts")
    np.testing.assert_allclose(found["predicted", "lower"], expected["predicted", "lower"], 1e-6)


def test_the_command_gives_the_same_bytes_twice_and_says_what_the_page_holds(home, catalogue, monkeypatch):
    first = home.cli("calculator", "catalogue", "--model", "knn", "--target", "y", "--workers", 1)
    page = home.folder / "reports/catalogue-calculator.html"
    assert f"({page.stat().st_size / 1e6:.2f} MB)" in first.stdout
    assert "holds training data" in first.stderr and "neighbour" in first.stderr
    monkeypatch.setenv("SPECC_CACHE", str(home.folder / "cold"))
    home.cli("calculator", "catalogue", "--model", "knn", "--target", "y", "--workers", 1, "-o", "again.html")
    assert (home.folder / "again.html").read_bytes() == page.read_bytes()


def test_a_model_that_cannot_be_exported_is_refused_with_those_that_can(home, decisions):
    result = home.cli("calculator", "decisions", "--model", "foreign", "--workers", 1, "-o", "refused.html")
    assert result.exit_code and not (home.folder / "refused.html").exists()
    assert "`foreign` cannot be put on a page: it uses the class LabelSpreading" in result.stderr
    able = result.stderr.partition("These can")[2]
    assert "`rule`" in able and "`cautious`" in able and "`foreign`" not in able


def test_the_best_model_is_not_swapped_for_one_that_fits(home, curves, monkeypatch):
    monkeypatch.setattr(stored_calculator, "MOST_BYTES", 10)
    best = curves.leaderboard["model"][0]
    with pytest.raises(UserError, match=f"`{best}` cannot be put on a page: it would take about .* No other"):
        specc.calculator(curves, project=home.folder, workers=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "page.pdf"}, "must end in .html"),
        ({"level": 90}, "between 0 and 1"),
        ({"model": "rul"}, "`rule`"),
    ],
)
def test_a_mistake_is_named(home, decisions, options, message):
    with pytest.raises(UserError, match=message):
        specc.calculator(decisions, project=home.folder, workers=1, **options)


def test_the_start_is_a_tested_row_even_if_the_medians_are_none():
    frame = pl.DataFrame(
        {
            "a": [1, 2, 3, 4, 5],
            "b": [5, 1, 4, 3, 2],
            "side": [1, None, None, None, None],
            "kind": list("xyxyy"),
        }
    )
    assert typical_row(frame, frame.columns, ()) == 3
