"""The SQL views that present the run folders as tables, and `specc.duckdb`, which holds them."""

import glob
import re
import shutil
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import duckdb

from specc.checksums import checksum
from specc.errors import UserError
from specc.files import delete, scratch_folder, write_whole
from specc.quoting import sql_name, sql_text
from specc.warehouse.damage import file_fault
from specc.warehouse.design_macro import DESIGN_COMMENT, DESIGN_READS, design_macro
from specc.warehouse.runs import (
    CATALOG,
    DATASET,
    INPUTS,
    RUNS,
    STUDIES,
    StoredRun,
    latest_runs,
    move_into_place,
    staging,
    stored_runs,
)
from specc.warehouse.schema import TABLES, TARGET, TARGETS, Table

NEWEST_WHOLE = (
    "SELECT run_id FROM main.runs WHERE NOT partial "
    "QUALIFY row_number() OVER (PARTITION BY study ORDER BY started_at DESC, run_id DESC) = 1"
)
DATASET_COMMENT = "row_id and the columns after ingestion, of a run or of a study's newest whole run."

# A query with one of these words may reach a table without naming it.
INTROSPECTION = re.compile(
    r"show|describe|pragma|information_schema|query|query_table|(duckdb|pragma|sqlite|pg)_\w+"
)

# Format 1 stored no roles. It told them by the ends of names, and had these four kinds of combiner.
WITH_ROLES = r"""
SELECT * EXCLUDE (stem) REPLACE (
    coalesce(role, CASE
        WHEN model = 'selected' THEN 'selected'
        WHEN model = stem || '[untuned]' THEN 'untuned'
        WHEN model <> stem AND bool_or(kind = 'restarts') OVER family THEN 'seed'
        WHEN kind IN ('average', 'per_class', 'restarts', 'stacking') THEN 'combiner'
        ELSE 'model'
    END) AS role,
    CASE
        WHEN role IS NOT NULL THEN parent
        WHEN model = stem || '[untuned]' OR model <> stem AND bool_or(kind = 'restarts') OVER family THEN stem
    END AS parent
)
FROM (SELECT *, regexp_replace(model, '\[(untuned|seed=\d+)\]$', '') AS stem FROM ({rows}))
WINDOW family AS (PARTITION BY run_id, stem)
"""

# This file holds the checksum of the catalog's SQL, since the catalog cannot be read while a client has it.
STAMP = ".views"
GIT_ATTRIBUTES = f"""\
# Stored files are known by their checksums, so git must not change their line ends.
{RUNS}/** -text
{INPUTS}/** -text
"""


def open_database(database: str = ":memory:") -> duckdb.DuckDBPyConnection:
    """A connection that downloads nothing, spills outside the project, and writes what old clients read."""
    return duckdb.connect(
        database,
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "storage_compatibility_version": "v1.0.0",
            "temp_directory": str(Path(tempfile.gettempdir()) / f"specc-{uuid.uuid4().hex}"),
        },
    )


def write_database(file: Path, script: str) -> None:
    """Runs a script on a database file, which need not exist yet."""
    if "?" not in str(file.resolve()):
        with open_database(str(file)) as connection:
            connection.execute(script).fetchall()
        return
    # DuckDB reads what follows a `?` in a path as options, and fails to write its log. So a copy is changed.
    with scratch_folder() as folder:
        copy = folder / file.name.replace("?", "_")
        if file.exists():
            shutil.copyfile(file, copy)
        with open_database(str(copy)) as connection:
            connection.execute(script).fetchall()
        write_whole(file, copy.read_bytes())


def live_views(folder: Path, runs: Sequence[StoredRun], old_clients: bool = False) -> Iterator[str]:
    """Views that list the run folders at each query, and so see runs that land later."""
    root = exact_pattern(folder)
    yield "CREATE SCHEMA IF NOT EXISTS latest"
    for table in TABLES.values():
        files = [f"{root}/{RUNS}/*/{table.file}"]
        held = any(run.holds(table) for run in runs)
        if not old_clients:
            rows = _by_schema(table, files, allow_empty=not held)
        else:
            # They refuse a pattern that matches nothing, and must open every file to match columns by name.
            rows = _typed(table, select_files(files, mixed=True)) if held else _typed(table)
        yield _view("main", table, _filled_in(table, rows, runs))
    for table in TABLES.values():
        yield _view("latest", table, f"SELECT * FROM main.{table.name} WHERE run_id IN ({NEWEST_WHOLE})")
    # A macro cannot query `runs` for a study's run. So its pattern matches runs/<id>/ and studies/<name>/.
    escaped = r"regexp_replace(name, '[*?\[]', '[\0]', 'g')"
    yield _dataset(f"{sql_text(root + '/*/')} || {escaped}")
    yield design_macro(runs)
    yield from _comments()


def fixed_views(folder: Path, runs: Sequence[StoredRun], skipped: Collection[str], sql: str) -> Iterator[str]:
    """The same views over just these runs, so that `latest` opens no file of an older run.

    Each takes time to make, so there are only those that the query `sql` could need. If a study's newest
    run is among the `skipped` ids, no older one takes its place in `latest`.
    """
    words = words_in(sql)
    if "design" in words:
        words.update(DESIGN_READS)
    everything = any(INTROSPECTION.fullmatch(word) for word in words)
    tables = [table for table in TABLES.values() if everything or table.name in words]
    root = f"{exact_pattern(folder)}/{RUNS}/"

    def views(schema: str, shown: Iterable[StoredRun]) -> list[str]:
        read = [run for run in shown if run.run_id not in skipped]
        return [_view(schema, table, select_table(table, folder, read)) for table in tables]

    yield "CREATE SCHEMA latest"
    yield from views("main", runs)
    if everything or "latest" in words:
        yield from views("latest", latest_runs(runs).values())
    yield _dataset(f"{sql_text(root)} || {_run_id_of_name(runs, skipped)}")
    if everything or "design" in words:
        yield design_macro(runs)
    if everything:
        yield from _comments()


def _run_id_of_name(runs: Sequence[StoredRun], skipped: Collection[str]) -> str:
    """SQL that gives the id of the run that `dataset(name)` means, or raises an error."""
    cases = []
    for name, run in ({run.run_id: run for run in runs} | latest_runs(runs)).items():
        if run.run_id in skipped or not run.has_data:
            cause = "is damaged" if run.run_id in skipped else "was imported without its data"
            cases.append(f"WHEN name = {sql_text(name)} THEN error('dataset(): this run {cause}.')")
        elif name != run.run_id:
            cases.append(f"WHEN name = {sql_text(name)} THEN {sql_text(run.run_id)}")
    # There may be thousands of ids, so they share one case.
    ids = sql_text(" ".join(run.run_id for run in runs))
    cases.append(f"WHEN list_contains(string_split({ids}, ' '), name) THEN name")
    unknown = "error('dataset(): `' || name || '` is neither a run id nor a study with a whole run.')"
    return f"CASE {' '.join(cases)} ELSE {unknown} END"


def words_in(sql: str) -> set[str]:
    return set(re.findall(r"\w+", sql.lower()))


def _comments() -> Iterator[str]:
    for schema in ("main", "latest"):
        for table in TABLES.values():
            yield from comments_on("VIEW", schema, table)
    yield f"COMMENT ON MACRO TABLE dataset IS {sql_text(DATASET_COMMENT)}"
    yield f"COMMENT ON MACRO TABLE design IS {sql_text(DESIGN_COMMENT)}"


def comments_on(kind: Literal["TABLE", "VIEW"], schema: str, table: Table) -> Iterator[str]:
    name = f"{schema}.{table.name}"
    yield f"COMMENT ON {kind} {name} IS {sql_text(table.comment)}"
    for column in table.columns:
        yield f"COMMENT ON COLUMN {name}.{sql_name(column.name)} IS {sql_text(column.comment)}"


def exact_pattern(path: Path) -> str:
    # A relative path would be read from the client's working folder, perhaps another project's.
    return glob.escape(path.resolve().as_posix())


def _view(schema: str, table: Table, select: str) -> str:
    return f"CREATE OR REPLACE VIEW {schema}.{table.name} AS {select}"


def select_table(table: Table, folder: Path, runs: Sequence[StoredRun]) -> str:
    """Today's columns, from these runs of any format. The view of one target gives that target's rows."""
    root = f"{exact_pattern(folder)}/{RUNS}"
    files = [f"{root}/{run.run_id}/{table.file}" for run in runs if run.holds(table)]
    rows = _filled_in(table, _by_schema(table, files) if files else _typed(table), runs)
    if runs and (only := runs[0].only_target) is not None and TARGET in table.columns:
        # A note about the whole study has no target, and belongs to each.
        return f"SELECT * FROM ({rows}) WHERE target = {sql_text(only)} OR target IS NULL"
    return rows


def _by_schema(table: Table, files: Sequence[str], allow_empty: bool = False) -> str:
    """Told the columns, DuckDB gives NULL for those that a file lacks, and opens no file to learn them."""
    columns = ", ".join(
        f"'{column.name}': {{name: '{column.name}', type: '{column.type}', default_value: NULL}}"
        for column in table.columns
    )
    rows = _read_parquet(_list(files), f", schema = MAP {{{columns}}}, allow_empty = {allow_empty}")
    # While no file matches, the answer has one column, called `empty`.
    return _typed(table, rows) if allow_empty else rows


def _typed(table: Table, *selects: str) -> str:
    """These queries' rows with exactly the table's columns, in its order."""
    nulls = ", ".join(f"NULL::{column.type} AS {sql_name(column.name)}" for column in table.columns)
    names = ", ".join(sql_name(column.name) for column in table.columns)
    return f"SELECT {names} FROM ({' UNION ALL BY NAME '.join([f'SELECT {nulls} WHERE false', *selects])})"


def _filled_in(table: Table, rows: str, runs: Sequence[StoredRun]) -> str:
    """Adds the roles and the target, which format 1 did not store. A join on NULL would lose its runs."""
    if table.name == "models":
        rows = WITH_ROLES.format(rows=rows)
    earlier = defaultdict(list)
    for run in runs:
        if not run.holds(TARGETS) and "target" in run.about:
            earlier[run.about["target"]].append(run)
    if not earlier or TARGET not in table.columns:
        return rows
    if table is TARGETS:
        stated = (
            (run.run_id, run.study, run.task, run.metric, None, run.about.get("test_hash"), target)
            for target, its_runs in earlier.items()
            for run in its_runs
        )
        values = (", ".join("NULL" if text is None else sql_text(text) for text in row) for row in stated)
        return f"SELECT * FROM ({rows}) UNION ALL VALUES ({'), ('.join(values)})"
    cases = " ".join(
        f"WHEN run_id IN ({', '.join(sql_text(run.run_id) for run in its_runs)}) THEN {sql_text(target)}"
        for target, its_runs in earlier.items()
    )
    return f"SELECT * REPLACE (CASE {cases} ELSE target END AS target) FROM ({rows})"


def _dataset(folder: str) -> str:
    file = f"{folder} || '/{DATASET}'"
    return f"CREATE OR REPLACE MACRO dataset(name) AS TABLE {_read_parquet(file)}"


def select_files(patterns: Iterable[str], mixed: bool = False) -> str:
    """All rows of Parquet files. If they are `mixed`, they may differ in their columns."""
    return _read_parquet(_list(patterns), ", union_by_name = true" if mixed else "")


def _list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(sql_text, texts))}]"


def _read_parquet(files: str, options: str = "") -> str:
    # With hive partitioning, a parent folder named `run=7` would add a column.
    return f"SELECT * FROM read_parquet({files}, hive_partitioning = false{options})"


def refresh(folder: Path) -> bool:
    """Updates `specc.duckdb` and the copy of each study's newest dataset, and says whether it could.

    It waits for nobody. Both can be made again from the run folders, so a failure is never an error.
    """
    try:
        runs = _copy_newest_datasets(folder)
        if runs and not (folder / ".gitattributes").exists():
            write_whole(folder / ".gitattributes", GIT_ATTRIBUTES.encode())
        if runs or (folder / CATALOG).exists():
            _write_catalog(folder, runs)
    except (OSError, duckdb.Error, UserError):
        return False
    return True


def _copy_newest_datasets(folder: Path) -> list[StoredRun]:
    copied: set[str] = set()
    # Two runs may copy at once. Each looks again afterwards, so the last one leaves the newest dataset.
    while True:
        copies = list((folder / STUDIES).glob(f"*/{DATASET}"))
        runs = stored_runs(folder)
        newest = [run for run in latest_runs(runs).values() if run.has_data]
        wanted = {run.study.casefold() for run in newest}
        orphans = [copy for copy in copies if copy.parent.name.casefold() not in wanted]
        for orphan in orphans:
            delete(orphan.parent)
        copied_before = len(copied)
        for run in newest:
            copy = folder / STUDIES / run.study / DATASET
            if run.run_id not in copied and file_fault(copy, run.checksums[DATASET]):
                with staging(folder) as stage:
                    move_into_place(shutil.copyfile(run.folder / DATASET, stage / "copy"), copy)
                copied.add(run.run_id)
        if not orphans and len(copied) == copied_before:
            return runs


def _write_catalog(folder: Path, runs: list[StoredRun]) -> None:
    catalog, stamp = folder / CATALOG, folder / STAMP
    # Waking other threads for each of hundreds of small statements would take a fifth of the time.
    script = ";\n".join(["SET threads = 1", "BEGIN", *live_views(folder, runs, old_clients=True), "COMMIT"])
    digest = checksum(script).encode()
    if not catalog.exists():
        delete(stamp)
        with staging(folder) as stage:
            write_database(stage / CATALOG, script)
            if not catalog.exists():
                # A log left by a client of a deleted catalog would keep the new one from opening.
                delete(folder / f"{CATALOG}.wal")
                move_into_place(stage / CATALOG, catalog)
    elif stamp.exists() and stamp.read_bytes() == digest:
        return
    else:
        # In place: this fails at once if a client holds the file, and keeps views that a user added.
        write_database(catalog, script)
    write_whole(stamp, digest)
