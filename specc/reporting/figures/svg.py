"""SVG files that need none of Matplotlib's fonts, and are small, since a page holds most figures twice."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.text import Text

from specc.reporting.labels import smallest_letter


@contextmanager
def outlined_mathematics(figure: Figure) -> Iterator[None]:
    """As text, it would name fonts that readers lack, and in whose encoding a prime is the digit 0."""
    texts = {one for one in figure.findobj(Text) if one.get_parse_math() and "$" in one.get_text()}
    for one in texts:
        vars(one)["draw"] = partial(_outline, one)
    try:
        yield
    finally:
        for one in texts:
            del vars(one)["draw"]


def _outline(artist: Text, renderer: Any) -> None:
    if artist.get_visible():
        # Outlines have no size of their own, and the page reads it to keep them legible.
        renderer.writer.start("g", style=f"font-size: {smallest_letter(artist):.4g}px")
        with rc_context({"svg.fonttype": "path"}):
            type(artist).draw(artist, renderer)
        renderer.writer.end("g")


def compact(svg: bytes) -> bytes:
    """The same picture without what Matplotlib repeats for every point, which is most of the file."""
    # Ids must differ between figures. Those of groups do not, and nothing refers to them, so they go.
    svg = re.sub(rb'<g id="[^"]*"', b"<g", svg)
    svg = re.sub(rb">\n +<", b">\n<", svg)
    svg = re.sub(rb"<use [^>]*>", lambda point: re.sub(rb'( [xy]="-?\d+\.\d\d)\d+', rb"\1", point[0]), svg)
    # Neighbours share one clipping group, and one style, all of whose properties are inherited.
    svg = re.sub(
        rb'(<g clip-path="[^"]*">\n)(<use [^>]*>\n)</g>\n(?:\1<use [^>]*>\n</g>\n)+', _clipped_once, svg
    )
    return re.sub(
        rb'<use [^>]*( style="fill: #\w+; fill-opacity: [\d.]+")/>\n(?:<use [^>]*\1/>\n)+', _styled_once, svg
    )


def _clipped_once(run: re.Match[bytes]) -> bytes:
    return run[0].replace(b"</g>\n" + run[1], b"")


def _styled_once(run: re.Match[bytes]) -> bytes:
    return b"<g" + run[1] + b">\n" + run[0].replace(run[1], b"") + b"</g>\n"
