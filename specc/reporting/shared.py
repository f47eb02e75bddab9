"""Saying once what a study's targets have in common."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

from specc.prose import listed, quoted

T = TypeVar("T", bound=Hashable)


def merged(by_target: Mapping[str, Iterable[T]]) -> list[tuple[list[str], T]]:
    """Each item once, with the targets that have it, or with none if all do. The items keep their order.

    >>> merged({"a": "xyz", "b": "xwz"})
    [([], 'x'), (['a'], 'y'), (['b'], 'w'), ([], 'z')]
    """
    items = {target: list(dict.fromkeys(own)) for target, own in by_target.items()}
    owners: dict[T, list[str]] = {}
    for target, own in items.items():
        for item in own:
            owners.setdefault(item, []).append(target)
    places: dict[T, tuple[int, bool, int]] = {}
    for own in items.values():
        passed = since = 0
        for item in own:
            common = len(owners[item]) == len(items)
            places.setdefault(item, (passed, common, since))
            passed, since = (passed + 1, 0) if common else (passed, since + 1)
    return [
        ([] if places[item][1] else owners[item], item) for item in sorted(places, key=places.__getitem__)
    ]


def said_once(by_target: Mapping[str, Iterable[str]]) -> list[str]:
    """Sentences, of which those that hold for only some targets name them."""
    return [
        f"For {listed(targets)}, {text[0].lower()}{text[1:]}" if targets else text
        for targets, text in merged(by_target)
    ]


def in_sentences(first: str, later: str, items: Iterable[str], words: int = 24) -> Iterator[str]:
    """A list of any length, in the sentence `first` and then in as many of `later` as keep each short.

    >>> list(in_sentences("We had {}.", "Also {}.", "abc", words=2))
    ['We had a and b.', 'Also c.']
    """
    parts: list[list[str]] = []
    for item in items:
        if not parts or len(" ".join([*parts[-1], item]).split()) > words:
            parts.append([])
        parts[-1].append(item)
    return ((later if at else first).replace("{}", listed(part)) for at, part in enumerate(parts))


def labelled(by_target: Mapping[str, Iterable[str]]) -> list[str]:
    """As `said_once`, for texts that may start with a user's own words."""
    return [f"{quoted(targets)}: {text}" if targets else text for targets, text in merged(by_target)]
