"""Finds saved runs by what users call them."""

import os
from collections.abc import Sequence
from pathlib import Path

from edgebench.basics.errors import InputError, suggestion
from edgebench.results.store import MANIFEST, Run, UnreadableRun, load_run, read_manifest

LATEST = "latest"


def find_runs(names: Sequence[str | Path], results: Path) -> tuple[list[Run], list[str]]:
    """As `find_folders`, with each run loaded."""
    folders, problems = find_folders(names, results)
    runs = [load_run(folder) for folder in folders]
    return runs, problems + [problem for run in runs for problem in run.problems]


def find_folders(names: Sequence[str | Path], results: Path) -> tuple[list[Path], list[str]]:
    """The named runs, oldest first, and a message for each that cannot be opened.

    A name is a run's folder, its name under `results`, a folder of runs, or `latest`.
    """
    dated: dict[Path, tuple[float, Path]] = {}
    problems = []
    for name in names:
        started, unread = _find(name, results)
        dated |= {folder.resolve(): (started_s, folder) for folder, started_s in started.items()}
        problems += unread
    if not dated:
        raise InputError("\n".join(problems[:5]))
    return [folder for _, folder in sorted(dated.values(), key=lambda each: each[0])], list(dict.fromkeys(problems))


def _find(name: str | Path, results: Path) -> tuple[dict[Path, float], list[str]]:
    given = Path(name).expanduser()
    path = next((path for path in (given, results / given) if os.path.exists(path)), None)
    if path is None and str(name) != LATEST:
        known = [folder.name for folder in _run_folders(results)][-5:]
        hint = suggestion(given.name, [*known, LATEST]) if known else "Check the path, or make one with `bench run`."
        raise InputError(f"There is no run or folder of runs at {name}. {hint}")
    if path and _is_run(folder := path.parent if path.is_file() else path):
        return _dated([folder], only_latest=False)
    if not (folders := _run_folders(path or results)):
        raise InputError(f"{path or results} holds no runs. Make one with `bench run`, or name the folder they are in.")
    return _dated(folders, only_latest=path is None)


def _dated(folders: Sequence[Path], *, only_latest: bool) -> tuple[dict[Path, float], list[str]]:
    started: dict[Path, float] = {}
    problems: list[str] = []
    for folder in folders:
        try:
            started[folder] = read_manifest(Path(os.path.abspath(folder))).started.timestamp()
            if only_latest:
                problems.clear()  # Folders are named by date: only later damage can hide a newer run.
        except UnreadableRun as error:
            problems.append(str(error))
    if only_latest and started:
        latest = max(reversed(started), key=started.__getitem__)
        return {latest: started[latest]}, problems
    return started, problems


def _is_run(folder: Path) -> bool:
    return os.path.exists(folder / MANIFEST) or os.path.exists(folder / "records")


def _run_folders(results: Path) -> list[Path]:
    return sorted(filter(_is_run, results.glob("[!.]*/")))
