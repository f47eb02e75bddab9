"""The commands that read, use, check, move and delete stored runs."""

from pathlib import Path
from typing import Any, TextIO

import click

from specc.cli.options import (
    FILE,
    PATH,
    dates_option,
    hidden_option,
    level_option,
    model_option,
    targets_option,
    trust_option,
    workers_option,
)
from specc.errors import RunError, UserError
from specc.warehouse.formats import FORMATS, SUFFIXES, PlainTable, frame_as_csv, is_formula, save_frame

ATTRITION = """
SELECT target, name AS filter, rows_in AS "rows in", rows_out AS kept, rows_unknown AS unknown,
       concat_ws(': ', nullif(expression, ''), nullif(reason, '')) AS condition
FROM (SELECT *, row_number() OVER () AS place FROM attrition)
ORDER BY min(place) OVER (PARTITION BY target), step
"""
VERDICTS = {
    "identical": "every stored number regenerates, bit for bit.",
    "equal": "every stored number regenerates within the tolerance.",
    "different": "the run does not regenerate.",
}
commands = click.Group()


@commands.command("sql")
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
@click.option("--skip-damaged", is_flag=True, help="Leave out damaged runs, and name each.")
def sql_command(query: str | None, file: TextIO | None, form: str, skip_damaged: bool) -> None:
    """Query the warehouse.

    Its tables hold all runs; the schema `latest` holds each study's newest whole run.
    """
    from specc.terminal.tables import print_table
    from specc.warehouse.queries import query_rows
    from specc.warehouse.runs import warehouse_in

    folder, text, skipped = warehouse_in("."), _text(query, file), []
    if skip_damaged:
        from specc.api.results import runs_to_skip

        skipped = runs_to_skip(folder)
    result = query_rows(folder, text, skipped)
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


@commands.command("runs")
def runs_command() -> None:
    """List the stored runs, oldest first."""
    from specc.terminal.tables import print_table
    from specc.warehouse.damage import damaged_runs
    from specc.warehouse.runs import CATALOG, readable_runs, warehouse_in
    from specc.warehouse.views import refresh

    folder = warehouse_in(".")
    runs, unreadable = readable_runs(folder)
    if not runs and not unreadable:
        click.echo(f"No run is stored in {folder} yet. `specc run SPEC` stores one.", err=True)
        return
    damaged = damaged_runs(runs)
    rows: list[tuple[object, ...]] = [
        (
            run.run_id,
            run.study,
            f"{run.started_at:%Y-%m-%d %H:%M}",
            round(run.seconds, 1),
            run.fits,
            run.results_hash[:8],
            ", ".join([*run.marks, "damaged"] if run.run_id in damaged else run.marks),
        )
        for run in runs
    ]
    rows += [(run_id, None, None, None, None, None, "unreadable") for run_id in sorted(unreadable)]
    print_table(PlainTable(["run", "study", "started (UTC)", "seconds", "fits", "results", "marks"], rows))
    errors = damaged | unreadable
    for error in errors.values():
        click.echo(error, err=True)
    if not refresh(folder):
        cause = "" if errors else ", and is in use or cannot be written"
        click.echo(f"{folder / CATALOG} is out of date{cause}.", err=True)


@commands.command("show")
@click.argument("run")
@click.option("--target", metavar="COL", help="Show only this target.")
def show_command(run: str, target: str | None) -> None:
    """Print a run's attrition, whole leaderboards, seeds, designs, leading inputs and notes.

    RUN is a run's id, the start of one, or a study's name for its newest run.
    """
    from specc.terminal.leaderboards import boards_of
    from specc.terminal.reliance import reliance_boards
    from specc.terminal.stored_notes import stored_notes
    from specc.terminal.tables import print_boards, print_heading, print_table, visible
    from specc.warehouse.caveats import metric_called
    from specc.warehouse.damage import require_tables
    from specc.warehouse.queries import query_run
    from specc.warehouse.runs import find_run, warehouse_in

    stored = find_run(warehouse_in("."), run)
    require_tables(stored)
    if target is not None:
        stored = stored.of_target(target)
    print_heading(", ".join([f"{stored.study}: run {stored.run_id}", *stored.marks]))
    if description := stored.about.get("description"):
        click.echo(visible(" ".join(description.split())))
    for view in stored.by_target():
        whose = f" of {view.about['target']}" if "target" in view.about else ""
        click.echo(visible(f"Task:    {view.task}{whose}, chosen by {metric_called(view, view.metric)}"))
    click.echo(
        f"Started: {stored.started_at:%Y-%m-%d %H:%M:%S} UTC, and took {stored.seconds:.1f} s\n"
        f"Fits:    {stored.fits}, of which the cache held {stored.fits_cached}\n"
        f"Results: {stored.results_hash}\n"
    )
    several = stored.by_target()[0].only_target is not None
    if (attrition := query_run(stored, ATTRITION)).rows:
        print_table(attrition if several else attrition.without("target"))
        click.echo()
    print_boards([*boards_of(stored), *reliance_boards(stored)])
    if notes := stored_notes(stored):
        click.echo()
        print_heading("Notes")
        for note in notes:
            click.echo(f"- {visible(note.message)}")


@commands.command("report")
@click.argument("run")
@click.option("-o", "--output", type=FILE, help="The page. Default: reports/STUDY.html.")
@click.option(
    "--figures",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also write each figure (PDF, SVG, PNG) and table (CSV, Markdown, LaTeX) into DIR.",
)
@click.option(
    "--models", metavar="A,B", help="The models that the figures show. Default: each figure chooses."
)
@click.option(
    "--width",
    type=click.Choice(["single", "double"]),
    help="Make every figure one journal column wide (85 mm), or two (175 mm).",
)
@click.option("--font", metavar="NAME", help="An installed font for the figures. Default: DejaVu Sans.")
def report_command(run: str, output: Path | None, figures: Path | None, **options: Any) -> None:
    """Write a run's results, figures and methods as one HTML page that works offline."""
    from specc.api.results import report

    click.echo(f"Wrote {report(run, output, figures=figures, **options)}.")
    if figures:
        click.echo(f"Wrote its figures and tables into {figures}.")


@commands.command("predict")
@click.argument("run")
@click.argument("data", type=PATH)
@model_option
@targets_option
@level_option
@click.option("--explain", is_flag=True, help="Add what each input contributes to each prediction (SHAP).")
@click.option("-o", "--output", type=FILE, help="A .csv, .parquet or .xlsx file.")
@click.option("--sheet", help="The sheet of DATA.")
@click.option("--encoding", help="The encoding of DATA.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark of DATA.")
@dates_option
@hidden_option
@click.option("--skip", type=click.IntRange(min=0), help="Lines to pass over under the header of DATA.")
@trust_option
@workers_option
def predict_command(run: str, data: Path, output: Path | None, **options: Any) -> None:
    """Predict new rows, with intervals and a check that they are like the study's."""
    from specc.api.results import predict
    from specc.data.source import Source

    if output and output.suffix.lower() not in SUFFIXES:
        raise UserError(f"{output}: the name must end in one of {', '.join(SUFFIXES)}.")
    if output and output.resolve() == data.resolve():
        raise UserError(f"{output}: this is the file of rows to predict. Write to another.")
    reading = ("sheet", "encoding", "decimal", "dates", "hidden", "skip")
    source = Source(path=str(data), **{key: options.pop(key) for key in reading})
    frame = predict(run, source, **options)
    if output:
        save_frame(frame, output)
    else:
        click.echo(frame_as_csv(frame), nl=False)


@commands.command("calculator")
@click.argument("run")
@click.option("-o", "--output", type=FILE, help="The page. Default: reports/STUDY-calculator.html.")
@model_option
@targets_option
@level_option
@trust_option
@workers_option
def calculator_command(run: str, output: Path | None, **options: Any) -> None:
    """Write one HTML page that predicts in a browser, offline and without Python."""
    from specc.api.results import calculator

    page = calculator(run, output, **options)
    click.echo(f"Wrote {page} ({page.stat().st_size / 1e6:.2f} MB).")


@commands.command("diff")
@click.argument("before")
@click.argument("after")
def diff_command(before: str, after: str) -> None:
    """Say what changed between two runs (spec, data, code, libraries), and how each score moved."""
    from specc.api.results import diff
    from specc.audit.diff_text import print_diff

    print_diff(diff(before, after))


@commands.command("verify")
@click.argument("run")
@click.option(
    "--leakage", is_flag=True, help="Also scramble test rows, and require that nothing learned changes."
)
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0),
    default=1e-6,
    show_default=True,
    help="The relative difference allowed where libraries or the processor differ.",
)
@trust_option
@workers_option
def verify_command(run: str, **options: Any) -> None:
    """Regenerate a run from its stored code and inputs, and compare."""
    from specc.api.results import run_to_use, verify

    stored = run_to_use(run)
    verdict = verify(stored, **options)
    _print_list(f"{verdict.outcome}: {VERDICTS[verdict.outcome]}", verdict.findings)
    if verdict.leaks:
        _print_list("leakage: test rows reach what is learned.", verdict.leaks)
    elif verdict.leaks is not None:
        external = stored.about.get("external")
        rows = "test rows and external tables" if external else "test rows"
        click.echo(f"no leakage: groups are whole, and scrambling {rows} changes nothing that is learned.")
    if not verdict.passed:
        raise RunError("The verification failed.")


def _print_list(heading: str, items: list[str]) -> None:
    click.echo("\n- ".join([heading, *items]))


@commands.command("export")
@click.argument("run")
@click.option("-o", "--output", required=True, type=PATH, help="A new .zip or .duckdb file.")
@click.option("--no-data", is_flag=True, help="Leave out the input files and the dataset.")
def export_command(run: str, output: Path, no_data: bool) -> None:
    """Write a run to a zip archive, or its tables to a DuckDB file."""
    from specc.api.results import run_to_use
    from specc.audit.archive import contents, export_run

    stored = run_to_use(run)
    export_run(stored, output, not no_data)
    click.echo(f"Wrote run {stored.run_id} of {stored.study} to {output}.")
    click.echo(contents(stored, output, not no_data))


@commands.command("import")
@click.argument("archive", type=PATH)
def import_command(archive: Path) -> None:
    """Check an exported zip archive and store its run. None of its code is run."""
    from specc.audit.archive import import_archive
    from specc.warehouse.runs import warehouse_in

    run, added = import_archive(archive, warehouse_in("."))
    state = "is imported" if added else "was already stored"
    click.echo(f"Run {run.run_id} of {run.study} {state}{'' if run.has_data else ', without its data'}.")


@commands.command("forget")
@click.argument("run")
def forget_command(run: str) -> None:
    """Delete one run for good, with the inputs that no other run needs.

    RUN is a run's id, the start of one, or a study's name for its newest run.
    """
    from specc.api.results import forget

    click.echo(f"Run {forget(run)} is deleted.")
