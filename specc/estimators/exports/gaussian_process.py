"""A Gaussian process's mean, and its classifier's probabilities by Laplace's approximation."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import erf
from sklearn.base import is_classifier
from sklearn.gaussian_process import kernels

from specc.estimators.exports.kernels import pairwise_kernel
from specc.exporting.operations import distances, join, products, softmax
from specc.exporting.outputs import Outputs, likeliest, no_and_yes
from specc.exporting.vector import NotExportable, Vector, constant

HOLDS = "a Gaussian process keeps its training rows"


def process(model: Any, x: Vector) -> Outputs:
    if not is_classifier(model):
        mean = _weighted(model.kernel_, x, model.X_train_, model.alpha_)
        # What `normalize_y` found has no public name.
        return Outputs(model._y_train_std * mean + model._y_train_mean)
    if model.n_classes_ == 2:
        mean, yes = _laplace(model.base_estimator_, x)
        return Outputs(mean > 0, no_and_yes(yes))
    if model.multi_class != "one_vs_rest":
        raise NotExportable(f"a Gaussian process with `multi_class: {model.multi_class}`")
    chances = join(_laplace(one, x)[1] for one in model.base_estimator_.estimators_)
    return likeliest(chances / chances.sum())


def quick_process(model: Any, x: Vector) -> Outputs:
    matern, linear, _ = np.exp(model.logs_[-3:])
    rows, weights, projection = model.rows_, model.weights_, model.projection(model.logs_)
    curved = _weighted(kernels.Matern(nu=model.nu), x @ projection, rows @ projection, matern * weights)
    total = curved + x @ (linear * rows.T @ weights)
    return likeliest(softmax(total + model.intercept_)) if is_classifier(model) else Outputs(total)


def _weighted(kernel: Any, x: Vector, rows: np.ndarray, weights: np.ndarray) -> Vector:
    """`kernel(x, rows) @ weights`. Only the terms that need the rows store them and pass over them."""
    match type(kernel):
        case kernels.Sum:
            return _weighted(kernel.k1, x, rows, weights) + _weighted(kernel.k2, x, rows, weights)
        case kernels.Product if type(kernel.k1) is kernels.ConstantKernel:
            return kernel.k1.constant_value * _weighted(kernel.k2, x, rows, weights)
        case kernels.DotProduct:
            return x @ (rows.T @ weights) + kernel.sigma_0**2 * weights.sum(axis=0)
    covariance = _covariance(kernel, x, rows)
    return covariance * weights.sum(axis=0) if covariance.width == 1 else covariance @ weights


def _covariance(kernel: Any, x: Vector, rows: np.ndarray | None) -> Any:
    """`kernel(x, rows)`, which is one number if it is the same for all. Without rows, `kernel.diag(x)`."""
    match type(kernel):
        case kernels.Sum:
            return _covariance(kernel.k1, x, rows) + _covariance(kernel.k2, x, rows)
        case kernels.Product:
            return _covariance(kernel.k1, x, rows) * _covariance(kernel.k2, x, rows)
        case kernels.Exponentiation:
            return _covariance(kernel.kernel, x, rows) ** kernel.exponent
        case kernels.ConstantKernel:
            return constant(kernel.constant_value)
        case kernels.WhiteKernel:
            return constant(kernel.noise_level if rows is None else 0)
        case kernels.DotProduct:
            return ((x * x).sum() if rows is None else products(x, rows, holds=HOLDS)) + kernel.sigma_0**2
        case kernels.RBF | kernels.Matern | kernels.RationalQuadratic | kernels.ExpSineSquared:
            return constant(1) if rows is None else _stationary(kernel, x, rows)
        case kernels.PairwiseKernel if rows is not None:
            options = kernel.pairwise_kernels_kwargs or {}
            options = {name: options[name] for name in ("degree", "coef0") if name in options}
            return pairwise_kernel(kernel.metric, x, rows, HOLDS, kernel.gamma, **options)
    raise NotExportable(f"the kernel {type(kernel).__name__}")


def _stationary(kernel: Any, x: Vector, rows: np.ndarray) -> Any:
    if type(kernel) is kernels.ExpSineSquared:
        sine = np.sin(np.pi / kernel.periodicity * distances(x, rows, holds=HOLDS))
        return np.exp(-2 * (sine / kernel.length_scale) ** 2)
    scale = np.asarray(kernel.length_scale)
    squares = distances(x / scale, rows / scale, "sqeuclidean", holds=HOLDS)
    if type(kernel) is kernels.RationalQuadratic:
        return (1 + squares / (2 * kernel.alpha)) ** -kernel.alpha
    nu = getattr(kernel, "nu", np.inf)
    if nu == np.inf:
        return np.exp(-0.5 * squares)
    if nu not in (0.5, 1.5, 2.5):
        raise NotExportable(f"a Matern kernel whose `nu` is {nu:g}")
    reach = np.sqrt(2 * nu * squares)
    return {0.5: 1, 1.5: 1 + reach, 2.5: 1 + reach + squares * (5 / 3)}[nu] * np.exp(-reach)


def _laplace(binary: Any, x: Vector) -> tuple[Vector, Vector]:
    """The latent mean, and the second class's probability."""
    # The library takes the logistic function to be this sum of five error functions.
    from sklearn.gaussian_process._gpc import COEFS, LAMBDAS

    rows, slopes = binary.X_train_, LAMBDAS.ravel()
    covariance = _covariance(binary.kernel_, x, rows) + np.zeros(len(rows))
    mean = covariance @ (binary.y_train_ - binary.pi_)
    explained = covariance @ solve_triangular(binary.L_, np.diag(binary.W_sr_), lower=True).T
    variance = _covariance(binary.kernel_, x, None) - (explained * explained).sum()
    integrals = erf(slopes * mean / np.sqrt(1 + 2 * slopes**2 * variance))
    return mean, (integrals @ COEFS + COEFS.sum()) / 2
