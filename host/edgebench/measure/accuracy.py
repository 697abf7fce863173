"""The passes over test and validation data, apart from timing."""

import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from edgebench.artifacts.feeding import Feeding, plan_feeds
from edgebench.artifacts.target import is_cpu
from edgebench.basics import progress
from edgebench.data.dataset import Array, Dataset
from edgebench.data.preprocess import Preprocess
from edgebench.devices.connection import Connection
from edgebench.measure.inference import room_for_data, stream_outputs
from edgebench.measure.job import Job
from edgebench.measure.scoring.diagnosis import diagnose
from edgebench.measure.scoring.scores import Scored, Scoring, score
from edgebench.measure.shards import Shard, cut_shards
from edgebench.measure.staging import Staged, stage

FIRST_OUTPUTS = 32
FIRST_OUTPUTS_BYTES = 4 << 20  # They are kept for every file of a run, and a segmenter's take megabytes a sample.
MAX_LANES = 4


@dataclass(frozen=True)
class Accuracy:
    test: Scored | None = None
    val: Scored | None = None
    first_outputs: list[Array] | None = None
    diagnosis: str | None = None  # of a score near chance


class Scorer:
    """Runs passes side by side, since nothing is timed in them, and each only once."""

    def __init__(self, connection: Connection, scoring: Scoring) -> None:
        self._connection, self._scoring = connection, scoring
        self._uploader = ThreadPoolExecutor(1)  # One, so that two passes never send the same shard.
        self._abandoned = threading.Event()
        self._passes: dict[tuple[object, ...], Future[Accuracy]] = {}
        self._cut: dict[tuple[int, ...], tuple[Feeding, list[Shard]]] = {}
        self._cutting = threading.Lock()
        self.lanes = 1  # how many passes the latest `start` runs at once

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._abandoned.set()
        self._uploader.shutdown(wait=False, cancel_futures=True)

    def start(
        self, group: Sequence[Staged], peak_mib: float | None, free_bytes: int | None
    ) -> dict[Job, Future[Accuracy]]:
        """Begin the passes of these jobs, in order. `peak_mib` is the most that one of their workers took."""
        self.lanes = self._lanes(group, peak_mib, free_bytes)
        pool = ThreadPoolExecutor(self.lanes)
        keys = [_pass_key(staged) for staged in group]
        for key, staged in zip(keys, group, strict=True):
            if key not in self._passes:
                self._passes[key] = pool.submit(self._run, staged)
        pool.shutdown(wait=False)
        return {staged.job: self._passes[key] for key, staged in zip(keys, group, strict=True)}

    def _lanes(self, group: Sequence[Staged], peak_mib: float | None, free_bytes: int | None) -> int:
        jobs = [staged.job for staged in group]
        splits = {data.digest: data for job in jobs for data in (job.test, job.val) if data}
        data_bytes = sum(array.nbytes for data in splits.values() for array in data.inputs.values())
        on_cpu = all(is_cpu(job.backend) for job in jobs)
        if not (peak_mib and free_bytes and on_cpu and data_bytes <= room_for_data(self._connection)):
            return 1
        by_cores = len(self._connection.description.cores) // max(job.threads for job in jobs)
        return max(1, min(MAX_LANES, by_cores, int(free_bytes / 2 / (peak_mib * 2**20))))

    def _run(self, staged: Staged) -> Accuracy:
        job = staged.job
        splits = [data for data in (job.test, job.val) if data]
        if not splits or self._abandoned.is_set():
            return Accuracy()
        feedings = [plan_feeds(job.artifact, data, job.preprocess, job.shapes) for data in splits]
        shards = [shard for feeding in feedings for shard in self._shared_shards(feeding)]
        first: list[list[Array]] = []
        scored = partial(score, scoring=self._scoring, classes=job.artifact.classes)
        with (
            progress.task(f"Scoring {job.name} on {job.backend}", sum(map(len, splits))) as task,
            closing(self._outputs(staged, shards)) as stream,  # A pass that fails must not run on beside later timing.
        ):
            outputs = _cut_at(len(splits[0]), stream)  # One worker serves both splits.
            test = scored(_take(outputs, len(job.test), task, first), job.test) if job.test else None
            val = scored(_take(outputs, len(job.val), task, []), job.val) if job.val else None
            for _ in outputs:
                pass
        if not (test and job.test):
            return Accuracy(val=val)

        def rerun(data: Dataset, preprocess: Preprocess) -> Iterable[Sequence[Array]]:
            other = stage(self._connection, replace(job, test=data, preprocess=preprocess))
            self._connection.push(other.blobs)
            return self._outputs(other, _shards(plan_feeds(job.artifact, data, preprocess, job.shapes)))

        first_outputs = [np.concatenate(parts) for parts in zip(*first, strict=True)]
        # A variant that is fed as its own file says is at chance for what was done to it, not for its inputs.
        is_fed_right = not job.is_baseline and job.preprocess == job.artifact.preprocess
        diagnosis = diagnose(test, job.test, job.preprocess, None if is_fed_right else rerun)
        return Accuracy(test, val, first_outputs, diagnosis)

    def _shared_shards(self, feeding: Feeding) -> list[Shard]:
        """Cutting hashes all the data, so it is done once for the files that take the same arrays."""
        key = feeding.feeds[0].batch, *map(id, feeding.arrays)
        with self._cutting:
            if key not in self._cut:
                self._cut[key] = feeding, _shards(feeding)  # Held, so that no other array gets one of these ids.
            return self._cut[key][1]

    def _outputs(self, staged: Staged, shards: list[Shard]) -> Generator[list[Array]]:
        return stream_outputs(self._connection, staged, shards, self._uploader, self._abandoned)


def _pass_key(staged: Staged) -> tuple[object, ...]:
    """All that the outputs depend on. The number of threads is left out: it changes only their last bits."""
    job, message = staged.job, staged.message
    feeds = tuple(feed.SerializeToString() for feed in message.feeds)
    splits = tuple(data and (data.digest, data.identity, data.classes) for data in (job.test, job.val))
    return message.model, tuple(sorted(message.companions.items())), job.backend, feeds, splits


def _shards(feeding: Feeding) -> list[Shard]:
    return cut_shards(feeding.arrays, feeding.feeds[0].batch)


def _cut_at(sample: int, batches: Iterator[list[Array]]) -> Iterator[list[Array]]:
    """The same outputs, in batches of which none straddles this sample."""
    for batch in batches:
        if 0 < sample < len(batch[0]):
            yield [output[:sample] for output in batch]
            yield [output[sample:] for output in batch]
        else:
            yield batch
        sample -= len(batch[0])


def _take(
    outputs: Iterator[list[Array]], samples: int, task: progress.Task, first: list[list[Array]]
) -> Iterator[list[Array]]:
    """The batches of the next so many samples. Those that hold the first few are also added to `first`."""
    taken = kept = 0
    while taken < samples:
        batch = next(outputs)
        if not taken:
            sample_bytes = max(1, sum(output[:1].nbytes for output in batch))
            kept = max(1, min(FIRST_OUTPUTS, FIRST_OUTPUTS_BYTES // sample_bytes))
        elif taken < kept and [each.shape[1:] for each in batch] != [each.shape[1:] for each in first[0]]:
            kept = taken  # Outputs that change shape, as lists of boxes do, cannot be joined.
        if taken < kept:
            first.append([output[: kept - taken].copy() for output in batch])
        taken += len(batch[0])
        task.advance(len(batch[0]))
        yield batch
