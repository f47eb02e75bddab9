"""What all models made of named members have in common, and the two with no model on top of them."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from specc.catalogue import fit_counts
from specc.estimators.fold_needs import fold_needs
from specc.estimators.kept_folds import validation_results
from specc.estimators.search.search import Search
from specc.estimators.threshold import Threshold, without_threshold
from specc.estimators.training import (
    Composite,
    FitError,
    Need,
    TrainedModel,
    Undecided,
    fitted_models,
    fold_fits,
    fold_model,
    folds_of,
    judges_labels,
    need_of_singles,
    needs_of,
    once_for,
    outputs_of,
    results_or_raise,
    scores_of,
    train_or_error,
    train_singles,
    tuned_outline_of,
    with_params,
)
from specc.fitting.fit import Fit, FitResult, traits_of
from specc.fitting.rows import Rows
from specc.fitting.threads import side_by_side
from specc.scoring.predictions import Predictions
from specc.splits.folds import Validation


@dataclass(eq=False, repr=False)
class Combiner(Composite):
    members: Mapping[str, Any]
    validation: Validation

    def wrapped(self) -> list[Any]:
        if not isinstance(self.members, Mapping):
            raise TypeError("`members` must map names to estimators, as in {'forest': forest}.")
        return list(self.members.values())

    def train_members(self, rows: Rows) -> dict[str, TrainedModel]:
        results = side_by_side(
            lambda member: train_or_error(member, rows, self.validation), self.members.values()
        )
        trained = {}
        for name, result in zip(self.members, results, strict=True):
            if isinstance(result, FitError):
                self.on_member_failure(name, result)
            elif not result.held_out:
                raise FitError(f"its member `{name}` is not validated")
            else:
                trained[name] = result
        self.members_ = {name: member.model for name, member in trained.items()}
        return trained

    def on_member_failure(self, name: str, error: FitError) -> None:
        """Fails the combiner. One that can do without a member overrides this, and `member_needs`."""
        raise FitError(f"in its member `{name}`, {error}") from error

    def member_needs(self, member: Any, rows: Rows) -> list[Need]:
        return needs_of(member, rows, self.validation)

    def needs(self, rows: Rows) -> list[Need]:
        return [need for member in self.members.values() for need in self.member_needs(member, rows)]

    def tuned_outline(self) -> Any:
        return self._with_members({name: tuned_outline_of(one) for name, one in self.members.items()})

    def with_tuned_members(self, trained: Mapping[str, TrainedModel]) -> Self:
        """An unfitted copy whose members have their winning settings."""
        return self._with_members({name: one.tuned for name, one in trained.items()})

    def _with_members(self, members: Mapping[str, Any]) -> Self:
        return type(self)(**self.get_params(deep=False) | {"members": members})

    def with_fold_members(self, rows: Rows, k: int) -> Self:
        """A fitted copy whose members are their own models of fold k."""
        fold_copy = copy.copy(self)
        fold_copy.members_ = {
            name: fold_model(self.members[name], rows, self.validation, k) for name in self.members_
        }
        return fold_copy

    def fold_needs(self, rows: Rows) -> list[Need]:
        return [need for one in self.members.values() for need in fold_needs(one, rows, self.validation)]

    def details(self) -> dict[str, Any]:
        tuned = self._tuned_settings()
        return {"members": list(self.members)} | ({"tuned": tuned} if tuned else {})

    def _tuned_settings(self) -> dict[str, Any]:
        """What each member's search chose. Members of `auto`, or of a partial run, have no stored fit."""
        tuned = {}
        for name, member in getattr(self, "members_", {}).items():
            inner = member.model_ if isinstance(member, Threshold) else member
            if isinstance(inner, Search):
                tuned[name] = inner.best_params_
            elif isinstance(inner, Combiner):
                tuned |= inner._tuned_settings()
        return tuned


def _mean_of(outputs: Iterable[Predictions]) -> Predictions:
    """Of the predictions or, for classifiers, of the class scores."""
    parts = Predictions.aligned(list(outputs))
    if len(parts) == 1:
        return parts[0]
    if parts[0].classes is None:
        return Predictions(np.mean([part.predicted for part in parts], axis=0))
    scores = np.mean([part.scores for part in parts], axis=0)
    return Predictions(scores.argmax(axis=1), parts[0].classes, scores)


def _fold_means(by_model: Iterable[Sequence[Predictions]]) -> list[Predictions]:
    return [_mean_of(fold) for fold in zip(*by_model, strict=True)]


class Average(Combiner):
    def learn(self, rows: Rows) -> TrainedModel:
        trained = self.train_members(rows)
        held_out = _fold_means(one.held_out for one in trained.values())
        tuned_held_out = _fold_means(one.tuned_held_out for one in trained.values())
        seconds = sum(one.seconds for one in trained.values())
        return TrainedModel(self, held_out, self.with_tuned_members(trained), tuned_held_out, seconds)

    def on_fold(self, rows: Rows, k: int) -> "Average":
        return self.with_fold_members(rows, k)

    def outputs(self, rows: Rows) -> Predictions:
        return _mean_of(outputs_of(member, rows) for member in self.members_.values())


@dataclass(eq=False, repr=False)
class Restarts(Combiner):
    """`keep` is `best`, by validation, or `mean`. The seeds count up from the validation's own."""

    _: KW_ONLY
    count: int = 10
    keep: str = "best"

    def learn(self, rows: Rows) -> TrainedModel:
        name, tuned = self._member()
        seconds, others = 0.0, {}
        # A member with nothing to tune is not trained itself: only its seeds are.
        if isinstance(tuned, Composite):
            member = self.train_members(rows)[name]
            tuned, seconds = without_threshold(member.tuned), member.seconds
            search = member.model.model_ if isinstance(member.model, Threshold) else member.model
            if isinstance(search, Search):
                others = {k: self._seeded(own) for k, own in search.other_winners().items()}
        seeds, estimators = self._seeds(), self._seeded(tuned)
        by_fold = [others.get(k, estimators) for k in range(len(folds_of(rows, self.validation)))]
        try:
            each = self._validated(train_singles(estimators, rows, self.validation), others, rows)
        except FitError as error:
            raise FitError(f"for one of its seeds, {error}") from error
        parts = {f"[seed={seed}]": one for seed, one in zip(seeds, each, strict=True)}
        seconds += sum(one.seconds for one in each)
        if self.keep == "mean":
            self.seeds_, self.kept_ = seeds, [one.model for one in each]
            self.by_fold_, kept = by_fold, self._with_members({name: tuned})
            means = _fold_means(one.held_out for one in each)
            tuned_means = _fold_means(one.tuned_held_out for one in each)
            return TrainedModel(self, means, kept, tuned_means, seconds, parts=parts)
        scores = scores_of([one.tuned_held_out for one in each], rows, self.validation, self.cutoff)
        at, winners = scores.ranking()[0], list(enumerate(scores.winners()))
        best = each[at]
        self.seeds_, self.kept_ = [seeds[at]], [best.model]
        self.by_fold_ = [[by_fold[k][winner]] for k, winner in winners]
        held_out = [each[winner].held_out[k] for k, winner in winners]
        return TrainedModel(self, held_out, best.tuned, best.tuned_held_out, seconds, parts=parts)

    def needs(self, rows: Rows) -> list[Need]:
        _, member = self._member()

        def of_seeds() -> list[Need]:
            seeds = self._seeded(without_threshold(tuned_outline_of(member)))
            needs = [need_of_singles(seeds, rows, self.validation)]
            if isinstance(without_threshold(member), Search):
                most = fit_counts.seeds_of_fold_winners(self.count, len(folds_of(rows, self.validation)))
                needs.append(Need(fold_fits(seeds[0], rows, self.validation)[:1], most, certain=False))
            return needs

        tuning = self.member_needs(member, rows) if isinstance(member, Composite) else []
        # Variants that differ only in `keep` share their seeds' fits.
        return [*tuning, *once_for(member, rows, ("seeds", self.count, self.validation), of_seeds)]

    def tuned_outline(self) -> Any:
        if self.keep == "mean":
            return super().tuned_outline()
        tuned = without_threshold(tuned_outline_of(self._member()[1]))
        if isinstance(tuned, Undecided):
            return Undecided(tuned.estimator, tuned.params | {"random_state"})
        return Undecided(tuned, frozenset({"random_state"}))

    def on_fold(self, rows: Rows, k: int) -> "Restarts":
        own, fold_copy = folds_of(rows, self.validation)[k].rows, copy.copy(self)
        fold_copy.kept_ = fitted_models([Fit(estimator, own) for estimator in self.by_fold_[k]], f"fold {k}")
        return fold_copy

    def fold_needs(self, rows: Rows) -> list[Need]:
        """Validation has kept the seeds' fold models, unless they are networks."""
        seeds = self._seeded(without_threshold(tuned_outline_of(self._member()[1])))
        if not traits_of(
            seeds[0].estimator if isinstance(seeds[0], Undecided) else seeds[0], len(rows)
        ).batch:
            return []
        kept = seeds if self.keep == "mean" else [self.tuned_outline()]
        folds = folds_of(rows, self.validation)
        return [Need([Fit(one, fold.rows) for one in kept], len(kept)) for fold in folds]

    def outputs(self, rows: Rows) -> Predictions:
        return _mean_of(outputs_of(model, rows) for model in self.kept_)

    def chooses_by_labels(self, rows: Rows) -> bool:
        return self.keep == "best" and judges_labels(self.validation, rows)

    def details(self) -> dict[str, Any]:
        return super().details() | {"seeds": self.seeds_}

    def _validated(
        self, each: list[TrainedModel], others: Mapping[int, list[Any]], rows: Rows
    ) -> list[TrainedModel]:
        """Validates again in each fold that has `others`: the seeds of the settings that won without it.

        The settings that won on all folds were chosen partly by this one, and so would look too good on it.
        """
        folds = folds_of(rows, self.validation)
        fits = [Fit(one, folds[k].rows, folds[k].held) for k, seeds in others.items() for one in seeds]
        results = validation_results(fits, rows, self.validation) if fits else []
        validated = []
        for at, one in enumerate(each):
            own = dict(zip(others, results[at :: self.count], strict=True))
            by_fold = [own.get(k, FitResult(outputs)) for k, outputs in enumerate(one.held_out)]
            sound = results_or_raise(by_fold, final=False)
            seconds = one.seconds + sum(result.seconds for result in sound)
            validated.append(replace(one, held_out=[result.outputs for result in sound], seconds=seconds))
        return validated

    def _member(self) -> tuple[str, Any]:
        if len(self.members) != 1 or self.keep not in ("best", "mean"):
            raise ValueError("Restarts takes one member, and keeps the `best` or the `mean`.")
        return next(iter(self.members.items()))

    def _seeds(self) -> list[int]:
        return [(self.validation.seed + step) % 2**32 for step in range(self.count)]

    def _seeded(self, estimator: Any) -> list[Any]:
        return [with_params(estimator, {"random_state": seed}) for seed in self._seeds()]
