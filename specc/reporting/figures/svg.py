"""Smaller SVG files, since a page holds most figures twice: for a screen and for a phone."""

import re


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
