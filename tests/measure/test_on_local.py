"""Measuring with the real agent and runtimes. Nothing here depends on how long anything takes."""

from dataclasses import replace

import numpy as np
import pytest

from edgebench.basics import progress
from edgebench.data.subsets import take
from edgebench.devices.connection import connect
from edgebench.measure import accuracy, shards
from edgebench.measure.job import Method
from edgebench.measure.session import measure
from edgebench.study.options import check_options
from edgebench.study.ready_made import ReadyMade
from edgebench.study.verifying import Verifier
from tests.boards.tiny_classifier import ACCURACY, SAMPLES, write_classifier

ONE_ROUND = Method(time_limit_s=0, min_rounds=1, timing_s=0.01)


@pytest.fixture
def files(tmp_path):
    write_classifier(tmp_path)
    options = check_options({"data": str(tmp_path / "test.npz"), "preprocess": "raw"})
    return ReadyMade([tmp_path / "tiny.onnx", tmp_path / "tiny.tflite"], options)


def test_both_runtimes_give_whole_records(files):
    method = Method(time_limit_s=0, min_rounds=2, timing_s=0.01, fps=100, sustain_s=1, cool_down_s=0)
    with connect("local") as connection:
        first, second = measure(connection, files.jobs(connection), method, files.scoring)
    for found, runtime in ((first, "onnxruntime"), (second, "ai-edge-litert")):
        record = found.record
        assert (record.status, record.runtime, record.samples, record.accuracy) == ("ok", runtime, SAMPLES, ACCURACY)
        assert record.accuracy_low < ACCURACY < record.accuracy_high
        assert 0 < record.median_low_ms <= record.median_ms <= record.median_high_ms
        assert 10 < record.runtime_mib <= record.peak_mib < 200
        assert record.frames == 100 and record.details.timeline
        assert len(found.arrays["calls_ns"]) == found.arrays["block_calls"].sum() >= record.calls
    assert (second.record.agreement, second.record.accuracy_change) == (1, 0)
    np.testing.assert_allclose(first.first_outputs[0], second.first_outputs[0], atol=1e-4)


def test_data_larger_than_the_devices_store_goes_in_parts(files, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 500)
    with connect("local") as connection:
        connection.description.store_cap_bytes = 2600  # The host's view only: two shards at a time.
        (found,) = measure(connection, files.jobs(connection)[1:], ONE_ROUND, files.scoring)
    assert (found.record.samples, found.record.accuracy) == (SAMPLES, ACCURACY)


def test_test_and_validation_samples_are_scored_apart(files):
    with connect("local") as connection:
        job = files.jobs(connection)[1]
        job = replace(job, val=take(job.test, [0, 4, 8, 12, 1]))  # Every fourth label is wrong.
        (found,) = measure(connection, [job], ONE_ROUND, files.scoring)
    assert (found.record.accuracy, found.record.val_samples, found.record.val_accuracy) == (ACCURACY, 5, 0.2)


@pytest.mark.parametrize(("room_bytes", "kept"), [(1, 1), (50, 3), (1 << 20, 32)])
def test_fewer_first_outputs_are_kept_and_verified_where_they_are_large(files, monkeypatch, room_bytes, kept):
    monkeypatch.setattr(accuracy, "FIRST_OUTPUTS_BYTES", room_bytes)  # One sample's outputs take 16 bytes.
    with connect("local") as connection:
        (found,) = measure(connection, files.jobs(connection)[:1], ONE_ROUND, files.scoring)
    before = found.record.model_copy(deep=True)
    Verifier().check(found)
    assert len(found.first_outputs[0]) == kept
    assert (found.record.warnings, found.record.notes) == (before.warnings, before.notes)


def test_files_that_take_the_same_data_have_it_hashed_once(files, monkeypatch):
    cuts = []
    monkeypatch.setattr(accuracy, "cut_shards", lambda *given: cuts.append(given) or shards.cut_shards(*given))
    with connect("local") as connection:
        found = list(measure(connection, files.jobs(connection), ONE_ROUND, files.scoring))
    assert ([each.record.accuracy for each in found], len(cuts)) == ([ACCURACY, ACCURACY], 1)


def test_the_first_outputs_end_where_their_shape_changes():
    batches, first = [[np.zeros((1, boxes, 4))] for boxes in (2, 2, 3, 2)], []
    with progress.task("Scoring", 4) as task:
        assert len(list(accuracy._take(iter(batches), 4, task, first))) == 4
    assert [output.shape for (output,) in first] == [(1, 2, 4), (1, 2, 4)]
