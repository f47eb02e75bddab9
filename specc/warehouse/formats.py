"""Tables as CSV, JSON, Markdown, LaTeX, Parquet or a workbook. No value is rounded, and text stays text."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from specc.errors import UserError
from specc.labels import written
from specc.notation import Notation

if TYPE_CHECKING:
    import polars as pl

SUFFIXES = (".csv", ".parquet", ".xlsx")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LETTERS = 1_048_575, 16_384, 32_767
FORMULA_START = re.compile(r"\s*[=+\-@]")
SIGN_OR_NUMBER = re.compile(r"\s*[+-](\d*\.?\d+([eE][+-]?\d+)?)?")
MARKDOWN_SPECIALS = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these would be read as options of the line break before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "\n": " ",
        "\r": " ",
    }
)


@dataclass(frozen=True)
class PlainTable:
    """Columns and rows as plain Python values, such as a query's answer."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def without(self, column: str) -> "PlainTable":
        kept = [n for n, name in enumerate(self.columns) if name != column]
        return PlainTable([self.columns[n] for n in kept], [[row[n] for n in kept] for row in self.rows])

    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers, which are aligned to the right."""
        return [any(_is_number(row[n]) for row in self.rows) for n in range(len(self.columns))]


def cell_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(in_json_types(value, _sql_value), ensure_ascii=False)
    return str(value)


def is_formula(value: object) -> bool:
    """Whether a spreadsheet would run this text."""
    return isinstance(value, str) and bool(FORMULA_START.match(value)) and not SIGN_OR_NUMBER.fullmatch(value)


def _csv_cell(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets a `'` in front."""
    return f"'{value}" if is_formula(value) else cell_text(value)


def as_csv(result: PlainTable) -> str:
    def line(row: Sequence[Any]) -> str:
        # The writer quotes a cell that holds a CR only if it ends its lines with CRLF.
        csv.writer(text := io.StringIO()).writerow(map(_csv_cell, row))
        return text.getvalue().removesuffix("\r\n") + "\n"

    return "".join(map(line, (result.columns, *result.rows)))


def as_json(result: PlainTable) -> str:
    for name in result.columns:
        if result.columns.count(name) > 1:
            raise UserError(f"JSON cannot hold two columns called `{name}`. Rename one with AS.")
    objects = [dict(zip(result.columns, row, strict=True)) for row in result.rows]
    return json.dumps(in_json_types(objects, _sql_value), ensure_ascii=False, indent=2) + "\n"


def as_markdown(result: PlainTable) -> str:
    def words(text: str) -> str:
        return MARKDOWN_SPECIALS.sub(r"\\\g<0>", text)

    def mathematics(part: Notation) -> str:
        return f"${part.latex}$".replace("|", r"{\vert}").replace("<", r"{\lt}").replace("*", r"{\ast}")

    def line(row: Sequence[Any]) -> str:
        cells = (written(cell_text(value), words, mathematics) for value in row)
        return "| " + " | ".join(re.sub(r"\r\n?|\n", "<br>", cell) for cell in cells) + " |\n"

    rule = line(["--:" if numeric else "---" for numeric in result.numeric()])
    return line(result.columns) + rule + "".join(map(line, result.rows))


def latex_cell(value: object) -> str:
    return written(cell_text(value), lambda text: text.translate(LATEX_ESCAPES), lambda one: f"${one.latex}$")


def as_latex(result: PlainTable) -> str:
    """A `tabular` that needs no package."""

    def line(row: Sequence[Any]) -> str:
        return " & ".join(map(latex_cell, row)) + r" \\"

    alignment = "".join("r" if numeric else "l" for numeric in result.numeric())
    body = [r"\hline", line(result.columns), r"\hline", *map(line, result.rows), r"\hline"]
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *body, r"\end{tabular}", ""])


FORMATS: dict[str, Callable[[PlainTable], str]] = {
    "csv": as_csv,
    "json": as_json,
    "markdown": as_markdown,
    "latex": as_latex,
}


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def in_json_types(value: Any, convert: Callable[[Any], Any]) -> Any:
    """The value as lists, dicts and scalars. `convert` gets all that JSON cannot hold, NaN included."""
    match value:
        case float() if not math.isfinite(value):
            return convert(value)
        case None | int() | float() | str():
            return value
        case list() | tuple():
            return [in_json_types(item, convert) for item in value]
        case Mapping():
            return {str(key): in_json_types(item, convert) for key, item in value.items()}
    return convert(value)


def _sql_value(value: object) -> object:
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return value.isoformat() if isinstance(value, date | time) else str(value)


def frame_as_csv(frame: "pl.DataFrame") -> bytes:
    """As `as_csv`. Polars does the writing, since Python's own writer is far too slow for a large frame."""
    import polars as pl

    from specc.columns import values_of

    columns = {}
    for name in frame.columns:
        column = values_of(frame, name)
        if column.dtype == pl.String:
            suspects = column.filter(column.str.contains(f"^{FORMULA_START.pattern}")).unique()
            column = column.replace({text: _csv_cell(text) for text in suspects if is_formula(text)})
        columns[_csv_cell(name)] = column
    pl.DataFrame(columns).write_csv(content := io.BytesIO())
    return content.getvalue()


def as_parquet(frame: "pl.DataFrame") -> bytes:
    """For Python to write, since Polars reports a full disk as a malformed file."""
    frame.write_parquet(content := io.BytesIO())
    return content.getvalue()


def save_frame(frame: "pl.DataFrame", file: Path) -> None:
    """In the format of the file's suffix."""
    encode = {".parquet": as_parquet, ".xlsx": _as_workbook}.get(file.suffix.lower(), frame_as_csv)
    save(file, encode(frame))


def save(file: Path, content: bytes, make_folder: bool = False) -> None:
    """Writes a file that the user asked for. It appears whole, or not at all."""
    from specc.files import write_whole  # `specc --help` imports this module, and must stay quick.

    try:
        if make_folder:
            file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, content)
    except OSError as error:
        raise UserError(f"{file}: cannot be written: {error.strerror}.") from error


def _as_workbook(frame: "pl.DataFrame") -> bytes:
    import xlsxwriter

    if frame.height > _SHEET_ROWS:
        raise UserError(
            f"A sheet holds {_SHEET_ROWS:,} rows, and there are {frame.height:,}. Write CSV or Parquet."
        )
    if frame.width > _SHEET_COLUMNS:
        raise UserError(f"A sheet holds {_SHEET_COLUMNS:,} columns. Write CSV or Parquet.")
    options = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    dates = {"default_date_format": "yyyy-mm-dd", "remove_timezone": True}
    with xlsxwriter.Workbook(content := io.BytesIO(), options | dates) as workbook:
        sheet = workbook.add_worksheet("predictions")
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.freeze_panes(1, 0)
        for number, row in enumerate([frame.columns, *frame.iter_rows()]):
            # For a cell that is too long, XlsxWriter raises nothing. It returns a code and skips the rest.
            if sheet.write_row(number, 0, row):
                name = frame.columns[max(range(len(row)), key=lambda at: len(str(row[at])))]
                raise UserError(
                    f"Row {number}, column `{name[:50]}`: a cell of a sheet holds {_CELL_LETTERS:,} "
                    "characters, and this one has more. Write CSV or Parquet."
                )
    return content.getvalue()
