"""A fit as a value, what comes of it, and the protocols by which an estimator takes part."""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from specc.fitting.faults import raise_if_fault
from specc.fitting.rows import Rows
from specc.fitting.seeds import may_draw, seeded
from specc.printing import prints_to_stderr
from specc.scoring.predictions import Predictions

History = Mapping[tuple[str, str], np.ndarray]
"""A value per epoch, by part ("train" or "validation") and metric."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A request to fit an estimator. With `held` rows it gives their predictions; without, the model."""

    estimator: Any
    rows: Rows
    held: Rows | None = None

    def outcome(self, model: Any, history: History | None = None) -> "FitResult":
        if self.held:
            return FitResult(outputs_from(model, self.held.X), history=history or {})
        return FitResult(model=model, history=history or {})


@dataclass(frozen=True, eq=False)
class FitResult:
    outputs: Any = None
    """The `Predictions` for the held rows, if the fit had any."""
    model: Any = None
    """The fitted model, if it had none."""
    seconds: float = 0.0
    warnings: tuple[str, ...] = ()
    history: History = field(default_factory=dict)


@dataclass(frozen=True)
class Failure:
    """A fit that raised an ordinary error. A search can go on without it."""

    reason: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        raise_if_fault(error)
        return cls(f"{type(error).__name__}: {error}")


class Traits(NamedTuple):
    """What `fitting` must know of an estimator to key its fits and to group them into jobs."""

    columns: Sequence[str] | None = None
    """The columns that it reads; None for all."""
    groups: bool = False
    """Whether it splits rows inside, and so needs their groups."""
    seconds_per_cell: float = 1e-6
    """A rough cost. It orders the queue and has no effect on results."""
    family: Hashable | None = None
    """Fits of one family on the same rows share work, and each gives exactly what it gives alone."""
    batch: Callable[[int, int], tuple[Hashable, int]] | None = None
    """Given the numbers of rows and columns: what the fits of one batch must agree on, and its largest size.

    Networks in one batch share matrix products, so their rounding depends on the batch. A batch may mix
    folds, and is given the held rows' target in order to record a validation loss.
    """


@runtime_checkable
class ReadsColumns(Protocol):
    def reads(self) -> Sequence[str] | None:
        """The columns that the estimator needs, or None if it takes all that it is given."""


@runtime_checkable
class GivesPredictions(Protocol):
    def outputs_for(self, X: Any) -> Predictions:
        """What `predict` and `predict_proba` give, from one pass over the rows."""


@runtime_checkable
class FitsTogether(Protocol):
    """An estimator whose fits can share work. Any other is cloned and fitted, one fit at a time."""

    def traits(self, rows: int) -> Traits:
        """For fits on up to this many rows."""

    @staticmethod
    def fit_together(fits: Sequence[Fit]) -> list[FitResult | Failure]:
        """Does one fit, or those of one family or batch, and leaves their estimators unfitted."""


def follows(estimator: object, protocol: type) -> bool:
    """Goes by the class. Unlike `isinstance`, this is cached, and never takes a parameter for a method."""
    return issubclass(type(estimator), protocol)


def columns_of(estimator: Any) -> Sequence[str] | None:
    return estimator.reads() if follows(estimator, ReadsColumns) else None


def traits_of(estimator: Any, rows: int) -> Traits:
    if follows(estimator, FitsTogether):
        return estimator.traits(rows)
    return Traits(columns_of(estimator), groups=has_fit_parameter(estimator, "groups"))


def checked_outputs(predicted: Any) -> Predictions:
    values = np.asarray(predicted, dtype=np.float64)
    if not np.isfinite(values).all():
        raise ValueError("some of its predictions are not finite numbers")
    return Predictions(values)


def outputs_from(model: Any, X: Any) -> Predictions:
    try:
        with prints_to_stderr():
            return seeded(lambda: _outputs(model, X), model)
    except (Exception, SystemExit) as error:
        raise_if_fault(error, model)
        raise


def _outputs(model: Any, X: Any) -> Predictions:
    if follows(model, GivesPredictions):
        return model.outputs_for(X)
    if not is_classifier(model):
        return checked_outputs(model.predict(X))
    predicted = np.searchsorted(model.classes_, model.predict(X))
    if hasattr(model, "predict_proba"):
        return Predictions(predicted, model.classes_, model.predict_proba(X))
    return Predictions(predicted, model.classes_, np.eye(len(model.classes_))[predicted])


def perform(fits: Sequence[Fit]) -> list[FitResult | Failure]:
    """Does one fit, or several of one family or batch, in this process and with no cache."""
    # Each fit that may draw from the global generators needs its own seed.
    if len(fits) > 1 and any(may_draw(fit.estimator) for fit in fits):
        return [outcome for fit in fits for outcome in perform([fit])]
    started, first = perf_counter(), fits[0]
    try:
        with warnings.catch_warnings(record=True) as caught, prints_to_stderr():
            warnings.simplefilter("ignore")
            for category in (UserWarning, FutureWarning, LinAlgWarning):
                warnings.simplefilter("always", category)
            together = follows(first.estimator, FitsTogether)
            fit_all = first.estimator.fit_together if together else one_by_one
            outcomes = seeded(lambda: fit_all(fits), first.estimator, first.rows.digest)
    except (Exception, SystemExit) as error:
        raise_if_fault(error, first.estimator)
        if len(fits) > 1:
            # Only the fits that fail alone count as failed.
            return [outcome for fit in fits for outcome in perform([fit])]
        return [Failure.of(error)]
    seconds = (perf_counter() - started) / len(fits)
    messages = tuple(dict.fromkeys(str(warning.message).strip() for warning in caught))
    return [o if isinstance(o, Failure) else replace(o, seconds=seconds, warnings=messages) for o in outcomes]


def one_by_one(fits: Sequence[Fit]) -> list[FitResult]:
    outcomes = []
    for fit in fits:
        groups = {} if fit.rows.groups is None else {"groups": fit.rows.groups}
        model = clone(fit.estimator)
        model.fit(fit.rows.X, fit.rows.y, **groups)
        outcomes.append(fit.outcome(model))
    return outcomes
