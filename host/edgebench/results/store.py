"""The folder of a run: written as measurements end, never overwritten, read back whole."""

import io
import itertools
import json
import os
import re
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pydantic

from edgebench.basics.errors import InputError
from edgebench.basics.files import built_once, copy_model, key_digest, write_atomically
from edgebench.data.dataset import Array
from edgebench.results.manifest import SCHEMA_VERSION, Manifest
from edgebench.results.record import Record

MANIFEST = "manifest.json"


class UnreadableRun(InputError):
    """Damaged, or written by a newer edgebench."""


@dataclass
class Run:
    folder: Path
    manifest: Manifest
    records: list[Record] = field(default_factory=list)  # their `artifact` paths are absolute
    problems: list[str] = field(default_factory=list)  # records that could not be read

    @property
    def started_s(self) -> float:
        """Orders runs from any time zone."""
        return self.manifest.started.timestamp()

    def save_manifest(self) -> None:
        write_atomically(self.folder / MANIFEST, self.manifest.model_dump_json(indent=1))

    def keep_model(self, name: str, path: Path, companions: Iterable[str], sha256: str) -> Path:
        """Copy a model into the run, so that the run outlives the cache and the user's next export."""
        target = self.folder / "models" / f"{slug(name)}-{sha256[:8]}" / f"{slug(name)}{path.suffix}"
        built_once(target.parent, lambda scratch: copy_model(path, scratch / target.name, companions))
        return target

    def save_record(self, record: Record, arrays: Mapping[str, Array] | None = None) -> None:
        """Store a record and its raw samples and predictions. Saving it again replaces it."""
        if arrays:
            packed = io.BytesIO()
            np.savez(packed, allow_pickle=False, **arrays)
            write_atomically(self.arrays_path(record), packed.getvalue())
        # Relative on disk, so that the folder can be moved.
        artifact = record.artifact and os.path.relpath(record.artifact, self.folder)
        stored = record.model_copy(update={"artifact": artifact})
        write_atomically(self.folder / "records" / f"{_stem(record)}.json", stored.model_dump_json(indent=1))
        self.records = [*(other for other in self.records if other.key != record.key), record]

    def load_arrays(self, record: Record) -> dict[str, Array]:
        path = self.arrays_path(record)
        try:
            with np.load(path, allow_pickle=False) as arrays:
                return dict(arrays)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            raise InputError(f"{record.name} has no raw samples: {path} is missing or damaged.") from None

    def arrays_path(self, record: Record) -> Path:
        return self.folder / "samples" / f"{_stem(record)}.npz"


def is_saved_in(path: Path, run_folders: Iterable[Path]) -> bool:
    """Whether the path is part of what one of these runs saved, as a report is not."""
    full = path.resolve()
    around = {each.parent for each in (full, *full.parents) if each.name in (MANIFEST, "records", "samples", "models")}
    return bool(around) and any(folder.resolve() in around for folder in run_folders)


def slug(text: str) -> str:
    """A form of a user's name that is safe in a file name."""
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")[:60] or "unnamed"


def create_run(results: Path, manifest: Manifest) -> Run:
    stem = f"{manifest.started:%Y%m%d-%H%M%S}-{slug(manifest.title)}"
    try:
        results.mkdir(parents=True, exist_ok=True)
        for attempt in itertools.count(1):
            folder = results.absolute() / (stem if attempt == 1 else f"{stem}-{attempt}")
            try:
                folder.mkdir()
                break
            except FileExistsError:
                continue
    except OSError as error:
        raise InputError(f"Cannot write to {results}: {error.strerror}. Name another folder with --results.") from None
    run = Run(folder, manifest)
    run.save_manifest()
    return run


def load_run(folder: Path) -> Run:
    folder = Path(os.path.abspath(folder))
    run = Run(folder, read_manifest(folder))
    for path in sorted(folder.glob("records/[!.]*.json")):
        try:
            record = Record.model_validate_json(path.read_bytes())
        except (OSError, pydantic.ValidationError):
            run.problems.append(f"{path} is damaged, and was left out.")
            continue
        record.artifact = record.artifact and os.path.normpath(os.path.join(folder, record.artifact))
        run.records.append(record)
    return run


def read_manifest(folder: Path) -> Manifest:
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        if content["schema_version"] > SCHEMA_VERSION:
            raise UnreadableRun(
                f"{folder} has format version {content['schema_version']}, and this edgebench reads up to "
                f"{SCHEMA_VERSION}. Upgrade edgebench to open it."
            )
        return Manifest.model_validate(content)
    except OSError as error:
        cause = f"cannot be read ({error.strerror})"
    except (ValueError, KeyError, TypeError, RecursionError):
        cause = "is damaged"
    raise UnreadableRun(f"{folder} cannot be opened: its {MANIFEST} {cause}. Restore the file, or make the run again.")


def _stem(record: Record) -> str:
    # The hash keeps apart names that differ only in case or in characters that `slug` drops.
    return f"{slug(record.name)}.{slug(record.device)}.{record.backend}.{record.threads}.{key_digest(record.key)[:6]}"
