"""The faults of `prediction.domain`, from traced columns."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from specc.exporting.columns import Columns, TracedFault, numbers_of
from specc.exporting.operations import join, where
from specc.exporting.vector import Vector, constant
from specc.prediction.domain import Domain
from specc.prediction.relations import Relation

HOLDS = "the domain check measures the distance to the training rows' features"


def traced_faults(domain: Domain, columns: Columns) -> list[TracedFault]:
    """As `Domain.faults`, which supplies the reasons. A test that only one of the two has is an error."""
    names = [*domain.ranges, *domain.categories]
    gaps = pl.DataFrame({name: pl.Series([None], dtype=columns[name].dtype) for name in names})
    reasons = [reason for reason, _ in domain.faults(gaps)]
    return list(zip(reasons, _tests(domain, columns), strict=True))


def _tests(domain: Domain, columns: Columns) -> Iterator[Vector]:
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
    yield _far(domain, point, domain.radius, ~join([0, *outside]).any())
    broken = [_broken(relation, join(values)) for relation in domain.relations]
    unknown = _far(domain, point, 0, join([0, *broken]).any())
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


def _far(domain: Domain, point: Vector, radius: float, asked: Vector) -> Vector:
    """Whether a row that is asked about has no training row within the radius. See `scripts/searches.js`.

    Single precision halves the page, and is what the domain itself compares rows in.
    """
    known, numeric = np.unique(domain.known.astype(np.float32), axis=0), len(domain.ranges)
    # The rows are sorted by the number with the most values, so that a search can leave most of them out.
    axis = int(np.argmax([len(np.unique(column)) for column in known.T[: max(numeric, 1)]]))
    known = known[np.argsort(known[:, axis], kind="stable")]
    settings = {"rows": known, "numeric": numeric, "axis": axis, "radius": radius}
    return Vector("far", 1, [point.as_single(), asked], HOLDS, **settings)


def _broken(relation: Relation, values: Vector) -> Vector:
    terms = values[list(relation.columns)]
    if relation.logarithmic:
        terms = np.log(where(terms > 0, terms, np.nan))
    return abs(terms @ relation.weights - relation.total) > relation.tolerance
