"""Training every model on one split, and keeping only what is stored or noted of each."""

import inspect
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from specc.catalogue.kinds import COMBINERS, KINDS
from specc.catalogue.names import SELECTED, Role, untuned_parents
from specc.errors import RunError
from specc.estimators.prepared import Prepared
from specc.estimators.protocols import details_of
from specc.estimators.search.search import Search
from specc.estimators.threshold import Threshold, without_threshold
from specc.estimators.training import FitError, TrainedModel, Trial, columns_read, outputs_of, train
from specc.fitting.fit import History
from specc.fitting.session import Session
from specc.fitting.threads import side_by_side
from specc.notes import Note
from specc.scoring.contests import CandidateScores
from specc.scoring.metrics import Metric
from specc.scoring.predictions import PredictedRows
from specc.splits.holdouts import SplitRows
from specc.study.analyses.analysis import AnalysedModel, Findings
from specc.study.fit_warnings import in_spec_terms
from specc.study.intervals import with_interval
from specc.study.ranking import Ranking
from specc.study.search_edges import adaptive_ranges, edges
from specc.study.setup import Setup, roles_of
from specc.warehouse.formats import in_json_types

# Where kinds share a class, the first stands for it.
_KIND_OF_PATH = {
    path: kind.name for kind in reversed(KINDS.values()) for path in (kind.regressor, kind.classifier) if path
} | {combiner.estimator: name for name, combiner in COMBINERS.items()}
# A class is known by its package and name, since its own module may be a private one.
_KIND_OF_CLASS = {(path.split(".")[0], path.split(".")[-1]): kind for path, kind in _KIND_OF_PATH.items()}
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_PLAIN = (int, float, str, list, tuple, type(None))


class ModelDescription(NamedTuple):
    """The columns of the table `models` that describe a fitted model. `params` and `details` are JSON."""

    kind: str
    params: str
    features: list[str] | None
    details: str


@dataclass(frozen=True, eq=False)
class ModelResult:
    """One model in one split."""

    model: str
    split: SplitRows
    description: ModelDescription
    seconds: float
    parts: Mapping[str, Sequence[PredictedRows]]
    """`train` and `test` have one item each, and `validation`, if it is there, one per fold."""
    role: Role
    parent: str | None = None
    trials: Sequence[Trial] = ()
    warnings: Sequence[str] = ()
    history: History = field(default_factory=dict)
    findings: Sequence[Findings] = ()
    """One for each of the study's analyses, or none if it was not analysed."""
    threshold_goal: str | None = None
    ranges: Mapping[str, Any] = field(default_factory=dict)
    """The distributions that the last stage of its search closed in on."""
    no_interval: str | None = None
    """Why its test rows lack the prediction intervals that the study's metrics need."""

    @property
    def key(self) -> dict[str, Any]:
        """The columns that mark this result's rows in a table."""
        return {"model": self.model, "split": self.split.number}

    @property
    def ranked(self) -> bool:
        return self.role in ("model", "combiner") and "validation" in self.parts

    def positions(self, part: str) -> np.ndarray:
        """Where the rows of a part lie in the table, fold after fold."""
        return np.concatenate(self.split.folds) if part == "validation" else getattr(self.split, part)


def by_model(results: Sequence[ModelResult]) -> dict[str, list[ModelResult]]:
    grouped: dict[str, list[ModelResult]] = {}
    for result in results:
        grouped.setdefault(result.model, []).append(result)
    return grouped


def train_split(
    setup: Setup, models: Mapping[str, Any], session: Session, split: SplitRows
) -> list[ModelResult]:
    rows, test = setup.training_rows(split.train), setup.rows.take(split.test)
    roles, parents = roles_of(models), untuned_parents(models)

    def result_of(name: str, trained: TrainedModel, role: Role, parent: str | None) -> ModelResult:
        parts = {"train": [PredictedRows(rows.y, outputs_of(trained.model, rows))]}
        if trained.held_out:
            folds = zip(split.folds, trained.held_out, strict=True)
            parts["validation"] = [PredictedRows(setup.rows.y[at], predictions) for at, predictions in folds]
        parts["test"] = [PredictedRows(test.y, outputs_of(trained.model, test))]
        result = ModelResult(name, split, describe(trained.model), trained.seconds, parts, role, parent)
        return replace(result, trials=trained.trials, warnings=trained.warnings, history=trained.history)

    def train_and_analyse(name: str) -> list[ModelResult]:
        try:
            trained = train(models[name], rows, setup.study.validation)
            seeds = [result_of(name + suffix, seed, "seed", name) for suffix, seed in trained.parts.items()]
            result = result_of(name, trained, roles[name], parents.get(name))
            (tested,) = result.parts["test"]
            bounded, no_interval = with_interval(setup.study, models[name], rows, test.X, tested.predictions)
            parts = {**result.parts, "test": [PredictedRows(tested.actual, bounded)]}
            result = replace(result, parts=parts, no_interval=no_interval)
            model = AnalysedModel(name, roles[name], trained, split, rows)
            findings = side_by_side(lambda analysis: analysis.of_model(setup, model), setup.study.analyses)
            goal = trained.model.cutoff_rule().goal if isinstance(trained.model, Threshold) else None
            ranges = adaptive_ranges(without_threshold(models[name]))
            return [replace(result, findings=findings, threshold_goal=goal, ranges=ranges), *seeds]
        except FitError as error:
            cause = str(error).rstrip(".")
            whose = f" of `{setup.study.target}`" if setup.study.targets else ""
            failure = RunError(
                f"The model `{name}`{whose}, in split {split.number}: {cause}. Finished fits stay cached."
            )
            session.stop(failure)
            raise failure from error

    results = list(chain.from_iterable(side_by_side(train_and_analyse, models)))
    ranked = [result for result in results if result.ranked]
    return [*results, _selected(ranked, setup.study.point_metrics)] if len(ranked) > 1 else results


def _selected(results: Sequence[ModelResult], metrics: Sequence[Metric]) -> ModelResult:
    """The best by validation. Each of its folds is predicted by the model that is best on the others."""
    places = {result.model: at for at, result in enumerate(results)}
    actual = [fold.actual for fold in results[0].parts["validation"]]
    predictions = [[fold.predictions for fold in result.parts["validation"]] for result in results]
    scores = {metric.name: CandidateScores(metric, actual, predictions) for metric in metrics}

    def ranking(without: int | None) -> Ranking:
        return Ranking(list(places), metrics, lambda name, by: scores[by.name].score(places[name], without))

    overall = ranking(None)
    winner = results[places[overall.order[0]]]
    validation = [results[places[ranking(k).order[0]]].parts["validation"][k] for k in range(len(actual))]
    parts = {**winner.parts, "validation": validation}
    details = {"model": winner.model}
    if (decider := overall.decided_by) and decider is not metrics[0]:
        details["tie_broken_by"] = decider.name
    description = winner.description._replace(kind=SELECTED, details=as_json(details))
    seconds = sum(result.seconds for result in results)
    result = ModelResult(SELECTED, winner.split, description, seconds, parts, "selected")
    return replace(result, no_interval=winner.no_interval)


def describe(model: Any) -> ModelDescription:
    """From the fitted object, not the spec, so that it is true of edited code too."""
    if isinstance(model, Threshold):
        inner_description = describe(model.model_)
        details = json.loads(inner_description.details) | {"threshold": model.threshold_}
        return inner_description._replace(details=as_json(details))
    if isinstance(model, Search):
        return describe(model.best_estimator_)
    inner = model
    if isinstance(model, Prepared):
        # What was fitted may be a stand-in, as for one class alone, or a model for each point of a curve.
        inner = model.estimator_ if type(model.estimator_) is type(model.estimator) else model.estimator
    params = inner.get_params(deep=False)
    params = {key: value for key, value in params.items() if key not in ("members", "validation")}
    features = columns_read([model])
    if isinstance(model, Prepared):
        features = model.encoder_.features
        params |= model.stated_params()
        if model.class_weight is not None:
            params["class_weight"] = model.class_weight
        if model.basis:
            params["basis"] = model.basis
    kind = _kind_of(inner)
    if kind == "linear" and params.get("l1_ratio"):
        kind = "lasso" if params["l1_ratio"] == 1 else "elastic_net"
    return ModelDescription(kind, as_json(params), features, as_json(details_of(model)))


def _kind_of(model: Any) -> str:
    module, name = type(model).__module__, type(model).__name__
    return _KIND_OF_CLASS.get((module.split(".")[0], name), f"{module}.{name}")


def as_json(value: Any) -> str:
    return json.dumps(in_json_types(value, _for_json), ensure_ascii=False, allow_nan=False)


def _for_json(value: Any) -> Any:
    """A model is written as in a spec. No memory address shows, since it would differ from run to run."""
    if isinstance(value, np.ndarray | np.generic):
        return in_json_types(value.tolist(), _for_json)
    if isinstance(value, float) or hasattr(value, "__name__"):
        return getattr(value, "__name__", None)
    if isinstance(value, set | frozenset):
        return sorted(in_json_types(list(value), _for_json), key=str)
    if hasattr(value, "get_params") and (hasattr(value, "fit") or hasattr(value, "fit_resample")):
        return {"kind": _kind_of(value), "params": in_json_types(_changed_params(value), _for_json)}
    if type(value).__repr__ is object.__repr__:
        # Attributes that are objects are left out, since they may lead back to this one.
        public = {name: one for name, one in getattr(value, "__dict__", {}).items() if name[0] != "_"}
        shown = (f"{name}={one!r}" for name, one in public.items() if isinstance(one, _PLAIN))
        return _ADDRESS.sub("", f"{type(value).__name__}({', '.join(shown)})")
    return _ADDRESS.sub("", repr(value))


def _changed_params(model: Any) -> dict[str, Any]:
    """Those that differ from the constructor's defaults. XGBoost's have none there, and are None."""
    defaults = {name: one.default for name, one in inspect.signature(type(model)).parameters.items()}
    params = model.get_params(deep=False).items()
    return {name: value for name, value in params if repr(value) != repr(defaults.get(name))}


def fit_notes(results: Sequence[ModelResult], metric: Metric) -> list[Note]:
    """A model gets each note once, however many splits gave cause. A seed's warnings are its parent's."""
    notes: dict[tuple[str, str], str] = {}
    warned: dict[tuple[str, str], list[str]] = {}
    kinds = {result.model: result.description.kind for result in results}
    for result in results:
        owner = result.parent if result.role == "seed" and result.parent else result.model
        warned.setdefault((owner, kinds[owner]), []).extend(result.warnings)
        for error in (error for trial in result.trials for error in trial.errors if error):
            if ("failed_trial", result.model) not in notes:
                cause = in_spec_terms([error], result.description.kind)[0]
                failed = f"Some candidates of `{result.model}` failed and could not win"
                notes["failed_trial", result.model] = f"{failed}; see `trials`. One: {cause}"
    for model, splits in by_model(results).items():
        found = Counter(edge for result in splits for edge in edges(result.trials, result.ranges, metric))
        for (key, side), count in found.items():
            if count > len(splits) / 2:
                message = (
                    f"The best `{key}` of `{model}` is at the {side} end of the values searched, "
                    f"and still gaining. Give `search` {side}er values."
                )
                notes.setdefault(("search_edge", model), message)
    warnings = [
        Note("fit_warning", model, f"Fitting `{model}` warned: {text}")
        for (model, kind), own in warned.items()
        for text in in_spec_terms(own, kind)
    ]
    return [*warnings, *(Note(*key, message) for key, message in notes.items())]
