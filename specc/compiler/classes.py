"""Importing each part of each model, with the user's modules that it needs, and checking that it serves."""

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from inspect import ismodule
from pathlib import Path
from typing import Any

from specc.catalogue.kinds import KINDS, kind_named
from specc.catalogue.steps import STEPS
from specc.compiler.checks.equations import equation_problems, is_free
from specc.compiler.checks.parts import assembly_problems, part_problems
from specc.compiler.checks.searches import search_problems
from specc.compiler.imported import Imported, samples
from specc.compiler.parts import Assembly, Part, assemblies_of, assembly_of, preparing_parts
from specc.compiler.resolved import ResolvedModel, ResolvedTarget
from specc.errors import suggestion
from specc.files import scratch_folder
from specc.provenance.dependencies import of_folders
from specc.provenance.local_modules import importing_from, local_files
from specc.provenance.stale_code import renew
from specc.spec.loader import LoadedSpec
from specc.spec.problems import KeyPath, Problem

_MODULES = {"samplers": "imblearn", "bayes": "optuna", "equations": "pyoperon", "designs": "pymoo"}
"""The module of each extra that is not named after it."""


@dataclass(frozen=True)
class UserModule:
    """A file beside a spec that a model needs. The generated folder gets a copy."""

    name: str
    """Its path from `folder`."""
    folder: Path
    content: bytes
    place: KeyPath


@dataclass(frozen=True)
class ModelClasses:
    imported: Imported
    user_modules: list[UserModule]
    problems: list[Problem]


def model_classes(loaded: LoadedSpec, target: ResolvedTarget) -> ModelClasses:
    task = target.task.name
    models = [
        (one, bool(model.members), assemblies_of(one, "regression" if one is model.peak else task))
        for model in target.models
        for one in model.with_parts()
        if _takes_params(one)
    ]
    shared = [one for part in preparing_parts(target.inputs, task).values() for one in part.with_parts()]
    every = (part for *_, assemblies in models for assembly in assemblies for part in assembly.every_part())
    parts = list({(part.name, part.place): part for part in (*shared, *every)}.values())
    modules = [module for part in parts for module in _user_modules(loaded, part)]
    imported, problems = Imported(), [*module_problems(modules), *_search_problems(target)]
    for model in target.models:
        if model.estimator is None:
            problems.append(
                Problem(model.path("kind"), f"`{model.entry.kind}` does not serve {target.task}.")
            )
    autos = {model.path("kind") for model in target.models if model.members}
    with _importable(modules, [part.name for part in parts]):
        for part in parts:
            try:
                imported.add(part, _imported(part, in_auto=part.place in autos))
            except ImportError as error:
                problems.append(Problem(part.place, str(error)))
        problems += part_problems(shared, imported)
        for model, in_auto, assemblies in models:
            if model.entry.kind == "equation" and (found := _equation_problems(model, assemblies, target)):
                problems += found
                continue
            problems += assembly_problems(model, assemblies, imported, in_auto)
            problems += search_problems(model, assemblies, imported)
    problems += _restart_problems(target, imported)
    return ModelClasses(imported, modules, list(dict.fromkeys(problems)))


def _takes_params(model: ResolvedModel) -> bool:
    """Whether the model has a class that a spec can configure. Only such classes are imported."""
    return model.estimator is not None and "params" in kind_named(model.entry.kind).keys


@contextmanager
def _importable(modules: list[UserModule], names: Iterable[str]) -> Iterator[None]:
    """A run imports copies of the user's modules, so copies are what is checked."""
    with scratch_folder() as folder:
        for module in modules:
            (folder / module.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / module.name).write_bytes(module.content)
        with importing_from(folder):
            used = of_folders(folder)
            for name in dict.fromkeys(names):
                if "." in name and not local_files(folder, name):
                    used.add_module(name)
            renew(used)
            yield


def _user_modules(loaded: LoadedSpec, part: Part) -> Iterator[UserModule]:
    if "." in part.name and not part.name.startswith("specc."):
        folder = loaded.folder_of(part.place)
        for file in local_files(folder, part.name):
            yield UserModule(file.relative_to(folder).as_posix(), folder, file.read_bytes(), part.place)


def module_problems(modules: list[UserModule], generated: Collection[str] = ()) -> Iterator[Problem]:
    """All of the user's modules are copied into one folder, beside the generated ones."""
    folders: dict[str, Path] = {}
    for module in modules:
        name, path = module.name, module.place
        stem = name.partition("/")[0].removesuffix(".py")
        if stem in ("study", "run") or stem.startswith("train_") or f"{stem}.py" in generated:
            yield Problem(path, f"Generated code has a module like {name}. Rename it.")
        if folders.setdefault(name, module.folder) != module.folder:
            yield Problem(path, f"Both {folders[name]} and {module.folder} have a module {name}. Rename one.")


def lacking_extra(name: str, extra: str | None) -> str | None:
    """What to say if the extra that something needs is not installed."""
    if extra is None or find_spec(module := _MODULES.get(extra, extra)):
        return None
    return f'`{name}` needs {module}, which is not installed. Run `pip install "specc[{extra}]"`.'


def _search_problems(target: ResolvedTarget) -> Iterator[Problem]:
    for model in target.models:
        for at, stage in enumerate(model.stages):
            if stage.bayes and (message := lacking_extra("bayes", "bayes")):
                yield Problem(model.path("search", at, "bayes"), message)


def _equation_problems(
    model: ResolvedModel, assemblies: list[Assembly], target: ResolvedTarget
) -> list[Problem]:
    problems = list(equation_problems(model, assemblies, target))
    if not problems and is_free(model) and (message := lacking_extra("form: free", "equations")):
        return [Problem(model.path("kind"), f"{message} `form: power_law` does without it.")]
    return problems


def _imported(part: Part, in_auto: bool) -> Any:
    """Raises ImportError, with the cause, if the part has no class or object that can be used."""
    if part.path is None:
        raise ImportError(f"`{part.name}` does not serve {part.task}.")
    if message := lacking_extra(part.name, part.extra):
        raise ImportError(message + (" With `effort: fast`, `auto` does without it." if in_auto else ""))
    module_name, _, name = part.path.rpartition(".")
    try:
        module = import_module(module_name)
    except (Exception, SystemExit) as error:
        raise ImportError(f"`{module_name}` cannot be imported: {type(error).__name__}: {error}") from error
    found = getattr(module, name, None)
    if part.role == "object":
        if not hasattr(module, name):
            known = [
                key for key, value in vars(module).items() if not (key.startswith("_") or ismodule(value))
            ]
            raise ImportError(f"`{module_name}` has no `{name}`. {_hint(part, module_name, name, known)}")
    elif not isinstance(found, type):
        known = [other for other, value in vars(module).items() if isinstance(value, type)]
        raise ImportError(f"`{module_name}` has no class `{name}`. {_hint(part, module_name, name, known)}")
    elif part.role != "select" and (fault := _fault(found, part.role)):
        raise ImportError(fault)
    return found


def _hint(part: Part, module_name: str, name: str, known: list[str]) -> str:
    """The name may be right and its module wrong. specc's own name for the class is offered first."""
    listed = {
        "step": {step.name: step.path for step in STEPS.values()},
        "model": {kind.name: kind.path(part.task) or "" for kind in KINDS.values()},
    }.get(part.role, {})
    library = module_name.partition(".")[0] + "."
    homes = [key for key, path in listed.items() if path.startswith(library) and path.endswith(f".{name}")]
    homes += sorted(
        (
            f"{key}.{name}"
            for key, module in list(sys.modules.items())
            if key.startswith(f"{module_name}.")
            and "._" not in key
            and name in getattr(module, "__dict__", ())
        ),
        key=len,
    )
    return f"Did you mean `{homes[0]}`?" if homes else suggestion(name, known)


def _fault(found: type, role: str) -> str | None:
    name = found.__name__
    if role == "step" and not (hasattr(found, "transform") or samples(found)):
        return (
            f"`{name}` is neither a transformer nor a sampler. A step needs `fit` and `transform`, "
            "or `fit_resample`, or must be a detector of outliers."
        )
    for method in ("fit", "predict", "get_params") if role == "model" else ("get_params",):
        if not hasattr(found, method):
            advice = f"A {role} must follow scikit-learn's BaseEstimator."
            if method == "predict" and (hasattr(found, "transform") or samples(found)):
                advice = "A transformer or a sampler belongs in `steps` or, as a value, under `import`."
            return f"`{name}` has no method `{method}`. {advice}"
    return None


def _restart_problems(target: ResolvedTarget, imported: Imported) -> Iterator[Problem]:
    for combiner in target.combiners:
        if combiner.entry.kind != "restarts":
            continue
        first, *others = combiner.members
        member = target.variants[first]
        if others:
            message = f"`restarts` takes one model, and this names {len(combiner.members)}."
            yield Problem(combiner.path("of"), message)
        elif not (isinstance(member, ResolvedModel) and _may_have_seed(member, target, imported)):
            message = f"`{first}` is no single model with a seed, so it cannot restart."
            yield Problem(combiner.path("of"), message)


def _may_have_seed(model: ResolvedModel, target: ResolvedTarget, imported: Imported) -> bool:
    estimator = assembly_of(model, target.task.name).estimator
    if imported.has(estimator):
        return imported.takes(estimator, "random_state")
    # A class that cannot be used has been reported already.
    return "params" in kind_named(model.entry.kind).keys
