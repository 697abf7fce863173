"""Real Dask processes, on loopback."""

import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pytest

import edgebench
from edgebench.search.lab import Lab
from edgebench.study.options import Options
from edgebench.study.study_work import open_study
from tests.stand_ins.sshd import free_port
from tests.study.own_study import write_own_study

VARIANTS = """
precisions: [fp32]
variants:
  half: {steps: [{prune: {ratio: 0.5}}, {distill: {time: 2s}}]}
  impossible: {steps: [{prune: {blocks: 1}}]}
"""


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Its address, a client, and each worker's process by name."""
    from distributed import Client

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *loopback], cwd=tmp_path, stderr=subprocess.DEVNULL
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        workers = {name: start("worker", address, "--name", name, "--nthreads", "1", "--no-nanny") for name in "ab"}
        client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield address, client, workers


def test_a_study_is_built_on_the_workers_though_one_is_killed_mid_job(cluster, tmp_path, fresh_home, monkeypatch):
    address, client, workers = cluster
    killed = []

    def kill_a_busy_worker():
        while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
            time.sleep(0.05)
        time.sleep(0.5)
        killed.append(client.scheduler_info()["workers"][busy[0]]["name"])
        workers[killed[0]].kill()

    for step in ("apply_step", "train_baseline"):
        monkeypatch.setattr(f"edgebench.compress.steps.{step}", lambda *_: pytest.fail("built on the host"))
    threading.Thread(target=kill_a_busy_worker, daemon=True).start()
    study = write_own_study(tmp_path, VARIANTS)
    result = edgebench.run(study, cluster=address, results=tmp_path / "results", rounds=2, time_limit="1ms")
    records = {record.name: record for record in result.records}
    assert len(killed) == len(client.nthreads()) == 1
    assert records["half"].accuracy > 0.9
    assert records["half"].macs < records["baseline"].macs / 2
    assert "no residual block" in records["impossible"].error


@pytest.mark.system  # for its length
def test_a_search_tries_a_candidate_on_each_worker(cluster, tmp_path, fresh_home, monkeypatch):
    monkeypatch.setattr("edgebench.compress.steps.apply_step", lambda *_: pytest.fail("built on the host"))
    tried, try_trials = [], Lab.try_trials
    monkeypatch.setattr(Lab, "try_trials", lambda lab, *given: tried.append(given[0]) or try_trials(lab, *given))
    study = write_own_study(tmp_path, "precisions: [fp32]")
    result = edgebench.fit(study, cluster=cluster[0], max_drop=20, budget="60s", results=tmp_path / "results")
    names = [trial.name for leg in tried for trial in leg]
    assert len(set(names)) == len(names) and max(map(len, tried)) == 2
    assert result.winner.name in names


def test_a_missing_scheduler_is_reported_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr("edgebench.study.cluster.CONNECT_TIMEOUT_S", 0.2)
    with pytest.raises(edgebench.BenchError, match="Cannot reach a Dask scheduler"):
        open_study(write_own_study(tmp_path), Options(), (), {}, f"tcp://127.0.0.1:{free_port()}")
