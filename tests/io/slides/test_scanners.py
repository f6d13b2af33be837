"""The smallest MRXS and NDPI files that OpenSlide accepts."""

import struct

import imagecodecs
import numpy as np
import pytest

from napari_colon.core.errors import InputError
from napari_colon.io.slides import find_slides, open_slide

TILE = np.random.default_rng(0).integers(0, 256, (32, 32, 3), dtype=np.uint8)
SLIDEDAT = """[GENERAL]
SLIDE_VERSION=01.03
SLIDE_ID=id
IMAGENUMBER_X=4
IMAGENUMBER_Y=4
OBJECTIVE_MAGNIFICATION=20
[HIERARCHICAL]
HIER_COUNT=1
NONHIER_COUNT=0
INDEXFILE=Index.dat
HIER_0_NAME=Slide zoom level
HIER_0_COUNT=1
HIER_0_VAL_0_SECTION=LEVEL
[DATAFILE]
FILE_COUNT=1
FILE_0=Data0000.dat
[LEVEL]
IMAGE_CONCAT_FACTOR=0
OVERLAP_X=0
OVERLAP_Y=0
MICROMETER_PER_PIXEL_X=0.25
MICROMETER_PER_PIXEL_Y=0.25
IMAGE_FILL_COLOR_BGR=16777215
DIGITIZER_WIDTH=32
DIGITIZER_HEIGHT=32
IMAGE_FORMAT=PNG
"""


def test_mrxs_reads_scanned_bounds_with_glass_gaps(tmp_path):
    (path := tmp_path / "a.mrxs").write_bytes(b"preview")
    with pytest.raises(InputError, match="Put the directory a beside it"):
        open_slide(path)
    (directory := tmp_path / "a").mkdir()
    (directory / "Slidedat.ini").write_text(SLIDEDAT)
    (directory / "Data0000.dat").write_bytes(png := imagecodecs.png_encode(TILE))
    roots, levels, pages = (15, 0), (19,), (0, 27, 2, 0)
    images = (5, 0, len(png), 0, 10, 0, len(png), 0)  # the second and third along the diagonal
    (directory / "Index.dat").write_bytes(b"01.02id" + struct.pack("<15i", *roots, *levels, *pages, *images))
    slide = open_slide(path)
    expected = np.full((64, 64, 3), 255)
    expected[:32, :32] = expected[32:, 32:] = TILE
    np.testing.assert_array_equal(np.moveaxis(slide.data, 0, 2), expected)
    assert slide.pixel_size_um == 0.25 and find_slides(tmp_path) == [path]


def test_ndpi_opens_as_a_slide(tmp_path):
    jpeg = imagecodecs.jpeg8_encode(np.full((32, 48, 3), (200, 100, 150), np.uint8))
    short, long, fraction, real = 3, 4, 5, 11
    tags = {
        256: (long, 48),
        257: (long, 32),
        259: (short, 7),
        262: (short, 6),
        273: (long, 20),
        278: (long, 32),
        279: (long, len(jpeg)),
        282: (fraction, 12),
        283: (fraction, 12),
        296: (short, 3),
        65420: (long, 1),
        65421: (real, int.from_bytes(struct.pack("<f", 20), "little")),
        65424: (9, 0),
    }
    entries = b"".join(struct.pack("<HHII", tag, kind, 1, value) for tag, (kind, value) in tags.items())
    directory = struct.pack("<H", len(tags)) + entries + bytes(8 + 4 * len(tags))
    (path := tmp_path / "a.ndpi").write_bytes(
        struct.pack("<2sHQII", b"II", 42, 20 + len(jpeg), 20_000, 1) + jpeg + directory
    )
    slide = open_slide(path)
    assert (slide.shape, slide.pixel_size_um, slide.is_rgb) == ((32, 48), 0.5, True)
    np.testing.assert_allclose(slide.data[:, 9, 9], (200, 100, 150), atol=2)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="truncated: it has 100 bytes"):
        open_slide(path)
