"""Shapley values: how much each input adds to each test prediction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from specc.notes import Note
from specc.prediction.background import background_of
from specc.prediction.shapley import Explainer
from specc.study.analyses.analysis import Findings
from specc.study.analyses.probe import Explanation, Probe

BASE = "(base)"


@dataclass(frozen=True, kw_only=True)
class Shap(Explanation):
    """In the target's own units or in probabilities: a row's values, with the base, sum to its prediction."""

    rows: int = 100
    name = "shap"

    def in_split(self, probe: Probe) -> pl.DataFrame:
        split = probe.split
        at = probe.sample(split.test, self.rows)
        if len(at) < len(split.test):
            message = (
                f"`shap` explains a sample of {self.rows} test rows in a split that has more. "
                "Raise `analyses.shap.rows` to explain more."
            )
            probe.notes.append(Note(self.name, self.name, message))

        def predict(frame: pl.DataFrame) -> np.ndarray:
            return probe.predict(frame).as_matrix()

        rows, background = probe.frame[at], background_of(probe.frame[split.train], predict, probe.random(0))
        explainer = Explainer(probe.fitted, probe.inputs, predict, background, probe.random(2))
        predictions, base = probe.predict(rows), explainer.base
        values = explainer.values(rows, predictions.as_matrix())
        values = np.concatenate([np.broadcast_to(base, (len(at), 1, len(base))), values], axis=1)
        row, feature, label = np.indices(values.shape).reshape(3, -1)
        classes = [None] if predictions.classes is None else predictions.classes.tolist()
        columns = {
            "row_id": probe.setup.table.row_ids.gather(at[row]),
            "class": pl.Series(classes, dtype=pl.String).gather(label),
            "feature": pl.Series([BASE, *probe.features]).gather(feature),
            "value": values.ravel(),
        }
        return pl.DataFrame(columns | {"model": probe.name, "split": split.number})

    def over_splits(self, model: str, splits: Sequence[pl.DataFrame]) -> Findings:
        return Findings({"contributions": pl.concat(splits)})
