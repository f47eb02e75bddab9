"""Simulated rows, and the comparison of a fitted model with its export in the browser."""

import numpy as np
import polars as pl

from specc.errors import UnusableRows, causes
from specc.estimators.exports.fitted import exported
from specc.estimators.training import FitError, outputs_of
from specc.exporting.columns import input_columns
from specc.exporting.operations import join
from specc.fitting.rows import Rows
from tests.browser import evaluate


def table(count, seed, spread=1.0):
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "span": np.exp(spread * random.normal(size=count)),
            "load": spread * random.normal(size=count),
            "bars": random.integers(1, 6, count),
            "tiny": 1e-9 * random.uniform(1, 2, count),
            "fixed": np.full(count, spread),
            "shape": random.choice(["round", "square", "oval"], count),
            "grade": random.choice([2, 10, 30], count),
            "tied": random.random(count) < 0.5,
        }
    )
    return frame.with_columns(column.scatter(random.choice(count, 6), None) for column in frame.clone())


X = table(90, 0)
_UNSEEN = table(40, 1, spread=3.0)
NEW = pl.concat(
    [X, _UNSEEN, _UNSEEN[:5].with_columns(shape=pl.lit("new"), grade=pl.lit(7, pl.Int64)), X.clear(1)]
)
"""The training rows, others far outside them, new categories, and a row of gaps."""
_SIGNAL = X.select(pl.col("load").fill_null(0) + (pl.col("shape").fill_null("") == "oval"))[:, 0].to_numpy()
Y = np.exp(_SIGNAL / 2 + np.random.default_rng(2).normal(0, 0.3, len(X)))
GRADES = np.array(["low", "middle", "high"])[np.searchsorted(np.quantile(Y, [0.4, 0.7]), Y)]
FAILED = np.where(np.median(Y) < Y, "yes", "no")
CURVES = Y[:, None] * np.sin(np.linspace(0.3, 2, 5) * (1 + np.tanh(_SIGNAL)[:, None] / 4))


def assert_exported(model, rows=NEW, tolerance=1e-9):
    """Returns the number of rows that both refuse, which they must do for the same reason."""
    traced = exported(model, input_columns(X))
    parts = {name: getattr(traced, name) for name in ("predicted", "scores", "margins")}
    parts = {name: part for name, part in parts.items() if part is not None}
    found = evaluate(parts | {"refusals": join(holds for _, holds in traced.refusals)}, rows)
    refused = found["refusals"].any(axis=1)
    for at in np.flatnonzero(refused):
        assert traced.refusals[found["refusals"][at].argmax()][0] == _reason(model, rows[int(at)])
    expected = outputs_of(model, Rows(rows.filter(~refused)))
    np.testing.assert_array_equal(traced.classes, expected.classes)
    assert (traced.margins is None) == (expected.margins is None)
    for name in parts:
        values = getattr(expected, name).reshape(len(expected.predicted), -1)
        np.testing.assert_allclose(found[name][~refused], values, rtol=tolerance, atol=tolerance)
        assert np.isnan(found[name][refused]).all()
    return refused.sum()


def _reason(model, row):
    try:
        outputs_of(model, Rows(row))
    except FitError as error:
        reasons = [one.reason for one in causes(error) if isinstance(one, UnusableRows)]
        return reasons[0] if reasons else str(error.__cause__)
