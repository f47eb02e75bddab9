"""Worker processes. Imports nothing heavy, so that workers can start while the parent still loads."""

import gc
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, Protocol, Self, TypeVar

import cloudpickle
import loky
import loky.backend

from specc.errors import RunError

T = TypeVar("T")
ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "POLARS_MAX_THREADS",
    ),
    "1",
)
# Trees and networks free and ask for the same memory all the time. glibc need not hand it back in between.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}


class Workers(Protocol):
    """Where fits are done: a pool on this machine, or a cluster."""

    workers: int

    def call(self, function: Callable[..., T], *arguments: Any) -> T: ...


class Pool:
    """One single-threaded process per worker; a pool of one works in this process.

    `preload` names the modules that workers will need. `guarded` says that this program's main module can be
    imported again without running, which lets one process load them for all. Unless `eager`, workers start
    with the first fit.
    """

    def __init__(
        self,
        workers: int | None = None,
        preload: Sequence[str] = (),
        guarded: bool = False,
        eager: bool = True,
    ) -> None:
        self.workers = workers or loky.cpu_count()
        self._executor, self._used = None, eager
        if self.workers > 1:
            self._line, self._lifeline = multiprocessing.Pipe(duplex=False)
            self._executor = ProcessPoolExecutor(
                self.workers, _context(preload, guarded), _start_worker, (self._line, tuple(preload))
            )
            self._starting = threading.Thread(target=self._start, args=(self._executor, eager), daemon=True)
            self._starting.start()

    def _start(self, executor: ProcessPoolExecutor, eager: bool) -> None:
        # The first fit reports a failure.
        with suppress(BrokenExecutor, RuntimeError, OSError, EOFError), _interrupts_held():
            for _ in range(self.workers if eager else 0):
                executor.submit(int)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        if self._executor is None:
            return function(*arguments)
        self._used = True
        try:
            return self._executor.submit(_call_pickled, cloudpickle.dumps((function, arguments))).result()
        except (BrokenExecutor, EOFError, ConnectionError) as error:
            raise RunError(
                "A worker process died, perhaps for lack of memory. Finished fits are cached: "
                "run again, with fewer --workers if it happens again."
            ) from error

    def is_whole(self) -> bool:
        try:
            return not self._used or self.call(bool, 1)
        except RunError:
            return False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._executor is not None:
            self._lifeline.close()
            # Workers that are still loading libraries must not delay Ctrl-C. They end by themselves.
            self._starting.join(0.1 if failure is KeyboardInterrupt else None)
            if not self._starting.is_alive():
                self._executor.shutdown()
                self._line.close()


def _call_pickled(work: bytes) -> Any:
    """The work comes from cloudpickle, which can send a user's class by value."""
    function, arguments = pickle.loads(work)
    return function(*arguments)


def _context(preload: Sequence[str], guarded: bool) -> Any:
    """Never a fork of this process, which would hang once its threads have run."""
    if not guarded or "forkserver" not in multiprocessing.get_all_start_methods():
        # Unlike spawn, this does not import the user's script again.
        return loky.backend.get_context("loky")
    from multiprocessing import forkserver, resource_tracker

    forkserver.set_forkserver_preload(["specc.fitting.forkserver", __name__, *preload])
    resource_tracker.ensure_running()  # Starting it would let interrupts through again.
    with _variables(ONE_THREAD | _KEEP_MEMORY | {"SPECC_PARENT": str(os.getpid())}), _interrupts_held():
        forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A terminal sends Ctrl-C to every process. Those started in here are deaf to it from the outset."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _variables(values: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


def _start_worker(line: Connection, preload: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(line,), daemon=True).start()
    os.environ.update(ONE_THREAD)
    gc.disable()
    for module in preload:
        with suppress(ImportError):  # The parent reports it, with the place in the spec.
            import_module(module)
    gc.freeze()
    gc.enable()


def _exit_with_parent(line: Connection) -> None:
    """The parent never writes to the line, which closes when it is done or dead."""
    with suppress(EOFError, OSError):
        line.recv()
    os._exit(0)
