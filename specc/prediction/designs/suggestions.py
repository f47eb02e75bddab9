"""The designs to test next: promising, uncertain, and unlike each other."""

from typing import NamedTuple

import numpy as np
import polars as pl
from moocore import pareto_rank

from specc.errors import UserError
from specc.notes import Note
from specc.prediction.designs.appraisal import HAS_VALUES, Appraisal, Appraiser
from specc.prediction.designs.prospects import Prospects, ranked, reads_predictions
from specc.prediction.designs.search import approach, weighted
from specc.prediction.designs.space import Space
from specc.prediction.designs.taken import Taken
from specc.prediction.domain import reasons
from specc.prose import counted

_POOL = 1000
_ROUNDS, _PARENTS, _CHILDREN = 8, 60, 400
_DIGITS = (2, 3, 4, 7)
_SHORTLIST = 900
_MOST_TESTED = 4000
_APART = 0.15
"""The least distance within a batch, in shares of the ranges, as long as any design is that far away."""
_HOPEFUL = 0.25
"""A batch takes only designs that are expected to gain this share of the most that any other is."""
_HELD_BACK = 2
"""The user is told if a design out of domain promises this many times as much as any within."""


class Suggested(NamedTuple):
    inputs: pl.DataFrame
    """In the order of choice, so that the first few make a good smaller batch."""
    reasons: list[pl.Series]
    notes: list[Note]
    tried: Appraisal
    """It shows which conditions conflict, if there are neither designs nor notes."""


def suggest(appraiser: Appraiser, random: np.random.Generator) -> Suggested:
    limits = [one for one in appraiser.conditions if reads_predictions(appraiser, one.columns)]
    exact = {one.name: 1.0 for one in appraiser.conditions if one not in limits and one.kind != "domain"}
    exact[HAS_VALUES] = 1.0
    domain = {one.name: 1.0 for one in appraiser.conditions if one.kind == "domain"}
    tried = approach(appraiser, random, exact | domain, enough=_POOL)
    if limits and appraiser.space.every() is None:
        # Chance alone may not find where the predicted conditions hold.
        tried = approach(appraiser, random, dict.fromkeys(tried.violations, 1.0), tried, _POOL // 5)
    nothing = appraiser.inputs_of(tried.frame).clear()
    space, pool = _weighable(appraiser, _meeting(tried, exact), exact, domain)
    if not _inside(pool, domain).any():
        return Suggested(nothing, [], [], tried)
    taken = Taken(appraiser, [name for name in appraiser.finals if name in pool.frame.columns])
    repeats, like = taken.repeats(pool.frame, space), appraiser.inputs_of(pool.frame)
    if repeats.all():
        message = "Every design that meets the conditions is already in the study's file."
        return Suggested(nothing, [], [Note("no_design", "", message)], tried)
    tested, waiting = (
        _appraised(appraiser, rows, pool, exact) for rows in (taken.tested(like), taken.waiting(like))
    )
    if any(name not in appraiser.tested.frame.columns for name in appraiser.inputs):
        # A goal may read a column that only the candidates have.
        tested = Appraisal.pooled([tested, pool.take(np.flatnonzero(repeats))])
    pool = pool.take(np.flatnonzero(~repeats))
    prospects = Prospects(appraiser, limits, pool.frame, _leading(tested), random)
    promise = prospects.promise(pool.frame)
    for turn in range(_ROUNDS if space.every() is None else 0):
        parents = np.argsort(-promise * _inside(pool, domain), kind="stable")[:_PARENTS]
        new = _meeting(appraiser.appraise(_bred(space, pool.frame[parents], 0.7**turn, random)), exact)
        if (new := new.take(np.flatnonzero(~taken.repeats(new.frame, space)))).frame.height:
            pool, promise = Appraisal.pooled([pool, new]), np.append(promise, prospects.promise(new.frame))
    inside, count = _inside(pool, domain), appraiser.design.suggest or 0
    listed = _shortlist(promise * inside, max(_SHORTLIST, 3 * count))
    chosen = _batch(prospects, taken.space, pool.frame[listed], waiting.frame, count)
    notes = _domain_notes(appraiser, pool, promise, inside)
    if chosen.is_empty():
        return Suggested(nothing, [], notes, tried)
    notes = [*_mark_notes(appraiser, prospects, tested.frame.height, waiting.frame.height), *notes]
    if chosen.height < count:
        message = f"Only {chosen.height} of {count} designs are suggested: no other was found that is new "
        notes.append(Note("few_designs", "", message + "and has a chance of meeting the conditions."))
    why = prospects.reasons(chosen)
    known = {*appraiser.inputs, *appraiser.tested.frame.columns}
    if clashes := [one.name for one in why if one.name in known]:
        raise UserError(f"Suggestions come with a column `{clashes[0]}`, but there is one. Rename that.")
    return Suggested(appraiser.inputs_of(chosen).cast(like.schema), why, notes, tried)


def _meeting(designs: Appraisal, conditions: dict[str, float]) -> Appraisal:
    return designs.take(np.flatnonzero(weighted(designs, conditions) == 0))


def _inside(designs: Appraisal, domain: dict[str, float]) -> np.ndarray:
    return weighted(designs, domain) == 0 if domain else np.ones(designs.frame.height, dtype=bool)


def _appraised(
    appraiser: Appraiser, rows: pl.DataFrame, like: Appraisal, exact: dict[str, float]
) -> Appraisal:
    """Those of the rows that meet the conditions on inputs. Weighed parts need not hold a total exactly."""
    if rows.is_empty():
        return like.take(np.arange(0))
    totals = [one.name for one in appraiser.conditions if one.kind == "total"]
    return _meeting(appraiser.appraise(rows), {name: 1.0 for name in exact if name not in totals})


def _weighable(
    appraiser: Appraiser, found: Appraisal, exact: dict[str, float], domain: dict[str, float]
) -> tuple[Space, Appraisal]:
    """The designs with as few digits as leave a fair share of them within the conditions."""
    space, wanted = appraiser.space, _inside(found, domain).sum() / 10
    if space.every() is None and wanted:
        for digits in _DIGITS:
            coarse = space.rounded(digits)
            inputs = coarse.decoded(space.coded(found.frame)).unique(maintain_order=True)
            rounded = _meeting(appraiser.appraise(inputs), exact)
            if _inside(rounded, domain).sum() >= min(wanted, 30):
                return coarse, rounded
    return space, found


def _leading(tested: Appraisal) -> pl.DataFrame:
    """Of many tested designs, those that the models think best, and some of every lower rank."""
    if tested.frame.height <= _MOST_TESTED:
        return tested.frame
    ranks = np.lexsort([pareto_rank(tested.costs), ~tested.feasible]).argsort()
    return tested.frame[_shortlist(1 / (1 + ranks), _MOST_TESTED)]


def _bred(space: Space, parents: pl.DataFrame, reach: float, random: np.random.Generator) -> pl.DataFrame:
    """Designs around the parents. Steps along their differences stay within a thin region."""
    codes = space.coded(parents)
    base, one, other = codes[random.integers(len(codes), size=(3, _CHILDREN))]
    jumps = random.normal(0, 0.3 * reach, base.shape) * (random.random(base.shape) < 1 / base.shape[1])
    steps = random.uniform(0, 1, (_CHILDREN, 1)) * (one - other)
    return space.decoded(base + steps + jumps).unique(maintain_order=True)


def _shortlist(promise: np.ndarray, size: int) -> np.ndarray:
    """The most promising crowd together, so designs of every lower rank are listed too."""
    order = np.argsort(-promise, kind="stable")[: np.count_nonzero(promise)]
    if len(order) <= size:
        return order
    rest = np.linspace(size // 3, len(order) - 1, size - size // 3).astype(np.int64)
    return np.concatenate([order[: size // 3], order[rest]])


def _batch(
    prospects: Prospects, space: Space, designs: pl.DataFrame, waiting: pl.DataFrame, count: int
) -> pl.DataFrame:
    """Each next design adds most to those before it, and to those whose tests are under way."""
    if count == 1 and waiting.is_empty():
        return designs.head(1)
    if designs.is_empty():
        return designs
    frame = pl.concat([designs, waiting], how="vertical_relaxed")
    drawn = prospects.bold(frame, jointly=True)
    # With many inputs, designs that differ in only one of them are still alike.
    wide = _APART * np.sqrt(max(len(space.axes), 1))
    best, gaps, chosen = prospects.best, np.full(frame.height, wide), list[int]()
    hope, ahead = prospects.hope(frame), list(range(designs.height, frame.height))
    while len(chosen) < count:
        if ahead:
            at = ahead.pop()
        elif (scores := ranked(drawn, best) * (gaps > 0)).any():
            room = np.minimum(gaps, _APART) * (scores > 0)
            fit = room == room.max()
            fit &= hope >= _HOPEFUL * hope[fit].max()
            at = int(np.lexsort([-scores, -gaps * fit])[0])
        else:
            break
        if at < designs.height:
            chosen.append(at)
        best = np.maximum(best, drawn.worth[at] * (drawn.met[at] == 1))
        gaps = np.minimum(gaps, space.distances(frame[at], frame)[0])
        gaps[at] = 0
    return designs[chosen]


def _mark_notes(appraiser: Appraiser, prospects: Prospects, allowed: int, waiting: int) -> list[Note]:
    """What the suggestions improve on, and what they keep away from."""
    notes, marks, rows = [], len(prospects.marks), appraiser.tested.frame.height
    like = "within the question's ranges, fixed values and conditions"
    if not marks:
        message = f"No tested row is {like}, so `expected_improvement` is empty."
        notes.append(Note("design_mark", "", message))
    elif allowed < min(rows / 2, _MOST_TESTED):
        message = (
            f"`expected_improvement` is over the best of {counted(marks, 'tested row')} {like}. "
            "The study's other rows may be better."
        )
        notes.append(Note("design_mark", "", message))
    if waiting:
        message = (
            f"The suggestions keep away from {counted(waiting, 'row')} without a result, as tests under way."
        )
        notes.append(Note("design_waiting", "", message))
    return notes


def _domain_notes(
    appraiser: Appraiser, pool: Appraisal, promise: np.ndarray, inside: np.ndarray
) -> list[Note]:
    if promise.max() <= _HELD_BACK * promise[inside].max(initial=0):
        return []
    row = pool.frame[int(promise.argmax())]
    faults = {text: rows for final in appraiser.finals.values() for text, rows in final.domain.faults(row)}
    message = (
        "The domain holds these suggestions back. The most promising design that was tried is left out: "
        f"{reasons(list(faults.items()), 1)[0]}. To explore beyond the tested rows, set `extrapolate: true`."
    )
    return [Note("design_domain", "", message)]
