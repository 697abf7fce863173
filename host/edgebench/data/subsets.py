"""Parts of a data set."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from edgebench.basics.files import key_digest
from edgebench.data.array_cache import rows_at
from edgebench.data.dataset import Array, Dataset, are_indexes, are_multi_hot
from edgebench.data.storage import array_digest


def stratified_order(labels: Array | None, count: int, seed: int) -> Array:
    """A random order of `count` samples in which every leading part has the classes in proportion."""
    random = np.random.default_rng(seed)
    shuffled = random.permutation(count)
    if labels is None or not (are_indexes(labels) or are_multi_hot(labels)):
        return shuffled
    if labels.ndim == 2:  # A sample stands for its rarest class, which is the one most easily lost.
        labels = (labels / np.maximum(labels.sum(axis=0), 1)).argmax(axis=1) + labels.any(axis=1)
    _, strata, sizes = np.unique(labels[shuffled], return_inverse=True, return_counts=True)
    rank = np.empty(count)
    rank[np.argsort(strata, kind="stable")] = np.arange(count) - np.repeat(sizes.cumsum() - sizes, sizes)
    return shuffled[np.argsort((rank + random.random(len(sizes))[strata]) / sizes[strata], kind="stable")]


def take(dataset: Dataset, indexes: Sequence[int] | Array) -> Dataset:
    """The samples at these indexes, in that order."""
    rows = np.asarray(indexes, np.int64)
    chosen = array_digest(rows)
    inputs = {name: rows_at(array, rows, f"{dataset.digest}/{name}") for name, array in dataset.inputs.items()}
    return dataclasses.replace(
        dataset,
        inputs=inputs,
        labels=None if dataset.labels is None else rows_at(dataset.labels, rows, dataset.digest),
        identity=key_digest(dataset.identity, chosen),
        digest=key_digest(dataset.digest, chosen),
    )


def draw(dataset: Dataset, count: int, seed: int = 0) -> Dataset:
    """A seeded, stratified subset of at most `count` samples."""
    if count >= len(dataset):
        return dataset
    return take(dataset, stratified_order(dataset.labels, len(dataset), seed)[:count])
