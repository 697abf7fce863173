import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import edgebench_agent.worker
from edgebench_agent.wire import agent_pb2 as pb
from tests.agent import models
from tests.agent.running import PATIENCE_S, Agent, has_ended, outputs_of, wait_until

PRETEND_MACOS = str(Path(__file__).with_name("pretend_macos.py"))


def given(message):
    return {field.name for field, _ in message.ListFields()}


def test_without_proc_or_psutil_time_is_measured_and_the_rest_is_absent(tmp_path):
    before = f"import grpc, runpy, sys; sys.modules['psutil'] = None; runpy.run_path({PRETEND_MACOS!r})['pretend']()"
    with Agent(
        tmp_path, before=before, runners=[pb.Runner(name="mac", command=[sys.executable, PRETEND_MACOS])]
    ) as mac:
        job = mac.job(models.DOUBLE, models.ROW, runner="mac")
        description = mac.call("Describe", pb.Nothing())
        (report,), end = mac.round(job, cold=True)
        events = mac.call("Sustain", pb.SustainRequest(job=job, duration_s=PATIENCE_S, window_s=2 * PATIENCE_S))
        assert any(event.HasField("used") for event in events)
        (worker,) = mac.workers()
        mac.process.kill()
        wait_until(lambda: has_ended(worker))
    assert description.facts["os"].startswith("macOS") and not {"memory_bytes", "agent_peak_bytes"} & given(description)
    assert given(report) == {"used", "load_ns", "first_ns", "blocks", "interleaved"}
    assert given(report.blocks[0]) == {"start_s", "calls_ns"} and not report.used.cores
    assert given(end.before) == {"time_s"} and not end.HasField("background_cores")


def test_the_server_imports_no_runtime_and_the_worker_no_grpc_and_telemetry_is_off(tmp_path):
    spy = (
        "import json, os, runpy, sys\n"
        "def note(event, arguments):\n"
        "    if event == 'import':\n"
        "        print(json.dumps([arguments[0], os.environ.get('ORT_DISABLE_TELEMETRY')]), file=log, flush=True)\n"
        "log = open({!r}, 'w'); os.environ.pop('ORT_DISABLE_TELEMETRY', 0); sys.addaudithook(note)\n"
    )
    worker = spy.format(str(tmp_path / "worker")) + "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    runner = pb.Runner(name="spied", command=[sys.executable, "-c", worker])
    with Agent(tmp_path, before=spy.format(str(tmp_path / "server")), runners=[runner]) as agent:
        assert agent.round(agent.job(models.DOUBLE, models.ROW, runner="spied"))[0][0].blocks
    server, worker = (
        dict(map(json.loads, (tmp_path / name).read_text().splitlines())) for name in ("server", "worker")
    )
    assert "grpc" in server and not {"numpy", "psutil", "onnxruntime", "edgebench"} & set(server)
    assert worker["onnxruntime"] == "1" and not {"grpc", "google", "ai_edge_litert", "edgebench"} & set(worker)


@pytest.mark.system
def test_the_worker_does_all_its_work_under_a_real_python_36(tmp_path):
    from tests.stand_ins.python36 import python36

    python = str(python36())
    assert subprocess.check_output([python, "-V"], text=True).startswith("Python 3.6.")
    compile_all = "import sys\nfor name in sys.argv[1:]: compile(open(name, 'rb').read(), name, 'exec')"
    subprocess.run([python, "-c", compile_all, *Path(edgebench_agent.worker.__path__[0]).glob("*.py")], check=True)
    with Agent(tmp_path, runners=[pb.Runner(name="device", command=[python])]) as agent:
        feed = pb.InputFeed(name="x", dtype="float32", shape=[1, 4], channels="reverse", multiply=[0.5], add=[1])
        samples = np.arange(20, dtype=np.uint8).reshape(5, 4)
        job = agent.job(models.DOUBLE, samples[:1], runner="device", feeds=[feed])
        (report,), _ = agent.round(job)
        outputs = outputs_of(agent.infer(job, agent.shard(samples), skip_samples=1))
        paced = list(agent.call("Sustain", pb.SustainRequest(job=job, duration_s=0.2, fps=50)))
        operators = agent.profile(job).operators.operators
    assert report.used.runtime_version == "1.10.0" and len(report.blocks) == 3 and report.inference_peak_bytes
    np.testing.assert_array_equal(outputs, samples[1:, ::-1] + 2)
    assert sum(event.window.frames for event in paced) == 10
    assert [operator.type for operator in operators] == ["Add"]
