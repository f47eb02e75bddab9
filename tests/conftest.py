import ctypes
import gc
import os
import re
import shutil
import tempfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from specc.errors import UserError
from specc.warehouse import views
from tests.projects import Project

# Worker processes hang under Wine, and ruff does not start there.
WINE = os.name == "nt" and hasattr(ctypes.windll.ntdll, "wine_get_version")
if WINE:
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"

# Idle threads would spin on the core that another test needs. Their number stays as users have it. This
# reaches the processes that pytest and the tests start.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

OPTIONAL = (
    "torch",
    "shap",
    "dask",
    "optuna",
    "imblearn",
    "lightgbm",
    "catboost",
    "ngboost",
    "pyoperon",
    "pymoo",
)
MODULE_OF_EXTRA = {"designs": "pymoo", "bayes": "optuna", "samplers": "imblearn", "equations": "pyoperon"}


def available(need):
    systems = {"pool": not WINE, "ruff": not WINE, "posix": os.name == "posix"}
    if need in systems:
        return systems[need]
    module = MODULE_OF_EXTRA.get(need, need)
    return find_spec(module) if module in OPTIONAL else shutil.which(need)


def pytest_collection_modifyitems(items):
    for item in items:
        for need in (need for mark in item.iter_markers("needs") for need in mark.args):
            if not available(need):
                item.add_marker(pytest.mark.skip(reason=f"needs {need}"))


def pytest_collection_finish():
    """The libraries that the tests import are never garbage, and are slow to search for it."""
    gc.freeze()
    gc.set_threshold(20_000)


@cache
def needs_catalog(file):
    return file.parent.name in ("warehouse", "faults") or "specc.duckdb" in file.read_text(encoding="utf-8")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """`specc.duckdb` is for other programs: specc never reads it, and it takes a third of a tiny run.

    So only the tests of the warehouse and of faults write it, and those in a file that names it.
    """
    with pytest.MonkeyPatch.context() as patch:
        if not needs_catalog(item.path):
            patch.setattr(views, "_write_catalog", lambda *_: None)
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A test skips if specc refuses its spec for lack of an extra that is truly not installed."""
    try:
        return (yield)
    except UserError as error:
        for extra in re.findall(r'pip install "specc\[(\w+)\]"', str(error)):
            if not available(extra):
                pytest.skip(f"needs {extra}")
        raise


pytest_runtest_setup = pytest_runtest_call


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """`.ci/run` provides all that any test needs, so a skip there is a failure."""
    report = yield
    if report.skipped and os.environ.get("SPECC_NO_SKIPS"):
        report.outcome = "failed"
    return report


pytest_make_collect_report = pytest_runtest_makereport


@pytest.fixture(scope="session")
def caches(tmp_path_factory):
    """One folder for all, since pytest lists its own each time it adds to it."""
    return tmp_path_factory.mktemp("caches")


@pytest.fixture(autouse=True)
def own_cache(caches, monkeypatch):
    """No test reads or fills the user's cache, or another test's."""
    folder = Path(tempfile.mkdtemp(dir=caches))
    monkeypatch.setenv("SPECC_CACHE", str(folder))
    return folder


@pytest.fixture(autouse=True, scope="session")
def own_home(tmp_path_factory):
    """The runs that tests store are not recorded as the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPECC_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public tables. They may not be redistributed, so the repository holds none."""
    if not os.environ.get("SPECC_DATA"):
        pytest.skip("needs the public tables: set SPECC_DATA to the folder that holds them")
    return Path(os.environ["SPECC_DATA"]).resolve()
