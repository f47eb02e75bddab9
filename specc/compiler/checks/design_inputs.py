"""The values that a design gives its inputs: ranges, categories and totals."""

import math
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

import polars as pl

from specc.columns import as_labels, values_of
from specc.errors import suggestion
from specc.spec.designs import Choices, Design, Extent, Total
from specc.spec.problems import KeyPath, Problem
from specc.spec.search import Range

_MOST_SUMS = 100_000
"""With more sums to try, a total of whole numbers and stock sizes is left to the search."""


def value_problems(design: Design, frame: pl.DataFrame, categorical: Collection[str]) -> Iterator[Problem]:
    """For a design whose inputs are all columns of `frame`. Paths start at the design."""
    found: list[Problem] = []
    for name, path in design.inputs.items():
        known = values_of(frame, name).drop_nulls()
        is_category = known.dtype in (pl.String, pl.Boolean) or name in categorical
        if name not in design.fixed:
            found += _extent_problems(path, name, design.extents[name], known, is_category)
        elif fault := _fault(name, design.fixed[name], known, is_category):
            found.append(Problem(path, fault))
    yield from found
    for path, total in design.totals.items():
        unfit = list(_part_problems(path, total, design, frame, categorical))
        yield from unfit
        if not (found or unfit) and (fault := _out_of_reach(total, design, frame)):
            yield Problem((*path, "is"), fault)


def _extent_problems(
    path: KeyPath, name: str, extent: Extent, known: pl.Series, is_category: bool
) -> Iterator[Problem]:
    if known.dtype.is_temporal():
        yield Problem(path, f"`{name}` holds dates, which can only be fixed.")
    elif isinstance(extent, Choices):
        for at, value in enumerate(extent.values):
            repeated = f"`{value}` is listed twice." if value in extent.values[:at] else None
            if fault := _fault(name, value, known, is_category) or repeated:
                yield Problem((*path, "values", at), fault)
    elif extent is not None and is_category:
        examples = ", ".join(as_labels(known.unique().sort().head(2)))
        yield Problem(path, f"`{name}` is a category, and has no range. Write `{{values: [{examples}]}}`.")
    elif extent is None and known.n_unique() < 2:
        held = f"only `{as_labels(known.head(1)).item()}`" if len(known) else "no value"
        yield Problem(path, f"`{name}` has {held} in the study's rows. Fix it, or give it a range.")


def _fault(name: str, value: Any, known: pl.Series, is_category: bool) -> str | None:
    """Why the column cannot have this value."""
    shown = str(value).lower() if isinstance(value, bool) else value
    if known.dtype.is_temporal():
        return None if _is_date(value) else f"`{name}` holds dates. Write one as 2024-01-31, not `{shown}`."
    if known.dtype == pl.Boolean:
        return None if isinstance(value, bool) else f"`{name}` is true or false, and cannot be `{shown}`."
    if known.dtype.is_numeric() and isinstance(value, str | bool):
        return f"`{name}` holds numbers, and `{shown}` is none."
    if is_category and value not in (values := known.unique().sort()).to_list():
        return (
            f"No row of the study has `{shown}` as its `{name}`. {suggestion(str(shown), as_labels(values))}"
        )
    return None


def _is_date(value: Any) -> bool:
    try:
        datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return False
    return True


def _part_problems(
    path: KeyPath, total: Total, design: Design, frame: pl.DataFrame, categorical: Collection[str]
) -> Iterator[Problem]:
    for at, name in enumerate(total.of):
        if not frame.schema[name].is_numeric() or name in categorical:
            yield Problem((*path, "of", at), f"`{name}` is no quantity, so it cannot be added up.")
    if all(name in design.fixed for name in total.of):
        yield Problem((*path, "of"), "All of these are fixed, so their total has no effect.")


def _levels(design: Design, name: str, frame: pl.DataFrame) -> Sequence[float] | tuple[float, float]:
    """The values that an input may take or, as a tuple, the ends between which it takes any."""
    if name in design.fixed:
        return [design.fixed[name]]  # type: ignore[list-item]
    extent, known = design.extents[name], values_of(frame, name).drop_nulls()
    if isinstance(extent, Choices):
        return sorted(extent.values)  # type: ignore[arg-type]
    if isinstance(extent, Range):
        return range(extent.range[0], extent.range[1] + 1)
    if extent is not None:
        return extent[0], extent[1]
    low, high = known.sort().cast(pl.Float64).gather([0, -1])
    return range(int(low), int(high) + 1) if (known == known.round()).all() else (low, high)


def _out_of_reach(total: Total, design: Design, frame: pl.DataFrame) -> str | None:
    parts, amount = [_levels(design, name, frame) for name in total.of], total.amount
    least, most = (math.fsum(part[end] for part in parts) for end in (0, -1))
    slack = 1e-9 * max(abs(least), abs(most))
    if amount < least - slack or amount > most + slack:
        return f"These inputs add up to between {least:g} and {most:g}, so their total cannot be {amount:g}."
    # Ranges of any numbers, or of whole ones, add up to one such range. Listed values shift it.
    spans = [part for part in parts if not isinstance(part, list)]
    low, high = (math.fsum(part[end] for part in spans) for end in (0, -1))
    whole = all(isinstance(part, range) for part in spans)
    rests = {amount}
    for part in (part for part in parts if isinstance(part, list)):
        if len(rests) * len(part) > _MOST_SUMS:
            return None
        rests = {rest - value for rest in rests for value in part}
    fitting = (rest for rest in rests if low - slack <= rest <= high + slack)
    if any(not (whole and spans) or abs(rest - round(rest)) <= slack for rest in fitting):
        return None
    return f"No choice among the whole numbers and listed values of these inputs adds up to {amount:g}."
