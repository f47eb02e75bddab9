"""`specc sql`."""

from pathlib import Path
from typing import TextIO

import click

from specc.errors import UserError
from specc.warehouse.formats import FORMATS, is_formula


@click.command("sql")
@click.argument("query", required=False)
@click.option(
    "-f", "--file", type=click.File(encoding="utf-8-sig"), help="Read the query from a file, or `-`."
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", *FORMATS]),
    default="table",
    show_default=True,
    help="How to write the answer.",
)
@click.pass_obj
def command(project: Path, query: str | None, file: TextIO | None, form: str) -> None:
    """Query the warehouse.

    Its tables hold all runs; the schema `latest` holds each study's newest whole run.
    """
    from specc.terminal.tables import print_table
    from specc.warehouse.layout import warehouse_in
    from specc.warehouse.querying import query_rows

    result = query_rows(warehouse_in(project), _text(query, file))
    if form == "table":
        print_table(result)
        return
    # As bytes, so that the output is UTF-8 with the same line ends on every system.
    click.echo(FORMATS[form](result).encode(), nl=False)
    if form == "csv" and any(is_formula(value) for row in (result.columns, *result.rows) for value in row):
        click.echo("Text that a spreadsheet would run as a formula was given a leading '.", err=True)


def _text(query: str | None, file: TextIO | None) -> str:
    if query is not None and file is None:
        return query
    if query is not None or file is None:
        raise click.UsageError("Give either a QUERY or -f FILE.")
    try:
        return file.read()
    except UnicodeDecodeError as error:
        raise UserError(f"{file.name}: the file is not UTF-8 text ({error}).") from error
