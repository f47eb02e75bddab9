"""The search for designs: differential evolution (pymoo's GDE3), with each generation appraised in one call.

Its steps are differences between designs, so they follow a thin region whichever way that lies.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from moocore import is_nondominated
from pymoo.algorithms.moo.gde3 import GDE3
from pymoo.algorithms.soo.nonconvex.ga import FitnessSurvival
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination
from pymoo.operators.survival.rank_and_crowding import RankAndCrowding

from specc.prediction.designs.appraisal import HAS_VALUES, Appraisal, Appraiser

_POPULATION = 100
_DRAWS = 1000
"""The first population is the best of this many draws and as many tested rows."""
_GENERATIONS = 30
_FEWER_GENERATIONS = 12
"""The most for each input that varies, and for three inputs more. Only a single goal needs the larger."""
_MARGIN = 0.02
"""Codes reach this far beyond each range and are clipped to it, so that its very ends are tried."""
_PATIENCE = 20
"""The generations in which a search must gain something, to go on."""
_GAIN = 1e-4
_FRONT_GAIN = 5e-3
"""What counts as a gain: a share of the best cost or, for several goals, of the front's extent."""
_WORST = 1e30


def search(appraiser: Appraiser, random: np.random.Generator, start: Appraisal | None = None) -> Appraisal:
    """Every design that was tried on the way to the best ones."""
    return _evolved(appraiser, random, None, start)


def approach(
    appraiser: Appraiser,
    random: np.random.Generator,
    weights: Mapping[str, float],
    start: Appraisal | None = None,
    enough: int = 1,
) -> Appraisal:
    """Every design that was tried until `enough` met the conditions in `weights`, or none came nearer."""
    return _evolved(appraiser, random, weights, start, enough)


def feasible_designs(
    appraiser: Appraiser, random: np.random.Generator, conditions: Sequence[str] | None = None
) -> pl.DataFrame:
    """Many distinct designs that meet the conditions of these names, or all. Goals play no part."""
    names = [one.name for one in appraiser.conditions] if conditions is None else conditions
    weights = dict.fromkeys([*names, HAS_VALUES], 1.0)
    tried = approach(appraiser, random, weights, enough=_DRAWS)
    return appraiser.inputs_of(tried.frame.filter(weighted(tried, weights) == 0)).unique(maintain_order=True)


def weighted(appraisal: Appraisal, weights: Mapping[str, float]) -> np.ndarray:
    return np.sum([appraisal.violations[name] * weight for name, weight in weights.items()], axis=0)


def _evolved(
    appraiser: Appraiser,
    random: np.random.Generator,
    weights: Mapping[str, float] | None,
    start: Appraisal | None,
    enough: int | None = None,
) -> Appraisal:
    space = appraiser.space
    if (listed := space.every()) is not None:
        return start or appraiser.appraise(listed)

    def scores(some: Appraisal) -> tuple[np.ndarray, np.ndarray]:
        if weights is None:
            return np.nan_to_num(some.costs, nan=_WORST, posinf=_WORST, neginf=_WORST), some.violation
        # Among designs that meet the conditions, chance decides, and so they spread out.
        return random.random((some.frame.height, 1)), weighted(some, weights)

    def scored(population: Population, costs: np.ndarray, violation: np.ndarray) -> Population:
        return population.set("F", costs, "G", violation[:, None])

    if start is None:
        tested = space.tested().unique(maintain_order=True)
        tested = tested[random.permutation(tested.height)[:_DRAWS]]
        start = appraiser.appraise(pl.concat([tested, space.draw(_DRAWS, random)]))
    tried, (costs, violation) = [start], scores(start)
    goals, inputs = costs.shape[1], len(space.axes)
    problem = Problem(n_var=inputs, n_obj=goals, n_ieq_constr=1, xl=-_MARGIN, xu=1 + _MARGIN)
    survival, variant = FitnessSurvival(), "DE/rand/1/bin"
    generations = _GENERATIONS if goals == 1 and weights is None else _FEWER_GENERATIONS
    if goals > 1:
        # A front keeps its own variety, so it can afford to breed from its better designs.
        survival = RankAndCrowding(crowding_func="cd" if goals == 2 else "mnn")
        variant = "DE/ranked/1/bin"
    algorithm = GDE3(_POPULATION, variant, CR=0.9, F=(0.3, 0.9), survival=survival)
    algorithm.setup(problem, termination=NoTermination(), seed=int(random.integers(1 << 31)))
    best = np.argsort(violation, kind="stable")[: 2 * _DRAWS]
    first = scored(Population.new(X=space.coded(start.frame[best])), costs[best], violation[best])
    algorithm.tell(infills=survival.do(problem, first, n_survive=_POPULATION, random_state=random))
    progress = _Progress()
    for _ in range(generations * (inputs + 3)):
        progress.add(costs, violation)
        progress.follow(*algorithm.pop.get("F", "G"))
        if progress.found >= enough if enough and progress.found else progress.idle >= _PATIENCE:
            break
        offspring = algorithm.ask()
        tried.append(appraiser.appraise(space.decoded(offspring.get("X"))))
        costs, violation = scores(tried[-1])
        algorithm.tell(infills=scored(offspring, costs, violation))
    return Appraisal.pooled(tried)


class _Progress:
    """Counts the generations since one last came clearly nearer to the conditions, or did better."""

    def __init__(self) -> None:
        self.idle = self.found = 0
        self._violation, self._spread = np.inf, 0.0
        self._middle: tuple[float, float] = (np.inf, np.inf)
        self._marks: np.ndarray | None = None
        """The front, as it was after the last gain."""

    def _gain(self, cost: float) -> float:
        """A cost may near 0, or be far from it and hardly vary. Then its spread sets what counts."""
        return _GAIN * float(np.clip(abs(cost), self._spread / 10, 10 * self._spread))

    def follow(self, costs: np.ndarray, violation: np.ndarray) -> None:
        """A lucky early design may stay the best for long, while the population is still catching up."""
        single = costs.shape[1] == 1 and not np.median(violation)
        middle = float(np.median(violation)), float(np.median(costs)) if single else 0.0
        if middle[0] < 0.99 * self._middle[0] or middle[1] + self._gain(middle[1]) < self._middle[1]:
            self.idle, self._middle = 0, middle

    def add(self, costs: np.ndarray, violation: np.ndarray) -> None:
        self.idle += 1
        if violation.min() < 0.99 * self._violation:
            self.idle, self._violation = 0, violation.min()
        if not len(costs := costs[violation == 0]):
            return
        self.found += len(costs)
        self._spread = max(self._spread, float(np.median(costs) - costs.min()))
        if (marks := self._marks) is not None:
            gain = self._gain(marks[0, 0]) if costs.shape[1] == 1 else _FRONT_GAIN * np.ptp(marks, axis=0)
            if not len(costs := costs[~(marks <= costs[:, None] + gain).all(axis=2).any(axis=1)]):
                return
            costs = np.vstack([marks, costs])
        self.idle, self._marks = 0, costs[is_nondominated(costs)]
