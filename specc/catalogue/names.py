"""The fixed names that specs and stored runs use: of tasks, normalizations, combiners' choices and roles."""

from collections.abc import Iterable
from typing import Literal, get_args

TaskName = Literal["regression", "classification", "curve"]
"""`specc.tasks` has the task of each name."""
TASK_NAMES: tuple[TaskName, ...] = get_args(TaskName)
TASKS_WITH_CLASSES: tuple[TaskName, ...] = ("classification",)
"""Those for which a spec may list `classes`."""

NORMALIZATIONS = {
    "none": "Leaves the values as they are.",
    "standard": "Subtracts the mean and divides by the standard deviation.",
    "min_max": "Maps the training range to 0..1.",
    "robust": "Subtracts the median and divides by the interquartile range.",
    "quantile": "Maps the training quantiles to those of a normal distribution.",
    "log": "The natural logarithm. Every value must be above 0.",
    "log_if_positive": "The logarithm of those columns whose training values are all above 0.",
    "log_if_skewed": "The logarithm of those columns whose training values are all above 0 and skewed right.",
    "robust_clipped": "As `robust`, and then values far out are bent smoothly to stay within -3..3.",
    "yeo_johnson": "The power transform that brings the values closest to a standard normal distribution.",
}
LOGARITHMS = ("log", "log_if_positive", "log_if_skewed")

IMPUTERS = ("median", "knn", "iterative", "none")
SELECT_METHODS = (
    *("spearman", "lasso", "spearman_lasso", "vif"),
    *("model", "recursive", "mutual_information", "uncorrelated"),
)

# What a combiner takes as `rule`, `scores` and `meta`. The first of each is the default.
RULES = ("combined", "sequential", "max_positive", "min_negative")
CLASS_SCORES = ("probability", "native")
META_MODELS = ("ridge", "linear", "lasso", "elastic_net", "non_negative")

# How a formula's constants are fitted, how a model corrects another, and an equation's forms. Defaults first.
LOSSES = ("squared", "log", "relative")
CORRECTIONS = ("ratio", "difference")
FORMS = ("free", "power_law")
EQUATION_OPERATORS = ("add", "sub", "mul", "div", "pow", "sqrt", "exp", "ln", "sin", "cos", "tanh")

Role = Literal["model", "combiner", "untuned", "seed", "selected"]
"""What a row of a leaderboard is to its study. It is never read from the row's name."""
SELECTED = "selected"
"""The name of each split's best model by validation. It is an estimate, and has no rank."""


def untuned_name(model: str) -> str:
    """The name under which a model is also reported without its search."""
    return f"{model}[untuned]"


def untuned_parents(models: Iterable[str]) -> dict[str, str]:
    """For each of these models that is another one without its search, that other's name."""
    names = dict.fromkeys(models)
    return {untuned_name(name): name for name in names if untuned_name(name) in names}


def prediction_names(target: str, classes: Iterable[str]) -> list[str]:
    """What a design's conditions and goals call a target's prediction, and its scores or else its bounds."""
    scores = [f"{target}_score_{label}" for label in classes]
    return [target, *(scores or [f"{target}_lower", f"{target}_upper"])]
