import numpy as np
import polars as pl
import pytest
from scipy import stats

import specc
from specc.reporting.figures.source import FigureSource
from specc.reporting.safety import safety_figure, safety_rows, safety_sentences
from specc.study.analyses.safety import scatter_of

# EN 1990's tables for an unknown variation, as the Python package pamd_eurocodes transcribes them.
TABLE_D1 = {3: 3.37, 4: 2.63, 5: 2.33, 6: 2.18, 8: 2.00, 10: 1.92, 20: 1.76, 30: 1.73, 10_000: 1.64}
TABLE_D2 = {4: 11.40, 5: 7.85, 6: 6.36, 8: 5.07, 10: 4.51, 20: 3.64, 30: 3.44}
DESIGN_SHARE = stats.norm.cdf(-0.8 * 3.8)
SIZES = {
    "30 single rows": [1] * 30,
    "4 groups of 20": [20] * 4,
    "5 groups of 1 to 200": [200, 20, 5, 2, 1],
    "40 groups of 8": [8] * 40,
    "40 groups of 1 to 150": [150, 60, 30] + [5] * 12 + [1] * 25,
}
MODEL = "models: {code: {kind: formula, formula: x}}\n"


def independent(n):
    return scatter_of(np.random.default_rng(0).normal(size=n), np.arange(n), np.arange(n))


def specimens(rows=60):
    random = np.random.default_rng(1)
    x = random.lognormal(3, 1, rows)
    return pl.DataFrame({"x": x, "y": x * random.lognormal(0.1, 0.2, rows)})


def stored(project):
    return dict(project.sql("SELECT statistic, value FROM latest.diagnostics").iter_rows())


def notes(project):
    return " ".join(project.sql("SELECT message FROM latest.notes WHERE kind = 'safety'")["message"])


def test_independent_rows_give_the_factors_of_tables_d1_and_d2():
    assert {n: independent(n).k(0.05) for n in TABLE_D1} == pytest.approx(TABLE_D1, rel=0.01)
    # Table D2 rounds the probability to 0.1%, except in its last column.
    assert {n: independent(n).k(0.001) for n in TABLE_D2} == pytest.approx(TABLE_D2, rel=0.01)
    assert {n: independent(n).k(DESIGN_SHARE) for n in TABLE_D2} == pytest.approx(TABLE_D2, rel=0.055)
    assert independent(10_000).k(DESIGN_SHARE) == pytest.approx(3.04, abs=0.005)


@pytest.mark.parametrize("between", [0, 0.3, 0.8])
@pytest.mark.parametrize("layout", SIZES)
def test_the_factors_leave_their_share_of_fresh_rows_unsafe(layout, between):
    random, sizes = np.random.default_rng(0), SIZES[layout]
    groups = np.repeat(np.arange(len(sizes)), sizes)
    rows, factors = np.arange(len(groups)), []
    for _ in range(1000):
        shared, own = random.normal(size=len(sizes))[groups], random.normal(size=len(rows))
        errors = 0.1 + 0.2 * (between**0.5 * shared + (1 - between) ** 0.5 * own)
        found = [scatter_of(errors, rows, known) for known in (groups, rows)]
        factors.append([found[0].factor(0.05), found[0].factor(DESIGN_SHARE), found[1].factor(0.05)])
    characteristic, design, ungrouped = stats.lognorm(0.2, scale=np.exp(0.1)).cdf(factors).mean(axis=0)
    print(f"\n{layout}, {between:.0%}: {characteristic:.1%}, {design:.2%}, {ungrouped:.1%}")
    assert 0.03 < characteristic < 0.06
    assert design < 0.0025


def test_repeats_add_no_rows_and_hide_no_scatter():
    errors, rows = np.random.default_rng(0).normal(size=20), np.arange(20)
    once = scatter_of(errors, rows, rows // 4)
    again = np.r_[rows, rows[:7], rows[:3]]
    assert scatter_of(errors[again], again, again // 4) == pytest.approx(once)
    twice = np.r_[rows, rows]
    unsteady = scatter_of(np.r_[errors + 0.5, errors - 0.5], twice, twice)
    assert unsteady == pytest.approx((errors.mean(), np.sqrt(errors.var(ddof=1) + 0.25), 20, 19))


def test_copies_within_a_group_count_as_one_row():
    errors, groups = np.random.default_rng(0).normal(size=6), np.repeat(np.arange(6), [9, 1, 2, 30, 4, 4])
    found = scatter_of(errors[groups], np.arange(len(groups)), groups)
    assert found == pytest.approx((errors.mean(), errors.std(ddof=1), 6, 5))


def test_a_study_stores_the_closed_form_and_reports_it(project):
    table = specimens()
    options = "analyses: {safety: {fractile: 0.1, beta: 3, alpha: 0.7}}"
    run = project.run("features: [x]\nsplit: {test: {folds: 3, repeats: 2}}\n" + MODEL + options, table)
    x, y = table["x"].to_numpy(), table["y"].to_numpy()
    logs, found = np.log(y / x), stored(project)
    new_row = stats.t(59, logs.mean(), logs.std(ddof=1) * np.sqrt(1 + 1 / 60))
    characteristic, design = np.exp(new_row.ppf([0.1, stats.norm.cdf(-2.1)]))
    expected = {
        "n": 60,
        "mean": np.mean(y / x),
        "b": np.linalg.lstsq(x[:, None], y)[0][0],
        "cov": np.sqrt(np.exp(logs.var(ddof=1)) - 1),
        "characteristic": characteristic,
        "design": design,
        "partial_factor": characteristic / design,
        "characteristic_unsafe": np.mean(y < characteristic * x),
        "design_unsafe": np.mean(y < design * x),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert "model's uncertainty only" in notes(project)
    source = FigureSource(run)
    assert safety_rows(source)[0]["design factor"] == pytest.approx(design)
    said = " ".join(safety_sentences(source))
    assert "10% fractile, and a design factor for the reliability index 3 " in said
    (exhibit,) = safety_figure(source)
    marked = [line.get_ydata()[0] for line in exhibit.draw().axes[0].lines[1:]]
    assert marked == pytest.approx([characteristic, design])


@pytest.mark.parametrize(("column", "said"), [("y", "the target is"), ("x", "`code`: its prediction is")])
def test_a_value_that_is_not_positive_gives_a_note_and_no_factor(project, column, said):
    table = specimens()
    table[4, column] = 0.0
    project.run("features: [x]\nsplit: {test: {folds: 2}}\n" + MODEL + "analyses: {safety: }", table)
    assert f"{said} not above 0 in 1 test row" in notes(project)
    found = stored(project)
    assert (found["n"], found["characteristic"], found["design_unsafe"]) == (60, None, None)


def test_three_groups_give_no_design_factor(project):
    spec = "features: [x]\nsplit: {group: lab, test: {where: lab < 3}, folds: 2}\n"
    project.run(spec + MODEL + "analyses: {safety: }", specimens().with_columns(lab=pl.int_range(60) % 6))
    found = stored(project)
    assert (found["groups"], found["design"], found["partial_factor"]) == (3, None, None)
    assert 0 < found["characteristic"] < 1
    assert "no design factor: that takes 4 test groups, and the study has 3" in notes(project)


def test_a_heavy_lower_tail_gets_a_note(project):
    table = specimens(200).with_columns(y=pl.when(pl.int_range(200) < 4).then(pl.col("x") / 4).otherwise("y"))
    project.run("features: [x]\nsplit: {test: {folds: 2}}\n" + MODEL + "analyses: {safety: }", table)
    assert "leaves 4 of 200 test rows unsafe" in notes(project)


@pytest.mark.parametrize("option", ["fractile: 5", "beta: -1", "alpha: true"])
def test_a_bad_option_is_refused_at_its_line(project, option):
    with pytest.raises(specc.UserError, match=r"study.yaml:1:\d+: .*is a number from"):
        project.run(f"analyses: {{safety: {{{option}}}}}\n{MODEL}", specimens())
