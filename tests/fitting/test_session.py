import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge

from specc.errors import RunError
from specc.fitting.cache import FitCache
from specc.fitting.fingerprint import fingerprint
from specc.fitting.fit import Failure, Fit
from specc.fitting.pool import Pool
from specc.fitting.rows import Rows
from specc.fitting.session import Session, fit_many
from specc.fitting.threads import side_by_side

X = np.random.default_rng(0).normal(size=(30, 3))
y = X @ [1.0, 2.0, 3.0]
ROWS = Rows(X, y)
calls = []


class Counted(RegressorMixin, BaseEstimator):
    def __init__(self, level=0.0):
        self.level = level

    def fit(self, X, y):
        calls.append(self.level)
        return self

    def predict(self, X):
        return np.full(len(X), self.level)


@pytest.fixture
def session(own_cache):
    calls.clear()
    return lambda **options: Session(Pool(1), FitCache(own_cache), **options)


def test_without_a_session_a_fit_is_the_plain_call():
    held, final = fit_many([Fit(Ridge(), ROWS.take(np.arange(20)), Rows(X[20:])), Fit(Ridge(), ROWS)])
    assert np.array_equal(held.outputs.predicted, Ridge().fit(X[:20], y[:20]).predict(X[20:]))
    assert np.array_equal(final.model.coef_, Ridge().fit(X, y).coef_)


def test_equal_fits_from_many_threads_are_done_once(session):
    with session() as open_session:
        side_by_side(lambda level: fit_many([Fit(Counted(level), Rows(X.copy(), y))] * 2), [1.0, 2.0] * 10)
    assert sorted(calls) == [1.0, 2.0]
    assert (open_session.fits, open_session.fits_cached) == (2, 0)


def test_a_later_session_takes_fits_from_the_cache_unless_it_is_fresh(session):
    for fresh, cached, done in [(False, 0, 1), (False, 1, 1), (True, 0, 2)]:
        with session(fresh=fresh) as open_session:
            fit_many([Fit(Counted(), ROWS)])
            fit_many([Fit(Counted(), ROWS)])
        assert (open_session.fits_cached, len(calls)) == (cached, done)


@pytest.mark.parametrize("damage", [lambda content: content[:-1], lambda content: b"", bytes.swapcase])
def test_a_damaged_entry_is_fitted_again(session, own_cache, damage):
    for _ in range(2):
        with session():
            (outcome,) = fit_many([Fit(Counted(3.0), ROWS, ROWS)])
        assert set(outcome.outputs.predicted) == {3.0}
        (entry,) = own_cache.glob("??/*")
        entry.write_bytes(damage(entry.read_bytes()))
    assert calls == [3.0, 3.0]


def test_a_fit_that_raises_or_predicts_nan_is_a_failure_with_a_reason(session):
    with session():
        raised, undefined = fit_many([Fit(Ridge(alpha=-1), ROWS), Fit(Counted(np.nan), ROWS, ROWS)])
    assert isinstance(raised, Failure) and "alpha" in raised.reason
    assert isinstance(undefined, Failure) and "not finite" in undefined.reason


def test_a_cache_that_cannot_be_written_stops_the_run_with_a_message(tmp_path):
    (tmp_path / "file").touch()
    with Session(Pool(1), FitCache(tmp_path / "file")), pytest.raises(RunError, match="could not be stored"):
        fit_many([Fit(Ridge(), ROWS)])


def test_a_fingerprint_follows_values_and_their_types():
    assert fingerprint(Ridge()) == fingerprint(Ridge(alpha=1.0))
    assert len({fingerprint(Ridge(alpha=alpha)) for alpha in (1, 1.0, True, "1", [1], None)}) == 6


def test_a_digest_follows_the_rows_taken_and_not_the_names_of_groups():
    at = np.arange(10)
    changed = X.copy()
    changed[20] = 0
    assert (
        Rows(X, y, np.arange(30) // 2).take(at).digest
        == Rows(changed[:25], y, -(np.arange(30) // 2)).take(at).digest
    )
    assert Rows(X, y).digest != Rows(changed, y).digest
