import numpy as np
import pytest

from specc.data.curves.landmarks import landmarks


@pytest.mark.parametrize("seed", range(10))
def test_the_two_lines_meet_their_definition_in_any_units(seed):
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 1, 257)
    y = np.tanh(rng.uniform(3, 20) * x) + rng.uniform(0, 0.5) * x
    found = landmarks(x[1:], y[1:])
    lines = np.trapezoid([0, found.yield_y, found.peak_y], [0, found.yield_x, found.peak_x])
    assert lines == pytest.approx(np.trapezoid(y, x))
    assert np.interp(0.6 * found.yield_x, x, y) == pytest.approx(0.6 * found.yield_y)
    assert found.ultimate_x == 1
    a, b = 10 ** rng.uniform(-4, 4, 2)
    assert landmarks(a * x, b * y) == pytest.approx(np.multiply(found, [b / a, a, b, a, b, a]))


def test_a_straight_line_yields_at_its_peak():
    assert landmarks([1, 2, 3], [2, 4, 6]) == pytest.approx((2, 3, 6, 3, 6, 3))


@pytest.mark.parametrize("y", [[0, 0, 0], [-3, -2, -1], [3, 2, 1], [0, np.nan, 1]])
def test_a_curve_that_does_not_rise_has_no_stiffness(y):
    assert np.isnan(landmarks([0, 1, 2], y).stiffness)


def test_a_negative_curve_has_its_landmarks_below_zero():
    assert landmarks([1, 2, 3], [-2, -4, -6]) == pytest.approx((-2, 3, -6, 3, -6, 3))


def test_noise_never_puts_the_yield_point_past_the_peak():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 33)[1:]
    for _ in range(300):
        found = landmarks(x, np.tanh(rng.uniform(0, 9) * x) + rng.normal(0, rng.uniform(0, 1), 32))
        assert 0 < found.yield_x <= found.peak_x <= found.ultimate_x
        assert 0 < found.yield_y / found.peak_y <= 1
