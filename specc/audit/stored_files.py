"""Reading a run's stored files again, filtered rows included, without executing any of its code."""

import ast
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import polars as pl

from specc.data.inputs import Contents
from specc.data.joins import Files, joined
from specc.data.source import Column, Join, Source
from specc.errors import UserError
from specc.warehouse.damage import stored_bytes
from specc.warehouse.frames import dataset_frame, renamed_for_sql, table_of
from specc.warehouse.runs import INPUTS, StoredRun

_CLASSES = {kind.__name__: kind for kind in (Source, Column, Join)}


def source_of(run: StoredRun) -> Source | None:
    """The `source` of its `study.py`, or None if an edit has made that more than plain values."""
    try:
        statements = ast.parse((run.folder / "code" / "study.py").read_bytes()).body
        (written,) = (
            one.value
            for one in statements
            if isinstance(one, ast.Assign) and ast.unparse(one.targets[0]) == "source"
        )
        source = _value(written)
    except (OSError, SyntaxError, ValueError, TypeError):
        return None
    return source if isinstance(source, Source) else None


def _value(node: Any) -> Any:
    match node:
        case ast.Call(ast.Name(name), arguments, keywords) if name in _CLASSES:
            named = {str(one.arg): _value(one.value) for one in keywords}
            return _CLASSES[name](*map(_value, arguments), **named)
        case ast.List(items):
            return list(map(_value, items))
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
    return ast.literal_eval(node)


def rows_of_files(run: StoredRun, source: Source | None) -> pl.DataFrame | None:
    """As `dataset()` before any filter or derived column, or None if the files no longer give its rows."""
    if source is None:
        return None
    try:
        if not all(sides := [_files(run, side) for side in source.sides]):
            return None
        cells = joined(source, Files(sides))
    except (OSError, UserError):
        return None
    # A pattern may also match a file that the run read for another purpose, such as an external table.
    read = table_of(run, "attrition")["rows_in"].max()
    if read is not None and cells.frame.height != read:
        return None
    return dataset_frame(cells.frame, cells.row_ids, renamed_for_sql(cells.frame.columns))


def _files(run: StoredRun, side: Source) -> dict[str, Contents]:
    pattern = Path(side.name).as_posix().replace("[", "[[]").replace("**/", "*")
    names = (
        [side.name] if side.name in run.inputs else sorted(n for n in run.inputs if fnmatchcase(n, pattern))
    )
    stored = {name: run.warehouse / INPUTS / run.inputs[name] for name in names}
    return {name: Contents(file, stored_bytes(file, file.name)) for name, file in stored.items()}
