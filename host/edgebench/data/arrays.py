"""Data that is a set of named arrays, wherever they came from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edgebench.basics import progress
from edgebench.basics.errors import InputError
from edgebench.basics.files import key_digest
from edgebench.data.array_cache import cached_array, rows_at
from edgebench.data.classes import tidy_name
from edgebench.data.dataset import Array, Loaded, Source, are_indexes, are_multi_hot
from edgebench.data.labels import are_masks, tidy_labels
from edgebench.data.limits import check_size
from edgebench.data.preprocess import Preprocess
from edgebench.data.sample_files import in_threads
from edgebench.data.storage import CHUNK_BYTES, array_digest, chunks

LABEL_KEYS = ("y", "labels", "label", "targets", "target", "y_true")
CLASS_KEYS = ("classes", "class_names", "label_names", "target_names")
MIN_IMAGE_SIDE = 4
OVERSHOOT = 0.2  # past black and white, as bicubic resizing or added noise leave it


def named_source(name: str, arrays: Mapping[str, Array], identity: str) -> Source:
    """Tell inputs, labels and class names apart by what the arrays are called."""
    keys = {key.lower(): key for key in arrays}
    label_key = next((keys[key] for key in LABEL_KEYS if key in keys), None)
    if label_key is None and len(keys) == 2:
        label_key = next((keys[key] for key in ("arr_1", "masks") if key in keys), None)
    class_key = next((keys[key] for key in CLASS_KEYS if key in keys), None)
    inputs = {
        key: array
        for key, array in arrays.items()
        if key not in (label_key, class_key) and array.ndim and array.dtype.kind in "biuf"
    }
    if not inputs:
        raise InputError(f"{name} has no array of inputs, only: {', '.join(arrays) or 'nothing'}. Save them as 'x'.")
    classes = [str(text) for text in arrays[class_key].astype(str).ravel()] if class_key else None
    return array_source(name, inputs, arrays[label_key] if label_key else None, identity, classes)


def array_source(
    name: str,
    inputs: Mapping[str, Array],
    labels: Array | None,
    identity: str,
    classes: Sequence[str] | None = None,
    white: float | None = None,
) -> Source:
    """`identity` is a hash of the content. `white` is given where the values would not tell it."""
    ordered = dict(
        sorted(inputs.items(), key=lambda item: _as_images(_without_alpha(item[1]), item[1].dtype == np.uint8) is None)
    )
    first_key, first = next(iter(ordered.items()))
    for key, array in (ordered | ({} if labels is None else {"labels": labels})).items():
        if array.shape[:1] != first.shape[:1]:
            raise InputError(
                f"In {name}, '{first_key}' has {len(first)} samples but '{key}' has shape {array.shape}. "
                "The first axis of every array must be the samples."
            )
        check_size(name, len(array), array[:1].nbytes)
    if first.size == 0:
        raise InputError(f"The samples of {name} are empty: '{first_key}' has shape {first.shape}.")
    implied, order_known = None, True
    if labels is not None:
        labels, implied, order_known = tidy_labels(labels, name)
        if classes and order_known and (are_indexes(labels) or are_multi_hot(labels)):
            implied = _checked_classes(name, labels, classes)
    load = _Arrays(name, ordered, labels, identity, white).load
    return Source(name, len(first), load, identity, identity, labels, implied, order_known)


def _checked_classes(name: str, labels: Array, classes: Sequence[str]) -> tuple[str, ...]:
    fits = labels.shape[1] == len(classes) if labels.ndim == 2 else 0 <= labels.min() <= labels.max() < len(classes)
    if not fits:
        raise InputError(f"{name} names {len(classes)} classes, which its labels do not fit. Number them from 0.")
    return tuple(map(tidy_name, classes))


@dataclass(frozen=True)
class _Arrays:
    name: str
    inputs: dict[str, Array]
    labels: Array | None
    version: str
    white: float | None

    def load(self, indexes: Array, preprocess: Preprocess) -> Loaded:
        # A fourth channel is alpha, unless the model is not known to take fewer.
        arrays = {
            key: _without_alpha(array) if preprocess.model_channels else array for key, array in self.inputs.items()
        }
        first = next(iter(arrays.values()))
        white = self.white or _white_of(first)
        images = _as_images(first, white is not None or preprocess.size is not None)
        if images is None and first.dtype != np.uint8 and preprocess.rescale is not True:
            white = None
        # A spectrogram or a sensor's trace that is stretched to fit would give a plausible, wrong score.
        resizes = images is not None and (white is not None or images.shape[3] == 3) and _resizes(images, preprocess)
        inputs = {}
        for key, array in arrays.items():
            twin = images is not None and (array.shape, array.dtype) == (first.shape, first.dtype)
            view = _as_images(array, True) if twin else None
            if view is not None and resizes:
                inputs[key] = self._resized(key, view, indexes, preprocess)
            else:
                inputs[key] = rows_at(
                    array if view is None else view, indexes, f"{self.version}/{key}/{twin}/{array.shape}"
                )
            self._refuse_nan(key, inputs[key], indexes)
        masks = self._resized_labels(images, indexes, preprocess) if images is not None and resizes else None
        return Loaded(inputs, images is not None, white, masks)

    def _resized_labels(self, images: Array, indexes: Array, preprocess: Preprocess) -> Array | None:
        maps = None if self.labels is None else _as_images(self.labels, True)
        if maps is None or maps.shape[1:3] != images.shape[1:3]:
            return None
        is_mask = are_masks(maps)
        resized = self._resized("labels", maps, indexes, preprocess, is_mask=is_mask)
        return resized[..., 0] if is_mask else resized

    def _resized(self, key: str, images: Array, indexes: Array, preprocess: Preprocess, is_mask: bool = False) -> Array:
        from edgebench.data.images import fit_array

        def make(_: list[str]) -> Iterator[Array]:
            with progress.task(f"Resizing {self.name}", len(indexes)) as task:
                for chunk in chunks(images, indexes):

                    def fit(row: int, chunk: Array = chunk) -> Array:
                        return fit_array(chunk[row], preprocess, self.name, is_mask=is_mask)[None]

                    yield from in_threads(fit, np.arange(len(chunk)))
                    task.advance(len(chunk))

        cache_key = key_digest(self.version, key, preprocess.geometry(), array_digest(indexes))
        return cached_array(cache_key, self.name, len(indexes), make)[0]

    def _refuse_nan(self, key: str, array: Array, indexes: Array) -> None:
        start = 0
        for chunk in chunks(array) if array.dtype.kind == "f" else ():
            if not np.isfinite(chunk).all():
                row = start + np.isfinite(chunk).reshape(len(chunk), -1).all(axis=1).argmin()
                raise InputError(
                    f"Sample {indexes[row]} of '{key}' in {self.name} has NaN or infinity. Correct or remove it."
                )
            start += len(chunk)


def _resizes(images: Array, preprocess: Preprocess) -> bool:
    if preprocess.size is None or (preprocess.keep_fitting and images.shape[1:3] == preprocess.size):
        return False
    # Floats of the right size have been through the user's own transform, and must not be cropped again.
    return images.shape[1:3] != preprocess.size or (images.dtype == np.uint8 and preprocess.crop_fraction != 1)


def _without_alpha(array: Array) -> Array:
    is_rgba = array.shape[3:] == (4,) and array.dtype == np.uint8 and min(array.shape[1:3]) > MIN_IMAGE_SIDE
    return array[..., :3] if is_rgba else array


def _as_images(array: Array, may_lack_channels: bool) -> Array | None:
    """An NHWC view, if the array has the shape of images."""
    if array.ndim == 3 and may_lack_channels:
        array = array[..., None]
    if array.ndim != 4:
        return None
    for view in (array, array.transpose(0, 2, 3, 1)):
        if view.shape[3] in (1, 3) and min(view.shape[1:3]) >= MIN_IMAGE_SIDE:
            return view
    return None


def _white_of(array: Array) -> float | None:
    """The value of a white pixel, judged from samples all over the array; None if they cannot be pixels."""
    if array.dtype in (np.uint8, np.uint16):
        return float(np.iinfo(array.dtype).max)
    probe = np.asarray(array[:: max(1, array.nbytes // CHUNK_BYTES)])
    low, high = float(probe.min()), float(probe.max())
    white = 255.0 if high > 100 else 1.0
    slack = OVERSHOOT * white if array.dtype.kind == "f" else 0
    return white if -slack <= low and high <= white + slack and array.dtype != np.int8 else None
