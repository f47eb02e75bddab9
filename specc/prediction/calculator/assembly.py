"""From the exported models of a run to one page, and to what its author should know of it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
import polars as pl

from specc.data.ingest import Table
from specc.data.steps import HAS_TARGET, Derive, Filter, Predicted, read_sql
from specc.exporting.columns import Text
from specc.exporting.graph import Graph
from specc.exporting.vector import NotExportable, Vector
from specc.notes import Note
from specc.prediction.calculator.answers import ExportedModel
from specc.prediction.calculator.contents import Check, Contents, Derived
from specc.prediction.calculator.inputs import field_of, label_of, page_values, typeset, typical_row, units_of
from specc.prediction.calculator.page import page_html
from specc.prediction.calculator.scores import Standing
from specc.prediction.calculator.self_check import TESTED_ROWS, SelfCheck
from specc.prediction.exports.derived import inputs_of, with_derived
from specc.prediction.final_model import KeptCascades
from specc.program.rows import LoadedStudy
from specc.prose import counted, quoted
from specc.warehouse.runs import StoredRun


class ExportedTarget(NamedTuple):
    model: ExportedModel
    formulas: Sequence[ExportedModel]
    standing: Standing


def assembled(
    run: StoredRun, targets: Sequence[ExportedTarget], names: Sequence[str], threads: int
) -> tuple[str, list[Note]]:
    """The page with a field for each of `names`, and the notes on what it holds."""
    models = [one for target in targets for one in (target.model, *target.formulas)]
    loaded = targets[0].model.final.loaded
    study, table = loaded.study, _tested_table([target.model.final.loaded for target in targets])
    table = replace(table, units=units_of(loaded))
    categorical = {name for one in models for name in one.final.loaded.study.categorical}
    start = typical_row(table.frame, names, categorical)
    inputs = [field_of(name, table, study, name in categorical, start) for name in names]
    needed = dict.fromkeys(name for one in models for columns in one.needs.values() for name in columns)
    optional = [field_of(name, table, study, False, start) for name in needed]
    derived = list(_derived(loaded, models, names, table.units))
    outputs = {name: vector for one in models for name, vector in one.outputs.items()}
    graph = Graph(outputs | {one.output: vector for one, vector in derived})
    check = SelfCheck(table.frame, inputs, start)
    contents = Contents(
        study.name,
        inputs,
        [target.model.as_target(target.formulas, target.standing, table.units) for target in targets],
        Check(
            {column.name: page_values(column) for column in check.rows},
            [expected for one in models for expected in check.expected(one, threads)],
        ),
        description=" ".join(study.description.split()),
        derived=[one for one, _ in derived],
        facts=list(_facts(run, targets, table.frame.height, [one for one, _ in derived])),
        missing=list(study.source.missing),
        optional=[replace(one, start=None, range=None) for one in optional],
        decimal_comma=table.formats.get("decimal") == ",",
        prefixed=len(run.by_target()) > 1,
        labels=list(typeset(study.labels, table.units)),
    )
    held = (
        f"The page holds training data, which anyone who has it can read: {_holdings(graph)}. "
        "Share it only if you may share the data."
    )
    return page_html(contents, graph.packed()), [Note("training_rows", study.name, held)]


def _holdings(graph: Graph) -> str:
    own = [
        f"the inputs of {TESTED_ROWS} tested rows, to start at and to check itself on",
        "each input's range or categories",
        "the categories of any column that a filter tests",
    ]
    return "; ".join([*graph.holds, *own])


def _tested_table(of_targets: Sequence[LoadedStudy]) -> Table:
    """The rows that any of the page's targets was measured in."""
    shared = of_targets[0].shared
    assert shared
    positions = np.unique(
        np.concatenate([shared.by_target[one.study.target].positions for one in of_targets])
    )
    return replace(shared.table, frame=shared.table.frame[positions])


def _derived(
    loaded: LoadedStudy, models: Sequence[ExportedModel], names: Sequence[str], units: Mapping[str, str]
) -> Iterator[tuple[Derived, Vector]]:
    """Those that the models read, and any other expression that the inputs suffice for, such as a cost."""
    columns = {name: column for one in models for name, column in one.traced.derived.items()}
    inputs, passed_over = (
        inputs_of(loaded, names),
        [*loaded.study.classes_by_target, *(loaded.study.split.group or ())],
    )
    for step in read_sql(loaded.study.sql):
        known = inputs | columns
        if isinstance(step, Derive) and step.name not in known and set(step.columns) <= set(known):
            # No prediction depends on such a column, so the page does without one that it cannot compute.
            with suppress(NotExportable):
                made = with_derived(loaded, known, [step.name], KeptCascades())
                if not made.refusals and step.name not in passed_over:
                    columns[step.name] = made.columns[step.name]
        if not isinstance(step, Derive | Predicted) or step.name not in columns:
            continue
        column, name = columns[step.name], step.name
        if isinstance(column, Text):
            vector, texts = column.among(column.labels), list(column.labels)
        else:
            vector, texts = column.values, ["false", "true"] if column.dtype == pl.Boolean else []
        definition = step.shown if isinstance(step, Derive) else f"`{step.model}` of `{step.study}`"
        unit, date = units.get(name), not isinstance(column, Text) and column.dtype.is_temporal()
        label = label_of(name, loaded.study.labels)
        yield Derived(name, label, definition, f"derived {name}", unit, texts or None, date), vector


def _facts(
    run: StoredRun, targets: Sequence[ExportedTarget], rows: int, derived: Sequence[Derived]
) -> Iterator[tuple[str, str]]:
    study = targets[0].model.final.loaded.study
    yield "Data", counted(rows, "row")
    untested = {name for target in targets for name in target.model.traced.untested}
    for step in read_sql(study.sql):
        if isinstance(step, Predicted) and any(one.name == step.name for one in derived):
            text = (
                f"`{step.name}` is predicted by `{step.model}` of the study `{step.study}`, which this run "
                "does not score on its own. Its errors are part of the scores above."
            )
            yield "Upstream model", text
        if isinstance(step, Filter) and step.name != HAS_TARGET:
            only, needs = f"The data is only of rows with `{step.shown}`.", targets[0].model.needs[step.name]
            if step.name in untested:
                yield "Not checked here", only
            elif needs:
                yield "Not checked above", f"{only} Pasted rows are checked if they hold {quoted(needs)}."
    yield "Run", ", ".join([f"{run.run_id} of {run.study}", *run.marks])
    yield "Release", f"specc {version('specc')}"
