"""What one fit asks of the machine, for the kinds whose cost grows much faster than the table."""

from collections.abc import Callable
from dataclasses import dataclass

MOST_HOURS = 4
MOST_GIGABYTES = 64


@dataclass(frozen=True)
class Demand:
    """Rough figures from rows and columns, for one core."""

    seconds: Callable[[int, int], float]
    bytes: Callable[[int, int], float]
    instead: str


GAUSSIAN_PROCESS = Demand(
    lambda rows, columns: 2e-9 * rows**3 + 1.5e-6 * rows**2 * columns,
    lambda rows, columns: 8 * rows**2 * (4 * columns + 10),
    "`auto`, `xgboost` or `mlp`",
)
SVM = Demand(
    lambda rows, columns: rows**2 * (3e-8 + 1e-9 * columns), lambda rows, columns: 0, "`xgboost` or `ridge`"
)
BAYESIAN_NET = Demand(
    lambda rows, columns: 5e-9 * max(rows, 5 * columns) * min(rows, 5 * columns) ** 2,
    lambda rows, columns: 16 * rows * 5 * columns,
    "`mlp`",
)
VAEGAN = Demand(lambda rows, columns: 0.06 * rows, lambda rows, columns: 0, "`extra_trees` with a `basis`")
