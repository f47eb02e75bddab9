"""Tables for the terminal. Nothing in them is cut short or read as markup."""

import re
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import click
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from specc.warehouse.formats import PlainTable, cell_text

Columns = dict[str, Sequence[object]]
GAP = "  "
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Board(NamedTuple):
    title: str | None
    columns: Columns
    keys: int
    """How many of the first columns name the rows."""
    remarks: Sequence[str] = ()


def visible(value: object) -> str:
    """A value on one line, with escapes for the characters that a terminal would obey."""
    return CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], cell_text(value))


def print_heading(text: str) -> None:
    Console().print(Text(visible(text), style="bold"), soft_wrap=True)


def print_table(result: PlainTable) -> None:
    heading, *lines = table_lines(result)
    print_heading(heading)
    click.echo("\n".join(lines))


def table_lines(result: PlainTable) -> list[str]:
    # rich's own Table drops columns that do not fit, and is too slow for thousands of rows.
    cells = [[visible(value) for value in row] for row in (result.columns, *result.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    numeric = result.numeric()

    def line(row: Sequence[str]) -> str:
        return GAP.join(map(_padded, row, widths, numeric)).rstrip()

    return [line(cells[0]), line(["-" * width for width in widths]), *map(line, cells[1:])]


def print_columns(columns: Columns, keys: int) -> None:
    """Columns that do not fit the terminal go on in a further table, which repeats the first `keys`."""
    titles = list(columns)
    names = {title: columns[title] for title in titles[:keys]}
    room = max(Console().width, 2 * width_of(names) + 10)
    blocks = [dict(names)]
    for title in titles[keys:]:
        if len(blocks[-1]) > keys and width_of(blocks[-1] | {title: columns[title]}) > room:
            blocks.append(dict(names))
        blocks[-1][title] = columns[title]
    for block in blocks:
        if block is not blocks[0]:
            click.echo()
        print_table(PlainTable(list(block), list(zip(*block.values(), strict=True))))


def fitted(columns: Columns, needed: Collection[str], width: int, left: Counter[str]) -> Columns:
    """The needed columns, and as many of the first others as fit. `left` counts the rest."""
    kept, spare = dict(columns), [title for title in columns if title not in needed]
    while spare and width_of(kept) > width:
        del kept[spare.pop()]
        left["column"] += 1
    return kept


def print_boards(boards: Iterable[Board]) -> None:
    for number, board in enumerate(boards):
        if number:
            click.echo()
        if board.title:
            print_heading(board.title)
        if board.columns:
            print_columns(board.columns, board.keys)
        for at, remark in enumerate(board.remarks):
            if at or board.title or board.columns:
                click.echo()
            print_paragraph(remark)


def print_paragraph(text: str) -> None:
    click.echo(textwrap.fill(visible(text), Console().width, break_long_words=False, break_on_hyphens=False))


def _padded(text: str, width: int, to_the_right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if to_the_right else text + padding


def width_of(columns: Columns) -> int:
    widths = [
        max(cell_len(visible(value)) for value in (title, *values)) for title, values in columns.items()
    ]
    return sum(widths) + len(GAP) * (len(widths) - 1)
