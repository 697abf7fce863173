"""Writes a first study for a user's model and data."""

import json
import os
from pathlib import Path

from edgebench.basics.errors import InputError
from edgebench.basics.settings import check_settings
from edgebench.compress.recipes import spec_inputs
from edgebench.data.preprocess import PRESETS
from edgebench.data.splits import Splits
from edgebench.study.spec import Study

_DEMO_MODEL = "edgebench.compress.small_nets:digits_resnet"
_DEMO_DATA = "digits"

_VARIANTS = """\
variants:  # The model as it is gets measured too, as `baseline`.
  pruned:
    steps:
      - prune: {ratio: 0.5}  # the share of channels to remove
      - train: {epochs: 5}  # or {time: 10m}; `distill` in its place learns from the baseline, and needs no labels
  # smaller:
  #   from: pruned  # go on from that variant's last step
  #   steps:
  #     - prune: {ratio: 0.25}
  #     - train: {epochs: 5}
"""


def write_study(
    path: Path,
    *,
    model: str | None,
    weights: Path | None,
    data: str | None,
    preprocess: str | None,
    labels: Path | None,
) -> None:
    if path.exists():
        raise InputError(f"{path} exists, and is left as it is. Name another file with --output.")
    if not model and (weights or data):
        raise InputError("Name the architecture too, as in --model torchvision:resnet18 or --model timm:resnet18.")
    if not model:
        model, data, preprocess = _DEMO_MODEL, _DEMO_DATA, preprocess or "unit"
    content = {
        "model": {"source": model, "weights": weights},
        "data": {"train": data, "test": data, "labels": labels, "preprocess": preprocess},
    }
    study = check_settings(content, Study, where="Option")
    for file in spec_inputs(study.model):
        if not file.is_file():
            raise InputError(f"There is no file {file}. Check the path.")
    splits = Splits(study.data)
    splits.check()
    preset = preprocess if preprocess is None or preprocess.lower() in PRESETS else _beside(path, preprocess)
    sections = [
        "# A study for `bench run`. Paths are relative to this file.\n",
        _model_section(path, study, splits),
        _data_section(path, study, preset),
        _VARIANTS if data and not study.model.is_file else "",
        "# precisions: [fp32, int8]  # also fp16 and int8-dynamic; int8 is calibrated on `train`\n"
        + ("" if study.model.is_file else "# formats: [onnx, tflite]\n"),
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(filter(None, sections)), "utf-8")


def _model_section(path: Path, study: Study, splits: Splits) -> str:
    spec = study.model
    lines = [
        "model:",
        _line("source", _beside(path, spec.source), "timm:NAME, torchvision:NAME, nets.py:build or a file"),
    ]
    if not spec.is_file:
        lines.append(
            _line("weights", spec.weights and _beside(path, spec.weights), "safetensors or a checkpoint", "best.pt")
        )
        if splits.has_train:
            lines.append(_line("classes", splits.class_count(), "the number of outputs", 10))
        # Without the user's weights, the model has not seen their classes.
        off = "" if splits.has_train and not spec.weights else "# "
        lines.append(
            f"  {off}train: {{epochs: {12 if spec.source == _DEMO_MODEL else 5}}}  # train or fine-tune it first"
        )
    return "\n".join(lines) + "\n"


def _data_section(path: Path, study: Study, preprocess: str | None) -> str:
    spec = study.data
    source = spec.train and _beside(path, spec.train)
    lines = [
        "data:" if source or preprocess or spec.labels else "# data:",
        _line("train", source, "class folders, a CSV list, .npz, a named set or data.py:make", "data/train"),
        _line("test", source, "the same source gives its own test split, or else a held-out fifth", "data/test"),
        _line("val", None, "to choose on; cut from `train` if there is none", "data/val"),
        _line("labels", spec.labels and _beside(path, spec.labels), "the names of the model's outputs", "labels.txt"),
        _line("preprocess", preprocess, "as in training; only timm and torchvision models bring their own", "imagenet"),
    ]
    return "\n".join(lines) + "\n"


def _line(key: str, value: object, comment: str, example: object = None) -> str:
    # JSON's quoting is YAML's too, and keeps any file name a plain string.
    setting = f"{key}: {json.dumps(value, ensure_ascii=False)}" if value else f"# {key}: {example}"
    return f"  {setting}  # {comment}"


def _beside(study: Path, source: str | Path) -> str:
    """A file's path as the study must give it. Names of models and data sets stay as they are."""
    is_path = os.path.isabs(source) or os.path.isfile(source)
    return os.path.relpath(source, study.resolve().parent) if is_path else str(source)
