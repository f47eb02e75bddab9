"""The VAEGAN against the same networks in plain torch.nn, on simulated curves."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from sklearn.decomposition import PCA
from sklearn.metrics import root_mean_squared_error

from benchmarks.plain._vaegan import PlainGame, PlainVaegan
from specc.estimators.models.vaegan import Vaegan
from specc.estimators.models.vaegan_layers import DOWN, NOISE, generate
from specc.estimators.models.vaegan_torch import Game, Player


def simulated(rows=24, points=20):
    X = np.random.default_rng(rows).uniform(-1.7, 1.7, (rows, 3))
    return X, (3 + X[:, :1]) * np.tanh(np.linspace(0, 4, points)) - 7


@pytest.fixture(scope="module")
def fitted():
    return Vaegan(epochs=30, batch_size=8).fit(*simulated())


def counterparts(game, plain):
    """Each of our tensors, the plain parameter it stands for, and the view that lays that out like ours."""
    D, E = plain.discriminator, plain.encoder
    networks = [
        (game.generator, dict(plain.generator.named_children())),
        (game.discriminator, {"condition": D.condition, "hidden": D.dense[0], "verdict": D.dense[2]}),
        (game.discriminator, dict(zip(DOWN, D.down[:6:2], strict=True))),
        (game.encoder, dict(zip(DOWN, E.down[:6:2], strict=True))),
        (game.encoder, dict(zip(["hidden1", "hidden2", "estimate"], E.dense[::2], strict=True))),
        (game.encoder, dict(zip(["head", "guess"], E.head[::2], strict=True))),
    ]
    for player, layers in networks:
        for name, layer in layers.items():
            yield player.weights[f"{name}_bias"], layer.bias, lambda bias: bias[:, None]
            if name == "joined":
                yield player.weights["joined_condition"], layer.weight, lambda matrix: matrix[:, :256]
                yield player.weights["joined_noise"], layer.weight, lambda matrix: matrix[:, 256:]
            elif name.startswith("up"):
                yield player.weights[name], layer.weight, lambda kernel: kernel.flatten(1).T
            else:
                weight = layer.parametrizations.weight.original if name in DOWN else layer.weight
                yield player.weights[name], weight, lambda kernel: kernel.flatten(1)


def twins(model, random):
    game, plain = Game(model, 3, random), PlainGame(model, 3)
    for ours, theirs, view in counterparts(game, plain):
        view(theirs.data).copy_(ours.data)
    for network, directions in game.directions.items():
        for name, layer in zip(DOWN, getattr(plain, network).down[:6:2], strict=True):
            directions[name] = layer.parametrizations.weight[0]._v.clone()
    return game, plain


@pytest.mark.parametrize(
    ("rows", "weights"),
    [(32, {}), (5, {"paired": 0, "mismatch": 0}), (1, {"reconstruction": 0, "kl": 0, "information": 0})],
)
def test_losses_and_gradients_are_those_of_plain_torch(rows, weights, monkeypatch):
    random = np.random.default_rng(rows)
    game, plain = twins(Vaegan(dropout=0, **weights), random)
    curves, conditions, others = (game.tensor(random.uniform(-1, 1, (size, rows))) for size in (256, 3, 3))
    drawn = game.tensor(copy.deepcopy(random).standard_normal((NOISE + 3, rows), dtype=np.float32)).T
    slopes = {}

    def note(parameters):
        slopes.update({each: each.grad.clone() for each in parameters if each.grad is not None})

    monkeypatch.setattr(Player, "descend", lambda player: note(player.weights.values()))
    for adam in plain.generator_adam, plain.discriminator_adam, plain.encoder_adam:
        adam.step = lambda adam=adam: note(adam.param_groups[0]["params"])

    terms = game.step(curves, conditions, others)
    expected = plain.step(curves.T.reshape(-1, 1, 16, 16), conditions.T, others.T, *drawn.split(NOISE, dim=1))

    assert set(terms) == set(expected) - set(weights)
    for name, term in terms.items():
        assert term.item() == pytest.approx(expected[name], rel=1e-4)
    for ours, theirs, view in counterparts(game, plain):
        wanted = view(slopes[theirs])
        # Usually within 1e-6, but rounding can put one unit on the other side of a ReLU's kink.
        assert (slopes.get(ours, 0) - wanted).norm() <= 1e-2 * wanted.norm() + 1e-7


def test_weights_move_as_under_torch_adam():
    player = Player({"weights": np.arange(5, dtype="f4")}, 0.1, "cpu")
    ours, theirs = player.weights["weights"], torch.arange(5.0, requires_grad=True)
    adam = torch.optim.Adam([theirs], 0.1, betas=(0.5, 0.999))
    for _ in range(4):
        adam.zero_grad()
        (ours.sin().sum() + theirs.sin().sum()).backward()
        player.descend(), adam.step()
    torch.testing.assert_close(ours, theirs)


def test_numpy_generates_what_plain_torch_does():
    random = np.random.default_rng(0)
    game, plain = twins(Vaegan(), random)
    conditions, noise = game.tensor(random.normal(size=(4, 3))), game.tensor(random.normal(size=(2, NOISE)))
    weights = {name: each.detach().numpy() for name, each in game.generator.weights.items()}
    expected = [plain.generator(each.expand(4, -1), conditions).detach().flatten(1) for each in noise]
    np.testing.assert_allclose(generate(weights, conditions.numpy(), noise.numpy()), expected, atol=1e-6)


def test_the_plain_version_has_the_same_defaults():
    assert PlainVaegan().get_params() | {"device": "cpu"} == Vaegan().get_params()


def test_new_rows_are_predicted_far_better_than_by_the_mean_curve(fitted):
    X, y = simulated(30)
    assert root_mean_squared_error(y, fitted.predict(X)) < 0.4 * y.std(axis=0).mean()


def briefly(smooth, X, y):
    paired_only = {"adversarial": 0, "reconstruction": 0, "kl": 0, "information": 0}
    return Vaegan(epochs=10, batch_size=8, learning_rate=1e-3, smooth=smooth, **paired_only).fit(X, y)


def bends(curves):
    return np.abs(np.diff(curves, 2)).mean()


@pytest.mark.parametrize(("sign", "noise"), [(-1, 0), (1, 0.001)])
def test_our_curves_are_as_smooth_as_measured_ones_and_keep_their_sign(sign, noise):
    X, y = simulated(16, 256)
    y = sign * np.abs((y + 7) * np.exp(X[:, :1]) + np.random.default_rng(0).normal(0, noise, y.shape))
    new = 2 * simulated(10)[0]
    ours, raw = (briefly(smooth, X, y).draws(new, 4) for smooth in ("auto", False))
    assert bends(raw) > 10 * bends(y) and bends(ours) < 2 * bends(y)
    assert (sign * ours >= 0).all() and np.ptp(ours, axis=1).max() > 0.01 * np.ptp(y)


def test_the_filter_is_a_regression_for_each_principal_component():
    X, y = simulated(12, 40)
    y += np.random.default_rng(0).normal(0, 0.05, y.shape)
    ours, raw = (briefly(smooth, X, y) for smooth in (True, False))
    components = PCA(11).fit(y)
    given, wanted = components.transform(raw.predict(X)), components.transform(y)
    slopes = np.clip([np.polyfit(*pair, 1)[0] for pair in zip(given.T, wanted.T, strict=True)], 0, 1)
    expected = components.inverse_transform((given - given.mean(axis=0)) * slopes).clip(y.min(), y.max())
    assert slopes[0] > 0.5
    # Each draw is clipped before the mean is taken, so points at the ends of the range differ.
    np.testing.assert_allclose(ours.predict(X)[:, 1:10], expected[:, 1:10], atol=1e-6)


def test_the_published_model_is_not_smoothed():
    X, y = simulated(5)
    auto, raw = (Vaegan(epochs=1, paired=0, smooth=one).fit(X, y).predict(X) for one in ("auto", False))
    np.testing.assert_array_equal(auto, raw)


def test_history_has_every_term_by_epoch(fitted):
    terms = "real_or_fake", "mismatch", "adversarial", "reconstruction", "kl", "information", "paired"
    assert {key: len(each) for key, each in fitted.history_.items()} == {
        ("train", term): 30 for term in terms
    }
    assert fitted.history_["train", "paired"][-1] < fitted.history_["train", "paired"][0] / 5


def test_a_prediction_is_the_mean_of_draws_and_ignores_other_rows(fitted):
    X, _ = simulated(5)
    draws = fitted.draws(X, 16)
    assert draws.shape == (16, 5, 20) and draws.std(axis=0)[:, 1:].min() > 0
    np.testing.assert_array_equal(draws.mean(axis=0), fitted.predict(X))
    np.testing.assert_array_equal(fitted.predict(X)[3:4], fitted.predict(X[3:4]))


@pytest.mark.parametrize("points", [1, 2, 256, 300])
def test_any_number_of_points_comes_back(points):
    X, y = simulated(3, points)
    assert Vaegan(epochs=1).fit(X, y).predict(X).shape == y.shape


@pytest.mark.parametrize(
    ("params", "ranked"), [({}, True), ({"paired": 0}, False), ({"paired": 0, "rank_inputs": True}, True)]
)
def test_ranked_inputs_stop_at_the_training_range_and_published_ones_do_not(params, ranked):
    far, farther = Vaegan(epochs=1, **params).fit(*simulated(5)).predict([[3, 3, 3], [9, 9, 9]])
    assert (far == farther).all() == ranked


def test_the_seed_alone_decides_and_global_streams_are_untouched():
    X, y = simulated(5)
    before = torch.get_rng_state(), pickle.dumps(np.random.get_state())
    first, again, other = (Vaegan(epochs=2, random_state=seed).fit(X, y).predict(X) for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()
    assert torch.equal(before[0], torch.get_rng_state()) and before[1] == pickle.dumps(np.random.get_state())


def test_a_fitted_model_predicts_without_torch(fitted):
    script = "import pickle, sys; pickle.load(sys.stdin.buffer).predict([[0, 0, 0]])"
    script += "; print('torch' in sys.modules)"
    ran = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(fitted), capture_output=True)
    assert ran.stdout.strip() == b"False", ran.stderr


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"learning_rate": 1e20}, "diverged"),
        ({"paired": 0, "adversarial": 0, "reconstruction": 0}, "learns nothing"),
        ({"kl": -1}, "'kl' parameter"),
    ],
)
def test_hopeless_settings_raise_with_a_reason(params, message):
    with pytest.raises(ValueError, match=message):
        Vaegan(epochs=3, **params).fit(*simulated(5))
