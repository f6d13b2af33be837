"""Files written by other people's instruments and software."""

import json

import numpy as np
import pytest

from napari_colon.io.slides import find_slides, open_slide


def test_real_image_opens_with_expected_metadata(shared_data):
    images = [
        entry for entry in json.loads((shared_data / "formats/expected.json").read_text()) if entry["kind"] == "image"
    ]
    assert images
    for entry in images:
        slide, probe = open_slide(shared_data / "formats" / entry["path"]), entry["probe"]
        assert slide.data.shape == (entry["bands"], entry["height"], entry["width"]), entry["path"]
        assert str(slide.data.dtype) == entry["dtype"], entry["path"]
        value = slide.data[probe["band"], probe["row"], probe["col"]]
        assert float(value) == pytest.approx(probe["value"], abs=3 if "probe_note" in entry else 0), entry["path"]
        ends = [None, None] if slide.wavelengths_nm is None else slide.wavelengths_nm[[0, -1]].tolist()
        assert ends == pytest.approx([entry["wavelength_first_nm"], entry["wavelength_last_nm"]]), entry["path"]


@pytest.mark.parametrize(
    ("name", "size", "rgb"),
    [
        ("wsi/cmu_small_region.svs", 0.499, True),
        ("wsi/small_HE_levels.tiff", None, True),
        ("imagej-tiff/cells.tif", 0.25, True),
        ("imagej-tiff/32x32x6x12-IJ-LUT.tif", None, False),
        ("ome-tiff/cells-2c.ome.tif", 0.25, False),
        ("qptiff/FIHC4__0929309_HP_IM3_2_component_data.tif", 0.4971, False),
        ("ome-zarr/test_ngff_image_v05.ome.zarr", None, False),
        ("envi/uint16_envi_bigendian.dat", None, False),
    ],
)
def test_real_scan_has_expected_metadata(shared_data, name, size, rgb):
    slide = open_slide(shared_data / "formats" / name)
    assert (slide.pixel_size_um, slide.is_rgb) == (pytest.approx(size, abs=1e-4), rgb)


def test_references_of_another_width_give_one_level_a_band(shared_data):
    directory = shared_data / "formats/tiff-dark-white"
    assert find_slides(directory) == [directory / "CORE_XYZ.tif"]
    slide = open_slide(directory / "CORE_XYZ.tif")
    white = open_slide(directory / "WHITEREF_CORE_XYZ.tif")
    assert slide.dark.shape == slide.white.shape == (8, 1, 1)
    assert white.dark is None
    np.testing.assert_allclose(slide.white.ravel(), white.data.mean(axis=(1, 2)), rtol=1e-3)


def test_aperio_pixels_agree_with_openslide(shared_data):
    import openslide

    path = shared_data / "formats/wsi/cmu_small_region.svs"
    theirs = np.asarray(openslide.OpenSlide(path).read_region((900, 1000), 0, (500, 400)))[..., :3]
    ours = np.moveaxis(open_slide(path).data[:, 1000:1400, 900:1400], 0, 2)
    assert np.abs(ours.astype(int) - theirs).max() <= 3
