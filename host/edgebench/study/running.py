"""Runs a study or ready-made files: build for each device, measure on all at once, and save as results come."""

import shlex
import threading
from collections.abc import Callable
from pathlib import Path

from edgebench.basics import progress
from edgebench.basics.errors import BenchError, InputError
from edgebench.basics.files import file_digest
from edgebench.devices.connection import Connection
from edgebench.measure.job import Method
from edgebench.measure.session import measure
from edgebench.report.contents import Contents
from edgebench.report.writing import write_report
from edgebench.results.manifest import DeviceInfo
from edgebench.results.store import Run
from edgebench.study.fleet import Fleet
from edgebench.study.jobs import Batch, Work
from edgebench.study.keeping import keep
from edgebench.study.verifying import Verifier

REPORT = "report.html"


def measure_work(work: Work, fleet: Fleet, method: Method, open_run: Callable[[], Run]) -> Run:
    """`open_run` is called once there is something to measure. What its run already holds is not measured again."""
    plans = fleet.in_turn(lambda name: work.plan(fleet.devices[name]))
    # All building comes first, since it would disturb the timing on `local`.
    batches = fleet.in_turn(lambda name: work.prepare(fleet.connections[name]))
    fleet.require_one()
    run = open_run()
    for name, batch in batches.items():
        _refuse_changed_inputs(run, name, batch)
        run.manifest.builds |= batch.builds
    _describe_devices(run, fleet)
    recorder = _Recorder(run, work, method)
    try:
        fleet.together(lambda name: recorder.measure(fleet.connections[name], batches[name]))
    except KeyboardInterrupt:
        progress.note(f"Finished records are kept. To go on: bench run --resume {shlex.quote(str(run.folder))}")
        raise
    order = [item.unmeasured(name).key for name, plan in plans.items() for item in plan]
    run.records.sort(key=lambda record: order.index(record.key) if record.key in order else len(order))
    _record_failed_devices(run, work, fleet)
    _describe_devices(run, fleet)
    return run


def finish_run(run: Run) -> None:
    run.manifest.finished = True
    run.save_manifest()
    write_report(Contents([run]), "html", run.folder / REPORT)


class _Recorder:
    """Shared by the devices' threads."""

    def __init__(self, run: Run, work: Work, method: Method) -> None:
        self._run, self._scoring, self._method = run, work.scoring, method
        self._done = {record.key for record in run.records if record.status == "ok"}
        self._verifier = Verifier()
        self._saving = threading.Lock()

    def measure(self, connection: Connection, batch: Batch) -> None:
        with self._saving:
            for record in batch.unbuilt:
                if record.key not in self._done:
                    self._run.save_record(record)
        built = {each.job: each for each in batch.prepared}
        wanted = [job for job in built if (job.name, connection.name, job.backend, job.threads) not in self._done]
        if not wanted:
            return
        # A baseline that is done runs again all the same: the others' paired figures need it beside them.
        jobs = [job for job in built if job in wanted or job.is_baseline]
        for measurement in measure(connection, jobs, self._method, self._scoring):
            if measurement.job in wanted:
                prepared, record = built[measurement.job], measurement.record
                record.scheme = prepared.scheme
                record.notes += prepared.notes
                record.warnings += prepared.warnings
                self._verifier.check(measurement)
                with self._saving:
                    keep(self._run, measurement)


def _refuse_changed_inputs(run: Run, device: str, batch: Batch) -> None:
    measured = {record.key: record for record in run.records if record.status == "ok"}
    for job in (prepared.job for prepared in batch.prepared):
        if record := measured.get((job.name, device, job.backend, job.threads)):
            same_model = record.artifact and file_digest(Path(record.artifact)) == job.artifact.sha256
            preprocess = job.preprocess and job.preprocess.model_dump(mode="json")
            same_data = (record.data_id, record.details.preprocess) == (job.test and job.test.identity, preprocess)
            if not (same_model and same_data):
                raise InputError(
                    f"The {'data' if same_model else 'model'} of {job.name} has changed since {run.folder.name} "
                    "began, so new records could not be compared with its own. Start a new run."
                )


def _describe_devices(run: Run, fleet: Fleet) -> None:
    infos = {info.name: info for info in run.manifest.devices}
    infos |= {name: connection.info for name, connection in fleet.connections.items()}
    run.manifest.devices = [
        infos.get(name) or DeviceInfo(name=name, profile=device.profile, transport=device.transport)
        for name, device in fleet.devices.items()
    ]
    run.save_manifest()


def _record_failed_devices(run: Run, work: Work, fleet: Fleet) -> None:
    measured = {record.key for record in run.records if record.status == "ok"}
    for name, error in fleet.failures.items():
        try:
            records = [item.unmeasured(name, str(error)) for item in work.plan(fleet.devices[name])]
        except BenchError:  # Nothing could even be planned for it.
            run.problems.append(str(error))
            continue
        for record in records:
            if record.key not in measured:
                run.save_record(record)
