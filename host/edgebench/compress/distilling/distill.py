"""The distill step: gathers teachers and samples, and trains the student on them."""

import dataclasses
import time
from collections.abc import Sequence

import numpy as np
import torch

from edgebench.basics.errors import InputError
from edgebench.compress.census import multiply_adds
from edgebench.compress.context import Context
from edgebench.compress.distilling.objective import Distillation
from edgebench.compress.distilling.selection import difficulty, select_rows
from edgebench.compress.distilling.teachers import Teacher
from edgebench.compress.layers import parameter_count
from edgebench.compress.model import Model
from edgebench.compress.prediction import accuracy
from edgebench.compress.recipes import Augment, DistillRecipe, Schedule
from edgebench.compress.samples import Samples
from edgebench.compress.training.batches import NO_AUGMENT, Batches, augment_for
from edgebench.compress.training.hardware import Hardware, hardware_for, seeded
from edgebench.compress.training.loop import Course, run_training
from edgebench.data.classes import few_of
from edgebench.data.dataset import Array

MAX_CACHED_LOGITS = 500_000_000  # 1 GB on disk
MOST_LIVE_WORK = 8  # INT8 teachers with this many times the multiply-adds take as long as the student's step.


def distill(student: Model, teachers: Sequence[Model], recipe: DistillRecipe, context: Context) -> Model:
    if recipe.temperature_sweep:
        return _swept(student, teachers, recipe, context)
    student = student.copy()
    return run_training(student, distilling_course(student, teachers, recipe, context), context)


def distilling_course(student: Model, models: Sequence[Model], recipe: DistillRecipe, context: Context) -> Course:
    started = time.monotonic()
    samples = _samples(student, recipe, context)
    samples.check_labels(required=not models)
    teachers = [Teacher(model, _samples(model, recipe, context), recipe) for model in models]
    for teacher in teachers:
        _compare(student, samples, teacher)
    hardware = hardware_for(student, recipe.device, recipe.bf16)
    cached = _uses_cache(recipe, samples, hardware, student, teachers)
    # A live teacher with a larger input gets the sharp image, and the student a smaller copy of it.
    viewers = [samples, *(teacher.samples for teacher in teachers if not cached)]
    source = max(viewers, key=lambda viewer: viewer.positions)
    rows = _chosen_rows(teachers, recipe, samples, context.seed)
    if recipe.select and rows is not None:
        student.log.notes.append(f"Distilled on {len(rows):,} of {len(samples):,} samples, by {recipe.select.by}.")
    batches = Batches(source, recipe, context.seed, rows, easy_first=recipe.curriculum)
    objective = Distillation(samples, hardware, recipe, teachers, cached=cached)
    with seeded(context.seed):
        objective.attach(student, batches.at(0, 0))
    return Course("distill", recipe, objective, batches, started)


def _samples(model: Model, recipe: DistillRecipe, context: Context) -> Samples:
    labelled = [] if recipe.data else [context.train_data(model, "Distilling")]
    others = [
        context.splits.more_to_train_on(source, model.preprocess)
        for source in (recipe.data, recipe.unlabelled)
        if source
    ]
    return Samples(model, labelled + [dataclasses.replace(dataset, labels=None) for dataset in others])


def _compare(student: Model, samples: Samples, teacher: Teacher) -> None:
    if teacher.model.untrained:
        raise InputError("A teacher has not learnt these classes. Give it 'weights:' that have, or 'train:' it first.")
    if teacher.samples.outputs != samples.outputs:
        raise InputError(
            f"A teacher has {teacher.samples.outputs} classes and the student has {samples.outputs}. "
            "Set 'classes:' of both to the data's."
        )
    ours, theirs = student.classes or (), teacher.model.classes or ()
    if ours != theirs and sorted(ours) == sorted(theirs):
        raise InputError(
            f"A teacher has its classes in another order ({few_of(theirs)}) than the student ({few_of(ours)}). "
            "Reorder the rows of its last layer, and its 'classes:'."
        )
    share = parameter_count(student.module) / parameter_count(teacher.model.module)
    if share < 0.1:
        student.log.notes.append(
            f"The student has {share:.1%} of its teacher's parameters. Across such a gap distillation often gains "
            "little: compare with a train step, or distill through a middle-sized network."
        )


def _uses_cache(
    recipe: DistillRecipe, samples: Samples, hardware: Hardware, student: Model, teachers: list[Teacher]
) -> bool:
    """A cached answer is for the unchanged image. For a shifted or mirrored one, it teaches a little less."""
    if recipe.teacher_outputs != "auto":
        return recipe.teacher_outputs == "cached"
    if recipe.features or recipe.attention or len(samples) * samples.outputs > MAX_CACHED_LOGITS:
        return False
    augment = augment_for(recipe, samples)
    mild = augment == Augment(crop=augment.crop, flip=augment.flip)
    if augment == NO_AUGMENT or not mild or hardware.device.type != "cpu":
        return augment == NO_AUGMENT
    work = sum(multiply_adds(teacher.model) for teacher in teachers)
    return work > MOST_LIVE_WORK * multiply_adds(student) or any(teacher.int8 is None for teacher in teachers)


def _chosen_rows(teachers: list[Teacher], recipe: DistillRecipe, samples: Samples, seed: int) -> Array | None:
    if not (recipe.select or recipe.curriculum):
        return None
    logits = torch.stack([teacher.all_logits() for teacher in teachers]).mean(0)
    rows = select_rows(recipe.select, logits, samples.labels, seed) if recipe.select else np.arange(len(samples))
    return rows[np.argsort(difficulty(logits, samples.labels)[rows], kind="stable")] if recipe.curriculum else rows


def _swept(student: Model, teachers: Sequence[Model], recipe: DistillRecipe, context: Context) -> Model:
    """Distill once at each temperature, and keep the best on the validation split. They share a time budget."""
    val = context.required_val_data(student, "temperature_sweep")
    each = recipe.time / len(recipe.temperature_sweep) if recipe.time else None
    scores: dict[float, float] = {}
    best, chosen = student, 0.0
    for temperature in recipe.temperature_sweep:
        changes = {"temperature": Schedule(start=temperature, end=temperature), "temperature_sweep": (), "time": each}
        trial = distill(student, teachers, recipe.model_copy(update=changes), context)
        scores[temperature] = accuracy(trial, val)
        if best is student or scores[temperature] > scores[chosen]:
            best, chosen = trial, temperature
    listing = ", ".join(f"{temperature:g}: {score:.1%}" for temperature, score in scores.items())
    best.log.notes.append(f"Temperature {chosen:g} won the sweep on the validation split ({listing}).")
    return best
