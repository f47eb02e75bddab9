"""What changed between two runs, and what that did to the scores.

Each cause is named once. Generated code that changed only because the spec did is not listed again.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from specc.audit.row_changes import RowChanges, matched_rows
from specc.audit.shared_tests import SharedTests, shared_tests
from specc.audit.spec_changes import Change, changes_between, code_changes, code_folders, spec_changes
from specc.warehouse.damage import require_intact
from specc.warehouse.designs import designs_of, questions_of
from specc.warehouse.frames import final_equations, table_of
from specc.warehouse.runs import StoredRun


class ScoreChange(NamedTuple):
    model: str
    metric: str
    part: str
    before: float | None
    after: float | None


@dataclass(frozen=True)
class Diff:
    a: StoredRun
    b: StoredRun
    spec: list[Change]
    inputs: list[str]
    """The input files that differ."""
    rows: RowChanges | None
    """None if the inputs differ and a run was imported without its data."""
    code: dict[str, list[str]]
    """File -> unified diff, except for generated code that only follows from the spec or the data."""
    environment: list[Change]
    scores_by_target: dict[str | None, list[ScoreChange]]
    """If each run has one target, the two are compared whatever they are called, under the key None."""
    equations: list[Change] = field(default_factory=list)
    """The equations on all rows that differ, for the models that have one in both runs."""
    designs: list[Change] = field(default_factory=list)
    """The questions whose designs differ, with each run's as a list of mappings."""
    shared_tests: dict[str | None, SharedTests] = field(default_factory=dict)
    """For each target of both runs, unless the results are identical: the rows that both tested."""

    @property
    def scores(self) -> list[ScoreChange]:
        """The scores that differ. Their part is `validation`, `test` or `external <table>`."""
        return [change for changes in self.scores_by_target.values() for change in changes]


def diff_runs(a: StoredRun, b: StoredRun) -> Diff:
    for run in (a, b):
        require_intact(replace(run, inputs={}))  # An input is checked when it is read.
    folders = code_folders(a, b)
    spec = [change for prefix, old, new in folders for change in spec_changes(prefix, old, new)]
    ours, theirs = set(a.inputs.values()), set(b.inputs.values())
    inputs = [name for run in (a, b) for name, digest in run.inputs.items() if digest in ours ^ theirs]
    environment = list(changes_between("", a.environment, b.environment))
    if a.environment.get("specc") != b.environment.get("specc"):
        environment = [change for change in environment if change.name != "specc_source"]
    rows, pairs = matched_rows(a, b)
    if rows is None and not inputs:
        rows = RowChanges()
    tests = {
        target: shared_tests(old, new, pairs)
        for target, (old, new) in views_by_target(a, b).items()
        if old and new and a.results_hash != b.results_hash
    }
    code = code_changes(folders, explained=bool(spec or inputs))
    scores = {target: _scores(*views) for target, views in views_by_target(a, b).items()}
    inputs = list(dict.fromkeys(inputs))
    return Diff(a, b, spec, inputs, rows, code, environment, scores, _equations(a, b), _designs(a, b), tests)


def views_by_target(
    a: StoredRun, b: StoredRun
) -> dict[str | None, tuple[StoredRun | None, StoredRun | None]]:
    """By target, its view in each run that has it."""
    if not any(view.only_target for run in (a, b) for view in run.by_target()):
        return {None: (a, b)}
    old, new = ({view.about.get("target"): view for view in run.by_target()} for run in (a, b))
    return {target: (old.get(target), new.get(target)) for target in old | new}


def _equations(a: StoredRun, b: StoredRun) -> list[Change]:
    changes = []
    for target, (first, second) in views_by_target(a, b).items():
        old, new = (final_equations(view) if view else {} for view in (first, second))
        for model in old:
            if model in new and old[model] != new[model]:
                changes.append(Change(f"{target}: {model}" if target else model, old[model], new[model]))
    return changes


def _designs(a: StoredRun, b: StoredRun) -> list[Change]:
    def answers(run: StoredRun) -> dict[str, list[dict[str, Any]]]:
        tables = {question.name: designs_of(run, question.name) for question in questions_of(run)}
        return {
            name: [dict(zip(table.columns[1:], row[1:], strict=True)) for row in table.rows]
            for name, table in tables.items()
        }

    old, new = answers(a), answers(b)
    return [
        Change(name, old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)
    ]


def _scores(a: StoredRun | None, b: StoredRun | None) -> list[ScoreChange]:
    old, new = (_scores_of(run) if run else {} for run in (a, b))
    return [
        ScoreChange(*key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)
    ]


def _scores_of(run: StoredRun) -> dict[tuple[str, str, str], float | None]:
    board, parts = table_of(run, "leaderboard").to_dicts(), ("validation", "test")
    external = table_of(run, "external").select("model", "metric", "external", "value").rows()
    return {(row["model"], row["metric"], part): row[part] for row in board for part in parts} | {
        (model, metric, f"external {table}"): value for model, metric, table, value in external
    }
