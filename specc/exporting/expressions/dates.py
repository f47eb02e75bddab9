"""DuckDB's functions of dates, on traced days since 1970."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from specc.exporting.columns import Numbers
from specc.exporting.operations import where
from specc.exporting.vector import Vector

_SECONDS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_OTHER_NAMES = {"dayofmonth": "day", "weekday": "dayofweek", "dow": "dayofweek", "doy": "dayofyear"}


def of_dates(name: str, unit: str | None, arguments: Sequence[Numbers]) -> Numbers | None:
    """None if there is no such traced function. `unit` is a first argument such as 'day'."""
    days, name = [argument.values for argument in arguments], name.replace("date_", "date")
    unit = unit and unit.lower().removesuffix("s")
    dates = [argument.dtype == pl.Date for argument in arguments]
    if name == "-" and all(dates):
        return Numbers(days[0] - days[1], pl.Int64())
    if name in ("+", "-") and any(dates) and any(argument.dtype.is_integer() for argument in arguments):
        return Numbers(days[0] + days[1] if name == "+" else days[0] - days[1], pl.Date())
    if not all(argument.dtype in (pl.Date, pl.Datetime) for argument in arguments):
        return None
    if name == "datediff" and unit in _SECONDS | _MONTHS:
        return Numbers(_count(days[1], unit) - _count(days[0], unit), pl.Int64())
    if name == "datesub" and unit in _SECONDS:
        seconds = _count(days[1], "second") - _count(days[0], "second")
        return Numbers(np.trunc(seconds / _SECONDS[unit]) + 0, pl.Int64())
    parts = _parts(days[0])
    if name == "datetrunc" and unit in ("year", "month", "day"):
        since = {"year": parts["dayofyear"] - 1, "month": parts["day"] - 1, "day": 0}[unit]
        return Numbers(np.floor(days[0]) - since, pl.Datetime())
    part = unit if name == "datepart" and unit else name
    if (part := _OTHER_NAMES.get(part, part)) in parts:
        return Numbers(parts[part], pl.Float64() if part == "epoch" else pl.Int64())
    return None


def _count(days: Vector, unit: str) -> Vector:
    """How many of these units have begun since some fixed moment."""
    if unit in _SECONDS:
        return np.floor(np.rint(days * 86_400) / _SECONDS[unit])
    parts = _parts(days)
    return np.floor((12 * parts["year"] + parts["month"] - 1) / _MONTHS[unit])


def _rest(x: Vector, divisor: int) -> Vector:
    return x - divisor * np.floor(x / divisor)


def _parts(moment: Vector) -> dict[str, Vector]:
    """The calendar repeats after 400 years. These are counted from March, so that a leap day ends a year."""
    days, floor = np.floor(moment), np.floor
    era, of_era = floor((days + 719_468) / 146_097), _rest(days + 719_468, 146_097)
    years = floor((of_era - floor(of_era / 1460) + floor(of_era / 36_524) - floor(of_era / 146_096)) / 365)
    of_year = of_era - (365 * years + floor(years / 4) - floor(years / 100))
    months = floor((5 * of_year + 2) / 153)
    month, early = _rest(months + 2, 12) + 1, months >= 10
    year = 400 * era + years + early
    leap = (_rest(year, 4) == 0) & ((_rest(year, 100) != 0) | (_rest(year, 400) == 0))
    return {
        "year": year,
        "decade": np.trunc(year / 10),
        "quarter": np.ceil(month / 3),
        "month": month,
        "day": of_year - floor((153 * months + 2) / 5) + 1,
        "dayofyear": where(early, of_year - 305, of_year + 60 + leap),
        "dayofweek": _rest(days + 4, 7),
        "isodow": _rest(days + 3, 7) + 1,
        "hour": _rest(_count(moment, "hour"), 24),
        "minute": _rest(_count(moment, "minute"), 60),
        "second": _rest(_count(moment, "second"), 60),
        "epoch": _count(moment, "second"),
    }
