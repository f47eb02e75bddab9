"""Dates as people write them. The order of day and month is never guessed."""

from typing import Literal

import polars as pl

DateOrder = Literal["dmy", "mdy", "ymd"]

_MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR = r"(?:\d{4}|\d\d)"
DATE = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?"
    rf"(?<day>\d{{4}}[-/.]\s?\d{{1,2}}[-/.]\s?\d{{1,2}}|\d{{1,2}}[-/.]\s?\d{{1,2}}[-/.]\s?{_YEAR}"
    rf"|{_DAY}[-/.\s]*(?:{_MONTHS})[-/.,\s]*{_YEAR}|(?:{_MONTHS})[-/.\s]+{_DAY}[-/.,\s]+{_YEAR})"
    r"\.?(?:,?[\sT](?<time>\d{1,2}:.*))?$"
)
_TIMES = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%p", "%I:%M%p", "%H:%M:%S%.f%#z")
# Each order's layouts, by the shape of the text that they apply to.
_CLEAR = {
    r"^\d{4}-": "%Y-%m-%d",
    r"^\d+-\pL+-\d{4}$": "%d-%b-%Y",
    r"^\d+-\pL+-\d\d$": "%d-%b-%y",
    r"^\pL+-\d+-\d{4}$": "%b-%d-%Y",
    r"^\pL+-\d+-\d\d$": "%b-%d-%y",
}
_LONG, _SHORT = r"^\d\d?-\d+-\d{4}$", r"^\d\d?-\d+-\d\d$"
_ORDERS: dict[DateOrder, dict[str, str]] = {
    "dmy": {_LONG: "%d-%m-%Y", _SHORT: "%d-%m-%y"},
    "mdy": {_LONG: "%m-%d-%Y", _SHORT: "%m-%d-%y"},
    "ymd": {_SHORT: "%y-%m-%d"},
}


def readings(text: pl.Series, order: DateOrder | None) -> dict[DateOrder, pl.Series]:
    """The cells as dates, or moments if any has a time, under each order. A misfit is null."""
    distinct = text.unique().drop_nulls()
    parts = distinct.str.extract_groups(DATE).struct.unnest()
    days = parts["day"].str.to_lowercase().str.replace(r"(\d)(st|nd|rd|th)", "${1}")
    days = days.str.replace(r"(\pL{3})\pL*", "-${1}-").str.replace_all(r"[-/.,\s]+", "-").str.strip_chars("-")
    found = {}
    for name in [order] if order else _ORDERS:
        dates = _days(days, _CLEAR | _ORDERS[name])
        if parts["time"].count():
            dates = _moments(dates, parts["time"])
        found[name] = text.replace_strict(distinct, dates, default=None, return_dtype=dates.dtype)
    return found


def _days(days: pl.Series, layouts: dict[str, str]) -> pl.Series:
    attempts = (
        pl.when(days.str.contains(shape)).then(days.str.to_date(layout, strict=False))
        for shape, layout in layouts.items()
    )
    return pl.select(pl.coalesce(attempts)).to_series()


def _moments(dates: pl.Series, times: pl.Series) -> pl.Series:
    # A workbook gives a moment at midnight as a bare date.
    text = dates.cast(pl.String) + " " + times.fill_null("00:00").str.replace_all(r"\s", "")
    attempts = (
        text.str.to_datetime(f"%Y-%m-%d {layout}", time_unit="us", strict=False).dt.replace_time_zone(None)
        for layout in _TIMES
    )
    return pl.select(pl.coalesce(attempts)).to_series()
