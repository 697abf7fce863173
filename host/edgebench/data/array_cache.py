"""Large arrays kept memory-mapped in the cache, which drops those that were used longest ago."""

import json
import math
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from edgebench.basics.errors import BenchError
from edgebench.basics.files import built_once, key_digest
from edgebench.basics.folders import cache_folder
from edgebench.data.dataset import Array
from edgebench.data.limits import check_size
from edgebench.data.storage import array_digest, chunks

IN_MEMORY_BYTES = 64 << 20
CACHE_BYTES = 20 << 30
LAYOUT_VERSION = 2  # Raise it when decoding changes, so that older cache entries are not used.


def rows_at(array: Array, indexes: Array, version: str) -> Array:
    """The rows at `indexes`. `version` must change whenever the array's content does."""
    if len(indexes) == len(array) and np.array_equal(indexes, np.arange(len(array))):
        return array
    if len(indexes) * array[:1].nbytes <= IN_MEMORY_BYTES:
        return np.concatenate([array[:0], *chunks(array, indexes)])
    key = key_digest(version, array_digest(indexes))
    return cached_array(key, "the data", len(indexes), lambda _: chunks(array, indexes))[0]


def cached_array(
    key: str, name: str, count: int, make: Callable[[list[str]], Iterable[Array]]
) -> tuple[Array, Sequence[str]]:
    """The array of `count` rows whose chunks `make` yields, and the warnings that it adds to the list it is given."""

    def fill(folder: Path) -> None:
        warnings: list[str] = []
        _write(folder / "rows.npy", name, count, make(warnings))
        (folder / "warnings.json").write_text(json.dumps(warnings))

    folder = built_once(cache_folder("data") / key_digest(LAYOUT_VERSION, key), fill)
    folder.touch()
    return np.load(folder / "rows.npy", mmap_mode="r"), json.loads((folder / "warnings.json").read_text())


def _write(path: Path, name: str, count: int, parts: Iterable[Array]) -> None:
    with path.open("wb") as file:
        for part in parts:
            if file.tell() == 0:
                sample_bytes = math.prod(part.shape[1:]) * part.itemsize
                check_size(name, count, sample_bytes)
                _make_room(name, count * sample_bytes)
                header = {"descr": part.dtype.str, "fortran_order": False, "shape": (count, *part.shape[1:])}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(np.ascontiguousarray(part).data)


def _make_room(name: str, needed_bytes: int) -> None:
    """Drop the entries that were used longest ago. A process that has one mapped keeps its copy."""
    root = cache_folder("data")
    entries = []
    for rows in root.glob("[!.]*/rows.npy"):
        with suppress(FileNotFoundError):  # Another run is making room too.
            entries.append((rows.parent.stat().st_mtime, rows.stat().st_size, rows.parent))
    held = sum(size for _, size, _ in entries)
    for _, size, folder in sorted(entries):
        if held + needed_bytes <= CACHE_BYTES:
            break
        shutil.rmtree(folder, ignore_errors=True)
        held -= size
    if needed_bytes > (free := shutil.disk_usage(root).free):
        raise BenchError(
            f"Preparing {name} takes {needed_bytes / 2**30:.1f} GiB in {root}, where {free / 2**30:.1f} GiB are free. "
            "Use --samples, or set EDGEBENCH_HOME to a folder on a larger disk."
        )
