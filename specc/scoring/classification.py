"""The classification metrics. An unpredicted row is wrong, and means go over the classes that are present."""

from functools import cached_property

import numpy as np

from specc.scoring.outputs import UNPREDICTED, Outputs
from specc.scoring.weights import ONCE, Weights


class Tally:
    """Rows counted by actual and predicted class, which is the last axis of each count."""

    def __init__(self, actual: np.ndarray, outputs: Outputs, weights: Weights = ONCE) -> None:
        self.codes = np.searchsorted(outputs.classes, actual)
        if not np.array_equal(outputs.classes.take(self.codes, mode="clip"), actual):
            outputs = outputs.over(np.union1d(outputs.classes, actual))
            self.codes = np.searchsorted(outputs.classes, actual)
        self.outputs, self.weights = outputs, weights
        self.right = outputs.predicted == self.codes
        size = len(outputs.classes)
        self.actual = weights.tally(self.codes, size)
        self.hits = weights.tally(self.codes, size, self.right)
        self.present = self.actual > 0

    @cached_property
    def said(self) -> np.ndarray:
        predicted = self.outputs.predicted
        return self.weights.tally(predicted, len(self.outputs.classes), predicted != UNPREDICTED)


def _recall(tally: Tally) -> np.ndarray:
    return tally.hits / tally.actual


def _precision(tally: Tally) -> np.ndarray:
    return tally.hits / np.maximum(tally.said, 1)


def _f1(tally: Tally) -> np.ndarray:
    return 2 * tally.hits / (tally.actual + tally.said)


def _auc(tally: Tally) -> np.ndarray:
    columns = enumerate(tally.outputs.scores.T)
    return np.array([tally.weights.ahead(scores, tally.codes == code) for code, scores in columns]).T


def _log_losses(tally: Tally) -> np.ndarray:
    tiny = np.finfo(float).eps
    return -np.log(tally.outputs.scores[np.arange(len(tally.codes)), tally.codes].clip(tiny, 1 - tiny))


def _mcc(tally: Tally) -> np.ndarray:
    actual, said = tally.actual.astype(float), tally.said.astype(float)
    rows = actual.sum(axis=-1)
    unsaid = rows - said.sum(axis=-1)
    spread = (rows**2 - (actual**2).sum(axis=-1)) * (rows**2 - (said**2).sum(axis=-1) - unsaid**2)
    agreement = tally.hits.sum(axis=-1) * rows - (actual * said).sum(axis=-1)
    return np.where(spread > 0, agreement / np.sqrt(spread), 0.0)


BY_ROW = {
    "accuracy": lambda tally: tally.right.astype(float),
    "log_loss": _log_losses,
    "unpredicted": lambda tally: (tally.outputs.predicted == UNPREDICTED).astype(float),
}
BY_CLASS = {"balanced_accuracy": _recall, "recall": _recall, "precision": _precision, "f1": _f1, "auc": _auc}
OVERALL = {"mcc": _mcc}
