"""The limits of the backend that will run a model: all that building knows of a device."""

from dataclasses import dataclass
from typing import Literal

from packaging.version import Version

Format = Literal["onnx", "tflite"]
Precision = Literal["fp32", "fp16", "int8", "int8-dynamic"]

BACKEND_FORMATS: dict[str, Format] = {
    "onnx-cpu": "onnx",
    "onnx-cuda": "onnx",
    "onnx-tensorrt": "onnx",
    "tflite-cpu": "tflite",
    "tflite-delegate": "tflite",
}


def is_cpu(backend: str) -> bool:
    return backend.endswith("-cpu")


@dataclass(frozen=True)
class Target:
    backend: str
    runtime: str  # "onnxruntime", "ai-edge-litert" or "tflite-runtime"
    runtime_version: str
    precisions: tuple[Precision, ...]
    max_ir_version: int | None = None
    max_opset: int | None = None
    machine: str = ""  # x86_64, aarch64, armv7l
    int8_saturates: bool = False  # x86 without VNNI adds u8 x s8 products in 16 bits

    @property
    def format(self) -> Format:
        return BACKEND_FORMATS[self.backend]

    @property
    def is_cpu(self) -> bool:
        return is_cpu(self.backend)

    def is_tflite_before(self, release: str) -> bool:
        """LiteRT numbers its releases anew, and all of them come after TFLite's."""
        return self.runtime == "tflite-runtime" and Version(self.runtime_version) < Version(release)
