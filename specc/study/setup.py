"""A study's rows and splits, ready to train on, and what the user should know about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from specc.catalogue.names import Role, untuned_parents
from specc.errors import SettingError, UnusableRows, UserError
from specc.estimators.combiners.combiner import Combiner
from specc.estimators.combiners.stack import Auto
from specc.estimators.models.formula import Formula
from specc.estimators.threshold import Threshold, threshold_problem, without_threshold
from specc.notes import Note
from specc.prediction.final_model import cascade
from specc.program.definition import AnyDefinition, StudyDefinition, each_target
from specc.program.rows import LoadedStudy, load, splits_of
from specc.program.shared_rows import SharedRows, blaming_target, said_once
from specc.splits.holdouts import SplitRows, left_out_notes, pooled_notes
from specc.study.cautions import cautions, refuse_unfilled
from specc.study.design_setup import refuse_unanswerable
from specc.study.external_tables import ExternalTables, read_external
from specc.study.joint_notes import joined_notes
from specc.study.split_notes import coverage_notes


@dataclass(frozen=True, eq=False)
class Setup(LoadedStudy):
    splits: list[SplitRows]
    notes: list[Note]
    external: ExternalTables = field(default_factory=ExternalTables)


SetUps = Sequence[tuple[Setup, Mapping[str, Any]]]
"""Each target's rows and splits, with its models."""


def set_up_targets(study: AnyDefinition, models: Mapping[str, Any], whole: bool = True) -> SetUps:
    """Sets up each target that has models, from one reading of the table. A partial run has no designs."""
    setups: list[tuple[Setup, Mapping[str, Any]]] = []
    for one, its_models in each_target(study, models):
        setups.append((set_up(one, its_models, setups[0][0].shared if setups else None), its_models))
    if not setups:
        raise UserError(f"`{study.name}` was given no models to run.")
    if whole:
        refuse_unanswerable(setups)
    notes = joined_notes([setup for setup, _ in setups], [setup.notes for setup, _ in setups])
    return [(replace(setup, notes=own), its) for (setup, its), own in zip(setups, notes, strict=True)]


def notes_of(setups: SetUps) -> list[Note]:
    return said_once({setup.study.target: setup.notes for setup, _ in setups})


def set_up(study: StudyDefinition, models: Mapping[str, Any], shared: SharedRows | None = None) -> Setup:
    """Reads and splits the data. Whatever would stop the run later is refused here, before any fit."""
    loaded = load(study, models, cascade, shared=shared)
    assert loaded.shared
    order = study.validation.order
    if order and (missing := loaded.shared.table.frame.get_column(order).null_count()):
        raise SettingError(("split", "order"), f"`{order}` is missing in {missing} rows. Filter them out.")
    refuse_unfilled(loaded)
    try:
        splits = splits_of(loaded)
    except SettingError as error:
        # The user counts the groups of the table, and would not see why there are fewer.
        joined = [note.message for note in loaded.groups.notes if note.kind == "twins_joined"]
        if not joined or error.key != ("split", "folds"):
            raise
        raise SettingError(error.key, f"{error} {joined[0]} Lower `folds` under `split`.") from error
    notes = [*loaded.table.notes, *loaded.groups.notes, *left_out_notes(loaded.table, loaded.groups, splits)]
    notes += [*pooled_notes(splits), *coverage_notes(loaded, splits)]
    with blaming_target(study):
        _refuse_unreachable_thresholds(loaded, splits, models)
        _refuse_formulas_without_values(loaded, splits, models)
        notes += cautions(loaded, splits, models)
    external = read_external(loaded, models)
    return Setup(**vars(loaded), splits=splits, notes=[*notes, *external.notes], external=external)


def _refuse_unreachable_thresholds(
    loaded: LoadedStudy, splits: Sequence[SplitRows], models: Mapping[str, Any]
) -> None:
    thresholds = {name: model for name, model in models.items() if isinstance(model, Threshold)}
    for split in splits if thresholds else ():
        rows = loaded.rows.take(split.train)
        for name, model in thresholds.items():
            if problem := threshold_problem(model, rows):
                raise SettingError(("models", name, "threshold"), f"In split {split.number}: {problem}")


def _refuse_formulas_without_values(
    loaded: LoadedStudy, splits: Sequence[SplitRows], models: Mapping[str, Any]
) -> None:
    trained = np.concatenate([split.train for split in splits])
    used = np.union1d(trained, np.concatenate([split.test for split in splits]))
    for name, model in models.items():
        if isinstance(model, Formula):
            try:
                model.require_values(loaded.rows.take(used).X, np.isin(used, trained))
            except UnusableRows as error:
                raise SettingError(("models", name, "formula"), str(error)) from error
            except (ValueError, UserError, pl.exceptions.ColumnNotFoundError):
                # Only edited code has other faults by now, and the fit reports those.
                continue


def roles_of(models: Mapping[str, Any]) -> dict[str, Role]:
    """`auto` is a combiner inside, but a spec lists it as one model, and so that is its role."""
    untuned = untuned_parents(models)
    roles: dict[str, Role] = {}
    for name, model in zip(models, map(without_threshold, models.values()), strict=True):
        if name in untuned:
            roles[name] = "untuned"
        elif isinstance(model, Combiner) and not isinstance(model, Auto):
            roles[name] = "combiner"
        else:
            roles[name] = "model"
    return roles
