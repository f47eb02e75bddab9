"""The tables `metrics` and `leaderboard`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from specc.notes import Note
from specc.scoring.scorer import Scored, Scorer
from specc.study.records import frame
from specc.study.results import SELECTED, Result
from specc.study.study import Study

PARTS = ("train", "validation", "test")


@dataclass(frozen=True)
class Scoreboard:
    metrics: pl.DataFrame
    leaderboard: pl.DataFrame
    notes: list[Note]


def by_model(results: Sequence[Result]) -> dict[str, list[Result]]:
    grouped: dict[str, list[Result]] = {}
    for result in results:
        grouped.setdefault(result.model, []).append(result)
    return grouped


def scoreboard(study: Study, results: Sequence[Result]) -> Scoreboard:
    models = by_model(results)
    rows: list[tuple[object, ...]] = []
    notes: list[Note] = []
    overall: dict[tuple[str, str, str], float] = {}

    def mean(scorer: Scorer, parts: Sequence[Scored], values: Sequence[float], where: str) -> float:
        value = scorer.over(parts, values)
        if np.isnan(value):
            message = f"`{scorer.metric}` is undefined on some {where} rows, and is NULL there."
            notes.append(Note("undefined_metric", scorer.metric, message))
        elif np.isnan(values).any():
            message = (
                f"`{scorer.metric}` is undefined in some {where} parts, so it is taken on their rows pooled."
            )
            notes.append(Note("pooled_metric", scorer.metric, message))
        return value

    for model, splits in models.items():
        for part in splits[0].scored:
            pooled = [Scored.pooled(result.scored[part]) for result in splits]
            for metric in study.metrics:
                scorer = Scorer(study.task, metric)
                values = [
                    mean(scorer, r.scored[part], list(map(scorer, r.scored[part])), part) for r in splits
                ]
                overall[model, metric, part] = mean(scorer, pooled, values, part)
                rows += [
                    (model, result.part.number, part, metric, value, len(scored.actual))
                    for result, value, scored in zip(splits, values, pooled, strict=True)
                ]
    ranked = [model for model, splits in models.items() if splits[0].ranked]
    ranks = _ranks(study, {model: overall[model, study.metrics[0], "validation"] for model in ranked})
    board = [
        (model, metric, *(overall.get((model, metric, part)) for part in PARTS), ranks.get(model))
        for model in models
        for metric in study.metrics
    ]
    return Scoreboard(
        frame(rows, "model split part metric value n"),
        frame(board, "model metric train validation test rank"),
        list(dict.fromkeys(notes)),
    )


def _ranks(study: Study, validation: Mapping[str, float]) -> dict[str, int]:
    scorer = Scorer(study.task, study.metrics[0])
    order = sorted(validation, key=lambda model: (scorer.loss(validation[model]), model == SELECTED, model))
    return {model: rank for rank, model in enumerate(order, 1)}
