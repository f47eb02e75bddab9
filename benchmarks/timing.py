"""Timing a whole process and all its children."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    """The peak of all its processes together, with shared pages counted once where the system tells."""
    output: str


def environment(**variables):
    return {
        name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"
    } | variables


def timed_specc(*arguments, **options):
    return timed(sys.executable, "-m", "specc", *arguments, **options)


def timed(*command, cwd=None, **variables):
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            [str(part) for part in command],
            cwd=cwd,
            env=environment(**variables),
            stdout=output,
            stderr=errors,
        )
        peak = 0
        # os.wait4 would be exact, but it knows nothing of processes that run side by side.
        while process.poll() is None:
            peak = max(peak, memory_of(process.pid))
            deadline = time.perf_counter() + min(2.0, 0.1 + (time.perf_counter() - started) / 10)
            while process.poll() is None and time.perf_counter() < deadline:
                time.sleep(0.005)
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{errors.read()}")
        return Timing(seconds, peak / 1e6, output.read())


def memory_of(pid):
    total = 0
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                memory = process.memory_full_info()
                total += getattr(memory, "pss", memory.rss)
    return total
