"""Reading JPEG photos from class folders, beside a torchvision loader with 2 workers.

Each figure is the median over fresh processes, taken in turns, without imports. Both sides resize to 256, cut 224 from
the centre and end with normalized float32 batches. The photos are random 500x375 cuts.
"""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.figures import Figure, against
from benchmarks.speed.rig import Rig, originals

COUNT = 5000
TORCHVISION = """
import sys, time, torch
from torchvision import datasets, transforms as T
start = time.perf_counter()
steps = [T.Resize(256), T.CenterCrop(224), T.ToTensor(), T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
loader = torch.utils.data.DataLoader(datasets.ImageFolder(sys.argv[1], T.Compose(steps)), 64, num_workers=2)
corners = sum(batch[:, :, 0, 0].sum().item() for batch, _ in loader)
print(time.perf_counter() - start, corners)
"""
OURS = """
import sys, time
from edgebench.artifacts.feeding import module_feed
from edgebench.data.preprocess import PRESETS
from edgebench.data.sources import open_dataset
from edgebench_agent.worker.feed import prepare
start = time.perf_counter()
preprocess = PRESETS["imagenet"].with_size((224, 224))
dataset = open_dataset(sys.argv[1], preprocess)
feed = module_feed(dataset, preprocess, (3, 224, 224))
corners = sum(prepare(image[None], feed)[:, :, 0, 0].sum().item() for image in dataset.first_input)
print(time.perf_counter() - start, corners)
"""


def make_photos(folder: Path, count: int) -> Path:
    random = np.random.default_rng(0)
    sources = originals()
    for index in range(count):
        left, top = random.integers(0, (140, 52))
        (folder / str(index % 10)).mkdir(parents=True, exist_ok=True)
        photo = sources[index % 2].crop((left, top, left + 500, top + 375))
        photo.save(folder / str(index % 10) / f"{index}.jpg", quality=90)
    return folder


def run(program: str, photos: Path, home: Path) -> tuple[float, float]:
    """Seconds, and a sum of pixels that shows whether two programs read the same."""
    environment = os.environ | {"EDGEBENCH_HOME": str(home)}
    seconds, corners = subprocess.check_output([sys.executable, "-c", program, photos], env=environment).split()
    return float(seconds), float(corners)


def photos(rig: Rig) -> Iterator[Figure]:
    folder, home, rounds = make_photos(Path("photos"), COUNT), Path("photos-home").absolute(), []
    for _ in range(rig.repeats):
        rounds.append([run(program, folder, home) for program in (TORCHVISION, OURS, OURS)])
        shutil.rmtree(home)
    sums = [corners for results in rounds for _, corners in results]
    if not np.allclose(sums, sums[0], rtol=1e-4, atol=0.1):
        raise RuntimeError(f"The two read different pixels: {sums}")
    theirs_s, first_s, cached_s = (statistics.median(taken for taken, _ in each) for each in zip(*rounds, strict=True))
    yield against(f"{COUNT:,} photos, the first time, beside torchvision", first_s, theirs_s, 1)
    yield against(f"{COUNT:,} photos, from the cache", cached_s, theirs_s)
