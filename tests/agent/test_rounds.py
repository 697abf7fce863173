import os
import subprocess
import sys
from itertools import groupby

import numpy as np
import psutil
import pytest

from edgebench.devices.discovery import tflite_models
from edgebench_agent.sensors.panel import Panel
from edgebench_agent.server import page_cache, rounds
from edgebench_agent.server.call import Call, Device
from edgebench_agent.server.store import Store
from edgebench_agent.wire import agent_pb2 as pb
from tests.agent import models
from tests.agent.running import Agent, read_round, wait_until

MIB = 1 << 20


@pytest.fixture
def pair(agent):
    return agent.job(models.DOUBLE, models.ROW), agent.job(models.NEGATE, models.ROW)


@pytest.fixture
def lite(agent):
    return agent.job(tflite_models.tflite_model("fp32"), np.ones(tflite_models.SHAPE, np.float32), "tflite-cpu")


def turns(reports):
    """The jobs, in the order that their blocks ran."""
    return [job for _, job in sorted((block.start_s, report.job) for report in reports for block in report.blocks)]


def test_jobs_take_shuffled_turns_on_the_same_core(agent, pair, lite):
    reports, end = agent.round(*pair, lite, blocks=12, min_calls=5)
    passes = np.reshape(turns(reports), (12, 3))
    assert (np.sort(passes) == [0, 1, 2]).all() and len(np.unique(passes, axis=0)) > 1
    assert end.interleaved and len(end.probe_ns) == 12
    assert end.before.time_s < reports[0].blocks[0].start_s < end.after.time_s
    assert [report.used.runtime for report in reports] == ["onnxruntime", "onnxruntime", "ai-edge-litert"]
    assert [report.used.provider for report in reports[1:]] == ["CPUExecutionProvider", "XNNPACK"]
    for report in reports:
        assert report.used.cores == reports[0].used.cores and len(report.used.cores) == 1
        assert report.load_ns and report.first_ns and not report.cold
        assert all(len(block.calls_ns) >= 5 * 8 for block in report.blocks)
        assert 10 * MIB < report.runtime_peak_bytes < report.load_peak_bytes < 100 * MIB
    assert not agent.workers()


def test_a_waiting_worker_is_suspended(agent, pair):
    events = agent.start_round(*pair, blocks=2, block_s=60, hang_timeout_s=90)
    wait_until(lambda: sorted(each.status() for each in agent.workers()) == ["running", psutil.STATUS_STOPPED])
    events.cancel()
    wait_until(lambda: not agent.workers())


def test_the_time_limit_ends_the_passes_but_not_before_the_least_number(agent, pair):
    reports, _ = agent.round(*pair, blocks=1000, timing_s=1e-6, min_blocks=4)
    assert [len(report.blocks) for report in reports] == [4, 4]


def test_alone_one_job_ends_before_the_next_begins(agent, pair):
    reports, end = agent.round(*pair, alone=True)
    assert len(list(groupby(turns(reports)))) == 2
    assert not end.interleaved and not any(report.interleaved for report in reports)


@pytest.mark.parametrize("available_mib", [[100], [1000, 900, 100]], ids=["foreseen", "found while loading"])
def test_where_memory_is_tight_one_worker_lives_at_a_time(agent, pair, monkeypatch, available_mib):
    readings = iter(available_mib)
    monkeypatch.setattr(rounds.Round, "_available_bytes", lambda _: next(readings) * MIB)
    call = Call(Device(Store(agent.store), Panel(["thermal"]), {"bundle": pb.Runner()}), pb.RoundEvent, 0)
    reports, end = read_round(call.stream(rounds.Round(call, pb.RoundRequest(jobs=pair, blocks=3)).run))
    assert not end.interleaved and turns(reports) in ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0])


def test_a_start_is_called_cold_only_if_the_file_really_left_the_page_cache(agent, lite):
    (plain := agent.store / "plain").write_bytes(os.urandom(MIB))
    file_system = subprocess.check_output(["stat", "-fc%T", plain], text=True).strip()
    can_evict = file_system != "tmpfs"
    assert page_cache.evict(plain) == can_evict
    mapped = np.memmap(plain, mode="r")
    assert mapped.sum() and not page_cache.evict(plain)
    # Both map the same model, which would keep it in memory for the second.
    assert [report.cold for report in agent.round(lite, lite, cold=True)[0]] == [can_evict] * 2
    assert not list(agent.store.glob("scratch/*"))


def test_a_spike_of_memory_inside_a_call_is_measured_within_two_percent(tmp_path):
    # A model would not do: a runtime's arena keeps what it once took, and adds its own bookkeeping.
    spiky = (
        "import runpy, sys; from edgebench_agent.worker.onnx_runtime import OnnxRuntime\n"
        "size = int(sys.argv[1]); OnnxRuntime.bind = lambda *_: lambda: len(b'1' * size)\n"
        "del sys.argv[:2]; runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    runners = [pb.Runner(name=str(size), command=[sys.executable, "-c", spiky, str(size)]) for size in (1, 64 * MIB)]
    with Agent(tmp_path, runners=runners) as agent:
        jobs = [agent.job(models.DOUBLE, models.ROW, runner=runner.name) for runner in runners]
        (calm, spiked), _ = agent.round(*jobs, blocks=1)
    assert spiked.inference_peak_bytes - calm.inference_peak_bytes == pytest.approx(64 * MIB, rel=0.02)
    assert spiked.load_peak_bytes == pytest.approx(calm.load_peak_bytes, abs=2 * MIB)


def test_a_program_that_shares_the_core_shows_as_load_and_as_waiting(agent, pair):
    (alone,), _ = agent.round(pair[0], blocks=1)
    (core,) = alone.used.cores
    with subprocess.Popen([sys.executable, "-S", "-c", "while True: pass"]) as hog:
        try:
            os.sched_setaffinity(hog.pid, [core])
            (report,), end = agent.round(pair[0], blocks=4, block_s=0.1)
        finally:
            hog.kill()
    assert report.used.cores == [core] and end.background_cores > 0.2
    calls_ns = sum(np.frombuffer(block.calls_ns, "<i8").sum() for block in report.blocks)
    assert sum(block.waited_ns for block in report.blocks) > 0.2 * calls_ns
