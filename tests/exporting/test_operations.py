import itertools

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import pairwise_distances

from specc.exporting import operations as traced
from specc.exporting.vector import BINARY, UNARY, NotExportable, constant
from tests.browser import evaluate, inputs

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

AWKWARD = np.array(
    [
        *(0.0, 0.3, 0.49999999999999994, 0.5, 1, 1.5, 2, 2.5, 3, 800, 2**24 + 1, 2**52 + 1),
        *(5e-324, 1e-45, 3.4028235677973366e38, 1e308, np.inf, np.nan),
    ]
)
AWKWARD = np.concatenate([AWKWARD, -AWKWARD])


def tied(rows=40, width=12):
    """Few distinct values, and from no gap in the first rows to only gaps in the last."""
    random = np.random.default_rng(0)
    table = random.integers(-3, 4, (rows, width)).astype(float)
    table[random.random(table.shape) < np.linspace(-0.5, 1, rows)[:, None]] = np.nan
    return table


def assert_same(got, expected, name=""):
    expected = np.asarray(expected, dtype=float).reshape(got.shape)
    assert_allclose(got, expected, rtol=1e-14, atol=1e-320, err_msg=name)
    # NumPy leaves the sign of the larger of 0 and -0 to the processor.
    if "max" not in name and "min" not in name:
        zeros = expected == 0
        assert_array_equal(np.signbit(got[zeros]), np.signbit(expected[zeros]), err_msg=name)


def test_functions_of_one_number_equal_numpy():
    functions = {name: getattr(np, name, None) or getattr(scipy.special, name) for name in UNARY}
    x = inputs(1)
    outputs = {name: function(x) for name, function in functions.items()}
    got = evaluate(outputs | {"single": x.as_single()}, AWKWARD[:, None])
    for name, function in functions.items():
        assert_same(got[name], function(AWKWARD), name)
    assert_array_equal(got["single"][:, 0], AWKWARD.astype(np.float32))


def test_functions_of_two_numbers_equal_numpy():
    pairs = np.array(list(itertools.product(AWKWARD, AWKWARD)))
    got = evaluate({name: getattr(np, name)(*inputs(2)) for name in BINARY}, pairs)
    for name in BINARY:
        assert_same(got[name], getattr(np, name)(*pairs.T.copy()), name)


def test_the_same_code_runs_on_a_vector_and_on_an_array():
    weights = np.arange(36.0).reshape(12, 3) - 9
    formulas = [
        lambda x: (2 - x) / (weights[:, 0] + x[3]) * 2**x - x**2,
        lambda x: x[0] - 1 / abs(-x),
        lambda x: (x > 0) & ~(x >= 2) | (x == -1) | (x[1] != x) & (x <= -3) | (weights[:, 1] < x),
        lambda x: x @ weights + weights.T @ x + x @ weights[:, 1],
        lambda x: x[[5, 0, -1, 5]] + x[2:10:2] + x[np.arange(12) % 3 == 0],
        lambda x: np.square(x).clip(1, weights[:, 2]),
        lambda x: x.any() + 2 * x.all(),
    ]
    got = evaluate({str(i): formula(inputs(12)) for i, formula in enumerate(formulas)}, tied())
    for i, formula in enumerate(formulas):
        assert_same(got[str(i)], [formula(row) for row in tied()])


@pytest.mark.parametrize("groups", [1, 3])
def test_reductions_equal_numpy(groups):
    names = ["sum", "mean", "max", "min", "argmax", "argmin", "any", "all"]
    got = evaluate({name: getattr(inputs(12), name)(groups) for name in names}, tied())
    for name in names:
        assert_same(got[name], getattr(tied().reshape(40, groups, -1), name)(axis=2), name)


@pytest.mark.parametrize("width", [1, 12, 300])
def test_orders_equal_numpy_with_ties_and_gaps(width):
    table, x, ranks = tied(width=width), inputs(width), [width // 2, 0, -1, width // 3]
    outputs = {
        "ranked": traced.ranked(x, ranks),
        "few": traced.smallest(x, 4),
        "all": traced.smallest(x, 999),
    }
    got = evaluate(outputs, table)
    assert_array_equal(got["ranked"], np.sort(table)[:, ranks])
    assert_array_equal(got["few"], np.argsort(table, kind="stable")[:, :4])
    assert_array_equal(got["all"], np.argsort(table, kind="stable"))


@pytest.mark.parametrize(
    ("points", "values"),
    [([-1, 0.5, 0.5, 2, 900], [3, 1, 7, 7, -2]), ([1], [4]), ([-2, 0, 1, 4], [-np.inf, 1, np.inf, np.inf])],
)
def test_lookups_in_sorted_points_equal_numpy(points, values):
    x = inputs(1)
    outputs = {side: traced.searchsorted(points, x, side) for side in ("left", "right")}
    got = evaluate(outputs | {"interp": traced.interp(x, points, values)}, AWKWARD[:, None])
    assert_same(got["interp"], np.interp(AWKWARD, points, values))
    for side in outputs:
        assert_same(got[side], np.searchsorted(points, AWKWARD, side))


@pytest.mark.parametrize("metric", traced.METRICS)
def test_distances_equal_scikit_learn(metric):
    table = tied(width=5) if metric == "nan_euclidean" else np.random.default_rng(0).normal(size=(40, 5))
    options = {"p": 3} if metric == "minkowski" else {}
    got = evaluate(traced.distances(inputs(5), table[1::2], metric, holds="", **options), table[::2])
    assert_allclose(got, pairwise_distances(table[::2], table[1::2], metric=metric, **options), rtol=1e-12)


def test_choices_and_tables():
    x, table = inputs(2), [[1, 2], [3, 4], [5, 6]]
    outputs = {
        "where": traced.where(x, [7, 8], x[1]),
        "take": traced.take(table, x),
        "soft": traced.softmax(x),
    }
    rows = np.array([[2, 0], [-1, 1], [np.nan, 3], [0, 1000]])
    got = evaluate(outputs, rows)
    assert_array_equal(got["where"], np.where(rows, [7, 8], rows[:, 1:]))
    assert_array_equal(
        got["take"], [[5, 6, 1, 2], [np.nan, np.nan, 3, 4], [np.nan] * 4, [1, 2, np.nan, np.nan]]
    )
    assert_allclose(got["soft"], scipy.special.softmax(rows, axis=1))


def test_a_vector_may_be_empty():
    x = inputs(2)
    got = evaluate(traced.join([x[:0], x[:0].sum() + x, x[:0] @ np.ones((0, 1)), x[:0] + x[0]]), np.eye(2))
    assert_array_equal(got, [[1, 0, 0], [0, 1, 0]])


def test_what_cannot_be_traced_is_refused():
    x = inputs(3)
    with pytest.raises(NotExportable, match="gammaln"):
        scipy.special.gammaln(x)
    with pytest.raises(NotExportable, match="canberra"):
        traced.distances(x, np.eye(3), "canberra", holds="")
    for mistake in (
        lambda: x + np.ones(2),
        lambda: x @ np.eye(2),
        lambda: x.sum(2),
        lambda: constant(np.eye(3)),
    ):
        with pytest.raises(ValueError, match=r"shape|width"):
            mistake()
    for mistake in (bool, np.asarray):
        with pytest.raises(TypeError, match="traced"):
            mistake(x)
