import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error as rmse
from threadpoolctl import threadpool_limits

from specc.estimators.models.bayesian_net import (
    BayesianNet,
    ByRows,
    ByWeights,
    Network,
    first_decay,
    first_weights,
    smaller_form,
    train,
)

NOISE = 0.25
TRUTHS = {
    "plane": (9, lambda X: X[:, 0] + X[:, 1]),
    # These two have no linear trend for a young net to hold on to.
    "saddle": (4, lambda X: 8 * (X[:, 0] - 0.5) * (X[:, 1] - 0.5)),
    "wave": (1, lambda X: np.cos(9 * X[:, 0])),
    # This trend brings a strong first decay, which must not flatten the wave.
    "tilted wave": (1, lambda X: 8 * X[:, 0] + np.cos(9 * X[:, 0])),
}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def simulated(name, seed=0, rows=60):
    width, truth = TRUTHS[name]
    random = np.random.default_rng(seed)
    X, fresh = random.random((rows, width)), random.random((500, width))
    return X, truth(X) + random.normal(0, NOISE, rows), fresh, truth(fresh)


@pytest.mark.parametrize("hidden", [4, [20], [12, 12]], ids=str)
@pytest.mark.parametrize("name", TRUTHS)
def test_it_neither_interpolates_noise_nor_collapses(name, hidden):
    for seed in range(5):
        X, y, fresh, truth = simulated(name, seed)
        model = BayesianNet(hidden, random_state=seed).fit(X, y)
        assert 2 < model.gamma_ < 0.51 * len(y)
        assert rmse(y, model.predict(X)) > 0.4 * NOISE
        assert rmse(truth, model.predict(fresh)) < min(0.7 * truth.std(), 2 * NOISE)


@pytest.mark.parametrize("name", TRUTHS)
def test_the_first_decay_follows_the_r2_of_least_squares(name):
    X, y, _, _ = simulated(name)
    r2 = LinearRegression().fit(X, y).score(X, y)
    with_a_copy_and_a_constant = np.column_stack([X, X[:, 0], np.zeros(len(X))])
    assert first_decay(Network(with_a_copy_and_a_constant, [3], True), y) == pytest.approx(0.01 * 50**r2)


def test_the_cap_is_what_stops_interpolation():
    X, y, fresh, truth = simulated("plane", seed=4, rows=30)
    loose, usual = (BayesianNet([12, 12], gamma_cap=cap).fit(X, y) for cap in (0.999, 0.5))
    assert loose.gamma_ > 29
    assert rmse(truth, usual.predict(fresh)) < rmse(truth, loose.predict(fresh))


def test_standardised_and_unit_scaled_data_give_the_same_net():
    X, y, _, _ = simulated("saddle")
    standard = (X - X.mean(0)) / X.std(0)
    one = BayesianNet().fit(standard, (y - y.mean()) / y.std()).predict(standard) * y.std() + y.mean()
    other = BayesianNet().fit(X, (y - y.min()) / np.ptp(y)).predict(X) * np.ptp(y) + y.min()
    np.testing.assert_allclose(one, other, atol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_it_matches_brnn_on_the_slump_table_from_every_seed(public_data, seed):
    table = np.loadtxt(public_data / "uci-slump" / "slump_test.data", delimiter=",", skiprows=1)
    X, y = table[:, 1:8], table[:, 10]
    model = BayesianNet(3, output_bias=False, random_state=seed).fit(X, y)
    brnn = {"gamma": 26.2102, "alpha": 0.9653, "beta": 1116.13, "weight_count": 27, "epochs": model.n_iter_}
    assert model.details() == pytest.approx(brnn, rel=1e-3)
    assert model.gamma_ == pytest.approx(26.21, abs=0.005)
    assert rmse(y, model.predict(X)) == pytest.approx(0.37775, abs=1e-4)


@pytest.mark.parametrize("output_bias", [True, False])
@pytest.mark.parametrize("hidden", [[1], [3], [8, 6], [3, 4, 2]], ids=str)
class TestAlgebra:
    def test_the_jacobian_matches_finite_differences(self, hidden, output_bias):
        network = Network(simulated("saddle")[0], hidden, output_bias)
        weights = np.random.default_rng(0).normal(size=network.size)
        nudges = 1e-6 * np.eye(network.size)
        changes = [network.forward(weights + d)[0] - network.forward(weights - d)[0] for d in nudges]
        jacobian = network.jacobian(weights, network.forward(weights)[1])
        np.testing.assert_allclose(jacobian, np.transpose(changes) / 2e-6, atol=1e-7)

    def test_both_forms_give_the_same_weights_and_the_textbook_gamma(self, hidden, output_bias):
        X, y, _, _ = simulated("saddle")
        network = Network(2 * X - 1, hidden, output_bias)
        start = first_weights(network, 0)
        one, other = (train(form(network), y, start, 25, 1e-4, 0.5) for form in (ByRows, ByWeights))
        np.testing.assert_allclose(one.weights, other.weights, atol=1e-7)
        J = network.jacobian(one.weights, network.forward(one.weights)[1])
        inverse = np.linalg.inv(one.beta * J.T @ J + one.alpha * np.eye(network.size))
        assert [one.gamma, other.gamma] == pytest.approx([network.size - one.alpha * np.trace(inverse)] * 2)


def test_the_smaller_form_is_used():
    X = simulated("saddle")[0]
    assert isinstance(smaller_form(Network(X, [3], True)), ByWeights)
    assert isinstance(smaller_form(Network(X, [30], True)), ByRows)


def test_a_fit_that_diverges_says_why(monkeypatch):
    monkeypatch.setattr(
        "specc.estimators.models.bayesian_net.first_weights", lambda n, _: np.full(n.size, np.nan)
    )
    with pytest.raises(ValueError, match="diverged: its error is not finite"):
        BayesianNet().fit(*simulated("wave")[:2])


@pytest.mark.parametrize("hidden", [2, [12, 12]], ids=str)
def test_targets_that_are_constant_exact_or_pure_noise_fit(hidden):
    X, _, fresh, _ = simulated("saddle")
    assert (BayesianNet(hidden).fit(X, np.full(len(X), 7.5)).predict(fresh) == 7.5).all()
    assert rmse(fresh[:, 0], BayesianNet(hidden).fit(X, X[:, 0]).predict(fresh)) < 1e-3
    noise = np.random.default_rng(1).normal(size=len(X))
    assert BayesianNet(hidden).fit(X, noise).predict(fresh).std() < noise.std()


def test_epochs_bounds_the_steps():
    assert BayesianNet(epochs=4).fit(*simulated("wave")[:2]).details()["epochs"] == 4


@pytest.mark.parametrize("hidden", [[], [0], [2.5], [True], 0, "5"], ids=str)
def test_a_bad_layout_is_refused(hidden):
    with pytest.raises(ValueError, match="hidden"):
        BayesianNet(hidden).fit(*simulated("wave")[:2])


def test_several_targets_are_refused():
    X = simulated("saddle")[0]
    with pytest.raises(ValueError, match="predicts one target"):
        BayesianNet().fit(X, X[:, :2])
