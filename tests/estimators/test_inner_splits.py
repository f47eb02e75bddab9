import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LassoCV, SGDRegressor
from sklearn.svm import SVC
from xgboost import XGBRegressor

from specc.estimators.inner_splits import fit_in_groups

GROUPS = np.random.default_rng(0).permutation(np.arange(120) % 30)
X = np.column_stack([GROUPS, np.random.default_rng(1).normal(size=120)])
Y = X.sum(axis=1)


@pytest.mark.parametrize(
    ("estimator", "watched"),
    [
        (XGBRegressor(n_estimators=5, early_stopping_rounds=2), lambda given: given["eval_set"][0][0]),
        (HistGradientBoostingRegressor(max_iter=5, early_stopping=True), lambda given: given["X_val"]),
    ],
)
def test_early_stopping_watches_whole_groups(estimator, watched, monkeypatch):
    calls, fit = [], type(estimator).fit

    def spy(self, X, y, **given):
        calls.append((X, watched(given)))
        return fit(self, X, y, **given)

    spy.__wrapped__ = fit
    monkeypatch.setattr(type(estimator), "fit", spy)
    fit_in_groups(estimator, X, Y, GROUPS, None)
    ((trained, held),) = calls
    assert len(held) and len(trained) + len(held) == len(X)
    assert not set(trained[:, 0]) & set(held[:, 0])


def test_an_estimators_own_folds_keep_groups_whole():
    folds = list(fit_in_groups(LassoCV(cv=3), X, Y, GROUPS, None).cv)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(len(X)))
    assert len(folds) == 3 and not any(set(GROUPS[kept]) & set(GROUPS[held]) for kept, held in folds)


@pytest.mark.parametrize("estimator", [SVC(probability=True), SGDRegressor(early_stopping=True)])
def test_a_split_that_cannot_be_steered_is_refused(estimator):
    with pytest.raises(ValueError, match="would split groups"):
        fit_in_groups(estimator, X, (Y > 15).astype(int), GROUPS, None)
