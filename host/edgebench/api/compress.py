"""`bench compress` as a function."""

import dataclasses
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Unpack

from edgebench.basics.errors import InputError
from edgebench.basics.files import check_writable, copy_model, key_digest
from edgebench.basics.settings import listed
from edgebench.devices.connection import connect
from edgebench.devices.registry import LOCAL, load_device
from edgebench.results.store import slug
from edgebench.study.choosing import Choice
from edgebench.study.file_cache import BuiltFile
from edgebench.study.options import GivenOptions, check_options
from edgebench.study.study_work import File, open_study


@dataclass(frozen=True)
class ModelFile:
    name: str
    precision: str
    backend: str
    path: Path
    size_bytes: int
    notes: list[str]
    warnings: list[str]


@dataclass
class Built:
    folder: Path
    files: list[ModelFile] = field(default_factory=list)
    weights: dict[str, Path] = field(default_factory=dict)  # by variant: folders for `edgebench.restore_model`
    problems: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return {
            "folder": str(self.folder),
            "files": [dataclasses.asdict(file) | {"path": str(file.path)} for file in self.files],
            "weights": {variant: str(folder) for variant, folder in self.weights.items()},
            "problems": self.problems,
        }


def compress(
    study: object | None = None,
    *,
    output: str | Path | None = None,
    results: str | Path = "results",
    only: str | Sequence[str] = (),
    cluster: str | None = None,
    **options: Unpack[GivenOptions],
) -> Built:
    """Build a study's files for one device's backends, and copy them with each variant's weights into a new folder."""
    checked = check_options(options, compress)
    work = open_study(study, checked, list(listed(only)), {}, cluster)
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}"
    built = Built(Path(output) if output else Path(results, f"{stamp}-{slug(work.title)}-files"))
    if built.folder.is_file() or any(built.folder.glob("*")):
        raise InputError(f"{built.folder} is not an empty folder. Name a new one with --output.")
    check_writable(built.folder)
    device = load_device(checked.device[0])
    if device.name == LOCAL:
        with connect(LOCAL) as connection:
            device = connection.device
    files = work.build(device, lambda questions: {each: Choice(scheme=each.schemes[0]) for each in questions})
    for file in files:
        if file.built:
            built.files.append(_copy(file, file.built, built.folder / file.target.backend))
        elif not file.skipped:
            built.problems.append(f"{file.name} for {file.target.backend}: {file.error}")
    if not work.builder.given_file:
        for variant in dict.fromkeys(file.variant for file in files if file.source):
            folder = built.weights[variant] = built.folder / "pytorch" / _file_name(variant)
            shutil.copytree(work.stages.folder(work.study.steps(variant)), folder)
    return built


def _copy(file: File, built: BuiltFile, folder: Path) -> ModelFile:
    artifact = built.artifact
    # External data has fixed names, so a model that has any needs a folder to itself.
    folder = folder / _file_name(file.name) if artifact.companions else folder
    path = folder / f"{_file_name(file.name)}{artifact.path.suffix}"
    copy_model(artifact.path, path, artifact.companions)
    return ModelFile(
        file.name, file.precision, file.target.backend, path, artifact.size_bytes, built.notes, built.warnings
    )


def _file_name(name: str) -> str:
    """Names that differ only in case or in unsafe characters must not share a file."""
    return name if slug(name).lower() == name else f"{slug(name)}-{key_digest(name)[:6]}"
