"""Which work rests on made-up outcomes while a run is rehearsed. In a real run, none does."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass
class Doubt:
    """Of one piece of work, and the threads that it starts."""

    given: bool = False
    """Its very arguments may come from made-up outcomes."""
    seen: bool = False
    """It has been handed a made-up outcome, or a result that rests on one."""
    widened: bool = False
    """It asks for as many fits as any outcome could lead to, and a real run may ask for fewer."""

    def __bool__(self) -> bool:
        return self.given or self.seen


_current: ContextVar[Doubt | None] = ContextVar("doubt", default=None)


def doubt() -> Doubt:
    current = _current.get()
    return Doubt() if current is None else current


def apart(work: Callable[[], T], derived: bool = False) -> tuple[T, bool]:
    """The result, and whether it is in doubt. The caller's doubt matters if the work is `derived` from it."""
    own = Doubt(given=bool(doubt()) if derived else doubt().given)
    token = _current.set(own)
    try:
        return work(), own.seen
    finally:
        _current.reset(token)


def adopted(result: tuple[T, bool]) -> T:
    """What `apart` gave. Whoever uses it shares its doubt."""
    value, seen = result
    if seen:
        doubt().seen = True
    return value
