"""Where the rows come from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from specc.columns import values_of
from specc.study.analyses.analysis import Analysis, Findings, diagnostics
from specc.study.setup import Setup


@dataclass(frozen=True)
class Counts(Analysis):
    """The rows with each value of the column `by` and, in a study with groups, the groups among them."""

    by: str

    def of_study(self, setup: Setup, models: Mapping[str, Any]) -> Findings:
        counts = (
            pl.DataFrame({"value": values_of(setup.table.frame, self.by), "group": setup.groups.codes})
            .group_by("value")
            .agg(rows=pl.len(), groups=pl.col("group").n_unique())
            .sort("value", nulls_last=True)
            .cast({"value": pl.String})
        )
        statistics = ("rows", "groups") if setup.groups.declared else ("rows",)
        return diagnostics(
            "counts",
            ((row["value"], self.by, name, row[name]) for row in counts.to_dicts() for name in statistics),
        )
