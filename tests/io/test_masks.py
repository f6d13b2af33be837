import io

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter, label

from napari_colon.core.errors import InputError
from napari_colon.core.slide import Window
from napari_colon.io.masks import read_mask, write_mask

GLANDS = gaussian_filter(np.random.default_rng(0).normal(size=(60, 80)), 4) > 0
WHITE = GLANDS.astype(np.uint8) * 255


def create_rgb_image(gland, background):
    return Image.fromarray(np.where(GLANDS[..., None], gland, background).astype(np.uint8))


def round_trip_jpeg(image):
    image.save(buffer := io.BytesIO(), "JPEG", quality=75)
    return Image.open(buffer)


def create_palette_image(indices, palette):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(palette)
    return image


IMAGES = {
    "bits.png": Image.fromarray(GLANDS),
    "bits.tif": Image.fromarray(GLANDS),
    "ones.png": Image.fromarray(GLANDS.astype(np.uint8)),
    "white.bmp": Image.fromarray(WHITE),
    "16-bit.png": Image.fromarray(GLANDS.astype(np.uint16) * 65535),
    "soft.tif": Image.fromarray(np.where(GLANDS, 0.9, 0.2).astype(np.float32)),
    "float.tif": Image.fromarray(WHITE.astype(np.float32)),
    "rgb.png": create_rgb_image([255] * 3, [0] * 3),
    "rgb.tif": create_rgb_image([255] * 3, [0] * 3),
    "blue.png": create_rgb_image([0, 0, 200], [0] * 3),
    "red-on-white.png": create_rgb_image([200, 0, 0], [255] * 3),
    "opaque.png": create_rgb_image([255] * 4, [0, 0, 0, 255]),
    "black-on-transparent.png": create_rgb_image([0, 0, 0, 255], [255, 255, 255, 0]),
    "tinted-on-transparent.png": create_rgb_image([0, 200, 0, 90], [0] * 4),
    "palette.png": create_palette_image(GLANDS, [0, 0, 0, 128, 0, 0]),
    "palette-white-first.png": create_palette_image(~GLANDS, [255, 255, 255, 0, 0, 0]),
    "imagej-inverting.png": create_palette_image(WHITE, np.repeat(range(255, -1, -1), 3).tolist()),
    "lossy.jpg": Image.fromarray(WHITE),
    "once-lossy.png": round_trip_jpeg(Image.fromarray(WHITE)),
    "once-lossy-rgb.png": round_trip_jpeg(create_rgb_image([255] * 3, [0] * 3)),
    "video-range.png": Image.fromarray(np.where(GLANDS, 235, 16).astype(np.uint8)),
    "video-range.jpg": Image.fromarray(np.where(GLANDS, 235, 16).astype(np.uint8)),
    "green-on-near-black.png": create_rgb_image([0, 200, 0], [16] * 3),
    "viridis.png": create_rgb_image([253, 231, 36], [68, 1, 84]),
    "palette-red-first.png": create_palette_image(~GLANDS, [255, 0, 0, 255, 255, 255]),
    "palette-red-first.gif": create_palette_image(~GLANDS, [255, 0, 0, 255, 255, 255]),
    "palette-white-first.tif": create_palette_image(~GLANDS, [255, 255, 255, 0, 0, 0]),
    "palette-white-first.bmp": create_palette_image(~GLANDS, [255, 255, 255, 0, 0, 0]),
    "cmyk.tif": create_rgb_image([255] * 3, [0] * 3).convert("CMYK"),
    "ycbcr.tif": create_rgb_image([255] * 3, [0] * 3).convert("YCbCr"),
}


@pytest.mark.parametrize("name", IMAGES)
def test_read_mask_decodes_each_encoding(tmp_path, name):
    IMAGES[name].save(tmp_path / name)
    np.testing.assert_array_equal(read_mask(tmp_path / name, GLANDS.shape), GLANDS)


@pytest.mark.parametrize("background", [0, 255])
def test_read_mask_thresholds_a_colour_jpeg(tmp_path, background):
    create_rgb_image([255, 0, 0], [background] * 3).save(tmp_path / "a.jpg", quality=90)
    assert np.mean(read_mask(tmp_path / "a.jpg") == GLANDS) > 0.97


@pytest.mark.parametrize("numbers", [range(3), range(256), [0, 1, 2, 255], [0, 200, 201, 202, 203, 254]])
def test_read_mask_preserves_label_numbers(tmp_path, numbers):
    labels = np.repeat([numbers], 5, axis=0).astype(np.uint8)
    Image.fromarray(labels).save(tmp_path / "external.png")
    write_mask(labels, tmp_path / "exported.tif")
    for name in ("external.png", "exported.tif"):
        np.testing.assert_array_equal(read_mask(tmp_path / name), labels)


def test_read_mask_numbers_each_colour(tmp_path):
    Image.fromarray(np.array([[[0, 0, 0], [0, 0, 9], [9, 0, 0], [0, 0, 9]]], np.uint8)).save(tmp_path / "a.png")
    assert read_mask(tmp_path / "a.png").tolist() == [[0, 1, 2, 1]]


def test_read_mask_reads_only_the_window_of_a_large_mask(tmp_path):
    tile = np.ones((512, 512), np.uint8)
    tiles = ([tile * 0, tile][number] if number < 2 else None for number in range(128 * 128))
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(65536, 65536), dtype="u1", tile=tile.shape, compression="zlib")
    assert read_mask(tmp_path / "a.tif", (65536, 65536), Window(0, 510, 1, 4)).tolist() == [[0, 0, 1, 1]]


def test_read_mask_reports_both_sizes_on_mismatch(tmp_path):
    write_mask(GLANDS, tmp_path / "a.png")
    with pytest.raises(InputError, match=r"a\.png.*60 x 80.*80 x 60"):
        read_mask(tmp_path / "a.png", (80, 60))


def test_read_mask_rejects_micrographs(shared_data):
    for path in sorted((shared_data / "ebhi-seg/images").rglob("*.jpg"))[::40]:
        with pytest.raises(InputError, match="not a mask"):
            read_mask(path)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (GLANDS, {}),
        (~GLANDS, {"photometric": "miniswhite", "metadata": None}),
        (255 - WHITE, {"photometric": "miniswhite"}),
        (~GLANDS * np.uint16(65535), {"photometric": "miniswhite", "tile": (16, 16), "compression": "zlib"}),
        (GLANDS.astype(np.uint8), {"photometric": "miniswhite"}),
        (WHITE, {"photometric": "miniswhite", "description": "ImageJ=1.53t\n", "metadata": None}),
    ],
)
def test_read_mask_resolves_white_is_zero_by_writer(tmp_path, pixels, options):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    np.testing.assert_array_equal(read_mask(tmp_path / "a.tif"), GLANDS)


LARGE_GLANDS = np.pad(np.kron(GLANDS, np.ones((3, 3), bool)), 6)
COVERAGE = gaussian_filter(LARGE_GLANDS.astype(float), 1)


def blend_colours(gland, background):
    return Image.fromarray(np.rint(background + COVERAGE[..., None] * np.subtract(gland, background)).astype(np.uint8))


ANTIALIASED_IMAGES = {
    "12-bit.png": Image.fromarray(np.rint(COVERAGE * 4095).astype(np.uint16)),
    "float.tif": Image.fromarray((COVERAGE * 255).astype(np.float32)),
    "video-range.png": blend_colours([235] * 3, [16] * 3),
    "blue-on-black.png": blend_colours([0, 0, 255], [0] * 3),
    "green-on-white.png": blend_colours([0, 160, 0], [255] * 3),
    "palette.gif": blend_colours([255, 0, 0], [255] * 3).quantize(16),
}


@pytest.mark.parametrize("name", ANTIALIASED_IMAGES)
def test_read_mask_thresholds_antialiased_edges_at_half_coverage(tmp_path, name):
    ANTIALIASED_IMAGES[name].save(tmp_path / name)
    assert np.mean(read_mask(tmp_path / name) == (COVERAGE > 0.5)) > 0.995


def test_read_mask_preserves_antialiased_glands_of_different_colours(tmp_path):
    labels = np.zeros((40, 80), int)
    labels[8:32, 8:32], labels[8:32, 48:72] = 1, 2
    rgb = gaussian_filter(np.array([[0.0, 0, 0], [0, 0, 90], [255, 200, 0]])[labels], (1, 1, 0))
    Image.fromarray(rgb.round().astype(np.uint8)).save(tmp_path / "a.png")
    assert np.mean(read_mask(tmp_path / "a.png") == labels) > 0.995


def test_read_mask_does_not_mistake_small_objects_for_antialiasing(tmp_path):
    labels = np.zeros((60, 200), np.uint8)
    labels[2:4, 2:198:4] = np.arange(1, 50)
    labels[10:50, 10:90] = 200
    Image.fromarray(labels).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "a.png"), labels)


@pytest.mark.parametrize(("background", "offset"), [(1, 1), (255, 0)])
def test_read_mask_takes_a_nonzero_background_from_the_border(tmp_path, background, offset):
    labels = label(LARGE_GLANDS)[0]
    Image.fromarray(np.where(labels, labels + offset, background).astype(np.uint8)).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "a.png") > 0, LARGE_GLANDS)


def test_read_mask_interprets_a_window_with_the_background_of_the_entire_mask(tmp_path):
    Image.fromarray(LARGE_GLANDS.astype(np.uint8) + 1).save(tmp_path / "a.png")
    assert not read_mask(tmp_path / "a.png", window=Window(0, 0, 4, 4)).any()


@pytest.mark.parametrize(
    ("name", "image", "cause"),
    [
        ("ilastik.png", Image.fromarray(GLANDS.astype(np.uint8) + 1), "background is ambiguous"),
        ("palette.png", create_palette_image(GLANDS, [255, 0, 0, 0, 255, 0]), "background is ambiguous"),
        ("zero-one.jpg", Image.fromarray(GLANDS.astype(np.uint8)), "JPEG"),
        ("instances.jpg", Image.fromarray((label(LARGE_GLANDS)[0] * 20).astype(np.uint8)), "JPEG"),
        ("noise.png", Image.fromarray(np.random.default_rng(0).integers(0, 200, (40, 40), np.uint8)), "not a mask"),
    ],
)
def test_read_mask_rejects_ambiguous_values(tmp_path, name, image, cause):
    image.save(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_mask(tmp_path / name)
