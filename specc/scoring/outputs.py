"""What a model says about some rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Outputs:
    predicted: np.ndarray

    def take(self, index: np.ndarray) -> "Outputs":
        return Outputs(self.predicted[index])

    @staticmethod
    def pooled(parts: Sequence["Outputs"]) -> "Outputs":
        return Outputs(np.concatenate([part.predicted for part in parts]))
