"""What the user asks of a report's figures: which models, how wide, and in which font."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from matplotlib.font_manager import findSystemFonts, fontManager

from specc.errors import UserError, suggestion
from specc.reporting.facts import Facts

COLUMN, PAGE = 85, 175
"""A journal's widths, in millimetres."""
PHONE_TEXT = 6
"""In points: what has 9 pixels when a column fills a phone's screen."""
WIDTHS = {"single": COLUMN, "double": PAGE}
FONT = "DejaVu Sans"


@dataclass(frozen=True)
class Options:
    models: frozenset[str] | None = None
    """None leaves the choice to each figure."""
    width: int | None = None
    """In millimetres. None gives each figure the width that suits it."""
    font: str = FONT
    least_text: float = 0
    """In points. A label is enlarged until its subscripts have this size."""


DEFAULTS = Options()


def checked_options(
    targets: Sequence[Facts], models: str | Sequence[str] | None, width: str | None, font: str | None
) -> Options:
    if width is not None and width not in WIDTHS:
        raise UserError(f"width: `{width}` is not a journal's width. {suggestion(str(width), WIDTHS)}")
    return Options(
        None if models is None else _models(targets, models),
        None if width is None else WIDTHS[width],
        FONT if font is None else _installed(font),
    )


def entry_names(facts: Facts) -> dict[str, str]:
    """For each model, the name of its entry in the spec, which differs from its own if it is a variant."""
    return {name: one.listed_as for name, one in facts.study.target.variants.items()} if facts.study else {}


def _models(targets: Sequence[Facts], asked: str | Sequence[str]) -> frozenset[str]:
    """The name of an entry with `vary` stands for all its variants."""
    known: dict[str, set[str]] = {}
    for facts in targets:
        entries = entry_names(facts)
        for model in facts.with_role("model", "combiner"):
            for name in (model, entries.get(model, model)):
                known.setdefault(name, set()).add(model)
    if not (names := _split(asked) if isinstance(asked, str) else list(asked)):
        raise UserError(f"models: name at least one. {suggestion('', known)}")
    for name in names:
        if name not in known:
            raise UserError(f"models: this run has no model `{name}` to draw. {suggestion(str(name), known)}")
    return frozenset(model for name in names for model in known[name])


def _split(text: str) -> list[str]:
    """At the commas outside brackets, since a variant's name has commas inside them.

    >>> _split("ridge, mlp[hidden=[4,2],seed=1]")
    ['ridge', 'mlp[hidden=[4,2],seed=1]']
    """
    names: list[str] = []
    for part in text.split(","):
        if names and names[-1].count("[") > names[-1].count("]"):
            names[-1] += f",{part}"
        else:
            names.append(part)
    return [name.strip() for name in names if name.strip()]


def _installed(font: str) -> str:
    """The font's name as it spells it itself."""
    for _ in range(2):
        names = sorted(fontManager.get_font_names())
        if found := [name for name in names if name.casefold() == font.strip().casefold()]:
            return found[0]
        _add_new_fonts()
    raise UserError(f"font: `{font}` is not installed. {suggestion(font, names)}")


@cache
def _add_new_fonts() -> None:
    """Matplotlib lists the fonts once, so it misses those that were installed since."""
    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        # It cannot read all of them, such as those that hold only bitmaps.
        with suppress(OSError, RuntimeError):
            fontManager.addfont(path)
