"""A scratch folder with an empty cache, stand-in devices behind OpenSSH, and models and data to work on."""

import argparse
import contextlib
import functools
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import timm
import torch
from PIL import Image

import edgebench
from benchmarks.figures import command_seconds
from edgebench.data.classes import package_file
from tests.stand_ins.bundle_cache import share_bundles
from tests.stand_ins.sshd import Sshd, run_sshd

FLOORS = Path(__file__).with_name("floors.py")


class Case(NamedTuple):
    network: str  # of timm, pretrained
    side: int
    samples: int

    @property
    def stem(self) -> str:
        return f"{self.network}-{self.side}-{self.samples}"

    @property
    def model(self) -> str:
        return f"{self.network}-{self.side}.onnx"

    @property
    def data(self) -> str:
        return f"{self.stem}.npz"


def originals() -> list[Image.Image]:
    """The two photos that scikit-learn ships, of 640 by 427 pixels."""
    return [Image.open(package_file("sklearn", f"datasets/images/{name}.jpg")) for name in ("china", "flower")]


def floor_seconds(*arguments: object) -> float:
    return command_seconds(sys.executable, FLOORS, *arguments)


class Rig:
    def __init__(self, options: argparse.Namespace, stack: contextlib.ExitStack) -> None:
        self.options, self.repeats, self._stack = options, options.repeats, stack
        self.device = functools.cache(self._device)
        self.made = functools.cache(self._made)

    def server(self, name: str) -> Sshd:
        return self._stack.enter_context(run_sshd(Path("devices", name).absolute()))

    def _device(self, name: str) -> Sshd:
        server = self.server(name)
        edgebench.add_device(name, server.address, identity=server.identity, host_keys=[server.host_key])
        return server

    def _made(self, case: Case) -> Case:
        """Write its ONNX file, and cuts of photos that are labelled with the network's own answers."""
        network, random = timm.create_model(case.network, pretrained=True).eval(), np.random.default_rng(0)
        if not Path(case.model).exists():
            example = (torch.zeros(1, 3, case.side, case.side),)
            torch.onnx.export(network, example, case.model, external_data=False, verbose=False)
        photos = [np.asarray(photo) for photo in originals()]
        corners = random.integers(0, (427 - case.side, 640 - case.side), (case.samples, 2))
        images = np.stack([photos[top % 2][top : top + case.side, left : left + case.side] for top, left in corners])
        with torch.no_grad():
            batches = torch.from_numpy(images).permute(0, 3, 1, 2).split(50)
            labels = torch.cat([network(batch / 255).argmax(1) for batch in batches])
        np.savez(case.data, x=images, y=labels.numpy())
        return case


@contextlib.contextmanager
def open_rig(options: argparse.Namespace) -> Iterator[Rig]:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(contextlib.chdir(folder))
        os.environ["EDGEBENCH_HOME"] = str(folder / "home")
        share_bundles(folder / "home")
        edgebench.show_device("local")  # Its backends are found once, as `bench device add` does for others.
        yield Rig(options, stack)
