"""`Prepared.draws`, with a generative model whose draws have a closed form."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from specc.estimators import Corrects, Peak, Prepared

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.uniform(10, 50, (40, 2)), RANDOM.uniform(10, 50, (7, 2))
CURVES = np.exp(X @ [[0.02], [-0.01]] + RANDOM.normal(0, 0.1, (40, 5))) * [1, 3, 4, 3, 2]
STEPS = np.array([-1.0, 0, 1])


class Stepping(LinearRegression):
    """Its draws lie at even steps from 1 below its prediction to 1 above, in the units that it learns in."""

    def draws(self, X, count):
        return np.add.outer(np.linspace(-1, 1, count), self.predict(X))


def plain(y):
    return LinearRegression().fit(X, y).predict(NEW)


def test_each_draw_comes_back_through_the_targets_normalization():
    model = Prepared(Stepping(), normalize_target=["log", "standard"]).fit(X, CURVES, task="curve")
    logs = np.log(CURVES)
    assert model.draws(NEW, 3) == pytest.approx(np.exp(np.add.outer(STEPS * logs.std(), plain(logs))))


def test_each_drawn_shape_is_scaled_by_its_own_rows_peak():
    model = Prepared(Stepping(), basis=Peak(LinearRegression())).fit(X, CURVES, task="curve")
    peaks = CURVES.max(axis=1, keepdims=True)
    shapes = np.add.outer(STEPS * (CURVES / peaks).std(), plain(CURVES / peaks))
    assert model.draws(NEW, 3) == pytest.approx(shapes * np.exp(plain(np.log(peaks))))


def test_the_draws_of_a_correction_are_of_the_target_and_not_of_the_error():
    corrects = Corrects(Prepared(LinearRegression()), "difference")
    model = Prepared(Stepping(), corrects=corrects, normalize_target="none").fit(X, CURVES[:, 2])
    assert model.draws(NEW, 3) == pytest.approx(np.add.outer(STEPS, model.predict(NEW)))
