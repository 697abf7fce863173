"""Data and labels that could pass for something else."""

import numpy as np
import pytest
import torch

from edgebench.basics.errors import InputError
from edgebench.data.classes import for_outputs
from edgebench.data.label_files import read_label_file
from edgebench.data.preprocess import PRESETS
from edgebench.data.splits import DataSpec, Splits

RAW = PRESETS["raw"]


def test_a_shuffling_loader_is_not_tested_on_what_it_trains_on():
    samples = torch.utils.data.TensorDataset(torch.arange(100.0)[:, None], torch.arange(100) % 2)
    train, test = (torch.utils.data.DataLoader(samples, 8, shuffle=True) for _ in range(2))
    splits = Splits.of_objects(train=train, test=test)
    held = splits.test(RAW).first_input
    assert len(held) == 20 and not np.isin(held, splits.train(RAW).first_input).any()


def test_a_label_file_overrules_the_models_metadata(tmp_path):
    (tmp_path / "labels.txt").write_text("dog\ncat")
    data = np.zeros((2, 3)), np.array(["cat", "dog"])
    test = Splits.of_objects(test=data, spec=DataSpec(labels=tmp_path / "labels.txt")).test(RAW)
    assert for_outputs(test, 2, ("cat", "dog")).labels.tolist() == [1, 0]


def test_two_lists_with_no_name_in_common_are_not_paired_by_place():
    data = {"x": np.zeros((2, 3)), "y": np.arange(2), "classes": np.array(["red", "blue"])}
    with pytest.raises(InputError, match="classes that the model lacks"):
        Splits.of_objects(test=data, classes=["is blue", "is red"]).test(RAW)


@pytest.mark.parametrize(
    "text",
    [
        "Our classes\nindex,name\n0,ant\n1,bee",
        "id;code;display_name\n0;x1;ant\n1;x2;bee",
        "index,name,remarks\n1.0,bee,checked\n0.0,ant,",
    ],
)
def test_a_table_of_labels_gives_only_its_names(text, tmp_path):
    (tmp_path / "labels.csv").write_text(text)
    assert read_label_file(tmp_path / "labels.csv") == ("ant", "bee")
