"""How pixels are scaled is never left unsaid."""

import pytest
import yaml

import edgebench
from edgebench.api.compress import compress
from tests.study.own_study import write_own_study


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_own_study(tmp_path, "precisions: [fp32]")
    path.write_text(path.read_text().replace(", preprocess: unit", ""))
    return path


def test_an_export_states_the_scaling_that_training_chose(study):
    edgebench.run(study, rounds=2, time_limit="1ms").export(output="ship")
    assert yaml.safe_load((study.parent / "ship/preprocess.yaml").read_text())["rescale"] is True


def test_weights_of_unknown_scaling_are_bad_input(study):
    weights = compress(study).weights["baseline"] / "weights.safetensors"
    study.write_text(study.read_text().replace("train: {epochs: 4, batch_size: 32}", f"weights: {weights}"))
    with pytest.raises(edgebench.InputError, match="set 'preprocess:'"):
        edgebench.run(study)
