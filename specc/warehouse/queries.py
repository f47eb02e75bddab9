"""Reading the warehouse through in-memory views, which take no lock and write no file."""

import re
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from specc.errors import UserError
from specc.warehouse.damage import damaged, require_tables, table_faults
from specc.warehouse.formats import PlainTable
from specc.warehouse.runs import DamagedRunError, StoredRun, readable_runs, stored_runs
from specc.warehouse.schema import TABLES
from specc.warehouse.views import fixed_views, live_views, open_database, words_in

if TYPE_CHECKING:
    import polars as pl

_turn = threading.Lock()
"""Two transactions cannot make views of the same name at once."""


def connect(folder: Path) -> duckdb.DuckDBPyConnection:
    """Every table, `latest` and the macros. Once a run is stored, a connection sees later ones too."""
    runs = stored_runs(folder)
    for run in runs:
        # These views find their files by a pattern, which would pass over a missing one in silence.
        missing = [table.file for table in TABLES.values() if not (run.folder / table.file).exists()]
        if missing and run.folder.exists():
            require_tables(run, missing)
    script = ";\n".join(live_views(folder, runs))
    connection = open_database()
    with _as_user_error(runs):
        connection.execute(script).fetchall()
    return connection


def damaged_tables(folder: Path) -> dict[str, UserError]:
    """By id, the error of each run whose `run.json` or tables are not as they were stored."""
    runs, unreadable = readable_runs(folder)
    return unreadable | {run.run_id: damaged(run, faults) for run in runs if (faults := table_faults(run))}


def query(folder: Path, sql: str, skipped: Collection[str] = ()) -> "pl.DataFrame":
    """`skipped` holds the ids of runs to leave out of every table."""
    with _over_all_runs(folder, sql, skipped) as connection:
        return connection.sql(sql).pl()


def query_rows(folder: Path, sql: str, skipped: Collection[str] = ()) -> PlainTable:
    """As `query`, without the time that importing a data frame library takes."""
    with _over_all_runs(folder, sql, skipped) as connection:
        return _fetch(connection, sql)


def query_run(run: StoredRun, sql: str) -> PlainTable:
    """As `query_rows`, with tables that hold this run alone. It is for specc's own queries, not a user's."""
    words = words_in(sql)
    require_tables(run, (table.file for table in TABLES.values() if table.name in words))
    with _turn, _shared_database().cursor() as connection:
        # Closing rolls this back, so no view is left for the next query.
        connection.begin()
        with _prepared(connection, run.warehouse, [run], sql):
            return _fetch(connection, sql)


@cache
def _shared_database() -> duckdb.DuckDBPyConnection:
    """Opening one takes longer than most of a report's queries. It remembers nothing of the files."""
    database = open_database()
    database.execute("SET enable_external_file_cache = false")
    return database


def _fetch(connection: duckdb.DuckDBPyConnection, sql: str) -> PlainTable:
    cursor = connection.execute(sql)
    return PlainTable([column[0] for column in cursor.description or ()], cursor.fetchall())


@contextmanager
def _over_all_runs(folder: Path, sql: str, skipped: Collection[str]) -> Iterator[duckdb.DuckDBPyConnection]:
    way_round = "`specc sql --skip-damaged`, or `skip_damaged=True` in Python, queries the other runs."
    runs, unreadable = readable_runs(folder)
    for run_id, error in unreadable.items():
        if run_id not in skipped:
            raise UserError(f"{error} {way_round}")
    try:
        with open_database() as connection, _prepared(connection, folder, runs, sql, skipped):
            yield connection
    except DamagedRunError as error:
        raise UserError(f"{error} {way_round}") from error


@contextmanager
def _prepared(
    connection: duckdb.DuckDBPyConnection,
    folder: Path,
    runs: Sequence[StoredRun],
    sql: str,
    skipped: Collection[str] = (),
) -> Iterator[None]:
    with _as_user_error([run for run in runs if run.run_id not in skipped]):
        if not connection.extract_statements(sql):
            raise UserError("The query is empty.")
        connection.execute(";\n".join(fixed_views(folder, runs, skipped, sql))).fetchall()
        yield


@contextmanager
def _as_user_error(runs: Sequence[StoredRun]) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        message = str(error)
        # Hashing all runs before each query would be slow, and DuckDB does not always name the file.
        if not isinstance(error, duckdb.ParserException | duckdb.CatalogException | duckdb.BinderException):
            for run in runs:
                require_tables(run)
        if message.startswith("Catalog Error: Table with name"):
            # DuckDB's own hint knows only the views that were made.
            tables = ", ".join(TABLES)
            message = re.sub(r"\nDid you mean .*", "", message)
            message += f"\nThe tables, which are also in the schema `latest`: {tables}; and dataset('STUDY')."
        raise UserError(message) from error
