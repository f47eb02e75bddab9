from itertools import permutations, product

import numpy as np
import polars as pl
import pytest

import specc
from specc.audit.row_changes import RowChanges, row_changes
from specc.provenance.environment import environment
from specc.warehouse.caveats import reuse_of
from tests.projects import Project, smooth_table

SPEC = "derive: {twice: 2 * a}\nsplit: {test: 0.2, folds: 2}\nmodels: {ridge: {params: {alpha: 1.0}}}"


def test_a_parameter_a_cell_and_a_version_are_named_and_nothing_else(project, monkeypatch):
    first, table = project.run(SPEC), smooth_table()
    was, version = table[6, "a"], environment()["numpy"]
    table[6, "a"] = 2.5
    monkeypatch.setitem(environment(), "numpy", "9.9")
    second = project.run(SPEC.replace("1.0", "3.0"), table)
    found = specc.diff(first.run_id, second.run_id, project=project.folder)
    assert found.spec == [("models.ridge.params.alpha", 1.0, 3.0)]
    assert found.rows == RowChanges(cells=[("7", "a", was, 2.5)], derived={"twice": 1})
    assert (found.code, found.environment) == ({}, [("numpy", version, "9.9")])
    tests = [run.leaderboard.filter(metric=run.metric)["test"].item() for run in (first, second)]
    assert ("ridge", first.metric, "test", *tests) in found.scores
    printed = project.cli("diff", first.run_id, second.run_id).output
    assert f"row 7, a: {was} -> 2.5" in printed
    assert ".py" not in printed
    assert "identical" in project.cli("diff", "study", "study").output


def test_an_edit_is_shown_and_wears_the_test_rows_as_a_new_spec_does(project):
    first = project.run(SPEC)
    project.run(SPEC, fresh=True)
    assert "other spec" not in project.cli("show", "study").output
    file = project.folder / "generated/study/train_ridge.py"
    file.write_bytes(file.read_bytes().replace(b"alpha=1.0", b"alpha=2.0"))
    edited = project.run(SPEC)
    found = specc.diff(first.run_id, edited.run_id, project=project.folder)
    assert (found.spec, list(found.code)) == ([], ["train_ridge.py"])
    project.run(SPEC.replace("1.0", "3.0"), force=True)
    assert "2 other specs were scored on all" in project.cli("show", "study").output
    reuse = reuse_of(project.run(SPEC + "\nseed: 5"))
    assert 0 < reuse.rows < reuse.tested
    assert project.sql("SELECT DISTINCT test_hash FROM runs").height == 2


def test_each_rivals_rows_are_counted_and_another_task_is_no_rival(project):
    spec = "features: [a, b]\nsplit: {test: {folds: 2}, folds: 2}\nmodels: {linear: {}}\n"
    table = smooth_table()
    run = project.run(spec, table)
    project.run(spec + "target: kind", name="classes.yaml")
    assert reuse_of(run).specs == 0
    project.run(spec + "seed: 1", name="all.yaml")
    project.run(spec + "filters: {some: a > 1.2}", name="some.yaml")
    some = (table["a"] > 1.2).sum()
    assert f"2 other specs were each scored on {some} to 60 of the 60 test rows" in reuse_of(run).in_words()


def numbered(frame):
    return frame.with_row_index("row_id", 1).cast({"row_id": pl.String})


@pytest.mark.parametrize("seed", range(10))
def test_an_inserted_row_shifts_no_other(seed):
    old = smooth_table(30, seed)
    inserted, edited = sorted(np.random.default_rng(seed).choice(31, 2, replace=False).tolist())
    new = pl.concat([old[:inserted], smooth_table(1, 99), old[inserted:]])
    was, new[edited, "b"] = new[edited, "b"], 0.0
    expected = RowChanges(added=[str(inserted + 1)], cells=[(str(edited + 1), "b", was, 0.0)])
    assert row_changes(numbered(old), numbered(new), numbered=True)[0] == expected


def test_named_rows_are_matched_by_name():
    old = pl.DataFrame({"row_id": ["p", "q", "r"], "x": [1, 2, 3]})
    new = pl.DataFrame({"row_id": ["r", "q", "s"], "x": [3.0, None, 1.0]})
    expected = RowChanges(["s"], ["p"], [("q", "x", 2, None)], reordered=True)
    assert row_changes(old, new, numbered=False)[0] == expected


def test_a_whole_column_edited_and_a_block_inserted_in_a_long_table():
    old = smooth_table(600)
    new = pl.concat([old[:200], smooth_table(5, 1), old[200:]]).with_columns(pl.col("a") * 2)
    changes, _ = row_changes(numbered(old), numbered(new), numbered=True)
    assert (changes.added, changes.removed, len(changes.cells)) == (list(map(str, range(201, 206))), [], 600)


GROWING = """
target: [y, {column: kind, metrics: [accuracy]}]
features: [a, b]
filters: {small: c < %s}
split: {test: {folds: 3, repeats: 2}, folds: 2}
models: {linear: {}}
"""


def test_added_rows_are_told_from_unfiltered_ones_and_models_compared_on_the_same_rows(project):
    old = smooth_table(80).with_row_index("n")
    extra = smooth_table(12, 1).with_row_index("n", 100)
    new = pl.concat([old[1:30], extra, old[30:]])
    edited = new["c"].arg_min()
    new[edited, "y"] = 9.0
    raised = int(new.with_row_index().filter(pl.col("c") < 2.5, pl.col("index") != edited)["index"][-1])
    new[raised, "c"] = 3.5
    a, b = project.run(GROWING % 2.5, old), project.run(GROWING % 2.8, new)
    found = specc.diff(a, b, project=project.folder)

    # The column `n`, which the study never reads, tells independently which rows are the same.
    both = numbered(new).join(numbered(old), "n", suffix="_a", maintain_order="left")
    added = numbered(new).filter(pl.col("n") >= 100)
    rows = found.rows
    assert (rows.added, rows.removed) == (added["row_id"].to_list(), ["1"])
    assert list(rows.added_and_filtered) == added.filter(pl.col("c") >= 2.8)["row_id"].to_list()
    freed = both.filter(pl.col("c_a") >= 2.5, pl.col("c") < 2.8)["row_id"]
    assert len(freed) and rows.no_longer_filtered == dict.fromkeys(freed, "small")
    assert rows.newly_filtered == {str(raised + 1): "small"}
    assert {cell[:2] for cell in rows.cells} == {(str(edited + 1), "y"), (str(raised + 1), "c")}

    def tested(target):
        query = f"""SELECT * FROM predictions JOIN splits USING (run_id, target, split, row_id, part)
            WHERE part = 'test' AND target = '{target}' AND run_id = """
        first, second = (project.sql(f"{query} '{run.run_id}'") for run in (a, b))
        second = second.join(both["row_id", "row_id_a"], "row_id")
        return second.join(first, left_on=["row_id_a", "repeat"], right_on=["row_id", "repeat"], suffix="_a")

    y, tests = tested("y"), found.shared_tests["y"]

    def best_renumberings(rows):
        folds = sorted(set(rows["split_a"]))
        kept = [
            set(rows.filter(pl.col("split_a").replace(folds, order) == pl.col("split"))["row_id"])
            for order in permutations(folds)
        ]
        return [one for one in kept if len(one) == max(map(len, kept))]

    choices = product(*map(best_renumberings, y.partition_by("repeat")))
    assert tests.kept in {len(first & second) for first, second in choices}
    assert (tests.common, tests.retargeted) == (y["row_id"].n_unique(), 1)
    y = y.filter(pl.col("actual") == pl.col("actual_a"))
    errors = ((pl.col("predicted_a", "predicted") - pl.col("actual")) ** 2).mean().sqrt()
    (change,) = tests.changes
    assert change[1:3] == pytest.approx(y.group_by("repeat").agg(errors).mean().row(0)[1:])
    assert change.low < change.change < change.high

    (change,) = found.shared_tests["kind"].changes
    repeats = tested("kind").partition_by("repeat")
    for value, column in ((change.before, "predicted_class_a"), (change.after, "predicted_class")):
        assert value == pytest.approx(
            np.mean([(one["actual_class"] == one[column]).mean() for one in repeats])
        )

    printed = " ".join(project.cli("diff", a.run_id, b.run_id).stdout.split())
    assert f"Only {tests.kept} of the {tests.common} rows that both runs have kept their test fold" in printed
    assert f"{len(freed)} rows no longer filtered out by `small`" in printed
    assert f"of these, 1 row now filtered out by `small`: {raised + 1} " in printed
    assert "named by their position in the second run" in printed
    assert "1 row removed (by position in the first run): 1 " in printed


def test_the_interval_is_that_of_a_comparison_within_one_run_and_needs_no_data(project, tmp_path_factory):
    spec = "split: {test: {folds: 3}, folds: 2, group: lab}\nmodels: {%s}"
    table = smooth_table(90).with_columns(lab=pl.int_range(90) % 30)
    entry = "{kind: ridge, params: {alpha: %d}}"
    a = project.run(spec % f"m: {entry % 1}, n: {entry % 50}", table)
    b = project.run(spec % f"m: {entry % 50}")
    tests = specc.diff(a, b, project=project.folder).shared_tests[None]
    assert (tests.kept, tests.rows, tests.groups) == (90, 90, a.table("splits")["group_id"].n_unique())
    within = a.table("comparisons").filter(model="n", other="m", metric=a.metric)
    difference, low, high = within["difference", "low", "high"].row(0)
    assert tests.changes[0].change == pytest.approx(difference)
    assert tests.changes[0][4:] == pytest.approx((low, high), abs=0.1 * (high - low))

    c, elsewhere = project.run(spec % f"m: {entry % 50}", table[1:]), Project(tmp_path_factory.mktemp("bare"))
    for run in (a, b, c):
        archive = specc.export(
            run, elsewhere.folder / f"{run.run_id}.zip", data=False, project=project.folder
        )
        specc.import_run(archive, project=elsewhere.folder)
    assert specc.diff(a.run_id, b.run_id, project=elsewhere.folder).shared_tests[None] == tests
    assert "a run has no data" in elsewhere.cli("diff", b.run_id, c.run_id).stdout
