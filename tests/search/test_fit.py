import pkgutil

import pytest
from typer.testing import CliRunner

import edgebench
from edgebench.api.compress import compress
from edgebench.basics.folders import cache_folder
from edgebench.cli.main import app
from edgebench.compress.census import multiply_adds
from edgebench.search.nursery import Nursery
from edgebench.study.options import Options
from edgebench.study.study_work import open_study
from tests.running import bench
from tests.study.own_study import write_own_study

QUICK = {"rounds": 2, "time_limit": "1ms"}


@pytest.fixture
def study(tmp_path, monkeypatch, deadline_clock):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("edgebench.api.fit.LEAST_BUDGET_S", 1)
    monkeypatch.setattr("edgebench.search.lab.LEAST_SHAPES", 5)
    return write_own_study(tmp_path, "precisions: [fp32]")


def test_an_interrupted_search_goes_on_and_leaves_a_study_that_rebuilds_its_winner(study, monkeypatch):
    glanced, glance = [], Nursery.glance

    def interrupted_once(nursery, trial):
        glanced.append(str(trial.recipe))
        if len(glanced) == 2:
            raise KeyboardInterrupt
        return glance(nursery, trial)

    monkeypatch.setattr(Nursery, "glance", interrupted_once)
    arguments = {"max_drop": 20, "budget": "5s", "student": "nets.py:tiny", **QUICK}
    with pytest.raises(KeyboardInterrupt):
        edgebench.fit(study, **arguments)
    result = edgebench.fit(study, **arguments)
    assert glanced.count(glanced[0]) == 1
    winner, baseline = result.winner, next(record for record in result.records if record.is_baseline)
    assert result.to_json()["winner"] == winner.name != "baseline"
    assert winner.macs < baseline.macs
    assert winner.val_change > -0.2 and winner.samples == 300
    monkeypatch.setenv("EDGEBENCH_HOME", str(study.parent / "elsewhere"))
    rebuilt = compress(result.run_dir / "winner" / "study.yaml").weights[winner.variant]
    ours, theirs = (edgebench.restore_model(folder) for folder in (result.run_dir / "winner" / "pytorch", rebuilt))
    assert multiply_adds(ours) == multiply_adds(theirs)
    assert [one.epoch for one in theirs.log.epochs] == pytest.approx([one.epoch for one in ours.log.epochs], abs=0.2)


def test_limits_that_nothing_meets_give_no_winner_but_the_nearest(study, monkeypatch):
    result = edgebench.fit(study, max_latency="0.01us", budget="1s", **QUICK)
    assert not result.ok
    assert result.to_json()["winner"] is None
    assert result.answers[0].decision.nearest.record.name == "fit-1"
    monkeypatch.setattr("edgebench.api.fit.fit", lambda *_, **__: result)
    assert CliRunner().invoke(app, ["fit"]).exit_code == 1


def test_under_a_ceiling_a_model_is_cut_trained_and_quantized(study):
    study.write_text(study.read_text().replace("[fp32]", "[int8]").replace('build"', 'build", args: {width: 96}'))
    limit_ms = min(record.median_ms for record in edgebench.run(study, **QUICK).records)
    records = edgebench.fit(study, max_latency=f"{limit_ms / 2}ms", budget="1s", **QUICK).records
    cut = next(record for record in records if record.variant == "fit-1")
    assert cut.macs < records[0].macs / 2
    assert {record.name for record in records} <= {"baseline", "baseline-int8", cut.name}


@pytest.fixture
def run_out_in(monkeypatch, deadline_clock):
    """Makes the time run out as the named function is called."""

    def arrange(name):
        real = pkgutil.resolve_name(name)
        monkeypatch.setattr(name, lambda *given, **more: deadline_clock.run_out() or real(*given, **more))

    return arrange


@pytest.mark.parametrize(
    ("function", "names", "missing"),
    [
        ("search.lab.Lab.learn", {"baseline"}, "any cut model was ready"),
        ("search.nursery.Nursery.glance", {"baseline"}, "any cut model was ready"),
        ("search.strategy.Strategy._show_best", {"baseline", "fit-1"}, "the last candidate was ready"),
    ],
)
def test_a_search_that_runs_out_of_time_measures_what_it_has(study, run_out_in, function, names, missing, monkeypatch):
    monkeypatch.setattr("edgebench.search.journal.Journal.left_s", 30)
    monkeypatch.setattr("edgebench.search.nursery._whole", lambda _: 0.2)
    run_out_in(f"edgebench.{function}")
    result = edgebench.fit(study, max_drop=100, **QUICK)
    assert {record.name for record in result.records if record.status == "ok"} == names
    assert f"The budget ran out before {missing}." in " ".join(result.answers[0].remarks)


def test_int8_that_there_is_no_time_to_mend_is_measured_but_not_kept_for_later_runs(study, run_out_in, monkeypatch):
    study.write_text(study.read_text().replace("[fp32]", "[int8]") + "\nseed: 7")
    monkeypatch.setattr("edgebench.quantize.judging.Loss.worth_mending", True)
    with monkeypatch.context() as patch:
        run_out_in("edgebench.quantize.quantizing.mend")
        patch.setattr("edgebench.search.selection.choose", lambda records, _: records[-1])
        hurried = edgebench.fit(study, **QUICK)
    for result, unmended in ((hurried, True), (edgebench.run(study, **QUICK), False)):
        (record,) = (record for record in result.records if record.name == "baseline-int8")
        assert ("There was no time to mend it." in record.notes) == unmended


def test_a_baseline_that_trains_past_the_budget_is_stopped(study, run_out_in, fresh_home):
    run_out_in("edgebench.compress.training.optimizing.Updater.update")
    with pytest.raises(edgebench.BenchError, match="ran out before the baseline was trained"):
        edgebench.fit(study, **QUICK)
    assert list(cache_folder("stages").glob("*.checkpoints/*.pt"))


def test_a_metric_that_is_better_when_lower_is_refused(study):
    source = "def wrong(outputs, labels):\n    return float((outputs[0].argmax(1) != labels).mean())\n"
    (study.parent / "own.py").write_text(source + "wrong.lower_is_better = True\n")
    with pytest.raises(edgebench.InputError, match="better when higher"):
        edgebench.fit(study, metric="own.py:wrong", **QUICK)
    assert not any(cache_folder("searches").iterdir())


def test_a_search_in_which_nothing_can_be_built_fails_with_the_cause(study, monkeypatch):
    def refuse(*_):
        raise edgebench.BenchError("The disk is full.")

    monkeypatch.setattr("edgebench.compress.steps.apply_step", refuse)
    with pytest.raises(edgebench.BenchError, match=r"No candidate could be built.*disk is full"):
        edgebench.fit(study, budget="1s", **QUICK)
    assert not any(cache_folder("searches").iterdir())


def test_images_are_mirrored_only_where_that_keeps_their_class(study):
    def mirrors(source):
        nursery = Nursery(open_study(source, Options(), (), {}, None).stages)
        (training,) = nursery.student("a", "nets.py:tiny", 0, 1).recipe[-1].values()
        return training.get("augment", {}).get("flip", False)

    digits = {"train": "digits", "preprocess": "unit"}
    model = {"source": "edgebench.compress.small_nets:digits_resnet", "train": {"epochs": 3}}
    assert mirrors(study) and not mirrors({"model": model, "data": digits})


def test_a_baseline_within_the_ceiling_ends_the_search(study):
    result = edgebench.fit(study, max_latency="1s", **QUICK)
    assert [record.name for record in result.records] == [result.winner.name] == ["baseline"]


def test_less_memory_than_the_runtime_takes_ends_the_search(study):
    result = edgebench.fit(study, max_memory="5MiB", **QUICK)
    assert [record.name for record in result.records] == ["baseline"]
    assert result.winner is None


def test_a_budget_without_its_unit_is_refused(tmp_path):
    assert "duration with its unit" in bench("fit", "--budget", "30", cwd=tmp_path, status=2).stderr
