"""A model's whole domain: of its features, of the inputs behind them, and of the models that feed it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from specc.data.steps import Predicted
from specc.prediction.domain import Domain, Fault


@dataclass(frozen=True, eq=False)
class Upstream:
    """Another study's model, which predicts a column."""

    step: Predicted
    domain: "ModelDomain"
    as_read: Callable[[pl.DataFrame], pl.DataFrame]
    """Gives our rows the columns of that model."""

    def reason(self, theirs: str) -> str:
        return f"for `{self.step.name}` (`{self.step.model}` of `{self.step.study}`), {theirs}"


@dataclass(frozen=True, eq=False)
class ModelDomain:
    """Rows may give a derived column in place of what it comes from, which is then not tested."""

    features: Domain
    inputs: Domain
    """The ranges and categories of the raw columns that the model reads only through derived ones."""
    upstream: Sequence[Upstream]

    def faults(self, frame: pl.DataFrame) -> Iterator[Fault]:
        yield from self.inputs.faults(self._inputs_in(frame))
        yield from self.features.faults(frame)
        for one in self._feeding(frame):
            yield from ((one.reason(text), rows) for text, rows in one.domain.faults(one.as_read(frame)))

    def excess(self, frame: pl.DataFrame) -> np.ndarray:
        theirs = (one.domain.excess(one.as_read(frame)) for one in self._feeding(frame))
        return sum(theirs, self.features.excess(frame) + self.inputs.excess(self._inputs_in(frame)))

    @property
    def key(self) -> tuple[object, ...]:
        """Domains with the same key give the same faults."""
        own, inputs = self.features, self.inputs
        rules = [(one.ranges, one.categories, one.complete, one.closed) for one in (own, inputs)]
        steps = [one.step for one in self.upstream]
        return repr((rules, own.relations, steps)), own.radius, own.known.tobytes(), id(own.imputer)

    def _inputs_in(self, frame: pl.DataFrame) -> pl.DataFrame:
        lacking = {*self.inputs.ranges, *self.inputs.categories} - {*frame.columns}
        return frame.with_columns(pl.lit(None, pl.Float64).alias(name) for name in lacking)

    def _feeding(self, frame: pl.DataFrame) -> list[Upstream]:
        return [one for one in self.upstream if {*one.step.columns} <= {*frame.columns}]
