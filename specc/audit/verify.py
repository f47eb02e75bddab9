"""Whether a stored run's numbers regenerate, and whether anything that it learned depends on test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, cast

import numpy as np
import polars as pl

from specc.columns import first_equal_row, values_of
from specc.data.ingest import Table
from specc.errors import UserError
from specc.estimators.training import folds_of
from specc.files import scratch_folder
from specc.fitting.pool import Pool
from specc.fitting.session import Session, open_session
from specc.prediction.final_model import cascade
from specc.prediction.stored_model import stored_program
from specc.program.definition import StudyDefinition, each_target
from specc.program.rows import LoadedStudy, load
from specc.splits.holdouts import SplitRows
from specc.study.analyses.analysis import Findings
from specc.study.equations import with_equations
from specc.study.external import score_external, with_selected
from specc.study.external_tables import ExternalTables, read_external
from specc.study.results import train_split
from specc.study.run import run_study
from specc.study.setup import Setup
from specc.study.tables import fit_tables
from specc.warehouse.damage import damage, require_data
from specc.warehouse.frames import conformed, table_of
from specc.warehouse.runs import StoredRun
from specc.warehouse.schema import TABLES

_ROW_LEVEL = ("attrition", "dropped", "splits", "predictions", "class_scores", "curve_points", "trials")
# These tables and `notes` hold numbers as text, to which no tolerance applies.
_TEXTUAL = ("models", "equations", "questions")
COMPARED = (*_ROW_LEVEL, *(name for name in TABLES if name not in (*_ROW_LEVEL, *_TEXTUAL, "runs", "notes")))
_UNCOMPARED = ("run_id", "study", "seconds", "error")
# These columns say which row is meant. Tables are sorted by them, in this order.
_FIT_KEYS = (
    "target",
    "external",
    "model",
    "split",
    "stage",
    "trial",
    "part",
    "row_id",
    "fold",
    "class",
    "x",
    "epoch",
    "rows",
)
_KEYS = (*_FIT_KEYS, "step", "slice", "bin", "analysis", "subject", "other", "statistic", "feature", "metric")
_DESIGN_KEYS = ("design", "number", "name", "rank")
_MEASURED = ("actual", "actual_class", "extended")
_ROUNDING = 1e-9
"""A model may refuse a scrambled row, and a matrix product's last bits follow the number of its rows."""


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["identical", "equal", "different"]
    """`equal` means that the environment has changed, and every number is within the tolerance."""
    findings: list[str] = field(default_factory=list)
    leaks: list[str] | None = None
    """None if leakage was not looked for."""

    @property
    def passed(self) -> bool:
        return self.outcome != "different" and not self.leaks


def verify_run(run: StoredRun, pool: Pool, tolerance: float, leakage: bool) -> Verdict:
    require_data(run)
    if faults := damage(run):
        return Verdict("different", faults)
    with stored_program(run) as program, scratch_folder() as warehouse:
        if run.by_target()[0].only_target is None:
            models = _models_of(run, program.models)
        else:
            views = {view.about["target"]: view for view in run.by_target()}
            models = {name: _models_of(view, program.models.get(name, {})) for name, view in views.items()}
        again = run_study(program.study, models, pool, warehouse, whole=not run.partial, fresh=True)
        verdict = _compared(run, again, tolerance)
        if not leakage:
            return verdict
        targets = zip(run.by_target(), again.by_target(), each_target(program.study, models), strict=True)
        leaks = [leak for stored, new, own in targets for leak in _leaks(stored, new, *own, pool)]
        return replace(verdict, leaks=leaks)


def _models_of(run: StoredRun, listed: Mapping[str, Any]) -> dict[str, Any]:
    if lacking := [name for name in run.about["models"] if name not in listed]:
        raise UserError(f"The run has the model `{lacking[0]}`, which its run.py does not list.")
    return {name: listed[name] for name in run.about["models"]}


def _compared(run: StoredRun, again: StoredRun, tolerance: float) -> Verdict:
    if run.code_hash != again.code_hash:
        return Verdict("different", ["the stored code is not the code that ran"])
    if run.data_hash != again.data_hash:
        return Verdict("different", ["the stored data is not the data that ran"])
    now = again.environment
    changes = [
        f"{name} was {run.environment.get(name, 'absent')} and is {now.get(name, 'absent')}"
        for name in dict.fromkeys([*run.environment, *now])
        if run.environment.get(name) != now.get(name)
    ]
    largest = 0.0
    # Only an exact comparison serves for what was learned and is held as text, such as a threshold.
    for name in (*COMPARED, *(() if changes else _TEXTUAL)):
        if not run.holds(TABLES[name]):
            continue
        stored = table_of(run, name).select(column.name for column in TABLES[name].columns_in(run.format))
        # A parameter that is an object may be stored with its address in memory.
        stored = stored.drop("params") if name == "models" else stored
        # The tolerance applies only if the environment has changed, which could explain a difference.
        found = _gap(name, stored, table_of(again, name), tolerance if changes else 0.0)
        if found.place:
            if run.averages_splits:
                rows = "" if name in _ROW_LEVEL else "its splits and predictions regenerate, but "
                changes.append(f"{rows}it was scored by the rules of specc 0.1: verify it with that version")
            return Verdict("different", [found.place, *changes])
        largest = max(largest, found.largest)
    if largest:
        size = f"values differ by at most {largest:.1e} of their size; {tolerance:g} is allowed"
        return Verdict("equal", [size, *changes])
    if run.format == again.format and run.results_hash != again.results_hash:
        return Verdict("different", ["the recorded results_hash is not that of the tables"])
    return Verdict("identical", changes)


class Gap(NamedTuple):
    """The largest difference between two tables, and the first `place` that is over the tolerance, if any."""

    largest: float = 0.0
    """Relative to the value or, for values near 0, to the median size of its column."""
    place: str | None = None


def _gap(table: str, stored: pl.DataFrame, again: pl.DataFrame, tolerance: float = 0.0) -> Gap:
    columns = [name for name in stored.columns if name not in _UNCOMPARED]
    keys = [name for name in _KEYS if name in columns]
    if "design" in columns:
        keys = [name for name in _DESIGN_KEYS if name in columns]
    stored, again = (frame.select(columns).sort(keys, maintain_order=True) for frame in (stored, again))
    if stored.equals(again):
        return Gap()
    for one, other, side in ((stored, again, "only stored"), (again, stored, "not stored")):
        if (alone := one.join(other, keys, how="anti", nulls_equal=True, maintain_order="left")).height:
            return Gap(np.inf, f"{table}, {_place(alone, keys, 0)}: this row is {side}")
    if stored.height != again.height:
        return Gap(np.inf, f"{table}: {stored.height} rows are stored, and {again.height} regenerated")
    sizes = np.column_stack([_relative_differences(stored[name], again[name]) for name in columns])
    if not len(over := np.argwhere(sizes > tolerance)):
        return Gap(float(sizes.max()))
    row, name = int(over[0, 0]), columns[over[0, 1]]
    values = f"`{name}` is {stored[row, name]!r} as stored, and {again[row, name]!r} regenerated"
    return Gap(float(sizes.max()), f"{table}, {_place(stored, keys, row)}: {values}")


def _relative_differences(stored: pl.Series, again: pl.Series) -> np.ndarray:
    differs = stored.ne_missing(again).to_numpy()
    if not stored.dtype.is_float() or not differs.any():
        return np.where(differs, np.inf, 0.0)
    scale = stored.abs().clip(lower_bound=cast(float, stored.abs().median()))
    relative = ((stored - again).abs() / scale).fill_null(np.inf).to_numpy()
    return np.where(differs, relative, 0.0)


def _place(frame: pl.DataFrame, keys: list[str], row: int) -> str:
    return ", ".join(f"{key} {frame[row, key]}" for key in keys if frame[row, key] is not None)


@dataclass(frozen=True, eq=False)
class _Scrambler:
    """Gives the test rows other values. Filters keep the same rows as in the run, whatever they now hold."""

    test: pl.Series
    dropped: pl.DataFrame

    def cells(self, table: Table) -> Table:
        at = np.flatnonzero(table.row_ids.is_in(self.test.implode()).to_numpy())
        return _with_scrambled_cells(table, at, table.frame.columns, np.random.RandomState(0))

    def verdicts(self, step: str, row_ids: pl.Series) -> pl.Series:
        return ~row_ids.is_in(self.dropped.filter(name=step)["row_id"].implode())


def _with_scrambled_cells(
    table: Table, at: np.ndarray, columns: Sequence[str], random: np.random.RandomState
) -> Table:
    """The rows `at` get other values in these columns, and other curves."""
    frame = pl.DataFrame(
        {
            name: _scrambled(values_of(table.frame, name), at, random) if name in columns else cells
            for name, cells in table.frame.to_dict().items()
        }
    )
    if table.curves is None:
        return replace(table, frame=frame)
    y = table.curves.y.copy()
    y[at] = y[random.permutation(at)] * random.uniform(1.5, 3, (len(at), 1))
    return replace(table, frame=frame, curves=replace(table.curves, y=y))


def _scrambled(column: pl.Series, at: np.ndarray, random: np.random.RandomState) -> pl.Series:
    """The rows `at` get other rows' values. Numbers are also scaled up, to change the mean and range."""
    drawn = column.gather(random.randint(len(column), size=len(at)))
    if column.dtype.is_numeric():
        drawn = (drawn * random.uniform(1.5, 3, len(at))).cast(column.dtype, strict=False)
    index = np.arange(len(column))
    index[at] = len(column) + np.arange(len(at))
    return pl.concat([column, drawn]).gather(index)


def _leaks(
    run: StoredRun, again: StoredRun, study: StudyDefinition, models: Mapping[str, Any], pool: Pool
) -> list[str]:
    """Trains one target with scrambled rows, and compares it with `again`, the regenerated run."""
    found = _split_groups(table_of(run, "splits"))
    with open_session(pool, fresh=True) as session:
        external = ExternalTables()
        if study.external:
            loaded = load(study, models, cascade)
            external = _scrambled_tables(loaded, read_external(loaded, models))
            setup = Setup(**vars(loaded), splits=[], notes=[], external=external)
            found += _external_leaks(again, setup, models, session)
        setup = with_equations(replace(_with_scrambled_test(run, study, models), external=external))
        (split,) = setup.splits
        results = train_split(setup, models, session, split)
    scrambled = "the test rows and external tables" if external.tables else "the test rows"
    written = Findings.pooled([found for result in results for found in result.findings])
    for name, frame in {**fit_tables(setup, results), **written.tables}.items():
        untested = [pl.col("part") != "test"] if _has_parts(name) else []
        if name == "class_scores":
            # Any class of a test row is listed, with a score of 0. Scrambling may add one, or a gap.
            untested.append(pl.col("class").is_in(np.unique(setup.rows.y[split.train]).tolist()))
        found += _changes(scrambled, again, name, frame, [pl.col("split") == split.number, *untested])
    return [f"for `{study.target}`, {leak}" for leak in found] if study.other_targets else found


def _with_scrambled_test(run: StoredRun, study: StudyDefinition, models: Mapping[str, Any]) -> Setup:
    """The study with one split, its first. A target with gaps may have no split 0."""
    splits, dropped = table_of(run, "splits"), table_of(run, "dropped")
    number = splits["split"].sort()[0]
    first = splits.filter(split=number)
    # A row that is tested for another target must not reach this one's models either.
    test = table_of(run.whole or run, "splits").filter(split=number, part="test")["row_id"]
    # The groups are the run's own, since scrambled rows would have other twins.
    ungrouped = replace(study, analyses=(), split=replace(study.split, group=[]))
    loaded = load(ungrouped, models, cascade, _Scrambler(test, dropped))
    placed = loaded.table.row_ids.to_frame("row_id").join(first, "row_id", how="left", maintain_order="left")
    rows = loaded.rows.with_groups(first_equal_row([placed["group_id"]]))
    train = np.flatnonzero((placed["part"] == "train").fill_null(False).to_numpy())
    folds = [train[fold.held_positions] for fold in folds_of(rows.take(train), study.validation)]
    # A formula may fail on scrambled rows, so one training row stands in for the test part.
    part = SplitRows(number, train, train[:1], folds)
    return Setup(**vars(replace(loaded, rows=rows)), splits=[part], notes=[])


def _scrambled_tables(loaded: LoadedStudy, external: ExternalTables) -> ExternalTables:
    """Every row gets another target. Every second row keeps its features, and so must keep its prediction."""
    study, tables = loaded.study, []
    for one in external.tables:
        random, rows = np.random.RandomState(0), np.arange(one.table.frame.height)
        table = _with_scrambled_cells(one.table, rows[1::2], one.table.frame.columns, random)
        if study.task.has_classes:
            # Classes are drawn from the study's, since the table may hold just one.
            drawn = values_of(loaded.table.frame, study.target).gather(
                random.randint(len(loaded.rows), size=len(rows))
            )
            table = replace(table, frame=table.frame.with_columns(drawn.alias(study.target)))
        else:
            table = _with_scrambled_cells(table, rows[::2], study.task.columns(study.target), random)
        tables.append(replace(one, table=table))
    return replace(external, tables=tables)


def _external_leaks(again: StoredRun, setup: Setup, models: Mapping[str, Any], session: Session) -> list[str]:
    unchanged = [f"{one.name}:{row}" for one in setup.external.tables for row in one.table.row_ids[::2]]
    findings = with_selected(score_external(setup, models, session), table_of(again, "leaderboard"))
    found = []
    for name, frame in findings.tables.items():
        if name == "models":
            found += _changes("the external tables", again, name, frame, [pl.col("split").is_null()])
        elif _has_parts(name):
            rows = [pl.col("part") == "external", pl.col("row_id").is_in(unchanged)]
            found += _changes("the external tables", again, name, frame, rows, _MEASURED, _ROUNDING)
    return found


def _has_parts(table: str) -> bool:
    return any(column.name == "part" for column in TABLES[table].columns)


def _changes(
    scrambled: str,
    again: StoredRun,
    table: str,
    frame: pl.DataFrame,
    rows: Sequence[pl.Expr],
    ignored: Sequence[str] = (),
    tolerance: float = 0.0,
) -> list[str]:
    """The first place where these `rows` of a frame are not those of the regenerated run, if there is one."""
    frames = (table_of(again, table), conformed(TABLES[table], frame, "", ""))
    before, after = (one.filter(rows).drop("target", *ignored, strict=False) for one in frames)
    place = _gap(table, before, after, tolerance).place
    return [f"scrambling {scrambled} changes {place.replace('regenerated', 'then')}"] if place else []


def _split_groups(splits: pl.DataFrame) -> list[str]:
    places = splits.group_by("split", "group_id", maintain_order=True).agg(pl.col("fold").n_unique())
    first = places.filter(pl.col("fold") > 1).head(1).rows()
    return [
        f"in split {at}, the group `{group}` lies in more than one part or fold" for at, group, _ in first
    ]
