"""Live data: arrays, a torch Dataset or DataLoader, any iterable of samples, or a user's function that returns one."""

import inspect
import tempfile
from collections.abc import Iterator, Mapping, Sized
from contextlib import ExitStack
from typing import IO, Any

import numpy as np

from edgebench.basics import progress
from edgebench.basics.errors import InputError
from edgebench.basics.files import key_digest
from edgebench.basics.folders import cache_folder
from edgebench.data.arrays import LABEL_KEYS, array_source, named_source
from edgebench.data.dataset import Array, Source, Split
from edgebench.data.limits import check_size
from edgebench.data.sample_files import file_source, with_labels
from edgebench.data.storage import array_digest
from edgebench.data.user_code import blamed_on_user, load_function


def factory_source(reference: str, split: Split) -> Source:
    function = load_function(reference)
    with blamed_on_user(reference):
        data = function(split=split) if takes_split(reference) else function()
    return object_source(reference, data)


def takes_split(reference: str) -> bool:
    return "split" in inspect.signature(load_function(reference)).parameters


def object_source(name: str, data: Any) -> Source:
    with blamed_on_user(name):
        if _is_array(data):
            data = {"x": data}
        elif isinstance(data, tuple) and len(data) == 2 and (_is_array(data[0]) or isinstance(data[0], Mapping)):
            data = _named(data)
        if isinstance(data, Mapping):
            arrays = {str(key): _stacked(value) for key, value in data.items()}
            return named_source(name, arrays, _identity(arrays))
        if _is_plain_image_folder(data):
            source = file_source(name, [str(path) for path, _ in data.samples])
            return with_labels(source, np.array([label for _, label in data.samples]), tuple(data.classes), True)
        inputs, labels = _collect(name, data)
    classes = getattr(getattr(data, "dataset", data), "classes", None)
    return array_source(name, inputs, labels, _identity(inputs | ({} if labels is None else {"y": labels})), classes)


def _is_plain_image_folder(data: Any) -> bool:
    """Its files can be resized for each model, and cached."""
    return type(data).__name__ == "ImageFolder" and data.transform is None and data.target_transform is None


def _collect(name: str, data: Any) -> tuple[dict[str, Array], Array | None]:
    """Read every sample once, into temporary files that are then memory-mapped."""
    files: dict[str, IO[bytes]] = {}
    first: dict[str, Array] = {}
    labels, count = [], 0
    with ExitStack() as stack, progress.task(f"Reading {name}") as task:
        for count, sample in enumerate(_samples(name, data), 1):
            if "y" in sample:
                labels.append(sample.pop("y"))
            arrays = {key: array for key, value in sample.items() if (array := _array(value)).dtype.kind in "biuf"}
            if not first:
                first = arrays
                files = {key: stack.enter_context(tempfile.TemporaryFile(dir=cache_folder("data"))) for key in first}
            if not arrays or _forms(arrays) != _forms(first):
                raise InputError(
                    f"Sample {count - 1} of {name} is {_forms(arrays) or 'not numbers'} but the first is "
                    f"{_forms(first) or 'no array'}. Resize or pad all samples to one shape."
                )
            check_size(name, count, sum(array.nbytes for array in arrays.values()))
            for key, array in arrays.items():
                files[key].write(array.tobytes())
            task.advance()
        check_size(name, count, 0)
        inputs: dict[str, Array] = {}
        for key, file in files.items():
            file.flush()
            inputs[key] = np.memmap(file, first[key].dtype, "r", shape=(count, *first[key].shape))
    return inputs, _stacked(labels) if labels else None


def _samples(name: str, data: Any) -> Iterator[dict[str, Any]]:
    if hasattr(data, "collate_fn") and data.batch_sampler is not None:
        if data.drop_last:
            raise InputError(f"{name} is a DataLoader with drop_last, which leaves samples out. Give its dataset.")
        if data.batch_size and "Random" in type(data.sampler).__name__:
            from torch.utils.data import DataLoader

            # Shuffled, the same samples would pass for other data each time, and a test split could not be held out.
            data = DataLoader(data.dataset, data.batch_size, sampler=sorted(data.sampler), collate_fn=data.collate_fn)
        for batch in map(_named, data):
            yield from (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))
    elif hasattr(data, "__iter__"):
        yield from map(_named, data)
    elif isinstance(data, Sized) and hasattr(data, "__getitem__"):
        for index in range(len(data)):
            with blamed_on_user(f"Sample {index} of {name}"):
                sample = data[index]
            yield _named(sample)
    else:
        raise InputError(f"{name} is a {type(data).__name__}. Give a Dataset, (x, y), or a dict of arrays.")


def _named(sample: Any) -> dict[str, Any]:
    """Inputs by name or position, and the label as 'y'."""
    if isinstance(sample, Mapping):
        return {"y" if key in LABEL_KEYS else str(key): value for key, value in sample.items()}
    if not isinstance(sample, tuple | list):
        return {"x": sample}
    inputs, label = (sample[:-1], {"y": sample[-1]}) if len(sample) > 1 else (sample, {})
    if isinstance(inputs[0], Mapping):
        return {**inputs[0], **label}
    if len(inputs) == 1 and isinstance(inputs[0], tuple | list) and _is_array(inputs[0][0]):
        inputs = inputs[0]
    return ({"x": inputs[0]} if len(inputs) == 1 else {str(at): value for at, value in enumerate(inputs)}) | label


def _stacked(values: Any) -> Array:
    """Labels that differ in shape, such as boxes, stay objects for the user's own metric."""
    if _is_array(values):
        array = _array(values)
        return array.astype(str) if array.dtype == object and all(isinstance(v, str) for v in array) else array
    items = [{key: _array(part) for key, part in v.items()} if isinstance(v, Mapping) else _array(v) for v in values]
    arrays = [item for item in items if isinstance(item, np.ndarray)]
    if len(arrays) == len(items) and len({array.shape for array in arrays}) == 1:
        return np.stack(arrays)
    return np.fromiter(items, object, len(items))


def _array(value: Any) -> Array:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
    elif hasattr(value, "getbands") and value.mode not in ("P", "L", "RGB"):
        from edgebench.data.images import is_gray, to_8_bits

        value = to_8_bits(value, 1 if is_gray(value) else 3)
    return np.asarray(value)


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__")


def _forms(arrays: Mapping[str, Array]) -> str:
    return ", ".join(f"{array.dtype}{list(array.shape)}" for array in arrays.values())


def _identity(arrays: Mapping[str, Array]) -> str:
    return key_digest({key: array_digest(array) for key, array in arrays.items() if array.ndim})
