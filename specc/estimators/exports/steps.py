"""The steps that change the columns: polynomial terms, splines and principal components."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from specc.estimators.preprocessing.transformers import Transformer
from specc.exporting.operations import join, searchsorted, take, where
from specc.exporting.vector import NotExportable, Vector, constant


def transformed(transformer: Transformer, x: Vector) -> Vector:
    """As `Transformer.transform`."""
    step, takes = transformer.step, transformer.takes
    if type(step) not in _STEPS:
        raise NotExportable(f"the step {type(step).__name__}")
    if takes is not None and not len(takes):
        return x
    output = _STEPS[type(step)](step, x if takes is None else x[takes])
    output = output if transformer.keeps is None else output[transformer.keeps]
    return output if takes is None else join([output, x[np.delete(np.arange(x.width), takes)]])


def _polynomial(step: Any, x: Vector) -> Vector:
    """As the library does, each term multiplies from its last column to its first."""
    factors = np.full((len(step.powers_), max(step.powers_.sum(axis=1).max(), 1)), x.width)
    for term, powers in zip(factors, step.powers_, strict=True):
        term[: powers.sum()] = np.repeat(np.arange(x.width), powers)[::-1]
    padded = join([x, 1.0])
    terms = padded[factors[:, 0]]
    for columns in factors.T[1:]:
        terms = terms * padded[columns]
    return terms


def _components(step: Any, x: Vector) -> Vector:
    scores = x @ step.components_.T - step.mean_ @ step.components_.T
    return scores / np.sqrt(step.explained_variance_).clip(np.spacing(1.0)) if step.whiten else scores


def _splines(step: Any, x: Vector) -> Vector:
    # Below degree 2, the library's linear extrapolation starts at other knots from the second column on.
    if step.extrapolation == "error" or (step.extrapolation == "linear" and step.degree < 2):
        raise NotExportable(f"splines of degree {step.degree} with the extrapolation {step.extrapolation}")
    low, high = np.array([[one.t[one.k], one.t[-one.k - 1]] for one in step.bsplines_]).T
    if step.extrapolation == "periodic":
        turned = np.fmod(x - low, high - low)
        inside = where(high > low, low + where(turned < 0, turned + (high - low), turned), 0)
    else:
        inside = x
    kept = slice(None if step.include_bias else -1)
    values = join(_basis(one, value)[kept] for one, value in zip(step.bsplines_, inside, strict=True))
    owners = np.repeat(np.arange(x.width), values.width // x.width)
    if step.extrapolation in ("constant", "linear"):
        # Beyond each end lies a straight line, which two of the library's own values give.
        reach = np.maximum(abs(low), abs(high)) + 1
        for beyond, end, stride in ((x < low, low, -reach), (x > high, high, reach)):
            near, far = Transformer(step).transform(np.array([end + stride, end + 2 * stride]))
            values = where(beyond[owners], near + (far - near) * ((x - end) / stride - 1)[owners], values)
    return where(np.isnan(x)[owners], 0, values) if getattr(step, "handle_missing", "") == "zeros" else values


def _basis(spline: Any, x: Vector) -> Vector:
    """De Boor's recurrence, in SciPy's order of operations. Outside its span a spline is exactly 0."""
    knots, degree = spline.t, spline.k
    span = (searchsorted(knots, x, "right") - 1).clip(degree, len(knots) - degree - 2)
    active = constant(1.0)
    for level in range(1, degree + 1):
        upper = span + np.arange(1, level + 1)
        right, left = take(knots, upper), take(knots, upper - level)
        weights = where(right == left, 0, active / (right - left))
        active = join([0.0, weights * (x - left)]) + join([weights * (right - x), 0.0])
    terms = [take(spline.c, span + (at - degree)) * value for at, value in enumerate(active)]
    return sum(terms[1:], terms[0])


_STEPS: dict[type, Callable[[Any, Vector], Vector]] = {
    PolynomialFeatures: _polynomial,
    SplineTransformer: _splines,
    PCA: _components,
}
