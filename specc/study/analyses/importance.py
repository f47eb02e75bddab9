"""How much of its test score a model loses when a feature is shuffled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from specc.notes import Note
from specc.scoring.scorer import Scored
from specc.study.analyses.analysis import Findings
from specc.study.analyses.matrices import listed
from specc.study.analyses.probing import Probe, Probing

MOST_ROWS = 5000


@dataclass(frozen=True, kw_only=True)
class Importance(Probing):
    """By the first metric, and positive for a feature that helps, whichever way the metric runs."""

    repeats: int = 10
    name = "importance"

    def probed(self, probe: Probe) -> tuple[pl.DataFrame, Sequence[Note]]:
        scorer, test = probe.setup.study.validation.scorer, probe.subject.part.test
        at = probe.sample(test, MOST_ROWS)
        frame, actual, random = probe.frame[at], probe.setup.rows.y[at], probe.random(1)
        orders = [random.permutation(len(at)) for _ in range(self.repeats)]
        cases = [(name, order) for name in probe.features for order in orders]

        def shuffled(case: int) -> pl.DataFrame:
            name, order = cases[case]
            return frame.with_columns(frame.get_column(name)[order])

        outputs = [probe.outputs(frame)], probe.each(len(cases), len(at), shuffled)
        intact, *losses = (scorer.loss(scorer(Scored(actual, one))) for part in outputs for one in part)
        lost = np.array([loss - intact for loss in losses])
        lost[~np.isfinite(lost)] = np.nan
        messages = []
        if len(at) < len(test):
            messages.append(f"`importance` uses a sample of {MOST_ROWS} test rows in a split that has more.")
        if np.isnan(lost).any():
            messages.append(f"`importance` leaves out the shuffles for which `{scorer.metric}` is undefined.")
        flat = [name for name in probe.features if frame.get_column(name).n_unique() == 1]
        if flat := [name for name in flat if probe.frame.get_column(name).n_unique() > 1]:
            messages.append(
                f"`importance` understates {listed(flat)}: "
                "a feature counts as 0 in a split whose test rows all have one value of it."
            )
        found = pl.DataFrame({"subject": [name for name, _ in cases], "value": lost})
        return found, [Note(self.name, self.name, message) for message in messages]

    def pooled(self, found: pl.DataFrame) -> Findings:
        summaries = {
            "mean": lambda values: values.mean() if len(values) else np.nan,
            "sd": lambda values: values.std(ddof=1) if len(values) > 1 else np.nan,
        }
        frames = [
            self.summarized(found, ["subject"], summary).with_columns(statistic=pl.lit(statistic))
            for statistic, summary in summaries.items()
        ]
        return Findings({"diagnostics": pl.concat(frames)})
