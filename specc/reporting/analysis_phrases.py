"""The analyses of a study in the words of a methods section."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from specc.catalogue.analyses import LEARNING_CURVE_SIZES
from specc.compiler.resolved import ResolvedStudy
from specc.prose import counted, listed
from specc.reporting.facts import Facts
from specc.reporting.metric_phrases import metric_word
from specc.reporting.shared import in_sentences

Options = Mapping[str, Any]
MOST_NAMED = 6
_ANALYSIS = pl.col("analysis").replace("pair_effects", "effects")
"""The spec's name for the analysis that wrote a row of `diagnostics`."""
ALTERING = {
    "importance": "permutation importances",
    "effects": "partial dependence",
    "shap": "SHAP values",
    "sobol": "Sobol indices",
}


def analysis_sentences(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    """Those that left results. A partial run may have had no model for one."""
    found = set(facts.table("diagnostics").select(_ANALYSIS).to_series())
    found |= {"learning_curve"} if facts.table("learning_curves").height else set()
    found |= {"shap"} if facts.table("contributions").height else set()
    for name, options in study.target.analyses.items():
        if name in found and name in PHRASES:
            yield from PHRASES[name](facts, options)
    yield from _derived_again(facts, [name for name in study.target.analyses if name in found])


def _derived_again(facts: Facts, analyses: Sequence[str]) -> Iterator[str]:
    """What became of derived features when a column was altered. The run records it, not the spec."""
    again = facts.table("diagnostics").filter(analysis="derived_again")
    altering = {name: words for name, words in ALTERING.items() if name in analyses}
    if own := [words for name, words in altering.items() if name in again["other"]]:
        features = again["subject"].unique(maintain_order=True)
        names = listed(map(facts.label, features)) if len(features) <= MOST_NAMED else "the derived features"
        yield f"For the {listed(own)}, we altered raw inputs and computed {names} again from them."
    derived = facts.study and set(facts.study.derive) & set(facts.run.about["features"])
    if derived and (own := [words for name, words in altering.items() if name not in again["other"]]):
        yield f"For the {listed(own)}, each feature was altered alone, and none was derived again."


def _of(facts: Facts, analysis: str, table: str = "diagnostics") -> str:
    """The models that have results."""
    rows = facts.table(table)
    own = rows.filter(_ANALYSIS.eq(analysis)) if table == "diagnostics" else rows
    models = own["model"].drop_nulls().unique(maintain_order=True)
    return listed(map(facts.label, models)) if len(models) <= MOST_NAMED else f"{len(models)} models"


def _correlation(facts: Facts, options: Options) -> Iterator[str]:
    yield "We computed Spearman's and Pearson's correlations of the numeric features and target, on all rows."


def _vif(facts: Facts, options: Options) -> Iterator[str]:
    yield "We computed each numeric feature's variance inflation factor, on all rows."


def _linearity(facts: Facts, options: Options) -> Iterator[str]:
    yield "To judge linearity, we fitted the target to the features by least squares, on all rows."


def _counts(facts: Facts, options: Options) -> Iterator[str]:
    yield f"We counted the rows with each value of {facts.label(options['by'])}."


def _learning_curve(facts: Facts, options: Options) -> Iterator[str]:
    sizes = options.get("sizes", LEARNING_CURVE_SIZES)
    count, low, high = (sizes, 0.1, 1) if isinstance(sizes, int) else (len(sizes), sizes[0], sizes[-1])
    yield f"We drew learning curves of {_of(facts, 'learning_curve', 'learning_curves')}."
    yield (
        f"Each was refitted with its final settings at {counted(count, 'size')}, from {100 * low:g}% to "
        f"{100 * high:g}% of each fold's training rows."
    )


def _optimism(facts: Facts, options: Options) -> Iterator[str]:
    yield (
        f"To measure the optimism of a random split, we tuned and tested {_of(facts, 'optimism')} again on "
        "random splits of the same sizes."
    )


def _calibration(facts: Facts, options: Options) -> Iterator[str]:
    equal = "full" if options.get("strategy") == "quantile" else "wide"
    yield (
        f"We assessed the calibration of {_of(facts, 'calibration')} on the test rows, in "
        f"{options.get('bins', 10)} equally {equal} bins of probability, with Wilson intervals."
    )


def _importance(facts: Facts, options: Options) -> Iterator[str]:
    yield f"We computed permutation importances for {_of(facts, 'importance')}."
    yield (
        f"An importance is how much the test {metric_word(facts)} worsened when one input was shuffled, "
        f"averaged over {counted(options.get('repeats', 10), 'shuffle')}."
    )
    if trees := _of(facts, "tree_importance"):
        yield f"For {trees} we also give the trees' own importances, as shares averaged over the splits."


def _effects(facts: Facts, options: Options) -> Iterator[str]:
    yield f"We computed the partial dependence of {_of(facts, 'effects')} over the training rows."
    yield (
        f"A numeric input took up to {options.get('points', 20)} values, evenly from its 5th to its 95th "
        "percentile unless it had no more than that."
    )
    pairs = facts.table("diagnostics").filter(analysis="pair_effects").select("subject", "other")
    named = (" with ".join(map(facts.label, pair)) for pair in pairs.unique(maintain_order=True).rows())
    yield from in_sentences("On a grid, we also varied {}.", "We did the same for {}.", named)


def _sobol(facts: Facts, options: Options) -> Iterator[str]:
    yield (
        f"We estimated first-order and total Sobol indices of {_of(facts, 'sobol')} by Saltelli's 2010 "
        f"method, from {options.get('samples', 2048):,} base samples per split."
    )
    yield "Each input was drawn independently from its own values in the data, which ignores any correlation."


def _shap(facts: Facts, options: Options) -> Iterator[str]:
    yield (
        f"We computed SHAP values of {_of(facts, 'shap', 'contributions')} for up to "
        f"{counted(options.get('rows', 100), 'test row')} per split, against up to 50 training rows."
    )


PHRASES: dict[str, Callable[[Facts, Options], Iterator[str]]] = {
    "correlation": _correlation,
    "vif": _vif,
    "linearity": _linearity,
    "counts": _counts,
    "learning_curve": _learning_curve,
    "optimism": _optimism,
    "calibration": _calibration,
    "importance": _importance,
    "effects": _effects,
    "shap": _shap,
    "sobol": _sobol,
}
"""`safety` has its sentences among the scores."""
