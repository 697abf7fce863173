"""The figures that have a peer or a fixed limit."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.figures import BENCH, Figure, against, command_seconds, medians, seconds
from benchmarks.measuring.made_models import onnx_chain
from benchmarks.speed.rig import FLOORS, Case, Rig, floor_seconds
from edgebench.data.preprocess import PRESETS
from edgebench.data.sources import open_dataset
from edgebench.devices.connection import connect
from edgebench.devices.registry import load_device, save_device
from edgebench.measure.accuracy import Scorer
from edgebench.measure.staging import stage
from edgebench.study.options import check_options
from edgebench.study.ready_made import ReadyMade
from tests.stand_ins.cable import Cable
from tests.stand_ins.sshd import USER

MOBILENET = Case("mobilenetv2_100.ra_in1k", 224, 1000)
QUICK = Case("mobilenetv2_100.ra_in1k", 96, 5000)  # a little over 1 ms
PACED = ("--fps", "10", "--sustain", "30s")


def starting(rig: Rig) -> Iterator[Figure]:
    Path("cut.onnx").write_bytes(onnx_chain(Path("whole.onnx"), 4).read_bytes()[:5000])
    Path("cut.tflite").write_bytes(b"\x1c\0\0\0TFL3" + bytes(100))
    Path("typo.yaml").write_text("model: timm:resnet18\nvariants: {half: {steps: [{prune: {ration: 0.5}}]}}\n")
    rig.device("board")
    for words, status, limit in (
        ("--help", 0, 0.3),
        ("device list", 0, 0.3),
        ("run cut.onnx", 2, 1.5),
        ("run cut.tflite --device board", 2, 1.5),
        ("compare whole.onnx missing.onnx", 2, 1.5),
        ("run whole.onnx --backend onnx-gpu", 2, 1.5),
        ("run whole.onnx --device nowhere", 2, 1.5),
        ("run typo.yaml", 2, 1.5),
        ("fit timm:resnet18 --budget 30", 2, 1.5),
    ):
        (taken_s,) = medians(rig.repeats, partial(command_seconds, BENCH, *words.split(), status=status))
        yield Figure(f"bench {words}", taken_s, limit, "s")


def _emptied(rig: Rig, name: str) -> None:
    """So that the model and data must be sent."""
    shutil.rmtree(rig.device(name).home / ".edgebench-agent/store", ignore_errors=True)


def beside_bare_loop(rig: Rig) -> Iterator[Figure]:
    if rig.options.mlperf:
        test = open_dataset("cifar10", PRESETS["raw"], split="test")
        np.savez("cifar.npz", x=test.first_input, y=test.labels)

    def whole(model: str, device: str) -> float:
        _emptied(rig, "board")
        return command_seconds(BENCH, "run", model, "--data", "cifar.npz", "--preprocess", "raw", "--device", device)

    for model in rig.options.mlperf:
        timers = partial(whole, model, "local"), partial(whole, model, "board")
        local_s, remote_s, floor_s = medians(rig.repeats, *timers, partial(floor_seconds, "loop", "cifar.npz", model))
        yield against(f"{Path(model).stem} on 10,000 images, local", local_s, floor_s, 4)
        yield against(f"{Path(model).stem} on 10,000 images, SSH", remote_s, floor_s, 4)


def beside_olive(rig: Rig) -> Iterator[Figure]:
    if not rig.options.olive:
        return
    model = rig.made(MOBILENET).model
    metric = {"name": "latency", "type": "latency", "sub_types": [{"name": "avg"}]}
    workflow = {
        "input_model": {"type": "ONNXModel", "model_path": model},
        "evaluators": {"timing": {"metrics": [metric]}},
        "evaluator": "timing",
        "clean_cache": True,
    }
    Path("olive.json").write_text(json.dumps(workflow))
    # CI turns its telemetry off.
    olive = partial(command_seconds, "env", "CI=1", rig.options.olive, "-m", "olive", "run", "--config", "olive.json")
    olive()  # Its first start compiles its modules.
    if not any("latency-avg" in path.read_text() for path in Path().glob("*metrics.json")):
        raise RuntimeError("Olive measured nothing.")
    ours_s, theirs_s = medians(rig.repeats, partial(command_seconds, BENCH, "run", model), olive)
    yield against("MobileNetV2's latency and memory, beside Olive", ours_s, theirs_s, 1 / 2.5)


def accuracy_pass(rig: Rig) -> Iterator[Figure]:
    """From hashing the data to the scores, beside a loop whose model and data are already in memory."""
    server = rig.device("board")

    def pass_seconds(case: Case, device: str) -> float:
        _emptied(rig, "board")
        files = ReadyMade([case.model], check_options({"data": case.data, "preprocess": "unit"}))
        with connect(device) as connection, connection.locked(), Scorer(connection, files.scoring) as scorer:
            (job,) = files.jobs(connection)
            staged = stage(connection, job)
            connection.push(staged.blobs)  # The rounds of timing would have sent the model.
            return seconds(lambda: scorer.start([staged], None, None)[job].result())

    def loop_seconds(case: Case) -> float:
        return float(subprocess.check_output([sys.executable, FLOORS, "loop", case.data, case.model]).split()[-1])

    with Cable(server.port, round_trip_s=0.02) as cable:
        address = f"ssh://{USER}@127.0.0.1:{cable.port}"
        save_device(load_device("board").model_copy(update={"name": "far", "address": address}))
        for case in map(rig.made, (QUICK, MOBILENET)):
            links = {"local": "local", "SSH": "board", "SSH, 20 ms round trips": "far"}
            timers = [partial(pass_seconds, case, device) for device in links.values()]
            *ours, loop_s = medians(rig.repeats, *timers, partial(loop_seconds, case))
            for link, ours_s in zip(links, ours, strict=True):
                what = f"Accuracy pass, {case.samples:,} × {1000 * loop_s / case.samples:.1f} ms, {link}"
                yield against(what, ours_s, loop_s, 1 / 0.9)


def fleet(rig: Rig) -> Iterator[Figure]:
    names, model = [f"board-{number}" for number in range(8)], onnx_chain(Path("paced.onnx"), 2)
    for name in names:
        rig.device(name)
    one_s, all_s = (
        command_seconds(BENCH, "run", model, *PACED, *(f"--device={name}" for name in chosen))
        for chosen in (names[:1], names)
    )
    yield against(f"8 devices with {' '.join(PACED)}, beside one", all_s, one_s, 1.3)
