"""Fills a record from a job, its rounds and its scores."""

from collections.abc import Sequence

import numpy as np

from edgebench.artifacts.target import is_cpu
from edgebench.data.dataset import Array
from edgebench.measure.accuracy import Accuracy
from edgebench.measure.intervals import Estimate, percentile, spread, typical
from edgebench.measure.job import Job
from edgebench.measure.scoring.scores import agreement, difference
from edgebench.measure.series import Series
from edgebench.measure.staging import Staged
from edgebench.results.record import Details, Record


def new_record(job: Job, device: str) -> Record:
    artifact = job.artifact
    classes = job.test.classes if job.test and (job.test.names_outputs or not artifact.classes) else artifact.classes
    return Record(
        name=job.name,
        variant=job.variant,
        artifact=str(artifact.path),
        format=artifact.format,
        precision=artifact.precision,
        device=device,
        backend=job.backend,
        threads=job.threads,
        size_bytes=artifact.size_bytes,
        parameters=artifact.parameters,
        macs=artifact.macs,
        int8_mac_share=artifact.int8_mac_share,
        data=job.test.name if job.test else None,
        data_id=job.test.identity if job.test else None,
        is_baseline=job.is_baseline,
        details=Details(
            preprocess=job.preprocess.model_dump(mode="json") if job.preprocess else None,
            classes=list(classes) if classes else None,
        ),
    )


def record_setup(record: Record, staged: Staged, series: Series, index: int) -> None:
    """What really ran."""
    used = series.processes(index)[0].used
    record.runtime, record.runtime_version, record.provider = used.runtime, used.runtime_version, used.provider
    record.runtime_source = staged.message.runner
    record.details.cores = list(used.cores)
    record.details.shapes = {feed.name: list(feed.shape) for feed in staged.message.feeds}
    if not (staged.job.test or staged.job.val):
        record.notes.append("Timed on generated inputs. Give --data for real ones, and for accuracy.")
    if (last := series.rounds[-1].after).battery_percent is not None:
        record.notes.append(f"The battery was at {last.battery_percent:.0f}%{', charging' if last.charging else ''}.")
    record.notes += staged.feeding.notes
    record.warnings += staged.feeding.warnings
    if used.threads and used.threads != record.threads:
        record.warnings.append(f"Ran with {used.threads} threads, not the {record.threads} asked for.")
    if not is_cpu(record.backend) and used.HasField("accelerated_nodes"):
        record.accelerated_nodes, record.cpu_nodes = used.accelerated_nodes, used.cpu_nodes
        total = used.accelerated_nodes + used.cpu_nodes + used.cuda_nodes
        for left, where in ((used.cpu_nodes, "on the CPU"), (used.cuda_nodes, "in CUDA, outside TensorRT")):
            if left:
                record.warnings.append(f"{left} of {total} operators ran {where}. See `bench explain`.")


def record_timing(record: Record, series: Series, index: int) -> None:
    processes = series.processes(index)
    calls_ms = np.concatenate([process.counted_ns for process in processes]) / 1e6
    record.rounds, record.calls = len(processes), len(calls_ms)
    record.median_ms, record.median_low_ms, record.median_high_ms = spread(series.median_ms(index))
    record.p90_ms, record.p99_ms = percentile(calls_ms, 90), percentile(calls_ms, 99)
    record.details.latency_quantiles_ms = np.percentile(calls_ms, range(101)).tolist()
    record.details.round_medians_ms = [process.median_ms for process in processes]

    load, first, cold = map(spread, series.starts_ms(index))
    record.load_ms, record.load_low_ms, record.load_high_ms = load
    record.first_ms, record.first_low_ms, record.first_high_ms = first
    record.cold_start_ms, record.cold_start_low_ms, record.cold_start_high_ms = cold
    every = (one.processes[index] for one in series.rounds)
    record.engine_build_ms = next((each.engine_build_ms for each in every if each.engine_build_ms), None)


def record_memory(record: Record, series: Series, index: int) -> None:
    processes = series.processes(index)
    record.peak_mib, record.peak_low_mib, record.peak_high_mib = spread(series.peak_mib(index))
    record.runtime_mib = _typical([each.runtime_mib for each in processes])[0]
    record.load_peak_mib = _typical([each.load_peak_mib for each in processes])[0]
    record.inference_peak_mib = _typical([each.inference_peak_mib for each in processes])[0]
    record.gpu_mib = _typical([each.gpu_mib for each in processes])[0]
    record.system_mib = _typical([each.system_mib for each in processes])[0]


def record_speedup(record: Record, series: Series, index: int, baseline: int) -> None:
    speedup = Estimate(1.0) if index == baseline else series.time_ratio(baseline, index)
    record.speedup, record.speedup_low, record.speedup_high = spread(speedup)


def record_batches(record: Record, staged: Staged, baseline: Staged) -> None:
    ours, theirs = (next((f.shape[0] for f in one.message.feeds if len(f.shape) > 1), 1) for one in (staged, baseline))
    if ours != theirs:
        record.warnings.append(
            f"Each call takes a batch of {ours}, and each of {baseline.job.name}'s a batch of {theirs}. "
            "Times are for a call, so their ratio is not that for a sample."
        )


def record_accuracy(record: Record, accuracy: Accuracy) -> None:
    if test := accuracy.test:
        record.samples, record.metric, record.lower_is_better = test.samples, test.metric, test.lower_is_better
        record.accuracy, record.accuracy_low, record.accuracy_high = spread(test.accuracy)
        record.details.scores, record.details.class_recall = dict(test.scores), dict(test.class_recall)
        record.warnings += test.warnings
        record.notes += test.notes
    if val := accuracy.val:
        record.val_samples, record.val_accuracy = val.samples, spread(val.accuracy)[0]
    if accuracy.diagnosis:
        record.warnings.append(accuracy.diagnosis)


def record_changes(record: Record, new: tuple[Job, Accuracy], base: tuple[Job, Accuracy]) -> None:
    """Paired differences from the baseline, where both saw the same samples."""
    (job, ours), (base_job, theirs) = new, base
    if ours.test and theirs.test and job.test and base_job.test and job.test.identity == base_job.test.identity:
        record.agreement = agreement(ours.test, theirs.test)
        change = difference(ours.test, theirs.test)
        record.accuracy_change, record.accuracy_change_low, record.accuracy_change_high = spread(change)
    if ours.val and theirs.val and job.val and base_job.val and job.val.identity == base_job.val.identity:
        record.val_change, record.val_change_low, record.val_change_high = spread(difference(ours.val, theirs.val))


def raw_samples(series: Series, index: int) -> dict[str, Array]:
    """Every timed call and start, those of spoiled rounds and disturbed blocks included, and marked."""
    processes = [one.processes[index] for one in series.rounds]
    blocks = [block for process in processes for block in process.blocks_ns]
    return {
        "calls_ns": np.concatenate(blocks),
        "block_calls": np.array([len(block) for block in blocks]),
        "block_calm": np.concatenate([process.calm for process in processes]),
        "round_blocks": np.array([len(process.blocks_ns) for process in processes]),
        "round_kept": np.array(series.counted(index)),
        "round_cold": np.array([process.cold for process in processes]),
        "round_load_ms": np.array([process.load_ms for process in processes]),
        "round_first_ms": np.array([process.first_ms for process in processes]),
    }


def _typical(values: Sequence[float | None]) -> tuple[float | None, float | None, float | None]:
    known = [value for value in values if value]
    return spread(typical(known) if known else None)
