"""Runs a model file on the host, fed exactly as a device's worker feeds it."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edgebench.artifacts.artifact import Artifact
from edgebench.artifacts.feeding import Feeding, plan_feeds
from edgebench.artifacts.shapes import Shapes
from edgebench.artifacts.target import Format
from edgebench.basics.errors import BenchError, first_line
from edgebench.data.dataset import Array, Dataset
from edgebench.data.preprocess import Preprocess
from edgebench_agent.worker.feed import prepare

_MOST_THREADS = 4  # One sample at a time gains little from more.
_LOG_NOTHING = 4
_STDERR_LOCK = threading.Lock()


@dataclass(frozen=True)
class Batch:
    inputs: dict[str, Array]
    samples: int  # A model with a fixed batch size gets its last batch filled up with repeats.


Session = Callable[[Batch], list[Array]]


def run_on_host(
    artifact: Artifact,
    dataset: Dataset | None,
    preprocess: Preprocess | None = None,
    shapes: Shapes | None = None,
) -> list[Array]:
    """Each of the model's outputs as real numbers, samples first. Without a data set, inputs are generated."""
    feeding = plan_feeds(artifact, dataset, preprocess, shapes)
    return run_batches(open_session(artifact.format, artifact.path), batches_of(feeding))


def batches_of(feeding: Feeding) -> Iterator[Batch]:
    size = feeding.feeds[0].batch
    total = len(feeding.arrays[0])
    for start in range(0, total, size):
        rows = np.minimum(np.arange(start, start + size), total - 1)
        inputs = {
            feed.name: prepare(array[rows], feed).reshape(feed.shape)
            for feed, array in zip(feeding.feeds, feeding.arrays, strict=True)
        }
        yield Batch(inputs, min(size, total - start))


def run_batches(session: Session, batches: Iterable[Batch]) -> list[Array]:
    parts = [[_rows(output, batch) for output in session(batch)] for batch in batches]
    try:
        return [np.concatenate(column) for column in zip(*parts, strict=True)]
    except ValueError:
        raise BenchError(
            "The model's outputs change shape from sample to sample, so they cannot be compared on the host. "
            "Export it with outputs of a fixed size."
        ) from None


def _rows(output: Array, batch: Batch) -> Array:
    size = next(iter(batch.inputs.values())).shape[:1]
    return output[: batch.samples] if output.ndim and output.shape[:1] == size else output[None]


def open_session(format: Format, model: Path | bytes) -> Session:
    name = model.name if isinstance(model, Path) else "the model"
    with runtime_errors(f"The host's runtime cannot load {name}"):
        call = _onnx_call(model) if format == "onnx" else _LiteCall(model)

    def session(batch: Batch) -> list[Array]:
        with runtime_errors(f"The host's runtime cannot run {name}"):
            outputs = call(batch.inputs)
        return [output.astype(np.float32) if output.dtype == np.float16 else output for output in outputs]

    return session


@contextmanager
def runtime_errors(what_failed: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise BenchError(f"{what_failed}: {first_line(error)}") from error


def _threads() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() else min(_MOST_THREADS, os.cpu_count() or 1)


def onnx_options() -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _LOG_NOTHING
    options.intra_op_num_threads = _threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def _onnx_call(model: Path | bytes) -> Callable[[dict[str, Array]], Sequence[Array]]:
    import onnxruntime

    options = onnx_options()
    # An x86 host without VNNI would otherwise saturate where the device does not.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=False)
    return functools.partial(session.run, None)


class _LiteCall:
    def __init__(self, model: Path | bytes) -> None:
        from ai_edge_litert.interpreter import Interpreter

        source = {"model_path": str(model)} if isinstance(model, Path) else {"model_content": model}
        self._interpreter = Interpreter(**source, num_threads=_threads())
        self._inputs: list[int] = []
        self._outputs: list[dict[str, Any]] = self._interpreter.get_output_details()

    def __call__(self, inputs: dict[str, Array]) -> list[Array]:
        if not self._inputs:
            self._allocate(list(inputs.values()))
        for index, values in zip(self._inputs, inputs.values(), strict=True):
            self._interpreter.set_tensor(index, values)
        self._interpreter.invoke()
        return [self._read(details) for details in self._outputs]

    def _allocate(self, inputs: list[Array]) -> None:
        for details, values in zip(self._interpreter.get_input_details(), inputs, strict=True):
            if tuple(details["shape"]) != values.shape:
                self._interpreter.resize_tensor_input(details["index"], values.shape)
            self._inputs.append(details["index"])
        with _stderr_hidden():
            self._interpreter.allocate_tensors()

    def _read(self, details: dict[str, Any]) -> Array:
        values: Array = self._interpreter.get_tensor(details["index"])
        scale, zero_point = details["quantization"]
        return (values.astype(np.float32) - zero_point) * scale if scale and values.dtype.kind in "iu" else values


@contextmanager
def _stderr_hidden() -> Iterator[None]:
    """LiteRT announces XNNPACK on the process's standard error, and has no setting to stop it."""
    with _STDERR_LOCK, open(os.devnull, "wb") as sink:
        saved = os.dup(2)
        try:
            os.dup2(sink.fileno(), 2)
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
