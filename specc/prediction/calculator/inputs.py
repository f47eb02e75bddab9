"""The page's fields, and the tested row that they start at."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from specc.columns import as_labels, numbers, values_of
from specc.data.formats.sheets import Sheet
from specc.data.headers import header_of
from specc.data.ingest import Table
from specc.data.inputs import fetch
from specc.data.reader import read
from specc.data.source import Source
from specc.labels import label_in, pieces, plain, shows_unit
from specc.prediction.calculator.contents import Category, Input, Label, Value
from specc.program.definition import StudyDefinition
from specc.program.rows import LoadedStudy

_LONG = 0.05
"""How much it counts against a start row that a value such as 7/6 fills its field with digits."""


def label_of(name: str, labels: Mapping[str, str]) -> str:
    """What the page calls a column, a class or a model, as text. `typeset` has its mathematics."""
    return plain(label_in(name, labels))


def typeset(labels: Mapping[str, str], units: Mapping[str, str]) -> Iterator[Label]:
    for name in labels:
        label = label_in(name, labels)
        markup = [part for one in pieces(label) for part in ([one] if isinstance(one, str) else one.markup)]
        yield Label(plain(label), markup, name in units and shows_unit(label, units[name]))


def units_of(loaded: LoadedStudy) -> dict[str, str]:
    """A column that is written like `50%` holds 0.5, which is not in percent, whatever its `unit` says."""
    units = dict(loaded.table.units)
    for side in loaded.study.source.sides:
        for name in side.named:
            if "%" in units.get(name, "") and _is_written_in_percent(name, side, loaded.study.base):
                del units[name]
    return units


def _is_written_in_percent(name: str, side: Source, base: Path) -> bool:
    """The sign is in the cells' text or, in a workbook, in their number format."""
    file = fetch(side, base=base)
    cells = read(replace(side, columns={**side.columns, name: replace(side.named[name], type="text")}), file)
    if name not in cells.frame:
        return False
    if values_of(cells.frame, name).str.ends_with("%").any():
        return True
    header = header_of(side, file)[0]
    if not isinstance(header.grid, Sheet):
        return False
    formats = header.grid.page.looks.formats
    return any(form.percent for at in header.positions.get(name, ()) for form in formats[at].values())


def page_values(column: pl.Series) -> list[Value]:
    """The cells as the graph takes them."""
    if column.dtype == pl.String:
        return column.to_list()
    return pl.Series(numbers(column), nan_to_null=True).to_list()


def is_listed(column: pl.Series, categorical: bool) -> bool:
    """Whether its values are categories, between which there is nothing."""
    return categorical or column.dtype in (pl.String, pl.Boolean)


def typical_row(frame: pl.DataFrame, names: Sequence[str], categorical: Collection[str]) -> int:
    """The position of the row nearest to each column's median or commonest category.

    A row of the medians themselves may be a design that nobody could build. A gap is typical of a column
    that is mostly gaps, such as the second side of a column that is usually round.
    """
    oddness = np.zeros(frame.height)
    for name in names:
        column = values_of(frame, name)
        gaps = column.is_null().to_numpy()
        if is_listed(column, name in categorical):
            off = 1 - column.to_frame().select(pl.len().over("values")).to_series().to_numpy() / len(gaps)
        else:
            off = np.abs((column.rank().to_numpy() - 0.5) / max(column.count(), 1) - 0.5)
            if column.dtype.is_float():
                off = off + _LONG * (column.round_sig_figs(6) != column).fill_null(False).to_numpy()
        oddness += np.where(gaps, 2 * (1 - gaps.mean()), off + gaps.mean())
    return int(oddness.argmin())


def field_of(name: str, table: Table, study: StudyDefinition, categorical: bool, start: int) -> Input:
    column, source = values_of(table.frame, name), study.source
    distinct = column.drop_nulls().unique().sort()
    categories, ends, whole = None, None, False
    if is_listed(column, categorical):
        pairs = zip(page_values(distinct), as_labels(distinct), strict=True)
        categories = [Category(value, text) for value, text in pairs if value is not None]
    elif len(tested := numbers(distinct)):
        ends, whole = (float(tested[0]), float(tested[-1])), bool((tested % 1 == 0).all())
    written = [side.named[name] for side in source.sides if name in side.named]
    return Input(
        name,
        label_of(name, study.labels),
        "text" if column.dtype == pl.String else "number",
        page_values(column.slice(start, 1))[0],
        unit=table.units.get(name),
        aliases=[one.header for one in written if one.header and one.header != name],
        range=ends,
        whole=whole,
        categories=categories,
        exact=source.is_exact(name),
        date=column.dtype.is_temporal(),
        fill_down=any(one.fill_down for one in written),
    )
