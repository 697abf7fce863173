"""Finds saved runs by what users call them."""

import os
from collections.abc import Sequence
from pathlib import Path

from edgebench.basics.errors import InputError, suggestion
from edgebench.results.store import MANIFEST, Run, UnreadableRun, load_run, read_manifest

LATEST = "latest"


def load_runs(results: Path) -> tuple[list[Run], list[str]]:
    """Every run in a results folder, oldest first, and a message for each part that could not be read."""
    runs, problems = [], []
    for folder in _run_folders(results):
        try:
            runs.append(load_run(folder))
            problems += runs[-1].problems
        except InputError as error:
            problems.append(str(error))
    return sorted(runs, key=lambda run: run.started_s), problems


def find_runs(names: Sequence[str | Path], results: Path) -> tuple[list[Run], list[str]]:
    """As `load_runs`, for what users name: a run's folder, its name under `results`, a folder of runs, or `latest`."""
    runs: dict[Path, Run] = {}
    problems = []
    for name in names:
        try:
            found, unread = _find(name, results)
        except UnreadableRun as error:
            found, unread = [], [str(error)]
        runs |= {run.folder.resolve(): run for run in found}
        problems += unread
    if not runs:
        raise InputError("\n".join(problems[:5]))
    return sorted(runs.values(), key=lambda run: run.started_s), list(dict.fromkeys(problems))


def _find(name: str | Path, results: Path) -> tuple[list[Run], list[str]]:
    given = Path(name).expanduser()
    path = next((path for path in (given, results / given) if os.path.exists(path)), None)
    if path is None and str(name) != LATEST:
        known = [folder.name for folder in _run_folders(results)][-5:]
        hint = suggestion(given.name, [*known, LATEST]) if known else "Check the path, or make one with `bench run`."
        raise InputError(f"There is no run or folder of runs at {name}. {hint}")
    if path and _is_run(folder := path.parent if path.is_file() else path):
        run = load_run(folder)
        return [run], run.problems
    if not _run_folders(path or results):
        raise InputError(f"{path or results} holds no runs. Make one with `bench run`, or name the folder they are in.")
    return load_runs(path) if path else _latest(results)


def _latest(results: Path) -> tuple[list[Run], list[str]]:
    started: dict[Path, float] = {}
    problems: list[str] = []
    for folder in _run_folders(results):
        try:
            started[folder] = read_manifest(folder).started.timestamp()
            problems.clear()  # Folders are named by date: only damage after the last sound one can hide a newer run.
        except UnreadableRun as error:
            problems.append(str(error))
    runs = [load_run(max(reversed(started), key=started.__getitem__))] if started else []
    return runs, problems + [problem for run in runs for problem in run.problems]


def _is_run(folder: Path) -> bool:
    return os.path.exists(folder / MANIFEST) or os.path.exists(folder / "records")


def _run_folders(results: Path) -> list[Path]:
    return sorted(filter(_is_run, results.glob("[!.]*/")))
