"""Lists as messages about a table write them."""

from collections.abc import Sequence


def first_few(items: Sequence[str], most: int = 5) -> str:
    """
    >>> first_few(["a", "b", "c"], 2)
    'a, b, ...'
    """
    return ", ".join(items[:most]) + (", ..." if len(items) > most else "")
