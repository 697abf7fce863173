"""Each command, and the call of the same name in a process that has already imported edgebench."""

import itertools
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import yaml

import edgebench
from benchmarks.figures import BENCH, Figure, against, command_seconds, seconds
from benchmarks.speed.rig import Case, Rig, floor_seconds
from edgebench.api.compress import compress
from edgebench.basics.folders import cache_folder

CASES = {"small": Case("resnet18.a1_in1k", 32, 200), "large": Case("resnet34.a1_in1k", 128, 300)}
BUDGETS_S = {"small": 60, "large": 100}
DEVICES = {"local": "local", "SSH": "board"}
WAYS = tuple(itertools.product(("command", "call"), DEVICES))


def _seconds(rig: Rig, way: tuple[str, str], call: Callable[..., object], *arguments: str, **options: str) -> float:
    rig.device("board")
    interface, place = way
    options["device"] = DEVICES[place]
    if interface == "call":
        return seconds(partial(call, *arguments, **options))
    return command_seconds(BENCH, call.__name__, *arguments, *(f"--{name}={value}" for name, value in options.items()))


def measuring(rig: Rig) -> Iterator[Figure]:
    for size, case in CASES.items():
        rig.made(case)
        other = shutil.copyfile(case.model, "other.onnx")
        with open(other, "ab") as file:
            file.write(b"\x32\x01x")  # A doc_string, so that no pass can be shared.
        data = {"data": case.data, "preprocess": "unit"}
        for verb, models, options, floor in (
            ("run", [case.model], data, ("loop", case.data, case.model)),
            ("compare", [case.model, other], data, ("loop", case.data, case.model, other)),
            ("explain", [case.model], {}, ("profile", case.model, case.side)),
        ):
            floor_s = floor_seconds(*floor)
            for way in WAYS:
                taken_s = _seconds(rig, way, getattr(edgebench, verb), *models, **options)
                yield against(", ".join((verb, size, *way)), taken_s, floor_s)


def _study(rig: Rig, case: Case) -> str:
    preprocess = {"size": case.side, "rescale": True}
    data = {"train": rig.made(case).data, "preprocess": preprocess}
    Path(f"{case.stem}.yaml").write_text(
        yaml.safe_dump({"model": f"timm:{case.network}", "data": data, "formats": ["onnx"]})
    )
    return f"{case.stem}.yaml"


def _forget_builds() -> None:
    for name in ("stages", "files", "schemes", "costs", "teachers"):
        shutil.rmtree(cache_folder(name))
    shutil.rmtree("results", ignore_errors=True)


def compressing(rig: Rig) -> Iterator[Figure]:
    for size, case in CASES.items():
        study = _study(rig, case)
        floor_s = floor_seconds("quantize", case.network, case.data)
        # It builds for a device without reaching it, so `local` stands for both.
        for interface in ("command", "call"):
            _forget_builds()
            yield against(
                f"compress, {size}, {interface}", _seconds(rig, (interface, "local"), compress, study), floor_s
            )
        cached_s = _seconds(rig, ("command", "local"), compress, study, output=size)
        yield against(f"compress, {size}, command, cached", cached_s, floor_s)


def fitting(rig: Rig) -> Iterator[Figure]:
    """The floor is the budget, which it must keep to within a tenth. As searches are long, each size takes two ways."""
    for (size, case), ways in zip(CASES.items(), (WAYS[::3], WAYS[1:3]), strict=True):
        study, budget_s = _study(rig, case), BUDGETS_S[size]
        for way in ways:
            _forget_builds()
            taken_s = _seconds(rig, way, edgebench.fit, study, budget=f"{budget_s}s")
            yield against(", ".join(("fit", size, *way)), taken_s, budget_s, 1.1)


def devices(rig: Rig) -> Iterator[Figure]:
    """The floors are copying the same files with tar and ssh, and importing both runtimes."""
    home, typed, called = rig.device("board").home, rig.server("typed"), rig.server("called")
    copy = f"tar -C {home} -cf - . | ssh {' '.join(called.ssh_options)} pi@127.0.0.1 'mkdir copy; tar -C copy -xf -'"
    floor_s = command_seconds("sh", "-c", copy)
    yield against(
        "device add, command", command_seconds(BENCH, "device", "add", "typed", *typed.add_arguments), floor_s
    )
    add = partial(edgebench.add_device, "called", called.address, identity=called.identity, host_keys=[called.host_key])
    yield against("device add, call", seconds(add), floor_s)
    floor_s = floor_seconds("runtimes")
    for name, place in (("local", "local"), ("typed", "SSH")):
        yield against(f"device check, command, {place}", command_seconds(BENCH, "device", "check", name), floor_s)
        yield against(f"device check, call, {place}", seconds(partial(edgebench.check_device, name)), floor_s)
