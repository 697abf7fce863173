"""Sorts a runtime's operators into the topics that commonly make a model slow."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from edgebench.artifacts.target import is_cpu
from edgebench.measure.job import Job
from edgebench_agent.wire import agent_pb2 as pb

if TYPE_CHECKING:
    from edgebench.measure.explaining.onnx_names import OnnxNames

Topic = Literal["left_to_cpu", "quantize", "transpose", "left_in_float", "awkward_channels"]

TITLES: dict[Topic, str] = {
    "left_to_cpu": "Left to the CPU",
    "quantize": "Quantize and dequantize",
    "transpose": "Transposes",
    "left_in_float": "INT8 layers run in float",
    "awkward_channels": "Awkward channel counts",
}

# Kernels work on whole vectors of channels: 8 floats on AVX2, and a multiple of 4 or 8 on NEON.
CHANNEL_STEP = 8

_QUANTIZE = re.compile(r"(De|Dynamic)?quantize(Linear)?", re.IGNORECASE)
_TRANSPOSES = {"Transpose", "ReorderInput", "ReorderOutput", "TRANSPOSE"}
_FLOAT_PRODUCTS = {"Conv", "FusedConv", "NhwcFusedConv", "Gemm", "FusedGemm", "MatMul", "FusedMatMul"}
_PLAIN_CPU = {"CPUExecutionProvider", "builtin", "XNNPACK"}


@dataclass(frozen=True)
class Layer:
    name: str  # as in the model's file, where the runtime's own name can be traced to it
    type: str  # as the runtime calls it
    provider: str
    ms: float | None
    channels: int | None  # that a convolution puts out
    topics: tuple[Topic, ...]


def read_layers(found: pb.Operators, job: Job, ms_per_us: float | None) -> list[Layer]:
    names = _names_in(job)
    traced = [names.trace(operator) if names else _as_given(operator) for operator in found.operators]
    # The last convolution's width is often the task's: three colours, or the number of classes.
    last = max((place for place, (_, channels) in enumerate(traced) if channels), default=None)
    layers = []
    for place, (operator, (name, channels)) in enumerate(zip(found.operators, traced, strict=True)):
        applies: dict[Topic, object] = {
            "left_to_cpu": _is_left_to_cpu(operator, job.backend),
            "quantize": _QUANTIZE.fullmatch(operator.type),
            "transpose": operator.type in _TRANSPOSES,
            "left_in_float": job.artifact.precision == "int8" and operator.type in _FLOAT_PRODUCTS,
            "awkward_channels": channels and channels % CHANNEL_STEP and place != last,
        }
        ms = operator.mean_us * ms_per_us if ms_per_us else None
        topics = tuple(topic for topic, holds in applies.items() if holds)
        layers.append(Layer(name, operator.type, operator.provider, ms, channels, topics))
    return layers


def _is_left_to_cpu(operator: pb.Operator, backend: str) -> bool:
    """On tflite-cpu the delegate is XNNPACK, and what it refuses runs in slower, built-in kernels."""
    if is_cpu(backend):
        return operator.provider == "builtin"
    return operator.provider in _PLAIN_CPU


def _names_in(job: Job) -> "OnnxNames | None":
    if job.artifact.format != "onnx":
        return None
    from edgebench.measure.explaining.onnx_names import OnnxNames  # It imports onnx, which is slow.

    return OnnxNames(job.artifact.path)


def _as_given(operator: pb.Operator) -> tuple[str, int | None]:
    is_convolution = "CONV" in operator.type and operator.output_shape
    return operator.name, operator.output_shape[-1] if is_convolution else None
