"""The last link in the chain of checks: a device's outputs against the host's, for the same file and samples."""

import threading

from edgebench.artifacts.fidelity import fidelity
from edgebench.artifacts.running import run_on_host
from edgebench.basics.errors import BenchError
from edgebench.data.dataset import Array
from edgebench.data.subsets import take
from edgebench.measure.job import Measurement


class Verifier:
    def __init__(self) -> None:
        self._expected: dict[tuple[object, ...], list[Array]] = {}
        self._running = threading.Lock()

    def check(self, measurement: Measurement) -> None:
        """Add a warning to the record if it was the device that changed the answers."""
        job, record, outputs = measurement.job, measurement.record, measurement.first_outputs
        if not (outputs and job.test and record.status == "ok"):
            return
        key = job.artifact.sha256, job.test.digest, job.preprocess, len(outputs[0])
        try:
            with self._running:
                if key not in self._expected:
                    samples = take(job.test, range(len(outputs[0])))
                    self._expected[key] = run_on_host(job.artifact, samples, job.preprocess, job.shapes)
        except BenchError as error:
            record.notes.append(f"The device's outputs were not checked, as the host cannot run this file. {error}")
            return
        found = fidelity(self._expected[key], outputs)
        if not found.matches(job.artifact.precision):
            record.warnings.append(
                f"The device's outputs differ from the host's for the same file ({found}). What is lost here was lost "
                f"by {record.runtime} {record.runtime_version} on {record.device}, not in export or quantization."
            )
