"""A run's tables as Polars frames: fitting them to the schema, and reading them back."""

from collections.abc import Sequence
from itertools import count

import polars as pl

from specc.errors import UserError, suggestion
from specc.warehouse.damage import require_tables
from specc.warehouse.design_macro import types_of
from specc.warehouse.designs import designs_of
from specc.warehouse.queries import query_run
from specc.warehouse.runs import StoredRun
from specc.warehouse.schema import ROW_ID, TABLES, TARGET, SqlType, Table

POLARS_TYPES: dict[SqlType, pl.DataType] = {
    "VARCHAR": pl.String(),
    "VARCHAR[]": pl.List(pl.String),
    "INTEGER": pl.Int32(),
    "BIGINT": pl.Int64(),
    "DOUBLE": pl.Float64(),
    "BOOLEAN": pl.Boolean(),
    "TIMESTAMP": pl.Datetime("us"),
}


def conformed(table: Table, frame: pl.DataFrame, run_id: str, study: str) -> pl.DataFrame:
    """The frame with exactly the table's columns and types. Columns that it lacks are NULL."""
    constants = {"run_id": run_id, "study": study}
    types = {column.name: POLARS_TYPES[column.type] for column in table.columns}
    if unknown := [name for name in frame.columns if name not in types or name in constants]:
        raise ValueError(f"The table `{table.name}` takes no columns {unknown}.")
    if not frame.height:
        return pl.DataFrame(schema=types)
    return pl.DataFrame(
        [
            _finite(frame[name].cast(dtype))
            if name in frame.columns
            else pl.repeat(constants.get(name), frame.height, dtype=dtype, eager=True).alias(name)
            for name, dtype in types.items()
        ]
    )


def renamed_for_sql(columns: Sequence[str]) -> dict[str, str]:
    """New names for the columns that SQL would take for `row_id` or for an earlier column."""
    # DuckDB ignores the case of ASCII letters only, as bytes.lower does.
    seen = {ROW_ID.name.encode()}
    taken = seen | {name.encode().lower() for name in columns}
    renamed = {}
    for name in columns:
        folded = name.encode().lower()
        if folded in seen:
            number = next(n for n in count(2) if b"%s_%d" % (folded, n) not in taken)
            taken.add(b"%s_%d" % (folded, number))
            renamed[name] = f"{name}_{number}"
        seen.add(folded)
    return renamed


def dataset_frame(dataset: pl.DataFrame, row_ids: pl.Series, renamed: dict[str, str]) -> pl.DataFrame:
    """`row_id`, then the study's columns."""
    columns = [_finite(column).alias(renamed.get(column.name, column.name)) for column in dataset]
    return pl.DataFrame([row_ids.cast(pl.String).alias(ROW_ID.name), *columns])


def _finite(column: pl.Series) -> pl.Series:
    # NaN and infinity become NULL. NaN sorts above every number in SQL, and readers differ on it.
    if not column.dtype.is_float():
        return column
    value = pl.first()
    return column.to_frame().select(pl.when(value.is_finite()).then(value)).to_series().alias(column.name)


def read_table(run: StoredRun, file: str) -> pl.DataFrame:
    require_tables(run, [file])
    # From bytes, since Polars would take a folder such as `proj [v2]` for a pattern.
    return pl.read_parquet((run.folder / file).read_bytes())


def table_of(run: StoredRun, name: str) -> pl.DataFrame:
    """A run's rows of a warehouse table, with today's columns whatever the run's format."""
    if name not in TABLES:
        raise UserError(f"There is no table `{name}`. {suggestion(name, TABLES)}")
    table = TABLES[name]
    types = {column.name: POLARS_TYPES[column.type] for column in table.columns}
    if not run.holds(table):
        return pl.DataFrame(query_run(run, f"FROM {name}").rows, types, orient="row")
    frame = read_table(run, table.file)
    if name == "models" and "role" not in frame.columns:
        roles = query_run(run, "SELECT DISTINCT model, role, parent FROM models")
        known = pl.DataFrame(roles.rows, dict.fromkeys(roles.columns, pl.String), orient="row")
        frame = frame.join(known, "model", maintain_order="left")
    if run.only_target is not None and TARGET in table.columns:
        # A note about the whole study has no target, and belongs to each.
        frame = frame.filter(pl.col(TARGET.name).fill_null(run.only_target) == run.only_target)
    filled = {TARGET.name: run.about.get("target")}
    return frame.with_columns(
        pl.lit(filled.get(column), dtype).alias(column)
        for column, dtype in types.items()
        if column not in frame.columns
    ).select(list(types))


def design_frame(run: StoredRun, name: str) -> pl.DataFrame:
    table = designs_of(run, name)
    known = {str(kind): dtype for kind, dtype in POLARS_TYPES.items()} | {"DATE": pl.Date()}
    types = [known[kind] for kind in ("INTEGER", *types_of(run)[name].values())]
    return pl.DataFrame(table.rows, dict(zip(table.columns, types, strict=True)), orient="row")


def final_equations(run: StoredRun) -> dict[str, str]:
    """By model, the expression of its fit on all rows. Of several targets, `run` shows one."""
    return dict(table_of(run, "equations").filter(pl.col("split").is_null())["model", "expression"].rows())
