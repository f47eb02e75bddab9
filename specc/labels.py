"""What a column, a class or a model is called where people read it.

Only a label's `$...$` is mathematics, and a name's is text. Sentences mix the two, so a label's mathematics
travels between two marks that Unicode keeps free for such use, until the text is set.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from specc.notation import Notation, as_text, notation

OPEN, CLOSE = "\ufdd0", "\ufdd1"
MARKED = re.compile(f"{OPEN}([^{OPEN}{CLOSE}]*){CLOSE}")
_UNIT = re.compile(r"(.*\S)\s+(?:\((.*)\)|\[(.*)\])")


@cache
def marked(label: str) -> str:
    r"""A label as the spec writes it, made ready for a sentence. `\$` is a dollar. Raises ValueError."""
    parts = re.split(r"(?<!\\)\$", label)
    if len(parts) % 2 == 0:
        raise ValueError(r"A `$` opens mathematics that is never closed. For a dollar, write `\$`.")
    for source in parts[1::2]:
        try:
            notation(source)
        except ValueError as error:
            raise ValueError(f"The mathematics `${source}$` cannot be set. {error}") from None
    return "".join(OPEN + one + CLOSE if at % 2 else one.replace(r"\$", "$") for at, one in enumerate(parts))


def label_in(name: str, labels: Mapping[str, str]) -> str:
    try:
        return marked(labels[name]) if name in labels else name
    except ValueError:
        # Edited code may hold a label that no check has seen.
        return labels[name]


def pieces(text: str) -> Iterator[str | Notation]:
    for at, part in enumerate(MARKED.split(text)):
        try:
            yield notation(part) if at % 2 else part
        except ValueError:
            # Data may hold the marks too.
            yield part


def written(text: str, words: Callable[[str], str], mathematics: Callable[[Notation], str]) -> str:
    return "".join(words(one) if isinstance(one, str) else mathematics(one) for one in pieces(text))


def plain(text: str) -> str:
    """For places that can set no mathematics.

    >>> plain(marked("$f_c$ (MPa)")), plain("a$b$")
    ('f_c (MPa)', 'a$b$')
    """
    return written(text, str, lambda one: as_text(one.markup))


def split_unit(label: str) -> tuple[str, str | None]:
    """Brackets that end a label hold its unit.

    >>> split_unit("Strength (MPa)"), split_unit("log(x)")
    (('Strength', 'MPa'), ('log(x)', None))
    """
    found = _UNIT.fullmatch(label)
    if not found or found[1].count(OPEN) != found[1].count(CLOSE):
        return label, None
    return found[1], found[2] or found[3]


def shows_unit(label: str, unit: str) -> bool:
    """Whether it ends in brackets, or in this unit after a comma, a slash or `in`."""
    ending = re.search(rf"(,|/| in) *{re.escape(unit)}$", plain(label))
    return bool(split_unit(label)[1] or ending)
