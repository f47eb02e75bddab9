"""The answer to one question under `designs`."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from specc.notes import Note
from specc.prediction.designs.appraisal import Appraiser
from specc.prediction.designs.choice import chosen
from specc.prediction.designs.conflicts import conflict_in, explained
from specc.prediction.designs.prospects import reads_predictions
from specc.prediction.designs.remarks import beside_tested, labels_of, left_out
from specc.prediction.designs.search import search
from specc.prediction.designs.suggestions import suggest
from specc.prediction.domain import nearest_rows
from specc.prediction.final_model import FinalModel
from specc.program.designs import Design
from specc.prose import quoted

_CANDIDATE = "candidate"
_NEAREST = 3
_NEAREST_SCHEMA = pl.Schema(
    {"number": pl.Int64, "rank": pl.Int64, "row_id": pl.String, "distance": pl.Float64}
)


class Answer(NamedTuple):
    frame: pl.DataFrame
    """A row for each design, best first: inputs, derived columns, predictions and `in_domain`. After that, a
    suggestion has the reasons for its choice."""
    nearest: pl.DataFrame
    """For each design's `number`, from 1, the nearest tested rows: `rank`, `row_id` and `distance`."""
    notes: list[Note]
    """Their subjects are empty, since a question does not know its name."""


def answer(design: Design, finals: Mapping[str, FinalModel], threads: int = 1) -> Answer:
    appraiser, random = Appraiser(design, finals, threads), np.random.default_rng(design.seed)
    notes = []
    if names := appraiser.untested:
        message = (
            f"A design lacks a column that these filters read, so they are not applied: {quoted(names)}."
        )
        notes.append(Note("design_filter", "", message))
    if names := [target for target in finals if target not in appraiser.finals]:
        message = f"The designs have no prediction of {quoted(names)}: it is a curve, or needs other inputs."
        notes.append(Note("design_target", "", message))
    inputs, why, more = _suggested(appraiser, random) if design.suggest else _best(appraiser, random)
    notes += more
    if inputs.is_empty():
        return Answer(inputs, pl.DataFrame(schema=_NEAREST_SCHEMA), notes)
    frame = _as_predicted(appraiser, inputs).hstack(why)
    if outside := frame.height - frame["in_domain"].sum():
        message = f"{outside} of {frame.height} designs are out of domain, where no interval can be trusted."
        notes.append(Note("outside_domain", "", message))
    nearest = _nearest(appraiser, frame)
    return Answer(_labelled(appraiser, frame), nearest, [*notes, *beside_tested(appraiser, frame, nearest)])


_Found = tuple[pl.DataFrame, list[pl.Series], list[Note]]
"""The designs' inputs, the columns that say why they were chosen, and notes."""


def _suggested(appraiser: Appraiser, random: np.random.Generator) -> _Found:
    inputs, why, notes, tried = suggest(appraiser, random)
    if inputs.is_empty() and not notes:
        names, tried = conflict_in(appraiser, tried, random)
        message = "No new design was found that has a chance of meeting the conditions."
        notes = [Note("no_design", "", explained(appraiser, names, tried, random) if names else message)]
    chances = [one.name for one in appraiser.conditions if reads_predictions(appraiser, one.columns)]
    return inputs, why, [*notes, *left_out(appraiser, tried, chances)]


def _best(appraiser: Appraiser, random: np.random.Generator) -> _Found:
    tried = search(appraiser, random)
    notes = list(left_out(appraiser, tried))
    if not tried.feasible.any():
        names, tried = conflict_in(appraiser, tried, random)
        if names:
            message = explained(appraiser, names, tried, random)
            return appraiser.inputs_of(tried.frame).clear(), [], [Note("no_design", "", message), *notes]
        tried = search(appraiser, random, tried)
    return chosen(appraiser, tried, random), [], notes


def _as_predicted(appraiser: Appraiser, inputs: pl.DataFrame) -> pl.DataFrame:
    """The last bits of a prediction can follow the size of its batch, so the conditions are tested again."""
    while True:
        last = appraiser.appraise(inputs, complete=True)
        if appraiser.design.suggest:
            return last.frame  # It needs only a chance of meeting those on predictions.
        if last.feasible.all() or not last.feasible.any():
            return last.frame.filter(last.feasible)
        inputs = inputs.filter(last.feasible)


def _labelled(appraiser: Appraiser, frame: pl.DataFrame) -> pl.DataFrame:
    """Designs that come from a file, with a first column that says which of its rows they are."""
    if appraiser.candidates is None or _CANDIDATE in frame.columns:
        return frame
    return pl.DataFrame([labels_of(appraiser, frame).alias(_CANDIDATE), *frame])


def _nearest(appraiser: Appraiser, frame: pl.DataFrame) -> pl.DataFrame:
    tested = appraiser.tested
    known = pl.DataFrame([column for column in tested.frame if column.name in appraiser.inputs])
    if frame.is_empty() or known.is_empty():
        return pl.DataFrame(schema=_NEAREST_SCHEMA)
    positions, distances = nearest_rows(frame, known, appraiser.categorical, _NEAREST)
    number, rank = np.indices(positions.shape).reshape(2, -1) + 1
    # The squares of a distance lose their last digits, so that equal rows would not be at 0.
    columns = [number, rank, tested.row_ids.gather(positions.ravel()), distances.ravel().round(4)]
    return pl.DataFrame(dict(zip(_NEAREST_SCHEMA, columns, strict=True)), _NEAREST_SCHEMA)
