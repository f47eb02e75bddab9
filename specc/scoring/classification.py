"""The classification metrics. An unpredicted row is wrong, and means go over the classes that are present."""

from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from specc.scoring.outputs import UNPREDICTED, Outputs


class Tally:
    """Rows counted by actual and predicted class."""

    def __init__(self, actual: np.ndarray, outputs: Outputs) -> None:
        self.codes = np.searchsorted(outputs.classes, actual)
        if not np.array_equal(outputs.classes.take(self.codes, mode="clip"), actual):
            outputs = outputs.over(np.union1d(outputs.classes, actual))
            self.codes = np.searchsorted(outputs.classes, actual)
        self.outputs = outputs
        self.right = outputs.predicted == self.codes
        size = len(outputs.classes)
        self.actual = np.bincount(self.codes, minlength=size)
        self.hits = np.bincount(self.codes[self.right], minlength=size)
        self.present = self.actual > 0

    @cached_property
    def said(self) -> np.ndarray:
        predicted = self.outputs.predicted
        return np.bincount(predicted[predicted != UNPREDICTED], minlength=len(self.actual))


def _recall(tally: Tally) -> np.ndarray:
    return tally.hits / tally.actual


def _precision(tally: Tally) -> np.ndarray:
    return tally.hits / np.maximum(tally.said, 1)


def _f1(tally: Tally) -> np.ndarray:
    return 2 * tally.hits / (tally.actual + tally.said)


def _auc(tally: Tally) -> np.ndarray:
    ranks = rankdata(tally.outputs.scores, axis=0)[np.arange(len(tally.codes)), tally.codes]
    sums, own = np.bincount(tally.codes, ranks, len(tally.actual)), tally.actual
    return (sums - own * (own + 1) / 2) / (own * (len(tally.codes) - own))


def _log_losses(tally: Tally) -> np.ndarray:
    tiny = np.finfo(float).eps
    return -np.log(tally.outputs.scores[np.arange(len(tally.codes)), tally.codes].clip(tiny, 1 - tiny))


def _mcc(tally: Tally) -> float:
    rows, actual, said = float(len(tally.codes)), tally.actual.astype(float), tally.said.astype(float)
    spread = (rows**2 - actual @ actual) * (rows**2 - said @ said - (rows - said.sum()) ** 2)
    return (tally.hits.sum() * rows - actual @ said) / np.sqrt(spread) if spread else 0.0


BY_ROW = {
    "accuracy": lambda tally: tally.right.astype(float),
    "log_loss": _log_losses,
    "unpredicted": lambda tally: (tally.outputs.predicted == UNPREDICTED).astype(float),
}
BY_CLASS = {"balanced_accuracy": _recall, "recall": _recall, "precision": _precision, "f1": _f1, "auc": _auc}
OVERALL = {"mcc": _mcc}
