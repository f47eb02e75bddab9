"""One run's tables as frames."""

import polars as pl

from specc.errors import UserError, suggestion
from specc.warehouse.schema import TABLES
from specc.warehouse.stored import StoredRun


def table_of(run: StoredRun, name: str) -> pl.DataFrame:
    if name not in TABLES:
        raise UserError(f"There is no table `{name}`. {suggestion(name, TABLES)}")
    # From bytes, since Polars would take a folder such as `proj [v2]` for a pattern.
    return pl.read_parquet((run.folder / TABLES[name].file).read_bytes())
