"""What the spec fixed, as the tables that go with the methods: definitions, models and search spaces."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import polars as pl

from specc.catalogue.kinds import kind_named
from specc.compiler.resolved import ResolvedCombiner, ResolvedModel
from specc.reporting.facts import Facts
from specc.reporting.model_phrases import (
    fixed_phrases,
    kind_phrase,
    range_phrase,
    reset_keys,
    searched_keys,
    settings_phrases,
    stage_phrase,
    starting_params,
    tuned_keys,
    value_phrase,
)
from specc.spec.study import TestWhere

ROWS = "The flow of rows"
DEFINITIONS = "Definitions"
MODELS = "Models"
SEARCHES = "Search spaces"
CHOSEN = "Chosen settings"
EXPERTS = "Each class's model"
NETWORKS = ("mlp", "bayesian_net", "vaegan")
_UNSTATED = ("random_state", "device", "steps", "select", "basis")
"""Stored with a network's settings, and said elsewhere or of no weight."""
XGBOOST_DEFAULTS = {
    "max_depth": 6,
    "learning_rate": 0.3,
    "min_child_weight": 1,
    "gamma": 0,
    "subsample": 1,
    "reg_alpha": 0,
    "reg_lambda": 1,
    "colsample_bytree": 1,
    "colsample_bylevel": 1,
    "colsample_bynode": 1,
    "max_bin": 256,
    "max_leaves": 0,
    "max_delta_step": 0,
    "n_estimators": 100,
}
"""XGBoost stores None for a setting that was left to it."""
DEFAULT = "the library's default"

Rows = list[dict[str, Any]]
V = TypeVar("V", bound=ResolvedModel | ResolvedCombiner)


def see(title: str) -> str:
    """A reference to a table, which an author replaces with its number."""
    return f"(table “{title}”)"


def trained(facts: Facts) -> list[ResolvedModel | ResolvedCombiner]:
    """The models that were reported, tuned or not, and the members that a partial run trained for them."""
    if not facts.study:
        return []
    target, reported = facts.study.target, set(facts.run.about["models"])
    names = reported | {model.name for model in target.models if model.untuned_name in reported}
    ran = set(target.with_members(names))
    return [variant for name, variant in target.variants.items() if name in ran]


def by_entry(variants: Sequence[V]) -> dict[str, list[V]]:
    """Under the name of their entry in the spec."""
    entries: dict[str, list[V]] = {}
    for variant in variants:
        entries.setdefault(variant.listed_as, []).append(variant)
    return entries


def member_name(facts: Facts, model: str, member: str) -> str:
    return f"{facts.label(model)}: {member}"


def definition_rows(facts: Facts) -> Rows:
    if not (study := facts.study):
        return []
    found = [
        (
            facts.with_unit(name),
            name,
            how if isinstance(how, str) else f"predicted by {how.model} of {how.study}",
        )
        for name, how in study.derive.items()
    ]
    if study.curve:
        found += [("x of a record", "", study.curve.x), ("y of a record", "", study.curve.y)]
    if isinstance(study.split.test, TestWhere):
        found.append(("a test row", "", study.split.test.where))
    # Expressions use names, so a column that has a label needs both.
    return [
        {
            "quantity": shown,
            "name": name if shown != name and name else None,
            "definition": " ".join(text.split()),
        }
        for shown, name, text in found
    ]


def _network(facts: Facts, model: str) -> dict[str, Any]:
    """The stored settings of one of specc's own networks, whose defaults are in no library's manual."""
    fits = facts.models.filter(pl.col("kind").is_in(NETWORKS), model=model)
    params = json.loads(fits["params"][0]) if fits.height else {}
    unstated = [*_UNSTATED, *(["validation_fraction"] if params.get("patience") is None else [])]
    return {key: value for key, value in params.items() if value is not None and key not in unstated}


def stored_setting(params: dict[str, Any], key: str) -> list[Any]:
    """The stored value of a dotted key, or nothing."""
    value: Any = params | params.get("steps", {})
    for part in key.replace("__", ".").split("."):
        if isinstance(value, dict) and part not in value:
            value = value.get("params")
        if not isinstance(value, dict) or part not in value:
            return []
        value = value[part]
    return [value]


def default_values(facts: Facts, model: ResolvedModel, keys: Sequence[str]) -> dict[str, Any]:
    """What these settings, which the last stage of its search leaves out, were in the scored fits."""
    fits = facts.models.filter(model=model.name)
    params = json.loads(fits["params"][0] or "{}") if fits.height else {}
    found = {key: next(iter(stored_setting(params, key)), DEFAULT) for key in keys}
    if model.entry.kind == "xgboost" and params.get("booster") != "gblinear":
        return found | {key: XGBOOST_DEFAULTS.get(key, DEFAULT) for key in keys if found[key] is None}
    return found


def _reset_to_default(facts: Facts, model: ResolvedModel) -> dict[str, Any]:
    """The settings that only an earlier stage tried, and to which the spec gives no value."""
    kind = kind_named(model.entry.kind)
    given = set(map(kind.main_name, starting_params(model, facts.task)))
    return default_values(
        facts, model, [key for key in reset_keys(model) if kind.main_name(key) not in given]
    )


def _fixed(facts: Facts, variant: ResolvedModel | ResolvedCombiner) -> list[str]:
    stated = fixed_phrases(variant, facts.task, facts.label)
    if not isinstance(variant, ResolvedModel):
        return stated
    given = {*starting_params(variant, facts.task), *tuned_keys(variant)}
    defaults = {key: value for key, value in _network(facts, variant.name).items() if key not in given}
    return [*stated, *settings_phrases(defaults | _reset_to_default(facts, variant), facts.task)]


def model_rows(facts: Facts) -> Rows:
    """A row for each entry, with what its variants share and in what they differ."""
    rows = []

    def add(name: str, kinds: Sequence[str], fixed: Sequence[str], varied: Sequence[str] = ()) -> None:
        row = {"model": name, "kind": " or ".join(dict.fromkeys(kinds))}
        rows.append(row | {"fixed settings": "; ".join(fixed) or None, "variants": "; ".join(varied) or None})

    for name, own in by_entry(trained(facts)).items():
        first, *others = (_fixed(facts, one) for one in own)
        shared = [clause for clause in first if all(clause in other for other in others)]
        values = {key: dict.fromkeys(one.varied[key].label for one in own) for key in own[0].varied}
        varied = [f"{key}: {', '.join(labels)}" for key, labels in values.items()]
        add(facts.label(name), [kind_phrase(one, facts.task) for one in own], shared, varied)
        for one in own:
            if not isinstance(one, ResolvedModel):
                continue
            kinds = [kind_phrase(one, facts.task)]
            # A variant with a name of the user's own does not show its values.
            if any(isinstance(value.place, str) for value in one.varied.values()):
                differing = [clause for clause in _fixed(facts, one) if clause not in shared]
                add(facts.label(one.name), kinds, differing)
            if one.untuned_name:
                untuned = settings_phrases(
                    _network(facts, one.untuned_name) | starting_params(one, facts.task), facts.task
                )
                add(facts.label(one.untuned_name), kinds, untuned or ["the defaults"])
            for member in one.members:
                inner = member_name(facts, one.name, member.name)
                add(inner, [kind_phrase(member, facts.task)], fixed_phrases(member, facts.task, facts.label))
    return rows


def search_rows(facts: Facts) -> Rows:
    """Variants with the same search share their rows."""
    rows = []
    models = [one for one in trained(facts) if isinstance(one, ResolvedModel)]
    for name, own in by_entry(models).items():
        spaces = {facts.label(one.name): list(_space(facts, one)) for one in own}
        first, *others = spaces.values()
        if all(other == first for other in others):
            spaces = {facts.label(name): first}
        for one in own:
            spaces |= {member_name(facts, one.name, m.name): list(_space(facts, m)) for m in one.members}
        rows += [{"model": model} | row for model, space in spaces.items() for row in space]
    return rows


def _space(facts: Facts, model: ResolvedModel) -> Iterator[dict[str, Any]]:
    if not any(map(searched_keys, model.stages)):
        return
    every = dict.fromkeys(key for stage in model.stages for key in stage.space)
    kind = kind_named(model.entry.kind)
    kept: dict[str, str] = {}
    for number, stage in enumerate(model.stages, 1):
        values = {
            key: kept[key] if given == "kept" else range_phrase(given, facts.task)
            for key, given in stage.space.items()
        }
        values |= {key: f"held at {values[key]}" for key in values if key not in searched_keys(stage)}
        best = "the best candidate" if stage.keep == 1 else f"the {stage.keep} best candidates"
        kept |= dict.fromkeys(values, f"as in {best} of stage {number}")
        start = starting_params(model, facts.task, list(stage.space)) | _reset_to_default(facts, model)
        for key in every:
            held = [value for name, value in start.items() if kind.main_name(name) == kind.main_name(key)]
            if held:
                values.setdefault(key, f"held at {value_phrase(held[0], facts.task)}")
        method = stage_phrase(stage).removeprefix("a ")
        for key, text in values.items():
            yield {
                "stage": number if model.stages[1:] else None,
                "setting": key,
                "values": text,
                "method": method,
            }
