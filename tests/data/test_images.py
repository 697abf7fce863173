import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from edgebench.artifacts.feeding import module_feed
from edgebench.basics.errors import InputError
from edgebench.data import images
from edgebench.data.preprocess import Preprocess, timm_preprocess
from edgebench.data.sources import open_dataset
from edgebench_agent.worker.feed import prepare
from tests.data.samples import RAW, label_names, save_classes, save_image, shades

ORANGE = (200, 100, 40)


def pixels_of(path):
    return open_dataset(path, RAW.with_channels(3)).first_input[0]


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("a.PNG", Image.new("RGB", (8, 8), ORANGE), ORANGE),
        ("a.png", Image.new("L", (8, 8), 77), (77,) * 3),
        ("a.png", Image.new("1", (8, 8), 1), (255,) * 3),
        ("a.png", Image.new("RGB", (8, 8), ORANGE).quantize(), ORANGE),
        ("a.gif", Image.new("RGB", (8, 8), ORANGE), ORANGE),
        ("a.png", Image.new("RGBA", (8, 8), (*ORANGE, 255)), ORANGE),
        ("a.JPEG", Image.new("RGB", (8, 8), ORANGE).convert("CMYK"), ORANGE),
        ("a.png", Image.fromarray(np.full((8, 8), 77 * 257, np.uint16)), (77,) * 3),
        ("a.TIF", Image.fromarray(np.full((8, 8), 77 * 257, np.uint16)), (77,) * 3),
    ],
)
def test_every_kind_of_image_gives_its_color(tmp_path, name, image, expected):
    image.save(tmp_path / name, quality=100)
    assert np.abs(pixels_of(tmp_path / name) - np.array(expected)).max() <= 1


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_drawing_that_is_only_in_the_alpha_is_not_read_as_blank(tmp_path, mode):
    drawing = np.zeros((8, 8, 4), np.uint8)
    drawing[2:6, 4, 3] = 255
    Image.fromarray(drawing).convert(mode).save(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"a\.png is one color on a transparent background"):
        pixels_of(tmp_path / "a.png")


def test_a_photo_is_turned_as_its_exif_tag_says(tmp_path):
    upright = np.arange(6 * 4 * 3, dtype=np.uint8).reshape(6, 4, 3)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(pixels_of(tmp_path / "a.png"), upright)


def test_twelve_bit_scans_are_warned_of_also_from_the_cache(tmp_path):
    Image.fromarray(np.full((8, 8), 4000, np.uint16)).save(tmp_path / "scan.png")
    for _ in range(2):
        assert "lowest 12 bits" in open_dataset(tmp_path, RAW).warnings[0]


@pytest.mark.parametrize(
    ("size", "crop", "mode", "interpolation"),
    [
        ((32, 32), 0.875, "center", "bicubic"),
        ((32, 32), 0.95, "center", "bilinear"),
        ((24, 40), 0.9, "center", "bicubic"),
        ((32, 32), 1.0, "squash", "bicubic"),
        ((32, 32), 0.9, "border", "bicubic"),
        ((32, 32), 1.15, "center", "bicubic"),
    ],
)
def test_preprocessing_equals_timms_own(tmp_path, size, crop, mode, interpolation):
    import timm.data

    random = np.random.default_rng(0)
    for index, shape in enumerate([(75, 100), (101, 67), (32, 32), (20, 31), (36, 53)]):
        Image.fromarray(random.integers(0, 256, (*shape, 3), np.uint8)).save(tmp_path / f"{index}.jpg")
    config = {"input_size": (3, *size), "crop_pct": crop, "crop_mode": mode, "interpolation": interpolation}
    config |= {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
    transform = timm.data.create_transform(**config)
    expected = [transform(Image.open(path).convert("RGB")).numpy() for path in sorted(tmp_path.iterdir())]

    preprocess = timm_preprocess(config)
    dataset = open_dataset(tmp_path, preprocess)
    ours = prepare(dataset.first_input, module_feed(dataset, preprocess, config["input_size"]))
    np.testing.assert_allclose(ours, expected, atol=1e-6)


def test_an_array_is_resized_like_the_same_image_in_a_file(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (1, 20, 30, 3), np.uint8)
    Image.fromarray(pixels[0]).save(tmp_path / "a.png")
    preprocess = Preprocess(size=12, crop_fraction=0.875)
    from_file = open_dataset(tmp_path, preprocess).first_input
    assert np.array_equal(open_dataset(pixels, preprocess).first_input, from_file)
    assert np.abs(open_dataset(pixels / 255, preprocess).first_input * 255 - from_file).max() <= 1


def test_clutter_is_ignored_and_accents_match_however_they_are_spelt(tmp_path):
    save_classes(tmp_path, {"cafe\u0301": 2, "thé": 1})
    for name in (".DS_Store", "thé/._002.png", "thé/Thumbs.db", "__MACOSX/x.png", ".ipynb_checkpoints/a.png", "README"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"junk")
    save_image(tmp_path / "thé/more/9.png", 9)
    dataset = open_dataset(tmp_path, RAW)
    assert (shades(dataset), label_names(dataset)) == ([0, 1, 2, 9], ["café", "café", "thé", "thé"])
    assert dataset.warnings == ()


def test_files_that_are_left_out_are_named(tmp_path):
    save_classes(tmp_path, {"a": 1, "b": 1})
    (tmp_path / "a/phone.heic").write_bytes(b"...")
    save_image(tmp_path / "stray.png", 5)
    (warning,) = open_dataset(tmp_path, RAW).warnings
    assert "phone.heic" in warning
    assert "stray.png" in warning


def png_claiming(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(100))) + chunk(b"IEND", b"")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"<html>Not found</html>", "is not an image"),
        (None, "cannot be read: image file is truncated"),
        (png_claiming(14_000), "has more than the limit"),
        (png_claiming(60_000), "has more than the limit"),
    ],
)
def test_a_corrupt_sample_is_named(tmp_path, content, cause):
    bad = save_classes(tmp_path, {"a": 3, "b": 3}) / "b/bad.jpg"
    Image.effect_noise((64, 64), 50).save(bad)
    bad.write_bytes(bad.read_bytes()[:1200] if content is None else content)
    with pytest.raises(InputError, match=f"b/bad.jpg {cause}"):
        open_dataset(tmp_path, Preprocess(size=8))


def test_a_sliver_is_not_blown_up(tmp_path):
    save_image(tmp_path / "a.png", 0, (1, 30_000))
    with pytest.raises(InputError, match="too narrow"):
        open_dataset(tmp_path, Preprocess(size=224))


def test_images_of_several_sizes_need_one_to_be_given(tmp_path):
    save_image(tmp_path / "a.png", 1)
    save_image(tmp_path / "b.png", 2, (9, 9))
    with pytest.raises(InputError, match=r"differ in size, from .*b\.png on.*--shape"):
        open_dataset(tmp_path, RAW)


def test_images_are_decoded_once_and_again_when_they_change(tmp_path, monkeypatch):
    save_classes(tmp_path, {"a": 40, "b": 30})
    color = RAW.with_channels(3)
    first = open_dataset(tmp_path, color)
    assert shades(first) == list(range(70))
    with monkeypatch.context() as patch:
        patch.setattr(images, "open_image", None)
        assert shades(open_dataset(tmp_path, color)) == list(range(70))
    save_image(tmp_path / "a/000.png", 200)
    changed = open_dataset(tmp_path, color)
    assert shades(changed)[0] == 200
    assert changed.digest != first.digest


def test_masks_are_cut_as_their_images_are(tmp_path):
    mask = np.zeros((16, 32), np.uint8)
    mask[:, 16:] = 7
    save_image(tmp_path / "images/a.png", 5, (32, 16))
    (tmp_path / "masks").mkdir()
    Image.fromarray(mask).convert("P").save(tmp_path / "masks/a.png")
    assert open_dataset(tmp_path, Preprocess(size=4)).labels.tolist() == [[[0, 0, 7, 7]] * 4]
    padded = open_dataset(tmp_path, Preprocess(size=4, resize="pad")).labels[0]
    assert padded.tolist() == [[255] * 4, [0, 0, 7, 7], [0, 0, 7, 7], [255] * 4]
    save_image(tmp_path / "images/b.png", 5)
    with pytest.raises(InputError, match=r"no mask for .*b\.png"):
        open_dataset(tmp_path, RAW)


def test_an_empty_folder_and_a_circle_of_links_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        open_dataset(tmp_path, RAW)
    (save_classes(tmp_path, {"a": 1}) / "a/again").symlink_to(tmp_path / "a")
    with pytest.raises(InputError, match="again is a link"):
        open_dataset(tmp_path, RAW)
