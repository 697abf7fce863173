"""The formats in which MNIST's family and CIFAR-10 are published."""

import gzip
import math
import pickletools
import struct
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edgebench.basics.errors import InputError, first_line
from edgebench.basics.files import file_digest, key_digest
from edgebench.data.array_cache import cached_array
from edgebench.data.arrays import array_source
from edgebench.data.dataset import Array, Source, Split
from edgebench.data.limits import check_expansion, check_size
from edgebench.data.numpy_files import read_rows
from edgebench.data.split_names import choose_split
from edgebench.data.storage import array_digest, file_version

FASHION_CLASSES = (
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
)
CIFAR_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
CIFAR_ARCHIVES = ("cifar-10-binary.tar.gz", "cifar-10-python.tar.gz")
_CIFAR_PIXELS = 3 * 32 * 32
_MAX_BATCH_BYTES = 64 << 20  # twice a real one
_DAMAGE = (EOFError, ValueError, zlib.error, gzip.BadGzipFile, tarfile.TarError, struct.error)


def published_source(folder: Path, split: Split) -> Source | None:
    """The data in this folder, or where torchvision puts it below; None if it is in none of these formats."""
    for place in (folder, folder / "raw", folder / "FashionMNIST/raw", folder / "MNIST/raw"):
        if any(place.glob("t*-images?idx3-ubyte*")):
            return idx_source(place, split)
    for place in (folder, folder / "cifar-10-batches-bin", folder / "cifar-10-batches-py"):
        if any(
            (place / name).is_file() for name in ("test_batch", "test_batch.bin", "data_batch_1", "data_batch_1.bin")
        ):
            return cifar_source(place, split)
    return next((cifar_source(folder / name, split) for name in CIFAR_ARCHIVES if (folder / name).is_file()), None)


def idx_source(folder: Path, split: Split) -> Source:
    prefix = "train" if choose_split(folder, ("train", "test"), split) == "train" else "t10k"
    arrays, digests = [], []
    for kind, axes in (("images", 3), ("labels", 1)):
        path = min((path for path in folder.glob(f"{prefix}-{kind}?idx{axes}-ubyte*") if path.is_file()), default=None)
        if path is None:
            raise InputError(f"{folder} lacks {prefix}-{kind}-idx{axes}-ubyte.gz. Copy it there.")
        try:
            arrays.append(_read_idx(path, axes))
        except _DAMAGE as error:
            raise InputError(f"{path} is cut short or damaged ({first_line(error)}). Download it again.") from None
        digests.append(file_digest(path))
    classes = FASHION_CLASSES if "fashion" in "/".join(folder.absolute().parts[-2:]).lower() else None
    return array_source(str(folder), {"x": arrays[0]}, arrays[1], key_digest(digests), classes)


def _read_idx(path: Path, axes: int) -> Array:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        if file.read(4) != bytes((0, 0, 8, axes)):
            raise ValueError("it does not start as an IDX file of bytes does")
        shape = struct.unpack(f">{axes}I", file.read(4 * axes))
        check_size(path, min(shape) and shape[0], math.prod(shape[1:]))
        check_expansion(path, path.stat().st_size, math.prod(shape))
        key = key_digest(file_version(path))
        return cached_array(key, str(path), shape[0], lambda _: read_rows(file, shape, np.dtype(np.uint8)))[0]


def cifar_source(place: Path, split: Split) -> Source:
    """From a folder of batches or their archive, in the binary or the Python version."""
    is_train = choose_split(place, ("train", "test"), split) == "train"
    names = [f"data_batch_{number}" for number in range(1, 6)] if is_train else ["test_batch"]
    try:
        batches = dict(_archived_batches(place, names) if place.is_file() else _loose_batches(place, names))
    except _DAMAGE as error:
        raise InputError(f"{place} is cut short or damaged ({first_line(error)}). Download it again.") from None
    if lacking := [name for name in names if name not in batches]:
        raise InputError(f"{place} lacks CIFAR-10's {lacking[0]}. Unpack other archives, and name the folder.")
    records = np.concatenate([batches.pop(name) for name in names])
    images = records[:, 1:].reshape(-1, 3, 32, 32)
    return array_source(str(place), {"x": images}, records[:, 0], array_digest(records), CIFAR_CLASSES)


def _loose_batches(folder: Path, names: Sequence[str]) -> Iterator[tuple[str, Array]]:
    for name in names:
        if path := next((path for path in (folder / f"{name}.bin", folder / name) if path.is_file()), None):
            with path.open("rb") as file:
                yield name, _records(path.name, file.read(_MAX_BATCH_BYTES))


def _archived_batches(path: Path, names: Sequence[str]) -> Iterator[tuple[str, Array]]:
    waiting = set(names)
    with tarfile.open(path, "r|gz") as archive:
        for member in archive:
            if member.size > _MAX_BATCH_BYTES or member.offset > 8 * _MAX_BATCH_BYTES:
                return
            if (
                (name := Path(member.name).stem) in waiting
                and member.isfile()
                and (file := archive.extractfile(member))
            ):
                yield name, _records(member.name, file.read())
                waiting.remove(name)
            if not waiting:
                return


def _records(name: str, content: bytes) -> Array:
    """Rows of a label and 3,072 pixels."""
    if not name.endswith(".bin"):
        return _pickled_records(name, content)
    if not content or len(content) % (_CIFAR_PIXELS + 1):
        raise ValueError(f"{name} ends within an image")
    return np.frombuffer(content, np.uint8).reshape(-1, _CIFAR_PIXELS + 1)


def _pickled_records(name: str, content: bytes) -> Array:
    """Pick the pixels and the labels out of a pickle's constants. Nothing in it is run."""
    pixels, labels, in_labels = b"", [], False
    for opcode, value, _ in pickletools.genops(content):
        if isinstance(value, str | bytes) and opcode.name != "GLOBAL":
            text = value.encode("latin-1") if isinstance(value, str) else value
            pixels, in_labels = max(pixels, text, key=len), text == b"labels"
        elif in_labels and opcode.name == "BININT1":
            labels.append(value)
    if not labels or len(pixels) != len(labels) * _CIFAR_PIXELS:
        raise ValueError(f"{name} does not hold one label for each image")
    return np.column_stack([np.array(labels, np.uint8), np.frombuffer(pixels, np.uint8).reshape(len(labels), -1)])
