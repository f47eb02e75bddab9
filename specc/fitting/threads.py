"""The threads in which searches and combiners wait for fits, and the limits on the libraries' own threads."""

import atexit
import contextvars
import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from specc.errors import THREADS

T = TypeVar("T")
R = TypeVar("R")
_WAKE_SECONDS = 0.2
_EXIT_SECONDS = 10.0
"""How long a program's exit waits for a thread that is inside a compiled library, unless Ctrl-C ended it."""
ONE_CORE = {"LOKY_MAX_CPU_COUNT": "1"}
"""What joblib and LightGBM take for "all cores". They read it at each call."""
ONE_THREAD = ONE_CORE | dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "POLARS_MAX_THREADS",
    ),
    "1",
)


class InterruptibleFuture(Future[R]):
    """A future whose wait Ctrl-C can end.

    A wait with no time limit sleeps through it on Windows, and anywhere once Polars has set its own handler.
    """

    def result(self, timeout: float | None = None) -> R:
        if timeout is None and threading.current_thread() is threading.main_thread():
            while not self.done():
                wait([self], _WAKE_SECONDS)
        return super().result(timeout)


def start(work: Callable[[], R]) -> Future[R]:
    """Runs `work` in a thread that sees the caller's session, and that is stopped when the process exits."""
    future: Future[R] = InterruptibleFuture()
    # Finding the libraries is slow on Windows, and threads that start together would each do it.
    openmp = _openmp()

    def run() -> None:
        try:
            # OpenMP keeps its limit per thread.
            openmp.limit(limits=1)
            _limit_accelerate()
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    _load_pandas()
    thread = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True)
    thread.start()
    THREADS.difference_update([one for one in THREADS.copy() if not one.is_alive()])
    THREADS.add(thread)
    return future


@atexit.register
def _stop_threads() -> None:
    """Python kills a thread that comes back from a library during its exit, which can abort the process."""
    hurried = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    deadline = time.monotonic() + (2 * _WAKE_SECONDS if hurried else _EXIT_SECONDS)
    with suppress(KeyboardInterrupt):
        while (alive := [one for one in THREADS.copy() if one.is_alive()]) and time.monotonic() < deadline:
            # Most end by themselves, since their session has stopped.
            alive[0].join(_WAKE_SECONDS)
            for thread in alive if alive[0].is_alive() else ():
                if thread.ident and thread.is_alive():
                    interrupt(thread.ident)


def side_by_side(function: Callable[[T], R], items: Iterable[T], at_once: int = 64) -> list[R]:
    """Like `map`, with a thread for each item. After a failure no further item is begun."""
    slots = threading.Semaphore(at_once)
    failures: list[BaseException] = []
    futures = []

    def finished(future: Future[R]) -> None:
        if error := future.exception():
            failures.append(error)
        slots.release()

    for item in items:
        while not slots.acquire(timeout=_WAKE_SECONDS):
            pass
        if failures:
            break
        futures.append(start(lambda item=item: function(item)))  # type: ignore[misc]
        futures[-1].add_done_callback(finished)
    return [future.result() for future in futures]


def interrupt(thread: int) -> None:
    """Raises KeyboardInterrupt in a thread, as soon as that runs Python again."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _limit_accelerate() -> None:
    """threadpoolctl does not know Apple's BLAS. Since macOS 15 it takes a limit, for the calling thread."""
    if sys.platform == "darwin":
        with suppress(OSError, AttributeError):
            ctypes.CDLL("/System/Library/Frameworks/Accelerate.framework/Accelerate").BLASSetThreading(1)


@cache
def _load_pandas() -> None:
    """scikit-learn looks for pandas in `sys.modules`, and fails while another thread is importing it."""
    with suppress(ImportError):
        import_module("pandas")


def set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextmanager
def variables(values: Mapping[str, str]) -> Iterator[None]:
    """Sets environment variables for a while."""
    before = {name: os.environ.get(name) for name in values}
    set_variables(values)
    try:
        yield
    finally:
        set_variables(before)
