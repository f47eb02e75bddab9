import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import Ridge

from specc.estimators import TrendTrees, TrendTreesClassifier

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(80, 3)), RANDOM.normal(size=(300, 3))


def test_it_is_ridge_regression_and_trees_on_its_errors_with_large_groups_counting_less():
    y, groups = X[:, 0] + X[:, 1] ** 2, np.r_[np.zeros(16), np.arange(1, 65)]
    weights = np.r_[np.full(16, 0.25), np.ones(64)] / 0.85
    ridge = Ridge(3.0).fit(X, y, weights)
    trees = ExtraTreesRegressor(10, max_features=0.7, min_samples_leaf=3, random_state=0)
    trees.fit(np.c_[X, X @ ridge.coef_], y - ridge.predict(X), weights)
    by_hand = ridge.predict(NEW) + trees.predict(np.c_[NEW, NEW @ ridge.coef_])
    assert TrendTrees(10, min_samples_leaf=3).fit(X, y, groups).predict(NEW) == pytest.approx(by_hand)


def test_pairs_find_a_band_that_runs_across_two_features():
    known, wanted = (abs(rows[:, 0] - rows[:, 1]) < 1 for rows in (X, NEW))
    plain = ExtraTreesClassifier(30, random_state=0).fit(X, known).score(NEW, wanted)
    assert 1 - TrendTreesClassifier(30, pairs=3).fit(X, known).score(NEW, wanted) < (1 - plain) / 2
