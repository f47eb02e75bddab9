"""Each model's class, and whether it takes the parameters that the spec gives it."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from specc.catalogue.kinds import KINDS, kind_named
from specc.catalogue.portfolio import portfolio
from specc.catalogue.tasks import Task
from specc.compiler.entries import Placed, combiners_of, models_of
from specc.errors import suggestion
from specc.local_modules import importing_from, local_files
from specc.spec.entries import Model
from specc.spec.problems import KeyPath, Problem
from specc.spec.study import Spec
from specc.spec.variants import members

_THREADS = ("n_jobs", "nthread", "num_threads", "thread_count")


@dataclass
class Classes:
    parameters: dict[str, list[str]] = field(default_factory=dict)
    """By kind."""
    modules: dict[str, bytes] = field(default_factory=dict)
    """The user's modules beside the spec, by relative path."""
    folders: dict[str, Path] = field(default_factory=dict)
    """Where each of those paths starts."""
    problems: list[Problem] = field(default_factory=list)


def classes_of(spec: Spec, task: Task, folder_of: Callable[[KeyPath], Path]) -> Classes:
    """`folder_of` gives the folder of the spec file that wrote a key."""
    found = Classes()
    models = []
    for model in models_of(spec):
        if (kind := kind_named(model.entry.kind)).path(task) is None:
            found.problems.append(Problem(model.path("kind"), f"`{kind.name}` does not serve {task}."))
        elif "params" in kind.keys:
            models.append(model)
        elif kind.name == "auto":
            entries = (Model(kind=member.entry["kind"]) for member in portfolio(model.entry.effort, task))
            models += [replace(model, variant=replace(model.variant, entry=entry)) for entry in entries]
        if model.entry.basis and (peak := model.entry.basis.peak):
            models.append(replace(model, variant=replace(model.variant, entry=Model(kind=peak))))
    for model in (
        model for model in models if "." in model.entry.kind and not model.entry.kind.startswith("specc.")
    ):
        base = folder_of(model.path("kind"))
        for file in local_files(base, model.entry.kind):
            name = file.relative_to(base).as_posix()
            if name.partition("/")[0].removesuffix(".py") in ("study", "run") or name.startswith("train_"):
                found.problems.append(
                    Problem(model.path("kind"), f"Generated code has a module like {name}. Rename it.")
                )
            if found.folders.setdefault(name, base) != base:
                message = f"Both {found.folders[name]} and {base} have a module {name}. Rename one."
                found.problems.append(Problem(model.path("kind"), message))
            found.modules[name] = file.read_bytes()
    # The copies are what a run imports, so they are what is checked.
    with TemporaryDirectory() as folder:
        for name, content in found.modules.items():
            (Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
            (Path(folder) / name).write_bytes(content)
        with importing_from(Path(folder)):
            for model in models:
                estimator = _class(model, task)
                if isinstance(estimator, Problem):
                    found.problems.append(estimator)
                    continue
                found.parameters[model.entry.kind] = names = _parameters(estimator)
                weighable = task == "classification" and has_fit_parameter(estimator, "sample_weight")
                known = [*names, "class_weight"] if weighable else names
                found.problems += list(
                    _name_problems(model, known, _takes_any_name(model, estimator))
                ) or _value_problems(model, estimator, names, task)
    found.problems += _restart_problems(spec, found.parameters)
    return found


def _restart_problems(spec: Spec, parameters: dict[str, list[str]]) -> Iterator[Problem]:
    kinds = {model.name: model.entry.kind for model in models_of(spec)}
    # A class that could not be imported has been reported already.
    seeded = {
        name for name, kind in kinds.items() if "random_state" in parameters.get(kind, ["random_state"])
    }
    seeded -= {name for name, kind in kinds.items() if "params" not in kind_named(kind).keys}
    for combiner in (combiner for combiner in combiners_of(spec) if combiner.entry.kind == "restarts"):
        first, *others = members(spec, combiner.entry)
        if others:
            yield Problem(
                combiner.path("of"), f"`restarts` takes one model, and this names {len(others) + 1}."
            )
        elif first not in seeded:
            yield Problem(
                combiner.path("of"), f"`{first}` is no single model with a seed, so it cannot restart."
            )


def _class(model: Placed[Model], task: Task) -> Any:
    kind = kind_named(model.entry.kind)
    if kind.extra and find_spec(kind.extra) is None:
        return Problem(
            model.path("kind"),
            f"`{kind.name}` needs {kind.extra}, which is not installed. "
            f'In specc\'s folder, run `pip install ".[{kind.extra}]"`.'
            + (" With `effort: fast`, `auto` does without it." if model.listed.kind == "auto" else ""),
        )
    module_name, _, name = str(kind.path(task)).rpartition(".")
    try:
        module = import_module(module_name)
    except Exception as error:
        return Problem(
            model.path("kind"), f"`{module_name}` cannot be imported: {type(error).__name__}: {error}"
        )
    estimator = getattr(module, name, None)
    if not isinstance(estimator, type):
        known = [other for other, value in vars(module).items() if isinstance(value, type)]
        return Problem(
            model.path("kind"), f"`{module_name}` has no class `{name}`. {suggestion(name, known)}"
        )
    if lacking := [method for method in ("fit", "predict", "get_params") if not hasattr(estimator, method)]:
        message = f"`{name}` has no method `{lacking[0]}`. A model must follow scikit-learn's BaseEstimator."
        return Problem(model.path("kind"), message)
    return estimator


def _parameters(estimator: Any) -> list[str]:
    """The constructor's names and, where it passes `**kwargs` on, those of its bases."""
    names: list[str] = []
    for base in (base for base in estimator.__mro__[:-1] if "__init__" in vars(base)):
        parameters = list(inspect.signature(base.__init__).parameters.values())[1:]
        names += [p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        if not any(p.kind == p.VAR_KEYWORD for p in parameters):
            break
    return names


def _takes_any_name(model: Placed[Model], estimator: Any) -> bool:
    """Some libraries, such as LightGBM, take most of their parameters as `**kwargs`. Near misses are still
    refused.
    """
    return model.entry.kind not in KINDS and inspect.getfullargspec(estimator.__init__).varkw is not None


def _name_problems(model: Placed[Model], known: list[str], open_ended: bool) -> Iterator[Problem]:
    places = [(model.path("params", name), name) for name in model.entry.params]
    for at, stage in enumerate(model.entry.search if isinstance(model.entry.search, list) else ()):
        for way in ("grid", "random"):
            places += [(model.path("search", at, way, name), name) for name in getattr(stage, way) or ()]
    for path, name in places:
        if name in _THREADS:
            yield Problem(
                path, f"`{name}` has no effect: each fit has one thread, and `--workers` run side by side."
            )
        elif name not in known and not (open_ended and not get_close_matches(name, known, cutoff=0.85)):
            yield Problem(path, f"`{model.entry.kind}` has no parameter `{name}`. {suggestion(name, known)}")


def _value_problems(model: Placed[Model], estimator: Any, names: list[str], task: Task) -> list[Problem]:
    params = {name: value for name, value in model.entry.params.items() if name in names}
    try:
        made = estimator(**params)
        if hasattr(made, "_parameter_constraints"):
            made._validate_params()
    except (TypeError, ValueError) as error:
        named = [name for name in model.entry.params if repr(name) in str(error)]
        return [Problem(model.path("params", *named[:1]), str(error))]
    if not hasattr(made, "__sklearn_tags__") or is_classifier(made) != (task == "classification"):
        base = "ClassifierMixin" if task == "classification" else "RegressorMixin"
        message = f"`{estimator.__name__}` does not serve {task}: it is no {base} and BaseEstimator."
        return [Problem(model.path("kind"), message)]
    return []
