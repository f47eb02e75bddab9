import itertools
import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from specc.errors import RunError, UserError
from specc.fitting import cluster
from specc.fitting.cluster import Cluster
from specc.fitting.rows import Rows
from specc.provenance.environment import environment
from tests.fitting.own_models import OWN_SEARCH, write_own_model
from tests.projects import smooth_table
from tests.provenance.test_dependencies import THROUGH, install

distributed = pytest.importorskip("distributed")

LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
WORKER = f"""
import asyncio, json, sys
import distributed
from specc.provenance.environment import environment

distributed.utils._get_ip = lambda *_, **__: "127.0.0.1"
environment().update(json.loads(sys.argv[2]))

async def serve():
    async with distributed.Worker(sys.argv[1], nthreads=1, death_timeout=20, **{LOOPBACK}) as worker:
        print(flush=True)
        await worker.finished()

asyncio.run(serve())
"""
SPEC = """
split: {folds: 3}
models: {ridge: , knn: }
combiners: {stacking: {of: [ridge, knn]}}
designs: {best: {candidates: table.csv, goals: {y: maximize}, model: ridge}}
"""


class Site:
    def __init__(self, dask):
        self.scheduler, self.address, self.processes = dask.scheduler, dask.scheduler_address, []

    def join(self, count=1, **differences):
        claimed = json.dumps(environment() | differences)
        command = [sys.executable, "-c", WORKER, self.address, claimed]
        self.processes += [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(count)]
        for process in self.processes[-count:]:
            assert process.stdout.readline()


@pytest.fixture
def site(monkeypatch):
    # Dask would look up the route to a public address to learn its own.
    monkeypatch.setattr(distributed.utils, "_get_ip", lambda *_, **__: "127.0.0.1")
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False}
    ) as dask:
        site = Site(dask)
        yield site
        for process in site.processes:
            process.kill()
            process.communicate()


def test_a_cluster_gives_the_local_results_even_if_a_worker_is_killed(site, project, monkeypatch):
    site.join(2)
    local = project.run(SPEC)
    remote = project.run(SPEC, scheduler=site.address, fresh=True)
    assert remote.results_hash == local.results_hash
    assert local.design("best").height and remote.design("best").equals(local.design("best"))

    calls, submit = itertools.count(), distributed.Client.submit

    def submit_and_kill(*arguments, **options):
        future = submit(*arguments, **options)
        if next(calls) == 4:
            site.processes[0].kill()
        return future

    monkeypatch.setattr(distributed.Client, "submit", submit_and_kill)
    again = project.run(SPEC, scheduler=site.address, fresh=True)
    assert site.processes[0].poll() is not None
    assert (again.results_hash, again.fits_cached) == (local.results_hash, 0)


def test_a_table_is_sent_once_and_a_late_worker_that_differs_is_refused(site, monkeypatch):
    class Total:
        def __call__(self, rows):
            return rows.X.columns, rows.X["a"].sum()

    sizes, submit = [], distributed.Client.submit

    def measured(client, *arguments, **options):
        sizes.append(sum(len(argument) for argument in arguments if isinstance(argument, bytes)))
        return submit(client, *arguments, **options)

    monkeypatch.setattr(distributed.Client, "submit", measured)
    table = smooth_table(20_000)
    rows = Rows(table)
    site.join()
    with Cluster(site.address) as pool:
        for start in range(0, 500, 100):
            part = rows.take(np.arange(start, start + 100)).narrowed(["a"]).with_target(np.zeros(100))
            found = pool.call(Total(), part.take(np.arange(10, 20)))
            assert found == (["a"], table["a"][start + 10 : start + 20].sum())
        assert sizes[0] > 640_000 > 20_000 > sum(sizes[1:])

        site.join(numpy="1.0")
        time.sleep(cluster._LOOK_SECONDS)  # The client looks for new workers only this often.
        with pytest.raises(UserError, match=r"numpy is 1\.0 there"):
            pool.call(int)
    with pytest.raises(UserError, match=r"numpy is 1\.0 there"):
        Cluster(site.address)


def test_a_scheduler_without_workers_is_reported(site, monkeypatch):
    monkeypatch.setattr(cluster, "WORKERLESS_SECONDS", 0.1)
    with pytest.raises(RunError, match="no workers"):
        Cluster(site.address)


def test_a_scheduler_that_does_not_answer_is_reported(monkeypatch):
    monkeypatch.setattr(distributed.utils, "_get_ip", lambda *_, **__: "127.0.0.1")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as silent, pytest.raises(UserError, match="No Dask scheduler answers"):
        silent.bind(("127.0.0.1", 0))
        Cluster(f"tcp://127.0.0.1:{silent.getsockname()[1]}")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UserError, match=r"specc\[dask\]"):
        Cluster("tcp://127.0.0.1:0")


@pytest.mark.needs("torch")
def test_a_users_modules_and_seeds_reach_a_worker_with_another_build(site, project, monkeypatch):
    write_own_model(project)
    monkeypatch.setitem(environment(), "torch", "2.13.0+cpu")
    site.join(torch="2.13.0+cu128")
    with pytest.raises(UserError, match="cu128 there"):
        Cluster(site.address)
    monkeypatch.setenv("SPECC_GPUS", "workers")
    remote = project.run(OWN_SEARCH, scheduler=site.address)
    assert remote.results_hash == project.run(OWN_SEARCH, fresh=True).results_hash


def test_a_worker_with_another_release_of_the_studys_library_is_refused(site, project, monkeypatch):
    for side, version in (("there", "1.0"), ("here", "2.0")):
        (project.folder / side).mkdir()
        install(project.folder / side, "grades", "grades", "LEVEL = 1", version)
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "there"), prepend=os.pathsep)
    site.join()
    monkeypatch.syspath_prepend(project.folder / "here")
    project.write("shelf.py", THROUGH.replace("levels", "grades"))
    with pytest.raises(UserError, match=r"grades is 1\.0 there and 2\.0 here"):
        project.run("models: {m: {kind: shelf.Level}}", scheduler=site.address)


def test_dask_takes_no_random_number_from_a_fit(site):
    def undisturbed():
        import random

        from dask.sizeof import sizeof
        from distributed.protocol.compression import byte_sample

        before = random.getstate()
        sizeof(list(range(100)))
        byte_sample(memoryview(bytes(1000)), 10, 5)
        return random.getstate() == before

    site.join()
    with Cluster(site.address) as pool:
        assert pool.call(undisturbed) and undisturbed()
