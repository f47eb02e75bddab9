"""What changed between two runs, and what that did to the scores.

Each cause is named once. Generated code that changed only because the spec did is not listed again.
"""

import json
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from difflib import unified_diff
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import click
import polars as pl
from pydantic import ValidationError

from specc.data.expressions.rounding import with_digits
from specc.data.source import CURVE_COLUMNS
from specc.manifest import RESOLVED, UPSTREAM, Manifest, code_checksums, code_in, upstream_folders
from specc.prose import counted, listed, rounded
from specc.spec.layers import stored_layers
from specc.spec.study import Spec
from specc.terminal.tables import print_heading, print_table, visible
from specc.warehouse.caveats import metric_called
from specc.warehouse.damage import require_intact
from specc.warehouse.designs import designs_of, questions_of
from specc.warehouse.formats import PlainTable
from specc.warehouse.frames import final_equations, read_table, table_of
from specc.warehouse.runs import DATASET, StoredRun

MOST_LISTED = 20
MOST_PAIRS = 250_000
"""Beyond this, rows that differ are not each compared with every other."""
ORDERED_KEYS = ("target", "derive", "filters", "models", "combiners", "grid", "random", "bayes")
"""The mappings of a spec in which order counts."""

Rows = dict[str, tuple[Any, ...]]


class Change(NamedTuple):
    """A value that differs. It is None in a run that lacks it."""

    name: str
    before: Any
    after: Any


class ScoreChange(NamedTuple):
    model: str
    metric: str
    part: str
    before: float | None
    after: float | None


class Cell(NamedTuple):
    row_id: str
    """The row's id in the second run."""
    column: str
    before: Any
    after: Any


@dataclass(frozen=True)
class RowChanges:
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    derived: dict[str, int] = field(default_factory=dict)
    """Computed columns, and in how many rows each differs."""
    columns_added: list[str] = field(default_factory=list)
    columns_removed: list[str] = field(default_factory=list)
    reordered: bool = False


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

    @property
    def scores(self) -> list[ScoreChange]:
        """The scores that differ. Their part is `validation`, `test` or `external <table>`."""
        return [change for changes in self.scores_by_target.values() for change in changes]


def diff_runs(a: StoredRun, b: StoredRun) -> Diff:
    for run in (a, b):
        require_intact(replace(run, inputs={}))  # No input is read.
    folders = _code_folders(a, b)
    spec = [change for prefix, old, new in folders for change in _spec_changes(prefix, old, new)]
    ours, theirs = set(a.inputs.values()), set(b.inputs.values())
    inputs = [name for run in (a, b) for name, digest in run.inputs.items() if digest in ours ^ theirs]
    environment = list(_changes("", a.environment, b.environment))
    if a.environment.get("specc") != b.environment.get("specc"):
        environment = [change for change in environment if change.name != "specc_source"]
    rows = _dataset_changes(a, b) if inputs else RowChanges()
    code = _code(folders, explained=bool(spec or inputs))
    scores = {target: _scores(*views) for target, views in _paired(a, b).items()}
    inputs = list(dict.fromkeys(inputs))
    return Diff(a, b, spec, inputs, rows, code, environment, scores, _equations(a, b), _designs(a, b))


def _code_folders(a: StoredRun, b: StoredRun) -> list[tuple[str, Path, Path]]:
    """Both runs' code, and that of each study that both draw on, after the prefix that its keys get."""
    old, new = a.folder / "code", b.folder / "code"
    before = {folder.name: folder for folder in upstream_folders(old)}
    shared = [folder for folder in upstream_folders(new) if folder.name in before]
    return [("", old, new), *((f"{folder.name}: ", before[folder.name], folder) for folder in shared)]


def _written(manifest: Manifest) -> dict[str, Any]:
    """The stored spec's values as they were written, merged with those that it extends."""
    return stored_layers(manifest.spec_files()).values | {"study": manifest.study}


def _spec_changes(prefix: str, before: Path, after: Path) -> list[Change]:
    a, b = Manifest.read(before), Manifest.read(after)
    if a.spec_hash == b.spec_hash:
        return []
    written = _written(a), _written(b)
    try:
        # Validating expands short forms and fills in defaults, so neither shows as a change.
        specs = [Spec.model_validate(values) for values in written]
        old, new = (spec.model_dump(mode="json", by_alias=True) for spec in specs)
        # An entry that only one spec has is shown without the defaults that it never wrote.
        for spec, own, other in zip(specs, (old, new), (new, old), strict=True):
            given = spec.model_dump(mode="json", by_alias=True, exclude_unset=True)
            for key in ("models", "combiners"):
                own[key] |= {name: one for name, one in given.get(key, {}).items() if name not in other[key]}
    except ValidationError:
        old, new = written
    if isinstance(old.get("target"), list) or isinstance(new.get("target"), list):
        old, new = (spec | {"target": _by_column(spec.get("target"))} for spec in (old, new))
    return list(_changes(prefix, old, new))


def _by_column(targets: Any) -> dict[str, Any]:
    """A list of targets as a mapping, so that a change is shown under the target that it is to."""
    items = targets if isinstance(targets, list) else [targets]
    return {str(item.get("column") if isinstance(item, dict) else item): item for item in items}


def _changes(prefix: str, a: dict[str, Any], b: dict[str, Any]) -> Iterator[Change]:
    for key in a | b:
        old, new = a.get(key), b.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _changes(f"{prefix}{key}.", old, new)
            orders = [name for name in old if name in new], [name for name in new if name in old]
            if key in ORDERED_KEYS and orders[0] != orders[1]:
                yield Change(f"{prefix}{key} (order)", *orders)
        elif key == "search" and _are_stages(old) and _are_stages(new) and len(old) == len(new):
            for at, stages in enumerate(zip(old, new, strict=True)):
                yield from _changes(f"{prefix}{key}{f'[{at}]' if len(old) > 1 else ''}.", *stages)
        elif old != new or type(old) is not type(new) or (key in a) != (key in b):
            yield Change(f"{prefix}{key}", old, new)


def _are_stages(value: Any) -> TypeGuard[list[dict[str, Any]]]:
    return isinstance(value, list) and all(isinstance(stage, dict) for stage in value)


def _dataset_changes(a: StoredRun, b: StoredRun) -> RowChanges | None:
    if not (a.has_data and b.has_data):
        return None
    derived: set[str] = set()
    numbered = False
    for run in (a, b):
        spec = _written(Manifest.read(run.folder / "code"))
        names = [*(spec.get("derive") or ()), *(CURVE_COLUMNS if spec.get("curve") else ())]
        derived |= {run.renamed.get(name, name) for name in names}
        numbered |= not (isinstance(spec["data"], dict) and spec["data"].get("id"))
    return row_changes(read_table(a, DATASET), read_table(b, DATASET), derived, numbered)


def row_changes(a: pl.DataFrame, b: pl.DataFrame, derived: Collection[str], numbered: bool) -> RowChanges:
    """Rows are matched by `row_id` or, if that only gives their position (`numbered`), by content."""
    shared = [name for name in a.columns[1:] if name in b.columns]
    read = [name for name in shared if name not in derived]
    old, new = _rows(a, read), _rows(b, read)
    pairs = _by_content(old, new) if numbered else {row: row for row in new if row in old}
    counts = {}
    for name in shared:
        if name in derived:
            before, after = _rows(a, [name]), _rows(b, [name])
            counts[name] = sum(before[was] != after[now] for now, was in pairs.items())
    kept = dict.fromkeys(pairs[row] for row in new if row in pairs)
    return RowChanges(
        added=[row for row in new if row not in pairs],
        removed=[row for row in old if row not in kept],
        cells=[
            Cell(row, name, was, now)
            for row in new
            if row in pairs
            for name, was, now in zip(read, old[pairs[row]], new[row], strict=True)
            if was != now
        ],
        derived={name: count for name, count in counts.items() if count},
        columns_added=[name for name in b.columns if name not in a.columns and name not in derived],
        columns_removed=[name for name in a.columns if name not in b.columns and name not in derived],
        reordered=list(kept) != [row for row in old if row in kept],
    )


def _rows(frame: pl.DataFrame, columns: Sequence[str]) -> Rows:
    values = (frame.get_column(name).to_list() for name in ("row_id", *columns))
    return {row[0]: row[1:] for row in zip(*values, strict=True)}


def _by_content(old: Rows, new: Rows) -> dict[str, str]:
    """New id -> old id. Equal rows are paired first, then the most alike, wherever they now stand."""
    pairs = {row: row for row in new if old[row] == new[row]} if old.keys() == new.keys() else {}
    waiting: defaultdict[str, deque[str]] = defaultdict(deque)
    for row, values in old.items():
        if row not in pairs:
            waiting[_key(values)].append(row)
    for row, values in new.items():
        if row not in pairs and (equal := waiting[_key(values)]):
            pairs[row] = equal.popleft()
    taken = set(pairs.values())
    gone, arrived = [row for row in old if row not in taken], [row for row in new if row not in pairs]
    if len(gone) * len(arrived) > MOST_PAIRS:
        return pairs | (dict(zip(arrived, gone, strict=True)) if len(gone) == len(arrived) else {})
    likeness = [
        (sum(x == y for x, y in zip(old[was], new[now], strict=True)), -abs(i - j), was, now)
        for i, was in enumerate(gone)
        for j, now in enumerate(arrived)
    ]
    for same, _, was, now in sorted(likeness, reverse=True):
        if 2 * same >= len(new[now]) and now not in pairs and was not in taken:
            pairs[now] = was
            taken.add(was)
    return pairs


def _key(values: tuple[Any, ...]) -> str:
    # One added decimal turns a column of integers into floats, so 2.0 must equal 2.
    return repr([int(v) if isinstance(v, float) and v.is_integer() else v for v in values])


def _code(folders: list[tuple[str, Path, Path]], explained: bool) -> dict[str, list[str]]:
    """If a change of spec or data has `explained` the generated code, only the user's own is compared."""
    found = {}
    for prefix, old, new in folders:
        (before, own_before), (after, own_after) = _files(old), _files(new)
        for name in sorted(own_before | own_after if explained else before.keys() | after.keys()):
            if lines := list(unified_diff(before.get(name, []), after.get(name, []), n=0, lineterm=""))[2:]:
                found[prefix + name] = lines
    return found


def _files(folder: Path) -> tuple[dict[str, list[str]], set[str]]:
    """Each file's lines, and the files that the user wrote or edited."""
    manifest = Manifest.read(folder)
    code = {name: text for name, text in code_in(folder).items() if not name.startswith(f"{UPSTREAM}/")}
    code.pop(RESOLVED, None)  # It repeats what the spec and the code say.
    edited = {name for name, _ in code_checksums(code).items() ^ manifest.files.items()}
    lines = {name: text.decode(errors="backslashreplace").splitlines() for name, text in code.items()}
    return lines, edited | set(manifest.modules)


def _paired(a: StoredRun, b: StoredRun) -> dict[str | None, tuple[StoredRun | None, StoredRun | None]]:
    """By target, its view in each run that has it."""
    if not any(view.only_target for run in (a, b) for view in run.by_target()):
        return {None: (a, b)}
    old, new = ({view.about.get("target"): view for view in run.by_target()} for run in (a, b))
    return {target: (old.get(target), new.get(target)) for target in old | new}


def _equations(a: StoredRun, b: StoredRun) -> list[Change]:
    changes = []
    for target, (first, second) in _paired(a, b).items():
        old, new = (final_equations(view) if view else {} for view in (first, second))
        for model in old:
            if model in new and old[model] != new[model]:
                changes.append(Change(f"{target}: {model}" if target else model, old[model], new[model]))
    return changes


def _equation_lines(change: Change) -> list[str]:
    """With short constants, unless those hide the change."""
    short = [with_digits(text) for text in change[1:]]
    before, after = short if short[0] != short[1] else change[1:]
    return [change.name, f"  -{before}", f"  +{after}"]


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


def _design_lines(diff: Diff) -> Iterator[str]:
    """How many designs each run has, and what differs in the first."""
    questions = [{question.name: question for question in questions_of(run)} for run in (diff.a, diff.b)]
    for name, old, new in diff.designs:
        before, after = ("(not asked)" if own is None else counted(len(own), "design") for own in (old, new))
        yield f"{name}: {before} -> {after}"
        if old is not None and new is not None:
            models = _changes("the model of ", *(own[name].models for own in questions))
            yield from (f"  {_line(change)}" for change in models)
        if old and new:
            first = [
                f"{key} {rounded(was)} -> {rounded(now)}" for key, was, now in _changes("", old[0], new[0])
            ]
            yield f"  the first: {listed(first, MOST_LISTED) or 'the same'}"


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


def print_diff(diff: Diff) -> None:
    a, b = diff.a, diff.b
    click.echo(f"From run {a.run_id} ({a.study}) to run {b.run_id} ({b.study}).")
    sections = {
        "Spec": [_line(change) for change in diff.spec],
        "Data": list(_data(diff)),
        "Code": [
            line for name, lines in diff.code.items() for line in (name, *(f"  {one}" for one in lines))
        ],
        "Libraries and machine": [_line(change) for change in diff.environment],
    }
    for title, lines in sections.items():
        if lines:
            click.echo()
            print_heading(title)
            click.echo("\n".join(f"  {visible(line)}" for line in lines))
    if not any(sections.values()):
        click.echo("Spec, data, code and libraries are the same.")
    if diff.equations:
        click.echo()
        print_heading("Equations, on all rows")
        click.echo("\n".join(f"  {visible(line)}" for one in diff.equations for line in _equation_lines(one)))
    if diff.designs:
        click.echo()
        print_heading("Designs")
        click.echo("\n".join(f"  {visible(line)}" for line in _design_lines(diff)))
    click.echo()
    if a.results_hash == b.results_hash:
        click.echo("The other results are identical." if diff.designs else "The results are identical.")
    elif not diff.scores:
        click.echo("The results differ, but no validation or test score does.")
    if diff.scores:
        print_table(_score_table(diff))
    if a.averages_splits != b.averages_splits:
        click.echo(
            "One run's scores were averaged over splits, by specc 0.1, so they are not of the same thing."
        )
        return
    for target, (old, new) in _paired(a, b).items():
        of = "" if target is None else f" of `{visible(target)}`"
        if old is None or new is None:
            click.echo(f"Only the {'first' if old else 'second'} run has scores{of}.")
            continue
        if old.about.get("test_hash") != new.about.get("test_hash"):
            click.echo(
                f"The test rows{of} or their targets differ, so the test scores are not of the same thing."
            )
        if old.positive != new.positive:
            click.echo(f"The positive class{of} differs, so its metrics are not of the same thing.")


def _score_table(diff: Diff) -> PlainTable:
    pairs, rows = _paired(diff.a, diff.b), []
    for target, changes in diff.scores_by_target.items():
        for model, metric, part, old, new in changes:
            names = dict.fromkeys(metric_called(view, metric) for view in pairs[target] if view)
            rows.append((target, model, " -> ".join(names), part, *_shown(old, new)))
    table = PlainTable(["target", "model", "metric", "part", "before", "after", "change"], rows)
    return table.without("target") if None in pairs else table


def _data(diff: Diff) -> Iterator[str]:
    if not diff.inputs:
        return
    yield f"in {listed(diff.inputs, MOST_LISTED)}:"
    if (rows := diff.rows) is None:
        yield "the rows cannot be compared, since a run was imported without its data"
        return
    named = {
        "columns added": rows.columns_added,
        "columns removed": rows.columns_removed,
        "rows added, or no longer filtered out": rows.added,
        "rows removed, or now filtered out": rows.removed,
    }
    lines = [f"{what}: {listed(names, MOST_LISTED)}" for what, names in named.items() if names]
    lines += [
        _line(Change(f"row {c.row_id}, {c.column}", c.before, c.after)) for c in rows.cells[:MOST_LISTED]
    ]
    if len(rows.cells) > MOST_LISTED:
        lines.append(f"and {len(rows.cells) - MOST_LISTED} more cells")
    if rows.reordered:
        lines.append("the rows are in another order")
    lines += [
        f"the derived column {name} follows in {count} of the rows" for name, count in rows.derived.items()
    ]
    yield from lines or ["no cell of the study's dataset differs"]


def _line(change: Change) -> str:
    before, after = (
        "(none)" if value is None else json.dumps(_without_empty_keys(value), ensure_ascii=False, default=str)
        for value in change[1:]
    )
    return f"{change.name}: {before} -> {after}"


def _without_empty_keys(value: object) -> object:
    if not isinstance(value, dict):
        return value
    return {key: _without_empty_keys(item) for key, item in value.items() if item not in (None, {}, [])}


def _shown(before: float | None, after: float | None) -> list[Decimal | None]:
    """Both scores and their difference, to six digits."""
    change = None if before is None or after is None else after - before
    return [None if value is None else Decimal(f"{value:.6g}") for value in (before, after, change)]
