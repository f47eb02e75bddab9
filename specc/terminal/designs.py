"""The best few designs of each question, as a person reads them."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from specc.data.expressions.checks import parse
from specc.prose import counted, listed, quoted, rounded
from specc.quoting import sql_text
from specc.terminal.tables import Board, Columns
from specc.warehouse.designs import Question, designs_of, questions_of
from specc.warehouse.runs import StoredRun

SHOWN = {"best": 3, "front": 5, "suggest": 12}
HOPEFUL = (
    "The best design's prediction is hopeful, since a search finds where a model errs in its favour. "
    "Test a design before relying on it."
)


def design_boards(run: StoredRun) -> Iterator[Board]:
    for question in questions_of(run):
        if not question.found:
            remark = f"None was found. The note on `{question.name}` says why."
            yield Board(f"Designs {question.name}", {}, 0, [remark])
            continue
        table = designs_of(run, question.name)
        rows = [table.rows[at] for at in _places(question)]
        numbers, *others = zip(*rows, strict=True)
        cells = dict(zip(question.columns, others, strict=True))
        columns: Columns = {table.columns[0]: numbers, **_columns(question, cells)}
        query = f"All columns, in SQL: FROM design({sql_text(run.study)}, {sql_text(question.name)})"
        yield Board(
            _title(question, len(rows)), columns, 1, [_remark(question, "improves_on" in columns), query]
        )


def _places(question: Question) -> Sequence[int]:
    """A front is shown from end to end."""
    count = min(question.found, SHOWN[question.kind])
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


def _columns(question: Question, cells: Mapping[str, Sequence[Any]]) -> Columns:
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
            rounded(value) if low is None else f"{rounded(value)} ({rounded(low)}, {rounded(high)})"
            for value, (low, high) in zip(predicted, ends, strict=True)
        ]
    in_intervals = {f"{target}_{end}" for target in predictions for end in ("lower", "upper")}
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


def _remark(question: Question, has_mark: bool) -> str:
    served: dict[str, list[str]] = {}
    for target, model in question.models.items():
        if question.stored_name(target) in question.columns:
            served.setdefault(model, []).append(target)
    models = [f"`{model}`" + f" for {quoted(own)}" * (len(served) > 1) for model, own in served.items()]
    has_intervals = any(f"{target}_lower" in question.columns for target in question.models)
    intervals = f", with {100 * question.settings['level']:g}% intervals" * has_intervals
    fixed = [f"{name} {value}" for name, value in question.settings["fixed"].items()]
    sentences = [
        f"Fixed: {', '.join(fixed)}." if fixed else "",
        f"Predicted by {listed(models)}{intervals}." if models else "",
        "`improves_on` is the best comparable tested row, less its scatter." if has_mark else "",
        HOPEFUL
        if question.kind != "suggest"
        else "These are chosen to learn from, and some will disappoint.",
    ]
    return " ".join(filter(None, sentences))
