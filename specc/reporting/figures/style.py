"""Sizes, colours and fonts, the panels and kinds of chart that figures share, and a figure as a file."""

import io
import logging
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from string import ascii_lowercase
from typing import Any

import numpy as np
import polars as pl
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from specc.reporting.figures.layout import CELL, lay_out
from specc.reporting.figures.options import COLUMN, DEFAULTS, FONT, PAGE, Options
from specc.reporting.figures.svg import compact, outlined_mathematics
from specc.reporting.labels import keeping_mathematics, length, set_mathematics

INCH = 25.4

# From Okabe and Ito's palette. Markers and dashes repeat what colour says, for print in grey.
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#666666"
COLOURS = (BLUE, ORANGE, "#000000", GREEN, "#cc79a7", "#56b4e9", RED, GREY)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DASHES = ("-", "--", ":", "-.", (0, (6, 1)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 3)), (0, (5, 4)))
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.6, "linestyle": "--", "zorder": 1}
MOST_VECTOR_POINTS = 1000

EAST_ASIAN_FONTS = (
    "Noto Sans CJK KR",
    "Noto Sans CJK JP",
    "Malgun Gothic",
    "Microsoft YaHei",
    "Apple SD Gothic Neo",
    "Arial Unicode MS",
    "NanumGothic",
)
SETTINGS: dict[str, Any] = {
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "font.size": 7,
    "axes.titlesize": 7,
    "figure.labelsize": 7,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 7),
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.minor.size": 1,
    "ytick.minor.size": 1,
    "xtick.minor.width": 0.4,
    "ytick.minor.width": 0.4,
    "svg.fonttype": "none",
}

NO_METADATA = {
    "svg": ("Date", "Creator", "Format", "Type"),
    "pdf": ("CreationDate", "Creator", "Producer"),
    "png": ("Software",),
}

MOST_ROWS = 30
MOST_PANELS = 12
MOST_NUMBERED_CELLS = 420

_OPTIONS: ContextVar[Options] = ContextVar("options")
"""Those of the figure that is being drawn."""

# Matplotlib's own fonts for mathematics have odd dates, on which each PDF that embeds them would remark.
logging.getLogger("fontTools.ttLib.tables._h_e_a_d").addFilter(lambda one: "timestamp" not in str(one.msg))


def styled(font: str = FONT, **settings: Any) -> AbstractContextManager[None]:
    """Matplotlib's defaults and ours, whatever the user has set, until the block ends."""
    return style.context(["default", SETTINGS | _font_settings(font) | settings])


def _font_settings(font: str) -> dict[str, Any]:
    installed = set(fontManager.get_font_names())
    others = [name for name in (FONT, *EAST_ASIAN_FONTS) if name in installed and name != font]
    settings: dict[str, Any] = {"font.family": [font, *others, "sans-serif"]}
    if font != FONT:
        # Mathematics takes its letters from the font, and from STIX the signs that the font lacks.
        faces: dict[str, dict[str, Any]] = {name: {} for name in ("rm", "sf", "tt", "cal")}
        faces |= {"it": {"style": "italic"}, "bf": {"weight": "bold"}}
        faces["bfit"] = faces["it"] | faces["bf"]
        for name, face in faces.items():
            settings[f"mathtext.{name}"] = FontProperties(family=[font], **face).get_fontconfig_pattern()
        settings |= {"mathtext.fontset": "custom", "mathtext.fallback": "stix"}
    return settings


def drawn(plot: Callable[[], Figure], options: Options) -> Figure:
    token = _OPTIONS.set(options)
    try:
        with styled(options.font):
            return lay_out(set_mathematics(plot(), options.least_text))
    finally:
        _OPTIONS.reset(token)


def as_file(figure: Figure, format: str, salt: str, font: str) -> bytes:
    """The same figure always gives the same bytes. The ids in an SVG are made from `salt`."""
    # Journals ask for TrueType (42), which cannot hold the outlines of OpenType or most East Asian fonts.
    font_type = 3 if format == "pdf" and not _is_truetype(figure, font) else 42
    with styled(font, **{"svg.hashsalt": salt, "pdf.fonttype": font_type}), warnings.catch_warnings():
        if format == "svg":
            # Its text stays text, for the reader's own fonts to show.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
        metadata = dict.fromkeys(NO_METADATA[format])
        with outlined_mathematics(figure) if format == "svg" else nullcontext():
            figure.savefig(file := io.BytesIO(), format=format, dpi=300, metadata=metadata)
    return compact(file.getvalue()) if format == "svg" else file.getvalue()


def _is_truetype(figure: Figure, font: str) -> bool:
    letters = {ord(letter) for text in figure.findobj(Text) for letter in text.get_text() if letter != "\n"}
    own, usual = (findfont(FontProperties(family=[name])) for name in (font, FONT))
    known = get_font(own).get_charmap().keys() | get_font(usual).get_charmap().keys()
    return letters <= known and not own.lower().endswith(".otf")


def width_for(preferred: float) -> float:
    """The width of the figure that is being drawn: the user's, or else the one that suits it."""
    return _OPTIONS.get(DEFAULTS).width or preferred


def _sheet(width: float, height: float) -> Figure:
    return Figure(figsize=(width / INCH, height / INCH), dpi=144, layout="constrained")


def single(width: float, height: float) -> tuple[Figure, Axes]:
    figure = _sheet(width_for(width), height)
    return figure, figure.add_subplot()


def panels(
    titles: Sequence[str],
    x: str = "",
    y: str = "",
    height: float = 50,
    same_y: bool = False,
    square: bool = False,
    stacked: bool = False,
) -> tuple[Figure, list[Axes]]:
    """One titled and lettered panel each, with the axes' names given once.

    Up to three stand abreast on a page, and up to two in a column, unless they are `stacked`.
    `square` ones need no `height`.
    """
    count = len(titles)
    width = width_for(COLUMN if count == 1 else PAGE)
    if width == COLUMN:
        across = 1 if count <= 3 else 2
        height = height if count == 1 else min(height, 50 if across == 1 else 38)
    else:
        across = 1 if stacked else 2 if count == 4 else min(count, 3)
        height *= 1.4 if count == 1 else 1
    if square:
        height = min(width / across - 4, 100 if count == 1 else 76, 210 / math.ceil(count / across))
    figure = _sheet(width, height * math.ceil(count / across) + (5 if square else 10))
    all_axes: list[Axes] = []
    for at, title in enumerate(titles):
        shared = all_axes[0] if same_y and at else None
        axes = figure.add_subplot(math.ceil(count / across), across, at + 1, sharey=shared)
        axes.set_title(fitted(title, 60))
        if count > 1:
            axes.set_title(f"({_letter(at)}) ", loc="left", ha="right", x=-0.02, fontweight="bold")
        if square and across == 1 and width == PAGE:
            axes.set_box_aspect(1)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if at + across >= count:
            axes.set_xlabel(fitted(x, 60))
        if at % across == 0:
            axes.set_ylabel(fitted(y, 60))
        all_axes.append(axes)
    return figure, all_axes


def panel_width(axes: Axes) -> float:
    """In millimetres, about what is left for it beside its ticks and names."""
    grid = axes.get_gridspec()
    return axes.figure.bbox.width / axes.figure.dpi * INCH / (grid.ncols if grid else 1) - 13


def _letter(at: int) -> str:
    return ascii_lowercase[at % 26] * (1 + at // 26)


def legend(figure: Figure, first: Sequence[str] = ()) -> None:
    """Above the panels, for the lines that have a name: the `first`, then the others in the order drawn."""
    drawn: list[Any] = [one for axes in figure.axes for one in axes.get_legend_handles_labels()[0]]
    # Panels repeat a series, which has one name and one colour throughout.
    entries = {(one.get_label().removeprefix(" "), one.get_color()): one for one in drawn}
    keys = sorted(entries, key=lambda key: key[0] not in first)
    labels = [fitted(name, 44) for name, _ in keys]
    longest = max(len(line) for label in labels for line in label.splitlines() or [""])
    across = max(1, int(figure.get_figwidth() * INCH / (9 + 1.4 * longest)))
    across = math.ceil(len(labels) / math.ceil(len(labels) / across))
    figure.set_figheight(figure.get_figheight() + math.ceil(len(labels) / across) * 4 / INCH)
    figure.legend([entries[key] for key in keys], labels, loc="outside upper center", ncols=across)


def named(name: str) -> dict[str, Any]:
    """The setting of `plot` that puts a line in the legend."""
    # Without the space, Matplotlib would leave out a name that starts with `_`.
    return {"label": f" {name}"}


def line(at: int, name: str) -> dict[str, Any]:
    """The settings of `plot` for the series at this place."""
    return named(name) | {"color": COLOURS[at], "linestyle": DASHES[at]}


def marks(at: int, name: str, joined: bool = False) -> dict[str, Any]:
    """As `line`, with markers, of which every second series has hollow ones."""
    markers = {"marker": MARKERS[at], "markerfacecolor": "none" if at % 2 else COLOURS[at]}
    return line(at, name) | markers | ({} if joined else {"linestyle": "none"})


def cloud(count: int) -> dict[str, Any]:
    """The settings of `scatter` for this many points."""
    many = count > MOST_VECTOR_POINTS
    return {"s": 4 if many else 9, "alpha": 0.4 if many else 0.65, "linewidths": 0, "rasterized": many}


@keeping_mathematics
def fitted(text: str, width: int = 30, most: int = 2) -> str:
    """Up to `most` lines of about `width` Latin letters; longer text is cut with an ellipsis."""
    if any(ord(letter) >= 0x2E80 for letter in text):
        width = width * 3 // 5
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    if len(text) <= width:
        return text
    # A variant's name has no spaces, and reads best when broken at its bracket or a comma.
    lines = textwrap.wrap(text.replace("[", "\0 [").replace(",", ",\0 "), width + 4)
    lines = [part.replace("\0 ", "").replace("\0", "") for part in lines]
    return "\n".join(
        lines if len(lines) <= most else [*lines[: most - 1], lines[most - 1][: width - 1] + "…"]
    )


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}"


def rows_of(labels: Sequence[str], name: str, pitch: float = 4) -> tuple[Figure, Axes]:
    """A chart with a row for each label, from the top down, and `name` under it."""
    width = width_for(PAGE if max(map(length, labels)) > 26 else COLUMN)
    texts = [fitted(label, 56) if width == PAGE else fitted(label, 28, most=4) for label in labels]
    pitch = max(pitch, 3.5 + 3 * max(text.count("\n") for text in texts))
    figure, axes = single(width, 15 + pitch * max(len(labels), 3))
    axes.set_yticks(range(len(labels)), texts)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.set_xlabel(fitted(name, 60))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
    axes.grid(axis="x")
    return figure, axes


def bars(frame: pl.DataFrame, name: str) -> Figure:
    """A bar for each of the first rows. The columns are its label, its value and perhaps its spread.

    Each bar ends in its value, or in a whisker if there is a spread.
    """
    labels, values, *spread = frame.head(MOST_ROWS)
    figure, axes = rows_of(labels.to_list(), name)
    whiskers = spread[0].fill_null(0).to_numpy() if spread and spread[0].count() else None
    drawn = axes.barh(
        range(len(labels)), values.fill_null(0), 0.65, xerr=whiskers, color=BLUE, error_kw={"linewidth": 0.8}
    )
    if whiskers is None:
        texts = ["undefined" if value is None else number(value) for value in values]
        axes.bar_label(drawn, texts, padding=2, bbox={"color": "white", "pad": 0})
        axes.margins(x=0.25)
    axes.axvline(0, color="black", linewidth=0.6)
    return figure


def heat_map(
    axes: Axes,
    shades: np.ndarray,
    across: Sequence[str],
    down: Sequence[str],
    texts: Sequence[Sequence[str]],
    **colours: Any,
) -> QuadMesh:
    """Its cells hold the `texts`, if there is room for them."""
    rows, columns = shades.shape
    mesh = axes.pcolormesh(np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5, shades, **colours)
    axes.set_xticks(range(columns), [fitted(label, 22) for label in across])
    axes.set_yticks(range(rows), [fitted(label, 22) for label in down])
    axes.set_ylim(rows - 0.5, -0.5)
    axes.spines[:].set_visible(False)
    cells = np.argwhere(np.isfinite(shades))
    if len(cells) <= MOST_NUMBERED_CELLS:
        lightness = mesh.to_rgba(shades)[..., :3] @ [0.3, 0.59, 0.11]
        for row, column in cells:
            ink = "black" if lightness[row, column] > 0.5 else "white"
            look: dict[str, Any] = {"ha": "center", "va": "center", "color": ink, "size": 6}
            axes.text(column, row, texts[row][column], label=CELL, in_layout=False, **look)
    return mesh


def spans_decades(values: np.ndarray) -> bool:
    """Whether they are positive and span over two orders of magnitude."""
    values = values[np.isfinite(values)]
    return bool(len(values) and values.min() > 0 and values.max() > 100 * values.min())


def log_scale(axes: Axes, which: str) -> None:
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        axis = axes.xaxis if name == "x" else axes.yaxis
        axis.set_major_locator(LogLocator(numticks=6))
        axis.set_major_formatter(StrMethodFormatter("{x:.7g}"))
        axis.set_minor_formatter(NullFormatter())


def log_if_wide(axes: Axes, values: np.ndarray) -> None:
    if spans_decades(values):
        log_scale(axes, "y")
