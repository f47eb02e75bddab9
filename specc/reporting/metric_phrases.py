"""What the metrics are called in prose, and what they mean."""

from collections.abc import Iterator

from specc.prose import listed
from specc.reporting.facts import Facts

LANDMARKS = {
    "stiffness_error": "stiffness",
    "peak_error": "peak height",
    "ultimate_error": "x at the ultimate point",
}
WORDS = {
    "max_error": "the largest absolute error",
    "ratio_mean": "the mean of actual / predicted",
    "ratio_cov": "the coefficient of variation of actual / predicted",
    "overpredicted": "the share of rows that were overpredicted",
    "a20": "the a20 index",
    "interval_width": "mean interval width",
    "unpredicted": "the share of rows given no class",
    "rmse_measured": "RMSE on measured points",
    "r2_median": "median R²",
    "whole_coverage": "whole-curve coverage",
}
"""For the metrics that have no symbol, and whose names are not their words."""
DEFINITIONS = {
    "a20": "The a20 index is the share of rows predicted within 20% of the actual value.",
    "coverage": "Coverage is the share of test rows that lay within their prediction interval.",
}


def metric_word(facts: Facts, name: str | None = None) -> str:
    """As a paper has it, such as RMSE. The default is the first metric."""
    metric = facts.task.metrics[name or facts.run.metric]
    word = metric.symbol or WORDS.get(metric.name, metric.name.replace("_", " "))
    return facts.task.called(metric.name).removesuffix(metric.name) + word


def deciding_word(facts: Facts) -> str:
    """The first metric, as it follows "the best validation"."""
    return metric_word(facts).removeprefix("the ")


def definition_sentences(facts: Facts) -> Iterator[str]:
    """For the metrics whose names a reader may not know."""
    return (DEFINITIONS[name] for name in facts.metrics if name in DEFINITIONS)


def curve_sentences(facts: Facts) -> Iterator[str]:
    median = ", except for the median R²" * ("r2_median" in facts.metrics)
    yield f"Each metric was taken per curve and then averaged, so that every curve counts equally{median}."
    if "rmse_measured" in facts.metrics:
        yield "The RMSE on measured points leaves out the points that extend a record."
    if "coverage" in facts.metrics:
        yield "Coverage is the share of a test curve's points that lay within its prediction band."
    if "whole_coverage" in facts.metrics:
        yield "Whole-curve coverage is the share of test curves that lay within their band at every point."
    if not (names := [name for name in facts.metrics if name in LANDMARKS]):
        return
    are = "{} errors are the absolute errors" if names[1:] else "{} error is the absolute error"
    yield (
        f"The {are.format(listed(name.removesuffix('_error') for name in names))} of the "
        f"{listed(LANDMARKS[name] for name in names)}, in percent of the measured curve's own value."
    )
    if "stiffness_error" in names:
        yield "The stiffness is the first slope of a bilinear idealisation (FEMA 440)."
    if "ultimate_error" in names:
        yield "The ultimate point is where a curve has fallen to 80% of its peak, or its end."
    if names != ["peak_error"]:
        yield "A predicted curve that lacks such a point counts as 100% off."
