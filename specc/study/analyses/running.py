"""Taking a study's analyses through their steps. Each list of findings has an item per analysis."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from specc.fitting.threads import side_by_side
from specc.study.analyses.analysis import Findings, Subject
from specc.study.setup import Setup


def analyse_study(setup: Setup, models: Mapping[str, Any]) -> list[Findings]:
    return side_by_side(lambda analysis: analysis.of_study(setup, models), setup.study.analyses)


def analyse_model(setup: Setup, subject: Subject) -> list[Findings]:
    return side_by_side(lambda analysis: analysis.of_model(setup, subject), setup.study.analyses)


def conclusions(setup: Setup, found: Sequence[Sequence[Findings]], leaderboard: pl.DataFrame) -> Findings:
    """Pools what the calls above gave. A result that was not analysed has an empty list."""
    return Findings.pooled(
        [
            analysis.concluded(Findings.pooled([findings[at] for findings in found if findings]), leaderboard)
            for at, analysis in enumerate(setup.study.analyses)
        ]
    )
