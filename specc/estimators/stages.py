"""The stages of a search: ways to list candidate settings."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterSampler


@dataclass(frozen=True)
class Grid:
    """Every combination, with the last key changing fastest."""

    space: Mapping[str, Sequence[Any]]

    def candidates(self, seed: int) -> list[dict[str, Any]]:
        return [
            dict(zip(self.space, values, strict=True)) for values in itertools.product(*self.space.values())
        ]


@dataclass(frozen=True)
class RandomDraws:
    """The candidates that `RandomizedSearchCV` draws from lists and SciPy distributions with this seed."""

    space: Mapping[str, Any]
    draws: int = 10

    def candidates(self, seed: int) -> list[dict[str, Any]]:
        size = math.prod(
            math.inf if hasattr(values, "rvs") else len(values) for values in self.space.values()
        )
        drawn = ParameterSampler(dict(self.space), int(min(self.draws, size)), random_state=seed)
        return [{key: _plain(candidate[key]) for key in self.space} for candidate in drawn]


Stage = Grid | RandomDraws


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
