"""Prediction intervals from out-of-fold residuals."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Margin:
    """How far an interval reaches on either side: a distance or, on the log scale, the log of a factor."""

    reach: np.ndarray
    logarithmic: bool

    def around(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.logarithmic:
            return predicted - self.reach, predicted + self.reach
        positive = np.where(predicted > 0, predicted, np.nan)
        return positive / np.exp(self.reach), positive * np.exp(self.reach)


def margin(
    actual: np.ndarray, predicted: np.ndarray, groups: np.ndarray, level: float, logarithmic: bool
) -> Margin | None:
    """Each group weighs the same, and a new one counts as one more. None if they are too few for the level.

    Curves get a margin for each point.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    share = level * (len(sizes) + 1) / len(sizes)
    if share > 1 + 1e-12:
        return None
    actual = np.asarray(actual)
    logarithmic = logarithmic and bool((predicted > 0).all() and (actual > 0).all())
    residuals = np.abs(np.log(actual / predicted) if logarithmic else actual - predicted)
    # Rounding in the weights' sum must not push the quantile one residual further.
    reach = np.quantile(residuals, share - 1e-12, axis=0, weights=1 / sizes[group], method="inverted_cdf")
    return Margin(reach, logarithmic)
