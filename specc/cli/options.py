"""Options that several commands take."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
force_option = click.option("--force", is_flag=True, help="Overwrite generated files that were edited.")
trust_option = click.option(
    "--trust", is_flag=True, help="Allow the code of a run from elsewhere to be executed."
)
workers_option = click.option(
    "--workers", type=click.IntRange(min=1), help="Fits to do at once. Default: one per core."
)
dates_option = click.option(
    "--dates",
    type=click.Choice(["dmy", "mdy", "ymd"]),
    help="The order within dates, if the cells cannot tell.",
)
hidden_option = click.option(
    "--hidden", type=click.Choice(["read", "skip"]), help="What to do with a sheet's hidden rows."
)
model_option = click.option("--model", help="Default: the best by validation.")
targets_option = click.option(
    "--target", metavar="COL", multiple=True, help="Predict only this target. Repeatable."
)
level_option = click.option(
    "--level", type=float, help="The share of new rows that intervals cover. Default: the study's `level`."
)
