"""Weighted sums of a kernel over training rows: support vector machines and kernel ridge regression."""

from itertools import combinations
from typing import Any

import numpy as np

from specc.exporting.operations import distances, join, products, where
from specc.exporting.outputs import Outputs
from specc.exporting.vector import NotExportable, Vector, constant


def pairwise_kernel(
    name: Any, x: Vector, rows: np.ndarray, holds: str, gamma: Any = None, degree: Any = 3, coef0: Any = 1
) -> Any:
    """scikit-learn's `pairwise_kernels` between x and each of `rows`."""
    if name in ("chi2", "additive_chi2"):
        repeated, stored = x[np.tile(np.arange(x.width), len(rows))], constant(rows.ravel(), holds)
        total = repeated + stored
        apart = where(total != 0, (repeated - stored) ** 2 / total, 0).sum(len(rows))
        apart = where((x < 0).any(), np.nan, apart)
        return np.exp(-(1 if gamma is None else gamma) * apart) if name == "chi2" else -apart
    gamma = 1 / x.width if gamma is None else gamma
    match name:
        case "rbf":
            return np.exp(-gamma * distances(x, rows, "sqeuclidean", holds=holds))
        case "laplacian":
            return np.exp(-gamma * distances(x, rows, "manhattan", holds=holds))
        case "linear":
            return products(x, rows, holds=holds)
        case "poly" | "polynomial":
            return (gamma * products(x, rows, holds=holds) + coef0) ** degree
        case "sigmoid":
            return np.tanh(gamma * products(x, rows, holds=holds) + coef0)
        case "cosine":
            length, lengths = (x * x).sum() ** 0.5, np.linalg.norm(rows, axis=1, keepdims=True)
            directions = rows / np.where(lengths > 0, lengths, 1)
            return products(x / where(length > 0, length, 1), directions, holds=holds)
    raise NotExportable(f"the kernel {getattr(name, '__name__', name)}")


def kernel_ridge(model: Any, x: Vector) -> Outputs:
    holds = "kernel ridge regression keeps its training rows"
    return Outputs(_kernel_sum(model, x, model.X_fit_, model.dual_coef_, model.gamma, holds))


def support_vectors(model: Any, x: Vector) -> Outputs:
    if not hasattr(model, "classes_"):
        return Outputs(_decisions(model, x, model.dual_coef_.T))
    if hasattr(model, "predict_proba"):
        raise NotExportable("a support vector machine with `probability`")
    if len(model.classes_) == 2:
        margin = _decisions(model, x, model.dual_coef_.T)
        return Outputs(margin >= 0, margins=margin)
    count, ends = len(model.classes_), np.cumsum([0, *model.n_support_])
    pairs = list(combinations(range(count), 2))
    weights = np.zeros((ends[-1], len(pairs)))
    # A support vector has a coefficient against each of the other classes, in their order.
    for pair, (first, second) in enumerate(pairs):
        for own, against in ((first, second - 1), (second, first)):
            span = slice(ends[own], ends[own + 1])
            weights[span, pair] = model.dual_coef_[against, span]
    decisions = _decisions(model, x, weights)
    firsts, seconds = np.eye(count)[np.transpose(pairs)]

    def votes(first_wins: Vector) -> Vector:
        return join([first_wins, ~first_wins]) @ np.vstack([firsts, seconds])

    # The library gives a decision of exactly 0 to the second class in `predict`, and here to the first.
    confidence = decisions @ (firsts - seconds)
    margins = votes(decisions >= 0) + confidence / (3 * (abs(confidence) + 1))
    predicted = (margins if model.break_ties else votes(decisions > 0)).argmax()
    return Outputs(predicted, margins=decisions if model.decision_function_shape == "ovo" else margins)


def _decisions(model: Any, x: Vector, weights: np.ndarray) -> Vector:
    holds = "a support vector machine keeps its support vectors"
    # The number that `gamma="scale"` stood for has no public name.
    return _kernel_sum(model, x, model.support_vectors_, weights, model._gamma, holds) + model.intercept_


def _kernel_sum(model: Any, x: Vector, rows: Any, weights: np.ndarray, gamma: Any, holds: str) -> Vector:
    if model.kernel == "linear":
        # The sum is an affine map, which needs no training rows.
        return x @ (rows.T @ weights)
    return pairwise_kernel(model.kernel, x, rows, holds, gamma, model.degree, model.coef0) @ weights
