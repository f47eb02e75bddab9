"""Each model's test score in two runs, on the rows that both tested, with a paired interval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from threadpoolctl import threadpool_limits

from specc.audit.row_changes import Pairs
from specc.scoring.bootstrap import FEWEST_GROUPS, Bootstrap
from specc.scoring.metrics import Metric
from specc.scoring.predictions import UNPREDICTED, PredictedRows, Predictions
from specc.tasks import task_named
from specc.warehouse.caveats import metric_called
from specc.warehouse.frames import table_of
from specc.warehouse.runs import StoredRun

_PLACE = ["split", "row_id"]


class PairedChange(NamedTuple):
    """`low` and `high` bound the change. A figure is None where it is undefined."""

    model: str
    before: float | None
    after: float | None
    change: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class SharedTests:
    metric: str
    """The second run's first metric, as it is shown."""
    common: int = 0
    """How many rows both runs have."""
    kept: int = 0
    """How many of those are tested in matching splits, or in none, in the repeats that both runs have."""
    in_folds: bool = False
    """Whether both runs test every row, and not a holdout."""
    retargeted: int = 0
    """How many rows that both tested are left out, since their target differs."""
    rows: int = 0
    groups: int = 0
    changes: list[PairedChange] = field(default_factory=list)
    why_not: str | None = None
    """Why there are no `changes`."""


def shared_tests(a: StoredRun, b: StoredRun, pairs: Pairs | None) -> SharedTests:
    """`a` and `b` show one target each."""
    found = SharedTests(metric_called(b, b.metric))
    if pairs is None:
        return replace(found, why_not="a run has no data, and no `id` tells which rows are the same")
    ids = pl.DataFrame(list(pairs.items()), {"row_id_b": pl.String, "row_id": pl.String}, orient="row")
    old, new = _splits(a), _splits(b)
    ids = ids.join(old, "row_id", "semi").join(new, left_on="row_id_b", right_on="row_id", how="semi")
    found = replace(found, common=ids.height, kept=_kept(old, new, ids), in_folds=_all_tested(old, new))
    tested = (
        old.filter(part="test")
        .join(ids, "row_id")
        .join(
            new.filter(part="test").select(pl.all().name.suffix("_b")),
            left_on=["row_id_b", "repeat"],
            right_on=["row_id_b", "repeat_b"],
        )
        .sort("repeat", "split", "row_id")
    )
    models = [model for model in _models(b) if model in _models(a)]
    task = task_named(b.task, b.positive)
    obstacles = {
        "the tasks differ": a.task != b.task,
        "the positive classes differ": a.positive != b.positive,
        f"`{b.metric}` is not a built-in metric": b.metric not in task.metrics,
        "no model is in both runs": not models,
        "no row was tested in both runs": tested.is_empty(),
    }
    if why_not := next((text for text, holds in obstacles.items() if holds), None):
        return replace(found, why_not=why_not)
    before = _predicted(a, models, tested.select(_PLACE))
    after = _predicted(b, models, tested.select(split="split_b", row_id="row_id_b"))
    if task.has_curves and not np.array_equal(_grid(a), _grid(b)):
        return replace(found, why_not="the curves have different grids")
    equal = np.asarray(before[0].actual) == np.asarray(after[0].actual)
    same = equal.reshape(tested.height, -1).all(axis=1)
    found = replace(found, retargeted=tested.filter(~same)["row_id"].n_unique())
    if not same.any():
        return replace(found, why_not="no tested row has the same target in both runs")
    groups = _groups(tested)
    repeats = [
        np.flatnonzero(same & (tested["repeat"] == one).to_numpy())
        for one in tested.filter(same)["repeat"].unique().sort()
    ]
    changes = _changes(task.metric(b.metric), models, before, after, groups, repeats)
    rows = tested.filter(same)["row_id"].n_unique()
    return replace(found, rows=rows, groups=len(np.unique(groups[same])), changes=list(changes))


def _splits(run: StoredRun) -> pl.DataFrame:
    splits = table_of(run, "splits").select(*_PLACE, "part", "group_id", "repeat")
    # Format 1 stored no repeats. If it tested a row twice, each split stands for one.
    twice = splits.filter(part="test")["row_id"].is_duplicated().any()
    return splits.with_columns(
        pl.col("repeat").fill_null(pl.col("split") if twice else 0),
        pl.col("group_id").fill_null(pl.col("row_id")),
    )


def _all_tested(*runs: pl.DataFrame) -> bool:
    return all(one.filter(part="test")["row_id"].n_unique() == one["row_id"].n_unique() for one in runs)


def _kept(old: pl.DataFrame, new: pl.DataFrame, ids: pl.DataFrame) -> int:
    """A fold's number is arbitrary, so each repeat's folds are first paired to share the most rows."""

    def folds(splits: pl.DataFrame, rows: pl.Series, repeat: int) -> np.ndarray:
        """Numbered from 1. A row that is not tested has 0."""
        tested = splits.filter(part="test", repeat=repeat)
        found = dict(zip(tested["row_id"], tested["split"].rank("dense"), strict=True))
        return np.array([found.get(row, 0) for row in rows], dtype=int)

    kept = np.ones(ids.height, dtype=bool)
    for repeat in set(old["repeat"]) & set(new["repeat"]) if ids.height else ():
        before, after = folds(old, ids["row_id"], repeat), folds(new, ids["row_id_b"], repeat)
        shared = coo_array((np.ones(ids.height), (before, after))).toarray()
        ours, theirs = linear_sum_assignment(shared[1:, 1:], maximize=True)
        partners = np.full(len(shared), -1)
        partners[0], partners[ours + 1] = 0, theirs + 1
        kept &= partners[before] == after
    return int(kept.sum())


def _models(run: StoredRun) -> list[str]:
    """By rank, without single seeds."""
    seeds = set(table_of(run, "models").filter(role="seed")["model"])
    board = table_of(run, "leaderboard").sort("rank", nulls_last=True, maintain_order=True)
    return [model for model in dict.fromkeys(board["model"]) if model not in seeds]


def _grid(run: StoredRun) -> np.ndarray:
    return table_of(run, "curve_points")["x"].unique().sort().to_numpy()


def _groups(tested: pl.DataFrame) -> np.ndarray:
    """Rows are one group if either run has them so."""
    old, new = (tested[name].rank("dense").to_numpy().astype(np.int64) for name in ("group_id", "group_id_b"))
    size = old.max() + new.max() + 1
    links = coo_array((np.ones(len(old)), (old, old.max() + new)), shape=(size, size))
    return connected_components(links, directed=False)[1][old]


def _predicted(run: StoredRun, models: Sequence[str], places: pl.DataFrame) -> list[PredictedRows]:
    """Each model's stored test predictions, in the order of `places`."""
    task, fits = task_named(run.task), places["split"].to_numpy().astype(np.int64)

    def stored(name: str, *order: str) -> list[pl.DataFrame]:
        rows = places.with_row_index("at").join(table_of(run, name).filter(part="test"), _PLACE)
        by_model = rows.sort("at", *order).partition_by("model", as_dict=True)
        return [by_model[model,] for model in models]

    def matrix(column: pl.Series) -> np.ndarray:
        return column.to_numpy().reshape(places.height, -1)

    def of_curves(points: pl.DataFrame) -> PredictedRows:
        actual = np.ma.MaskedArray(matrix(points["actual"]), matrix(points["extended"]))
        return PredictedRows(actual, Predictions(matrix(points["predicted"])), fits)

    def of_classes(rows: pl.DataFrame, scores: pl.DataFrame) -> PredictedRows:
        scored = scores["class"].unique().sort().to_numpy().astype(str)
        given = rows["predicted_class"]
        # A formula may give a class that no row has.
        classes = np.union1d(scored, given.drop_nulls().to_numpy().astype(str))
        known = Predictions(np.zeros(len(rows), dtype=int), scored, matrix(scores["score"])).over(classes)
        codes = given.replace_strict(classes.tolist(), range(len(classes)), default=UNPREDICTED)
        predictions = Predictions(codes.to_numpy(), classes, known.scores)
        return PredictedRows(rows["actual_class"].to_numpy().astype(str), predictions, fits)

    def of_numbers(rows: pl.DataFrame) -> PredictedRows:
        return PredictedRows(rows["actual"].to_numpy(), Predictions(rows["predicted"].to_numpy()), fits)

    if task.has_curves:
        return list(map(of_curves, stored("curve_points", "x")))
    if task.has_classes:
        return list(map(of_classes, stored("predictions"), stored("class_scores", "class")))
    return list(map(of_numbers, stored("predictions")))


def _changes(
    metric: Metric,
    models: Sequence[str],
    before: Sequence[PredictedRows],
    after: Sequence[PredictedRows],
    groups: np.ndarray,
    repeats: Sequence[np.ndarray],
) -> Iterator[PairedChange]:
    """As on a leaderboard, a score is taken on each repeat's rows together, and averaged over repeats."""
    bootstrap = Bootstrap([groups[at] for at in repeats], seed=0)
    for model, *runs in zip(models, before, after, strict=True):
        tests = [[rows.take(at) for at in repeats] for rows in runs]
        old, new = map(metric.of_repeats, tests)
        low = high = np.nan
        if metric.entry.interval and bootstrap.size >= FEWEST_GROUPS:
            given = (
                label
                for rows in runs
                if rows.predictions.classes is not None
                for label in rows.predictions.values().tolist()
            )
            labels = list(dict.fromkeys(given))
            # A sum that is shared among threads depends on their number.
            with threadpool_limits(1):
                first, second = (bootstrap.resample(metric, own, labels) for own in tests)
            low, high = bootstrap.difference(second, first).interval()
        figures = (old, new, new - old, low, high)
        yield PairedChange(model, *(None if np.isnan(figure) else float(figure) for figure in figures))
