"""A table as LaTeX that fits the page of an `article`, and needs no package."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import get_data_path
from matplotlib.ft2font import FT2Font, LoadFlags

from specc.labels import CLOSE, MARKED, OPEN, plain
from specc.reporting.layout import columns_of, in_blocks, pieces_of
from specc.reporting.tables import Table
from specc.warehouse.formats import PlainTable, cell_text, latex_cell

WIDTH, LINES = 340, 52
"""The points across and the lines down a page, in `\\footnotesize`, less some to spare."""
EM, PADDING = 8.6, 8
"""In points: the em of that size, whose letters are wide, and the space on a cell's two sides."""
WRAPPED, TIGHT, UNBROKEN = 64, 44, 100
"""In points: a wrapped column's least width, the same if that keeps a table whole, and the widest word."""
CELL_LINES = 12

_BREAK, _MATHEMATICS = r"\allowbreak{}", f"{OPEN}[^{OPEN}{CLOSE}]*{CLOSE}"


def as_tabulars(table: Table) -> str:
    """One `tabular` after another, between which a page may end. Each has the headings."""
    is_tight = sum(PADDING + _least(column, TIGHT) for column in columns_of(table.shown)) <= WIDTH
    wrapped = TIGHT if is_tight else WRAPPED
    blocks = in_blocks(table, WIDTH, lambda column: PADDING + _least(column, wrapped))
    body = "\\par\\medskip\n".join(one for block in blocks for one in _tabulars(block, wrapped))
    return f"{{\\footnotesize\\setlength{{\\tabcolsep}}{{{PADDING // 2}pt}}%\n{body}\\par}}\n"


def _tabulars(block: PlainTable, wrapped: int) -> Iterator[str]:
    columns, numeric = columns_of(block), block.numeric()
    widths = _widths(columns, wrapped)
    kinds = [
        f"p{{{width}pt}}" if width < _whole(cells) else "lr"[is_number]
        for (_, *cells), width, is_number in zip(columns, widths, numeric, strict=True)
    ]

    def cell(value: object, at: int) -> str:
        if kinds[at] in "lr" and _whole([value]) <= widths[at]:
            return latex_cell(value)
        words = " ".join(_BREAK.join(map(latex_cell, word)) for word in _words(cell_text(value)))
        text = rf"\ragged{'left' if numeric[at] else 'right'} {words}"
        return rf"\multicolumn{{1}}{{p{{{widths[at]}pt}}}}{{{text}}}" if kinds[at] in "lr" else text

    def line(row: Sequence[Any]) -> str:
        # In a ragged cell, `\\` would end the cell's line and not the row.
        return " & ".join(cell(value, at) for at, value in enumerate(row)) + r" \tabularnewline"

    def height(row: Sequence[Any]) -> int:
        return max(map(_lines, row, widths))

    pages: list[list[str]] = [[]]
    left = room = LINES - height(block.columns)
    for row in block.rows:
        if pages[-1] and height(row) > left:
            pages, left = [*pages, []], room
        pages[-1].append(line(row))
        left -= height(row)
    for page in pages:
        body = [r"\hline", line(block.columns), r"\hline", *page, r"\hline"]
        yield "\n".join([rf"\noindent\begin{{tabular}}{{{''.join(kinds)}}}", *body, r"\end{tabular}"])


def _widths(columns: Sequence[Sequence[Any]], wrapped: int) -> list[int]:
    """What the page has left goes to the cells that wrap, most to the longest, and then to the headings."""
    widths = [_least(column, wrapped) for column in columns]
    for wanted in ([_whole(column[1:]) for column in columns], list(map(_whole, columns))):
        while sum(widths) + PADDING * len(widths) < WIDTH:
            if not (short := [at for at, width in enumerate(widths) if width < wanted[at]]):
                break
            widths[min(short, key=lambda at: widths[at] ** 2 / wanted[at])] += 1
    return widths


def _least(column: Sequence[Any], wrapped: int) -> int:
    whole = _whole(column[1:])
    pieces = [piece for value in column for word in _words(cell_text(value)) for piece in word]
    return max(_whole(pieces), min(whole, wrapped), min(whole // CELL_LINES, WIDTH // 2))


def _whole(values: Sequence[Any]) -> int:
    """The width at which none of them wraps."""
    return math.ceil(max((_points(cell_text(value)) for value in values), default=0))


def _lines(value: object, width: int) -> int:
    lines, used = 1, 0.0
    for word in _words(cell_text(value)):
        for piece in word:
            if used and used + _points(piece) > width:
                lines, used = lines + 1, 0
            used += _points(piece)
        used += _points(" ")
    return lines


def _words(text: str) -> list[list[str]]:
    """Each as the pieces between which a line may break. A label's mathematics stays whole."""
    return [list(_pieces(word)) for word in re.findall(rf"(?:{_MATHEMATICS}|\S)+", text)]


def _pieces(word: str) -> Iterator[str]:
    if MARKED.search(word):
        yield word
        return
    for piece in filter(None, pieces_of(word)):
        size = math.ceil(len(piece) / math.ceil(_points(piece) / UNBROKEN))
        yield from (piece[start : start + size] for start in range(0, len(piece), size))


def _points(text: str) -> float:
    """Rather too much than too little. Mathematics has wider letters, and space around its signs."""
    mathematics = plain("".join(re.findall(_MATHEMATICS, text)))
    return 1.25 * sum(map(_letter, mathematics)) + sum(map(_letter, MARKED.sub("", text)))


@cache
def _letter(letter: str) -> float:
    """From LaTeX's own typeface, which Matplotlib has. It keeps other glyphs in the places of some signs."""
    if letter in " _" or not (letter.isascii() and letter.isprintable()) or letter in '<>|\\{}"':
        return EM * (0.37 if letter in " _" else 0.8 if letter.isascii() else 1)
    font = FT2Font(str(Path(get_data_path(), "fonts", "ttf", "cmr10.ttf")))
    font.set_size(1000, 72)
    return EM * font.load_char(ord(letter), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 1000
