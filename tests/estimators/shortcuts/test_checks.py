"""A shortcut is on where it gives the library's bits, and off where it does not. Results are the same."""

import ast
import re
import sys
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType

import numpy as np
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier, XGBRegressor

import specc
from specc.estimators import Prepared
from specc.estimators.shortcuts import checks
from specc.estimators.shortcuts.families import SHORTCUTS, predicts_likeliest, shortcut_for
from tests.projects import smooth_table

FORESTS = [RandomForestRegressor, RandomForestClassifier, ExtraTreesRegressor, ExtraTreesClassifier]
GROWN = [*FORESTS, GradientBoostingRegressor, DecisionTreeRegressor, DecisionTreeClassifier]
KINDS = [
    *GROWN,
    *(GradientBoostingClassifier, KNeighborsRegressor, KNeighborsClassifier, SVC),
    *(XGBRegressor, XGBClassifier, AdaBoostRegressor, AdaBoostClassifier),
    *(HistGradientBoostingRegressor, HistGradientBoostingClassifier),
]
PRIVATE_NAMES = [
    ("sklearn.tree._classes", "DENSE_SPLITTERS", RandomForestRegressor),
    ("sklearn.tree._classes", "_build_pruned_tree_ccp", DecisionTreeClassifier),
    ("sklearn.ensemble._gb", "_random_sample_mask", GradientBoostingRegressor),
    ("sklearn.svm._base", "LIBSVM_IMPL", SVC),
    ("sklearn.utils._param_validation", "validate_parameter_constraints", KNeighborsClassifier),
]


@pytest.fixture(autouse=True)
def new_process(monkeypatch):
    """Forgets which checks have run. Call it to forget again."""
    monkeypatch.setattr(checks, "_verdicts", {})
    return checks._verdicts.clear


@pytest.fixture(autouse=True)
def one_thread():
    """Histogram boosting's threads spin while they wait for a busy core."""
    with threadpool_limits(1, "openmp"):
        yield


def shortcut_of(kind):
    return SHORTCUTS[kind.__module__.partition(".")[0], kind.__name__]


def proven(kind):
    return [route.held_outputs.__name__ for route in shortcut_of(kind).proven_routes(kind)]


def remove(monkeypatch, module, name):
    """As if a release had renamed it: imports no longer find it, but the library's own code works."""
    without = ModuleType(module)
    vars(without).update({key: value for key, value in vars(import_module(module)).items() if key != name})
    monkeypatch.setitem(sys.modules, module, without)
    monkeypatch.setattr(module, without)


def assert_plain_results(kind):
    random = np.random.default_rng(1)
    X, held = random.normal(size=(60, 3)), random.normal(size=(20, 3))
    y = X[:, 0] + random.normal(size=60)
    y = np.digitize(y, [-0.5, 0.5]) if is_classifier(kind()) else y
    shared = {"random_state": 3, "subsample": 0.8, "ccp_alpha": 0.002}
    shared = {name: value for name, value in shared.items() if name in kind().get_params()}
    estimators = [kind(**shared, **member) for member in shortcut_of(kind).members]
    shortcut = shortcut_for(estimators[0], 60)
    expected = [checks.outputs_of(clone(estimator).fit(X, y), held) for estimator in estimators]
    np.testing.assert_equal(shortcut.held_outputs(estimators, X, y, held), expected)
    np.testing.assert_equal(checks.outputs_of(shortcut.fitted(estimators[0], X, y), held), expected[0])


def test_every_shortcut_is_tested():
    # Those of the extras are in tests/catalogue/test_boosters.py, since this folder also runs without them.
    ours = {name for library, name in SHORTCUTS if library not in ("lightgbm", "catboost")}
    assert ours == {kind.__name__ for kind in KINDS}


@pytest.mark.parametrize("kind", KINDS)
def test_every_route_is_on_with_the_installed_libraries(kind):
    shortcut = shortcut_of(kind)
    # The check is called directly first, so that a failure shows its cause.
    assert all(
        checks.gives_plain_bits(route, kind, shortcut.cases, shortcut.members) for route in shortcut.routes
    )
    assert list(shortcut.proven_routes(kind)) == list(shortcut.routes)


@pytest.mark.parametrize(("module", "name", "kind"), PRIVATE_NAMES)
def test_a_removed_name_switches_the_private_route_off(monkeypatch, module, name, kind):
    remove(monkeypatch, module, name)
    assert list(shortcut_of(kind).proven_routes(kind)) == list(shortcut_of(kind).routes[1:])
    assert_plain_results(kind)


@pytest.mark.parametrize(("module", "name", "kind"), PRIVATE_NAMES)
def test_a_name_removed_after_the_check_passed_fails_no_fit(monkeypatch, module, name, kind):
    assert proven(kind)
    remove(monkeypatch, module, name)
    assert_plain_results(kind)


@pytest.mark.parametrize(
    ("function", "change", "kind", "left"),
    [
        ("ensemble._forest._generate_sample_indices", lambda rows: rows // 2, kind, ["forest_prefixes"])
        for kind in FORESTS
    ]
    + [
        (
            "ensemble._gb.BaseGradientBoosting._fit_stage",
            lambda sums: sums * (1 + 1e-15),
            GradientBoostingRegressor,
            ["boosting_prefixes"],
        ),
        ("tree.DecisionTreeRegressor.predict", np.float32, DecisionTreeRegressor, []),
        ("svm.SVC.decision_function", np.negative, SVC, []),
    ],
)
def test_a_library_that_computes_otherwise_switches_it_off(monkeypatch, function, change, kind, left):
    original = resolve_name(f"sklearn.{function}")
    monkeypatch.setattr(f"sklearn.{function}", lambda *given, **named: change(original(*given, **named)))
    assert proven(kind) == left
    assert_plain_results(kind)


@pytest.mark.parametrize("kind", GROWN)
def test_the_check_notices_each_parameter_that_a_grower_could_get_wrong(kind):
    shortcut, defaults = shortcut_of(kind), kind().get_params()

    def ignoring(name, estimators, *rows):
        estimators = [clone(estimator).set_params(**{name: defaults[name]}) for estimator in estimators]
        return shortcut.routes[0].held_outputs(estimators, *rows)

    for name in set().union(*shortcut.members, *shortcut.cases) & defaults.keys():
        cases = [case | {"max_samples": None} if name == "bootstrap" else case for case in shortcut.cases]
        route = checks.Route(partial(ignoring, name))
        assert not checks.gives_plain_bits(route, kind, cases, shortcut.members), name


def test_a_parameter_that_a_release_adds_must_be_at_its_default(monkeypatch):
    defaults = RandomForestRegressor().get_params() | {"honest": False}
    monkeypatch.setattr(checks, "default_params", lambda kind: defaults)
    forest = RandomForestRegressor(random_state=0)
    forest.honest = False
    assert shortcut_for(forest, 50)
    forest.honest = True
    assert not shortcut_for(forest, 50)


@pytest.mark.parametrize(
    "kind", [RandomForestClassifier, ExtraTreesClassifier, DecisionTreeClassifier, KNeighborsClassifier]
)
def test_a_tie_is_left_to_a_library_that_settles_it_otherwise(monkeypatch, tmp_path, new_process, kind):
    tie, no_tie = np.array([[0.5, 0.5]]), np.array([[0.4, 0.6]])
    assert predicts_likeliest(kind(), tie)
    new_process()
    monkeypatch.setenv("SPECC_CACHE", str(tmp_path))
    monkeypatch.setattr(kind, "predict", lambda self, X: 2 - self.predict_proba(X)[:, ::-1].argmax(axis=1))
    assert not predicts_likeliest(kind(), tie)
    assert predicts_likeliest(kind(), no_tie)


def test_a_pass_is_remembered_until_the_library_or_the_shortcuts_change(monkeypatch, new_process):
    runs = []

    def count_after_asking():
        new_process()
        assert checks.passes("sklearn", "trees", lambda: runs.append(1) or True)
        return len(runs)

    assert [count_after_asking(), count_after_asking()] == [1, 1]
    monkeypatch.setattr(sklearn, "__version__", "1.90.0")
    assert count_after_asking() == 2
    monkeypatch.setattr(checks, "_source", lambda: "edited")
    assert count_after_asking() == 3
    specc.clean()
    assert count_after_asking() == 4


def test_a_failure_is_remembered_only_by_its_process(new_process):
    assert not checks.passes("sklearn", "trees", lambda: 1 / 0)
    assert not checks.passes("sklearn", "trees", lambda: True)
    new_process()
    assert checks.passes("sklearn", "trees", lambda: True)


def test_a_check_needs_no_folder_to_write_to(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SPECC_CACHE", str(tmp_path / "file"))
    assert proven(DecisionTreeRegressor) == ["tree_outputs"]


def test_a_check_draws_no_global_random_number_and_gives_no_warning(monkeypatch):
    plain_fit = checks.plain_fit
    monkeypatch.setattr(
        checks, "plain_fit", lambda *given: warnings.warn("old", stacklevel=1) or plain_fit(*given)
    )
    before = np.random.get_state()
    with warnings.catch_warnings(record=True) as caught:
        assert all(map(proven, KINDS))
    assert not caught
    np.testing.assert_equal(np.random.get_state(), before)


def test_a_forest_is_kept_to_one_thread_on_every_route():
    X, y = smooth_table().select("a", "b"), smooth_table()["y"]
    assert Prepared(RandomForestRegressor(5, n_jobs=2, random_state=0)).fit(X, y).estimator_.n_jobs == 1


STUDY = """
    target: {target}
    features: [a, b, c]
    split: {{folds: 2}}
    models:
      random_forest: {{search: {{grid: {{n_estimators: [3, 6], max_depth: [3, null]}}}}}}
      gradient_boosting: {{params: {{subsample: 0.8}}, search: {{grid: {{n_estimators: [3, 6]}}}}}}
      xgboost: {{search: {{grid: {{n_estimators: [3, 6]}}}}}}
      decision_tree: {{search: {{grid: {{max_depth: [2, 4]}}}}}}
      knn: {{search: {{grid: {{n_neighbors: [2, 4]}}}}}}
      svm: {{search: {{grid: {{C: [1, 4]}}}}}}
"""


@pytest.mark.parametrize("target", ["y", "kind"])
def test_a_study_has_the_same_keys_and_results_on_every_route(
    project, monkeypatch, tmp_path_factory, new_process, target
):
    def outcome():
        new_process()
        cache = tmp_path_factory.mktemp("cache")
        monkeypatch.setenv("SPECC_CACHE", str(cache))
        run = project.run(STUDY.format(target=target), fresh=True)
        return run.results_hash, {file.name for file in cache.glob("fits/??/*")}

    fastest = outcome()
    assert all(checks._verdicts.values())
    for module, name, _ in PRIVATE_NAMES:
        remove(monkeypatch, module, name)
    assert outcome() == fastest
    assert set(checks._verdicts.values()) == {True, False}
    monkeypatch.setattr(checks, "passes", lambda *_: False)
    assert outcome() == fastest


def test_specc_imports_and_fits_an_svr_without_the_private_names(project):
    script = f"""
        import sys
        from importlib import import_module
        from types import ModuleType

        import numpy as np
        from sklearn.svm import SVR

        for module, name in {[(module, name) for module, name, _ in PRIVATE_NAMES]}:
            without = ModuleType(module)
            vars(without).update(vars(import_module(module)))
            delattr(without, name)
            sys.modules[module] = without

        from specc.estimators import Prepared

        X = np.random.default_rng(0).normal(size=(40, 2))
        model = Prepared(SVR(), normalize_features="none", normalize_target="none").fit(X, X[:, 0])
        assert np.array_equal(model.predict(X), SVR().fit(X, X[:, 0]).predict(X))
    """
    done = project.python(project.write("script.py", script))
    assert done.returncode == 0, done.stderr


def test_only_guarded_code_imports_a_private_name_of_scikit_learn():
    package = Path(specc.__file__).parent
    for file in package.rglob("*.py"):
        tree = ast.parse(file.read_bytes())
        # The functions of a shortcut or an exporter run inside a guard, but the top of its module does not.
        guarded = file.parent in (package / "estimators/shortcuts", package / "estimators/exports")
        for node in tree.body if guarded else ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                line = ast.unparse(node)
                assert not re.search(r"sklearn.*[. ]_[a-z]", line), f"{file.name}: {line}"
