"""A design question as the call that states it."""

from specc.compiler.emit.python import Call, Imports
from specc.spec.designs import Choices, Design, Extent
from specc.spec.search import Range

_STUDY = "specc.study."


def design_call(design: Design, seed: int, imports: Imports) -> Call:
    totals = [imports.call(_STUDY + "Total", total.of, total.amount) for total in design.totals.values()]
    return imports.call(
        _STUDY + "Design",
        vary={name: _extent(extent, imports) for name, extent in design.extents.items()} or None,
        fixed=design.fixed or None,
        totals=totals or None,
        candidates=design.candidates and imports.call(_STUDY + "Source", **design.candidates.given()),
        where=design.where or None,
        goals=design.goals,
        suggest=design.suggest,
        model=design.model or None,
        extrapolate=design.extrapolate or None,
        seed=seed,
    )


def _extent(extent: Extent, imports: Imports) -> Call | None:
    if isinstance(extent, Choices):
        return imports.call(_STUDY + "Values", extent.values)
    if isinstance(extent, Range):
        return imports.call(_STUDY + "Whole", *extent.range)
    return None if extent is None else imports.call(_STUDY + "Between", *extent)
