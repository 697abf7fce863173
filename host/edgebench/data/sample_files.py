"""Data in which each sample is a file of its own: decoded on every core, once, and then read from the cache."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgebench.basics import progress
from edgebench.basics.errors import InputError
from edgebench.basics.files import key_digest
from edgebench.data.array_cache import cached_array
from edgebench.data.dataset import Array, Loaded, Source
from edgebench.data.limits import check_size
from edgebench.data.preprocess import Preprocess
from edgebench.data.storage import array_digest

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm", ".avif", ".jp2"),
)
SOUND_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")
SAMPLE_SUFFIXES = IMAGE_SUFFIXES + SOUND_SUFFIXES
THREADS = min(os.cpu_count() or 1, 16)
FILES_AHEAD = 16 * THREADS
GRAY_PROBES = 16


def file_source(name: str, paths: Sequence[str], masks: Sequence[str] = ()) -> Source:
    """Images or sounds, without labels unless each image has a mask."""
    check_size(name, len(paths), 0)
    sounds = [path.lower().endswith(SOUND_SUFFIXES) for path in paths]
    if any(sounds) and not all(sounds):
        examples = f"{paths[sounds.index(False)]} and {paths[sounds.index(True)]}"
        raise InputError(f"{name} mixes images and sounds, such as {examples}. Keep them apart.")
    try:
        states = [(path, os.stat(path)) for path in (*paths, *masks)]
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. Restore or remove it.") from None
    identity = key_digest([(os.path.basename(path), state.st_size) for path, state in states])
    version = key_digest([(path, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for path, state in states])
    files = _Files(name, paths, masks, version)
    return Source(name, len(paths), files.load_sounds if sounds[0] else files.load_images, identity, version)


def with_labels(source: Source, labels: Array, classes: tuple[str, ...] | None, order_known: bool) -> Source:
    identity = key_digest(source.identity, classes, array_digest(labels))
    return replace(source, labels=labels, classes=classes, order_known=order_known, identity=identity)


@dataclass(frozen=True)
class _Files:
    name: str
    paths: Sequence[str]
    masks: Sequence[str]
    version: str

    def load_sounds(self, indexes: Array, preprocess: Preprocess) -> Loaded:
        from edgebench.data.audio import read_clip

        if (audio := preprocess.audio) is None:
            raise InputError(
                f"{self.name} holds sounds. Say what the model takes: --preprocess log-mel, waveform, or a YAML file "
                "with an `audio:` section."
            )
        clips, _ = self._decoded(audio.model_dump(), indexes, lambda at, _: read_clip(Path(self.paths[at]), audio))
        return Loaded({"x": clips}, is_image=False, white=None)

    def load_images(self, indexes: Array, preprocess: Preprocess) -> Loaded:
        from edgebench.data import images

        probes = self.paths[:: -(-len(self.paths) // GRAY_PROBES)]
        channels = preprocess.model_channels or (
            1 if all(images.is_gray(images.open_image(Path(path))) for path in probes) else 3
        )

        def read(index: int, warnings: list[str]) -> Array:
            path = Path(self.paths[index])
            image = images.open_image(path)
            if images.is_stencil(image):
                raise InputError(
                    f"{path} is one color on a transparent background, so without its alpha it would be blank. "
                    "Save the images on the background that the model was trained with."
                )
            if not warnings and images.is_dim(image):
                warnings.append(
                    f"16-bit images such as {path} use only their lowest 12 bits, and are nearly black in 8 bits. "
                    "Scale them as in training, and save them in an .npz file."
                )
            return images.fit_image(images.to_8_bits(image, channels), preprocess, path)

        def read_mask(index: int, _: list[str]) -> Array:
            path = Path(self.masks[index])
            mask = images.open_image(path)
            values = np.asarray(mask).reshape(mask.height, mask.width, -1)[..., :3]
            if (values != values[..., :1]).any() or values.max() > 255:
                raise InputError(f"{path} is not a mask of class numbers. Save it as an 8-bit gray or palette image.")
            return images.fit_array(values[..., :1].astype(np.uint8), preprocess, path, is_mask=True)[..., 0]

        pixels, warnings = self._decoded((preprocess.geometry(), channels), indexes, read)
        masks = self._decoded((preprocess.geometry(), "masks"), indexes, read_mask)[0] if self.masks else None
        return Loaded({"x": pixels}, True, 255.0, masks, tuple(warnings[:1]))

    def _decoded(
        self, settings: object, indexes: Array, read: Callable[[int, list[str]], Array]
    ) -> tuple[Array, Sequence[str]]:
        def make(warnings: list[str]) -> Iterator[Array]:
            shape = None
            with progress.task(f"Reading {self.name}", len(indexes)) as task:
                for index, sample in zip(indexes, in_threads(lambda at: read(at, warnings), indexes), strict=True):
                    if (shape := shape or sample.shape) != sample.shape:
                        raise InputError(
                            f"The images of {self.name} differ in size, from {self.paths[index]} on, and the model "
                            "does not fix one. Give --shape, or `size:` in the preprocessing."
                        )
                    task.advance()
                    yield sample[None]

        return cached_array(key_digest(self.version, settings, array_digest(indexes)), self.name, len(indexes), make)


def in_threads(work: Callable[[int], Array], indexes: Array) -> Iterator[Array]:
    """Results in order, with only a few held at a time. Pillow and numpy release the GIL while they work."""
    with ThreadPoolExecutor(THREADS) as pool:
        running: Iterator[Array] = iter(())
        for start in range(0, len(indexes), FILES_AHEAD):
            ready, running = running, pool.map(work, indexes[start : start + FILES_AHEAD].tolist())
            yield from ready
        yield from running
