from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import norm, t

import specc
from specc.data.source import Source
from specc.prediction.designs.answer import answer
from specc.prediction.final_model import train_final
from specc.program.designs import Between, Design, Total, Values, Whole
from specc.program.folder import program_in
from tests.projects import Project

STUDY = """
derive: {cost: 2 * a + b}
filters: {sound: NOT cracked}
target: [y, grade]
features: [a, b]
split: {test: 0.2, folds: 3}
models: {baseline: {}, line: {kind: ridge, targets: [y]}}
"""
A, B = np.random.default_rng(0).uniform(0, 10, (2, 24)).round(1)
A[:3], B[:3] = [2, 2, 8], [2, 8, 8]
SQUARE = Design(vary={"a": Between(0, 10), "b": Between(0, 10)}, goals={"y": "maximize"}, suggest=3)
GRID = replace(SQUARE, vary={"a": Whole(0, 10), "b": Whole(0, 10)}, extrapolate=True)


def simulated(a, b):
    """Its peak is 50, at (7, 3)."""
    return 50 - (a - 7) ** 2 / 2 - (b - 3) ** 2 / 2


def finals_of(folder, a, b, waiting=(), cracked=(), model="baseline", y=simulated):
    table = pl.DataFrame({"a": a, "b": b, "y": y(a, b), "cracked": False})
    table = table.with_columns(grade=pl.Series(np.where(b > np.median(b), "high", "low")))
    others = [{"a": a, "b": b, "cracked": False} for a, b in waiting]
    others += [{"a": a, "b": b, "y": 1.0, "cracked": True} for a, b in cracked]
    table = pl.concat([table, *(pl.DataFrame([row]) for row in others)], how="diagonal_relaxed")
    specc.compile(Project(folder).spec(STUDY, table), project=folder)
    with program_in(folder / "generated" / "study") as program:
        models = {"y": model, "grade": "baseline"}
        return {name: train_final(program.study, program.models, models[name], name) for name in models}


@pytest.fixture(scope="module")
def finals(tmp_path_factory):
    return finals_of(tmp_path_factory.mktemp("suggestions"), A, B)


def test_a_baseline_still_leads_to_the_peak_with_a_batch_that_is_spread_and_seeded(finals):
    found = answer(SQUARE, finals).frame
    assert found["y"].n_unique() == 1 and found["y_uncertainty"].n_unique() == 3
    assert simulated(found["a"][0], found["b"][0]) > 49.5
    assert pdist(found["a", "b"].to_numpy()).min() >= 1.5 - 1e-9
    assert found["a"].equals(found["a"].round(1)) and found["in_domain"].all()
    assert found.equals(answer(SQUARE, finals, threads=2).frame)


def test_the_reasons_follow_the_t_distribution(tmp_path):
    finals = finals_of(tmp_path, A[:12], B[:12], model="line")
    one = replace(GRID, vary={"a": Values([2, 9]), "b": Values([2])}, suggest=1)

    def reason(name, **changes):
        return answer(replace(one, **changes), finals).frame[name].item()

    # The chance of one limit gives the mean, and so the chance of another.
    spread, shape = reason("y_uncertainty"), t(5, scale=0.6**0.5)
    mean = 44 + spread * shape.ppf(reason("chance_of_conditions", where={"it": "y > 44"}))
    band = f"y BETWEEN {mean - spread} AND {mean + 2 * spread}"
    assert reason("chance_of_conditions", where={"it": band}) == pytest.approx(
        shape.cdf(2) - shape.cdf(-1), abs=0.03
    )
    # Improvements on the tested row (2, 2), upward and downward, differ by the gap between the means.
    up, down = (reason("expected_improvement", goals={"y": way}) for way in ("maximize", "minimize"))
    z = (up - down) / spread
    assert up == pytest.approx(spread * shape.expect(lambda x: x + z, lb=-z), rel=0.03)
    assert reason("improves_on") == pytest.approx(simulated(2, 2), abs=3)
    assert mean - (up - down) == pytest.approx(simulated(2, 2), abs=3)


def test_the_chance_is_that_of_one_test_with_its_scatter(tmp_path):
    random = np.random.default_rng(1)
    a, b = random.uniform(0, 10, (2, 200))
    finals = finals_of(tmp_path, a, b, model="line", y=lambda a, _: 3 * a + random.normal(0, 2, len(a)))
    design = replace(GRID, vary={"a": Values([5]), "b": Values([5])}, where={"it": "y <= 17"})
    found = answer(design, finals)
    assert found.frame["y_uncertainty"].item() == pytest.approx(2, rel=0.2)
    assert found.frame["chance_of_conditions"].item() == pytest.approx(norm.cdf(1), abs=0.07)
    assert found.frame["improves_on"].item() == pytest.approx(15, abs=1)
    assert "over the best of 1 tested row" in found.notes[1].message


def test_conditions_on_inputs_and_totals_hold_exactly(finals):
    design = replace(SQUARE, totals=[Total(["a", "b"], 11)], where={"cheap": "cost <= 16"})
    found = answer(design, finals).frame
    assert found.height == 3 and np.allclose(found["a"] + found["b"], 11) and (found["cost"] <= 16).all()
    assert found["a"][0] > 4.5


def test_a_predicted_limit_holds_back_a_goal_that_needs_no_model(finals):
    design = replace(GRID, where={"strong": "y >= 42"}, goals={"cost": "minimize"}, suggest=1)
    found = answer(design, finals).frame.row(0, named=True)
    assert 38 < simulated(found["a"], found["b"]) < 47 and found["cost"] < 12
    assert 0 < found["chance_of_conditions"] <= 1


def test_several_goals_spread_along_the_front(finals):
    found = answer(replace(GRID, goals={"y": "maximize", "cost": "minimize"}, suggest=4), finals).frame
    assert (found["b"] <= 4).all() and np.ptp(found["a"].to_numpy()) >= 3


def test_a_goal_to_come_near(finals):
    design = replace(SQUARE, vary={"a": Between(0, 7)}, fixed={"b": 3}, goals={"y": 40.0}, suggest=1)
    assert simulated(answer(design, finals).frame["a"].item(), 3) == pytest.approx(40, abs=3)


def test_classes_serve_as_goals_and_conditions(finals):
    high = answer(replace(GRID, goals={"grade_score_high": "maximize"}), finals).frame
    assert (high["b"] > np.median(B)).all()
    design = replace(GRID, where={"it": "grade = 'low'"}, goals={"cost": "minimize"})
    assert 0.5 < answer(design, finals).frame["chance_of_conditions"][0] < 1


def test_no_row_of_the_file_is_repeated_and_a_cast_one_keeps_others_away(finals, tmp_path):
    first = answer(GRID, finals).frame["a", "b"].row(0)
    again = finals_of(tmp_path, A, B, waiting=[first], cracked=[(2, 5)])
    assert np.linalg.norm(answer(GRID, again).frame["a", "b"].to_numpy() - first, axis=1).min() > 1.5
    assert "1 row without a result" in " ".join(note.message for note in answer(GRID, again).notes)
    few = replace(GRID, vary={"a": Values([2]), "b": Values([2, 5, 6, 8])})
    found = answer(few, again)
    assert found.frame["a", "b"].rows() == [(2, 6)] and found.notes[-1].kind == "few_designs"
    found = answer(replace(few, where={"it": "b <> 6"}), again)
    assert found.frame.is_empty() and "already in the study's file" in found.notes[-1].message


def test_candidates_may_bring_a_price(finals, tmp_path):
    rows = pl.DataFrame({"a": [2, 7, 7, 1], "b": [2, 3, 2, 9], "price": [1, 9, 2, 1]})
    rows.write_csv(tmp_path / "offers.csv")
    design = replace(GRID, vary={}, candidates=Source(path=str(tmp_path / "offers.csv")))
    found = answer(replace(design, where={"it": "price < 5"}), finals).frame
    assert found["a", "b"].rows() == [(7, 2), (1, 9)]


def test_the_user_is_told_when_the_domain_holds_suggestions_back(tmp_path):
    finals = finals_of(tmp_path, A / 10, B, model="line")
    held = answer(replace(GRID, extrapolate=False), finals)
    assert held.frame["in_domain"].all() and "`a` is outside" in held.notes[-1].message
    assert answer(GRID, finals).frame["a"][0] > held.frame["a"].max()


def test_conditions_without_a_chance_are_named(finals):
    found = answer(replace(GRID, where={"absurd": "y > 900", "cheap": "cost < 20"}), finals)
    assert found.frame.is_empty() and "`absurd`" in found.notes[-1].message
    assert "cheap" not in found.notes[-1].message
