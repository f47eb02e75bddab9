"""The bounds of `scoring.intervals`, from traced predictions."""

from collections.abc import Sequence

import numpy as np

from specc.exporting.operations import interp, join
from specc.exporting.vector import Vector
from specc.scoring.intervals import ErrorScale, PredictionInterval, Residuals


def traced_bounds(
    interval: PredictionInterval, predicted: Vector, by_fold: Sequence[Vector]
) -> tuple[Vector, Vector]:
    """As `PredictionInterval.bounds`."""
    folds, points = join(by_fold), len(interval.points)
    found = [_bounds(point, predicted[at], folds[at::points]) for at, point in enumerate(interval.points)]
    lower, upper = map(join, zip(*found, strict=True))
    return lower, upper


def _bounds(residuals: Residuals, predicted: Vector, by_fold: Vector) -> tuple[Vector, Vector]:
    scale = residuals.scale
    low, high, unit = _anchors(scale, by_fold)
    lower, upper = -_reach(residuals, -low, unit), _reach(residuals, high, unit)
    if residuals.forward:
        low, high, unit = _anchors(scale, predicted)
        lower, upper = (
            lower.clip(high=low - residuals.pooled * unit),
            upper.clip(high + residuals.pooled * unit),
        )
    lower, upper = _restored(scale, lower).clip(high=predicted), _restored(scale, upper).clip(predicted)
    return lower.clip(*scale.limits), upper.clip(*scale.limits)


def _anchors(scale: ErrorScale, predicted: Vector) -> tuple[Vector, Vector, Vector]:
    predicted, (least, most) = predicted.clip(*scale.limits), scale.credible
    low, high, places = (
        _scaled(scale, predicted.clip(*ends)) for ends in ((None, most), (least, None), (least, most))
    )
    return low, high, interp(places, scale.knots, scale.units)


def _scaled(scale: ErrorScale, values: Vector) -> Vector:
    return values if scale.knee is None else np.arcsinh(values / scale.knee)


def _restored(scale: ErrorScale, values: Vector) -> Vector:
    return values if scale.knee is None else np.sinh(values) * scale.knee


def _reach(residuals: Residuals, starts: Vector, units: Vector) -> Vector:
    """The operation is in `scripts/searches.js`."""
    return Vector(
        "reach",
        1,
        [starts, units],
        sizes=np.concatenate(residuals.sizes),
        weights=np.concatenate(residuals.weights),
        counts=[len(sizes) for sizes in residuals.sizes],
        needed=residuals.needed,
        pooled=residuals.pooled,
    )
