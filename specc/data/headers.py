"""Matching the spec's names to a file's headers, and so finding the header line, separator and sheet."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from specc.data.grids import Grid
from specc.data.source import Column, NoRows, Source, UnknownColumns
from specc.errors import UserError, suggestion

SEARCHED_LINES = 200


@dataclass(frozen=True)
class Header:
    """A line of a grid, and the positions in it that match each of the spec's names."""

    grid: Grid
    line: int
    cells: list[str]
    positions: dict[str, list[int]]

    @property
    def complete(self) -> bool:
        return all(self.positions.values())


@dataclass(frozen=True)
class Field:
    """A column of the file, under the name by which the study knows it."""

    name: str
    position: int
    column: Column
    in_use: bool


def matches(name: str, headers: Sequence[str]) -> list[int]:
    """The positions of the headers equal to `name` or, failing that, equal but for case, spacing and form."""
    exact = [position for position, header in enumerate(headers) if header == name.strip()]
    loose = _loose(name)
    return exact or [position for position, header in enumerate(headers) if _loose(header) == loose]


@lru_cache(maxsize=4096)
def _loose(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def best_header(source: Source, grid: Grid) -> Header | None:
    """The first of the grid's lines that hold the most of the spec's names. An empty grid has none."""
    wanted = {name: column.header or name for name, column in source.named.items()}
    if source.header is False:
        return _given_header(source, grid, wanted)
    best = None
    for number, raw in takewhile(lambda line: line[0] <= (source.header or SEARCHED_LINES), grid.lines()):
        cells = [cell.strip() for cell in raw]
        if source.header in (None, number) and any(cells):
            present = set(map(_loose, cells))
            positions = {
                name: matches(text, cells) if _loose(text) in present else [] for name, text in wanted.items()
            }
            line = Header(grid, number, cells, positions)
            if best is None or _merit(line) > _merit(best):
                best = line
            if _merit(best) == (len(wanted), True):
                break
    return best


def _given_header(source: Source, grid: Grid, wanted: dict[str, str]) -> Header | None:
    """The source's `names`, as if they stood above the first line. Cells beyond them have no header."""
    lines = (cells for number, cells in grid.lines() if number > (source.skip or 0))
    if (first := next((cells for cells in lines if "".join(cells).strip()), None)) is None:
        return None
    cells = [*source.names, *[""] * len(first)][: len(first)]
    return Header(grid, 0, cells, {name: matches(text, cells) for name, text in wanted.items()})


def headerless(source: Source, candidates: Sequence[Header]) -> Sequence[Header]:
    """Those with a cell for each of `names`. Commas come last, since they may be decimal marks."""
    fitting = [header for header in candidates if len(header.cells) >= len(source.names)]
    if candidates and not fitting:
        widest = max(candidates, key=lambda header: len(header.cells))
        raise UserError(
            f"{widest.grid.name}: `names` lists {len(source.names)} columns, but the first row has "
            f"{len(widest.cells)}. Check `skip` and `delimiter`."
        )
    return fitting[::-1] if len({header.grid.name for header in fitting}) == 1 else fitting


def _merit(header: Header) -> tuple[int, bool]:
    # A lone cell may be a title that happens to be the target's name.
    return sum(map(bool, header.positions.values())), sum(map(bool, header.cells)) > 1


def choose_header(source: Source, candidates: Sequence[Header]) -> Header:
    """The first of the best candidates, provided that each of the spec's names picks one column in it."""
    if not candidates:
        cause = f"line {source.header}, which `header` names, is empty" if source.header else "it is empty"
        raise NoRows(source.name, cause)
    header = max(candidates, key=_merit)
    filled = [cell for cell in header.cells if cell]
    messages = {}
    for name, column in source.named.items():
        found, text = header.positions[name], column.header or name
        if not found:
            hint = _layout_hint(source, header)
            messages[name] = f"{header.grid.name} has no column `{text}`. {suggestion(text, filled)}{hint}"
        elif (column.nth or 0) > len(found):
            messages[name] = (
                f"{header.grid.name}: `nth` is {column.nth}, but `{text}` heads {len(found)} column(s)."
            )
        elif len(found) > 1 and not column.nth:
            listed = " and ".join(f"`{header.cells[position]}` (column {position + 1})" for position in found)
            messages[name] = (
                f"{header.grid.name}: `{text}` could be {listed}. Choose one with `nth` in `columns`."
            )
    if messages:
        renamed = {position for name in source.columns for position in header.positions[name]}
        others = [cell for position, cell in enumerate(header.cells) if cell and position not in renamed]
        raise UnknownColumns(messages, list(dict.fromkeys([*source.columns, *others])))
    return header


def _layout_hint(source: Source, header: Header) -> str:
    if source.header is False or sum(map(bool, header.positions.values())) > 1:
        return ""
    lone = " If that is several columns, set `delimiter`." if sum(map(bool, header.cells)) == 1 else ""
    if any(header.positions.values()):
        return lone
    return (
        f"{lone} A file without a header needs `header: false` and `names`, and `skip` for lines above "
        "its rows."
    )


def fields(source: Source, header: Header) -> tuple[list[Field], dict[int, str]]:
    """The columns to read, in file order, and why each other one that has a header is left out."""
    named = source.named
    kept = [
        Field(name, header.positions[name][(column.nth or 1) - 1], column, True)
        for name, column in named.items()
    ]
    taken = {field.position for field in kept}
    rest = {position: cell for position, cell in enumerate(header.cells) if cell and position not in taken}
    counts = Counter(header.cells)
    left_out = {}
    for position, cell in rest.items():
        if cell in named:
            left_out[position] = "with a name that `columns` gives to another"
        elif counts[cell] == 1:
            kept.append(Field(cell, position, Column(cell), source.uses_rest))
        elif source.uses_rest:
            raise UserError(
                f"{header.grid.name}: {counts[cell]} columns are headed `{cell}`. "
                "Name each in `columns` with `nth`, or list the `features`."
            )
        else:
            left_out[position] = "with a repeated header"
    return sorted(kept, key=lambda field: field.position), left_out
