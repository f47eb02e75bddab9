import itertools

import numpy as np
import polars as pl
import pytest

import specc
from specc.api.build import build, generated
from specc.errors import UserError
from specc.spec.loader import load
from specc.splits.twins import near_twins
from specc.study.setup import set_up
from tests.projects import ROOT

FEATURES = list("abcde")


def simulated(rows=120, seed=0):
    X = np.random.default_rng(seed).uniform(1, 3, (rows, 5))
    return pl.from_numpy(X, FEATURES).with_columns(
        y=X @ [3, 2, 1, 1, 1], rig=pl.format("L{}", pl.int_range(rows) // 10), year=pl.int_range(rows) // 10
    )


def with_twins(table, pairs, factor=1.003):
    """In each pair, the second row takes the first one's values, a little changed."""
    values = table.select(*FEATURES, "y").to_numpy().copy()
    for first, second in pairs:
        values[second] = values[first] * factor
    return table.with_columns(pl.from_numpy(values, [*FEATURES, "y"]))


def set_up_from(project, path):
    loaded = load(path)
    with generated(loaded, build(loaded, project.folder)) as program:
        return set_up(program.study, program.models)


def spec(project, table, split):
    return project.spec(f"models: {{ridge: }}\nfeatures: [a, b, c, d, e]\nsplit: {split}", table)


def setup_of(project, table, split):
    return set_up_from(project, spec(project, table, split))


def kinds(setup):
    return {note.kind for note in setup.notes}


def sets_of(table, features=FEATURES):
    twins = near_twins([table[name] for name in features], table["y"])
    return {tuple(np.flatnonzero(twins == first)) for first in twins[twins != np.arange(len(twins))]}


def test_a_single_pair_is_one_group_unless_groups_are_turned_off(project):
    table = with_twins(simulated(), [(3, 77)])
    setup = setup_of(project, table, "{}")
    assert np.flatnonzero(setup.groups.codes == 3).tolist() == [3, 77]
    assert len(set(setup.groups.codes)) == 119 and "twins_joined" in kinds(setup)
    assert len(set(setup_of(project, table, "{group: none}").groups.codes)) == 120


@pytest.mark.parametrize("factor", [1, 1.003])
def test_declared_groups_that_share_twins_merge_and_the_run_verifies(project, factor):
    table = with_twins(simulated(), [(3, 77), (78, 95)], factor)
    run = specc.run(spec(project, table, "{group: rig}"), project=project.folder, workers=1)
    rows = project.sql("FROM splits JOIN dataset('study') USING (row_id)")
    merged = rows.filter(pl.col("rig").is_in(["L0", "L7", "L9"]))
    assert set(merged["group_id"]) == {"L0 + L7 + L9"} and rows["group_id"].n_unique() == 10
    assert merged.select("split", "part", "fold").n_unique() == 5
    assert "twins_joined" in run.table("notes")["kind"]
    assert project.cli("verify", "study", "--leakage", "--workers", 1).exit_code == 0


@pytest.mark.parametrize("group", ["", ", group: rig"])
@pytest.mark.parametrize(
    "test", ["{where: year >= 9}", "{column: year}", "0.25, order: year", "{folds: 2}, order: year"]
)
def test_twins_of_fixed_test_rows_do_not_train_and_the_test_rows_stay(project, test, group):
    split = f"{{test: {test}, folds: 2{group}}}"
    plain = setup_of(project, simulated(), split)
    setup = setup_of(project, with_twins(simulated(), [(3, 115)]), split)
    for part, before in zip(setup.splits, plain.splits, strict=True):
        twin = {3: 115, 115: 3}
        assert part.test.tolist() == before.test.tolist()
        assert set(part.train) == set(before.train) - {twin.get(row) for row in part.test}
        assert not set(setup.groups.codes[part.train]) & set(setup.groups.codes[part.test])
    note = next(note for note in setup.notes if note.kind == "twins_left_out")
    assert f"row_id {setup.table.row_ids[3]}" in note.message


def test_a_run_that_leaves_twins_out_verifies(project):
    path = spec(project, with_twins(simulated(), [(3, 115)]), "{test: {where: year >= 9}, group: rig}")
    assert len(specc.run(path, project=project.folder, workers=1).table("splits")) == 119
    assert project.cli("verify", "study", "--leakage", "--workers", 1).exit_code == 0


def test_groups_that_would_all_merge_stay_apart_and_no_twin_trains(project):
    pairs = [(row, row + 5) for row in range(7, 110, 10)]
    setup = setup_of(project, with_twins(simulated(), pairs), "{group: rig}")
    assert len(set(setup.groups.codes)) == 12 and {"twins_apart", "twins_left_out"} <= kinds(setup)
    for part, (first, second) in itertools.product(setup.splits, pairs):
        assert not (first in part.test and second in part.train)
        assert not (second in part.test and first in part.train)


def test_too_few_groups_for_the_folds_are_explained_by_their_twins(project):
    table = with_twins(simulated(), [(3, 77)])
    with pytest.raises(UserError, match=r"merged into 1, which leaves 11.*Lower `folds`"):
        setup_of(project, table, "{test: {folds: 2}, folds: 6, group: rig}")
    assert setup_of(project, table, "{test: {folds: 2}, folds: 5, group: rig}").splits


def test_a_table_entered_three_times_keeps_its_copies_together(project):
    setup = setup_of(project, pl.concat([simulated(40).drop("rig")] * 3), "{}")
    assert setup.groups.codes.tolist() == list(range(40)) * 3


def test_rows_that_repeat_by_chance_merge_no_groups(project):
    table = simulated(300).with_columns(pl.col(FEATURES).round(), y=(pl.col("y") > 16).cast(pl.String))
    setup = setup_of(project, table, "{group: rig}")
    assert len(set(setup.groups.codes)) == 30 and kinds(setup) == {"repeated_rows"}


def test_twins_do_not_depend_on_row_order_or_units():
    table = with_twins(simulated(600), [(row, row + 300) for row in range(40)], 1.007)
    expected = {(row, row + 300) for row in range(40)}
    assert sets_of(table) == expected
    order = np.random.default_rng(0).permutation(600)
    other = table[order].with_columns(pl.col("a") * 1e-12, pl.col("b") * 145.04, pl.col("y") * -1000)
    assert {tuple(sorted(order[list(rows)])) for rows in sets_of(other)} == expected


def test_the_last_rows_of_a_large_table_are_searched():
    table = simulated(100_000).with_columns(f=np.random.default_rng(1).uniform(1, 3, 100_000).round(1))
    table = pl.concat([table, table[-1].with_columns(pl.col(*FEATURES, "y") * 1.001)])
    assert sets_of(table, [*FEATURES, "f"]) == {(99_999, 100_000)}


def crowded_tables():
    a, b = (values.ravel() for values in np.meshgrid(np.linspace(1, 3, 300), np.linspace(1, 1.2, 40)))
    yield pl.DataFrame({"a": a, "b": b, "y": a * b})
    yield pl.DataFrame({"a": a, "b": b, "c": a * b, "d": a / b, "y": a + b})
    a = np.linspace(1, 3, 5000)
    yield pl.DataFrame({"a": a, "b": a**2, "c": 2 + np.sin(3 * a), "d": 1 / a, "y": 3 + np.cos(a)})
    yield simulated(20_000).select("a", "b", "y")
    yield simulated(5000).select(pl.col(FEATURES).round(), "y")


@pytest.mark.parametrize("table", list(crowded_tables()), ids=lambda table: "x".join(map(str, table.shape)))
def test_a_crowded_table_is_not_chained(table):
    assert sum(map(len, sets_of(table, table.columns[:-1]))) < 0.01 * len(table)


def test_the_backbone_study_keeps_its_twins_together(project, public_data):
    setup = set_up_from(project, ROOT / "specs/column_backbone.yaml")
    group = dict(zip(setup.table.row_ids, setup.groups.codes, strict=True))
    assert group["183"] == group["184"] != group["48"] == group["50"]
