"""What specc knows of a model's class: its library, its parameters, and the precision that it works in."""

import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

THREADS = ("n_jobs", "nthread", "nthreads", "n_threads", "num_thread", "num_threads", "thread_count")
"""The names under which libraries take a number of threads."""
TREE_GAP = 1e-7
"""scikit-learn's trees never split between values that are this close."""
ROUNDING = 1e-13
"""Values that differ by less than this share of their size differ by rounding alone."""

_ADABOOST = "sklearn.ensemble._weight_boosting."
SKLEARN_TREES = ("sklearn.tree.", "sklearn.ensemble._forest.", "sklearn.ensemble._gb.", _ADABOOST)
HISTOGRAM_TREES = ("sklearn.ensemble._hist_gradient_boosting.", "lightgbm.")
_TREES_BY_DEFAULT = (_ADABOOST, "sklearn.ensemble._bagging.")
KERNELS = ("sklearn.gaussian_process.", "sklearn.kernel_ridge.")
IMPUTER = "sklearn.impute._base._BaseImputer"
BALANCING_ENSEMBLES = "imblearn.ensemble."
"""These resample the classes for each of their members."""
NETWORKS = ("specc.", "sklearn.neural_network.")
DESCENT = ("sklearn.linear_model._logistic.", "sklearn.linear_model._stochastic_gradient.")

_MONOTONE = ("monotone_constraints", "monotonic_cst")
_LIGHTGBM_NAMES = {
    "seed": "random_state",
    "early_stopping": "early_stopping_rounds",
    "n_iter_no_change": "early_stopping_rounds",
}
"""specc must know these parameters, so each has to be written under one name."""
_CATBOOST_UNUSABLE = {
    "eval_fraction": "would hold out rows without regard to groups. Write `early_stopping_rounds`",
    **dict.fromkeys(
        ("text_features", "embedding_features", "per_float_feature_quantization", "fixed_binary_splits"),
        "counts encoded columns, which move from fit to fit",
    ),
}


@dataclass(frozen=True)
class Lineage:
    """The import paths of a class and of its bases, so that a subclass counts as what it extends."""

    paths: tuple[str, ...]

    def within(self, *prefixes: str) -> bool:
        """Whether the class, or one that it extends, has an import path with one of these prefixes."""
        return any(path.startswith(prefixes) for path in self.paths)

    def grows_trees(self, params: Mapping[str, Any]) -> bool:
        """Whether the model is made of trees, which read only the order of a column's values."""
        if self.within(*_TREES_BY_DEFAULT):
            inner = params.get("estimator")
            return inner is None or lineage_of(type(inner)).grows_trees(getattr(inner, "__dict__", {}))
        linear = params.get("booster") == "gblinear" or params.get("linear_tree")
        return not linear and self.within(*SKLEARN_TREES, *HISTOGRAM_TREES, "xgboost.", "catboost.")

    def needs_centres(self) -> bool:
        """Whether adding a constant to a column changes what the model learns."""
        return self.within("sklearn.svm.", *KERNELS, *NETWORKS, *DESCENT)


def lineage_of(kind: type) -> Lineage:
    return Lineage(tuple(f"{base.__module__}.{base.__name__}" for base in kind.__mro__))


@lru_cache(maxsize=128)
def parameter_names(estimator: Any) -> tuple[str, ...]:
    """The constructor's names and, where it passes `**kwargs` on, those of its bases."""
    names: list[str] = []
    for base in (base for base in estimator.__mro__[:-1] if "__init__" in vars(base)):
        parameters = list(inspect.signature(base.__init__).parameters.values())[1:]
        names += [p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        if not any(p.kind == p.VAR_KEYWORD for p in parameters):
            break
    return tuple(names)


def accepted_names(estimator: type) -> list[str]:
    """`parameter_names`, and those that LightGBM takes as keywords. It ignores any other in silence."""
    keywords = _lightgbm_names(estimator).values()
    return list(dict.fromkeys([*parameter_names(estimator), *keywords]))


def refusal(estimator: type, name: str) -> str | None:
    """Why a parameter cannot be given under this name, where there is more to say than that it is unknown."""
    lineage, own = lineage_of(estimator), parameter_names(estimator)
    if name in _MONOTONE and name not in (accepted := accepted_names(estimator)):
        if other := next((other for other in _MONOTONE if other in accepted), None):
            return f"{estimator.__name__} calls this `{other}`."
        way = "Give its `estimator` a `monotonic_cst`" if "estimator" in own else "`xgboost` has them"
        return f"{estimator.__name__} has no monotone constraints. {way}."
    if name in _CATBOOST_UNUSABLE and lineage.within("catboost."):
        return f"`{name}` {_CATBOOST_UNUSABLE[name]}."
    if (better := _lightgbm_names(estimator).get(name, name)) != name:
        return f"`{name}` is another name for `{better}`. Write that, or it could be overridden."
    return None


def _lightgbm_names(estimator: type) -> dict[str, str]:
    """From each name that LightGBM knows to the one to write. Empty for any other library's class."""
    if not lineage_of(estimator).within("lightgbm."):
        return {}
    own, written = parameter_names(estimator), dict[str, str]()
    # The list is private. If a release removes it, the constructor's parameters still work.
    with suppress(KeyError, AttributeError):
        for main, *others in sys.modules["lightgbm.basic"]._ConfigAliases._get_all_param_aliases().values():
            # The constructor passes on all of its own, and only the main name overrides one of those.
            passed = next((name for name in (main, *others) if name in own), None)
            written |= {main: main} | {name: name if name in THREADS else passed or name for name in others}
    return written | _LIGHTGBM_NAMES


def merged_neighbours(values: np.ndarray, seen: np.ndarray, gap: float) -> np.ndarray:
    """For each pair of neighbouring values, whether they differ but a tree cannot split between them.

    `seen` is `values` as the tree gets them, before it rounds to 32 bits. Both are sorted along their last
    axis. `gap` is the least difference at which the tree splits.
    """
    return _differ(values) & _joined(seen, gap)


def loses_rows(values: np.ndarray, seen: np.ndarray, gap: float) -> bool:
    """Whether a run of values that a tree cannot split has over 1% of the rows besides its commonest value.

    Any long column has a few neighbours that are close by chance, and merging those costs nothing.
    """
    starts = np.flatnonzero(np.append(True, _differ(values)))
    counts = np.diff(starts, append=len(values))
    stretches = np.flatnonzero(np.append(True, ~_joined(seen, gap))[starts])
    hidden = np.add.reduceat(counts, stretches) - np.maximum.reduceat(counts, stretches)
    return bool(hidden.max() > max(2, len(values) / 100))


def distinct_values(values: np.ndarray) -> np.ndarray:
    """The sorted `values`, without those that differ from the one before by rounding alone."""
    return values[np.append(True, _differ(values))]


def _differ(values: np.ndarray) -> np.ndarray:
    return np.diff(values) > ROUNDING * np.abs(values[..., 1:])


def _joined(seen: np.ndarray, gap: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        narrow = seen.astype(np.float32, copy=False)
    return narrow[..., 1:] <= narrow[..., :-1] + np.float32(gap)
