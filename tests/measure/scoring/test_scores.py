"""Metrics against scikit-learn's, and intervals against simulations with known answers."""

import weakref

import numpy as np
import pytest
import scipy.special
import scipy.stats
from sklearn import metrics

from edgebench.basics.errors import BenchError, InputError
from edgebench.data.preprocess import PRESETS
from edgebench.data.sources import open_dataset
from edgebench.measure.scoring.intervals import paired_shares, share_of
from edgebench.measure.scoring.scores import Scoring, agreement, difference, score


@pytest.fixture
def random():
    return np.random.default_rng(0)


def scored(outputs, labels, task=None, metric=None, classes=None, preprocess="raw"):
    outputs = outputs if isinstance(outputs, list) else [outputs]
    data = {"x": np.zeros((len(outputs[0]), 4, 4, 1), np.uint8)} | ({} if labels is None else {"y": labels})
    batches = ([output[start : start + 37] for output in outputs] for start in range(0, len(outputs[0]), 37))
    return score(batches, open_dataset(data, PRESETS[preprocess]), Scoring(task, metric), classes)


def values(result):
    return {name: each.value for name, each in result.scores.items()}


def noisy_logits(random, labels, count, signal=2.0):
    return (random.normal(size=(len(labels), count)) + signal * np.eye(count)[labels]).astype(np.float32)


@pytest.mark.parametrize("ends_in_softmax", [False, True])
def test_classification(random, ends_in_softmax):
    labels = random.choice(8, 300, p=np.arange(1, 9) / 36)
    logits = noisy_logits(random, labels, 8) + random.normal(size=(300, 1)) * 5
    chances, said = scipy.special.softmax(logits, axis=1), logits.argmax(axis=1)
    result = scored((chances if ends_in_softmax else logits)[:, :, None, None], labels)
    assert values(result) == pytest.approx(
        {
            "top1": metrics.accuracy_score(labels, said),
            "top5": metrics.top_k_accuracy_score(labels, logits, k=5),
            "recall": metrics.balanced_accuracy_score(labels, said),
            "f1": metrics.f1_score(labels, said, average="macro"),
            "roc-auc": metrics.roc_auc_score(labels, chances, multi_class="ovr"),
        }
    )
    assert list(result.class_recall.values()) == pytest.approx(metrics.recall_score(labels, said, average=None))
    assert (result.metric, result.accuracy, result.samples) == ("top1", result.scores["top1"], 300)


@pytest.mark.parametrize("form", [lambda z: z, scipy.special.expit, lambda z: np.stack([-z / 2, z / 2], axis=1)])
def test_a_binary_classifier_with_one_logit_one_probability_or_two_logits(random, form):
    labels = (random.random(200) < 0.2).astype(int)
    logits = np.rint(random.normal(size=200) * 2 + 3 * labels) - 1.5  # full of ties, as quantized outputs are
    result = scored(form(logits), labels, metric="f1")
    assert result.accuracy.value == pytest.approx(metrics.f1_score(labels, logits > 0))
    assert values(result)["roc-auc"] == pytest.approx(metrics.roc_auc_score(labels, logits))
    assert result.class_recall["1"] == pytest.approx(metrics.recall_score(labels, logits > 0))


def test_ties_do_not_flatter_top5():
    assert values(scored(np.zeros((10, 10)), np.arange(10)))["top5"] == 0.5


def test_the_output_with_the_classes_is_found_among_several(random):
    labels = np.arange(30) % 3
    logits = np.eye(3)[labels]
    result = scored([random.random((30, 4, 4)), random.random((30, 16)), logits], labels)
    assert (result.accuracy.value, result.notes) == (1, ["Scored on output 3 of 3."])
    assert scored(np.where(np.arange(30) < 6, 7, labels), labels).accuracy.value == 0.8


def test_models_that_number_their_classes_differently_still_agree():
    labels, said = np.array([0, 5, 999, 7]), np.eye(1000)[[0, 5, 999, 8]]
    plain, with_background = scored(said, labels), scored(np.pad(said, [(0, 0), (1, 0)]), labels)
    assert (plain.accuracy.value, with_background.accuracy.value, agreement(plain, with_background)) == (0.75, 0.75, 1)
    names, said = np.array(["cat", "dog", "dog"]), np.eye(2)[[0, 1, 0]]
    forward, backward = scored(said, names), scored(said[:, ::-1], names, classes=["dog", "cat"])
    assert (agreement(forward, backward), backward.class_recall) == (1, {"cat": 1, "dog": 0.5})


def test_data_with_few_of_the_models_classes_is_warned_of(random):
    assert "uses only the first 10" in scored(random.random((200, 1000)), np.arange(200) % 10).warnings[0]


def test_multi_label(random):
    labels = random.random((200, 4)) < [0.5, 0.3, 0.1, 0.05]
    logits = random.normal(size=labels.shape) + 2 * labels - 1
    result = scored(logits, labels)
    assert result.metric == "roc-auc"
    assert values(result) == pytest.approx(
        {
            "roc-auc": metrics.roc_auc_score(labels, logits),
            "f1": metrics.f1_score(labels, logits > 0, average="macro"),
            "recall": metrics.recall_score(labels, logits > 0, average="macro"),
            "exact-match": metrics.accuracy_score(labels, logits > 0),
        }
    )


def test_regression():
    targets = np.array([3.5, -3.5] * 10)
    result = scored((targets + np.tile([0.1, 0.7], 10))[:, None], targets)
    assert values(result) == pytest.approx({"rmse": 0.5, "mae": 0.4, "snr": 20 * np.log10(7)})
    assert (result.metric, result.lower_is_better, result.accuracy) == ("rmse", True, None)
    assert difference(result, scored(targets, targets)).value == pytest.approx(0.5)
    assert values(scored(np.array([30.0, 42]), np.array([31, 41]), "regression"))["mae"] == 1
    assert "same units" in scored(targets / 255, targets).warnings[0]


@pytest.mark.parametrize("channels", [1, 3])
def test_denoising_compares_with_clean_images_in_the_models_scale_and_layout(random, channels):
    clean = random.integers(0, 256, (10, 8, 9, channels), np.uint8)
    result = scored(clean.transpose(0, 3, 1, 2) / 255 * 1.1, clean, preprocess="unit")
    assert values(result)["snr"] == pytest.approx(20)


@pytest.mark.parametrize("form", ["nchw", "nhwc", "classes", "coarse"])
def test_mean_iou(random, form):
    masks = random.integers(0, 3, (40, 8, 12)).astype(np.uint8)
    masks[:, 0] = 255
    coarse = random.normal(size=(40, 4, 6, 3))
    logits = coarse.repeat(2, axis=1).repeat(2, axis=2)
    said, counted = logits.argmax(axis=3), masks != 255
    output = {"nchw": np.moveaxis(logits, 3, 1), "nhwc": logits, "classes": said, "coarse": coarse}[form]
    assert values(scored(output, masks)) == pytest.approx(
        {
            "miou": metrics.jaccard_score(masks[counted], said[counted], average="macro"),
            "pixel-accuracy": (masks == said)[counted].mean(),
        }
    )


@pytest.mark.parametrize("form", [lambda z: z, scipy.special.expit])
@pytest.mark.parametrize("white", [1, 255])
def test_one_channel_against_black_and_white_masks(random, form, white):
    masks = random.random((5, 8, 8)) < 0.3
    logits = random.normal(size=masks.shape) + 2 * masks - 1
    expected = metrics.jaccard_score(masks.ravel(), logits.ravel() > 0, average="macro")
    assert scored(form(logits)[:, None], np.uint8(masks * white)).accuracy.value == pytest.approx(expected)


def test_without_labels_there_is_only_agreement(random):
    base = scored(np.eye(4), None)
    assert (base.metric, base.accuracy, difference(base, base)) == (None, None, None)
    assert agreement(scored(np.eye(4)[[0, 1, 2, 2]], None), base) == 0.75
    tokens = random.normal(size=(200, 12, 300))
    noisy = tokens + 0.5 * random.normal(size=tokens.shape)
    assert agreement(scored(noisy, None), scored(tokens, None)) == pytest.approx(0.75, abs=0.01)


def test_a_users_metric_gets_an_interval_and_a_paired_difference(tmp_path, random):
    (tmp_path / "m.py").write_text(
        "def miss(outputs, labels):\n"
        "    return {'miss': abs(outputs[1] - labels).mean(), 'count': len(labels)}\n"
        "miss.lower_is_better = True\n"
    )
    targets, errors = random.random(400), random.random(400)
    base, new = (
        scored([targets, targets + errors + more], targets, metric=f"{tmp_path}/m.py:miss") for more in (0, 0.01)
    )
    assert (base.metric, base.lower_is_better, base.accuracy, values(base)["count"]) == ("miss", True, None, 400)
    assert base.main.value == pytest.approx(errors.mean())
    assert base.main.high - base.main.value == pytest.approx(2 * errors.std() / 20, rel=0.35)
    assert list(difference(new, base).model_dump().values()) == pytest.approx([0.01] * 3)


def test_a_users_metric_sees_outputs_that_differ_in_shape():
    dataset = open_dataset(np.zeros((3, 2)), PRESETS["raw"])
    batches = [[np.ones((2, 1, 4))], [np.ones((1, 5, 4))]]
    assert score(batches, dataset, Scoring(metric=lambda outputs, _: sum(map(len, outputs[0])))).main.value == 7


@pytest.mark.parametrize(
    ("outputs", "labels", "scoring", "cause"),
    [
        (np.eye(3), [0, 1, 5], {}, "model has 3 classes, numbered 0 to 2, but .* from 0 to 5"),
        (np.zeros((3, 5, 4)), [0, 1, 2], {}, "not a score for each class"),
        (np.eye(3), [0.5, 1, 2], {}, r"has shape \(\), but the model gives \(3,\)"),
        (np.eye(3), [0.5, 1, 2], {"metric": "top1"}, "for regression, which has no metric 'top1'"),
        (np.eye(3), [0, 1, 2], {"metric": "top5"}, "top5 has no value"),
        (np.eye(3), [0, 1, 2], {"task": "segmentation"}, "needs a mask"),
        (np.zeros((3, 2, 4, 4)), np.full((3, 4, 4), 9), {}, "model has 2 classes, but a mask .* has the value 9"),
        (np.eye(3), [0, 1, 2], {"metric": lambda outputs, labels: 1 / 0}, "ZeroDivisionError"),
        (np.eye(3), [0, 1, 2], {"metric": lambda outputs, labels: None}, "returned None"),
        (np.eye(3), [0, 1, 2], {"metric": lambda outputs, labels: np.nan}, "returned nan"),
    ],
)
def test_what_cannot_be_scored_is_refused(outputs, labels, scoring, cause):
    with pytest.raises(InputError, match=cause):
        scored(outputs, np.array(labels), **scoring)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nan_outputs_are_named_not_scored(bad):
    outputs = np.zeros((50, 3))
    outputs[41, 1] = bad
    with pytest.raises(BenchError, match="NaN or infinite for sample 41"):
        scored(outputs, np.arange(50) % 3)


@pytest.mark.parametrize(
    ("scoring", "meant"), [(Scoring("regresion"), "regression"), (Scoring(metric="top-5"), "top5")]
)
def test_a_misspelt_task_or_metric_is_refused(scoring, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        scoring.check()


@pytest.mark.parametrize(("right", "count"), [(0, 10), (81, 263), (50, 50)])
def test_accuracy_has_wilsons_interval(right, count):
    interval = share_of(np.arange(count) < right)
    assert (interval.low, interval.high) == pytest.approx(
        scipy.stats.binomtest(right, count).proportion_ci(method="wilson"), abs=1e-6
    )


@pytest.mark.parametrize(("count", "lost", "gained"), [(100, 0.02, 0.0), (360, 0.03, 0.01), (5000, 0.01, 0.012)])
def test_the_paired_interval_covers_the_true_difference_and_beats_an_unpaired_one(random, count, lost, gained):
    trials = [random.random(count) for _ in range(1000)]
    intervals = [paired_shares((draw > lost) & (draw < 0.8 + gained), draw < 0.8) for draw in trials]
    assert np.mean([each.low <= gained - lost <= each.high for each in intervals]) >= 0.935
    assert np.mean([each.high - each.low for each in intervals]) < 1.96 * np.sqrt(2 * 0.16 / count)


def test_jackknife_intervals_cover_the_truth(random):
    true_auc, covered = scipy.stats.norm.cdf(1 / np.sqrt(2)), []
    for _ in range(300):
        labels = random.integers(0, 2, 300)
        interval = scored(random.normal(size=300) + labels, labels).scores["roc-auc"]
        covered.append(interval.low <= true_auc <= interval.high)
    assert 0.91 <= np.mean(covered) <= 0.985


def test_a_segmenter_that_ends_in_argmax_must_find_the_white_object():
    masks = np.zeros((40, 4, 4), np.uint8)
    masks[:, :2] = 255
    assert values(scored(np.zeros(masks.shape, np.int64), masks))["miou"] == 0.25
    assert values(scored(masks.astype(np.int64) // 255, masks))["miou"] == 1


def test_among_several_outputs_one_too_small_for_the_labels_is_passed_over():
    labels = np.array([0, 4] * 20)
    result = scored([np.zeros((40, 2)), np.zeros((40, 64)), np.eye(5)[labels]], labels)
    assert values(result)["top1"] == 1
    assert "Several outputs" in result.warnings[0]


def test_smoothed_labels_are_not_taken_for_quantities():
    smoothed = np.eye(3)[np.arange(30) % 3] * 0.7 + 0.1
    with pytest.raises(InputError, match="sums to 1"):
        scored(smoothed, smoothed)
    assert values(scored(smoothed, smoothed, task="regression"))["rmse"] == pytest.approx(0, abs=1e-6)


def test_batches_are_let_go_before_the_users_metric_is_called():
    given = []

    def batches():
        for _ in range(20):
            given.append(weakref.ref(output := np.ones((1, 2))))
            yield [output]

    def held(outputs, labels):
        return sum(batch() is not None for batch in given[1:-1])

    data = open_dataset({"x": np.zeros((20, 3))}, PRESETS["raw"])
    assert score(batches(), data, Scoring(metric=held)).main.value == 0
