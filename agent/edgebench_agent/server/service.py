"""The calls of protos/agent.proto."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import grpc

from edgebench_agent import __version__, wire
from edgebench_agent.sensors.system import read_memory
from edgebench_agent.server import cores, description, inference, lock, sustaining
from edgebench_agent.server.call import Call, Device
from edgebench_agent.server.errors import Refusal
from edgebench_agent.server.rounds import Round
from edgebench_agent.wire import agent_pb2 as pb
from edgebench_agent.wire.agent_pb2_grpc import AgentServicer
from edgebench_agent.worker.process import status_bytes


class Service(AgentServicer):
    def __init__(self, device: Device) -> None:
        self._device = device

    def Describe(self, request: pb.Nothing, context: grpc.ServicerContext) -> pb.Description:
        store, root = self._device.store, self._device.sensors.root
        settings, unreadable = self._device.sensors.inspect()
        ranked = cores.rank_cores(root, cores.allowed_cores())
        with _answering_errors(context):
            return pb.Description(
                protocol_version=wire.PROTOCOL_VERSION,
                agent_version=__version__,
                facts=description.read_facts(root),
                settings=settings,
                cpu_features=description.cpu_features(root),
                cores=[
                    pb.Core(index=core.number, max_mhz=core.max_khz / 1000 if core.max_khz else None)
                    for core in sorted(ranked)
                ],
                memory_bytes=read_memory(root).total_bytes,
                free_disk_bytes=store.free_bytes(),
                store_cap_bytes=store.cap_bytes,
                emulated=description.is_emulated(root),
                runners=list(self._device.runners),
                unreadable_sensors=unreadable,
                agent_peak_bytes=status_bytes("VmHWM"),
            )

    def Sense(self, request: pb.Nothing, context: grpc.ServicerContext) -> pb.Reading:
        return self._device.sensors.read()

    def FindMissing(self, request: pb.BlobList, context: grpc.ServicerContext) -> pb.BlobList:
        with _answering_errors(context):
            missing = self._device.store.missing([blob.sha256 for blob in request.blobs])
        return pb.BlobList(blobs=[blob for blob in request.blobs if blob.sha256 in missing])

    def Upload(self, chunks: Iterator[pb.Chunk], context: grpc.ServicerContext) -> pb.Nothing:
        with _answering_errors(context):
            for (_, blob), pieces in groupby(_numbered(chunks), key=lambda piece: piece[:2]):
                self._device.store.add(blob.sha256, blob.size_bytes, (content for _, _, content in pieces))
        return pb.Nothing()

    def Lock(self, request: pb.LockRequest, context: grpc.ServicerContext) -> Iterator[pb.LockEvent]:
        ended = threading.Event()
        if context.add_callback(ended.set):
            with _answering_errors(context):
                yield from lock.hold(lock.lock_file(), request.owner, ended)

    def Round(self, request: pb.RoundRequest, context: grpc.ServicerContext) -> Iterator[pb.RoundEvent]:
        return self._stream(lambda call, request: Round(call, request).run(), request, pb.RoundEvent, context)

    def Infer(self, request: pb.InferRequest, context: grpc.ServicerContext) -> Iterator[pb.InferEvent]:
        return self._stream(inference.infer, request, pb.InferEvent, context)

    def Sustain(self, request: pb.SustainRequest, context: grpc.ServicerContext) -> Iterator[pb.SustainEvent]:
        return self._stream(sustaining.sustain, request, pb.SustainEvent, context)

    def Profile(self, request: pb.ProfileRequest, context: grpc.ServicerContext) -> Iterator[pb.ProfileEvent]:
        return self._stream(inference.profile, request, pb.ProfileEvent, context)

    def _stream(
        self, work: Callable[[Call, Any], None], request: Any, event_type: type, context: grpc.ServicerContext
    ) -> Iterator[Any]:
        call = Call(self._device, event_type, request.hang_timeout_s)
        if context.add_callback(call.cancel):
            with _answering_errors(context):
                yield from call.stream(lambda: work(call, request))


def _numbered(chunks: Iterable[pb.Chunk]) -> Iterator[tuple[int, pb.Blob, bytes]]:
    """Give each chunk's content with the blob that it belongs to."""
    number, blob = 0, pb.Blob()
    for chunk in chunks:
        if chunk.HasField("blob"):
            number, blob = number + 1, chunk.blob
        yield number, blob, chunk.content


@contextmanager
def _answering_errors(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        context.abort(refusal.code, str(refusal))
    except OSError as error:
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, f"the agent met a fault of the system: {error}")
