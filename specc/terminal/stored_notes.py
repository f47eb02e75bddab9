"""A stored run's notes, each said once."""

from specc.notes import Note
from specc.repeated_notes import for_targets
from specc.warehouse.queries import query_run
from specc.warehouse.runs import StoredRun

NOTES = "SELECT target, kind, subject, message FROM notes"


def stored_notes(run: StoredRun, subjects: bool = True) -> list[Note]:
    """With `subjects`, a note that does not name what it is about starts with that."""
    several, scoped = run.by_target()[0].only_target is not None, []
    for target, kind, subject, message in query_run(run, NOTES).rows:
        if subjects and subject and f"`{subject}`" not in message:
            message = f"{subject}: {message}"
        scoped.append((target if several else None, Note(kind, subject, message)))
    return for_targets(scoped)
