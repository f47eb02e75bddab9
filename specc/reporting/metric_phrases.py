"""What the metrics are called in prose, and what they mean."""

from collections.abc import Iterator

from specc.prose import listed
from specc.reporting.facts import Facts

LANDMARKS = {
    "stiffness_error": "stiffness",
    "peak_error": "peak height",
    "ultimate_error": "x at the ultimate point",
}
_WELL_KNOWN = (
    "accuracy",
    "balanced_accuracy",
    "log_loss",
    "precision",
    "recall",
    "sensitivity",
    "specificity",
)


def metric_word(facts: Facts, name: str | None = None) -> str:
    """As a paper has it, such as RMSE. The default is the first metric."""
    metric = facts.task.metrics[name or facts.run.metric]
    word = metric.symbol or metric.name.replace("_", " " if metric.name in _WELL_KNOWN else "_")
    return facts.task.called(metric.name).removesuffix(metric.name) + word


def definition_sentences(facts: Facts) -> Iterator[str]:
    """For the metrics whose names a reader may not know."""
    for name in facts.metrics:
        meaning = facts.task.meaning(name).replace("`", "").partition(", at the study's")[0].rstrip(".")
        if not facts.task.metrics[name].symbol and name not in _WELL_KNOWN:
            yield f"Here {name} is {meaning[0].lower()}{meaning[1:]}."


def curve_sentences(facts: Facts) -> Iterator[str]:
    median = ", except that r2_median takes their median" * ("r2_median" in facts.metrics)
    yield f"Each metric was taken per curve and then averaged, so that every curve counts equally{median}."
    if "rmse_measured" in facts.metrics:
        yield "The metric rmse_measured leaves out the points that extend a record."
    if not (names := [name for name in facts.metrics if name in LANDMARKS]):
        return
    are = "metrics {} are absolute errors" if names[1:] else "metric {} is the absolute error"
    yield (
        f"The {are.format(listed(names))} of the {listed(LANDMARKS[name] for name in names)}, "
        "in percent of the measured curve's own value."
    )
    if "stiffness_error" in names:
        yield "The stiffness is the first slope of a bilinear idealisation (FEMA 440)."
    if "ultimate_error" in names:
        yield "The ultimate point is where a curve has fallen to 80% of its peak, or its end."
    if names != ["peak_error"]:
        yield "A predicted curve that lacks such a point counts as 100% off."
