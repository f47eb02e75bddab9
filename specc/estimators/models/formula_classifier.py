"""A design code's rule as a classifier."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from specc.data.expressions.checks import parse
from specc.data.expressions.engine import evaluate, without_non_finite
from specc.errors import UnusableRows, suggestion
from specc.estimators.model import checked_features, checked_training_rows
from specc.estimators.preprocessing.encoder import as_frame
from specc.prose import counted
from specc.scoring.predictions import UNPREDICTED, Predictions


@dataclass(eq=False, repr=False)
class FormulaClassifier(ClassifierMixin, BaseEstimator):
    """Predict with an expression over raw columns, which gives a label, or true for the `positive` class.

    Nothing is learned. A row for which it gives NULL is unpredicted, and has the same score for each class.
    `classes` names those that the training rows may lack.
    """

    formula: str
    _: KW_ONLY
    classes: Sequence[Any] = ()
    positive: Any = None

    def reads(self) -> list[str]:
        return list(parse(self.formula).columns)

    def fit(self, X: Any, y: Any) -> Self:
        X, y = checked_training_rows(self, X, y)
        self.classes_ = np.unique(self.classes if len(self.classes) else y)
        labels = self.classes_.tolist()
        for label in [*np.unique(y).tolist(), *([] if self.positive is None else [self.positive])]:
            if label not in labels:
                raise ValueError(f"`{label}` is not among the classes. {self._hint(label)}")
        self.outputs_for(X)
        return self

    def outputs_for(self, X: Any) -> Predictions:
        verdicts = without_non_finite(evaluate(self.formula, as_frame(X)))
        codes, size = np.full(len(verdicts), UNPREDICTED), len(self.classes_)
        for verdict in verdicts.drop_nulls().unique(maintain_order=True):
            rows = verdicts.eq_missing(verdict).to_numpy()
            codes[rows] = self.code_of(verdict, rows)
        # The code of an unpredicted row picks the last of these.
        scores = np.vstack([np.eye(size), np.full(size, 1 / size)])[codes]
        return Predictions(codes, self.classes_, scores)

    def predict(self, X: Any) -> np.ndarray:
        return self.outputs_for(checked_features(self, X)).values()

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.outputs_for(checked_features(self, X)).scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.classifier_tags.poor_score = True
        return tags

    def code_of(self, verdict: Any, rows: np.ndarray) -> int:
        """The position in `classes_` of the class that is meant. The formula gives it for these `rows`."""
        labels = self.classes_.tolist()
        if isinstance(verdict, bool) and self.positive is not None and len(labels) == 2:
            return labels.index(self.positive) if verdict else 1 - labels.index(self.positive)
        # A study's labels are text, written as Polars writes the target's values.
        text = pl.Series([verdict]).cast(pl.String).item()
        for wanted in (verdict, text):
            if wanted in labels:
                return labels.index(wanted)
        for code, label in enumerate(labels if type(verdict) in (int, float) else ()):
            with suppress(ValueError):
                if float(label) == verdict:
                    return code
        hint = self._hint(text)
        if isinstance(verdict, bool):
            hint = "True and false need a target of two classes, one of which is named as `positive`."
        message = (
            f"`{self.formula}` gives `{text}`, which is no class, for {counted(rows.sum(), 'row')}. {hint}"
        )
        raise UnusableRows(message, rows, "the formula gives no known class")

    def _hint(self, label: Any) -> str:
        return suggestion(str(label), map(str, self.classes_))
