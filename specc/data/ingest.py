"""Run `ingest.sql` on a source, one step at a time, and account for every row that is dropped."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path

import polars as pl

from specc.checksums import file_checksum
from specc.data.engine import evaluate, without_non_finite
from specc.data.locating import locate
from specc.data.reading import Cells, read
from specc.data.source import Source
from specc.data.steps import Derive, Filter, Predicted, Step, blaming, read_sql
from specc.errors import UserError, suggestion
from specc.notes import Note
from specc.quoting import sql_name

_READ = "read"
_HAS_TARGET = "has_target"
_ATTRITION = pl.Schema(
    {"step": pl.Int64}
    | dict.fromkeys(("name", "expression", "reason"), pl.String)
    | dict.fromkeys(("rows_in", "rows_out", "rows_unknown"), pl.Int64)
)


@dataclass(frozen=True, eq=False)
class Table:
    """The rows that are left, and what became of the others."""

    frame: pl.DataFrame
    row_ids: pl.Series
    units: dict[str, str]
    attrition: pl.DataFrame
    dropped: pl.DataFrame
    notes: tuple[Note, ...]
    inputs: dict[str, Path]


Predict = Callable[[Predicted, Table], Table]
"""Adds the column that another study predicts."""

_last: tuple[object, Table] | None = None


def ingest(source: Source, sql: str, base: Path, target: str, predict: Predict | None = None) -> Table:
    """Read the source, run the steps in `sql`, and drop the rows that have no target."""
    global _last
    steps = read_sql(sql)
    file = locate(source, base)
    key = (source, sql, target, file, file_checksum(file))
    if (last := _last) and last[0] == key:
        return last[1]
    table = reduce(partial(apply, predict=predict), steps, start(read(source, file), {source.name: file}))
    table = _with_target(table, target)
    table = replace(table, notes=(*table.notes, *_target_notes(steps, target)))
    if not any(isinstance(step, Predicted) for step in steps):
        _last = (key, table)
    return table


def start(cells: Cells, inputs: dict[str, Path]) -> Table:
    """The table before any step."""
    rows = cells.frame.height
    return Table(
        frame=cells.frame,
        row_ids=cells.row_ids,
        units=cells.units,
        attrition=pl.DataFrame([(0, _READ, None, None, rows, rows, 0)], _ATTRITION, orient="row"),
        dropped=pl.DataFrame(schema={"row_id": pl.String, "name": pl.String}),
        notes=cells.notes,
        inputs=inputs,
    )


def apply(table: Table, step: Step, predict: Predict | None = None) -> Table:
    """The table after one more step."""
    with blaming(step):
        if not isinstance(step, Filter) and step.name in table.frame.columns:
            raise UserError("There is already a column of this name. Choose a different one.")
        if isinstance(step, Predicted):
            if predict is None:
                raise UserError("No other study is at hand to predict it.")
            return predict(step, table)
        if isinstance(step, Derive):
            return _derived(table, step)
        if step.name == _HAS_TARGET or step.name in table.attrition["name"]:
            raise UserError("Another step has this name. Choose a different one.")
        return _filtered(table, step)


def _derived(table: Table, step: Derive) -> Table:
    values = evaluate(step.expression, table.frame)
    finite = without_non_finite(values)
    notes = table.notes
    if lost := table.row_ids.filter(finite.is_null() & values.is_not_null()).to_list():
        listed = ", ".join(lost[:5]) + (", ..." if len(lost) > 5 else "")
        message = (
            f"`{step.name}` is not finite in {len(lost)} of {len(values)} rows (row_id {listed}), as after "
            "a division by 0 or the logarithm of 0. It is missing there."
        )
        notes = (*notes, Note("not_finite", step.name, message))
    return replace(table, frame=table.frame.hstack([finite.alias(step.name)]), notes=notes)


def _filtered(table: Table, step: Filter) -> Table:
    verdicts = evaluate(step.expression, table.frame)
    if verdicts.dtype != pl.Boolean:
        raise UserError(
            f"`{step.expression}` must be true or false for each row. Compare it with something: `x > 0`."
        )
    keep, unknown = verdicts.fill_null(False), verdicts.null_count()
    rows, kept = len(keep), int(keep.sum())
    if not kept:
        raise UserError(
            f"It leaves no rows. Of the {rows} that reach it, `{step.expression}` is false for "
            f"{rows - unknown} and unknown for {unknown}."
        )
    record = (table.attrition.height, step.name, step.expression, step.reason, rows, kept, unknown)
    dropped = table.row_ids.filter(~keep).to_frame("row_id").with_columns(name=pl.lit(step.name))
    return replace(
        table,
        frame=table.frame.filter(keep),
        row_ids=table.row_ids.filter(keep),
        attrition=table.attrition.vstack(pl.DataFrame([record], _ATTRITION, orient="row")),
        dropped=table.dropped.vstack(dropped),
    )


def _with_target(table: Table, target: str) -> Table:
    if target not in table.frame.columns:
        raise UserError(f"The target `{target}` is not a column. {suggestion(target, table.frame.columns)}")
    if without_non_finite(table.frame.get_column(target)).is_null().all():
        raise UserError(f"The target `{target}` is missing in all {table.frame.height} rows that are left.")
    return _filtered(table, Filter(_HAS_TARGET, f"{sql_name(target)} IS NOT NULL", "The target is missing."))


def _target_notes(steps: Iterable[Step], target: str) -> list[Note]:
    from_target, notes = {target}, []
    for step in steps:
        if from_target.isdisjoint(step.columns):
            continue
        if not isinstance(step, Filter):
            from_target.add(step.name)
        else:
            message = (
                f"The filter `{step.name}` depends on the target `{target}`, "
                "so the scores hold only for rows that are known to pass it."
            )
            notes.append(Note("filter_on_target", step.name, message))
    return notes
