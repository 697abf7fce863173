"""Builds a network from its source: timm, torchvision, or a Python factory."""

import inspect
from collections.abc import Callable
from typing import Any

from torch import nn

from edgebench.basics.errors import BenchError, InputError, first_line, suggestion
from edgebench.compress.model import Origin
from edgebench.data.preprocess import PRESETS, Preprocess, timm_preprocess
from edgebench.data.user_code import blamed_on_user, load_function

_OFFLINE = "Check the network, or set 'weights:' to a file or to random."


def build_architecture(origin: Origin, *, pretrained: bool) -> nn.Module:
    """`pretrained` asks for a library's published weights. A factory decides that for itself."""
    place, _, name = origin.source.partition(":")
    if place not in _LIBRARIES:
        return _from_factory(origin).cpu().float().eval()
    try:
        return _LIBRARIES[place](name, origin, pretrained).eval()
    except BenchError:
        raise
    except Exception as error:  # A download, or the user's arguments.
        fix = "Check its 'args'." if isinstance(error, TypeError) or not pretrained else _OFFLINE
        raise InputError(
            f"Cannot build {origin.source} ({type(error).__name__}: {first_line(error)}). {fix}"
        ) from error


def is_published(source: str) -> bool:
    return source.partition(":")[0] in _LIBRARIES


def own_preprocess(origin: Origin, module: nn.Module) -> Preprocess | None:
    """What the library's published weights expect."""
    place, _, name = origin.source.partition(":")
    if place == "timm":
        from timm.data.config import resolve_data_config

        return timm_preprocess(resolve_data_config(origin.args, model=module))  # type: ignore[no-untyped-call]
    if place == "torchvision":
        transform = _torchvision_weights(name).transforms()
        side = transform.crop_size[0]
        update = {"crop_fraction": side / transform.resize_size[0], "interpolation": transform.interpolation.value}
        return PRESETS["imagenet"].model_copy(update=update).with_size((side, side))
    return None


def _from_timm(name: str, origin: Origin, pretrained: bool) -> nn.Module:
    import timm

    if ":" not in name and not timm.is_model(name):
        raise InputError(f"timm has no model '{name}'. {_nearest(name.partition('.')[0], timm.list_models())}")
    if "." in name and ":" not in name and not timm.is_model_pretrained(name):
        raise InputError(f"timm has no weights '{name}'. {_nearest(name, timm.list_pretrained())}")
    arguments: dict[str, Any] = {"pretrained": pretrained, **origin.args}
    module: nn.Module = timm.create_model(name, **arguments)
    return module


def _from_torchvision(name: str, origin: Origin, pretrained: bool) -> nn.Module:
    from torchvision import models

    names = models.list_models(models)
    if name not in names:
        raise InputError(f"torchvision has no classifier '{name}'. {_nearest(name, names)}")
    weights = _torchvision_weights(name) if pretrained else None
    module: nn.Module = models.get_model(name, **{"weights": weights} | origin.args)
    return module


def _torchvision_weights(name: str) -> Any:
    from torchvision import models

    return models.get_model_weights(name).DEFAULT


def _nearest(name: str, names: list[str]) -> str:
    hint = suggestion(name, names)
    return hint if hint.startswith("Did") else "Check the name against the library's list of models."


def _from_factory(origin: Origin) -> nn.Module:
    factory = load_function(origin.source)
    counted = [key for key in ("classes", "num_classes") if key in inspect.signature(factory).parameters]
    with blamed_on_user(origin.source):
        module = factory(**dict.fromkeys(counted if origin.classes else [], origin.classes) | origin.args)
    if not isinstance(module, nn.Module):
        raise InputError(f"{origin.source} returned {type(module).__name__}. It must return a torch.nn.Module.")
    return module


_LIBRARIES: dict[str, Callable[[str, Origin, bool], nn.Module]] = {"timm": _from_timm, "torchvision": _from_torchvision}
