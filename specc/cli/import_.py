"""`specc import`."""

from pathlib import Path

import click


@click.command("import")
@click.argument("archive", type=click.Path(path_type=Path))
@click.pass_obj
def command(project: Path, archive: Path) -> None:
    """Check an exported zip archive and store its run. None of its code is run."""
    from specc.audit.importing import import_archive
    from specc.warehouse.layout import warehouse_in

    run, added = import_archive(archive, warehouse_in(project))
    state = "is imported" if added else "was already stored"
    click.echo(f"Run {run.run_id} of {run.study} {state}{'' if run.has_data else ', without its data'}.")
