"""Finds out what kind of data a user has named, and opens it."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic

from edgebench.basics.errors import InputError, suggestion
from edgebench.basics.files import key_digest
from edgebench.basics.settings import beside_file
from edgebench.data import named_sets
from edgebench.data.array_cache import rows_at
from edgebench.data.dataset import Array, Dataset, Source, Split, are_indexes
from edgebench.data.folders import entries_of, folder_source
from edgebench.data.lists import list_source
from edgebench.data.numpy_files import npy_folder_source, npy_source, npz_source
from edgebench.data.objects import factory_source, object_source
from edgebench.data.preprocess import Preprocess
from edgebench.data.published import cifar_source, published_source
from edgebench.data.sample_files import SAMPLE_SUFFIXES, file_source
from edgebench.data.split_names import SPLIT_WORDS, choose_split
from edgebench.data.storage import array_digest
from edgebench.data.subsets import stratified_order
from edgebench.data.user_code import function_beside_file, names_function

_LISTS = (".csv", ".tsv", ".txt")
_OTHER_FILES = {
    (".pkl", ".pickle", ".pt", ".pth", ".joblib"): "Pickles can run code and are never read. Save it with numpy.savez",
    (".xlsx", ".xls", ".ods", ".numbers"): "Save the sheet as CSV",
    (".zip", ".tar", ".7z", ".rar"): "Unpack it, and name the folder",
    (".py",): "Name the function in it too, as in data.py:make",
}


def _beside_study(given: Any, info: pydantic.ValidationInfo) -> Any:
    if not isinstance(given, str | Path):
        return given
    text = str(given).strip()
    if not text:
        raise ValueError("name a folder, a file or a data set")
    if names_function(text):
        return function_beside_file(text, info)
    # A folder that happens to be called digits must not change what the name means; ./digits names the folder.
    return text if isinstance(given, str) and named_sets.set_named(text) else str(beside_file(text, info))


SourceField = Annotated[str, pydantic.BeforeValidator(_beside_study)]


def open_dataset(
    source: object, preprocess: Preprocess, *, split: Split = "test", samples: int | None = None, seed: int = 0
) -> Dataset:
    """`split` matters only for data that holds several."""
    found = find_source(source, split)
    return load_part(found, np.sort(stratified_order(found.labels, found.count, seed)[:samples]), preprocess)


def source_fingerprint(source: object, split: Split = "train") -> str:
    found = find_source(source, split)
    return key_digest(found.identity, found.version)


def load_part(source: Source, indexes: Array, preprocess: Preprocess) -> Dataset:
    loaded = source.load(indexes, preprocess)
    labels = loaded.masks
    if labels is None and source.labels is not None:
        labels = rows_at(source.labels, indexes, f"{source.identity}/labels")
    identity = key_digest(source.identity, array_digest(indexes))
    return Dataset(
        name=source.name,
        inputs=loaded.inputs,
        is_image=loaded.is_image,
        labels=labels,
        classes=source.classes,
        identity=identity,
        digest=key_digest(identity, source.version, preprocess.geometry()),
        order_known=source.order_known,
        white=loaded.white,
        preprocess=preprocess,
        warnings=source.warnings + loaded.warnings,
    )


def check_exists(source: object) -> None:
    """Fail early on a path that leads nowhere, without reading or running anything."""
    if not isinstance(source, str | Path) or (isinstance(source, str) and named_sets.set_named(source)):
        return
    text = str(source)
    place = text.rpartition(":")[0] if names_function(text) else text
    path = Path(place).expanduser()
    if (place == text or place.endswith(".py")) and not path.exists():
        nearby = [entry.name for entry in entries_of(path.parent)] if path.parent.is_dir() else []
        hint = suggestion(path.name, [*nearby, *named_sets.NAMES])
        sets = f"Check the path, or name one of {', '.join(named_sets.NAMES)}."
        raise InputError(f"There is no data at {path}. {hint if hint.startswith('Did') else sets}")


def find_source(source: object, split: Split) -> Source:
    if not isinstance(source, str | Path):
        return object_source(f"the {split} data ({type(source).__name__})", source)
    try:
        check_exists(source)
        if isinstance(source, str) and (name := named_sets.set_named(source)):
            return _named_set(name, split)
        if names_function(str(source)):
            return factory_source(str(source), split)
        return _at_path(Path(source).expanduser().absolute(), split)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or source}: {error.strerror}.") from None


def _named_set(name: str, split: Split) -> Source:
    if name == "digits":
        return named_sets.digits_source(split)
    source = _at_path(named_sets.folder_of(name), split)
    classes = named_sets.DOWNLOADS[name].classes
    unnamed = source.classes is None and source.labels is not None and are_indexes(source.labels)
    fits = unnamed and source.labels is not None and 0 <= source.labels.min() <= source.labels.max() < len(classes)
    return dataclasses.replace(source, name=name, classes=classes if fits else source.classes)


def _at_path(path: Path, split: Split) -> Source:
    if path.is_dir():
        return _in_folder(path, split)
    name = path.name.lower()
    if not path.is_file():
        raise InputError(f"{path} is neither a file nor a folder. Save the data first, and name that.")
    if name.endswith(".npz"):
        return npz_source(path, split)
    if name.endswith(".npy"):
        return npy_source(path)
    if name.endswith(_LISTS):
        return list_source(path, split)
    if name.endswith(SAMPLE_SUFFIXES):
        return file_source(str(path), [str(path)])
    if name.endswith((".tar.gz", ".tgz")):
        return cifar_source(path, split)
    fix = next((fix for suffixes, fix in _OTHER_FILES.items() if name.endswith(suffixes)), None)
    kinds = "Name class folders, a CSV list, an .npz or .npy file, or a function as in data.py:make"
    raise InputError(f"{path} is not a kind of data that can be read. {fix or kinds}.")


def _in_folder(folder: Path, split: Split) -> Source:
    if source := published_source(folder, split):
        return source
    entries = entries_of(folder)
    subfolders = [entry.name for entry in entries if entry.is_dir()]
    files = [entry.name for entry in entries if entry.name.lower().endswith((".npz", ".csv", ".tsv"))]
    splits = {SPLIT_WORDS[stem]: name for name in files if (stem := name.lower()[:-4]) in SPLIT_WORDS}
    # "train" is also a class of vehicle, so it makes a split only beside another split, or alone.
    named = {SPLIT_WORDS[name.lower()]: name for name in subfolders if name.lower() in SPLIT_WORDS}
    if len(named) > 1 or len(named) == len(subfolders):
        splits = named | splits
    if splits:
        return _at_path(folder / splits[choose_split(folder, splits, split)], split)
    if not subfolders and (arrays := [Path(entry.path) for entry in entries if entry.name.lower().endswith(".npy")]):
        return npy_folder_source(folder, arrays, split)
    source = folder_source(folder)
    if files and source.labels is None:
        advice = f"{folder} is read without labels. If {files[0]} holds them, name that file as the data."
        return dataclasses.replace(source, warnings=(*source.warnings, advice))
    return source
