import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

from specc.estimators import GaussianProcess, GaussianProcessClasses

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RANDOM = np.random.default_rng(0)
X = np.column_stack([np.repeat(np.arange(6.0), 8), np.tile([0.0, 1.0], 24)])
y = np.sin(X[:, 0] / 2) + X[:, 1] + RANDOM.normal(0, 0.05, 48)
NEAR = X + np.array([0.01, 0])


def kernel(scale, **bounds):
    return 1.0 * Matern(scale, nu=2.5, **bounds) + WhiteKernel(0.1)


def test_a_sound_fit_is_the_librarys():
    plain = GaussianProcessRegressor(kernel(np.ones(2))).fit(X, y)
    assert np.array_equal(GaussianProcess(kernel(1.0)).fit(X, y).predict(NEAR), plain.predict(NEAR))


def test_a_scale_that_collapses_leaves_no_spikes():
    """From so short a start the likelihood is flat, as it is after an optimizer's overshoot."""
    plain = GaussianProcessRegressor(kernel(np.full(2, 1e-3))).fit(X, y)
    assert np.abs(plain.predict(NEAR) - y).max() > 1
    assert GaussianProcess(kernel(1e-3)).fit(X, y).predict(NEAR) == pytest.approx(y, abs=0.15)
    classes = X[:, 0] // 2
    assert GaussianProcessClasses(kernel(1e-3)).fit(X, classes).score(NEAR, classes) == 1


def test_bounds_that_were_written_are_kept():
    model = GaussianProcess(kernel(1e-3, length_scale_bounds=(1e-4, 1e-2))).fit(X, y)
    assert model.kernel_.k1.k2.length_scale.max() <= 1e-2
