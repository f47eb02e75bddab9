"""A run's stored safety factors, and whose they are, for the terminal and the report."""

from collections.abc import Callable, Iterable
from typing import Any

from specc.prose import listed
from specc.warehouse.queries import query_run
from specc.warehouse.runs import StoredRun

STATISTICS = "SELECT model, statistic, value FROM diagnostics WHERE analysis = 'safety'"
FIXED = """
SELECT model FROM equations SEMI JOIN models ON equations.model = models.model AND kind = 'formula'
GROUP BY model HAVING count(DISTINCT expression) = 1 AND bool_or(split IS NULL)
"""


def factors_of(run: StoredRun, ranked: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The statistics of each analysed model, in that order. A factor may be None."""
    found: dict[str, dict[str, Any]] = {model: {} for model in ranked}
    for model, statistic, value in query_run(run, STATISTICS).rows:
        found.setdefault(model, {})[statistic] = value
    return {model: own for model, own in found.items() if own}


def fixed_formulas(run: StoredRun) -> set[str]:
    """Those that are the same in every split and on all rows."""
    return {model for (model,) in query_run(run, FIXED).rows}


def whose_factors(
    run: StoredRun, factors: dict[str, dict[str, Any]], called: Callable[[str], str] = "`{}`".format
) -> str | None:
    """A warning that names the fitted models that have a factor, if there are any."""
    fixed = fixed_formulas(run)
    fitted = [
        name for name, own in factors.items() if name not in fixed and own["characteristic"] is not None
    ]
    if not fitted:
        return None
    return (
        f"The factors of {listed(map(called, fitted))} belong to the fits on each split's "
        "training rows. The fit on all rows, which is printed as an equation or used by `predict`, is "
        "another one: no row has tested it, and on some rows it may differ widely."
    )
