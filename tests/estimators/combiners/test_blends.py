import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import huber, softmax
from sklearn.metrics import log_loss

from specc.estimators.combiners.blends import LEAST_SCORE, Blend, ScoreBlend

RANDOM = np.random.default_rng(0)
y = np.exp(RANDOM.normal(size=60))
MEMBERS = y[:, None] + RANDOM.standard_t(3, (60, 3)) * np.column_stack([0.1 * y, 0.1 + 0 * y, 0.3 + 0 * y])
GROUPS = np.r_[np.zeros(25), np.arange(1, 36)]
COUNTS = np.r_[np.full(25, 1 / 5), np.ones(35)]


def best_weights(loss):
    whole = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    return minimize(loss, np.ones(3) / 3, bounds=[(0, 1)] * 3, constraints=whole, tol=1e-12).x


def test_least_squares_is_shrunk_and_counts_a_group_as_the_root_of_its_size():
    least = np.average((MEMBERS - y[:, None]) ** 2, axis=0, weights=COUNTS).min()
    best = best_weights(
        lambda weights: COUNTS @ (MEMBERS @ weights - y) ** 2 / least + 50 * weights @ weights
    )
    assert Blend("squared").fit(MEMBERS, y, GROUPS).weights_ == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize(
    ("loss", "knee", "size"), [("huber", 1, 1), ("absolute", 0.1, 1), ("relative", 0.1, y)]
)
def test_each_loss_is_the_least_on_the_simplex(loss, knee, size):
    def errors(weights):
        return (MEMBERS @ weights - y) / size

    typical = np.sqrt(np.mean(errors(best_weights(lambda weights: (errors(weights) ** 2).sum())) ** 2))
    best = best_weights(lambda weights: huber(knee * typical, errors(weights)).sum())
    assert Blend(loss, shrinkage=0).fit(MEMBERS, y).weights_ == pytest.approx(best, abs=5e-3)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_target_of_one_sign_keeps_it(sign):
    blend = Blend().fit(sign * MEMBERS, sign * y)
    wanted = blend.weights_ @ [y.min() / 2, 1, 2]
    assert blend.predict(sign * np.array([[-500.0, 1, 2]])) == pytest.approx([sign * wanted])
    assert Blend().fit(MEMBERS - 1, y - 1).predict(np.full((1, 3), -500.0)) == pytest.approx([-500])


def test_a_curves_error_is_its_root_mean_square():
    curves = np.outer(y, [1, 2, 3])
    members = [curves + RANDOM.standard_t(2, (60, 1)) * RANDOM.normal(0, one, (60, 3)) for one in (1, 1, 2)]
    blend = Blend("absolute", one_unit=True, shrinkage=0).fit(np.hstack(members), curves)
    best = best_weights(
        lambda weights: np.linalg.norm(np.tensordot(weights, members, 1) - curves, axis=1).mean()
    )
    assert blend.weights_ == pytest.approx(best, abs=0.01)
    kept = np.clip(members, y.min() / 2, None)
    assert blend.predict(np.hstack(members)) == pytest.approx(np.tensordot(blend.weights_, kept, 1))


@pytest.mark.parametrize("loss", ["huber", "relative"])
@pytest.mark.parametrize("target", [0 * y, y * (y > 1)])
def test_zeros_and_perfect_members_leave_finite_weights(loss, target):
    members = np.column_stack([target, target])
    assert Blend(loss).fit(members, target).weights_ == pytest.approx([0.5, 0.5])


def test_the_blend_of_scores_has_the_least_penalised_log_loss():
    labels = np.arange(60) % 3
    scores = [softmax(np.eye(3)[labels] * sure + RANDOM.normal(size=(60, 3)), axis=1) for sure in (2, 1, 0)]

    def chances(powers):
        product = np.prod(
            [(one + LEAST_SCORE) ** power for one, power in zip(scores, powers, strict=True)], 0
        )
        return product / product.sum(axis=1, keepdims=True)

    def loss(powers):
        misfit = log_loss(labels, chances(powers), normalize=False, sample_weight=COUNTS)
        return misfit + 50 * 3 * powers.var() + 5 * (powers.sum() - 1) ** 2

    best = minimize(loss, np.ones(3), bounds=[(0, None)] * 3).x
    blend = ScoreBlend(np.arange(9).reshape(3, 3)).fit(np.hstack(scores), labels, GROUPS)
    assert blend.predict_proba(np.hstack(scores)) == pytest.approx(chances(best), abs=1e-3)
