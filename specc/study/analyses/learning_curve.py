"""Whether more rows would help: scores on growing shares of each fold's training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from specc.catalogue import fit_counts
from specc.catalogue.analyses import LEARNING_CURVE_SIZES
from specc.catalogue.names import Role
from specc.columns import positions_by
from specc.estimators.threshold import Threshold, without_threshold
from specc.estimators.training import Composite, Need, tuned_outline_of
from specc.fitting.fit import Failure, Fit, FitResult
from specc.fitting.rows import Rows
from specc.fitting.session import fit_many
from specc.notes import Note
from specc.scoring.cutoffs import Cutoff, other_folds
from specc.scoring.metrics import Metric
from specc.scoring.predictions import PredictedRows
from specc.splits.folds import Validation
from specc.study.analyses.analysis import AnalysedModel, Analysis, Findings, is_among
from specc.study.fit_warnings import in_spec_terms
from specc.study.setup import Setup

_TABLE = "learning_curves"
_SCORES = {
    "share": pl.Float64,
    "rows": pl.Int64,
    "fold": pl.Int64,
    "part": pl.String,
    "metric": pl.String,
    "value": pl.Float64,
    "score": pl.Float64,
    "error": pl.String,
    "warning": pl.String,
}


class _Step(NamedTuple):
    """One size in one fold."""

    share: float
    fold: int
    rows: Rows
    scored: Rows
    """`rows` and then the fold's own, so that one fit gives both scores."""

    def positions(self, part: str) -> np.ndarray:
        return np.arange(len(self.rows)) if part == "train" else np.arange(len(self.rows), len(self.scored))


@dataclass(frozen=True)
class LearningCurve(Analysis):
    """Refits models with their winning settings. `sizes` is a count, from 10% to 100%, or the shares."""

    sizes: int | Sequence[float] = LEARNING_CURVE_SIZES
    models: Sequence[str] | None = None

    def of_model(self, setup: Setup, model: AnalysedModel) -> Findings:
        if not is_among(self.models, model.name, model.role):
            return Findings()
        whole, study = model.trained.tuned, setup.study
        tuned, cutoff = (
            without_threshold(whole),
            whole.cutoff_rule() if isinstance(whole, Threshold) else None,
        )
        if isinstance(tuned, Composite):
            message = f"`{model.name}` is made of other models, and a learning curve takes single ones."
            return Findings(notes=[Note("learning_curve", model.name, message)])
        shares, steps = self._shares(), self._steps(model.rows, study.validation)
        results = fit_many([Fit(tuned, step.rows, step.scored) for step in steps])
        # The steps run through the sizes within each fold.
        sizes = [(steps[at :: len(shares)], results[at :: len(shares)]) for at in range(len(shares))]
        scores = [row for size in sizes for row in _scores(*size, study.point_metrics, cutoff)]
        frame = pl.DataFrame(scores, schema=_SCORES, orient="row")
        return Findings({_TABLE: frame.with_columns(model=pl.lit(model.name), split=model.split.number)})

    def model_needs(self, setup: Setup, name: str, role: Role, estimator: Any, rows: Rows) -> list[Need]:
        tuned, validation = without_threshold(tuned_outline_of(estimator)), setup.study.validation
        if not is_among(self.models, name, role) or isinstance(tuned, Composite):
            return []
        fits = [Fit(tuned, step.rows, step.scored) for step in self._steps(rows, validation)]
        return [Need(fits, fit_counts.on_folds(len(self._shares()), validation.folds))]

    def _shares(self) -> tuple[float, ...]:
        return tuple(np.linspace(0.1, 1, self.sizes) if isinstance(self.sizes, int) else self.sizes)

    def _steps(self, rows: Rows, validation: Validation) -> list[_Step]:
        """All models of a split share them."""
        shares = self._shares()
        return rows.once((_TABLE, shares), lambda: list(_growing_steps(rows, validation, shares)))

    def concluded(self, findings: Findings, leaderboard: pl.DataFrame) -> Findings:
        if _TABLE not in findings.tables:
            return findings
        # Folds and groups differ in length, and a size must be one number for SQL to group by.
        sized = findings.tables[_TABLE].with_columns(
            pl.col("rows").mean().over("share").round().cast(pl.Int64)
        )
        distinct = sized.filter(pl.col("share") == pl.col("share").max().over("rows"))
        notes = []
        if (left := distinct["share"].n_unique()) < (asked := sized["share"].n_unique()):
            message = f"The rows or groups are so few that the {asked} sizes come to {left} different ones."
            notes.append(Note("learning_curve", "sizes", message))
        # A mean over the folds that happened to succeed would pass for the size's score.
        failed = pl.col("error").is_not_null().any().over("model", "share")
        scores = distinct.with_columns(pl.when(~failed).then(pl.col("value", "score")))
        return Findings({_TABLE: scores.drop("share", "error", "warning")}, [*notes, *_notes(scores)])


def _growing_steps(rows: Rows, validation: Validation, shares: Sequence[float]) -> Iterator[_Step]:
    """Each size holds the smaller ones, and only whole groups. Classes keep their shares."""
    strata = validation.strata(rows.X, rows.y, rows.task)
    for fold, (kept, held) in enumerate(validation.dealt(rows.X, rows.groups, strata)):
        # Groups take turns to join the subset. `turn` is that of each row's group.
        names, group = np.unique(rows.groups[kept], return_inverse=True)
        turn = np.random.RandomState([validation.seed, fold]).permutation(len(names))[group]
        if rows.task.has_classes and strata is not None:
            turn = _interleaved(turn, strata[kept])
        reached = np.cumsum(np.bincount(turn))
        for share in shares:
            taken = kept[turn <= np.argmin(np.abs(reached - share * len(kept)))]
            yield _Step(float(share), fold, rows.take(taken), rows.take(np.concatenate([taken, held])))


def _interleaved(turn: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Reorders the turns, so that the first ones cover every stratum and the later ones keep its share.

    A group goes with its rarest stratum, which a small subset would be the likeliest to miss.
    """
    sizes = np.bincount(turn)
    rare_first = np.argsort(np.bincount(strata)[strata], kind="stable")
    of_group = strata[rare_first][np.unique(turn[rare_first], return_index=True)[1]]
    share_before = np.zeros(len(sizes))
    for own in positions_by(of_group):
        share_before[own] = (np.cumsum(sizes[own]) - sizes[own]) / sizes[own].sum()
    return np.argsort(np.argsort(share_before, kind="stable"))[turn]


def _scores(
    steps: Sequence[_Step],
    results: Sequence[FitResult | Failure],
    metrics: Sequence[Metric],
    cutoff: Cutoff | None,
) -> Iterator[tuple[object, ...]]:
    """The rows of one size, which has a step in each fold."""
    error = next((result.reason for result in results if isinstance(result, Failure)), None)
    done = [(step, one) for step, one in zip(steps, results, strict=True) if isinstance(one, FitResult)]
    warning = next((warning for _, result in done for warning in result.warnings), None)
    scored = [(step, PredictedRows(step.scored.y, result.outputs)) for step, result in done]
    if cutoff and not error:
        scored = list(_decided(cutoff, scored))
    for part in ("train", "validation"):
        folds = [rows.take(step.positions(part)) for step, rows in scored]
        for metric in metrics:
            values: Sequence[float | None] = [None] * len(steps) if error else metric.of_parts(folds)
            score = None if error else metric.of_folds(folds)
            for step, value in zip(steps, values, strict=True):
                yield step.share, len(step.rows), step.fold, part, metric.name, value, score, error, warning


def _decided(
    cutoff: Cutoff, scored: Sequence[tuple[_Step, PredictedRows]]
) -> Iterator[tuple[_Step, PredictedRows]]:
    """Each fold with the labels of a threshold that the other folds give at this size."""
    held = [rows.take(step.positions("validation")) for step, rows in scored]
    classes = np.unique(np.concatenate([[cutoff.positive], *(rows.actual for _, rows in scored)]))
    for k, (step, rows) in enumerate(scored):
        threshold = cutoff.threshold(other_folds(held, k))
        yield step, rows._replace(predictions=cutoff.labelled(rows.predictions, threshold, classes))


def _notes(scores: pl.DataFrame) -> Iterator[Note]:
    for (model,), failed in scores.drop_nulls("error").group_by("model", maintain_order=True):
        sizes = ", ".join(map(str, failed["rows"].unique().sort()))
        message = f"The learning curve of `{model}` is NULL at {sizes} rows, where a fit failed: "
        yield Note("learning_curve", model, message + failed["error"][0])
    for (model,), warned in scores.drop_nulls("warning").group_by("model", maintain_order=True):
        for text in in_spec_terms(warned["warning"]):
            yield Note("fit_warning", model, f"The learning curve of `{model}` warned: {text}")
    for metric in scores.filter(pl.col("score").is_nan())["metric"].unique(maintain_order=True):
        message = f"`{metric}` is undefined at some points of the learning curves, and is NULL there."
        yield Note("undefined_metric", metric, message)
