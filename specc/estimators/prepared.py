"""A single model together with all that is learned about its columns."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted

from specc.catalogue.names import LOGARITHMS
from specc.catalogue.parameters import position_of
from specc.devices import library_gpu
from specc.estimators.calibration import fit_calibration, needs_calibration
from specc.estimators.corrections import Base, Corrects
from specc.estimators.inner_splits import fit_in_groups, splits_inside, stopping_rows
from specc.estimators.model import Model
from specc.estimators.preprocessing import parameters
from specc.estimators.preprocessing.basis import Components, Peak
from specc.estimators.preprocessing.encoder import Encoder
from specc.estimators.preprocessing.normalizer import Names, chain
from specc.estimators.preprocessing.preparation import (
    ColumnNeeds,
    Preparation,
    PreparedRows,
    Recipe,
    shared_rows,
)
from specc.estimators.preprocessing.samplers import adds_rows
from specc.estimators.preprocessing.selection import Select
from specc.estimators.preprocessing.steps import Steps, after_steps, check_steps
from specc.estimators.protocols import Batched, Generative, TrainingSet, cost_of, details_of, history_of
from specc.estimators.shortcuts.families import Shortcut, family_predictions, predicts_likeliest, shortcut_for
from specc.fitting.fingerprint import fingerprint
from specc.fitting.fit import Failure, Fit, FitResult, Traits, checked_outputs, follows
from specc.fitting.rows import Rows
from specc.scoring.predictions import Predictions
from specc.tasks import Task


@dataclass(eq=False, repr=False)
class Prepared(Model):
    """Imputes, encodes, normalizes and selects columns within the fit. Predicts in the target's own terms.

    `steps` come after that: named transformers, samplers and detectors of outliers, as in a pipeline.
    The last two change training rows only, and no synthetic row reaches an inner split.

    `class_weight` is passed on as `sample_weight`, for a classifier with no such parameter. `calibrate` gives
    probabilities to a classifier that has only `decision_function`, at the cost of three more fits.

    The estimator gets the classes as 0, 1, 2, ... in the order of `classes`, which by default is sorted.
    Write its parameters in terms of `classes` and `features`: each fit translates them. With `yes`, the
    target is whether a row has that class. `seed` changes the seed of the global random generators, which
    is made from all these parameters (see `fitting/seeds.py`).

    With `corrects`, selection, steps and estimator all see another model's errors as their target.
    """

    estimator: Any
    _: KW_ONLY
    features: Sequence[str] | None = None
    categorical: Sequence[str] = ()
    impute: str = "median"
    select: Select | None = None
    steps: Steps = ()
    basis: Components | Peak | None = None
    normalize_features: Names = "standard"
    normalize_target: Names = "standard"
    normalize_columns: Mapping[str, Names] | None = None
    class_weight: str | Mapping[Any, float] | None = None
    calibrate: bool = True
    classes: Sequence[Any] = ()
    yes: Any = None
    seed: int = 0
    corrects: Corrects | None = None

    @property
    def calibrates(self) -> bool:
        return self.calibrate and needs_calibration(self.estimator) and self.classifies

    @property
    def encoder_(self) -> Encoder:
        return self.preparation_.encoder

    @property
    def classes_(self) -> Any:
        return None if self.preparation_.classes is None else np.sort(self.preparation_.classes)

    def fit(self, X: Any, y: Any, groups: Any = None, task: Task | str | None = None) -> Self:
        rows = self.training_rows(X, y, groups, task)
        return self._fit(self._prepared(rows, Recipe.fit))

    def outputs_for(self, X: Any) -> Predictions:
        check_is_fitted(self, "estimator_")
        preparation, fitted = self.preparation_, self.estimator_
        inputs = preparation.inputs(X)
        if preparation.classes is None:
            return _restoring(self.base_, X)(preparation.in_units(fitted.predict(inputs), X))
        if hasattr(fitted, "predict_proba"):
            scores = fitted.predict_proba(inputs)
            # Where the highest score is known to win, a second pass over the rows is spared.
            by_score = self._shortcut(rows=0) and predicts_likeliest(fitted, scores)
            return preparation.class_predictions(None if by_score else fitted.predict(inputs), scores)
        margins = fitted.decision_function(inputs) if hasattr(fitted, "decision_function") else None
        scores = None if self.calibration_ is None else self.calibration_.predict_proba(margins)
        return preparation.class_predictions(fitted.predict(inputs), scores, margins)

    def draws(self, X: Any, count: int = 50) -> np.ndarray:
        """From a generative model: `count` curves for each row, in the target's units."""
        check_is_fitted(self, "estimator_")
        if not follows(self.estimator_, Generative):
            raise TypeError(f"`draws` needs a generative model, not {type(self.estimator).__name__}.")
        drawn = self.estimator_.draws(self.preparation_.inputs(X), count)
        restored = _restoring(self.base_, X)
        return np.array([restored(self.preparation_.in_units(curves, X)).predicted for curves in drawn])

    def reads(self) -> Sequence[str] | None:
        return self.corrects.reads(self.features) if self.corrects else self.features

    def details(self) -> dict[str, Any]:
        details = dict(details_of(self.estimator_))
        if self.gpu_:
            details["gpu"] = self.gpu_
        if self.base_:
            details["corrects"] = self.base_.details()
        if self.select:
            details["feature_scores"] = self.preparation_.feature_scores
        if samplers := [one for one in self.preparation_.steps if one.added is not None]:
            details["rows_added"] = {one.name: one.added for one in samplers}
            details["rows_dropped"] = {one.name: one.dropped for one in samplers}
        return details

    def stated_params(self) -> dict[str, Any]:
        steps = {
            one.name: {"class": type(one.step).__name__, **one.step.get_params(deep=False)}
            for one in self.preparation_.steps
        }
        return parameters.stated_params(self.estimator) | ({"steps": steps} if steps else {})

    def traits(self, rows: int) -> Traits:
        inner, shortcut = self.estimator, self._shortcut(rows)
        family = None
        if shortcut and not self.calibrates:
            family = fingerprint(
                [
                    type(inner),
                    shortcut.family(inner),
                    vars(self._recipe()),
                    self.steps,
                    self.seed,
                    self.corrects,
                ]
            )
        steps_split = bool(self.select or self.basis or self.calibrates or self.steps)
        against = self.select.against if self.select else ()
        columns = [*self.features, *against] if self.features else self.features
        if self.corrects:
            columns, steps_split = (
                self.corrects.learns_from(columns),
                steps_split or self.corrects.splits_rows,
            )
        return Traits(
            columns=columns,
            groups=steps_split or (not shortcut and splits_inside(inner)),
            seconds_per_cell=cost_of(inner),
            family=family,
            batch=inner.batch if follows(inner, Batched) else None,
        )

    @staticmethod
    def fit_together(fits: Sequence[Fit]) -> list[FitResult | Failure]:
        return _fit_batch(fits) if follows(fits[0].estimator.estimator, Batched) else _fit_family(fits)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = True, False
        tags.target_tags.multi_output = tags.estimator_type == "regressor"
        return tags

    def _recipe(self) -> Recipe:
        # Steps measure distances and multiply columns, so they need centred values, and never ranks.
        needs = ColumnNeeds(trees=False, centres=True) if self.steps else ColumnNeeds.of(self.estimator)
        return Recipe(
            self.features,
            self.categorical,
            self.select,
            self.basis,
            self.normalize_features,
            _without_logarithms(self.normalize_target) if self.corrects else self.normalize_target,
            self.normalize_columns,
            self.classifies,
            self._listed().labels(),
            needs,
            self.impute,
            finds_blocks=bool(self.steps),
        )

    def _listed(self) -> parameters.ListedClasses:
        return parameters.ListedClasses(self.classes, self.yes)

    def _coded(self, rows: Rows) -> list[str]:
        return parameters.coded_features(self.estimator, lambda: self._recipe().features_in(rows.X))

    def _prepared(self, rows: Rows, prepare: Callable[..., PreparedRows] = shared_rows) -> PreparedRows:
        check_steps(self.steps, self.estimator)
        base = None
        if self.corrects:
            base, errors = self.corrects.fit(rows)
            rows = rows.with_target(errors)
        prepared = prepare(self._recipe(), rows, self._coded(rows))
        if self.steps:
            prepared = self._after_steps(prepared, np.arange(len(rows)))
            for warning in prepared.warnings:
                warnings.warn(warning, stacklevel=2)
        return replace(prepared, base=base) if base else prepared

    def _after_steps(self, real: PreparedRows, at: np.ndarray) -> PreparedRows:
        """Rows to stop early by are set aside first, so that no synthetic row is made from them."""
        if not any(adds_rows(step) for _, step in self.steps):
            return after_steps(real, self.steps, self.seed, at, None)
        aside = stopping_rows(self.estimator, real.y[at], None if real.groups is None else real.groups[at])
        return after_steps(real, self.steps, self.seed, at[~aside], at[aside])

    def _translated(self, preparation: Preparation) -> Any:
        codes = None if preparation.classes is None else self._listed().codes(preparation.classes)
        return parameters.translated(self.estimator, preparation.layout, codes)

    def _shortcut(self, rows: int) -> Shortcut | None:
        return shortcut_for(self.estimator, rows) if self.class_weight is None else None

    def _only_class(self, prepared: PreparedRows) -> np.ndarray | None:
        """The class that is always predicted, where the library could not be fitted to these rows."""
        inner, labels = self.estimator, prepared.preparation.classes
        if isinstance(inner, DummyClassifier) and inner.strategy == "constant" and len(self.classes):
            label = self._listed().label(self.classes[position_of(inner.constant, self.classes)])
            if label not in labels:
                return np.array([label])
        return labels if prepared.has_one_class else None

    def _fit(self, prepared: PreparedRows) -> Self:
        # This raises if there is no GPU, where XGBoost would train on the CPU instead.
        library_gpu(self.estimator)
        preparation, real = prepared.preparation, prepared.before or prepared
        if (only := self._only_class(prepared)) is not None:
            constant = DummyClassifier().fit(prepared.X, np.zeros_like(prepared.y))
            return self._set_fitted(replace(preparation, classes=only), constant)
        estimator = self._translated(preparation)

        def fitted_on(rows: PreparedRows, at: np.ndarray | None = None) -> Any:
            at = np.arange(len(rows.y)) if at is None else at
            # Indexing copies, which matters: other candidates share these arrays.
            X, y = rows.X, rows.y
            groups, weights = (None if one is None else one[at] for one in (rows.groups, self._weights(rows)))
            if _needs_one_per_output(estimator, y):
                return OnePerOutput(
                    [fit_in_groups(estimator, X[at], one, groups, held=rows.stopping) for one in y[at].T]
                )
            if shortcut := self._shortcut(max(len(at), len(real.y) if self.steps else 0)):
                return shortcut.fitted(estimator, X[at], y[at])
            return fit_in_groups(estimator, X[at], y[at], groups, weights, rows.stopping)

        def margins_of(kept: np.ndarray, held: np.ndarray) -> np.ndarray:
            if not self.steps:
                return fitted_on(real, kept).decision_function(real.X[held])
            # The steps are learned again, so that the held rows are real, and nothing is made from them.
            inner = self._after_steps(real, kept)
            return fitted_on(inner).decision_function(inner.preparation.transformed(real.X[held]))

        self._set_fitted(preparation, fitted_on(prepared), prepared.base)
        if self.calibrates:
            margins = self.estimator_.decision_function(preparation.transformed(real.X))
            self.calibration_ = fit_calibration(margins_of, real.y, real.groups, margins)
        return self

    def _weights(self, rows: PreparedRows) -> np.ndarray | None:
        if self.class_weight is None or rows.preparation.classes is None:
            return None
        by_code = self._listed().weights(self.class_weight, rows.preparation.classes)
        return compute_sample_weight(by_code, rows.y)

    def _set_fitted(self, preparation: Preparation, fitted: Any, base: Base | None = None) -> Self:
        self.preparation_: Preparation = preparation
        self.estimator_, self.calibration_, self.base_ = fitted, None, base
        self.gpu_, self.history_ = library_gpu(self.estimator), history_of(fitted)
        return self


class OnePerOutput(NamedTuple):
    """A model for each point of a curve, or each of its components."""

    models: Sequence[Any]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([model.predict(X) for model in self.models])


def _without_logarithms(names: Names) -> Names:
    """Errors have both signs, whatever the target has, and those of a ratio are logarithms already."""
    kept = [name for name in chain(names) if name not in LOGARITHMS]
    return names if len(kept) == len(chain(names)) else kept or "standard"


def _restoring(base: Base | None, X: Any) -> Callable[[Predictions], Predictions]:
    """Turns what estimators predict for X into predictions of the target. The base predicts only once."""
    if base is None:
        return lambda outputs: outputs
    values = base.values(X)
    return lambda errors: checked_outputs(base.corrected(values, errors.predicted))


def _needs_one_per_output(estimator: Any, y: np.ndarray) -> bool:
    return y.ndim == 2 and not get_tags(estimator).target_tags.multi_output


def _fit_family(fits: Sequence[Fit]) -> list[FitResult | Failure]:
    """These fits have the same rows and steps. A shortcut predicts their held rows, if there is one."""
    first, rows, held = fits[0].estimator, fits[0].rows, fits[0].held
    prepared = first._prepared(rows)
    shortcut = first._shortcut(max(len(rows), len(prepared.y)))

    def alone(fit: Fit) -> FitResult:
        model = copy.copy(fit.estimator)._fit(prepared)
        return fit.outcome(model, model.history_)

    unusual = first.calibrates or prepared.has_one_class or _needs_one_per_output(first.estimator, prepared.y)
    if not held or not shortcut or unusual:
        return [alone(fit) for fit in fits]
    estimators = [fit.estimator._translated(prepared.preparation) for fit in fits]
    found = family_predictions(shortcut, estimators, prepared, held.X)
    restored = _restoring(prepared.base, held.X)
    return [
        alone(fit) if one is None else FitResult(restored(one)) for fit, one in zip(fits, found, strict=True)
    ]


def _fit_batch(fits: Sequence[Fit]) -> list[FitResult | Failure]:
    """Each of these fits has its own rows, and may fail without the others."""
    prepared = [fit.estimator._prepared(fit.rows) for fit in fits]
    networks = [fit.estimator._translated(own.preparation) for fit, own in zip(fits, prepared, strict=True)]
    trained = networks[0].fit_batch(networks, list(map(_training_set, fits, prepared)))

    def result(fit: Fit, own: PreparedRows, network: Any) -> FitResult | Failure:
        if isinstance(network, Exception):
            return Failure.of(network)
        try:
            model = copy.copy(fit.estimator)._set_fitted(own.preparation, network, own.base)
            return fit.outcome(model, model.history_)
        except ValueError as error:
            return Failure.of(error)

    return list(map(result, fits, prepared, trained))


def _training_set(fit: Fit, prepared: PreparedRows) -> TrainingSet:
    preparation, held_X, held_y = prepared.preparation, None, None
    if fit.held and fit.held.y is not None:
        X, y, base = fit.held.X, fit.held.y, prepared.base
        held_X, held_y = (
            preparation.inputs(X),
            preparation.targets(base.errors(y, base.values(X)) if base else y),
        )
    return TrainingSet(
        prepared.X, prepared.y, prepared.groups, held_X, held_y, preparation.unscaled, prepared.stopping
    )
