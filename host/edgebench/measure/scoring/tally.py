"""What every task has in common: it takes outputs batch by batch, and ends with metrics and answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from edgebench.data.dataset import Array, Dataset

# Enough values of large outputs to compare two models on, in bounded memory.
SKETCH_VALUES = 4 << 20


@dataclass
class Outcome:
    kind: Literal["classes", "values"]  # of the answers
    answers: Array  # for each sample, to compare with another model's
    hits: dict[str, Array] = field(default_factory=dict)  # metrics that are a share of samples
    replicates: dict[str, Array] = field(default_factory=dict)  # the others; see intervals.jackknife
    class_recall: dict[str, float] = field(default_factory=dict)
    mapped: Dataset | None = None  # for one class a sample: the data with labels as output indexes
    predictions: Array | None = None  # as output indexes


class Tally:
    """Made once the first outputs show their shapes."""

    def __init__(self, dataset: Dataset, first: Sequence[Array], classes: Sequence[str] | None, metric: str | None):
        self.dataset, self.classes, self.metric = dataset, classes, metric
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.prepare(first)

    def prepare(self, first: Sequence[Array]) -> None:
        """Raises InputError if such outputs cannot be scored against these labels."""

    def add(self, outputs: Sequence[Array], rows: slice) -> None:
        raise NotImplementedError

    def finish(self) -> Outcome:
        raise NotImplementedError

    def choose_output(self, fitting: Sequence[int], outputs: Sequence[Array]) -> int:
        index = fitting[0] if fitting else 0
        if len(outputs) > 1:
            self.notes.append(f"Scored on output {index + 1} of {len(outputs)}.")
        return index


def sketch(values: Array, samples: int) -> Array:
    """The same few positions of each sample's values."""
    flat = values.reshape(len(values), -1)
    most = int(np.clip(SKETCH_VALUES // samples, 16, 1024))
    if flat.shape[1] <= most:
        return flat.copy()
    return flat[:, np.random.default_rng(0).integers(flat.shape[1], size=most)]


def is_vector(output: Array) -> bool:
    """Whether each sample has one row of numbers, whatever axes of size 1 surround it."""
    return sum(size != 1 for size in output.shape[1:]) <= 1


def mean_of_ratios(above: Array, below: Array) -> Array:
    """For each row, the mean over the columns in which the ratio exists."""
    with np.errstate(invalid="ignore", divide="ignore"):
        means: Array = np.where(below > 0, above / below, 0).sum(axis=1) / (below > 0).sum(axis=1)
    return means
