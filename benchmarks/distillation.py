"""Distillation's speed beside a plain PyTorch loop, for the same teacher, student, steps and optimizer.

    python -m benchmarks.distillation --teacher cifar10-resnet18.safetensors

The plain loop has a PIL loader, works in FP32, and runs the teacher at every step. Ours is timed as a whole step,
with an empty cache, so it pays for preparing, for the teacher's first pass and for validation. For each seed both see
the same batches, shifts and flips, since their luck would hide a small difference or feign one.
It exits with 1 if ours is under 3 times as fast, or significantly less accurate over the seeds.
"""

import argparse
import copy
import dataclasses
import os
import tempfile
import time
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from scipy.stats import ttest_rel
from torch.nn import functional
from torch.utils.data import DataLoader
from torchvision.transforms import functional as changes

from edgebench.compress.context import Context
from edgebench.compress.model import Model
from edgebench.compress.prediction import accuracy
from edgebench.compress.recipes import DistillRecipe, ModelSpec, Step
from edgebench.compress.samples import Samples
from edgebench.compress.sources import load_model
from edgebench.compress.steps import apply_step
from edgebench.compress.training.batches import Batches
from edgebench.data.dataset import Dataset
from edgebench.data.preprocess import Preprocess
from edgebench.data.sources import open_dataset
from edgebench.data.splits import DataSpec, Splits

RESNET = Path(__file__).parent.parent / "examples" / "cifar_nets.py"
SIDE, REACH = 32, 2
PREPROCESS = Preprocess(size=SIDE, rescale=True, mean=(0.4914, 0.4822, 0.4465), std=(0.2470, 0.2435, 0.2616))
BATCH, RATE, TEMPERATURE, SOFT_WEIGHT, TARGET = 64, 1e-3, 4, 0.7, 3


class Draw(NamedTuple):
    row: int
    top: int
    left: int
    mirrored: bool


def draws_of(student: Model, data: Dataset, recipe: DistillRecipe, seed: int) -> list[list[Draw]]:
    """edgebench's batches, read off images whose pixels hold their own coordinates."""
    columns, rows = np.meshgrid(*[np.arange(SIDE, dtype=np.uint8)] * 2)
    marked = np.broadcast_to(np.stack([columns, rows, rows], axis=-1), data.first_input.shape)
    samples = Samples(student, [dataclasses.replace(data, inputs=dict.fromkeys(data.inputs, marked))])
    batches, middle, found = Batches(samples, recipe, seed), SIDE // 2, []
    for step in range(round(recipe.epochs * batches.per_epoch)):
        batch = batches.at(step, 0)
        (x, next_x), (y, _), _ = (255 * batch.images[:, :, middle, middle : middle + 2]).round().int().permute(1, 2, 0)
        corner = y - middle + REACH, x - middle + REACH + (next_x < x), next_x < x
        found.append(list(map(Draw, batch.rows.tolist(), *(each.tolist() for each in corner))))
    expected = Batches(real := Samples(student, [data]), recipe, seed).at(0, 0).inputs(real)
    torch.testing.assert_close(torch.stack([Photos(data)[draw][0] for draw in found[0]]), expected, atol=1e-3, rtol=0)
    return found


class Photos(torch.utils.data.Dataset):
    def __init__(self, data: Dataset) -> None:
        self.data = data

    def __getitem__(self, draw: Draw) -> tuple[torch.Tensor, int]:
        image = changes.pad(Image.fromarray(self.data.first_input[draw.row]), REACH, padding_mode="edge")
        image = changes.crop(image, draw.top, draw.left, SIDE, SIDE)
        values = changes.to_tensor(changes.hflip(image) if draw.mirrored else image)
        return changes.normalize(values, PREPROCESS.mean, PREPROCESS.std), int(self.data.labels[draw.row])


def plain_loop(student: Model, teacher: Model, data: Dataset, draws: list[list[Draw]]) -> Model:
    module = copy.deepcopy(student.module).train()
    optimizer = torch.optim.AdamW(module.parameters(), RATE, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, RATE, len(draws), pct_start=0.05, div_factor=10, cycle_momentum=False
    )
    for images, labels in DataLoader(Photos(data), batch_sampler=draws):
        with torch.no_grad():
            soft = (teacher.module(images) / TEMPERATURE).softmax(1)
        logits = module(images)
        kl = functional.kl_div((logits / TEMPERATURE).log_softmax(1), soft, reduction="batchmean")
        loss = SOFT_WEIGHT * TEMPERATURE**2 * kl + (1 - SOFT_WEIGHT) * functional.cross_entropy(logits, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return student.copy(module=module.eval())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--teacher", required=True, help="weights of examples/cifar_nets.py:resnet18")
    parser.add_argument("--images", type=int, default=3200, help="of CIFAR-10's training split")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--test", type=int, default=10_000)
    parser.add_argument("--seeds", type=int, default=3, help="at least 2: trainings differ by more than samples do")
    options = parser.parse_args()

    data, val, test = (
        open_dataset("cifar10", PREPROCESS, split=split, samples=count)
        for split, count in (("train", options.images), ("train", BATCH), ("test", options.test))
    )
    # Without a test split, a fifth of the training data would be held out from edgebench alone.
    arrays = {name: (part.first_input, part.labels) for name, part in (("train", data), ("val", val), ("test", test))}
    splits = Splits.of_objects(**arrays, spec=DataSpec(preprocess=PREPROCESS))
    np.testing.assert_array_equal(splits.train(PREPROCESS).first_input, data.first_input)
    spec = ModelSpec(source=f"{RESNET}:resnet18", args={"pretrained": False}, weights=options.teacher)
    teacher = load_model(spec, splits)
    student = apply_step(teacher, Step(prune={"ratio": 0.5}), Context(splits, teacher))
    recipe = {"epochs": options.epochs, "batch_size": BATCH, "learning_rate": RATE, "optimizer": "adamw"}
    step = Step(distill=recipe | {"device": "cpu", "augment": {"crop": REACH / SIDE, "flip": True}})
    draws = [draws_of(student, data, step.distill, seed) for seed in range(options.seeds)]
    ways = {
        "plain loop": lambda seed: plain_loop(student, teacher, data, draws[seed]),
        "edgebench": lambda seed: apply_step(student, step, Context(splits, teacher, seed)),
    }
    rates, scores = defaultdict(list), defaultdict(list)
    for seed, (name, train) in product(range(options.seeds), ways.items()):
        with tempfile.TemporaryDirectory() as os.environ["EDGEBENCH_HOME"]:
            started = time.perf_counter()
            model = train(seed)
            rates[name].append(options.epochs * (len(data) // BATCH * BATCH) / (time.perf_counter() - started))
        scores[name].append(accuracy(model, test))
        print(f"{name}, seed {seed}: {rates[name][-1]:.0f} images a second, {scores[name][-1]:.2%}", flush=True)
    ratio, (theirs, ours) = np.mean(rates["edgebench"]) / np.mean(rates["plain loop"]), scores.values()
    low, high = 100 * np.array(ttest_rel(ours, theirs).confidence_interval())
    chance = ttest_rel(ours, theirs, alternative="less").pvalue
    print(f"{ratio:.2f} times as fast (target {TARGET}), with {torch.get_num_threads()} threads")
    change = f"{100 * (np.mean(ours) - np.mean(theirs)):+.2f} points ({low:+.2f} to {high:+.2f})"
    print(f"{change} on {len(test):,} test images; p = {chance:.2f}")
    raise SystemExit(int(ratio < TARGET or chance < 0.05))


if __name__ == "__main__":
    main()
