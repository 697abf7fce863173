"""From what the user named to a study and its data, with the options laid over the study's own settings."""

import sys
from pathlib import Path
from typing import Any

from edgebench.basics import progress
from edgebench.basics.errors import InputError
from edgebench.basics.settings import check_settings
from edgebench.data.splits import DataSpec, Splits
from edgebench.study.options import Options
from edgebench.study.spec import BUILT_IN, Study, read_study

DEFAULT_STUDY = Path("bench.yaml")
STUDY_SUFFIXES = (".yaml", ".yml")
LIVE_SOURCE = "live:module"


def is_study(source: object) -> bool:
    """Whether this is something to build from, and not a ready-made file."""
    if not isinstance(source, str | Path):
        return True
    text = str(source)
    is_name = ":" in text and not text.lower().endswith((".onnx", ".tflite")) and not Path(text).exists()
    return is_name or text.lower().endswith(STUDY_SUFFIXES)


def is_module(source: object) -> bool:
    return "torch" in sys.modules and isinstance(source, sys.modules["torch"].nn.Module)


def find_study(source: object | None, sections: dict[str, Any]) -> Study:
    """`source` is a study's file or content, a model's name, or a live module; `sections` replace the study's."""
    if source is None and not DEFAULT_STUDY.exists():
        progress.note(f"There is no {DEFAULT_STUDY} here, so this is the built-in study. `bench init` writes your own.")
        source = BUILT_IN
    source = DEFAULT_STUDY if source is None else source
    if isinstance(source, str | Path) and str(source).lower().endswith(STUDY_SUFFIXES):
        return read_study(Path(source).expanduser(), sections)
    if isinstance(source, dict):
        content = source
    elif isinstance(source, str | Path):
        content = {"name": str(source).rpartition(":")[2], "model": {"source": str(source)}}
    elif is_module(source):
        content = {"name": type(source).__name__, "model": {"source": LIVE_SOURCE}}
    elif isinstance(source, type):
        raise InputError(f"{source.__name__} is a class. Pass an instance, such as {source.__name__}().")
    else:
        raise InputError(f"A {type(source).__name__} is not a study, a model's name or file, or an nn.Module.")
    return check_settings(content | sections, Study, where="The study")


def with_options(study: Study, options: Options) -> Study:
    if len(options.preprocess) > 1:
        raise InputError("A study has one model, so give --preprocess once.")
    data = data_spec(study.data, options, preprocess=next(iter(options.preprocess), None))
    return study.model_copy(update={"data": data, "seed": study.seed if options.seed is None else options.seed})


def data_spec(spec: DataSpec, options: Options, preprocess: str | None = None) -> DataSpec:
    given = {"labels": options.labels, "task": options.task, "metric": options.metric, "preprocess": preprocess}
    given |= {split: str(source) for split, source in _by_split(options).items() if isinstance(source, str | Path)}
    given = {key: value for key, value in given.items() if value is not None}
    checked = check_settings(given, DataSpec, where="Option")
    return spec.model_copy(update={key: getattr(checked, key) for key in given})


def open_splits(spec: DataSpec, options: Options, *, seed: int, classes: tuple[str, ...] | None) -> Splits:
    live = {split: source for split, source in _by_split(options).items() if not isinstance(source, str | Path)}
    return Splits.of_objects(spec=spec, **live, seed=seed, samples=options.samples, classes=classes)


def _by_split(options: Options) -> dict[str, Any]:
    given = {"test": options.data, "train": options.train_data, "val": options.val_data}
    return {split: source for split, source in given.items() if source is not None}
