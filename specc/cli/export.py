"""`specc export`."""

from pathlib import Path

import click


@click.command("export")
@click.argument("run")
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="A new .zip or .duckdb file."
)
@click.option("--no-data", is_flag=True, help="Leave out the input files and the dataset.")
@click.pass_obj
def command(project: Path, run: str, output: Path, no_data: bool) -> None:
    """Write a run to a zip archive, or its tables to a DuckDB file."""
    from specc.audit.exporting import contents, export_run
    from specc.warehouse.layout import warehouse_in
    from specc.warehouse.stored import find_run

    stored = find_run(warehouse_in(project), run)
    export_run(stored, output, not no_data)
    click.echo(f"Wrote run {stored.run_id} of {stored.study} to {output}.")
    click.echo(contents(stored, output, not no_data))
