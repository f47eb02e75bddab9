"""Numbers and lists as a report writes them."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

DIGITS = 4


def rounded(value: Any) -> Any:
    """A float to four significant digits, or to a whole number if it has more. All else is left alone."""
    if not isinstance(value, float):
        return value
    whole = value == 0 or 10**DIGITS <= abs(value) < 10 ** (3 * DIGITS)
    return Decimal(format(value, ".0f" if whole else f".{DIGITS - 1}e"))


def listed(items: Iterable[object]) -> str:
    """
    >>> listed("abc")
    'a, b and c'
    """
    words = list(map(str, items))
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span(numbers: Iterable[int]) -> str:
    """One number if all are equal, else their ends."""
    ordered = sorted(set(numbers))
    return f"{ordered[0]:,}" + (f" to {ordered[-1]:,}" if len(ordered) > 1 else "")
