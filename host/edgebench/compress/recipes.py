"""What a study may ask of a model: where it comes from, and each step. Checked without importing torch."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from edgebench.basics.errors import suggestion
from edgebench.basics.settings import Seconds, Settings, beside_file, listed
from edgebench.data.preprocess import Size
from edgebench.data.sources import SourceField

MODEL_FILES = (".onnx", ".tflite")
SWEPT_TEMPERATURES = (2.0, 4.0, 6.0, 8.0, 10.0)
PROBE_SAMPLES = 512


def _share(given: Any) -> Any:
    if isinstance(given, str) and (percent := re.fullmatch(r"\s*(\d+\.?\d*)\s*%\s*", given)):
        return float(percent[1]) / 100
    if isinstance(given, int | float) and 1 < given <= 100:
        raise ValueError(f"this is a share between 0 and 1: write {given / 100:g} or {given:g}%")
    return given


def _names_model_file(source: str) -> bool:
    return source.lower().endswith(MODEL_FILES) and not source.startswith(("timm:", "torchvision:"))


def _source(text: str, info: pydantic.ValidationInfo) -> str:
    text = text.strip()
    if _names_model_file(text):
        return str(beside_file(text, info))
    place, _, name = text.rpartition(":")
    if place.endswith(".py") and name.isidentifier():
        return f"{beside_file(place, info)}:{name}"
    if re.fullmatch(r"timm:.+|\w+(\.\w+)*:\w+", text):
        return text
    if text.lower().endswith((".pt", ".pth", ".ckpt", ".bin", ".safetensors")):
        raise ValueError(f"'{text}' holds weights: put it under weights:, and name the architecture under source:")
    raise ValueError(
        f"'{text}' is not a model source. Write timm:NAME, torchvision:NAME, nets.py:function, or a model file"
    )


def _weights(given: Any, info: pydantic.ValidationInfo) -> Any:
    if given is None or given == "random":
        return given
    if not isinstance(given, str | Path):
        raise ValueError("give a file of weights, or the word random")
    return beside_file(given, info)


Share = Annotated[float, BeforeValidator(_share), Field(ge=0, le=1)]
Ratio = Annotated[float, BeforeValidator(_share), Field(gt=0, lt=1)]
Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
Weight = Annotated[float, Field(ge=0)]


class Augment(Settings):
    """Random changes to training images. Whatever is not named is off."""

    crop: float = Field(default=0.0, ge=0, le=0.5)  # the largest shift, as a share of the side
    flip: bool = False
    color: Share = 0.0  # brightness, contrast and saturation
    hsv: float = Field(default=0.0, ge=0, le=0.5)  # the largest turn of hue, and twice that in saturation and value
    rotation: float = Field(default=0.0, ge=0, le=180)  # degrees
    perspective: Share = 0.0
    cutmix: Share = 0.0  # the chance that a sample gets a patch of another
    cutmix_rare: bool = False  # take the patches only from rare classes

    @pydantic.model_validator(mode="before")
    @classmethod
    def _none(cls, given: Any) -> Any:
        return {} if given is False or given == "none" else given

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.cutmix_rare and not self.cutmix:
            raise ValueError("cutmix_rare needs a chance to apply: add cutmix: 0.5")
        return self


class TrainRecipe(Settings):
    epochs: float | None = Field(default=None, gt=0, le=100_000)
    time: Seconds | None = None  # with epochs too, whichever ends first
    learning_rate: float | None = Field(default=None, gt=0)
    batch_size: int | None = Field(default=None, ge=2)
    optimizer: Literal["adamw", "adam", "sgd"] = "adamw"
    weight_decay: Weight | None = None
    schedule: Literal["cosine", "constant"] = "cosine"
    augment: Augment | None = None  # None: small shifts
    clip: float | None = Field(default=None, gt=0)
    patience: int | None = Field(default=None, ge=1)
    head_only: bool = False
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    bf16: bool | None = None  # None: where the processor has it and the network is large enough to gain

    @pydantic.model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if self.epochs is None and self.time is None:
            raise ValueError("say how long to train, as in 'epochs: 5' or 'time: 10m'")
        return self


class ModelSpec(Settings):
    source: Annotated[str, AfterValidator(_source)]
    weights: Annotated[Literal["random"] | Path | None, BeforeValidator(_weights)] = None
    classes: Annotated[int, Field(ge=1, le=1_000_000)] | tuple[str, ...] | None = None  # how many, or their names
    args: dict[str, Any] = {}
    train: TrainRecipe | None = None

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _from_source(cls, given: Any, handler: pydantic.ModelWrapValidatorHandler[Self]) -> Self:
        spec = handler({"source": given} if isinstance(given, str) else given)
        if spec.is_file and (spec.weights or spec.args or spec.train):
            raise ValueError("weights, args and train need a PyTorch source, not an .onnx or .tflite file")
        return spec

    @property
    def is_file(self) -> bool:
        return _names_model_file(self.source)

    @property
    def class_names(self) -> tuple[str, ...] | None:
        return self.classes if isinstance(self.classes, tuple) else None

    @property
    def class_count(self) -> int | None:
        return len(self.classes) if isinstance(self.classes, tuple) else self.classes

    @property
    def code_file(self) -> Path | None:
        place = self.source.rpartition(":")[0]
        return Path(place) if place.endswith(".py") else None


def _network(spec: ModelSpec) -> ModelSpec:
    if spec.is_file:
        raise ValueError("this must be a PyTorch source, not an .onnx or .tflite file")
    return spec


def _teacher(given: Any) -> Any:
    if isinstance(given, str) and ":" not in given and not given.lower().endswith(MODEL_FILES):
        if given not in ("baseline", "previous"):
            raise ValueError(f"'{given}' is not a teacher. Write baseline, previous, or a model's source")
    elif not isinstance(given, dict | str | ModelSpec):
        raise ValueError("a teacher is baseline, previous, or a model's source")
    return given


Network = Annotated[ModelSpec, AfterValidator(_network)]
Teacher = Annotated[
    Annotated[Literal["baseline", "previous"], pydantic.Tag("name")] | Annotated[Network, pydantic.Tag("model")],
    pydantic.Discriminator(lambda given: "name" if given in ("baseline", "previous") else "model"),
    BeforeValidator(_teacher),
]


class TrainStep(TrainRecipe):
    student: Network | None = None  # train this network instead: the control for distilling into it


class Schedule(Settings):
    """A value that moves evenly from `start` to `end` over the training. A plain number stays as it is."""

    start: float
    end: float

    @pydantic.model_validator(mode="before")
    @classmethod
    def _constant(cls, given: Any) -> Any:
        return {"start": given, "end": given} if isinstance(given, int | float | str) else given

    def at(self, progress: float) -> float:
        return self.start + (self.end - self.start) * progress


class Selection(Settings):
    by: Literal["confidence", "coverage", "balance", "hard"]
    keep: Annotated[Share, Field(gt=0)] = 0.5


def _sweep(given: Any) -> Any:
    return SWEPT_TEMPERATURES if given is True else () if given is False else given


class DistillRecipe(TrainStep):
    teachers: Annotated[tuple[Teacher, ...], BeforeValidator(listed)] = ("baseline",)
    temperature: Schedule = Schedule.model_construct(start=4.0, end=4.0)
    soft_weight: Schedule = Schedule.model_construct(start=0.7, end=0.7)
    temperature_sweep: Annotated[tuple[Annotated[float, Field(gt=0)], ...], BeforeValidator(_sweep)] = ()
    loss: Literal["kl", "dkd"] = "kl"
    standardize: bool = False
    features: Weight = 0.0
    attention: Weight = 0.0
    auxiliary_heads: Weight = 0.0
    data: SourceField | None = None  # general data to use in place of `train`; its labels are ignored
    unlabelled: SourceField | None = None  # more samples, beside `train`
    select: Selection | None = None
    curriculum: bool = False
    teacher_outputs: Literal["auto", "live", "cached"] = "auto"

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if min(self.temperature.start, self.temperature.end) <= 0:
            raise ValueError("temperature must be above 0")
        if not all(0 <= share <= 1 for share in (self.soft_weight.start, self.soft_weight.end)):
            raise ValueError("soft_weight is the teacher's share of the loss, between 0 and 1")
        if (self.features or self.attention) and self.teacher_outputs == "cached":
            raise ValueError("features and attention need the teacher at every step: drop teacher_outputs: cached")
        if self.augment and self.augment.cutmix and self.teacher_outputs == "cached":
            raise ValueError("cutmix needs the teacher at every step: drop teacher_outputs: cached")
        needs_teacher = ("features", "attention", "data", "unlabelled", "select", "curriculum")
        if not self.teachers and (key := next((key for key in needs_teacher if getattr(self, key)), None)):
            raise ValueError(f"{key} needs a teacher")
        if not self.teachers and not self.auxiliary_heads:
            raise ValueError("with no teachers, set auxiliary_heads: 1 for self-distillation")
        return self


class QatRecipe(DistillRecipe):
    @pydantic.model_validator(mode="after")
    def _same_network(self) -> Self:
        if self.student or self.head_only or self.temperature_sweep:
            raise ValueError("student, head_only and temperature_sweep belong in a step before qat")
        return self


class SparsityTraining(TrainRecipe):
    strength: float = Field(default=1e-3, gt=0)  # of the L1 penalty on BatchNorm gammas


class PruneRecipe(Settings):
    ratio: Ratio | None = None  # the share of channels to remove
    by: Literal["auto", "bn-gamma", "magnitude", "gradient", "taylor", "reconstruction"] = "auto"
    allocation: Literal["uniform", "global", "sensitivity"] = "uniform"
    widths: dict[str, Annotated[int, Field(ge=1)]] = {}  # exact, by layer; `ratio` applies to the others
    blocks: Annotated[int, Field(ge=0)] | Names = 0  # residual blocks to remove: how many, or which
    keep: Names = ()  # layers to leave whole; * matches anything
    residual: bool = True  # whether `ratio` cuts residual streams too
    round_to: int | None = Field(default=None, ge=1)  # None: 16 for wide layers, 8 for narrow ones
    refit: bool = True
    samples: int = Field(default=PROBE_SAMPLES, ge=8, le=100_000)  # for scores, refitting and BatchNorm statistics
    sparsity: SparsityTraining | None = None
    iterations: int = Field(default=1, ge=1, le=100)
    recovery: DistillRecipe | None = None  # between iterations; None: one epoch of fine-tuning

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.ratio or self.widths or self.blocks):
            raise ValueError("say what to remove, as in 'ratio: 0.5'; or give widths or blocks")
        if self.recovery and self.iterations == 1:
            raise ValueError("recovery runs between iterations: set iterations, or add a distill step after this one")
        if self.recovery and self.recovery.student:
            raise ValueError("recovery cannot change to another student")
        return self


class SparsifyRecipe(Settings):
    ratio: Ratio  # the share of weights to set to zero
    allocation: Literal["uniform", "global"] = "global"


class ResizeRecipe(Settings):
    size: Size


Recipe = PruneRecipe | SparsifyRecipe | ResizeRecipe | TrainStep | DistillRecipe | QatRecipe


class Step(Settings):
    """A mapping with one key."""

    prune: PruneRecipe | None = None
    sparsify: SparsifyRecipe | None = None
    resize: ResizeRecipe | None = None
    train: TrainStep | None = None
    distill: DistillRecipe | None = None
    qat: QatRecipe | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _bare_name(cls, given: Any) -> Any:
        if isinstance(given, str) and given not in cls.model_fields:
            raise ValueError(f"unknown step '{given}'. {suggestion(given, cls.model_fields)}")
        if isinstance(given, str):
            return {given: {}}
        return (
            {key: value or {} for key, value in given.items()} if isinstance(given, dict) and len(given) == 1 else given
        )

    @pydantic.model_validator(mode="after")
    def _one_key(self) -> Self:
        if sum(recipe is not None for _, recipe in self) != 1:
            raise ValueError("give each step a list item of its own, as in '- prune: {ratio: 0.5}'")
        return self

    @property
    def kind(self) -> str:
        return next(name for name, recipe in self if recipe is not None)

    @property
    def recipe(self) -> Recipe:
        recipe: Recipe = getattr(self, self.kind)
        return recipe


def spec_inputs(part: ModelSpec | Step) -> list[Path]:
    """The files of models, code and weights whose content belongs in a cache key."""
    found: list[Path] = []
    for spec in _within(part):
        if isinstance(spec, ModelSpec):
            named = (Path(spec.source) if spec.is_file else spec.code_file, spec.weights)
            found += [path for path in named if isinstance(path, Path)]
    return found


def step_models(step: Step) -> list[ModelSpec]:
    """The students and teachers that a step loads."""
    return [part for part in _within(step) if isinstance(part, ModelSpec)]


def step_data(step: Step) -> list[str]:
    """The data sources that a step reads beside the study's own; they too belong in a cache key."""
    recipes = [part for part in _within(step) if isinstance(part, DistillRecipe)]
    return [source for recipe in recipes for source in (recipe.data, recipe.unlabelled) if source]


def _within(value: object) -> Iterator[Settings]:
    if isinstance(value, Settings):
        yield value
        value = tuple(field for _, field in value)
    if isinstance(value, tuple):
        for item in value:
            yield from _within(item)
