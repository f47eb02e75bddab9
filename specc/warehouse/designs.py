"""A stored run's questions, and the designs that answer them."""

import json
from typing import Any, Literal, NamedTuple

from specc.errors import UserError, suggestion
from specc.quoting import sql_text
from specc.warehouse.damage import require_tables
from specc.warehouse.design_macro import number_column, types_of
from specc.warehouse.formats import PlainTable
from specc.warehouse.queries import query_run
from specc.warehouse.runs import StoredRun
from specc.warehouse.schema import TABLES

QUESTIONS = "SELECT design, kind, found, models, inputs, columns, settings FROM questions"


class Question(NamedTuple):
    """A row of the table `questions`, with its JSON read."""

    name: str
    kind: Literal["best", "front", "suggest"]
    found: int
    models: dict[str, str]
    inputs: list[str]
    columns: list[str]
    settings: dict[str, Any]

    def stored_name(self, name: str) -> str:
        """The column that a name in a goal or a condition stands for."""
        return f"{name}_predicted" if name in self.models else name


def questions_of(run: StoredRun) -> list[Question]:
    """In the spec's order."""
    rows = query_run(run, QUESTIONS).rows if types_of(run) else []
    return [
        Question(name, kind, found, json.loads(models), inputs, columns, json.loads(settings))
        for name, kind, found, models, inputs, columns, settings in rows
    ]


def designs_of(run: StoredRun, name: str) -> PlainTable:
    """As the macro `design`, but no column is renamed for the sake of SQL."""
    if not (known := types_of(run)):
        why = "A partial run answers none." if run.partial else "Its spec has no `designs`."
        raise UserError(f"The run {run.run_id} has no designs. {why}")
    if name not in known:
        raise UserError(f"The run {run.run_id} has no question `{name}`. {suggestion(name, known)}")
    require_tables(run, [TABLES["questions"].file, TABLES["designs"].file])
    rows = query_run(run, f"FROM design({sql_text(run.run_id)}, {sql_text(name)})").rows
    return PlainTable([number_column(known[name]), *known[name]], rows)
