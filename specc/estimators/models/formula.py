"""A design equation as a model."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import null_space
from scipy.optimize import least_squares
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from specc.columns import values_of
from specc.data.expressions.checks import parse
from specc.data.expressions.engine import evaluate, without_non_finite
from specc.data.expressions.syntax import tree_of, walk
from specc.errors import UnusableRows
from specc.estimators.model import checked_features, checked_training_rows
from specc.estimators.preprocessing.encoder import as_frame
from specc.prose import quoted

Floats = NDArray[np.float64]

# The relative step at which a central difference is most accurate.
_STEP = np.finfo(float).eps ** (1 / 3)
_LEAST_EFFECT = 1e-4
"""The share of the target's size by which a constant must be able to move a prediction."""
LOSSES = ("squared", "log", "relative")


@dataclass(eq=False, repr=False)
class Formula(RegressorMixin, BaseEstimator):
    """Predict with an expression over raw columns.

    `constants` names its free numbers and their start values. `fit` finds them by least squares, and
    keeps them in `constants_`. `loss` says what is squared: predicted - actual (`squared`), the logarithm of
    predicted / actual (`log`), or (predicted - actual) / actual (`relative`).
    """

    formula: str
    constants: Mapping[str, float] | None = None
    loss: str = "squared"

    def reads(self) -> list[str]:
        """The columns that the formula needs."""
        return [name for name in parse(self.formula).columns if name not in (self.constants or {})]

    def details(self) -> dict[str, Any]:
        check_is_fitted(self)
        return {"constants": dict(self.constants_)}

    def expression(self) -> str:
        """The formula with its fitted constants written in. As a formula, that text predicts the same."""
        check_is_fitted(self)
        # The tree counts bytes from the start of a query, and repeats the `x` of `CASE x WHEN`.
        text, offset = self.formula.encode(), len("SELECT ")
        places = {
            (node["query_location"] - offset, node["query_location_length"]): self.constants_[name]
            for node in walk(tree_of(self.formula))
            if node["class"] == "COLUMN_REF" and (name := node["column_names"][0]) in self.constants_
        }
        for (start, length), value in sorted(places.items(), reverse=True):
            before, number, after = text[:start], repr(value).encode(), text[start + length :]
            # Brackets keep a sign from joining an operator, and digits from joining a word such as THEN.
            if number.startswith(b"-") or before[-1:].isalnum() or after[:1].isalnum():
                number = b"(" + number + b")"
            text = before + number + after
        return text.decode()

    def fit(self, X: Any, y: ArrayLike) -> Self:
        X, y = checked_training_rows(self, X, y)
        X, target = as_frame(X), column_or_1d(y, dtype=np.float64)
        if self.loss not in LOSSES:
            raise ValueError(f"`loss` must be 'squared', 'log' or 'relative', not {self.loss!r}.")
        start = dict(self.constants or {})
        for name in start:
            if name not in parse(self.formula).columns:
                raise ValueError(f"The constant `{name}` does not occur in `{self.formula}`.")
            if name in X.columns:
                raise ValueError(f"`{name}` is both a constant and a column. Rename the constant.")
        values = np.array(list(start.values()), dtype=float)
        self._checked(X, values)
        if start:
            values = self._solved(X, target, self._start(X, target, values), self.loss)
        self.constants_ = dict(zip(start, values.tolist(), strict=True))
        return self

    def predict(self, X: Any) -> Floats:
        X = as_frame(checked_features(self, X))
        return self._checked(X, np.array(list(self.constants_.values())))

    def unchecked(self, X: pl.DataFrame) -> Floats:
        """As `predict`, but a row that has no finite value is no error."""
        return self._values(X, np.array([list(self.constants_.values())]))[0]

    def require_values(self, X: pl.DataFrame, trained: NDArray[np.bool_]) -> None:
        """Raises `UnusableRows` for the rows on which a fit or a prediction is sure to fail.

        A row that is not `trained` on meets only the fitted constants, so it counts only if they cannot help.
        """
        if self.constants:
            gaps = [without_non_finite(values_of(X, name)).is_null().to_numpy() for name in self.reads()]
            X = X.filter(np.any([trained, *gaps], axis=0))
        self._checked(X, np.array(list((self.constants or {}).values()), dtype=float))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # A formula may fill missing values itself, and is only as good as its author made it.
        tags.input_tags.allow_nan = tags.regressor_tags.poor_score = True
        return tags

    def _start(self, X: pl.DataFrame, target: Floats, given: Floats) -> Floats:
        """Constants at which the loss has a value in every row."""
        if self.loss == "relative":
            self._refuse(target == 0, "a target other than 0", "Filter those rows out")
        if self.loss != "log":
            return given
        self._refuse(target <= 0, "a target above 0", "Filter those rows out")
        if (self._checked(X, given) <= 0).any():
            # Start values such as 0 are common, and the relative loss has its minimum near the logarithm's.
            given = self._solved(X, target, given, "relative")
            self._refuse(self._checked(X, given) <= 0, "predictions above 0", "Give other start values")
        return given

    def _refuse(self, bad: NDArray[np.bool_], needed: str, advice: str) -> None:
        if bad.any():
            raise ValueError(
                f"`loss: {self.loss}` needs {needed}, which {bad.sum()} of {len(bad)} rows lack. "
                f"{advice}, or use `loss: squared`."
            )

    def _solved(self, X: pl.DataFrame, target: Floats, start: Floats, loss: str) -> Floats:
        # The solver stops at a small gradient, which a tiny unscaled target would have from the start.
        scale = np.abs(target).max() or 1.0
        units = self._units(X, start, scale)
        sizes = np.full_like(target, scale) if loss == "squared" else np.abs(target)

        def residuals(multiples: Floats) -> Floats:
            predicted = self._values(X, (multiples * units)[None])[0]
            # The solver shortens a step that leads to a residual with no value.
            with np.errstate(divide="ignore", invalid="ignore"):
                return np.log(predicted / target) if loss == "log" else (predicted - target) / sizes

        def jacobian(multiples: Floats) -> Floats:
            values = multiples * units
            steps = _STEP * np.maximum(np.abs(values), units)
            shifts = np.diag(steps)
            outputs = self._values(X, np.vstack([values, values + shifts, values - shifts]))
            here, (above, below) = outputs[0], np.split(outputs[1:], 2)
            # At the edge of the formula's domain, only one side has a slope.
            slopes = np.ma.masked_invalid([above - here, here - below]).mean(axis=0).filled(0.0)
            return slopes.T * units / steps / (here if loss == "log" else sizes)[:, None]

        result = least_squares(
            residuals, np.sign(start), jacobian, x_scale="jac", ftol=1e-10, xtol=1e-14, gtol=1e-12
        )
        if not result.success:
            raise ValueError(
                f"The constants of `{self.formula}` did not settle in {result.nfev} steps. "
                "Give start values nearer to the answer."
            )
        if tied := _tied(list(self.constants or {}), result.jac):
            warnings.warn(
                f"The rows cannot tell the constants {quoted(tied, len(tied))} apart: other values fit "
                "equally well. Merge them, or write a number in place of one.",
                stacklevel=2,
            )
        return result.x * units

    def _units(self, X: pl.DataFrame, start: Floats, scale: float) -> Floats:
        """The scale on which each constant is solved for: its start value, or more if that has no effect.

        The factor of a column near 1e-18 would otherwise seem to change nothing, and stay where it began.
        """
        units = np.where(start == 0, 1.0, np.abs(start))
        for at, direction in enumerate(np.eye(len(start))):
            for factors in (np.ones(1), 10.0 ** np.arange(40)):
                shifts = np.append(0, factors)[:, None] * direction * units
                outputs = self._values(X, np.sign(start) * units + shifts)
                effects = np.abs(outputs[1:] - outputs[0]).max(axis=1) / scale
                noticed = (effects >= _LEAST_EFFECT) | np.isnan(effects)
                if noticed.any():
                    first = noticed.argmax()
                    # Only a factor is scaled up. Ten times as much of it has ten times the effect.
                    if first and 9 * effects[first - 1] < effects[first] < 11 * effects[first - 1]:
                        units[at] *= factors[first]
                    break
        return units

    def _values(self, X: pl.DataFrame, settings: Floats) -> Floats:
        """One row of predictions per row of constants, all from one query, since a query has a fixed cost."""
        names = list(self.constants or {})
        # Without a column that the formula needs, all are kept, so that the error can suggest one.
        needed = self.reads() if set(self.reads()) <= set(X.columns) else X.columns
        rows = np.tile(np.arange(X.height), len(settings))
        columns = {name: values_of(X, name).gather(rows) for name in needed or X.columns[:1]}
        constants = {
            name: np.repeat(column, X.height) for name, column in zip(names, settings.T, strict=True)
        }
        values = evaluate(self.formula, pl.DataFrame(columns | constants))
        if not values.dtype.is_numeric():
            raise ValueError(f"`{self.formula}` must give a number for each row, not {values.dtype}.")
        return values.cast(pl.Float64).to_numpy(writable=True).reshape(len(settings), X.height)

    def _checked(self, X: pl.DataFrame, constants: Floats) -> Floats:
        values = self._values(X, constants[None])[0]
        bad = ~np.isfinite(values)
        if not bad.any():
            return values
        gaps = {
            name: without_non_finite(values_of(X, name)).is_null().to_numpy() & bad for name in self.reads()
        }
        causes = [f"`{name}` is missing in {gap.sum()}" for name, gap in gaps.items() if gap.any()]
        if others := bad.sum() - np.any(list(gaps.values()), axis=0).sum():
            causes.append(f"it is undefined or not finite in {others}, as after a division by 0")
        raise UnusableRows(
            f"`{self.formula}` has no value for {bad.sum()} of {len(bad)} rows: {'; '.join(causes)}. "
            "Filter those rows out, or give them a value with `coalesce`.",
            bad,
            "the formula has no value",
        )


def _tied(names: list[str], jacobian: Floats) -> list[str]:
    """The constants whose effects on the rows can cancel each other."""
    lengths = np.linalg.norm(jacobian, axis=0)
    if (acting := np.isfinite(lengths) & (lengths > 0)).sum() < 2:
        return []
    # The triangle has the Jacobian's null space, and does not grow with the rows.
    free = null_space(np.linalg.qr(jacobian[:, acting] / lengths[acting], mode="r"), rcond=1e-9)
    return np.array(names)[acting][np.linalg.norm(free, axis=1) > 1e-3].tolist()
