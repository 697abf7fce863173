"""What a search does on the device: try the baseline in every form, time untrained shapes, and measure finalists."""

import dataclasses
import random
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import pydantic

from edgebench.artifacts.target import Precision, Target
from edgebench.basics import progress
from edgebench.basics.deadline import check_deadline
from edgebench.basics.errors import BenchError, blamed_on
from edgebench.basics.files import key_digest, write_atomically
from edgebench.basics.folders import cache_folder
from edgebench.compress.model import Model
from edgebench.devices.connection import Connection
from edgebench.export.exporting import export_model
from edgebench.measure.accuracy import Scorer
from edgebench.measure.cooling import Cooler
from edgebench.measure.job import Job, Method
from edgebench.measure.session import Session, measure
from edgebench.quantize.quantizing import draft
from edgebench.results.record import Record, Stored
from edgebench.search.costs import Timing
from edgebench.search.shapes import Shape
from edgebench.search.space import Space
from edgebench.search.trials import Trial
from edgebench.study.spec import Variant
from edgebench.study.study_work import StudyWork

SHAPES = 28  # of one network: over three for each rate that the cost model fits
LEAST_SHAPES = 10
TRIP = 11  # With the whole network beside them, as many as are interleaved at once.
MAX_KEPT = 200
_TIMING = Method(time_limit_s=0, min_rounds=3, timing_s=0.08, energy=False, cold_starts=False, accuracy=False)
_VALIDATING = Method(time_limit_s=0, energy=False, cold_starts=False)
_TIMINGS = pydantic.TypeAdapter(list[Timing])


class Route(Stored):
    """The form in which candidates will run."""

    target: Target
    precision: Precision
    scheme: str | None


class Lab:
    def __init__(self, work: StudyWork, connection: Connection, scorer: Scorer) -> None:
        self.work, self.connection = work, connection
        self.scorer = scorer  # It remembers its passes, so the baseline is scored once.
        self._threads = work.options.threads[0]

    def try_baseline(self) -> list[Record]:
        """In each precision and backend."""
        return self._validate(self.work)

    def route(self, record: Record) -> Route:
        (target,) = (each.target for each in self.connection.backends if each.target.backend == record.backend)
        return Route.model_validate({"target": target, "precision": record.precision, "scheme": record.scheme})

    def work_for(self, trials: Sequence[Trial], route: Route, uncut: Sequence[Record]) -> StudyWork:
        """The trials in the route's form, and the uncut model in the forms of these records."""
        wanted: set[tuple[str, str, str]] = {(trial.name, route.precision, route.target.backend) for trial in trials}
        wanted |= {(record.variant, record.precision, record.backend) for record in uncut}
        _, precisions, backends = (tuple(sorted(set(column))) for column in zip(*wanted, strict=True))
        variants = {trial.name: Variant.model_validate({"steps": trial.recipe}) for trial in trials}
        study = self.work.study.model_copy(update={"variants": variants, "precisions": precisions})
        options = self.work.options.model_copy(update={"backend": backends})
        return StudyWork(study, self.work.stages, options, only_files=wanted)

    def try_trials(self, trials: Sequence[Trial], route: Route, reference: Record) -> dict[str, Record]:
        records = self._validate(self.work_for(trials, route, [reference]))
        return {record.variant: record for record in records}

    def learn(self, space: Space, route: Route, seconds: float) -> tuple[list[Timing], Timing]:
        """All timings kept for this device and runtime, topped up with this network's; and that of the whole one."""
        key = key_digest(self.connection.name, self.connection.info.facts.get("cpu"), route.model_dump(), self._threads)
        path = cache_folder("costs") / f"{key}.json"
        kept = _TIMINGS.validate_json(path.read_bytes()) if path.exists() else []
        network = key_digest(_table(space, Shape()))
        own = [timing for timing in kept if timing.network == network]
        others = [timing for timing in kept if timing.network != network][-MAX_KEPT:]
        deadline, dice = time.monotonic() + seconds, random.Random(len(own))
        pace_s = 0.0
        with progress.task(f"Timing untrained shapes on {self.connection.name}", SHAPES) as task:
            for _ in range(SHAPES // TRIP + 2):
                affordable = int((deadline - time.monotonic()) / pace_s) if pace_s else 0
                count = min(TRIP, SHAPES - len(own), max(affordable, LEAST_SHAPES - len(own), 0 if pace_s else 4))
                if count <= 0:
                    break
                started, shapes = time.monotonic(), [Shape(), *(space.draw(dice) for _ in range(count))]
                records = self.time_models([space.untrained(shape) for shape in shapes], route)
                if not (whole := records[0]) or not whole.median_ms:
                    raise BenchError(f"The baseline could not be timed on {self.connection.name}.")
                # Ratios within a trip hold while the device's speed drifts from trip to trip.
                scale_ms = own[0].median_ms if own else whole.median_ms
                own += [
                    Timing(
                        network=network,
                        layers=_table(space, shape),
                        median_ms=scale_ms / record.speedup,
                        peak_mib=record.peak_mib,
                    )
                    for shape, record in list(zip(shapes, records, strict=True))[bool(own) :]
                    if record and record.speedup
                ]
                write_atomically(path, _TIMINGS.dump_json(others + own))
                pace_s = (time.monotonic() - started) / count
                task.advance(count)
        return others + own, own[0]

    def time_models(self, models: Sequence[Model], route: Route) -> list[Record | None]:
        """Side by side, with the first as their baseline. None for one that could not be exported or run."""
        with tempfile.TemporaryDirectory(dir=cache_folder("scratch")) as scratch:
            jobs = [self._draft(model, route, Path(scratch, str(at)), at == 0) for at, model in enumerate(models)]
            timed = measure(self.connection, [job for job in jobs if job], _TIMING, self.work.scoring)
            records = {each.job: each.record for each in timed if each.record.status == "ok"}
        return [records.get(job) if job else None for job in jobs]

    def _draft(self, model: Model, route: Route, folder: Path, is_baseline: bool) -> Job | None:
        check_deadline()
        sample = self.work.builder.sample(model.preprocess)
        (folder / "draft").mkdir(parents=True)
        try:
            with blamed_on("Exporting a shape"):
                file = export_model(model, route.target, folder, sample)
                if route.scheme:
                    file = draft(file, route.scheme, route.target, folder / "draft", calibration=sample)
        except BenchError as error:
            progress.note(f"A shape is left out. {error}")
            return None
        name, backend = f"shape {folder.name}", route.target.backend
        return Job(name, name, file, backend, self._threads, model.preprocess, sample, is_baseline=is_baseline)

    def _validate(self, work: StudyWork) -> list[Record]:
        """The test set stays out of this."""
        batch = work.prepare(self.connection)
        schemes = {dataclasses.replace(each.job, test=None): each.scheme for each in batch.prepared}
        with self.connection.locked():
            session = Session(
                self.connection, _VALIDATING, self.scorer, Cooler(self.connection, _VALIDATING.cool_down_s)
            )
            measured = list(session.measure(list(schemes)))
        for each in measured:
            each.record.scheme = schemes[each.job]
        return [*(each.record for each in measured), *batch.unbuilt]


def _table(space: Space, shape: Shape) -> list[list[float]]:
    return [column.tolist() for column in space.layers(shape)]
