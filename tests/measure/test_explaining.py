"""The likely reason, for profiles made up to have a known one."""

import pytest

from edgebench.measure.explaining.cases import explain_jobs
from edgebench.measure.job import Method
from edgebench.report import explanation
from edgebench_agent.wire import agent_pb2 as pb
from tests.measure.simulated import Model

UNTIMED = "it gives no operator timings"


def model(ms, *operators, **fields):
    """Each operator is a type and its microseconds, and optionally its provider and channels."""

    def operator(place, kind, us, provider="XNNPACK", channels=16):
        return pb.Operator(name=f"n{place}", type=kind, mean_us=us, provider=provider, output_shape=[1, 8, 8, channels])

    listed = [operator(place, *each) for place, each in enumerate(operators)]
    return Model(ms, operators=pb.Operators(operators=listed, **fields))


def explained(board, *models, backend="tflite-cpu", **second):
    jobs = [board.job("a", models[0], backend, macs=1000, is_baseline=True)]
    jobs += [board.job("b", other, backend, **{"macs": 1000} | second) for other in models[1:]]
    (case,) = explain_jobs(board, jobs, Method())
    return case


PLAIN = model(10, *[("CONV_2D", 100)] * 4)
CONVS = [("CONV_2D", 100)] * 4


@pytest.mark.parametrize(
    ("other", "fields", "words"),
    [
        (model(20, *CONVS, *[("QUANTIZE", 100)] * 4), {}, "converts between float and integer 4 times (50% of"),
        (model(20, *CONVS, *[("TRANSPOSE", 200)] * 2), {}, "changes its tensors' layout 2 times"),
        (model(20, *CONVS, *CONVS), {"macs": 2000}, "does 2.00 times the multiply-adds"),
        (model(12, *[("CONV_2D", 120, "XNNPACK", 57)] * 4), {"macs": 800}, "no multiple of 8, such as 57"),
        (model(20, *CONVS, ("GELU", 400)), {}, "in GELU, which a does not use"),
        (model(20, *[("QLinearConv", 200)] * 4), {}, "ms in QLinearConv, where a takes 10 ms in CONV_2D"),
        (model(15, *[("Conv", 150)] * 4), {"precision": "int8"}, "runs 4 of its convolutions and matrix products in"),
        (model(3, *CONVS), {"precision": "int8"}, "as fast as a, likely because it multiplies in INT8."),
        (model(5, *CONVS), {"macs": 500}, "as fast as a, likely because it does 50% fewer multiply-adds."),
        (model(10, *CONVS), {}, "is not measurably faster or slower"),
    ],
)
def test_the_likely_reason(board, other, fields, words):
    assert words in explained(board, PLAIN, other, **fields).reason


def test_operator_times_add_up_to_the_latency_and_are_kept_in_the_record(board):
    (profile,) = explained(board, model(10, ("CONV_2D", 900), ("ADD", 100))).profiles
    assert [each.mean_ms for each in profile.record.details.operators] == pytest.approx([9, 1], rel=0.03)


def test_without_timings_it_says_so_and_shows_the_rest(board):
    whole = model(1, *[("CONV_2D", None)] * 4, partitions=1, why_untimed=UNTIMED)
    split = model(3, *[("CONV_2D", None), ("HARD_SWISH", None, "builtin")] * 4, partitions=4, why_untimed=UNTIMED)
    case = explained(board, whole, split, precision="int8")
    summary, by_type = explanation.tables(case.profiles)
    assert ["Delegate partitions", "1", "4"] in summary and ["HARD_SWISH", "0", "4"] in by_type
    assert f"No operator timings: {UNTIMED}." in explanation.remarks(case.profiles)
    assert "leaves 4 of 8 operators outside XNNPACK (4 HARD_SWISH), which cuts it into 4 partitions" in case.reason


def test_an_accelerator_that_took_nothing_fails_but_its_operators_are_shown(board):
    board.meddle = lambda _, reports, end: reports[0].used.MergeFrom(pb.Used(accelerated_nodes=0, cpu_nodes=4))
    case = explained(board, model(1, *CONVS, partitions=0, why_untimed=UNTIMED), backend="tflite-delegate")
    assert case.profiles[0].record.status == "failed" and "took none" in case.reason
    assert "a: not delegated, so left to the CPU's own kernels: 4 CONV_2D." in explanation.remarks(case.profiles)
