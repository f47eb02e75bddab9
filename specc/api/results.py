"""Reading, using, checking, moving and deleting a project's stored runs, and emptying the cache.

A run is named by its id, the start of its id, or its study. `run_to_use` says which run a study stands for.
"""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from specc.errors import UserError
from specc.fitting.cache import FitCache
from specc.notes import Note
from specc.prose import quoted
from specc.provenance.environment import cache_folder, fits_folder
from specc.provenance.local_modules import in_turn
from specc.terminal.messages import print_notes
from specc.warehouse.damage import require_tables
from specc.warehouse.runs import (
    StoredRun,
    find_run,
    forget_run,
    newest_whole,
    require_trust,
    stored_runs,
    warehouse_in,
)

if TYPE_CHECKING:
    import duckdb
    import polars as pl

    from specc.audit.diff import Diff
    from specc.audit.verify import Verdict


@dataclass(frozen=True)
class Run(StoredRun):
    """A stored run."""

    trained: bool = False
    """True if the call that returned it trained it, and False if it was already stored."""

    def table(self, name: str) -> "pl.DataFrame":
        """This run's rows of a warehouse table."""
        from specc.warehouse.frames import table_of

        return table_of(self, name)

    @property
    def targets(self) -> list[str]:
        """The targets that the run trained, in the spec's order. `of_target` gives the run of one."""
        return [view.about["target"] for view in self.by_target()]

    @property
    def leaderboard(self) -> "pl.DataFrame":
        """By rank, and with several targets, one target after another."""
        import polars as pl

        from specc.warehouse.frames import table_of

        boards = (table_of(view, "leaderboard") for view in self.by_target())
        ranked = (board.sort("rank", nulls_last=True, maintain_order=True) for board in boards)
        return pl.concat(ranked).drop("run_id", "study")

    def design(self, name: str) -> "pl.DataFrame":
        """The answer to one entry of the spec's `designs`, with a row for each design."""
        from specc.warehouse.frames import design_frame

        return design_frame(self, name)

    def estimator(
        self,
        model: str | None = None,
        *,
        target: str | None = None,
        trust: bool = False,
        workers: int | None = None,
    ) -> Any:
        """A scikit-learn estimator, trained on all rows. It takes a frame of features, derived ones too.

        A study with several targets has one for each, so `target` must say which.
        """
        from specc.prediction.stored_model import stored_model

        require_trust(self, trust)
        view = self if target is None else self.of_target(target)
        served = [one.only_target for one in (self.whole or self).by_target() if model in one.about["models"]]
        if view.only_target and served and view.only_target not in served:
            raise UserError(
                f"`{model}` serves only {quoted(map(str, served))}. "
                f"The models of `{view.only_target}` are {quoted(view.about['models'], 20)}."
            )
        with stored_model(view, model, workers) as (final, _):
            return final.fitted

    def __repr__(self) -> str:
        return f"Run(study={self.study!r}, run_id={self.run_id!r}, trained={self.trained})"

    def __str__(self) -> str:
        from specc.terminal.leaderboards import leaderboards_as_text

        return leaderboards_as_text(self)

    def _repr_html_(self) -> str:
        """The leaderboards, in a notebook."""
        from specc.terminal.leaderboards import leaderboards_as_html

        return leaderboards_as_html(self)


def sql(query: str, *, project: str | Path = ".", skip_damaged: bool = False) -> "pl.DataFrame":
    """The answer to a query on the warehouse. `skip_damaged` leaves out damaged runs, and names each."""
    from specc.warehouse import queries

    folder = warehouse_in(project)
    return queries.query(folder, query, runs_to_skip(folder) if skip_damaged else ())


def runs_to_skip(folder: Path) -> list[str]:
    """The ids of the runs that a query cannot rely on. A note is printed for each."""
    from specc.warehouse.queries import damaged_tables

    errors = damaged_tables(folder)
    print_notes(Note("damaged", run, f"Run {run} is left out. {error}") for run, error in errors.items())
    return list(errors)


def connect(*, project: str | Path = ".") -> "duckdb.DuckDBPyConnection":
    """A DuckDB connection to the warehouse. It takes no lock, so it may stay open while studies run."""
    from specc.warehouse import queries

    return queries.connect(warehouse_in(project))


def runs(*, project: str | Path = ".") -> list[Run]:
    """Every stored run, oldest first."""
    return [Run(**vars(stored)) for stored in stored_runs(warehouse_in(project))]


def show(run: str | StoredRun, *, project: str | Path = ".") -> Run:
    """A run by its id or the start of it, or a study's newest run, even if that is partial."""
    return Run(**vars(find_run(warehouse_in(project), run)))


def run_to_use(run: str | StoredRun, project: str | Path = ".") -> StoredRun:
    """As `show`, but a study's name means its newest whole run, as in `latest`, if it has one."""
    found = find_run(warehouse_in(project), run)
    if run != found.study or not found.partial:
        return found
    whole = newest_whole(found.warehouse, found.study)
    message = (
        f"Using run {whole.run_id}, the newest whole run of `{run}`. "
        f"The newer run {found.run_id} is partial; give its id to use it."
        if whole
        else f"Using run {found.run_id}, which is partial: `{run}` has no whole run."
    )
    print_notes([Note("partial", found.study, message)])
    return whole or found


def clean() -> int:
    """Empties the cache, and returns the bytes freed. No stored run needs it."""
    # SPECC_CACHE may name a folder that holds other things, even under these names.
    others = [*cache_folder().glob("downloads/*"), *cache_folder().glob("checks/*")]
    others = [file for file in others if re.fullmatch("[0-9a-f]{64}", file.name)]
    size = 0
    for file in (*FitCache(fits_folder()).files(), *others):
        with suppress(OSError):
            freed = file.stat().st_size
            file.unlink()
            size += freed
            file.parent.rmdir()
    with suppress(OSError):
        fits_folder().rmdir()
    return size


def report(
    run: str | StoredRun,
    output: str | Path | None = None,
    *,
    figures: str | Path | None = None,
    models: str | Sequence[str] | None = None,
    width: Literal["single", "double"] | None = None,
    font: str | None = None,
    project: str | Path = ".",
) -> Path:
    """Writes one self-contained HTML page, by default `reports/<study>.html`, and returns its path.

    The folder `figures` gets each figure and table as a file. The figures show only `models`, are all one
    `width` of a journal (85 or 175 mm), and are set in the installed `font`.
    """
    from specc.reporting.facts import Facts
    from specc.reporting.figures.options import checked_options
    from specc.reporting.report import write_report

    stored = run_to_use(run, project)
    require_tables(stored)
    path = _page_of(stored, project) if output is None else Path(output)
    options = checked_options([Facts(view) for view in stored.by_target()], models, width, font)
    write_report(stored, path, None if figures is None else Path(figures), options)
    return path


def predict(
    run: str | StoredRun,
    rows: Any,
    *,
    model: str | None = None,
    target: str | Sequence[str] | None = None,
    level: float | None = None,
    explain: bool = False,
    project: str | Path = ".",
    trust: bool = False,
    workers: int | None = None,
) -> "pl.DataFrame":
    """The rows with `predicted`, `lower`, `upper`, `in_domain` and `reason`; classes get scores for bounds.

    `rows` is a file's path, a pandas or Polars frame, one row of a pandas frame, or anything that Polars
    makes a frame of. With several targets, each column starts with its target's name, and `target` picks
    some of them. The default `level` is the study's. `explain` adds `base_value` and each input's
    `contribution_<name>`, which sum to the prediction, or to the score of `explained_class`.
    """
    _check_level(level)
    stored = run_to_use(run, project)
    require_trust(stored, trust)
    from specc.data.frames import as_polars
    from specc.prediction.stored_predictions import predict_stored
    from specc.spec.python_values import is_frame

    if (pandas := sys.modules.get("pandas")) and isinstance(rows, pandas.Series):
        # A row of a frame holds its cells in one type, so each column's own is found again.
        rows = rows.astype(object).to_frame().T.infer_objects().reset_index(drop=True)
    if is_frame(rows):
        rows, notes = as_polars(rows, "The frame")
        # The study has settled which features are categories.
        print_notes(note for note in notes if note.kind != "numeric_categories")
    return predict_stored(stored, rows, model, _targets(run, target), level, workers, explain)


def calculator(
    run: str | StoredRun,
    output: str | Path | None = None,
    *,
    model: str | None = None,
    target: str | Sequence[str] | None = None,
    level: float | None = None,
    project: str | Path = ".",
    trust: bool = False,
    workers: int | None = None,
) -> Path:
    """Writes one offline page that predicts in a browser as `predict` does, and returns its path.

    By default that is `reports/<study>-calculator.html`. The other options are those of `predict`.
    """
    _check_level(level)
    if output is not None and Path(output).suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{output}: a calculator's name must end in .html.")
    stored = run_to_use(run, project)
    require_trust(stored, trust)
    from specc.prediction.calculator.stored_calculator import calculator_page
    from specc.warehouse.formats import save

    path = _page_of(stored, project, "-calculator") if output is None else Path(output)
    page = calculator_page(stored, model, _targets(run, target), level, workers)
    save(path, page.encode(), make_folder=True)
    return path


def _page_of(run: StoredRun, project: str | Path, ending: str = "") -> Path:
    # A partial run's page must not replace that of the whole study.
    name = f"{run.study}-{run.run_id}" if run.partial else run.study
    return Path(project, "reports", f"{Path(name).name}{ending}.html")


def _check_level(level: float | None) -> None:
    if level is not None and not 0 < level < 1:
        raise UserError(f"The level is a share between 0 and 1, such as 0.9, not {level}.")


def _targets(run: str | StoredRun, target: str | Sequence[str] | None) -> list[str]:
    """Those that are asked for. None stands for all."""
    targets = [target] if isinstance(target, str) else list(target or ())
    if not targets and isinstance(run, StoredRun) and run.only_target is not None:
        return [run.only_target]
    return targets


def diff(a: str | StoredRun, b: str | StoredRun, *, project: str | Path = ".") -> "Diff":
    """What changed from run `a` to run `b`, and what that did to each score."""
    from specc.audit.diff import diff_runs

    return diff_runs(run_to_use(a, project), run_to_use(b, project))


def export(run: str | StoredRun, output: str | Path, *, data: bool = True, project: str | Path = ".") -> Path:
    """Writes a run to a new `.zip` or `.duckdb` file. `data=False` leaves out the inputs and the dataset."""
    from specc.audit.archive import export_run

    export_run(run_to_use(run, project), Path(output), data)
    return Path(output)


def import_run(archive: str | Path, *, project: str | Path = ".") -> Run:
    """Checks an exported zip archive and stores its run. None of its code is run."""
    from specc.audit.archive import import_archive

    return Run(**vars(import_archive(Path(archive), warehouse_in(project))[0]))


def forget(run: str | StoredRun, *, project: str | Path = ".") -> str:
    """Deletes a run and the inputs that no other run needs, and returns its id."""
    from specc.warehouse.views import refresh

    stored = find_run(warehouse_in(project), run)
    forget_run(stored)
    refresh(stored.warehouse)
    return stored.run_id


@in_turn()
def verify(
    run: str | StoredRun,
    *,
    project: str | Path = ".",
    leakage: bool = False,
    trust: bool = False,
    tolerance: float = 1e-6,
    workers: int | None = None,
) -> "Verdict":
    """Checks the stored files, regenerates the run with no cache, and compares. It stores nothing."""
    stored = run_to_use(run, project)
    require_trust(stored, trust)
    from specc.fitting.pool import FITTING_MODULES, warm_pool

    with warm_pool(workers, FITTING_MODULES) as pool:
        from specc.audit.verify import verify_run

        return verify_run(stored, pool, tolerance, leakage)
