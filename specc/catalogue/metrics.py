"""Every metric, by the name of its task."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from specc.catalogue.names import TaskName
from specc.prose import quoted


@dataclass(frozen=True)
class MetricEntry:
    """What is known about a metric without computing it. Its formula is in `specc.tasks`."""

    name: str
    better: Literal["lower", "higher"] | None
    summary: str
    symbol: str | None = None
    """What an axis calls it, where its name will not do."""
    unit: Literal["target", "target_squared", "percent"] | None = None
    bounded: bool = False
    """Whether it counts rows, as a share does, so that one more row can move it only so far."""
    interval: bool = True
    """Whether its test score gets a bootstrap interval."""
    by_fold: bool = False
    """Whether validation averages it over folds although it is no mean over rows, as GridSearchCV does."""
    needs_scores: bool = False
    """Whether it reads a classifier's class scores, and not only its labels."""
    needs_interval: bool = False
    """Whether it reads prediction intervals. Only tested rows have those, so it decides nothing."""
    of_pairs: bool = False
    """Whether it compares one row's score with another's. Rows are compared only within one fit."""
    of_class: str | None = None
    """The metric that it equals on the rows of one class, if that is another one."""
    needs_positive: bool = False
    """Whether it exists only where the target names a `positive` class."""
    of_positive: str | None = None
    """For a mean over classes: its summary with a `positive` class, whose own figure it then is."""

    def called(self, positive: object) -> str:
        """Its name as shown to readers, who could take a mean over classes for one class's figure."""
        return f"mean {self.name}" if positive is None and self.of_positive else self.name


def _by_name(*metrics: MetricEntry) -> dict[str, MetricEntry]:
    return {metric.name: metric for metric in metrics}


METRICS: dict[TaskName, dict[str, MetricEntry]] = {
    "regression": _by_name(
        MetricEntry("rmse", "lower", "Root mean squared error.", symbol="RMSE", unit="target", by_fold=True),
        MetricEntry("mae", "lower", "Mean absolute error.", symbol="MAE", unit="target"),
        MetricEntry("mse", "lower", "Mean squared error.", symbol="MSE", unit="target_squared"),
        MetricEntry(
            "mape",
            "lower",
            "Mean absolute error in percent of the actual value. Undefined where that is 0.",
            symbol="MAPE",
            unit="percent",
        ),
        MetricEntry(
            "r2",
            "higher",
            "The share of variance explained. Undefined where the actual values are all equal.",
            symbol="R²",
        ),
        MetricEntry("max_error", "lower", "The largest absolute error.", unit="target", interval=False),
        MetricEntry("ratio_mean", None, "The mean of actual / predicted."),
        MetricEntry(
            "ratio_cov", "lower", "The sample standard deviation of actual / predicted, over its mean's size."
        ),
        MetricEntry(
            "overpredicted",
            None,
            "The share of rows whose prediction is above the actual value.",
            bounded=True,
        ),
        MetricEntry(
            "a20", "higher", "The share of rows predicted within 20% of the actual value.", bounded=True
        ),
        MetricEntry(
            "coverage",
            None,
            "The share of test rows that lie within their prediction interval, at the study's `level`.",
            bounded=True,
            needs_interval=True,
        ),
        MetricEntry(
            "interval_width",
            "lower",
            "The mean width of the test rows' prediction intervals, at the study's `level`.",
            unit="target",
            needs_interval=True,
        ),
    ),
    "classification": _by_name(
        MetricEntry(
            "accuracy",
            "higher",
            "The share of rows that are right. An unpredicted row is wrong.",
            bounded=True,
            of_class="recall",
        ),
        MetricEntry(
            "balanced_accuracy",
            "higher",
            "The mean over classes of the share of their rows that are right.",
            bounded=True,
            of_class="recall",
        ),
        MetricEntry(
            "precision",
            "higher",
            "The mean over classes of the share of their predictions that are right.",
            bounded=True,
            of_positive="Of the rows predicted to be `positive`, the share that are.",
        ),
        MetricEntry(
            "recall",
            "higher",
            "The mean over classes of the share of their rows that are right, as `balanced_accuracy` is.",
            bounded=True,
            of_positive="The share of `positive` rows that are found, as `sensitivity` is.",
        ),
        MetricEntry(
            "f1",
            "higher",
            "The mean over classes of the harmonic mean of precision and recall.",
            symbol="F1",
            bounded=True,
            of_positive="The harmonic mean of precision and recall for `positive`.",
        ),
        MetricEntry(
            "auc",
            "higher",
            "The mean over classes of the area under the ROC curve, each against the rest.",
            symbol="AUC",
            bounded=True,
            needs_scores=True,
            of_pairs=True,
            of_positive="The area under the ROC curve for `positive`.",
        ),
        MetricEntry(
            "sensitivity",
            "higher",
            "The share of `positive` rows that are found.",
            bounded=True,
            of_class="recall",
            needs_positive=True,
        ),
        MetricEntry(
            "specificity",
            "higher",
            "Of the rows that are not `positive`, the share that are right.",
            bounded=True,
            of_class="recall",
            needs_positive=True,
        ),
        MetricEntry(
            "pr_auc",
            "higher",
            "The area under the precision-recall curve for `positive`, taken as average precision.",
            symbol="PR AUC",
            bounded=True,
            needs_scores=True,
            of_pairs=True,
            needs_positive=True,
        ),
        MetricEntry(
            "brier",
            "lower",
            "The mean squared error of the probability given to `positive`.",
            symbol="Brier score",
            bounded=True,
            needs_scores=True,
            needs_positive=True,
        ),
        MetricEntry(
            "log_loss",
            "lower",
            "The mean of minus the log of the probability given to the actual class.",
            needs_scores=True,
        ),
        MetricEntry("mcc", "higher", "Matthews' correlation coefficient.", symbol="MCC", bounded=True),
        MetricEntry("unpredicted", "lower", "The share of rows that get no class.", bounded=True),
    ),
    "curve": _by_name(
        MetricEntry(
            "rmse", "lower", "Each curve's root mean squared error, averaged.", symbol="RMSE", unit="target"
        ),
        MetricEntry(
            "rmse_measured", "lower", "The same without the points that extend a record.", unit="target"
        ),
        MetricEntry(
            "mse", "lower", "Each curve's mean squared error, averaged.", symbol="MSE", unit="target_squared"
        ),
        MetricEntry("r2", "higher", "Each curve's R2, averaged. A few flat curves can rule it.", symbol="R²"),
        MetricEntry("r2_median", "higher", "The median of the curves' R2."),
        MetricEntry(
            "stiffness_error",
            "lower",
            "The mean error of the idealised stiffness, in percent.",
            unit="percent",
        ),
        MetricEntry(
            "peak_error", "lower", "The mean error of the peak's height, in percent.", unit="percent"
        ),
        MetricEntry(
            "ultimate_error", "lower", "The mean error of the ultimate point's x, in percent.", unit="percent"
        ),
        MetricEntry(
            "coverage",
            None,
            "The share of the test curves' points that lie within their band, at the study's `level`.",
            bounded=True,
            needs_interval=True,
        ),
        MetricEntry(
            "whole_coverage",
            None,
            "The share of test curves that lie within their band at every point.",
            bounded=True,
            needs_interval=True,
        ),
        MetricEntry(
            "interval_width",
            "lower",
            "The mean width of the test curves' bands, at the study's `level`.",
            unit="target",
            needs_interval=True,
        ),
    ),
}

DEFAULT_METRICS: dict[TaskName, tuple[str, ...]] = {
    "regression": ("rmse", "mae", "r2"),
    "classification": ("accuracy", "balanced_accuracy", "f1", "auc"),
    "curve": ("rmse", "rmse_measured", "peak_error"),
}
DEFAULT_WITH_POSITIVE = ("auc", "sensitivity", "specificity", "precision", "f1")
"""The first does not depend on a threshold, so it ranks models with and without one alike."""
BEST_AT_THRESHOLD = ("f1", "balanced_accuracy", "accuracy", "mcc")
"""The metrics that a threshold can be chosen for. Any other ignores it, or is best at one extreme."""

_ALSO_CALLED = {
    "rmse": "root_mean_squared_error root_mean_square_error rms rmsd",
    "mae": "mean_absolute_error",
    "mse": "mean_squared_error mean_square_error",
    "mape": "mean_absolute_percentage_error",
    "r2": "r_squared rsquared r_square r_2 r² rsq nse coefficient_of_determination",
    "ratio_cov": "cov",
    "a20": "a20_index",
    "coverage": "picp interval_coverage",
    "interval_width": "mpiw width",
    "accuracy": "acc",
    "precision": "ppv positive_predictive_value",
    "f1": "f_measure f",
    "auc": "roc_auc auc_roc auroc rocauc aucroc roc roc_auc_ovr c_statistic",
    "sensitivity": "tpr true_positive_rate hit_rate",
    "specificity": "tnr true_negative_rate",
    "pr_auc": "average_precision ap auprc aupr auc_pr aucpr prauc",
    "brier": "brier_score_loss",
    "log_loss": "logloss cross_entropy",
    "mcc": "matthews matthews_corrcoef",
}
"""Other names for the same figure, as papers and scikit-learn have them."""
_LOOK_ALIKES = {
    *("rmsle", "msle", "nrmse", "rrmse", "rmspe", "nmse", "nmae", "rse", "rae", "mbe", "me", "mpe", "mre"),
    *("smape", "wmape", "mase", "medae", "mdae", "mdape", "mad", "mare", "r", "a10", "a30", "f2"),
    *("mean_error", "min_error", "ratio_std"),
}
"""Other figures, whose names are within a slip of the hand of one of ours."""


def metric_hint(name: str, known: Collection[str]) -> str:
    """A sentence for a name that is not `known`. It never offers a different figure for its like spelling."""
    every = {entry.name: entry for entries in METRICS.values() for entry in entries.values()}
    plain = re.sub(r"^neg_|^macro_|_score$|_macro$", "", re.sub(r"[\W_]+", "_", name.casefold()))
    meant = next((ours for ours, others in _ALSO_CALLED.items() if plain in others.split()), plain)
    if meant in known:
        return f"Did you mean `{meant}`?"
    if meant in every and every[meant].needs_positive and "accuracy" in known:
        return f"`{meant}` needs a target with a `positive` class."
    # A misspelling is about as long as the word. `f1_weighted` is another figure.
    alike = [one for one in known if abs(len(one) - len(meant)) <= 1 and one[0] == meant[:1]]
    if meant not in {*every, *_LOOK_ALIKES} and (near := get_close_matches(meant, alike, 1, cutoff=0.75)):
        return f"Did you mean `{near[0]}`?"
    return f"Choose from {quoted(list(known), len(known))}."
