"""The checks that look at all of a study's targets together, and the merging of what was found for each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from specc.compiler.checks.target import no_such_metric
from specc.compiler.resolved import ResolvedTarget
from specc.prose import quoted
from specc.repeated_notes import for_target
from specc.spec.loader import LoadedSpec
from specc.spec.problems import KeyPath, NoEffect, Problem
from specc.spec.study import Spec, TestPerClass

_ENTRIES = ("models", "combiners")


def joint_problems(loaded: LoadedSpec, targets: Sequence[ResolvedTarget]) -> Iterator[Problem]:
    """What serves no target, and the targets that nothing serves. This needs no table."""
    spec = loaded.spec
    yield from _metric_problems(spec, targets)
    yield from _combiner_problems(loaded, targets)
    yield from _analysis_problems(loaded, targets)
    yield from _normalization_problems(spec, targets)
    for target in targets:
        if not target.models:
            message = (
                f"No model serves `{target.column}`. Add one that serves {target.task}, or see `targets`."
            )
            yield Problem(("target", target.column), message)
    if "level" in spec.model_fields_set and all(one.task.has_classes for one in targets):
        yield Problem(("level",), "`level` has no effect, since classes have no prediction intervals.")
    if isinstance(spec.split.test, TestPerClass) and not any(one.task.has_classes for one in targets):
        subject = "these targets have" if len(targets) > 1 else "this target has"
        yield Problem(("split", "test"), f"`per_class` needs classes, and {subject} none.")


def _metric_problems(spec: Spec, targets: Sequence[ResolvedTarget]) -> Iterator[Problem]:
    sharing = [one for one in targets if not spec.target_named(one.column).metrics]
    if spec.metrics and not sharing:
        yield Problem(("metrics",), "Each target has `metrics` of its own, so these have no effect.")
        return
    for at, name in enumerate(spec.metrics or ()):
        if not any(name in one.metrics for one in sharing):
            yield Problem(("metrics", at), no_such_metric(name, sharing))


def _normalization_problems(spec: Spec, targets: Sequence[ResolvedTarget]) -> Iterator[Problem]:
    for key, steps in spec.normalizations.given().items():
        # `normalizations: log` sets two keys at once, and one of them may well be replaced.
        if key != "columns" and spec.normalizations.target == spec.normalizations.features:
            continue
        users = [one for one in targets if not (key == "target" and one.task.has_classes)]
        own = [spec.target_named(one.column).normalizations for one in users]
        if steps and own and all(one and key in one.model_fields_set for one in own):
            message = f"Each target that could use this `{key}` has its own, so it has no effect."
            yield Problem(("normalizations", key), message)


def _combiner_problems(loaded: LoadedSpec, targets: Sequence[ResolvedTarget]) -> Iterator[Problem]:
    def served_by(name: str) -> list[str]:
        return [one.column for one in targets if name in one.variants]

    for combiner in loaded.variants.combiners:
        members = {name: served_by(name) for name in loaded.variants.meant_by(combiner.entry.of)}
        if not all(members.values()):
            continue  # That member is a combiner, and is reported itself.
        for at, column in enumerate(combiner.entry.targets or ()):
            if lacking := [name for name, served in members.items() if column not in served]:
                message = f"The member `{lacking[0]}` does not serve `{column}`."
                yield Problem(combiner.path("targets", at), message)
        if not combiner.entry.targets and not served_by(combiner.name):
            each = "; ".join(f"`{name}` serves {quoted(served, 5)}" for name, served in members.items())
            yield Problem(combiner.path("of"), f"These members have no target in common: {each}.")


def _analysis_problems(loaded: LoadedSpec, targets: Sequence[ResolvedTarget]) -> Iterator[Problem]:
    for analysis, given in loaded.spec.analyses.given().items():
        described = {name for one in targets for name in one.analyses.get(analysis, {}).get("models", ())}
        for at, name in enumerate(getattr(given, "models", None) or ()):
            if name in loaded.variants.meanings and described.isdisjoint(loaded.variants.meant_by([name])):
                message = f"`{name}` serves no target that `{analysis}` can describe."
                yield Problem(("analyses", analysis, "models", at), message)


def merged(spec: Spec, found: Iterable[tuple[ResolvedTarget, Iterable[Problem]]]) -> list[Problem]:
    """The problems of all targets, with a shared one said once, and any other under its target's name."""
    targets: list[ResolvedTarget] = []
    by_place: dict[KeyPath, dict[str, list[Problem]]] = {}
    for target, problems in found:
        targets.append(target)
        for problem in problems:
            path = _own_place(spec, target, problem.path)
            by_place.setdefault(path, {}).setdefault(target.column, []).append(replace(problem, path=path))
    return [
        problem
        for path, by_target in by_place.items()
        for problem in _said_once(
            by_target, all(one.column in by_target for one in _concerned(targets, path))
        )
    ]


def _own_place(spec: Spec, target: ResolvedTarget, path: KeyPath) -> KeyPath:
    """Checks blame the study's `normalizations`, although the target may have replaced that key."""
    own = spec.target_named(target.column).normalizations
    if own and path[:1] == ("normalizations",) and path[1:] and path[1] in own.model_fields_set:
        return ("target", target.column, *path)
    return path


def _concerned(targets: list[ResolvedTarget], path: KeyPath) -> list[ResolvedTarget]:
    """The targets to which the key at this place applies."""
    if path[1:] and path[0] == "target":
        return [one for one in targets if one.column == path[1]]
    if path[1:] and path[0] in _ENTRIES:
        return [one for one in targets if any(v.listed_as == path[1] for v in one.variants.values())]
    if path[1:] and path[0] == "analyses":
        return [one for one in targets if path[1] in one.analyses]
    return targets


def _said_once(by_target: dict[str, list[Problem]], shared: bool) -> Iterator[Problem]:
    """The problems at one place. They are `shared` if every target that the place concerns has some."""
    said = False
    for column, problems in by_target.items():
        real = [problem for problem in problems if shared or not isinstance(problem, NoEffect)]
        for problem in real:
            if f"`{column}`" in problem.message or (shared and not said):
                yield problem
            elif not said:
                way_out = " `targets` limits a model to some." if problem.path[0] in _ENTRIES else ""
                yield replace(problem, message=for_target(column, problem.message + way_out))
        said = said or bool(real)
