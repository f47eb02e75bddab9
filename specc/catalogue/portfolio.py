"""The members of `kind: auto`, in a spec's own notation, and the loss by which it blends them.

`benchmarks/auto_choice.py` repeats the choice, and knows the members by their names.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from specc.catalogue.names import TaskName

EFFORTS = ("fast", "normal", "high")
_SEEDS = {"fast": 2, "normal": 2, "high": 6}


@dataclass(frozen=True)
class Member:
    """A model that `auto` includes for the efforts and the sizes of table that it states."""

    name: str
    entry: Mapping[str, Any]
    effort: str = "fast"
    """The least effort that includes it."""
    least_rows: int = 0
    most_rows: float = float("inf")

    def seeds(self, effort: str) -> int:
        """A network is trained from several seeds, whose predictions are averaged."""
        return _SEEDS[effort] if self.entry["kind"] in ("mlp", "bayesian_net") else 1


_SKEWED, _POSITIVE = ["log_if_skewed", "standard"], ["log_if_positive", "standard"]
_LOG_FEATURES, _LOGS = {"features": _SKEWED}, {"features": _SKEWED, "target": _SKEWED}
_RATIOS = {"features": _POSITIVE}
"""Sums of these features are products and ratios of the columns."""
_POWERS = _RATIOS | {"target": _SKEWED}
"""A linear model of these is a power law."""
_CLIPPED = {"features": ["log_if_skewed", "robust_clipped"]}
_SMALL = 5000
"""The most rows for a Gaussian process, and for trees with a leaf for each row."""


def _entry(kind: str, scales: Any = None, grid: Any = None, **params: Any) -> dict[str, Any]:
    search = {"search": {"grid": grid}} if grid else {}
    return {"kind": kind, "params": params, "normalizations": scales or {}, **search}


def _process(scales: Any, nu: float, suffix: str = "", **more: Any) -> dict[str, Any]:
    return _entry(f"specc.estimators.QuickProcess{suffix}", scales, nu=nu, offsets=True, **more)


def _trend_trees(scales: Any, suffix: str = "", **more: Any) -> dict[str, Any]:
    return _entry(f"specc.estimators.TrendTrees{suffix}", scales, **more)


def _boosted(depth: int, rounds: int, rate: float = 0.04, scales: Any = None, **more: Any) -> dict[str, Any]:
    params = {"max_depth": depth, "learning_rate": rate, "subsample": 0.7, "colsample_bynode": 0.5} | more
    return _entry("xgboost", scales, {"n_estimators": [rounds // 8, rounds // 3, rounds]}, **params)


def _network(
    activation: str, hidden: list[int], epochs: int, scales: Any = _CLIPPED, **more: Any
) -> dict[str, Any]:
    steady = {"learning_rate": 0.005, "schedule": "cosine"}
    return _entry("mlp", scales, hidden=hidden, activation=activation, epochs=epochs, **steady, **more)


def _by_peak(name: str, entry: dict[str, Any], effort: str) -> tuple[Member, Member]:
    """It learns the curve's shape, and another model its peak."""
    return (
        Member(name, entry | {"basis": {"peak": "gaussian_process"}}, effort, most_rows=400),
        Member(name, entry | {"basis": {"peak": "extra_trees"}}, effort, 401, _SMALL),
    )


_PAIRED: dict[str, Any] = {"pairs": 3, "max_features": 0.33}
_PENALTIES = {"alpha": [0.1, 3.0, 30.0]}
_SVM = _entry("svm", _LOG_FEATURES, {"C": [1.0, 10.0, 100.0], "gamma": ["scale", 0.02]})
_FOREST = _entry("random_forest", n_estimators=150, max_features=0.4)
_SHALLOW = _boosted(4, 1500, 0.03, min_child_weight=4, colsample_bynode=0.3)
_SMOOTH_NETWORK = _network("swish", [64, 64], 120, weight_decay=1e-3)
_LARGE_NETWORK = Member("network", _network("swish", [128, 128], 30, batch_size=256), "normal", 5001, 200_000)
_WIDE_NETWORK = Member(
    "wide_network", _network("swish", [256, 256], 200, weight_decay=1e-4), "high", 0, _SMALL
)
_SHARED = (
    Member("extra_trees", _entry("extra_trees", n_estimators=200, max_features=0.7), most_rows=_SMALL),
    Member("extra_trees", _entry("extra_trees", max_features=0.7, min_samples_leaf=5), "fast", 5001, 200_000),
    Member("deep_boosting", _boosted(6, 450)),
    Member("shallow_boosting", _SHALLOW, "high", most_rows=_SMALL),
    Member("shallow_boosting", _SHALLOW, "normal", least_rows=5001),
    Member("slow_boosting", _boosted(5, 3000, 0.01, min_child_weight=2), "high"),
    _LARGE_NETWORK,
    _WIDE_NETWORK,
)

PORTFOLIO: dict[TaskName, tuple[Member, ...]] = {
    "regression": (
        Member("ridge", _entry("ridge", grid=_PENALTIES)),
        Member("power_lasso", _entry("lasso", _POWERS, {"alpha": [0.001, 0.01, 0.05]})),
        Member("rough_mixing_process", _process(_RATIOS, 0.5, mixing=0.15), most_rows=_SMALL),
        Member("rough_power_process", _process(_POWERS, 0.5, mixing=0.15), most_rows=_SMALL),
        Member("log_process", _process(_LOGS, 1.5), "normal", most_rows=_SMALL),
        Member("mixing_process", _process(_LOG_FEATURES, 1.5, mixing=0.15), "normal", most_rows=_SMALL),
        Member("smooth_power_process", _process(_POWERS, 2.5, mixing=0.3, steps=40), "normal", 0, _SMALL),
        Member("power_trees", _trend_trees(_POWERS), most_rows=_SMALL),
        Member("paired_trees", _trend_trees(_LOG_FEATURES, **_PAIRED), "normal", most_rows=_SMALL),
        Member("paired_power_trees", _trend_trees(_POWERS, **_PAIRED), "normal", most_rows=_SMALL),
        Member("random_forest", _FOREST, "normal", 5001, 20_000),
        *_SHARED,
        Member("log_boosting", _boosted(4, 900, scales={"target": _SKEWED}), "normal", least_rows=5001),
        Member("network", _network("elu", [64, 64, 64], 300), "normal", most_rows=_SMALL),
        Member("log_network", _SMOOTH_NETWORK | {"normalizations": _LOGS | _CLIPPED}, "normal", 0, _SMALL),
        Member("dropout_network", _network("relu", [128, 128], 150, dropout=0.15), "high", most_rows=_SMALL),
        Member("bayesian_net", _entry("bayesian_net", _LOG_FEATURES), most_rows=400),
        Member("power_bayesian_net", _entry("bayesian_net", _POWERS, hidden=[3]), "normal", most_rows=400),
    ),
    "classification": (
        Member(
            "logistic", _entry("linear", _LOG_FEATURES, {"C": [0.1, 1.0, 10.0]}, solver="newton-cholesky")
        ),
        Member("svm", _SVM, most_rows=3000),
        Member("rough_mixing_process", _process(_RATIOS, 0.5, "Classifier", mixing=0.15), most_rows=_SMALL),
        Member("rough_process", _process(_LOG_FEATURES, 0.5, "Classifier"), "normal", most_rows=_SMALL),
        Member(
            "paired_trees",
            _trend_trees(_LOG_FEATURES, "Classifier", n_estimators=200, **_PAIRED),
            "normal",
            most_rows=_SMALL,
        ),
        Member("random_forest", _FOREST, "normal", most_rows=20_000),
        *_SHARED,
        Member("network", _network("relu", [64, 64], 60, weight_decay=3e-3), "normal", most_rows=_SMALL),
    ),
    "curve": (
        Member("ridge", _entry("ridge", _RATIOS, _PENALTIES)),
        Member("rough_mixing_process", _process(_RATIOS, 0.5, mixing=0.15), most_rows=_SMALL),
        *_by_peak("peak_process", _process(_LOG_FEATURES, 1.5), "fast"),
        Member("component_trees", _trend_trees(_RATIOS) | {"basis": {"components": 4}}, most_rows=_SMALL),
        Member("component_boosting", _boosted(6, 450) | {"basis": {"components": 4}}, least_rows=5001),
        *_by_peak("peak_rough_mixing_process", _process(_RATIOS, 0.5, mixing=0.15), "normal"),
        *_by_peak("peak_network", _SMOOTH_NETWORK, "normal"),
        _LARGE_NETWORK,
        _WIDE_NETWORK,
    ),
}

_LOSSES: dict[TaskName, tuple[str, dict[str, str]]] = {
    "regression": (
        "huber",
        {"mae": "absolute", "max_error": "squared"} | dict.fromkeys(("mape", "a20", "ratio_cov"), "relative"),
    ),
    "curve": ("relative", {"rmse": "absolute", "rmse_measured": "absolute", "mse": "huber"}),
    "classification": ("log", {"balanced_accuracy": "balanced", "recall": "balanced"}),
}
"""For each task, the usual loss, and the metrics that have another."""


def portfolio(effort: str, task: TaskName, rows: int | None = None) -> list[Member]:
    """The members for a table of this many rows or, without `rows`, for tables of every size."""
    return [
        member
        for member in PORTFOLIO[task]
        if EFFORTS.index(member.effort) <= EFFORTS.index(effort)
        and (rows is None or member.least_rows <= rows <= member.most_rows)
    ]


def blend_loss(task: TaskName, metric: str, positive: Any = None) -> str:
    """What the blend minimises for a study that chooses by this metric."""
    usual, others = _LOSSES[task]
    # The recall of one class is best if every row gets that class, so there is nothing to follow.
    return usual if metric == "recall" and positive is not None else others.get(metric, usual)
