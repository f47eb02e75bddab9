import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from specc.catalogue.metrics import METRICS
from specc.scoring.bootstrap import Bootstrap
from specc.scoring.predictions import UNPREDICTED, PredictedRows, Predictions
from specc.scoring.weights import DrawnWeights
from specc.tasks import CLASSIFICATION, REGRESSION, task_named


def simulated(task, rows, seed=0):
    random = np.random.default_rng(seed)
    if task == "classification":
        codes = random.choice(3, rows, p=[0.6, 0.3, 0.1])
        scores = random.integers(1, 5, (rows, 3)) + 2 * np.eye(3)[codes]
        predicted = np.where(random.random(rows) < 0.1, UNPREDICTED, scores.argmax(axis=1))
        classes = np.array(["a", "b", "c"])
        return PredictedRows(
            classes[codes], Predictions(predicted, classes, scores / scores.sum(axis=1)[:, None])
        )
    actual = random.uniform(5, 9, rows)
    if task == "curve":
        actual = actual[:, None] * np.sin(np.linspace(0.2, 2.6, 12))
    predicted = actual * random.normal(1, 0.1, actual.shape)
    bounds = np.stack([0.9 * predicted, 1.1 * predicted], axis=1)
    return PredictedRows(actual, Predictions(predicted, bounds=bounds))


def labelled(actual, said, scores=None):
    """Rows of the classes 0 and 1."""
    scores = np.asarray(said if scores is None else scores, dtype=float)
    return PredictedRows(
        np.array(actual), Predictions(np.array(said), np.arange(2), np.column_stack([1 - scores, scores]))
    )


def interval(metric, rows, task="classification", **options):
    bootstrap = Bootstrap([np.arange(len(rows.actual))], 0)
    return bootstrap.resample(task_named(task).metric(metric), [rows], **options).replicates.interval()


@pytest.mark.parametrize(
    ("task", "metric"),
    [(task, one.name) for task in METRICS for one in METRICS[task].values() if one.interval],
)
def test_weights_give_the_metric_of_the_rows_repeated(task, metric):
    """Group 9 lies past the drawn ones, so it counts only in the draws that add it."""
    positive = "b" if METRICS[task][metric].needs_positive else None
    groups, measure = np.arange(48) % 10, task_named(task, positive).metric(metric)
    rows = simulated(task, 48)._replace(fits=np.arange(48) // 24)
    times, added, extra = np.random.default_rng(1).integers(1, 4, (8, 9)), np.arange(2, 10), np.full(8, 2)
    whole = np.pad(times, [(0, 0), (0, 1)]) + 2 * np.eye(10, dtype=int)[added]
    expected = [measure(rows.take(np.repeat(np.arange(48), draw[groups]))) for draw in whole]
    np.testing.assert_allclose(
        measure.weighted(rows, DrawnWeights(groups, 1.0 * times.T, added, extra)), expected
    )


@pytest.mark.parametrize(("size", "tolerance"), [(100, 1e-12), (2000, 1e-3)])
def test_weighted_auc_is_scikit_learns(size, tolerance):
    rows = simulated("classification", size)
    times = np.random.default_rng(1).exponential(size=(4, size))
    expected = [
        metrics.roc_auc_score(rows.actual, rows.predictions.scores, multi_class="ovr", sample_weight=draw)
        for draw in times
    ]
    weights = DrawnWeights(np.arange(size), times.T, np.zeros(4, dtype=int), np.zeros(4))
    np.testing.assert_allclose(CLASSIFICATION.metric("auc").weighted(rows, weights), expected, atol=tolerance)


@pytest.mark.parametrize(("size", "tolerance"), [(100, 1e-12), (3000, 1e-3)])
def test_weighted_average_precision_is_scikit_learns(size, tolerance):
    random = np.random.default_rng(1)
    actual, times = random.integers(0, 2, size), random.exponential(size=(4, size))
    scores = stats.norm.cdf(actual + random.normal(size=size))
    expected = [metrics.average_precision_score(actual, scores, sample_weight=draw) for draw in times]
    weights = DrawnWeights(np.arange(size), times.T, np.zeros(4, dtype=int), np.zeros(4))
    found = (
        task_named("classification", 1).metric("pr_auc").weighted(labelled(actual, actual, scores), weights)
    )
    np.testing.assert_allclose(found, expected, atol=tolerance)


@pytest.mark.parametrize("name", ["sensitivity", "specificity", "precision"])
def test_the_shares_of_a_positive_class_get_clopper_and_pearsons_interval(name):
    rows = labelled([1] * 20 + [0] * 30, [1] * 18 + [0] * 26 + [1] * 6)
    right, count = {"sensitivity": (18, 20), "specificity": (24, 30), "precision": (18, 24)}[name]
    found = interval(name, rows, task_named("classification", 1))
    assert found == pytest.approx(stats.binomtest(right, count).proportion_ci(), abs=0.025)


@pytest.mark.parametrize("size", [500, 3000])
def test_on_many_rows_the_interval_is_scipys_with_or_without_blocks(size):
    rows = simulated("regression", size)
    errors = np.abs(rows.actual - rows.predictions.predicted)
    low, high = stats.bootstrap((errors,), np.mean, n_resamples=2000, rng=0).confidence_interval
    np.testing.assert_allclose(interval("mae", rows, "regression"), (low, high), atol=0.12 * (high - low))


@pytest.mark.parametrize(("right", "size"), [(10, 10), (0, 10), (7, 10), (29, 30), (100, 100), (60, 100)])
def test_the_interval_of_a_share_is_clopper_and_pearsons(right, size):
    actual = np.arange(size) % 2
    found = interval("accuracy", labelled(actual, np.where(np.arange(size) < right, actual, 1 - actual)))
    low, high = stats.binomtest(right, size).proportion_ci()
    np.testing.assert_allclose(found, (low, high), atol=0.06 * (high - low))


@pytest.mark.parametrize("metric", ["balanced_accuracy", "precision", "f1", "mcc", "auc"])
def test_a_perfect_score_has_an_interval_that_narrows_with_the_rows(metric):
    few, many = (interval(metric, labelled(*[np.arange(size) % 2] * 2)) for size in (10, 1000))
    assert few.low < 0.85 < 0.99 < many.low < 1
    assert few.high == pytest.approx(1)


def test_one_row_of_a_class_shows_little_of_it():
    actual = [1] + [0] * 99
    assert interval("balanced_accuracy", labelled(actual, actual)).low == pytest.approx(0.5125, abs=0.01)


def test_testing_the_same_groups_again_narrows_nothing():
    rows, groups, measure = simulated("regression", 60), np.arange(60) // 3, REGRESSION.metric("r2")
    once = Bootstrap([groups], 0).resample(measure, [rows]).replicates
    np.testing.assert_allclose(Bootstrap([groups] * 3, 0).resample(measure, [rows] * 3).replicates, once)


def test_intervals_hold_the_rmse_of_errors_that_grow_with_the_target():
    held = []
    for seed in range(200):
        size, error = np.random.default_rng(seed).normal(size=(2, 60))
        rows = PredictedRows(np.exp(0.6 * size) * error, Predictions(np.zeros(60)))
        low, high = interval("rmse", rows, "regression")
        held.append(low <= np.exp(0.6**2) <= high)
    assert np.mean(held) >= 0.9


def test_one_large_group_does_not_stretch_a_mean_past_every_groups_own():
    groups = np.append(np.zeros(90, dtype=int), 1 + np.arange(100))
    ratios = np.where(groups, np.random.default_rng(0).uniform(1.1, 1.9, 190), 1.1)
    rows, measure = PredictedRows(ratios, Predictions(np.ones(190))), REGRESSION.metric("ratio_mean")
    low, high = Bootstrap([groups], 0).resample(measure, [rows]).replicates.interval()
    assert 1.05 < low < ratios.mean() < high < 1.9


def test_the_p_value_agrees_with_the_interval_and_is_no_bolder_than_students_t():
    bootstrap, measure = Bootstrap([np.arange(60)], 0), REGRESSION.metric("mae")
    for seed in range(40):
        pair = [simulated("regression", 60, seed + other) for other in (0, 100)]
        gaps = bootstrap.difference(*(bootstrap.resample(measure, [rows]) for rows in pair))
        low, high = gaps.interval()
        assert (gaps.p_value() <= 0.05) == (not low <= 0 <= high)
        students = stats.ttest_rel(*map(measure.figures, pair)).pvalue
        assert students - 0.02 < gaps.p_value() < students + 0.3


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (1, 0), (4, 0), (9, 0), (12, 3), (8, 6)])
def test_two_accuracies_differ_when_mcnemars_exact_test_says_so(wins, losses):
    actual, at = np.arange(60) % 2, np.arange(60)
    wrong = [(wins <= at) & (at < wins + losses), at < wins]
    bootstrap, measure = Bootstrap([at], 0), CLASSIFICATION.metric("accuracy")
    gaps = bootstrap.difference(*(bootstrap.resample(measure, [labelled(actual, actual ^ w)]) for w in wrong))
    exact = stats.binomtest(wins, wins + losses).pvalue if wins else 1
    assert gaps.p_value() == pytest.approx(exact, rel=0.35, abs=0.01)
    assert gaps.interval().low < gaps.interval().high
