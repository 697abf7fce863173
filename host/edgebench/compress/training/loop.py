"""The one training loop: plain training, distillation, sparsity training and QAT differ only in their objective."""

import copy
import dataclasses
import io
import math
import time
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from edgebench.basics.deadline import OutOfTime, check_deadline
from edgebench.basics.errors import BenchError
from edgebench.basics.files import key_digest, write_atomically
from edgebench.basics.progress import note, task
from edgebench.compress.context import Context
from edgebench.compress.digest import weights_digest
from edgebench.compress.model import Model
from edgebench.compress.prediction import accuracy_of
from edgebench.compress.recipes import TrainRecipe
from edgebench.compress.samples import Samples
from edgebench.compress.training.batches import Batches
from edgebench.compress.training.hardware import bring_back
from edgebench.compress.training.objective import Objective
from edgebench.compress.training.optimizing import Updater, default_rate, freeze_all_but_head
from edgebench.results.manifest import Epoch

CHECKPOINT_SECONDS = 20.0
LOGGED_SAMPLES = 1000  # of the validation split, where its accuracy is only logged and decides nothing


@dataclass(frozen=True)
class Course:
    stage: str  # as the log and the progress display call it
    recipe: TrainRecipe
    objective: Objective
    batches: Batches
    started: float  # on the monotonic clock: preparing counts against the time budget
    default_rate: float | None = None


@dataclass
class _State:
    step: int = 0
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)  # of the steps since the last line of the log
    norms: list[float] = field(default_factory=list)
    epochs: list[dict[str, Any]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)  # early stopping's weights
    best_epoch: int = 0
    done: bool = False


def run_training(model: Model, course: Course, context: Context) -> Model:
    """Train `model`, which must be the caller's own copy."""
    trainable = {parameter: parameter.requires_grad for parameter in model.module.parameters()}
    for parameter in trainable:  # What was frozen for the user's own training must still recover from a cut.
        parameter.requires_grad_(parameter.is_floating_point())
    if course.recipe.head_only:
        freeze_all_but_head(model)
    _Training(model, course, context).run()
    for parameter, wanted in trainable.items():
        parameter.requires_grad_(wanted)
    bring_back(model.module)
    return dataclasses.replace(model, untrained=None)


class _Training:
    def __init__(self, model: Model, course: Course, context: Context) -> None:
        self._model, self._course, self._recipe, self._seed = model, course, course.recipe, context.seed
        self._hardware, self._state, self._started = course.objective.hardware, _State(), course.started
        name = key_digest(course.stage, course.recipe.model_dump(), context.seed, weights_digest(model.module))
        self._checkpoint = context.scratch / f"{name}.pt" if context.scratch else None
        val = context.required_val_data(model, "patience") if course.recipe.patience else context.val_data(model)
        self._val = None if val is None else Samples(model, [val])
        self._hardware.place(model.module)
        helpers = course.objective.helpers.to(self._hardware.device)
        self._updater = Updater(model, helpers, course.recipe, course.default_rate or default_rate(model))
        self._learners = nn.ModuleList([model.module, helpers])
        self._parts: dict[str, Any] = {"module": model.module, "helpers": helpers, "optimizer": self._updater.optimizer}

    def run(self) -> None:
        self._resume()
        saved, shown = time.monotonic(), 0.0
        with task(self._course.stage.capitalize(), total=1) as bar:
            while not self._state.done:
                self._stop_if_late()
                self._step()
                bar.advance(self._progress() - shown)
                shown = self._progress()
                self._state.done = shown >= 1
                if self._state.done or self._state.step % self._course.batches.per_epoch == 0:
                    bar.describe(_describe(self._end_epoch()))
                # The last state is kept too, for steps that train several times.
                if self._state.done or time.monotonic() - saved >= CHECKPOINT_SECONDS:
                    self._save()
                    saved = time.monotonic()
        self._model.log.epochs.extend(Epoch(**epoch) for epoch in self._state.epochs)
        if self._state.best:
            self._learners.load_state_dict(self._state.best)
            counts = f"epoch {self._state.best_epoch} of {len(self._state.epochs)}"
            self._model.log.notes.append(f"Early stopping kept {counts}, the best on the validation split.")

    def _stop_if_late(self) -> None:
        try:
            check_deadline()
        except OutOfTime:
            self._save()
            raise

    def _progress(self) -> float:
        by_steps = (
            self._state.step / (self._recipe.epochs * self._course.batches.per_epoch) if self._recipe.epochs else 0
        )
        return min(1, max(by_steps, self._state.seconds / self._recipe.time if self._recipe.time else 0))

    def _step(self) -> None:
        state, progress = self._state, self._progress()
        self._model.module.train(not self._recipe.head_only)
        self._hardware.seed(hash((self._seed, state.step)) % (1 << 32))
        loss = self._course.objective.loss(self._model.module, self._course.batches.at(state.step, progress), progress)
        state.norms.append(self._updater.update(loss, progress))
        state.losses.append(loss.item())
        state.step += 1
        state.seconds = time.monotonic() - self._started
        if not math.isfinite(state.losses[-1] + state.norms[-1]):
            raise BenchError(
                f"The {self._course.stage} step stopped at update {state.step}: the loss or its gradient is NaN or "
                "infinite. Lower 'learning_rate', set 'clip: 1', and check the data and its preprocessing."
            )

    def _end_epoch(self) -> Epoch:
        state, patience = self._state, self._recipe.patience
        limit = None if patience else LOGGED_SAMPLES
        accuracy = accuracy_of(self._model.module.eval(), self._val, self._hardware, limit) if self._val else None
        epoch = Epoch(
            stage=self._course.stage,
            epoch=state.step / self._course.batches.per_epoch,
            seconds=time.monotonic() - self._started,
            loss=sum(state.losses) / len(state.losses),
            gradient_norm=sum(state.norms) / len(state.norms),
            val_accuracy=accuracy,
        )
        state.epochs.append(epoch.model_dump())
        state.losses, state.norms = [], []
        if patience:
            if not state.best or accuracy > state.epochs[state.best_epoch - 1]["val_accuracy"]:
                state.best, state.best_epoch = copy.deepcopy(self._learners.state_dict()), len(state.epochs)
            state.done |= len(state.epochs) - state.best_epoch >= patience
        return epoch

    def _save(self) -> None:
        if self._checkpoint:
            content = io.BytesIO()
            torch.save({name: part.state_dict() for name, part in self._parts.items()} | vars(self._state), content)
            write_atomically(self._checkpoint, content.getvalue())

    def _resume(self) -> None:
        if self._checkpoint and self._checkpoint.exists():
            saved = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
            for name, part in self._parts.items():
                part.load_state_dict(saved.pop(name))
            self._state = _State(**saved)
            self._started = time.monotonic() - self._state.seconds
            note(f"Resuming the {self._course.stage} step at {self._progress():.0%}.")


def _describe(epoch: Epoch) -> str:
    accuracy = "" if epoch.val_accuracy is None else f", {epoch.val_accuracy:.1%} on validation"
    return f"{epoch.stage.capitalize()}: epoch {epoch.epoch:.0f}{accuracy}"
