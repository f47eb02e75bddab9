"""One figure of a report, with the query behind it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from matplotlib.figure import Figure

Section = Literal["data", "fit", "tuning", "explanation"]


@dataclass(frozen=True)
class Exhibit:
    name: str
    """Unique in a report, and safe as a file's name."""
    section: Section
    title: str
    caption: str
    """Plain text: what is shown, and how to read it."""
    sql: str
    """Gives the figure's data in `specc sql`, as it stands."""
    draw: Callable[[], Figure]
