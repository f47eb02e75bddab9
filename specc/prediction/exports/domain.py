"""The faults of `prediction.domain`, from traced columns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from specc.exporting.columns import Columns, TracedFault, numbers_of
from specc.exporting.operations import join, where
from specc.exporting.vector import Vector, constant
from specc.prediction.domain import Domain
from specc.prediction.exports.derived import as_read_by
from specc.prediction.final_model import FinalModel, KeptCascades
from specc.prediction.relations import Relation

HOLDS = "the domain check measures the distance to the training rows' features"


def traced_model_faults(
    final: FinalModel, columns: Columns, cascades: KeptCascades, holds: str = HOLDS
) -> list[TracedFault]:
    """As `ModelDomain.faults`."""
    domain, inputs = final.domain, final.domain.inputs
    given = replace(
        inputs,
        ranges={name: one for name, one in inputs.ranges.items() if name in columns},
        categories={name: one for name, one in inputs.categories.items() if name in columns},
    )
    faults = traced_faults(given, columns) + traced_faults(domain.features, columns, holds)
    for one in domain.upstream:
        if {*one.step.columns} <= {*columns}:
            model = cascades.model_of(final.loaded.study, one.step)
            theirs = as_read_by(model, one.step, columns, cascades).columns
            found = traced_model_faults(model, theirs, cascades, f"{HOLDS} in `{one.step.study}` too")
            faults += [(one.reason(text), rows) for text, rows in found]
    return faults


def traced_faults(domain: Domain, columns: Columns, holds: str = HOLDS) -> list[TracedFault]:
    """As `Domain.faults`, which supplies the reasons. A test that only one of the two has is an error."""
    names = [*domain.ranges, *domain.categories]
    gaps = pl.DataFrame({name: pl.Series([None], dtype=columns[name].dtype) for name in names})
    reasons = [reason for reason, _ in domain.faults(gaps)]
    return list(zip(reasons, _tests(domain, columns, holds), strict=True))


def _tests(domain: Domain, columns: Columns, holds: str) -> Iterator[Vector]:
    values = [numbers_of(columns, name) for name in domain.ranges]
    places = {name: columns[name].among(known) for name, known in domain.categories.items()}
    yield from (columns[name].missing for name in domain.complete)
    yield from (place < 0 for name, place in places.items() if name in domain.closed)
    ends = zip(domain.ranges.values(), values, strict=True)
    outside = [(value < one.low) | (value > one.high) for one, value in ends]
    yield from outside
    if not domain.known.size:
        return
    codes = [where(place < 0, len(domain.categories[name]), place) for name, place in places.items()]
    point = _point(domain, join([*values, *codes]))
    yield _far(domain, point, domain.radius, ~join([0, *outside]).any(), holds)
    broken = [_broken(relation, join(values)) for relation in domain.relations]
    unknown = _far(domain, point, 0, join([0, *broken]).any(), holds)
    yield from (breaks & unknown for breaks in broken)


def _point(domain: Domain, row: Vector) -> Vector:
    """As `_points`."""
    if domain.imputer:
        row = domain.imputer.traced(row)
    ranges, labelled = domain.ranges.values(), len(domain.categories)
    scaled = (row - [*(one.median for one in ranges), *[0] * labelled]) / [
        *(one.unit for one in ranges),
        *[1] * labelled,
    ]
    return where(np.isnan(scaled), constant([0] * len(ranges) + [-1] * labelled), scaled)


def _far(domain: Domain, point: Vector, radius: float, asked: Vector, holds: str) -> Vector:
    """Whether a row that is asked about has no training row within the radius. See `scripts/searches.js`.

    Single precision halves the page, and is what the domain itself compares rows in.
    """
    known, numeric = np.unique(domain.known.astype(np.float32), axis=0), len(domain.ranges)
    # The rows are sorted by the number with the most values, so that a search can leave most of them out.
    axis = int(np.argmax([len(np.unique(column)) for column in known.T[: max(numeric, 1)]]))
    known = known[np.argsort(known[:, axis], kind="stable")]
    settings = {"rows": known, "numeric": numeric, "axis": axis, "radius": radius}
    return Vector("far", 1, [point.as_single(), asked], holds, **settings)


def _broken(relation: Relation, values: Vector) -> Vector:
    terms = values[list(relation.columns)]
    if relation.logarithmic:
        terms = np.log(where(terms > 0, terms, np.nan))
    return abs(terms @ relation.weights - relation.total) > relation.tolerance
