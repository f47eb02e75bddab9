"""A run answers to all the code that it uses, and to no other."""

import os
import platform
import subprocess
import sys
from base64 import urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from importlib import metadata

import pytest
from packaging.requirements import Requirement

import specc
from specc.audit.archive import requirements
from specc.errors import RunError, UserError
from specc.provenance import environment, stale_code
from specc.provenance.dependencies import beyond_common, of_study
from specc.provenance.local_modules import is_installed
from specc.study import run as study_run
from tests.projects import smooth_table

SPLIT = "split: {test: 0.2, folds: 2}\n"
MODEL = """
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

class Level(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        {fit}
        self.level_ = float(LEVEL)
        return self

    def predict(self, X):
        return np.full(len(X), self.level_)
"""
THROUGH = MODEL.format(fit="from levels import LEVEL")


@pytest.fixture
def site(project, monkeypatch):
    """A folder on the import path. Each test is as if in a new process."""
    (project.folder / "lib").mkdir()
    monkeypatch.syspath_prepend(project.folder / "lib")
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(stale_code, "_loaded", {})
    monkeypatch.setattr(stale_code, "_loaded_files", {})
    yield project.folder / "lib"
    for name in ("levels", "shelf"):
        sys.modules.pop(name, None)


def install(site, name, module, text, version="1.0", requires=()):
    (site / f"{module}.py").write_text(text)
    (info := site / f"{name}.dist-info").mkdir(exist_ok=True)
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {one}" for one in requires)]
    (info / "METADATA").write_text("\n".join(lines) + "\n")
    (info / "RECORD").write_text(f"{module}.py,,\n")
    return info


def edit_unseen(file, old, new):
    """The size and the time stay, so that Python would trust its bytecode."""
    facts = file.stat()
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))
    os.utime(file, ns=(facts.st_atime_ns, facts.st_mtime_ns))


def levels(run):
    return level_of(run.table("predictions")["predicted"])


def level_of(predicted):
    """A model sees the target in standard deviations from its mean."""
    y = smooth_table()["y"]
    return {round((predicted.mean() - y.mean()) / y.std())}


@pytest.mark.parametrize("beside", [True, False])
@pytest.mark.parametrize("installed", [True, False])
def test_a_changed_library_is_run_again_and_named(project, site, installed, beside):
    def provide(level):
        if installed:
            install(site, "Level_Tables", "levels", f"LEVEL = {level}", f"{level}.0")
        else:
            (site / "levels.py").write_text(f"LEVEL = {level}")

    provide(1)
    project.write("shelf.py" if beside else "lib/shelf.py", THROUGH)
    text = SPLIT + "models: {mine: {kind: shelf.Level}}"
    first = project.run(text)
    install(site, "unused", "unused", "")
    assert not project.run(text).trained
    assert project.run(text + "\ndescription: Again.").fits_cached == first.fits
    provide(2)
    second = project.run(text)
    assert (levels(first), levels(second), second.fits_cached) == ({1.0}, {2.0}, 0)
    name = "level-tables" if installed else "levels_source"
    changes = specc.diff(first.run_id, second.run_id, project=project.folder).environment
    assert [change.name for change in changes] == [name]
    verdict = specc.verify(first.run_id, project=project.folder, workers=1)
    assert verdict.outcome == "different" and verdict.findings[-1].startswith(f"{name} was")
    assert ("level-tables==2.0" if installed else "# `levels`") in requirements(second.environment)


@pytest.mark.parametrize("step", ["set_up_targets", "train_split"])
def test_a_library_that_is_edited_during_a_run_stores_nothing(project, site, monkeypatch, step):
    project.write("shelf.py", THROUGH)
    file, proceed = project.write("lib/levels.py", "LEVEL = 1"), getattr(study_run, step)
    monkeypatch.setattr(study_run, step, lambda *given: file.write_text("LEVEL = 22") and proceed(*given))
    with pytest.raises(RunError, match="while this run was"):
        project.run(SPLIT + "models: {m: {kind: shelf.Level}}")
    assert not specc.runs(project=project.folder)


@pytest.mark.needs("pool")
def test_waiting_workers_do_not_keep_an_old_library(project, site):
    project.write("shelf.py", THROUGH)
    for level in (1, 2):
        install(site, "tables", "levels", f"LEVEL = {level}" + " " * level, f"{level}.0")
        assert levels(project.run(SPLIT + "models: {m: {kind: shelf.Level}}", workers=2)) == {level}


def test_requirements_count_with_their_markers_and_editable_ones_by_source(site):
    here = f"sys_platform == '{sys.platform}'"
    needs = ["deep[more]>=1", f"native; {here}", "absent; python_version < '3'", "plots; extra == 'plots'"]
    install(site, "top", "top", "import unread", requires=[*needs, "edited"])
    install(site, "deep", "deep", "", "2.0", ["more; extra == 'more'"])
    for name in ("native", "absent", "plots", "more", "unread"):
        install(site, name, name, "")
    info = install(site, "edited", "edited", "")
    (info / "direct_url.json").write_text('{"dir_info": {"editable": true}}')
    used = beyond_common()
    used.add_module("top.Model")
    before = used.versions()
    assert list(before) == ["deep", "edited_source", "more", "native", "top"]
    assert used.platform_only() == {"native"}
    (site / "edited.py").write_text("x = 1")
    assert used.versions()["edited_source"] != before["edited_source"]


def test_relative_and_named_imports_are_followed_through_packages(project, site):
    project.write("lib/space/kit/__init__.py", "from . import part")
    project.write("lib/space/kit/part.py", "import importlib\nimportlib.import_module('levels')")
    install(site, "tables", "levels", "")
    used = beyond_common()
    used.add_module("space.kit.Model")
    assert list(used.versions()) == ["space_source", "tables"]


def test_a_library_that_cannot_be_imported_anew_asks_for_a_restart(project, site):
    install(site, "shelf", "shelf", THROUGH, requires=["levels"])
    install(site, "levels", "levels", "LEVEL = 1")
    project.run(text := SPLIT + "models: {mine: {kind: shelf.Level}}")
    install(site, "levels", "levels", "LEVEL = 22", "2.0")
    with pytest.raises(RunError, match=r"`levels` has changed .* Restart"):
        project.run(text)


def test_a_library_that_one_study_imports_and_another_only_requires_has_not_changed(project, site):
    install(site, "shelf", "shelf", THROUGH, requires=["levels"])
    install(site, "levels", "levels", "LEVEL = 1")
    project.write("beside.py", THROUGH)
    for kind in ("beside.Level", "shelf.Level"):
        assert levels(project.run(SPLIT + f"models: {{mine: {{kind: {kind}}}}}")) == {1}


def test_a_required_library_that_is_installed_anew_during_a_run_stores_nothing(project, site, monkeypatch):
    install(site, "shelf", "shelf", THROUGH, requires=["levels"])
    info, proceed = install(site, "levels", "levels", "LEVEL = 1"), study_run.set_up_targets
    monkeypatch.setattr(
        study_run, "set_up_targets", lambda *given: info.rename(site / "gone") and proceed(*given)
    )
    with pytest.raises(RunError, match="`levels` changed while this run was"):
        project.run(SPLIT + "models: {m: {kind: shelf.Level}}")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("models: {m: {kind: ridge}}", set()),
        ("models: {m: {kind: mlp}}", {"torch"}),
        ("models: {m: {kind: auto}}", {"torch"}),
        ("models: {m: {kind: lightgbm.LGBMRegressor}}", {"lightgbm"}),
        ("models: {m: {kind: lightgbm}}", {"lightgbm"}),
        ("models: {m: {kind: catboost}}", {"catboost"}),
        ("models: {m: {kind: ridge, search: {bayes: default}}}", {"optuna"}),
        ("models: {m: {kind: ridge}}\nanalyses: {shap: {}}", {"shap", "numba"}),
    ],
)
def test_optional_libraries_count_where_they_are_used(project, text, expected):
    for name in expected:
        pytest.importorskip(name)
    found = of_study(specc.compile(project.spec(text), project=project.folder)).versions()
    extras = {"torch", "lightgbm", "catboost", "optuna", "shap", "numba"}
    optional = {name: found[name] for name in found.keys() & extras}
    assert optional == {name: metadata.version(name) for name in expected}


@pytest.mark.parametrize("recorded", [("Linux", "xgboost-cpu"), ("Darwin", "xgboost")])
def test_pins_hold_on_every_platform(recorded):
    system, xgboost = recorded
    versions = {"system": system, "release": "15.1", xgboost: "3.2.0", "torch": "2.13.0+cpu", "own": "1"}
    lines = requirements(versions | {"--pre": "1"}, ["own"]).splitlines()[1:]
    pins = [Requirement(line.partition("  #")[0]) for line in lines]
    for name, library in (("Darwin", "xgboost"), ("Linux", "xgboost-cpu")):
        there = {"sys_platform": name.lower(), "platform_system": name}
        wanted = {pin.name: pin.specifier for pin in pins if not pin.marker or pin.marker.evaluate(there)}
        assert set(wanted) == {library, "torch", *["own"] * (name == system)}
        assert "2.13.0" in wanted["torch"] and "2.13.0+cpu" in wanted["torch"]


def test_any_site_folder_holds_installed_code():
    assert is_installed("/home/a/.local/lib/python3.11/site-packages/lightgbm/basic.py")
    assert is_installed(r"C:\Users\a\AppData\Roaming\Python\Python311\site-packages\lightgbm\basic.py")
    assert not is_installed("/home/a/models/mine.py")


def test_a_mac_is_recorded_with_its_chip_and_release(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "mac_ver", lambda: ("15.1", ("", "", ""), "arm64"))
    monkeypatch.setattr(subprocess, "check_output", lambda *_, **__: "Apple M3 Pro\n")
    found = environment.environment.__wrapped__()
    assert (found["cpu"], found["release"]) == ("Apple M3 Pro", "15.1")


def test_the_blas_is_the_one_that_numpy_reports():
    import numpy as np

    built = np.show_config("dicts")["Build Dependencies"]["blas"]
    assert environment.environment()["blas"].startswith(f"{built['name']} {built['version']}")


@pytest.mark.parametrize("place", ["levels.py", "lib/levels.py"])
def test_old_bytecode_never_runs(project, site, monkeypatch, place):
    monkeypatch.setattr(sys, "pycache_prefix", str(project.folder / "bytecode"))
    project.write("shelf.py", "from levels import LEVEL\n" + MODEL.format(fit=""))
    file = project.write(place, "LEVEL = 1")
    assert levels(project.run(text := SPLIT + "models: {mine: {kind: shelf.Level}}")) == {1.0}
    edit_unseen(file if "/" in place else project.folder / "generated/study" / place, "1", "2")
    assert levels(project.run(text)) == {2.0}


def test_old_bytecode_never_runs_in_a_generated_script(project):
    project.write("shelf.py", "LEVEL = 1\n" + MODEL.format(fit=""))
    folder = specc.compile(project.spec(SPLIT + "models: {m: {kind: shelf.Level}}"), project=project.folder)
    variables = {"PYTHONDONTWRITEBYTECODE": ""}
    assert project.python("-m", "compileall", folder, **variables).returncode == 0
    edit_unseen(folder / "shelf.py", "LEVEL = 1", "LEVEL = 2")
    done = project.python(folder / "run.py", **variables, LOKY_MAX_CPU_COUNT="1")
    assert done.returncode == 0, done.stderr
    assert [levels(run) for run in specc.runs(project=project.folder)] == [{2.0}]


def test_threads_each_get_their_own_study(project):
    table = project.spec("").with_name("table.csv")

    def work(level):
        project.write(f"{level}/shelf.py", f"LEVEL = {level}\n" + MODEL.format(fit=""))
        text = f"data: ../table.csv\ntarget: y\n{SPLIT}models: {{m: {{kind: shelf.Level}}}}"
        spec = project.write(f"{level}/s{level}.yaml", text)
        specc.check(spec)
        assert specc.plan(spec, project=project.folder).current is None
        run = specc.run(spec, project=project.folder, workers=1)
        assert specc.verify(run.run_id, project=project.folder, workers=1).outcome == "identical"
        return run.study, levels(run), level_of(specc.predict(run, table, workers=1)["predicted"])

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(4))) == [(f"s{n}", {n}, {n}) for n in range(4)]


def test_fits_made_with_an_edit_that_is_undone_are_not_cached(project, site, monkeypatch):
    project.write("shelf.py", THROUGH)
    file, proceed = project.write("lib/levels.py", "LEVEL = 1"), study_run.train_split
    spec = SPLIT + "models: {m: {kind: shelf.Level}}"
    with monkeypatch.context() as patch, pytest.raises(RunError, match="`levels` changed"):
        patch.setattr(
            study_run, "train_split", lambda *given: file.write_text("LEVEL = 22") and proceed(*given)
        )
        project.run(spec)
    file.write_text("LEVEL = 1")
    run = project.run(spec)
    assert run.fits_cached == 0 and levels(run) == {1}


def test_the_last_of_several_installs_counts_and_so_does_an_edit_by_hand(project, site):
    project.write("shelf.py", THROUGH)
    spec = SPLIT + "models: {m: {kind: shelf.Level}}"
    for order, level in enumerate((2, 3, 1)):
        text = f"LEVEL = {level}" + " " * level
        info = install(site, "tables", "levels", text, f"{level}.0")
        digest = urlsafe_b64encode(sha256(text.encode()).digest()).decode().rstrip("=")
        (info / "RECORD").write_text(f"levels.py,sha256={digest},{len(text)}\n")
        os.utime(info / "RECORD", (order, order))
        info.rename(site / f"tables-{level}.0.dist-info")
        run = project.run(spec)
        assert levels(run) == {level} and run.environment["tables"] == f"{level}.0"
        assert "tables_source" not in run.environment
    (site / "levels.py").write_text("LEVEL = 4")
    assert levels(project.run(spec)) == {4}


def test_predict_refuses_edited_code_and_names_another_release(project, site, capsys):
    project.write("shelf.py", THROUGH)
    spec, rows = SPLIT + "models: {m: {kind: shelf.Level}}", smooth_table().head(2)
    project.write("lib/levels.py", "LEVEL = 1")
    run = project.run(spec)
    project.write("lib/levels.py", "LEVEL = 22")
    with pytest.raises(UserError, match="`levels` has changed"):
        specc.predict(run, rows, workers=1)
    install(site, "tables", "levels", "LEVEL = 1")
    run = project.run(spec)
    install(site, "tables", "levels", "LEVEL = 22", "2.0")
    specc.predict(run, rows, workers=1)
    assert "tables was 1.0 and is 2.0" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize("name", ["random", "numpy"])
def test_a_script_with_a_librarys_name_is_not_executed(project, name):
    project.write("shelf.py", MODEL.format(fit="import random; LEVEL = 1"))
    project.write(f"{name}.py", f"open({str(project.folder / 'ran')!r}, 'w')")
    with pytest.raises(UserError, match=rf"{name}\.py would be imported in place"):
        project.run(SPLIT + "models: {m: {kind: shelf.Level}}")
    assert not (project.folder / "ran").exists()


def test_a_run_stands_for_its_id(project):
    run = project.run(SPLIT + "models: {ridge: }")
    assert specc.show(run).run_id == run.run_id
    assert specc.verify(run, workers=1).outcome == "identical"
    assert not specc.diff(run, run).environment
    assert specc.export(run, project.folder / "run.zip").exists()
    assert specc.forget(run) == run.run_id and not specc.runs(project=project.folder)
