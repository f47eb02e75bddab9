"""Rows to predict, from a file or a frame, under the study's names or its file's headers."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from specc.columns import as_labels, values_of
from specc.data.cells.casts import BadCell, as_text, cast_text
from specc.data.cells.spellings import matches, respelled
from specc.data.expressions.engine import without_non_finite
from specc.data.formats.delimited import DelimitedText
from specc.data.headers import header_of, nearest_headers
from specc.data.ingest import Table, start
from specc.data.inputs import File, fetch, locate
from specc.data.reader import Cells, read
from specc.data.source import Column, Source, UnknownColumns
from specc.data.steps import Filter, read_sql
from specc.errors import UserError
from specc.program.rows import LoadedStudy, derivation, with_columns
from specc.prose import quoted
from specc.warehouse.frames import renamed_for_sql

_MOST_HINTS = 3
"""With more columns lacking, the cause is hardly a misspelling."""
_PLAIN_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d{1,2})?$"


@dataclass(frozen=True, eq=False)
class NewRows:
    shown: pl.DataFrame
    """As given."""
    table: Table
    """The columns that the model and the filters need, under the study's names."""

    def beside(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """The rows as given, then their predictions. For curves, a row is repeated for each point."""
        points = predictions.height // self.shown.height
        shown = self.shown if points == 1 else self.shown[np.repeat(np.arange(self.shown.height), points)]
        return shown.rename(self.renamed_beside(predictions)).hstack(predictions)

    def renamed_beside(self, predictions: pl.DataFrame) -> dict[str, str]:
        """An input column called `x` or `predicted` is kept, under another name."""
        taken, renamed = {*self.shown.columns, *predictions.columns}, {}
        for name in (name for name in self.shown.columns if name in predictions.columns):
            renamed[name] = name
            while renamed[name] in taken:
                renamed[name] += "_given"
            taken.add(renamed[name])
        return renamed


class LackingColumns(UserError):
    """The new rows lack a column that is needed, and those that it is derived from."""


def new_rows(
    loaded: LoadedStudy, needed: Sequence[str], given: pl.DataFrame | Source, base: Path | None = None
) -> NewRows:
    """With `base`, the file is one of the study's inputs, and its path starts there."""
    reader = _Reader(loaded, needed, base)
    if isinstance(given, pl.DataFrame):
        if given.is_empty():
            raise UserError("There are no rows to predict.")
        found = reader.find_columns(given.columns, "The rows have")
        cells = Cells(given, pl.int_range(1, given.height + 1, eager=True).cast(pl.String), {}, ())
    else:
        found, cells = reader.read_file(given)
    frame = pl.DataFrame({name: reader.as_in_study(name, cells, header) for name, header in found.items()})
    return NewRows(cells.frame, start(replace(cells, frame=frame), {}))


def with_measured(loaded: LoadedStudy, table: Table) -> Table:
    """New rows with the study's target. Classes are spelled as the study has them, so that 2.0 is `2`."""
    study = loaded.study
    table = with_columns(loaded, table, [study.task.summary_column(study.target)])
    if not study.task.has_classes:
        return table
    labels = respelled(values_of(table.frame, study.target).cast(pl.String), pl.Series(study.classes))
    return replace(table, frame=table.frame.with_columns(labels.alias(study.target)))


class _Reader:
    """Reads new rows as the study read its own."""

    def __init__(self, loaded: LoadedStudy, needed: Sequence[str], base: Path | None = None) -> None:
        self.file: Callable[[Source], File] = (
            partial(fetch, base=base) if base else partial(locate, base=Path())
        )
        self.study, self.known, self.needed = loaded.study, loaded.table.frame, needed
        self.in_sql = renamed_for_sql((loaded.shared or loaded).table.frame.columns)
        """The names that `dataset()` and `design()` give to columns that differ only in letter case."""
        # A file that holds no comma reads as one with a decimal point, and so has no say.
        formats = loaded.table.formats.items()
        self.formats: dict[str, Any] = {
            key: value for key, value in formats if value and (value != "." or self.study.source.decimal)
        }
        names = dict.fromkeys(needed)
        for step in reversed(read_sql(self.study.sql)):
            if isinstance(step, Filter) or step.name in names:
                names |= dict.fromkeys(step.columns)
        sources = [self.study.source, *(join.source for join in self.study.source.join)]
        self.useful = {
            name: next((source.named[name] for source in sources if name in source.named), Column(name))
            for name in names
        }
        """The columns that the model reads or a filter tests, and all that they are derived from."""

    def find_columns(self, headers: Sequence[str], subject: str) -> dict[str, str]:
        """The header of each useful column that is there. `subject` begins an error's sentence."""
        found: dict[str, str] = {}
        for name, column in self.useful.items():
            for text in (name, column.header or name):
                for header in (headers[at] for at in matches(text, headers)):
                    # A loose match must not take another of the study's columns, as `B` for `b`.
                    if header == text or header not in self.known.columns:
                        found.setdefault(name, header)
            if self.in_sql.get(name) in headers:
                found.setdefault(name, self.in_sql[name])
        lacking = derivation(self.study, self.needed, list(found))[1]
        if len(lacking) > _MOST_HINTS:
            raise LackingColumns(
                f"{subject} none of these {len(lacking)} columns: {quoted(lacking, len(lacking))}. "
                "If the model selects features, it needs all that it selects from, since the selection is "
                "repeated on all of the study's rows."
            )
        if lacking:
            headers = [header for header in headers if header not in found.values()] or headers
            raise LackingColumns(
                "\n".join(
                    f"{subject} no column `{name}`. {nearest_headers(name, headers)}" for name in lacking
                )
            )
        return found

    def as_in_study(self, name: str, cells: Cells, header: str) -> pl.Series:
        """The column with the type and the spellings that it has in the study."""
        column, missing = values_of(cells.frame, header), self.study.source.missing
        if column.dtype in (pl.Categorical, pl.Enum):
            column = column.cast(pl.String)
        column = without_non_finite(column.cast(pl.Float64) if column.dtype == pl.Null else column)
        if name not in self.known.columns:
            return column
        known = values_of(self.known, name)
        if known.dtype == pl.String:
            labels = as_text(as_labels(column), missing)
            return labels if self.useful[name].exact else respelled(labels, known)
        if column.dtype != pl.String:
            return column
        try:
            return cast_text(column, missing, numeric=known.dtype.is_numeric(), **self.formats)
        except BadCell as bad:
            raise UserError(f"Row {bad.row + 1}, column `{header}`: {bad}") from None

    def read_file(self, given: Source) -> tuple[dict[str, str], Cells]:
        """The useful columns' headers and the cells, in the first layout that has the needed columns."""
        errors, has_header = [], False
        for layout in _layouts(given, self.study.source):
            if has_header and layout.header is False:
                break
            try:
                headers, commas = self._headers(layout)
                if layout.header is not False and any(matches(name, headers) for name in self.useful):
                    has_header = True
                found = self.find_columns(headers, f"{given.name} has")
            except UserError as error:
                errors.append(error)
                continue
            formats = {key: value for key, value in self.formats.items() if getattr(given, key) is None}
            if commas:
                # Between commas, a point is a decimal point whatever the study's file had.
                formats.pop("decimal", None)
            return found, _read_with_formats(partial(self._read, headers, found), layout, formats)
        raise errors[0]

    def _headers(self, source: Source) -> tuple[list[str], bool]:
        """The line that holds the most of the useful names, and whether commas part its cells."""
        texts = [text for name, column in self.useful.items() for text in (name, column.header or name)]
        file = self.file(source)
        try:
            header = header_of(replace(source, uses=texts), file)[0]
        except UnknownColumns as error:
            there = [text for text in texts if text not in error.messages]
            if not there:
                return error.known, False
            header = header_of(replace(source, uses=there), file)[0]
        return header.cells, isinstance(header.grid, DelimitedText) and header.grid.separator == ","

    def _read(self, headers: Sequence[str], found: Mapping[str, str], source: Source) -> Cells:
        columns = {}
        for name, header in found.items():
            kind = self.known.schema.get(name, pl.Null())
            columns[header] = Column(
                type="text" if kind == pl.String else "number" if kind.is_numeric() else None,
                nth=self.useful[name].nth if header not in (name, self.in_sql.get(name)) else None,
                fill_down=self.useful[name].fill_down,
                exact=True,
            )
        others = [header for header in headers if header and header not in columns]
        others = [header for header in others if len(matches(header, headers)) == 1]
        file = self.file(source)
        source = replace(source, columns=columns, missing=self.study.source.missing, totals="keep")
        # Other columns are passed on, so an id such as 007 must stay as it is.
        cells = read(replace(source, labels=others), file, passed=others)
        others = [name for name in others if name in cells.frame.columns]
        restored = [_as_plain_numbers(values_of(cells.frame, name)).alias(name) for name in others]
        return replace(cells, frame=cells.frame.with_columns(restored))


def _layouts(given: Source, study: Source) -> Iterator[Source]:
    """A file with a header, as it says itself; then with the study's encoding, separator and names."""
    yield given
    alike = replace(given, encoding=given.encoding or study.encoding, delimiter=study.delimiter)
    if alike != given:
        yield alike
    if study.header is False:
        # New rows may end before the columns that they need not have, such as the target.
        for count in range(len(study.names), 0, -1):
            yield from (replace(one, header=False, names=study.names[:count]) for one in (given, alike))


def _read_with_formats(read: Callable[[Source], Cells], source: Source, formats: Mapping[str, Any]) -> Cells:
    """With as many of the study's formats as the cells fit. The cells themselves decide the others."""
    for count in range(len(formats), 0, -1):
        for kept in combinations(formats.items(), count):
            with suppress(UserError):
                return read(replace(source, **dict(kept)))
    try:
        return read(source)
    except UserError as error:
        # The run's spec is stored, so only the command's options can say how to read this file.
        options = re.sub(r'`(decimal|dates|encoding|sheet): "?([^`"]+)"?`', r"`--\1 \2`", str(error))
        raise UserError(options.replace("Write one of these under `data`", "Give one of these")) from error


def _as_plain_numbers(column: pl.Series) -> pl.Series:
    """Text becomes numbers only if that loses nothing of it."""
    if column.dtype != pl.String or not column.str.contains(_PLAIN_NUMBER).all():
        return column
    whole = column.cast(pl.Int64, strict=False)
    return whole if whole.count() == column.count() else column.cast(pl.Float64)
