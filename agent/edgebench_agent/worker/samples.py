"""Stored samples in, outputs out: the accuracy pass, and the one input that timing uses."""

import io
import queue
import threading
from typing import Iterator, List, NamedTuple, Sequence, Tuple, Union

import numpy as np

from edgebench_agent.worker.feed import InputFeed, prepare
from edgebench_agent.worker.runtime import Array, Runtime
from edgebench_agent.worker.timing import clock

# Large enough to spread numpy's cost a call over many small images; small enough to stay in the CPU's cache.
PREPARED_BYTES = 1 << 20
# Outputs leave at least this often, so progress shows and a slow model is not taken for a hung one.
SEND_EVERY_S = 0.2
SEND_BYTES = 1 << 20


class Batch(NamedTuple):
    inputs: List[Array]
    samples: int  # the rows that are not padding


def timing_inputs(paths: Sequence[str], feeds: Sequence[InputFeed]) -> List[Array]:
    """Return one full batch for each feed, repeating samples where there are too few."""
    inputs = []
    for path, feed in zip(paths, feeds):
        stored = _open(path)
        inputs.append(prepare(stored[np.arange(feed.batch) % len(stored)], feed).reshape(feed.shape))
    return inputs


def infer(
    runtime: Runtime, shards: Sequence[Sequence[str]], feeds: Sequence[InputFeed], skip: int
) -> Iterator[Tuple[int, List[bytes]]]:
    """Yield counts of samples, each with one .npy for each output. A change in an output's shape starts another."""
    size = feeds[0].batch
    held: List[List[Array]] = []
    shapes: List[Tuple[int, ...]] = []
    samples, room, send_at = 0, 0, 0.0
    for batches in _in_background(_prepared(shards, feeds, skip)):
        for inputs, count in batches:
            outputs = runtime.run(inputs)
            new_shapes = [output.shape for output in outputs]
            if held and (new_shapes != shapes or len(held) >= room or samples % size or clock() > send_at):
                yield samples, _pack(runtime, held, size, samples)
                held, samples = [], 0
            if not held:
                shapes, send_at = new_shapes, clock() + SEND_EVERY_S
                room = SEND_BYTES // max(1, sum(output.nbytes for output in outputs))
            held.append(outputs)
            samples += count
    if held:
        yield samples, _pack(runtime, held, size, samples)


def count(shards: Sequence[Sequence[str]]) -> int:
    return sum(len(_open(paths[0])) for paths in shards)


def _open(path: str) -> Array:
    stored: Array = np.load(path, mmap_mode="r", allow_pickle=False)
    return stored


def _prepared(shards: Sequence[Sequence[str]], feeds: Sequence[InputFeed], skip: int) -> Iterator[List[Batch]]:
    size = feeds[0].batch
    call_bytes = sum(int(np.prod(feed.shape)) * 4 for feed in feeds)
    step = size * max(1, PREPARED_BYTES // max(1, call_bytes))
    for paths in shards:
        stored = [_open(path) for path in paths]
        total = len(stored[0])
        for start in range(skip, total, step):
            count = min(step, total - start)
            calls = -(-count // size)
            columns = [_calls_of(array, feed, start, calls, size) for array, feed in zip(stored, feeds)]
            yield [
                Batch([column[call, ...] for column in columns], min(size, count - call * size))
                for call in range(calls)
            ]
        skip = max(0, skip - total)


def _calls_of(stored: Array, feed: InputFeed, start: int, calls: int, batch_size: int) -> Array:
    """Return one input for several calls, padded with its last sample. A state input may have rows of its own."""
    rows = feed.batch
    first = start * rows // batch_size
    values = np.asarray(stored[first : first + calls * rows])
    if len(values) < calls * rows:
        values = values[np.minimum(np.arange(calls * rows), len(values) - 1)]
    return prepare(values, feed).reshape((calls,) + tuple(feed.shape))


def _in_background(source: Iterator[List[Batch]]) -> Iterator[List[Batch]]:
    """Prepare the next inputs on another core while the model runs: numpy and the runtimes both release the GIL."""
    ready: "queue.Queue[Union[List[Batch], Exception, None]]" = queue.Queue(2)

    def fill() -> None:
        try:
            for batches in source:
                ready.put(batches)
            ready.put(None)
        except Exception as error:
            ready.put(error)

    threading.Thread(target=fill, daemon=True).start()
    while True:
        item = ready.get()
        if item is None:
            return
        if isinstance(item, Exception):
            raise item
        yield item


def _pack(runtime: Runtime, held: List[List[Array]], batch_size: int, samples: int) -> List[bytes]:
    files = []
    for position, calls in enumerate(zip(*held)):
        if calls[0].shape[:1] == (batch_size,):
            values = np.concatenate(calls)[:samples]
        elif batch_size == 1:  # an output with no batch axis, such as a list of boxes
            values = np.stack(calls)
        else:
            raise ValueError(
                "the output {!r} has shape {}, with no row for each of the batch's {} samples".format(
                    runtime.output_names()[position], calls[0].shape, batch_size
                )
            )
        file = io.BytesIO()
        np.save(file, runtime.dequantize(position, values), allow_pickle=False)
        files.append(file.getvalue())
    return files
