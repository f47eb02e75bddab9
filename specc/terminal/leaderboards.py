"""A run's scores as a person reads them, in a terminal or a notebook: a leaderboard for each target."""

import math
from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import Any, NamedTuple

from specc.catalogue.names import SELECTED
from specc.prose import counted, listed, rounded
from specc.terminal.designs import design_boards
from specc.terminal.tables import Board, Columns, table_lines, visible
from specc.warehouse.caveats import metric_called, reuse_of, ties_in_words
from specc.warehouse.factors import factors_of, fixed_formulas, whose_factors
from specc.warehouse.formats import PlainTable
from specc.warehouse.queries import query_run
from specc.warehouse.runs import AVERAGED, PICKING, StoredRun

SCORES = """
SELECT model, metric, test, validation, test_low, test_high, rank FROM leaderboard
WHERE model NOT IN (SELECT model FROM models WHERE role = 'seed')
"""
SEEDS = """
SELECT parent, metric, count(*), avg(validation), stddev_samp(validation), avg(test), stddev_samp(test)
FROM (SELECT *, row_number() OVER () AS place FROM leaderboard)
JOIN (SELECT DISTINCT model, parent FROM models WHERE role = 'seed') USING (model)
GROUP BY parent, metric HAVING count(test) > 0 ORDER BY min(place)
"""
THRESHOLDS = """
SELECT model, split IS NULL AS on_all_rows, min(threshold), max(threshold)
FROM (SELECT model, split, try_cast(details->>'threshold' AS DOUBLE) AS threshold FROM models)
WHERE threshold IS NOT NULL GROUP BY ALL
"""
EQUATIONS = """
SELECT model, expression, size, kind NOT IN ('equation', 'formula') FROM equations
JOIN (
    SELECT DISTINCT model, kind FROM models
    WHERE role = 'model' AND (kind <> 'formula' OR (details->>'constants') <> '{}')
) USING (model)
WHERE split IS NULL
"""
LARGEST_LINEAR = 80
EXTERNAL = 'SELECT "external", model, metric, value, low, high, n, in_domain FROM "external"'


class Score(NamedTuple):
    model: str
    metric: str
    test: float | None
    validation: float | None
    low: float | None
    high: float | None
    rank: int | None


def boards_of(run: StoredRun) -> list[Board]:
    """With several targets a summary comes first. Each leaderboard is followed by its other tables.

    The designs come last.
    """
    targets = [(view, scores) for view in run.by_target() if (scores := scores_of(view))]
    boards = [_summary(targets)] if len(targets) > 1 else []
    for view, scores in targets:
        ranked = [score.model for score in ranked_scores(view, scores)]
        board = leaderboard(view, scores, ranked)
        boards.append(board._replace(remarks=[*board.remarks, *equations_in_words(view, ranked)]))
        boards += [*_seeds(view), *side_boards(view, ranked)]
    return [*with_reuse(run, boards), *design_boards(run)]


def with_reuse(run: StoredRun, boards: Sequence[Board]) -> Sequence[Board]:
    """The first board says whether other specs were scored on the same rows."""
    if boards and (reuse := reuse_of(run).in_words()):
        return [boards[0]._replace(remarks=[*boards[0].remarks, reuse]), *boards[1:]]
    return boards


def side_boards(run: StoredRun, models: Sequence[str]) -> list[Board]:
    return [*_safety(run, models), *external_boards(run, models)]


def external_boards(run: StoredRun, models: Sequence[str]) -> list[Board]:
    return list(_external(run, models, _thresholds(run)))


def leaderboards_as_text(run: StoredRun) -> str:
    parts = [f"{run.study}: run {run.run_id}"]
    for title, columns, _, remarks in boards_of(run):
        lines = (
            table_lines(PlainTable(list(columns), list(zip(*columns.values(), strict=True))))
            if columns
            else []
        )
        parts += ["\n".join([visible(title), *lines] if title else lines), *map(visible, remarks)]
    return "\n\n".join(parts)


def leaderboards_as_html(run: StoredRun) -> str:
    parts = []
    for number, (title, columns, _, remarks) in enumerate(boards_of(run)):
        caption = ". ".join(filter(None, [None if number else f"{run.study}: run {run.run_id}", title]))
        lines = ["".join(f"<th>{escape(name)}</th>" for name in columns)]
        for row in zip(*columns.values(), strict=True):
            lines.append("".join(f"<td>{escape(visible(value))}</td>" for value in row))
        rows = "".join(f"<tr>{line}</tr>" for line in lines)
        parts.append(f"<table><caption>{escape(caption)}</caption>{rows}</table>")
        parts += [f"<p>{escape(remark)}</p>" for remark in remarks]
    return "".join(parts)


def scores_of(run: StoredRun) -> list[Score]:
    """All but those of single seeds."""
    return [Score(*row) for row in query_run(run, SCORES).rows]


def ranked_scores(run: StoredRun, scores: Sequence[Score]) -> list[Score]:
    """Each model's score on the first metric, by rank, with the unranked last."""
    first = [score for score in scores if score.metric == run.metric and score.model != SELECTED]
    return sorted(first, key=lambda score: score.rank or math.inf)


def _summary(targets: Sequence[tuple[StoredRun, Sequence[Score]]]) -> Board:
    """The test score is that of picking by validation, since the winner's own would flatter it.

    So the winner is not named in the row, where the score would be read as its own.
    """
    best = [ranked_scores(view, scores)[0] for view, scores in targets]
    quoted = [
        next((score for score in scores if (score.model, score.metric) == (SELECTED, view.metric)), winner)
        for (view, scores), winner in zip(targets, best, strict=True)
    ]
    columns: Columns = {
        "target": [view.only_target for view, _ in targets],
        "score of": [PICKING if score.model == SELECTED else score.model for score in quoted],
        "metric": [metric_called(view, view.metric) for view, _ in targets],
        "test": [rounded(score.test) for score in quoted],
        "95% interval": [interval_text(score.low, score.high) for score in quoted],
    }
    picked = any(score.model == SELECTED for score in quoted)
    remark = "The pick is made anew in each split. Each model's own scores are in its target's leaderboard."
    return Board(None, columns, 1, [remark] * picked)


def leaderboard(
    run: StoredRun,
    scores: Sequence[Score],
    models: Sequence[str],
    fit: Callable[[Columns], Columns] = dict,
    most_ties: int | None = None,
) -> Board:
    """The first metric has its validation score, test score and interval. The others have test scores."""
    first = [score for score in ranked_scores(run, scores) if score.model in models]
    name, thresholds = metric_called(run, run.metric), _thresholds(run)
    columns: Columns = {
        "rank": [score.rank for score in first],
        "model": [score.model for score in first],
        f"validation {name}": [rounded(score.validation) for score in first],
        f"test {name}": [rounded(score.test) for score in first],
        **_if_any("95% interval", [interval_text(score.low, score.high) for score in first]),
    }
    tests = {(score.model, score.metric): score.test for score in scores}
    metrics = dict.fromkeys(score.metric for score in scores)
    for metric in metrics:
        columns[f"test {metric_called(run, metric)}"] = [
            rounded(tests.get((score.model, metric))) for score in first
        ]
    columns |= _if_any("threshold", [thresholds.get((score.model, False)) for score in first])
    columns = fit(columns)
    means = [metric for metric in metrics if metric_called(run, metric) != metric]
    remarks = [
        run.positive is not None and f"The positive class is `{run.positive}`.",
        "threshold" in columns
        and "A model predicts it where the score reaches its threshold. A range is that of the splits.",
        means and f"For {listed(means)}, the mean is over classes.",
    ]
    paragraphs = [
        " ".join(remark for remark in remarks if isinstance(remark, str)),
        _picking(run, scores),
        ties_in_words(run, most_ties),
        AVERAGED if run.averages_splits else None,
    ]
    title = None if run.only_target is None else f"{run.only_target} ({run.task})"
    return Board(title, columns, 2, list(filter(None, paragraphs)))


def equations_in_words(run: StoredRun, ranked: Sequence[str]) -> Iterator[str]:
    """What was discovered or calibrated.

    A linear model's many terms are left to the report, unless it ranks first in a study of formulas.
    """
    found = {model: rest for model, *rest in query_run(run, EQUATIONS).rows}
    models = [model for model in ranked if model in found and not found[model][2]]
    if ranked and (best := ranked[0]) in found and best not in models and (models or fixed_formulas(run)):
        if found[best][1] <= LARGEST_LINEAR:
            models.insert(0, best)
        else:
            yield f"`{best}`, fitted to all rows, is too long to print. It is in the table `equations`."
    for model in models:
        # Reading expressions needs Polars, which other runs are shown without.
        from specc.data.expressions.readable import readable, with_brackets
        from specc.data.expressions.rounding import with_digits

        text, remarks, target = found[model][0], [], run.about["target"]
        if found[model][2]:
            others = query_run(run, "SELECT expression FROM equations WHERE split IS NULL").rows
            shown = readable(text, target, [one for (one,) in others])
            text, remarks = with_brackets(shown.expression), shown.remarks
        text = " ".join(with_digits(text, 6).split())
        yield ". ".join(
            filter(None, [f"`{model}`, fitted to all rows: {target} = {text}", " ".join(remarks)])
        )


def _seeds(run: StoredRun) -> Iterator[Board]:
    rows = [
        (parent, metric_called(run, metric), *map(rounded, figures))
        for parent, metric, *figures in query_run(run, SEEDS).rows
    ]
    if rows:
        titles = ("model", "metric", "seeds", "validation mean", "validation SD", "test mean", "test SD")
        opening = "Single" if run.only_target is None else f"{run.only_target}, single"
        columns: Columns = dict(zip(titles, zip(*rows, strict=True), strict=True))
        yield Board(f"{opening} seeds, each of which is in the table `leaderboard`", columns, 2)


def _safety(run: StoredRun, ranked: Sequence[str]) -> Iterator[Board]:
    if not (found := factors_of(run, ranked)):
        return
    columns: Columns = {"model": list(found)}
    for name in ("characteristic", "design"):
        columns[name] = [_factor(own[name]) for own in found.values()]
    opening = "Safety" if run.only_target is None else f"{run.only_target}, safety"
    title = f"{opening} factors on the prediction: {_levels(next(iter(found.values())))}"
    yield Board(title, columns, 1, list(filter(None, [whose_factors(run, found)])))


def safety_in_words(run: StoredRun, ranked: Sequence[str]) -> Iterator[str]:
    """A sentence for each model that has factors."""
    for model, own in factors_of(run, ranked).items():
        whose = ", as fitted in each split" if whose_factors(run, {model: own}) else ""
        yield (
            f"Safety factors of `{model}`{whose}: characteristic {_factor(own['characteristic'])}, "
            f"design {_factor(own['design'])} ({_levels(own)})."
        )


def _factor(value: float | None) -> object:
    return "none" if value is None else rounded(value)


def _levels(statistics: dict[str, Any]) -> str:
    return f"{100 * statistics['fractile']:g}% fractile, beta {statistics['beta']:g}"


def _thresholds(run: StoredRun) -> dict[tuple[str, bool], Any]:
    """By model and by whether it was trained on all rows: the threshold, or its range over the splits."""
    rows = query_run(run, THRESHOLDS).rows if run.positive is not None else []
    return {
        (model, on_all_rows): " to ".join(dict.fromkeys(f"{end:.4g}" for end in ends))
        for model, on_all_rows, *ends in rows
    }


def _external(
    run: StoredRun, ranked: Sequence[str], thresholds: dict[tuple[str, bool], Any]
) -> Iterator[Board]:
    """The models keep the leaderboard's order, since nothing is chosen on an external table.

    So `selected`, which here is the first of them, needs no row.
    """
    rows = query_run(run, EXTERNAL).rows if run.about.get("external") else []
    for table in dict.fromkeys(row[0] for row in rows):
        found = {(model, metric): rest for name, model, metric, *rest in rows if name == table}
        models = [model for model in ranked if (model, run.metric) in found]
        columns: Columns = {"model": models}
        for metric in dict.fromkeys(metric for _, metric in found):
            scores = [found.get((model, metric), [None] * 3)[:3] for model in models]
            columns[metric_called(run, metric)] = [
                f"{rounded(value)} ({interval_text(low, high)})"
                if None not in (value, low)
                else rounded(value)
                for value, low, high in scores
            ]
        shares = [found[model, run.metric][4] for model in models]
        columns |= _if_any("in domain", [None if share is None else _percent(share) for share in shares])
        columns |= _if_any("threshold", [thresholds.get((model, True)) for model in models])
        size = counted(max(rest[3] or 0 for rest in found.values()), "row")
        opening = "External" if run.only_target is None else f"{run.only_target}, external"
        yield Board(f"{opening} table {table}: {size}, with 95% intervals", columns, 1)


def _picking(run: StoredRun, scores: Sequence[Score]) -> str | None:
    said: list[str] = []
    for score in scores:
        if score.model == SELECTED and score.test is not None:
            test, low, high = map(rounded, [score.test, score.low, score.high])
            interval = "" if said or low is None else f" (95% interval {low} to {high})"
            said.append(f"{metric_called(run, score.metric)} {test}{interval}")
    return f"{PICKING.capitalize()} gives test {', '.join(said)}." if said else None


def interval_text(low: float | None, high: float | None) -> str | None:
    return None if low is None else f"{rounded(low)}, {rounded(high)}"


def _percent(share: float) -> str:
    """Rounding never makes all or none of some."""
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


def _if_any(title: str, values: Sequence[object]) -> Columns:
    return {title: values} if any(value is not None for value in values) else {}
