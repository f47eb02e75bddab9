"""How much each raw feature adds to each test prediction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from specc.notes import Note
from specc.study.analyses.analysis import Findings
from specc.study.analyses.explainers import by_coalitions, by_structure
from specc.study.analyses.probing import Probe, Probing, answers

BASE = "(base)"
BACKGROUND_ROWS = 50


@dataclass(frozen=True, kw_only=True)
class Shap(Probing):
    """In the target's own units or in probabilities: a row's values, with the base, sum to its prediction."""

    rows: int = 100
    name = "shap"

    def probed(self, probe: Probe) -> tuple[pl.DataFrame, Sequence[Note]]:
        part = probe.subject.part
        at = probe.sample(part.test, self.rows)
        rows, background = probe.frame[at], probe.frame[probe.sample(part.train, BACKGROUND_ROWS)]
        outputs = probe.outputs(rows)
        predicted, base = answers(outputs), answers(probe.outputs(background)).mean(axis=0)
        values = by_structure(probe, rows, background, predicted - base)
        if values is None:
            values = by_coalitions(probe, rows, background, predicted - base, base)
        values = np.concatenate([np.broadcast_to(base, (len(at), 1, len(base))), values], axis=1)
        row, feature, label = np.indices(values.shape).reshape(3, -1)
        classes = [None] if outputs.classes is None else outputs.classes.tolist()
        found = {
            "row_id": probe.setup.table.row_ids.gather(at[row]),
            "class": pl.Series(classes, dtype=pl.String).gather(label),
            "feature": pl.Series([BASE, *probe.features]).gather(feature),
            "value": values.ravel(),
        }
        message = (
            f"`shap` explains a sample of {self.rows} test rows in a split that has more. "
            "Raise `analyses.shap.rows` to explain more."
        )
        return pl.DataFrame(found), [Note(self.name, self.name, message)] if len(at) < len(part.test) else []

    def pooled(self, found: pl.DataFrame) -> Findings:
        return Findings({"contributions": found})
