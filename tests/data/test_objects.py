import numpy as np
import pytest
import torch
import torchvision
from torch.utils.data import DataLoader, TensorDataset

from edgebench.artifacts.feeding import module_feed
from edgebench.basics.errors import InputError
from edgebench.data.preprocess import PRESETS, Preprocess
from edgebench.data.sources import open_dataset, source_fingerprint
from edgebench.data.splits import Splits
from edgebench_agent.worker.feed import prepare
from tests.data.samples import RAW, label_names, numbered_images, save_classes, save_image, shades

X, Y = numbered_images(5), np.array([0, 1, 2, 1, 0])
TENSORS = TensorDataset(torch.tensor(X).permute(0, 3, 1, 2), torch.tensor(Y))


@pytest.mark.parametrize(
    "make",
    [
        lambda: (X, Y),
        lambda: (X, Y.tolist()),
        lambda: TENSORS.tensors,
        lambda: {"pixels": X, "labels": Y},
        lambda: TENSORS,
        lambda: DataLoader(TENSORS, batch_size=2),
        lambda: zip(X, Y, strict=True),
        lambda: [{"image": x, "label": y, "file": "a.png"} for x, y in zip(X, Y, strict=True)],
    ],
)
def test_live_data_of_every_kind(make):
    dataset = Splits.of_objects(test=make()).test(RAW)
    assert np.array_equal(dataset.first_input, X)
    assert dataset.labels.tolist() == Y.tolist()


@pytest.mark.parametrize("normalizes", [False, True])
def test_a_datasets_own_transform_is_not_applied_twice(tmp_path, normalizes):
    transforms, imagenet = torchvision.transforms, PRESETS["imagenet"]
    save_classes(tmp_path, {"cat": 2, "dog": 1})
    steps = [transforms.ToTensor(), transforms.Normalize(imagenet.mean, imagenet.std)]
    whole = torchvision.datasets.ImageFolder(tmp_path, transforms.Compose(steps))
    given = whole if normalizes else torchvision.datasets.ImageFolder(tmp_path, steps[0])
    dataset = open_dataset(given, imagenet.with_size((8, 8)))
    fed = prepare(dataset.first_input, module_feed(dataset, imagenet, (3, 8, 8)))
    np.testing.assert_allclose(fed, [x.numpy() for x, _ in whole], atol=1e-6)
    assert label_names(dataset) == ["cat", "cat", "dog"]


def test_an_image_folder_without_a_transform_is_resized(tmp_path):
    save_image(save_classes(tmp_path, {"cat": 1, "dog": 1}) / "dog/wide.png", 9, (30, 10))
    dataset = open_dataset(torchvision.datasets.ImageFolder(tmp_path), Preprocess(size=4))
    assert (shades(dataset), dataset.first_input.shape) == ([0, 1, 9], (3, 4, 4, 3))


def test_several_inputs_and_boxes():
    samples = [((np.full(3, n), np.full(2, -n)), {"boxes": np.ones((n, 4))}) for n in (1, 2)]
    dataset = open_dataset(samples, RAW)
    assert {name: array[1].tolist() for name, array in dataset.inputs.items()} == {"0": [2, 2, 2], "1": [-2, -2]}
    assert [label["boxes"].shape for label in dataset.labels] == [(1, 4), (2, 4)]


FACTORY = """
import numpy as np
from pathlib import Path

def make(split):
    shade = int(Path(__file__).with_name("shade").read_text()) + (split == "train")
    return np.full((2, 8, 8, 3), shade, np.uint8), np.arange(2)

def fails():
    return {}["key"]

def ragged():
    return [(np.zeros(3), 0), (np.zeros(4), 1)]

def forgets():
    pass
"""


def test_a_factory_is_asked_for_each_split_and_never_stale(tmp_path):
    (tmp_path / "data.py").write_text(FACTORY)
    source, fingerprints = f"{tmp_path}/data.py:make", set()
    for shade in (10, 20):
        (tmp_path / "shade").write_text(str(shade))
        assert [shades(open_dataset(source, RAW, split=split))[0] for split in ("test", "train")] == [shade, shade + 1]
        fingerprints.add(source_fingerprint(source))
    assert len(fingerprints) == 2


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("fails", r"KeyError: 'key' \(data.py, line 10\)"),
        ("mkae", "Did you mean 'make'"),
        ("ragged", r"Sample 1 .* is float64\[4\] but the first is float64\[3\]"),
        ("forgets", "is a NoneType"),
    ],
)
def test_a_bad_factory_gets_its_cause(tmp_path, name, cause):
    (tmp_path / "data.py").write_text(FACTORY)
    with pytest.raises(InputError, match=cause):
        open_dataset(f"{tmp_path}/data.py:{name}", RAW)


def test_a_loader_that_drops_samples_is_refused():
    with pytest.raises(InputError, match="drop_last"):
        open_dataset(DataLoader(TENSORS, batch_size=2, drop_last=True), RAW)


def test_models_with_other_classes_share_data_that_can_be_read_only_once():
    splits = Splits.of_objects(test=zip(X[:2], ["cat", "dog"], strict=True))
    one, other = (splits.for_model(classes).test(RAW) for classes in (["cat", "dog"], ["dog", "cat"]))
    assert one.first_input is other.first_input
    assert (one.labels.tolist(), other.labels.tolist()) == ([0, 1], [1, 0])
