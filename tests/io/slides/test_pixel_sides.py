import numpy as np
import pytest
import tifffile

from napari_colon.io.slides import open_slide


@pytest.fixture(params=["ome", "resolution tags", "envi"])
def write_slide(request, tmp_path, write_envi):
    def write_with_sides(height_um, width_um):
        band = np.zeros((8, 9), np.uint8)
        if request.param == "envi":
            sides = f"pixel size = {{{width_um}, {height_um}, units=Micrometers}}"
            write_envi(path := tmp_path / "a.hdr", band[None], sides)
        elif request.param == "ome":
            metadata = {"PhysicalSizeX": width_um, "PhysicalSizeY": height_um}
            tifffile.imwrite(path := tmp_path / "a.ome.tif", band, metadata=metadata)
        else:
            resolution = 1e4 / width_um, 1e4 / height_um
            tifffile.imwrite(path := tmp_path / "a.tif", band, resolution=resolution, resolutionunit="centimeter")
        return path

    return write_with_sides


@pytest.mark.parametrize(("height_um", "expected_size_um"), [(0.52, 0.51), (1.0, None)])
def test_open_slide_keeps_both_sides_of_a_pixel(write_slide, height_um, expected_size_um):
    slide = open_slide(write_slide(height_um, 0.5))
    assert slide.measurement_pixel_size_um == pytest.approx((height_um, 0.5))
    assert slide.pixel_size_um == pytest.approx(expected_size_um)


def test_open_slide_gives_one_side_for_a_square_pixel(write_slide):
    assert open_slide(write_slide(0.5, 0.5)).measurement_pixel_size_um == 0.5


def test_pixel_size_argument_overrides_both_sides(write_slide):
    assert open_slide(write_slide(0.52, 0.5), pixel_size_um=2).measurement_pixel_size_um == 2
