"""The tutorial, the cookbook and the pages for maintainers do what they say."""

import io
import re
import shlex
import tomllib

import numpy as np
import polars as pl
import pytest

from specc.catalogue import analyses, kinds, metrics
from specc.scoring.predictions import PredictedRows, Predictions
from specc.study import analyses as analysis_classes
from specc.tasks import REGRESSION, regression
from tests.projects import ROOT, smooth_table

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def follow(name, project):
    """Saves a page's files and runs its commands and queries. Gives each command's last output."""
    printed = {}
    for language, title, text in BLOCK.findall(page(name)):
        if title:
            project.write(title, text)
        elif language == "sql":
            answer = project.sql(text)
            assert answer.height and all(column.null_count() < answer.height for column in answer), text
        elif language == "sh":
            for program, *arguments in map(shlex.split, text.splitlines()):
                in_process = ["--workers", 1] if arguments[0] in ["run", "verify", "predict"] else []
                result = project.cli(*arguments, *in_process)
                assert (program, result.exit_code) == ("specc", 0), result.output
                printed[arguments[0]] = result.stdout
                if "--example" in arguments:
                    # A seventh of the rows takes the same steps in less time.
                    table = "data/column_drift.csv"
                    project.write(table, pl.read_csv(project.folder / table).gather_every(7))
        else:
            assert (name, language) == ("extending", "python"), f"Nothing runs this block:\n{text}"
    return printed


def test_the_tutorial_runs_from_an_empty_folder(project):
    printed = follow("tutorial", project)
    assert "pls" in printed["sql"]
    assert pl.read_csv(io.StringIO(printed["predict"]))["in_domain"].to_list() == [True, False]
    fits = dict(project.sql("SELECT study, fits - fits_cached FROM runs").iter_rows())
    # The new model is tuned in the split, and again on all rows for its equation.
    assert fits["second"] <= 2 * 3 * (5 + 1)
    assert "partial least squares" in (project.folder / "second.html").read_text(encoding="utf-8")


def test_every_query_of_the_cookbook_has_an_answer(project):
    assert "decision_tree" in follow("cookbook", project)["run"]


def test_a_class_beside_the_spec_runs(project):
    assert "shrunk" in follow("extending", project)["run"]


def test_the_example_kind_metric_and_analysis_work(project, monkeypatch):
    kind, _, metric, function, analysis, module = (
        text
        for language, title, text in BLOCK.findall(page("extending"))
        if language == "python" and not title
    )
    defined = {"np": np, "__name__": __name__}
    exec(function + module, defined)
    monkeypatch.setitem(metrics.METRICS["regression"], "bias", eval(metric, vars(metrics)))
    monkeypatch.setitem(regression.BY_ROW, "bias", defined["_signed_errors"])
    assert (
        REGRESSION.metric("bias")(PredictedRows(np.array([1.0, 2.0]), Predictions(np.array([4.0, 1.0])))) == 1
    )

    monkeypatch.setitem(kinds.KINDS, "huber", eval(kind, vars(kinds)))
    # The spec's keys were fixed on import, so the new analysis runs under the key of another.
    monkeypatch.setattr(analysis_classes, "Vif", defined[eval(analysis, vars(analyses)).class_name])
    table = smooth_table().with_columns(c=pl.when(pl.int_range(60) >= 4).then("c"))
    run = project.run("models: {huber: {search: default}}\nsplit: {test: 0.2}\nanalyses: {vif: {}}", table)
    assert run.leaderboard.filter(metric="r2")["test"].item() > 0.7
    found = run.table("diagnostics").filter(analysis="gaps")
    assert dict(found.select("subject", "value").iter_rows()) == {"a": 0, "b": 0, "c": 4}


def test_the_architecture_lists_the_layers_that_are_enforced():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    rows = re.findall(r"^\| (`.+?`) \|", page("architecture").partition("## Protocols")[0], re.MULTILINE)
    layers = [row.replace("`", "").replace(", ", " | ") for row in rows]
    assert layers == settings["tool"]["importlinter"]["contracts"][0]["layers"]


@pytest.mark.parametrize("name", ["architecture", "extending"])
def test_the_files_that_a_page_names_exist(name):
    paths = set(re.findall(r"`(\w+/[\w/]+\.py)`", page(name))) - {"specc/study/analyses/gaps.py"}
    assert paths and all((ROOT / path).exists() or (ROOT / "specc" / path).exists() for path in paths)
