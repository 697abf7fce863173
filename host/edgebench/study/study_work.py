"""A study as work for a device: variants, times precisions, times backends, times thread counts."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from edgebench.artifacts.feeding import check_shapes, plan_feeds
from edgebench.artifacts.reading import read_artifact
from edgebench.artifacts.target import Format, Precision, Target
from edgebench.basics import progress
from edgebench.basics.errors import BenchError, InputError, suggestion
from edgebench.data.preprocess import Preprocess
from edgebench.devices.connection import Connection
from edgebench.devices.registry import Device
from edgebench.export.available import tflite_installed
from edgebench.measure.job import Job
from edgebench.measure.scoring.scores import Scoring
from edgebench.study.building import Builder, FloatFile
from edgebench.study.choosing import Choice, Question, choose_schemes
from edgebench.study.cluster import DaskCluster
from edgebench.study.estimating import estimate_building
from edgebench.study.file_cache import BuiltFile
from edgebench.study.jobs import Batch, Planned, Prepared, chosen_targets
from edgebench.study.options import Options
from edgebench.study.sources import find_study, is_module, open_splits, with_options
from edgebench.study.spec import BASELINE, Study, record_name
from edgebench.study.stages import Stages

T = TypeVar("T")
TFLITE_FIX = "Install the extra in edgebench's folder: pip install '.[tflite]'"
SEEN_VALIDATION = (
    "The validation samples were cut from the training data. If the given weights were trained on them, choices "
    "made there can be wrong: name other samples as 'val:'."
)


@dataclass
class File:
    """One file of the study on its way: it ends as built, or with the reason why not."""

    variant: str
    precision: Precision
    name: str
    target: Target
    source: FloatFile | None = None
    built: BuiltFile | None = None
    error: str | None = None
    skipped: bool = False

    def planned(self, threads: int) -> Planned:
        return Planned(self.name, self.variant, self.precision, self.target.backend, threads)

    def attempt(self, action: Callable[[], T]) -> T | None:
        try:
            return None if self.error else action()
        except BenchError as error:
            self.error = str(error)
            progress.note(f"{self.name} for {self.target.backend} failed. {error}")
            return None


@dataclass
class StudyWork:
    study: Study  # It may differ from that of `stages` in its variants, precisions and formats.
    stages: Stages
    options: Options
    only: Sequence[str] = ()
    only_files: Collection[tuple[str, str, str]] = ()  # variant, precision and backend
    title: str = field(init=False)
    scoring: Scoring = field(init=False)
    described: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        self.splits = self.stages.splits
        self.title = self.study.name or "study"
        self.scoring = Scoring(self.study.data.task, self.study.data.metric)
        self.described = {"study": self.study.model_dump(mode="json", by_alias=True, exclude_none=True)}
        self.builder = Builder(self.stages, self.scoring, self.options.shape)
        self._check()

    @property
    def variants(self) -> list[str]:
        return [name for name in self.study.variant_names if not self.only or name in (BASELINE, *self.only)]

    @property
    def _can_calibrate(self) -> bool:
        return self.splits.has_train or self.study.data.val is not None or self.options.val_data is not None

    def plan(self, device: Device) -> list[Planned]:
        return [file.planned(threads) for file in self.files(device) for threads in self.options.threads]

    def files(self, device: Device) -> list[File]:
        given = self.builder.given_file
        start = given.precision if given else "fp32"
        return [
            File(variant, precision, variant if precision == start else record_name(variant, precision), target)
            for target in chosen_targets(device, self.options, self._formats())
            for variant in self.variants
            for precision in self._precisions(target, start)
            # The baseline as it came is the reference, whatever precisions are asked for.
            if variant == BASELINE or precision in (self.study.precisions or (precision,))
            if not self.only_files or (variant, precision, target.backend) in self.only_files
        ]

    def build(self, device: Device, choose: Callable[[list[Question]], dict[Question, Choice]]) -> list[File]:
        if not self.builder.given_file:
            self.stages.build_on_cluster([self.study.steps(variant) for variant in self.variants])
            self._check_scaling(self.stages.stage(()).summary.preprocess)  # Nothing can go on without a baseline.
        files = self.files(device)
        for file in files:
            self._export(file)
        questions = [(file, question) for file in files if (question := self._question(file))]
        choices = choose([question for _, question in questions])
        for file, question in questions:
            self._quantize(file, choices[question])
        return files

    def prepare(self, connection: Connection) -> Batch:
        batch = Batch()
        for file in self.build(connection.device, lambda questions: choose_schemes(connection, questions)):
            for threads in self.options.threads:
                if file.built and file.source:
                    batch.prepared.append(self._job(file, file.built, file.source, threads))
                else:
                    batch.unbuilt.append(
                        file.planned(threads).unmeasured(connection.name, file.error, skipped=file.skipped)
                    )
            if file.source and not self.builder.given_file:
                batch.builds[file.variant] = self.stages.stage(self.study.steps(file.variant)).summary.log
        return batch

    def estimate(self, planned: Sequence[Planned]) -> tuple[list[str], float]:
        return estimate_building(self.stages, self.variants, planned)

    def _check_scaling(self, preprocess: Preprocess) -> None:
        if preprocess.rescale == "unknown" and (sample := self.builder.sample(preprocess)) and sample.white == 255:
            raise InputError(
                f"The study does not say how the model wants the pixels of {sample.name} scaled, and a wrong guess "
                "gives a wrong accuracy. Under 'data:', set 'preprocess:' as in its training: raw (as they are), "
                "unit (0..1), symmetric (-1..1), imagenet, or its mean and std."
            )

    def _export(self, file: File) -> None:
        if file.precision not in file.target.precisions:
            file.error, file.skipped = f"{file.target.backend} cannot do {file.precision} on this device.", True
        steps = self.study.steps(file.variant)
        file.source = file.attempt(lambda: self.builder.float_file(file.variant, steps, file.target))
        if file.source and file.source.built.artifact.precision == file.precision:
            file.built = file.source.built

    def _question(self, file: File) -> Question | None:
        if file.built or not (source := file.source):
            return None
        return file.attempt(lambda: self.builder.question(source, file.precision, file.target, self.options.threads[0]))

    def _quantize(self, file: File, choice: Choice) -> None:
        if source := file.source:
            file.built = file.attempt(lambda: self.builder.quantized_file(file.name, source, choice, file.target))

    def _job(self, file: File, built: BuiltFile, source: FloatFile, threads: int) -> Prepared:
        job = Job(
            name=file.name,
            variant=file.variant,
            artifact=built.artifact,
            backend=file.target.backend,
            threads=threads,
            preprocess=source.preprocess,
            test=self.splits.test(source.preprocess),
            val=self.splits.val(source.preprocess),
            shapes=self.options.shape,
            is_baseline=file.name == BASELINE,
        )
        if job.is_baseline and (data := job.test or job.val):
            plan_feeds(job.artifact, data, job.preprocess, job.shapes)  # Data that does not fit is bad input.
            self.scoring.check_model(job.artifact, data)
        seen = job.is_baseline and not self.study.model.train and self.splits.cuts_val_from_train
        return Prepared(job, built.scheme, [*built.notes, *([SEEN_VALIDATION] if seen else [])], built.warnings)

    def _formats(self) -> Sequence[Format]:
        if given := self.builder.given_file:
            return [given.format]
        return self.study.formats or (["onnx", "tflite"] if tflite_installed() else ["onnx"])

    def _precisions(self, target: Target, start: Precision) -> list[Precision]:
        if self.study.precisions or start != "fp32":
            return list(dict.fromkeys([start, *(self.study.precisions or ())]))
        defaults: dict[Precision, bool] = {
            "fp32": True,
            "fp16": not target.is_cpu,
            "int8": self._can_calibrate and (target.format == "onnx" or tflite_installed()),
        }
        return [precision for precision, wanted in defaults.items() if wanted]

    def _check(self) -> None:
        """Refuse now what would otherwise fail after minutes of training."""
        study, given = self.study, self.builder.given_file
        for name in self.only:
            if name not in study.variant_names:
                raise InputError(f"--only: there is no variant '{name}'. {suggestion(name, study.variant_names)}")
        self.scoring.check()
        self.splits.check()
        if given:
            check_shapes([given], self.options.shape)
        elif self.options.shape:
            raise InputError("--shape is for ready-made files. In a study, give 'size:' under 'preprocess:'.")
        made = set(study.precisions or ()) - {given.precision if given else "fp32"}
        if given and set(study.formats or ()) - {given.format}:
            raise InputError(f"{given.path.name} cannot be converted to another format. Remove 'formats:'.")
        if given and made and given.precision != "fp32":
            raise InputError(f"{given.path.name} is {given.precision} already. Start from the fp32 file.")
        asked_for = "tflite" in (study.formats or ()) or any(name.startswith("tflite") for name in self.options.backend)
        if not tflite_installed() and (given.format == "tflite" and made if given else asked_for):
            raise InputError(f"Making TFLite files needs the tflite extra. {TFLITE_FIX}")
        if not self._can_calibrate:
            if "int8" in made:
                raise InputError("int8 is calibrated on training samples. Add 'train:' under 'data:' in the study.")
            if not study.precisions:
                progress.note("No INT8 model is made: that needs a study with 'train:' data to calibrate on.")


def open_study(
    source: Any, options: Options, only: Sequence[str], sections: dict[str, Any], address: str | None
) -> StudyWork:
    study = with_options(find_study(source, sections), options)
    classes = study.model.class_names
    if study.model.is_file:
        classes = classes or read_artifact(Path(study.model.source)).classes
    splits = open_splits(study.data, options, seed=study.seed, classes=classes)
    if address and (is_module(source) or options.has_live_data):
        raise InputError("A cluster's workers cannot see live objects. Name the model and data in a study file.")
    cluster = DaskCluster(address) if address else None
    return StudyWork(study, Stages(study, splits, source if is_module(source) else None, cluster), options, only)
