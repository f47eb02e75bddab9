"""The bounds of `scoring.intervals`, from traced predictions."""

from collections.abc import Sequence

import numpy as np

from specc.exporting.operations import interp, join
from specc.exporting.vector import Vector
from specc.scoring.intervals import CurveScale, ErrorScale, PredictionInterval


def traced_bounds(
    interval: PredictionInterval, predicted: Vector, by_fold: Sequence[Vector]
) -> tuple[Vector, Vector]:
    """As `PredictionInterval.bounds`."""
    scale = interval.scale
    low, high, unit = _anchors(scale, join(by_fold))
    lower, upper = -_reach(interval, -low, unit), _reach(interval, high, unit)
    if interval.forward:
        low, high, unit = _anchors(scale, predicted)
        lower, upper = (
            lower.clip(high=low - interval.pooled * unit),
            upper.clip(high + interval.pooled * unit),
        )
    lower, upper = _restored(scale, lower).clip(high=predicted), _restored(scale, upper).clip(predicted)
    return lower.clip(*scale.limits), upper.clip(*scale.limits)


def _anchors(scale: ErrorScale, predicted: Vector) -> tuple[Vector, Vector, Vector]:
    predicted, (least, most) = predicted.clip(*scale.limits), scale.credible
    if isinstance(scale, CurveScale):
        curves, points = predicted.width // len(scale.profile), len(scale.profile)
        factors = abs(predicted).max(curves).clip(scale.least_peak) ** scale.power
        return (
            predicted,
            predicted,
            factors[np.repeat(np.arange(curves), points)] * np.tile(scale.profile, curves),
        )
    low, high, places = (
        _scaled(scale, predicted.clip(*ends)) for ends in ((None, most), (least, None), (least, most))
    )
    return low, high, interp(places, scale.knots, scale.units)


def _scaled(scale: ErrorScale, values: Vector) -> Vector:
    return values if scale.knee is None else np.arcsinh(values / scale.knee)


def _restored(scale: ErrorScale, values: Vector) -> Vector:
    return values if scale.knee is None else np.sinh(values) * scale.knee


def _reach(interval: PredictionInterval, starts: Vector, units: Vector) -> Vector:
    """`starts` and `units` run fold by fold. The operation is in `scripts/searches.js`."""
    return Vector(
        "reach",
        starts.width // len(interval.sizes),
        [starts, units],
        sizes=np.concatenate(interval.sizes),
        weights=np.concatenate(interval.weights),
        counts=[len(sizes) for sizes in interval.sizes],
        needed=interval.needed,
        pooled=interval.pooled,
    )
