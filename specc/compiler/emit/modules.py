"""The Python modules of a generated folder: `study.py`, `run.py`, and one `train_*.py` for each entry.

With several targets, each has a `target_*.py` and `train_*.py` files of its own. A study with `designs` has
them in `designs.py`.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from itertools import groupby
from typing import Any

from specc.catalogue.analyses import ANALYSES
from specc.compiler.classes import ModelClasses
from specc.compiler.emit.designs import design_call
from specc.compiler.emit.models import ModelCalls
from specc.compiler.emit.python import Call, Code, Imports, in_docstring, written
from specc.compiler.ingestion import Ingestion, external_source
from specc.compiler.resolved import ResolvedCombiner, ResolvedModel, ResolvedStudy
from specc.data.source import Source
from specc.spec.study import TestColumn, TestFolds, TestPerClass, TestShare, TestWhere
from specc.spec.variants import Variant

_STUDY = "specc.study."
_STUDY_KEYWORDS = """file name description source curve target task classes positive features features_listed
    ingredients split external validation metrics level categorical responses slices analyses designs
    labels"""
"""The order in which a study with one target is written."""
_STUDY_VARIABLES = "source curve classes features prepared validation study target"
_SEE_SQL = "Derived columns and filters are in ingest.sql.\n"
_Variants = list[ResolvedModel | ResolvedCombiner]


@dataclass(frozen=True)
class _Address:
    """Where generated code keeps a reported model."""

    module: str
    expression: str
    """Within that module: `model`, `untuned`, or an item of `models` if the entry has `vary`."""
    varied: bool


def python_modules(
    studies: Sequence[ResolvedStudy], ingestion: Ingestion, classes: Sequence[ModelClasses], origin: str
) -> dict[str, str]:
    """The text of each file, by name. `origin` is the spec's path, as their docstrings give it."""
    files: dict[str, str] = {}
    homes: list[str] = []
    addresses: dict[str, dict[str, _Address]] = {}
    for study, own in zip(studies, classes, strict=True):
        column, variants = study.target.column, study.target.variants.values()
        home, prefix = "study", "train"
        calls = ModelCalls(study, own, Imports(taken=_STUDY_VARIABLES.split()))
        if study.other_targets:
            [home] = _module_names("target", [column], files, unnamed="column").values()
            prefix = "train" + home.removeprefix("target")
            files[home] = _target_module(calls, origin)
        else:
            files[home] = _study_module(calls, ingestion, origin)
        homes.append(home)
        modules = _module_names(prefix, dict.fromkeys(variant.listed_as for variant in variants), files)
        addresses[column] = _addresses(variants, modules)
        for entry, module in modules.items():
            imports = Imports(taken=["model", "models", "untuned", "range"])
            calls = ModelCalls(study, own, imports, home, partial(_reference, addresses[column], imports))
            listed = [variant for variant in variants if variant.listed_as == entry]
            files[module] = _train_module(calls, listed, addresses[column], origin)
    if len(studies) > 1:
        files["study"] = _joint_module(studies[0], ingestion, homes, origin)
    if studies[0].designs:
        files["designs"] = _designs_module(studies[0], origin)
    files["run"] = _run_module(studies[0], addresses, origin)
    return {f"{module}.py": text for module, text in files.items()}


def _module(summary: str, origin: str, imports: Imports, statements: list[str], remark: str = "") -> str:
    docstring = f'"""{in_docstring(summary)}\n\nGenerated from {in_docstring(origin)}.\n{remark}"""'
    return "\n\n".join([docstring, f"# isort: skip_file\n{imports.lines()}", *statements]) + "\n"


def _assigned(variable: str, value: Any) -> str:
    return f"{variable} = {written(value, before=len(variable) + 3)}"


def _as_script(call: Call) -> str:
    return f'if __name__ == "__main__":\n    {written(call, indent=4)}'


def _run_module(study: ResolvedStudy, addresses: dict[str, dict[str, _Address]], origin: str) -> str:
    imports = Imports()
    run = Call(f"{imports.name('study.study')}.run", [Code("models")], {"whole": True})
    models = {column: _references(own, own, imports) for column, own in addresses.items()}
    statements = [
        _assigned("models", models if study.other_targets else models[study.target.column]),
        _as_script(run),
    ]
    summary = f"Train every model of the study `{study.name}`, and store one run."
    return _module(summary, origin, imports, statements)


def _designs_module(study: ResolvedStudy, origin: str) -> str:
    imports = Imports()
    designs = {name: design_call(design, study.seed, imports) for name, design in study.designs.items()}
    statement = _assigned("designs", designs)
    if any(None in design.extents.values() for design in study.designs.values()):
        statement = f"# An input with None goes over its values in the study's rows.\n{statement}"
    summary = f"The questions that the study `{study.name}` puts to its models."
    return _module(summary, origin, imports, [statement])


def _study_module(calls: ModelCalls, ingestion: Ingestion, origin: str) -> str:
    study, imports = calls.study, calls.imports
    keywords = _study_keywords(study, ingestion, imports) | _target_keywords(study, imports)
    ordered = {key: keywords[key] for key in _STUDY_KEYWORDS.split()}
    statements = [
        *_table_statements(ingestion, imports),
        *_target_statements(calls),
        _assigned("study", imports.call(_STUDY + "Study", **ordered)),
    ]
    summary = f"The data, preparation and splits of the study `{study.name}`."
    return _module(summary, origin, imports, statements, _SEE_SQL)


def _joint_module(study: ResolvedStudy, ingestion: Ingestion, homes: list[str], origin: str) -> str:
    imports = Imports()
    targets = [Code(f"{imports.name(home)}.target") for home in homes]
    joint = imports.call(_STUDY + "JointStudy", **_study_keywords(study, ingestion, imports), targets=targets)
    statements = [*_table_statements(ingestion, imports), _assigned("study", joint)]
    summary = f"The data and test splits that the targets of the study `{study.name}` share."
    return _module(summary, origin, imports, statements, _SEE_SQL)


def _target_module(calls: ModelCalls, origin: str) -> str:
    study, imports = calls.study, calls.imports
    keywords = _target_keywords(study, imports)
    target = imports.call(_STUDY + "Target", column=keywords.pop("target"), **keywords)
    statements = [*_target_statements(calls), _assigned("target", target)]
    summary = f"The preparation and validation of `{study.target.column}`, in the study `{study.name}`."
    return _module(summary, origin, imports, statements)


def _table_statements(ingestion: Ingestion, imports: Imports) -> list[str]:
    variables = {"source": ingestion.source, "curve": ingestion.curve}
    return [_assigned(name, _constructor(value, imports)) for name, value in variables.items() if value]


def _target_statements(calls: ModelCalls) -> list[str]:
    target, imports = calls.study.target, calls.imports
    preparation = {key: value for key, value in calls.preparation().items() if value}
    preparation |= {"features": Code("features"), "classes": Code("classes") if target.classes else None}
    prepared = imports.call(
        "functools.partial", Code(imports.name("specc.estimators.Prepared")), **preparation
    )
    return [
        *([_assigned("classes", target.classes)] if target.classes else []),
        _assigned("features", target.inputs.features),
        "# Imputing, encoding and normalizing are learned anew within each fit.\n"
        + _assigned("prepared", prepared),
        "# The folds of each training part. Every choice is made on them, by this metric.\n"
        + _assigned("validation", _validation(calls.study, imports)),
    ]


def _study_keywords(study: ResolvedStudy, ingestion: Ingestion, imports: Imports) -> dict[str, Any]:
    """What all targets share."""
    external = {
        name: _changed_source(ingestion.source, external_source(table, ingestion.source), imports)
        for name, table in study.external.items()
    }
    return {
        "file": Code("__file__"),
        "name": study.name,
        "description": study.description.strip() if study.description else None,
        "labels": study.labels or None,
        "source": Code("source"),
        "curve": Code("curve") if study.curve else None,
        "split": imports.call(
            _STUDY + "Split", test=_test(study.split.test, imports), group=study.split.group
        ),
        "level": study.level,
        "slices": study.slices or None,
        "external": external or None,
        "designs": Code(imports.name("designs.designs")) if study.designs else None,
    }


def _target_keywords(study: ResolvedStudy, imports: Imports) -> dict[str, Any]:
    target = study.target
    analyses = [
        imports.call(f"{_STUDY}analyses.{ANALYSES[name].class_name}", **options)
        for name, options in target.analyses.items()
    ]
    responses = (name for inputs in target.model_inputs() if inputs.select for name in inputs.select.against)
    return {
        "target": target.column,
        "task": None if target.is_number else target.task.name,
        "classes": Code("classes") if target.classes else None,
        "positive": target.positive,
        "features": Code("features"),
        "features_listed": None if target.features_listed else False,
        "ingredients": target.ingredients or None,
        "validation": Code("validation"),
        "metrics": target.metrics,
        "categorical": target.inputs.categorical or None,
        "responses": list(dict.fromkeys(responses)) or None,
        "analyses": analyses or None,
    }


def _changed_source(source: Source, other: Source, imports: Imports) -> Call:
    """Another table, written as the study's `source` with the fields that differ."""
    changes = {
        field.name: _constructor(value, imports)
        for field in fields(other)
        if (value := getattr(other, field.name)) != getattr(source, field.name)
    }
    return Call(imports.name("dataclasses.replace"), [Code("source")], changes)


def _validation(study: ResolvedStudy, imports: Imports) -> Call:
    target, split = study.target, study.split
    keywords: dict[str, Any] = {"folds": split.folds, "metric": target.metrics[0], "seed": study.seed}
    if split.order:
        keywords["order"] = split.order
    elif target.strata:
        keywords["stratify"] = True if target.strata == target.column else target.strata
    elif target.task.stratified_by_default:
        keywords["stratify"] = False
    return imports.call("specc.estimators.Validation", **keywords)


def _test(
    test: float | TestFolds | TestShare | TestWhere | TestColumn | TestPerClass, imports: Imports
) -> Call:
    match test:
        case TestFolds():
            return imports.call(
                _STUDY + "Folds", test.folds, repeats=test.repeats if test.repeats > 1 else None
            )
        case TestShare():
            return imports.call(_STUDY + "Share", test.share, repeats=test.repeats)
        case TestPerClass():
            return imports.call(_STUDY + "EachClass", test.per_class)
        case TestWhere():
            return imports.call(_STUDY + "Where", test.where)
        case TestColumn():
            return imports.call(_STUDY + "EachValue", test.column)
    return imports.call(_STUDY + "Share", test)


def _constructor(value: Any, imports: Imports) -> Any:
    """A `Source` or a `Curve` as the call that makes it, with the fields that are set."""
    if isinstance(value, Mapping):
        return {key: _constructor(item, imports) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_constructor(item, imports) for item in value]
    if not is_dataclass(value):
        return value
    keywords = {
        field.name: _constructor(item, imports)
        for field in fields(value)
        if (item := getattr(value, field.name)) not in (field.default, [], {})
    }
    return Call(imports.name(_STUDY + type(value).__name__), (), keywords)


def _train_module(calls: ModelCalls, variants: _Variants, addresses: dict[str, _Address], origin: str) -> str:
    study, first = calls.study, variants[0]
    made: dict[str, Call | Code] = {}
    for variant in variants:
        if isinstance(variant, ResolvedCombiner):
            members = _references(variant.members, addresses, calls.imports)
            made[variant.name] = calls.deciding(variant, calls.combined(variant, members))
            continue
        untuned: Call | Code = calls.untuned(variant)
        if variant.untuned_name:
            made[variant.untuned_name] = calls.deciding(variant, untuned)
            if not variant.varied:
                untuned = Code("untuned.model" if variant.entry.threshold else "untuned")
        made[variant.name] = calls.deciding(variant, calls.tuned(variant, untuned))
    models: Any = Code("models")
    if first.varied:
        statements = [_assigned("models", made)]
    else:
        statements = [_assigned(addresses[name].expression, call) for name, call in made.items()]
        models = {name: Code(addresses[name].expression) for name in made}
    subject = f"the study `{study.name}`"
    if study.other_targets:
        models, subject = {study.target.column: models}, f"`{study.target.column}`, in {subject}"
    statements.append(_as_script(Call(f"{calls.imports.name('study.study')}.run", [models])))
    return _module(f"Train `{first.listed_as}` for {subject}.", origin, calls.imports, statements)


def _module_names(
    prefix: str, entries: Iterable[str], taken: Collection[str], unnamed: str = "model"
) -> dict[str, str]:
    """For each entry, a name that can be imported, and that differs from the others on any file system."""
    names: dict[str, str] = {}
    for entry in entries:
        stem = name = f"{prefix}_" + (re.sub(r"[^a-z0-9]+", "_", entry.lower()).strip("_")[:60] or unnamed)
        number = 1
        while name in taken or name in names.values():
            number += 1
            name = f"{stem}_{number}"
        names[entry] = name
    return names


def _addresses(variants: Iterable[Variant[Any]], modules: Mapping[str, str]) -> dict[str, _Address]:
    addresses = {}
    for variant in variants:
        for variable, name in (("untuned", variant.untuned_name), ("model", variant.name)):
            if name:
                expression = f"models[{written(name)}]" if variant.varied else variable
                addresses[name] = _Address(modules[variant.listed_as], expression, bool(variant.varied))
    return addresses


def _reference(addresses: dict[str, _Address], imports: Imports, name: str) -> Code:
    return Code(f"{imports.name(addresses[name].module)}.{addresses[name].expression}")


def _references(names: Iterable[str], addresses: dict[str, _Address], imports: Imports) -> dict[Any, Code]:
    """Models by name. If all of a module's variants are wanted in their own order, they are unpacked."""
    references: dict[Any, Code] = {}
    for module, run in groupby(names, key=lambda name: addresses[name].module):
        wanted, imported = list(run), imports.name(module)
        every = [name for name, address in addresses.items() if address.module == module]
        if wanted == every and addresses[wanted[0]].varied:
            references[Code(module)] = Code(f"{imported}.models")
        else:
            references |= {name: _reference(addresses, imports, name) for name in wanted}
    return references
