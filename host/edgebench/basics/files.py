"""Hashing, and writes that an interruption cannot leave half done."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path

from edgebench.basics.errors import InputError


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def key_digest(*parts: object) -> str:
    """A short, stable hash of JSON-like values, for naming cache entries."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def write_atomically(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch_beside(path)
    try:
        scratch.touch(mode)
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def copy_model(source: Path, target: Path, companions: Iterable[str]) -> None:
    """Copy a model's file, and beside it the files that it refers to by these relative names."""
    copies = {source: target} | {source.parent / name: target.parent / name for name in companions}
    for original, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, copy)


def check_writable(folder: Path) -> None:
    """Refuse at once a folder that would be found unusable only after long work."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.exists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a folder that you may change. Name another.")


def built_once(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Return `folder`, first having `fill` write its content under a scratch name if it does not exist."""
    if folder.exists():
        return folder
    scratch = _scratch_beside(folder)
    scratch.mkdir(parents=True)
    try:
        fill(scratch)
        try:
            scratch.rename(folder)
        except OSError:
            if not folder.exists():  # Otherwise another run built the same thing meanwhile.
                raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return folder


def _scratch_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.partial")
