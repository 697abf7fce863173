"""Makes candidates and trains them, here or on a cluster, and takes a first look at each in PyTorch."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax

from edgebench.basics import progress
from edgebench.basics.deadline import OutOfTime
from edgebench.basics.errors import BenchError
from edgebench.compress.distilling.int8_teacher import in_int8
from edgebench.compress.model import Model
from edgebench.compress.prediction import accuracy, predict
from edgebench.compress.samples import Samples
from edgebench.compress.training.batches import DEFAULT_AUGMENT
from edgebench.compress.training.optimizing import default_rate
from edgebench.data.dataset import Array, Dataset, are_indexes
from edgebench.data.subsets import draw
from edgebench.search.shapes import Shape
from edgebench.search.trials import Trial
from edgebench.study.spec import Steps
from edgebench.study.stages import Stages

GLANCE_SAMPLES = 3000
LEAST_TRAINING_S = 1.0
FULL_RATE_DEPTH, LEAST_RATE_SHARE = math.log(5), 0.25
MIRROR_SAMPLES = 500
MIRROR_LOSS = 0.03  # of the accuracy: the most that mirroring may cost, if it keeps labels true


class Nursery:
    def __init__(self, stages: Stages) -> None:
        self._stages = stages
        self._baseline: tuple[Array, float] | None = None
        self.errors: list[BenchError] = []
        model = stages.model(())
        train = stages.context(()).train_data(model, "bench fit")
        # In equal time, fine-tuning repairs a cut better than distilling does, unless the teacher has a quick form.
        has_teacher = in_int8(model, Samples(model, [train])) is not None
        self._repair_kind = "train" if are_indexes(train.labels) and not has_teacher else "distill"
        self._usual_rate = default_rate(model)
        self._training: dict[str, Any] = {}
        if (recipe := stages.study.model.train) and recipe.augment:
            # The study's author knows which changes keep a label true.
            self._training["augment"] = recipe.augment.model_dump(exclude_defaults=True)
        elif train.is_image and _bears_mirroring(model, self._validation((), MIRROR_SAMPLES)):
            self._training["augment"] = {"crop": DEFAULT_AUGMENT.crop, "flip": True}

    @property
    def workers(self) -> int:
        return self._stages.cluster.workers if self._stages.cluster else 1

    def cut(
        self, name: str, path: str, shape: Shape, depth: float, seconds: float, parent: Trial | None = None
    ) -> Trial:
        """Cut from the baseline or from a trained candidate, and train."""
        steps = shape.steps_from((parent and parent.shape) or Shape())
        return Trial(
            name=name,
            path=path,
            shape=shape,
            depth=depth,
            recipe=[*(parent.recipe if parent else ()), *steps, self._repair(depth, seconds)],
            trained_s=_whole(seconds) + (parent.trained_s if parent else 0),
        )

    def student(self, name: str, source: str, depth: float, seconds: float) -> Trial:
        recipe = [self._step("distill", seconds, student=source)]
        return Trial(name=name, path=source, shape=None, depth=depth, recipe=recipe, trained_s=_whole(seconds))

    def longer(self, name: str, parent: Trial, seconds: float) -> Trial:
        step = self._repair(parent.depth, seconds) if parent.shape else self._step("distill", seconds)
        return Trial(
            name=name,
            recipe=[*parent.recipe, step],
            trained_s=parent.trained_s + _whole(seconds),
            **{field: getattr(parent, field) for field in ("path", "shape", "depth", "load")},
        )

    def train(self, trials: Sequence[Trial]) -> list[Trial]:
        """Return those that could be built."""
        try:
            self._stages.build_on_cluster([trial.steps for trial in trials])
        except OutOfTime:  # One late worker must not cost the work of the others.
            if not (trials := [trial for trial in trials if self._stages.folder(trial.steps).exists()]):
                raise
        built = []
        for trial in trials:
            try:
                self._stages.stage(trial.steps)
                built.append(trial)
            except BenchError as error:
                self.errors.append(error)
                progress.note(f"The candidate {trial.name} is left out. {error}")
        return built

    def glance(self, trial: Trial) -> Trial:
        """With its figures on a part of the validation data: enough to rank candidates, not to choose one."""
        expected, best = self._baseline = self._baseline or self._answers(())
        got, score = self._answers(trial.steps)
        divergence = float((np.exp(expected) * (expected - got)).sum(axis=1).mean())
        return trial.model_copy(update={"drop": 100 * (best - score), "divergence": divergence})

    def _answers(self, steps: Steps) -> tuple[Array, float]:
        """Log-probabilities, and top-1."""
        model, val = self._stages.model(steps), self._validation(steps, GLANCE_SAMPLES)
        samples = Samples(model, [val])
        logits = samples.logits(torch.from_numpy(predict(model, val, bf16=None))).numpy()
        return log_softmax(logits, axis=1), float((logits.argmax(axis=1) == samples.labels).mean())

    def _validation(self, steps: Steps, samples: int) -> Dataset:
        return draw(self._stages.context(steps).required_val_data(self._stages.model(steps), "bench fit"), samples, 0)

    def _repair(self, depth: float, seconds: float) -> dict[str, Any]:
        """After a mild cut, large steps would undo more than they mend."""
        rate = self._usual_rate * min(1, max(depth / FULL_RATE_DEPTH, LEAST_RATE_SHARE))
        return self._step(self._repair_kind, seconds, learning_rate=float(f"{rate:.2g}"))

    def _step(self, kind: str, seconds: float, **more: object) -> dict[str, Any]:
        return {kind: {"time": _whole(seconds), **self._training, **more}}


def _bears_mirroring(model: Model, val: Dataset) -> bool:
    """A model of digits, letters or signs fails on mirrored images, and one of photos does not."""
    mirrored = dataclasses.replace(val, inputs={name: images[:, :, ::-1] for name, images in val.inputs.items()})
    return accuracy(model, mirrored) >= accuracy(model, val) - MIRROR_LOSS


def _whole(seconds: float) -> float:
    return max(math.floor(seconds), LEAST_TRAINING_S)
