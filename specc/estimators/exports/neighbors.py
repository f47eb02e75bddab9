"""The nearest training rows, with ties broken as scikit-learn's search breaks them.

Replicate specimens are equally far from every row, so ties are common. Which of them is kept depends on the
order in which the search meets them. The library has no public names for its rows or its search tree.
"""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from specc.estimators.exports.kernels import pairwise_kernel
from specc.exporting.operations import distances, smallest, take, where
from specc.exporting.outputs import Outputs
from specc.exporting.vector import NotExportable, Vector, constant

HOLDS = "nearest neighbours keep their training rows and targets"
_SYNONYMS = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan", "infinity": "chebyshev"}
_POWERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}


def neighbors(model: Any, x: Vector) -> Outputs:
    if callable(model.weights):
        raise NotExportable("neighbours weighted by a function")
    positions, apart = _nearest(model, x)
    weights = constant(np.ones(apart.width))
    if model.weights == "distance":
        # Rows at a distance of 0 share all the weight.
        weights = where((apart == 0).any(), apart == 0, 1 / apart)
    if is_classifier(model):
        labels = take(model._y, positions, HOLDS)
        count = len(model.classes_)
        each = np.tile(np.arange(apart.width), count)
        votes = ((labels[each] == np.repeat(np.arange(count), apart.width)) * weights[each]).sum(count)
        return Outputs(votes.argmax(), votes / votes.sum())
    targets = model._y.reshape(len(model._y), -1)
    output, neighbor = np.indices((targets.shape[1], apart.width)).reshape(2, -1)
    values = take(targets, positions, HOLDS)[neighbor * targets.shape[1] + output]
    return Outputs((values * weights[neighbor]).sum(targets.shape[1]) / weights.sum())


def _nearest(model: Any, x: Vector) -> tuple[Vector, Vector]:
    """The neighbours' positions among the training rows and their distances, the nearest first."""
    metric, params = model.effective_metric_, dict(model.effective_metric_params_)
    if callable(metric):
        raise NotExportable("a metric that is a function")
    metric, rows = _SYNONYMS.get(metric, metric), model._fit_X
    p = _POWERS.get(metric, params.pop("p", 2))
    if given := [name for name, value in params.items() if value is not None]:
        raise NotExportable(f"the metric {metric} with the parameter `{given[0]}`")

    def reduced(others: np.ndarray) -> Vector:
        """The search compares squares, which may differ where their roots do not."""
        if metric == "cosine":
            return (1 - pairwise_kernel(metric, x, others, HOLDS)).clip(0, 2)
        return distances(x, others, "sqeuclidean" if metric == "euclidean" else metric, p, holds=HOLDS)

    def whole(apart: Any) -> Any:
        return np.sqrt(apart) if metric == "euclidean" else apart

    apart = reduced(rows)
    if model._tree is None:
        order, spans, gaps = np.arange(len(rows)), [(0, len(rows))], constant(0)
    else:
        _, order, nodes, bounds = map(np.asarray, model._tree.get_arrays())
        spans = nodes[["idx_start", "idx_end"]].tolist()
        # A ball tree bounds each node by a centre and a radius, and a k-d tree by two corners.
        if len(bounds) == 1:
            gaps = (whole(reduced(bounds[0])) - nodes["radius"]).clip(0)
        else:
            repeated = x[np.tile(np.arange(x.width), len(nodes))]
            outside = abs(repeated - repeated.clip(bounds[0].ravel(), bounds[1].ravel()))
            gaps = outside.max(len(nodes)) if p == np.inf else (outside**p).sum(len(nodes))
    found = Vector("nearest", model.n_neighbors, [apart, gaps], order=order, spans=np.array(spans))
    found = found[smallest(apart[found], found.width)]
    return found, whole(apart[found])
