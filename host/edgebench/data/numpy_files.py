""".npy and .npz files, read without pickle. Large arrays are memory-mapped."""

import io
import math
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from edgebench.basics.errors import InputError, first_line
from edgebench.basics.files import key_digest
from edgebench.data.array_cache import IN_MEMORY_BYTES, cached_array
from edgebench.data.arrays import named_source
from edgebench.data.dataset import Array, Source, Split
from edgebench.data.limits import check_expansion, check_size
from edgebench.data.split_names import SPLIT_WORDS, choose_split
from edgebench.data.storage import CHUNK_BYTES, array_digest, file_version

_LABELS_BESIDE = {"x": "y", "X": "y", "images": "labels", "data": "labels", "inputs": "labels", "features": "labels"}


def npz_source(path: Path, split: Split) -> Source:
    with _reading(path), zipfile.ZipFile(path) as archive:
        members = {info.filename[:-4]: info for info in archive.infolist() if info.filename.endswith(".npy")}
        if not members:
            raise InputError(f"{path} is a zip archive with no arrays in it. Save the data with numpy.savez.")
        keys = _keys_of_split(path, list(members), split)
        chosen = {key: members[stored] for key, stored in keys.items()}
        check_expansion(path, path.stat().st_size, sum(info.file_size for info in chosen.values()))
        arrays = {key: _read_member(path, archive, info) for key, info in chosen.items()}
    identity = key_digest([(key, info.CRC, info.file_size) for key, info in chosen.items()])
    return named_source(str(path), arrays, identity)


def npy_source(path: Path) -> Source:
    """One file, with its labels if they lie beside it: y_test.npy for x_test.npy."""
    words = re.split(r"([\W_])", path.name)
    beside = [path.with_name("".join(_LABELS_BESIDE.get(word, word) for word in words))]
    beside.append(path.with_name("".join("Y" if word == "X" else word for word in words)))
    labels = next((other for other in beside if other != path and other.exists()), None)
    return _npy_files(str(path), {"x": path} | ({"y": labels} if labels else {}))


def npy_folder_source(folder: Path, paths: Sequence[Path], split: Split) -> Source:
    """A folder in which each file is an array, named as it would be in an .npz file."""
    files = {path.stem: path for path in paths}
    return _npy_files(
        str(folder), {key: files[stem] for key, stem in _keys_of_split(folder, list(files), split).items()}
    )


def _npy_files(name: str, paths: dict[str, Path]) -> Source:
    arrays: dict[str, Array] = {}
    versions = []
    for key, path in paths.items():
        with _reading(path), path.open("rb") as file:
            _read_header(path, file, path.stat().st_size)
            array = np.load(path, mmap_mode="r")
        fields = {field: array[field] for field in array.dtype.names} if array.dtype.names else {key: array}
        arrays |= fields
        small = array.ndim and array.nbytes <= IN_MEMORY_BYTES
        versions.append((list(fields), array_digest(array) if small else file_version(path)))
    return named_source(name, arrays, key_digest(versions))


def _keys_of_split(name: Path, stored: Sequence[str], split: Split) -> dict[str, str]:
    """The stored names of one split's arrays, such as x_test and y_test, by their names without the split."""
    by_split: dict[Split | None, dict[str, str]] = {None: {}}
    for key in stored:
        words = re.split(r"[-_]", key)
        found = next((word for word in words if word.lower() in SPLIT_WORDS), None)
        rest = "_".join(word for word in words if word != found) or "x" if found else key
        by_split.setdefault(SPLIT_WORDS[found.lower()] if found else None, {})[rest] = key
    present = [key for key in by_split if key]
    if not present:
        return by_split[None]
    # A file that holds one split was named for that purpose, whatever its arrays are called.
    return by_split[None] | by_split[present[0] if len(present) == 1 else choose_split(name, present, split)]


def _read_member(path: Path, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Array:
    name = f"'{info.filename[:-4]}' in {path}"
    with archive.open(info) as file:
        shape, fortran_order, dtype = _read_header(name, file, info.file_size)
        # Fortran order is C order with the axes reversed.
        stored = shape[::-1] if fortran_order else shape
        if info.file_size <= IN_MEMORY_BYTES or not shape:
            array = np.frombuffer(file.read(), dtype, math.prod(shape)).reshape(stored)
        else:
            key = key_digest(file_version(path), info.filename)
            array = cached_array(key, name, stored[0], lambda _: read_rows(file, stored, dtype))[0]
    return array.T if fortran_order else array


def read_rows(file: IO[bytes] | io.BufferedIOBase, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Iterator[Array]:
    """An array's rows from a stream, a few MiB at a time. Raises ValueError if the stream ends early."""
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    step = max(1, CHUNK_BYTES // row_bytes)
    for start in range(0, shape[0], step):
        rows = min(step, shape[0] - start)
        yield np.frombuffer(file.read(rows * row_bytes), dtype).reshape(rows, *shape[1:])


def _read_header(name: object, file: Any, size_bytes: int) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    major, _ = np.lib.format.read_magic(file)
    read = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    shape, fortran_order, dtype = read(file)
    if dtype.hasobject:
        raise InputError(
            f"{name} holds Python objects, which only pickle can read, and pickles can run code. "
            "Save plain arrays of numbers or strings, padded to one shape."
        )
    if shape:
        check_size(name, shape[0], math.prod(shape[1:]) * dtype.itemsize)
    if size_bytes - file.tell() < math.prod(shape) * dtype.itemsize:
        raise InputError(f"{name} is cut short: it lacks part of its {shape} array. Copy or save it again.")
    return shape, fortran_order, dtype


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, TokenError) as error:
        with path.open("rb") as file:
            head = file.read(32)
        raise InputError(f"{path} {_fault(path, head, error)}.") from None


def _fault(path: Path, head: bytes, error: Exception) -> str:
    kind = ".npy" if head.startswith(b"\x93NUMPY") else ".npz" if head.startswith(b"PK") else None
    if kind == path.suffix.lower():
        return f"is cut short or damaged ({first_line(error)}). Copy or save it again"
    if kind:
        return f"is an {kind} file. Rename it to {path.stem}{kind}"
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer. Fetch the data with `git lfs pull`"
    if head.startswith(b"\x80"):
        return "is a pickle, which is never read since it can run code. Save the arrays with numpy.savez"
    return f"is {'not a NumPy file, whatever its name says' if head else 'empty'}. Save the arrays with numpy.savez"
