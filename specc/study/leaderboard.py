"""The tables `metrics`, `leaderboard` and `comparisons`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from specc.catalogue.names import SELECTED
from specc.columns import positions_by
from specc.notes import Note
from specc.scoring.bootstrap import FEWEST_GROUPS, Bootstrap, ResampledScore
from specc.scoring.metrics import Metric, mean
from specc.scoring.predictions import UNPREDICTED, PredictedRows
from specc.splits.holdouts import by_repeat, tested_by_repeat
from specc.study.analyses.analysis import Findings
from specc.study.holm import PValue, holm
from specc.study.intervals import no_interval_notes
from specc.study.ranking import Ranking, one_sided_notes
from specc.study.results import ModelResult, by_model
from specc.study.setup import Setup
from specc.study.tables import TableRow, from_rows

ALL_PAIRS_UP_TO, LEADING = 100, 10
FEWEST_POSITIVES = 10
"""With fewer in a split, average precision is biased upward."""

ResultsByModel = Mapping[str, Sequence[ModelResult]]
Leaderboard = dict[tuple[str, str], dict[str, Any]]
"""The table's rows, by model and metric."""


def score_tables(setup: Setup, results: Sequence[ModelResult]) -> Findings:
    metrics, models = setup.study.listed_metrics, by_model(results)
    board: Leaderboard = {
        (model, metric.name): {"model": model, "metric": metric.name, "rank": None}
        for model, metric in product(models, metrics)
    }
    by_split: list[TableRow] = []
    unbounded = {result.model: result.no_interval for result in results if result.no_interval}
    notes = list(no_interval_notes(setup.study, unbounded))
    for model, splits in models.items():
        repeats = tested_rows(splits)
        for part, metric in product(splits[0].parts, metrics):
            if metric.entry.needs_interval and part != "test":
                continue
            folds = [result.parts[part] for result in splits]
            if part == "test":
                values, score = metric.of_parts([rows for (rows,) in folds]), metric.of_repeats(repeats)
            else:
                values = list(map(metric.of_folds, folds))
                score = _over_splits(metric, folds, values)
            board[model, metric.name][part] = score
            # A restart's seeds get no interval, and any other model without one has a note already.
            explained = metric.entry.needs_interval and (model in unbounded or splits[0].role == "seed")
            if np.isnan(score) and not explained:
                notes.append(_undefined_note(metric, part))
            for result, value in zip(splits, values, strict=True):
                row = {"part": part, "metric": metric.name, "value": value, "n": len(result.positions(part))}
                by_split.append(result.key | row)
    if "auc" in setup.study.metrics:
        notes += _dominant_split_notes(setup, tested_rows(models[results[0].model])[0])
    if "pr_auc" in setup.study.metrics:
        notes += _few_positives_notes(setup)
    ranked = [model for model, splits in models.items() if splits[0].ranked]
    ranking = Ranking(
        ranked, setup.study.point_metrics, lambda model, metric: board[model, metric.name]["validation"]
    )
    notes += ranking.tie_notes()
    if setup.study.task.positive is not None:
        notes += one_sided_notes(metrics[0].name, _threshold_goals(models, ranking.order))
    for (rank, model), metric in product(enumerate(ranking.order, 1), metrics):
        board[model, metric.name]["rank"] = rank
    comparisons = _add_intervals(board, setup, models, _leading(models, ranking.order))
    tables = {"metrics": from_rows(by_split), "leaderboard": from_rows(board.values())}
    return Findings(tables | {"comparisons": from_rows(comparisons)}, notes)


def tested_rows(splits: Sequence[ModelResult]) -> list[PredictedRows]:
    """One model's test rows in each repeat."""
    tested = by_repeat([result.split for result in splits], [result.parts["test"][0] for result in splits])
    return list(map(PredictedRows.pooled, tested))


def _over_splits(metric: Metric, splits: Sequence[Sequence[PredictedRows]], values: Sequence[float]) -> float:
    """The mean of the splits' values, unless it would reward a training part that lacks a class."""
    if metric.over_classes:
        classes = {frozenset(np.unique(np.concatenate([f.actual for f in folds]))) for folds in splits}
        if len(classes) > 1:
            return metric.of_folds([fold for folds in splits for fold in folds])
    return mean(values)


def _threshold_goals(models: ResultsByModel, ranking: Sequence[str]) -> dict[str, str | None]:
    """Those of the learned models, and of a baseline or formula that ranks above them all."""
    return {
        model: models[model][0].threshold_goal
        for model in ranking
        if model == ranking[0] or models[model][0].description.kind not in ("baseline", "formula")
    }


def _leading(models: ResultsByModel, ranking: Sequence[str]) -> set[str]:
    """The models that every other is compared with. Among hundreds, all pairs would cost too much."""
    names = [model for model, splits in models.items() if splits[0].role != "seed"]
    if len(names) <= ALL_PAIRS_UP_TO:
        return set(names)
    best = list(dict.fromkeys([*ranking, *names]))[:LEADING]
    kinds = {model: splits[0].description.kind for model, splits in models.items()}
    yardsticks = [model for model, kind in kinds.items() if kind in ("baseline", "formula")]
    return {*best, SELECTED, *yardsticks[:LEADING]}


def _add_intervals(
    board: Leaderboard, setup: Setup, models: ResultsByModel, leading: set[str]
) -> list[TableRow]:
    """Adds `test_low` and `test_high` to the leaderboard, and returns the rows of `comparisons`."""
    groups = [setup.groups.codes[at] for at in tested_by_repeat(setup.splits)]
    bootstrap = Bootstrap(groups, setup.study.validation.seed)
    if bootstrap.size < FEWEST_GROUPS:
        return []
    names = sorted(model for model, splits in models.items() if splits[0].role != "seed")
    tests = {model: (tested_rows(models[model]), _labels_given(models[model])) for model in names}
    compared = [model for model in names if models[model][0].role != "untuned"]
    pairs = [pair for pair in combinations(compared, 2) if not leading.isdisjoint(pair)]
    comparisons: list[TableRow] = []
    # A sum that is shared among threads depends on their number.
    with threadpool_limits(1):
        for metric in (metric for metric in setup.study.listed_metrics if metric.entry.interval):
            rows = {model: board[model, metric.name] for model in names}
            resampled = {model: bootstrap.resample(metric, *tests[model]) for model in names}
            for model, row in rows.items():
                row["test_low"], row["test_high"] = resampled[model].replicates.interval()
            if metric.entry.better:
                # `selected` repeats other models, so its pairs are adjusted apart from theirs.
                for apart in (False, True):
                    family = [pair for pair in pairs if (SELECTED in pair) == apart]
                    comparisons += _comparisons(bootstrap, resampled, rows, family)
    return comparisons


def _comparisons(
    bootstrap: Bootstrap,
    resampled: Mapping[str, ResampledScore],
    rows: Mapping[str, TableRow],
    pairs: Sequence[tuple[str, str]],
) -> Iterator[TableRow]:
    """Each pair in one metric, both ways round."""
    differences = (bootstrap.difference(resampled[model], resampled[other]) for model, other in pairs)
    tests = [(drawn.interval(), PValue.of(drawn)) for drawn in differences]
    adjusted = holm([p_value for _, p_value in tests])
    for (model, other), ((low, high), p_value), p_holm in zip(pairs, tests, adjusted.tolist(), strict=True):
        shared = {"p_value": p_value.counted, "p_holm": p_holm}
        yield _comparison(rows[model], rows[other], low, high) | shared
        # Negating an end of 0 would store -0.0.
        yield _comparison(rows[other], rows[model], 0 - high, 0 - low) | shared


def _comparison(row: TableRow, other: TableRow, low: float, high: float) -> dict[str, Any]:
    names = {"model": row["model"], "other": other["model"], "metric": row["metric"]}
    return names | {"difference": row["test"] - other["test"], "low": low, "high": high}


def _labels_given(splits: Sequence[ModelResult]) -> list[Any]:
    """Every label that a classifier gave a training or test row, with None for no label."""
    parts = [result.parts[part][0].predictions for result in splits for part in ("train", "test")]
    labels = (
        None if code == UNPREDICTED else predictions.classes[code].item()
        for predictions in parts
        if predictions.classes is not None
        for code in np.unique(predictions.predicted)
    )
    return list(dict.fromkeys(labels))


def _undefined_note(metric: Metric, part: str) -> Note:
    message = f"`{metric.name}` is undefined on some {part} rows, and is NULL there."
    if metric.entry.of_pairs:
        message += " It needs each class beside another among the rows that one fit predicts."
    return Note("undefined_metric", metric.name, message)


def _few_positives_notes(setup: Setup) -> Iterator[Note]:
    positive = setup.study.task.positive
    rows = mean([np.sum(setup.rows.y[split.test] == positive) for split in setup.splits])
    if rows < FEWEST_POSITIVES:
        message = (
            f"The test splits hold {rows:.2g} `{positive}` rows on average. With so few, `pr_auc` comes out "
            "higher than it would on a large sample. Compare models by it, but do not quote it alone."
        )
        yield Note("few_positives", "pr_auc", message)


def _dominant_split_notes(setup: Setup, tested: PredictedRows) -> Iterator[Note]:
    """One for each class whose AUC is mostly that of one split among many."""
    labels, codes = np.unique(tested.actual, return_inverse=True)
    splits = positions_by(tested.fit_of_rows)
    counts = np.array([np.bincount(codes[at], minlength=len(labels)) for at in splits])
    pairs_by_class = (counts * (counts.sum(axis=1, keepdims=True) - counts)).T
    for label, pairs in zip(labels, pairs_by_class, strict=True):
        if len(splits) > 3 and 2 * pairs.max() > pairs.sum() and setup.study.task.positive in (None, label):
            number = setup.splits[pairs.argmax()].number
            message = (
                f"Split {number} holds {pairs.max() / pairs.sum():.0%} of the pairs of rows behind "
                f"the AUC of `{label}`, so that figure says little of the other splits."
            )
            yield Note("ruled_auc", str(label), message)
