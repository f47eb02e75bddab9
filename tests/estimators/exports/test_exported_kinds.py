"""Each export, evaluated in Chromium, against the fitted model's own methods. The rows are simulated."""

import numpy as np
import pytest
from sklearn import linear_model, svm
from sklearn.base import clone, is_classifier
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor, kernels
from sklearn.kernel_ridge import KernelRidge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils import get_tags

from specc import estimators
from specc.catalogue.kinds import OTHER_EXPORTERS
from specc.estimators.exports.dispatch import export
from specc.estimators.models.mlp_learner import ACTIVATIONS
from specc.exporting.graph import Graph
from specc.exporting.vector import NotExportable
from tests.browser import evaluate, inputs

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning"
)

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(0, 3, (60, 3))
NEW = np.vstack([RANDOM.uniform(0, 4, (40, 3)), X[:5], np.zeros((1, 3))])
Y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + RANDOM.normal(0, 0.5, len(X))
CURVES = np.column_stack([Y, X[:, 0] - Y, Y**2])
NOISE = kernels.WhiteKernel(0.1)
KERNELS = [
    2.0 * kernels.Matern([1, 2, 3], nu=2.5) + 0.1 * kernels.DotProduct() + NOISE,
    kernels.Matern(nu=0.5) * kernels.DotProduct() + kernels.Matern(2, nu=1.5) * 3.0 + 1.0,
    (kernels.RationalQuadratic(2, 0.7) + NOISE) ** 2 + kernels.Matern(nu=np.inf),
    kernels.ExpSineSquared(2, 30) + kernels.RBF(0.7) + NOISE,
]


def targets(model):
    if is_classifier(model):
        return [np.array([7, 3, 5, 9])[Y.argsort().argsort() * count // len(Y)] for count in (2, 4)]
    return [Y, CURVES] if get_tags(model).target_tags.multi_output else [Y]


def assert_same(model, rows, tolerance=1e-8):
    outputs = export(model, inputs(rows.shape[1]))
    traced = {
        "predict": outputs.predicted,
        "predict_proba": outputs.probabilities,
        "decision_function": outputs.margins,
    }
    traced = {method: vector for method, vector in traced.items() if hasattr(model, method)}
    for method, found in evaluate(traced, rows).items():
        wanted = getattr(model, method)(rows).reshape(len(rows), -1)
        if method == "predict" and is_classifier(model):
            found = model.classes_[found.astype(int)]
        assert found.shape == wanted.shape
        np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance, err_msg=method)


MODELS = [
    DummyRegressor(strategy="median"),
    DummyClassifier(),
    DummyClassifier(strategy="constant", constant=3),
    linear_model.LinearRegression(fit_intercept=False),
    linear_model.Ridge(),
    linear_model.Lasso(0.01),
    linear_model.ElasticNet(0.01),
    linear_model.LogisticRegression(),
    linear_model.RidgeClassifier(),
    *(
        getattr(linear_model, path.rpartition(".")[2])()
        for path in OTHER_EXPORTERS
        if "linear_model" in path and not path.endswith(("CV", "TheilSenRegressor"))
    ),
    linear_model.LogisticRegressionCV(Cs=2, cv=2),
    linear_model.RidgeCV(),
    linear_model.RidgeClassifierCV(),
    linear_model.LassoCV(alphas=3, cv=2),
    linear_model.ElasticNetCV(alphas=3, cv=2),
    linear_model.TheilSenRegressor(max_subpopulation=20, random_state=0),
    PLSRegression(),
    PLSRegression(1, scale=False),
    LinearDiscriminantAnalysis(),
    LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    QuadraticDiscriminantAnalysis(reg_param=0.1),
    GaussianNB(var_smoothing=0.1),
    *(
        machine(kernel=kernel, coef0=0.3, degree=2)
        for machine in (svm.SVR, svm.SVC)
        for kernel in ("rbf", "linear", "poly", "sigmoid")
    ),
    svm.SVR(epsilon=100),
    svm.SVC(kernel="sigmoid", gamma=0.1, break_ties=True),
    svm.SVC(gamma="auto", decision_function_shape="ovo", class_weight="balanced"),
    svm.NuSVC(),
    svm.NuSVR(),
    svm.LinearSVC(random_state=0),
    svm.LinearSVR(random_state=0),
    *(KernelRidge(kernel=kernel) for kernel in ("rbf", "linear", "poly", "laplacian", "cosine")),
    KernelRidge(kernel="sigmoid", gamma=0.01, coef0=0),
    KernelRidge(kernel="chi2", gamma=0.5),
    KernelRidge(1000, kernel="additive_chi2"),
    *(GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True) for kernel in KERNELS),
    *(GaussianProcessClassifier(kernel, optimizer=None) for kernel in KERNELS),
    GaussianProcessRegressor(kernels.PairwiseKernel(0.3, metric="poly") + NOISE, optimizer=None),
    estimators.GaussianProcess(KERNELS[0]),
    estimators.GaussianProcessClasses(optimizer=None),
    estimators.QuickProcess(),
    estimators.QuickProcess(nu=1.5),
    estimators.QuickProcess(nu=0.5, mixing=0.3),
    estimators.QuickProcessClassifier(nu=0.5, mixing=0.3),
    estimators.TrendTrees(5, pairs=1),
    estimators.TrendTreesClassifier(5, pairs=1),
    KNeighborsRegressor(metric="cosine", n_neighbors=60),
    KNeighborsRegressor(p=3, weights="distance"),
    KNeighborsClassifier(metric="sqeuclidean"),
    KNeighborsClassifier(metric="nan_euclidean"),
    estimators.BayesianNet(hidden=[3, 2], epochs=5),
    estimators.BayesianNet(hidden=2, epochs=5, output_bias=False),
    MLPRegressor(hidden_layer_sizes=4, activation="logistic", max_iter=3, random_state=0),
    MLPClassifier((4, 3), max_iter=3, random_state=0),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_an_export_gives_what_the_model_gives(model):
    for y in targets(model):
        assert_same(clone(model).fit(X, y), NEW)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_network_is_exported_with_every_activation(activation):
    pytest.importorskip("torch")
    regressor = estimators.NetworkRegressor([5, 4], activation, epochs=2, dropout=0.2)
    for model in (regressor, estimators.NetworkClassifier(4, activation, epochs=2)):
        assert_same(model.fit(X, targets(model)[1]), NEW - 2)


@pytest.mark.parametrize("ranked", [True, False])
def test_a_vaegan_is_exported_to_its_own_single_precision(ranked):
    pytest.importorskip("torch")
    model = estimators.Vaegan(epochs=2, learning_rate=0.003, rank_inputs=ranked).fit(X.round(), CURVES)
    rows = np.vstack([NEW[:2], [[0, 1, 3], [-1, 2, 9]]])
    assert np.ptp(model.predict(rows), axis=0).max() > 0.01
    assert_same(model, rows, 1e-5)


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree", "brute"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_equally_distant_neighbours_are_chosen_as_the_library_chooses(algorithm, metric):
    """On this grid nearly every row has ties, at a distance of 0 or at its last neighbour."""
    random = np.random.default_rng(1)
    rows, new = random.integers(0, 5, (200, 3)) * 1.0, random.integers(-1, 11, (150, 3)) / 2
    options = {"algorithm": algorithm, "metric": metric, "leaf_size": 7}
    for count, weights in ((1, "uniform"), (4, "uniform"), (7, "distance")):
        regressor = KNeighborsRegressor(count, weights=weights, **options)
        assert_same(regressor.fit(rows, random.normal(size=(200, 2))), new)
        classifier = KNeighborsClassifier(count, weights=weights, **options)
        assert_same(classifier.fit(rows, random.integers(0, 3, 200)), new)


@pytest.mark.parametrize(
    ("model", "holds"),
    [
        (svm.SVR(), True),
        (svm.SVC(kernel="poly"), True),
        (svm.SVR(kernel="linear"), False),
        (KernelRidge(kernel="chi2", gamma=1), True),
        (KNeighborsClassifier(), True),
        (estimators.QuickProcess(), True),
        (GaussianNB(), False),
    ],
)
def test_an_export_says_whether_it_holds_training_rows(model, holds):
    outputs = export(model.fit(X, targets(model)[0]), inputs(3))
    assert bool(Graph({"predicted": outputs.predicted}).holds) == holds


class Doubled(linear_model.Ridge):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (Doubled(), "the class Doubled"),
        (DummyClassifier(strategy="uniform"), "the random strategy uniform"),
        (svm.SVC(probability=True), "`probability`"),
        (svm.SVR(kernel=np.inner), "the kernel inner"),
        (GaussianProcessRegressor(kernels.Matern(nu=1), optimizer=None), "`nu` is 1"),
        (GaussianProcessClassifier(multi_class="one_vs_one"), "one_vs_one"),
        (KNeighborsRegressor(weights=np.exp), "weighted by a function"),
        (KNeighborsRegressor(metric="canberra"), "the metric canberra"),
        (KNeighborsRegressor(metric_params={"w": [1, 2, 3]}), "`w`"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(model, named):
    with pytest.raises(NotExportable, match=named):
        export(model.fit(X, targets(model)[-1]), inputs(3))


def test_a_private_name_that_a_library_has_dropped_is_a_refusal():
    model = svm.SVR().fit(np.eye(3), [1, 2, 3])
    del model._gamma
    with pytest.raises(NotExportable, match="SVR, whose export needs `_gamma`"):
        export(model, inputs(3))
