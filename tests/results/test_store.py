import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from edgebench.api.results import load_results
from edgebench.basics.errors import InputError
from edgebench.results.finding import find_runs
from edgebench.results.store import load_run
from tests.report.made_up import baseline, record, saved_run

VERSION_1 = Path(__file__).parent / "version_1"


def make_newer(run):
    (run.folder / "manifest.json").write_text(json.dumps({"schema_version": 2, "all": "different"}))


def test_a_run_of_version_1_always_opens(tmp_path):
    """The folder is part of a real run. Never edit it: if this fails, the reader has to learn the old format."""
    result = load_results(VERSION_1)
    assert result.problems == []
    assert [one.name for one in result.records] == ["baseline", "pruned", "distilled-int8"]
    chosen = result.winner
    assert (chosen.name, chosen.samples, round(chosen.accuracy, 4)) == ("distilled-int8", 360, 0.9944)
    assert round(chosen.speedup, 2) == 7.11
    assert result.runs[0].manifest.builds["pruned"].widths[0].after == 16
    samples = result.samples(chosen)
    assert (samples["predictions"] == samples["labels"]).mean() == chosen.accuracy
    assert "Training curves" in result.save_report(tmp_path).read_text("utf-8")
    assert result.export(output=tmp_path).model.stat().st_size == chosen.size_bytes


def test_a_run_reads_back_whole_after_it_is_moved(tmp_path):
    model = tmp_path / "model.onnx"
    model.write_bytes(b"weights")
    run = saved_run(tmp_path / "results", [])
    saved = baseline(artifact=str(run.keep_model("baseline", model, (), "ab" * 32)))
    run.save_record(saved, {"calls_ns": np.arange(3)})
    moved = load_run(Path(shutil.move(run.folder, tmp_path / "moved")))
    (read,) = moved.records
    assert Path(read.artifact).read_bytes() == b"weights"
    assert read.model_dump(exclude={"artifact"}) == saved.model_dump(exclude={"artifact"})
    assert moved.load_arrays(read)["calls_ns"].tolist() == [0, 1, 2]


def test_runs_of_the_same_second_and_names_that_look_alike_are_kept_apart(tmp_path):
    names = ["a/b", "a b", "A-B", "../a-b"]
    first, second = saved_run(tmp_path, [record(name, 1) for name in names]), saved_run(tmp_path, [])
    assert first.folder != second.folder
    assert sorted(one.name for one in load_run(first.folder).records) == sorted(names)


def test_a_newer_version_is_refused_with_the_fix(tmp_path):
    make_newer(run := saved_run(tmp_path, [baseline()]))
    with pytest.raises(InputError, match=r"format version 2, and this edgebench reads up to 1\. Upgrade edgebench"):
        find_runs([run.folder], tmp_path)


@pytest.mark.parametrize("content", [b"", b'{"schema_version": 1', b"[]", b'{"schema_version": 1}', b"\xff\x00", None])
def test_a_damaged_run_hides_no_other(tmp_path, content):
    good, bad = saved_run(tmp_path, [baseline()]), saved_run(tmp_path, [baseline()], day=1)
    (bad.folder / "manifest.json").unlink()
    if content is not None:
        (bad.folder / "manifest.json").write_bytes(content)
    for names in ([tmp_path], ["latest"], [bad.folder, good.folder]):
        runs, (problem,) = find_runs(names, tmp_path)
        assert [run.folder for run in runs] == [good.folder]
        assert problem.startswith(f"{bad.folder} cannot be opened")


def test_a_damaged_record_hides_no_other(tmp_path):
    run = saved_run(tmp_path, [baseline(), record("tiny", 2)])
    damaged = next(run.folder.glob("records/tiny*"))
    damaged.write_bytes(damaged.read_bytes()[:100])
    (read,), problems = find_runs([tmp_path], tmp_path)
    assert [one.name for one in read.records] == ["baseline"]
    assert problems == [f"{damaged} is damaged, and was left out."]


def test_a_run_is_found_by_folder_name_file_or_as_the_latest(tmp_path):
    old, new = saved_run(tmp_path, []), saved_run(tmp_path, [], day=1)
    renamed = old.folder.rename(tmp_path / "zz-first-try")
    (tmp_path / "notes").mkdir()
    for name in (new.folder, new.folder.name, new.folder / "manifest.json", "latest"):
        assert find_runs([name], tmp_path) == ([new], [])
    assert [run.folder for run in find_runs([tmp_path, "latest"], tmp_path)[0]] == [renamed, new.folder]


def test_a_wrong_name_or_an_empty_folder_says_what_to_do(tmp_path):
    with pytest.raises(InputError, match=r"holds no runs\. Make one with `bench run`"):
        find_runs(["latest"], tmp_path)
    run = saved_run(tmp_path, [])
    with pytest.raises(InputError, match=f"Did you mean '{run.folder.name}'"):
        find_runs([run.folder.name[:-2]], tmp_path)
