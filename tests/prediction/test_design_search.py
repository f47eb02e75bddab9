import runpy
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest

import specc
from specc.data.source import Source
from specc.errors import UserError
from specc.prediction.designs.answer import answer
from specc.prediction.designs.appraisal import Appraiser
from specc.prediction.designs.space import Space
from specc.prediction.final_model import train_final
from specc.prediction.new_rows import new_rows
from specc.program.designs import Between, Design, Total, Values, Whole
from specc.program.folder import program_in
from tests.projects import ROOT, Project, smooth_table

TEXTBOOK = runpy.run_path(str(ROOT / "benchmarks" / "textbook_designs.py"))
STUDY = """
derive: {cost: 3 * a + b, net: a * b}
filters: {modest: y < 12, narrow: b < 2.9}
target: [y, grade]
features: [a, b, kind]
split: {test: 0.2, folds: 3}
models: {tree: {kind: decision_tree}, line: {kind: ridge, targets: [y]}}
"""
TABLE = smooth_table().with_columns(
    grade=pl.when(pl.col("b") > 2).then(pl.lit("high")).otherwise(pl.lit("low"))
)
GRID = {"a": Values([1.25, 1.5, 2, 2.5, 9]), "b": Whole(1, 3), "kind": None}


@pytest.fixture(scope="module")
def finals(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("designs"))
    specc.compile(project.spec(STUDY, TABLE), project=project.folder)
    with program_in(project.folder / "generated" / "study") as program:
        models = {"y": "line", "grade": "tree"}
        return {
            target: train_final(program.study, program.models, models[target], target) for target in models
        }


@pytest.mark.parametrize("name", ["pressure vessel", "tension spring", "Binh and Korn"])
def test_textbook_answers_are_found(name, tmp_path):
    problem = TEXTBOOK["PROBLEMS"][name]
    found = answer(*TEXTBOOK["question"](problem, tmp_path)).frame
    assert -1e-5 < TEXTBOOK["shortfall"](problem, found) < (0.01 if np.ndim(problem.known) else 0.005)
    assert all(found[name].equals(found[name].round(7)) for name in problem.vary)
    assert found.unique().height == found.height > 1


@pytest.mark.parametrize("digits", [None, 2])
def test_totals_hold_with_parts_of_every_kind(digits):
    vary = {
        "a": Between(5, 60),
        "b": Between(0, 9),
        "c": Whole(10, 40),
        "d": Values([2.5, 5, 10]),
        "e": Between(0, 90),
    }
    totals = [Total(["a", "b", "c", "d", "f"], 70), Total(["a", "e"], 80)]
    space = Space.of(Design(vary=vary, fixed={"f": 4}, totals=totals, goals={}), pl.DataFrame())
    drawn = (space.rounded(digits) if digits else space).draw(200, np.random.default_rng(0))
    assert np.allclose(drawn.select("a", "b", "c", "d", "f").sum_horizontal(), 70, rtol=1e-10)
    assert np.allclose(drawn["a"] + drawn["e"], 80, rtol=1e-10)
    assert drawn["a"].is_between(5, 60).all() and drawn["b"].is_between(0, 9).all()
    assert drawn["c"].dtype == pl.Int64 and set(drawn["d"]) == {2.5, 5, 10}


def test_a_mixture_of_whole_numbers_adds_up():
    design = Design(vary=dict.fromkeys("abcd", Whole(0, 60)), totals=[Total([*"abcd"], 100)], goals={})
    drawn = Space.of(design, pl.DataFrame()).draw(200, np.random.default_rng(0))
    assert set(drawn.sum_horizontal()) == {100} and drawn.unique().height > 190


@pytest.mark.parametrize(
    ("condition", "nearer_to_farther"),
    [
        ("a BETWEEN 1.99 AND 2.01", [2, 2.1, 1.5, 3]),
        ("NOT (a > 1 AND a < 3)", [1, 2.9, 1.3, 2]),
        ("a NOT BETWEEN 1 AND 3", [0.9, 1, 2.8, 2]),
        ("kind = 'round' AND 2 * a = 3", [1.5, 1.6, 1, 3]),
        ("kind IN ('square') OR a >= 2.5", [2.5, 2.49, 2.4, 2.3]),
    ],
)
def test_a_violation_grows_with_the_distance(finals, condition, nearer_to_farther):
    design = Design(vary=dict.fromkeys(GRID), where={"it": condition}, goals={"cost": "minimize"})
    rows = pl.DataFrame({"a": nearer_to_farther, "b": 2.0, "kind": "round"}, strict=False)
    violation = Appraiser(design, finals).appraise(rows).violations["it"]
    assert violation[0] == 0 and (np.diff(violation) > 0).all()


def test_the_search_sees_the_numbers_of_predict(finals):
    design = Design(vary=GRID, where={"sure": "grade_score_low > 0.5"}, goals={"y_lower": "maximize"})
    appraiser = Appraiser(design, finals)
    light, complete = (appraiser.appraise(appraiser.space.every(), whole) for whole in (False, True))
    assert light.frame.equals(complete.frame.select(light.frame.columns))
    inside = (light.violations["in domain"] == 0) & (light.frame["b"] < 2.9).to_numpy()
    assert inside.tolist() == complete.frame["in_domain"].to_list() and 0 < inside.mean() < 1


def test_a_small_space_gives_its_true_best_within_the_filters(finals):
    found = answer(Design(vary=GRID, goals={"y": "maximize"}, extrapolate=True), finals)
    rows = pl.DataFrame(
        list(product(GRID["a"].values, [1, 2], ["round", "square"])), list(GRID), orient="row"
    )
    predicted = finals["y"].fitted.predict(rows)
    assert np.allclose(found.frame["y"], np.sort(predicted[predicted < 12])[::-1][:5])


def test_candidates_are_chosen_among_and_shown_with_their_nearest_rows(finals):
    tested = finals["y"].loaded.table
    rows = tested.frame.select("a", "b", "kind").with_columns(
        price=pl.col("a") + 1, name="M" + tested.row_ids
    )
    rows.write_csv(finals["y"].loaded.study.base / "mixes.csv")
    found = answer(Design(candidates=Source(path="mixes.csv"), goals={"price": "minimize"}), finals)
    cheapest = rows["a"].arg_sort()[:5]
    assert found.frame.select("candidate", "a").rows() == rows.select("name", "a")[cheapest].rows()
    assert (
        found.nearest.filter(rank=1, distance=0)["row_id"].to_list()
        == tested.row_ids.gather(cheapest).to_list()
    )
    [message] = (note.message for note in found.notes if note.kind == "design_tested")
    assert f"row {tested.row_ids[cheapest[0]]}: `y` = {tested.frame['y'][cheapest[0]]:.5g}" in message


def test_a_search_stays_in_domain_and_is_seeded(finals):
    design = Design(
        vary={"a": Between(-5, 10), "b": Between(-5, 10), "kind": None},
        totals=[Total(["a", "b"], 4)],
        goals={"y": 9.0},
    )
    found = answer(design, finals).frame
    assert found["in_domain"].all() and np.allclose(found["a"] + found["b"], 4)
    assert found["y"][0] == pytest.approx(9, abs=0.01)
    assert answer(design, finals).frame.equals(found)


def test_the_fewest_conditions_that_conflict_are_named(finals):
    where = {"harmless": "b < 2.5", "cheap": "cost <= 6", "thick": "a >= 2"}
    design = Design(vary=GRID, where=where, goals={"y": "maximize"}, extrapolate=True)
    found = answer(design, finals)
    [message] = (note.message for note in found.notes)
    assert found.frame.is_empty() and "harmless" not in message
    assert "`cheap` that keeps the rest has `cost` = 7." in message
    assert "`thick` that keeps the rest has `a` = 1.5." in message


def test_a_search_says_how_near_it_came(finals):
    design = Design(vary={"a": None}, fixed={"b": 2, "kind": "round"}, goals={"cost": "minimize"})
    [note] = answer(replace(design, where={"cheap": "cost < 4"}), finals).notes
    assert (
        f"The nearest has `cost` = {3 * finals['y'].loaded.table.frame['a'].min() + 2:.5g}." in note.message
    )


def test_a_derived_column_keeps_its_sign_and_is_noted_beyond_its_range(finals):
    design = Design(
        vary={"a": Values([-1, 1.5, 2.5])}, fixed={"b": 2, "kind": "round"}, goals={"net": "minimize"}
    )
    assert finals["y"].loaded.table.frame["net"].min() > 0
    appraiser = Appraiser(design, finals)
    violation = appraiser.appraise(appraiser.space.every()).violations["sign of net"]
    assert (violation > 0).tolist() == [True, False, False]
    notes = {note.kind: note.message for note in answer(replace(design, extrapolate=True), finals).notes}
    assert "Design 1 has `net` = -2," in notes["design_beyond_tested"] and "design_remote" in notes


@pytest.mark.parametrize("suggest", [None, 1])
def test_candidates_that_are_left_out_are_named(finals, suggest):
    text = "name,a,b,kind\nfine,2,2,round\nblank,,2,round\nhuge,80,2,round\nwide,2,2.6,round\n"
    (finals["y"].loaded.study.base / "few.csv").write_text(text)
    design = Design(
        candidates=Source(path="few.csv"), where={"slim": "b < 2.5"}, goals={"y": "maximize"}, suggest=suggest
    )
    [message] = (note.message for note in answer(design, finals).notes if note.kind == "candidates_left_out")
    assert "3 of 4" in message and "1 failing `slim` (`wide`)" in message
    assert "`a` is missing (`blank`)" in message and "(`huge`)" in message and "fine" not in message


def test_the_best_designs_lie_apart(finals):
    design = Design(
        vary={"a": Between(1.2, 2.8)}, fixed={"b": 2, "kind": "round"}, goals={"cost": "minimize"}
    )
    assert np.diff(answer(design, finals).frame["a"]).min() > 1.6 / 4


def test_new_rows_may_have_the_names_that_sql_gives(finals):
    loaded = finals["y"].loaded
    table = replace(loaded.table, frame=loaded.table.frame.with_columns(A=1.0))
    loaded = replace(loaded, table=table, shared=None)
    assert new_rows(loaded, ["a", "A"], pl.DataFrame({"a": 1.0, "A_2": 2.0})).table.frame["A"][0] == 2


def test_a_parameter_beside_the_kind_is_sent_to_params(tmp_path):
    spec = Project(tmp_path).spec("target: y\nmodels: {extra_trees: {n_estimators: 5}}", TABLE)
    with pytest.raises(UserError, match="goes under `params`"):
        specc.compile(spec, project=tmp_path)
