"""What goes to standard error: notes, progress, and errors with their exit statuses."""

import atexit
import errno
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from specc.errors import OWNS_PROCESS, THREADS, RunError, UserError, causes
from specc.notes import Note

# `tempfile`, `shutil.copytree` and Polars give no number with these errors.
_NO_ROOM = ("No usable temporary directory", os.strerror(errno.ENOSPC))


def exit_status(main: Callable[[], object]) -> int:
    """Runs `main`. 0 means done, 1 that a run failed, and 2 a bad spec, file or call."""
    _set_up_streams()
    try:
        main()
        sys.stdout.flush()
        status = 0
    except BaseException as error:
        if not (ending := _ending(error)):
            raise
        status, message = ending
        print(message, file=sys.stderr)
    if status and OWNS_PROCESS.get() and any(thread.is_alive() for thread in THREADS.copy()):
        # On a usual exit, a thread that is inside a compiled library can hang or abort the process.
        # A command need not wait for such threads, as a user's program does.
        THREADS.clear()
        atexit._run_exitfuncs()
        with suppress(OSError):
            sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    return status


def _ending(error: BaseException) -> tuple[int, str] | None:
    """The exit status and the message, or None for an error that is left to Python."""
    if isinstance(error, SystemExit):
        return None if error.code else (1, "A model's code called sys.exit(), so the command did not finish.")
    # Compiled libraries turn a Ctrl-C during an import or a query into an error of their own.
    if any(isinstance(cause, KeyboardInterrupt) for cause in causes(error)):
        return 130, "Stopped. Finished fits stay cached."
    if isinstance(error, UserError | RunError):
        return 2 if isinstance(error, UserError) else 1, str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        _drop_unwritten_output()
        place = error.filename2 or error.filename or "A file"
        advice = "Make room and try again; TMPDIR moves temporary files. Finished fits stay cached."
        return 1, f"{place} cannot be written: {error.strerror}. {advice}"
    if isinstance(error, OSError) and any(sign in str(error) for sign in _NO_ROOM):
        return 1, "Temporary files cannot be written. Make room, or set TMPDIR to another folder."
    return None


def _drop_unwritten_output() -> None:
    """Python would try to write it again as it ends, and print a second error."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _set_up_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if not isinstance(stream, io.TextIOWrapper):
            continue
        if isinstance(raw := stream.buffer, io.RawIOBase):
            # Unbuffered, a write to a full disk can be cut short with no error. A buffer raises one.
            stream = io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, line_buffering=True)
            setattr(sys, name, stream)
        # Windows gives a file or a pipe its legacy code page, which lacks most of the world's names.
        stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def print_notes(notes: Iterable[Note]) -> None:
    for note in notes:
        print(f"note: {note.message}", file=sys.stderr)


@contextmanager
def fit_progress(study: str) -> Iterator[Callable[[int, int], None]]:
    """A callback that takes the fits done and the fits needed. The latter grows as searches finish."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), "fits")
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not (console.is_terminal or console.is_jupyter),
    ) as progress:
        task = progress.add_task(study, total=None)
        yield lambda done, needed: progress.update(task, completed=done, total=needed)
