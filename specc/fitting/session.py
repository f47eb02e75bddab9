"""`fit_many`, and the session that shares its fits through a cache and a pool."""

import heapq
import itertools
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import replace
from typing import NamedTuple, Self

import cloudpickle
from threadpoolctl import threadpool_limits

from specc.errors import OWNS_PROCESS, RunError
from specc.fitting.cache import FitCache, size_limit
from specc.fitting.faults import class_name, pickling
from specc.fitting.fit import Failure, Fit, FitResult, perform
from specc.fitting.jobs import Job, plan_jobs
from specc.fitting.pool import Pool, Workers, interrupt_enforced
from specc.fitting.threads import InterruptibleFuture, interrupt, start
from specc.provenance.environment import fits_folder
from specc.provenance.stale_code import STUDY_CODE, StudyCode

_current: ContextVar["Session | None"] = ContextVar("session", default=None)
_LEAST_SECONDS = 0.03
"""Jobs are sent to a worker together until they come to this estimated time."""

Stored = bytes | memoryview | Failure
"""A pickled `FitResult`, or the reason why there is none."""


class _Queued(NamedTuple):
    """Sorts the longest job first, and equal ones in their order of arrival."""

    minus_seconds: float
    arrival: int
    job: Job
    code: StudyCode | None


def fit_many(fits: Sequence[Fit]) -> list[FitResult | Failure]:
    """Each fit's result, in order. With no session open, the fits are done in this thread and not cached."""
    keys, jobs = plan_jobs(fits)
    if session := _current.get():
        results = session.results(jobs)
    else:
        results = {}
        for job in jobs:
            results.update(zip(job.fits, perform(list(job.fits.values())), strict=True))
    return [results[key] for key in keys]


def open_session(
    pool: Workers, fresh: bool = False, on_progress: Callable[[int, int], None] = lambda done, needed: None
) -> "Session":
    """A session on the user's cache."""
    return Session(pool, FitCache(fits_folder(), size_limit()), fresh, on_progress)


class Session:
    """While it is open, each distinct fit is done at most once, the longest first."""

    def __init__(
        self,
        pool: Workers,
        cache: FitCache,
        fresh: bool = False,
        on_progress: Callable[[int, int], None] = lambda done, needed: None,
    ) -> None:
        self._pool, self._cache, self._fresh, self._on_progress = pool, cache, fresh, on_progress
        self._changed = threading.Condition()
        self._claiming = threading.Lock()
        self._queue: list[_Queued] = []
        self._arrivals = itertools.count()
        self._pending: dict[str, Future[Stored]] = {}
        self._needed: set[str] = set()
        self._finished: set[str] = set()
        self._failed: dict[str, Failure] = {}
        self._stopped: BaseException | None = None
        self._in_process = isinstance(pool, Pool) and pool.workers == 1
        self._fitting: int | None = None
        """The thread that is busy with a fit in this process."""
        self.fits_cached = 0

    @property
    def fits(self) -> int:
        return len(self._needed)

    @property
    def keys(self) -> frozenset[str]:
        """Of all the fits that have been asked for."""
        return frozenset(self._needed)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.callback(_current.reset, _current.set(self))
            stack.enter_context(threadpool_limits(1))
            stack.enter_context(interrupt_enforced())
            self._opened = stack.pop_all()
        # Each worker has two feeding threads, so that its next job is waiting while its last is stored.
        for _ in range(2 * self._pool.workers if self._pool.workers > 1 else 1):
            start(self._feed)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.stop(RunError("The run was stopped."))
        with self._changed:
            # A fit may still be running in this process. A command exits without it; a notebook must stop it.
            if self._fitting and not OWNS_PROCESS.get():
                interrupt(self._fitting)
        self._opened.close()
        if failure is not KeyboardInterrupt:
            self._cache.trim(keep=self._needed)

    def stop(self, reason: BaseException) -> None:
        """Raises the reason in every thread that waits for a fit. The first reason given is the one kept."""
        with self._changed:
            self._stopped = self._stopped or reason
            for future in self._pending.values():
                future.set_exception(self._stopped)
            self._pending.clear()
            self._changed.notify_all()

    def require_running(self) -> None:
        if self._stopped:
            raise self._stopped

    def results(self, jobs: Sequence[Job]) -> dict[str, FitResult | Failure]:
        futures: dict[str, Future[Stored]] = {}
        queued, code = [], STUDY_CODE.get()
        for job in jobs:
            # Two callers that each claimed half of one batch would both do all of it.
            with self._claiming if job.whole else nullcontext():
                missing = [key for key in job.fits if self._claim(key, futures)]
            if missing:
                queued.append(
                    job if job.whole else replace(job, fits={key: job.fits[key] for key in missing})
                )
        with self._changed:
            for job in queued:
                heapq.heappush(self._queue, _Queued(-job.seconds, next(self._arrivals), job, code))
            self._changed.notify_all()
        stored = {key: future.result() for key, future in futures.items()}
        with pickling("A fitted model"):
            return {
                key: item if isinstance(item, Failure) else pickle.loads(item) for key, item in stored.items()
            }

    def _claim(self, key: str, futures: dict[str, Future[Stored]]) -> bool:
        """Finds the fit's future, and says whether the caller must queue the fit."""
        with self._changed:
            if self._stopped:
                raise self._stopped
            if key in self._pending:
                futures[key] = self._pending[key]
                return False
            futures[key] = self._pending[key] = InterruptibleFuture()
            first = key not in self._needed
            self._needed.add(key)
        # A fresh run trusts only the entries that it has written itself.
        found = self._failed.get(key) or (None if first and self._fresh else self._cache.get(key))
        if found is None:
            return True
        self._finish(key, found, cached=first)
        return False

    def _finish(self, key: str, stored: Stored, cached: bool = False) -> None:
        with self._changed:
            if isinstance(stored, Failure):
                self._failed[key] = stored
            self._finished.add(key)
            if cached:
                self.fits_cached += 1
            if future := self._pending.pop(key, None):
                future.set_result(stored)
        self._on_progress(len(self._finished), len(self._needed))

    def _feed(self) -> None:
        try:
            while jobs := self._next_jobs():
                work = [list(job.fits.values()) for job in jobs]
                results = self._do_here(work) if self._in_process else self._pool.call(_perform_all, work)
                # A worker may have imported an edited library, and the keys are those of the old one.
                if code := STUDY_CODE.get():
                    code.require_same_libraries()
                for key, stored in zip((key for job in jobs for key in job.fits), results, strict=True):
                    if not isinstance(stored, Failure):
                        self._cache.put(key, stored)
                    self._finish(key, stored)
        except MemoryError:
            self.stop(RunError("A fit ran out of memory. Finished fits are cached: try fewer --workers."))
        except BaseException as error:
            self.stop(error)

    def _do_here(self, work: Sequence[Sequence[Fit]]) -> list[bytes | Failure]:
        try:
            with self._changed:
                if self._stopped:
                    raise self._stopped
                self._fitting = threading.get_ident()
            return self._pool.call(_perform_all, work)
        finally:
            with self._changed:
                self._fitting = None

    def _next_jobs(self) -> list[Job]:
        """Waits for the longest job, or a few short ones of one study, and makes that study this thread's.

        There are none once the session has stopped.
        """
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._stopped)
            if self._stopped:
                return []
            jobs: list[Job] = []
            most = max(1, min(8, len(self._queue) // self._pool.workers))
            STUDY_CODE.set(code := self._queue[0].code)
            while self._queue and len(jobs) < most and self._queue[0].code is code:
                jobs.append(heapq.heappop(self._queue).job)
                if sum(job.seconds for job in jobs) >= _LEAST_SECONDS:
                    break
            return jobs


def _perform_all(work: Sequence[Sequence[Fit]]) -> list[bytes | Failure]:
    results: list[bytes | Failure] = []
    for fits in work:
        outcomes = perform(fits)
        with pickling(f"The fitted `{class_name(fits[0].estimator)}`"):
            results += [one if isinstance(one, Failure) else cloudpickle.dumps(one) for one in outcomes]
    return results


@contextmanager
def without_session() -> Iterator[None]:
    """Within this, `fit_many` does its fits in the caller's thread. It is for a fit that holds other fits."""
    token = _current.set(None)
    try:
        yield
    finally:
        _current.reset(token)
