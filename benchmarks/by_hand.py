"""What `bench fit` is up against: uniform pruning by hand with torch-pruning, fine-tuning, and static INT8.

    python -m benchmarks.by_hand STUDY --minutes 30 --output FOLDER

The minutes are shared out among the ratios, and are all for training: pruning, converting and measuring are free.
edgebench gives the study's baseline and data, and measures the files side by side on the test set. It also converts to
TFLite, so that only the pruning differs there; ONNX files are made with PyTorch's and onnxruntime's own tools.
"""

import argparse
import copy
import math
import time
from pathlib import Path

import torch
import torch_pruning
from onnxruntime import quantization
from torch import nn
from torch.nn import functional

import edgebench
from edgebench.api.compress import compress
from edgebench.compress.model import Model
from edgebench.compress.samples import Samples
from edgebench.data.dataset import Dataset
from edgebench.study.options import check_options
from edgebench.study.study_work import open_study

BATCH, RATE, CALIBRATION_SAMPLES = 128, 0.004, 256
PREPROCESS = "preprocess.json"


def pruned(model: Model, ratio: float) -> nn.Module:
    module = copy.deepcopy(model.module).requires_grad_(True)
    head = [layer for layer in module.modules() if isinstance(layer, nn.Linear)][-1]
    importance = torch_pruning.importance.GroupMagnitudeImportance()
    torch_pruning.pruner.BasePruner(
        module, model.example(), importance, pruning_ratio=ratio, round_to=16, ignored_layers=[head]
    ).step()
    return module


def shifted_and_mirrored(images: torch.Tensor) -> torch.Tensor:
    side = images.shape[-1]
    reach = side // 16
    top, left = torch.randint(2 * reach + 1, (2,))
    images = functional.pad(images, [reach] * 4, "replicate")[..., top : top + side, left : left + side]
    return torch.where(torch.rand(len(images), 1, 1, 1) < 0.5, images.flip(-1), images)


def fine_tune(module: nn.Module, samples: Samples, seconds: float) -> float:
    """Return the number of epochs that fitted in."""
    module.to(memory_format=torch.channels_last).train()
    optimizer = torch.optim.AdamW(module.parameters(), RATE, weight_decay=0.05, fused=True)
    started, seen = time.monotonic(), 0
    while True:
        for rows in torch.randperm(len(samples)).split(BATCH)[:-1]:
            if (progress := (time.monotonic() - started) / seconds) >= 1:
                module.to(memory_format=torch.contiguous_format).eval()
                return seen / len(samples)
            optimizer.param_groups[0]["lr"] = RATE * (1 + math.cos(math.pi * progress)) / 2
            images = shifted_and_mirrored(samples.inputs(rows.numpy())).contiguous(memory_format=torch.channels_last)
            with torch.autocast("cpu", torch.bfloat16):
                loss = functional.cross_entropy(module(images), torch.from_numpy(samples.labels[rows.numpy()]))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            seen += BATCH


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, samples: Samples) -> None:
        self._images = iter(samples.inputs(samples.draw(CALIBRATION_SAMPLES, seed=0)).split(1))

    def get_next(self) -> dict[str, object] | None:
        return None if (image := next(self._images, None)) is None else {"input": image.numpy()}


def onnx_files(model: Model, train: Dataset, stem: Path) -> tuple[Path, Path]:
    full, small = Path(f"{stem}.onnx"), Path(f"{stem}-int8.onnx")
    torch.onnx.export(
        model.module, (model.example(1),), full, input_names=["input"], external_data=False, verbose=False
    )
    quantization.quantize_static(
        full,
        small,
        Calibration(Samples(model, [train])),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    return full, small


def tflite_files(model: Model, train: Dataset, stem: Path) -> tuple[Path, Path]:
    rows = Samples(model, [train]).draw(2000, seed=0)
    data = train.first_input[rows], train.labels[rows]
    preprocess = str(stem.with_name(PREPROCESS))
    built = compress(model.module, output=stem, backend="tflite-cpu", train_data=data, preprocess=preprocess)
    full, small = (next(file.path for file in built.files if file.precision == each) for each in ("fp32", "int8"))
    return full.rename(f"{stem}.tflite"), small.rename(f"{stem}-int8.tflite")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", help="with one format")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--ratios", type=float, nargs="+", default=[0.25, 0.5, 0.75])
    parser.add_argument("--output", type=Path, required=True, help="a new folder for the files and their run")
    parser.add_argument("--samples", type=int, help="test on this many images")
    options = parser.parse_args()
    options.output.mkdir(parents=True)

    work = open_study(options.study, check_options({}), (), {"variants": {}}, None)
    baseline = work.stages.model(())
    train, test = work.stages.context(()).train_data(baseline, "Training"), work.splits.test(baseline.preprocess)
    (options.output / PREPROCESS).write_text(baseline.preprocess.model_dump_json(exclude_defaults=True))
    convert = {("onnx",): onnx_files, ("tflite",): tflite_files}[work.study.formats]
    files = list(convert(baseline, train, options.output / "baseline"))
    for ratio in options.ratios:
        torch.manual_seed(0)
        module = pruned(baseline, ratio)
        epochs = fine_tune(module, Samples(baseline, [train]), 60 * options.minutes / len(options.ratios))
        print(f"{ratio:.0%} of the channels cut: {epochs:.1f} epochs", flush=True)
        files.append(convert(baseline.copy(module=module), train, options.output / f"cut-{100 * ratio:.0f}")[1])
    result = edgebench.run(
        *files,
        data=(test.first_input, test.labels),
        preprocess=str(options.output / PREPROCESS),
        samples=options.samples,
        results=options.output,
    )
    first = result.records[0]
    for record in result.records:
        change = 100 * (record.accuracy - first.accuracy)
        speed = f"{record.median_ms:.3f} ms, {first.median_ms / record.median_ms:.2f} times the baseline's speed"
        print(f"{record.name}: {speed}; {record.accuracy:.2%} ({change:+.2f} points) on {record.samples:,} images")


if __name__ == "__main__":
    main()
