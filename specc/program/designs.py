"""A question that is put to a study's models, as generated code states it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from specc.data.source import Source

Setting = float | str | bool
"""A value of an input. Text is spelled as the study's rows have it."""
Goal = Literal["minimize", "maximize"] | float
"""A number is one to come near."""


@dataclass(frozen=True)
class Between:
    """Any number from `low` to `high`, both included."""

    low: float
    high: float


@dataclass(frozen=True)
class Whole:
    """Any whole number from `low` to `high`, both included."""

    low: int
    high: int


@dataclass(frozen=True)
class Values:
    """One of these categories or stock sizes."""

    values: Sequence[Setting]


@dataclass(frozen=True)
class Total:
    """Inputs, varied or fixed, that add up to `amount`."""

    of: Sequence[str]
    amount: float


@dataclass(frozen=True, kw_only=True)
class Design:
    """The inputs that may change, the conditions that must hold, and what is wanted."""

    vary: Mapping[str, Between | Whole | Values | None] = field(default_factory=dict)
    """With None, a category takes its values in the study's rows, a column of whole numbers takes the whole
    numbers in its range, and any other column takes its range."""
    fixed: Mapping[str, Setting] = field(default_factory=dict)
    totals: Sequence[Total] = ()
    candidates: Source | None = None
    """A file of designs to choose among, in place of `vary`. Its path starts at the study's `base`."""
    where: Mapping[str, str] = field(default_factory=dict)
    """Named expressions, in the language of filters. A target's name stands for its prediction."""
    goals: Mapping[str, Goal]
    suggest: int | None = None
    """The number of designs to test next, in place of the best ones."""
    model: str | Mapping[str, str] | None = None
    """One for all targets, or one for each. A target that has none takes its best by validation."""
    extrapolate: bool = False
    seed: int = 0

    def model_for(self, target: str) -> str | None:
        return self.model.get(target) if isinstance(self.model, Mapping) else self.model
