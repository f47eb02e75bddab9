"""The ways in which specc stops: errors and Ctrl-C, and the hint that goes with a misspelt name."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from typing import Any

from specc.prose import quoted

OWNS_PROCESS: ContextVar[bool] = ContextVar("owns_process", default=False)
"""True in a command or a generated script, which Ctrl-C may end by force. False in a user's own program."""
THREADS: set[threading.Thread] = set()
"""The threads that specc has started, which may still be at work when a run has ended early."""


class UserError(Exception):
    """A bad spec, file or call. The message names the place and the cause."""


class RunError(Exception):
    """A sound study that could not be finished, such as one in which a model fails to fit."""


class SettingError(UserError):
    """A setting that the data cannot serve. `key` is its place in a spec, for callers that have one."""

    def __init__(self, key: tuple[str | int, ...], message: str) -> None:
        super().__init__(message)
        self.key = key


@contextmanager
def blaming_setting(*key: str | int, prefix: str = "") -> Iterator[None]:
    """Raise any UserError from within as a fault of this setting, unless it names one already."""
    try:
        yield
    except SettingError:
        raise
    except UserError as error:
        raise SettingError(key, f"{prefix}{error}") from error


class UnusableRows(ValueError):
    """Rows that a model cannot take. `rows` marks them, and `reason` is true of each."""

    def __init__(self, message: str, rows: Any = None, reason: str = "") -> None:
        super().__init__(message)
        self.rows, self.reason = rows, reason


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those that led to it."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them when none is near."""
    names = list(known)
    folded = {other.casefold(): other for other in reversed(names)}
    if near := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean `{folded[near[0]]}`?"
    if not names:
        return "There are none."
    return f"Choose from {quoted(names, 20)}."
