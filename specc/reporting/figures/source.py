"""A figure of a report, and what it is drawn from: queries on one run, its best models, and axis labels."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import polars as pl
from matplotlib.figure import Figure
from matplotlib.text import Text

from specc.catalogue.names import SELECTED, Role
from specc.prose import listed
from specc.quoting import sql_text
from specc.reporting.facts import REFERENCES, Facts
from specc.reporting.figures import style
from specc.reporting.figures.options import COLUMN, DEFAULTS, PHONE_TEXT, Options, entry_names
from specc.reporting.labels import smallest_letter
from specc.warehouse.queries import query_run

MOST_POINTS = 20_000


@dataclass(frozen=True)
class Exhibit:
    name: str
    """Unique in a report, and safe as a file's name."""
    section: Literal["equations", "front", "designs", "data", "fit", "external", "tuning", "explanation"]
    title: str
    caption: str
    """Plain text: what is shown, and how to read it."""
    sql: str
    """Gives the figure's data when pasted into `specc sql`."""
    plot: Callable[[], Figure]
    options: Options = DEFAULTS

    def draw(self) -> Figure:
        return style.drawn(self.plot, self.options)

    @cached_property
    def _figure(self) -> Figure:
        return self.draw()

    def saved(self, format: str) -> bytes:
        return style.as_file(self._figure, format, self.name + self.sql, self.options.font)

    def narrow(self) -> bytes | None:
        """An SVG for a phone: one column wide, with no tiny subscripts. None if the figure is so already."""
        legible = min(map(smallest_letter, self._figure.findobj(Text))) >= PHONE_TEXT
        if legible and round(self._figure.get_figwidth() * style.INCH) <= COLUMN:
            return None
        return replace(self, options=replace(self.options, width=COLUMN, least_text=PHONE_TEXT)).saved("svg")


class Scored(NamedTuple):
    """Rows that models were scored on: the test rows, or an external table's."""

    condition: str = "part = 'test'"
    """In SQL."""
    external: str | None = None
    at: int = 0

    def exhibit(self, name: str, title: str, caption: str, sql: str, plot: Callable[[], Figure]) -> Exhibit:
        if self.external is None:
            return Exhibit(name, "fit", title, caption, sql, plot)
        name = file_name(f"external-{name}", self.at, self.external)
        return Exhibit(name, "external", f"{title} in {self.external}", caption, sql, plot)

    def in_words(self, tested: str) -> str:
        external = f"The rows of {self.external}, predicted by models trained on all the study's rows."
        return tested if self.external is None else external


@dataclass(frozen=True)
class FigureSource(Facts):
    options: Options = DEFAULTS

    @property
    def parts(self) -> list[Scored]:
        tables = enumerate(self.external)
        return [Scored(), *(Scored(f"external = {sql_text(name)}", name, at) for at, name in tables)]

    @property
    def this(self) -> str:
        """The SQL condition for this run's rows, and of several targets for this one's."""
        run = f"run_id = {sql_text(self.run.run_id)}"
        return f"{run} AND target = {sql_text(self.target_name)}" if self.run.only_target else run

    @property
    def keys(self) -> str:
        """The columns of that condition, which every join must use."""
        return "run_id, target" if self.run.only_target else "run_id"

    @property
    def scored(self) -> str:
        """The same, for the deciding metric alone."""
        return f"{self.this} AND metric = {sql_text(self.run.metric)}"

    def first(self, column: str) -> str:
        """The SQL condition for the first `split` or `repeat`. A target with gaps may lack number 0."""
        return f"{column} = {self.splits[column].fill_null(0).min()!s}"

    def has_role(self, *roles: Role) -> str:
        """The SQL condition for the rows of such models."""
        return f"model IN (SELECT model FROM models WHERE {self.this} AND {one_of('role', roles)})"

    def query(self, *lines: str) -> tuple[str, pl.DataFrame]:
        """The query and its answer, in which numbers that are not finite are missing.

        A column `model` keeps only the models that the user asked for, so every figure obeys that.
        """
        sql = "\n".join(lines)
        result = query_run(self.run, sql)
        frame = pl.DataFrame(result.rows, list(result.columns), orient="row", infer_schema_length=None)
        if self.asked is not None and "model" in frame.columns and frame.height:
            frame = frame.filter(pl.col("model").is_in(self.asked))
        floats = pl.col(pl.Float64)
        return sql, frame.with_columns(pl.when(floats.is_finite()).then(floats))

    @cached_property
    def asked(self) -> list[str] | None:
        """The models that the user asked for, with their seeds and untuned twins."""
        if (models := self.options.models) is None:
            return None
        own = self.models.filter(pl.col("role") != "selected", pl.col("parent").is_in(sorted(models)))
        return sorted({*models, *own["model"]})

    def most(self, usual: int, limit: int) -> int:
        """How many models a figure takes. It makes room for those that the user asked for."""
        return usual if self.asked is None else limit

    @cached_property
    def kinds(self) -> dict[str, str]:
        """By model, best first, without seeds, untuned twins or `selected`."""
        _, frame = self.query(
            f"SELECT model, min(kind) FROM leaderboard JOIN models USING ({self.keys}, model)",
            f"WHERE {self.scored} AND role IN ('model', 'combiner') GROUP BY model, rank",
            "ORDER BY rank, model",
        )
        return dict(frame.iter_rows())

    def varied(self, most: int) -> tuple[list[str], str]:
        """As `leading`, but it prefers a learned model, one baseline or formula, and unlike models."""
        models = list(self.kinds)
        references = [model for model in models if self.kinds[model] in REFERENCES]
        # A formula without fitted constants is a code of practice, which readers compare the rest with.
        entries = self.study.target.models if self.study else []
        codes = {one.name for one in entries if one.entry.kind == "formula" and not one.entry.constants}
        references.sort(key=lambda model: model not in codes)
        first = [*models[:1], *self.learned(1)[0], *references[:1], *self.learned(2)[0]]
        return self._unlike(most, models, first, "models")

    def compared(self, usual: int, limit: int) -> tuple[list[str], str]:
        """The best model and every variant, which a study has in order to compare them. Then as `varied`."""
        models = list(self.kinds)
        entries = entry_names(self)
        first = [*models[:1], *(model for model in models if entries.get(model, model) != model)]
        most = min(limit, max(self.most(usual, limit), len(set(first))))
        kept = list(dict.fromkeys([*first, *self.varied(min(3, most))[0], *self.varied(most)[0]]))[:most]
        if len(set(first)) <= 1:
            return self.varied(most)
        cut = f" Shown: {most} of {len(models)} models, the best by validation and the variants first."
        return [model for model in models if model in kept], cut if len(models) > most else ""

    def learned(self, most: int, among: Sequence[str] | pl.Series | None = None) -> tuple[list[str], str]:
        """As `varied`, without baselines and formulas."""
        given = set(self.kinds if among is None else among)
        models = [model for model, kind in self.kinds.items() if model in given and kind not in REFERENCES]
        decided = [model for model in models if model in self.thresholds]
        return self._unlike(most, models, [*models[:1], *decided[:2]], "learned models")

    def sharing_scores(self, among: Sequence[str] | pl.Series) -> dict[str, list[str]]:
        """These models, under the best of those that give all test rows the same scores."""
        given = set(among)
        _, frame = self.query(
            "SELECT model, bit_xor(hash(split, row_id, class, score))::VARCHAR FROM class_scores",
            f"WHERE {self.this} AND part = 'test' AND {one_of('model', sorted(given))} GROUP BY model",
        )
        hashes = dict(frame.iter_rows())
        alike: dict[str, list[str]] = {}
        for model in self.leading(len(given), among)[0]:
            alike.setdefault(hashes.get(model, model), []).append(model)
        return {models[0]: models for models in alike.values()}

    def described(self, most: int, among: Sequence[str] | pl.Series) -> tuple[list[str], str]:
        """The learned models among these. Only if there is none are baselines and formulas taken."""
        models, cut = self.learned(most, among)
        return (models, cut) if models else self.leading(most, among)

    def interpreted(self, most: int, among: Sequence[str] | pl.Series) -> tuple[list[str], str]:
        """The best explained model and the best learned one, even if `most` is 1. Others fill up to it."""
        models = self.leading(len(among), among)[0]
        # A baseline's constant prediction has nothing to explain.
        varying = [model for model in models if self.kinds.get(model) != "baseline"] or models
        first = dict.fromkeys([*varying[:1], *self.learned(1, among)[0]])
        kept = list(dict.fromkeys([*first, *self.learned(most, among)[0], *varying]))[: max(most, len(first))]
        shown = [model for model in models if model in kept]
        return shown, self.left_out(shown, among)

    def left_out(self, shown: Sequence[str], among: Sequence[str] | pl.Series) -> str:
        """A sentence that names the models that have results and are not shown."""
        others = [self.label(model) for model in self.leading(len(among), among)[0] if model not in shown]
        return f" Also explained, but not drawn: {listed(others, 6)}." if others else ""

    def _unlike(self, most: int, models: list[str], first: list[str], things: str) -> tuple[list[str], str]:
        """In order of rank. After the `first`, it takes the best of each kind, and then the rest."""
        kinds = [self._kind_trained(model) for model in models]
        best = [model for at, model in enumerate(models) if kinds.index(kinds[at]) == at]
        kept = list(dict.fromkeys([*first, *best, *models]))[:most]
        cut = f" Shown: {most} of {len(models)} {things}, chosen by validation score, unlike kinds first."
        return [model for model in models if model in kept], cut if len(models) > most else ""

    def _kind_trained(self, model: str) -> str:
        """Restarts are of their member's kind, if the run has that member. A partial run may lack it."""
        if self.kinds[model] != "restarts":
            return self.kinds[model]
        member = json.loads(self.models.filter(model=model)["details"][0]).get("members", [model])[0]
        return self.kinds.get(member, "restarts")

    def leading(self, most: int, among: Sequence[str] | pl.Series | None = None) -> tuple[list[str], str]:
        """The best few models, and a sentence that says so if there are more."""
        given = set(self.kinds if among is None else among)
        given &= given if self.asked is None else set(self.asked)
        names = [model for model in self.kinds if model in given]
        names += sorted(given - self.kinds.keys() - {SELECTED})
        return names[:most], first_of(most, len(names), "models, in order of validation score")

    def explained(self, held: Sequence[str], most: int) -> tuple[list[str], str]:
        """The classes to show among these: the positive one, or else the first few."""
        every = self.run.about["classes"]
        if self.run.positive is not None:
            return [label for label in held if label == self.run.positive], ""
        classes = [label for label in every if label in held]
        # Of two classes, each is the other's mirror image.
        shown = classes[1:] if len(every) == len(classes) == 2 else classes[:most]
        return shown, first_of(most, len(classes), "classes")

    def whole(self, *models: str) -> str:
        """For the caption of an explanation: what it explains of each correcting model among these."""
        return "".join(
            f" For {self.label(model)} this explains the whole prediction, "
            f"{self.label(self.corrected[model])} and its correction together, not the correction alone."
            for model in models
            if model in self.corrected
        )

    def target(self, prefix: str) -> str:
        return self.with_unit(self.target_name, f"{prefix} {{}}")

    def metric(self, prefix: str = "", name: str | None = None, of_class: bool = False) -> str:
        """An axis's name. A figure `of_class` is one class's own, and no mean over classes."""
        metric = self.task.metrics[name or self.run.metric]
        label = f"{prefix} {metric.name if of_class else self.task.called(metric.name)}".strip()
        label = label.removesuffix(metric.name) + (metric.symbol or metric.name.replace("_", " "))
        label = label[0].upper() + label[1:]
        unit = self.score_unit(metric.name)
        return (
            f"{label} {unit}"
            if metric.unit == "target_squared" and unit
            else label + f" ({unit})" * bool(unit)
        )

    @property
    def lower_is_better(self) -> bool:
        return self.task.metrics[self.run.metric].better == "lower"

    @property
    def direction(self) -> str:
        return "Lower is better." if self.lower_is_better else "Higher is better."


def one_of(column: str, texts: Sequence[str]) -> str:
    return f"{column} IN ({', '.join(map(sql_text, texts)) or 'NULL'})"


def first_of(most: int, count: int, things: str) -> str:
    """A sentence to end a caption with, if some things are left out."""
    return f" Shown: the first {most:,} of {count:,} {things}." if count > most else ""


def file_name(family: str, at: int, subject: str) -> str:
    """The number keeps names distinct where subjects differ only in characters that are dropped."""
    return "-".join([family, str(at + 1), *re.findall("[a-z0-9]+", subject.lower()[:40])])


def distinct(frame: pl.DataFrame, column: str) -> list:
    return frame[column].unique(maintain_order=True).to_list()
