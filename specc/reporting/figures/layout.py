"""The last step of every figure: its text is measured, and what collides is wrapped, turned or thinned."""

import re
from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

CELL = "cell"
"""The label of a number in a heat map."""
MOST_PASSES = 3


def lay_out(figure: Figure) -> Figure:
    """Fixes the layout too, so that every format has the same one and none works it out again."""
    renderer, engine = FigureCanvasAgg(figure).get_renderer(), ConstrainedLayoutEngine()
    engine.execute(figure)
    for _ in range(MOST_PASSES):
        changes = [fit(axes, renderer) for axes in figure.axes for fit in (_fit_ticks, _fit_names)]
        if not any(changes):
            break
        engine.execute(figure)
    for axes in figure.axes:
        _fit_cells(axes, renderer)
    figure.set_layout_engine(None)
    return figure


def _fit_ticks(axes: Axes, renderer: RendererBase) -> bool:
    """Names along the x axis are turned, and of numbers every second one goes."""
    low, high = sorted(axes.get_xlim())
    labels = [
        one for one in axes.get_xticklabels() if one.get_text() and low <= one.get_position()[0] <= high
    ]
    if len(labels) < 2 or (turn := labels[0].get_rotation()) == 90:
        return False
    boxes = sorted((one.get_window_extent(renderer) for one in labels), key=lambda box: box.x1)
    letter = labels[0].get_fontproperties().get_size_in_points() * axes.figure.dpi / 72
    are_names = isinstance(axes.xaxis.get_major_locator(), FixedLocator)
    if turn:
        lines = 1 + max(one.get_text().count("\n") for one in labels)
        if all(right.x1 - left.x1 > 1.5 * lines * letter for left, right in pairwise(boxes)):
            return False
    elif all(right.x0 - left.x1 > (0.35 if are_names else 0.8) * letter for left, right in pairwise(boxes)):
        return False
    if are_names:
        for one in axes.get_xticklabels():
            one.set(rotation=90 if turn else 45, ha="right", va="center" if turn else "top")
            one.set_rotation_mode("anchor")
    else:
        axes.set_xticks([one.get_position()[0] for one in labels[::2]])
    return True


def _fit_names(axes: Axes, renderer: RendererBase) -> bool:
    """A title or an axis's name may reach a little past its panel, but not past the figure's edge."""
    box, sheet, slack = axes.bbox, axes.figure.bbox, 12 * axes.figure.dpi / 72
    x, y = (box.x0 + box.x1) / 2, (box.y0 + box.y1) / 2
    across = min(box.width + slack * (3 if len(axes.figure.axes) > 1 else 20), 2 * (sheet.x1 - x))
    down = min(box.height + 3 * slack, 2 * (sheet.y1 - y))
    changes = [
        _wrap(axes.title, min(box.width + slack / 2, across), renderer),
        _wrap(axes.xaxis.label, across, renderer),
        _wrap(axes.yaxis.label, down, renderer),
    ]
    return any(changes)


def _wrap(artist: Text, room: float, renderer: RendererBase) -> bool:
    def fits(text: str) -> bool:
        artist.set_text(text)
        box = artist.get_window_extent(renderer)
        return (box.height if artist.get_rotation() else box.width) <= room

    if not (text := artist.get_text()) or fits(text):
        return False
    # A variant's name was broken where it has no space, and mathematics is never broken.
    whole = re.sub(r"\n(?=\[)|(?<=,)\n(?=\S+=)", "", text).replace("\n", " ")
    formula = r"\\.|\$(?:\\.|[^$\\])*\$|" if artist.get_parse_math() else ""
    lines = [""]
    for word in re.findall(rf"\[?(?:{formula}[^ ,\[])*(?:,(?=\d)\d+)*,? *", whole):
        if lines[-1] and word and not fits((lines[-1] + word).rstrip()):
            lines.append("")
        lines[-1] += word
    artist.set_text("\n".join(line.rstrip() for line in lines))
    return artist.get_text() != text


def _fit_cells(axes: Axes, renderer: RendererBase) -> None:
    """A heat map has all its numbers or, if its cells are too small for them, only its shades."""
    if numbers := [one for one in axes.texts if one.get_label() == CELL]:
        box = max(numbers, key=lambda one: len(one.get_text())).get_window_extent(renderer)
        width, height = abs(axes.transData.transform((1, 1)) - axes.transData.transform((0, 0)))
        if box.width > width or box.height > height:
            for one in numbers:
                one.remove()
