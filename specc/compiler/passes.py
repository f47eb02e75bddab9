"""The passes of the compiler, in order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from specc.compiler.checks.designs import design_problems
from specc.compiler.checks.equations import date_problems
from specc.compiler.checks.inputs import input_problems, leak_problems
from specc.compiler.checks.labels import label_problems
from specc.compiler.checks.limits import limit_problems
from specc.compiler.checks.parameters import device_problems
from specc.compiler.checks.several import joint_problems, merged
from specc.compiler.checks.target import target_problems, task_problems
from specc.compiler.checks.text_columns import text_problems
from specc.compiler.classes import ModelClasses, model_classes, module_problems
from specc.compiler.column_uses import ColumnUses, column_uses
from specc.compiler.designs import with_designs
from specc.compiler.emit.modules import python_modules
from specc.compiler.ingestion import Ingestion, UpstreamStudy, cascade_steps, ingestion_of
from specc.compiler.resolved import ResolvedStudy, to_json
from specc.compiler.resolver import possible_studies, resolve, summary_of
from specc.data.ingest import Table, with_target
from specc.errors import suggestion
from specc.manifest import RESOLVED
from specc.spec.loader import LoadedSpec
from specc.spec.problems import Problem
from specc.spec.table import Cascade


@dataclass(frozen=True)
class CompiledStudy:
    loaded: LoadedSpec
    resolved: list[ResolvedStudy]
    """The study of each target."""
    files: dict[str, bytes]
    """The content of the generated folder, but for its manifest."""
    module_folders: dict[str, Path]
    """For each of those files that is a copy of a user's module, the folder that it comes from."""
    uses: ColumnUses
    table: Table


def compile_spec(loaded: LoadedSpec, project: Path, cascaded: Mapping[str, CompiledStudy]) -> CompiledStudy:
    """`cascaded` has the study behind each column that another study's model predicts."""
    spec, path = loaded.spec, loaded.path.resolve()

    # 1. Refuse a study that could never finish, before its table costs any time.
    possible = possible_studies(loaded)
    _refuse(loaded, limit_problems(possible[0]))

    # 2. Make the table. If that fails, the checks that need no table still add what they find.
    upstream = {column: _upstream(loaded, column, other) for column, other in cascaded.items()}
    cascades = cascade_steps(loaded, upstream)
    if isinstance(cascades, list):
        raise loaded.error([*cascades, *_problems_of_every_task(loaded, possible)])
    uses = column_uses(loaded, {column: step.inputs for column, step in cascades.items()})
    leaks = list(leak_problems(spec, uses))
    ingestion = ingestion_of(loaded, uses, cascades, upstream)
    if not isinstance(ingestion, Ingestion):
        raise loaded.error([*leaks, *ingestion, *_problems_of_every_task(loaded, possible)])
    tables = {column: with_target(ingestion.table, column) for column in spec.target_columns}

    # 3. Resolve.
    others = [other.study for other in upstream.values()]
    drawn_on = sorted({name for other in others for name in (other.name, *other.upstream)})
    summaries = [summary_of(spec, target, tables[target.column]) for target in spec.targets]
    studies = with_designs(loaded, resolve(loaded, uses, summaries, drawn_on), ingestion.table)

    # 4. Check, each target on its own rows.
    _refuse(loaded, limit_problems(studies, ingestion.table.frame))
    classes = [model_classes(loaded, study.target) for study in studies]
    found = [
        (study.target, _target_problems(loaded, study, own, uses, ingestion))
        for study, own in zip(studies, classes, strict=True)
    ]
    _refuse(loaded, [*leaks, *joint_problems(loaded, [one.target for one in studies]), *merged(spec, found)])
    labels = label_problems(spec, studies, ingestion.table.frame.columns)
    _refuse(loaded, [*design_problems(studies, uses, ingestion.table), *labels])

    # 5. Emit.
    origin = path.relative_to(project).as_posix() if path.is_relative_to(project) else path.name
    texts = {"ingest.sql": ingestion.table.sql} | python_modules(studies, ingestion, classes, origin)
    files = {name: text.encode() for name, text in texts.items()} | {RESOLVED: to_json(studies)}
    modules = [module for own in classes for module in own.user_modules]
    _refuse(loaded, list(module_problems(modules, texts)))
    files |= {module.name: module.content for module in modules}
    folders = {module.name: module.folder for module in modules}
    return CompiledStudy(loaded, studies, files, folders, uses, ingestion.table)


def _upstream(loaded: LoadedSpec, column: str, other: CompiledStudy) -> UpstreamStudy:
    """The other study, as the target has it that a cascade draws on."""
    cascade, studies = loaded.spec.derive[column], {study.target.column: study for study in other.resolved}
    assert isinstance(cascade, Cascade)
    name, first = other.loaded.spec.study, next(iter(studies))
    if cascade.target is None and len(studies) > 1:
        message = f"`{name}` has several targets. Say which, as in `target: {first}`."
        raise loaded.error([Problem(("derive", column), message)])
    if (target := cascade.target or first) not in studies:
        message = f"`{name}` has no target `{target}`. {suggestion(target, studies)}"
        raise loaded.error([Problem(("derive", column, "target"), message)])
    return UpstreamStudy(studies[target], other.uses, with_target(other.table, target))


def _target_problems(
    loaded: LoadedSpec, study: ResolvedStudy, classes: ModelClasses, uses: ColumnUses, ingestion: Ingestion
) -> list[Problem]:
    spec, frame = loaded.spec, with_target(ingestion.table, study.target.column).frame
    problems = [*classes.problems, *task_problems(loaded, study), *device_problems(study.target)]
    problems += date_problems(study.target, frame)
    # Each of these three relies on the columns that the one before has found sound.
    return problems + (
        list(text_problems(spec, study, uses, ingestion))
        or list(target_problems(spec, study.target, frame))
        or list(input_problems(study, frame, classes))
    )


def _refuse(loaded: LoadedSpec, problems: list[Problem]) -> None:
    if problems:
        raise loaded.error(problems)


def _outline_problems(loaded: LoadedSpec, studies: Sequence[ResolvedStudy]) -> list[Problem]:
    found = [
        (study.target, [*model_classes(loaded, study.target).problems, *task_problems(loaded, study)])
        for study in studies
    ]
    return [*joint_problems(loaded, [study.target for study in studies]), *merged(loaded.spec, found)]


def _problems_of_every_task(loaded: LoadedSpec, possible: list[list[ResolvedStudy]]) -> list[Problem]:
    """Without a table the task may be unknown, so a key is wrong only if it is wrong for each outline."""
    first, *others = (_outline_problems(loaded, studies) for studies in possible)
    places = [{problem.path for problem in problems} for problems in others]
    return [problem for problem in first if all(problem.path in paths for paths in places)]
