import functools

import numpy as np
import pytest
import torch
from torch.nn import functional

from edgebench.basics.errors import InputError
from edgebench.basics.settings import check_settings
from edgebench.compress.context import Context
from edgebench.compress.distilling import int8_teacher, teachers
from edgebench.compress.distilling.distill import distilling_course
from edgebench.compress.distilling.losses import attention_error, decoupled_kl, softened_kl
from edgebench.compress.distilling.taps import Taps, paired
from edgebench.compress.least_squares import ridge
from edgebench.compress.prediction import predict
from edgebench.compress.recipes import DistillRecipe, Step
from edgebench.compress.samples import Samples
from edgebench.compress.training.loop import run_training
from tests.compress.digits import (
    RESNET,
    TINY,
    baseline,
    digits,
    distance,
    held_out,
    load,
    logits,
    same_weights,
    saved_digits,
    score,
    splits_of,
    step,
)

EPOCHS = 3


def distilled(**recipe):
    return step(baseline(), distill={"student": TINY, "epochs": EPOCHS, **recipe})


@functools.cache
def plainly_distilled():
    return distilled()


def course(model=None, splits=None, **recipe):
    recipe = DistillRecipe(**{"epochs": EPOCHS} | recipe)
    models = [baseline()] * len(recipe.teachers)
    return distilling_course(model or load(TINY), models, recipe, Context(splits or digits()))


def rows_of(batches, progress=1):
    return np.concatenate([batches.at(index, progress).rows for index in range(batches.per_epoch)])


@functools.cache
def teacher_chances():
    return torch.from_numpy(predict(baseline(), digits().train(baseline().preprocess))).softmax(1).numpy()


def features(model):
    inputs = torch.from_numpy(held_out(model).first_input / held_out(model).white).float().permute(0, 3, 1, 2)
    with torch.no_grad(), Taps(model).reading(model.module) as maps:
        model.module(inputs)
    return maps


def test_the_default_loss_is_softened_kl_times_t_squared_plus_cross_entropy():
    student = load(TINY)
    lesson = course(student, teacher_outputs="live")
    batch = lesson.batches.at(0, 0)
    ours, theirs = (model.module(batch.inputs(lesson.objective.samples)) for model in (student, baseline()))
    soft = (theirs / 4).softmax(1)
    kl = (soft * (soft.log() - (ours / 4).log_softmax(1))).sum(1).mean()
    expected = 0.7 * 16 * kl + 0.3 * functional.cross_entropy(ours, batch.labels)
    assert lesson.objective.loss(student.module, batch, 0).item() == pytest.approx(expected.item(), rel=1e-4)


def test_schedules_move_the_loss_from_start_to_end():
    student = load(TINY)

    def loss(progress, **recipe):
        lesson = course(student, **recipe)
        return lesson.objective.loss(student.module, lesson.batches.at(0, 0), progress).item()

    moving = {"temperature": {"start": 8, "end": 2}, "soft_weight": {"start": 1, "end": 0.5}}
    assert loss(0, **moving) == loss(0, temperature=8, soft_weight=1)
    assert loss(0.5, **moving) == loss(0, temperature=5, soft_weight=0.75) != loss(0, **moving)


def test_a_distilled_student_is_nearer_its_teacher_than_one_trained_alone():
    alone = step(baseline(), train={"student": TINY, "epochs": EPOCHS})
    assert distance(plainly_distilled()) < distance(alone) and score(plainly_distilled()) > 0.7
    assert "6.6% of its teacher's parameters" in plainly_distilled().log.notes[0]


def test_distilling_recovers_a_pruned_model():
    pruned = step(baseline(), prune={"ratio": 0.75, "by": "bn-gamma", "refit": False})
    recovered = step(pruned, distill={"epochs": 2, "learning_rate": 0.004})
    assert score(recovered) > score(pruned) + 0.2


def test_decoupled_kd_still_teaches_the_wrong_classes_when_the_teacher_is_sure():
    teacher, student, label = torch.tensor([[20.0, 2, 0]]), torch.tensor([[20.0, 0, 2]]), torch.tensor([0])
    assert softened_kl(student, teacher, label, 1) < 1e-5
    assert decoupled_kl(student, teacher, label, 1).item() == pytest.approx(8 * 2 * np.tanh(1), rel=1e-4)

    def runner_up_agreement(model):
        ours, theirs = logits(model), logits(baseline())
        for values in (ours, theirs):
            values[np.arange(len(values)), held_out(model).labels] = -np.inf
        return np.mean(ours.argmax(1) == theirs.argmax(1))

    assert runner_up_agreement(distilled(loss="dkd", temperature=1)) > runner_up_agreement(distilled(temperature=1))


def test_standardized_logits_make_the_teachers_range_irrelevant():
    loud = baseline().copy()
    for parameter in loud.module.head.parameters():
        parameter.data *= 4

    def gap(standardize):
        recipe = {"student": TINY, "epochs": 0.5, "standardize": standardize}
        return distance(*(step(baseline(), teacher=teacher, distill=recipe) for teacher in (loud, baseline())))

    assert gap(True) < gap(False) / 10


def test_feature_distillation_makes_the_teachers_features_predictable_at_each_depth():
    def unexplained(model):
        shares = []
        for pair in paired(features(model), features(baseline())):
            ours, theirs = ((maps - maps.mean((0, 2, 3), keepdim=True)).movedim(1, -1).flatten(0, 2) for maps in pair)
            shares.append(float((ours @ ridge(ours, theirs) - theirs).var() / theirs.var()))
        return np.array(shares)

    student = distilled(features=10)
    assert len(unexplained(student)) == 2 and (unexplained(student) < unexplained(plainly_distilled())).all()
    assert student.module.state_dict().keys() == plainly_distilled().module.state_dict().keys()


def test_attention_transfer_makes_the_student_look_where_the_teacher_does():
    def gap(model):
        return sum(attention_error(*pair) for pair in paired(features(model), features(baseline())))

    assert gap(distilled(attention=30)) < gap(plainly_distilled()) / 2


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"source": "torchvision:resnet18"}, ["layer2", "layer3", "layer4"]),
        ({"source": "torchvision:mobilenet_v2"}, ["features.6", "features.13", "features"]),
        ({"source": "timm:test_vit", "args": {"img_size": 64}}, ["blocks.1", "blocks.3", "blocks.5"]),
    ],
)
def test_matching_layers_are_found_and_fit_another_architecture(spec, expected):
    splits = splits_of(train="digits", preprocess={"size": 64})
    teacher = load({**spec, "weights": "random", "classes": 10}, splits).copy(untrained=None)
    assert Taps(teacher).names == expected
    recipe = {"student": TINY, "epochs": 0.001, "batch_size": 4, "features": 1, "attention": 1}
    assert np.isfinite(step(teacher, splits, teacher=teacher, distill=recipe).log.epochs[-1].loss)


def test_two_teachers_who_each_know_half_teach_all(tmp_path):
    specs = []
    for index, unknown in enumerate([slice(0, 5), slice(5, 10)]):
        weights = baseline().copy().module.state_dict()
        weights["head.bias"][unknown] = -30
        torch.save(weights, tmp_path / f"{index}.pt")
        specs.append({"source": RESNET, "weights": str(tmp_path / f"{index}.pt")})
    one, both = (distilled(teachers=chosen, soft_weight=1, temperature=1) for chosen in (specs[0], specs))
    assert score(one) < 0.55 and score(both) > 0.65


def test_auxiliary_heads_learn_from_the_network_itself_and_are_left_behind():
    student = load(TINY).copy()
    lesson = course(student, teachers=[], auxiliary_heads=1)
    result = run_training(student, lesson, Context(digits()))
    guesses = lesson.objective.helpers["head 0"](features(result)[0]).argmax(1).numpy()
    assert np.mean(guesses == held_out(result).labels) > 0.25 and score(result) > 0.6
    assert result.module.state_dict().keys() == load(TINY).module.state_dict().keys()


def test_unlabelled_samples_and_general_data_teach_without_labels(tmp_path):
    few = splits_of(train=saved_digits(tmp_path / "few.npz", slice(0, 100)))
    many = saved_digits(tmp_path / "many.npz", labelled=False)
    recipe = {"student": TINY, "epochs": EPOCHS}
    alone, helped, general = (
        step(baseline(), few, distill=recipe | extra) for extra in ({}, {"unlabelled": many}, {"data": many})
    )
    assert min(score(helped), score(general)) > score(alone) + 0.3
    assert len(step(general, few, distill={"epochs": 1}).log.epochs) == EPOCHS + 1


def test_samples_are_chosen_by_confidence_and_by_difficulty():
    labels = digits().train(baseline().preprocess).labels
    confidence, right = teacher_chances().max(1), teacher_chances()[np.arange(len(labels)), labels]
    middle, hard = (rows_of(course(select={"by": by, "keep": 0.2}).batches) for by in ("confidence", "hard"))
    assert (
        np.quantile(confidence, 0.38)
        < confidence[middle].min()
        < confidence[middle].max()
        < np.quantile(confidence, 0.62)
    )
    assert right[hard].max() < np.quantile(right, 0.22)
    assert "by hard" in distilled(epochs=0.1, select={"by": "hard"}).log.notes[-1]


def test_balance_and_coverage_both_lift_rare_classes(tmp_path):
    def mostly_zeros(labels):
        return np.concatenate([np.flatnonzero(labels == 0).repeat(8), np.flatnonzero(labels)[::4]])

    splits = splits_of(train=saved_digits(tmp_path / "skewed.npz", mostly_zeros))
    labels = splits.train(baseline().preprocess).labels

    def zeros(by):
        return np.mean(labels[rows_of(course(splits=splits, select={"by": by, "keep": 0.25}).batches)] == 0)

    assert np.mean(labels == 0) > 0.75 and zeros("balance") < 0.13 and zeros("coverage") < 0.65


def test_a_curriculum_starts_easy_and_ends_with_everything():
    batches, confidence = course(curriculum=True).batches, teacher_chances().max(1)
    assert confidence[rows_of(batches, 0)].min() > np.quantile(confidence, 0.65)
    assert confidence[rows_of(batches, 0.3)].min() < np.quantile(confidence, 0.4)
    assert len(set(rows_of(batches, 0.9))) > 0.97 * len(confidence)


def test_a_sweep_keeps_the_best_temperature():
    swept = distilled(epochs=1, temperature_sweep=[0.05, 4])
    singles = {temperature: distilled(epochs=1, temperature=temperature) for temperature in (0.05, 4)}
    best = max(singles, key=lambda temperature: singles[temperature].log.epochs[-1].val_accuracy)
    assert same_weights(swept, singles[best]) and f"Temperature {best} won" in swept.log.notes[-1]


def test_a_teacher_sees_each_sample_once_for_all_runs(fresh_home, monkeypatch):
    seen, outputs_of = [], teachers.outputs_of
    monkeypatch.setattr(teachers, "outputs_of", lambda *given: seen.extend(given[-1]) or outputs_of(*given))
    first, again = distilled(epochs=1.5), distilled(epochs=1.5)
    assert len(seen) == len(set(seen)) > 1000 and same_weights(first, again)
    assert distance(distilled(epochs=0.3), distilled(epochs=0.3, teacher_outputs="live")) < 1e-3


@pytest.fixture
def small_teachers_in_int8(monkeypatch):
    monkeypatch.setattr(int8_teacher, "LEAST_MULTIPLY_ADDS", 0)
    monkeypatch.setattr(int8_teacher, "has_vnni", lambda: True)


def test_a_teacher_in_int8_answers_for_the_shifted_images_as_the_float_one_would(small_teachers_in_int8, monkeypatch):
    # Without VNNI, x86 kernels saturate, and the check of the answers may rightly refuse the INT8 form.
    monkeypatch.setattr(int8_teacher, "MOST_ERROR", 1)
    monkeypatch.setattr(teachers.Teacher, "cached", lambda *_: pytest.fail("answered for the unshifted image"))
    quick, exact = (
        distilled(student=RESNET, epochs=0.3, **more) for more in ({}, {"bf16": False, "teacher_outputs": "live"})
    )
    assert 0 < distance(quick, exact) < 0.1


def test_a_teacher_stays_in_floats_if_int8_changes_its_answers_or_it_cannot_be_traced(small_teachers_in_int8):
    class Branching(torch.nn.Sequential):
        def forward(self, images):
            return super().forward(images if images.sum() > 0 else -images)

    samples = Samples(baseline(), [digits().train(baseline().preprocess)])
    offset = baseline().copy()
    offset.module.head.bias.data += 1e4  # The same answers, which a grid of 256 steps cannot hold.
    for model in (offset, baseline().copy(module=Branching(baseline().module))):
        assert int8_teacher.in_int8(model, samples) is None


def test_a_teacher_that_cannot_teach_is_refused():
    with pytest.raises(InputError, match="has not learnt these classes"):
        distilled(teachers=RESNET)
    with pytest.raises(InputError, match="classes"):
        distilled(student={**TINY, "classes": 12})


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"distill": {"epochs": 1, "alpha": 0.7}}, "unknown key 'alpha'"),
        ({"distill": {}}, "say how long"),
        ({"distill": {"epochs": 1, "soft_weight": 7}}, "between 0 and 1"),
        ({"distill": {"epochs": 1, "features": 1, "teacher_outputs": "cached"}}, "at every step"),
        ({"prune": {"ratio": 50}}, "write 0.5 or 50%"),
        ("distil", "Did you mean 'distill'"),
    ],
)
def test_mistakes_in_a_step_name_the_fix(written, message):
    with pytest.raises(InputError, match=message):
        check_settings(written, Step, where="step")


def test_a_teacher_that_ends_in_a_softmax_teaches_its_logits():
    model = baseline().copy(module=torch.nn.Sequential(baseline().module, torch.nn.Softmax(1)))
    samples = Samples(model, [digits().train(model.preprocess)])
    taught = teachers.Teacher(model, samples, DistillRecipe(epochs=1)).all_logits()
    assert np.allclose(taught.softmax(1), teacher_chances(), atol=0.01)


def test_one_sigmoid_output_is_read_as_the_chance_of_class_one():
    layers = torch.nn.Flatten(), torch.nn.Linear(64, 1), torch.nn.Sigmoid(), torch.nn.Flatten(0)
    model = baseline().copy(module=torch.nn.Sequential(*layers), classes=None)
    chances = torch.tensor([0.1, 0.7])
    assert torch.allclose(Samples(model, [held_out(model)]).logits(chances).softmax(1)[:, 1], chances)


def test_a_teacher_with_its_classes_in_another_order_is_refused():
    teacher = baseline().copy(classes=baseline().classes[::-1])
    with pytest.raises(InputError, match="another order"):
        step(baseline(), teacher=teacher, distill={"epochs": 1})


def test_a_steps_own_data_brings_no_held_out_sample_back(tmp_path):
    everything, test = saved_digits(tmp_path / "all.npz"), saved_digits(tmp_path / "test.npz", slice(100))
    splits = splits_of(train=everything, preprocess="unit")
    assert len(course(splits=splits, data=everything).objective.samples) == len(splits.train(baseline().preprocess))
    with pytest.raises(InputError, match="the study's test data"):
        course(splits=splits_of(train=everything, test=test, preprocess="unit"), unlabelled=test)


def test_frozen_layers_recover_too_and_come_back_frozen():
    frozen = baseline().copy()
    frozen.module.requires_grad_(False)
    recovered = step(frozen, distill={"epochs": 0.2})
    assert same_weights(recovered, step(baseline(), distill={"epochs": 0.2}))
    assert not any(parameter.requires_grad for parameter in recovered.module.parameters())
