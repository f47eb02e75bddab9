"""A single model together with all that is learned about its columns."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from specc.estimators.encoding import Encoder, as_frame
from specc.estimators.inner_splits import fit_in_groups, splits_inside
from specc.estimators.normalizing import Names, Normalizer
from specc.estimators.shortcuts.protocol import shortcut_for
from specc.fitting.fingerprint import fingerprint
from specc.fitting.fit import Fit, Outcome, Traits, checked_outputs
from specc.fitting.recent import Recent
from specc.fitting.rows import Rows


@dataclass(frozen=True)
class _Ready:
    """Training rows as an estimator takes them, and the fitted steps that made them so."""

    encoder: Encoder
    target: Normalizer
    X: np.ndarray
    y: np.ndarray


_ready: Recent[_Ready] = Recent(size=lambda ready: ready.X.nbytes)


class Prepared(RegressorMixin, BaseEstimator):
    """Picks, imputes, encodes and normalizes columns within the fit, and predicts in the target's units."""

    def __init__(
        self,
        estimator: Any,
        *,
        features: Sequence[str] | None = None,
        categorical: Sequence[str] = (),
        normalize_features: Names = "standard",
        normalize_target: Names = "standard",
        normalize_columns: Mapping[str, Names] | None = None,
    ) -> None:
        self.estimator = estimator
        self.features = features
        self.categorical = categorical
        self.normalize_features = normalize_features
        self.normalize_target = normalize_target
        self.normalize_columns = normalize_columns

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        rows = Rows.checked(X, y, groups)
        return self._fit(self._prepare(rows), rows)

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return _in_units(self.estimator_.predict(self.encoder_.transform(as_frame(X))), self.target_)

    def reads(self) -> Sequence[str] | None:
        return self.features

    def details(self) -> dict[str, Any]:
        return self.estimator_.details() if hasattr(self.estimator_, "details") else {}

    def traits(self) -> Traits:
        shortcut = shortcut_for(self.estimator)
        family = None
        if shortcut:
            family = fingerprint([type(self.estimator), shortcut.family(self.estimator), self._steps()])
        rounds = getattr(self.estimator, "n_estimators", 1) or 100
        return Traits(
            self.features, not shortcut and splits_inside(self.estimator), 2e-7 * (rounds + 5), family
        )

    @staticmethod
    def fit_together(fits: Sequence[Fit]) -> list[Outcome]:
        first, rows, held = fits[0].estimator, fits[0].rows, fits[0].held
        ready = _ready.get((rows.digest, fingerprint(first._steps())), lambda: first._prepare(rows))
        if held and (shortcut := shortcut_for(first.estimator)):
            estimators = [fit.estimator.estimator for fit in fits]
            outputs = shortcut.held_outputs(
                estimators, ready.X, ready.y, ready.encoder.transform(as_frame(held.X))
            )
            return [Outcome(checked_outputs(_in_units(values, ready.target))) for values in outputs]
        models = [copy.copy(fit.estimator)._fit(ready, rows) for fit in fits]
        return [
            Outcome(checked_outputs(model.predict(held.X))) if held else Outcome(model=model)
            for model in models
        ]

    def _steps(self) -> dict[str, Any]:
        return {name: value for name, value in self.get_params(deep=False).items() if name != "estimator"}

    def _prepare(self, rows: Rows) -> _Ready:
        X = as_frame(rows.X)
        y = np.asarray(rows.y, dtype=np.float64)
        features = X.columns if self.features is None else self.features
        with config_context(skip_parameter_validation=True):
            encoder = Encoder(
                features, self.categorical, self.normalize_features, self.normalize_columns or {}
            )
            target = Normalizer(self.normalize_target).fit(y.reshape(len(y), -1))
            normalized = target.transform(y.reshape(len(y), -1)).reshape(y.shape)
            return _Ready(encoder.fit(X), target, encoder.transform(X), normalized)

    def _fit(self, ready: _Ready, rows: Rows) -> Self:
        self.encoder_, self.target_ = ready.encoder, ready.target
        if shortcut := shortcut_for(self.estimator):
            self.estimator_ = shortcut.fitted(self.estimator, ready.X, ready.y)
        else:
            # Copies, since other candidates share these arrays and an estimator may write to its input.
            self.estimator_ = fit_in_groups(self.estimator, ready.X.copy(), ready.y.copy(), rows.groups)
        return self


def _in_units(predicted: Any, target: Normalizer) -> np.ndarray:
    values = np.asarray(predicted, dtype=np.float64)
    checked_outputs(values)
    values = target.inverse_transform(values.reshape(len(values), -1))
    return values[:, 0] if values.shape[1] == 1 else values
