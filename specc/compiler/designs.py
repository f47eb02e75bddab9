"""A spec's design questions, with their values spelled as the table has them and their models by target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from specc.columns import as_labels, values_of
from specc.compiler.resolved import ResolvedStudy, ResolvedTarget
from specc.data.cells.spellings import respelled
from specc.data.ingest import Table
from specc.spec.designs import Choices, Design
from specc.spec.loader import LoadedSpec
from specc.spec.problems import KeyPath


def with_designs(loaded: LoadedSpec, studies: Sequence[ResolvedStudy], table: Table) -> list[ResolvedStudy]:
    """This refuses nothing. What fits no column or model stays as it is, for the checks to find."""
    targets = [study.target for study in studies]
    designs = {name: _resolved(loaded, name, targets, table) for name in loaded.spec.designs}
    return [replace(study, designs=designs) for study in studies]


def model_names(target: ResolvedTarget) -> dict[str, str]:
    """The names that a design may ask for, each with the variant that it belongs to."""
    untuned = {model.untuned_name: model.name for model in target.models if model.untuned_name}
    return {name: name for name in target.variants} | untuned


def _resolved(loaded: LoadedSpec, name: str, targets: Sequence[ResolvedTarget], table: Table) -> Design:
    design, changes = loaded.spec.designs[name], dict[str, Any]()

    def spelled(column: str, value: Any, *keys: str | int) -> Any:
        return _as_in_table(loaded, table, column, value, ("designs", name, *keys))

    if design.fixed:
        changes["fixed"] = {key: spelled(key, value, "fixed", key) for key, value in design.fixed.items()}
    for column, extent in design.extents.items():
        if isinstance(extent, Choices):
            values = [
                spelled(column, one, "vary", column, "values", at) for at, one in enumerate(extent.values)
            ]
            if {*map(type, values)} == {int, float}:
                values = list(map(float, values))
            changes["vary"] = changes.get("vary", design.vary) | {column: Choices(values=values)}
    if isinstance(design.model, str):
        having = [target.column for target in targets if design.model in model_names(target)]
        changes["model"] = dict.fromkeys(having, design.model) or design.model
    return design.model_copy(update=changes)


def _as_in_table(loaded: LoadedSpec, table: Table, column: str, value: Any, path: KeyPath) -> Any:
    if table.frame.schema.get(column) != pl.String:
        return value
    known = values_of(table.frame, column)
    if not isinstance(value, str):
        # A code such as 007 or 1.10 was read as a number, and counts as it was written.
        written = loaded.layers.writer(path).document.written.get(path)
        value = written or as_labels(pl.Series([value])).item()
    return respelled(pl.Series([value]), known).item() if column in table.spellings else value
