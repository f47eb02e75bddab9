import itertools
import re

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine

import specc
from specc.data.source import Source
from specc.drafting.roles import assign_roles
from specc.drafting.survey import survey
from specc.errors import UserError
from specc.spec.loader import load
from tests.projects import smooth_table
from tests.reporting.test_checklist import status

TABLE = smooth_table(120)
RANDOM = np.random.default_rng(0)
RIDGE = "models: {ridge: {}}\n"


def notes(project, table, text=RIDGE):
    found = specc.check(project.spec(text, table))
    return {note.kind: note for note in found if note.kind != "no_interval"}


def by_laboratory(header):
    laboratory = np.repeat(np.arange(15), 8)
    shift = RANDOM.normal(0, 2, (15, 3))[laboratory]
    table = TABLE.with_columns(TABLE[name] + shift[:, at] for at, name in enumerate("abc"))
    return table.with_columns(pl.Series(header, [f"L{at}" for at in laboratory])).sample(
        120, shuffle=True, seed=0
    )


def at_several_ages():
    return (
        TABLE[:40]
        .join(pl.DataFrame({"age": [3, 28, 90]}), how="cross")
        .with_columns(y=pl.col("y") * pl.col("age").log())
    )


def refusal(project, table, text=RIDGE):
    with pytest.raises(UserError, match=r"study\.yaml:\d+:\d+: ") as caught:
        notes(project, table, text)
    return str(caught.value)


def in_series(rows=240):
    """Simulated series of six tests. Each has one geometry, and an effect of its own on y."""
    random = np.random.default_rng(1)
    series = random.permutation(rows) // 6
    levels = {"depth": range(200, 600, 50), "width": range(200, 600, 5), "length": range(1000, 4000, 10)}
    table = pl.DataFrame({name: random.choice(values, rows)[series] for name, values in levels.items()})
    table = table.with_columns(fc=random.normal(30, 5, rows), load=random.uniform(0, 0.5, rows))
    noise = random.normal(0, 1, rows)[series] + random.normal(0, 0.2, rows)
    return table.with_columns(y=pl.col("depth") / 100 + pl.col("fc") / 5 + pl.col("load") * 4 + noise)


@pytest.mark.parametrize(
    ("table", "group"),
    [
        (by_laboratory("Author"), "Author"),
        (by_laboratory("c3"), "c3"),
        (by_laboratory("Ref. No"), '"Ref. No"'),
        (TABLE.with_columns(origin=pl.format("Kim et al. {}", 2000 + pl.int_range(120) % 8)), "origin"),
        (at_several_ages(), "[a, b, c, kind]"),
        (in_series(), "[depth, width, length]"),
        (
            in_series().with_columns(tag=pl.format("L{}/W{}", "length", "width")),
            "[depth, width, length, tag]",
        ),
        (in_series(30_000), "[depth, width, length]"),
    ],
)
def test_a_likely_group_is_refused_with_two_lines_that_work(project, table, group):
    lines = re.findall("`(group: .*?)`", refusal(project, table))
    assert lines == [f"group: {group}", "group: none"]
    for line in lines:
        assert notes(project, table, f"{RIDGE}split:\n  {line}") == {}


def test_plan_and_run_refuse_as_check_does(project):
    path = project.spec(RIDGE + "split: {folds: 3}", by_laboratory("Author"))
    for command in ("check", "plan", "run"):
        result = project.cli(command, path)
        assert result.exit_code == 2 and re.search(r"study\.yaml:2:\d+: `Author`", result.stderr)


def test_a_few_sources_are_advised_with_the_folds_that_they_allow(project):
    table = TABLE.with_columns(lab=pl.format("L{}", pl.int_range(120) % 5))
    lines = re.findall(r"`(\w+: .*?)`", refusal(project, table, RIDGE + "split: {test: {folds: 10}}"))
    assert lines == ["group: lab", "test: {folds: 5}", "folds: 4", "group: none"]
    assert notes(project, table, RIDGE + f"split: {{{', '.join(lines[:-1])}}}") == {}


def test_a_group_that_the_chosen_test_rows_must_part_is_a_warning(project):
    text = RIDGE + "features: [a, b, c, age]\nsplit: {test: {where: age = 90}}"
    assert list(notes(project, at_several_ages(), text)) == ["lone_difference"]


def test_a_declared_group_that_parts_a_mix_is_a_warning(project):
    table = at_several_ages().with_columns(day=pl.int_range(120) % 20)
    assert list(notes(project, table, RIDGE + "split: {group: day}")) == ["lone_difference"]


def test_a_left_out_column_is_the_group_unless_the_spec_says_otherwise(project):
    table, text = by_laboratory("Author"), RIDGE + "split: {test: {column: Author}%s}"
    implied = project.run(text % "", table)
    stated = project.run(text % ", group: Author", name="stated.yaml")
    assert implied.table("notes")["kind"].to_list() == ["group_implied"]
    for name in ("splits", "leaderboard"):
        ours, theirs = (
            run.table(name).drop("run_id", "study", "^.*seconds$", strict=False) for run in (implied, stated)
        )
        assert ours.equals(theirs)
    new = project.write("new.csv", table.head(9).drop("y"))
    ours, theirs = (
        specc.predict(name, new, project=project.folder, workers=1) for name in ("study", "stated")
    )
    assert ours.equals(theirs)
    assert status(implied, "Do related") == "checked"
    assert notes(project, table, text % ", group: none") == {}


def test_too_few_left_out_values_are_refused_only_if_they_are_sources(project):
    table, text = (
        TABLE.with_columns(lab=pl.format("L{}", pl.int_range(120) % 4)),
        RIDGE + "split: {test: {column: %s}%s}",
    )
    lines = re.findall(r"`(\w+: .*?)`", refusal(project, table, text % ("lab", "")))
    assert lines == ["group: lab", "folds: 3", "group: none"]
    assert notes(project, table, text % ("lab", ", group: lab, folds: 3")) == {}
    assert notes(project, table.rename({"lab": "motion"}), text % ("motion", "")) == {}


def test_left_out_values_that_span_the_same_years_still_fold_forward(project):
    table = TABLE.with_columns(motion=pl.int_range(120) % 8, year=pl.int_range(120) // 8)
    assert notes(project, table, RIDGE + "split: {test: {column: motion}, order: year}") == {}


@pytest.mark.parametrize("split", ["{test: {column: kind}}", "{test: {column: day}}", "{group: day}"])
def test_a_source_that_the_split_divides_is_a_warning(project, split):
    table = by_laboratory("Author").with_columns(day=pl.int_range(120) % 20)
    found = notes(project, table, f"{RIDGE}features: [a, b, c]\nsplit: {split}")
    assert found["likely_group"].subject == "Author"


def test_a_group_that_holds_whole_sources_is_no_warning(project):
    table = by_laboratory("Author").with_columns(pair=pl.col("Author").str.slice(1).cast(int) // 2)
    assert notes(project, table, RIDGE + "features: [a, b, c]\nsplit: {group: pair}") == {}


def nested_series():
    """Simulated: 16 series of one section each. Each has 6 designs, which are loaded in 3 ways."""
    random = np.random.default_rng(3)
    series, design = np.arange(288) // 18, np.arange(288) // 3
    table = pl.DataFrame({name: random.choice(range(200, 900, 25), 16)[series] for name in ("b", "h", "fy")})
    table = table.with_columns(
        fc=random.integers(20, 60, 96)[design],
        s=random.integers(50, 200, 96)[design],
        load=random.random(288),
    )
    table = table.with_columns(y=pl.col("fc") / 40 + pl.col("load") + random.normal(9, 2, 16)[series])
    return table, series


@pytest.mark.parametrize("shuffled", [False, True])
def test_the_suggested_group_is_the_series_and_not_the_design(project, shuffled):
    table, series = nested_series()
    given = table.sample(288, shuffle=True, seed=0) if shuffled else table
    message = refusal(project, given)
    group = re.search(r"`group: \[(.*?)\]`", message)[1].split(", ")
    assert "names each row's source" in message
    assert 10 <= table.n_unique(group) <= table.select(*group, series=series).n_unique() == 16
    started = specc.init(project.folder / "table.csv", "y", project.folder / "draft.yaml")
    assert load(started.spec).spec.split.group == group
    assert notes(project, given, f"{RIDGE}split: {{group: [b, h, fy]}}") == {}
    assert list(notes(project, given, f"{RIDGE}split: {{group: [b, h, fy, fc, s]}}")) == ["likely_group"]


def test_the_suggested_features_lack_the_source(project):
    assert "`features: [a, b, c, kind]`" in refusal(project, by_laboratory("Author").with_row_index("No"))


@pytest.mark.parametrize(
    "text", ["", "features: [a, b]", "split: {group: Author}", "split: {test: {column: Author}}"]
)
@pytest.mark.parametrize(
    "name", [pl.format("Kim {}", pl.int_range(120)), pl.int_range(120)], ids=["text", "number"]
)
def test_a_source_written_once_for_each_block_must_be_filled_down(project, text, name):
    table = TABLE.with_columns(Author=pl.when(pl.int_range(120) % 5 == 0).then(name))
    line = re.search("`(columns: .*?)`", refusal(project, table, RIDGE + text))[1]
    assert notes(project, table, f"{RIDGE}data: {{path: table.csv, {line}}}\nsplit: {{group: Author}}") == {}


@pytest.mark.parametrize(
    ("table", "kind"),
    [
        (TABLE.with_columns(No=(pl.col("y") * 145).log()), "target_copy"),
        (TABLE.with_row_index("No"), "id_feature"),
    ],
)
def test_a_leaking_feature_is_refused_until_features_are_listed(project, table, kind):
    assert "`features: [a, b, c, kind]`" in refusal(project, table)
    assert notes(project, table, RIDGE + "features: [a, b, c, kind]") == {}
    assert list(notes(project, table, RIDGE + "features: [a, No]")) == [kind]
    own = "models: {ridge: {features: [a, b]}, rule: {kind: formula, formula: 5 + 2 * a}}"
    assert all(note.subject == "No" for note in notes(project, table, own).values())


def test_a_strong_cause_is_only_a_warning(project):
    table = TABLE.with_columns(k=10 ** (-2 * pl.col("y") + np.random.default_rng(0).normal(0, 0.1, 120)))
    assert list(notes(project, table)) == ["target_copy"]


def test_an_id_may_be_named_as_one(project):
    table = TABLE.with_row_index("No")
    assert "`id: No`" in refusal(project, table)
    assert notes(project, table, RIDGE + "data: {path: table.csv, id: No}") == {}


def test_a_column_that_gives_the_class_away(project):
    table = TABLE.with_columns(
        code=(pl.col("a") > 2) * 10, y=pl.when(pl.col("a") > 2).then(pl.lit("x")).otherwise(pl.lit("o"))
    )
    assert "`code` is nearly a copy" in refusal(project, table.drop("a"))


def design_variables():
    random = np.random.default_rng(2)
    level = np.arange(120) // 10
    label, fixed = pl.Series([f"F{at}" for at in level]), random.uniform(1, 3, (3, 12))[:, level]
    properties = TABLE.with_columns(
        d=fixed[0], e=fixed[1], f=fixed[2], y=pl.col("y") + random.normal(0, 2, 12)[level]
    )
    for header in ("Fiber Type", "x7"):
        yield properties.with_columns(label.alias(header))
        yield properties.drop("b", "c", "kind").with_columns(label.alias(header))
    for header in ("Cathode", "section shape", "LoadingType", "Mix type"):
        yield by_laboratory(header)
    for header in ("fly ash source", "age group", "reference electrode"):
        yield TABLE.with_columns(label.alias(header))


@pytest.mark.parametrize("table", list(design_variables()), ids=lambda table: table.columns[-1])
def test_a_design_variable_is_no_group(project, table):
    assert notes(project, table) == {}
    started = specc.init(project.folder / "table.csv", "y", project.folder / "draft.yaml")
    spec = load(started.spec).spec
    assert spec.split.group is None and len(spec.features.columns) == table.width - 1


@pytest.mark.parametrize(
    ("pattern", "target"),
    [
        ("blast-rc-columns/*.xlsx", "maximum_displacement"),
        ("cfst-thai-3208/*.xlsx", "N Test (kN)"),
        ("punching-shear/*.xlsx", "V_test"),
        ("shear-wall-failure-mode/*.xlsx", "FailureMode"),
    ],
)
def test_public_test_series_are_found_without_their_source(project, public_data, pattern, target):
    file = next(public_data.glob(pattern))
    roles = assign_roles(survey(Source(str(file)), file, [target]))
    (own,) = roles.targets
    table = roles.frame.select(*roles.features, y=pl.col(own.name).cast(str if own.classes else float))
    text = RIDGE + f"target: {{column: y, task: {'classification' if own.classes else 'regression'}}}\n"
    line = re.search("`(group: .*?)`", refusal(project, table, text))[1]
    assert "likely_group" not in notes(project, table, f"{text}split: {{{line}}}")
    assert load(
        specc.init(project.folder / "table.csv", "y", project.folder / "s.yaml").spec
    ).spec.split.group


def test_a_rare_class_and_a_small_test_part(project):
    table = TABLE.with_columns(y=pl.Series(["rare"] * 4 + ["one", "two"] * 58))
    found = notes(project, table, "split: {test: 0.1}\nmodels: {ridge: {}, knn: {}}")
    assert set(found) == {"rare_class", "small_test"} and found["rare_class"].subject == "rare"


def test_a_winner_on_the_edge_of_its_search_is_noted_and_stored(project, capsys):
    text = "split: {test: 0.3}\nmodels: {ridge: {search: {grid: {alpha: %s}}}}"
    stored = project.run(text % [100, 300, 1000], TABLE).table("notes")
    assert stored["kind"].to_list() == ["search_edge"] and "lower values" in stored["message"].item()
    assert stored["message"].item() in capsys.readouterr().err
    assert project.run(text % [0.001, 0.1, 1000], TABLE).table("notes").is_empty()


def clean_tables():
    for read in (load_diabetes, load_wine, load_breast_cancer):
        X, y = read(return_X_y=True)
        yield pl.from_numpy(X).with_columns(
            y=y if read is load_diabetes else np.char.add("class ", y.astype(str))
        )
    for seed, rows in enumerate([40, 80, 300, 2000, 20_000]):
        yield smooth_table(rows, seed)
        yield smooth_table(rows, seed).with_columns(pl.col("b", "c").round(), n=pl.col("a").cast(int))
    grid = pl.DataFrame(list(itertools.product(range(1, 5), repeat=4)), schema=list("abcd"), orient="row")
    grid = grid.with_columns(y=pl.col("a") * pl.col("b") + pl.col("c") / pl.col("d"))
    yield grid
    yield grid.sample(180, seed=0)
    yield grid.with_columns(area=pl.col("a") * pl.col("b"), ratio=pl.col("c") / pl.col("a"))
    yield grid.filter(pl.col("a") <= pl.col("b")).with_columns(area=pl.col("a") * pl.col("b"))


@pytest.mark.parametrize("table", list(clean_tables()), ids=lambda table: "x".join(map(str, table.shape)))
def test_a_clean_table_gets_no_warning(project, table):
    assert notes(project, table) == {}


def test_a_note_names_the_targets_ingredients_that_are_no_features(project):
    spec = "derive: {stress: y / a, twice: 2 * a}\ntarget: stress\nmodels: {ridge: }\n"
    (note,) = (note for note in specc.check(project.spec(spec)) if note.kind == "ingredients")
    assert "leave out `a`, `twice`, `y`, which" in note.message
    assert all(note.kind != "ingredients" for note in specc.check(project.spec(spec + "features: [b, c]")))
