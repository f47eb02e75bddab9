"""Turning the fits of one call into keyed jobs."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from specc.checksums import checksum
from specc.environment import environment
from specc.fitting.fingerprint import fingerprint
from specc.fitting.fit import Fit, traits_of


@dataclass(frozen=True, eq=False)
class Job:
    """Distinct fits, by key, that one worker does in one go."""

    fits: dict[str, Fit]
    seconds: float


def plan_jobs(fits: Sequence[Fit]) -> tuple[list[str], list[Job]]:
    """Each fit's key, and the jobs that cover them all."""
    versions = checksum(environment())
    estimators = {id(fit.estimator): fit.estimator for fit in fits}
    known = {at: (fingerprint(estimator), traits_of(estimator)) for at, estimator in estimators.items()}
    keys = []
    families: dict[Hashable, dict[str, Fit]] = {}
    costs: dict[Hashable, float] = {}
    for fit in fits:
        identity, traits = known[id(fit.estimator)]
        rows = fit.rows.narrowed(traits.columns, groups=traits.groups)
        held = fit.held.narrowed(traits.columns, target=False, groups=False) if fit.held else None
        data = (rows.digest, held.digest if held else None)
        keys.append(key := checksum([versions, identity, *data]))
        family = (traits.family, data) if traits.family and held else key
        families.setdefault(family, {})[key] = Fit(fit.estimator, rows, held)
        costs[family] = max(costs.get(family, 0.0), traits.seconds_per_cell * len(rows) * rows.width)
    return keys, [Job(members, costs[family]) for family, members in families.items()]
