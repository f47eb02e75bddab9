"""Text that may hold labels, as HTML, LaTeX, Markdown and Matplotlib set it."""

import html
import re
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

from specc.labels import MARKED, OPEN, pieces, plain, written
from specc.notation import Markup

_Fit = TypeVar("_Fit", bound=Callable[..., str])
_STAND_INS = "ᚠᚢᚦᚨᚱᚲᚷᚹᚺᚾᛁᛃᛇᛈᛉᛊᛏᛒᛖᛗᛚᛜᛞᛟ"
"""Letters that a label hardly has."""
_FORMULA = re.compile(r"\\.|(\$(?:\\.|[^$\\])*\$)")
_MOST_ENLARGED = 1.5
"""Enough for a subscript, and not for a subscript's own."""


def in_page(page: str) -> str:
    """A finished page, with its mathematics in italics and subscripts, which survive pasting into a paper."""

    def set_in(text: str, as_html: Callable[[str], str]) -> str:
        return MARKED.sub(lambda found: as_html(html.unescape(found[0])), text)

    def as_text(text: str) -> str:
        return html.escape(plain(text))

    def as_elements(text: str) -> str:
        return written(text, html.escape, lambda one: f'<span class="math">{_html(one.markup)}</span>')

    if OPEN not in page:
        return page
    page = MARKED.sub(lambda found: found[0].replace("<wbr>", ""), page)
    # An attribute and the title can hold only text.
    parts = re.split(r"(<title>[^<]*|<[^<>]*>)", page)
    return "".join(set_in(part, as_text if at % 2 else as_elements) for at, part in enumerate(parts))


def _html(markup: Markup) -> str:
    return "".join(
        html.escape(one) if isinstance(one, str) else f"<{one[0]}>{_html(one[1])}</{one[0]}>"
        for one in markup
    )


def length(text: str) -> int:
    """About how many letters wide it is set."""
    return len(plain(text))


def keeping_mathematics(fit: _Fit) -> _Fit:
    """For a function that wraps or cuts its first argument. It sees each formula as a word of its width."""

    @wraps(fit)
    def fitted(text: str, *arguments: Any, **keywords: Any) -> str:
        free = [letter for letter in _STAND_INS if letter not in text]
        hidden: dict[str, str] = {}

        def hide(found: re.Match[str]) -> str:
            if not free:
                return plain(found[0])
            hidden[letter := free.pop()] = found[0]
            return letter * min(length(found[0]), 10)

        text = fit(MARKED.sub(hide, text), *arguments, **keywords)
        for letter, formula in hidden.items():
            text = re.sub(f"{letter}+(\n{letter}+)*", formula.replace("\\", r"\\"), text)
        return text

    return cast(_Fit, fitted)


def smallest_letter(artist: Text) -> float:
    """In points. Scripts and the parts of a fraction are smaller than their text."""
    formulas = _FORMULA.findall(artist.get_text()) if artist.get_parse_math() else []
    size = artist.get_fontproperties().get_size_in_points()
    return size * min(map(_smallest_share, filter(None, formulas)), default=1)


@cache
def _smallest_share(formula: str) -> float:
    glyphs = MathTextParser("path").parse(formula, 72, FontProperties(size=100)).glyphs
    # Accents and roots are scaled to what they cover, so they say nothing of how legible it is.
    return min((size / 100 for _, size, code, *_ in glyphs if chr(code).isalnum()), default=1)


def set_mathematics(figure: Figure, least: float = 0) -> Figure:
    """Turns on mathtext for the texts that hold a label's mathematics, and for no other.

    A text grows until its smallest letter has `least` points. One that would grow too much is set plainly.
    """
    for axis in figure.findobj(Axis):
        # A tick's text is made anew from the formatter at each drawing.
        ticks = axis.get_major_ticks()
        texts = axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))
        if any(OPEN in text for text in texts):
            for tick, text in zip(ticks, texts, strict=False):
                _set(tick.label1, text, least)
                _set(tick.label2, text, least)
            axis.set_ticks(axis.get_majorticklocs(), [tick.label1.get_text() for tick in ticks])
    for one in figure.findobj(Text):
        if OPEN in one.get_text():
            _set(one, one.get_text(), least)
    return figure


def _set(artist: Text, text: str, least: float) -> None:
    artist.set_text(plain(text))
    if OPEN not in text:
        return
    # Mathtext takes all words from one font, where other text falls back from font to font.
    letters = {ord(letter) for one in pieces(text) if isinstance(one, str) for letter in one} - {ord("\n")}
    for family in artist.get_fontfamily():
        if letters <= get_font(findfont(FontProperties(family=[family]))).get_charmap().keys():
            source = written(text, _mathtext_words, lambda one: f"${one.latex}$")
            artist.set(text=source, parse_math=True, fontfamily=[family, *artist.get_fontfamily()])
            if (growth := least / smallest_letter(artist)) > _MOST_ENLARGED:
                artist.set(text=plain(text), parse_math=False)
            elif growth > 1:
                artist.set_fontsize(growth * artist.get_fontproperties().get_size_in_points())
            return


def _mathtext_words(text: str) -> str:
    # A last backslash would escape the dollar that follows it.
    return text.replace("$", r"\$") + " " * text.endswith("\\")
