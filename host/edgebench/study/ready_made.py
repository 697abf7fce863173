"""ONNX and TFLite files as work for a device. The first is the baseline of the others."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgebench.artifacts.artifact import Artifact
from edgebench.artifacts.feeding import check_shapes, plan_feeds, preprocess_for
from edgebench.artifacts.reading import read_artifact
from edgebench.basics.errors import InputError, suggestion
from edgebench.data.dataset import Dataset
from edgebench.data.preprocess import Preprocess, parse_preprocess
from edgebench.data.splits import DataSpec, Splits
from edgebench.devices.connection import Connection
from edgebench.devices.registry import Device
from edgebench.measure.job import Job
from edgebench.measure.scoring.scores import Scoring
from edgebench.study.jobs import Batch, Planned, Prepared, chosen_targets
from edgebench.study.options import Options
from edgebench.study.sources import data_spec, open_splits


@dataclass(frozen=True)
class _Model:
    name: str
    artifact: Artifact
    preprocess: Preprocess | None
    test: Dataset | None
    shapes: dict[str, tuple[int, ...]]


class ReadyMade:
    def __init__(self, paths: Sequence[str | Path], options: Options) -> None:
        files = [Path(path).expanduser() for path in paths]
        artifacts = [read_artifact(file) for file in files]
        names = distinct_names(files)
        self.title = names[0]
        self.described: dict[str, Any] = {"sha256": [artifact.sha256 for artifact in artifacts]}
        self._options, self._spec = options, data_spec(DataSpec(), options)
        self.scoring = Scoring(self._spec.task, self._spec.metric)
        self.scoring.check()
        check_shapes(artifacts, options.shape)
        given = _preprocess_of_each(files, options.preprocess)
        splits = open_splits(self._spec, options, seed=options.seed or 0, classes=None)
        self._models = [self._open(splits, *model) for model in zip(names, artifacts, given, strict=True)]

    def plan(self, device: Device) -> list[Planned]:
        return [planned for _, planned in self._plan(device)]

    def prepare(self, connection: Connection) -> Batch:
        return Batch([Prepared(job) for job in self.jobs(connection)])

    def estimate(self, planned: Sequence[Planned]) -> tuple[list[str], float]:
        return [], 0.0

    def jobs(self, connection: Connection) -> list[Job]:
        return [
            Job(
                name=model.name,
                variant=model.name,
                artifact=model.artifact,
                backend=planned.backend,
                threads=planned.threads,
                preprocess=model.preprocess,
                test=model.test,
                shapes=model.shapes,
                is_baseline=model is self._models[0],
            )
            for model, planned in self._plan(connection.device)
        ]

    def _plan(self, device: Device) -> list[tuple[_Model, Planned]]:
        targets = chosen_targets(device, self._options, sorted({model.artifact.format for model in self._models}))
        plan = []
        for model in self._models:
            artifact = model.artifact
            backends = [target.backend for target in targets if target.format == artifact.format]
            if not backends and self._options.backend:
                raise InputError(f"No backend given with --backend can run {artifact.path}. Add one, or drop the file.")
            # A file that this device cannot run still gets a record, which will say so.
            for backend in backends or [f"{artifact.format}-cpu"]:
                for threads in self._options.threads:
                    plan.append((model, Planned(model.name, model.name, artifact.precision, backend, threads)))
        return plan

    def _open(self, splits: Splits, name: str, artifact: Artifact, given: Preprocess | None) -> _Model:
        inputs = {tensor.name for tensor in artifact.inputs}
        shapes = {input_name: shape for input_name, shape in self._options.shape.items() if input_name in inputs}
        preprocess = preprocess_for(artifact, given, shapes)
        test = splits.for_model(artifact.classes).test(preprocess)
        plan_feeds(artifact, test, preprocess, shapes)  # Data that does not fit is bad input, not a failed record.
        if test:
            self.scoring.check_model(artifact, test)
        return _Model(name, artifact, preprocess, test, shapes)


def distinct_names(files: Sequence[Path]) -> list[str]:
    """For each file, the shortest of its stem, name, folder and name, and path that no other file has."""
    forms = [(file.stem, file.name, "/".join(file.parts[-2:]), str(file)) for file in files]
    counts = Counter(form for each in forms for form in set(each))
    return [
        next((form for form in each if counts[form] == 1), f"{each[0]} ({place})")
        for place, each in enumerate(forms, start=1)
    ]


def _preprocess_of_each(files: Sequence[Path], specs: Sequence[str]) -> list[Preprocess | None]:
    pairs = [("", spec) if Path(spec).is_file() else spec.rpartition("=")[::2] for spec in specs]
    if repeated := [model for model, count in Counter(model for model, _ in pairs).items() if count > 1]:
        raise InputError(
            f"--preprocess is given twice for {repeated[0] or 'all files'}. To set it for one file, write MODEL=SPEC."
        )
    general = next((parse_preprocess(spec) for model, spec in pairs if not model), None)
    chosen = [general] * len(files)
    for model, spec in (pair for pair in pairs if pair[0]):
        named = Path(model).expanduser().resolve()
        places = [at for at, file in enumerate(files) if model in (file.stem, file.name) or file.resolve() == named]
        if not places:
            hint = suggestion(model, [file.name for file in files])
            raise InputError(f"--preprocess names '{model}', which is not one of the models. {hint}")
        for place in places:
            chosen[place] = parse_preprocess(spec)
    return chosen
