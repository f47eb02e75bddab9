"""`specc init`."""

from pathlib import Path
from typing import Any

import click


@click.command("init")
@click.argument("data", required=False, type=click.Path(path_type=Path))
@click.option("--target", metavar="COL", help="The column to predict: header or short name.")
@click.option("--example", is_flag=True, help="Write the quick start and its table, in place of DATA.")
@click.option("-o", "--output", metavar="SPEC", help="The spec to write. Default: named after DATA.")
@click.option("--sheet", help="A workbook's sheet. Default: the first that has the target.")
@click.option("--encoding", help="The encoding of text that is not UTF-8, such as cp1252 or cp949.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if the cells cannot tell.")
@click.option("--skip", type=click.IntRange(min=0), help="Lines to pass over under the header.")
def command(data: Path | None, example: bool, **options: Any) -> None:
    """Write a commented spec for a table, or the example, ready to run."""
    from specc.project.starting import init
    from specc.terminal.progress import print_notes

    started = init(data, example=example, **options)
    print_notes(started.notes)
    advice = "Its table is simulated. To run it" if example else "Read its guesses, then"
    click.echo(f"Wrote {started.spec}. {advice}: specc run {started.spec}")
