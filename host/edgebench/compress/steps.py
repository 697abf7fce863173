"""A study's steps. Each returns a new model, and leaves the one that it was given as it was."""

from collections.abc import Callable
from typing import Any

from edgebench.basics.deadline import check_deadline
from edgebench.basics.errors import InputError
from edgebench.compress.context import Context
from edgebench.compress.distilling.distill import distill
from edgebench.compress.distilling.qat import quantization_aware
from edgebench.compress.model import Model
from edgebench.compress.pruning.probe import probe_for
from edgebench.compress.pruning.prune import prune
from edgebench.compress.pruning.refitting import refresh_norms
from edgebench.compress.pruning.sparsify import sparsify
from edgebench.compress.recipes import (
    PROBE_SAMPLES,
    DistillRecipe,
    ModelSpec,
    PruneRecipe,
    QatRecipe,
    ResizeRecipe,
    Step,
    TrainRecipe,
    TrainStep,
)
from edgebench.compress.resizing import with_size
from edgebench.compress.sources import load_model
from edgebench.compress.training.hardware import seeded
from edgebench.compress.training.plain import train
from edgebench.data.dataset import are_indexes


def train_baseline(model: Model, recipe: TrainRecipe, context: Context) -> Model:
    with seeded(context.seed):
        return train(model, recipe, context)


def apply_step(model: Model, step: Step, context: Context) -> Model:
    check_deadline()
    with seeded(context.seed):
        return STEPS[step.kind](model, step.recipe, context)


def _prune(model: Model, recipe: PruneRecipe, context: Context) -> Model:
    if recipe.iterations > 1 and not recipe.recovery and are_indexes(context.train_data(model, "Recovery").labels):
        return prune(model, recipe, context, lambda cut: train(cut, TrainRecipe(epochs=1), context))
    recovery = recipe.recovery or DistillRecipe(epochs=1)
    teachers = _teachers(model, recovery, context) if recipe.iterations > 1 else []
    return prune(model, recipe, context, lambda cut: distill(cut, teachers, recovery, context))


def _resize(model: Model, recipe: ResizeRecipe, context: Context) -> Model:
    if recipe.size == model.preprocess.size:
        raise InputError(
            f"resize would change nothing: the input is {recipe.size[0]}x{recipe.size[1]}. Give another size."
        )
    result = with_size(model, recipe.size)
    if context.splits.has_train:
        refresh_norms(result, probe_for(result, context, PROBE_SAMPLES))
    result.log.notes.append(f"The input is {recipe.size[0]}x{recipe.size[1]}.")
    return result


def _train(model: Model, recipe: TrainStep, context: Context) -> Model:
    return train(_student(model, recipe, context), recipe, context)


def _distill(model: Model, recipe: DistillRecipe, context: Context) -> Model:
    return distill(_student(model, recipe, context), _teachers(model, recipe, context), recipe, context)


def _qat(model: Model, recipe: QatRecipe, context: Context) -> Model:
    return quantization_aware(model, _teachers(model, recipe, context), recipe, context)


def _student(model: Model, recipe: TrainStep, context: Context) -> Model:
    return _other_network(recipe.student, model, context) if recipe.student else model


def _teachers(model: Model, recipe: DistillRecipe, context: Context) -> list[Model]:
    named = {"baseline": context.teacher or model, "previous": model}
    return [named[one] if isinstance(one, str) else _other_network(one, model, context) for one in recipe.teachers]


def _other_network(spec: ModelSpec, model: Model, context: Context) -> Model:
    """A student or teacher, which answers in the same classes as the study's model."""
    loaded = load_model(spec, context.splits, seed=context.seed, like=model)
    return train(loaded, spec.train, context) if spec.train else loaded


STEPS: dict[str, Callable[[Model, Any, Context], Model]] = {
    "prune": _prune,
    "sparsify": sparsify,
    "resize": _resize,
    "train": _train,
    "distill": _distill,
    "qat": _qat,
}
