"""Studies with several targets, compared with a study for each. The tables are simulated."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import r2_score

import specc
from specc.errors import UserError
from tests.projects import smooth_table
from tests.study import test_curves

MODELS = """
features: [a, b, c, kind]
models:
  baseline: {}
  decision_tree: {search: {grid: {max_depth: [1, 3]}}}
"""
HELD = "split: {test: {where: n % 4 = 0}, folds: 3}\n"
COMPARED = ("attrition", "dropped", "splits", "models", "trials", "predictions", "class_scores", "metrics")
COMPARED += ("leaderboard", "comparisons", "targets")
N = pl.col("n")


def table(gaps=False):
    random = np.random.default_rng(1)
    rows = smooth_table(72).with_row_index("n")
    rows = rows.with_columns(
        slump=pl.col("b") * 4 + random.normal(0, 1, 72),
        flow=pl.col("c") * 9 + random.normal(0, 2, 72),
        mode=pl.when(pl.col("a") + random.normal(0, 0.4, 72) > 2)
        .then(pl.lit("shear"))
        .otherwise(pl.lit("flexure")),
    )
    if not gaps:
        return rows
    lacking = {"y": N % 7 == 0, "slump": N % 3 == 0, "mode": N % 21 == 0}
    return rows.with_columns(pl.when(~where).then(name) for name, where in lacking.items())


def rows_of(run, name, target):
    found = run.table(name).filter(target=target).drop("run_id", "study", "seconds", strict=False)
    return found.sort(found.columns)


def assert_same(joint, alone, target, tables=COMPARED):
    assert rows_of(alone, "leaderboard", target).height
    for name in tables:
        assert rows_of(joint, name, target).equals(rows_of(alone, name, target)), name


def run_alone(project, target, text):
    """It fits anew, so that agreement is never the cache's doing."""
    return project.run(f"target: {target}\n{text}", name=f"{target}_alone.yaml", fresh=True)


def test_three_numbers_score_as_they_do_alone_and_cost_no_more_fits(project):
    text = MODELS + "split: {test: {folds: 2}, folds: 2}\n"
    spec = project.spec(f"target: [y, slump, flow]\n{text}", table())
    planned = specc.plan(spec, project=project.folder)
    joint = specc.run(spec, project=project.folder, workers=1)
    alone = {target: run_alone(project, target, text) for target in ("y", "slump", "flow")}
    for target, run in alone.items():
        assert_same(joint, run, target)
    fits = dict(project.sql("SELECT study = 'study', sum(fits - fits_cached) FROM runs GROUP BY 1").rows())
    assert planned.work.least <= fits[True] <= min(fits[False], planned.work.most)
    assert [plan.target for plan in planned.studies] == list(alone)


def test_numbers_and_a_class_with_gaps_score_as_they_do_alone_on_the_same_test_rows(project):
    joint = project.run(f"target: [y, mode, slump]\n{MODELS}{HELD}", table(gaps=True))
    assert project.sql("FROM dataset('study')").height == 72 - 4
    assert joint.table("attrition").filter(name="has_target")["rows_out"].to_list() == [61, 68, 48]
    for target in ("y", "mode", "slump"):
        assert_same(joint, run_alone(project, target, MODELS + HELD), target)


@pytest.mark.parametrize("test", ["{folds: 3}", "{share: 0.25, repeats: 2}", "{per_class: 6}"])
def test_all_targets_share_test_splits_that_the_class_stratifies(project, test):
    text = f"target: [y, mode]\nfeatures: [a, b]\nsplit: {{test: {test}, folds: 2}}\nmodels: {{baseline: }}"
    splits = project.run(text, table(gaps=True)).table("splits")
    assert splits.select("split", "row_id", "part").n_unique() == splits.select("split", "row_id").n_unique()
    counts = project.sql(
        "SELECT count(*) FILTER (part = 'test') AS tested, count(*) AS n FROM splits "
        "JOIN dataset('study') USING (row_id) WHERE target = 'mode' GROUP BY split, mode"
    )
    wanted = 6 if "per_class" in test else counts["n"] / (3 if "folds" in test else 4)
    assert (counts["tested"] - wanted).abs().max() <= 1


def with_twin_in_slump():
    rows = table()
    return pl.concat([rows, rows[4].with_columns(n=N + 99, y=pl.col("y") * 2)])


def test_twins_under_one_target_share_a_test_part_but_only_its_own_group(project):
    run = project.run(
        f"target: [y, slump]\n{MODELS}split: {{test: {{folds: 3}}, folds: 2}}", with_twin_in_slump()
    )
    pair = run.table("splits").filter(pl.col("row_id").is_in(["5", "73"]))
    assert pair.select("split", "part").n_unique() == 3
    assert set(pair.select("target", "group_id").rows()) == {("y", "5"), ("y", "73"), ("slump", "5")}
    (note,) = run.table("notes").filter(kind="repeated_rows").rows(named=True)
    assert note["target"] == "slump" and "For the target" not in note["message"]
    (note,) = run.table("notes").filter(kind="twins_shared").rows(named=True)
    assert note["target"] is None and "under `slump`" in note["message"] and "of `y`" in note["message"]


@pytest.mark.parametrize("group", ["", ", group: n"])
def test_the_twins_of_another_target_take_no_training_row(project, group):
    text = MODELS + HELD.replace("folds: 3", f"folds: 3{group}")
    joint = project.run(f"target: [y, slump]\n{text}", with_twin_in_slump())
    assert dict(joint.table("splits").group_by("target").len().rows()) == {"y": 73, "slump": 72}
    assert_same(joint, run_alone(project, "y", text), "y")


def test_a_target_without_gaps_keeps_its_random_splits_beside_one_with_gaps(project):
    text = MODELS + "split: {test: 0.3, folds: 2}"
    joint = project.run(f"target: [y, flow]\n{text}", table(gaps=True))
    assert_same(joint, run_alone(project, "flow", text), "flow")


def test_the_gaps_of_a_column_are_said_once(project):
    rows = table(gaps=True).with_columns(c=pl.when(N > 3).then("c"))
    notes = specc.check(project.spec(f"target: [y, slump]\n{MODELS}{HELD}", rows))
    (note,) = (one for one in notes if one.kind == "imputed")
    assert "3 of 61 rows of `y`, 2 of 48 rows of `slump`" in note.message


def test_series_across_declared_sources_get_one_note_and_no_other_group(project):
    mixes = table().drop("n").head(40)
    rows = pl.concat([mixes.with_columns(age=age) for age in (7, 28, 90)]).with_row_index("n")
    rows = rows.with_columns(
        author=N // 10, y=pl.col("y") + N / 9, slump=pl.when(N > 5).then(N + 9.0 * pl.col("b"))
    )
    text = "target: [y, slump]\nfeatures: [a, b, c, age]\nsplit: {group: author}\nmodels: {baseline: }"
    (note,) = (one for one in specc.check(project.spec(text, rows)) if one.kind == "lone_difference")
    assert "keep each source whole" in note.message and "group:" not in note.message


@pytest.mark.parametrize("read", ["slump", "twice"])
def test_a_model_that_reads_another_target_gets_a_note(project, read):
    text = f"derive: {{twice: 2 * slump}}\ntarget: [y, slump]\n{MODELS}"
    text += f"  linear: {{targets: [y], features: [a, {read}]}}\n"
    (note,) = (one for one in specc.check(project.spec(text + HELD, table())) if one.kind == "target_copy")
    assert note.subject == read and note.message.startswith("For the target `y`")


def test_thin_and_uneven_holdouts_get_notes(project):
    rows = table().with_columns(
        lot=pl.when(N < 24).then(0).otherwise(N // 2), slump=pl.when(N > 57).then("slump")
    )
    text = "target: [y, slump]\nfeatures: [a, b]\nmetrics: [r2, mae]\nmodels: {baseline: }\n"
    run = project.run(text + "split: {test: {share: 0.15, repeats: 24}, folds: 2, group: lot}", rows)
    notes = {
        (kind, target): text for kind, target, text in run.table("notes")["kind", "target", "message"].rows()
    }
    assert {(kind, "slump") for kind in ("splits_skipped", "small_test", "no_interval")} <= set(notes)
    assert "33% of the rows" in notes["seldom_tested", None]
    tested = run.table("predictions").filter(target="y", part="test", model="baseline")
    pooled = r2_score(tested["actual"], tested["predicted"])
    assert f"together it is {pooled:.3g}," in notes["unsteady_mean", "y"]


def test_a_split_that_tests_no_row_of_a_sparse_target_is_skipped(project):
    rows = table().with_columns(lab=N % 3, slump=pl.when(N % 3 > 0).then("slump"))
    run = project.run(f"target: [y, slump]\n{MODELS}split: {{test: {{column: lab}}, group: none}}", rows)
    tested = run.table("predictions").filter(part="test", model="baseline")
    assert sorted(tested.select("target", "split").unique().rows()) == [
        *(("slump", split) for split in (1, 2)),
        *(("y", split) for split in (0, 1, 2)),
    ]
    assert specc.verify("study", project=project.folder, workers=1, leakage=True).passed


@pytest.mark.parametrize(
    ("kept", "message"),
    [
        (N < 3, "3 folds need at least 3 rows"),
        (N < 0, "is missing in all 72 rows"),
        (N == 1, "none of its 1 rows is a test row"),
        (N % 4 > 0, "none of its 54 rows is a test row"),
        (N % 4 == 0, "none can train"),
    ],
)
def test_a_target_with_too_few_rows_is_named_before_any_fit(project, kept, message):
    rows = table().with_columns(slump=pl.when(kept).then("slump"))
    with pytest.raises(UserError, match=rf"study.yaml:\d+.*`slump`.*{message}"):
        specc.check(project.spec(f"target: [y, slump]\n{MODELS}{HELD}", rows))


def test_a_later_target_is_read_as_it_is_alone(project):
    rows = table().select(pl.exclude("flow", "y"))
    modes = rows["mode"].to_list()
    modes[1:5] = ["NA", " Shear", "FLEXURE", "-"]
    total = {name: [rows[name].sum()] for name in ("a", "b", "c", "slump")} | {"kind": ["Total"]}
    rows = rows.with_columns(mode=pl.Series(modes))
    rows = pl.concat([rows, pl.DataFrame(total)], how="diagonal_relaxed")
    joint = project.run(f"target: [slump, mode]\n{MODELS}{HELD}", rows)
    assert set(joint.table("predictions").filter(target="mode")["actual_class"]) == {"shear", "flexure"}
    assert joint.table("attrition").filter(name="has_target")["rows_out"].to_list() == [72, 70]
    assert_same(joint, run_alone(project, "mode", MODELS + HELD), "mode")


def test_a_note_is_said_once_if_it_holds_for_all_targets_and_else_names_its_own(project, capsys):
    rows = table().with_columns(
        c=pl.when(N > 0).then("c"), mode=pl.when(N == 1).then(pl.lit("rare")).otherwise("mode")
    )
    notes = project.run(f"target: [y, mode]\n{MODELS}{HELD}", rows).table("notes")
    assert notes.filter(kind="imputed")["target"].to_list() == [None]
    assert notes.filter(kind="rare_class")["target"].to_list() == ["mode"]
    printed = capsys.readouterr().err
    assert printed.count("`c` is missing") == 1 and "For the target `mode`: the class `rare`" in printed


def test_a_curve_runs_with_a_number_and_each_keeps_the_rows_that_have_it(project):
    test_curves.write_records(project)
    project.write("long.csv", pl.read_csv(project.folder / "long.csv").filter(~N.is_in([7, 10])))
    rows = test_curves.TABLE.with_columns(cost=pl.when(N != 8).then(pl.col("fc") + 30 * pl.col("noise")))
    text = test_curves.START + test_curves.FEATURES + "models: {linear: }"
    joint = project.run(text.replace("target: curve", "target: [curve, cost]"), rows)
    assert joint.table("dropped").select("target", "row_id").rows() == [
        ("curve", "7"),
        ("curve", "10"),
        ("cost", "8"),
    ]
    assert specc.verify("study", project=project.folder, workers=1, leakage=True).passed
    curve = project.run(text, name="curve.yaml", fresh=True)
    assert_same(joint, curve, "curve", ("splits", "curve_points", "leaderboard"))
    lines = [line for line in text.splitlines() if not line.startswith(("curve", "target"))]
    assert_same(joint, run_alone(project, "cost", "\n".join(lines)), "cost")


def test_a_run_of_one_target_has_the_splits_of_the_whole_study(project):
    text = "target: [y, mode]\nfeatures: [a, b]\nsplit: {test: 0.3, folds: 2}\n"
    text += "models: {linear: {targets: [y]}, baseline: {targets: [mode]}}"
    part = project.run(text, table(gaps=True), only=["linear"])
    assert set(part.table("splits")["target"]) == {"y"}
    assert_same(project.run(text), part, "y")


def test_a_filter_on_one_target_says_how_many_rows_it_takes_from_the_others(project):
    text = f"target: [y, slump]\nfilters: {{stiff: slump < 99}}\n{MODELS}{HELD}"
    (note,) = (one for one in specc.check(project.spec(text, table(gaps=True))) if one.subject == "stiff")
    assert "unknown for 24 rows, which every target loses" in note.message
