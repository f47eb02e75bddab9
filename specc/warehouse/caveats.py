"""What is said under a leaderboard: which models tie, and whether other specs used the same test rows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from specc.catalogue.metrics import METRICS
from specc.catalogue.names import SELECTED
from specc.prose import listed
from specc.quoting import sql_name
from specc.warehouse.damage import table_faults
from specc.warehouse.design_macro import types_of
from specc.warehouse.queries import query_run
from specc.warehouse.runs import DATASET, StoredRun, stored_runs
from specc.warehouse.schema import TABLES
from specc.warehouse.views import exact_pattern, open_database, select_files, select_table

# `selected` is one of the others in each split, so a tie with it says nothing.
TIES = f"""
WITH board AS (SELECT model, metric, rank FROM leaderboard WHERE model <> '{SELECTED}')
SELECT c.metric, c.other, c.model
FROM comparisons c JOIN board USING (model, metric)
WHERE c.other = (SELECT arg_min(model, rank) FROM board) AND c.low <= 0 AND c.high >= 0
ORDER BY board.rank NULLS LAST, c.model
"""


def metric_called(run: StoredRun, name: str) -> str:
    """A metric's name as it is shown. Edited code may have stored one that the catalogue lacks."""
    entries = next((entries for task, entries in METRICS.items() if task == run.task), {})
    return entries[name].called(run.positive) if name in entries else name


def ties_in_words(
    run: StoredRun, most: int | None = None, label: Callable[[str], str] = str, without: Collection[str] = ()
) -> str | None:
    """A sentence naming the models that tie with the best-ranked one on the first metric, if any do."""
    ties = [
        (label(best), label(model))
        for metric, best, model in query_run(run, TIES).rows
        if metric == run.metric and model not in without
    ]
    if not ties:
        return None
    names = listed((model for _, model in ties), most if most and len(ties) > most else None)
    return (
        f"On test {metric_called(run, run.metric)}, {names} cannot be told apart from {ties[0][0]}, "
        f"the best model by validation: the 95% interval of {'each' if len(ties) > 1 else 'the'} difference "
        "includes 0."
    )


@dataclass(frozen=True)
class Reuse:
    specs: int = 0
    """How many other specs, or edits of code, were scored on some of the test rows."""
    rows: int = 0
    """How many of this run's test rows they were scored on."""
    tested: int = 0
    """How many test rows this run has."""
    unmatched: int = 0
    """How many other specs read the same file, but have rows that cannot be matched with this run's."""
    each: tuple[int, int] | None = None
    """The fewest and the most rows of any one spec, unless each was scored on all of `rows`."""

    def in_words(self) -> str | None:
        if not self.specs:
            return None
        others = "1 other spec was" if self.specs == 1 else f"{self.specs:,} other specs were"
        rows = f"all {self.rows:,}" if self.rows == self.tested else f"{self.rows:,} of the {self.tested:,}"
        if self.each:
            counts = " to ".join(f"{count:,}" for count in dict.fromkeys(self.each))
            others, rows = f"{others} each", f"{counts} of the {self.tested:,}"
        return (
            f"{others} scored on {rows} test rows, counting edits of code. "
            "Choosing among them by test score makes that score optimistic."
        )


def reuse_of(run: StoredRun) -> Reuse:
    """Looks among the runs of other specs that read the same file or have a column of the same name."""
    by_dataset = defaultdict(list)
    specs: defaultdict[tuple[str, str | None], set[str]] = defaultdict(set)
    unmatched = set()
    for other in (one for one in _other_runs(run) if _are_rivals(run, one)):
        if _spec(other) != _spec(run) and (_same_file(run, other) or _columns(run) & _columns(other)):
            if not table_faults(other, ("splits.parquet", "dropped.parquet", DATASET)):
                by_dataset[other.checksums.get(DATASET), other.data_hash].append(other)
            elif _same_file(run, other):
                unmatched.add(_spec(other))
    if not by_dataset and not unmatched:
        return Reuse()
    with open_database() as connection:
        for others in by_dataset.values():
            if pairs := _by_id(connection, run, others[0]) or _by_value(connection, run, others[0]):
                shared = connection.execute(
                    f"SELECT b.run_id, list(DISTINCT a.row_id) FROM ({pairs}) "
                    f"JOIN ({_tested([run])}) AS a ON a.row_id = ours "
                    f"JOIN ({_tested(others)}) AS b ON b.row_id = theirs GROUP BY b.run_id"
                ).fetchall()
                spec_of = {other.run_id: _spec(other) for other in others}
                for run_id, row_ids in shared:
                    specs[spec_of[run_id]].update(row_ids)
            elif _same_file(run, others[0]):
                unmatched |= set(map(_spec, others))
        (tested,) = _row(connection, f"SELECT count(*) FROM ({_tested([run])})")
    rows, counts = len(set().union(*specs.values())), [len(own) for own in specs.values()]
    each = (min(counts), max(counts)) if counts and min(counts) < rows else None
    return Reuse(len(specs), rows, tested, len(unmatched - specs.keys()), each)


def _are_rivals(run: StoredRun, other: StoredRun) -> bool:
    """Nobody chooses between scores of another task and another target.

    Another name alone proves nothing, since the target may only have been renamed or transformed.
    """
    return any(
        ours.task == theirs.task or ours.about.get("target") == theirs.about.get("target")
        for ours in run.by_target()
        for theirs in other.by_target()
    )


def _other_runs(run: StoredRun) -> Iterator[StoredRun]:
    """Runs that put other questions to the same models have the same scores, and so are one attempt."""
    first, runs = {run.results_hash: run}, list(stored_runs(run.warehouse))
    # A spec that once had this spec's scores stays the same attempt when rows are added.
    ours = {one.results_hash: one for one in runs if _spec(one) == _spec(run)}
    twins = {
        _spec(one)
        for one in runs
        if one.results_hash in ours and (types_of(one) or types_of(ours[one.results_hash]))
    }
    for other in (one for one in runs if _spec(one) not in twins):
        same = first.setdefault(other.results_hash, other)
        if same is other or not (types_of(same) or types_of(other)):
            yield other


def _by_id(connection: DuckDBPyConnection, run: StoredRun, other: StoredRun) -> str | None:
    """A query for the pairs of ids, if both runs read the same bytes and gave their rows the same ids."""
    if list(run.inputs.values())[:1] != list(other.inputs.values())[:1]:
        return None
    ours, theirs = (
        f"SELECT row_id FROM {_table('splits.parquet', one)} "
        f"UNION SELECT row_id FROM {_table('dropped.parquet', one)}"
        for one in (run, other)
    )
    (strays,) = _row(
        connection,
        f"SELECT count(*) FROM ({ours}) AS a FULL JOIN ({theirs}) AS b ON a.row_id = b.row_id "
        "WHERE a.row_id IS NULL OR b.row_id IS NULL",
    )
    return None if strays else f"SELECT row_id AS ours, row_id AS theirs FROM ({ours})"


def _by_value(connection: DuckDBPyConnection, run: StoredRun, other: StoredRun) -> str | None:
    """A query for the pairs of ids of rows that are equal in the columns that both runs have."""
    if not (run.has_data and other.has_data):
        return None
    ours, theirs = (_table(DATASET, one) for one in (run, other))
    our_types, their_types = (
        dict(row[:2] for row in connection.execute(f"DESCRIBE {rows}").fetchall()) for rows in (ours, theirs)
    )
    shared = [name for name in our_types if name in their_types and name != "row_id"]
    alike = []
    for name in shared:
        # One added decimal turns a column of integers into floats, so both are compared as floats.
        numeric = {our_types[name], their_types[name]} <= {"BIGINT", "DOUBLE"}
        value = f"{sql_name(name)}::{'DOUBLE' if numeric else 'VARCHAR'}"
        # A column may be in other units in the other run. It then shares few values, and is not compared.
        (mostly_common,) = _row(
            connection,
            f"SELECT count(*) > 0.5 * least((SELECT count(DISTINCT {value}) FROM {ours}), "
            f"(SELECT count(DISTINCT {value}) FROM {theirs})) "
            f"FROM (SELECT {value} FROM {ours} INTERSECT SELECT {value} FROM {theirs})",
        )
        if mostly_common:
            alike.append(value)
    if len(alike) < 2 or 2 * len(alike) <= len(shared):
        return None
    key = f"hash({', '.join(alike)})"
    # Rows of unrelated tables can be equal by chance, unless these columns tell most rows apart.
    distinctive = f"SELECT count(DISTINCT {key}) > 0.7 * count(*) FROM "
    if not all(_row(connection, distinctive + rows)[0] for rows in (ours, theirs)):
        return None
    return (
        f"SELECT ours, theirs FROM (SELECT row_id AS ours, {key} AS key FROM {ours}) "
        f"JOIN (SELECT row_id AS theirs, {key} AS key FROM {theirs}) USING (key)"
    )


def _spec(run: StoredRun) -> tuple[str, str | None]:
    """Identifies what was tried. An edit of the generated code counts as another spec. Labels do not."""
    return run.about.get("unlabelled_hash", run.spec_hash), run.code_hash if run.edited else None


def _columns(run: StoredRun) -> set[str]:
    abouts = [view.about for view in run.by_target()]
    return {name for one in abouts for name in (one.get("target", ""), *one.get("features", ()))} - {""}


def _same_file(run: StoredRun, other: StoredRun) -> bool:
    """Whether both read their own table, which is a run's first input, by one name or with one content."""
    ours, theirs = (next(iter(one.inputs.items()), ()) for one in (run, other))
    return not set(ours).isdisjoint(theirs)


def _tested(runs: Sequence[StoredRun]) -> str:
    splits = select_table(TABLES["splits"], runs[0].warehouse, runs)
    return f"SELECT DISTINCT run_id, row_id FROM ({splits}) WHERE part = 'test'"


def _table(file: str, *runs: StoredRun) -> str:
    return f"({select_files([exact_pattern(run.folder / file) for run in runs], mixed=True)})"


def _row(connection: DuckDBPyConnection, sql: str) -> tuple[Any, ...]:
    return connection.execute(sql).fetchall()[0]
