"""Tries each backend on a device. A precision or a version counts only if a model ran and answered rightly."""

import io
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, get_args

import numpy as np

from edgebench.artifacts.target import BACKEND_FORMATS, Precision, Target, is_cpu
from edgebench.basics.progress import task
from edgebench.basics.threads import in_thread
from edgebench.devices.blobs import Blob
from edgebench.devices.discovery import onnx_models, tflite_models
from edgebench.devices.discovery.onnx_models import onnx_model
from edgebench.devices.discovery.tflite_models import tflite_model
from edgebench.devices.discovery.trial import Answer, judge, samples
from edgebench.devices.profiles import Profile, load_profile
from edgebench.devices.registry import LOCAL, Backend, Findings
from edgebench_agent.wire import agent_pb2 as pb

if TYPE_CHECKING:
    from edgebench.devices.connection import Connection

_HANG_TIMEOUT_S = 300  # CUDA's first start on a Nano compiles kernels.
# onnxruntime's refusals name its limits. They only say what to try next.
_IR_LIMIT = re.compile(r"max supported IR version: (\d+)")
_OPSET_LIMIT = re.compile(r"domain ai\.onnx is till opset (\d+)")


class _Refused(Exception):
    """The backend did not run the model, or answered wrongly."""


def find_backends(connection: "Connection") -> Findings:
    device = connection.device
    profile = load_profile(device.profile) if device.profile else None
    findings = Findings(notes=list(noted.notes) if (noted := device.installation or profile) else [])

    def try_format(wanted: str) -> None:
        for backend in (name for name, format in BACKEND_FORMATS.items() if format == wanted):
            for runner in _runners_to_try(connection, backend, findings):
                try:
                    target = _Trials(connection, backend, runner).target(profile)
                except _Refused as refusal:
                    findings.absent.setdefault(backend, str(refusal))
                else:
                    findings.absent.pop(backend, None)
                    findings.backends.append(Backend(target=target, runner=runner))
                    break

    with connection.locked(), task(f"Trying the runtimes of {device.name}"):
        tflite = in_thread(try_format, "tflite")
        try_format("onnx")
        tflite.result()
    findings.backends.sort(key=lambda backend: list(BACKEND_FORMATS).index(backend.target.backend))
    if profile and profile.gpu_advice and all(backend.target.is_cpu for backend in findings.backends):
        findings.notes.append(profile.gpu_advice)
    return findings


def _runners_to_try(connection: "Connection", backend: str, found: Findings) -> list[str]:
    """Those that could offer the backend, best first."""
    device, offered = connection.device, list(connection.description.runners)
    if is_cpu(backend):
        # An interpreter that the user named holds the runtimes that they will ship.
        preferred = "device" if device.setup.python else "bundle"
        return sorted(offered, key=lambda runner: runner != preferred)
    if backend == "onnx-tensorrt":
        return [other.runner for other in found.backends if other.target.backend == "onnx-cuda"]
    if backend == "tflite-delegate" and device.installation:
        return [runner.name for runner in device.installation.runners if runner.delegate_library]
    if backend == "onnx-cuda" and device.name == LOCAL:
        return offered
    return [runner for runner in offered if runner == "device"]


class _Trials:
    """Small models on one backend in one interpreter."""

    def __init__(self, connection: "Connection", backend: str, runner: str) -> None:
        self._connection, self._backend, self._runner = connection, backend, runner
        self._is_onnx = BACKEND_FORMATS[backend] == "onnx"
        self._is_cpu = is_cpu(backend)
        self._used = pb.Used()

    def target(self, profile: Profile | None) -> Target:
        allowed = (profile and profile.precisions.get(self._backend)) or get_args(Precision)
        answers: dict[Precision, Answer] = {}
        refusal = _Refused("it answered a small model wrongly")
        for precision in (precision for precision in get_args(Precision) if precision in allowed):
            try:
                answers[precision] = self._run(self._model(precision), precision)
            except _Refused as error:
                refusal = error
                # Only a delegate, such as an NPU's, may run INT8 and no float.
                if not answers and self._backend != "tflite-delegate":
                    raise
        if not answers:
            raise refusal
        ir_version, opset = self._onnx_limits(next(iter(answers))) if self._is_onnx else (None, None)
        if opset and profile:
            opset = min(opset, profile.max_opset.get(self._backend, opset))
        facts = self._connection.description.facts
        return Target(
            backend=self._backend,
            runtime=self._used.runtime,
            runtime_version=self._used.runtime_version,
            precisions=tuple(answers),
            max_ir_version=ir_version,
            max_opset=opset,
            machine=facts.get("machine", ""),
            int8_saturates=Answer.SATURATED in answers.values(),
        )

    def _model(self, precision: Precision) -> bytes:
        if self._is_onnx:
            return onnx_model(precision, signed=self._backend != "onnx-cpu")
        return tflite_model(precision)

    def _onnx_limits(self, precision: Precision) -> tuple[int, int]:
        ir_version = self._newest(
            lambda version: onnx_model(precision, ir_version=version),
            precision,
            range(onnx_models.OLDEST_IR_VERSION, onnx_models.NEWEST_IR_VERSION + 1),
            _IR_LIMIT,
        )
        opset = self._newest(
            lambda version: onnx_model(precision, ir_version=ir_version, opset=version),
            precision,
            range(onnx_models.OLDEST_OPSET, onnx_models.NEWEST_OPSET + 1),
            _OPSET_LIMIT,
        )
        return ir_version, opset

    def _newest(
        self, model: Callable[[int], bytes], precision: Precision, versions: range, hint: re.Pattern[str]
    ) -> int:
        """The newest version that runs, given that the oldest does."""
        works, fails = versions[0], versions[-1] + 1
        attempt = versions[-1]
        while fails - works > 1:
            try:
                self._run(model(attempt), precision)
                works = attempt
            except _Refused as refusal:
                fails = attempt
                if (limit := hint.search(str(refusal))) and works <= int(limit[1]) < fails:
                    attempt = int(limit[1])
                    fails = attempt + 1
                    continue
            attempt = (works + fails) // 2
        return works

    def _run(self, model: bytes, precision: Precision) -> Answer:
        shape = onnx_models.SHAPE if self._is_onnx else tflite_models.SHAPE
        packed = io.BytesIO()
        np.save(packed, samples().reshape(-1, *shape[1:]))
        model_blob, sample_blob = Blob.of_bytes(model), Blob.of_bytes(packed.getvalue())
        shard = pb.Shard(blobs=[sample_blob.sha256])
        job = pb.Job(
            model=model_blob.sha256,
            backend=self._backend,
            runner=self._runner,
            precision=precision,
            threads=1,
            feeds=[pb.InputFeed(name="x", dtype="float32", shape=shape)],
            timing_sample=shard,
        )
        request = pb.InferRequest(job=job, shards=[shard], hang_timeout_s=_HANG_TIMEOUT_S)
        self._connection.push([model_blob, sample_blob])
        outputs = []
        for event in self._connection.retrying(lambda: list(self._connection.stub.Infer(request))):
            if event.HasField("failure"):
                raise _Refused(event.failure.message)
            if event.HasField("used"):
                self._used = event.used
            if event.HasField("outputs"):
                outputs.append(np.load(io.BytesIO(event.outputs.tensors[0].npy)).ravel())
        if self._used.HasField("accelerated_nodes") and not self._used.accelerated_nodes and not self._is_cpu:
            raise _Refused(f"it left all of a small {precision} model to the CPU")
        answer = judge(np.concatenate(outputs))
        if answer is Answer.WRONG or (answer is Answer.SATURATED and not precision.startswith("int8")):
            raise _Refused(f"it answered a small {precision} model wrongly")
        return answer
