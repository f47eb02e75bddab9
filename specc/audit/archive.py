"""Exporting a run to a zip archive or a DuckDB file, and importing it from an archive.

Nothing in an archive is trusted, and importing runs none of its code. Only importing needs Polars and
pydantic, so they are imported where they are used.
"""

import json
import re
import shutil
import zlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from lzma import LZMAError
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import duckdb

from specc.errors import RunError, UserError
from specc.files import is_clutter, patiently, scratch_folder
from specc.prose import quoted
from specc.provenance.dependencies import SOURCE
from specc.provenance.environment import MACHINE
from specc.warehouse.damage import damage, require_intact, stored_bytes
from specc.warehouse.design_macro import STORED_IN, design_macro, types_of
from specc.warehouse.runs import (
    DATASET,
    ID_LENGTH,
    ID_LETTERS,
    IMPORTED,
    INPUTS,
    MANIFEST,
    RUNS,
    StoredRun,
    check_format,
    move_into_place,
    staging,
    stored_runs,
)
from specc.warehouse.schema import TABLES
from specc.warehouse.views import (
    comments_on,
    exact_pattern,
    refresh,
    select_files,
    select_table,
    write_database,
)

README = "README.md"
REQUIREMENTS = "requirements.txt"

STILL_HELD = (
    "The result tables still hold each row's id and group, its measured target (for curves, the whole "
    "curve) and the predictions for it. They, the spec and the code also hold column names, class labels, "
    "slice values, fitted parameters, the inputs' paths, what analyses found (such as each feature's "
    "contribution in each row), and any value that a note quotes."
)

README_TEXT = """\
# {run.study}: run {run.run_id}

One run of a specc study, started on {run.started_at:%Y-%m-%d}. Its results hash is `{run.results_hash}`.

## Data

{contents}

## Regenerating it

With Python {python} and specc {specc}, in an empty folder that holds this archive and `requirements.txt`:

    pip install -r requirements.txt
    specc import ARCHIVE.zip
    specc show {run.run_id}
{verifying}

## Files

`runs/{run.run_id}/` holds the spec in `spec/`, the code that ran in `code/`, one Parquet file per
result table, and `run.json` with every checksum.
Input files are named by their SHA-256, in `inputs/`.
"""
VERIFYING = """\
    specc verify {run_id} --trust

Importing runs no code. `verify` runs the archive's code, so read it before giving `--trust`."""

MOST_FILES = 100_000
MOST_MANIFEST_BYTES = 2**25
MOST_ROWS = 500_000_000
# An archive may unpack to this many times its size, or to the floor if that is more.
MOST_GROWTH, GROWTH_FLOOR_BYTES = 100, 2**28

MANIFEST_NAME = re.compile(rf"{RUNS}/([{ID_LETTERS}]{{{ID_LENGTH}}})/{re.escape(MANIFEST)}")
SPEC_OR_CODE = re.compile(r'(spec|code)(/[^/\\:*?"<>|\x00-\x1f]+(?<![. ]))+')
DIGEST = re.compile(r"[0-9a-f]{64}")
UNREADABLE = (BadZipFile, zlib.error, LZMAError, EOFError, RuntimeError, ValueError)


def export_run(run: StoredRun, output: Path, data: bool) -> None:
    write = {".zip": _write_archive, ".duckdb": _write_database}.get(output.suffix.lower())
    if write is None:
        raise UserError(f"{output}: an export's name must end in .zip or .duckdb.")
    if output.exists():
        raise UserError(f"{output}: the file exists. Remove it, or choose another name.")
    if not output.parent.is_dir():
        raise UserError(f"{output}: there is no folder {output.parent}.")
    if data and not run.has_data:
        raise UserError(f"Run {run.run_id} was imported without its data. Export it with --no-data.")
    shipped = run if data else run.without_data()
    require_intact(shipped)
    try:
        with scratch_folder(output.parent) as folder:
            staged = folder / f"export{output.suffix}"
            write(shipped, staged)
            patiently(staged.replace, output)
    except (OSError, duckdb.Error) as error:
        raise RunError(f"{output}: cannot be written: {error}") from error


def members(run: StoredRun) -> dict[str, str | None]:
    """Each file's checksum, if it has one, by its name in an archive, which is laid out as a warehouse."""
    own = {MANIFEST: None, **run.checksums}
    inputs = {f"{INPUTS}/{digest}": digest for digest in run.inputs.values()}
    return {f"{RUNS}/{run.run_id}/{name}": digest for name, digest in own.items()} | inputs


def contents(run: StoredRun, output: Path, data: bool) -> str:
    """What an export holds of the study's data."""
    if not data:
        return f"It holds neither the input files nor the dataset. {STILL_HELD}"
    if output.suffix.lower() == ".duckdb":
        return "It holds the study's data after ingestion, in the table `dataset`."
    names = quoted(run.inputs, len(run.inputs))
    return f"It holds the dataset, and whole copies of the input files, unused rows and columns too: {names}."


def requirements(environment: Mapping[str, str], platform_only: Collection[str] = ()) -> str:
    """The text of `requirements.txt`.

    pip obeys options in that file, and an imported run can hold any text. So only names and versions of
    the usual form are written.
    """
    lines = ["# The libraries that decide this run's results, at the versions that it used."]
    system = environment.get("system", "")
    for name, value in environment.items():
        if own := re.fullmatch(rf"(?!specc{SOURCE})([\w-]+){SOURCE}", name):
            lines.append(f"# `{own[1]}` did not come from a package index. Ask the run's author for it.")
        version = re.fullmatch(r"(\d[\w.!]*)(\+[\w.]+)?", value)
        if not version or name in MACHINE or not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name):
            continue
        # A local version such as +cpu is on no public index, and a pin without it accepts it.
        pin, built = f"=={version[1]}", f"  # built as {value}" if version[2] else ""
        if name == "specc":
            lines.append(f"# Install specc {value} first.")
        elif name + SOURCE in environment:
            lines.append(f"# {name}{pin}")
        elif name == "xgboost-cpu" or (name, system) == ("xgboost", "Darwin"):
            # macOS has no xgboost-cpu, and its xgboost is the same library.
            lines += [
                f"xgboost-cpu{pin}; sys_platform != 'darwin'",
                f"xgboost{pin}; sys_platform == 'darwin'",
            ]
        elif name in platform_only and system.isalpha():
            lines.append(f"{name}{pin}; platform_system == '{system}'{built}")
        else:
            lines.append(f"{name}{pin}{built}")
    return "\n".join(dict.fromkeys(lines)) + "\n"


def _write_archive(run: StoredRun, file: Path) -> None:
    data = DATASET in run.checksums
    lacking = "\nRegenerating the results needs an archive that holds the data."
    readme = README_TEXT.format(
        run=run,
        contents=contents(run, file, data),
        python=run.environment.get("python"),
        specc=run.environment.get("specc"),
        verifying=VERIFYING.format(run_id=run.run_id) if data else lacking,
    )
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        archive.writestr(README, readme)
        archive.writestr(REQUIREMENTS, requirements(run.environment, run.about.get("platform_only", ())))
        for name, digest in members(run).items():
            path = run.warehouse / name
            archive.writestr(name, stored_bytes(path, digest) if digest else path.read_bytes())


def _write_database(run: StoredRun, file: Path) -> None:
    # With `latest` and the macros, a query that was written for the warehouse runs here unchanged.
    script, folder = ["CREATE SCHEMA latest"], exact_pattern(run.folder)
    for name, table in TABLES.items():
        script.append(f"CREATE TABLE {name} AS {select_table(table, run.warehouse, [run])}")
        script += comments_on("TABLE", "main", table)
        script.append(f"CREATE VIEW latest.{name} AS SELECT * FROM main.{name}")
    script.append(design_macro([run]))
    if DATASET in run.checksums:
        script += [
            f"CREATE TABLE dataset AS {select_files([f'{folder}/{DATASET}'])}",
            "COMMENT ON TABLE dataset IS 'row_id and the study''s columns after ingestion.'",
            "CREATE MACRO dataset(run_or_study) AS TABLE SELECT * FROM main.dataset",
        ]
    write_database(file, ";\n".join(script))


class _Refusal(Exception):
    """Why an archive is not taken in."""


def import_archive(archive: Path, folder: Path) -> tuple[StoredRun, bool]:
    """The run as stored, and whether the archive added anything to the warehouse."""
    from polars.exceptions import PanicException, PolarsError

    if not archive.is_file():
        raise UserError(f"{archive}: there is no such file.")
    try:
        with ZipFile(archive) as opened:
            _check_sizes(opened, archive.stat().st_size)
            claimed = _manifest(opened, archive)
            shipped = _shipped(claimed, opened.namelist())
            with staging(folder) as stage:
                shipped = replace(shipped, folder=stage / RUNS / claimed.run_id)
                _unpack(opened, shipped)
                _check_tables(shipped)
                run = replace(claimed, folder=folder / RUNS / claimed.run_id)
                added = _place(shipped, run)
    except _Refusal as error:
        raise UserError(f"{archive} was not imported: {error}.") from error
    except (*UNREADABLE, PolarsError, PanicException) as error:
        raise UserError(f"{archive} cannot be read as a zip archive from `specc export`: {error}") from error
    except OSError as error:
        raise RunError(f"{archive} could not be imported: {error}") from error
    refresh(folder)
    return run, added


def _check_sizes(archive: ZipFile, packed: int) -> None:
    # zipfile never yields more of a file than the size that is declared for it.
    files = archive.infolist()
    size = sum(file.file_size for file in files)
    if len(files) > MOST_FILES or size > max(GROWTH_FLOOR_BYTES, MOST_GROWTH * packed):
        unpacked = f"{size:,} in {len(files):,} files"
        raise _Refusal(f"its {packed:,} bytes would unpack to {unpacked}, which is too much")


def _manifest(archive: ZipFile, path: Path) -> StoredRun:
    from pydantic import TypeAdapter, ValidationError

    found = [match for name in archive.namelist() if (match := MANIFEST_NAME.fullmatch(name))]
    if len(found) != 1:
        raise _Refusal(f"it must hold exactly one {RUNS}/<id>/{MANIFEST}, under a valid run id")
    name, run_id = found[0].group(0, 1)
    if archive.getinfo(name).file_size > MOST_MANIFEST_BYTES:
        raise _Refusal(f"its {MANIFEST} is too large")
    fields = json.loads(archive.read(name))
    if not isinstance(fields, dict) or not isinstance(fields.get("format"), int) or fields["format"] < 1:
        raise _Refusal(f"its {MANIFEST} states no format")
    check_format(fields["format"], path)
    try:
        run = TypeAdapter(StoredRun).validate_json(json.dumps(fields | {"folder": "."}), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        raise _Refusal(f"in its {MANIFEST}, {'.'.join(map(str, first['loc']))!r}: {first['msg']}") from error
    if json.loads(run.manifest()) != fields:
        raise _Refusal(f"its {MANIFEST} is not one that specc wrote")
    _check_claims(run, run_id)
    return run


def _check_claims(run: StoredRun, run_id: str) -> None:
    from pydantic import TypeAdapter, ValidationError

    from specc.spec.study import Spec

    if run.run_id != run_id:
        raise _Refusal(f"the run id {run.run_id!r} is not that of its folder")
    study: TypeAdapter[Any] = TypeAdapter(Spec.model_fields["study"].rebuild_annotation())
    try:
        study.validate_python(run.study)
    except ValidationError as error:
        raise _Refusal(f"{run.study!r} cannot be a study's name") from error
    # A run from the future would stay its study's newest for ever.
    if run.started_at.tzinfo is None or run.started_at > datetime.now(UTC) + timedelta(days=1):
        raise _Refusal(f"its start, {run.started_at}, has no time zone or lies in the future")
    if not _is_plain_text(run):
        raise _Refusal(f"its {MANIFEST} holds something other than plain text where text belongs")
    if not all(map(DIGEST.fullmatch, run.inputs.values())):
        raise _Refusal("an input's checksum is not a SHA-256")
    tables = {DATASET, *(table.file for table in TABLES.values() if table.since <= run.format)}
    if lacking := tables - run.checksums.keys():
        raise _Refusal(f"its {MANIFEST} does not list {min(lacking)}")
    if odd := [name for name in run.checksums if name not in tables and not SPEC_OR_CODE.fullmatch(name)]:
        raise _Refusal(f"{odd[0]!r} is not a path that a run can hold")


def _is_plain_text(run: StoredRun) -> bool:
    """Whether all that commands print or put into SQL is text, for the run and for each of its targets."""
    try:
        views = [run, *run.by_target()]
        described = [view.only_target or "" for view in views]
        if any(kind not in STORED_IN for types in types_of(run).values() for kind in types.values()):
            return False
    except (KeyError, TypeError, AttributeError):
        return False
    described += [view.about.get(key, "") for view in views for key in ("description", "target", "test_hash")]
    described += [view.positive or "" for view in views]
    printed = [*run.inputs, *run.environment, *run.environment.values()]
    printed += [text for view in views for text in (view.task, view.metric)]
    return all(isinstance(text, str) for text in described + printed) and all(map(str.isprintable, printed))


def _shipped(run: StoredRun, names: list[str]) -> StoredRun:
    """The run, cut to what the archive holds: all of it, or all but its data."""
    held = set(names)
    if len(held) < len(names):
        raise _Refusal("it holds two files of one name")
    if f"{RUNS}/{run.run_id}/{DATASET}" not in held:
        run = run.without_data()
    expected = {README, REQUIREMENTS, *members(run)}
    # An archive that was unpacked and packed again also lists folders, and what a file manager left in them.
    if extra := {name for name in held - expected if not name.endswith("/") and not is_clutter(name)}:
        raise _Refusal(f"{min(extra)!r} is no part of the run")
    if missing := expected - held:
        raise _Refusal(f"{min(missing)!r} is missing")
    return run


def _unpack(archive: ZipFile, run: StoredRun) -> None:
    for name in members(run):
        path = run.warehouse / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(name) as source, path.open("xb") as target:
            shutil.copyfileobj(source, target)
    if found := damage(run):
        raise _Refusal("; ".join(found))


def _check_tables(run: StoredRun) -> None:
    """One view reads all runs' files, so a file with other columns or rows would spoil every query."""
    import polars as pl

    from specc.warehouse.frames import POLARS_TYPES, conformed
    from specc.warehouse.publish import results_hash, runs_row

    tables = {}
    for name, table in TABLES.items():
        if not run.holds(table):
            continue
        scan = pl.scan_parquet((run.folder / table.file).read_bytes())
        columns = [(column.name, POLARS_TYPES[column.type]) for column in table.columns_in(run.format)]
        if list(scan.collect_schema().items()) != columns:
            raise _Refusal(f"{table.file} does not have the columns of `{name}`")
        if scan.select(pl.len()).collect().item() > MOST_ROWS:
            raise _Refusal(f"{table.file} has more than {MOST_ROWS:,} rows")
        tables[name] = scan.collect()
        if set(tables[name].select("run_id", "study").unique().rows()) - {(run.run_id, run.study)}:
            raise _Refusal(f"{table.file} holds rows of another run")
    if results_hash(tables) != run.results_hash:
        raise _Refusal("its tables do not have the results hash that it states")
    stated = conformed(TABLES["runs"], runs_row(run, run.results_hash), run.run_id, run.study)
    if not tables["runs"].equals(stated.select(tables["runs"].columns)):
        raise _Refusal(f"its table `runs` disagrees with its {MANIFEST}")


def _place(staged: StoredRun, run: StoredRun) -> bool:
    """Whether the warehouse gained the run, its data, or an input that was missing or damaged."""
    from specc.warehouse.publish import place_run, store_inputs

    present = next((other for other in stored_runs(run.warehouse) if other.run_id == run.run_id), None)
    if present and present != run:
        raise _Refusal(f"a different run is stored under the id {run.run_id}")
    shipped = staged.warehouse / INPUTS
    inputs = {digest: stored_bytes(shipped / digest, digest) for digest in staged.inputs.values()}
    if not present:
        (staged.folder / IMPORTED).write_bytes(b"This run came from an archive.\n")
        place_run(staged.folder, run, inputs)
        return True
    added = store_inputs(run.warehouse, inputs, staged.warehouse)
    if DATASET in staged.checksums and not present.has_data:
        move_into_place(staged.folder / DATASET, run.folder / DATASET)
        return True
    return added
