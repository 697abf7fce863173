"""The opening sentence claims what the intervals support, and no more."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgebench.basics.errors import InputError
from edgebench.report.contents import Contents
from edgebench.report.decision import Limits, decide_among
from edgebench.results.manifest import DeviceInfo
from edgebench.results.record import Details, Score
from tests.report.made_up import baseline, record, spread, unsaved_run, without

CLAIM = "within a point of the baseline"


def answer_to(*records, given=None, **manifest):
    (answer,) = Contents([unsaved_run(records, **manifest)], given).answers
    return answer


def chosen(answer):
    return answer.decision.choice and answer.decision.choice.name


def test_the_fastest_variant_within_a_point_is_named_with_its_figures():
    answer = answer_to(baseline(), record("small", 5, -0.2), record("tiny", 2.5, -0.4), record("ruined", 1, -3))
    assert answer.sentence == (
        "On pi, tiny is the fastest variant within a point of the baseline: 2.50 ms a call, 4.00× the baseline's "
        "speed, accuracy −0.40 points, 48.0 MiB of memory and a file of 120 kB."
    )
    assert answer.tone == "settled"
    assert "ruined takes 1.00 ms, but loses 3.00 points." in answer.remarks
    assert answer.file.endswith("model.onnx")


def test_an_interval_across_the_limit_makes_no_claim_and_says_how_many_samples_would():
    answer = answer_to(baseline(), record("sure", 6, -0.1), record("tiny", 2, -0.5, reach=1.0))
    assert CLAIM not in answer.sentence
    assert "1,000 test samples cannot show" in answer.claim
    # The interval must shrink from 1.0 to 0.5 points, which takes four times the samples.
    assert "About 4,000 test samples would settle it." in answer.remarks[0]
    assert "A safer choice is sure, at 6.00 ms." in answer.remarks


def test_an_estimate_on_the_limit_cannot_be_settled():
    answer = answer_to(baseline(), record("tiny", 2, -1.0))
    assert chosen(answer) == "tiny"
    assert "no practical number of samples" in answer.remarks[0]


@settings(deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.floats(1, 20), st.floats(-3, 1), st.floats(0.05, 2), st.floats(-3, 1)), max_size=5))
def test_the_claim_is_made_only_where_the_whole_test_interval_supports_it(variants):
    answer = answer_to(baseline(), *(record(f"v{place}", *figures) for place, figures in enumerate(variants)))
    if CLAIM in answer.sentence:
        choice = answer.decision.choice.record
        assert choice.accuracy_change_low >= -0.01 - 1e-9
        assert choice.speedup_low > 1


def test_the_choice_is_made_on_validation_data_and_not_on_test_data():
    answer = answer_to(baseline(), record("lucky", 2, 0.0, val=-2), record("sound", 4, -0.2, val=-0.1))
    assert chosen(answer) == "sound"
    assert "Chosen on 500 validation samples; the figures are from the test data." in answer.remarks


def test_a_choice_that_the_test_data_refute_is_said_to_be_so():
    answer = answer_to(baseline(), record("tiny", 2, -2.5, val=-0.1))
    assert answer.tone == "negative"
    assert "on test data it loses more than a point" in answer.claim


@pytest.mark.parametrize("variant", ["baseline", "a-file-of-its-own"])
def test_int8_that_is_slower_is_said_to_be_and_the_baseline_is_kept(variant):
    answer = answer_to(baseline(), record("baseline-int8", 14, variant=variant))
    assert answer.claim.startswith("On pi, keep baseline, since no measurably faster variant")
    assert "INT8 is slower than FP32 here for baseline-int8 (1.40× the time)." in answer.remarks


def test_a_speed_up_within_the_noise_does_not_unseat_the_baseline():
    assert chosen(answer_to(baseline(), record("pruned", 9.9))) == "baseline"


def test_variants_that_the_timings_cannot_tell_apart_are_not_ranked():
    answer = answer_to(baseline(), record("one", 4), record("other", 4.05))
    assert "one is among the fastest variants" in answer.claim
    assert "The timings cannot tell it from other." in answer.remarks


def test_of_two_equally_fast_variants_the_better_on_validation_data_is_chosen():
    assert chosen(answer_to(baseline(), record("pruned", 4, val=-0.8), record("distilled", 4.05, val=0))) == "distilled"


def test_a_speed_up_over_a_slow_backend_is_put_in_proportion():
    lite = {"backend": "tflite-cpu", "base_ms": 40}
    answer = answer_to(baseline(), baseline(40, **lite), record("baseline-int8", 8, **lite))
    assert "5.00× the baseline's speed" in answer.sentence
    assert any("baseline · onnx-cpu takes only 10.0 ms" in remark for remark in answer.remarks)


def test_a_format_whose_baseline_is_broken_does_not_score_best_within_a_latency():
    broken = {"backend": "tflite-cpu", **spread("accuracy", "", 0.1, 0.02)}
    records = baseline(), record("small", 6, -2), baseline(3, **broken), record("small", 1, base_ms=3, **broken)
    assert answer_to(*records, given=Limits(max_latency_ms=8)).decision.choice.record.backend == "onnx-cpu"


def test_a_format_whose_baseline_is_broken_cannot_win():
    broken = {"backend": "tflite-cpu", **spread("accuracy", "", 0.1, 0.02)}
    answer = answer_to(baseline(), record("small", 6), baseline(3, **broken), record("small", 1, base_ms=3, **broken))
    assert answer.decision.choice.record.key == ("small", "pi", "onnx-cpu", 1)


def test_a_faster_variant_whose_baseline_failed_is_not_passed_over_in_silence():
    lite = {"backend": "tflite-cpu"}
    orphan = without(record("small", 1, **lite), "accuracy_change", "speedup")
    answer = answer_to(baseline(), record("small", 6), baseline(status="failed", **lite), orphan)
    assert "Faster, but with no baseline to be judged by: small · tflite-cpu." in answer.remarks


def test_without_data_nothing_is_said_of_accuracy():
    bare = [without(one, "accuracy", "data", "metric", "samples") for one in (baseline(), record("tiny", 2))]
    answer = answer_to(*bare)
    assert answer.claim == "On pi, tiny is the fastest, but accuracy was not measured"
    assert answer.tone == "open"


def test_without_labels_the_choice_rests_on_agreement():
    records = [baseline(agreement=1.0), record("close", 5, agreement=0.995), record("far", 2, agreement=0.9)]
    answer = answer_to(*(without(one, "accuracy", "metric") for one in records))
    assert chosen(answer) == "close"
    assert "the data have no labels" in answer.claim
    assert "agreement 99.50%" in answer.sentence


def test_without_a_baseline_nothing_is_claimed():
    others = [
        without(record(*each), "accuracy_change", "speedup") for each in (("a", 5, 0), ("b", 3, -0.5), ("c", 1, -4))
    ]
    answer = answer_to(baseline(status="failed", error="crashed"), *others)
    assert chosen(answer) == "b"
    assert "there is no baseline to test it against" in answer.claim
    assert "Failed, and so not considered: baseline." in answer.remarks


def test_an_error_metric_is_better_when_lower_and_its_limit_is_relative():
    def scored(one, error):
        fields = {"metric": "rmse", "lower_is_better": True, "details": Details(scores={"rmse": Score(value=error)})}
        return without(one, "accuracy").model_copy(update=fields | spread("accuracy_change", "", error - 50, 0.1))

    answer = answer_to(scored(baseline(), 50), scored(record("small", 5), 50.2), scored(record("tiny", 2), 51))
    assert answer.claim == "On pi, small is the fastest variant within 1% of the baseline"
    assert "RMSE +0.20," in answer.sentence


def test_a_user_s_metric_that_passes_1_in_any_record_is_no_share_in_the_others():
    def scored(one, value):
        fields = {"metric": "gain", "details": Details(scores={"gain": Score(value=value)})}
        fields |= {"accuracy": value if value <= 1 else None} | spread("accuracy_change", "", value - 1.002, 0.001)
        return one.model_copy(update=fields)

    answer = answer_to(scored(baseline(), 1.002), scored(record("tiny", 2), 0.998))
    assert "within 1% of the baseline" in answer.claim
    assert "gain −0.0040," in answer.sentence


def test_an_emulated_device_recommends_nothing():
    answer = answer_to(baseline(), record("tiny", 2), devices=[DeviceInfo(name="pi", emulated=True)])
    assert answer.sentence == "pi is emulated, so its times cannot say which model to ship."
    assert (chosen(answer), answer.file) == (None, None)
    assert answer.remarks == ["Scores do hold: tiny lost at most a point."]


@pytest.mark.parametrize(
    ("base", "variant", "ending"),
    [
        ({}, {"trusted": False, "warnings": ["It was hot."]}, "though its timing is doubtful"),
        ({"trusted": False, "warnings": ["It was hot."]}, {}, "though the baseline's timing is doubtful"),
        ({}, {"warnings": ["It was hot."]}, "though it comes with a warning"),
        ({"warnings": ["It was hot."]}, {}, "though the baseline comes with a warning"),
    ],
)
def test_doubts_reach_the_sentence(base, variant, ending):
    answer = answer_to(baseline(**base), record("tiny", 2, **variant))
    assert answer.claim.endswith(ending)
    assert answer.tone == "open"
    assert answer.remarks[-1].endswith("It was hot.")


def test_a_device_s_notes_and_an_unfinished_run_are_told():
    device = DeviceInfo(name="pi", notes=["Its GPU was not measured."])
    remarks = answer_to(baseline(), record("tiny", 2), devices=[device], finished=False).remarks
    assert remarks == ["This run did not finish, so some variants may be missing.", "Its GPU was not measured."]


def test_where_everything_failed_that_is_the_answer():
    assert answer_to(baseline(status="failed", error="crashed")).sentence == "Nothing could be measured on pi."


LADDER = (baseline(), record("small", 5, -0.5), record("tiny", 3, -2), record("least", 1, -6))


@pytest.mark.parametrize(
    ("limits", "name", "words"),
    [
        (Limits(max_drop=3), "tiny", "within 3 points of the baseline"),
        (Limits(max_drop=0.1), "baseline", "stayed within 0.1 points of it"),
        (Limits(max_latency_ms=4), "tiny", "scored best of those within 4 ms"),
        (Limits(max_latency_ms=5.05), "small", "though its latency may be over the limit"),
        (
            Limits(max_drop=1, max_latency_ms=4),
            None,
            "nothing is within a point of the baseline and 4 ms; the nearest is small",
        ),
        (Limits(max_memory_mib=10), None, "nothing is within 10 MiB"),
    ],
)
def test_limits_decide(limits, name, words):
    answer = answer_to(*LADDER, given=limits)
    assert chosen(answer) == name
    assert words in answer.claim


def test_a_search_s_winner_stands_unless_new_limits_are_given():
    search = {"limits": {"max_drop": 3}, "winner": ("small", "pi", "onnx-cpu", 1)}
    assert answer_to(*LADDER, **search).claim == "On pi, small is the search's choice, within 3 points of the baseline"
    assert chosen(answer_to(*LADDER, given=Limits(max_drop=10), **search)) == "least"


def test_a_search_that_found_nothing_shows_the_nearest():
    answer = answer_to(*LADDER, limits={"max_latency_ms": 0.5})
    assert answer.claim == "On pi, the search found nothing within 0.5 ms; the nearest is least"


def test_each_device_is_decided_from_its_newest_run():
    old = unsaved_run([baseline(), record("old", 1), baseline(device="nano"), record("only", 3, device="nano")])
    new = unsaved_run([baseline(), record("new", 4)], day=1)
    decisions = decide_among(Contents([new, old]).entries)
    assert {each.device: each.choice.name for each in decisions} == {"pi": "new", "nano": "only"}


def test_answers_for_one_device_say_which_study_each_is_about():
    runs = [unsaved_run([baseline()], day, title=title) for day, title in enumerate(["resnet", "mobilenet"])]
    claims = [answer.claim.split("), ")[0] for answer in Contents(runs).answers]
    assert claims == ["On pi (mobilenet, photos", "On pi (resnet, photos"]


@pytest.mark.parametrize("limits", [{"max_drop": -1}, {"max_drop": float("nan")}, {"max_latency_ms": 0}])
def test_senseless_limits_are_refused(limits):
    with pytest.raises(InputError, match="--max-"):
        Limits(**limits)
