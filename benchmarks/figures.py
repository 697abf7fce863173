"""Timing, and printing each figure beside its target."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

BENCH = Path(sys.executable).with_name("bench")


class Figure(NamedTuple):
    what: str
    value: float
    limit: float | None  # the most that meets the target, if there is one
    unit: str
    beside: str = ""


def against(what: str, ours_s: float, floor_s: float, limit: float | None = None) -> Figure:
    return Figure(what, ours_s / floor_s, limit, "x", f"{ours_s:.2f} s against {floor_s:.2f} s")


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def medians(repeats: int, *timers: Callable[[], float]) -> list[float]:
    """They take turns, so that a change in the machine's load meets all alike."""
    turns = [[timer() for timer in timers] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def command_seconds(*command: object, status: int = 0) -> float:
    started = time.perf_counter()
    done = subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != status:
        raise RuntimeError(f"{done.args} ended with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return time.perf_counter() - started


def show(figures: Iterable[Figure]) -> bool:
    """Return whether all targets are met."""
    met = True
    for figure in figures:
        verdict = "" if figure.limit is None else "ok" if figure.value <= figure.limit else "MISSED"
        met &= verdict != "MISSED"
        target = "" if figure.limit is None else f" (at most {figure.limit:.3g})"
        print(f"{verdict:7}{figure.what:72}{f'{figure.value:.2f} {figure.unit}{target}':28}{figure.beside}", flush=True)
    return met
