"""A whole run: set up, train every split, and publish one folder."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from specc.checksums import checksum
from specc.data.inputs import reading_once
from specc.fitting.pool import Workers
from specc.fitting.session import Session, open_session
from specc.fitting.threads import side_by_side, start
from specc.manifest import Manifest
from specc.program.definition import AnyDefinition
from specc.program.shared_rows import by_scope, said_once
from specc.provenance.dependencies import common_environment, of_readers, platform_only
from specc.provenance.stale_code import STUDY_CODE
from specc.study.analyses.analysis import Findings
from specc.study.designs import answer_designs, candidate_files, column_types
from specc.study.equations import with_equations
from specc.study.external import score_external, with_selected
from specc.study.leaderboard import score_tables
from specc.study.repeats import unsteady_mean_notes
from specc.study.results import ModelResult, fit_notes, train_split
from specc.study.setup import Setup, SetUps, notes_of, set_up_targets
from specc.study.sign_notes import negative_notes
from specc.study.slices import slice_table
from specc.study.tables import fit_tables, from_rows, splits_table
from specc.terminal.messages import fit_progress, print_notes
from specc.warehouse.publish import RunRecord, publish, renaming_notes
from specc.warehouse.runs import StoredRun


@reading_once()
def run_study(
    study: AnyDefinition,
    models: Mapping[str, Any],
    pool: Workers,
    warehouse: Path,
    *,
    whole: bool,
    fresh: bool = False,
) -> StoredRun:
    started = datetime.now(UTC)
    manifest, code = Manifest.read(study.folder), STUDY_CODE.get()
    assert code, "A study runs within `study_code`."
    with fit_progress(study.name) as on_progress, open_session(pool, fresh, on_progress) as session:
        setups = [(with_equations(setup), own) for setup, own in set_up_targets(study, models, whole)]
        first = setups[0][0]
        assert first.shared
        table = first.shared.table
        inputs = table.inputs | {
            name: file for one, _ in setups for name, file in one.external.inputs.items()
        }
        # A partial run may lack the model that a question would be put to.
        has_designs = whole and bool(study.designs)
        inputs |= candidate_files(study) if has_designs else {}
        code.require_same_folder()
        code.require_same_libraries(by_content=True)
        readers = of_readers(file.content[:4] for file in inputs.values())
        print_notes(notes_of(setups))
        found_once = [start(partial(_found_once, *one)) for one in setups]
        external = [start(partial(score_external, *one, session)) for one in setups]
        results = _trained(setups, session, pool.workers + 1)
        trained = [
            (own, once.result(), scored.result())
            for own, once, scored in zip(results, found_once, external, strict=True)
        ]
        findings = {
            setup.study.target: _findings(setup, *own)
            for (setup, _), own in zip(setups, trained, strict=True)
        }
        boards = {target: found.tables["leaderboard"] for target, found in findings.items()}
        designs = answer_designs(setups, boards, session, pool.workers) if has_designs else Findings()
    # A worker that starts late, or an import inside `fit`, reads the code as it is then.
    code.require_same_libraries(by_content=True)
    print_notes([*said_once({target: found.notes for target, found in findings.items()}), *designs.notes])
    facts = [_about(*one) | {"platform_only": platform_only(readers, code.used)} for one in setups]
    if manifest.unlabelled_hash:
        facts = [own | {"unlabelled_hash": manifest.unlabelled_hash} for own in facts]
    record = RunRecord(
        study=study.name,
        started_at=started,
        seconds=(datetime.now(UTC) - started).total_seconds(),
        task=first.study.task.name,
        metric=first.study.metrics[0],
        partial=not whole,
        edited=code.snapshot.edited,
        fits=session.fits,
        fits_cached=session.fits_cached,
        spec_hash=manifest.spec_hash,
        data_hash=checksum([file.checksum for file in inputs.values()]),
        code_hash=code.snapshot.hash,
        environment=common_environment() | readers.versions() | code.versions,
        about=_about_run(setups, facts) | ({"designs": column_types(designs)} if has_designs else {}),
        tables=_tables(setups, findings, designs),
        dataset=table.frame,
        row_ids=table.row_ids,
        spec=manifest.spec_files(),
        code=code.snapshot.files,
        inputs=inputs,
    )
    run = publish(warehouse, record)
    print_notes(renaming_notes(run.renamed))
    return run


def _found_once(setup: Setup, models: Mapping[str, Any]) -> list[Findings]:
    return side_by_side(lambda analysis: analysis.of_study(setup, models), setup.study.analyses)


def _trained(setups: SetUps, session: Session, at_once: int) -> list[list[ModelResult]]:
    """Each target's results. A few splits at a time keep the workers busy, and bound the models in memory."""
    work = [(setup, models, session, split) for setup, models in setups for split in setup.splits]
    done = iter(side_by_side(lambda arguments: train_split(*arguments), work, at_once))
    return [[result for own in islice(done, len(setup.splits)) for result in own] for setup, _ in setups]


def _about(setup: Setup, models: Mapping[str, Any]) -> dict[str, Any]:
    study = setup.study
    return {
        "description": study.description,
        "target": study.target,
        "classes": list(study.classes),
        "positive": study.task.positive,
        "features": list(study.features),
        "metrics": list(study.metrics),
        "models": list(models),
        "external": list(study.external),
        "test_hash": _test_hash(setup),
        "units": setup.table.units,
    } | ({"labels": dict(study.labels)} if study.labels else {})


def _about_run(setups: SetUps, facts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The first target's facts and, in a study with several, those of each that was run."""
    if not setups[0][0].study.targets:
        return facts[0]
    return facts[0] | {
        "targets": [own | _task_and_metric(setup) for (setup, _), own in zip(setups, facts, strict=True)]
    }


def _task_and_metric(setup: Setup) -> dict[str, Any]:
    return {"task": setup.study.task.name, "metric": setup.study.metrics[0]}


def _tables(setups: SetUps, findings: Mapping[str, Findings], designs: Findings) -> dict[str, pl.DataFrame]:
    """The tables of all targets together, with each row's target in a column. Designs have none."""
    frames = defaultdict(list)
    for target, found in findings.items():
        for name, frame in found.tables.items():
            if frame.height:
                frames[name].append(frame.with_columns(target=pl.lit(target)))
    notes = {one.study.target: [*one.notes, *findings[one.study.target].notes] for one, _ in setups}
    tables = {name: pl.concat(parts, how="diagonal_relaxed") for name, parts in frames.items()}
    scoped = [*by_scope(notes), *((None, note) for note in designs.notes)]
    return (
        tables
        | dict(designs.tables)
        | {"notes": from_rows(note._asdict() | {"target": at} for at, note in scoped)}
    )


def _findings(
    setup: Setup, results: Sequence[ModelResult], found_once: Sequence[Findings], external: Findings
) -> Findings:
    """One target's tables, and the notes on its results. `found_once` is what each analysis found once."""
    tables = {"attrition": setup.table.attrition, "dropped": setup.table.dropped}
    target = _task_and_metric(setup) | {"positive": setup.study.task.positive, "test_hash": _test_hash(setup)}
    tables |= {"targets": from_rows([target]), "splits": splits_table(setup), **fit_tables(setup, results)}
    negative = negative_notes(setup, tables)
    fits = Findings(tables, [*fit_notes(results, setup.study.deciding_metric), *negative])
    scores = score_tables(setup, results)
    of_models = [result.findings for result in results if result.findings]
    concluded = [
        analysis.concluded(Findings.pooled(found), scores.tables["leaderboard"])
        for analysis, *found in zip(setup.study.analyses, found_once, *of_models, strict=True)
    ]
    external = with_selected(external, scores.tables["leaderboard"])
    repeats = Findings(notes=list(unsteady_mean_notes(setup, results, scores.tables["leaderboard"])))
    return Findings.pooled([fits, scores, repeats, slice_table(setup, results), *concluded, external])


def _test_hash(setup: Setup) -> str:
    """The same for two runs that test the same rows on the same target, whatever else differs."""
    tested = np.unique(np.concatenate([split.test for split in setup.splits]))
    y = np.asarray(setup.rows.y[tested])
    # Adding zero turns -0.0 into 0.0.
    values = y.tolist() if setup.study.task.has_classes else checksum((y + 0.0).astype("<f8").tobytes())
    return checksum([setup.table.row_ids.gather(tested).to_list(), values])
