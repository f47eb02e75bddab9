"""Every figure that a run has the data for, in a report's order."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from matplotlib.figure import Figure

from specc.reporting.exhibit import Exhibit
from specc.reporting.figures import (
    classes,
    curves,
    data,
    explanations,
    residuals,
    scores,
    searches,
    training,
    weights,
)
from specc.reporting.figures.source import Source
from specc.reporting.figures.style import styled
from specc.warehouse.stored import StoredRun

FIGURES: tuple[Callable[[Source], Iterator[Exhibit]], ...] = (
    data.counts,
    data.correlation,
    data.inflation,
    residuals.linearity,
    scores.leaderboard,
    residuals.predicted_against_actual,
    residuals.residuals,
    classes.confusion,
    classes.roc,
    curves.predicted_curves,
    curves.error_against_x,
    scores.slices,
    scores.optimism,
    scores.tuning,
    searches.searches,
    training.seeds,
    training.learning_curves,
    training.losses,
    weights.stack_weights,
    weights.feature_scores,
    explanations.importance,
    explanations.effects,
    explanations.beeswarm,
)


def exhibits(run: StoredRun) -> list[Exhibit]:
    source = Source(run)
    return [replace(one, draw=partial(_in_style, one.draw)) for figures in FIGURES for one in figures(source)]


def _in_style(draw: Callable[[], Figure]) -> Figure:
    with styled():
        return draw()
