"""A diff as the terminal shows it."""

import json
from collections.abc import Collection, Iterator
from decimal import Decimal

import click

from specc.audit.diff import Diff, views_by_target
from specc.audit.row_changes import RowChanges
from specc.audit.shared_tests import SharedTests
from specc.audit.spec_changes import Change, changes_between
from specc.data.expressions.rounding import with_digits
from specc.prose import counted, listed, rounded
from specc.scoring.bootstrap import FEWEST_GROUPS
from specc.terminal.leaderboards import interval_text
from specc.terminal.tables import print_heading, print_paragraph, print_table, visible
from specc.warehouse.caveats import metric_called
from specc.warehouse.designs import questions_of
from specc.warehouse.formats import PlainTable
from specc.warehouse.frames import table_of

MOST_LISTED = 20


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
        _print_scores(diff)
    if a.averages_splits != b.averages_splits:
        click.echo(
            "One run's scores were averaged over splits, by specc 0.1, so they are not of the same thing."
        )
    for target, (old, new) in views_by_target(a, b).items():
        of = "" if target is None else f" of `{visible(target)}`"
        if old is None or new is None:
            click.echo(f"Only the {'first' if old else 'second'} run has scores{of}.")
            continue
        if a.averages_splits == b.averages_splits and old.about.get("test_hash") != new.about.get(
            "test_hash"
        ):
            click.echo(
                f"The test rows{of} or their targets differ, so the test scores are not of the same thing."
            )
        if old.positive != new.positive:
            click.echo(f"The positive class{of} differs, so its metrics are not of the same thing.")
    for target, tests in diff.shared_tests.items():
        click.echo()
        print_heading(f"On the rows{'' if target is None else f' of `{target}`'} that both runs tested")
        _print_shared(tests)


def _print_shared(tests: SharedTests) -> None:
    if tests.kept < tests.common:
        place = "test fold, however the folds are numbered" if tests.in_folds else "place in training or test"
        print_paragraph(
            f"Only {tests.kept:,} of the {tests.common:,} rows that both runs have kept their {place}. So "
            "the models learned from other rows, and each change mixes that reshuffling with any real change."
        )
    if tests.retargeted:
        print_paragraph(f"Left out, since the target differs: {counted(tests.retargeted, 'tested row')}.")
    if tests.why_not:
        print_paragraph(f"The models cannot be compared row by row: {tests.why_not}.")
        return
    rows = [
        (one.model, *map(rounded, (one.before, one.after, one.change)), interval_text(one.low, one.high))
        for one in tests.changes
    ]
    table = PlainTable(["model", "before", "after", "change", "95% interval"], rows)
    bounded = any(one.low is not None for one in tests.changes)
    print_table(table if bounded else table.without("95% interval"))
    if bounded:
        remark = "The interval is paired, by groups. It covers the choice of test rows, not of training rows."
    elif tests.groups < FEWEST_GROUPS:
        remark = f"An interval needs {FEWEST_GROUPS} groups."
    else:
        remark = "The metric has no interval here."
    print_paragraph(
        f"Test {tests.metric} on {counted(tests.rows, 'row')} in {counted(tests.groups, 'group')}. {remark}"
    )


def _print_scores(diff: Diff) -> None:
    pairs, rows, of_seeds = views_by_target(diff.a, diff.b), [], 0
    for target, changes in diff.scores_by_target.items():
        views = [view for view in pairs[target] if view]
        seeds = {model for view in views for model in table_of(view, "models").filter(role="seed")["model"]}
        of_seeds += sum(change.model in seeds for change in changes)
        for model, metric, part, old, new in (change for change in changes if change.model not in seeds):
            names = dict.fromkeys(metric_called(view, metric) for view in views)
            rows.append((target, model, " -> ".join(names), part, *_shown(old, new)))
    table = PlainTable(["target", "model", "metric", "part", "before", "after", "change"], rows)
    print_table(table.without("target") if None in pairs else table)
    if of_seeds:
        click.echo(
            f"Left out: {counted(of_seeds, 'score')} of single seeds, which the table `leaderboard` has."
        )


def _data(diff: Diff) -> Iterator[str]:
    if diff.inputs:
        yield f"in {listed(diff.inputs, MOST_LISTED)}:"
    if diff.rows is None:
        yield "the rows cannot be compared, since a run was imported without its data"
    else:
        yield from list(_row_lines(diff.rows)) or ["no cell that the study reads differs"] * bool(diff.inputs)


def _row_lines(rows: RowChanges) -> Iterator[str]:
    def ids(what: str, found: Collection[str]) -> Iterator[str]:
        if found:
            yield f"{counted(len(found), 'row')} {what}: {listed(found, MOST_LISTED)}"

    def filtered(of_edited: bool) -> Iterator[str]:
        for what, filters in (
            ("added, but filtered out", rows.added_and_filtered),
            ("no longer filtered out", rows.no_longer_filtered),
            ("now filtered out", rows.newly_filtered),
        ):
            for name in dict.fromkeys(filters.values()):
                found = [row for row, own in filters.items() if own == name and (row in edited) == of_edited]
                yield from ids(f"{what} by `{name}`", found)

    edited = dict.fromkeys(cell.row_id for cell in rows.cells)
    for what, names in (("added", rows.columns_added), ("removed", rows.columns_removed)):
        if names:
            yield f"columns {what}: {listed(names, MOST_LISTED)}"
    first, second = rows.named_by or (None, None)
    if second and (rows.added or rows.cells or rows.no_longer_filtered or rows.newly_filtered):
        yield f"rows are named by their {second} in the second run"
    used = [row for row in rows.added if row not in rows.added_and_filtered]
    yield from ids("added" if rows.of_files else "added, or no longer filtered out", used)
    removed = "removed" if rows.of_files else "removed, or now filtered out"
    yield from ids(f"{removed} (by {first} in the first run)" if first else removed, rows.removed)
    yield from filtered(of_edited=False)
    if not rows.of_files and (rows.added or rows.removed):
        yield "(these cannot be told apart, since a run's files could not be read again without its code)"
    yield from ids("edited", edited)
    for cell in rows.cells[:MOST_LISTED]:
        yield "  " + _line(Change(f"row {cell.row_id}, {cell.column}", cell.before, cell.after))
    if len(rows.cells) > MOST_LISTED:
        yield f"  and {len(rows.cells) - MOST_LISTED} more cells"
    yield from (f"  of these, {line}" for line in filtered(of_edited=True))
    if rows.reordered:
        yield "the rows are in another order"
    for name, count in rows.derived.items():
        yield f"the derived column {name} follows in {count} of the rows"


def _equation_lines(change: Change) -> list[str]:
    """With short constants, unless those hide the change."""
    short = [with_digits(text) for text in change[1:]]
    before, after = short if short[0] != short[1] else change[1:]
    return [change.name, f"  before: {before}", f"  after:  {after}"]


def _design_lines(diff: Diff) -> Iterator[str]:
    """How many designs each run has, and what differs in the first."""
    questions = [{question.name: question for question in questions_of(run)} for run in (diff.a, diff.b)]
    for name, old, new in diff.designs:
        before, after = ("(not asked)" if own is None else counted(len(own), "design") for own in (old, new))
        yield f"{name}: {before} -> {after}"
        if old is not None and new is not None:
            models = changes_between("the model of ", *(own[name].models for own in questions))
            yield from (f"  {_line(change)}" for change in models)
        if old and new:
            first = [
                f"{key} {rounded(was)} -> {rounded(now)}"
                for key, was, now in changes_between("", old[0], new[0])
            ]
            yield f"  the first: {listed(first, MOST_LISTED) or 'the same'}"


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
