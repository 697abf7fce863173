"""Running a model over a data set."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from edgebench.compress.model import Model
from edgebench.compress.samples import Samples
from edgebench.compress.training.hardware import Hardware, hardware_for
from edgebench.data.dataset import Array, Dataset


def predict(model: Model, dataset: Dataset, bf16: bool | None = False) -> Array:
    """The model's output for each sample. `bf16` is as in a training recipe."""
    hardware = hardware_for(model, bf16=bf16)
    module = hardware.place(copy.deepcopy(model.module))
    return outputs_of(module, Samples(model, [dataset]), hardware, np.arange(len(dataset))).numpy()


def accuracy(model: Model, dataset: Dataset, limit: int | None = None) -> float:
    """Top-1, on at most `limit` samples."""
    hardware = hardware_for(model, bf16=False)
    return accuracy_of(hardware.place(copy.deepcopy(model.module)), Samples(model, [dataset]), hardware, limit)


def accuracy_of(module: nn.Module, samples: Samples, hardware: Hardware, limit: int | None) -> float:
    rows = samples.draw(limit or len(samples), seed=0)
    answers = samples.logits(outputs_of(module, samples, hardware, rows)).argmax(1).numpy()
    return float((answers == samples.labels[rows]).mean())


@torch.no_grad()
def outputs_of(module: nn.Module, samples: Samples, hardware: Hardware, rows: Array) -> Tensor:
    return torch.cat([hardware.run(module, samples.inputs(part)).cpu() for part in samples.in_batches(rows)])
