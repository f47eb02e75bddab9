import numpy as np
import pytest

from specc.scoring.intervals import HeldFold, interval_of, reaches


def interval(actual, predicted, groups=None, level=0.9, **options):
    groups = np.arange(len(actual)) if groups is None else groups
    folds = [
        HeldFold(actual[own], predicted[own], groups[own]) for own in (groups % 5 == k for k in range(5))
    ]
    return interval_of(folds, actual, level, **options)


@pytest.mark.parametrize("digits", [0, 12])
def test_bounds_are_the_weighted_quantiles_of_every_fold_prediction_and_residual(digits):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), random.integers(1, 9, 60))
    predicted = random.uniform(-9, 30, len(groups)).round(digits)
    actual = (predicted + random.normal(size=len(groups)) * (10 + predicted) / 5).round(digits)
    by_fold = (random.uniform(-9, 30, 200) + random.normal(size=(5, 200))).round(digits)
    found = interval(actual, predicted, groups)
    scale = found.scale
    assert len(scale.units) > 1
    low, high, unit = (part[groups % 5] for part in scale.anchors(by_fold))
    reach = unit * scale.residuals(actual, predicted)[:, None]
    weights = 1 / np.bincount(groups)[groups]
    lower, upper = (
        np.quantile(sums, 0.9 * 61 / 60 - 1e-11, axis=0, weights=weights, method="inverted_cdf")
        for sums in (reach - low, reach + high)
    )
    expected = scale.restored(np.array([-lower, upper]))
    assert np.array(found.bounds(np.median(by_fold, axis=0), by_fold)) == pytest.approx(expected)


def test_each_group_weighs_the_same_and_too_few_give_no_interval():
    groups, residuals = np.array([0] * 90 + list(range(1, 10))), np.array([-100.0] * 90 + list(range(1, 10)))
    assert interval(residuals, np.zeros(99), groups, 0.8).bounds(np.zeros(1), np.zeros((5, 1))) == (-9, 9)
    assert reaches(0.9, 9) and not reaches(0.9, 8)


TARGETS = {
    "even": lambda size, noise: (size, size + noise),
    "relative": lambda size, noise: (np.exp(size), np.exp(size + noise)),
    "negative": lambda size, noise: (-np.exp(size), -np.exp(size + noise)),
    "root": lambda size, noise: (np.exp(size), np.abs(np.exp(size) + noise * np.exp(size / 2))),
    "offset": lambda size, noise: (1000 + size, 1000 + size + noise * size),
    "shrinking": lambda size, noise: (size, size + noise * (5.2 - size)),
    "zeros": lambda size, noise: (np.exp(size) - 3, np.maximum(np.exp(size + noise) - 3, 0)),
    "both signs": lambda size, noise: (np.sinh(2 * size - 5), np.sinh(2 * size - 5 + noise)),
    "a line through a curve": lambda size, noise: (22 * size - 25, np.exp(size + noise)),
}


@pytest.mark.parametrize("name", TARGETS)
def test_each_quarter_of_the_predictions_is_covered_and_the_target_keeps_its_sign(name):
    random, shares = np.random.default_rng(0), []
    for _ in range(10):
        (held, known), (predicted, actual) = (
            TARGETS[name](np.sort(random.uniform(0, 5, rows)), random.normal(0, 0.3, rows))
            for rows in (200, 1000)
        )
        lower, upper = interval(known, held).bounds(predicted, [predicted] * 5)
        shares.append(((lower <= actual) & (actual <= upper)).reshape(4, -1).mean(axis=1))
        assert (lower <= upper).all()
        assert lower.min() >= 0 or known.min() < 0
        assert upper.max() <= 0 or known.max() > 0
    assert 0.87 < np.mean(shares) < 0.93 and np.mean(shares, axis=0).min() > 0.8


def test_a_prediction_below_zero_still_gets_room_for_the_smallest_values():
    random = np.random.default_rng(0)
    predicted = np.exp(random.uniform(1, 6, 200))
    actual, new = predicted * random.lognormal(0, 0.2, 200), np.array([-40, 0, 1e-6])
    lower, upper = interval(actual, predicted).bounds(new, [new] * 5)
    assert lower == pytest.approx(0, abs=1e-6) and (upper > actual.min()).all()


def test_the_interval_holds_the_final_prediction_and_its_errors_when_folds_go_forward():
    actual, stale = np.tile([-1.0, 1.0], 25), np.zeros((5, 1))
    assert interval(actual, np.zeros(50)).bounds(np.array([5.0]), stale) == (-1, 5)
    assert interval(actual, np.zeros(50), forward=True).bounds(np.array([5.0]), stale) == (-1, 6)


def test_the_unit_of_the_target_changes_nothing():
    random = np.random.default_rng(0)
    predicted, actual = TARGETS["zeros"](random.uniform(0, 5, 200), random.normal(0, 0.3, 200))
    plain, tiny = (
        np.divide(
            interval(unit * actual, unit * predicted).bounds(unit * predicted, [unit * predicted] * 5), unit
        )
        for unit in (1, 1e-18)
    )
    assert tiny == pytest.approx(plain)
