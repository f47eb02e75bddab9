"""Asking a trained model about rows that have been altered, and pooling what it predicts over the splits."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import polars as pl

from specc.catalogue.analyses import Alter
from specc.errors import UserError
from specc.estimators.corrections import corrections_in
from specc.estimators.prepared import Prepared
from specc.estimators.training import FitError, columns_read, outputs_of
from specc.fitting.fit import Failure
from specc.fitting.rows import Rows
from specc.notes import Note
from specc.prediction.final_model import prepared_in
from specc.program.raw_inputs import RawInputs
from specc.scoring.predictions import Predictions
from specc.study.analyses.analysis import AnalysedModel, Analysis, Findings, diagnostics, is_among
from specc.study.setup import Setup

_BATCH_ROWS = 50_000
_BATCH_CELLS = 2_000_000


class Probe:
    """One model as fitted in one split. `features` are the columns to alter, and `frame` has all their rows.

    They are the model's raw inputs, from which `predict` derives the rest, unless `alter` says `features`.
    """

    def __init__(self, setup: Setup, model: AnalysedModel, analysis: str, alter: Alter = "inputs") -> None:
        self.setup, self.name, self.split, self.fitted = setup, model.name, model.split, model.trained.model
        self.analysis = analysis
        self.notes: list[Note] = []
        read = columns_read([self.fitted])
        self._read = setup.rows.narrowed(read).X.columns
        self._own = [name for name in read or setup.study.features if name not in setup.study.responses]
        self._given = self._own if alter == "features" else []
        self._start_from(self._given)
        for name, reason in self.inputs.kept.items():
            message = f"`{analysis}` takes `{name}` as an input, and does not compute it again: it {reason}."
            self.notes.append(Note(analysis, name, message))
        for name in self.inputs.keys:
            message = f"`{analysis}` alters `{name}`, but does not look up the columns joined by it again."
            self.notes.append(Note(analysis, name, message))

    def _start_from(self, given: Sequence[str]) -> None:
        self.inputs = RawInputs(self.setup, self._own, given)
        self.features = self.inputs.names
        self.frame = self.inputs.frame(name for name in self._read if name not in self._own)

    def altering(self, names: Sequence[str]) -> "Probe":
        """One whose inputs include those of these columns that reach the model. It shares the notes."""
        if self._given or set(names) <= set(self.features):
            return self
        other = copy(self)
        other._start_from(names)
        return other

    @property
    def prepared(self) -> Prepared | None:
        return prepared_in(self.fitted)

    @cached_property
    def classes(self) -> list[str]:
        return np.unique(self.setup.rows.y).tolist() if self.setup.study.task.has_classes else []

    def outputs(self, predictions: Predictions) -> np.ndarray:
        """As `as_matrix`, for all the study's classes. One that the split never trained on scores 0."""
        return (predictions.over(np.array(self.classes)) if self.classes else predictions).as_matrix()

    def is_ordered(self, name: str) -> bool:
        """Whether a column holds numbers or dates, and not categories."""
        kind = self.frame.schema[name]
        return (kind.is_numeric() or kind.is_temporal()) and name not in self.setup.study.categorical

    def random(self, stream: int) -> np.random.Generator:
        """The same for every model, so that they are compared on the same rows."""
        return np.random.default_rng([self.setup.study.validation.seed, self.split.number, stream])

    def sample(self, positions: np.ndarray, most: int) -> np.ndarray:
        if len(positions) <= most:
            return positions
        return np.sort(self.random(0).choice(positions, most, replace=False))

    def predict(self, frame: pl.DataFrame) -> Predictions:
        try:
            frame, not_finite = self.inputs.with_features(frame)
        except UserError as error:
            raise FitError(str(error)) from error
        for name in not_finite:
            message = (
                f"`{name}` is not finite in some rows that `{self.analysis}` altered, as after a division by "
                "0. It is missing there, as it would be in a new row."
            )
            self.notes.append(Note(self.analysis, name, message))
        return outputs_of(self.fitted, Rows(pl.DataFrame([frame.get_column(name) for name in self._read])))

    def predict_each(self, frames: Iterable[pl.DataFrame], rows: int) -> Iterator[Predictions]:
        """For frames of `rows` rows each. Many go into one call, and only those are held in memory."""
        width = self.setup.rows.y[:1].size + self.frame.width + len(self.inputs.steps)
        per_call = max(1, min(_BATCH_ROWS, _BATCH_CELLS // width) // rows)
        remaining = iter(frames)
        while batch := list(islice(remaining, per_call)):
            predictions = self.predict(pl.concat(batch, how="vertical_relaxed", rechunk=True))
            yield from map(predictions.take, np.arange(len(batch) * rows).reshape(-1, rows))


def values_by_key(pairs: Iterable[tuple[Any, float]]) -> dict[Any, np.ndarray]:
    """Each key's values, in order and without NaN."""
    grouped: dict[Any, list[float]] = {}
    for key, value in pairs:
        grouped.setdefault(key, []).append(value)
    return {key: np.array(values)[~np.isnan(values)] for key, values in grouped.items()}


@dataclass(frozen=True, kw_only=True)
class Explanation(Analysis):
    """An analysis of trained models. One that cannot predict the altered rows is left out, with a note."""

    models: Sequence[str] | None = None
    alter: Alter = "inputs"
    name: ClassVar[str]

    def in_split(self, probe: Probe) -> Any:
        """What one split shows. Any notes are added to the probe's."""
        raise NotImplementedError

    def over_splits(self, model: str, splits: Sequence[Any]) -> Findings:
        """What is stored of a model, given what `in_split` returned for each split."""
        raise NotImplementedError

    def of_model(self, setup: Setup, model: AnalysedModel) -> Findings:
        if not is_among(self.models, model.name, model.role):
            return Findings()
        probe = Probe(setup, model, self.name, self.alter)
        if corrections_in(probe.fitted):
            message = (
                f"`{self.name}` explains the whole prediction of `{model.name}`: the corrected model and its "
                "correction together, not the correction alone."
            )
            probe.notes.append(Note(self.name, model.name, message))
        try:
            found = self.in_split(probe)
        except FitError as error:
            found, probe.notes = Failure(str(error)), []
        return Findings(interim=[(model.name, found, probe.inputs.derived)], notes=probe.notes)

    def concluded(self, findings: Findings, leaderboard: pl.DataFrame) -> Findings:
        by_model: dict[str, list[Any]] = {}
        derived: dict[str, dict[str, None]] = {}
        for model, found, names in findings.interim:
            by_model.setdefault(model, []).append(found)
            derived.setdefault(model, {}).update(dict.fromkeys(names))
        concluded = [findings]
        for model, splits in by_model.items():
            # One failure leaves a model out, or the splits that happened to succeed would pass for all.
            if failures := [found for found in splits if isinstance(found, Failure)]:
                cause = failures[0].reason.rstrip(".")
                message = f"`{self.name}` leaves out `{model}`. On rows with altered features, {cause}."
                if derived[model]:
                    message += " With `alter: features`, derived columns keep values that the table has."
                concluded.append(Findings(notes=[Note(self.name, model, message)]))
                continue
            concluded.append(self.over_splits(model, splits))
            if derived[model]:
                followed = ((name, self.name, "derived_again", 1.0) for name in derived[model])
                concluded.append(diagnostics("derived_again", followed, model=model))
        return Findings.pooled(concluded)
