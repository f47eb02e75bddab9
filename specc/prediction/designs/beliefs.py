"""What a test of a design might give: a Gaussian process over the inputs, blended with the study's model.

The process gives the uncertainty, so it differs from design to design whatever the model's kind.
"""

from collections.abc import Callable, Sequence
from math import ceil

import numpy as np
import polars as pl
from scipy.linalg import cho_solve, cholesky, solve_triangular
from sklearn.metrics import pairwise_distances_argmin

from specc.columns import as_labels, numbers, values_of
from specc.estimators.models.quick_process import QuickProcess
from specc.estimators.training import Unvalidated, fold_model, folds_of, outputs_of
from specc.fitting.rows import Rows
from specc.prediction.final_model import FinalModel
from specc.scoring.predictions import Predictions

Encoding = Callable[[pl.DataFrame], np.ndarray]
Held = tuple[np.ndarray, np.ndarray]
"""The positions of a fold's rows, and what a model that never saw them predicts."""

_MOST_ROWS = 1000
_TUNING_ROWS = 300
_MOST_CATEGORIES = 40
_LEAST_SHARE = 0.1
"""Of the process's uncertainty, which is left even where the model validates without error."""
_WEIGHT_VARIANCE = 0.3**2
"""Of the model's weight about one half, before validation has said anything."""
_LEAST_DOUBT = 0.25
"""The least share of the model's held-out variance in a test's. The process was tuned on the held-out rows,
so only the model's errors are free of them."""
_INFORMED = 0.95
"""A model's scores say something if they miss by less than this share of what a constant does."""


class _Process(QuickProcess):
    def between(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        return self._covariance(self.logs_, A, B)[0]

    def variance(self, A: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(self.logs_[-3]) + np.exp(self.logs_[-2]) * (A**2).sum(axis=1))

    def factor(self) -> np.ndarray:
        """Of the covariance of the training rows' results."""
        noise = (np.exp(self.logs_[-1]) + 1e-6) * np.eye(len(self.rows_))
        return np.asarray(cholesky(self.between(self.rows_, self.rows_) + noise, lower=True))


class Belief:
    """The distribution of one predicted column at any design: of its mean result, and of one test."""

    def __init__(
        self,
        encode: Encoding,
        known: np.ndarray,
        actual: np.ndarray,
        held: Sequence[Held],
        name: str,
        is_score: bool,
    ) -> None:
        self._encode, self._name, self._is_score = encode, name, is_score
        self._centre, self._unit = actual.mean(), actual.std() or 1.0
        process = _Process(tuning_rows=_TUNING_ROWS).fit(known, (actual - self._centre) / self._unit)
        self._process, self._factor = process, process.factor()
        self._weight, self._share = 0.5, 1.0
        self._noise, self._stretch, self._missed = np.exp(process.logs_[-1]), 1.0, 1.0
        if held:
            # This is what the process would miss by, had it learned without each fold's rows.
            inverse = cho_solve((self._factor, True), np.eye(len(known)))
            blocks = [(inverse[np.ix_(at, at)], process.weights_[at]) for at, _ in held]
            own = np.concatenate([np.linalg.solve(*one) for one in blocks])
            theirs = np.concatenate([(actual[at] - values) / self._unit for at, values in held])
            self._weight, self._share = _blend(own, theirs)
            if np.isfinite(theirs).all():
                claimed = np.concatenate([np.linalg.inv(block).diagonal() for block, _ in blocks])
                self._stretch = max(1.0, np.mean((own + self._weight * (theirs - own)) ** 2 / claimed))
                self._missed = np.mean(theirs**2)
        if is_score and self._missed < _INFORMED**2:
            # No test measures a score, so a goal or a limit means the one that the model gives.
            self._weight = 1.0

    def of_a_test(self, designs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The means and standard deviations of one test's result, as wide as held-out errors were."""
        mean, spread = self.at(designs)
        if self._is_score:
            return mean, spread
        own = self._stretch * ((spread / self._unit / self._share) ** 2 + self._noise)
        doubt = max(self._weight, _LEAST_DOUBT)
        return mean, self._unit * np.sqrt((1 - doubt) * own + doubt * self._missed)

    def at(self, designs: pl.DataFrame, jointly: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """For designs with predictions: the means, and the standard deviations or the covariance's root."""
        process, points = self._process, self._encode(designs)
        between = process.between(points, process.rows_)
        own = self._centre + self._unit * (between @ process.weights_)
        mean = self._weight * numbers(values_of(designs, self._name)) + (1 - self._weight) * own
        explained = solve_triangular(self._factor, between.T, lower=True)
        if jointly:
            covariance = process.between(points, points) - explained.T @ explained
            jitter = 1e-8 * process.variance(points).max() * np.eye(len(points))
            spread = cholesky(covariance + jitter, lower=True)
        else:
            spread = np.sqrt((process.variance(points) - (explained**2).sum(axis=0)).clip(0))
        return mean, spread * self._unit * self._share


def beliefs_of(final: FinalModel, designs: pl.DataFrame, columns: Sequence[str]) -> dict[str, Belief]:
    """For the target or, if it has classes, for each score. `designs` show where they will be needed."""
    study, table, y = final.loaded.study, final.loaded.table.frame, np.asarray(final.loaded.rows.y)
    encode = _encoding(table, designs, columns, study.categorical)
    known = encode(table)
    kept = _telling_rows(known, encode(designs))
    folds = _held_out(final, kept)
    beliefs = {}
    for label in study.classes if study.task.has_classes else [None]:
        name = study.target if label is None else f"{study.target}_score_{label}"
        actual = (y if label is None else y == label)[kept].astype(np.float64)
        held = [(at, one.predicted if label is None else one.score_of(label)) for at, one in folds]
        beliefs[name] = Belief(encode, known[kept], actual, held, name, is_score=label is not None)
    return beliefs


def _blend(own: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
    """The model's weight, and the blend's error as a share of the process's, from their held-out errors."""
    gap = own - theirs
    if not (np.isfinite(gap).all() and gap.any() and own.any()):
        return 0.5, 1.0
    best = np.clip(gap @ own / (gap @ gap), 0, 1)
    prior = np.mean((own - best * gap) ** 2) / _WEIGHT_VARIANCE
    weight = float(np.clip((gap @ own + prior / 2) / (gap @ gap + prior), 0, 1))
    share = np.linalg.norm(own - weight * gap) / np.linalg.norm(own)
    return weight, float(np.clip(share, _LEAST_SHARE, 1))


def _held_out(final: FinalModel, kept: np.ndarray) -> list[tuple[np.ndarray, Predictions]]:
    """Each fold's positions among the rows `kept`, and what the model predicts for them without the fold."""
    if isinstance(final.estimator, Unvalidated):
        return []
    rows, validation = final.loaded.rows, final.loaded.study.validation
    found = []
    for k, fold in enumerate(folds_of(rows, validation)):
        if len(at := np.flatnonzero(np.isin(kept, fold.held_positions))):
            model = fold_model(final.estimator, rows, validation, k)
            found.append((at, outputs_of(model, Rows(rows.X[kept[at]]))))
    return found


def _telling_rows(known: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A process is cubic in its rows. Of many, it takes those nearest to the designs, and a sample."""
    if len(known) <= _MOST_ROWS:
        return np.arange(len(known))
    nearest = pairwise_distances_argmin(points[:: ceil(len(points) / (0.75 * _MOST_ROWS))], known)
    others = np.random.RandomState(0).permutation(len(known))
    return pl.Series(np.concatenate([nearest, others])).unique(maintain_order=True).to_numpy()[:_MOST_ROWS]


def _encoding(
    table: pl.DataFrame, designs: pl.DataFrame, columns: Sequence[str], categorical: Sequence[str]
) -> Encoding:
    """Rows become numbers with the table's mean at 0, which is where a gap goes.

    The unit is a quarter of the range of both frames. Ten rows say little of it, and may not vary a column.
    """
    labels, units = {}, {}
    for name in columns:
        parts = values_of(table, name), values_of(designs, name)
        if name in categorical or parts[0].dtype == pl.String:
            counts = pl.concat([as_labels(part) for part in parts]).drop_nulls().value_counts()
            labels[name] = counts.sort("count", "values", descending=True)["values"][:_MOST_CATEGORIES]
        elif parts[0].count():
            values = np.concatenate([numbers(part) for part in parts])
            units[name] = (np.nanmax(values) - np.nanmin(values)) / 4 or 1

    def scaled(frame: pl.DataFrame) -> np.ndarray:
        parts = [numbers(values_of(frame, name)) / unit for name, unit in units.items()]
        for name, known in labels.items():
            column = as_labels(values_of(frame, name))
            parts += [2.0 * column.eq_missing(label).to_numpy() for label in known]
        return np.column_stack(parts or [np.zeros(frame.height)])

    centre = np.nanmean(scaled(table), axis=0)
    return lambda frame: np.nan_to_num(scaled(frame) - centre)
