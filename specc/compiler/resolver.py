"""From a spec and its table to a `ResolvedStudy` for each target, with every default settled.

Resolving refuses nothing. The checks find the mistakes afterwards, in its result.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from specc.catalogue.kinds import COMBINERS, DEFAULT_DRAWS, Kind, kind_named
from specc.catalogue.names import LOGARITHMS
from specc.catalogue.portfolio import Member, portfolio
from specc.catalogue.steps import step_named
from specc.columns import values_of
from specc.compiler.column_uses import ColumnUses, column_uses
from specc.compiler.resolved import (
    Inputs,
    ResolvedCombiner,
    ResolvedModel,
    ResolvedStep,
    ResolvedStudy,
    ResolvedTarget,
    from_json,
)
from specc.compiler.serving import analyses_by_target, metrics_of, variants_by_target
from specc.data.curves.landmarks import peaks
from specc.data.ingest import Table
from specc.data.source import CURVE_COLUMNS
from specc.manifest import RESOLVED, Manifest
from specc.spec.entries import Basis, Combiner, Model
from specc.spec.inputs import Normalizations, Target
from specc.spec.loader import LoadedSpec, stored_spec
from specc.spec.search import BAYES_DRAWS, Stage
from specc.spec.section import Section
from specc.spec.study import Spec, TestFolds, TestShare
from specc.spec.values import step_parts
from specc.spec.variants import Variant, Variants
from specc.tasks import CLASSIFICATION, CURVES, REGRESSION, Task, task_named

_Section = TypeVar("_Section", bound=Section)
MOST_ROWS_FOR_PEAK_PROCESS = 2000


@dataclass(frozen=True)
class TableSummary:
    """All that resolving needs to know of one target's rows."""

    task: Task
    classes: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    rows: int | None = None
    peaked: bool = False
    """Whether the target is curves that all have their peaks on one side of 0."""


def stated_task(spec: Spec, target: Target) -> Task | None:
    """None if the task follows from the type of the target's column."""
    if spec.curve and target.column == "curve":
        return CURVES
    if target.classes or target.positive:
        return task_named(CLASSIFICATION, target.positive)
    return task_named(target.task) if target.task else None


def states_classes(spec: Spec, target: Target) -> bool:
    return (task := stated_task(spec, target)) is not None and task.has_classes


def summary_of(spec: Spec, target: Target, table: Table) -> TableSummary:
    """`table` has the rows that have this target."""
    task, frame = stated_task(spec, target), table.frame
    if task is None:
        task = CLASSIFICATION if frame.schema[target.column] in (pl.String, pl.Boolean) else REGRESSION
    classes = []
    if task.has_classes:
        classes = target.classes or _sorted_labels(values_of(frame, target.column))
        task = task_named(task, target.positive and class_written_as(target.positive, classes))
    curves = table.curves.y if table.curves and task.has_curves else None
    peaked = curves is not None and bool(abs(np.sign(peaks(curves)).sum()) == len(curves))
    return TableSummary(task, classes, frame.columns, frame.height, peaked)


def class_written_as(text: str, classes: Sequence[str]) -> str | None:
    """The class that a spec's text stands for. `true` may stand for `TRUE`, and `1` for `1.0`."""

    def value(label: str) -> float | str:
        try:
            return float(label)
        except ValueError:
            return label.lower() if label.lower() in ("true", "false") else label

    alike = [text] if text in classes else [label for label in classes if value(label) == value(text)]
    return alike[0] if len(alike) == 1 else None


def _sorted_labels(column: pl.Series) -> list[str]:
    """In the order of their values if all are numbers, and otherwise as text."""
    labels = column.unique().cast(pl.String).sort()
    numbers = labels.cast(pl.Float64, strict=False)
    return (labels if numbers.has_nulls() else labels[numbers.arg_sort()]).to_list()


def resolve(
    loaded: LoadedSpec, uses: ColumnUses, tables: Sequence[TableSummary], upstream: Sequence[str] = ()
) -> list[ResolvedStudy]:
    """`tables` and the result have an item for each target, in the spec's order."""
    spec, split, test = loaded.spec, loaded.spec.split, loaded.spec.split.test
    if isinstance(test, TestFolds):
        test = _with_defaults(test, "folds", "repeats")
    elif isinstance(test, TestShare) and test.repeats == 1:
        test = test.share
    curve = spec.curve and spec.curve.model_copy(update={"grid": _with_defaults(spec.curve.grid, "points")})
    return [
        ResolvedStudy(
            name=spec.study,
            description=spec.description,
            labels=_labels(loaded),
            seed=spec.seed,
            level=spec.given().get("level"),
            derive=spec.derive,
            upstream=list(upstream),
            curve=curve,
            split=_with_defaults(split, "folds").model_copy(update={"test": test}),
            slices=spec.slices,
            external={name: table.read_like(spec.data) for name, table in spec.external.items()},
            other_targets=[column for column in spec.target_columns if column != target.column],
            target=target,
        )
        for target in _targets(loaded, uses, tables)
    ]


def _labels(loaded: LoadedSpec) -> dict[str, str]:
    given = loaded.spec.labels
    inherited = {}
    for variant in loaded.variants.every:
        if variant.varied and variant.listed_as in given and variant.name not in given:
            values = ", ".join(f"{key}={value.label}" for key, value in variant.varied.items())
            inherited[variant.name] = given[variant.listed_as] + f" [{values}]".replace("$", r"\$")
    return given | inherited


def possible_studies(loaded: LoadedSpec) -> list[list[ResolvedStudy]]:
    """The study as far as it is known without its table: with numbers for targets, and with classes.

    Such an outline has no default features and no classes, and its `auto` has the members for every size of
    table. A target whose task the spec states has that task in both.
    """
    stated = [stated_task(loaded.spec, target) for target in loaded.spec.targets]
    return [
        resolve(loaded, ColumnUses(), [TableSummary(task or guess) for task in stated])
        for guess in ([REGRESSION] if all(stated) else [REGRESSION, CLASSIFICATION])
    ]


def outlines(loaded: LoadedSpec) -> list[ResolvedStudy]:
    """Every target's study, once for each task that it may turn out to have."""
    return [study for studies in possible_studies(loaded) for study in studies]


def stored_study(code: Path, table: TableSummary, target: str | None = None) -> ResolvedStudy | None:
    """The study of a run's target, or of its first. None if this version cannot read the folder `code`.

    specc 0.1 stored no resolved study. For such a run, its stored spec is resolved with `table`.
    """
    if (code / RESOLVED).is_file():
        try:
            studies = from_json((code / RESOLVED).read_bytes())
        except ValueError:
            return None
        return next((study for study in studies if target in (None, study.target.column)), None)
    manifest = Manifest.read(code)
    loaded = stored_spec(manifest.spec_files(), manifest.study)
    if loaded is None or len(loaded.spec.targets) > 1:
        return None
    return resolve(loaded, column_uses(loaded, {}), [table], manifest.upstream)[0]


def _with_defaults(section: _Section, *keys: str) -> _Section:
    """The section with these keys set. Only keys that are set are stored, and defaults may change later."""
    return section.model_copy(update={key: getattr(section, key) for key in keys})


def study_inputs(spec: Spec, uses: ColumnUses, columns: Sequence[str]) -> Inputs:
    """The inputs of a model, unless it or its target has features or normalizations of its own."""
    unfit = {*_giving_away(spec, uses), spec.data.id, *uses.for_splitting}
    features, steps = spec.features, spec.normalizations
    return Inputs(
        features=features.columns or [name for name in columns if name not in unfit],
        categorical=features.categorical,
        select=features.select,
        normalize_features=steps.features,
        normalize_target=steps.target,
        normalize_columns=steps.columns,
        impute=features.impute,
        steps=_steps(spec.steps),
    )


def _steps(written: Sequence[Any]) -> list[ResolvedStep]:
    steps: list[ResolvedStep] = []
    for at, (kind, params) in enumerate(map(step_parts, written)):
        stem = name = step_named(kind).name
        number = 1
        while name in ("select", *(step.name for step in steps)):
            number += 1
            name = f"{stem}_{number}"
        steps.append(ResolvedStep(name, kind, at, params))
    return steps


def _for_task(inputs: Inputs, task: Task, served: Iterable[Task]) -> Inputs:
    """Without the steps that are meant for other targets. One that serves none stays, for a check to find."""
    names = {one.name for one in served}
    able = ((step, step_named(step.kind).tasks) for step in inputs.steps)
    return replace(inputs, steps=[step for step, own in able if task.name in own or names.isdisjoint(own)])


def _targets(
    loaded: LoadedSpec, uses: ColumnUses, tables: Sequence[TableSummary]
) -> Iterator[ResolvedTarget]:
    spec = loaded.spec
    tasks = {column: table.task for column, table in zip(spec.target_columns, tables, strict=True)}
    variants = variants_by_target(loaded.variants, tasks)
    analyses = analyses_by_target(spec, loaded.variants, variants, tasks)
    ingredients = _giving_away(spec, uses) - {*tasks, spec.data.id, *CURVE_COLUMNS}
    served: dict[str, list[Task]] = {}
    for column, own in variants.items():
        for model in own.models:
            served.setdefault(model.name, []).append(tasks[column])
    for target, table in zip(spec.targets, tables, strict=True):
        own = variants[target.column]
        inputs = _normalized(study_inputs(spec, uses, table.columns), target.normalizations)
        inputs = _for_task(inputs, table.task, tasks.values())
        listed = spec.features.columns is not None or all(
            model.entry.formula or (model.entry.features and model.entry.features.columns)
            for model in own.models
        )
        yield ResolvedTarget(
            column=target.column,
            task=table.task,
            classes=table.classes,
            positive=table.task.positive,
            metrics=metrics_of(target, spec, tasks),
            strata=_strata(spec, {target.column: table.task}),
            test_strata=_strata(spec, tasks) if len(tasks) > 1 else None,
            inputs=inputs,
            features_listed=listed,
            ingredients=[] if listed else sorted(ingredients),
            models=[
                _correcting(_model(model, inputs, table, served[model.name]), loaded.variants)
                for model in own.models
            ],
            combiners=[_combiner(combiner, loaded.variants) for combiner in own.combiners],
            analyses=analyses[target.column],
        )


def _giving_away(spec: Spec, uses: ColumnUses) -> set[str]:
    """The targets, the columns that they are computed from, and all that is computed from any of those."""
    sources = {name for column in spec.target_columns for name in uses.ingredients_of(column)}
    if spec.curve:
        sources.update(CURVE_COLUMNS)
        sources.update(name for name, paths in uses.places.items() if any(at[0] == "curve" for at in paths))
    return uses.computed_from(sources)


def _strata(spec: Spec, tasks: Mapping[str, Task]) -> str | None:
    split = spec.split
    if "stratify" in split.model_fields_set or split.order:
        return split.stratify
    return next((column for column, task in tasks.items() if task.stratified_by_default), None)


def _with_default_basis(variant: Variant[Model], table: TableSummary) -> Variant[Model]:
    """Our own VAEGAN learns only shapes: its errors in height would swamp the curves of weak rows."""
    entry = variant.entry
    ours = entry.kind == "vaegan" and entry.params.get("paired") != 0
    if not ours or not table.peaked or "basis" in entry.model_fields_set:
        return variant
    peak = "gaussian_process" if (table.rows or 0) <= MOST_ROWS_FOR_PEAK_PROCESS else "extra_trees"
    return replace(variant, entry=entry.model_copy(update={"basis": Basis(peak=peak)}))


def _model(
    variant: Variant[Model], study: Inputs, table: TableSummary, served: Sequence[Task] = ()
) -> ResolvedModel:
    """`served` has the tasks of all the targets that the model goes to."""
    variant = _with_default_basis(variant, table)
    entry, task = variant.entry, table.task
    inputs = _for_task(model_inputs(entry, study), task, served)
    kind = kind_named(entry.kind).serving(task.name)
    members = []
    if kind.name == "auto" and kind.path(task.name):
        chosen = portfolio(entry.effort, task.name, table.rows)
        members = [_member(member, variant, replace(study, steps=inputs.steps), table) for member in chosen]
    peak = None
    if entry.basis and entry.basis.peak and task.has_curves:
        own = replace(variant, entry=Model(kind=entry.basis.peak))
        peak = replace(_model(own, study, TableSummary(REGRESSION)), inputs=None)
    stages = [_default_stage(kind, entry.params)] if entry.search == "default" else entry.search or []
    return ResolvedModel(
        **vars(variant),
        estimator=kind.path(task.name),
        default_params=kind.left_open(kind.default_params, entry.params),
        inputs=None if entry.formula else inputs,
        stages=[_stage(stage, kind, entry.params) for stage in stages],
        default_candidates=DEFAULT_DRAWS if entry.search == "default" else None,
        peak=peak,
        members=members,
    )


def _correcting(model: ResolvedModel, variants: Variants) -> ResolvedModel:
    """The model with the variant that it corrects. Each member of an `auto` corrects that by itself."""
    if not (model.entry.corrects and model.inputs):
        return model
    # A `log` that is meant for the target does not suit what is learned in its place.
    steps = [step for step in model.inputs.normalize_target if step not in LOGARITHMS]
    members = [
        replace(one, entry=one.entry.model_copy(update={"corrects": model.entry.corrects}))
        for one in model.members
    ]
    return replace(
        model,
        corrected=variants.corrected_by(model.entry),
        inputs=replace(model.inputs, normalize_target=steps or ["standard"]),
        members=[_correcting(one, variants) for one in members],
    )


def _member(member: Member, auto: Variant[Model], study: Inputs, table: TableSummary) -> ResolvedModel:
    """A member has the features of its `auto`, and the portfolio's normalizations, not the study's."""
    steps = {"features": "standard", "target": "standard"} | dict(member.entry.get("normalizations", {}))
    features = {"features": auto.entry.features} if auto.entry.features else {}
    entry = Model.model_validate({**member.entry, "normalizations": steps, **features})
    resolved = _model(replace(auto, name=member.name, entry=entry), study, table)
    if "steps" in auto.entry.model_fields_set:
        resolved = replace(resolved, entry=entry.model_copy(update={"steps": auto.entry.steps}))
    return replace(resolved, seeds=member.seeds(auto.entry.effort))


def _free(kind: Kind, params: Mapping[str, Any]) -> dict[str, Any]:
    """A kind's own space without what `params` fixes. If that is all of it, those are the one candidate."""
    given = {name.replace("__", "."): value for name, value in params.items()}
    fixed = {name: [value] for name, value in given.items() if kind.main_name(name) in kind.space}
    return kind.left_open(kind.space, given) or fixed


def _stage(stage: Stage, kind: Kind, params: Mapping[str, Any]) -> Stage:
    if stage.grid:
        return stage
    given = {"draws": BAYES_DRAWS if stage.bayes else DEFAULT_DRAWS} | stage.given()
    if stage.is_default:
        return Stage.model_validate(given | {stage.method: _free(kind, params)})
    return stage.model_copy(update=given)


def _default_stage(kind: Kind, params: Mapping[str, Any]) -> Stage:
    """A grid if the kind's own space is small, and otherwise random draws."""
    free = _free(kind, params)
    size = math.prod(len(values) if isinstance(values, list) else math.inf for values in free.values())
    return Stage.model_validate({"grid" if size <= DEFAULT_DRAWS else "random": free})


def model_inputs(model: Model, study: Inputs) -> Inputs:
    """The study's inputs, with whatever the model sets for itself."""
    if "features" not in kind_named(model.kind).keys:
        return Inputs(study.features, study.categorical, None, ["none"], ["none"], {})
    own: dict[str, Any] = {"steps": _steps(model.steps)} if "steps" in model.model_fields_set else {}
    if features := model.features:
        if "impute" in features.model_fields_set:
            own["impute"] = features.impute
        own["features"] = features.columns or study.features
        if "categorical" in features.model_fields_set:
            own["categorical"] = features.categorical
        if features.model_fields_set & {"columns", "select"}:
            own["select"] = features.select
    inputs = replace(study, **own)
    if not kind_named(model.kind).prepared:
        return Inputs(inputs.features, inputs.categorical, None, ["none"], ["none"], {})
    return _normalized(inputs, model.normalizations)


def _normalized(inputs: Inputs, steps: Normalizations | None) -> Inputs:
    """The inputs with the normalizations that a model or a target sets for itself."""
    if steps is None:
        return inputs
    own: dict[str, Any] = {"normalize_columns": {}} if "features" in steps.model_fields_set else {}
    return replace(inputs, **own | {f"normalize_{key}": value for key, value in steps.given().items()})


def _combiner(variant: Variant[Combiner], variants: Variants) -> ResolvedCombiner:
    entry = _with_defaults(variant.entry, *COMBINERS[variant.entry.kind].keys)
    return ResolvedCombiner(**vars(replace(variant, entry=entry)), members=variants.meant_by(entry.of))
