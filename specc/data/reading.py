"""From a file to typed columns under the spec's names."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from specc.data.casting import POINT_THOUSANDS, BadCell, as_text, cast_stored, cast_text, has_decimal_commas
from specc.data.delimited import DelimitedText, text_grids
from specc.data.grids import Grid
from specc.data.headers import Field, Header, best_header, choose_header, fields
from specc.data.parquet import ParquetTable, parquet_table
from specc.data.rows import filled_rows, summary_cell, units_row
from specc.data.source import Source
from specc.data.workbooks import sheets
from specc.errors import UserError
from specc.notes import Note

PARQUET_START = b"PAR1"
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
NUMBER_WITH_WORDS = r"^[<>≤≥~≈]?\s?[-+]?\d+([.,]\d+)?\s?[\pL°%][\pL/²³^]*[23]?$|^[<>≤≥~≈]?\s?[-+]?[\d.]+$"


@dataclass(frozen=True)
class Cells:
    """A file's data rows: typed columns in file order, each row's id, and what the user should know."""

    frame: pl.DataFrame
    row_ids: pl.Series
    units: dict[str, str]
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class _Rows:
    """Uncast data rows, and the position of each among all the rows under the header."""

    header: Header
    frame: pl.DataFrame
    positions: pl.Series

    @property
    def typed(self) -> bool:
        return isinstance(self.header.grid, ParquetTable)

    def place(self, row: int, column: int) -> str:
        return self.header.grid.place(self.header.line, self.positions[row], column)

    def cell(self, row: int, field: Field) -> str:
        return f"{self.place(row, field.position)}, column `{self.header.cells[field.position]}`"


def read(source: Source, file: Path) -> Cells:
    """Reads `file`, which is `source`'s. Its first bytes tell its format; its suffix does not matter."""
    header, notes = _header(source, file)
    wanted, left_out = fields(source, header)
    rows, units, row_notes = _data_rows(source, header)
    notes += [*left_out, *row_notes, *_unnamed_columns(rows)]
    # Polars lets go of the interpreter while it casts, so columns can go side by side.
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        cast = list(pool.map(lambda field: _column(source, rows, field), wanted))
    columns = {field.name: cells for field, (cells, _) in zip(wanted, cast, strict=True) if cells is not None}
    notes += [note for _, note in cast if note]
    _refuse_mixed_formats(rows, wanted, columns)
    if source.id:
        row_ids = _checked_ids(rows, next(f for f in wanted if f.name == source.id), columns[source.id])
    else:
        row_ids = pl.int_range(1, rows.frame.height + 1, eager=True).cast(pl.String)
    named_units = {f.name: unit for f in wanted if (unit := f.column.unit or units.get(f.position))}
    return Cells(pl.DataFrame(columns), row_ids.alias("row_id"), named_units, tuple(notes))


def _grids(source: Source, file: Path) -> Sequence[Grid]:
    with file.open("rb") as stream:
        start = stream.read(4)
    if start == PARQUET_START:
        _refuse_options(source, "a Parquet file", "sheet", "header", "delimiter", "encoding")
        return [parquet_table(source, file)]
    if start in WORKBOOK_STARTS:
        _refuse_options(source, "a workbook", "delimiter", "encoding")
        return sheets(source, file)
    _refuse_options(source, "a text file", "sheet")
    return text_grids(source, file)


def _refuse_options(source: Source, kind: str, *options: str) -> None:
    for option in options:
        if getattr(source, option) is not None:
            raise UserError(f"{source.name} is {kind}, for which `{option}` has no meaning. Remove it.")


def _header(source: Source, file: Path) -> tuple[Header, list[Note]]:
    try:
        grids = _grids(source, file)
    except OSError as error:
        raise UserError(f"{source.name}: this cannot be opened ({error.strerror or error}).") from None
    candidates = [header for grid in grids if (header := best_header(source, grid))]
    if len({grid.name for grid in grids}) == 1:
        # Between the separators of one text, the earlier line wins, and then the one with more cells.
        candidates.sort(key=lambda header: (header.line, -len(header.cells)))
    header = choose_header(source, candidates)
    if any(other.complete and other.grid.name != header.grid.name for other in candidates):
        message = f"Read {header.grid.name}. Another sheet has these columns too; `sheet` chooses."
        return header, [Note("sheet", source.name, message)]
    return header, []


def _data_rows(source: Source, header: Header) -> tuple[_Rows, dict[int, str], list[Note]]:
    body = header.grid.body(header.line, len(header.cells))
    rows = _Rows(header, body.frame, pl.int_range(body.frame.height, eager=True))
    if not rows.typed and len(filled := filled_rows(body.frame)) < body.frame.height:
        rows = _Rows(header, body.frame[filled], filled)
    if rows.frame.is_empty():
        raise UserError(f"{header.grid.name}: there are no rows under the header.")
    notes = list(body.notes)
    if rows.typed:
        return rows, {}, notes
    if summary := summary_cell(rows.frame):
        message = (
            f"{rows.place(*summary)}: the row marked `{rows.frame.item(*summary)}` is read as data. "
            "If it sums up the others, remove it from the file or with a filter."
        )
        notes.append(Note("summary_row", source.name, message))
    if rows.frame.height == 1 or (units := units_row(rows.frame, source.missing)) is None:
        return rows, {}, notes
    message = f"{rows.place(0, 0)}: this row is read as units ({', '.join(units.values()) or '-'}), not data."
    rest = _Rows(header, rows.frame[1:], rows.positions[1:])
    return rest, units, [*notes, Note("units_row", source.name, message)]


def _unnamed_columns(rows: _Rows) -> list[Note]:
    return [
        Note(
            "column_left_out", rows.header.grid.name, f"Column {position + 1} is left out: it has no header."
        )
        for position, cell in enumerate(rows.header.cells)
        if not cell and (rows.typed or as_text(rows.frame.to_series(position)).count())
    ]


def _column(source: Source, rows: _Rows, field: Field) -> tuple[pl.Series | None, Note | None]:
    raw, kind = rows.frame.to_series(field.position), field.column.type
    try:
        if rows.typed:
            return cast_stored(raw, source.missing, kind), None
        if kind == "text":
            return as_text(raw, source.missing), None
        cells = cast_text(raw, source.missing, numeric=kind == "number")
    except BadCell as bad:
        if field.in_use:
            raise UserError(f"{rows.cell(bad.row, field)}: {bad}") from None
        if rows.typed and not raw.dtype.is_numeric():
            return None, Note("column_left_out", field.name, f"Column `{field.name}` is left out: {bad}")
        return as_text(raw.cast(pl.String), source.missing), None
    return cells, _quantities_as_text(cells, field)


def _quantities_as_text(cells: pl.Series, field: Field) -> Note | None:
    if not field.in_use or cells.dtype != pl.String:
        return None
    quantities = cells.filter(cells.str.contains(NUMBER_WITH_WORDS))
    if len(quantities) * 2 < cells.count():
        return None
    message = (
        f"Column `{field.name}` is read as text, though cells like `{quantities[0]}` look like quantities. "
        "Write plain numbers, or confirm with `type: text`."
    )
    return Note("text_column", field.name, message)


def _refuse_mixed_formats(rows: _Rows, wanted: list[Field], columns: dict[str, pl.Series]) -> None:
    """In a text file with decimal commas, even in columns not in use, `1.234` may be a thousand and more."""
    texts = (cells for cells in columns.values() if cells.dtype == pl.String)
    if not isinstance(rows.header.grid, DelimitedText) or not any(map(has_decimal_commas, texts)):
        return
    for field in wanted:
        if field.in_use and columns[field.name].dtype.is_numeric():
            text = as_text(rows.frame.to_series(field.position))
            grouped = text.str.contains(POINT_THOUSANDS)
            if grouped.any() and (grouped == text.str.contains(".", literal=True)).all():
                row = grouped.arg_true()[0]
                raise UserError(
                    f"{rows.cell(row, field)}: `{text[row]}` could be a fraction or thousands, since another "
                    "column has decimal commas. Save the file with decimal points and no digit grouping."
                )


def _checked_ids(rows: _Rows, field: Field, ids: pl.Series) -> pl.Series:
    if ids.has_nulls():
        raise UserError(f"{rows.cell(ids.is_null().arg_true()[0], field)}: the id is missing.")
    if len(repeats := (~ids.is_first_distinct()).arg_true()):
        repeated = ids[repeats[0]]
        first = rows.place((ids == repeated).arg_true()[0], field.position)
        raise UserError(f"{rows.cell(repeats[0], field)}: the id `{repeated}` is already used at {first}.")
    return ids
