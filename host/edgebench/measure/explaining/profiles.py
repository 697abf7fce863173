"""One model's operators as the runtime ran them, from a profiled pass of its own."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from edgebench.artifacts.target import is_cpu
from edgebench.basics import progress
from edgebench.basics.errors import BenchError
from edgebench.devices.connection import Connection
from edgebench.measure.explaining.layers import Layer, Topic, read_layers
from edgebench.measure.job import Job
from edgebench.measure.staging import HANG_TIMEOUT_S, JobFailed, stage
from edgebench.results.record import OperatorTime, Record
from edgebench_agent.wire import agent_pb2 as pb

PROFILE_S = 0.5


@dataclass(frozen=True)
class Total:
    count: int
    ms: float | None


@dataclass(frozen=True)
class Profile:
    record: Record
    layers: list[Layer] = field(default_factory=list)  # none where the runtime could not run the model
    partitions: int | None = None  # of the accelerator, or of XNNPACK
    why_untimed: str | None = None

    @property
    def timed(self) -> bool:
        return bool(self.layers) and self.why_untimed is None

    def about(self, topic: Topic) -> list[Layer]:
        return [layer for layer in self.layers if topic in layer.topics]

    def total(self, layers: Iterable[Layer]) -> Total:
        times = [layer.ms or 0.0 for layer in layers]
        return Total(len(times), sum(times) if self.timed else None)

    def by_type(self) -> dict[str, Total]:
        return {
            kind: self.total(layer for layer in self.layers if layer.type == kind)
            for kind, _ in Counter(layer.type for layer in self.layers).most_common()
        }


def profile(connection: Connection, job: Job, record: Record) -> Profile:
    """Profile the job whose timing gave `record`, and add its operators to the record."""
    staged = stage(connection, job)
    request = pb.ProfileRequest(job=staged.message, duration_s=PROFILE_S, hang_timeout_s=HANG_TIMEOUT_S)

    def exchange() -> pb.Operators:
        for event in connection.stub.Profile(request):
            if event.HasField("failure"):
                raise JobFailed(event.failure)
            if event.HasField("operators"):
                operators: pb.Operators = event.operators
                return operators
        raise BenchError(f"The agent on {connection.name} sent no profile. Try `bench device check`.")

    with progress.task(f"Profiling {job.name} on {job.backend}"):
        connection.push(staged.blobs)
        found = connection.retrying(exchange)
    why_untimed = _why_untimed(found, record)
    total_us = sum(operator.mean_us for operator in found.operators)
    # The profiler slows every operator, and two passes meet the machine in different states. Only shares carry over.
    ms_per_us = record.median_ms / total_us if record.median_ms and not why_untimed else None
    layers = read_layers(found, job, ms_per_us)
    record.details.operators = [
        OperatorTime(name=layer.name, type=layer.type, provider=layer.provider, mean_ms=layer.ms) for layer in layers
    ]
    return Profile(record, layers, found.partitions if found.HasField("partitions") else None, why_untimed)


def _why_untimed(found: pb.Operators, record: Record) -> str | None:
    if found.why_untimed:
        return found.why_untimed
    if not is_cpu(record.backend):
        return f"{record.backend} times the launch of each operator, not its work on the GPU"
    if not any(operator.mean_us for operator in found.operators):
        return "every operator took less than the profiler's step of a microsecond"
    return None
