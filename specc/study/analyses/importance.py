"""How much of its test score a model loses when a feature is shuffled, and what its trees say themselves."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from specc.notes import Note
from specc.prose import quoted
from specc.scoring.metrics import Metric
from specc.scoring.predictions import PredictedRows
from specc.study.analyses.analysis import Findings, diagnostics
from specc.study.analyses.probe import Explanation, Probe, values_by_key

MOST_ROWS = 5000
"""Of the test rows of one repeat."""


class _Shuffles(NamedTuple):
    """One split's test rows: first as they are, and then with each feature of `names` shuffled."""

    repeat: int
    metric: Metric
    names: list[str]
    rows: list[PredictedRows]
    in_trees: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Importance(Explanation):
    """By the first metric, and positive for a feature that helps, whichever way the metric runs."""

    repeats: int = 10
    name = "importance"

    def in_split(self, probe: Probe) -> _Shuffles:
        """Nothing is scored yet, since a score is of a repeat's test rows together."""
        setup, split = probe.setup, probe.split
        tested = sum(
            len(other.test) for other in setup.splits if split.pooled or other.repeat == split.repeat
        )
        at = probe.sample(split.test, math.ceil(MOST_ROWS * len(split.test) / tested))
        frame, actual, random = probe.frame[at], setup.rows.y[at], probe.random(1)
        if tested > MOST_ROWS:
            message = f"`importance` uses a sample of about {MOST_ROWS} of the {tested} test rows."
            probe.notes.append(Note(self.name, self.name, message))
        flat = [name for name in probe.features if frame.get_column(name).n_unique() == 1]
        if flat := [name for name in flat if probe.frame.get_column(name).n_unique() > 1]:
            message = (
                f"`importance` understates {quoted(flat, 8)}: "
                "a feature counts as 0 in a split whose test rows all have one value of it."
            )
            probe.notes.append(Note(self.name, self.name, message))
        orders = [random.permutation(len(at)) for _ in range(self.repeats)]
        cases = [(name, order) for name in probe.features for order in orders]
        shuffled = (frame.with_columns(frame.get_column(name)[order]) for name, order in cases)
        predictions = [probe.predict(frame), *probe.predict_each(shuffled, len(at))]
        rows = [PredictedRows(actual, one) for one in predictions]
        repeat = 0 if split.pooled else split.repeat
        return _Shuffles(
            repeat, setup.study.deciding_metric, [name for name, _ in cases], rows, _in_trees(probe)
        )

    def over_splits(self, model: str, splits: Sequence[_Shuffles]) -> Findings:
        repeats = groupby(splits, key=lambda split: split.repeat)
        costs = [cost for _, repeat in repeats for cost in _costs(list(repeat))]
        by_feature = values_by_key(costs).items()
        means = [(name, None, "mean", own.mean() if len(own) else np.nan) for name, own in by_feature]
        sds = [(name, None, "sd", _sd(own)) for name, own in by_feature]
        message = "`importance` leaves out the shuffles for which the first metric is undefined."
        notes = [Note(self.name, self.name, message)] if any(np.isnan(cost) for _, cost in costs) else []
        shares = values_by_key(share for split in splits for share in split.in_trees.items()).items()
        in_trees = [(name, None, "share", own.mean()) for name, own in shares]
        in_trees += [(name, None, "share_sd", _sd(own)) for name, own in shares]
        found = diagnostics(self.name, means + sds, notes, model)
        return Findings.pooled([found, diagnostics("tree_importance", in_trees, model=model)])


def _sd(values: np.ndarray) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 else np.nan


def _in_trees(probe: Probe) -> dict[str, float]:
    """Each of the model's own features, with its share of the library's `feature_importances_`."""
    model = probe.prepared
    if model is None or hasattr(model.estimator_, "coef_"):
        return {}
    if (weights := getattr(model.estimator_, "feature_importances_", None)) is None:
        return {}
    owners = np.array(model.preparation_.encoder.owners)
    if model.preparation_.transformers or len(weights) != len(owners):
        message = (
            f"The trees of `{probe.name}` do not split on its features, so their importances are left out."
        )
        probe.notes.append(Note("importance", probe.name, message))
        return {}
    weights = np.nan_to_num(np.asarray(weights, dtype=float))
    # A feature that selection dropped in this split has no column, and so counts as 0.
    return {name: weights[owners == name].sum() / (weights.sum() or 1) for name in probe.inputs.features}


def _costs(splits: Sequence[_Shuffles]) -> Iterator[tuple[str, float]]:
    """Each shuffle's feature, and what it costs on the test rows of these splits together."""
    metric = splits[0].metric
    cases = zip(*(split.rows for split in splits), strict=True)
    intact, *losses = (metric.loss(metric(PredictedRows.pooled(case))) for case in cases)
    for name, loss in zip(splits[0].names, losses, strict=True):
        yield name, loss - intact if math.isfinite(loss - intact) else np.nan
