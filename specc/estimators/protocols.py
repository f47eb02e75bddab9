"""What an estimator may offer beyond scikit-learn's methods. Each protocol is optional.

Those that `fitting` asks for are in `fitting/fit.py`.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from specc.fitting.fit import History, follows

if TYPE_CHECKING:
    from specc.exporting.outputs import Outputs
    from specc.exporting.vector import Vector


@runtime_checkable
class HasDetails(Protocol):
    def details(self) -> dict[str, Any]:
        """What the fitted model has learned, for the column `models.details`."""


@runtime_checkable
class HasHistory(Protocol):
    def epoch_history(self) -> History:
        """How training went. Some libraries have a `history_` of another shape, hence this name."""


@runtime_checkable
class HasCost(Protocol):
    def seconds_per_cell(self) -> float:
        """A rough time of one fit, divided by its rows and columns."""


@runtime_checkable
class Generative(Protocol):
    def draws(self, X: Any, count: int) -> np.ndarray:
        """`count` random predictions for each row. The axes are draw, row and point."""


@runtime_checkable
class Exportable(Protocol):
    def export(self, x: "Vector") -> "Outputs":
        """What the fitted model's methods give for the traced inputs x. It may raise `NotExportable`."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """One network's rows, already encoded and normalized. The arrays are shared: do not write to them."""

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None = None
    held_X: np.ndarray | None = None
    held_y: np.ndarray | None = None
    """The held rows are scored after each epoch, for the history. Nothing that is learned depends on them."""
    in_units: Callable[[np.ndarray], np.ndarray] = np.asarray
    """Undoes the target's normalization on an array with a column per output."""
    stopping: np.ndarray | None = None
    """Marks the rows to stop early by, where they are chosen already."""


@runtime_checkable
class Batched(Protocol):
    def batch(self, rows: int, width: int) -> tuple[Hashable, int]:
        """What networks must agree on to share a batch, and the most that one batch should hold."""

    @staticmethod
    def fit_batch(networks: Sequence[Any], training_sets: Sequence[TrainingSet]) -> Sequence[Any]:
        """For each network a fitted copy, or the exception that says why it failed."""


def details_of(model: Any) -> dict[str, Any]:
    return model.details() if follows(model, HasDetails) else {}


def history_of(model: Any) -> History:
    return model.epoch_history() if follows(model, HasHistory) else {}


def cost_of(estimator: Any) -> float:
    """In seconds per cell. A library's estimator is judged by the number of its trees, if it has any."""
    if follows(estimator, HasCost):
        return estimator.seconds_per_cell()
    # XGBoost takes None for its default of 100, and histogram boosting counts its trees by another name.
    trees = getattr(estimator, "max_iter" if hasattr(estimator, "max_bins") else "n_estimators", 1) or 100
    return 2e-7 * (trees + 5)
