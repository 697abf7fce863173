"""Times reading JPEG photos from class folders against a torchvision loader with 2 workers. Exits 1 if it is slower.

    python benchmarks/images.py [--photos FOLDER]

Each figure is the median over fresh processes, taken in turns, without imports. Both sides resize to 256, cut 224 from
the centre and end with normalized float32 batches. Without --photos, the photos are random 500x375 cuts of the two
that scikit-learn ships.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from edgebench.data.classes import package_file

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
    originals = [Image.open(package_file("sklearn", f"datasets/images/{name}.jpg")) for name in ("china", "flower")]
    for index in range(count):
        left, top = random.integers(0, (140, 52))
        (folder / str(index % 10)).mkdir(parents=True, exist_ok=True)
        photo = originals[index % 2].crop((left, top, left + 500, top + 375))
        photo.save(folder / str(index % 10) / f"{index}.jpg", quality=90)
    return folder


def run(program: str, photos: Path, home: Path) -> tuple[float, float]:
    """Seconds, and a sum of pixels that shows whether two programs read the same."""
    environment = os.environ | {"EDGEBENCH_HOME": str(home)}
    seconds, corners = subprocess.check_output([sys.executable, "-c", program, photos], env=environment).split()
    return float(seconds), float(corners)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, help="class folders of your own")
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    programs = {"torchvision, 2 workers": TORCHVISION, "edgebench, first time": OURS, "edgebench, cached": OURS}
    rounds = []
    with tempfile.TemporaryDirectory() as scratch:
        photos, home = given.photos or make_photos(Path(scratch, "photos"), given.count), Path(scratch, "home")
        for _ in range(given.repeats):
            rounds.append([run(program, photos, home) for program in programs.values()])
            shutil.rmtree(home)
    sums = [corners for results in rounds for _, corners in results]
    if not np.allclose(sums, sums[0], rtol=1e-4, atol=0.1):
        sys.exit(f"The two read different pixels: {sums}")
    medians = [statistics.median(seconds for seconds, _ in results) for results in zip(*rounds, strict=True)]
    for name, seconds in zip(programs, medians, strict=True):
        print(f"{name:24}{seconds:7.2f} s  {medians[0] / seconds:5.2f} times torchvision's speed")
    sys.exit(medians[1] > medians[0])


if __name__ == "__main__":
    main()
