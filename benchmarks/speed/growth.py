"""Time and memory at ten times the usual data and variants. benchmarks.speed.reports has the runs."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.figures import BENCH, Figure, against
from benchmarks.speed.rig import Case, Rig

FLAT = 1.25  # the most that memory may grow and still be called flat
STUDY = """
model: {{source: "edgebench.compress.small_nets:digits_resnet", train: {{epochs: 1}}}}
data: {{train: digits, test: digits, preprocess: unit}}
precisions: [fp32]
formats: [onnx]
variants: {variants}
"""


class Usage(NamedTuple):
    seconds: float
    host_mib: float
    agent_mib: float


def _peak_mib(pid: int) -> float:
    """The kernel's high-water mark, which no spike can slip past."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def usage(rig: Rig, *arguments: object) -> Usage:
    server, host_mib, agent_mib = rig.device("board"), 0.0, 0.0
    started = time.perf_counter()
    host = subprocess.Popen([BENCH, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while host.poll() is None:
        with suppress(OSError, IndexError, psutil.Error):  # A process may end at any moment.
            host_mib = _peak_mib(host.pid)
            servers = [each for each in server.running() if "start.py" not in " ".join(each.cmdline())]
            agent_mib = max(agent_mib, *(_peak_mib(each.pid) for each in servers), 0)
        time.sleep(0.1)
    if host.returncode:
        raise RuntimeError(f"{host.args} ended with {host.returncode}.")
    return Usage(time.perf_counter() - started, host_mib, agent_mib)


def compared(what: str, usual: Usage, tenfold: Usage) -> Iterator[Figure]:
    yield against(f"{what}: time", tenfold.seconds, usual.seconds, 10)
    for side, old, new in (("host", usual.host_mib, tenfold.host_mib), ("agent", usual.agent_mib, tenfold.agent_mib)):
        if old:
            yield Figure(f"{what}: the {side}'s peak", new / old, FLAT, "x", f"{new:.0f} MiB against {old:.0f} MiB")


def growth(rig: Rig) -> Iterator[Figure]:
    def with_data(count: int) -> Usage:
        with np.load(case.data) as usual:
            rows = np.random.default_rng(count).integers(case.samples, size=count)
            np.savez("many.npz", x=usual["x"][rows], y=usual["y"][rows])
        return usage(rig, "run", case.model, "--data", "many.npz", "--preprocess", "unit", "--device", "board")

    def with_variants(count: int) -> Usage:
        steps = [{"sparsify": {"ratio": (number + 1) / (count + 2)}} for number in range(count)]
        variants = {f"v{number}": {"steps": [step]} for number, step in enumerate(steps)}
        Path("many.yaml").write_text(STUDY.format(variants=variants))
        return usage(rig, "run", "many.yaml", "--device", "board")

    case = rig.made(Case("mobilenetv3_small_100.lamb_in1k", 32, 2000))
    yield from compared("100,000 samples, beside 10,000", with_data(10_000), with_data(100_000))
    yield from compared("30 variants, beside 3", with_variants(3), with_variants(30))
