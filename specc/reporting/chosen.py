"""What was chosen in each stored fit: settings, features, variants, seeds, weights and members."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from specc.compiler.resolved import ResolvedModel
from specc.prose import listed
from specc.reporting.facts import Facts
from specc.reporting.model_phrases import only_values, settings_phrases, tuned_keys, value_phrase
from specc.reporting.settings import Rows, by_entry, member_name, stored_setting, trained
from specc.tasks import Task

MOST_SPLITS = 10
"""With more, a reader gets a summary of the splits, and only the `.csv` has each."""
KEPT = "features kept"

Split = int | None
"""None for the fit on all rows."""


class StoredFit(NamedTuple):
    params: dict[str, Any]
    details: dict[str, Any]
    features: list[str]


@dataclass(frozen=True)
class Choices:
    facts: Facts

    @cached_property
    def fits(self) -> dict[str, dict[Split, StoredFit]]:
        found: dict[str, dict[Split, StoredFit]] = {}
        table = self.facts.table("models").filter(pl.col("role").is_in(["model", "combiner"]))
        columns = table.sort("split", nulls_last=True)["model", "split", "params", "details", "features"]
        for model, split, params, details, features in columns.rows():
            fit = StoredFit(json.loads(params or "{}"), json.loads(details or "{}"), features or [])
            found.setdefault(model, {})[split] = fit
        return found

    @cached_property
    def _winners(self) -> dict[tuple[str, Split], dict[str, Any]]:
        chosen = self.facts.table("trials").filter(chosen=True)["model", "split", "params"].unique()
        return {(model, split): json.loads(params) for model, split, params in chosen.rows()}

    def tuned(self, model: ResolvedModel) -> dict[Split, dict[str, Any]]:
        """The settings that its search chose. If its own fits are not stored, a combiner's may have them."""
        found = {}
        for split, fit in self.fits.get(model.name, {}).items():
            stored = {key: value for key in tuned_keys(model) for value in stored_setting(fit.params, key)}
            found[split] = stored | self._winners.get((model.name, split), {})
        for combiner in self.facts.with_role("combiner"):
            for split, fit in self.fits[combiner].items():
                if model.name in fit.details.get("tuned", {}):
                    found.setdefault(split, fit.details["tuned"][model.name])
        fixed = only_values(model)
        return {split: {key: own[key] for key in own if key not in fixed} for split, own in found.items()}

    @cached_property
    def rows(self) -> Rows:
        """A row for each model and setting, and a column for each fit."""
        cells: dict[tuple[str, str], dict[Split, Any]] = {}
        for model, setting, split, value in self._choices():
            # An empty cell is a fit that is not stored, so a chosen `none` is spelled out.
            cells.setdefault((model, setting), {})[split] = "none" if value is None else value
        kept = {key: own for key, own in cells.items() if key[1] == KEPT}
        if len(kept) > 1 and all(own == next(iter(kept.values())) for own in kept.values()):
            cells = {key: own for key, own in cells.items() if key not in kept}
            cells[", ".join(model for model, _ in kept), KEPT] = next(iter(kept.values()))
        splits: list[Split] = sorted(self.facts.splits["split"].unique())
        names = {split: f"split {split}" if splits[1:] else "value" for split in splits} | {
            None: "on all rows"
        }
        return [
            {"model": model, "setting": setting} | {name: own.get(split) for split, name in names.items()}
            for (model, setting), own in cells.items()
        ]

    def _choices(self) -> Iterator[tuple[str, str, Split, Any]]:
        facts = self.facts
        for name, own in by_entry(trained(facts)).items():
            for split, best in self._best([one.name for one in own]) if own[1:] else ():
                variants = (one for one in own if one.name in best)
                words = (", ".join(f"{key} = {v.label}" for key, v in one.varied.items()) for one in variants)
                yield facts.label(name), "best variant", split, "; tied with ".join(words)
            for one in own:
                label, model = facts.label(one.name), one if isinstance(one, ResolvedModel) else None
                for split, settings in self.tuned(model).items() if model else ():
                    yield from ((label, key, split, value) for key, value in settings.items())
                for split, fit in self.fits.get(one.name, {}).items():
                    if model and model.inputs and model.inputs.select and not model.members:
                        yield label, KEPT, split, ", ".join(map(facts.label, fit.features))
                    yield from (
                        (label, key, split, value) for key, value in self._combined(one.entry.kind, fit)
                    )
                    for member, settings in fit.details.get("tuned", {}).items() if model else ():
                        inner = member_name(facts, one.name, member)
                        yield from ((inner, key, split, value) for key, value in settings.items())

    def _combined(self, kind: str, fit: StoredFit) -> Iterator[tuple[str, Any]]:
        if kind == "restarts" and fit.params.get("keep") == "best":
            yield "best seed", fit.details["seeds"][0]
        if kind in ("stacking", "auto"):
            # A classifier's stack may have a weight for each pair of classes, which no cell can hold.
            for member, weight in fit.details.get("weights", {}).items():
                if isinstance(weight, int | float):
                    yield f"weight of {self.facts.label(member)}", weight
            if isinstance(intercept := fit.details.get("intercept"), int | float):
                yield "intercept", intercept
            if fit.details.get("alpha") is not None:
                yield "penalty of the meta-model", fit.details["alpha"]

    def _best(self, models: Sequence[str]) -> Iterator[tuple[Split, list[str]]]:
        """In each split, those with the best validation score."""
        metric = self.facts.run.metric
        scores = self.facts.table("metrics").filter(
            pl.col("model").is_in(models), part="validation", metric=metric
        )
        loss = self.facts.task.metric(metric).loss
        for own in scores.drop_nulls("value").partition_by("split"):
            losses = {model: loss(value) for model, value in own["model", "value"].rows()}
            yield own["split"][0], [model for model in losses if losses[model] == min(losses.values())]

    def expert_rows(self) -> Rows:
        """The yes/no models of each `per_class`, once for all variants that share them."""
        facts, rows = self.facts, []
        for name, own in by_entry(trained(facts)).items():
            found = {one.name: list(self._experts(one.name)) for one in own}
            first, *others = found.values()
            shown = {name: first} if all(other == first for other in others) else found
            rows += [
                {"model": facts.label(model)} | row for model, experts in shown.items() for row in experts
            ]
        return rows

    def _experts(self, model: str) -> Iterator[dict[str, Any]]:
        facts, fits = self.facts, self.fits.get(model, {})
        for split, fit in fits.items():
            for expert in fit.details.get("experts", ()):
                settings = settings_phrases(_short(expert.get("params") or {}), facts.task)
                yield {
                    "split": None if len(fits) == 1 else "all rows" if split is None else split,
                    "within": expert["within"],
                    "class": facts.label(str(expert["class"])),
                    "member": facts.label(expert["member"]),
                    "chosen settings": ", ".join(settings) or None,
                    "validation balanced_accuracy": expert["balanced_accuracy"],
                }


def _short(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _short(item) for key, item in value.items()}
    return float(f"{value:.4g}") if isinstance(value, float) else value


def setting_text(value: Any, task: Task) -> str:
    """With real numbers to four digits. A whole one keeps its point, since libraries tell 1.0 from 1."""
    return value_phrase(_short(value), task)


def chosen_for_reading(rows: Rows, task: Task) -> Rows:
    shown = []
    for row in rows:
        splits = [value for name, value in row.items() if name.startswith("split ") and value is not None]
        texts = {name: value if value is None else setting_text(value, task) for name, value in row.items()}
        if sum(name.startswith("split ") for name in row) > MOST_SPLITS:
            texts = {name: texts[name] for name in ("model", "setting")} | {
                "over the splits": _summary(splits, task),
                "on all rows": texts["on all rows"],
            }
        shown.append(texts)
    return shown


def _summary(values: Sequence[Any], task: Task) -> str:
    counts = Counter(setting_text(value, task) for value in values)
    if len(counts) > 4 and all(isinstance(value, int | float) for value in values):
        low, middle, high = (setting_text(sorted(values)[at], task) for at in (0, len(values) // 2, -1))
        return f"{low} to {high}, median {middle}"
    return listed((f"{text} in {count}" for text, count in counts.most_common()), most=4)
