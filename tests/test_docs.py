"""Runs the manual's commands, studies and Python, on small stand-ins for the files that they name."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import onnx
import pytest
import typer
import yaml
from PIL import Image

import edgebench
from edgebench.api.compress import compress
from edgebench.cli.main import app, main
from edgebench.study.spec import read_study
from tests.study.own_study import tinted, write_own_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "results" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHORTER = {"--budget": "1s", "--sustain": "1s", "--time-limit": "1s", "--rounds": "2"}


def blocks(*languages):
    found = (
        (page, block) for page in PAGES for block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M)
    )
    return [pytest.param(text, id=page.stem) for page, (language, text) in found if language in languages]


def commands(*languages):
    lines = (line for block in blocks(*languages) for line in block.values[0].replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in dict.fromkeys(lines) if line.startswith("bench ")]


def is_runnable(words):
    """The others reach a real board or train for long. tests/boards and benchmarks/ run their likes."""
    return words[0] != "device" and not any(word.startswith("examples/") for word in words)


STUDIES = [block for block in blocks("yaml") if re.search(r"^model:", block.values[0], re.M)]


def test_every_link_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                    page.name
                )


@pytest.mark.parametrize("words", commands("sh", "bash"), ids=" ".join)
def test_a_command_parses(words):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    assert command.make_context("bench", words).args == []


def test_every_command_has_an_example_in_its_help():
    waiting = [typer.main.get_command(app)]
    for command in waiting:
        waiting += getattr(command, "commands", {}).values()
        assert hasattr(command, "commands") or re.search(r"Example:\s+bench ", command.help), command.name
    assert len(waiting) > 10


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/**/*.yaml")), ids=lambda path: path.stem)
def test_an_example_is_a_valid_study(path):
    assert read_study(path).data.test


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    import torch
    import torchvision

    folder = tmp_path_factory.mktemp("manual")
    study = write_own_study(
        folder,
        "variants: {half: {steps: [{prune: {ratio: 0.5}}]}, pruned: {from: half, steps: [{distill: {epochs: 1}}]}}",
    )
    study.write_text(study.read_text().replace("formats: [onnx]", ""))
    compress(study, output=folder / "files", only="half")
    shutil.copy(folder / "files/onnx-cpu/baseline-int8.onnx", folder / "int8.onnx")
    for name in ("a", "b", "old", "new", "model", "fp32"):
        shutil.copy(
            folder / "files/onnx-cpu" / ("half.onnx" if name == "new" else "baseline.onnx"), folder / f"{name}.onnx"
        )
        shutil.copy(folder / "files/tflite-cpu/baseline.tflite", folder / f"{name}.tflite")
    for seed, name in enumerate(("val", "any-photos", "photos/train", "photos/test", "data/train", "data/test")):
        for index, (image, label) in enumerate(zip(*tinted(30, seed + 10), strict=True)):
            (folder / name / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / name / str(label) / f"{index}.png")
    rows = (f"{image.relative_to(folder)},{image.parent.name}" for image in folder.glob("val/*/*.png"))
    (folder / "xrays.csv").write_text("\n".join(["file,label", *rows]))
    (folder / "classes.txt").write_text("0\n1\n2")
    tokens = "text (int64[batch, tokens] input_ids) => (float[batch, tokens] y) { y = Cast <to = 1> (input_ids) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {tokens}'), folder / "text.onnx")
    torch.save(torchvision.models.resnet18(num_classes=3).state_dict(), folder / "best.pt")
    edgebench.run(study, results=folder / "first", rounds=2)
    return folder


@pytest.fixture
def sandbox(files, monkeypatch, deadline_clock):
    monkeypatch.chdir(files)
    monkeypatch.setattr("edgebench.api.fit.LEAST_BUDGET_S", 1)
    monkeypatch.setattr("edgebench.search.lab.LEAST_SHAPES", 5)
    for made in ("results", "ship", "built"):
        shutil.rmtree(made, ignore_errors=True)
    shutil.copytree("first", "results")
    shutil.copy("study.yaml", "bench.yaml")
    return files


@pytest.mark.system
@pytest.mark.parametrize("words", list(filter(is_runnable, commands("sh"))), ids=" ".join)
def test_a_command_runs(words, sandbox, monkeypatch):
    changes = SHORTER | {"--device": "local"}
    words = [changes.get(before, word) for before, word in zip(["", *words], words, strict=False)]
    if words[0] == "init":
        (sandbox / "bench.yaml").unlink()
    monkeypatch.setattr(sys, "argv", ["bench", *words, "--debug"])
    with pytest.raises(SystemExit) as ended:
        main()
    # A gate may well fail, or be unable to tell, on these stand-ins.
    assert ended.value.code in ((0, 1, 3) if words[0] == "compare" else (0,))


@pytest.mark.system
@pytest.mark.parametrize("text", STUDIES)
def test_a_study_runs(text, sandbox):
    text = re.sub(r"timm:[\w.]+", "timm:resnet18.a1_in1k", text)
    study = yaml.safe_load(re.sub(r"(epochs: \d+|time: \d+m)", "epochs: 1", text))
    if not study["model"]["source"].endswith((".onnx", ".tflite")):
        study |= {"precisions": ["fp32"], "formats": ["onnx"]}
        study["data"]["preprocess"] = {"size": 32}
    result = edgebench.run(study, rounds=2, time_limit="1ms")
    assert [record.error for record in result.records if record.status == "failed"] == []
    assert {record.variant for record in result.records if record.samples} == {"baseline", *study.get("variants", ())}


@pytest.mark.system
@pytest.mark.parametrize("text", blocks("python"))
def test_python_runs(text, sandbox):
    import torch

    images, labels = map(torch.as_tensor, tinted(90, seed=3))
    sets = (
        torch.utils.data.TensorDataset(images[part].permute(0, 3, 1, 2) / 255, labels[part])
        for part in (slice(60), slice(60, None))
    )
    names = dict(zip(("train_set", "test_set"), sets, strict=True))
    names["network"] = edgebench.restore_model("files/pytorch/baseline").module
    exec(text, names)
    assert "result" not in names or names["result"].ok
