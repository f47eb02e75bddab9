"""What a run of a study would do: its rows, its splits, and a count of the fits that its models need."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import astuple, dataclass, replace
from time import perf_counter
from typing import Any, Self

import numpy as np
import polars as pl

from specc.estimators.fold_needs import fold_needs
from specc.estimators.prepared import Prepared
from specc.estimators.training import Need, Undecided, needs_of
from specc.fitting.cache import ScratchCache
from specc.fitting.fingerprint import fingerprint
from specc.fitting.fit import Fit
from specc.fitting.jobs import plan_jobs
from specc.fitting.pool import Pool
from specc.fitting.rows import Rows
from specc.fitting.session import Session
from specc.notes import Note
from specc.prediction.predictions import why_no_interval
from specc.program.definition import AnyDefinition
from specc.program.shared_rows import by_scope
from specc.provenance.environment import fits_folder
from specc.study.design_setup import possible_models
from specc.study.equations import Equations
from specc.study.external import external_needs, final_needs
from specc.study.intervals import interval_needs
from specc.study.setup import Setup, roles_of, set_up_targets


@dataclass(frozen=True)
class FitCount:
    """From `least` to `most` fits are to be done. `cached` others are certain to be found in the cache."""

    least: int = 0
    most: int = 0
    cached: int = 0
    seconds: float = 0.0
    """A rough time for `most` fits on one core."""

    def __add__(self, other: Self) -> "FitCount":
        return FitCount(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True, eq=False)
class StudyPlan:
    study: str
    attrition: pl.DataFrame
    splits: pl.DataFrame
    """The rows in each split's training and test parts, and its number of validation folds."""
    models: Mapping[str, FitCount]
    """A fit that models share counts under the first. Names in brackets stand for other fits."""
    notes: list[Note]
    target: str | None = None
    """Whose plan it is, in a study with several targets."""


class Planner:
    """Plans studies in their running order, since each leaves its fits in the cache for the next."""

    def __init__(self) -> None:
        self._cache = ScratchCache(fits_folder())
        self._earlier_targets: set[str] = set()

    def plan(
        self, study: AnyDefinition, models: Mapping[str, Any], *, fresh: bool, due: bool
    ) -> list[StudyPlan]:
        """A plan for each of the study's targets. What they all share is given with the first."""
        started = perf_counter()
        # A cascade's predictions are a column of the table, so its model has to be fitted.
        with Session(Pool(1), self._cache, fresh) as session:
            setups = set_up_targets(study, models)
        seconds = perf_counter() - started
        counts: list[dict[str, FitCount]] = [{} for _ in setups]
        if due:
            if session.fits:
                done = session.fits - session.fits_cached
                counts[0]["(cascade)"] = FitCount(done, done, session.fits_cached, seconds if done else 0.0)
            counter = _FitCounter(None if fresh else self._cache, session.keys, self._earlier_targets)
            for own, (setup, its_models) in zip(counts, setups, strict=True):
                own |= _counts_by_model(setup, its_models, counter)
            self._earlier_targets |= counter.targets
        notes = by_scope({setup.study.target: setup.notes for setup, _ in setups})
        plans: list[StudyPlan] = []
        for own, (setup, _) in zip(counts, setups, strict=True):
            target = setup.study.target
            its_notes = [note for scope, note in notes if scope == target or (scope is None and not plans)]
            named = target if setup.study.targets else None
            plans.append(StudyPlan(study.name, setup.table.attrition, _sizes(setup), own, its_notes, named))
        return plans


def _sizes(setup: Setup) -> pl.DataFrame:
    sizes = [(split.number, len(split.train), len(split.test), len(split.folds)) for split in setup.splits]
    return pl.DataFrame(sizes, schema=["split", "train", "test", "folds"], orient="row")


def _counts_by_model(setup: Setup, models: Mapping[str, Any], counter: "_FitCounter") -> dict[str, FitCount]:
    counts: dict[str, FitCount] = defaultdict(FitCount)
    study, roles = setup.study, roles_of(models)
    for split in setup.splits:
        rows = setup.training_rows(split.train)
        needs = {name: list(needs_of(model, rows, study.validation)) for name, model in models.items()}
        for name, model in models.items():
            needs[name] += interval_needs(study, model, rows)
        for analysis in study.analyses:
            for name, model in models.items():
                needs[name] += analysis.model_needs(setup, name, roles[name], model, rows)
        for name, count in zip(models, counter.count(list(needs.values())), strict=True):
            counts[name] += count
    if others := [need for analysis in study.analyses for need in analysis.study_needs(setup, models)]:
        (counts["(analyses)"],) = counter.count([others])
    if on_all_rows := external_needs(setup, models):
        (counts["(external)"],) = counter.count([on_all_rows])
    elif written := list(Equations().study_needs(setup, models)):
        (counts["(equations)"],) = counter.count([written])
    if study.designs:
        counts["(designs)"] = _design_count(setup, models, counter)
    return counts


def _design_count(setup: Setup, models: Mapping[str, Any], counter: "_FitCounter") -> FitCount:
    """Designs need each of their models on all rows and, for its intervals, on the folds of all rows."""
    study, rows = setup.study, setup.rows

    def needs(name: str) -> list[Need]:
        own = [] if setup.external.tables else final_needs(setup, [models[name]])
        is_number = not (study.task.has_classes or study.task.has_curves)
        if not is_number or why_no_interval(models[name], rows, study.validation, study.level):
            return own
        return own + fold_needs(models[name], rows, study.validation)

    choices = [list(possible_models(design, study.target, models)) for design in study.designs.values()]
    named = dict.fromkeys(names[0] for names in choices if len(names) == 1)
    (count,) = counter.count([[need for name in named for need in needs(name)]])
    # All questions that name no model get the same one, and the results decide which.
    others = [name for name in max(choices, key=len) if name not in named]
    return count + counter.most_of_any([needs(name) for name in others])


class _FitCounter:
    """Counts one run's fits. `cache` is None if the run ignores it, and `counted` holds keys to pass over.

    A fit that depends on no result has a key, and is looked up. A fit such as a search's final one has no
    key yet. It counts toward the most, but may turn out to be cached or to equal another fit of the run.
    So for the least, fits are put in buckets by all that no result decides: two in different buckets are
    surely different, and each bucket needs at least as many fits as any one call asks of it.
    """

    def __init__(self, cache: ScratchCache | None, counted: Iterable[str], earlier_targets: set[str]) -> None:
        self._cache, self._counted = cache, set(counted)
        self._cold = cache is None or cache.is_empty()
        self._earlier_targets = set() if cache is None else earlier_targets
        self.targets: set[str] = set()
        """The digest of each fit's target. A later study's fit on the same target may be a cached one."""
        self._undecided_params: set[str] = set()
        self._keyed: Counter[Hashable] = Counter()
        self._least: Counter[Hashable] = Counter()
        """For each bucket, the fits to do that have keys, and the fewest fits that it comes to in all."""

    def count(self, lists: Sequence[Sequence[Need]]) -> list[FitCount]:
        """A count for each list. What they share, or share with earlier calls, counts under the first."""
        # Buckets must not change from call to call. They do not, since every split has the same models.
        for estimator in {fit.estimator for needs in lists for need in needs for fit in _undecided(need)}:
            self._undecided_params |= {part for name in estimator.params for part in _reached_by(name)}
        seen: set[Need] = set()
        counts = []
        for needs in lists:
            new = [need for need in dict.fromkeys(needs) if need not in seen]
            seen.update(new)
            counts.append(sum(map(self._count_need, new), FitCount()))
        return counts

    def most_of_any(self, lists: Sequence[Sequence[Need]]) -> FitCount:
        """For lists of which at most one will be asked for. Later calls know of none of them."""
        counts = []
        for needs in lists:
            trial = copy(self)
            vars(trial).update(
                {key: copy(one) for key, one in vars(self).items() if isinstance(one, set | dict)}
            )
            counts += trial.count([needs])
            self.targets |= trial.targets
        most, seconds = (max((getattr(one, key) for one in counts), default=0) for key in ("most", "seconds"))
        return FitCount(most=most, seconds=seconds)

    def _count_need(self, need: Need) -> FitCount:
        undecided = [replace(fit, estimator=fit.estimator.estimator) for fit in _undecided(need)]
        _, jobs = plan_jobs(undecided or need.fits)
        fits = {key: fit for job in jobs for key, fit in job.fits.items()}
        seconds = {key: job.seconds / len(job.fits) for job in jobs for key in job.fits}
        self.targets.update(_target_digest(fit.rows) for fit in fits.values())
        if undecided:
            buckets = self._buckets(fits.values()) if need.certain and self._cold else Counter()
            mean_seconds = sum(seconds.values()) / len(seconds)
            return FitCount(self._raise_least(buckets), need.most, 0, need.most * mean_seconds)
        new = [key for key in fits if key not in self._counted]
        self._counted.update(new)
        to_do = [key for key in new if self._cache is None or self._cache.get(key) is None]
        count = FitCount(most=len(to_do), seconds=sum(seconds[key] for key in to_do))
        if not need.certain:
            return count
        buckets = self._buckets(fits[key] for key in to_do)
        self._keyed.update(buckets)
        least = self._raise_least({bucket: self._keyed[bucket] for bucket in buckets})
        return replace(count, least=least, cached=len(new) - len(to_do))

    def _buckets(self, fits: Iterable[Fit]) -> Counter[Hashable]:
        """How many of these fits each bucket holds, apart from those that an earlier study may have done."""
        buckets: Counter[Hashable] = Counter()
        settings: dict[int, str] = {}
        for fit in fits:
            if id(fit.estimator) not in settings:
                settings[id(fit.estimator)] = fingerprint(self._fixed_settings(fit.estimator))
            # The inputs are left out, since those of a stack's meta-model are results.
            if (target := _target_digest(fit.rows)) not in self._earlier_targets:
                buckets[settings[id(fit.estimator)], target, len(fit.held or ())] += 1
        return buckets

    def _fixed_settings(self, estimator: Any) -> list[Any]:
        params = estimator.get_params(deep=False)
        fixed = {name: value for name, value in params.items() if name not in self._undecided_params}
        if isinstance(estimator, Prepared):
            fixed["estimator"] = self._fixed_settings(estimator.estimator)
        return [type(estimator), fixed]

    def _raise_least(self, buckets: Mapping[Hashable, int]) -> int:
        """Notes that each bucket holds at least so many fits, and returns the rise of the total."""
        rises = {bucket: max(0, least - self._least[bucket]) for bucket, least in buckets.items()}
        self._least.update(rises)
        return sum(rises.values())


def _undecided(need: Need) -> list[Fit]:
    return [fit for fit in need.fits if isinstance(fit.estimator, Undecided)]


def _reached_by(name: str) -> list[str]:
    """The parameters that a searched name may change. One with a dot may reach into the steps."""
    first, dot, _ = name.replace("__", ".").partition(".")
    return [first, "steps"] if dot else [first]


def _target_digest(rows: Rows) -> str:
    return rows.once("target digest", lambda: Rows(np.empty((len(rows), 0)), rows.y).digest)
