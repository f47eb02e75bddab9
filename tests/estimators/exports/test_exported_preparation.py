"""A prepared model gives in the browser what it gives in Python."""

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr, ndtri
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import Binarizer, PolynomialFeatures, SplineTransformer

from specc.catalogue.names import IMPUTERS, NORMALIZATIONS
from specc.estimators.corrections import Corrects
from specc.estimators.exports.fitted import exported
from specc.estimators.exports.steps import transformed
from specc.estimators.prepared import Prepared
from specc.estimators.preprocessing.basis import Components, Peak
from specc.estimators.preprocessing.encoder import Encoder
from specc.estimators.preprocessing.selection import Select
from specc.estimators.preprocessing.transformers import Transformer
from specc.exporting.columns import input_columns
from specc.exporting.graph import Graph
from specc.exporting.normal import normal_quantile, normal_share
from specc.exporting.vector import NotExportable
from tests.browser import evaluate, inputs
from tests.estimators.exports.simulated import CURVES, FAILED, GRADES, NEW, X, Y, assert_exported

UNLOGGED = {"load": "standard", "tied": "none"}
WITH_ZEROS = pl.concat([NEW, X[:2].with_columns(span=0.0), X[:2].with_columns(tiny=-1.0)])


def encoded(encoder, rows=NEW):
    return evaluate(encoder.traced(input_columns(X))[0], rows), encoder.transform(rows)


@pytest.mark.parametrize("name", ["none", "standard", "min_max", "robust", "robust_clipped"])
@pytest.mark.parametrize("impute", ["median", "knn", "none"])
def test_arithmetic_prepares_the_same_bits(name, impute):
    encoder = Encoder(X.columns, ["grade", "tied"], name, {}, coded=["shape"], impute=impute)
    np.testing.assert_array_equal(*encoded(encoder.fit(X)))


@pytest.mark.parametrize("name", NORMALIZATIONS)
def test_every_normalization_gives_trees_the_same_values(name):
    found, expected = encoded(Encoder(X.columns, [], name, UNLOGGED | {"fixed": "none"}).fit(X))
    np.testing.assert_array_equal(found.astype(np.float32), expected.astype(np.float32))


@pytest.mark.parametrize("name", ["standard", "quantile"])
def test_trees_take_gaps_codes_and_values_halfway_between_known_ones(name):
    trees = HistGradientBoostingRegressor(max_iter=10, min_samples_leaf=3, categorical_features=["shape"])
    loads = np.unique(X["load"].drop_nulls())
    halfway = X[: len(loads) - 1].with_columns(load=(loads[1:] + loads[:-1]) / 2)
    model = Prepared(trees, normalize_features=name, impute="none").fit(X, Y)
    assert assert_exported(model, pl.concat([NEW, halfway])) == 0


def test_values_too_close_for_trees_are_ranked():
    crowded = X.with_columns(X["span"].clone().scatter(0, 1e15))
    encoder = Encoder(["load", "span"], [], "standard", {}, for_trees=True).fit(crowded)
    found, expected = encoded(encoder)
    assert expected[:, 1].max() > 50
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", NORMALIZATIONS)
def test_normalized_features_and_target(name):
    model = Prepared(Ridge(), normalize_features=name, normalize_columns=UNLOGGED, normalize_target=name)
    assert assert_exported(model.fit(X, Y), WITH_ZEROS) == (2 * 2 if name == "log" else 0)


def test_a_prediction_that_overflows_is_refused():
    model = Prepared(Ridge(), normalize_target="log").fit(X, Y)
    with np.errstate(over="ignore"):
        assert assert_exported(model, pl.concat([X, X[:1].with_columns(load=1e6)])) == 1


@pytest.mark.parametrize("impute", [name for name in IMPUTERS if name != "none"])
def test_gaps_are_filled(impute):
    model = Prepared(Ridge(), categorical=["grade"], normalize_columns={"span": "log"}, impute=impute)
    assert assert_exported(model.fit(X, Y), WITH_ZEROS) == 2
    graph = Graph({"y": exported(model, input_columns(X)).predicted})
    assert bool(graph.holds) == (impute != "median")


def test_of_equally_near_rows_the_earlier_fill_a_gap():
    rows = pl.DataFrame({"bars": np.arange(600) % 2, "load": np.arange(600.0)})
    encoder = Encoder(rows.columns, [], "none", {}, impute="knn").fit(rows)
    for filled in encoded(encoder, pl.DataFrame({"bars": [0, 1], "load": [np.nan, np.nan]})):
        assert filled[:, 1] == pytest.approx([4, 5], abs=0.01)


def test_only_selected_features_are_read():
    model = Prepared(Ridge(), select=Select("spearman", top=2)).fit(X, Y)
    assert assert_exported(model) == 0
    assert set(Graph({"y": exported(model, input_columns(X)).predicted}).columns) == {"load", "shape"}


@pytest.mark.parametrize(
    "steps",
    [
        [PolynomialFeatures(3)],
        [LocalOutlierFactor(contamination=0.05), SplineTransformer(include_bias=False)],
        [PolynomialFeatures((2, 2), interaction_only=True, include_bias=False), PCA(4, whiten=True)],
        [PCA(0.9)],
    ],
)
def test_steps(steps):
    model = Prepared(Ridge(), steps=[(str(at), step) for at, step in enumerate(steps)])
    assert assert_exported(model.fit(X, Y)) == 0


@pytest.mark.parametrize("extrapolation", ["constant", "linear", "continue", "periodic"])
@pytest.mark.parametrize(("degree", "knots"), [(3, "uniform"), (2, "quantile")])
def test_splines_within_and_beyond_their_knots(extrapolation, degree, knots):
    known, new = (rows["load", "bars"].drop_nulls().to_numpy() for rows in (X, NEW))
    step = Transformer(SplineTransformer(6, degree, knots=knots, extrapolation=extrapolation).fit(known))
    found = evaluate(transformed(step, inputs(2)), new)
    np.testing.assert_allclose(found, step.transform(new), rtol=1e-12, atol=1e-12)
    np.testing.assert_array_equal(found[:50] == 0, step.transform(new)[:50] == 0)


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (Binarizer(), "the step Binarizer"),
        (SplineTransformer(degree=1, extrapolation="linear"), "degree 1 with the extrapolation linear"),
    ],
)
def test_other_steps_are_refused_by_name(step, name):
    with pytest.raises(NotExportable, match=name):
        exported(Prepared(Ridge(), steps=[("own", step)]).fit(X, Y), input_columns(X))


@pytest.mark.parametrize("basis", [None, Components(2), Peak(Ridge())])
@pytest.mark.parametrize("estimator", [Ridge(), BayesianRidge()])
def test_curves(basis, estimator):
    model = Prepared(estimator, basis=basis, normalize_target="quantile")
    assert assert_exported(model.fit(X, CURVES, task="curve")) == 0


@pytest.mark.parametrize(
    ("y", "classes"), [(FAILED, ()), (FAILED, ["yes", "no"]), (GRADES, ["low", "middle", "high"])]
)
@pytest.mark.parametrize(
    ("estimator", "calibrate"),
    [(LogisticRegression(), True), (RidgeClassifier(), True), (RidgeClassifier(), False)],
)
def test_classes_in_any_order_with_and_without_calibration(y, classes, estimator, calibrate):
    assert assert_exported(Prepared(estimator, classes=classes, calibrate=calibrate).fit(X, y)) == 0


def test_a_single_class():
    assert assert_exported(Prepared(LogisticRegression()).fit(X, np.full(len(X), "no"))) == 0


@pytest.mark.parametrize("by", ["ratio", "difference"])
def test_a_correction_refuses_the_rows_that_its_base_cannot_serve(by):
    base = Prepared(Ridge(), features=["span", "load"], normalize_columns={"span": "log"})
    model = Prepared(Ridge(), corrects=Corrects(base, by)).fit(X, Y + 1)
    refused = assert_exported(model, pl.concat([WITH_ZEROS, X[:1].with_columns(load=-50.0)]))
    assert refused > 2 if by == "ratio" else refused == 2


def test_the_normal_distribution_keeps_its_digits():
    x = np.linspace(-7, 7, 999)[:, None]
    np.testing.assert_allclose(evaluate(normal_share(inputs(1)), x), ndtr(x), rtol=1e-13)
    shares = np.vstack([ndtr(x), 0.5, np.nextafter(0.5, 0), np.nextafter(0.5, 1)])
    np.testing.assert_allclose(evaluate(normal_quantile(inputs(1)), shares), ndtri(shares), rtol=1e-13)
