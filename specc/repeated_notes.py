"""Saying a note once when several targets, models or columns have it. The table `notes` keeps each apart."""

import re
from collections.abc import Callable, Iterable, Sequence

from specc.notes import Note
from specc.prose import quoted

MOST_NAMED = 12
_PLAIN_WORD = re.compile(r"(?!Gaussian|Python|Shapley|Sobol)[A-Z][a-z]*,? ")
_OF_MODELS = ("fit_warning", "failed_trial", "search_edge")
"""Notes of these kinds are worded so that a list of models can stand in place of one."""


def for_target(targets: str | Sequence[str], message: str, subject: str = "") -> str:
    """The message goes on in lower case, unless it starts with a name.

    >>> for_target("y", "The fit failed."), for_target("y", "Lab: It is rare.", subject="Lab")
    ('For the target `y`: the fit failed.', 'For the target `y`: Lab: It is rare.')
    """
    names = [targets] if isinstance(targets, str) else targets
    if _PLAIN_WORD.match(message) and not message.startswith(f"{subject}: "):
        message = message[0].lower() + message[1:]
    return f"For the target{'s' * (len(names) > 1)} {quoted(names)}: {message}"


def for_targets(scoped: Iterable[tuple[str | None, Note]]) -> list[Note]:
    """Notes, each with its target or None for the whole study, as one list in which they name their targets.

    >>> note = Note("rare", "a", "It is rare.")
    >>> for_targets([("y", note), ("z", note)])[0].message
    'For the targets `y` and `z`: it is rare.'
    """
    owners: dict[Note, dict[str, None]] = {}
    for target, note in scoped:
        owners.setdefault(note, {}).update({} if target is None else {target: None})
    by_owners: dict[tuple[str, ...], list[Note]] = {}
    for note, targets in owners.items():
        by_owners.setdefault(tuple(targets), []).append(note)
    return [
        note._replace(message=for_target(own, note.message, note.subject)) if own else note
        for own, notes in by_owners.items()
        for note in together(notes)
    ]


def together(notes: Iterable[Note]) -> list[Note]:
    """Notes that differ only in the model, column or analysis that they name become one.

    >>> [note.message for note in together(Note("gap", name, f"`{name}` has a gap.") for name in "abc")]
    ['`a` has a gap. The same holds for `b` and `c`.']
    """
    by_subject = _joined(notes, lambda note: note.subject, lambda note: note.kind)
    # An analysis gives its notes its own name as their kind.
    return _joined(by_subject, lambda note: note.kind, lambda note: note.subject)


def _joined(notes: Iterable[Note], name: Callable[[Note], str], shared: Callable[[Note], str]) -> list[Note]:
    alike: dict[tuple[str, ...], list[Note]] = {}
    for note in dict.fromkeys(notes):
        # A question's notes are shown under it, and are found by how they start.
        parts = (
            [note.message] if note.message.startswith("Designs `") else note.message.split(f"`{name(note)}`")
        )
        alike.setdefault((shared(note), *parts), []).append(note)
    joined = []
    for (_, *parts), (first, *others) in alike.items():
        message = first.message
        if others and len(parts) > 1 and first.kind in _OF_MODELS:
            message = _named(map(name, [first, *others])).join(parts)
        elif others and len(parts) > 1:
            message += f" The same holds for {_named(map(name, others))}."
        # Equal words that name nothing may be of different subjects, which `show` puts before them.
        joined += [first._replace(message=message), *(others if len(parts) == 1 else ())]
    return joined


def _named(names: Iterable[str]) -> str:
    names = list(names)
    return quoted(names) if len(names) <= MOST_NAMED else f"{quoted(names, MOST_NAMED)} (see `notes`)"
