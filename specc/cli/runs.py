"""`specc runs`."""

from pathlib import Path

import click


@click.command("runs")
@click.pass_obj
def command(project: Path) -> None:
    """List the stored runs, oldest first."""
    from specc.terminal.tables import print_table
    from specc.warehouse.formats import Result
    from specc.warehouse.layout import CATALOG, warehouse_in
    from specc.warehouse.refreshing import refresh
    from specc.warehouse.stored import stored_runs

    folder = warehouse_in(project)
    runs = stored_runs(folder)
    if not runs:
        click.echo(f"No run is stored in {folder} yet. `specc run SPEC` stores one.", err=True)
        return
    rows = [
        (
            run.run_id,
            run.study,
            f"{run.started_at:%Y-%m-%d %H:%M}",
            round(run.seconds, 1),
            run.fits,
            run.results_hash[:8],
            ", ".join(run.marks),
        )
        for run in runs
    ]
    print_table(Result(["run", "study", "started (UTC)", "seconds", "fits", "results", "marks"], rows))
    if not refresh(folder):
        click.echo(f"{folder / CATALOG} is out of date, and is in use or cannot be written.", err=True)
