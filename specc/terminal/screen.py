"""The one screen that ends a run: the leading models, the metrics that fit, and the best few designs."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Console

from specc.catalogue.names import SELECTED
from specc.prose import counted, listed, quoted, rounded
from specc.terminal.designs import brief_design_boards
from specc.terminal.leaderboards import (
    Score,
    equations_in_words,
    external_boards,
    interval_text,
    leaderboard,
    ranked_scores,
    safety_in_words,
    scores_of,
    side_boards,
    with_reuse,
)
from specc.terminal.reliance import pointer_boards
from specc.terminal.tables import Board, Columns, fitted, print_boards, width_of
from specc.warehouse.caveats import metric_called, ties_in_words
from specc.warehouse.queries import query_run
from specc.warehouse.runs import PICKING, StoredRun

MOST_MODELS = 10
MOST_TIES = 4
MOST_ROWS = 12
"""Of the table that several targets share."""
PICKED = "(picked)"
ROLES = "SELECT DISTINCT model, role, kind FROM models"


def print_screen(run: StoredRun) -> None:
    print_boards(screen_of(run, Console().width))


def screen_of(run: StoredRun, width: int) -> list[Board]:
    """Its last line counts what is left out."""
    left: Counter[str] = Counter()
    targets = [(view, scores) for view in run.by_target() if (scores := scores_of(view))]
    for view, _ in targets:
        left["seed"] += len({model for model, role, _ in query_run(view, ROLES).rows if role == "seed"})
    if len(targets) > 1:
        boards = [_of_targets(targets, left)]
    else:
        boards = [board for target in targets for board in _of_target(*target, width, left)]
    boards = [*with_reuse(run, boards), *brief_design_boards(run, width, left), *pointer_boards(run)]
    if counts := [counted(count, noun) for noun, count in left.items() if count]:
        boards.append(Board(None, {}, 0, [f"Left out: {listed(counts)}. All of it: specc show {run.run_id}"]))
    return boards


def _of_target(run: StoredRun, scores: Sequence[Score], width: int, left: Counter[str]) -> list[Board]:
    ranked = [score.model for score in ranked_scores(run, scores)]
    shown = _leading(run, ranked)
    left["model"] += len(ranked) - len(shown)
    name = metric_called(run, run.metric)

    def fit(columns: Columns) -> Columns:
        if width_of(columns) > width:
            # The next column names the metric.
            columns = {"validation" if one == f"validation {name}" else one: columns[one] for one in columns}
        return fitted(columns, ("rank", "model", "validation", f"test {name}", "95% interval"), width, left)

    board = leaderboard(run, scores, shown, fit, MOST_TIES)
    equations = list(equations_in_words(run, ranked))
    left["equation"] += len(equations[1:])
    factors = list(safety_in_words(run, ranked))
    left["safety factor"] += 2 * len(factors[1:])
    boards = [board._replace(remarks=[*board.remarks, *equations[:1], *factors[:1]])]
    for side in external_boards(run, shown):
        boards.append(side._replace(columns=fitted(side.columns, ["model", name, "in domain"], width, left)))
    return boards


def _leading(run: StoredRun, ranked: Sequence[str]) -> list[str]:
    """The best baseline or formula stays, since it shows what the others are worth."""
    kinds = {model: kind for model, _, kind in query_run(run, ROLES).rows}
    yardstick = [model for model in ranked if kinds.get(model) in ("baseline", "formula")][:1]
    kept = list(dict.fromkeys([*yardstick, *ranked]))[:MOST_MODELS]
    return [model for model in ranked if model in kept]


def _of_targets(targets: Sequence[tuple[StoredRun, Sequence[Score]]], left: Counter[str]) -> Board:
    """Each target's first metric: the score of picking by validation, and then its leading models' own."""
    rows, tied, remarks = [], [], []
    for view, scores in targets:
        ranked = ranked_scores(view, scores)
        picked = [score for score in scores if (score.model, score.metric) == (SELECTED, view.metric)]
        shown = ranked[: max(1, MOST_ROWS // len(targets) - 2)]
        left["model"] += len(ranked) - len(shown)
        left["column"] += len({score.metric for score in scores}) - 1
        left["table"] += len(list(side_boards(view, [score.model for score in ranked])))
        left["equation"] += len(list(equations_in_words(view, [score.model for score in ranked])))
        for at, score in enumerate([*picked, *shown]):
            names = (None, None) if at else (view.only_target, metric_called(view, view.metric))
            own = (PICKED, None) if score.model == SELECTED else (score.model, rounded(score.validation))
            rows.append((*names, *own, rounded(score.test), interval_text(score.low, score.high)))
        tied += [view.only_target] * bool(ties_in_words(view))
        if view.positive is not None:
            remarks.append(f"The positive class of `{view.only_target}` is `{view.positive}`.")
    titles = ("target", "metric", "model", "validation", "test", "95% interval")
    columns: Columns = dict(zip(titles, zip(*rows, strict=True), strict=True))
    if PICKED in columns["model"]:
        remarks.insert(0, f"Quote {PICKED}: the score of {PICKING}, anew in each split.")
    if tied:
        remarks.append(f"For {quoted(tied)}, the test cannot tell the first model from some others.")
    return Board(None, columns, 3, [" ".join(remarks)] if remarks else [])
