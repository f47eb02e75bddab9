"""Which of a spec's models, combiners, metrics and analyses go to which of its targets.

Each goes to the targets that it can serve. One that can serve none goes to all, where a check refuses it.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from specc.catalogue.kinds import COMBINERS, kind_named
from specc.catalogue.steps import step_named
from specc.spec.entries import Combiner, Model
from specc.spec.inputs import Target
from specc.spec.study import Spec, TestPerClass, asked_for
from specc.spec.values import step_parts
from specc.spec.variants import Entry, Variant, Variants
from specc.tasks import Task

Tasks = Mapping[str, Task]
"""The task of each target, by its column."""

_NEEDS: dict[str, Callable[[Task], bool]] = {
    "threshold": lambda task: task.positive is not None,
    "basis": lambda task: task.has_curves,
}
"""The keys of an entry that have a meaning for some tasks only."""


def variants_by_target(variants: Variants, tasks: Tasks) -> dict[str, Variants]:
    """Each target's models and combiners, without the keys that are meant for other targets."""
    served: dict[str, list[str]] = {}
    models = {model.name: model for model in variants.models}
    combiners = {combiner.name: combiner for combiner in variants.combiners}

    def served_by(name: str) -> list[str]:
        if name not in served and name in models:
            corrected = variants.corrected_by(models[name].entry)
            served[name] = _served_by_model(models[name], tasks, served_by(corrected) if corrected else None)
        elif name not in served:
            combiner = combiners[name]
            members = [served_by(member) for member in variants.meant_by(combiner.entry.of)]
            served[name] = _served_by_combiner(combiner, members, tasks)
        return served[name]

    def of(column: str, listed: list[Variant[Entry]]) -> list[Variant[Entry]]:
        own = (one for one in listed if column in served_by(one.name))
        return [_for_task(one, tasks[column], [tasks[name] for name in served[one.name]]) for one in own]

    return {column: Variants(of(column, variants.models), of(column, variants.combiners)) for column in tasks}


def _served_by_model(model: Variant[Model], tasks: Tasks, corrected: list[str] | None) -> list[str]:
    """`corrected` has the targets of the model that it corrects."""
    kind = kind_named(model.entry.kind)
    able = [column for column, task in tasks.items() if kind.path(task.name)]
    if corrected:
        able = [column for column in corrected if tasks[column].name == "regression"] or corrected
    return model.entry.targets or _suiting_its_name(model, able or list(tasks), tasks)


def _served_by_combiner(combiner: Variant[Combiner], members: list[list[str]], tasks: Tasks) -> list[str]:
    """It goes to no target that lacks one of its members. A check says so where that is a mistake."""
    entry = combiner.entry
    shared = [column for column in entry.targets or tasks if all(column in served for served in members)]
    able = [column for column in shared if tasks[column].name in COMBINERS[entry.kind].tasks]
    return shared if entry.targets else _suiting_its_name(combiner, able or shared, tasks)


def _suiting_its_name(variant: Variant[Any], columns: list[str], tasks: Tasks) -> list[str]:
    """`forest[threshold=0.3]` goes only to the targets that can have a threshold."""
    for key, needs in _NEEDS.items():
        if key in variant.varied and getattr(variant.entry, key, None):
            columns = [column for column in columns if needs(tasks[column])] or columns
    for step in variant.entry.steps if "steps" in variant.varied else ():
        able = step_named(step_parts(step)[0]).tasks
        columns = [column for column in columns if tasks[column].name in able] or columns
    return columns


def _for_task(variant: Variant[Entry], task: Task, served: list[Task]) -> Variant[Entry]:
    for key, needs in _NEEDS.items():
        if getattr(variant.entry, key, None) and not needs(task) and any(map(needs, served)):
            variant = replace(variant, entry=variant.entry.model_copy(update={key: None}))
    return variant


def metrics_of(target: Target, spec: Spec, tasks: Tasks) -> list[str]:
    """Its own, or else those of the study that its task has, or else the task's defaults."""
    task = tasks[target.column]
    defaults = list(task.default_metrics)
    counted = next((column for column in tasks if tasks[column].has_classes), None)
    if isinstance(spec.split.test, TestPerClass) and target.column == counted:
        # Accuracy on such a test weighs all classes alike. On the folds, only balanced accuracy does.
        defaults.sort(key=lambda name: name != "balanced_accuracy")
    shared = [name for name in spec.metrics or () if name in task.metrics]
    return target.metrics or shared or defaults


def analyses_by_target(
    spec: Spec, whole: Variants, variants: Mapping[str, Variants], tasks: Tasks
) -> dict[str, dict[str, dict[str, Any]]]:
    """Each target's analyses with their options. `models` lists the single variants that the target has."""
    found: dict[str, dict[str, dict[str, Any]]] = {column: {} for column in tasks}
    for analysis, options in asked_for(spec.analyses):
        settings: dict[str, dict[str, Any]] = {}
        for column, own in variants.items():
            settings[column] = {
                option.name: [name for name in whole.meant_by(value) if name in own.meanings]
                if option.names == "models"
                else value
                for option, value in options.items()
            }
        able = [column for column in tasks if settings[column].get("models") != []]
        for column in [column for column in able if tasks[column].name in analysis.tasks] or able or tasks:
            found[column][analysis.name] = settings[column]
    return found
