"""One metric, on one set of rows or over several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from specc.catalogue.metrics import METRICS
from specc.catalogue.tasks import Task
from specc.errors import suggestion
from specc.scoring import regression
from specc.scoring.outputs import Outputs


class Scored(NamedTuple):
    """Some rows' actual values, and a model's outputs for them."""

    actual: np.ndarray
    outputs: Outputs

    @staticmethod
    def pooled(parts: Sequence["Scored"]) -> "Scored":
        actual = np.concatenate([part.actual for part in parts])
        return Scored(actual, Outputs.pooled([part.outputs for part in parts]))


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
        with np.errstate(all="ignore"):
            if self.metric in regression.BY_ROW:
                value = regression.BY_ROW[self.metric](rows.actual, rows.outputs.predicted).mean()
            else:
                value = regression.OVERALL[self.metric](rows.actual, rows.outputs.predicted)
        return float(value) if np.isfinite(value) else np.nan

    def spread(self, rows: Scored) -> float:
        """The sample standard deviation over rows, for a metric that is a mean over rows."""
        if self.metric not in regression.BY_ROW or len(rows.actual) < 2:
            return np.nan
        with np.errstate(all="ignore"):
            return float(regression.BY_ROW[self.metric](rows.actual, rows.outputs.predicted).std(ddof=1))

    def over(self, parts: Sequence[Scored], values: Sequence[float]) -> float:
        """The mean of the parts' `values` or, if one is undefined, the metric of their rows pooled."""
        mean = sum(values) / len(values)
        return self(Scored.pooled(parts)) if np.isnan(mean) else mean

    def loss(self, value: float) -> float:
        """A figure to sort by: the best value comes first, and an undefined one last."""
        if np.isnan(value):
            return np.inf
        return -value if METRICS[self.task][self.metric].better == "higher" else value
