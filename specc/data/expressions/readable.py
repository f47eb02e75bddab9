"""A linear model's expression as a paper gives it, with what it leaves out said in words."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from specc.data.expressions.engine import evaluate
from specc.data.expressions.syntax import masked, tree_of
from specc.prose import counted, listed, rounded

_NUMBER, _NAME = r"-?\d[\d.]*(?:e[-+]\d+)?", r'[A-Za-z_]\w*|"_*"'
_GAP = re.compile(rf"coalesce\(({_NAME})(::DOUBLE)?, ({_NUMBER}|'_*')\)")
_LIMITS = re.compile(rf"least\(greatest\(({_NAME}), ({_NUMBER})\), ({_NUMBER})\)")
_LIMITED = re.compile(rf"least\(greatest\((.*), ({_NUMBER})\), ({_NUMBER})\)", re.DOTALL)
_INDICATOR = rf"\((?:{_NAME}) = (?:{_NUMBER}|'_*')\)::DOUBLE"
_ENDS = r"(?= [+-] |\)|$)"
_BOUNDED = re.compile(rf"(?:^|(?<=[+-] )|(?<=\())({_NUMBER})(?: \* {_INDICATOR}(?:\^\d+)?)*{_ENDS}")
_SMALL = r"-?\d[\d.]*e-(?:09|[1-9]\d+)"
_SMALL_TERM = re.compile(rf"(?:^|(?<=[+-] )|(?<=\())({_SMALL}) \* ")
_SMALL_POWER = re.compile(rf" \* pow\((?:{_NAME}), {_SMALL}\)")
_NOTHING = 1e-9
"""The share of a value that is taken for the error of rounding."""


@dataclass(frozen=True)
class Readable:
    expression: str
    remarks: list[str]


def readable(
    expression: str,
    target: str,
    others: Iterable[str] = (),
    rows: pl.DataFrame | None = None,
    called: Callable[[str], str] = str,
) -> Readable:
    """Without the filling of gaps, the limits of logarithms, and terms that are only errors of rounding.

    If it corrects one of the expressions `others`, that part is the author's and stays as it is.
    """
    before, text, after = _apart_from(expression, others)
    gaps: dict[str, str] = {}
    limits: dict[str, str] = {}

    def name(text: str) -> str:
        return called(tree_of(text)["column_names"][-1])

    def gap(column: str, cast: str, fill: str) -> str:
        gaps[name(column)] = fill[1:-1].replace("''", "'") if fill[0] == "'" else rounded(float(fill))
        return column + cast

    def limit(column: str, low: str, high: str) -> str:
        limits[name(column)] = _between(low, high)
        return column

    text = _replaced(_LIMITS, limit, _replaced(_GAP, gap, text))
    remarks = []
    if gaps:
        fills = [f"{fill} for {column}" for column, fill in gaps.items()]
        remarks.append(f"A missing value is taken as {listed(fills, len(fills))}.")
    if limits:
        ranges = [f"{column} {ends}" for column, ends in limits.items()]
        remarks.append(f"Far outside the fitted range, the model holds {listed(ranges, len(ranges))}.")
    if before or after:
        remarks = [f"In the correction, {one[0].lower()}{one[1:]}" for one in remarks]
    elif (whole := _LIMITED.fullmatch(masked(text))) and _term_end(masked(text), 0, " ") == len(text):
        text = text[slice(*whole.span(1))]
        remarks.append(f"The result, {called(target)}, is held {_between(whole[2], whole[3])}.")
    text, dropped = _without_noise(text, rows)
    if dropped:
        remarks.append(f"Left out as 0 but for rounding: {counted(dropped, 'term')}.")
    if re.search(_INDICATOR, masked(text)):
        remarks.append("A condition in square brackets is 1 if it holds, and otherwise 0.")
    return Readable(before + text + after, remarks)


def with_brackets(expression: str) -> str:
    """For plain text, with each condition that counts as 1 or 0 in square brackets."""
    return _replaced(re.compile(f"({_INDICATOR})"), lambda one: f"[{one[1 : one.rindex(')')]}]", expression)


def _apart_from(expression: str, others: Iterable[str]) -> tuple[str, str, str]:
    for other in others:
        base = rf"\({re.escape(other)}\n?\)"
        for pattern in (rf"({base} \+ )(\(.*\))()", rf"()(.*)( \* {base})"):
            if found := re.fullmatch(pattern, expression, re.DOTALL):
                return found[1], found[2], found[3]
    return "", expression, ""


def _between(low: str, high: str) -> str:
    return f"between {rounded(float(low))} and {rounded(float(high))}"


def _replaced(pattern: re.Pattern[str], by: Callable[..., str], text: str) -> str:
    """What is quoted cannot match, but `by` gets each group as it is written."""
    pieces: list[str] = []
    at = 0
    for found in pattern.finditer(masked(text)):
        groups = (text[slice(*found.span(group + 1))] for group in range(pattern.groups))
        pieces, at = [*pieces, text[at : found.start()], by(*groups)], found.end()
    return "".join(pieces) + text[at:]


def _term_end(mask: str, start: int, ends: str | tuple[str, ...] = (" + ", " - ", ")", ",")) -> int:
    depth = 0
    for at in range(start, len(mask)):
        if not depth and mask.startswith(ends, at):
            return at
        depth += (mask[at] == "(") - (mask[at] == ")")
    return len(mask)


def _without_noise(text: str, rows: pl.DataFrame | None) -> tuple[str, int]:
    """A small coefficient may have a large factor. Without rows, only a condition's size is known."""
    mask, dropped = masked(text), 0
    sizes = {found.start(): abs(float(found[1])) for found in _BOUNDED.finditer(mask)}
    exact = None
    for start, end in sorted(_small_parts(mask), reverse=True):
        # A part inside this one may have gone, so the end of a term is found anew.
        shorter = text[:start] + text[end:] if end else _without_term(text, start)
        if rows is None:
            is_noise = sizes.get(start, np.inf) < _NOTHING * max(sizes.values(), default=0)
        else:
            exact = _values(text, rows) if exact is None else exact
            is_noise = np.allclose(_values(shorter, rows), exact, rtol=_NOTHING, atol=0, equal_nan=True)
        if is_noise:
            text, dropped = shorter, dropped + 1
    return text, dropped


def _small_parts(mask: str) -> Iterator[tuple[int, int]]:
    yield from ((found.start(), 0) for found in _SMALL_TERM.finditer(mask))
    yield from (found.span() for found in _SMALL_POWER.finditer(mask))


def _without_term(text: str, start: int) -> str:
    before, after = text[:start], text[_term_end(masked(text), start) :]
    if before.endswith((" + ", " - ")):
        return before[:-3] + after
    return before + {" + ": after[3:], " - ": f"-{after[3:]}"}.get(after[:3], f"0{after}")


def _values(text: str, rows: pl.DataFrame) -> np.ndarray:
    return evaluate(text, rows).cast(pl.Float64).to_numpy()
