"""One metric, on one set of rows or over several."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

import numpy as np

from specc.catalogue.metrics import METRICS
from specc.catalogue.tasks import Task
from specc.errors import suggestion
from specc.scoring import classification, curve, regression
from specc.scoring.outputs import Outputs
from specc.scoring.weights import ONCE, Weights


class Scored(NamedTuple):
    """Some rows' actual values, and a model's outputs for them."""

    actual: np.ndarray
    outputs: Outputs

    def take(self, index: np.ndarray) -> "Scored":
        return Scored(self.actual[index], self.outputs.take(index))

    @staticmethod
    def pooled(parts: Sequence["Scored"]) -> "Scored":
        masked = np.ma.isMaskedArray(parts[0].actual)
        actual = (np.ma.concatenate if masked else np.concatenate)([part.actual for part in parts])
        return Scored(actual, Outputs.pooled([part.outputs for part in parts]))


def _numeric(rows: Scored) -> ModuleType:
    """Numbers and curves share the names of some metrics."""
    return curve if rows.actual.ndim == 2 else regression


@dataclass(frozen=True)
class Scorer:
    task: Task
    metric: str

    def __post_init__(self) -> None:
        if self.metric not in METRICS[self.task]:
            hint = suggestion(self.metric, METRICS[self.task])
            raise ValueError(f"`{self.metric}` is no metric for {self.task}. {hint}")

    def __call__(self, rows: Scored) -> float:
        """The metric, or NaN where it is undefined."""
        return float(self.weighted(rows, ONCE))

    def weighted(self, rows: Scored, weights: Weights) -> np.ndarray:
        """The same with each row counted as often as `weights` says: one value for each replicate."""
        with np.errstate(all="ignore"):
            if (by_row := self.by_row(rows)) is not None:
                value = weights.mean(by_row)
            elif self.task != "classification":
                value = _numeric(rows).OVERALL[self.metric](rows.actual, rows.outputs.predicted, weights)
            elif self.metric in classification.BY_CLASS:
                tally = classification.Tally(*rows, weights)
                by_class = np.where(tally.present, classification.BY_CLASS[self.metric](tally), 0)
                value = by_class.sum(axis=-1) / tally.present.sum(axis=-1)
            else:
                value = classification.OVERALL[self.metric](classification.Tally(*rows, weights))
        return np.where(np.isfinite(value), value, np.nan)

    def by_row(self, rows: Scored) -> np.ndarray | None:
        """Each row's own figure, for a metric that is their mean."""
        if (rows.outputs.classes is None) == (self.task == "classification"):
            raise ValueError(f"`{self.metric}` is a metric for {self.task}, which this model does not do.")
        with np.errstate(all="ignore"):
            if self.task != "classification" and self.metric in _numeric(rows).BY_ROW:
                return _numeric(rows).BY_ROW[self.metric](rows.actual, rows.outputs.predicted)
            if self.task == "classification" and self.metric in classification.BY_ROW:
                return classification.BY_ROW[self.metric](classification.Tally(*rows))
        return None

    def spread(self, rows: Scored) -> float:
        """The sample standard deviation over rows, for a metric that is a mean over rows."""
        by_row = self.by_row(rows)
        with np.errstate(all="ignore"):
            return np.nan if by_row is None or len(by_row) < 2 else float(by_row.std(ddof=1))

    def of_class(self, rows: Scored, label: str) -> float:
        """The metric for one class: against all others or, for a mean over rows, on its own rows."""
        own = rows.actual == label
        if (by_row := self.by_row(rows)) is not None:
            return float(by_row[own].mean())
        tally = classification.Tally(*rows)
        at = tally.codes[own][0]
        if self.metric in classification.BY_CLASS:
            with np.errstate(all="ignore"):
                return float(classification.BY_CLASS[self.metric](tally)[at])
        return self(
            Scored(own, Outputs((tally.outputs.predicted == at).astype(int), np.array([False, True])))
        )

    def over(self, parts: Sequence[Scored], values: Sequence[float]) -> float:
        """The mean of the parts' `values` or, if one is undefined, the metric of their rows pooled."""
        mean = sum(values) / len(values)
        return self(Scored.pooled(parts)) if np.isnan(mean) else mean

    def loss(self, value: float) -> float:
        """A figure to sort by: the best value comes first, and an undefined one last."""
        if np.isnan(value):
            return np.inf
        # Shares of a few rows tie often, and the order of a sum must not break the tie.
        value = float(f"{value:.13g}")
        return -value if METRICS[self.task][self.metric].better == "higher" else value
