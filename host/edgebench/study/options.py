"""What to measure on, with which data and for how long: the options of every measuring command."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypedDict

import pydantic
from pydantic import BeforeValidator, Field

from edgebench.artifacts.target import BACKEND_FORMATS
from edgebench.basics.errors import InputError, suggestion
from edgebench.basics.settings import Seconds, Settings, check_settings, listed


class GivenOptions(TypedDict, total=False):
    """The options as a caller gives them. Each is named after its command-line option; None is the default."""

    device: str | Sequence[str] | None
    backend: str | Sequence[str] | None
    threads: int | str | Sequence[int] | None
    data: Any  # the test split
    train_data: Any
    val_data: Any
    preprocess: str | Sequence[str] | None
    labels: str | Path | None
    samples: int | None
    shape: str | Sequence[str] | Mapping[str, Sequence[int]] | None
    task: str | None
    metric: str | None
    seed: int | None
    time_limit: str | float | None
    rounds: int | None
    fps: float | None
    sustain: str | float | None


def _distinct(given: Any) -> Any:
    return list(dict.fromkeys(map(str, listed(given))))


def _specs(given: Any) -> Any:
    if not all(isinstance(spec, str | Path) for spec in listed(given)):
        raise ValueError("give a preset's name, such as imagenet, or the path of a YAML file")
    return _distinct(given)


def _comma_separated(given: Any) -> Any:
    parts = (part for entry in _distinct(given) for part in str(entry).replace(",", " ").split())
    return _distinct(list(parts))


def _shapes(given: Any) -> Any:
    if isinstance(given, Mapping):
        return given
    shapes = {}
    for text in _distinct(given):
        name, _, sizes = text.rpartition("=")
        if not name or not re.fullmatch(r"\d+([x×,]\d+)*", sizes.lower()):
            raise ValueError(f"'{text}' is not an input's name and shape, such as input=1x3x224x224")
        shapes[name] = re.findall(r"\d+", sizes)
    return shapes


class Options(Settings):
    device: Annotated[tuple[str, ...], BeforeValidator(_distinct), Field(min_length=1)] = ("local",)
    backend: Annotated[tuple[str, ...], BeforeValidator(_comma_separated)] = ()
    threads: Annotated[
        tuple[Annotated[int, Field(ge=1, le=1024)], ...], BeforeValidator(_comma_separated), Field(min_length=1)
    ] = (1,)
    data: Any = None  # a source's name, or a live data set
    train_data: Any = None
    val_data: Any = None
    preprocess: Annotated[tuple[str, ...], BeforeValidator(_specs)] = ()
    labels: Path | None = None
    samples: pydantic.PositiveInt | None = None
    shape: Annotated[dict[str, tuple[pydantic.PositiveInt, ...]], BeforeValidator(_shapes)] = {}
    task: str | None = None
    metric: str | None = None
    seed: pydantic.NonNegativeInt | None = None
    time_limit: Seconds | None = None
    rounds: Annotated[int, Field(ge=2, le=1000)] | None = None
    fps: pydantic.PositiveFloat | None = None
    sustain: Seconds | None = None

    @pydantic.field_validator("backend")
    @classmethod
    def _known_backends(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in BACKEND_FORMATS:
                raise ValueError(f"there is no backend '{name}'. {suggestion(name, BACKEND_FORMATS)}")
        return names

    @property
    def has_live_data(self) -> bool:
        return not all(isinstance(source, str | Path | None) for source in (self.data, self.train_data, self.val_data))

    def as_given(self) -> dict[str, Any]:
        """Those that were set, as JSON values. Live data can only be named."""
        sources = self.model_fields_set & {"data", "train_data", "val_data"}
        given = self.model_dump(mode="json", exclude_unset=True, exclude=sources)
        return given | {name: as_text(getattr(self, name)) for name in sorted(sources)}


def as_text(source: object) -> str:
    return str(source) if isinstance(source, str | Path) else f"<{type(source).__name__}>"


def command_line(verb: str, arguments: Sequence[object], options: Options, **more: object) -> str:
    """The command that does the same as this call; or the call itself, where no command can."""
    given: dict[str, Any] = {**options.as_given(), **more}
    sections = given.keys() & {"variants", "precisions", "formats"}
    if sections or options.has_live_data or not all(isinstance(each, str | Path) for each in arguments):
        listing = [repr(each if isinstance(each, dict) else as_text(each)) for each in arguments]
        listing += [f"{name}={value!r}" for name, value in given.items() if value not in (None, [], ())]
        return f"edgebench.{verb}({', '.join(listing)})"
    given["threads"] = ",".join(map(str, given.get("threads", ()))) or None
    given["shape"] = [f"{name}={'x'.join(map(str, shape))}" for name, shape in options.shape.items()]
    given |= {name: f"{given[name]:g}s" for name in ("time_limit", "sustain") if name in given}
    words = ["bench", verb, *map(as_text, arguments)]
    for name, values in given.items():
        for value in listed(values):
            if value is not None:
                words += [f"--{name.replace('_', '-')}", str(value)]
    return shlex.join(words)


def check_options(given: GivenOptions, call: Callable[..., object] | None = None) -> Options:
    """`call` took them beside arguments of its own, one of which a wrong name may have meant."""
    known = [*Options.model_fields, *((call and call.__kwdefaults__) or ())]
    for name in given:
        if name not in known:
            raise InputError(f"There is no option '{name}'. {suggestion(name, known)}")
    return check_settings({key: value for key, value in given.items() if value is not None}, Options, where="Option")
