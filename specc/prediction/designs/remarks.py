"""What a reader must know of an answer: the candidates left out, and how it stands to the tested rows."""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from specc.columns import first_equal_row, numbers, values_of
from specc.notes import Note
from specc.prediction.designs.appraisal import HAS_VALUES, Appraisal, Appraiser
from specc.prediction.domain import nearest_rows
from specc.prose import listed

_NAMED = 3
_MOST_SPACED = 300
_REMOTE = 0.95
"""A design is remote if this share of the distinct tested rows have a nearer neighbour than it has, and"""
_TIMES = 2
"""if it is this many times as far from one as they usually are."""


def labels_of(appraiser: Appraiser, frame: pl.DataFrame) -> pl.Series:
    """Which of the candidates these designs are."""
    table = appraiser.candidates
    assert table
    both = pl.concat([table.frame, appraiser.inputs_of(frame)], how="vertical_relaxed")
    return table.row_ids.gather(first_equal_row(both.get_columns())[table.frame.height :])


def left_out(appraiser: Appraiser, tried: Appraisal, waived: Collection[str] = ()) -> Iterator[Note]:
    """The candidates that fail a condition, but for those that are `waived`."""
    if appraiser.candidates is None:
        return
    causes: dict[str, np.ndarray] = {}
    for one in appraiser.conditions:
        failed = (tried.violations[one.name] > 0) & (one.name not in waived)
        if one.kind != "domain":
            causes[f"failing {one.title}"] = failed
            continue
        for final in appraiser.finals.values():
            for text, rows in final.domain.faults(tried.frame):
                cause = f"out of domain, as {text}" if text.startswith("`") else text
                causes[cause] = causes.get(cause, False) | (rows & failed)
    causes["without a value for a goal or a prediction"] = tried.violations[HAS_VALUES] > 0
    if count := np.any(list(causes.values()), axis=0).sum():
        labels = labels_of(appraiser, tried.frame)
        parts = [
            f"{rows.sum()} {cause} ({_some([f'`{label}`' for label in labels.filter(rows)])})"
            for cause, rows in causes.items()
            if rows.any()
        ]
        message = f"Left out are {count} of {tried.frame.height} distinct candidates: {'; '.join(parts)}."
        yield Note("candidates_left_out", "", message)


def beside_tested(appraiser: Appraiser, frame: pl.DataFrame, nearest: pl.DataFrame) -> Iterator[Note]:
    """Only the first design of a single goal is spoken of, but every one of a front or a batch."""
    if len(appraiser.design.goals) == 1 and not appraiser.design.suggest:
        frame, nearest = frame.head(1), nearest.filter(number=1)
    yield from _beyond_range(appraiser, frame)
    # A suggestion is new, and is meant to explore.
    if nearest.height and not appraiser.design.suggest:
        yield from _already_tested(appraiser, nearest)
        yield from _remote(appraiser, nearest)


def _some(texts: list[str]) -> str:
    return listed([*texts[:_NAMED], f"{len(texts) - _NAMED} more"] if len(texts) > _NAMED else texts)


def _beyond_range(appraiser: Appraiser, frame: pl.DataFrame) -> Iterator[Note]:
    for name, (low, high) in appraiser.derived_ranges.items():
        values = numbers(values_of(frame, name))
        beyond = np.nan_to_num(np.maximum(low - values, values - high))
        if count := (beyond > 1e-9 * max(abs(low), abs(high))).sum():
            at = int(beyond.argmax())
            others = f" In all, {count} designs are beyond that." if count > 1 else ""
            message = (
                f"Design {at + 1} has `{name}` = {values[at]:.4g}, and the tested rows have {low:.4g} to "
                f"{high:.4g}.{others} Check that it can be made; a condition under `where` can ensure that."
            )
            yield Note("design_beyond_tested", "", message)


def _already_tested(appraiser: Appraiser, nearest: pl.DataFrame) -> Iterator[Note]:
    tested = appraiser.tested
    # A distance takes a gap for the median, which does not make the row the same.
    whole = ~np.any([column.is_null() for column in tested.frame if column.name in appraiser.inputs], axis=0)
    same = nearest.filter(pl.col("row_id").is_in(tested.row_ids.filter(whole).implode()), distance=0)
    if same.is_empty():
        return
    first, *others = same["number"].unique(maintain_order=True)
    ids = same.filter(number=first)["row_id"]
    at = tested.row_ids.is_in(ids.implode())
    rows, measured = tested.frame.filter(at), []
    for name in (name for name in appraiser.finals if name in rows.columns):
        values = [f"{one:.5g}" if isinstance(one, float) else str(one) for one in rows[name].drop_nulls()]
        measured += [f"`{name}` = {', '.join(values)}"] if values else []
    where = f"row{'s' * (len(ids) > 1)} {listed(tested.row_ids.filter(at).to_list())}"
    message = f"Design {first} has been tested, in {where}: {'; '.join(measured) or 'no value is given'}."
    if others:
        message += f" Also tested: design{'s' * (len(others) > 1)} {_some([*map(str, others)])}."
    yield Note("design_tested", "", message)


def _remote(appraiser: Appraiser, nearest: pl.DataFrame) -> Iterator[Note]:
    """The domain allows what a new group might bring, which can be far more than lies between the rows."""
    known = pl.DataFrame([column for column in appraiser.tested.frame if column.name in appraiser.inputs])
    distinct = known.unique(maintain_order=True)
    if distinct.height < 2:
        return
    some = distinct.gather_every(1 + distinct.height // _MOST_SPACED)
    distances = nearest_rows(some, known, appraiser.categorical, min(known.height, 200))[1]
    gaps = np.where(distances > 1e-4, distances, np.inf).min(axis=1)
    if not len(gaps := gaps[np.isfinite(gaps)]):
        return
    usual, wide = np.quantile(gaps, [0.5, _REMOTE])
    far = nearest.filter(pl.col("distance") > max(wide, _TIMES * usual), rank=1)
    if far.height:
        number, distance = far.select("number", "distance").row(far["distance"].arg_max() or 0)
        others = f" In all, {far.height} designs are remote." if far.height > 1 else ""
        message = (
            f"Design {number} is {distance:.2g} standard deviations from the nearest tested row. Half of the "
            f"tested rows are within {usual:.2g} of another, and {_REMOTE:.0%} within {wide:.2g}.{others} "
            "Little supports a prediction there, even in domain."
        )
        yield Note("design_remote", "", message)
