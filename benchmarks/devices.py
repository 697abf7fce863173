"""What it costs to reach a device, beside OpenSSH's own ssh and scp to the same server on loopback.

Run from the repository's root: python -m benchmarks.devices. It exits with 1 if a target is missed.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import onnx

from benchmarks.figures import Figure, against, command_seconds, medians, seconds, show
from edgebench.api.devices import add_device
from edgebench.api.run import run
from edgebench.devices.connection import Blob, connect
from edgebench.devices.discovery.onnx_models import SHAPE, onnx_model
from edgebench.devices.registry import load_device, save_device
from edgebench_agent.wire import agent_pb2 as pb
from tests.stand_ins.bundle_cache import share_bundles
from tests.stand_ins.cable import Cable
from tests.stand_ins.sshd import USER, Sshd, run_sshd

DEVICE = "board"
# A fresh interpreter, so that imports count, as the start of `ssh` does.
CONNECT = f"from edgebench.devices.connection import connect\nwith connect('{DEVICE}'): pass"


def footprint(server: Sshd) -> Iterator[Figure]:
    used = subprocess.run(["du", "-sk", server.home], check=True, capture_output=True, text=True).stdout
    yield Figure("On the device", int(used.split()[0]) * 1024 / 1e6, 300, "MB")
    with connect(DEVICE):
        time.sleep(1)
        (agent,) = server.running()
        yield Figure("Idle agent", agent.memory_info().rss / 2**20, 45, "MiB")


def starting(server: Sshd, repeats: int) -> Iterator[Figure]:
    ours, bare = medians(
        repeats,
        partial(command_seconds, sys.executable, "-c", CONNECT),
        partial(command_seconds, "ssh", *server.ssh_options, f"{USER}@127.0.0.1", "true"),
    )
    yield Figure("Connecting, beyond `ssh true`", ours - bare, 1, "s", f"{ours:.2f} s against {bare:.2f} s")


def sending(server: Sshd, folder: Path, megabytes: int, repeats: int) -> Iterator[Figure]:
    model, peaks = folder / "large.bin", []
    with model.open("wb") as file:
        file.writelines(os.urandom(1_000_000) for _ in range(megabytes))

    def push() -> None:  # From nothing, like scp: with the login, the agent's start and the hashing.
        with connect(DEVICE) as connection:
            connection.push([Blob.of_file(model)])
            peaks.append(connection.stub.Describe(pb.Nothing()).agent_peak_bytes / 2**20)

    def push_seconds() -> float:
        taken = seconds(push)
        shutil.rmtree(server.home / ".edgebench-agent/store")
        return taken

    def scp_seconds() -> float:
        taken = command_seconds("scp", *server.ssh_options, model, f"{USER}@127.0.0.1:copy")
        (server.home / "copy").unlink()
        return taken

    ours, scp = medians(repeats, push_seconds, scp_seconds)
    yield against(f"Sending {megabytes} MB, beside scp", ours, scp, 1)
    yield Figure("The agent's peak meanwhile", max(peaks), 100, "MiB")


def resending(server: Sshd, folder: Path) -> Iterator[Figure]:
    """Two whole runs. What the second sends must be too little to hold the model or one shard of data."""
    model, data, random = folder / "model.onnx", folder / "data.npz", np.random.default_rng(0)
    padded = onnx.load_from_string(onnx_model("fp32"))
    padded.doc_string = random.bytes(2_500_000).hex()
    onnx.save(padded, model)
    np.savez(data, x=random.random((20_000, *SHAPE[1:]), np.float32), y=random.integers(16, size=20_000))
    sent = []
    with Cable(server.port) as cable:
        save_device(load_device(DEVICE).model_copy(update={"address": f"ssh://{USER}@127.0.0.1:{cable.port}"}))
        for _ in range(2):
            result = run(model, device=[DEVICE], data=str(data), preprocess=["raw"], rounds=2, results=folder)
            assert result.ok and result.runs[0].records[0].samples == 20_000
            sent.append(cable.sent_bytes / 1e3 - sum(sent))
    yield Figure("Sent by a second run, login included", sent[1], 100, "kB", f"the first sent {sent[0]:,.0f} kB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, run_sshd(Path(scratch, "device")) as server:
        folder = Path(scratch)
        os.environ["EDGEBENCH_HOME"] = str(folder / "home")
        share_bundles(folder / "home")
        add_device(DEVICE, server.address, identity=server.identity, host_keys=[server.host_key])
        figures = chain(
            footprint(server),
            starting(server, given.repeats),
            sending(server, folder, given.megabytes, given.repeats),
            resending(server, folder),
        )
        sys.exit(not show(figures))


if __name__ == "__main__":
    main()
