"""The paragraphs of a methods section on the models, their inputs and their searches."""

import re
from collections.abc import Collection, Iterator, Sequence

import polars as pl

from specc.catalogue.names import LOGARITHMS
from specc.catalogue.portfolio import blend_loss
from specc.compiler.resolved import ResolvedCombiner, ResolvedModel, ResolvedStudy, ResolvedTarget
from specc.prose import counted, listed
from specc.reporting.chosen import Choices, setting_text
from specc.reporting.facts import Facts
from specc.reporting.metric_phrases import deciding_word
from specc.reporting.model_phrases import (
    BLEND_WORDS,
    LOSS_WORDS,
    basis_phrase,
    kind_phrase,
    reset_keys,
    searched_keys,
    stage_phrase,
    steps_phrase,
    threshold_phrases,
)
from specc.reporting.preparation_phrases import preparation_sentences, sampling_sentences
from specc.reporting.settings import CHOSEN, EXPERTS, MODELS, SEARCHES, by_entry, see, trained
from specc.reporting.shared import in_sentences
from specc.spec.threshold import ThresholdRule

MOST_SETTINGS = 6
"""More chosen settings than this are left to their table."""
RULE_WORDS = {
    "sequential": "the first class whose model said yes, and left the row unpredicted if none did",
    "max_positive": "the class with the highest score for yes",
    "min_negative": "the class with the lowest score for no",
    "combined": "the first class whose model said yes or, if none did, that with the highest score for yes",
}


def categorical(facts: Facts, features: Sequence[str], declared: Collection[str]) -> list[str]:
    """Those that the spec declares, and those that hold text."""

    def is_text(column: pl.Series | None) -> bool:
        return column is not None and column.dtype in (pl.String, pl.Categorical, pl.Enum)

    return [name for name in features if name in declared or is_text(facts.column(name))]


def _models(facts: Facts) -> list[ResolvedModel]:
    return [one for one in trained(facts) if isinstance(one, ResolvedModel)]


def _some(names: Sequence[str]) -> str:
    return listed(names, most=6 if names[6:] else None)


def _named(kind: str, names: Sequence[str]) -> str:
    """A name that only repeats its kind is left out."""
    if len(names) == 1 and re.sub(r"^an? ", "", kind).lower() == names[0].replace("_", " ").lower():
        return kind
    if names[1:] and kind.startswith(("a ", "an ")):
        kind = re.sub(r"^an? (.+?)( (?:found|of|with) .*)?$", r"\1s\2", kind).replace("sss", "sses")
    return f"{kind} ({_some(names)})"


def _blended(facts: Facts, name: str) -> Iterator[str]:
    task = facts.task
    loss = blend_loss(task.name, facts.run.metric, task.positive)
    mean = "geometric mean of its members' probabilities" if task.has_classes else "mean of its members"
    yield f"The model {facts.label(name)} predicted with a weighted {mean}."
    words = "mean RMSE per curve" if task.has_curves and loss == "absolute" else BLEND_WORDS[loss]
    yield f"The weights minimised the {words} of out-of-fold predictions, and were shrunk toward being equal."
    if loss == "balanced":
        yield "It chose the class whose probability was largest relative to its share of the training rows."


def model_sentences(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    variants, models = trained(facts), _models(facts)
    kinds: dict[str, list[str]] = {}
    for name, alike in by_entry(models).items():
        for kind in dict.fromkeys(kind_phrase(one, facts.task) for one in alike):
            kinds.setdefault(kind, []).append(facts.label(name))
    named = [_named(kind, names) for kind, names in kinds.items()]
    yield from in_sentences("We fitted {}.", "We also fitted {}.", named, 28)
    yield from _stacks(facts, [one for one in variants if isinstance(one, ResolvedCombiner)])
    for name, own in by_entry(variants).items():
        if isinstance(own[0], ResolvedCombiner):
            yield from _combined(facts, name, own[0])
        elif own[0].members:
            yield from _blended(facts, name)
        elif (basis := own[0].entry.basis) and "basis" not in own[0].varied:
            yield f"For {facts.label(name)}, we predicted {basis_phrase(basis)}."
        if len(own) > 1:
            keys = listed(own[0].varied)
            yield f"We compared {len(own)} variants of {facts.label(name)}, which differed in {keys}."
    entries = [
        one.entry for one in variants if isinstance(one, ResolvedCombiner) and one.entry.kind == "per_class"
    ]
    for name in dict.fromkeys(entry.rule for entry in entries):
        yield f"The rule {name} took {RULE_WORDS[name]}."
    if any(entry.scores == "native" for entry in entries):
        yield (
            "Scores for yes and no were probabilities, except that with native scores a support vector "
            "machine gave its margin for yes and the negative of that for no."
        )


def fitting_sentences(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    variants, models = trained(facts), _models(facts)
    yield f"The table “{MODELS}” lists each model's fixed settings."
    if Choices(facts).rows:
        which = "each" if len(facts.sizes("test")) > 1 else "the"
        yield f"The table “{CHOSEN}” lists what was chosen from {which} training part."
    yield "Settings not stated were the defaults of specc and its libraries."
    unranked = [facts.label(one.name) for one in models if not one.entry.validated]
    yield from in_sentences("We did not validate {}.", "Nor did we validate {}.", unranked)
    if unranked:
        yield "A model that was not validated was tested, but could not be ranked or selected."
    thresholds = [one.entry.threshold for one in variants]
    if any(thresholds):
        yield "A model with a threshold predicted the positive class where its probability reached it."
    for one in variants:
        if isinstance(rule := one.entry.threshold, ThresholdRule | float) and not one.varied:
            yield f"We used {facts.label(one.name)} {listed(threshold_phrases(rule))}."
    if any(isinstance(rule, ThresholdRule) for rule in thresholds):
        yield "Thresholds were learned in each split from validation predictions, never from test rows."
    yield from _corrections(facts, study.target, models)
    yield from _equations(facts, models)


def _members(facts: Facts, combiner: ResolvedCombiner) -> str:
    names = combiner.entry.of
    return listed(map(facts.label, names)) if len(names) <= 8 else f"{len(names)} models"


def _common_kind(combiner: ResolvedCombiner) -> str | None:
    """None if its variants differ so much that no one sentence is true of them all."""
    return None if {"kind", "of", "count", "keep", "within"} & combiner.varied.keys() else combiner.entry.kind


def _stacks(facts: Facts, combiners: Sequence[ResolvedCombiner]) -> Iterator[str]:
    stacks: dict[str, list[str]] = {}
    for name, (first, *_) in by_entry(combiners).items():
        if _common_kind(first) == "stacking":
            stacks.setdefault(_members(facts, first), []).append(facts.label(name))
    for members, names in stacks.items():
        how = "with a meta-model fitted to their out-of-fold predictions"
        yield f"We stacked {members}, {how} ({listed(names, most=6)})."


def _combined(facts: Facts, name: str, combiner: ResolvedCombiner) -> Iterator[str]:
    entry, who = combiner.entry, f"The model {facts.label(name)}"
    members = _members(facts, combiner)
    match _common_kind(combiner):
        case None:
            yield f"{who} combined other models."
        case "stacking":
            return
        case "restarts":
            kept = "kept the best by validation" if entry.keep == "best" else "averaged their predictions"
            seeds = counted(entry.count, "seed")
            yield f"{who} trained the final settings of {members} from {seeds}, and {kept}."
        case "per_class":
            within = f" and value of {facts.label(entry.within)}" if entry.within else ""
            yield f"{who} had one yes/no model for each class{within}."
            yield (
                f"For {facts.label(name)}, we trained {members} anew, and chose among them by balanced "
                f"accuracy on validation rows {see(EXPERTS)}."
            )
        case _:
            yield f"{who} was the {entry.kind} of {members}."


def scaling_sentences(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    models, inputs = _models(facts), study.target.inputs
    learners = [model for model in models if model.entry.kind not in ("baseline", "formula", "equation")]
    if not learners:
        return
    yield f"Numeric features were {steps_phrase(inputs.normalize_features)}."
    for column, how in inputs.normalize_columns.items():
        yield f"The feature {facts.label(column)} was instead {steps_phrase(how)}."
    read = [one.inputs for one in learners if one.inputs]
    if any(categorical(facts, own.features, own.categorical) for own in read):
        yield "Categorical features were one-hot encoded."
    elif not facts.run.has_data:
        yield "Any categorical features were one-hot encoded."
    if not facts.task.has_classes:
        yield f"The target was {steps_phrase(inputs.normalize_target)}."
    yield from _own_preparation(facts, learners)
    rescales = any(set(one.normalize_target) - {"none"} for one in read) and not facts.task.has_classes
    combiners = by_entry([one for one in trained(facts) if isinstance(one, ResolvedCombiner)])
    stacks = [name for name, own in combiners.items() if any(one.entry.kind == "stacking" for one in own)]
    if rescales and stacks:
        names = _some(list(map(facts.label, stacks)))
        yield f"In {names}, predictions were first transformed back, and combined in the target's own units."
    raw = by_entry([model for model in models if model.entry.kind in ("formula", "equation")])
    yield from in_sentences("Nothing was scaled for {}.", "The same holds for {}.", map(facts.label, raw))
    logs = [step for one in learners if one.corrected and one.inputs for step in one.inputs.normalize_target]
    if set(LOGARITHMS) & set(logs):
        yield "What a correcting model learns has both signs, so it was not log-transformed again."
    yield from preparation_sentences(facts, learners)
    yield "Whatever was learned in preparing the data came from the training rows of each fit alone."
    yield from sampling_sentences(facts, learners)


def _own_preparation(facts: Facts, learners: Sequence[ResolvedModel]) -> Iterator[str]:
    """How models depart from the study's settings. Those that depart alike share a sentence."""
    ways: dict[str, list[str]] = {}
    for name, own in by_entry(learners).items():
        first, *others = (list(_departures(facts, one)) for one in own)
        if any(other != first for other in others):
            first = [f"the preparation differed among variants {see(MODELS)}"]
        for way in first:
            ways.setdefault(way, []).append(facts.label(name))
    for way, names in ways.items():
        yield from in_sentences(f"For {{}}, {way}.", "The same holds for {}.", names, 14)


def _departures(facts: Facts, model: ResolvedModel) -> Iterator[str]:
    entry, own = model.entry, model.inputs
    if model.members:
        yield f"the members had their own preparation {see(MODELS)}"
    if not own or not facts.study:
        return
    common = facts.study.target.inputs
    if list(own.features) != list(common.features):
        few = len(own.features) <= 8
        names = (
            listed(map(facts.label, own.features)) if few else f"{len(own.features)} columns {see(MODELS)}"
        )
        yield f"the inputs were {names}"
    if more := [name for name in own.categorical if name not in common.categorical]:
        yield f"we also treated {_some(list(map(facts.label, more)))} as categorical"
    if own.normalize_features != common.normalize_features:
        yield f"numeric features were instead {steps_phrase(own.normalize_features)}"
    for column in own.features:
        if (how := own.normalize_columns.get(column)) != common.normalize_columns.get(column):
            yield f"{facts.label(column)} was {steps_phrase(how or own.normalize_features)}"
    if own.normalize_target != common.normalize_target and not facts.task.has_classes:
        yield f"the target was instead {steps_phrase(own.normalize_target)}"
    if {"cat_features", "categorical_features", "categorical_feature"} & entry.params.keys():
        yield f"the model's own handling of categories was set {see(MODELS)}"


def search_sentences(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    searched = [model for model in _models(facts) if any(map(searched_keys, model.stages))]
    several, chosen = len(facts.sizes("test")) > 1, Choices(facts)
    stages = (stage for model in _models(facts) for part in model.with_parts() for stage in part.stages)
    if any(map(searched_keys, stages)):
        yield f"Searches chose the settings with the best validation {deciding_word(facts)} {see(SEARCHES)}."
        yield f"The winner was refitted on the whole training part{' of each split' * several}."
    ways: dict[str, list[str]] = {}
    for name, own in by_entry(searched).items():
        hows = {_search_phrase(one) for one in own}
        ways.setdefault(hows.pop() if len(hows) == 1 else "several searches", []).append(facts.label(name))
    for how, names in ways.items():
        yield from in_sentences(f"We tuned {{}} by {how}.", f"We also tuned {{}} by {how}.", names, 16)
    for name, own in by_entry(searched).items():
        first, *others = (list(_stage_sentences(facts, facts.label(name), one)) for one in own)
        yield from first if all(other == first for other in others) else ()
    twins = by_entry([model for model in searched if model.entry.untuned])
    yield from in_sentences("We also report {} untuned.", "The same goes for {}.", map(facts.label, twins))
    yield from _adaptive(facts, searched)
    for model in [] if several else searched:
        settings = next(iter(chosen.tuned(model).values()), {})
        said = [f"{key} = {setting_text(value, facts.task)}" for key, value in settings.items()]
        if said and not model.varied and len(said) <= MOST_SETTINGS and len(" ".join(said).split()) <= 24:
            yield f"The search of {facts.label(model.name)} chose {listed(said)}."


def _stage_sentences(facts: Facts, name: str, model: ResolvedModel) -> Iterator[str]:
    if not model.stages[1:]:
        return
    for number, stage in enumerate(model.stages, 1):
        kept = [key for key, values in stage.space.items() if values == "kept"]
        new = [key for key in searched_keys(stage) if key not in kept]
        parts = [f"searched {_some(new)}"] * bool(new)
        parts += [f"tried the best earlier values of {_some(kept)}"] * bool(kept)
        if parts:
            yield f"Stage {number}{f' of {name}' * (number == 1)} {', and '.join(parts)}."
    if reset := reset_keys(model):
        fixed = "their fixed values" if reset[1:] else "its fixed value"
        yield f"The last stage decided, so {_some(reset)} went back to {fixed} {see(MODELS)}."


def _search_phrase(model: ResolvedModel) -> str:
    return f"a search in {len(model.stages)} stages" if model.stages[1:] else stage_phrase(model.stages[0])


def _adaptive(facts: Facts, models: Sequence[ResolvedModel]) -> Iterator[str]:
    stages = [(model.name, at, stage) for model in models for at, stage in enumerate(model.stages)]
    if any(stage.bayes for _, _, stage in stages):
        yield "Bayesian searches drew their candidates in batches, by a tree-structured Parzen estimator."
    trials = facts.table("trials").unique(["model", "split", "stage", "trial"])
    races = {(name, at) for name, at, stage in stages if stage.race}
    tried = trials["model", "stage", "stopped"].rows()
    if raced := [bool(stopped) for model, at, stopped in tried if (model, at) in races]:
        splits = " over all splits" * (len(facts.sizes("test")) > 1)
        yield (
            "A race stopped candidates that had fallen behind before their last fold: "
            f"{sum(raced):,} of {len(raced):,}{splits}."
        )


def _corrections(facts: Facts, target: ResolvedTarget, models: Sequence[ResolvedModel]) -> Iterator[str]:
    bases = []
    for model in models:
        if (corrects := model.entry.corrects) and (base := model.corrected):
            bases.append(target.variants[base].entry.kind)
            base = facts.label(base)
            error = f"the logarithm of actual / {base}" if corrects.by == "ratio" else f"actual - {base}"
            yield f"The model {facts.label(model.listed_as)} learned {error}."
    if bases:
        yield "A correcting model was scored on the corrected prediction, in the target's units."
        yield "The model that it corrects was fitted anew within each of its fits."
    if set(bases) - {"formula"}:
        yield "The errors of a corrected model other than a formula were taken out of fold, in whole groups."


def _equations(facts: Facts, models: Sequence[ResolvedModel]) -> Iterator[str]:
    for model in models:
        if model.entry.constants:
            how = f"least squares{LOSS_WORDS[model.entry.loss]}"
            yield f"The constants of {facts.label(model.name)} were fitted to the training rows by {how}."
    found = [model for model in models if model.entry.kind == "equation"]
    if any(model.entry.params.get("form", "free") == "free" for model in found):
        yield "Equations of free form were found by symbolic regression, anew in each fit."
        yield "Their size was chosen by validation within that fit's training rows, in favour of small ones."
    if found:
        yield "A found equation was fitted by least squares, of the logarithms if its target was positive."
        yield "Its constants were rounded before it was scored."
    fixed = [one.name for one in models if one.entry.formula and not one.entry.constants]
    if facts.table("equations").filter(~pl.col("model").is_in(fixed))["split"].has_nulls():
        yield "The printed equations were fitted on all rows; test scores are those of the splits' own fits."
