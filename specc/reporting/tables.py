"""The tables of a report."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from statistics import median
from typing import Any

import polars as pl

from specc.catalogue.names import SELECTED
from specc.prose import DIGITS, rounded
from specc.reporting import settings
from specc.reporting.chosen import Choices, chosen_for_reading
from specc.reporting.facts import Facts, Score
from specc.reporting.metric_phrases import curve_sentences
from specc.reporting.safety import SAFETY_TITLE, safety_remarks, safety_rows
from specc.reporting.seeds import seed_rows, seed_summary
from specc.reporting.shared import merged
from specc.warehouse.formats import PlainTable
from specc.warehouse.runs import PICKING

ALL_PAIRS_UP_TO = 20
"""With more models, each is shown against the best alone."""
NOISE = 1e-6
"""Under this, a number would be written with an exponent."""

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Table:
    title: str
    result: PlainTable
    remarks: Sequence[str] = ()
    is_turned: bool = False
    """Whether each row is shown as a column, as there are too many columns for a page."""
    for_reading: PlainTable | None = None
    """What is shown, if that is more than the result rounded."""
    repeated: int = 0
    """If it may be too wide for a page, the number of first columns that each of its blocks repeats."""

    @property
    def shown(self) -> PlainTable:
        """With its numbers rounded for reading."""
        if self.for_reading:
            return self.for_reading
        lines = [self.result.columns, *(list(map(rounded, row)) for row in self.result.rows)]
        heading, *rows = zip(*lines, strict=True) if self.is_turned else lines
        return PlainTable(heading, rows)


def data_tables(*targets: Facts) -> dict[str, Table]:
    """Those about the rows and columns, which all targets share, by the name of their files."""
    columns = [one.target_name for one in targets]
    columns += [name for one in targets for name in one.run.about.get("features", ())]
    every = {
        "rows": (settings.ROWS, _of_each(targets, _flow)),
        "definitions": (settings.DEFINITIONS, _of_each(targets, settings.definition_rows)),
        "models": (settings.MODELS, _of_each(targets, settings.model_rows)),
        "searches": (settings.SEARCHES, _of_each(targets, settings.search_rows)),
        "splits": ("Rows in each split", _of_each(targets, _splits)),
        "summary": (f"The target{'s' * (len(targets) > 1)} and the features", _summary(targets[0], columns)),
    }
    if len(targets) > 1:
        every["targets"] = "Each target", [_overview(one) for one in targets]
    return with_rows(every)


def tables(facts: Facts) -> dict[str, Table]:
    """Those about one target, by the name of their files."""
    metric, called = facts.run.metric, facts.metric_name
    others, choices, seeds = facts.with_role("model", "combiner", "untuned"), Choices(facts), seed_rows(facts)
    listed = pl.col("model").is_in(others)
    slices = facts.table("slice_metrics").filter(listed)
    by_class = slices.filter(slice="class", metric=facts.class_metric or "").drop("slice", "metric")
    spread = facts.spread.filter(listed).sort(pl.col("model").cast(pl.Enum(others)))
    every = {
        "classes": ("Rows of each class", _classes(facts)),
        "leaderboard": ("Leaderboard", [_leaderboard(facts, model) for model in others]),
        "selected": (PICKING.capitalize(), _picking(facts)),
        "intervals": ("Every score with its interval", _intervals(facts, others)),
        "spread": (f"Each split's own test {called}", spread.to_dicts()),
        "seeds": ("Each seed of the restarts", seeds),
        "seed_summary": ("Scores over the seeds of the restarts", seed_summary(seeds)),
        "comparisons": (f"Differences in test {called}", _comparisons(facts, others)),
        "slices": (f"Test {called} by slice", slices.filter(metric=metric).drop("metric").to_dicts()),
        "by_class": (
            f"Test {facts.class_metric} by class",
            by_class.rename({"bin": "class", "value": facts.class_metric or "value"}).to_dicts(),
        ),
        "thresholds": ("Thresholds", _thresholds(facts, others)),
        "external": ("Scores on external tables", _external(facts)),
    }
    named = {name: (title, [_labelled(facts, row) for row in rows]) for name, (title, rows) in every.items()}
    found = {name: _without_noise(facts, table) for name, table in with_rows(named).items()}
    found |= with_rows(
        {
            "safety": (SAFETY_TITLE, safety_rows(facts)),
            "chosen": (settings.CHOSEN, choices.rows),
            "per_class": (settings.EXPERTS, choices.expert_rows()),
        }
    )
    if "chosen" in found:
        found["chosen"] = replace(
            found["chosen"], for_reading=_filled(chosen_for_reading(choices.rows, facts.task)), repeated=2
        )
    if "leaderboard" in found:
        units = [f"{name} in {unit}" for name in facts.metrics if (unit := facts.score_unit(name))]
        remarks = [*found["leaderboard"].remarks, *[f"Units: {', '.join(units)}."] * bool(units)]
        remarks += [" ".join(curve_sentences(facts))] if facts.task.has_curves else []
        found["leaderboard"] = replace(found["leaderboard"], remarks=remarks)
    if "safety" in found:
        found["safety"] = replace(found["safety"], remarks=list(safety_remarks(facts)), is_turned=True)
    return found


def _labelled(facts: Facts, row: dict[str, Any]) -> dict[str, Any]:
    names: list[str] = [key for key in ("model", "other", "class", "slice") if key in row]
    names += ["bin"] * (row.get("slice") == "class")
    return row | {key: facts.label(row[key]) if isinstance(row[key], str) else row[key] for key in names}


def _without_noise(facts: Facts, table: Table) -> Table:
    """A score that is nothing beside its metric's others, as a tree's training error is, is shown as 0."""
    floors = {}
    for metric in facts.metrics:
        sizes = [abs(one.test) for one in facts.scores.values() if one.metric == metric and one.test]
        floors[facts.task.called(metric)] = min(NOISE, median(sizes or [0]) / 10**DIGITS)
    columns, first = table.result.columns, floors[facts.metric_name]
    by_column = [floors.get(column.removeprefix("test "), first) for column in columns]

    def denoised(row: Sequence[Any]) -> list[Any]:
        own = floors.get(row[columns.index("metric")]) if "metric" in columns else None
        return [
            0.0 if isinstance(value, float) and abs(value) < (floor if own is None else own) else value
            for value, floor in zip(row, by_column, strict=True)
        ]

    rows = list(map(denoised, table.result.rows))
    if rows == list(table.result.rows):
        return table
    shown = replace(table, result=PlainTable(columns, rows)).shown
    return replace(table, for_reading=shown, remarks=[f"A 0 may stand for a number under {NOISE:f} in size."])


def with_rows(every: Mapping[str, tuple[str, Rows]]) -> dict[str, Table]:
    return {name: Table(title, _filled(rows)) for name, (title, rows) in every.items() if rows}


def _filled(rows: Rows) -> PlainTable:
    """Without the columns that are empty throughout."""
    columns = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    return PlainTable(columns, [[row[name] for name in columns] for row in rows])


def _of_each(targets: Sequence[Facts], rows_of: Callable[[Facts], Rows]) -> Rows:
    """A row that all targets have comes once. Others name their targets."""
    rows = merged(
        {one.label(one.target_name): [tuple(row.items()) for row in rows_of(one)] for one in targets}
    )
    differ = any(names for names, _ in rows)
    return [dict(row) | {"targets": ", ".join(names or ["all"]) if differ else None} for names, row in rows]


def _overview(facts: Facts) -> dict[str, Any]:
    blank = Score("", "", None, None, None, None, None, None)
    top = facts.headline or blank
    reference = next((score for model, score in facts.deciding.items() if model in facts.references), blank)
    return {
        "target": facts.with_unit(facts.target_name),
        "positive": facts.run.positive and facts.label(facts.run.positive),
        "rows": facts.rows_kept,
        "model": ", ".join(facts.label(model) for model, _ in facts.wins) or facts.label(top.model),
        "metric": facts.metric_name,
        "test": top.test,
        **_interval(top),
        "best baseline or formula": facts.label(reference.model) or None,
        "its test": reference.test,
    }


def _flow(facts: Facts) -> Rows:
    return [_step(step) for step in facts.attrition]


def _step(step: dict[str, Any]) -> dict[str, Any]:
    words = {"has_target": "the target is not missing", "has_curve": "the record is usable"}
    return {
        "step": step["name"],
        "rows left": step["rows_out"],
        "dropped": step["rows_in"] - step["rows_out"],
        "of which unknown": step["rows_unknown"] or None,
        "condition": words.get(step["name"]) or " ".join((step["expression"] or "").split()) or None,
        "reason": step["reason"] or None,
    }


def _splits(facts: Facts) -> Rows:
    test = pl.col("part") == "test"
    sizes = facts.splits.group_by("split").agg(
        (~test).sum().alias("training rows"),
        test.sum().alias("test rows"),
        pl.col("group_id").filter(test).n_unique().alias("test groups"),
    )
    # Of several targets each has its own winners, which its answer names.
    winners = [] if facts.run.only_target else list(map(facts.label, facts.winners))
    return (
        sizes.sort("split")
        .with_columns(pl.Series("best by validation", winners or [None] * sizes.height))
        .to_dicts()
    )


def _summary(facts: Facts, columns: Sequence[str]) -> Rows:
    rows = []
    for name in dict.fromkeys(columns):
        if (column := facts.column(name)) is None or column.dtype.is_nested():
            continue
        known = column.drop_nulls()
        counts = {"missing": column.null_count(), "distinct": known.n_unique()}
        numbers = known if column.dtype.is_numeric() else pl.Series(dtype=pl.Float64)
        spread = {"min": numbers.min(), "median": numbers.median(), "max": numbers.max()}
        spread |= {"mean": numbers.mean(), "SD": numbers.std()}
        rows.append({"column": facts.with_unit(name), **counts, **spread})
    return rows


def _classes(facts: Facts) -> Rows:
    if not (classes := facts.run.about.get("classes")):
        return []
    counts = Counter(facts.table("predictions").drop_nulls("split").unique("row_id")["actual_class"])
    return [{"class": label, "rows": counts[str(label)]} for label in classes]


def _picking(facts: Facts) -> Rows:
    scores = [score for score in facts.scores.values() if score.model == SELECTED]
    return [
        {"metric": facts.task.called(score.metric), "test": score.test} | _interval(score) for score in scores
    ]


def _leaderboard(facts: Facts, model: str) -> dict[str, Any]:
    score, first, others = facts.deciding[model], facts.metric_name, facts.metrics[1:]
    row = {"rank": score.rank, "model": model, f"validation {first}": score.validation}
    row |= {f"test {first}": score.test, **_interval(score), f"train {first}": score.train}
    return row | {f"test {facts.task.called(metric)}": facts.scores[model, metric].test for metric in others}


def _intervals(facts: Facts, models: Sequence[str]) -> Rows:
    """The leaderboard and the external scores already have those of the first metric."""
    if len(facts.metrics) == 1:
        return []
    names = ("scored on", "model", "metric", "value", "95% low", "95% high")
    tested = "test rows" if facts.external else None
    scores = [(tested, s.model, s.metric, s.test, s.test_low, s.test_high) for s in facts.scores.values()]
    for own in facts.external.values():
        scores += own["external", "model", "metric", "value", "low", "high"].rows()
    rows = [dict(zip(names, score, strict=True)) for score in scores]
    return [row | {"metric": facts.task.called(str(row["metric"]))} for row in rows if row["model"] in models]


def _comparisons(facts: Facts, models: Sequence[str]) -> Rows:
    """Each pair once, as a model against the better-ranked one."""
    rows = facts.table("comparisons").filter(metric=facts.run.metric).drop("metric").to_dicts()
    stored = {(row["model"], row["other"]): row for row in rows}
    pairs = combinations(models, 2) if len(models) <= ALL_PAIRS_UP_TO else product(models[:1], models[1:])
    return [stored[model, other] for other, model in pairs if (model, other) in stored]


def _thresholds(facts: Facts, models: Sequence[str]) -> Rows:
    found = ((model, facts.thresholds[model]) for model in models if model in facts.thresholds)
    return [
        {"model": model, "splits": len(own), "lowest": min(own), "median": median(own), "highest": max(own)}
        | {"on all rows": facts.final_thresholds.get(model)}
        for model, own in found
    ]


def _external(facts: Facts) -> Rows:
    """The first metric has its interval, and so have the two rates of a yes/no study."""
    rows, positive = [], facts.run.positive
    for name, scores in facts.external.items():
        found = {(score["model"], score["metric"]): score for score in scores.to_dicts()}
        positives: Counter[str] = Counter()
        if positive is not None:
            positives.update(facts.table("predictions").filter(external=name, actual_class=positive)["model"])
        for score in scores.filter(metric=facts.run.metric).to_dicts():
            model = score["model"]
            row = {"table": name, "model": model, "rows": score["n"]}
            row["positive rows"] = None if positive is None else positives[model]
            row |= {"share in domain": score["in_domain"], facts.metric_name: score["value"]}
            row |= {"95% low": score["low"], "95% high": score["high"]}
            for metric in facts.metrics[1:]:
                own = found.get((model, metric), {})
                row[facts.task.called(metric)] = own.get("value")
                if positive is not None and metric in ("sensitivity", "recall", "specificity"):
                    row |= {f"{metric} 95% {end}": own.get(end) for end in ("low", "high")}
            rows.append(row)
    return rows


def _interval(score: Score) -> dict[str, Any]:
    return {"95% low": score.test_low, "95% high": score.test_high}
