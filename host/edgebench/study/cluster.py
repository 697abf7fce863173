"""Builds stages on a Dask cluster. Each worker runs the same `Stages` as the host would, on one step at a time."""

import importlib.util
import math
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from edgebench.basics import progress
from edgebench.basics.deadline import OutOfTime, check_deadline, deadline
from edgebench.basics.errors import BenchError, InputError, first_line
from edgebench.basics.files import file_digest
from edgebench.basics.folders import cache_folder
from edgebench.compress.recipes import spec_inputs
from edgebench.data.splits import Splits
from edgebench.study.spec import Steps, Study
from edgebench.study.stages import Files, Stages
from edgebench.study.versions import code_version

CONNECT_TIMEOUT_S = 10
LATE_S = 5  # A worker gives up this long after the host has stopped waiting for it.
_training = threading.Lock()  # Two trainings in one process would share its random state, and starve each other.


class DaskCluster:
    def __init__(self, address: str) -> None:
        if not importlib.util.find_spec("distributed"):
            raise InputError("--cluster needs Dask. Install the extra in edgebench's folder: pip install '.[cluster]'")
        self._address = address
        if not self.workers:
            raise BenchError(f"The cluster at {address} has no workers. Start one with: dask worker {address}")

    @property
    def workers(self) -> int:
        with self._client() as client:
            return len(client.nthreads())

    def build(self, stages: Stages, missing: Sequence[Steps]) -> Iterator[tuple[Steps, Files | BenchError]]:
        same_inputs = _inputs(stages)
        with self._client() as client, progress.task(f"Building on {self._address}", len(missing)) as task:
            futures: dict[str, Any] = {}

            def future_of(steps: Steps) -> Any:
                if (key := stages.key(steps)) not in futures:
                    # As bytes in a task, not scattered: scattered data is lost with the worker that holds it.
                    futures[key] = client.submit(dict, stages.files(steps), pure=False)
                return futures[key]

            for steps in missing:
                try:
                    given = [future_of(each) for each in ([(), steps[:-1]] if steps else [])]
                except BenchError as error:
                    yield steps, error
                    continue
                job = stages.study, steps, same_inputs, check_deadline() + LATE_S, *given
                futures[stages.key(steps)] = client.submit(_build, *job, pure=False)
            steps_of = {futures[key]: steps for steps in missing if (key := stages.key(steps)) in futures}
            for future in _finished_in_time(list(steps_of), client):
                try:
                    yield steps_of[future], future.result()
                except Exception as error:
                    cause = f"The cluster could not build it: {type(error).__name__}: {first_line(error)}"
                    yield steps_of[future], error if isinstance(error, BenchError) else BenchError(cause)
                task.advance()

    def _client(self) -> Any:
        from distributed import Client

        try:
            return Client(self._address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise BenchError(
                f"Cannot reach a Dask scheduler at {self._address}: {first_line(error)}. Check the address and, for "
                "tls://, the certificates in Dask's configuration."
            ) from None


def _finished_in_time(futures: list[Any], client: Any) -> Iterator[Any]:
    from distributed import as_completed

    timeout = left_s if (left_s := check_deadline()) < math.inf else None
    try:
        yield from as_completed(futures, loop=client.loop, timeout=timeout)  # type: ignore[no-untyped-call]
    except TimeoutError:
        raise OutOfTime from None


def _build(
    study: Study,
    steps: Steps,
    same_inputs: object,
    left_s: float,
    baseline: Files | None = None,
    parent: Files | None = None,
) -> Files:
    """Runs on a worker."""
    # A folder of its own, since the worker's cache may hold another outcome of the same earlier steps.
    with _training, tempfile.TemporaryDirectory(dir=cache_folder("scratch")) as root:
        stages = Stages(study, Splits(study.data, seed=study.seed, classes=study.model.class_names), root=Path(root))
        if _inputs(stages) != same_inputs:
            raise InputError(
                "A worker has another version of edgebench, or other model files or training data, than this machine. "
                "Install the same version there, and give it the same files at the same paths."
            )
        if baseline and parent:
            stages.put((), baseline)
            stages.put(steps[:-1], parent)
        try:
            with deadline(left_s):
                return stages.files(steps)
        except OutOfTime:
            raise BenchError("The time ran out.") from None


def _inputs(stages: Stages) -> object:
    splits = stages.splits
    data = splits.has_train and splits.train(stages.source_model().preprocess).identity
    return code_version("compress", "data"), [file_digest(path) for path in spec_inputs(stages.study.model)], data
