"""One yes/no model for each class, from whichever member suits that class best."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, TypeVar

import numpy as np

from specc.catalogue.names import CLASS_SCORES, RULES
from specc.columns import values_of
from specc.estimators.combiners.combiner import Combiner
from specc.estimators.prepared import Prepared
from specc.estimators.preprocessing.encoder import as_frame
from specc.estimators.search.search import Search
from specc.estimators.threshold import without_threshold
from specc.estimators.training import (
    FitError,
    Fold,
    Need,
    TrainedModel,
    columns_read,
    folds_of,
    needs_if_it_may_fail,
    outputs_of,
    scores_of,
    set_folds,
    train_or_error,
)
from specc.fitting.rows import Rows
from specc.fitting.threads import side_by_side
from specc.scoring.predictions import UNPREDICTED, Predictions
from specc.splits.folds import Validation

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class _YesNoProblem:
    """The yes/no problem of one class, among the rows with one value of `within`."""

    rows: Rows
    validation: Validation
    fold_numbers: list[int]
    """The study's folds that have such rows both to learn from and to hold out."""
    members: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class _Expert:
    """The model that says whether a row with this value of `within` has this class."""

    value: Any
    label: Any
    member: str
    model: Any
    score: float
    held_out: Mapping[int, Predictions]
    tuned_held_out: Mapping[int, Predictions]
    """Both are keyed by the fold's number, and lack the folds that the problem has no rows in."""
    seconds: float
    warnings: Sequence[str]


@dataclass(eq=False, repr=False)
class PerClass(Combiner):
    """For each class, and each value of the column `within`, every member is searched again.

    The best by balanced accuracy on the pooled validation rows is kept. `rows_per_class` caps training rows
    only. `classes` gives the order in which `sequential` asks, and ties are broken.
    """

    _: KW_ONLY
    rule: str = "combined"
    scores: str = "probability"
    within: str | None = None
    rows_per_class: int | None = None
    classes: Sequence[Any] = ()

    def learn(self, rows: Rows) -> TrainedModel:
        if self.rule not in RULES or self.scores not in CLASS_SCORES:
            raise ValueError(f"`rule` must be one of {RULES}, and `scores` one of {CLASS_SCORES}.")
        self.labels_ = np.unique(rows.y)
        self.experts_ = self._shared("experts", rows, lambda: self._experts(rows))
        held_out, tuned_held_out = [], []
        for k, fold in enumerate(folds_of(rows, self.validation)):
            held_out.append(self._decide(fold.held, {one: one.held_out.get(k) for one in self.experts_}))
            answers = {one: one.tuned_held_out.get(k) for one in self.experts_}
            tuned_held_out.append(self._decide(fold.held, answers))
        seconds = sum(expert.seconds for expert in self.experts_)
        warnings = [warning for expert in self.experts_ for warning in expert.warnings]
        return TrainedModel(self, held_out, self.tuned_outline(), tuned_held_out, seconds, warnings)

    def needs(self, rows: Rows) -> list[Need]:
        def state() -> list[Need]:
            problems = (self._problem(rows, value, label) for value, label in self._pairs(rows))
            return [
                need
                for problem in problems
                for member in problem.members.values()
                for need in needs_if_it_may_fail(member, problem.rows, problem.validation)
            ]

        return self._shared("needs of experts", rows, state)

    def tuned_outline(self) -> "PerClass":
        """Each class has a winner of its own, so a copy has to search again."""
        return self._with_members(self.members)

    def outputs(self, rows: Rows) -> Predictions:
        parts = self._parts(rows)
        asked = (expert for expert in self.experts_ if expert.value in parts)
        return self._decide(rows, {one: outputs_of(one.model, parts[one.value][1]) for one in asked})

    def reads(self) -> list[str] | None:
        return columns_read(self.wrapped(), also=[self.within] if self.within else [])

    def details(self) -> dict[str, Any]:
        experts = [
            {"within": e.value, "class": e.label, "member": e.member, "balanced_accuracy": e.score}
            | {"params": e.model.best_params_ if isinstance(e.model, Search) else {}}
            for e in self.experts_
        ]
        return super().details() | {"experts": experts}

    def asking_order(self) -> list[Any]:
        """The classes that it has learned: those in `classes` first, in that order."""
        known = self.labels_.tolist()
        return list(dict.fromkeys([*(label for label in self.classes if label in known), *known]))

    def _shared(self, purpose: str, rows: Rows, make: Callable[[], T]) -> T:
        """`make()`, once for all variants that differ only in `rule` and `scores`, which change no fit."""
        key = (purpose, *map(id, self.members.values()), self.validation, self.within, self.rows_per_class)
        # The members are stored too, so that Python cannot give their ids to other objects.
        return rows.once(key, lambda: (self.members, make()))[1]

    def _parts(self, rows: Rows) -> dict[Any, tuple[np.ndarray, Rows]]:
        """For each value of `within`: the positions of its rows, and those rows."""

        def divide() -> dict[Any, tuple[np.ndarray, Rows]]:
            if not self.within:
                return {None: (np.arange(len(rows)), rows)}
            column = values_of(as_frame(rows.narrowed([self.within]).X), self.within)
            found = {value: np.flatnonzero(column.eq_missing(value)) for value in column.unique().sort()}
            return {value: (at, rows.take(at)) for value, at in found.items()}

        return rows.once(("within", self.within), divide)

    def _decide(self, rows: Rows, said: Mapping[_Expert, Predictions | None]) -> Predictions:
        """Each row's class, from what each expert has said of the rows with its value of `within`."""
        order = self.asking_order()
        answers, parts = Answers(len(rows), len(order)), self._parts(rows)
        for expert, outputs in said.items():
            if outputs is not None:
                answers.enter(parts[expert.value][0], order.index(expert.label), outputs)
        # The answers are in the order of `classes`, and predictions in sorted order. A row with no class has
        # the column -1, which picks the appended item.
        at = np.searchsorted(self.labels_, order)
        chosen = np.append(at, UNPREDICTED)[answers.chosen(self.rule, self.scores)]
        return Predictions(chosen, self.labels_, answers.class_scores()[:, np.argsort(at)])

    def _pairs(self, rows: Rows) -> list[tuple[Any, Any]]:
        """Each value of `within`, with each class that its rows have."""
        parts = self._parts(rows)
        return [(value, label) for value, (_, own) in parts.items() for label in np.unique(own.y).tolist()]

    def _experts(self, rows: Rows) -> list[_Expert]:
        return side_by_side(lambda pair: self._expert(rows, *pair), self._pairs(rows), at_once=8)

    def _capped(self, rows: Rows, positions: np.ndarray) -> np.ndarray:
        """The first rows of each class in one seeded order, so that all fits use much the same rows."""
        if self.rows_per_class is None:
            return positions
        turn = np.random.RandomState(self.validation.seed).permutation(len(rows))
        queue = positions[np.argsort(turn[positions])]
        labels = rows.y[queue]
        by_class = [queue[labels == one][: self.rows_per_class] for one in np.unique(labels)]
        return np.sort(np.concatenate(by_class))

    def _problem(self, rows: Rows, value: Any, label: Any) -> _YesNoProblem:
        positions, asked = self._parts(rows)[value][0], rows.with_target(rows.y == label)
        folds = {}
        for number, fold in enumerate(folds_of(rows, self.validation)):
            kept = np.intersect1d(fold.train_positions, positions)
            held = np.intersect1d(fold.held_positions, positions)
            if len(kept) and len(held):
                kept = self._capped(rows, kept)
                folds[number] = Fold(asked.take(kept), asked.take(held), kept, held)
        final = asked.take(self._capped(rows, positions))
        validation = replace(self.validation, metric="balanced_accuracy")
        # If no fold is left, members are judged on their training rows, and the class is not validated.
        set_folds(final, validation, list(folds.values()) or [Fold(final, final, positions, positions)])
        labels = np.unique(rows.y).tolist()
        members = {
            name: _for_class(member, label, labels, validation) for name, member in self.members.items()
        }
        return _YesNoProblem(final, validation, list(folds), members)

    def _expert(self, rows: Rows, value: Any, label: Any) -> _Expert:
        problem = self._problem(rows, value, label)
        own, validation = problem.rows, problem.validation
        trained = side_by_side(lambda one: train_or_error(one, own, validation), problem.members.values())
        results = dict(zip(self.members, trained, strict=True))
        sound = {name: result for name, result in results.items() if isinstance(result, TrainedModel)}
        place = f"for the class `{label}`" + (f" where `{self.within}` is `{value}`" if self.within else "")
        failed = [f"{place}, `{name}` is left out: {results[name]}" for name in results if name not in sound]
        if not sound:
            raise FitError(f"no member is left: {failed[0]}")
        scores = scores_of([one.held_out for one in sound.values()], own, validation)
        best = scores.ranking()[0]
        name, winner = list(sound.items())[best]
        return _Expert(
            value,
            label,
            name,
            winner.model,
            scores.score(best),
            dict(zip(problem.fold_numbers, scores.held_out(), strict=False)),
            dict(zip(problem.fold_numbers, winner.tuned_held_out, strict=False)),
            sum(one.seconds for one in sound.values()),
            failed,
        )


def _for_class(member: Any, label: Any, labels: list[Any], validation: Validation) -> Any:
    """The member, told which class is its yes, so that its priors and weights of classes can follow."""
    member = without_threshold(member)
    if isinstance(member, Search):
        estimator = _for_class(member.estimator, label, labels, validation)
        return copy.copy(member).set_params(estimator=estimator, validation=validation)
    if isinstance(member, Prepared):
        return copy.copy(member).set_params(yes=label, classes=list(member.classes) or labels)
    return member


class Answers:
    """What the yes/no models say, by row and class. A class with no model says no, and is never chosen."""

    def __init__(self, rows: int, classes: int) -> None:
        shape = (rows, classes)
        self.yes, self.probability = np.zeros(shape, bool), np.zeros(shape)
        # These are the native scores: +m and -m for a margin m, else p and 1 - p.
        self.for_yes, self.for_no = np.full(shape, -np.inf), np.full(shape, np.inf)

    def enter(self, rows: np.ndarray, column: int, outputs: Predictions) -> None:
        margins = outputs.margins
        outputs = outputs.over(np.array([False, True]))
        self.yes[rows, column] = outputs.predicted == 1
        self.probability[rows, column] = chance = outputs.scores[:, 1]
        self.for_yes[rows, column] = chance if margins is None else margins
        self.for_no[rows, column] = 1 - chance if margins is None else -margins

    def chosen(self, rule: str, scores: str) -> np.ndarray:
        """The column of each row's class, or UNPREDICTED. Ties go to the earlier class."""
        modelled = np.isfinite(self.for_yes)
        if scores == "probability":
            strength = np.where(modelled, self.probability, -np.inf)
        else:
            strength = -self.for_no if rule == "min_negative" else self.for_yes
        strongest = np.where(modelled.any(axis=1), strength.argmax(axis=1), UNPREDICTED)
        if rule in ("max_positive", "min_negative"):
            return strongest
        without_a_yes = strongest if rule == "combined" else UNPREDICTED
        return np.where(self.yes.any(axis=1), self.yes.argmax(axis=1), without_a_yes)

    def class_scores(self) -> np.ndarray:
        totals = self.probability.sum(axis=1, keepdims=True)
        even = np.full(self.probability.shape, 1 / self.probability.shape[1])
        return np.divide(self.probability, totals, out=even, where=totals > 0)
