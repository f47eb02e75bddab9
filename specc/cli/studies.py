"""The commands that lead from a table to a stored run."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from specc.cli.options import PATH, dates_option, force_option, hidden_option, workers_option
from specc.terminal.messages import print_notes
from specc.warehouse.formats import PlainTable

if TYPE_CHECKING:
    from specc.study.plan import FitCount

commands = click.Group()


@commands.command("init")
@click.argument("data", required=False, type=PATH)
@click.option(
    "--target",
    metavar="COL",
    multiple=True,
    help="The column to predict: header or short name. Repeat it for several targets.",
)
@click.option(
    "--features",
    metavar="COLS",
    multiple=True,
    help="The columns to predict from, with commas between. Default: all that seem to be inputs.",
)
@click.option(
    "--header/--no-header",
    default=None,
    help="Without a header, COL is a position, from 1. Default: judged by the first row.",
)
@click.option("--example", is_flag=True, help="Write the quick start and its table, in place of DATA.")
@click.option("-o", "--output", metavar="SPEC", help="The spec to write. Default: named after DATA.")
@click.option("--sheet", help="A workbook's sheet. Default: the first that has the target.")
@click.option("--encoding", help="The encoding of text that is not UTF-8, such as cp1252 or cp949.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if the cells cannot tell.")
@dates_option
@hidden_option
@click.option(
    "--totals", type=click.Choice(["keep", "skip"]), help="What to do with rows that may be totals."
)
@click.option("--skip", type=click.IntRange(min=0), help="Lines to pass over under the header.")
@click.option(
    "--missing", metavar="TEXT", multiple=True, help="A cell that means no value, such as ND. Repeatable."
)
def init_command(
    data: Path | None, target: tuple[str, ...], features: tuple[str, ...], **options: Any
) -> None:
    """Write a commented spec for a table, or the example, ready to run."""
    from specc.api.init import init

    ask = _ask if all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)) else None
    started = init(data, target or None, features=features or None, ask=ask, **options)
    print_notes(started.notes)
    advice = "Its table is simulated. To run it" if options["example"] else "Read its guesses, then"
    click.echo(f"Wrote {started.spec}. {advice}: specc run {started.spec}")


def _ask(outcomes: Mapping[str, str]) -> list[str]:
    numbered = {str(number): name for number, name in enumerate(outcomes, 1)}
    click.echo(
        "These seem to be other outcomes of the test. As features, they would flatter the scores.", err=True
    )
    for number, name in numbered.items():
        click.echo(f"{number:>3}  {name}: {outcomes[name]}", err=True)

    def named(answer: str) -> list[str]:
        names = [numbered.get(word, word) for word in answer.replace(",", " ").split() if word != "none"]
        if unknown := [name for name in names if name not in outcomes]:
            raise click.BadParameter(f"`{unknown[0]}` is not in the list. Type its numbers, or press Enter.")
        return names

    question = "Which are known before the test, and should stay? Type their numbers"
    return list(click.prompt(question, default="none", value_proc=named, err=True))


@commands.command("check")
@click.argument("spec", type=PATH)
def check_command(spec: Path) -> None:
    """Validate a spec against its data, without training.

    It imports any module that a model's `kind` names, and so runs that module's code.
    """
    from specc.api.build import check

    print_notes(check(spec))
    click.echo(f"{spec} is ready to run.")


@commands.command("plan")
@click.argument("spec", type=PATH)
@workers_option
@click.option("--fresh", is_flag=True, help="Plan a run that ignores the cache.")
def plan_command(spec: Path, workers: int | None, fresh: bool) -> None:
    """Print the rows, splits and fits of the next run, and a rough time.

    It imports any module that a model's `kind` names, and so runs that module's code.
    """
    from specc.api.plan import plan
    from specc.terminal.tables import print_heading, print_table

    planned = plan(spec, workers=workers, fresh=fresh)
    for study in planned.studies:
        print_heading(study.study if study.target is None else f"{study.study}: {study.target}")
        print_notes(study.notes)
        steps = study.attrition.select("name", "rows_in", "rows_out").rows()
        fits = [(name, _to_do(work), work.cached) for name, work in study.models.items()]
        for table in (
            PlainTable(["step", "rows before", "rows left"], steps),
            PlainTable(study.splits.columns, study.splits.rows()),
            PlainTable(["model", "fits to do", "cached"], fits),
        ):
            if table.rows:
                click.echo()
                print_table(table)
        click.echo()
    if planned.current:
        click.echo(f"No fit is due: run {planned.current.run_id} is up to date.")
        return
    work, seconds = planned.work, planned.seconds
    time = f"{max(seconds, 1):.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
    click.echo(f"Fits to do: {_to_do(work)}. Cached: {work.cached}.")
    if work.least < work.most:
        click.echo(
            "The exact number depends on results, such as a search's winner. Their fits may be cached."
        )
    if work.most:
        click.echo(f"Time for {work.most} fits: very roughly {time} with --workers {planned.workers}.")


def _to_do(work: "FitCount") -> str:
    return str(work.most) if work.least == work.most else f"{work.least} to {work.most}"


@commands.command("compile")
@click.argument("spec", type=PATH)
@force_option
def compile_command(spec: Path, force: bool) -> None:
    """Write a study's SQL and Python into generated/.

    It imports any module that a model's `kind` names, and so runs that module's code.
    """
    from specc.api.build import compile

    click.echo(compile(spec, force=force))


@commands.command("run")
@click.argument("specs", nargs=-1, required=True, type=PATH)
@workers_option
@click.option("--scheduler", metavar="ADDRESS", help="Do the fits on the workers of this Dask scheduler.")
@click.option(
    "--only", metavar="MODEL", multiple=True, help="Train just this model, as a partial run. Repeatable."
)
@click.option(
    "--fresh", is_flag=True, help="Train even if the newest run is up to date, and ignore the cache."
)
@force_option
def run_command(specs: tuple[Path, ...], **options: Any) -> None:
    """Check, compile, train and store studies, and print their leading models."""
    from specc.api.run import run_all
    from specc.spec.loader import load

    for run in run_all([load(spec) for spec in specs], Path(), guarded=True, **options):
        from specc.terminal.screen import print_screen
        from specc.terminal.stored_notes import stored_notes

        if run.trained:
            work = f"{run.fits} fits ({run.fits_cached} cached), {run.seconds:.1f} s"
            done = f"is stored as {'partial run' if run.partial else 'run'} {run.run_id}: {work}"
        else:
            print_notes(stored_notes(run, subjects=False))
            done = f"is up to date: run {run.run_id}"
        click.echo(f"{run.study} {done}.", err=True)
        print_screen(run)
