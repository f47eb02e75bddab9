"""Every metric, by task. The first of a task is its default."""

from dataclasses import dataclass
from typing import Literal

from specc.catalogue.tasks import Task


@dataclass(frozen=True)
class Metric:
    """Computed in `specc.scoring.<task>`."""

    name: str
    better: Literal["lower", "higher"] | None
    summary: str


def _by_name(*metrics: Metric) -> dict[str, Metric]:
    return {metric.name: metric for metric in metrics}


METRICS: dict[Task, dict[str, Metric]] = {
    "regression": _by_name(
        Metric("rmse", "lower", "Root mean squared error."),
        Metric("mae", "lower", "Mean absolute error."),
        Metric("mse", "lower", "Mean squared error."),
        Metric(
            "mape", "lower", "Mean absolute error in percent of the actual value. Undefined where that is 0."
        ),
        Metric(
            "r2",
            "higher",
            "The share of variance explained. Undefined where the actual values are all equal.",
        ),
        Metric("max_error", "lower", "The largest absolute error."),
        Metric("ratio_mean", None, "The mean of actual / predicted."),
        Metric(
            "ratio_cov", "lower", "The sample standard deviation of actual / predicted, over its mean's size."
        ),
        Metric("overpredicted", None, "The share of rows whose prediction is above the actual value."),
    ),
    "classification": _by_name(
        Metric("accuracy", "higher", "The share of rows that are right. An unpredicted row is wrong."),
        Metric(
            "balanced_accuracy", "higher", "The mean over classes of the share of their rows that are right."
        ),
        Metric(
            "precision", "higher", "The mean over classes of the share of their predictions that are right."
        ),
        Metric("recall", "higher", "The same as `balanced_accuracy`."),
        Metric("f1", "higher", "The mean over classes of the harmonic mean of precision and recall."),
        Metric(
            "auc", "higher", "The mean over classes of the area under the ROC curve, each against the rest."
        ),
        Metric(
            "log_loss", "lower", "The mean of minus the log of the probability given to the actual class."
        ),
        Metric("mcc", "higher", "Matthews' correlation coefficient."),
        Metric("unpredicted", "lower", "The share of rows that get no class."),
    ),
    "curve": _by_name(
        Metric("rmse", "lower", "Each curve's root mean squared error, averaged."),
        Metric("rmse_measured", "lower", "The same without the points that extend a record."),
        Metric("mse", "lower", "Each curve's mean squared error, averaged."),
        Metric("r2", "higher", "Each curve's R2, averaged. A few flat curves can rule it."),
        Metric("r2_median", "higher", "The median of the curves' R2."),
        Metric("stiffness_error", "lower", "The mean error of the idealised stiffness, in percent."),
        Metric("peak_error", "lower", "The mean error of the peak's height, in percent."),
        Metric("ultimate_error", "lower", "The mean error of the ultimate point's x, in percent."),
    ),
}

DEFAULT_METRICS: dict[Task, tuple[str, ...]] = {
    "regression": ("rmse", "mae", "r2"),
    "classification": ("accuracy", "balanced_accuracy", "f1", "auc"),
    "curve": ("rmse", "rmse_measured", "peak_error"),
}
