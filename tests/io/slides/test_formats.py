import subprocess
import sys

import h5py
import imagecodecs
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image

from napari_colon.core.slide import Window
from napari_colon.io.slides import find_slides, get_inferred_band_axis, is_slide, open_slide
from napari_colon.io.slides.lazy import LazyArray

RGB_IMAGE = np.random.default_rng(1).integers(0, 256, (64, 96, 3), dtype=np.uint8)
COLOURS = np.moveaxis(RGB_IMAGE, 2, 0)


def test_format_round_trips_cube(saved_path, cube):
    slide = open_slide(saved_path)
    assert isinstance(slide.data, np.ndarray) and slide.data.dtype.isnative
    np.testing.assert_array_equal(slide.data, cube)
    assert is_slide(saved_path) and find_slides(saved_path.parent) == [saved_path] == [slide.path]
    if saved_path.name.startswith("metadata"):
        assert slide.wavelengths_nm.tolist() == [450, 460, 470, 480, 490]
        assert (slide.pixel_size_um, slide.pixel_size_source) == (0.5, "file")
    else:
        assert slide.wavelengths_nm is None and slide.pixel_size_um is None


def test_format_reads_windows_of_large_cube(saved_path, cube, force_lazy_reads):
    slide = open_slide(saved_path)
    assert isinstance(slide.data, np.memmap | LazyArray) or saved_path.suffix in (".mat", ".npz", ".nc")
    part = slide.crop(Window(9, 13, 25, 40)).data
    np.testing.assert_array_equal(part[1::2, ::3, 2::17], cube[1::2, 9:34:3, 15:53:17])
    assert part[4, 1, 2] == cube[4, 10, 15]


def test_overrides_take_precedence_over_file_metadata(saved_path):
    slide = open_slide(saved_path, wavelengths_nm=[1, 2, 3, 4, 5], pixel_size_um=2)
    assert (slide.wavelengths_nm[0], slide.pixel_size_um, slide.pixel_size_source) == (1, 2, "user")


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((128, 448, 691), 0),
        ((448, 691, 128), 2),
        ((512, 512, 16), 2),
        ((30, 30, 200), 2),
        ((200, 30, 30), 0),
        ((100, 10, 3), 2),
        ((1476, 256, 145), 2),
    ],
)
def test_band_axis_is_inferred_from_shape(tmp_path, shape, axis):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, shape)
    assert get_inferred_band_axis(tmp_path / "a.npy") == (shape, axis)


def test_band_axis_follows_overrides(tmp_path, cube, write_envi):
    np.save(tmp_path / "a.npy", cube.transpose(1, 0, 2))
    np.testing.assert_array_equal(open_slide(tmp_path / "a.npy", band_axis=1).data, cube)
    np.testing.assert_array_equal(open_slide(tmp_path / "a.npy", wavelengths_nm=range(400, 405)).data, cube)
    write_envi(tmp_path / "named.hdr", cube)
    assert get_inferred_band_axis(tmp_path / "named.hdr") is None


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif", "A.TIFF"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_colour_image_reads_as_rgb(tmp_path, name, mode):
    Image.fromarray(RGB_IMAGE).convert(mode).save(tmp_path / name)
    slide = open_slide(tmp_path / name)
    assert slide.is_rgb
    np.testing.assert_array_equal(slide.data, COLOURS)


@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", "P"), ("a.tif", "P"), ("a.jpg", "CMYK"), ("a.tif", "CMYK"), ("a.tif", "YCbCr")]
)
def test_colour_spaces_are_converted_to_rgb(tmp_path, name, mode):
    Image.new("RGB", (40, 30), (204, 102, 153)).convert(mode).save(tmp_path / name)
    np.testing.assert_allclose(open_slide(tmp_path / name).data[:, 5, 5], (204, 102, 153), atol=3)


def test_twelve_bit_colour_png_keeps_its_values(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(RGB_IMAGE.astype(np.uint16) * 16))
    np.testing.assert_array_equal(open_slide(tmp_path / "a.png").data, COLOURS.astype(int) * 16)


def test_transparent_pixels_read_as_glass(tmp_path):
    Image.fromarray(np.array([[[9, 8, 7, 255], [0, 0, 0, 0]]], np.uint8)).save(tmp_path / "a.png")
    assert open_slide(tmp_path / "a.png").data[0].tolist() == [[9, 255]]


@pytest.mark.parametrize("bands", [3, 4])
def test_cube_with_few_bands_is_not_rgb(tmp_path, cube, write_envi, bands):
    write_envi(tmp_path / "a.hdr", cube[:bands])
    tifffile.imwrite(tmp_path / "a.tif", cube[:bands], photometric="minisblack")
    for name in ("a.hdr", "a.tif"):
        slide = open_slide(tmp_path / name)
        assert slide.bands == bands and not slide.is_rgb


def test_fourth_band_is_not_dropped_as_alpha(tmp_path, cube):
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(cube[:4], 0, 2), photometric="rgb")
    np.testing.assert_array_equal(open_slide(tmp_path / "a.tif").data, cube[:4])


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.tif"])
@pytest.mark.parametrize(
    ("dpi", "size"), [(1, None), (72, None), (96, None), (220, None), (300, None), (1200, None), (50800, 0.5)]
)
def test_printer_resolution_is_not_pixel_size(tmp_path, name, dpi, size):
    Image.fromarray(RGB_IMAGE).save(tmp_path / name, dpi=(dpi, dpi))
    assert open_slide(tmp_path / name).pixel_size_um == pytest.approx(size)


@pytest.mark.parametrize("names", [["Opal 520", "Opal 570"], ["1", "2"], ["20x 5um a", "20x 5um b"]])
def test_unrelated_channel_numbers_are_not_wavelengths(tmp_path, cube, names):
    tifffile.imwrite(tmp_path / "a.ome.tif", cube[:2], metadata={"axes": "CYX", "Channel": {"Name": names}})
    assert open_slide(tmp_path / "a.ome.tif").wavelengths_nm is None


def test_open_slide_selects_first_time_point(tmp_path, cube):
    stack = np.zeros((2, 5, 3, 40, 56), np.uint16)
    stack[0, :, 0] = cube
    tifffile.imwrite(
        tmp_path / "a.ome.tif", stack, photometric="minisblack", compression="zlib", metadata={"axes": "TCZYX"}
    )
    np.testing.assert_array_equal(open_slide(tmp_path / "a.ome.tif").data, cube)


def test_matlab_puts_bands_last_even_when_they_are_many(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"gt": np.ones((200, 200)), "cube": np.ones((30, 20, 25))})
    assert open_slide(tmp_path / "a.mat").data.shape == (25, 30, 20)


def test_hdf5_attributes_give_metadata(tmp_path, cube):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["cube"] = cube.transpose(1, 0, 2)
        file["cube"].attrs.update(
            wavelength=[1500, 1600, 1700, 1800, 1900], wavelength_units="nm", add_offset=1, scale_factor=0.01
        )
    slide = open_slide(tmp_path / "a.h5")
    assert (slide.data.shape, slide.wavelengths_nm[-1], slide.dark.ravel()[0]) == (cube.shape, 1900, -100)


def test_synthetic_flag_is_read(tmp_path, cube, write_envi):
    tifffile.imwrite(tmp_path / "a.tif", cube, metadata={"synthetic": True})
    write_envi(tmp_path / "a.hdr", cube, "synthetic = true")
    write_envi(tmp_path / "b.hdr", cube, "description = {not synthetic}")
    assert [open_slide(tmp_path / name).synthetic for name in ("a.tif", "a.hdr", "b.hdr")] == [True, True, False]


@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif", "a.svs"])
def test_pyramids_are_lazy(tmp_path, name, force_lazy_reads):
    options = {"tile": (16, 16), "compression": "zlib", "photometric": "rgb"}
    with tifffile.TiffWriter(tmp_path / name, ome=name == "a.ome.tif") as file:
        if name == "a.svs":
            options |= {"metadata": None, "description": "Aperio Image Library\n96x64|MPP = 0,25"}
            file.write(RGB_IMAGE, **options)
            file.write(RGB_IMAGE[::8, ::8], **options | {"tile": None})
        else:
            file.write(
                RGB_IMAGE,
                subifds=2 * (name == "a.ome.tif") or None,
                resolution=(4e4, 4e4),
                resolutionunit="centimeter",
                **options,
            )
        for step in (2, 4):
            file.write(RGB_IMAGE[::step, ::step], subfiletype=int(name != "a.svs"), **options)
    slide = open_slide(tmp_path / name)
    assert isinstance(slide.data, LazyArray) and slide.is_rgb and slide.pixel_size_um == 0.25
    assert [level.shape for level in slide.levels] == [(3, 32, 48), (3, 16, 24)]
    np.testing.assert_array_equal(slide.crop(Window(8, 20, 40, 60)).levels[0], COLOURS[:, 8:48:2, 20:80:2])


def test_tiles_that_a_scanner_left_out_are_glass(tmp_path):
    tiles = iter([RGB_IMAGE[:16, :16], None])
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(16, 32, 3), dtype="u1", tile=(16, 16), compression="zlib")
    assert open_slide(tmp_path / "a.tif").data[:, :, 16:].min() == 255


def test_dicom_series_is_one_slide(tmp_path, write_dicom, force_lazy_reads):
    write_dicom(tmp_path / "a.dcm", RGB_IMAGE[::2, ::2], spacing_mm=0.0005, kind="DERIVED\\PRIMARY\\VOLUME\\RESAMPLED")
    write_dicom(tmp_path / "b.dcm", RGB_IMAGE)
    assert find_slides(tmp_path) == [tmp_path]
    for path in (tmp_path, tmp_path / "a.dcm"):
        slide = open_slide(path)
        assert slide.is_rgb and slide.pixel_size_um == 0.25
        np.testing.assert_array_equal(slide.data[:, 5:50:3, 7:], COLOURS[:, 5:50:3, 7:])
        np.testing.assert_array_equal(slide.levels[0][:, 3:, 9:], COLOURS[:, 6::2, 18::2])
    write_dicom(tmp_path / "c.dcm", RGB_IMAGE, series="1.2.4")
    assert [path.name for path in find_slides(tmp_path)] == ["a.dcm", "c.dcm"]


def test_readers_are_imported_lazily(tmp_path):
    Image.fromarray(RGB_IMAGE).save(tmp_path / "a.png")
    code = "import sys, napari_colon; napari_colon.open_slide(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.png"], text=True).split()
    assert "PIL" in loaded and not {"tifffile", "h5py", "zarr", "openslide", "scipy", "dask"} & set(loaded)
