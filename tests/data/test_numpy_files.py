import io
import os
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from edgebench.basics.errors import InputError
from edgebench.data import array_cache, limits, numpy_files, storage
from edgebench.data.preprocess import Preprocess
from edgebench.data.sources import open_dataset
from tests.data.samples import RAW, label_names, numbered_images, open_arrays, shades

X = numbered_images(4)
Y = np.array([2, 0, 1, 2])


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": X, "y": Y},
        {"X": X, "Y": Y[:, None]},
        {"images": X.transpose(0, 3, 1, 2), "labels": np.eye(3)[Y]},
        {"arr_0": np.asfortranarray(X), "arr_1": Y.astype(">f4")},
        {"x_train": X[:1], "y_train": Y[:1], "x_test": X, "y_test": Y},
        {"val_images": X, "val_labels": Y, "train_images": X[:2], "train_labels": Y[:2]},
        {"data": X, "target": Y, "file_names": np.array(list("abcd")), "version": 3},
    ],
)
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_as_people_name_and_shape_them(tmp_path, arrays, save):
    save(tmp_path / "a.npz", **arrays)
    dataset = open_dataset(tmp_path / "a.npz", RAW)
    assert np.array_equal(dataset.first_input, X)
    assert (dataset.labels.tolist(), dataset.labels.dtype, len(dataset.inputs)) == (Y.tolist(), np.int64, 1)


def test_labels_that_are_names_flags_or_quantities():
    assert label_names(open_arrays(X, np.array([b"dog", b"cat", b"cat", b"emu"]))) == ["dog", "cat", "cat", "emu"]
    assert open_arrays(X, np.array([[1, 1], [0, 1], [0, 0], [1, 0]])).labels.dtype == bool
    assert open_arrays(X, np.array([[0.5], [1], [2], [3]])).labels.tolist() == [0.5, 1, 2, 3]
    named = open_dataset({"x": X, "y": Y, "classes": np.array(["z", "y", "x"])}, RAW)
    assert (label_names(named), named.order_known) == (["x", "z", "y", "x"], True)


def test_npy_files_find_their_labels(tmp_path):
    np.save(tmp_path / "x_test.npy", X)
    assert open_dataset(tmp_path / "x_test.npy", RAW).labels is None
    np.save(tmp_path / "y_test.npy", Y)
    for source in (tmp_path / "x_test.npy", tmp_path):
        assert open_dataset(source, RAW).labels.tolist() == Y.tolist()


def test_a_structured_npy_file_has_named_inputs(tmp_path):
    table = np.zeros(4, [("ids", "i8", 3), ("attention_mask", "i8", 3), ("y", "i4")])
    table["ids"], table["y"] = 7, Y
    np.save(tmp_path / "a.npy", table)
    dataset = open_dataset(tmp_path / "a.npy", RAW)
    assert (list(dataset.inputs), dataset.labels.tolist()) == (["ids", "attention_mask"], Y.tolist())
    assert dataset.inputs["ids"].tolist() == [[7] * 3] * 4


@pytest.mark.parametrize(("scale", "shift", "white"), [(255, 0, 255), (1, 0, 1), (4, -2, None), (9, 0, None)])
def test_float_images_are_judged_by_their_range(scale, shift, white):
    assert open_arrays(np.random.default_rng(0).random((4, 8, 8, 3)) * scale + shift).white == white


def test_a_spectrogram_is_never_stretched_to_fit():
    features = np.random.default_rng(0).normal(size=(2, 49, 40, 1))
    assert open_arrays(features, preprocess=Preprocess(size=(49, 10))).first_input.shape == (2, 49, 40, 1)


def npz_bytes(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


WHOLE = npz_bytes(x=X, y=Y)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.npz", b"", "is empty"),
        ("a.npy", b"", "is empty"),
        ("a.npz", WHOLE[:500], "cut short or damaged"),
        ("a.npz", WHOLE[:500] + b"\xff" + WHOLE[501:], "Bad CRC"),
        ("a.npy", npy_bytes(X)[:500], "cut short"),
        ("a.npy", WHOLE, "Rename it to a.npz"),
        ("a.npz", npy_bytes(X), "Rename it to a.npy"),
        ("a.npz", b"x,y\n1,2\n", "not a NumPy file"),
        ("a.npz", pickle.dumps([1]), "is a pickle"),
        ("a.pkl", pickle.dumps([1]), "never read"),
        ("a.npz", npz_bytes(x=X, y=Y[:3]), r"'x' has 4 samples but 'labels' has shape \(3,\)"),
        ("a.npz", npz_bytes(x=X[:0], y=Y[:0]), "holds no samples"),
        ("a.npz", npz_bytes(y=Y), "no array of inputs"),
        ("a.npz", npz_bytes(x=np.array([[0.0], [1], [np.nan], [3]]), y=Y), "Sample 2 of 'x'"),
        ("a.npz", npz_bytes(x=X, y=np.array([0, np.nan, 1, 1])), "label of sample 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        open_dataset(tmp_path / name, RAW)


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize(("name", "save"), [("a.npz", np.savez), ("a.npy", np.save)])
def test_nothing_is_unpickled(tmp_path, name, save):
    save(tmp_path / name, np.array([MakesAFolder(tmp_path / "unpickled")]))
    with pytest.raises(InputError, match="holds Python objects"):
        open_dataset(tmp_path / name, RAW)
    assert not (tmp_path / "unpickled").exists()


def test_a_decompression_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_FREE_BYTES", 1 << 20)
    np.savez_compressed(tmp_path / "a.npz", x=np.zeros((8, 1 << 20), np.uint8))
    with pytest.raises(InputError, match="decompression bomb"):
        open_dataset(tmp_path / "a.npz", RAW)


@pytest.mark.parametrize(
    ("shape", "cause"), [((10**9, 4), "samples"), ((2, 1 << 31), "1 GiB"), ((10**7, 10**6), "TiB")]
)
def test_a_header_past_the_limits_is_refused(tmp_path, shape, cause):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("x.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
    with pytest.raises(InputError, match=f"limit of .*{cause}"):
        open_dataset(tmp_path / "a.npz", RAW)


@pytest.mark.parametrize("order", [np.ascontiguousarray, np.asfortranarray])
def test_large_arrays_and_their_parts_are_mapped_from_disk(tmp_path, monkeypatch, order):
    for module in (numpy_files, array_cache):
        monkeypatch.setattr(module, "IN_MEMORY_BYTES", 1000)
    for module in (numpy_files, storage):
        monkeypatch.setattr(module, "CHUNK_BYTES", 700)
    np.savez_compressed(tmp_path / "a.npz", x=order(numbered_images(50)), y=np.arange(50))
    for samples in (None, 20):
        dataset = open_dataset(tmp_path / "a.npz", RAW, samples=samples)
        assert isinstance(dataset.first_input, np.memmap)
        assert shades(dataset) == dataset.labels.tolist()


READ_ALL = """
import sys
import psutil
from edgebench.data.preprocess import PRESETS
from edgebench.data.sources import open_dataset
from edgebench.data.storage import chunks

before = psutil.Process().memory_info().rss
dataset = open_dataset(sys.argv[1], PRESETS["raw"])
grown = [psutil.Process().memory_info().rss - before for chunk in chunks(dataset.first_input) if chunk.sum() == 0]
print(len(grown), max(grown) >> 20, *(name for name in ("torch", "sklearn", "scipy") if name in sys.modules))
"""


def test_reading_takes_little_memory_and_no_heavy_library(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.float32, (512, 1 << 18)).flush()
    printed = subprocess.check_output([sys.executable, "-c", READ_ALL, tmp_path / "a.npy"], text=True)
    chunks, grown_mib, *imported = printed.split()
    assert (chunks, imported) == ("64", [])
    assert int(grown_mib) < 128


def test_the_cache_drops_what_was_used_longest_ago(fresh_home, monkeypatch):
    monkeypatch.setattr(array_cache, "CACHE_BYTES", 2500)
    built = []
    for age, key in enumerate("abacab"):
        array, _ = array_cache.cached_array(
            key, key, 1000, lambda _, key=key: built.append(key) or [np.zeros(1000, "u1")]
        )
        os.utime(os.path.dirname(array.filename), (age, age))
    assert "".join(built) == "abcb"
