"""A meta-model over its members' out-of-fold predictions, and `Auto`, a stack with no settings."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from specc.catalogue import fit_counts
from specc.catalogue.names import META_MODELS
from specc.catalogue.portfolio import blend_loss
from specc.errors import suggestion
from specc.estimators.combiners.blends import Blend, ScoreBlend
from specc.estimators.combiners.combiner import Combiner
from specc.estimators.combiners.meta_model import MetaClassifier, MetaModel, ScoreMean
from specc.estimators.kept_folds import validation_results
from specc.estimators.prepared import Prepared
from specc.estimators.preprocessing.encoder import as_frame
from specc.estimators.threshold import without_threshold
from specc.estimators.training import (
    Composite,
    FitError,
    Fold,
    Need,
    TrainedModel,
    Undecided,
    columns_read,
    fitted_models,
    fold_fits,
    folds_of,
    needs_if_it_may_fail,
    once_for,
    outputs_of,
    results_or_raise,
    train,
    tuned_outline_of,
)
from specc.fitting.fit import Fit
from specc.fitting.rows import Rows
from specc.fitting.session import fit_many
from specc.scoring.predictions import Predictions
from specc.splits.folds import Validation


@dataclass(eq=False, repr=False)
class Stack(Combiner):
    """`passthrough` names raw columns for the meta-model to see too, of which some may be `categorical`.

    `folds` changes only the rows that the meta-model learns from; the stack is validated like any model.
    """

    _: KW_ONLY
    meta: str = "ridge"
    passthrough: Sequence[str] = ()
    categorical: Sequence[str] = ()
    folds: int | None = None

    def learn(self, rows: Rows) -> TrainedModel:
        if self.meta not in META_MODELS:
            raise ValueError(f"`{self.meta}` is no meta-model. {suggestion(self.meta, META_MODELS)}")
        trained = self.train_members(rows)
        self.columns_ = np.unique(rows.y) if self.classifies else np.arange(rows.y[0].size)
        positions, meta_rows = self._meta_rows(rows, trained)
        fits = []
        for k, fold in enumerate(folds_of(rows, self.validation)):
            # One fit gives both `held_out` and `tuned_held_out`, by predicting the fold's rows twice.
            inputs = [
                self._inputs(fold.held, [one.held_out[k] for one in trained.values()]),
                self._inputs(fold.held, [one.tuned_held_out[k] for one in trained.values()]),
            ]
            fits.append(self._meta_fit(_outside_fold(fold, positions, meta_rows), Rows(pl.concat(inputs))))
        fits.append(self._meta_fit(meta_rows))
        *held, final = results_or_raise(validation_results(fits, rows, self.validation))
        self.meta_ = final.model
        held_out, tuned_held_out = zip(*(_halves(result.outputs) for result in held), strict=True)
        seconds = sum(one.seconds for one in trained.values()) + sum(one.seconds for one in (*held, final))
        tuned = self.with_tuned_members(trained)
        return TrainedModel(self, held_out, tuned, tuned_held_out, seconds, final.warnings)

    def needs(self, rows: Rows) -> list[Need]:
        needs, validation = super().needs(rows), self._meta_validation()
        if validation != self.validation:
            for member in self.members.values():
                needs += _out_of_fold_needs(member, rows, validation)
        # The meta-model's inputs are results, so the raw rows stand in for them.
        positions = np.sort(_held_positions(rows, validation))
        meta, meta_rows = Undecided(self._prepared_meta(rows, [])), rows.take(positions)
        folds = folds_of(rows, self.validation)
        fits = [Fit(meta, _outside_fold(fold, positions, meta_rows), fold.held) for fold in folds]
        return [*needs, Need([*fits, Fit(meta, meta_rows)], fit_counts.on_folds_and_all_rows(1, len(folds)))]

    def on_fold(self, rows: Rows, k: int) -> "Stack":
        trained = {name: train(self.members[name], rows, self.validation) for name in self.members_}
        others = _outside_fold(folds_of(rows, self.validation)[k], *self._meta_rows(rows, trained))
        fold_copy = self.with_fold_members(rows, k)
        (fold_copy.meta_,) = fitted_models([self._meta_fit(others)], f"fold {k}")
        return fold_copy

    def outputs(self, rows: Rows) -> Predictions:
        inputs = self._inputs(rows, [outputs_of(member, rows) for member in self.members_.values()])
        return outputs_of(self.meta_, Rows(inputs))

    def reads(self) -> list[str] | None:
        return columns_read(self.wrapped(), also=self.passthrough)

    def details(self) -> dict[str, Any]:
        meta = self.meta_.estimator_
        if type(meta) is not type(self.meta_.estimator):
            # A stand-in has no weights: the rows had one class, or there is one model per column.
            return super().details()
        width = len(self.members_) * (len(self.columns_) if self.classifies else 1)
        weights, others = meta.weights(width)
        return super().details() | {
            "weights": dict(zip(self.members_, weights, strict=True)),
            "feature_weights": dict(zip(self.meta_.encoder_.names[width:], others, strict=False)),
            "intercept": meta.intercept_,
            "alpha": meta.alpha_,
        }

    def meta_model(self, rows: Rows, columns: list[list[int]]) -> Any:
        """For classes, `columns[i][c]` is where member i's score for class c lies among the inputs."""
        seed = self.validation.seed
        if rows.task.has_classes:
            if self.meta == "non_negative":
                return ScoreMean(columns)
            return MetaClassifier(self.meta, seed, columns)
        return MetaModel(self.meta, seed, shared_weights=rows.target_columns == 1)

    def _meta_fit(self, meta_rows: Rows, held: Rows | None = None) -> Fit:
        columns = []
        if self.classifies:
            # Each member has an input for every class, but these rows may lack some of the classes.
            present = np.searchsorted(self.columns_, np.unique(meta_rows.y))
            columns = [(at * len(self.columns_) + present).tolist() for at in range(len(self.members_))]
        return Fit(self._prepared_meta(meta_rows, columns), meta_rows, held)

    def _prepared_meta(self, rows: Rows, columns: list[list[int]]) -> Prepared:
        model = self.meta_model(rows, columns)
        return Prepared(
            model, categorical=self.categorical, normalize_features="none", normalize_target="none"
        )

    def _meta_validation(self) -> Validation:
        return replace(self.validation, folds=self.folds or self.validation.folds)

    def _meta_rows(self, rows: Rows, trained: Mapping[str, TrainedModel]) -> tuple[np.ndarray, Rows]:
        """The rows that the meta-model learns from, in file order, and their positions in `rows`."""
        validation = self._meta_validation()
        if validation == self.validation:
            by_member = [one.tuned_held_out for one in trained.values()]
        else:
            by_member = [_out_of_fold(one.tuned, rows, validation) for one in trained.values()]
        dealt = _held_positions(rows, validation)
        order = np.argsort(dealt)
        covered = rows.take(dealt[order])
        inputs = self._inputs(covered, [Predictions.pooled(folds).take(order) for folds in by_member])
        return dealt[order], Rows(inputs, covered.y, covered.groups, task=rows.task)

    def _inputs(self, rows: Rows, outputs: Sequence[Predictions]) -> pl.DataFrame:
        values = [
            one.over(self.columns_).scores if self.classifies else one.predicted.reshape(len(rows), -1)
            for one in outputs
        ]
        columns = [pl.Series(member_output(at), column) for at, column in enumerate(np.hstack(values).T)]
        if self.passthrough:
            raw = as_frame(rows.narrowed(self.passthrough).X)
            columns += [raw.get_column(name) for name in self.passthrough]
        return pl.DataFrame(columns)


class Auto(Stack):
    """A weighted mean of its members. One that cannot be fitted to these rows is left out, with a warning."""

    def __init__(self, members: Mapping[str, Any], validation: Validation) -> None:
        """It takes none of a stack's settings."""
        self.members = members
        self.validation = validation

    def learn(self, rows: Rows) -> TrainedModel:
        self.left_out_: list[str] = []
        return replace(super().learn(rows), warnings=self.left_out_)

    def on_member_failure(self, name: str, error: FitError) -> None:
        self.left_out_.append(f"its member `{name}` is left out: {error}")
        if len(self.left_out_) == len(self.members):
            raise error

    def member_needs(self, member: Any, rows: Rows) -> list[Need]:
        return needs_if_it_may_fail(member, rows, self.validation)

    def fold_needs(self, rows: Rows) -> list[Need]:
        return [replace(need, certain=False) for need in super().fold_needs(rows)]

    def meta_model(self, rows: Rows, columns: list[list[int]]) -> Any:
        task = rows.task
        loss = blend_loss(task.name, task.metric(self.validation.metric).name, task.positive)
        if task.has_classes:
            return ScoreBlend(columns, balanced=loss == "balanced")
        return Blend(loss, one_unit=task.has_curves)


def member_output(at: int) -> str:
    """The name of one of the meta-model's inputs."""
    return f"(member's output {at})"


def _out_of_fold(tuned: Any, rows: Rows, validation: Validation) -> Sequence[Predictions]:
    """A tuned member's predictions on other folds than those that it was tuned on."""
    tuned = without_threshold(tuned)
    if isinstance(tuned, Composite):
        return _validated_by(tuned, validation).learn(rows).tuned_held_out
    results = results_or_raise(fit_many(fold_fits(tuned, rows, validation)), final=False)
    return [result.outputs for result in results]


def _out_of_fold_needs(member: Any, rows: Rows, validation: Validation) -> list[Need]:
    def state() -> list[Need]:
        tuned = without_threshold(tuned_outline_of(member))
        if isinstance(tuned, Composite):
            return list(_validated_by(tuned, validation).needs(rows))
        return [Need(fold_fits(tuned, rows, validation), fit_counts.on_folds(1, validation.folds))]

    return once_for(member, rows, ("out-of-fold needs", validation), state)


def _validated_by(model: Any, validation: Validation) -> Any:
    """A copy on other folds. Combiners within it change too, since they are combined fold by fold."""
    model = without_threshold(model)
    if not isinstance(model, Combiner):
        return model
    members = {name: _validated_by(member, validation) for name, member in model.members.items()}
    return copy.copy(model).set_params(members=members, validation=validation)


def _halves(outputs: Predictions) -> list[Predictions]:
    return [outputs.take(half) for half in np.split(np.arange(len(outputs.predicted)), 2)]


def _held_positions(rows: Rows, validation: Validation) -> np.ndarray:
    """Fold after fold. With an `order`, the earliest rows are in no fold."""
    return np.concatenate([fold.held_positions for fold in folds_of(rows, validation)])


def _outside_fold(fold: Fold, positions: np.ndarray, meta_rows: Rows) -> Rows:
    return meta_rows.take(np.flatnonzero(~np.isin(positions, fold.held_positions)))
