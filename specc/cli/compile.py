"""`specc compile`."""

from pathlib import Path

import click

force_option = click.option("--force", is_flag=True, help="Overwrite generated files that were edited.")


@click.command("compile")
@click.argument("spec", type=click.Path(path_type=Path))
@force_option
@click.pass_obj
def command(project: Path, spec: Path, force: bool) -> None:
    """Write a study's SQL and Python into generated/."""
    from specc.project.building import compile

    click.echo(compile(spec, project=project, force=force))
