"""Worker processes. Imports nothing heavy, so that workers can start while the parent still loads."""

import gc
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Self, TypeVar

from loky import cpu_count
from loky.backend import get_context

from specc.errors import RunError
from specc.lazy import imported

T = TypeVar("T")
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "POLARS_MAX_THREADS",
)


class Pool:
    """One single-threaded process per worker; a pool of one works in this process."""

    def __init__(self, workers: int | None = None, preload: Sequence[str] = ()) -> None:
        self.workers = workers or cpu_count()
        self._executor = None
        if self.workers > 1:
            # Unlike spawn, loky's start method does not import the user's script again; unlike fork, it
            # is safe after threads have run.
            self._line, self._lifeline = Pipe(duplex=False)
            self._executor = ProcessPoolExecutor(
                self.workers, get_context("loky"), _start_worker, (self._line, tuple(preload))
            )
            for _ in range(self.workers):
                self._executor.submit(int)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        if self._executor is None:
            return function(*arguments)
        try:
            return self._executor.submit(function, *arguments).result()
        except BrokenExecutor as error:
            raise RunError(
                "A worker process died, perhaps for lack of memory. Finished fits are cached: "
                "run again, with fewer --workers if it happens again."
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor is not None:
            self._lifeline.close()
            self._executor.shutdown()
            self._line.close()


def _start_worker(line: Connection, preload: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(line,), daemon=True).start()
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    gc.disable()
    for path in preload:
        with suppress(ImportError):  # The parent reports it, with the place in the spec.
            imported(path)
    gc.freeze()
    gc.enable()


def _exit_with_parent(line: Connection) -> None:
    """The parent never writes to the line, which closes when it is done or dead."""
    with suppress(EOFError, OSError):
        line.recv()
    os._exit(0)
