"""Run `ingest.sql` on a source, one step at a time, and account for every row that is dropped."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import and_
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import polars as pl

from specc.columns import values_of
from specc.data.cells.spellings import commonest_spellings, missing_labels, spelling_note
from specc.data.curves.target import Curves, traced
from specc.data.expressions.conditions import require_verdicts
from specc.data.expressions.engine import Result, Spellings, check_spellings, without_non_finite
from specc.data.inputs import Contents, reading_once, unchanged
from specc.data.joins import Files, files_of, joined
from specc.data.reader import Cells
from specc.data.source import CURVE_COLUMNS, Curve, Source
from specc.data.steps import (
    HAS_TARGET,
    Derive,
    Filter,
    HasCurve,
    Predicted,
    Step,
    StepError,
    blaming,
    column_of,
    has_target,
    in_running_order,
    read_sql,
    script_of,
    write_sql,
)
from specc.errors import SettingError, UserError, blaming_setting, suggestion
from specc.notes import Note
from specc.prose import listed, quoted

_Text = TypeVar("_Text", bound=str | None)
_Respellings = Mapping[str, str | None]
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
    inputs: dict[str, Contents]
    formats: Mapping[str, Any]
    curves: Curves | None = None
    spellings: Spellings = field(default_factory=dict)
    sql: str = ""
    """The text of the `ingest.sql` that made it."""


Predict = Callable[[Predicted, Table], Table]
"""Adds the column that another study predicts."""


class Audit(Protocol):
    """Lets the leakage audit change a study's rows while they are ingested."""

    def cells(self, table: Table) -> Table:
        """The table to go on with. It is asked for once the file, and any records, have been read."""

    def verdicts(self, step: str, row_ids: pl.Series) -> pl.Series:
        """Which rows the filter of this name keeps."""


class _Remembered(NamedTuple):
    """The last table that was made. A run asks again for the one that compiling has just made."""

    keys: list[object]
    records: dict[str, str]
    """The checksums of its records' files. A key holds the bytes of all its other files."""
    table: Table


_last: _Remembered | None = None


@reading_once()
def ingest(
    source: Source,
    steps: str | Sequence[Step],
    base: Path,
    targets: Mapping[str, Sequence[str]],
    predict: Predict | None = None,
    curve: Curve | None = None,
    stand_ins: Collection[str] = (),
    audit: Audit | None = None,
) -> Table:
    """Read the source and run `steps`, which is the text of an `ingest.sql`.

    `targets` has the classes that are listed for each target. A row stays if it has any of the targets.

    The compiler gives a spec's steps instead, and finds their SQL in the table. It trains nothing, so the
    columns in `stand_ins` hold made-up values, and no filter on them is applied.
    """
    global _last
    files = files_of(source, base)
    inputs, last = (source, list(targets), files, curve, base), _last
    listed_classes = [{*classes} for classes in targets.values()]
    if not audit and last and (inputs, steps, listed_classes) in last.keys and unchanged(last.records, base):
        return last.table
    if isinstance(steps, str) and script_of(steps).macros:
        ordered = script_of(steps).steps
    else:
        # A file of release 0.1 holds a spec's steps as they were written, and runs as the spec would.
        spec_steps = read_sql(steps) if isinstance(steps, str) else steps
        ordered = in_running_order(spec_steps, targets, curves=curve is not None)
    ingestion = _Ingestion(source, ordered, files, base, targets, predict, curve, stand_ins, audit)
    table, ran = ingestion.run()
    table = replace(table, sql=steps if isinstance(steps, str) else write_sql(ran, table.frame.columns))
    if not audit and not any(isinstance(step, Predicted) for step in ordered):
        # The run that follows compiling passes the SQL, and the classes that were found.
        found = [{*(classes or _labels_in(table.frame, name))} for name, classes in targets.items()]
        keys: list[object] = [
            (inputs, given, labels) for given in (steps, table.sql) for labels in (listed_classes, found)
        ]
        records = {name: table.inputs[name].checksum for name in table.inputs.keys() - files.inputs.keys()}
        _last = _Remembered(keys, records, table)
    return table


def _labels_in(frame: pl.DataFrame, name: str) -> Iterable[str]:
    if name not in frame or frame.schema[name] == pl.Float64:
        return ()
    return values_of(frame, name).drop_nulls().unique().cast(pl.String)


def with_target(table: Table, target: str, audit: Audit | None = None) -> Table:
    """The rows that have this one of several targets, accounted for as if it were the only one."""
    column = column_of(target, curves=table.curves is not None)
    has = audit.verdicts(HAS_TARGET, table.row_ids) if audit else values_of(table.frame, column).is_not_null()
    own = kept(table, has_target([column]), has)
    if table.attrition["name"][-1] != HAS_TARGET:
        return own
    # The filter that all targets share and this target's own are shown as one step.
    shared = table.attrition.row(-1, named=True)
    step = own.attrition.tail(1).with_columns(
        pl.lit(shared[name], pl.Int64).alias(name) for name in ("step", "rows_in")
    )
    return replace(own, attrition=table.attrition.head(-1).vstack(step))


@dataclass(frozen=True)
class _Ingestion:
    source: Source
    steps: Sequence[Step | HasCurve]
    files: Files
    base: Path
    targets: Mapping[str, Sequence[str]]
    predict: Predict | None
    curve: Curve | None
    stand_ins: Collection[str]
    audit: Audit | None

    def run(self) -> tuple[Table, list[Step | HasCurve]]:
        """The table, and the steps with the SQL that each was computed with."""
        cells = joined(self.source, self.files)
        try:
            return self._after_steps(start(cells, self.files.inputs))
        except StepError as error:
            if months := self._months_needed_as_text(error, cells.frame):
                source = replace(self.source, labels=[*self.source.labels, *months])
                with suppress(StepError):
                    return replace(self, source=source).run()
            raise

    def _months_needed_as_text(self, error: StepError, frame: pl.DataFrame) -> list[str]:
        """The columns of months that a failed step, such as `strptime(month, '%b-%Y')`, may need as text.

        A step that compares sizes gets none, since text would be compared by the alphabet.
        """
        step = next(step for step in self.steps if (step.section, step.name) == (error.section, error.name))
        if not isinstance(step, Derive | Filter) or step.parsed.compares_size:
            return []
        dates = (name for name in step.columns if frame.schema.get(name) == pl.Date)
        return [name for name in dates if (values_of(frame, name).dt.day() == 1).all()]

    def _after_steps(self, table: Table) -> tuple[Table, list[Step | HasCurve]]:
        used = {name for side in self.source.sides for name in side.named}
        for name, kind in table.frame.schema.items():
            if kind == pl.String and name != self.source.id and (self.source.uses_rest or name in used):
                table, _ = self._tidied(table, name)
        audit, ran = self.audit, []
        if audit and not self.curve:
            table = audit.cells(table)
        for step in self.steps:
            table, step = self._applied(table, step)
            ran.append(step)
            if audit and isinstance(step, HasCurve):
                table = audit.cells(table)
        if not audit:
            self._require_own_steps(table)
        curve_columns = CURVE_COLUMNS if self.curve else ()
        notes = [note for name in self.targets for note in _target_notes(self.steps, name, curve_columns)]
        if len(self.targets) > 1:
            notes = [_with_rows_lost(note, table.attrition) for note in notes]
        return replace(table, notes=(*table.notes, *notes)), ran

    def _applied(self, table: Table, step: Step | HasCurve) -> tuple[Table, Step | HasCurve]:
        if isinstance(step, HasCurve):
            return (with_curves(table, self.curve, self.base, step.required) if self.curve else table), step
        if isinstance(step, Filter) and step.name == HAS_TARGET:
            self._require_targets(table)
        with blaming(step):
            if isinstance(step, Filter):
                return self._filtered(table, step)
            if step.name in table.frame.columns:
                raise UserError("There is already a column of this name. Choose a different one.")
            if isinstance(step, Derive):
                return self._extended(table, step)
            if self.predict is None:
                raise UserError("No other study is at hand to predict it.")
            return self.predict(step, table), step

    def _filtered(self, table: Table, step: Filter) -> tuple[Table, Filter]:
        if step.name in table.attrition["name"]:
            raise UserError("Another step has this name. Choose a different one.")
        if self.audit:
            return kept(table, step, self.audit.verdicts(step.name, table.row_ids)), step
        result = step.computed(table.frame)
        require_verdicts(step.shown, result.values)
        if not self._reads_stand_ins(step):
            check_spellings(step.parsed, table.frame, table.spellings, result.sql)
            table = kept(table, step, result.values)
        return table, replace(step, sql=result.sql)

    def _extended(self, table: Table, step: Derive) -> tuple[Table, Derive]:
        result = step.computed(table.frame)
        check_spellings(step.parsed, table.frame, table.spellings, result.sql)
        table, step = _derived(table, step.name, result), replace(step, sql=result.sql)
        if result.column.dtype != pl.String:
            return table, step
        table, changes = self._tidied(table, step.name, step.columns, _respelled_by_wrapper(result))
        return table, (step if self._reads_stand_ins(step) else replace(step, respellings=changes))

    def _reads_stand_ins(self, step: Step) -> bool:
        return any(name in self.stand_ins for name in step.columns)

    def _is_exact(self, table: Table, name: str, made_of: Sequence[str]) -> bool:
        """Whether a text column keeps all its spellings apart, as an id and the key of a record do."""
        source, curve = self.source, self.curve
        if source.is_exact(name) or (curve and (name in curve.using or f"{{{name}}}" in curve.source.name)):
            return True
        # What is made of an exact column is exact. But a part of an id, such as its paper, need not be.
        plain_id = None if source.column(source.id or "").exact else source.id
        texts = (one for one in made_of if one != plain_id and table.frame.schema[one] == pl.String)
        return any(one not in table.spellings for one in texts)

    def _tidied(
        self, table: Table, name: str, made_of: Sequence[str] = (), respelled: _Respellings | None = None
    ) -> tuple[Table, _Respellings]:
        """The table with one spelling of each value in a text column, and the texts that this changed.

        A label such as `NA` becomes a missing value. `respelled` has what the step's SQL changed already.
        """
        frame, cells, notes = table.frame, values_of(table.frame, name), list(table.notes)
        classes = self.targets.get(name, ())
        marks = missing_labels(cells, classes) if name in self.targets or name in self.source.labels else []
        became: dict[str, str | None] = dict.fromkeys(marks)
        if not (exact := self._is_exact(table, name, made_of)):
            became |= commonest_spellings(cells.replace(marks, None) if marks else cells, classes)
        if changes := _changed(became):
            frame = frame.clone().replace_column(
                frame.get_column_index(name), cells.replace(changes).alias(name)
            )
        for old, new in (respelled or {}).items():
            became[old] = None if new is None else became.get(new, new)
        if marks := sorted(old for old, new in became.items() if new is None):
            message = f"`{name}` is missing where it says {quoted(marks, 5)}."
            way_out = " To keep that as a class, list it in `classes`." if name in self.targets else ""
            notes.append(Note("missing_label", name, message + way_out))
        labels = {old: new for old, new in became.items() if new is not None}
        if others := _changed(labels):
            notes.append(spelling_note(name, dict(sorted(others.items()))))
        spellings = table.spellings if exact else {**table.spellings, name: labels}
        return replace(table, frame=frame, notes=tuple(notes), spellings=spellings), changes

    def _require_own_steps(self, table: Table) -> None:
        """An edit may not undo the two steps that the models rely on."""
        again = "or write the file anew with `specc compile --force`."
        if self.curve and table.curves is None:
            raise UserError(f"ingest.sql has no step `{HasCurve.name}`. Put it back, {again}")
        self._require_targets(table)
        if reduce(and_, (values_of(table.frame, name).is_null() for name in self._target_columns)).any():
            names = " and no ".join(f"`{name}`" for name in self.targets)
            raise UserError(f"ingest.sql keeps rows that have no {names}. Mend `{HAS_TARGET}`, {again}")

    def _require_targets(self, table: Table) -> None:
        for name in self._target_columns:
            with blaming_setting("target", name) if len(self.targets) > 1 else nullcontext():
                _require_target(table, name)

    @property
    def _target_columns(self) -> list[str]:
        return [column_of(name, curves=self.curve is not None) for name in self.targets]


def _changed(spellings: Mapping[str, _Text]) -> dict[str, _Text]:
    return {old: new for old, new in spellings.items() if old != new}


def _respelled_by_wrapper(result: Result) -> _Respellings:
    if not result.sql.wrapper:
        return {}
    pairs = pl.DataFrame({"old": result.values, "new": result.column}).drop_nulls("old").unique()
    return _changed(dict(pairs.rows()))


def start(cells: Cells, inputs: dict[str, Contents]) -> Table:
    """The table before any step."""
    rows = cells.frame.height
    return Table(
        frame=cells.frame,
        row_ids=cells.row_ids,
        units=cells.units,
        attrition=pl.DataFrame([(0, "read", None, None, rows, rows, 0)], _ATTRITION, orient="row"),
        dropped=pl.DataFrame(schema={"row_id": pl.String, "name": pl.String}),
        notes=cells.notes,
        inputs=inputs,
        formats=cells.formats,
    )


def with_column(table: Table, step: Derive | Predicted, predict: Predict) -> Table:
    """New rows, with the column that a step of their study adds."""
    with blaming(step):
        if isinstance(step, Predicted):
            return predict(step, table)
        return _derived(table, step.name, step.computed(table.frame))


def _derived(table: Table, name: str, result: Result) -> Table:
    column, notes = without_non_finite(result.column), table.notes
    if column.dtype.is_float() and column.null_count() > result.values.null_count():
        lost = table.row_ids.filter(column.is_null() & result.values.is_not_null()).to_list()
        message = (
            f"`{name}` is not finite in {len(lost)} of {len(column)} rows (row_id {listed(lost, 5)}), "
            "as after a division by 0 or the logarithm of 0. It is missing there."
        )
        notes = (*notes, Note("not_finite", name, message))
    return replace(table, frame=table.frame.hstack([column.alias(name)]), notes=notes)


def kept(table: Table, step: Filter, verdicts: pl.Series) -> Table:
    keep, unknown = verdicts.fill_null(False), verdicts.null_count()
    rows, left = len(keep), int(keep.sum())
    if not left:
        raise UserError(
            f"It leaves no rows. Of the {rows} that reach it, `{step.shown}` is false for "
            f"{rows - unknown} and unknown for {unknown}."
        )
    record = (table.attrition.height, step.name, step.shown, step.reason, rows, left, unknown)
    dropped = table.row_ids.filter(~keep).to_frame("row_id").with_columns(name=pl.lit(step.name))
    return replace(
        table,
        frame=table.frame.filter(keep),
        row_ids=table.row_ids.filter(keep),
        attrition=table.attrition.vstack(pl.DataFrame([record], _ATTRITION, orient="row")),
        dropped=table.dropped.vstack(dropped),
        curves=table.curves and table.curves.of_rows(keep.to_numpy()),
    )


def with_curves(table: Table, curve: Curve, base: Path, required: bool = True) -> Table:
    if taken := [name for name in CURVE_COLUMNS if name in table.frame.columns]:
        message = f"`curve` adds the column `{taken[0]}`, but there is one. Rename that."
        raise SettingError(("curve", curve.place), message)
    made = traced(curve, table.frame, table.row_ids, base)
    table = replace(
        table,
        frame=table.frame.hstack(made.columns),
        notes=(*table.notes, *made.notes),
        inputs=table.inputs | made.inputs,
        curves=made.curves,
    )
    step = Filter(HasCurve.name, "curve IS NOT NULL", "The row has no record that can serve.")
    return kept(table, step, made.found) if required else table


def _require_target(table: Table, target: str) -> None:
    if target not in table.frame.columns:
        raise UserError(f"The target `{target}` is not a column. {suggestion(target, table.frame.columns)}")
    if without_non_finite(values_of(table.frame, target)).is_null().all():
        raise UserError(f"The target `{target}` is missing in all {table.frame.height} rows that are left.")


def _target_notes(steps: Iterable[Step | HasCurve], target: str, curve_columns: Iterable[str]) -> list[Note]:
    from_target, notes = {target, *curve_columns}, []
    measured = f"the target `{target}`" + (" or its curve" if curve_columns and target != "curve" else "")
    for step in steps:
        if from_target.isdisjoint(step.columns):
            continue
        if not isinstance(step, Filter):
            from_target.add(step.name)
        elif step.name != HAS_TARGET:
            message = (
                f"The filter `{step.name}` depends on {measured}, "
                "so the scores hold only for rows that are known to pass it."
            )
            notes.append(Note("filter_on_target", step.name, message))
    return notes


def _with_rows_lost(note: Note, attrition: pl.DataFrame) -> Note:
    """A filter on one target drops the rows that lack it, though they could serve the other targets."""
    if not (unknown := attrition.filter(name=note.subject)["rows_unknown"].sum()):
        return note
    lost = (
        f"It is unknown for {unknown} rows, which every target loses. To keep them, test for `IS NULL` too."
    )
    return note._replace(message=f"{note.message} {lost}")
