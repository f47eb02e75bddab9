"""The sheets of an Excel workbook as grids of raw cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from specc.data.grids import Body
from specc.data.headers import matches
from specc.data.source import Source
from specc.errors import UserError, suggestion


def sheets(source: Source, file: Path) -> list["Sheet"]:
    """The sheet that the source names, or else all of them, hidden ones last."""
    try:
        with file.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            return [
                Sheet(
                    f"{source.name}, sheet `{name}`",
                    book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                        skip_empty_area=False, preserve_errors=True
                    ),
                )
                for name in _sheet_names(source, book)
            ]
    except CalamineError as error:
        raise UserError(f"{source.name}: this cannot be read as a workbook ({error}).") from None


def _sheet_names(source: Source, book: CalamineWorkbook) -> list[str]:
    tables = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if source.sheet is None:
        return [sheet.name for sheet in sorted(tables, key=lambda s: s.visible != SheetVisibleEnum.Visible)]
    names = [sheet.name for sheet in tables]
    if len(found := matches(str(source.sheet), names)) == 1:
        return [names[found[0]]]
    if isinstance(source.sheet, int) and 1 <= source.sheet <= len(names):
        return [names[source.sheet - 1]]
    raise UserError(f"{source.name} has no sheet `{source.sheet}`. {suggestion(str(source.sheet), names)}")


@dataclass(frozen=True)
class Sheet:
    name: str
    rows: list[list]

    def lines(self) -> Iterator[tuple[int, list[str]]]:
        return ((number, [_text(cell) for cell in row]) for number, row in enumerate(self.rows, 1))

    def body(self, header: int, width: int) -> Body:
        rows = self.rows[header:]
        columns = [
            pl.Series(str(i), [_text(row[i]) or None for row in rows], pl.String) for i in range(width)
        ]
        return Body(pl.DataFrame(columns))

    def texts(self, header: int, column: int) -> pl.Series:
        """Those cells of the body that were typed as text, and null for the others."""
        cells = [row[column] for row in self.rows[header:]]
        return pl.Series([cell if isinstance(cell, str) else None for cell in cells], dtype=pl.String)

    def place(self, header: int, row: int, column: int) -> str:
        return f"{self.name}, cell {_letters(column)}{header + row + 1}"


def _text(cell: object) -> str:
    """Text that casts back to the very same value, so that one set of rules serves every format."""
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, bool):
        return str(cell).upper()
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _letters(column: int) -> str:
    before, last = divmod(column, 26)
    return (_letters(before - 1) if before else "") + chr(ord("A") + last)
