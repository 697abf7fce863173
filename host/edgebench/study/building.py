"""The model files of a study, for one device: each variant exported for each backend, then quantized."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from edgebench.artifacts.artifact import Artifact
from edgebench.artifacts.feeding import preprocess_for
from edgebench.artifacts.reading import read_artifact
from edgebench.artifacts.target import Precision, Target
from edgebench.basics import progress
from edgebench.basics.deadline import OutOfTime, check_deadline
from edgebench.basics.errors import blamed_on
from edgebench.basics.files import file_digest
from edgebench.data.dataset import Dataset
from edgebench.data.preprocess import Preprocess
from edgebench.data.subsets import take
from edgebench.measure.scoring.scores import Scoring
from edgebench.study.choosing import Choice, Question
from edgebench.study.file_cache import BuiltFile, cached_file
from edgebench.study.spec import Steps
from edgebench.study.stages import Stages

CHECK_SAMPLES = 16  # on which an export is compared with its source
_UNTRAINED = {
    "all": "The weights are random, so only time, memory and size mean anything. Give 'weights:' or 'train:'.",
    "head": "The last layer is new and untrained, so accuracy means nothing. Add 'train:' under 'model:'.",
}


@dataclass(frozen=True)
class FloatFile:
    """What quantization starts from."""

    built: BuiltFile
    preprocess: Preprocess


class Builder:
    def __init__(self, stages: Stages, scoring: Scoring, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.stages, self._splits, self._scoring, self._shapes = stages, stages.splits, scoring, shapes
        spec = stages.study.model
        self.given_file: Artifact | None = read_artifact(Path(spec.source)) if spec.is_file else None

    def float_file(self, name: str, steps: Steps, target: Target) -> FloatFile:
        if file := self.given_file:
            return FloatFile(BuiltFile(file, [], []), preprocess_for(file, self._splits.spec.preprocess, self._shapes))
        stage = self.stages.stage(steps)
        preprocess = stage.summary.preprocess

        def export(folder: Path) -> BuiltFile:
            with _doing(f"Exporting {name} to {target.format}"):
                from edgebench.export.exporting import export_model

                sample = self.sample(preprocess)
                artifact = export_model(self.stages.model(steps), target, folder, sample)
            return BuiltFile(artifact, [], [_UNTRAINED[stage.summary.untrained]] if stage.summary.untrained else [])

        return FloatFile(cached_file(export, target, stage.key), preprocess)

    def question(self, source: FloatFile, precision: Precision, target: Target, threads: int) -> Question:
        sample = self.sample(source.preprocess)
        return Question(source.built.artifact, precision, target, threads, source.preprocess, sample, self._shapes)

    def quantized_file(self, name: str, source: FloatFile, choice: Choice, target: Target) -> BuiltFile:
        artifact, preprocess, splits = source.built.artifact, source.preprocess, self._splits
        val = splits.val(preprocess)

        def build(folder: Path, mends: bool = True) -> BuiltFile:
            if mends:
                check_deadline()
            with _doing(f"Quantizing {name} for {target.backend}"):
                from edgebench.quantize.quantizing import CALIBRATION_SAMPLES, quantize

                made = quantize(
                    artifact,
                    choice.scheme,
                    target,
                    folder,
                    calibration=splits.calibration(preprocess, CALIBRATION_SAMPLES),
                    validation=val,
                    preprocess=preprocess,
                    shapes=self._shapes,
                    scoring=self._scoring,
                    mends=mends,
                )
            return BuiltFile(made.artifact, made.notes, made.warnings)

        key = (
            [artifact.sha256, *(file_digest(artifact.path.parent / file) for file in artifact.companions)],
            choice.scheme,
            preprocess.model_dump(mode="json"),
            (splits.fingerprint(), val and val.digest),
            (self._scoring.task, self._scoring.metric, dict(self._shapes), self.stages.study.seed),
        )
        try:
            built = cached_file(build, target, *key)
        except OutOfTime:  # Under a key of its own, so that a run with more time still mends it.
            built = cached_file(functools.partial(build, mends=False), target, *key, "unmended")
        return dataclasses.replace(
            built,
            scheme=choice.scheme,
            notes=[*choice.notes, *built.notes],
            warnings=[*source.built.warnings, *built.warnings],
        )

    def sample(self, preprocess: Preprocess) -> Dataset | None:
        """Real inputs for checks and drafts. Test samples can serve, as nothing is learnt from them."""
        data = self._splits.calibration(preprocess, CHECK_SAMPLES) or self._splits.test(preprocess)
        return data and take(data, range(min(CHECK_SAMPLES, len(data))))


@contextmanager
def _doing(action: str) -> Iterator[None]:
    with progress.task(action), blamed_on(action):
        yield
