"""Real Dask processes, on loopback."""

import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

import edgebench
from edgebench.basics.deadline import OutOfTime, deadline
from edgebench.search.nursery import Nursery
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


def require_tls(folder, monkeypatch):
    """With the settings of docs/fit.md. One certificate is its own authority."""
    import dask

    key, certificate = folder / "key.pem", folder / "cert.pem"
    secret, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=cluster")
    days = (datetime.now(UTC) + timedelta(days) for days in (-1, 1))
    signed = x509.CertificateBuilder(name, name, secret.public_key(), 1, *days).sign(secret, hashes.SHA256())
    key.write_bytes(secret.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    certificate.write_bytes(signed.public_bytes(Encoding.PEM))
    settings = {"REQUIRE_ENCRYPTION": True, "TLS__CA_FILE": certificate}
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        settings |= {f"TLS__{role}__CERT": certificate, f"TLS__{role}__KEY": key}
    for name, value in settings.items():
        monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__{name}", str(value))
    return dask.config.set(dask.config.merge(dask.config.config, dask.config.collect_env()))


@pytest.fixture
def cluster(request, tmp_path, monkeypatch):
    """Its address, a client, and each worker's process by name."""
    from distributed import Client

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    port, protocol = free_port(), getattr(request, "param", "tcp")
    address = f"{protocol}://127.0.0.1:{port}"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        if protocol == "tls":
            stack.enter_context(require_tls(tmp_path, monkeypatch))

        def start(*arguments):
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *loopback], cwd=tmp_path, stderr=subprocess.DEVNULL
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port), "--protocol", protocol)
        workers = {name: start("worker", address, "--name", name, "--nthreads", "1", "--no-nanny") for name in "ab"}
        client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield address, client, workers


@pytest.mark.parametrize("cluster", ["tls"], indirect=True)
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
def test_a_deadline_ends_the_wait_for_a_worker(cluster, tmp_path, fresh_home):
    study = write_own_study(tmp_path)
    study.write_text(study.read_text().replace("epochs: 4", "time: 1h"))
    stages = open_study(study, Options(), (), {}, cluster[0]).stages
    stages.key(())
    with pytest.raises(OutOfTime), deadline(3):
        stages.build_on_cluster([()])


@pytest.mark.system  # for its length
def test_a_search_tries_a_candidate_on_each_worker(cluster, tmp_path, fresh_home, monkeypatch, deadline_clock):
    monkeypatch.setattr("edgebench.compress.steps.apply_step", lambda *_: pytest.fail("built on the host"))
    planned, together, cut, train = [], [], Nursery.cut, Nursery.train
    monkeypatch.setattr(Nursery, "cut", lambda self, name, *more: planned.append(name) or cut(self, name, *more))
    monkeypatch.setattr(Nursery, "train", lambda self, trials: together.append(trials) or train(self, trials))
    study = write_own_study(tmp_path, "precisions: [fp32]")
    result = edgebench.fit(study, cluster=cluster[0], max_drop=20, budget="60s", results=tmp_path / "results")
    names = [trial.name for trials in together for trial in trials if trial.name.startswith("fit-")]
    assert len(set(names)) == len(names) and max(map(len, together)) == 2
    assert {"fit-1", "fit-2"} <= set(planned)  # In so small a network they may be one shape, which is trained once.
    assert result.winner.name in names


def test_a_missing_scheduler_is_reported_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr("edgebench.study.cluster.CONNECT_TIMEOUT_S", 0.2)
    with pytest.raises(edgebench.BenchError, match="Cannot reach a Dask scheduler"):
        open_study(write_own_study(tmp_path), Options(), (), {}, f"tcp://127.0.0.1:{free_port()}")
