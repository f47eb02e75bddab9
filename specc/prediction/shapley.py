"""Shapley values: how much each input adds to a prediction, against a background of training rows.

Values have an axis for rows, one for inputs, and one for outputs: a number, or each class's score.
"""

from collections.abc import Callable
from functools import cached_property
from math import comb
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from specc.columns import first_equal_row
from specc.prediction.shapley_structure import by_structure
from specc.program.raw_inputs import RawInputs

EXACT_INPUTS = 8
ORDERS = 4
"""With more inputs: the orders in which they enter each background row, each forwards and backwards."""
_BATCH_ROWS = 50_000
_BATCH_CELLS = 2_000_000
_ROUNDING = 1e-5
"""What 32-bit trees may lose of a sum, as a share of the range of the predictions."""


class Coalitions(NamedTuple):
    """For each background row, sets of inputs that come from the explained row instead."""

    members: np.ndarray
    """By background row, coalition and input. The first coalition is empty, and the last is whole."""
    before: np.ndarray
    after: np.ndarray
    """By background row, step and input: the coalitions before and after that input joins."""
    weights: np.ndarray
    """By step and input."""


def every_coalition(inputs: int, rows: int) -> Coalitions:
    numbers, bits = np.arange(2**inputs), 1 << np.arange(inputs)
    members = numbers[:, None] & bits > 0
    before = np.column_stack([numbers[~joined] for joined in members.T])
    by_size = np.array([1 / (inputs * comb(inputs - 1, size)) for size in range(inputs)])
    weights, after = by_size[members.sum(axis=1)[before]], before + bits
    members, before, after = (np.broadcast_to(one, (rows, *one.shape)) for one in (members, before, after))
    return Coalitions(members, before, after, weights)


def random_orders(inputs: int, rows: int, random: np.random.Generator) -> Coalitions:
    """Each background row has its own orders, so that their errors cancel within one explained row.

    An order and its reverse are together exact for a model whose inputs interact only in pairs.
    """
    places = random.permuted(np.tile(np.arange(inputs), (rows, ORDERS, 1)), axis=2)
    places = np.concatenate([places, inputs - 1 - places], axis=1)
    partial = (places[:, :, None] < np.arange(1, inputs)[:, None]).reshape(rows, -1, inputs)
    none = np.zeros((rows, 1, inputs), dtype=bool)
    members = np.concatenate([none, partial, ~none], axis=1)
    reached = places + np.arange(2 * ORDERS)[:, None] * (inputs - 1)
    before = np.where(places > 0, reached, 0)
    after = np.where(places < inputs - 1, reached + 1, -1)
    return Coalitions(members, before, after, np.full((2 * ORDERS, inputs), 1 / (2 * ORDERS)))


class Explainer:
    """A row's values, with `base`, sum to its prediction. They do not depend on the rows explained with it.

    `predict` takes rows of `inputs`, and gives a column of numbers, or one of scores for each class.
    """

    def __init__(
        self,
        fitted: Any,
        inputs: RawInputs,
        predict: Callable[[pl.DataFrame], np.ndarray],
        background: pl.DataFrame,
        random: np.random.Generator,
    ) -> None:
        self.inputs, self.predict, self.background = inputs, predict, background
        self._reference = predict(background).astype(np.float64)
        self.base = self._reference.mean(axis=0)
        self._by_structure = by_structure(fitted, inputs, background)
        count, rows = len(inputs.names), len(background)
        self._coalitions = (
            every_coalition(count, rows) if count <= EXACT_INPUTS else random_orders(count, rows, random)
        )

    @cached_property
    def batch(self) -> int:
        """How many rows are explained in one call of `predict`."""
        width = self.background.width + len(self.inputs.steps)
        return max(1, min(_BATCH_ROWS, _BATCH_CELLS // width) // self._coalitions.members[..., 0].size)

    def values(self, rows: pl.DataFrame, predicted: np.ndarray) -> np.ndarray:
        values = np.full((len(rows), len(self.inputs.names), len(self.base)), np.nan)
        if self._by_structure:
            values = self._checked(self._by_structure(rows), predicted)
        left = np.flatnonzero(np.isnan(values).any(axis=(1, 2)))
        for start in range(0, len(left), self.batch):
            at = left[start : start + self.batch]
            values[at] = self._by_predictions(rows[at], predicted[at])
        return values

    def _checked(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """NaN in the rows that do not sum to their prediction. In the others, what rounding lost is put back.

        A model may have a link. shap may send a row down the wrong branch, since its thresholds have 32 bits
        and it takes a split on categories for one on numbers.
        """
        lost, sizes = predicted - self.base - values.sum(axis=1), np.abs(values)
        sound = (np.abs(lost) <= _ROUNDING * np.ptp(self._reference)).all(axis=1)
        total = sizes.sum(axis=1, keepdims=True)
        values = values + lost[:, None] * sizes / np.where(total > 0, total, 1)
        return np.where(sound[:, None, None], values, np.nan)

    def _by_predictions(self, rows: pl.DataFrame, predicted: np.ndarray) -> np.ndarray:
        members, before, after, weights = self._coalitions
        size, outputs = len(self.background), len(self.base)
        worth = np.empty((len(rows), *members.shape[:2], outputs))
        worth[:, :, 0], worth[:, :, -1] = self._reference, predicted[:, None]
        if (mixed := members[:, 1:-1]).size:
            both = pl.concat([self.background, rows], how="vertical_relaxed", rechunk=True)
            own, others = size + np.arange(len(rows))[:, None, None], np.arange(size)[:, None]
            taken = dict(zip(self.inputs.names, np.moveaxis(mixed, 2, 0), strict=True))
            neither = np.zeros(mixed.shape[:2], dtype=bool)
            blends = [
                column[np.where(taken.get(column.name, neither), own, others).ravel()] for column in both
            ]
            # Where two rows share a value, as with a category or a 0, many of their blends are the same.
            distinct, places = np.unique(first_equal_row(blends), return_inverse=True)
            found = self.predict(pl.DataFrame(blends)[distinct])[places]
            worth[:, :, 1:-1] = found.reshape(len(rows), size, -1, outputs)
        each = np.arange(size)[:, None, None]
        gains = (one[each, after] - one[each, before] for one in worth)
        return np.array([np.einsum("sf,bsfc->fc", weights / size, gain) for gain in gains])
