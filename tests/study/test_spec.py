import pytest

from edgebench.api.run import run
from edgebench.basics.errors import InputError
from edgebench.study.options import check_options, command_line
from edgebench.study.spec import read_study

MODEL = "model: {source: 'timm:resnet18'}\n"
PRUNE = "steps: [{prune: {ratio: 0.5}}]"


def read(tmp_path, text):
    (tmp_path / "study.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_study(tmp_path / "study.yaml")


def test_a_variant_goes_on_from_another(tmp_path):
    study = read(tmp_path, MODEL + f"variants: {{b: {{from: a, steps: [{{distill: {{epochs: 1}}}}]}}, a: {{{PRUNE}}}}}")
    assert [step.kind for step in study.steps("b")] == ["prune", "distill"]
    assert study.steps("baseline") == ()


def test_paths_are_relative_to_the_file(tmp_path):
    study = read(tmp_path, "model: {source: 'nets.py:build', weights: w/best.pt}\ndata: {test: data/test}")
    assert study.model.source == f"{tmp_path}/nets.py:build"
    assert study.model.weights == tmp_path / "w" / "best.pt"
    assert study.data.test == str(tmp_path / "data" / "test")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_study_saved_on_windows_reads_the_same(tmp_path, encoding):
    text = MODEL + f"variants:\n  café:\n    {PRUNE}\n"
    assert read(tmp_path, text.replace("\n", "\r\n").encode(encoding)) == read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("varients: {}", "unknown key 'varients'. Did you mean 'variants'"),
        ("variants: {a: {steps: [{prune: {ration: 0.5}}]}}", "a.steps.0.prune: unknown key 'ration'. Did you mean"),
        ("variants: {a: {steps: [{prune: {ratio: 50}}]}}", "write 0.5 or 50%"),
        (f"variants:\n  a: {{{PRUNE}}}\n  a: {{{PRUNE}}}", "line 4: 'a' is given twice"),
        (f"variants: {{a: {{from: b, {PRUNE}}}, b: {{from: a, {PRUNE}}}}}", "goes round in a circle"),
        (f"variants: {{a: {{from: baselin, {PRUNE}}}}}", "no variant 'baselin'. Did you mean 'baseline'"),
        (f"variants: {{a: {{{PRUNE}}}, a-int8: {{{PRUNE}}}}}", "'a-int8' is taken"),
        (f"variants: {{a: {{steps: [{{qat: {{epochs: 1}}}}]}}, b: {{from: a, {PRUNE}}}}}", "qat can only be the last"),
        ("variants:\n\ta: 1", "Indent with spaces"),
        ("precisions: [int4]", "'fp32', 'fp16', 'int8' or 'int8-dynamic'"),
        ("#" * 2**20, "limit of 1 MiB"),
        ("a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "YAML aliases"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_with_its_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, MODEL + text)


def test_options_give_the_command_that_repeats_them():
    given = {"device": ["my pi"], "threads": "1, 2", "shape": "x=1×3×8×8", "sustain": "5m", "data": "a b/"}
    options = check_options(given)
    assert command_line("run", ["m.onnx"], options) == (
        "bench run m.onnx --device 'my pi' --threads 1,2 --shape x=1x3x8x8 --sustain 300s --data 'a b/'"
    )
    assert check_options(options.as_given()) == options


@pytest.mark.parametrize(
    ("given", "words"),
    [({"format": "onnx"}, "Did you mean 'formats'"), ({"preprocess": {"size": 8}}, "preprocess: give a preset's name")],
)
def test_a_wrong_argument_of_a_call_is_named_with_its_fix(given, words):
    with pytest.raises(InputError, match=words):
        run(**given)
