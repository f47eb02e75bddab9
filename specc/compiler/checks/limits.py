"""Refusing a study that could never finish, by arithmetic alone: no candidate is listed."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from specc.catalogue.analyses import LEARNING_CURVE_SIZES
from specc.catalogue.fit_counts import (
    StageSize,
    after_search,
    candidates_by_stage,
    on_folds,
    on_folds_and_all_rows,
    seeds_of_fold_winners,
)
from specc.catalogue.kinds import MOST_GIGABYTES, MOST_HOURS, kind_named
from specc.compiler.resolved import ResolvedCombiner, ResolvedModel, ResolvedStudy, ResolvedTarget
from specc.spec.problems import KeyPath, Problem
from specc.spec.search import Layouts, Log, Range, Stage, Uniform
from specc.spec.study import TestColumn, TestFolds, TestShare

MOST_FITS = 10_000_000
_Steps = dict[Hashable, tuple[KeyPath, int]]
"""Steps of training, by what identifies each: the place that asks for it, and its most fits."""


def limit_problems(studies: Sequence[ResolvedStudy], frame: pl.DataFrame | None = None) -> list[Problem]:
    """For all targets together. Until the table is read, a column counts as having one value."""
    study = studies[0]
    test, folds = study.split.test, study.split.folds
    splits = test.folds * test.repeats if isinstance(test, TestFolds) else 1
    if isinstance(test, TestColumn):
        splits = _distinct(frame, test.column)
    elif isinstance(test, TestShare):
        splits = test.repeats
    # For external tables and designs, models are trained once more, on all rows.
    splits += bool(study.external or study.designs)
    by_place: Counter[KeyPath] = Counter()
    for one in studies:
        by_place += _FitsPerSplit(one.target, frame).by_place(folds)
    fits = by_place.total()
    if fits * splits <= MOST_FITS:
        return []
    # The split is to blame if it multiplies the fits by more than the models do.
    place = by_place.most_common(1)[0][0] if fits // folds > folds * splits else ("split",)
    message = (
        f"{_shown(fits)} fits in each split x {_shown(splits)} splits is over the limit of "
        f"{MOST_FITS:,} fits. Use fewer; `random` with `draws` samples a large grid."
    )
    return [Problem(place, message)]


@dataclass(frozen=True)
class _FitsPerSplit:
    """The most fits that a study takes in one split, by the formulas that its estimators state to `plan`."""

    target: ResolvedTarget
    frame: pl.DataFrame | None

    def by_place(self, folds: int) -> Counter[KeyPath]:
        target, models = self.target, [model.name for model in self.target.models]
        untuned = [model.untuned_name for model in target.models if model.untuned_name]
        counts = self._of_named([*target.variants, *untuned], folds)
        if (options := target.analyses.get("optimism")) is not None:
            trained = target.with_members(options.get("models", models))
            counts["analyses", "optimism"] = self._of_named(trained, folds).total()
        if (options := target.analyses.get("learning_curve")) is not None:
            sizes = options.get("sizes", LEARNING_CURVE_SIZES)
            points = sizes if isinstance(sizes, int) else len(sizes)
            counts["analyses", "learning_curve"] = on_folds(
                points * len(options.get("models", models)), folds
            )
        if any(
            target.task.metrics[name].needs_interval for name in target.metrics if name in target.task.metrics
        ):
            # For intervals, the winners of searches and the seeds of networks are fitted on each fold again.
            seeds = sum(one.seeds for model in target.models for one in model.members or [model])
            seeds += sum(one.entry.count for one in target.combiners if one.entry.kind == "restarts")
            counts[("metrics",)] = on_folds(seeds + len(untuned), folds)
        return counts

    def _of_named(self, names: Collection[str], folds: int) -> Counter[KeyPath]:
        """To train these models and combiners. Steps that they share count once."""
        steps: _Steps = {}
        for model in self.target.models:
            for name in (model.name, model.untuned_name):
                if name and name in names:
                    steps[name] = model.path("search"), self._of_model(name, folds)
        for combiner in self.target.combiners:
            if combiner.name in names:
                steps |= self._of_combiner(combiner, folds)
        counts: Counter[KeyPath] = Counter()
        for place, fits in steps.values():
            counts[place] += fits
        return counts

    def _of_model(self, name: str, folds: int) -> int:
        model = self.target.variants.get(name)
        corrected = model.corrected if isinstance(model, ResolvedModel) else None
        return self._of_own(name, folds) * (1 + self._within_a_fit(corrected, folds))

    def _within_a_fit(self, corrected: str | None, folds: int) -> int:
        """A corrected model is fitted anew within each fit. If it makes choices, that takes folds too."""
        model = self.target.variants.get(corrected or "")
        if model is None:
            return 0
        if isinstance(model, ResolvedModel) and not (model.stages or model.members):
            fixed = model.entry.formula and not model.entry.constants
            return 0 if fixed else 1 + self._within_a_fit(model.corrected, folds)
        members = self.target.with_members(model.members) if isinstance(model, ResolvedCombiner) else []
        return self._of_named([model.name, *members], folds).total()

    def _of_own(self, name: str, folds: int) -> int:
        model = self.target.variants.get(name)
        if not isinstance(model, ResolvedModel):  # A model without its search is no variant.
            return on_folds_and_all_rows(1, folds)
        if model.members:
            return sum(self._of_single(one, folds) for one in model.members) + on_folds_and_all_rows(1, folds)
        return self._of_single(model, folds) if model.entry.validated else 1

    def _of_single(self, model: ResolvedModel, folds: int) -> int:
        seeds = on_folds_and_all_rows(model.seeds, folds)
        if not model.stages:
            return seeds
        search = on_folds(sum(candidates_by_stage(map(_size, model.stages))), folds)
        # Only the class can tell whether a classifier needs calibration, so any is taken to.
        search += after_search(folds, calibrated=self.target.task.has_classes)
        return search + seeds + seeds_of_fold_winners(model.seeds, folds) if model.seeds > 1 else search

    def _of_combiner(self, combiner: ResolvedCombiner, folds: int) -> _Steps:
        """Without the training of its members."""
        entry, members = combiner.entry, tuple(combiner.members)
        if entry.kind == "restarts":
            fits, model = on_folds_and_all_rows(entry.count, folds), self.target.variants[members[0]]
            if isinstance(model, ResolvedModel) and model.stages:
                fits += seeds_of_fold_winners(entry.count, folds)
            return {(members, entry.count): (combiner.path("count"), fits)}
        if entry.kind == "per_class":
            questions = max(len(self.target.classes), 1) * _distinct(self.frame, entry.within)
            fits = questions * sum(self._of_model(member, folds) for member in members)
            place = combiner.path("within" if entry.within else "of")
            return {(members, entry.within, entry.rows_per_class): (place, fits)}
        if entry.kind != "stacking":
            return {}
        steps: _Steps = {combiner.name: (combiner.path("of"), on_folds_and_all_rows(1, folds))}
        if entry.folds and entry.folds != folds:
            for member in members:
                steps[member, entry.folds] = combiner.path("folds"), self._on_other_folds(member, entry.folds)
        return steps

    def _on_other_folds(self, member: str, folds: int) -> int:
        """A stack with folds of its own fits each tuned member on them, and a combiner with all its parts."""
        variants = self.target.variants
        if not variants[member].members:
            return on_folds(1, folds)
        fits = 0
        for name in self.target.with_members([member]):
            if isinstance(part := variants[name], ResolvedCombiner):
                fits += sum(count for _, count in self._of_combiner(part, folds).values())
            else:
                fits += on_folds_and_all_rows(1 + sum(one.seeds for one in part.members), folds)
        return fits


def size_problems(model: ResolvedModel, rows: int, columns: int) -> Iterator[Problem]:
    peak = model.entry.basis.peak if model.entry.basis else None
    for kind in map(kind_named, filter(None, (model.entry.kind, peak))):
        if kind.demand is None:
            continue
        hours, gigabytes = kind.demand.seconds(rows, columns) / 3600, kind.demand.bytes(rows, columns) / 1e9
        if hours > MOST_HOURS or gigabytes > MOST_GIGABYTES:
            memory = f" and {gigabytes:,.0f} GB" if gigabytes >= 1 else ""
            yield Problem(
                model.path("kind"),
                f"`{kind.name}` cannot serve {rows:,} rows of {columns:,} features: "
                f"one fit would take roughly {hours:,.1f} hours{memory}. Use {kind.demand.instead}.",
            )


def _shown(count: int) -> str:
    return f"{count:,}" if count < 10**18 else "Over 10^18"


def _distinct(frame: pl.DataFrame | None, column: str | None) -> int:
    return 1 if frame is None or column is None else frame.get_column(column).n_unique()


def _size(stage: Stage) -> StageSize:
    counts = {key: _value_count(values) for key, values in stage.space.items()}
    return StageSize(counts, None if stage.grid else stage.draws, stage.keep)


def _value_count(values: object) -> float | None:
    if isinstance(values, Range):
        return values.range[1] - values.range[0] + 1
    if isinstance(values, Layouts):
        return sum(len(values.units) ** depth for depth in values.layers)
    if isinstance(values, Uniform | Log):
        return math.inf
    return len(values) if isinstance(values, list) else None
