"""Models, searches and combiners in the words of a methods section and its tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from specc.catalogue.kinds import kind_named
from specc.compiler.resolved import ResolvedCombiner, ResolvedModel
from specc.prose import counted, listed
from specc.spec.entries import Basis, Combiner
from specc.spec.inputs import Normalizations
from specc.spec.search import Layouts, Log, Range, Stage, Uniform
from specc.spec.threshold import ThresholdRule
from specc.spec.values import is_model, is_object
from specc.tasks import Task

STEP_WORDS = {
    "standard": "standardised",
    "min_max": "scaled to the range 0 to 1",
    "robust": "scaled by median and interquartile range",
    "quantile": "mapped to normal quantiles",
    "log": "log-transformed",
    "log_if_positive": "log-transformed where positive",
    "log_if_skewed": "log-transformed where positive and skewed",
    "robust_clipped": "scaled by median and interquartile range, and smoothly clipped",
    "yeo_johnson": "Yeo-Johnson transformed",
}
COMBINER_WORDS = {
    "stacking": "a stack",
    "restarts": "restarts from several seeds",
    "per_class": "one yes/no model per class",
    "average": "an average",
}
BLEND_WORDS = {
    "huber": "Huber loss",
    "squared": "squared error",
    "absolute": "absolute error",
    "relative": "relative error",
    **dict.fromkeys(("log", "balanced"), "log loss"),
}
LOSS_WORDS = {"squared": "", "log": " of the logarithms", "relative": " of the relative errors"}
_UNSTATED = ("verbose", "force_col_wise", "estimator")
"""Defaults of specc that change no model. AdaBoost's `estimator` is the library's own, written out."""


def kind_phrase(variant: ResolvedModel | ResolvedCombiner, task: Task) -> str:
    if isinstance(variant, ResolvedCombiner):
        return COMBINER_WORDS.get(variant.entry.kind, f"the {variant.entry.kind}")
    if variant.entry.constants:
        return "a formula with fitted constants"
    return kind_named(variant.entry.kind).serving(task.name).phrase


def fixed_phrases(
    variant: ResolvedModel | ResolvedCombiner, task: Task, label: Callable[[str], str]
) -> list[str]:
    """What was so of it as it was scored. What its search chose, and the study's settings, come elsewhere."""
    own = (
        _model(variant, task, label)
        if isinstance(variant, ResolvedModel)
        else _combiner(variant.entry, task, label)
    )
    return [*own, *threshold_phrases(variant.entry.threshold)]


def tuned_keys(model: ResolvedModel) -> list[str]:
    """The last stage decides, so a setting that only earlier ones tried goes back to its fixed value."""
    return list(model.stages[-1].space) if model.stages else []


def searched_keys(stage: Stage) -> list[str]:
    """A setting with one value is only set."""
    return [key for key, values in stage.space.items() if not isinstance(values, list) or len(values) > 1]


def only_values(model: ResolvedModel) -> dict[str, Any]:
    """The settings for which its search had no choice."""
    last = model.stages[-1].space if model.stages else {}
    return {key: last[key][0] for key in last if key not in searched_keys(model.stages[-1])}


def reset_keys(model: ResolvedModel) -> list[str]:
    """Those that an earlier stage tried and the last one leaves out."""
    tried = dict.fromkeys(key for stage in model.stages for key in stage.space)
    return [key for key in tried if key not in tuned_keys(model)]


def starting_params(model: ResolvedModel, task: Task, searched: Sequence[str] = ()) -> dict[str, Any]:
    """What the entry and specc's defaults set, less the values that a search of these keys replaces."""
    entry = model.entry
    params = entry.params | _own_defaults(entry.kind, [*entry.params, *model.varied], task)
    kind = kind_named(entry.kind)
    return _without(kind.left_open(params, searched), [key.replace("__", ".") for key in searched])


def _without(params: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    """A dotted key reaches into the `params` of a model or an object."""
    left = {}
    for name, value in params.items():
        inner = [key.removeprefix(f"{name}.") for key in keys if key.startswith(f"{name}.")]
        if inner and (is_model(value) or is_object(value)):
            left[name] = value | {"params": _without(value.get("params") or {}, inner)}
        elif name.replace("__", ".") not in keys:
            left[name] = value
    return left


def steps_phrase(steps: list[str]) -> str:
    words = [STEP_WORDS.get(step, step) for step in steps if step != "none"]
    return " and then ".join(words) or "left unscaled"


def _model(resolved: ResolvedModel, task: Task, label: Callable[[str], str]) -> Iterator[str]:
    model = resolved.entry
    if model.formula:
        yield " ".join(model.formula.split())
    if model.constants:
        yield f"{listed(model.constants)} fitted by least squares{LOSS_WORDS[model.loss]}"
    if model.corrects:
        yield f"correcting {label(str(resolved.corrected))} by {model.corrects.by}"
    yield from settings_phrases(starting_params(resolved, task, tuned_keys(resolved)), task)
    yield from settings_phrases(only_values(resolved), task)
    if kind_named(model.kind).name == "gaussian_process":
        yield "the kernel's values only start its fit, in which each input gets its own length scale"
    if resolved.members:
        yield f"effort = {model.effort}"
    if resolved.seeds > 1:
        yield f"the mean of {resolved.seeds} seeds"
    if model.features:
        if model.features.columns:
            yield f"on {listed(map(label, model.features.columns))}"
        if model.features.categorical:
            yield f"with {listed(map(label, model.features.categorical))} as categories"
    if model.normalizations:
        yield from _own_scaling(model.normalizations, task)
    if model.basis:
        yield f"predicting {basis_phrase(model.basis)}"
    if not model.validated:
        yield "not validated, and so not ranked"


def basis_phrase(basis: Basis) -> str:
    if basis.components:
        return f"{counted(basis.components, 'principal component')} of the curve"
    return f"the curve's shape, with {kind_named(basis.peak or '').phrase} for the logarithm of its peak"


def _own_defaults(name: str, given: Iterable[str], task: Task) -> dict[str, str]:
    """Those that differ from the library's, which a reader could not look up in its manual."""
    kind = kind_named(name).serving(task.name)
    return {
        key: source.strip('"').replace("sklearn.gaussian_process.kernels.", "")
        for key, source in kind.left_open(kind.default_params, [*given, *_UNSTATED]).items()
    }


def threshold_phrases(rule: float | ThresholdRule | None) -> Iterator[str]:
    if not isinstance(rule, ThresholdRule):
        yield from () if rule is None else [f"with a fixed threshold of {rule:g}"]
    elif rule.cost:
        costs = f"{rule.cost.missed:g} for a miss and {rule.cost.false_alarm:g} for a false alarm"
        yield f"with the threshold of least cost, at {costs}"
    elif rule.best:
        yield f"with the threshold of best {rule.best}"
    elif rule.sensitivity:
        yield f"with a threshold for a sensitivity of {rule.sensitivity:g}"
    else:
        yield f"with a threshold for a specificity of {rule.specificity:g}"


def _own_scaling(own: Normalizations, task: Task) -> Iterator[str]:
    if "features" in own.model_fields_set:
        yield f"features {steps_phrase(own.features)}"
    yield from (f"{column} {steps_phrase(steps)}" for column, steps in own.columns.items())
    if "target" in own.model_fields_set and not task.has_classes:
        yield f"target {steps_phrase(own.target)}"


def stage_phrase(stage: Stage) -> str:
    how = "a grid search"
    if not stage.grid:
        how = f"a {'Bayesian' if stage.bayes else 'random'} search of up to {counted(stage.draws, 'draw')}"
    return how + ", run as a race" * stage.race


def range_phrase(values: Any, task: Task) -> str:
    match values:
        case Range():
            return "whole numbers from {} to {}".format(*values.range)
        case Uniform():
            return "uniform from {} to {}".format(*map(_number, values.uniform))
        case Log():
            return "log-uniform from {} to {}".format(*map(_number, values.log))
        case Layouts():
            return f"{_counts(values.layers)} layers, each of {_counts(values.units)} units"
    return ", ".join(value_phrase(value, task) for value in values)


def _counts(counts: list[int]) -> str:
    if len(counts) > 2 and counts == list(range(counts[0], counts[-1] + 1)):
        return f"{counts[0]} to {counts[-1]}"
    return " or ".join(map(str, counts))


def _number(value: float) -> str:
    """With every digit, and without an exponent unless it is very small."""
    return f"{Decimal(repr(value)):f}".removesuffix(".0") if abs(value) >= 1e-6 else repr(value)


def settings_phrases(params: Mapping[str, Any], task: Task) -> list[str]:
    return [f"{key} = {value_phrase(value, task)}" for key, value in params.items()]


def with_settings(phrase: str, params: Mapping[str, Any] | None, task: Task) -> str:
    return f"{phrase} ({', '.join(settings_phrases(params, task))})" if params else phrase


def value_phrase(value: Any, task: Task) -> str:
    if is_object(value):
        return with_settings(value["import"], value.get("params"), task)
    if is_model(value):
        return with_settings(kind_named(value["kind"]).serving(task.name).phrase, value.get("params"), task)
    if isinstance(value, list):
        return f"[{', '.join(value_phrase(item, task) for item in value)}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {value_phrase(item, task)}" for key, item in value.items()) + "}"
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def _meta_model(meta: str, task: Task) -> str:
    if not task.has_classes:
        return f"{meta.replace('_', '-')} meta-model"
    if meta == "non_negative":
        return "a weighted mean of their class scores as meta-model"
    penalty = "" if meta == "linear" else f" with {meta.replace('_', '-')} penalty"
    return f"a logistic regression{penalty} on their class scores as meta-model"


def _combiner(combiner: Combiner, task: Task, label: Callable[[str], str]) -> Iterator[str]:
    members = listed(map(label, combiner.of))
    match combiner.kind:
        case "stacking":
            yield f"fitted to the out-of-fold predictions of {members}"
            yield _meta_model(combiner.meta, task)
            if combiner.passthrough:
                yield "the meta-model also sees the features"
            if combiner.folds:
                yield f"{combiner.folds} folds for those predictions"
        case "restarts":
            yield f"the final settings of {members}, trained anew"
            yield counted(combiner.count, "seed")
            keeps_best = combiner.keep == "best"
            yield "the best seed by validation kept" if keeps_best else "their predictions averaged"
        case "per_class":
            how = "by balanced accuracy on validation rows"
            yield f"each chosen among {members} {how}"
            if combiner.within:
                yield f"separately for each value of {label(combiner.within)}"
            if combiner.rows_per_class:
                yield f"at most {combiner.rows_per_class} training rows per class"
            yield f"answers joined by the rule {combiner.rule}"
            yield f"{combiner.scores} scores"
        case _:
            yield f"of {members}"
