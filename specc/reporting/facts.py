"""What a report reads of one target of a run, once."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import polars as pl

from specc.catalogue.libraries import BALANCING_ENSEMBLES
from specc.catalogue.names import SELECTED, Role
from specc.catalogue.steps import StepKind, step_named
from specc.columns import values_of
from specc.compiler.resolved import ResolvedModel, ResolvedStudy
from specc.compiler.resolver import TableSummary, stored_study
from specc.labels import label_in, shows_unit, split_unit
from specc.notes import Note
from specc.spec.study import Spec
from specc.tasks import Task, task_named
from specc.warehouse.caveats import Reuse, reuse_of
from specc.warehouse.frames import read_table, table_of
from specc.warehouse.runs import DATASET, StoredRun

REFERENCES = ("baseline", "formula")
"""The kinds that learned models are judged against."""


class Score(NamedTuple):
    """A row of `leaderboard`."""

    model: str
    metric: str
    train: float | None
    validation: float | None
    test: float | None
    test_low: float | None
    test_high: float | None
    rank: int | None


@dataclass(frozen=True)
class Facts:
    run: StoredRun

    def table(self, name: str) -> pl.DataFrame:
        return table_of(self.run, name).drop("run_id", "study", "target")

    @property
    def target_name(self) -> str:
        return self.run.about["target"]

    @property
    def task(self) -> Task:
        return task_named(self.run.task, self.run.positive)

    @property
    def metric_name(self) -> str:
        """The first metric, as it is shown."""
        return self.task.called(self.run.metric)

    @cached_property
    def study(self) -> ResolvedStudy | None:
        """None if this version of specc cannot read it."""
        about = self.run.about
        table = TableSummary(self.task, about["classes"], about["features"], self.rows_kept)
        return stored_study(self.run.folder / "code", table, self.target_name)

    @cached_property
    def reuse(self) -> Reuse:
        return reuse_of(self.run)

    @cached_property
    def dataset(self) -> pl.DataFrame:
        return read_table(self.run, DATASET)

    @cached_property
    def own_rows(self) -> pl.DataFrame:
        """The rows that this target's models learn from. Of several targets, a row may lack one."""
        target = self.column(self.target_name)
        return self.dataset if target is None else self.dataset.filter(target.is_not_null())

    def column(self, name: str, own_rows: bool = False) -> pl.Series | None:
        """One of the study's columns, if the run holds it."""
        if not self.run.has_data:
            return None
        name, rows = self.run.renamed.get(name, name), self.own_rows if own_rows else self.dataset
        return values_of(rows, name) if name in rows.columns else None

    def is_numeric(self, name: str) -> bool:
        return (column := self.column(name)) is not None and column.dtype.is_numeric()

    @cached_property
    def notes(self) -> list[Note]:
        return [Note(*row) for row in self.table("notes").select(Note._fields).iter_rows()]

    def noted(self, *kinds: str) -> list[str]:
        return [note.message for note in self.notes if note.kind in kinds]

    @property
    def group(self) -> list[str]:
        """The columns whose rows were kept together, whether the spec names them or its test implies one."""
        implied = [note.subject for note in self.notes if note.kind == "group_implied"]
        return implied or (self.study and self.study.split.group) or []

    @cached_property
    def scores(self) -> dict[tuple[str, str], Score]:
        """By model and metric, the best rank first."""
        board = self.table("leaderboard").sort("rank", nulls_last=True, maintain_order=True)
        return {row[:2]: Score(*row) for row in board.select(Score._fields).iter_rows()}

    @cached_property
    def deciding(self) -> dict[str, Score]:
        """Each model's score in the first metric."""
        return {model: score for (model, metric), score in self.scores.items() if metric == self.run.metric}

    @cached_property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys([self.run.metric, *(metric for _, metric in self.scores)]))

    @cached_property
    def models(self) -> pl.DataFrame:
        """The fits of the splits, without those on all rows."""
        return self.table("models").drop_nulls("split")

    @cached_property
    def thresholds(self) -> dict[str, list[float]]:
        """Each split's threshold, for the models that have one."""
        return _thresholds(self.models)

    @cached_property
    def final_thresholds(self) -> dict[str, float]:
        """Those of the fits on all rows, which a run makes for its external tables."""
        found = _thresholds(self.table("models").filter(pl.col("split").is_null()))
        return {model: own[0] for model, own in found.items()}

    @cached_property
    def sampled(self) -> dict[str, dict[str, list[tuple[int, int]]]]:
        """By model and sampler, the training rows that it added and dropped in each split."""
        found: dict[str, dict[str, list[tuple[int, int]]]] = {}
        fits = self.models.filter(pl.col("role") != "selected")
        for model, *texts in fits["model", "params", "details"].rows():
            params, details = (json.loads(text or "{}") for text in texts)
            for sampler, added in details.get("rows_added", {}).items():
                counts = added, details["rows_dropped"][sampler]
                # The class tells which variant ran, such as SMOTENC where there are categories.
                ran = params.get("steps", {}).get(sampler, {}).get("class")
                name = f"{sampler} ({ran})" if ran else sampler
                found.setdefault(model, {}).setdefault(name, []).append(counts)
        return found

    def _entries_of(self, model: str) -> list[ResolvedModel]:
        """The model itself, or a combiner's members."""
        if not self.study:
            return []
        names = self.study.target.with_members([model])
        return [one for one in self.study.target.models if one.name in names or one.untuned_name in names]

    @cached_property
    def corrected(self) -> dict[str, str]:
        """For each correcting model, the one that it corrects."""
        models = self.study.target.models if self.study else []
        return {
            name: one.corrected
            for one in models
            if one.corrected
            for name in (one.name, one.untuned_name)
            if name
        }

    def steps_of(self, model: str) -> list[StepKind]:
        own = self._entries_of(model)
        return [step_named(step.kind) for one in own if one.inputs for step in one.inputs.steps]

    @property
    def samples(self) -> bool:
        """Whether a sampler ran. A combiner's details lack the counts, and a user's class has only those."""
        return bool(self.sampled) or any(
            step.samples for name in self.deciding for step in self.steps_of(name)
        )

    def is_resampled(self, model: str) -> bool:
        """Whether a sampler changed the shares of its classes. Dropping outliers is not meant to."""
        grew = any(added for own in self.sampled.get(model, {}).values() for added, _ in own)
        balances = any(one.entry.kind.startswith(BALANCING_ENSEMBLES) for one in self._entries_of(model))
        return grew or balances or any(step.extra == "samplers" for step in self.steps_of(model))

    @cached_property
    def external(self) -> dict[str, pl.DataFrame]:
        """The scores on each external table, the best rank first."""
        # Here `selected` only repeats the best-ranked model.
        scores = self.table("external").filter(pl.col("model") != SELECTED)
        places = {model: at for at, model in enumerate(self.deciding)}
        order = pl.col("model").replace_strict(places, default=None, return_dtype=pl.Int64)
        return {
            own["external"][0]: own.sort(order, nulls_last=True, maintain_order=True)
            for own in scores.partition_by("external")
        }

    def with_role(self, *roles: Role) -> list[str]:
        """The names of such models, the best rank first."""
        names = set(self.models.filter(pl.col("role").is_in(roles))["model"])
        return [model for model in self.deciding if model in names]

    @cached_property
    def winners(self) -> list[str]:
        """The selected model of each split."""
        details = self.models.filter(role="selected").sort("split")["details"]
        return [json.loads(text)["model"] for text in details]

    @cached_property
    def ties(self) -> list[str | None]:
        """For each split whose best validation score was shared, the metric that decided. None is by name."""
        ranked = pl.col("model").is_in([model for model, score in self.deciding.items() if score.rank])
        scores = self.table("metrics").filter(ranked, part="validation", metric=self.run.metric)
        loss, found = self.task.metric(self.run.metric).loss, []
        for split, details in self.models.filter(role="selected").sort("split")["split", "details"].rows():
            own = scores.filter(pl.col("model") != SELECTED, split=split)["value"].drop_nulls()
            losses = sorted(map(loss, own))
            if len(losses) > 1 and losses[0] == losses[1]:
                found.append(json.loads(details).get("tie_broken_by"))
        return found

    @property
    def wins(self) -> list[tuple[str, int]]:
        return Counter(self.winners).most_common()

    @cached_property
    def references(self) -> dict[str, str]:
        """The kind of each baseline and design equation."""
        kinds = self.models.select("model", "kind").iter_rows()
        return {model: kind for model, kind in kinds if kind in REFERENCES}

    @cached_property
    def headline(self) -> Score | None:
        """The score to quote. None if several models ran and none was validated."""
        if SELECTED in self.deciding:
            return self.deciding[SELECTED]
        scores = [self.deciding[model] for model in self.with_role("model", "combiner", "untuned")]
        return scores[0] if len(scores) == 1 or (scores and scores[0].rank) else None

    @cached_property
    def splits(self) -> pl.DataFrame:
        return self.table("splits")

    @property
    def pools_repeats(self) -> bool:
        """Whether test scores are taken on all repeats together, since some lack a class."""
        return bool(self.noted("repeats_pooled"))

    @property
    def repeats(self) -> int:
        """How many scores a test score is the mean of."""
        return 1 if self.pools_repeats else self.splits["repeat"].n_unique()

    @property
    def pools_splits(self) -> bool:
        """Whether a test score is taken on the rows of several splits together."""
        return len(self.sizes("test")) > self.repeats and not self.run.averages_splits

    def sizes(self, part: str) -> list[int]:
        """The rows of that part in each split."""
        return self.splits.filter(part=part).group_by("split").len().sort("split")["len"].to_list()

    @cached_property
    def spread(self) -> pl.DataFrame:
        """How each model's test score in the first metric varies over splits. Empty if there is one."""
        value = pl.col("value")
        scores = self.table("metrics").filter(value.is_not_null(), part="test", metric=self.run.metric)
        spread = scores.group_by("model", maintain_order=True).agg(
            splits=pl.len(), lowest=value.min(), median=value.median(), highest=value.max(), SD=value.std()
        )
        return spread.filter(pl.col("splits") > 1)

    @property
    def class_metric(self) -> str | None:
        """The metric that the first one equals within one class, such as `recall` for `accuracy`."""
        return self.task.metrics[self.run.metric].of_class

    @cached_property
    def attrition(self) -> list[dict[str, Any]]:
        return self.table("attrition").sort("step").to_dicts()

    @property
    def rows_read(self) -> int:
        return self.attrition[0]["rows_in"]

    @property
    def rows_kept(self) -> int:
        return self.attrition[-1]["rows_out"]

    @property
    def level(self) -> str:
        """That of prediction intervals, such as 90%."""
        level = (self.study and self.study.level) or Spec.model_fields["level"].default
        return f"{100 * level:g}%"

    def unit(self, column: str) -> str | None:
        return self.run.about.get("units", {}).get(column)

    def score_unit(self, metric: str) -> str:
        """The target's unit is that of its axes, which its label may give."""
        unit = split_unit(self.labels.get(self.target_name, ""))[1] or self.unit(self.target_name)
        units = {"percent": "%", "target": unit, "target_squared": unit and f"({unit})²"}
        return units.get(self.task.metrics[metric].unit or "") or ""

    def with_unit(self, column: str, wording: str = "{}") -> str:
        """`wording` goes around the name, and the unit after both."""
        label, unit = self.label(column), self.unit(column)
        if column in self.labels and (parts := split_unit(label))[1] and wording != "{}":
            label, unit = parts
        elif column in self.labels and unit and shows_unit(label, unit):
            unit = None
        return wording.replace("{}", label, 1) + (f" ({unit})" if unit else "")

    @cached_property
    def labels(self) -> dict[str, str]:
        """Those of the spec, and those that seeds and untuned twins take from their parents."""
        given = self.run.about.get("labels", {})
        labels = {name: label_in(name, given) for name in given}
        if labels:
            children = self.models.drop_nulls("parent").filter(pl.col("role") != "selected")
            # A parent's name is the shorter one, so it has its label by the time that its children ask.
            for model, parent in sorted(set(children["model", "parent"].rows()), key=lambda row: len(row[0])):
                if parent in labels:
                    own = model.removeprefix(parent.removesuffix("]")).strip("[],")
                    labels.setdefault(model, f"{labels[parent]} [{own}]")
        return labels

    def label(self, name: str) -> str:
        """What is shown for a column, a class or a model. `reporting/labels.py` sets its mathematics."""
        return self.labels.get(name, name)

    def short(self, name: str) -> str:
        """As `label`, but without a unit that `unit` gives too."""
        return (
            split_unit(self.labels[name])[0] if self.unit(name) and name in self.labels else self.label(name)
        )

    def quoted(self, name: str) -> str:
        """For a sentence: its label, or else its name in backticks."""
        return self.short(name) if name in self.labels else f"`{name}`"

    def unlabelled(self) -> Self:
        """The same facts under plain names, for files that programs read."""
        return replace(self, run=replace(self.run, about=self.run.about | {"labels": {}}))


def _thresholds(fits: pl.DataFrame) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for model, details in fits.filter(pl.col("role") != "selected")["model", "details"].rows():
        if isinstance(value := json.loads(details or "{}").get("threshold"), int | float):
            found.setdefault(model, []).append(value)
    return found
