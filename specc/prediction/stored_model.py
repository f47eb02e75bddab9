"""A stored run's code and inputs, laid out as a project again, and its models trained anew."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import polars as pl

from specc.catalogue.names import SELECTED
from specc.checksums import checksum
from specc.data.inputs import confined_to, place_of
from specc.errors import UserError
from specc.files import files_in, scratch_folder
from specc.fitting.pool import warm_pool
from specc.fitting.session import open_session
from specc.manifest import UPSTREAM, Manifest, upstream_folders
from specc.notes import Note
from specc.prediction.final_model import FinalModel, train_final
from specc.program.folder import program_in
from specc.prose import quoted
from specc.provenance.dependencies import SOURCE, of_study
from specc.provenance.environment import LIBRARIES, environment
from specc.provenance.local_modules import in_turn
from specc.terminal.messages import fit_progress, print_notes
from specc.warehouse.damage import require_data, require_intact, stored_bytes
from specc.warehouse.frames import table_of
from specc.warehouse.runs import INPUTS, StoredRun


@contextmanager
def stored_model(run: StoredRun, name: str | None, workers: int | None) -> Iterator[tuple[FinalModel, int]]:
    """One of the run's models, by default its best, and the number of cores to predict with.

    This executes the run's code, so the caller must have checked that it is trusted.
    """
    view, *others = run.by_target()
    if others:
        targets = quoted(one.about["target"] for one in (view, *others))
        raise UserError(f"The run {run.run_id} has several targets. Name one with `target`: {targets}.")
    name = best_model(view) if name in (None, SELECTED) else str(name)
    with training_again(run, name, workers) as (program, threads):
        yield train_final(program.study, program.models, name, view.only_target), threads


@contextmanager
def training_again(run: StoredRun, title: str, workers: int | None) -> Iterator[tuple[ModuleType, int]]:
    """The run's program, with a session for its fits, and the number of cores to predict with."""
    with (
        in_turn(),
        warm_pool(workers, eager=False) as pool,
        stored_program(run) as program,
        fit_progress(title) as on_progress,
        open_session(pool, on_progress=on_progress),
    ):
        _compare_libraries(run, program.study.folder)
        yield program, pool.workers


def best_model(run: StoredRun) -> str:
    """The best by validation, which is what `selected` stands for."""
    return best_on(table_of(run, "leaderboard"), run.about["models"], run.only_target)


def best_on(leaderboard: pl.DataFrame, models: Sequence[str], target: str | None) -> str:
    board = leaderboard.drop_nulls("rank").sort("rank")
    ranked = [name for name in board["model"] if name != SELECTED]  # Format 1 gave it a rank.
    if not ranked and len(models) > 1:
        owner = f"`{target}`" if target else "this run"
        raise UserError(f"No model of {owner} is validated. Name one: {', '.join(models)}.")
    return (ranked or models)[0]


def _compare_libraries(run: StoredRun, folder: Path) -> None:
    """The model is trained again, so with other code it would not be the model that was scored."""
    now = of_study(folder).versions() | {name: at for name, at in environment().items() if name in LIBRARIES}
    changed = [name for name in now if run.environment.get(name, now[name]) != now[name]]
    if edited := [name.removesuffix(SOURCE) for name in changed if name.endswith(SOURCE)]:
        raise UserError(
            f"The code of `{edited[0]}` has changed since run {run.run_id}, so the run's scores would not "
            "hold for these predictions. Put it back, or run the study again."
        )
    if changed:
        listed = "; ".join(f"{name} was {run.environment[name]} and is {now[name]}" for name in changed)
        message = f"The model is trained with other releases than the run was: {listed}."
        print_notes([Note("environment", run.study, message)])


@contextmanager
def stored_program(run: StoredRun) -> Iterator[ModuleType]:
    """The run's own `run.py`, reading the stored inputs. The original spec and data play no part."""
    require_data(run)
    require_intact(run)
    code = run.folder / "code"
    manifests = [Manifest.read(folder) for folder in (code, *upstream_folders(code))]
    # Deep enough that no `..` in a path leads out of the temporary folder.
    depth = max(manifest.spec.count("../") for manifest in manifests) + max(
        name.count("../") for name in run.inputs
    )
    with scratch_folder() as temporary, confined_to(root := temporary.resolve()):
        generated = root.joinpath(*"_" * depth, "generated")
        folder = generated / run.study
        for name, file in files_in(code).items():
            top, _, rest = name.partition("/")
            copy = generated / rest if top == UPSTREAM else folder / name
            _lay_out(file, run.checksums[f"code/{name}"], copy)
        bases = [
            Path(os.path.normpath(place_of(one.spec, generated / one.study))).parent for one in manifests
        ]
        for base in bases:
            base.mkdir(parents=True, exist_ok=True)
        for name, digest in run.inputs.items():
            if "://" in name:
                _lay_out(run.warehouse / INPUTS / digest, digest, root / digest)
            elif digest != checksum(b""):  # That stands for a record that was absent.
                _lay_out(run.warehouse / INPUTS / digest, digest, place_of(name, bases[0]))
        with program_in(folder) as program:
            yield program


def _lay_out(stored: Path, digest: str, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(stored_bytes(stored, digest))
