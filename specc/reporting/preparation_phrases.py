"""Imputing, selecting, steps and samplers in the words of a methods section."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from specc.catalogue.steps import STEPS, step_named
from specc.compiler.resolved import Inputs, ResolvedModel, ResolvedStep
from specc.prose import counted, listed, span
from specc.reporting.facts import Facts
from specc.reporting.model_phrases import tuned_keys, value_phrase, with_settings
from specc.reporting.shared import said_once
from specc.spec.inputs import Select
from specc.tasks import REGRESSION, Task

IMPUTER_WORDS = {
    "median": "Missing values were filled with the median or the commonest category.",
    "knn": "Missing values were filled from the 5 nearest training rows.",
    "iterative": "Missing numbers were filled by iterated Bayesian ridge regression on the other features, "
    "and missing categories from the 5 nearest training rows.",
    "none": "Missing values were passed to the model as missing.",
}
RANKING_WORDS = {
    "spearman": "absolute Spearman correlation",
    "lasso": "the size of lasso coefficients",
    "spearman_lasso": "the mean of scaled Spearman correlations and lasso coefficients",
    "mutual_information": "mutual information",
    "model": "their importance in {model}",
    "recursive": "recursive elimination with {model}",
}


def preparation_sentences(facts: Facts, models: Sequence[ResolvedModel]) -> list[str]:
    """What holds for only some models names them: as their entry does, if all its variants are alike."""
    said: dict[str, list[str]] = {}
    for entry_name, group in groupby(models, key=lambda model: model.listed_as):
        own = {facts.label(model.name): list(_prepared(facts, model)) for model in group}
        first, *others = own.values()
        said |= {facts.label(entry_name): first} if all(other == first for other in others) else own
    gaps = _gaps(facts, dict.fromkeys(name for one in models if one.inputs for name in one.inputs.features))
    counts = [f"{facts.short(name)} ({counted(count, 'row')})" for name, count in gaps.items()]
    return [f"Values were missing in {listed(counts, most=6)}."] * bool(gaps) + said_once(said)


def sampling_sentences(facts: Facts, models: Sequence[ResolvedModel]) -> Iterator[str]:
    """What samplers may touch, and what they did."""
    if not facts.samples:
        return
    yield "Samplers changed training rows only: all validation and test rows were real, and none was dropped."
    counts: dict[tuple[str, str], list[tuple[int, int]]] = {}
    for model in models:
        for sampler, own in facts.sampled.get(model.name, {}).items():
            counts.setdefault((model.listed_as, sampler), []).extend(own)
    fit = "each split's final fit" if len(facts.sizes("test")) > 1 else "the final fit"
    for (name, sampler), own in counts.items():
        done = [
            f"{verb} {span(rows)} row{'s' * (set(rows) != {1})}"
            for verb, rows in zip(("added", "dropped"), zip(*own, strict=True), strict=True)
            if any(rows)
        ]
        yield f"In {fit} of {facts.label(name)}, the step {sampler} {listed(done) or 'changed no row'}."


def _prepared(facts: Facts, model: ResolvedModel) -> Iterator[str]:
    if not (inputs := model.inputs):
        return
    # A dotted key overrides what a step or the selection states.
    changed = model.entry.params | dict.fromkeys(model.varied, "varied")
    changed |= dict.fromkeys(tuned_keys(model), "tuned")
    if facts.noted("imputed"):
        yield _imputing(facts, inputs)
    if inputs.select:
        yield _selection(inputs.select, _inside("select", changed), facts)
    if inputs.steps:
        first, *later = (_step(step, _inside(step.name, changed), facts.task) for step in inputs.steps)
        yield f"The prepared rows went through {first}."
        yield from (f"In step {at}, they went through {step}." for at, step in enumerate(later, 2))
        kinds = (step_named(step.kind) for step in inputs.steps)
        numbers = (facts.column(name) for name in inputs.features if name not in inputs.categorical)
        binary = any(
            one is None or (one.dtype.is_numeric() and one.drop_nulls().n_unique() <= 2) for one in numbers
        )
        if binary and any(kind.knows_categories or kind.adds_rows for kind in kinds):
            where = "these steps" if later else "this step"
            yield f"Features with only two values, such as 0 and 1, counted as categorical in {where}."


def _imputing(facts: Facts, inputs: Inputs) -> str:
    paths = [step.kind for step in inputs.steps if step.kind not in STEPS and inputs.impute == "none"]
    if imputers := [path for path in paths if path.startswith("sklearn.") and path.endswith("Imputer")]:
        return f"Missing values were filled by the step {imputers[0]}."
    # A transformer of the user's own may fill them too.
    if paths:
        return "Missing values were passed to the steps as missing."
    gapped = _gaps(facts, inputs.features)
    categories = [name for name in gapped if name in inputs.categorical or not facts.is_numeric(name)]
    if inputs.impute == "median" and gapped and len(categories) in (0, len(gapped)):
        return f"Missing values were filled with the {'commonest category' if categories else 'median'}."
    return IMPUTER_WORDS[inputs.impute]


def _gaps(facts: Facts, features: Iterable[str]) -> dict[str, int]:
    columns = {name: facts.column(name) for name in features}
    return {name: own.null_count() for name, own in columns.items() if own is not None and own.has_nulls()}


def _inside(owner: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    parts = ((key.replace("__", ".").partition("."), value) for key, value in settings.items())
    return {name: value for (first, _, name), value in parts if first == owner and name}


def _selection(select: Select, changed: Mapping[str, Any], facts: Facts) -> str:
    open_keys = {key: how for key, how in changed.items() if how in ("tuned", "varied")}
    select = select.model_copy(update={key: changed[key] for key in changed.keys() - open_keys})

    def stated(key: str, noun: str, phrase: str) -> str:
        return f"a {open_keys[key]} {noun}" if key in open_keys else phrase

    against = listed(map(facts.label, select.against)) or "the target"
    if select.below:
        limit = stated("below", "limit", f"{select.below:g}")
        if select.method == "vif":
            return f"Features were dropped until every variance inflation factor was below {limit}."
        return (
            f"In order of their Spearman correlation with {against}, features were kept if their "
            f"correlation with each one already kept was below {limit}."
        )
    model = value_phrase(
        select.model or {"kind": "extra_trees"}, REGRESSION if select.against else facts.task
    )
    how = stated(
        "method", "method", RANKING_WORDS[select.method].format(model=stated("model", "model", model))
    )
    count = stated("top", "number of", f"up to {select.top}").capitalize()
    return f"{count} features were kept, by {how} against {against}."


def _step(step: ResolvedStep, changed: Mapping[str, Any], task: Task) -> str:
    """With specc's own defaults, which a reader could not look up in the library's manual."""
    kind = step_named(step.kind)
    called = {own: alias for alias, own in kind.aliases.items()}
    layers = (kind.default_params, step.params, changed)
    params = {called.get(key, key): value for layer in layers for key, value in layer.items()}
    # Leaving out a constant column changes no prediction.
    if kind.default_params.get("include_bias") == params.get("include_bias"):
        params.pop("include_bias", None)
    phrase = kind.phrase
    if step.kind == "polynomial":
        degree = params.pop("degree")
        phrase += (
            f" up to a {degree} degree"
            if degree in ("tuned", "varied")
            else f" up to degree {value_phrase(degree, task)}"
        )
    open_keys = {how: [key for key in params if params[key] == how] for how in ("tuned", "varied")}
    phrase = with_settings(
        phrase, {key: one for key, one in params.items() if one not in ("tuned", "varied")}, task
    )
    return phrase + "".join(f", with {listed(keys)} {how}" for how, keys in open_keys.items() if keys)
