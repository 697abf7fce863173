"""Whole runs of `bench` on a device over SSH, while things go wrong."""

import json
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest

from edgebench.api.devices import add_device
from edgebench.devices.connection import connect
from edgebench.devices.registry import load_device, save_device
from edgebench.results.finding import find_runs
from tests.devices.waiting import wait_until
from tests.running import BENCH
from tests.stand_ins.sshd import free_port, run_sshd

pytestmark = pytest.mark.system

QUICK = ("--rounds", "2", "--time-limit", "0.1s")


@contextmanager
def bench_run(folder, *arguments):
    command = [BENCH, "run", "--json", *arguments]
    # Tests that a shell started in the background ignore Ctrl-C, and so would their children.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with (
        (folder / "stderr").open("w") as errors,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=errors, preexec_fn=heeding) as process,
    ):
        try:
            yield process
        finally:
            process.kill()
    assert "Traceback" not in (folder / "stderr").read_text()


def measurements(process, status=0):
    output = process.communicate()[0]
    assert process.returncode == status, output
    return json.loads(output)["measurements"]


@pytest.mark.parametrize("fault", ["cut", "freeze"])
def test_every_sample_is_scored_once_though_the_link_fails_in_the_accuracy_pass(board, model, data, tmp_path, fault):
    # The data is 24 MB and so are the answers, so by then some answers have come and others have not.
    board.cable.after(36_000_000, getattr(board.cable, fault))
    with bench_run(tmp_path, model, "-d", board.name, "--data", data, "--preprocess", "raw", *QUICK) as process:
        (record,) = measurements(process)
    assert "Lost the link" in (tmp_path / "stderr").read_text()
    assert (record["device"], record["samples"], record["accuracy"]) == (board.name, 6000, 1.0)


def test_outputs_that_queue_on_a_slow_link_are_not_taken_for_its_loss(board, model, data, tmp_path):
    arguments = (model, "-d", board.name, "--data", data, "--preprocess", "raw", "--samples", "1000", *QUICK)
    with bench_run(tmp_path, *arguments) as sending:
        measurements(sending)
    board.cable.bytes_per_s = 200_000
    with bench_run(tmp_path, *arguments) as process:
        assert measurements(process)[0]["accuracy"] == 1.0
    assert "Lost the link" not in (tmp_path / "stderr").read_text()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_host_leaves_its_finished_records_and_nothing_running(board, model, tmp_path, ending):
    models = [shutil.copy(model, tmp_path / f"{name}.onnx") for name in "abcd"]
    with bench_run(tmp_path, *models, "-d", board.name, "--sustain", "3s", *QUICK) as process:
        wait_until(lambda: list(tmp_path.glob("results/*/records/[!.]*.json")))
        wait_until(lambda: len(board.server.running()) > 1)  # the agent and the next worker
        process.send_signal(ending)
        assert process.wait() == (130 if ending == signal.SIGINT else -signal.SIGKILL)
    wait_until(lambda: not board.server.running())
    (run,), problems = find_runs([tmp_path / "results"], tmp_path)
    assert not problems and not run.manifest.finished
    assert 1 <= len(run.records) < 4 and all(record.status == "ok" and record.median_ms for record in run.records)


def test_a_host_that_dies_behind_a_frozen_link_leaves_nothing_running(board, model, tmp_path):
    with bench_run(tmp_path, model, "-d", board.name, "--sustain", "1h", *QUICK) as process:
        wait_until(lambda: len(board.workers_started()) > 2)
        board.cable.freeze()
        process.kill()
        process.wait()
    assert board.agents()
    wait_until(lambda: not board.server.running())


def test_a_second_run_waits_for_the_first_and_says_why(board, model, tmp_path):
    with connect(board.name) as first, ExitStack() as later:
        with first.locked():
            second = later.enter_context(bench_run(tmp_path, model, "-d", board.name, *QUICK))
            wait_until(lambda: "is busy" in (tmp_path / "stderr").read_text())
            assert not board.workers_started()
        assert [record["status"] for record in measurements(second)] == ["ok"]


def test_the_lock_dies_with_its_holder(board, model, tmp_path):
    (tmp_path / "other").mkdir()
    with bench_run(tmp_path, model, "-d", board.name, "--sustain", "1h", *QUICK) as first:
        wait_until(board.workers_started)
        with bench_run(tmp_path / "other", model, "-d", board.name, *QUICK) as second:
            wait_until(lambda: f"(process {first.pid}) has held it" in (tmp_path / "other/stderr").read_text())
            first.kill()
            assert [record["status"] for record in measurements(second)] == ["ok"]


def test_a_device_that_is_off_does_not_stop_the_others(board, model, tmp_path):
    save_device(load_device(board.name).model_copy(update={"name": "off", "address": f"ssh://127.0.0.1:{free_port()}"}))
    with bench_run(tmp_path, model, "-d", "off", "-d", board.name, "-d", "local", *QUICK) as process:
        records = measurements(process, status=1)
    assert {record["device"] for record in records if record["status"] == "ok"} == {board.name, "local"}
    assert "refused" in (tmp_path / "stderr").read_text()


def test_a_device_that_is_lost_for_good_does_not_stop_the_others(board, model, tmp_path):
    with bench_run(tmp_path, model, "-d", board.name, "-d", "local", "--sustain", "3s", *QUICK) as process:
        wait_until(board.workers_started)
        board.cable.unplugged = True
        board.cable.cut()
        records = measurements(process, status=1)
    assert [record["device"] for record in records if record["status"] == "ok"] == ["local"]
    assert "could not reconnect" in (tmp_path / "stderr").read_text() + json.dumps(records)


def test_a_full_disk_fails_the_record_with_the_fix_and_the_next_run_works(model, data, tmp_path):
    with run_sshd(tmp_path / "device", disk_mb=400) as server:
        add_device("small", server.address, identity=server.identity, host_keys=[server.host_key])
        filler = server.seen_inside(server.home / "filler")
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(400 << 20))
        arguments = (model, "-d", "small", "--data", data, "--preprocess", "raw", *QUICK)
        with bench_run(tmp_path, *arguments) as process:
            (record,) = measurements(process, status=1)
        assert record["status"] == "failed" and "disk is full" in record["error"] and "Free some" in record["error"]
        filler.unlink()
        with bench_run(tmp_path, *arguments) as process:
            assert measurements(process)[0]["accuracy"] == 1.0
