"""A job in the agent's terms: its blobs, its feeds and the message that names them."""

from dataclasses import dataclass

import numpy as np

from edgebench.artifacts.feeding import Feeding, plan_feeds
from edgebench.basics.errors import BenchError, suggestion
from edgebench.devices.connection import Backend, Blob, Connection
from edgebench.measure.job import Job
from edgebench.measure.shards import shard_of
from edgebench_agent.wire import agent_pb2 as pb

# Far beyond any one call or load that is worth measuring. Engine builds have the agent's own, longer limit.
HANG_TIMEOUT_S = 300.0
# How often a step is tried when the device reports that a blob was evicted or has gone bad.
SEND_ATTEMPTS = 3


class JobFailed(BenchError):
    """The device could not run one job. The others are not affected."""

    def __init__(self, failure: pb.Failure) -> None:
        super().__init__(failure.message)
        self.blob_missing = failure.kind == pb.Failure.BLOB_MISSING


@dataclass(frozen=True, eq=False)
class Staged:
    job: Job
    message: pb.Job
    blobs: tuple[Blob, ...]  # the model's files and the input that it is timed on
    feeding: Feeding


def backend_of(connection: Connection, job: Job) -> Backend:
    backends = {backend.target.backend: backend for backend in connection.backends}
    if job.backend not in backends:
        raise BenchError(f"{connection.name} has no backend '{job.backend}'. {suggestion(job.backend, backends)}")
    return backends[job.backend]


def stage(connection: Connection, job: Job) -> Staged:
    """Work out what the device needs for this job, without sending it."""
    artifact = job.artifact
    feeding = plan_feeds(artifact, job.test or job.val, job.preprocess, job.shapes)
    # A data set smaller than a fixed batch is repeated to fill it.
    sample = shard_of(
        [array[np.arange(feed.batch) % len(array)] for feed, array in zip(feeding.feeds, feeding.arrays, strict=True)]
    )
    try:
        model = Blob(artifact.sha256, artifact.path.stat().st_size, lambda: artifact.path.open("rb"))
        companions = {name: Blob.of_file(artifact.path.parent / name) for name in artifact.companions}
    except OSError as error:
        raise BenchError(f"Cannot read {error.filename}: {error.strerror}. Was it moved during the run?") from None
    message = pb.Job(
        model=model.sha256,
        companions={name: blob.sha256 for name, blob in companions.items()},
        backend=job.backend,
        runner=backend_of(connection, job).runner,
        precision=artifact.precision,
        threads=job.threads,
        feeds=[pb.InputFeed(**feed._asdict()) for feed in feeding.feeds],
        timing_sample=sample.message(),
    )
    return Staged(job, message, (model, *companions.values(), *sample.blobs), feeding)
