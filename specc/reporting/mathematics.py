"""An equation's LaTeX, broken into lines, as a picture for the page and as a display for a paper."""

import io
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from matplotlib.figure import Figure
from matplotlib.text import Annotation

from specc.reporting.figures import style

LINE = 58
"""About as many letters as fit across the text of a paper."""
PAGE = 24
"""As many lines as fit on its page."""
FONT = "STIXGeneral"

_SUMS, _PRODUCTS = (" + ", " - "), (r" \cdot ", r"\,")
_TOKEN = re.compile(r" (?:[+-]|\\cdot) |\\[a-zA-Z]+|\\.|.", re.DOTALL)
_UNSEEN = re.compile(r"\\(?:left|right|math[a-z]+|text[a-z]*|operatorname|[,;!])|[{} ]")
_SPACES = {" + ": 1, " - ": 1, "=": 1, r"\times": 1.2, r"\,": 0.3, r"\left": 0.3}
_FRACTION = re.compile(r"\\d?frac")


def lines_of(latex: str) -> list[str]:
    r"""Lines that can each be set alone. A bracket that a break leaves open gets an unseen partner.

    >>> lines_of(r"\exp\left(" + "a" * 40 + " + " + "b" * 40 + r"\right)")[1].replace("b", "")
    '\\left.{} + \\right)'
    """
    tokens = _TOKEN.findall(latex)
    # A break is a place in `tokens`, with the number of brackets that are open there.
    breaks, braces, brackets = [], 0, 0
    for at, token in enumerate(tokens):
        braces += (token == "{") - (token == "}")
        brackets += (token == r"\left") - (token == r"\right")
        if not braces and token in _SUMS + _PRODUCTS:
            breaks.append((at, brackets))

    def cuts(start: int, end: int) -> list[tuple[int, int]]:
        """Where a part that is too long may break: between its terms, and only then inside them."""
        inside = [(at, depth) for at, depth in breaks if start < at < end]
        if not inside or _width(tokens[start:end]) <= LINE:
            return []
        levels = [(depth, tokens[at] in _PRODUCTS) for at, depth in inside]
        outer = min(levels)
        found = [one for one, level in zip(inside, levels, strict=True) if level == outer]
        ends = [start, *(at for at, _ in found), end]
        return sorted(found + [cut for part in pairwise(ends) for cut in cuts(*part)])

    kept = [(0, 0)]
    for (at, depth), (until, _) in pairwise([*cuts(0, len(tokens)), (len(tokens), 0)]):
        if _width(tokens[kept[-1][0] : until]) > LINE:
            kept.append((at, depth))
            # Factors on two lines need a sign between them.
            tokens[at] = r" \cdot " if tokens[at] in _PRODUCTS else tokens[at]
    return [
        r"\left." * opened + "{}" * bool(start) + "".join(tokens[start:end]) + r"\right." * unclosed
        for (start, opened), (end, unclosed) in pairwise([*kept, (len(tokens), 0)])
    ]


def _width(tokens: Sequence[str]) -> float:
    """In letters, roughly. A fraction is as wide as the wider of its two parts, and a script is small."""
    width, at = 0.0, 0
    while at < len(tokens):
        if _FRACTION.fullmatch(tokens[at]):
            middle = _group_end(tokens, at + 1)
            end = _group_end(tokens, middle)
            width, at = width + max(_width(tokens[at + 1 : middle]), _width(tokens[middle:end])), end
        elif tokens[at] in ("^", "_"):
            end = _group_end(tokens, at + 1)
            width, at = width + 0.7 * _width(tokens[at + 1 : end]), end
        else:
            seen = not _UNSEEN.fullmatch(tokens[at])
            width, at = width + seen + _SPACES.get(tokens[at], 0), at + 1
    return width


def _group_end(tokens: Sequence[str], start: int) -> int:
    depth = 0
    for at in range(start, len(tokens)):
        if not (depth := depth + (tokens[at] == "{") - (tokens[at] == "}")):
            return at + 1
    return len(tokens)


def as_svg(lines: Sequence[str]) -> bytes | None:
    """None if Matplotlib cannot set them. Letters are outlines, so the reader needs no font."""
    text = "\n".join("$" + r"\qquad " * bool(at) + f"{line}$" for at, line in enumerate(lines))
    # Mathtext sets `\frac` small, as LaTeX does within a sentence.
    text = re.sub(r"\\.(?:rac)?", lambda found: r"\dfrac" if found[0] == r"\frac" else found[0], text)
    settings = {"svg.fonttype": "path", "svg.hashsalt": text, "mathtext.fontset": "stix", "font.family": FONT}
    with style.styled(**settings):
        figure = Figure()
        # Each line hangs from the one above, since a fixed spacing would cut off a tall fraction.
        above: Any = figure.transFigure
        for line in text.split("\n"):
            above = figure.add_artist(
                Annotation(line, (0, 0), (0, -6), above, "offset points", va="top", size=14, parse_math=True)
            )
        try:
            metadata = dict.fromkeys(style.NO_METADATA["svg"])
            figure.savefig(
                file := io.BytesIO(), format="svg", bbox_inches="tight", pad_inches=0.06, metadata=metadata
            )
        except (ValueError, RecursionError):
            return None
    return file.getvalue()


def as_display(lines: Sequence[str]) -> str:
    """A numbered equation that needs no package. One that is longer than a page comes in parts."""
    if len(lines) == 1:
        return f"\\begin{{equation}}\n{lines[0]}\n\\end{{equation}}\n"
    rows = [r"\displaystyle" + r"\qquad" * bool(at) + f" {line}" for at, line in enumerate(lines)]
    parts = ["\\\\[1ex]\n".join(rows[at : at + PAGE]) for at in range(0, len(rows), PAGE)]
    *first, last = (f"\\begin{{array}}{{l}}\n{part}\n\\end{{array}}" for part in parts)
    return "".join(f"\\[\n{part}\n\\]\n\n" for part in first) + as_display([last])
