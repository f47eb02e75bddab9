"""Learning what another model gets wrong: its errors on training rows, and how a correction is applied."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import cloudpickle
import numpy as np
from cachetools import LRUCache, cached
from sklearn.base import is_classifier

from specc.errors import UnusableRows, causes
from specc.estimators.model import Model
from specc.estimators.models.formula import Formula
from specc.estimators.protocols import details_of
from specc.fitting.fingerprint import fingerprint
from specc.fitting.fit import Failure, Fit, FitResult, columns_of, outputs_from, perform, traits_of
from specc.fitting.rows import Rows
from specc.fitting.session import without_session
from specc.splits.folds import Validation

FOLDS = 5
"""The folds that give a learned model's errors, unless it is validated on folds of its own."""
_KEPT_BYTES = 512 << 20
_KEPT_ITEMS = 256


@dataclass(frozen=True, eq=False)
class Base:
    """A corrected model, as fitted within one fit of the model that corrects it."""

    model: Any
    by: str

    def values(self, X: Any) -> np.ndarray:
        """Its own predictions. Rows that cannot be corrected raise `UnusableRows`."""
        try:
            values = outputs_from(self.model, Rows(X).narrowed(columns_of(self.model)).X).predicted
        except Exception as error:
            # A search or a combiner wraps the error that says which rows are at fault.
            if unusable := next((one for one in causes(error) if isinstance(one, UnusableRows)), None):
                message, reason = f"In the corrected model: {unusable}", unusable.reason
                raise UnusableRows(message, unusable.rows, f"in the corrected model, {reason}") from None
            raise
        return self.checked(values)

    def checked(self, values: np.ndarray) -> np.ndarray:
        if self.by == "ratio":
            _require_positive(values, "the corrected model's prediction")
        return values

    def errors(self, actual: Any, values: np.ndarray) -> np.ndarray:
        """What there is to learn: the logarithm of actual / values, or their difference."""
        actual = np.asarray(actual, dtype=np.float64).reshape(values.shape)
        if self.by == "difference":
            return actual - values
        _require_positive(actual, "the target")
        return np.log(actual / values)

    def corrected(self, values: Any, errors: Any) -> Any:
        """The inverse of `errors`: predictions in the target's units, from arrays or traced values."""
        with np.errstate(over="ignore"):
            return values * np.exp(errors) if self.by == "ratio" else values + errors

    def details(self) -> dict[str, Any]:
        inner = getattr(self.model, "best_estimator_", self.model)
        details = {"by": self.by, "class": type(getattr(inner, "estimator", inner)).__name__}
        if isinstance(inner, Formula):
            details["formula"] = inner.formula
        return details | details_of(self.model)


@dataclass(frozen=True, eq=False)
class Corrects:
    """Makes a regression model learn the errors of `model`, which is fitted anew within each of its fits.

    By `ratio` it learns the logarithm of actual / predicted, and by `difference` actual - predicted.
    Unless `model` is a formula, each row's error comes from a fit without that row's group.
    """

    model: Any
    by: Literal["ratio", "difference"] = "ratio"

    @property
    def splits_rows(self) -> bool:
        """A formula's few constants cannot learn its rows by heart, as other models can."""
        return not isinstance(self.model, Formula)

    def reads(self, features: Sequence[str] | None) -> list[str] | None:
        """The columns that a correcting model with these features needs to predict. None stands for all."""
        return _joined(features, columns_of(self.model))

    def learns_from(self, columns: Sequence[str] | None) -> list[str] | None:
        """As `reads`, with the columns that only a fit needs, such as those that its folds go by."""
        return _joined(columns, _training_columns(self.model))

    def fit(self, rows: Rows) -> tuple[Base, np.ndarray]:
        """The corrected model fitted on these rows, and its error in each. Callers share both."""
        if self.by not in ("ratio", "difference"):
            raise ValueError(f"`by` must be 'ratio' or 'difference', not {self.by!r}.")
        if rows.task.has_classes or is_classifier(self.model) or rows.y.size != len(rows):
            raise ValueError("`corrects` needs two regression models, and one number to predict in each row.")
        if self.by == "ratio":
            _require_positive(rows.y.ravel(), "the target")
        return _shared_fit(self, rows.narrowed(_training_columns(self.model), groups=self.splits_rows))


def corrections_in(model: Any) -> list[Corrects]:
    """Those of a model, or of the models inside a search or a combiner."""
    if corrects := getattr(model, "corrects", None):
        return [corrects]
    inner = model.wrapped() if isinstance(model, Model) else ()
    return [corrects for one in inner for corrects in corrections_in(one)]


def _require_positive(values: np.ndarray, what: str) -> None:
    if (bad := values <= 0).any():
        raise UnusableRows(
            f"`by: ratio` needs {what} to be above 0, and in {bad.sum()} of {len(bad)} rows it is not. "
            "Use `by: difference`, or filter those rows out.",
            bad,
            f"{what} is not above 0",
        )


def _joined(*lists: Sequence[str] | None) -> list[str] | None:
    return None if None in lists else list(dict.fromkeys(name for names in lists for name in names or ()))


def _validation_of(model: Any) -> Validation | None:
    validation = getattr(model, "validation", None)
    return validation if isinstance(model, Model) and isinstance(validation, Validation) else None


def _training_columns(model: Any) -> Sequence[str] | None:
    own = traits_of(model, 0).columns
    if validation := _validation_of(model):
        return _joined(own, validation.reads(), *map(_training_columns, model.wrapped()))
    return own


def _size(fitted: tuple[Base, np.ndarray]) -> int:
    return max(len(cloudpickle.dumps(fitted)), _KEPT_BYTES // _KEPT_ITEMS)


@cached(
    LRUCache(_KEPT_BYTES, getsizeof=_size),
    key=lambda corrects, rows: (rows.digest, fingerprint(corrects)),
    lock=threading.Lock(),
)
def _shared_fit(corrects: Corrects, rows: Rows) -> tuple[Base, np.ndarray]:
    """Done once for all the candidates that a process fits on these rows."""
    rows = rows.with_target(rows.y.ravel())
    base = Base(_result(corrects.model, rows).model, corrects.by)
    if corrects.splits_rows:
        values = base.checked(_out_of_fold(corrects.model, base.model, rows))
    else:
        values = base.values(rows.X)
    return base, base.errors(rows.y, values)


def _out_of_fold(estimator: Any, fitted: Any, rows: Rows) -> np.ndarray:
    """Each row's prediction by a fit that did not see its group."""
    values = np.full(len(rows), np.nan)
    if validation := _validation_of(fitted):
        # A search or a combiner has made these already, on its own folds.
        folds = validation.split(rows.X, rows.y, rows.groups, rows.task)
        for (_, held), outputs in zip(folds, fitted.held_out_, strict=False):
            values[held] = outputs.predicted
        estimator = fitted.tuned_
    # Folds that go forward in time leave their first rows without a prediction.
    if (missing := np.isnan(values)).any():
        groups = len(rows) if rows.groups is None else len(np.unique(rows.groups))
        if groups < 2:
            raise ValueError(
                "Correcting a learned model needs at least 2 groups of rows, to find its errors."
            )
        for kept, held in Validation(min(FOLDS, groups)).split(None, rows.y, rows.groups, rows.task):
            if len(held := held[missing[held]]):
                values[held] = _result(estimator, rows.take(kept), rows.take(held)).outputs.predicted
    return values


def _result(estimator: Any, rows: Rows, held: Rows | None = None) -> FitResult:
    columns = _training_columns(estimator)
    rows = rows.narrowed(columns, groups=traits_of(estimator, len(rows)).groups)
    # This runs within a fit, which would wait for ever if it asked its own session for more.
    with without_session():
        [result] = perform(
            [Fit(estimator, rows, held and held.narrowed(columns, target=False, groups=False))]
        )
    if isinstance(result, Failure):
        raise ValueError(f"the corrected model failed with {result.reason}")
    return result
