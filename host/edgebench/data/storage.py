"""Arrays that may be larger than memory: read and hashed in chunks."""

import hashlib
import mmap
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgebench.basics.files import key_digest
from edgebench.data.dataset import Array

CHUNK_BYTES = 8 << 20


def chunks(array: Array, indexes: Array | None = None) -> Iterator[Array]:
    """The array's rows, or those at `indexes`, a few MiB at a time."""
    rows = max(1, CHUNK_BYTES // max(1, array[:1].nbytes))
    for start in range(0, len(array if indexes is None else indexes), rows):
        yield array[start : start + rows] if indexes is None else array[indexes[start : start + rows]]
        release_pages(array)


def release_pages(array: Array) -> None:
    """Stop counting a memory-mapped array's pages as this process's memory. They stay in the system's file cache."""
    owner: object = array
    # A user's own writable map could be copy-on-write, and would lose its changes.
    while isinstance(owner, np.ndarray) and not owner.flags.writeable:
        owner = owner.base
    if isinstance(owner, mmap.mmap) and memoryview(owner).readonly:
        owner.madvise(mmap.MADV_DONTNEED)


def array_digest(array: Array) -> str:
    if array.dtype == object:
        with np.printoptions(threshold=2**62, floatmode="unique"):
            return key_digest([repr(item) for item in array])
    digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode())
    for chunk in chunks(array):
        digest.update(np.ascontiguousarray(chunk).view(np.uint8).data)
    return digest.hexdigest()[:24]


def file_version(path: Path) -> tuple[str, int, int, int]:
    status = path.stat()
    return str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns
