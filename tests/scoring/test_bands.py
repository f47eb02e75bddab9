"""The prediction interval of a curve, on simulated curves whose errors are known."""

import numpy as np
import pytest
from scipy.stats import norm

from tests.scoring.test_intervals import interval

X = np.arange(1, 41) / 40
SHAPE, SPREAD = np.tanh(8 * X) - 0.4 * X, 0.03 + 0.12 * X


def curves(random, count, power=1.0):
    """Actual and predicted curves, and the errors' standard deviation: `SPREAD` times a power of the size."""
    sizes = np.exp(np.sort(random.uniform(1, 4, (count, 1)), axis=0))
    first, second = random.normal(size=(2, count, 1))
    deviation = SPREAD * sizes**power
    return (
        sizes * SHAPE + deviation * (first * np.cos(2 * X) + second * np.sin(2 * X)),
        sizes * SHAPE,
        deviation,
    )


def band(actual, predicted, new, groups=None, level=0.9):
    return np.array(interval(actual, predicted, groups, level).bounds(new, [new] * 5))


@pytest.mark.parametrize("power", [0, 0.5, 1])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_with_many_curves_the_band_is_the_normal_one_at_each_point_and_size(power, level):
    random = np.random.default_rng(0)
    (actual, predicted, _), (_, new, deviation) = curves(random, 3000, power), curves(random, 9, power)
    upper = band(actual, predicted, new, level=level)[1]
    assert upper - new == pytest.approx(norm.ppf((1 + level) / 2) * deviation, rel=0.06)


def test_with_few_curves_the_band_holds_along_the_curve_and_is_smooth():
    random, shares = np.random.default_rng(0), []
    for _ in range(30):
        (known, held, _), (actual, new, _) = curves(random, 40), curves(random, 100)
        lower, upper = band(known, held, new)
        shares.append((lower <= actual) & (actual <= upper))
        assert np.abs(np.diff([lower, upper], 2)).mean() < 1.3 * np.abs(np.diff(new, 2)).mean()
    by_size = np.mean(shares, axis=(0, 2)).reshape(4, -1).mean(axis=1)
    assert 0.89 < np.mean(shares) < 0.94 and min(*np.mean(shares, axis=(0, 1)), *by_size) > 0.85


def test_copies_of_a_curve_in_its_group_change_nothing():
    actual, predicted, _ = curves(np.random.default_rng(0), 30)
    groups = np.repeat(np.arange(30), [1, 64, 2] * 10)
    copied = band(actual[groups], predicted[groups], predicted, groups)
    assert copied == pytest.approx(band(actual, predicted, predicted), rel=1e-3)


def test_a_stretch_of_zeros_does_not_narrow_the_rest():
    actual, predicted, _ = curves(np.random.default_rng(0), 200)
    padded = [np.pad(part, [(0, 0), (40, 0)]) for part in (actual, predicted, predicted)]
    found = band(*padded)
    assert found[..., :40] == pytest.approx(0, abs=1e-5)
    assert found[..., 40:] == pytest.approx(band(actual, predicted, predicted), rel=0.02)


@pytest.mark.parametrize("unit", [1, -1, 1e-18])
def test_the_band_keeps_the_sign_in_any_unit_and_a_flat_prediction_has_one(unit):
    random = np.random.default_rng(0)
    predicted = curves(random, 50)[1]
    actual, new = predicted * random.lognormal(0, 1, (50, 1)), predicted[:3] * [[1], [0], [-1]]
    found = np.sort(band(unit * actual, unit * predicted, unit * new) / unit, axis=0)
    assert found == pytest.approx(band(actual, predicted, new))
    assert found[0].min() == 0 and (found[1] > 0).all()
    assert band(actual - actual.mean(), predicted - actual.mean(), new)[0].min() < -actual.mean()
    actual[0, 0] = -0.01 * actual.max()
    found = band(unit * actual, unit * predicted, unit * new) / unit
    assert found.min() == pytest.approx(actual[0, 0])


@pytest.mark.parametrize("size", [0, 1])
def test_exact_predictions_have_no_width(size):
    exact = size * curves(np.random.default_rng(0), 20)[1]
    assert (band(exact, exact, exact) == exact).all()
