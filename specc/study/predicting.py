"""A study's model, trained on all its rows, and what it says of new ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from specc.data.engine import evaluate
from specc.data.ingest import Table
from specc.data.steps import Filter, read_sql
from specc.errors import UserError
from specc.estimators.combiner import Combiner
from specc.estimators.normalizing import chain
from specc.estimators.prepared import Prepared
from specc.estimators.search import Search
from specc.estimators.training import FitError, Trained, folds_of, outputs_of
from specc.fitting.rows import Rows
from specc.fitting.threads import side_by_side
from specc.notes import Note
from specc.scoring.conformal import Margin, margin
from specc.scoring.outputs import Outputs
from specc.study.domain import Fault, reasons
from specc.study.loading import Loaded, derivation, domain_of, predicted_column, read_by, with_columns

_CHUNK = 32_768
"""Rows. It is fixed, since a matrix product's last bits can depend on its size."""


@dataclass(frozen=True, eq=False)
class Answers:
    columns: pl.DataFrame
    """A row for each new row or, for curves, for each of their points."""
    rows: np.ndarray
    """The new row that each belongs to."""
    notes: list[Note]


def answers(loaded: Loaded, trained: Trained, new: Table, level: float, threads: int) -> Answers:
    needed = read_by(loaded, trained.model)
    table = with_columns(loaded, new, needed)
    frame, domain = table.frame, domain_of(loaded, trained.model)

    def answer(start: int) -> tuple[Outputs, list[Fault]]:
        chunk = frame[start : start + _CHUNK]
        try:
            return outputs_of(trained.model, Rows(chunk)), list(domain.faults(chunk))
        except FitError as error:
            raise UserError(f"These rows cannot be predicted: {error}") from error

    parts, faults = zip(*side_by_side(answer, range(0, frame.height, _CHUNK), threads), strict=True)
    outputs = Outputs.pooled(parts)
    found = [(same[0][0], np.concatenate([holds for _, holds in same])) for same in zip(*faults, strict=True)]
    reason = reasons([*found, *_failed_filters(loaded, table)], frame.height)
    rows, notes = np.arange(frame.height), list(table.notes)
    columns: dict[str, Any] = {}
    if outputs.classes is not None:
        columns["predicted"] = predicted_column(outputs)
        scores = dict(zip(outputs.classes.tolist(), outputs.scores.T, strict=True))
        columns |= {
            f"score_{label}": scores.get(label, np.zeros(len(rows))) for label in loaded.study.classes
        }
    else:
        if outputs.predicted.ndim == 2 and loaded.table.curves:
            columns["x"] = np.tile(loaded.table.curves.x, len(rows))
            rows = np.repeat(rows, len(loaded.table.curves.x))
        reach = _margin(loaded, trained, level)
        if reach is None:
            cause = (
                f"a level of {level:g} needs more groups"
                if trained.held_out
                else "the model is not validated"
            )
            notes.append(Note("no_interval", "level", f"`lower` and `upper` are empty: {cause}."))
        bounds = reach.around(outputs.predicted) if reach else [np.full(len(rows), np.nan)] * 2
        for name, values in zip(("predicted", "lower", "upper"), (outputs.predicted, *bounds), strict=True):
            columns[name] = pl.Series(values.ravel(), nan_to_null=True)
    columns |= {"in_domain": reason.is_null().gather(rows), "reason": reason.gather(rows)}
    return Answers(pl.DataFrame(columns), rows, notes)


def useful_columns(loaded: Loaded, model: Any) -> list[str]:
    """Those that a model reads or a filter tests, and all that they are derived from."""
    steps = read_sql(loaded.study.sql)
    useful = dict.fromkeys(read_by(loaded, model))
    for step in reversed(steps):
        if isinstance(step, Filter) or step.name in useful:
            useful |= dict.fromkeys(step.columns)
    return list(useful)


def _failed_filters(loaded: Loaded, table: Table) -> Iterator[Fault]:
    """A filter whose columns are not given, such as one on the target, cannot be tested."""
    for step in read_sql(loaded.study.sql):
        if isinstance(step, Filter) and not derivation(loaded.study, step.columns, table.frame.columns)[1]:
            verdicts = evaluate(step.expression, with_columns(loaded, table, step.columns).frame)
            yield f"fails the filter `{step.name}`", ~verdicts.fill_null(True).to_numpy()


def _margin(loaded: Loaded, trained: Trained, level: float) -> Margin | None:
    if not trained.held_out:
        return None
    held = loaded.rows.take(
        np.concatenate([fold.positions for fold in folds_of(loaded.rows, loaded.study.validation)])
    )
    return margin(
        held.y, Outputs.pooled(trained.held_out).predicted, held.groups, level, _on_log_scale([trained.model])
    )


def _on_log_scale(models: Sequence[Any]) -> bool:
    """Whether each single model among these learns the logarithm of the target."""

    def learns_log(model: Any) -> bool:
        if isinstance(model, Search):
            return learns_log(model.estimator)
        if isinstance(model, Combiner):
            return _on_log_scale(list(model.members.values()))
        return isinstance(model, Prepared) and "log" in chain(model.normalize_target)

    return all(map(learns_log, models))
