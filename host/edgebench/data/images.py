"""Decoding and resizing, to the very pixels that timm's and torchvision's evaluation transforms give."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from edgebench.basics.errors import InputError, first_line
from edgebench.data.dataset import Array
from edgebench.data.limits import MAX_IMAGE_PIXELS
from edgebench.data.preprocess import Preprocess, scaled_size

IGNORED_CLASS = 255  # in masks, as Pascal VOC and Cityscapes have it
# Pillow knows more, some of which start other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "PPM", "AVIF", "JPEG2000")
_GRAY_MODES = ("1", "L", "LA", "I", "I;16", "I;16L", "I;16B")

Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or 0, MAX_IMAGE_PIXELS)


def open_image(path: Path) -> Image.Image:
    """Decoded, and turned as its EXIF tag says."""
    try:
        with path.open("rb") as file:
            image = Image.open(file, formats=_FORMATS)
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
    except Image.DecompressionBombError:
        raise InputError(
            f"{path} has more than the limit of {MAX_IMAGE_PIXELS:,} pixels. Shrink or remove it."
        ) from None
    except UnidentifiedImageError:
        cause = "is not an image, whatever its name says" if path.stat().st_size else "is empty"
        raise InputError(f"{path} {cause}. Replace or remove it.") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(f"{path} cannot be read: {first_line(error)}. Replace or remove it.") from None
    if image.mode == "F":
        raise InputError(f"{path} has floating-point pixels, whose range is unknown. Save the images in an .npz file.")
    return image


def is_gray(image: Image.Image) -> bool:
    return image.mode in _GRAY_MODES


def is_dim(image: Image.Image) -> bool:
    """Whether a 16-bit image uses at most 12 of its bits, as many scanners write them."""
    return image.mode.startswith("I") and 0 < np.asarray(image).max() < 1 << 12


def is_stencil(image: Image.Image) -> bool:
    """Whether all of the picture is in its transparency, as in many icons and drawings."""
    if not image.has_transparency_data:
        return False
    *colors, alpha = (band.getextrema() for band in image.convert("RGBA").split())
    return alpha[0] != alpha[1] and all(low == high for low, high in colors)


def to_8_bits(image: Image.Image, channels: int) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip at 255, and turn most of the image white.
        image = Image.fromarray(np.rint(np.asarray(image).clip(0, 65535) / 257).astype(np.uint8))
    elif image.mode == "P":
        image = image.convert("RGBA")  # The direct way warns of palettes with transparency.
    mode = "L" if channels == 1 else "RGB"
    return image if image.mode == mode else image.convert(mode)


def fit_image(image: Image.Image, preprocess: Preprocess, name: object, *, is_mask: bool = False) -> Array:
    """The image's pixels as height, width and channels, at the size that the model takes."""
    if needs_fitting((image.height, image.width), preprocess):
        assert preprocess.size
        height, width = _resized(image.height, image.width, preprocess, preprocess.size)
        if height * width > MAX_IMAGE_PIXELS:
            raise InputError(f"{name} is too narrow ({image.width}x{image.height}) to resize. Crop or remove it.")
        method = "nearest" if is_mask else preprocess.interpolation
        image = image.resize((width, height), Image.Resampling[method.upper()])
        border = preprocess.border_color() if preprocess.resize == "pad" and image.mode != "F" else (0, 0, 0)
        image = _centre(image, preprocess.size, (IGNORED_CLASS,) if is_mask else border)
    return np.asarray(image).reshape(image.height, image.width, -1)


def fit_array(pixels: Array, preprocess: Preprocess, name: object, *, is_mask: bool = False) -> Array:
    """The same for an image that is an array of any number type."""
    if pixels.dtype == np.uint8 and pixels.shape[2] == 3:
        return fit_image(Image.fromarray(pixels), preprocess, name, is_mask=is_mask)
    dtype = np.uint8 if pixels.dtype == np.uint8 else np.int32 if is_mask else np.float32
    planes = [Image.fromarray(plane.astype(dtype)) for plane in np.moveaxis(pixels, 2, 0)]
    return np.concatenate([fit_image(plane, preprocess, name, is_mask=is_mask) for plane in planes], axis=2)


def needs_fitting(size: tuple[int, ...], preprocess: Preprocess) -> bool:
    if preprocess.size is None:
        return False
    return size != preprocess.size or not (preprocess.keep_fitting or preprocess.crop_fraction == 1)


def _resized(height: int, width: int, preprocess: Preprocess, size: tuple[int, int]) -> tuple[int, int]:
    to_height, to_width = scaled_size(preprocess, size)
    if preprocess.resize == "stretch":
        return to_height, to_width
    if preprocess.resize == "crop" and to_height == to_width:  # torchvision rounds the longer side down.
        short, long = sorted((height, width))
        longer = int(to_height * long / short)
        return (longer, to_width) if width <= height else (to_height, longer)
    ratio = (max if preprocess.resize == "pad" else min)(height / to_height, width / to_width)
    return max(1, round(height / ratio)), max(1, round(width / ratio))


def _centre(image: Image.Image, size: tuple[int, int], border: tuple[int, ...]) -> Image.Image:
    top, left = (
        round((has - wanted) / 2) if has >= wanted else -((wanted - has) // 2)
        for has, wanted in zip((image.height, image.width), size, strict=True)
    )
    canvas = Image.new(image.mode, size[::-1], border if image.mode == "RGB" else border[0])
    canvas.paste(image, (-left, -top))
    return canvas
