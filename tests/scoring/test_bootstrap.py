import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from specc.catalogue.metrics import METRICS
from specc.scoring.bootstrap import Bootstrap, differences
from specc.scoring.outputs import UNPREDICTED, Outputs
from specc.scoring.scorer import Scored, Scorer
from specc.scoring.weights import Drawn


def simulated(task, rows, seed=0):
    random = np.random.default_rng(seed)
    if task == "classification":
        codes = random.choice(3, rows, p=[0.6, 0.3, 0.1])
        scores = random.integers(1, 5, (rows, 3)) + 2 * np.eye(3)[codes]
        predicted = np.where(random.random(rows) < 0.1, UNPREDICTED, scores.argmax(axis=1))
        classes = np.array(["a", "b", "c"])
        return Scored(classes[codes], Outputs(predicted, classes, scores / scores.sum(axis=1)[:, None]))
    actual = random.uniform(5, 9, rows)
    if task == "curve":
        actual = actual[:, None] * np.sin(np.linspace(0.2, 2.6, 12))
    return Scored(actual, Outputs(actual * random.normal(1, 0.1, actual.shape)))


@pytest.mark.parametrize(("task", "metric"), [(task, name) for task in METRICS for name in METRICS[task]])
def test_weights_give_the_metric_of_the_rows_repeated(task, metric):
    rows, groups, scorer = simulated(task, 24), np.arange(24) % 10, Scorer(task, metric)
    times = np.random.default_rng(1).multinomial(10, [0.1] * 10, 8)
    expected = [scorer(rows.take(np.repeat(np.arange(24), draw[groups]))) for draw in times]
    np.testing.assert_allclose(scorer.weighted(rows, Drawn(times.T.astype(float), groups)), expected)


@pytest.mark.parametrize(("size", "tolerance"), [(100, 1e-12), (2000, 1e-3)])
def test_weighted_auc_is_scikit_learns(size, tolerance):
    rows = simulated("classification", size)
    times = np.random.default_rng(1).poisson(1.0, (4, size)).astype(float)
    expected = [
        metrics.roc_auc_score(rows.actual, rows.outputs.scores, multi_class="ovr", sample_weight=draw)
        for draw in times
    ]
    found = Scorer("classification", "auc").weighted(rows, Drawn(times.T, np.arange(size)))
    np.testing.assert_allclose(found, expected, atol=tolerance)


@pytest.mark.parametrize("size", [200, 3000])
def test_the_interval_is_scipys_with_or_without_blocks(size):
    rows, bootstrap = simulated("regression", size), Bootstrap([np.arange(size)], 0)
    found = bootstrap.interval(bootstrap.replicates(Scorer("regression", "mae"), [rows]))
    errors = np.abs(rows.actual - rows.outputs.predicted)
    low, high = stats.bootstrap(
        (errors,), np.mean, n_resamples=2000, method="percentile", rng=0
    ).confidence_interval
    np.testing.assert_allclose(found, (low, high), atol=0.1 * (high - low))


def test_testing_the_same_groups_again_narrows_nothing():
    rows, groups, scorer = simulated("regression", 60), np.arange(60) // 3, Scorer("regression", "r2")
    once = Bootstrap([groups], 0).replicates(scorer, [rows])
    np.testing.assert_allclose(Bootstrap([groups] * 3, 0).replicates(scorer, [rows] * 3), once)


@pytest.mark.parametrize(("metric", "same_as"), [("rmse", "mae"), ("r2", "r2")])
def test_splits_of_one_row_are_averaged_or_pooled_as_their_score_is(metric, same_as):
    rows, each = simulated("regression", 20), list(np.arange(20)[:, None])
    found = Bootstrap(each, 0).replicates(Scorer("regression", metric), [rows.take(at) for at in each])
    np.testing.assert_allclose(
        found, Bootstrap([np.arange(20)], 0).replicates(Scorer("regression", same_as), [rows])
    )


def test_the_p_value_agrees_with_the_interval_and_with_students_t():
    bootstrap, scorer = Bootstrap([np.arange(15)], 0), Scorer("regression", "mae")
    for seed in range(40):
        pair = [simulated("regression", 15, seed + other) for other in (0, 100)]
        gaps = differences(*(bootstrap.replicates(scorer, [rows]) for rows in pair))
        low, high = bootstrap.interval(gaps)
        assert (bootstrap.p_value(gaps) < 0.05) == (not low <= 0 <= high)
        assert bootstrap.p_value(gaps) == pytest.approx(
            stats.ttest_rel(*map(scorer.by_row, pair)).pvalue, abs=0.12
        )
