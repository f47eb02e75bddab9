"""A single model together with all that is learned about its columns."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from specc.estimators.batching import Batched, Lesson
from specc.estimators.encoding import Encoder
from specc.estimators.inner_splits import fit_in_groups, splits_inside
from specc.estimators.normalizing import Names
from specc.estimators.preparing import Preparation, Ready, prepare
from specc.estimators.selection import Select
from specc.estimators.shortcuts.protocol import shortcut_for
from specc.fitting.fingerprint import fingerprint
from specc.fitting.fit import Failure, Fit, Outcome, Traits, checked_outputs
from specc.fitting.recent import Recent
from specc.fitting.rows import Rows

_recent: Recent[Ready] = Recent(size=lambda ready: ready.X.nbytes)


class Prepared(RegressorMixin, BaseEstimator):
    """Imputes, encodes, normalizes and selects columns within the fit. Predicts in the target's units."""

    def __init__(
        self,
        estimator: Any,
        *,
        features: Sequence[str] | None = None,
        categorical: Sequence[str] = (),
        select: Select | None = None,
        normalize_features: Names = "standard",
        normalize_target: Names = "standard",
        normalize_columns: Mapping[str, Names] | None = None,
    ) -> None:
        self.estimator = estimator
        self.features = features
        self.categorical = categorical
        self.select = select
        self.normalize_features = normalize_features
        self.normalize_target = normalize_target
        self.normalize_columns = normalize_columns

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        rows = Rows.checked(X, y, groups)
        return self._fit(prepare(rows, **self._steps()), rows)

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.preparation_.in_units(self.estimator_.predict(self.preparation_.inputs(X)))

    @property
    def encoder_(self) -> Encoder:
        return self.preparation_.encoder

    def reads(self) -> Sequence[str] | None:
        return self.features

    def details(self) -> dict[str, Any]:
        own = self.estimator_.details() if hasattr(self.estimator_, "details") else {}
        return own | ({"feature_scores": self.preparation_.feature_scores} if self.select else {})

    def traits(self) -> Traits:
        inner = self.estimator
        family = None
        if shortcut := shortcut_for(inner):
            family = fingerprint([type(inner), shortcut.family(inner), self._steps()])
        rounds = getattr(inner, "n_estimators", 1) or 100
        return Traits(
            self.features,
            groups=bool(self.select) or (not shortcut and splits_inside(inner)),
            seconds_per_cell=inner.seconds_per_cell()
            if hasattr(inner, "seconds_per_cell")
            else 2e-7 * (rounds + 5),
            family=family,
            batch=inner.batch if isinstance(inner, Batched) else None,
        )

    @staticmethod
    def fit_together(fits: Sequence[Fit]) -> list[Outcome | Failure]:
        first, held = fits[0].estimator, fits[0].held
        if isinstance(first.estimator, Batched):
            return _fit_batch(fits)
        ready = first._ready(fits[0].rows)
        if held and (shortcut := shortcut_for(first.estimator)):
            estimators = [fit.estimator.estimator for fit in fits]
            outputs = shortcut.held_outputs(estimators, ready.X, ready.y, ready.preparation.inputs(held.X))
            return [Outcome(checked_outputs(ready.preparation.in_units(values))) for values in outputs]
        return [fit.outcome(copy.copy(fit.estimator)._fit(ready, fit.rows)) for fit in fits]

    def _steps(self) -> dict[str, Any]:
        return {name: value for name, value in self.get_params(deep=False).items() if name != "estimator"}

    def _ready(self, rows: Rows) -> Ready:
        """Made once for all the candidates that a process fits on these rows."""
        steps = self._steps()
        return _recent.get((rows.digest, fingerprint(steps)), lambda: prepare(rows, **steps))

    def _fit(self, ready: Ready, rows: Rows) -> Self:
        if shortcut := shortcut_for(self.estimator):
            return self._holding(ready.preparation, shortcut.fitted(self.estimator, ready.X, ready.y))
        # Copies, since other candidates share these arrays and an estimator may write to its input.
        fitted = fit_in_groups(self.estimator, ready.X.copy(), ready.y.copy(), rows.groups)
        return self._holding(ready.preparation, fitted)

    def _holding(self, preparation: Preparation, fitted: Any) -> Self:
        self.preparation_: Preparation = preparation
        self.estimator_ = fitted
        self.history_ = getattr(fitted, "history_", {}) if isinstance(fitted, Batched) else {}
        return self


def _fit_batch(fits: Sequence[Fit]) -> list[Outcome | Failure]:
    readies = [fit.estimator._ready(fit.rows) for fit in fits]
    lessons = []
    for fit, ready in zip(fits, readies, strict=True):
        steps = ready.preparation
        watched = (None, None)
        if fit.held and fit.held.y is not None:
            watched = steps.inputs(fit.held.X), steps.normalized(fit.held.y)
        lessons.append(Lesson(ready.X, ready.y, fit.rows.groups, *watched, steps.target.inverse_transform))
    networks = fits[0].estimator.estimator.fit_batch([fit.estimator.estimator for fit in fits], lessons)

    def outcome(fit: Fit, ready: Ready, network: Any) -> Outcome | Failure:
        if isinstance(network, Exception):
            return Failure.of(network)
        try:
            return fit.outcome(copy.copy(fit.estimator)._holding(ready.preparation, network))
        except ValueError as error:
            return Failure.of(error)

    return list(map(outcome, fits, readies, networks))
