"""The designs of each question as a person reads them: all, or the best few in brief."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from specc.data.expressions.checks import parse
from specc.prose import counted, listed, quoted, rounded
from specc.quoting import sql_text
from specc.terminal.tables import Board, Columns, fitted, width_of
from specc.warehouse.designs import Question, designs_of, questions_of
from specc.warehouse.runs import StoredRun

FEW = 3
HOPEFUL = (
    "The best design's prediction is hopeful, since a search finds where a model errs in its favour. "
    "Test a design before relying on it."
)


def design_boards(run: StoredRun) -> Iterator[Board]:
    for question in questions_of(run):
        columns = _table(run, question, range(question.found))
        query = f"All columns, in SQL: FROM design({sql_text(run.study)}, {sql_text(question.name)})"
        yield _board(question, columns, [_remark(question, columns, intervals=True), query])


def brief_design_boards(run: StoredRun, width: int, left: Counter[str]) -> Iterator[Board]:
    """A design keeps its inputs and goals. Their intervals give way if they do not fit beside them."""
    for question in questions_of(run):
        places = _places(question)
        left["design"] += question.found - len(places)
        columns = _table(run, question, places)
        # A goal may be a target's bound, such as `strength_lower`.
        goals = {name for goal in question.settings["goals"] for name in (goal, goal.rpartition("_")[0])}
        needed = {"#", *question.inputs, *goals, "in domain"}
        intervals = width_of({name: own for name, own in columns.items() if name in needed}) <= width
        if not intervals:
            bare = _table(run, question, places, intervals=False)
            left["column"] += sum(
                own != columns.get(name, own) for name, own in bare.items() if name in needed
            )
            columns = bare
            needed -= question.models.keys() - question.settings["goals"].keys()
        columns = fitted(columns, needed, width, left)
        if question.kind == "front" or width_of(columns) > width:
            # What does not fit goes on in a second table, and that must not be a goal.
            first = ["#", *question.settings["goals"]]
            columns = {name: columns[name] for name in first if name in columns} | columns
        yield _board(question, columns, [_remark(question, columns, intervals)])


def _board(question: Question, columns: Columns, remarks: Sequence[str]) -> Board:
    if not question.found:
        return Board(
            f"Designs {question.name}", {}, 0, [f"None was found. The note on `{question.name}` says why."]
        )
    return Board(_title(question, len(next(iter(columns.values())))), columns, 1, remarks)


def _table(run: StoredRun, question: Question, places: Sequence[int], intervals: bool = True) -> Columns:
    if not places:
        return {}
    table = designs_of(run, question.name)
    numbers, *others = zip(*(table.rows[at] for at in places), strict=True)
    cells = dict(zip(question.columns, others, strict=True))
    return {"#": numbers, **_columns(question, cells, intervals)}


def _places(question: Question) -> Sequence[int]:
    """A front is shown from end to end."""
    count = min(question.found, FEW)
    if question.kind != "front" or count == question.found:
        return range(count)
    return [round(n * (question.found - 1) / (count - 1)) for n in range(count)]


def _title(question: Question, shown: int) -> str:
    goals = [
        f"{goal} {name}" if isinstance(goal, str) else f"{name} near {goal:g}"
        for name, goal in question.settings["goals"].items()
    ]
    count = counted(question.found, "design")
    found = {"best": f"the best {count}", "front": f"a front of {count}", "suggest": f"{count} to test next"}
    some = f"{shown} of " if shown < question.found else ""
    return f"Designs {question.name}: {some}{found[question.kind]} ({', '.join(goals)})"


def _columns(question: Question, cells: Mapping[str, Sequence[Any]], intervals: bool) -> Columns:
    """The inputs that vary, what goals and conditions read, and each target's prediction."""
    columns: Columns = {
        name: cells[name] for name in question.inputs if name not in question.settings["fixed"]
    }
    if question.settings["candidates"]:
        # The file has all their digits.
        columns = {
            name: [Decimal(f"{one:.6g}") if isinstance(one, float) and abs(one) < 1e6 else one for one in own]
            for name, own in columns.items()
        }
    predictions: Columns = {}
    for target in question.models:
        if (predicted := cells.get(question.stored_name(target))) is None:
            continue
        none = [None] * len(predicted)
        ends = zip(cells.get(f"{target}_lower", none), cells.get(f"{target}_upper", none), strict=True)
        predictions[target] = [
            f"{rounded(value)} ({rounded(low)}, {rounded(high)})"
            if intervals and low is not None
            else rounded(value)
            for value, (low, high) in zip(predicted, ends, strict=True)
        ]
    in_intervals = {f"{target}_{end}" for target in predictions for end in ("lower", "upper") if intervals}
    limited = (name for text in question.settings["where"].values() for name in parse(text).columns)
    for name in [*question.settings["goals"], *(name for name in limited if name not in question.inputs)]:
        if name in cells and name not in {*columns, *predictions, *in_intervals}:
            columns[name] = [rounded(value) for value in cells[name]]
    if not all(in_domain := cells.get("in_domain", ())):
        predictions["in domain"] = in_domain
    # A suggestion's reasons say nothing if no gain is known, or if no condition is in doubt.
    for name, blank in (("expected_improvement", None), ("improves_on", None), ("chance_of_conditions", 1)):
        if question.kind == "suggest" and any(value != blank for value in cells.get(name, ())):
            predictions[name] = [rounded(value) for value in cells[name]]
    return columns | predictions


def _remark(question: Question, columns: Columns, intervals: bool) -> str:
    served: dict[str, list[str]] = {}
    for target, model in question.models.items():
        if (
            question.stored_name(target) in question.columns
            and {target, f"{target}_lower", f"{target}_upper"} & columns.keys()
        ):
            served.setdefault(model, []).append(target)
    models = [f"`{model}`" + f" for {quoted(own)}" * (len(served) > 1) for model, own in served.items()]
    has_intervals = intervals and any(f"{target}_lower" in question.columns for target in question.models)
    level = f", with {100 * question.settings['level']:g}% intervals" * has_intervals
    fixed = [f"{name} {value}" for name, value in question.settings["fixed"].items()]
    sentences = [
        f"Fixed: {', '.join(fixed)}." if fixed else "",
        f"Predicted by {listed(models)}{level}." if models else "",
        "`improves_on` is the best comparable tested row, less its scatter."
        if "improves_on" in columns
        else "",
        HOPEFUL
        if question.kind != "suggest"
        else "These are chosen to learn from, and some will disappoint.",
    ]
    return " ".join(filter(None, sentences))
