"""The ingestion plan of a spec, and the table that it gives."""

from dataclasses import dataclass, fields
from pathlib import Path

from specc.compiler.mentions import Mentions
from specc.data.ingest import Table, ingest
from specc.data.locating import locate
from specc.data.reading import read
from specc.data.source import Column, Source, UnknownColumns
from specc.data.steps import Derive, Filter, StepError, write_sql
from specc.errors import UserError, suggestion
from specc.spec.problems import Problem
from specc.spec.study import Spec


@dataclass(frozen=True)
class Ingestion:
    source: Source
    sql: str
    table: Table


def source_of(spec: Spec, mentions: Mentions) -> Source:
    shared = {field.name for field in fields(Source)} & spec.data.model_fields_set - {"columns"}
    columns: dict[str, str | Column] = {}
    for name, column in spec.data.columns.items():
        given = column.model_dump(exclude_defaults=True)
        columns[name] = given["header"] if given.keys() == {"header"} else Column(**given)
    return Source(
        **{key: getattr(spec.data, key) for key in shared},
        columns=columns,
        uses=[name for name in mentions.places if name not in columns and name != spec.data.id],
        uses_rest=spec.features.columns is None,
    )


def ingestion_of(spec: Spec, mentions: Mentions, base: Path) -> Ingestion | list[Problem]:
    source = source_of(spec, mentions)
    try:
        try:
            file = locate(source, base)
        except UserError as error:
            return [*mentions.problems, Problem(("data", "path" if source.path else "url"), str(error))]
        if mentions.problems:
            read(source, file)
            return mentions.problems
        derives = [Derive(name, expression) for name, expression in spec.derive.items()]
        filters = [Filter(name, kept.keep, kept.reason) for name, kept in spec.filters.items()]
        sql = write_sql([*derives, *filters])
        return Ingestion(source, sql, ingest(source, sql, base, spec.target.column))
    except UnknownColumns as error:
        return mentions.problems + [
            Problem(path, _unknown(spec, name, message, error.known))
            for name, message in error.messages.items()
            for path in mentions.places[name]
        ]
    except StepError as error:
        return [Problem((error.section, error.name), error.cause)]


def _unknown(spec: Spec, name: str, message: str, known: list[str]) -> str:
    if name in spec.derive:
        return f"`{name}` is used before it is derived. Columns are derived in the order written."
    if name in spec.data.columns:
        return message
    names = dict.fromkeys([*spec.data.columns, *spec.derive, *known])
    return f"Unknown column `{name}`. {suggestion(name, names)}"
