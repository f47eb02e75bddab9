"""Worker processes on this machine: starting them, keeping them between calls, and ending them.

This module imports nothing heavy, so that workers can start while the parent still loads its libraries.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import cloudpickle
import loky
from loky.backend.context import LokyContext
from loky.backend.process import LokyProcess

from specc.errors import OWNS_PROCESS, RunError
from specc.fitting import watchdog
from specc.fitting.faults import pickling
from specc.fitting.threads import ONE_THREAD, set_variables, variables
from specc.fitting.watchdog import KILL
from specc.provenance.local_modules import Sources, importable
from specc.provenance.stale_code import STUDY_CODE, watch_used_code

T = TypeVar("T")
FITTING_MODULES = ("specc.fitting.session", "specc.estimators.prepared")
"""What the workers of any study should preload."""
# Without this, a new Python would import from the current folder first, even if this one does not.
_SAFE_PATH = {"PYTHONSAFEPATH": "1"}
_launching = threading.Lock()
_IDLE_SECONDS = 300
# Trees and networks free and ask for the same memory all the time. glibc need not hand it back in between.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}


class Workers(Protocol):
    """Where fits are done: a pool on this machine, or a cluster."""

    workers: int

    def call(self, function: Callable[..., T], *arguments: Any) -> T: ...


class Pool:
    """One single-threaded process per worker; a pool of one works in this process.

    `preload` names the modules that workers will need. `guarded` says that this program's main module can be
    imported again without running. Workers are then forked from one server that has loaded those modules;
    otherwise, and on Windows, loky starts each anew. Unless `eager`, workers start with the first fit.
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
            self._processes: dict[int, Any] = {}
            self._lock, self._watch = threading.Lock(), ExitStack()
            self._watchdog: int | None = None
            with _launching:
                own = {name: os.environ.get(name) for name in ("PYTHONPATH", *_SAFE_PATH)}
                with variables(_SAFE_PATH):
                    start = (self._line, tuple(preload), _search_path(), own)
                    self._executor = ProcessPoolExecutor(
                        self.workers, _context(preload, guarded), _start_worker, start
                    )
            self._starting = threading.Thread(target=self._start, args=(self._executor, eager), daemon=True)
            self._starting.start()

    def _start(self, executor: ProcessPoolExecutor, eager: bool) -> None:
        # The first fit reports a failure.
        with suppress(BrokenExecutor, RuntimeError, OSError, EOFError), _interrupts_held():
            for _ in range(self.workers if eager else 0):
                self._submit(executor, int)

    def _submit(self, executor: ProcessPoolExecutor, *work: Any) -> Future[Any]:
        """Any call may start a worker, which the watchdog must hear of."""
        future = executor.submit(*work)
        if len(self._processes) < self.workers:
            with self._lock:
                for number, process in dict(executor._processes or {}).items():
                    if number not in self._processes and not self._lifeline.closed:
                        self._processes[number] = process
                        self._watchdog = self._watchdog or self._watch.enter_context(_watchdog_pipe())
                        os.write(self._watchdog, b"%d\n" % number)
        return future

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        if self._executor is None:
            return function(*arguments)
        self._used = True
        with pickling("A model"):
            work = cloudpickle.dumps((function, arguments))
        sources = code.sources if (code := STUDY_CODE.get()) else ()
        try:
            return self._submit(self._executor, call_pickled, work, sources).result()
        except (BrokenExecutor, EOFError, ConnectionError) as error:
            with self._lock:
                self._executor.shutdown()
                ending = _ending([process.exitcode for process in self._processes.values()])
            raise RunError(f"A worker process died{ending}. Finished fits are cached.") from error

    def is_alive(self) -> bool:
        try:
            return not self._used or self.call(bool, 1)
        except (RunError, RuntimeError):
            return False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._executor is not None:
            with self._lock:
                self._lifeline.close()
                # A worker that is busy in compiled code would never notice.
                for number, process in self._processes.items():
                    with suppress(OSError):
                        if not wait([process.sentinel], 0):
                            os.kill(number, KILL)
                self._watch.close()
            # Workers that are still loading libraries must not delay Ctrl-C. They end by themselves.
            self._starting.join(0.1 if failure is KeyboardInterrupt else None)
            if not self._starting.is_alive():
                # Each thread that waited for a killed worker shuts the executor down too, and two at once
                # would close the same pipe twice.
                with self._lock:
                    self._executor.shutdown()
                self._line.close()


def call_pickled(work: bytes, sources: Sources) -> Any:
    """Runs in a worker. cloudpickle sends a user's class itself, and `sources` hold what that imports."""
    with importable(sources):
        with pickling("A model"):
            function, arguments = pickle.loads(work)
        return function(*arguments)


def _ending(statuses: Sequence[int | None]) -> str:
    """What is known of a worker's death. Once one has died, the executor terminates the others."""
    terminated = (-signal.SIGTERM, 0x10000)  # The latter is Windows' status.
    known = [status for status in statuses if status is not None and status not in terminated]
    if not known:
        return ": it was terminated, or could not start"
    if known[0] == -KILL:
        return ": it was killed, perhaps for lack of memory. Try fewer --workers"
    if known[0] < 0:
        return f" of signal {-known[0]} ({signal.strsignal(-known[0])}), likely in compiled code"
    return f" with exit status {known[0]}. Any message of its own is above"


def _search_path() -> list[str]:
    """`sys.path` for workers. The current folder comes last, so that its files cannot hide a library."""
    first = multiprocessing.process.ORIGINAL_DIR or ""  # type: ignore[attr-defined]
    path = [str(folder) or first for folder in sys.path]
    return [*path, str(Path.cwd())] if "" in sys.path else path


def _context(preload: Sequence[str], guarded: bool) -> Any:
    """How workers are started. Never by forking this process, which would hang once its threads have run."""
    if sys.platform != "win32":
        from multiprocessing import forkserver, resource_tracker

        resource_tracker.ensure_running()  # Starting it later would let interrupts through again.
        if guarded:
            forkserver.set_forkserver_preload(["specc.fitting.forkserver", __name__, *preload])
            own = {"SPECC_PARENT": str(os.getpid()), "PYTHONPATH": os.pathsep.join(_search_path())}
            # The server's socket lies in TMPDIR, which may be full or have too long a name.
            with suppress(OSError), variables(ONE_THREAD | _KEEP_MEMORY | own), _interrupts_held():
                forkserver.ensure_running()
                return multiprocessing.get_context("forkserver")
    # Unlike spawn, this does not import the user's script again.
    context = LokyContext()
    context.Process = partial(LokyProcess, env=ONE_THREAD | _SAFE_PATH)
    return context


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A terminal sends Ctrl-C to every process. Those started in here ignore it from the outset."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(
    line: Connection, preload: Sequence[str], path: list[str], own: Mapping[str, str | None]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(line,), daemon=True).start()
    set_variables({**own, **ONE_THREAD})
    # Standard output is for the parent's results, whatever a model's compiled code prints.
    with suppress(OSError):
        os.dup2(2, 1)
    # A worker that starts late would otherwise keep the folder of whichever study was open then.
    sys.path[:] = path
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


@dataclass(frozen=True)
class _IdlePool:
    pool: Pool
    setting: tuple[object, ...]
    code_is_unchanged: Callable[[], bool]
    """After an edit, the workers would still run the code that they have imported."""
    timer: threading.Timer


_idle: list[_IdlePool] = []
_idle_lock = threading.Lock()


@contextmanager
def warm_pool(workers: int | None, preload: Sequence[str] = (), eager: bool = True) -> Iterator[Pool]:
    """A pool that waits a while for the next call, so that a notebook's workers load the libraries once."""
    if (workers or loky.cpu_count()) == 1:
        # It has no process to keep.
        yield Pool(1)
        return
    setting = (workers, Path.cwd(), *sys.path)
    last = _take_idle()
    if last and last.setting == setting and last.code_is_unchanged() and last.pool.is_alive():
        pool = last.pool
    else:
        _close(last)
        pool = Pool(workers, preload, eager=eager)
    with ExitStack() as on_failure:
        yield on_failure.enter_context(pool)
        on_failure.pop_all()
    timer = threading.Timer(_IDLE_SECONDS, lambda: _close(_take_idle()))
    timer.daemon = True
    _close(_take_idle())
    _idle.append(_IdlePool(pool, setting, watch_used_code(), timer))
    timer.start()


def _take_idle() -> _IdlePool | None:
    with _idle_lock:
        last = _idle.pop() if _idle else None
    if last:
        last.timer.cancel()
    return last


def _close(last: _IdlePool | None) -> None:
    if last:
        last.pool.__exit__(None)


@contextmanager
def _watchdog_pipe(*arguments: str) -> Iterator[int]:
    """Starts a watchdog process, gives the pipe to it, and ends it afterwards."""
    # On Windows, the Python of a virtual environment is only a launcher.
    command = [getattr(sys, "_base_executable", sys.executable), "-I", "-S", watchdog.__file__, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdin
        try:
            yield process.stdin.fileno()
        finally:
            process.kill()


@contextmanager
def interrupt_enforced() -> Iterator[None]:
    """Ctrl-C ends a command even if a model keeps Python from running. A notebook is never ended."""
    with ExitStack() as stack:
        if OWNS_PROCESS.get() and threading.current_thread() is threading.main_thread():
            pipe = stack.enter_context(_watchdog_pipe(str(os.getpid())))
            if sys.platform != "win32":
                os.set_blocking(pipe, False)
                stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(pipe))
        yield
