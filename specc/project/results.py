"""Reading a project's results, and emptying the cache."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from specc.environment import cache_folder
from specc.warehouse.stored import StoredRun, find_run, stored_runs

if TYPE_CHECKING:
    import duckdb
    import polars as pl


@dataclass(frozen=True)
class Run(StoredRun):
    """A stored run."""

    trained: bool = False
    """Whether the call that returned it trained it, as against finding it stored."""

    def table(self, name: str) -> "pl.DataFrame":
        """This run's rows of a warehouse table."""
        from specc.warehouse.reading import table_of

        return table_of(self, name)

    @property
    def leaderboard(self) -> "pl.DataFrame":
        return (
            self.table("leaderboard")
            .drop("run_id", "study")
            .sort("rank", nulls_last=True, maintain_order=True)
        )


def sql(query: str, *, project: str | Path = ".") -> "pl.DataFrame":
    """The answer to a query on the warehouse."""
    from specc.warehouse import querying

    return querying.query(Path(project) / "warehouse", query)


def connect(*, project: str | Path = ".") -> "duckdb.DuckDBPyConnection":
    """A DuckDB connection to the warehouse. It takes no lock, so it may stay open while studies run."""
    from specc.warehouse import querying

    return querying.connect(Path(project) / "warehouse")


def runs(*, project: str | Path = ".") -> list[Run]:
    """Every stored run, oldest first."""
    return [Run(**vars(stored)) for stored in stored_runs(Path(project) / "warehouse")]


def show(run: str, *, project: str | Path = ".") -> Run:
    """A run by its id, the start of its id, or its study's name."""
    return Run(**vars(find_run(Path(project) / "warehouse", run)))


def clean() -> int:
    """Empties the cache of fits and downloads, and returns the bytes freed. No stored run needs it."""
    # Only these two: SPECC_CACHE may name a folder that holds other things.
    folders = [cache_folder() / name for name in ("fits", "downloads")]
    size = sum(file.stat().st_size for folder in folders for file in folder.rglob("*") if file.is_file())
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    return size
