"""Every analysis. The spec's section, its schema, its error hints and generated code follow this list."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import pairwise
from typing import Any, Literal

from specc.catalogue.names import TASK_NAMES, TaskName
from specc.prose import quoted


@dataclass(frozen=True)
class Option:
    """A key of an analysis in the spec, and an argument of its class, which holds the default."""

    name: str
    summary: str
    type: Any
    required: bool = False
    names: Literal["column", "features", "models"] | None = None
    """What the value refers to, which the compiler then looks up."""
    combiners: bool = False
    """For an option that names models, whether it may name combiners too."""
    fault: Callable[[Any], str | None] | None = None
    """Validates the value in place of `type`. It returns what is wrong, or None."""


@dataclass(frozen=True)
class Analysis:
    name: str
    summary: str
    class_name: str
    """The name of its class in `specc.study.analyses`."""
    options: tuple[Option, ...] = ()
    tasks: tuple[TaskName, ...] = TASK_NAMES
    extra: str | None = None
    """The optional package that it needs."""


LEARNING_CURVE_SIZES = 5
MOST_PAIR_POINTS = 30
RELATED = 0.5
"""An input is strongly related to the others if they explain this share of its variance."""


def _sizes_fault(sizes: Any) -> str | None:
    if type(sizes) is int:
        return None if 2 <= sizes <= 100 else "A learning curve has from 2 to 100 sizes."
    if not (isinstance(sizes, list) and sizes and all(type(share) in (int, float) for share in sizes)):
        return "`sizes` is a number of sizes, such as 5, or a list of shares, such as [0.25, 0.5, 1]."
    if not all(0 < share <= 1 for share in sizes):
        return "Each size is a share of the training rows: above 0, and at most 1."
    if any(low >= high for low, high in pairwise(sizes)):
        return "Each size must be above the one before it."
    return None


def _effects_fault(entries: Any) -> str | None:
    if not (isinstance(entries, list) and entries):
        return "`features` is a list of columns and pairs of columns, such as [d, rho, [d, rho]]."
    for at, entry in enumerate(entries, 1):
        names = entry if isinstance(entry, list) else [entry]
        if not all(isinstance(name, str) for name in names):
            return f"Entry {at} is not a column's name, or a pair of names. Put a name such as 28 in quotes."
        if isinstance(entry, list) and not len(entry) == len(set(entry)) == 2:
            return f"Entry {at} is not a pair of two different columns, such as [d, rho]."
    return None


def _samples_fault(samples: Any) -> str | None:
    fits = type(samples) is int and 64 <= samples <= 65536 and samples.bit_count() == 1
    return None if fits else "`samples` is a power of 2 from 64 to 65536, such as 1024 or 4096."


def _count(name: str, summary: str, least: int, most: int) -> Option:
    def fault(given: Any) -> str | None:
        fits = type(given) is int and least <= given <= most
        return None if fits else f"`{name}` is a whole number from {least} to {most}."

    return Option(name, summary, int, fault=fault)


def _number(name: str, summary: str, least: float, most: float) -> Option:
    def fault(given: Any) -> str | None:
        fits = type(given) in (int, float) and least <= given <= most
        return None if fits else f"`{name}` is a number from {least} to {most}."

    return Option(name, summary, float, fault=fault)


_MODELS = Option(
    "models",
    "The models to describe. A name stands for all of its variants. Default: every ranked one of `models`.",
    list[str],
    names="models",
)

_ANY_MODELS = replace(_MODELS, combiners=True)

Alter = Literal["inputs", "features"]
_ALTER = Option(
    "alter",
    "`inputs` alters raw columns, and derives the model's features from them again. "
    "`features` alters each feature with the others held. Default: `inputs`.",
    Alter,
)

ANALYSES = {
    analysis.name: analysis
    for analysis in (
        Analysis(
            "correlation",
            "Spearman's and Pearson's correlation of each pair among the numeric features and the target.",
            "Correlation",
            tasks=("regression", "classification"),
        ),
        Analysis("vif", "The variance inflation factor of each numeric feature.", "Vif"),
        Analysis(
            "linearity",
            "Least squares of the target on the features, with its tests and residuals.",
            "Linearity",
            tasks=("regression",),
        ),
        Analysis(
            "counts",
            "The rows and groups that have each value of a column.",
            "Counts",
            (Option("by", "The column whose values are counted.", str, required=True, names="column"),),
        ),
        Analysis(
            "learning_curve",
            "Training and validation scores on growing shares of the training rows.",
            "LearningCurve",
            (
                Option(
                    "sizes",
                    "How many sizes, evenly from 10% to 100%, or the shares themselves. "
                    f"Default: {LEARNING_CURVE_SIZES}.",
                    int | list[float],
                    fault=_sizes_fault,
                ),
                _MODELS,
            ),
        ),
        Analysis(
            "optimism",
            "The test scores of the same models on a split that ignores the groups.",
            "Optimism",
            (_ANY_MODELS,),
        ),
        Analysis(
            "calibration",
            "A reliability diagram: how often a class occurs in the test rows, by its probability.",
            "Calibration",
            (
                _count("bins", "The bins of probability. Default: 10.", 2, 100),
                Option(
                    "strategy",
                    "`uniform` bins are equally wide, and `quantile` bins equally full. Default: `uniform`.",
                    Literal["uniform", "quantile"],
                ),
                replace(
                    _ANY_MODELS,
                    summary="The models to describe. A name stands for all of its variants. "
                    "Default: every ranked model and combiner.",
                ),
            ),
            tasks=("classification",),
        ),
        Analysis(
            "importance",
            "The test score that is lost when a feature is shuffled, and the trees' own importances.",
            "Importance",
            (
                _count("repeats", "Shuffles of each feature in each split. Default: 10.", 1, 1000),
                _ALTER,
                _ANY_MODELS,
            ),
        ),
        Analysis(
            "effects",
            "Partial dependence: the mean prediction at each value of a feature, or of a pair.",
            "Effects",
            (
                Option(
                    "features",
                    "The columns to vary, alone or in pairs such as `[a, b]`. Default: each input alone.",
                    list[str | list[str]],
                    names="features",
                    fault=_effects_fault,
                ),
                _count(
                    "points",
                    f"The most values of a number; in a pair, up to {MOST_PAIR_POINTS}. Default: 20.",
                    2,
                    1000,
                ),
                _ALTER,
                _ANY_MODELS,
            ),
            tasks=("regression", "classification"),
        ),
        Analysis(
            "shap",
            "How much each feature adds to each test prediction.",
            "Shap",
            (
                _count("rows", "The most test rows to explain in each split. Default: 100.", 1, 1_000_000),
                _ALTER,
                _ANY_MODELS,
            ),
            tasks=("regression", "classification"),
            extra="shap",
        ),
        Analysis(
            "sobol",
            "Each input's share of the variance of a model's prediction, if the inputs were independent.",
            "Sobol",
            (
                Option(
                    "samples",
                    "A power of 2. Each split predicts this many rows for each input, and twice more. "
                    "Default: 2048.",
                    int,
                    fault=_samples_fault,
                ),
                _ALTER,
                _ANY_MODELS,
            ),
            tasks=("regression", "classification"),
        ),
        Analysis(
            "safety",
            "Characteristic and design factors for a model's error in the test rows, after EN 1990 Annex D.",
            "Safety",
            (
                _number(
                    "fractile",
                    "The share of new rows that the characteristic factor may leave unsafe. Default: 0.05.",
                    0.001,
                    0.5,
                ),
                _number("beta", "The reliability index of the design factor. Default: 3.8.", 0.5, 7),
                _number("alpha", "The sensitivity factor, which multiplies `beta`. Default: 0.8.", 0.1, 1),
                _ANY_MODELS,
            ),
            tasks=("regression",),
        ),
    )
}

_ALSO_CALLED = {
    "correlation": "corr correlation_matrix spearman pearson",
    "vif": "collinearity multicollinearity variance_inflation variance_inflation_factor",
    "linearity": "ols least_squares",
    "calibration": "reliability_diagram reliability_curve calibration_curve calibration_plot",
    "importance": "permutation permutation_importance feature_importance tree_importance",
    "effects": "partial_dependence partial_dependence_plot pdp",
    "shap": "shapley shap_values shapley_values contributions",
    "sobol": "sobol_indices sobol_index global_sensitivity variance_decomposition",
    "safety": "safety_factor safety_factors partial_factor resistance_factor annex_d model_uncertainty",
}
"""Other names for the same analysis, as papers and libraries have them."""
_IN_EVERY_REPORT = [
    "roc",
    "roc_curve",
    "pr_curve",
    "precision_recall",
    "confusion",
    "confusion_matrix",
    "residuals",
]


def analysis_hint(name: str) -> str:
    """A sentence for an unknown name. It never offers a different analysis for its like spelling."""
    plain = re.sub(r"[\W_]+", "_", name.casefold())
    if plain in _IN_EVERY_REPORT:
        return "`specc report` draws that wherever the study has the data for it, and needs no analysis."
    meanings = {other: ours for ours in ANALYSES for other in [ours, *_ALSO_CALLED.get(ours, "").split()]}
    # A misspelling is about as long as the word. `optimization` is not `optimism`.
    alike = [one for one in meanings if abs(len(one) - len(plain)) <= 1 and one[0] == plain[:1]]
    if near := get_close_matches(plain, alike, 1, cutoff=0.75 if len(plain) <= 6 else 0.85):
        return f"Did you mean `{meanings[near[0]]}`?"
    return f"Choose from {quoted(ANALYSES, len(ANALYSES))}."
