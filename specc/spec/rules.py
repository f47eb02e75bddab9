"""The mistakes that only show between an entry and the catalogue, or between entries.

These rules read `models` and `combiners` as written, so that one broken entry hides no mistake in another.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import ValidationError

from specc.catalogue.combiners import COMBINERS
from specc.catalogue.kinds import KINDS, kind_named
from specc.errors import suggestion
from specc.spec.entries import Combiner, Model, with_kinds
from specc.spec.problems import KeyPath, Problem
from specc.spec.search import Stage
from specc.spec.variants import Entry, Variant, at_value, expand


def entry_problems(values: dict[str, Any]) -> Iterator[Problem]:
    models, combiners = _entries(values.get("models")), _entries(values.get("combiners"))
    yield from _name_problems(models, combiners)
    names: dict[str, list[str] | None] = {}
    for name, given in models.items():
        _, found, problems = _checked(name, given, Model, _model_kind, _model_problems)
        names[name] = [variant.name for variant in found] or None
        yield from _under(("models", name), problems)
    sound = {}
    for name, given in combiners.items():
        entry, stacks, problems = _checked(name, given, Combiner, _combiner_kind, _combiner_problems)
        names.setdefault(name, [variant.name for variant in stacks] or None)
        yield from _under(("combiners", name), problems)
        if entry:
            sound[name] = entry, stacks
    needs: dict[str, list[str]] = {}
    for name, (entry, stacks) in sound.items():
        for variant in stacks:
            problems = [at_value(entry, variant.varied, p) for p in _member_problems(variant.entry, names)]
            yield from _under(("combiners", name), problems)
            needs[variant.name] = [member for of in variant.entry.of for member in names.get(of) or [of]]
    yield from _cycle(needs)


def _entries(given: Any) -> dict[str, Any]:
    return with_kinds(given) if isinstance(given, dict) else {}


def _under(path: KeyPath, problems: list[Problem]) -> list[Problem]:
    return [replace(problem, path=path + problem.path) for problem in problems]


def _checked(
    name: str,
    given: Any,
    section: type[Entry],
    kind_rule: Callable[[str, Collection[str]], Iterator[Problem]],
    rule: Callable[[Entry], Iterator[Problem]],
) -> tuple[Entry | None, list[Variant[Entry]], list[Problem]]:
    """An entry, its variants and their problems. What is wrong with its shape is reported with the spec's."""
    try:
        entry: Entry = section.model_validate(given)
    except ValidationError:
        if isinstance(given, dict) and isinstance(given["kind"], str) and "vary" not in given:
            return None, [], list(kind_rule(given["kind"], given.keys() & section.known_keys()))
        return None, [], []
    results = list(expand(name, entry))
    found: list[Variant[Entry]] = [result for result in results if isinstance(result, Variant)]
    problems = [result for result in results if isinstance(result, Problem)]
    if "kind" in entry.vary and entry.kind != name:
        problems.append(Problem(("vary", "kind"), "`kind` is both set and varied. Keep one of the two."))
    variant: Variant[Entry]
    for variant in found:
        own = [*kind_rule(variant.entry.kind, variant.entry.given()), *rule(variant.entry)]
        problems += [_at_varied_parameter(entry, variant.varied, problem) for problem in own]
        problems += _searched_and_varied(variant.entry, variant.varied)
    return entry, found, problems


def _at_varied_parameter(entry: Model | Combiner, varied: dict[str, str], problem: Problem) -> Problem:
    """A variant has `params` although the file has none, if `vary` names a parameter."""
    if problem.path == ("params",) and "params" not in entry.model_fields_set | varied.keys():
        return replace(problem, path=("vary",))
    return at_value(entry, varied, problem)


def _name_problems(models: dict[str, Any], combiners: dict[str, Any]) -> Iterator[Problem]:
    for section, entries in (("models", models), ("combiners", combiners)):
        for name in entries:
            if name == "selected":
                yield Problem((section, name), "`selected` is the name of each split's winner. Pick another.")
            elif set(name) & set("[]"):
                yield Problem((section, name), f"`{name}` holds a bracket, and those mark variants.")
    for name in combiners.keys() & models.keys():
        yield Problem(("combiners", name), f"`{name}` is already the name of a model.")


def _without_effect(kind: str, given: Collection[str], used: Collection[str]) -> Iterator[Problem]:
    takes = ", ".join(f"`{key}`" for key in sorted(used)) or "no settings"
    for key in given:
        if key not in ("kind", "vary", *used):
            yield Problem((key,), f"`{key}` has no effect on the kind `{kind}`, which takes {takes}.")


def _is_kind(kind: str) -> bool:
    return kind in KINDS or ("." in kind and all(part.isidentifier() for part in kind.split(".")))


def _model_kind(kind: str, given: Collection[str]) -> Iterator[Problem]:
    if _is_kind(kind):
        yield from _without_effect(kind, given, kind_named(kind).keys)
    elif kind in COMBINERS:
        yield Problem(("kind",), f"`{kind}` combines models, so it belongs under `combiners`.")
    else:
        yield Problem(
            ("kind",),
            f"Unknown kind `{kind}`. {suggestion(kind, KINDS)} "
            "`kind` defaults to the model's name, and may be the import path of a class.",
        )


def _combiner_kind(kind: str, given: Collection[str]) -> Iterator[Problem]:
    if kind in COMBINERS:
        yield from _without_effect(kind, given, ("of", *COMBINERS[kind].keys))
    else:
        yield Problem(("kind",), f"Unknown kind of combiner `{kind}`. {suggestion(kind, COMBINERS)}")


def _model_problems(model: Model) -> Iterator[Problem]:
    if not _is_kind(model.kind):
        return
    kind = kind_named(model.kind)
    if "formula" in kind.keys and model.formula is None:
        yield Problem((), f"The kind `{kind.name}` needs `formula`.")
    if "search" in kind.keys and model.search == "default" and not kind.space:
        yield Problem(("search",), f"`{kind.name}` has no default search. Give a `grid` or `random` one.")
    if model.search and not model.validated:
        yield Problem(("validate",), "A search chooses by validation, so it cannot go without.")
    if isinstance(model.search, list):
        yield from _stage_problems(model.search)
    if "untuned" in kind.keys and model.untuned and model.search is None:
        yield Problem(("untuned",), "`untuned` has no effect without `search`.")


def _stage_problems(stages: list[Stage]) -> Iterator[Problem]:
    searched: set[str] = set()
    for at, stage in enumerate(stages):
        space = stage.grid or stage.random or {}
        for key in (key for key, values in space.items() if values == "kept" and key not in searched):
            place = ("search", at, "grid" if stage.grid else "random", key)
            yield Problem(place, f"No earlier stage searches `{key}`, so none of its values were kept.")
        searched.update(space)
    if stages[-1].keep > 1:
        yield Problem(("search", len(stages) - 1, "keep"), "`keep` has no effect on the last stage.")


def _searched_and_varied(model: Model | Combiner, varied: Collection[str]) -> Iterator[Problem]:
    if not isinstance(model, Model):
        return
    if model.search == "default":
        searched = list(kind_named(model.kind).space)
    else:
        searched = [key for stage in model.search or () for key in stage.grid or stage.random or ()]
    for key in searched:
        if key in varied:
            yield Problem(("vary", key), f"`{key}` is both varied and searched. Keep one of the two.")


def _combiner_problems(combiner: Combiner) -> Iterator[Problem]:
    if not combiner.of:
        yield Problem(("of",), "A combiner needs `of`, the list of its members.")


def _member_problems(combiner: Combiner, names: dict[str, list[str] | None]) -> Iterator[Problem]:
    """`names` gives each entry's variants, or None for an entry that is too broken to tell."""
    known = dict.fromkeys([*names, *(variant for found in names.values() for variant in found or ())])
    seen: set[str] = set()
    for index, name in enumerate(combiner.of):
        if name not in known and names.get(name.partition("[")[0], []) is not None:
            yield Problem(("of", index), f"Unknown member `{name}`. {suggestion(name, known)}")
        members = names.get(name) or [name]
        if twice := [member for member in members if member in seen]:
            yield Problem(("of", index), f"`{twice[0]}` is a member twice.")
        seen.update(members)


def _cycle(needs: dict[str, list[str]]) -> Iterator[Problem]:
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        yield Problem(
            ("combiners", cycle[0].partition("[")[0], "of"),
            f"A combiner cannot be made of itself: {' -> '.join(cycle)}.",
        )
