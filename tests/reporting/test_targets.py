"""One report on several targets."""

import re

import polars as pl
import pytest

import specc
from specc.reporting.facts import Facts
from specc.reporting.figures import scores
from specc.reporting.report import exhibits
from specc.warehouse.queries import query_rows, query_run
from tests.projects import Project, smooth_table
from tests.reporting.prose import methods_text

# No letter of the first two names can be in a file's name, and the third is a column of the warehouse.
TARGETS = ["압축강도", "<'>", "target"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("targets"))
    table = smooth_table().select(
        "a",
        "b",
        "kind",
        pl.col("y").alias(TARGETS[0]),
        pl.when(pl.int_range(60) % 4 > 0).then(pl.col("c") + pl.col("b")).alias(TARGETS[1]),
        target=pl.when(pl.col("c") + pl.col("a") > 4).then(pl.lit("yes")).otherwise(pl.lit("no")),
    )
    run = project.run(
        """
        target: [압축강도, "<'>", {column: target, positive: "yes"}]
        split: {test: {share: 0.3, repeats: 2}, folds: 2}
        models: {baseline: {}, tree: {kind: decision_tree}}
        analyses: {shap: {rows: 3, models: [tree]}, calibration: {}}
        """,
        table,
    )
    return project, run


def test_each_query_gives_its_own_targets_rows_alone(study):
    _, run = study
    figures = exhibits(run)
    assert len({one.name for one in figures}) == len(figures)
    for exhibit in figures:
        view = run.of_target(TARGETS[int(exhibit.name.split("-")[1]) - 1])
        assert query_rows(run.warehouse, exhibit.sql) == query_run(view, exhibit.sql)


def test_the_page_has_one_summary_and_each_targets_leaderboard(study, monkeypatch):
    project, run = study
    monkeypatch.setattr("specc.reporting.report.FIGURES", (scores.leaderboard,))
    page = specc.report(run, project=project.folder).read_text(encoding="utf-8")
    anchors = re.findall(r' id="([^"]+)"', page)
    assert len(anchors) == len(set(anchors)) and set(re.findall(r'href="#([^"]+)"', page)) <= set(anchors)
    counts = [page.count(f'<table class="{name}">') for name in ("targets", "rows", "summary", "leaderboard")]
    assert counts == [1, 1, 1, 3]
    assert TARGETS[1] not in page


def test_each_targets_files_hold_its_own_scores(study, monkeypatch):
    project, run = study
    monkeypatch.setattr("specc.reporting.report.FIGURES", ())
    specc.report(run, figures=project.folder / "out", project=project.folder)
    picked = pl.read_csv(project.folder / "out/targets.csv")["test"]
    for at, (name, view) in enumerate(zip(("1", "2", "3-target"), run.by_target(), strict=True)):
        board = pl.read_csv(project.folder / f"out/target-{name}-leaderboard.csv")
        stored = {model: score.test for model, score in Facts(view).deciding.items()}
        assert picked[at] == stored.pop("selected")
        assert dict(board["model", f"test {view.metric}"].rows()) == stored


def test_the_methods_say_once_what_is_shared(study):
    text = methods_text(*map(Facts, study[1].by_target()))
    for phrase in ("The data held 60 rows", "repeated 2 times", "The study ran in", "The targets were"):
        assert text.count(phrase) == 1
    assert "For <'>, we excluded 15 rows with no target" in text
    assert "For target, the positive class was yes" in text
