"""What the models say of a whole population of designs, and how those do by the conditions and goals."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from specc.columns import numbers, values_of
from specc.data.ingest import Table
from specc.data.steps import Filter, read_sql
from specc.errors import UserError
from specc.prediction.candidates import read_candidates
from specc.prediction.designs.conditions import Condition, of_domains, of_expression, of_sign, of_total
from specc.prediction.designs.space import Space
from specc.prediction.final_model import FinalModel, KeptCascades
from specc.prediction.model_domain import ModelDomain
from specc.prediction.predictions import NoUsableRow, Predictor, predict_rows
from specc.program.designs import Design
from specc.program.rows import derivation, with_columns

HAS_VALUES = "has values"
"""The violation of a design for which a goal or a prediction has no value."""
_USUAL = 64


@dataclass(frozen=True, eq=False)
class Appraisal:
    frame: pl.DataFrame
    violations: Mapping[str, np.ndarray]
    """By condition: 0 where it is met, and more the farther a design is from that."""
    costs: np.ndarray
    """A row for each design and a column for each goal. Lower is better."""

    @property
    def violation(self) -> np.ndarray:
        return np.sum(list(self.violations.values()), axis=0)

    @property
    def feasible(self) -> np.ndarray:
        return np.asarray(self.violation == 0)

    def take(self, rows: np.ndarray) -> "Appraisal":
        """The designs at these positions."""
        violations = {name: values[rows] for name, values in self.violations.items()}
        return Appraisal(self.frame[rows], violations, self.costs[rows])

    @staticmethod
    def pooled(parts: Sequence["Appraisal"]) -> "Appraisal":
        return Appraisal(
            pl.concat([part.frame for part in parts], how="diagonal_relaxed", rechunk=True),
            {name: np.concatenate([part.violations[name] for part in parts]) for name in parts[0].violations},
            np.vstack([part.costs for part in parts]),
        )


class Appraiser:
    """Made once for a question, and then asked about one population after another."""

    def __init__(self, design: Design, finals: Mapping[str, FinalModel], threads: int = 1) -> None:
        self.design, self.threads = design, threads
        self.loaded = replace(next(iter(finals.values())).loaded, cascade=KeptCascades())
        study = self.loaded.study
        self.tested = (self.loaded.shared or self.loaded).table
        """The rows that have any of the study's targets."""
        self.categorical = [name for one in study.of_all_targets for name in one.categorical]
        self._where = [Filter(name, text) for name, text in design.where.items()]
        asked = [*design.goals, *(name for step in self._where for name in step.columns)]
        numeric = {target: final for target, final in finals.items() if _flat(final)}
        outputs = [name for target, final in numeric.items() for name in _outputs(target, final)]
        candidates = None
        self.candidates: Table | None = None
        if design.candidates:
            needed = [name for final in numeric.values() for name in final.columns]
            needed += [
                *derivation(study, asked, outputs)[1],
                *(name for one in design.totals for name in one.of),
            ]
            self.candidates = read_candidates(self.loaded, design, needed)
            candidates = self.candidates.frame.unique(maintain_order=True)
        self.space = Space.of(design, self.tested.frame, self.categorical, candidates)
        self.inputs = self.space.inputs
        self.finals = {
            target: final
            for target, final in numeric.items()
            if not derivation(study, final.columns, self.inputs)[1]
        }
        """Those whose columns the inputs give. A curve fits in no column of a design."""
        self._outputs = {target: _outputs(target, final) for target, final in self.finals.items()}
        self._given = [*self.inputs, *(name for names in self._outputs.values() for name in names)]
        filters = [step for step in read_sql(study.sql) if isinstance(step, Filter)]
        self._filters = [step for step in filters if self._can_make(step.columns)]
        self.untested = [step.name for step in filters if step not in self._filters]
        """The filters that read a column which a design does not have."""
        self._asked = [*asked, *(name for step in self._filters for name in step.columns)]
        steps = derivation(study, self._asked, self._given)[0]
        self._read = {*self._asked, *(name for step in steps for name in step.columns)}
        self._features = [name for final in self.finals.values() for name in final.columns]
        self._predictors = {
            target: Predictor(final, threads)
            for target, final in self.finals.items()
            if self._read & {*self._outputs[target]}
        }
        for target, predictor in self._predictors.items():
            if self._needs_bounds(target) and predictor.no_interval:
                raise UserError(f"`{target}` has no interval to design by: {predictor.no_interval}.")

    @cached_property
    def derived_ranges(self) -> dict[str, tuple[float, float]]:
        """The least and the most that tested rows have of each derived number that the question reads."""
        study, known = self.loaded.study, self.tested.frame
        asked = [*self.design.goals, *(name for step in self._where for name in step.columns)]
        names = [step.name for step in derivation(study, asked, self._given)[0]]
        if self.design.suggest:
            # A suggestion's predictions are too uncertain to be held to anything.
            names = [name for name in names if not derivation(study, [name], self.inputs)[1]]
        columns = (one for one in known if one.name in names and one.dtype.is_numeric() and one.count())
        return {one.name: (float(np.nanmin(numbers(one))), float(np.nanmax(numbers(one)))) for one in columns}

    @cached_property
    def conditions(self) -> list[Condition]:
        usual = self._predicted(self.space.draw(_USUAL, np.random.default_rng(self.design.seed)))
        conditions = [
            *(of_expression(step, "where", usual) for step in self._where),
            *(of_expression(step, "filter", usual) for step in self._filters),
            *map(of_total, self.design.totals),
        ]
        if not self.design.extrapolate:
            # A formula such as a net area holds only for designs that can be made. A search finds others.
            ranges = self.derived_ranges.items()
            conditions += [
                of_sign(name, low, high) for name, (low, high) in ranges if (low < 0) != (high > 0)
            ]
        if self.finals and not self.design.extrapolate:
            conditions.append(of_domains(_domains(self.finals.values()), self._features))
        return conditions

    def only(self, names: Collection[str]) -> "Appraiser":
        """One that has no goals and only these conditions, and so spares the models that they do not read."""
        narrow = copy(self)
        narrow.design = replace(self.design, goals={})
        narrow.conditions = [one for one in self.conditions if one.name in names]
        narrow._asked = [name for one in narrow.conditions for name in one.columns]
        steps = derivation(self.loaded.study, narrow._asked, self._given)[0]
        narrow._read = {*narrow._asked, *(name for step in steps for name in step.columns)}
        narrow._predictors = {
            target: one for target, one in self._predictors.items() if narrow._read & {*self._outputs[target]}
        }
        return narrow

    def appraise(self, inputs: pl.DataFrame, complete: bool = False) -> Appraisal:
        """Only what goals and conditions read or, if `complete`, all that `predict` says of these rows."""
        frame = self._complete(inputs) if complete else self._predicted(inputs)
        violations = {condition.name: condition.violation(frame) for condition in self.conditions}
        costs = self.costs(frame)
        gaps = [values_of(frame, name).is_null() for name in self.finals if name in frame.columns]
        violations[HAS_VALUES] = np.any([~np.isfinite(costs).all(axis=1), *gaps], axis=0) * 1e3
        return Appraisal(frame, violations, costs)

    def costs(self, frame: pl.DataFrame) -> np.ndarray:
        columns = [np.empty((frame.height, 0))]
        for name, goal in self.design.goals.items():
            values = numbers(values_of(frame, name))
            if isinstance(goal, str):
                columns.append(values if goal == "minimize" else -values)
            else:
                columns.append(np.abs(values - goal))
        return np.column_stack(columns)

    def inputs_of(self, frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([frame.get_column(name) for name in self.inputs])

    def with_derived(self, frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
        """The frame with those of these columns that it lacks."""
        lacking = [name for name in names if name not in frame.columns]
        return with_columns(self.loaded, self._table(frame), lacking).frame if lacking else frame

    def _table(self, frame: pl.DataFrame) -> Table:
        row_ids = pl.int_range(1, frame.height + 1, eager=True).cast(pl.String)
        return replace(self.tested, frame=frame, row_ids=row_ids, notes=(), curves=None)

    def _can_make(self, names: Sequence[str]) -> bool:
        return not derivation(self.loaded.study, names, self._given)[1]

    def _needs_bounds(self, target: str) -> bool:
        return any(
            name in self._read for name, own in self._outputs[target].items() if own in ("lower", "upper")
        )

    def _predicted(self, inputs: pl.DataFrame) -> pl.DataFrame:
        frame = self.with_derived(inputs, self._features)
        table = self._table(frame)
        for target, predictor in self._predictors.items():
            columns = pl.DataFrame()
            with suppress(NoUsableRow):
                columns = predictor.columns(table, self._needs_bounds(target))
            frame = frame.hstack(self._named(target, columns, frame.height))
        return self.with_derived(frame, self._asked)

    def _complete(self, inputs: pl.DataFrame) -> pl.DataFrame:
        table = self._table(self.with_derived(inputs, self._features))
        predicted, in_domain = [], np.ones(inputs.height, dtype=bool)
        for target, final in self.finals.items():
            columns = predict_rows(final, table, final.loaded.study.level, self.threads).columns
            predicted += self._named(target, columns, inputs.height)
            in_domain &= columns["in_domain"].to_numpy()
        steps = (step for step in read_sql(self.loaded.study.sql) if not isinstance(step, Filter))
        unwanted = {*self._given, *self.loaded.study.classes_by_target}
        derived = [step.name for step in steps if step.name not in unwanted and self._can_make([step.name])]
        frame = self.with_derived(table.frame.hstack(predicted), derived)
        own = [frame.get_column(name) for name in [*self.inputs, *derived]]
        return pl.DataFrame([*own, *predicted, pl.Series("in_domain", in_domain)])

    def _named(self, target: str, columns: pl.DataFrame, rows: int) -> list[pl.Series]:
        """The columns of `predict` under the names that a design gives them. Without any, they are NULL."""
        if columns.is_empty():
            classes = self.finals[target].loaded.study.task.has_classes
            return [
                pl.repeat(
                    None, rows, dtype=pl.String if classes and name == target else pl.Float64, eager=True
                ).alias(name)
                for name in self._outputs[target]
            ]
        return [columns[own].alias(name) for name, own in self._outputs[target].items() if own in columns]


def _domains(finals: Iterable[FinalModel]) -> list[ModelDomain]:
    """Targets that have the same rows and columns mostly have one domain, which need be tested only once."""
    return list({final.domain.key: final.domain for final in finals}.values())


def _flat(final: FinalModel) -> bool:
    return final.loaded.study.task.grid(final.loaded.table) is None


def _outputs(target: str, final: FinalModel) -> dict[str, str]:
    """A design's name for each column that `predict` gives."""
    study = final.loaded.study
    others = [f"score_{label}" for label in study.classes] if study.task.has_classes else ["lower", "upper"]
    return {target: "predicted"} | {f"{target}_{name}": name for name in others}
