"""Turns stored samples into the tensor that a model's input wants. The host calls this too."""

from typing import Any, NamedTuple, Tuple

import numpy as np

# ITU-R BT.601, as Pillow and torchvision use.
GRAY_WEIGHTS = (0.299, 0.587, 0.114)


class InputFeed(NamedTuple):
    """The steps from stored samples to one input, in the order that they are applied."""

    name: str
    dtype: str
    shape: Tuple[int, ...]  # as the model is called: batch first, nothing dynamic
    channels: str = "keep"  # or "reverse", "gray", "repeat", on the stored samples' last axis
    multiply: Tuple[float, ...] = ()  # one value, or one for each channel
    add: Tuple[float, ...] = ()
    axes: Tuple[int, ...] = ()  # a transposition, batch axis included
    scale: float = 0.0  # 0: not quantized
    zero_point: int = 0

    @property
    def batch(self) -> int:
        return self.shape[0] if self.shape else 1


def prepare(samples: "np.ndarray[Any, Any]", feed: InputFeed) -> "np.ndarray[Any, Any]":
    """Return a contiguous array for the input, with as many rows as `samples` has."""
    values = samples
    if feed.channels == "reverse":
        values = values[..., ::-1]
    elif feed.channels == "gray":
        values = np.dot(values, np.array(GRAY_WEIGHTS, np.float32))[..., None]
    elif feed.channels == "repeat":
        values = np.repeat(values, 3, axis=-1)
    if feed.multiply:
        values = values.astype(np.float32) * np.array(feed.multiply, np.float32)
    if feed.add:
        values = values + np.array(feed.add, np.float32)
    if feed.axes:
        values = values.transpose(feed.axes)
    if feed.scale:
        limits = np.iinfo(feed.dtype)
        values = np.clip(np.rint(values / np.float32(feed.scale)) + feed.zero_point, limits.min, limits.max)
    return np.ascontiguousarray(values, feed.dtype).reshape((len(samples),) + tuple(feed.shape[1:]))
