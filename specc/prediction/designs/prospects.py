"""What testing a design might gain, from draws of its results that go through the goals and conditions.

Each draw looks along one direction among the goals. The mean gain over draws is then the expected improvement
of one goal, and that of the hypervolume of several (Golovin and Zhang, 2020).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtr, stdtrit
from scipy.stats import qmc

from specc.columns import numbers, values_of
from specc.prediction.designs.appraisal import Appraiser
from specc.prediction.designs.beliefs import Belief, beliefs_of
from specc.prediction.designs.conditions import Condition
from specc.program.rows import derivation

_BOLDNESS = 3
"""Goals are drawn this many times as widely as is believed. A few rows, none of them good, hide how much
better a design can be."""
_LONG_SHOT = 0.01
"""What a draw counts for if it meets the conditions only when widened. It guides where no other does."""
_FAIR = 0.25
"""A design with less than this share of the best chance is a gamble, whatever it would gain."""
_FREEDOM = 5
"""Of the t distribution of a test's result. Real tables have more surprises than a normal one allows."""
_SUREST = 0.99
"""Neither the draws nor the held-out rows can vouch for a greater chance."""
_DRAWS = 256
_CHUNK = 1000


class Drawn(NamedTuple):
    """A row for each design, and a column for each draw."""

    worth: np.ndarray
    """How far the result reaches along the draw's direction among the goals; 0 if it has no value."""
    met: np.ndarray
    """Whether it meets the predicted conditions."""

    def gain(self, best: np.ndarray) -> np.ndarray:
        return np.asarray(((self.worth - best).clip(0) * self.met).mean(axis=1))


def reads_predictions(appraiser: Appraiser, columns: Sequence[str]) -> bool:
    study = appraiser.loaded.study
    given = [*appraiser.inputs, *study.classes_by_target]
    steps, lacking = derivation(study, columns, given)
    read = {*columns, *(name for step in steps for name in step.columns)}
    return bool(lacking) or not read.isdisjoint(study.classes_by_target)


class Prospects:
    """Its methods take designs as the appraiser has predicted them."""

    def __init__(
        self,
        appraiser: Appraiser,
        limits: Sequence[Condition],
        designs: pl.DataFrame,
        tested: pl.DataFrame,
        random: np.random.Generator,
    ) -> None:
        """`limits` are the predicted conditions. `tested` has the designs to improve on."""
        self._appraiser, self._limits, self._random = appraiser, limits, random
        study, goals = appraiser.loaded.study, appraiser.design.goals
        self._finals = {name: final for name, final in appraiser.finals.items() if name in designs.columns}
        self.beliefs: dict[str, Belief] = {}
        self._features: list[str] = []
        for final in self._finals.values():
            # A formula or a baseline may ignore a feature that matters.
            columns = dict.fromkeys([*final.loaded.study.features, *final.columns])
            usable = [name for name in columns if not derivation(study, [name], appraiser.inputs)[1]]
            self._features += usable
            self.beliefs |= beliefs_of(final, appraiser.with_derived(designs, usable), usable)
        self._asked = [*goals, *(name for limit in limits for name in limit.columns)]
        width = len(goals) + len(self.beliefs) + len(self._finals)
        normal = qmc.MultivariateNormalQMC(np.zeros(width), rng=random).random(_DRAWS).T
        self._normal = dict(zip(self.beliefs, normal, strict=False))
        tailed = stdtrit(_FREEDOM, ndtr(normal)) * np.sqrt(1 - 2 / _FREEDOM)
        self._tailed = dict(zip(self.beliefs, tailed, strict=False))
        # Widening only blurs a number to come near, since no result is better than that number.
        self._boldness = _BOLDNESS if any(isinstance(goal, str) for goal in goals.values()) else 1
        self._lots = dict(zip(self._finals, ndtr(normal[len(self.beliefs) :]), strict=False))
        self._directions = np.abs(normal[-len(goals) :]) / np.linalg.norm(normal[-len(goals) :], axis=0)
        costs, met = self._expected(pl.concat([tested, designs[:_CHUNK]], how="vertical_relaxed"))
        known = costs[np.isfinite(costs).all(axis=1)]
        self._unit = np.where(np.ptp(known, axis=0) > 0, np.ptp(known, axis=0), 1)
        self._worst = known.max(axis=0) + self._unit / 10
        self.marks = costs[: tested.height][(met & np.isfinite(costs).all(axis=1))[: tested.height]]
        """The costs of the tested designs that meet the conditions."""
        self.best = self._worth(self.marks[:, None]).max(axis=0, initial=0)
        """For each draw, the worth of the best tested design that meets the conditions."""

    def promise(self, designs: pl.DataFrame) -> np.ndarray:
        """Of each design by itself."""
        return np.concatenate([ranked(self.bold(some), self.best) for some in designs.iter_slices(_CHUNK)])

    def bold(self, designs: pl.DataFrame, jointly: bool = False) -> Drawn:
        """Widened draws. If `jointly`, like designs have like results, so a second one gains little."""
        draws = self._draws(designs, jointly)
        costs, met = self._judged(designs, draws, self._boldness)
        if self._limits:
            met = np.maximum(self._judged(designs, draws, 1)[1], _LONG_SHOT * met)
        return Drawn(self._worth(costs), met)

    def hope(self, designs: pl.DataFrame) -> np.ndarray:
        """What one test is expected to gain, not widened. The middle feasible design stands in for a mark."""
        drawn = self._tests(designs)
        chance = drawn.met.mean(axis=1, keepdims=True)
        drawn = Drawn(drawn.worth, drawn.met * (chance >= _FAIR * chance.max()))
        if self.best.any():
            return ranked(drawn, self.best)
        costs, met = self._expected(designs)
        return ranked(drawn, np.median(self._worth(costs[met, None]), axis=0) if met.any() else self.best)

    def reasons(self, designs: pl.DataFrame) -> list[pl.Series]:
        """Why each design is worth a test, by itself and as believed."""
        drawn = self._tests(designs)
        gain, chance = drawn.gain(self.best), drawn.met.mean(axis=1)
        if not self.best.any():
            gain = np.full(designs.height, np.nan)
        else:
            gain = gain * self._unit[0] if len(self._unit) == 1 else gain / self.best.mean()
        columns = {"expected_improvement": gain}
        if len(self._unit) == 1:
            sign = -1 if "maximize" in self._appraiser.design.goals.values() else 1
            mark = sign * self.marks.min() if len(self.marks) else np.nan
            columns["improves_on"] = np.full(designs.height, mark)
        columns["chance_of_conditions"] = chance.clip(max=_SUREST) if self._limits else chance
        for name, belief in self.beliefs.items():
            columns[f"{name}_uncertainty"] = belief.of_a_test(self._with_features(designs))[1]
        return [pl.Series(name, one, nan_to_null=True).round_sig_figs(3) for name, one in columns.items()]

    def _tests(self, designs: pl.DataFrame) -> Drawn:
        """Draws of one test of each design, with its scatter."""
        draws, featured = {}, self._with_features(designs)
        for name, belief in self.beliefs.items():
            mean, spread = belief.of_a_test(featured)
            draws[name] = mean, np.outer(spread, self._tailed[name])
        costs, met = self._judged(designs, draws, 1)
        return Drawn(self._worth(costs), met)

    def _with_features(self, designs: pl.DataFrame) -> pl.DataFrame:
        return self._appraiser.with_derived(designs, dict.fromkeys(self._features))

    def _draws(self, designs: pl.DataFrame, jointly: bool) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each believed column's means, and the draws' departures from them."""
        draws, designs = {}, self._with_features(designs)
        for name, belief in self.beliefs.items():
            mean, spread = belief.at(designs, jointly)
            if jointly:
                half = spread @ self._random.standard_normal((designs.height, _DRAWS // 2))
            draws[name] = mean, np.hstack([half, -half]) if jointly else np.outer(spread, self._normal[name])
        return draws

    def _expected(self, designs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The costs at the believed means, and whether those meet the conditions."""
        means = {name: belief.at(self._with_features(designs))[0] for name, belief in self.beliefs.items()}
        return self._outcomes(designs, {name: mean[:, None] for name, mean in means.items()}, 1)

    def _judged(
        self, designs: pl.DataFrame, draws: dict[str, tuple[np.ndarray, np.ndarray]], width: float
    ) -> tuple[np.ndarray, np.ndarray]:
        results = {name: mean[:, None] + width * departures for name, (mean, departures) in draws.items()}
        costs, met = self._outcomes(designs, results, _DRAWS)
        return costs.reshape(designs.height, _DRAWS, -1), met.reshape(designs.height, _DRAWS)

    def _outcomes(
        self, designs: pl.DataFrame, results: dict[str, np.ndarray], count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The costs and verdicts, had each design these `count` results in place of its predictions."""
        appraiser, rows = self._appraiser, np.repeat(np.arange(designs.height), count)
        columns = {name: pl.Series(values.ravel(), nan_to_null=True) for name, values in results.items()}
        for target, final in self._finals.items():
            if final.loaded.study.task.has_classes:
                labels = final.loaded.study.classes
                names = [f"{target}_score_{label}" for label in labels]
                columns |= {name: columns[name].clip(0, 1) for name in names}
                scores = np.array([results[name].clip(1e-9, 1) for name in names])
                shares = scores.cumsum(axis=0)[:-1] / scores.sum(axis=0)
                drawn = (shares < self._lots[target]).sum(axis=0) if count > 1 else scores.argmax(axis=0)
                columns[target] = pl.Series(labels).gather(drawn.ravel())
            # An interval moves with the result that it is around.
            for name in (f"{target}_lower", f"{target}_upper"):
                if name in designs.columns:
                    reach = numbers(values_of(designs, name)) - numbers(values_of(designs, target))
                    columns[name] = columns[target] + pl.Series(reach[rows], nan_to_null=True)
        certain = [name for name in designs.columns if not reads_predictions(appraiser, [name])]
        steps = derivation(appraiser.loaded.study, self._asked, [*certain, *columns])[0]
        read = {*self._asked, *(name for step in steps for name in step.columns)}
        columns |= {name: designs.get_column(name).gather(rows) for name in certain if name in read}
        frame = appraiser.with_derived(pl.DataFrame(columns), self._asked)
        met = np.all([np.ones(len(rows), dtype=bool), *(limit.met(frame) for limit in self._limits)], axis=0)
        return appraiser.costs(frame), met

    def _worth(self, costs: np.ndarray) -> np.ndarray:
        reach = ((self._worst - costs) / self._unit / self._directions.T).min(axis=2)
        return np.asarray(np.nan_to_num(reach, posinf=0).clip(0) ** len(self._unit))


def ranked(drawn: Drawn, best: np.ndarray) -> np.ndarray:
    """The gain over `best`. Among designs that gain nothing in any draw, the better still come first."""
    return drawn.gain(best) + 1e-6 * drawn.gain(np.full_like(best, -1e-3))
