"""How names, tables and pictures fit on a phone and on paper, where no script can measure them."""

import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import east_asian_width

from markupsafe import Markup

from specc.labels import CLOSE, OPEN, plain
from specc.reporting.tables import Table
from specc.warehouse.formats import PlainTable, cell_text

PRINT_WIDTH = 500
"""In points: what the page's margins leave of A4, which is narrower than Letter, less some to spare."""
LETTER, PADDING = 5.2, 7
"""In points: a printed digit of a wide font, and the space on a cell's two sides."""
SHORT, LONG = 14, 24
"""In letters. A cell's word up to the first is never broken, and a column over the second is wrapped."""
WRAPPED = 18
"""The least width of such a column in print, in digits."""
MOST_NAMING = 3
SMALLEST_TEXT = 9.05
"""In pixels. The fraction keeps a browser's rounding above 9."""

_JOINT = re.compile(r"(?<=[_/])(?=[^_/])|(?<=,)(?!\d{3}\b)|(?=\[)|(?<=[a-z]\.)(?=[a-z]{2})")


def breakable(text: str, whole: int = LONG) -> Markup:
    """As HTML in which a name of over `whole` letters may break where its parts join.

    >>> breakable("random_forest[depth=3,leaf=10] of 1,000")
    Markup('random_<wbr>forest<wbr>[depth=3,<wbr>leaf=10] of 1,000')
    """
    parts = re.split(rf"(\s+|{OPEN}[^{CLOSE}]*{CLOSE})", text)
    # Every second part is a space or a label's mathematics, which stays whole.
    return Markup("").join(
        part if at % 2 else Markup("<wbr>").join(pieces_of(part, whole)) for at, part in enumerate(parts)
    )


def in_cell(value: object) -> Markup:
    return breakable(cell_text(value), SHORT)


def pieces_of(word: str, whole: int = SHORT) -> list[str]:
    """A piece that is too long for any column is cut wherever it must be."""
    if len(word) <= whole:
        return [word]
    return [piece[at : at + LONG] for piece in _JOINT.split(word) for at in range(0, len(piece), LONG)]


def column_classes(table: PlainTable) -> list[str]:
    """For the style sheet. The `key` names the rows, and stays in view while the others scroll."""
    key = _key(table)
    return [
        " ".join(["key"] * (at == key) + ["number"] * is_number + ["long"] * _is_long(cells))
        for at, (is_number, (_, *cells)) in enumerate(zip(table.numeric(), columns_of(table), strict=True))
    ]


def printed(table: Table) -> list[PlainTable]:
    return in_blocks(table, PRINT_WIDTH, _points)


def in_blocks(table: Table, width: float, points: Callable[[Sequence[Any]], float]) -> list[PlainTable]:
    """Its columns, as many at a time as fit the width. Each block starts with those that name the rows."""
    shown = table.shown
    columns, repeated = columns_of(shown), table.repeated or _naming(shown)
    widths = list(map(points, columns))
    while repeated > 1 and sum(widths[:repeated]) > min(
        width * 0.6, width - max(widths[repeated:], default=0)
    ):
        repeated -= 1
    blocks, used = [columns[:repeated]], sum(widths[:repeated])
    for column, own in zip(columns[repeated:], widths[repeated:], strict=True):
        if len(blocks[-1]) > repeated and used + own > width:
            blocks, used = [*blocks, columns[:repeated]], sum(widths[:repeated])
        blocks[-1].append(column)
        used += own
    return [PlainTable(heading, rows) for heading, *rows in (zip(*one, strict=True) for one in blocks)]


def columns_of(table: PlainTable) -> list[Sequence[Any]]:
    return list(zip(table.columns, *table.rows, strict=True))


def _key(table: PlainTable) -> int:
    first = list(table.columns[:2])
    return first.index("model") if "model" in first else 0


def _naming(table: PlainTable) -> int:
    """How many of the first columns it takes to tell the rows apart."""
    for count in range(_key(table) + 1, MOST_NAMING):
        if len({tuple(map(cell_text, row[:count])) for row in table.rows}) == len(table.rows):
            return count
    return MOST_NAMING


def _is_long(cells: Sequence[Any]) -> bool:
    return any(len(plain(cell_text(cell))) > LONG for cell in cells)


def _points(column: Sequence[Any]) -> float:
    """The least width at which it prints. A heading is bold, and wraps."""
    heading, *cells = (plain(cell_text(cell)) for cell in column)
    widths = [1.1 * _letters(piece) for piece in _wrapped(heading)]
    if _is_long(cells):
        widths += [WRAPPED, *(_letters(piece) for cell in cells for piece in _wrapped(cell))]
    else:
        widths += map(_letters, cells)
    return PADDING + LETTER * max(widths, default=0)


def _wrapped(text: str) -> list[str]:
    return [piece for word in text.split() for piece in pieces_of(word)]


def _letters(text: str) -> float:
    """Its width in digits, rather too much than too little."""
    return sum(map(_letter, text))


def _letter(letter: str) -> float:
    if letter in "mwMW%@" or east_asian_width(letter) in ("W", "F"):
        return 1.6
    return 0.65 if letter in "fijlrt .,:-()[]" else 1.25 if letter.isupper() or letter in "+<=>" else 1


@dataclass(frozen=True)
class Picture:
    """An SVG from Matplotlib, whose lengths are all in points."""

    svg: bytes

    @property
    def address(self) -> str:
        """As an image, an SVG keeps its ids to itself and can run nothing."""
        return f"data:image/svg+xml;base64,{b64encode(self.svg).decode()}"

    @property
    def width(self) -> float:
        return self._numbers(rb'<svg [^>]*?width="([\d.]+)pt"')[0]

    @property
    def is_half_a_page(self) -> bool:
        return self.width <= PRINT_WIDTH * 0.52

    @property
    def least_width(self) -> float:
        """In pixels: at less, its smallest text could not be read."""
        sizes = self._numbers(rb'<(?:text|g) [^>]*?style="[^"]*?font(?:-size)?:[^;"]*?([\d.]+)px')
        if not sizes:
            # An equation's outlines are drawn at 100 points and scaled, and a subscript is scaled once more.
            script = min([1, *self._numbers(rb"<use [^>]*scale\(([\d.]+)\)")])
            sizes = [100 * scale * script for scale in self._numbers(rb"<g [^>]*scale\(([\d.]+) -")]
        return round(self.width * SMALLEST_TEXT / min(sizes), 1) if sizes else 0

    def _numbers(self, pattern: bytes) -> list[float]:
        return [float(found) for found in re.findall(pattern, self.svg)]
