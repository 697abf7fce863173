"""A study's training, validation and test data, which never overlap and agree on their classes."""

import dataclasses
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pydantic

from edgebench.basics.errors import InputError
from edgebench.basics.files import key_digest
from edgebench.basics.settings import RelativePath, Settings
from edgebench.data.classes import few_of, find_names, order_notes, with_classes
from edgebench.data.dataset import Array, Dataset, Source, Split, are_indexes, are_multi_hot
from edgebench.data.label_files import read_label_file
from edgebench.data.limits import MAX_CLASSES
from edgebench.data.objects import takes_split
from edgebench.data.preprocess import Preprocess, PreprocessField
from edgebench.data.sources import SourceField, check_exists, find_source, load_part, open_dataset
from edgebench.data.split_names import NoSuchSplit
from edgebench.data.subsets import stratified_order
from edgebench.data.user_code import function_beside_file, names_function

VAL_SHARE = 0.1
MAX_VAL_SAMPLES = 5000
TEST_SHARE = 0.2


class DataSpec(Settings):
    train: SourceField | None = None
    val: SourceField | None = None
    test: SourceField | None = None
    preprocess: PreprocessField | None = None
    labels: RelativePath | None = None
    task: str | None = None
    metric: Annotated[str, pydantic.AfterValidator(function_beside_file)] | None = None


class _Part(NamedTuple):
    source: Source
    order: Array  # of the samples that belong to the split; every leading part is stratified
    notes: tuple[str, ...] = ()


class Splits:
    """Nothing is read until it is asked for, and then only once. `classes` are the model's, where it names them."""

    def __init__(
        self, spec: DataSpec, *, seed: int = 0, samples: int | None = None, classes: Sequence[str] | None = None
    ) -> None:
        self.spec = spec
        self._given: dict[Split, object] = {"train": spec.train, "val": spec.val, "test": spec.test}
        self._seed, self._samples, self._model_classes = seed, samples, classes
        self._opened: dict[str, Dataset] = {}
        self._loaded: dict[tuple[str, Preprocess], Dataset] = {}  # before classes are applied
        self._found: dict[object, _Part] = {}
        self._lock = threading.RLock()

    @classmethod
    def of_objects(
        cls,
        *,
        train: object = None,
        val: object = None,
        test: object = None,
        spec: DataSpec | None = None,
        **options: Any,
    ) -> "Splits":
        """Splits from live data or names of sources, each taking the place of the one in `spec`."""
        splits = cls(spec or DataSpec(), **options)
        live: dict[Split, object] = {"train": train, "val": val, "test": test}
        splits._given |= {split: data for split, data in live.items() if data is not None}
        return splits

    def for_model(self, classes: Sequence[str] | None) -> "Splits":
        """The same data for a model with these classes. What either has read is not read again."""
        other = Splits(self.spec, seed=self._seed, samples=self._samples, classes=classes)
        other._given, other._found, other._loaded, other._lock = self._given, self._found, self._loaded, self._lock
        return other

    def check(self) -> None:
        """Refuse what can be seen to be wrong at once."""
        for source in self._given.values():
            check_exists(source)
        self._listed_classes  # noqa: B018

    @property
    def has_train(self) -> bool:
        return self._given["train"] is not None

    def train(self, preprocess: Preprocess) -> Dataset:
        if (dataset := self._open("train", preprocess, None)) is None:
            raise InputError("This needs training data. Name it as `train:` under `data:` in the study.")
        return dataset

    def val(self, preprocess: Preprocess) -> Dataset | None:
        return self._open("val", preprocess, self._samples)

    def test(self, preprocess: Preprocess) -> Dataset | None:
        return self._open("test", preprocess, self._samples)

    def calibration(self, preprocess: Preprocess, count: int) -> Dataset | None:
        """Shuffled samples of the training data, or else of the validation data."""
        return self._open("train" if self.has_train else "val", preprocess, count, shuffled=True)

    def more_to_train_on(self, given: str, preprocess: Preprocess) -> Dataset:
        """Samples from a step's own source, without any that the study holds out."""
        extra = self._whole(given, "train")
        shared = [split for split, part in self._parts().items() if _same(part, extra)]
        if "train" in shared:
            return self.train(preprocess)
        if shared:
            raise InputError(f"{extra.source.name} is the study's {shared[0]} data, which no step may train on.")
        return open_dataset(given, preprocess, split="train")

    @property
    def cuts_val_from_train(self) -> bool:
        parts = self._parts()
        return "train" in parts and _same(parts["train"], parts["val"])

    def class_names(self) -> tuple[str, ...] | None:
        """The classes that a model for this data has. Test folders alone do not tell: they may lack some."""
        if self._listed_classes:
            return self._listed_classes
        sources = {split: part.source for split, part in self._parts().items()}
        if "train" not in sources or not (names := sources["train"].classes):
            return next((each.classes for each in sources.values() if each.classes and each.order_known), None)
        for source in sources.values():
            found = find_names(source.classes or (), names) if not source.order_known else []
            if lacking := [name for name, at in zip(source.classes or (), found, strict=False) if at is None]:
                raise InputError(
                    f"{source.name} has classes that {sources['train'].name} lacks: {few_of(lacking)}. "
                    "Spell them alike, or list all classes in a file and name it as `labels:`."
                )
        return names

    def class_count(self) -> int | None:
        if names := self.class_names():
            return len(names)
        parts = self._parts()
        labels = parts["train"].source.labels if "train" in parts else None
        if labels is not None and are_multi_hot(labels):
            return int(labels.shape[1])
        if not are_indexes(labels) or self.spec.task not in (None, "classification"):
            return None
        every = [part.source.labels for part in parts.values() if are_indexes(part.source.labels)]
        count = 1 + max(int(each.max()) for each in every if each is not None)
        if count > MAX_CLASSES:
            raise InputError(f"The labels run up to {count - 1:,}, past the limit of {MAX_CLASSES:,} classes.")
        return count

    def fingerprint(self) -> str:
        """Changes whenever the training or validation samples may have. Those decide what is built."""
        parts = {
            split: (part.source.identity, part.source.version, len(part.order))
            for split, part in self._parts().items()
            if split != "test"
        }
        return key_digest(parts, self._seed, self._listed_classes)

    @cached_property
    def _listed_classes(self) -> tuple[str, ...] | None:
        if self.spec.labels:
            return read_label_file(self.spec.labels)
        return tuple(self._model_classes) if self._model_classes else None

    def _open(self, split: Split, preprocess: Preprocess, count: int | None, shuffled: bool = False) -> Dataset | None:
        if (part := self._parts().get(split)) is None:
            return None
        key = key_digest(split, preprocess.geometry(), count, shuffled)
        with self._lock:
            if key not in self._opened:
                if (key, preprocess) not in self._loaded:
                    indexes = part.order[:count] if shuffled else np.sort(part.order[:count])
                    self._loaded[key, preprocess] = load_part(part.source, indexes, preprocess)
                dataset = self._loaded[key, preprocess]
                notes = part.notes if self._listed_classes else (*part.notes, *order_notes(dataset))
                self._opened[key] = dataclasses.replace(self._with_common_classes(dataset), notes=notes)
        return dataclasses.replace(self._opened[key], preprocess=preprocess)

    def _with_common_classes(self, dataset: Dataset) -> Dataset:
        if self._listed_classes:
            listed = with_classes(dataset, self._listed_classes)
            return dataclasses.replace(listed, names_outputs=self.spec.labels is not None)
        train = self._parts()["train"].source if self.has_train else None
        if train and train.classes and dataset.classes and None not in find_names(dataset.classes, train.classes):
            return dataclasses.replace(with_classes(dataset, train.classes), order_known=train.order_known)
        return dataset

    def _parts(self) -> dict[Split, _Part]:
        with self._lock:
            return self._divided

    @cached_property
    def _divided(self) -> dict[Split, _Part]:
        parts = {split: self._whole(given, split) for split, given in self._given.items() if given is not None}
        train, val, test = parts.get("train"), parts.get("val"), parts.get("test")
        if train and test is None:
            parts["test"] = test = self._own_split("test") or train
        if train and test and _same(train, test):
            # The seed stays out of it, so that runs with different seeds are tested on the same samples.
            order = stratified_order(train.source.labels, train.source.count, 0)
            held, rest = _cut(train, order, round(len(order) * TEST_SHARE))
            note = f"Tested on a fifth of {train.source.name}, held out from training here. Weights may have seen it."
            parts["test"] = _Part(train.source, held, (note,))
            parts["train"] = train = _Part(train.source, train.order[np.isin(train.order, rest)])
        if val and test and _same(val, test) and not (train and _same(train, val)):
            doubt = "The validation and test data are the same, so choices made on one flatter the score on the other."
            source = dataclasses.replace(test.source, warnings=(*test.source.warnings, doubt))
            parts["test"] = test._replace(source=source)
        if train and val is None and (own := self._own_split("val")) and not (test and _same(own, test)):
            parts["val"] = val = own
        if train and (val is None or _same(train, val)):
            held, rest = _cut(train, train.order, min(round(len(train.order) * VAL_SHARE), MAX_VAL_SAMPLES))
            parts["val"], parts["train"] = _Part(train.source, held), _Part(train.source, rest)
        return parts

    def _own_split(self, split: Split) -> _Part | None:
        """Another split of training data that holds several. Other files come back as they are."""
        given = self._given["train"]
        if not isinstance(given, str | Path) or names_function(str(given)):
            return None
        try:
            return self._whole(given, split)
        except NoSuchSplit:
            return None

    def _whole(self, given: object, split: Split) -> _Part:
        # Live data may differ each time that it is read, and would then not be seen to be the same.
        named = isinstance(given, str | Path)
        is_factory = named and names_function(str(given))
        key = (str(given), None if is_factory and not takes_split(str(given)) else split) if named else id(given)
        if key not in self._found:
            source = find_source(given, split)
            self._found[key] = _Part(source, stratified_order(source.labels, source.count, self._seed))
        return self._found[key]


def _same(one: _Part, other: _Part) -> bool:
    return (one.source.identity, one.source.version) == (other.source.identity, other.source.version)


def _cut(part: _Part, order: Array, count: int) -> tuple[Array, Array]:
    if len(order) < 2:
        raise InputError(f"{part.source.name} has too few samples to hold some out. Give more, or name `val:` too.")
    return order[: max(1, count)], order[max(1, count) :]
