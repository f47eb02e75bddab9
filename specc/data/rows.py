"""Telling the data rows under a header from empty rows, a row of units and rows of totals."""

from collections.abc import Sequence

import polars as pl

from specc.data.casting import FORMATTED_NUMBER, as_text, is_mark, is_number

SAMPLED_ROWS = 1000
SUMMARY_ROWS = 5
SUMMARY = r"(?i)^\s*((grand )?totals?|sum|mean|average)[\s:]*$"
# What people type in place of a measurement, which no unit looks like.
NO_UNIT = rf"(?i)^([<>≤≥~≈?#]|n\.[ad]\.?$|(null|none|missing|unknown)$|\d+\.\d|\d+ ?\pL)|{FORMATTED_NUMBER}"


def filled_rows(frame: pl.DataFrame) -> pl.Series:
    """The positions of the rows that have anything in them."""
    everything = pl.int_range(frame.height, eager=True)
    empty = everything
    for cells in frame.get_columns():
        empty = empty.filter(as_text(cells.gather(empty)).is_null())
    return everything.filter(~everything.is_in(empty.implode())) if len(empty) else everything


def units_row(frame: pl.DataFrame, missing: Sequence[str]) -> dict[int, str] | None:
    """The first row's cells by position, if it has words, and only words, above the columns of numbers."""
    found = {}
    above_numbers = above_text = 0
    dashes = False
    for position, cells in enumerate(frame.head(SAMPLED_ROWS).get_columns()):
        text = as_text(cells, missing)
        marks, numbers = is_mark(text), is_number(text)
        if marks[0]:
            dashes |= text[0] == "-"
            continue
        if numbers[0]:
            return None
        if numbers.sum() * 2 > (~marks[1:]).sum():
            if text.head(1).str.contains(NO_UNIT)[0]:
                return None
            above_numbers += 1
            found[position] = _unbracketed(text[0])
        elif _unbracketed(text[0]) == text[0]:
            above_text += 1
    # One word among the numbers, beside filled text columns, is a data row with a typo.
    return found if above_numbers > 1 or ((found or dashes) and not above_text) else None


def summary_cell(frame: pl.DataFrame) -> tuple[int, int] | None:
    """The row and column of a word such as `Total` in the last rows, if no earlier row has one there."""
    start = max(frame.height - SUMMARY_ROWS, 1)
    for position, cells in enumerate(frame.get_columns()):
        rows = cells[start:].str.contains(SUMMARY).arg_true()
        if len(rows) and not cells[:start].str.contains(SUMMARY).any():
            return start + rows[0], position
    return None


def _unbracketed(unit: str) -> str:
    return unit[1:-1].strip() if unit[0] + unit[-1] in ("()", "[]") else unit
