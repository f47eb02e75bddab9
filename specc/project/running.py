"""Running specs."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from specc.catalogue.kinds import KINDS
from specc.errors import UserError
from specc.notes import Note
from specc.project.building import build, check, generated
from specc.project.currency import current_run
from specc.project.results import Run
from specc.spec.loading import LoadedSpec, load
from specc.terminal.progress import print_notes
from specc.warehouse.stored import StoredRun


def run(
    spec: str | Path,
    *,
    project: str | Path = ".",
    workers: int | None = None,
    fresh: bool = False,
    force: bool = False,
) -> Run:
    """Checks, compiles, trains and stores a study, unless its newest run is up to date.

    `fresh` trains in any case and ignores the cache; `force` overwrites edited generated code.
    """
    (only,) = run_all([spec], Path(project), workers, fresh, force)
    return only


def run_all(
    specs: Sequence[str | Path], project: Path, workers: int | None, fresh: bool, force: bool
) -> Iterator[Run]:
    """Each study's run as it finishes. All specs are checked before the first is trained."""
    if workers is not None and workers < 1:
        raise UserError(f"The number of workers must be at least 1, not {workers}.")
    studies = [load(Path(spec)) for spec in specs]
    _refuse_shared_names(studies)
    current = [None if fresh else current_run(loaded, project, force) for loaded in studies]
    due = [loaded for loaded, stored in zip(studies, current, strict=True) if stored is None]
    with ExitStack() as stack:
        if due:
            from specc.fitting.pool import Pool

            pool = stack.enter_context(Pool(workers, _libraries(due)))
            for loaded in due[1:]:
                check(loaded.path)
        for loaded, stored in zip(studies, current, strict=True):
            if stored is not None:
                yield _visible(stored, project, trained=False)
                continue
            from specc.study.storing import run_study

            with generated(loaded, build(loaded, project, force)) as program:
                stored = run_study(
                    program.study, program.models, pool, project / "warehouse", whole=True, fresh=fresh
                )
            yield _visible(stored, project, trained=True)


def _refuse_shared_names(studies: Sequence[LoadedSpec]) -> None:
    """Letter case does not count, since it does not on every disk."""
    first: dict[str, LoadedSpec] = {}
    for loaded in studies:
        if (other := first.setdefault(loaded.spec.study.casefold(), loaded)) is not loaded:
            raise UserError(
                f"{other.path} and {loaded.path} are both the study `{other.spec.study}`, so one would "
                "replace the other's code and hide its results. Give each its own `study`."
            )


def _visible(stored: StoredRun, project: Path, trained: bool) -> Run:
    """Repairs `specc.duckdb` if the project was moved or a run was killed, or says that it cannot."""
    from specc.warehouse.refreshing import refresh

    if not refresh(project / "warehouse"):
        message = "specc.duckdb is out of date and in use. Close it, then run `specc runs`."
        print_notes([Note("catalog", stored.study, message)])
    return Run(**vars(stored), trained=trained)


def _libraries(studies: Sequence[LoadedSpec]) -> list[str]:
    """What workers will need, for them to import while this process compiles."""
    kinds = {model.kind for loaded in studies for model in loaded.spec.models.values()} & KINDS.keys()
    return [
        "specc.fitting.session.Session",
        "specc.estimators.prepared.Prepared",
        *sorted(f"{extra}.__name__" for kind in kinds if (extra := KINDS[kind].extra)),
        *sorted(KINDS[kind].regressor for kind in kinds),
    ]
