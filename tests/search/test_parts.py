import math
import random

import numpy as np
import pytest

from edgebench.compress.census import layer_sizes
from edgebench.compress.model import Model
from edgebench.data.preprocess import Preprocess
from edgebench.report.decision import Limits
from edgebench.results.record import Record
from edgebench.search.costs import Timing, fit_costs, macs, unseen_errors
from edgebench.search.forecast import Forecast
from edgebench.search.forms import choose_forms
from edgebench.search.journal import Journal
from edgebench.search.selection import choose
from edgebench.search.shapes import Shape
from edgebench.search.space import Space
from edgebench.search.trials import Trial


@pytest.fixture(scope="module")
def space():
    """With residual blocks, depthwise convolutions and squeeze-excite."""
    import timm

    module = timm.create_model("mobilenetv3_small_050", num_classes=10).eval()
    return Space(Model(module, Preprocess(size=32), None, (3, 32, 32)))


def test_layer_sizes_are_those_of_the_network_when_it_is_really_cut(space):
    shapes = [space.draw(random.Random(seed)) for seed in range(6)]
    assert any(shape.blocks for shape in shapes) and any(shape.size for shape in shapes)
    for shape in shapes:
        real = [sizes[:4] for sizes in layer_sizes(space.untrained(shape)).values()]
        np.testing.assert_array_equal(np.transpose(space.layers(shape)), real)


def test_the_cost_model_learns_a_device_that_multiply_adds_do_not_explain(space):
    dice = random.Random(0)

    def timing(shape):
        layers = space.layers(shape)
        tiled = layers._replace(outputs=np.ceil(layers.outputs / 32) * 32)
        ms = (macs(tiled) * 1e-6 + 0.005 * len(layers.outputs)) * dice.gauss(1, 0.01)
        return Timing(network="net", layers=[column.tolist() for column in layers], median_ms=ms, peak_mib=None)

    timings = [timing(shape) for shape in (Shape(), *(space.draw(dice) for _ in range(24)))]
    ours, by_macs = unseen_errors(timings, timings[0])
    assert 0 < ours < 0.03 < by_macs
    assert fit_costs(timings).tile[1] == 32


def record(name, ms, drop=0.0, reach=0.2, **more):
    change = {
        "val_change": -drop / 100,
        "val_change_low": -(drop + reach) / 100,
        "val_change_high": (reach - drop) / 100,
    }
    place = {"format": "onnx", "precision": "fp32", "device": "pi", "backend": "onnx-cpu", "threads": 1}
    return Record(name=name, variant=name, median_ms=ms, is_baseline=name == "baseline", **place, **change, **more)


def test_the_winner_needs_a_margin_for_luck_and_the_test_set_has_no_say():
    records = [record("baseline", 10), record("safe", 5, 0.5, accuracy=0.1), record("lucky", 3, 0.9, 0.6, accuracy=1)]
    assert choose(records, Limits(max_drop=1)).name == "safe"
    assert choose(records, Limits(max_drop=2)).name == "lucky"
    assert choose(records, Limits(max_drop=0)).name == "baseline"


def test_under_a_ceiling_the_most_accurate_wins_by_the_top_of_its_interval():
    records = [
        record("baseline", 10),
        record("near", 5.9, 0.2, median_high_ms=6.3),
        record("a", 5, 0.5),
        record("b", 3, 2),
    ]
    assert choose(records, Limits(max_latency_ms=6)).name == "a"
    assert choose(records, Limits(max_latency_ms=4, max_drop=1)) is None


def test_more_time_or_allowance_affords_a_deeper_cut():
    known = Trial(name="a", path="a", shape=Shape(), depth=math.log(2), recipe=[], trained_s=60, drop=2)
    depth = Forecast().depth
    assert depth([known], 60, 2) == pytest.approx(known.depth)
    assert depth([known], 60, 1) < depth([known], 600, 1) < depth([known], 600, 2)


def test_one_lucky_result_does_not_decide_the_next_depth_alone():
    usual, lucky = (Trial(name="a", path="a", shape=Shape(), depth=1, recipe=[], trained_s=60, drop=d) for d in (1, -1))
    depth = Forecast().depth
    assert depth([usual], 60, 1) < depth([usual, lucky], 60, 1) < depth([lucky], 60, 1)


def uncut(ms, drop=0.0, precision="int8", backend="onnx-cpu"):
    name = "baseline" if precision == "fp32" else f"baseline-{precision}"
    changes = {"variant": "baseline", "precision": precision, "backend": backend, "val_accuracy": 0.9}
    return record(name, ms, drop).model_copy(update=changes)


def test_an_uncut_form_that_passes_stays_in_the_race_though_the_search_is_in_another():
    full, small = uncut(10, precision="fp32"), uncut(3, 0.75)
    forms = choose_forms([full, small], Limits(max_drop=1))
    assert forms.searched is full
    assert forms.uncut == [full, small]


def test_a_precision_that_fits_the_ceiling_ends_the_search_only_if_it_loses_little():
    full = uncut(22, precision="fp32")
    assert choose_forms([full, uncut(8, 0.2)], Limits(max_latency_ms=20)).searched.precision == "int8"
    assert choose_forms([full, uncut(8, 15)], Limits(max_latency_ms=20)).searched is full


def test_an_accelerator_without_floats_is_judged_against_the_processors_baseline():
    full, npu = uncut(10, precision="fp32"), uncut(1, backend="onnx-tensorrt")
    forms = choose_forms([full, npu], Limits(max_drop=1))
    assert (forms.searched, forms.reference) == (npu, full)


def test_a_journal_replays_decisions_and_keeps_the_time_spent(tmp_path):
    import time

    first = Journal(tmp_path / "journal.json", 1000, started=time.monotonic() - 400)
    trial = Trial(name="a", path="a", shape=Shape(size=(8, 8)), depth=1, recipe=[], trained_s=1)
    first.once("trials", list[Trial], lambda: [trial])
    second = Journal(tmp_path / "journal.json", 1000, started=time.monotonic())
    assert second.once("trials", list[Trial], lambda: pytest.fail("decided again")) == [trial]
    assert second.left_s <= 600
