"""Sobol indices: each input's share of a prediction's variance, if the inputs are independent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import qmc, sobol_indices

from specc.catalogue.analyses import RELATED
from specc.columns import codes_of, values_of
from specc.notes import Note
from specc.prose import quoted
from specc.study.analyses.analysis import Findings, Statistic, diagnostics
from specc.study.analyses.probe import Explanation, Probe

RESAMPLES = 200
_MOST_RELATED_ROWS = 2000
_MOST_INDICATORS = 10


class _Indices(NamedTuple):
    """What one split shows."""

    inputs: list[str]
    classes: Sequence[str | None]
    values: np.ndarray
    """By draw, order, class and input. The first draw is the sample itself, and the others are resamples."""
    dependence: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Sobol(Explanation):
    """Each input is drawn from its own values in the table. The indices are means over the splits."""

    samples: int = 2048
    name = "sobol"

    def in_split(self, probe: Probe) -> _Indices:
        names, count, random = probe.features, self.samples, probe.random(3)
        # In sorted order, the even spread of the sequence carries over to the values.
        ordered = [values_of(probe.frame, name).sort().alias(name) for name in names]
        points = qmc.Sobol(2 * len(names), bits=64, rng=random).random(count)
        places = (points * len(probe.frame)).astype(int).T.reshape(2, len(names), count)
        rest = probe.frame[np.zeros(count, dtype=int)]
        first, second = (
            rest.with_columns(column.gather(at) for column, at in zip(ordered, half, strict=True))
            for half in places
        )
        crossed = (first.with_columns(second.get_column(name)) for name in names)
        predicted = probe.predict_each(chain([first, second], crossed), count)
        outputs = np.array([probe.outputs(one).T for one in predicted])
        draws = [np.arange(count), *random.integers(count, size=(RESAMPLES, count))]
        values = np.array([_indices(outputs.take(draw, axis=-1)) for draw in draws])
        dependence = _dependence(probe) if probe.split.number == probe.setup.splits[0].number else {}
        return _Indices(names, probe.classes or [None], values, dependence)

    def over_splits(self, model: str, splits: Sequence[_Indices]) -> Findings:
        statistics = list(_statistics(splits))
        dependence = {name: share for split in splits for name, share in split.dependence.items()}
        notes = []
        if any(np.isnan(value) for _, _, statistic, value in statistics if statistic == "total"):
            message = f"`sobol` is undefined where the prediction of `{model}` does not vary."
            notes.append(Note(self.name, model, message))
        if related := [name for name, share in dependence.items() if share >= RELATED]:
            message = (
                "`sobol` assumes independent inputs, and draws each from its own values in the table. But "
                f"the other inputs explain much of {quoted(related, 8)} (R² of ranks up to "
                f"{max(dependence.values()):.2f}), so the indices cover untested combinations too."
            )
            notes.append(Note(self.name, self.name, message))
        statistics += [(name, None, "dependence", share) for name, share in dependence.items()]
        return diagnostics(self.name, statistics, notes, model)


def _indices(outputs: np.ndarray) -> np.ndarray:
    """By order, class and input, from the outputs for both samples and then for each crossed one."""
    first, second, crossed = outputs[0], outputs[1], outputs[2:]
    # SciPy fails on one input with one output, so it is also given an input that changes nothing.
    given = {"f_A": first, "f_B": second, "f_AB": np.concatenate([crossed, first[None]])}
    found = sobol_indices(func=given, n=first.shape[1], rng=0)
    indices = np.reshape([found.first_order, found.total_order], (2, len(first), -1))[..., :-1]
    both = outputs[:2]
    indices[:, np.ptp(both, axis=(0, 2)) <= 1e-12 * np.abs(both).max(axis=(0, 2))] = np.nan
    return indices


def _statistics(splits: Sequence[_Indices]) -> Iterator[Statistic]:
    for name in dict.fromkeys(name for split in splits for name in split.inputs):
        own = np.array(
            [split.values[..., split.inputs.index(name)] for split in splits if name in split.inputs]
        )
        for at, label in enumerate(splits[0].classes):
            for order, statistic in enumerate(("first_order", "total")):
                draws = own[:, :, order, at]
                draws = draws[~np.isnan(draws[:, 0])]
                if not len(draws):
                    yield name, label, statistic, np.nan
                    continue
                # A resample may miss the few rows in which a rare class has any score.
                means = np.where(np.isnan(draws), 0, draws).mean(axis=0)
                low, high = np.quantile(means[1:], [0.025, 0.975])
                sd = draws[:, 0].std(ddof=1) if len(draws) > 1 else np.nan
                for suffix, value in (("", means[0]), ("_low", low), ("_high", high), ("_sd", sd)):
                    yield name, label, statistic + suffix, value


def _dependence(probe: Probe) -> dict[str, float]:
    """For each input, the adjusted R² of its ranks, or of its best told category, on the other inputs'."""
    frame = probe.frame[probe.sample(np.arange(len(probe.frame)), _MOST_RELATED_ROWS)]
    columns: list[tuple[str, np.ndarray]] = []
    for name in probe.features:
        values = values_of(frame, name)
        if probe.is_ordered(name):
            ranks = values.rank().cast(pl.Float64)
            columns.append((name, ranks.fill_null((ranks.count() + 1) / 2).to_numpy()))
        else:
            codes = codes_of(values)
            commonest = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_INDICATORS]
            columns += [(name, codes == code) for code in commonest]
    owners = np.array([name for name, _ in columns])
    matrix = np.column_stack([column - column.mean() for _, column in columns])
    found = {}
    for name in probe.features:
        own, others = matrix[:, (owners == name) & matrix.any(axis=0)], matrix[:, owners != name]
        if own.size and others.size:
            weights, _, rank, _ = np.linalg.lstsq(others, own)
            if (free := len(frame) - 1 - rank) > 0:
                left = ((own - others @ weights).var(axis=0) / own.var(axis=0)).min()
                found[name] = max(0.0, 1 - left * (len(frame) - 1) / free)
    return found
