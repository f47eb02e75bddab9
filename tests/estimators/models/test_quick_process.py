import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel

from specc.estimators import QuickProcess, QuickProcessClassifier

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(50, 3))
y = np.sin(X[:, 0]) + X[:, 1] / 2 + RANDOM.normal(0, 0.05, 50)
GROUPS = np.arange(50) // 5
TOGETHER = GROUPS[:, None] == GROUPS


def covariance(model, A, B):
    """By scikit-learn's kernels."""
    signal, linear, _ = np.exp(model.logs_[-3:])
    projection = model.projection(model.logs_)
    return signal * Matern(nu=model.nu)(A @ projection, B @ projection) + linear * A @ B.T


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5])
def test_it_is_scikit_learns_with_the_same_kernel(nu):
    model = QuickProcess(nu).fit(X, y)
    *scales, signal, linear, noise = np.exp(model.logs_)
    kernel = signal * Matern(scales, nu=nu) + linear * DotProduct(0.0, "fixed") + WhiteKernel(noise)
    plain = GaussianProcessRegressor(kernel, alpha=1e-6, optimizer=None).fit(X, y)
    assert model.predict(X + 0.2) == pytest.approx(plain.predict(X + 0.2), abs=1e-6)
    value = model.negative_evidence(model.logs_, X, y)[0]
    assert -value - 25 * np.log(2 * np.pi) == pytest.approx(plain.log_marginal_likelihood_value_, abs=1e-4)
    assert np.argmin(scales) == 0


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5])
@pytest.mark.parametrize(("mixing", "together"), [(0, None), (0.3, TOGETHER)])
def test_the_gradient_is_the_numeric_one(nu, mixing, together):
    targets = np.column_stack([y, y**2])
    model = QuickProcess(nu, steps=2, mixing=mixing, offsets=together is not None).fit(X, targets, GROUPS)
    slope = approx_fprime(model.logs_, lambda at: model.negative_evidence(at, X, targets, together)[0], 1e-7)
    assert model.negative_evidence(model.logs_, X, targets, together)[1] == pytest.approx(slope, abs=2e-3)


def test_groups_have_offsets_that_predictions_leave_out():
    shifted = y + np.random.default_rng(1).normal(size=10)[GROUPS]
    model = QuickProcess(offsets=True).fit(X, shifted, GROUPS)
    offset, noise = np.exp(model.logs_[[-4, -1]])
    whole = covariance(model, X, X) + offset * TOGETHER + (noise + 1e-6) * np.eye(50)
    value = model.negative_evidence(model.logs_, X, shifted, TOGETHER)[0]
    assert -value - 25 * np.log(2 * np.pi) == pytest.approx(multivariate_normal(cov=whole).logpdf(shifted))
    assert model.predict(X) == pytest.approx(covariance(model, X, X) @ np.linalg.solve(whole, shifted))
    assert np.std(model.predict(X) - y) < np.std(QuickProcess().fit(X, shifted, GROUPS).predict(X) - y) / 2


def test_mixing_finds_an_oblique_direction():
    new = np.random.default_rng(1).normal(size=(200, 3))
    known, wanted = (np.sin(1.5 * (rows[:, 0] - rows[:, 1])) for rows in (X, new))
    plain, mixed = (np.std(QuickProcess(mixing=one).fit(X, known).predict(new) - wanted) for one in (0, 0.3))
    assert mixed < plain / 2


def test_the_classifier_is_the_mode_of_the_posterior():
    labels = y + np.random.default_rng(1).normal(0, 0.5, 50) > 0
    model = QuickProcessClassifier(0.5).fit(X, labels)
    prior = covariance(model, X, X)
    root = np.linalg.cholesky(prior * model.variance / prior.diagonal().mean())

    def loss(values):
        odds = root @ values[1:] + values[0]
        return (np.logaddexp(0, odds) - labels * odds).sum() + values[1:] @ values[1:] / 2

    mode = minimize(loss, np.zeros(51)).x
    assert model.predict_proba(X)[:, 1] == pytest.approx(expit(root @ mode[1:] + mode[0]), abs=5e-3)
