"""Units, colour channels, no-data values, multi-file sets and the ownership of metadata."""

import subprocess
import sys

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
import zarr
from PIL import Image, ImageCms

from napari_colon.core.errors import InputError
from napari_colon.core.optics import transmittance
from napari_colon.io.slides import convert_to_srgb, find_slides, open_slide

RGB = np.random.default_rng(0).integers(1, 255, (3, 32, 48), np.uint8)
RED, GREEN, BLUE = -16776961, 16711935, 65535


def write_ome(path, cube, **metadata):
    tifffile.imwrite(path, cube, photometric="minisblack", metadata={"axes": "CYX", **metadata})
    return path


def test_ome_units_apply_per_channel_and_axis(tmp_path, cube):
    channels = {"EmissionWavelength": [0.45, 5000, 550], "EmissionWavelengthUnit": ["µm", "Å", "nm"]}
    sizes = {"PhysicalSizeX": 0.0004, "PhysicalSizeXUnit": "mm", "PhysicalSizeY": 0.4}
    slide = open_slide(write_ome(tmp_path / "a.ome.tif", cube[:3], Channel=channels, **sizes))
    assert (slide.wavelengths_nm.tolist(), slide.pixel_size_um) == ([450, 500, 550], 0.4)


def test_ome_modulo_annotation_gives_wavelengths(tmp_path, cube):
    slide = open_slide(path := write_ome(tmp_path / "a.ome.tif", cube[None], axes="CEYX"))
    assert slide.wavelengths_nm is None
    xml = tifffile.tiffcomment(path)
    assert 'Start="0" End="4"' in xml
    tifffile.tiffcomment(path, xml.replace('Start="0" End="4"', 'Start="500" Step="20" End="580" Unit="nm"').encode())
    slide = open_slide(path)
    np.testing.assert_array_equal(slide.data, cube)
    assert slide.wavelengths_nm.tolist() == [500, 520, 540, 560, 580]


def test_zarr_units_apply_per_axis(tmp_path, cube):
    root = zarr.open_group(tmp_path / "a.zarr", mode="w")
    root.create_array("0", data=cube)
    axes = [{"name": "c"}, {"name": "y", "unit": "nanometer"}, {"name": "x", "unit": "micrometer"}]
    dataset = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 400, 0.4]}]}
    root.attrs["multiscales"] = [{"axes": axes, "datasets": [dataset]}]
    assert open_slide(tmp_path / "a.zarr").pixel_size_um == 0.4


@pytest.mark.parametrize("channels", [{"Color": [BLUE, RED, GREEN]}, {"Name": ["Blue", "Red", "Green"]}])
def test_ome_colour_channels_are_rgb(tmp_path, channels):
    slide = open_slide(write_ome(tmp_path / "a.ome.tif", RGB[[2, 0, 1]], Channel=channels))
    assert slide.is_rgb
    np.testing.assert_array_equal(slide.data, RGB)


def test_dyes_with_display_colours_are_not_rgb(tmp_path):
    channels = {"Color": [RED, GREEN, BLUE], "Name": ["Cy3", "FITC", "DAPI"]}
    assert not open_slide(write_ome(tmp_path / "a.ome.tif", RGB, Channel=channels)).is_rgb


def test_envi_default_bands_are_rgb(tmp_path, write_envi):
    write_envi(tmp_path / "a.hdr", RGB[::-1], "default bands = {3, 2, 1}")
    slide = open_slide(tmp_path / "a.hdr")
    assert slide.is_rgb
    np.testing.assert_array_equal(slide.data, RGB)


def write_ome_set(directory, cube, metadata_file):
    template = '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{}">{}</OME>'
    names = [f"{dye}.ome.tif" for dye in "abcde"]
    planes = "".join(
        f'<TiffData FirstC="{index}"><UUID FileName="{name}">urn:uuid:{name}</UUID></TiffData>'
        for index, name in enumerate(names)
    )
    image = (
        '<Image ID="Image:0"><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="56" SizeY="40" SizeC="5" SizeZ="1" '
        f'SizeT="1" PhysicalSizeX="0.8">{planes}</Pixels></Image>'
    )
    if metadata_file == "set.companion.ome":
        (directory / metadata_file).write_text(template.format("companion", image))
    for name, band in zip(names, cube, strict=True):
        body = image if metadata_file in (None, name) else f'<BinaryOnly MetadataFile="{metadata_file}"/>'
        tifffile.imwrite(directory / name, band, metadata=None, description=template.format(name, body))


@pytest.mark.parametrize("metadata_file", [None, "set.companion.ome", "a.ome.tif"])
@pytest.mark.parametrize("name", ["", "a.ome.tif", "d.ome.tif"])
def test_any_file_of_an_ome_set_opens_the_whole(tmp_path, cube, metadata_file, name):
    write_ome_set(tmp_path, cube, metadata_file)
    slide = open_slide(tmp_path / name)
    np.testing.assert_array_equal(slide.data, cube)
    assert slide.pixel_size_um == 0.8 and find_slides(tmp_path) == [tmp_path]


@pytest.mark.parametrize(("name", "cause"), [("c.ome.tif", "fewer pixels"), ("set.companion.ome", "is missing")])
def test_incomplete_ome_set_is_refused(tmp_path, cube, name, cause):
    write_ome_set(tmp_path, cube, "set.companion.ome")
    (tmp_path / name).unlink()
    with pytest.raises(InputError, match=cause):
        open_slide(tmp_path / "a.ome.tif")


@pytest.mark.parametrize("name", ["a.hdr", "a.h5", "a.tif"])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_no_data_values_become_nan(tmp_path, cube, write_envi, name, is_lazy, request):
    if is_lazy:
        request.getfixturevalue("force_lazy_reads")
    cube[:, :7] = 65535
    write_envi(tmp_path / "a.hdr", cube, "data ignore value = 65535")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("cube", data=cube).attrs["_FillValue"] = np.uint16(65535)
    tifffile.imwrite(tmp_path / "a.tif", cube, photometric="minisblack", extratags=[(42113, "s", 0, "65535", True)])
    np.testing.assert_array_equal(open_slide(tmp_path / name).data, np.where(cube == 65535, np.nan, cube))


def test_no_data_in_rgb_becomes_white(tmp_path):
    image = np.moveaxis(RGB, 0, 2).copy()
    image[:5], image[9, 9, 0] = 0, 0
    tifffile.imwrite(tmp_path / "a.tif", image, extratags=[(42113, "s", 0, "0", True)])
    image[:5] = 255
    np.testing.assert_array_equal(open_slide(tmp_path / "a.tif").data, np.moveaxis(image, 2, 0))


def test_envi_bad_band_does_not_affect_the_transmittance(tmp_path, cube, write_envi):
    write_envi(tmp_path / "a.hdr", cube, "bbl = {1, 1, 0, 1, 1}")
    cube[2] = cube[2, ::-1] * 9
    write_envi(tmp_path / "b.hdr", cube, "bbl = {1, 1, 0, 1, 1}")
    first, second = open_slide(tmp_path / "a.hdr"), open_slide(tmp_path / "b.hdr")
    np.testing.assert_array_equal(second.data, cube)
    np.testing.assert_array_equal(transmittance(first), transmittance(second))


def test_envi_offsets_and_gains_give_the_dark_level(tmp_path, cube, write_envi):
    write_envi(tmp_path / "a.hdr", cube[:2], "data gain values = {2, 0.5}\ndata offset values = {-10, 30}")
    assert open_slide(tmp_path / "a.hdr").dark.ravel().tolist() == [5, -60]


def test_envi_header_ignores_a_data_file_that_has_its_own(tmp_path, cube, write_envi):
    write_envi(tmp_path / "x.hdr", cube, data=tmp_path / "x.raw")
    write_envi(tmp_path / "x.img.hdr", cube + 1, data=tmp_path / "x.img")
    for name, expected in {"x.hdr": cube, "x.raw": cube, "x.img": cube + 1}.items():
        np.testing.assert_array_equal(open_slide(tmp_path / name).data, expected)


def test_envi_header_pairs_with_the_file_of_its_size(tmp_path, cube, write_envi):
    write_envi(tmp_path / "x.hdr", cube, data=tmp_path / "x.dat")
    (tmp_path / "x.img").write_bytes(bytes(2 * cube.nbytes))
    np.testing.assert_array_equal(open_slide(tmp_path / "x.hdr").data, cube)


def test_envi_header_with_two_matching_data_files_is_refused(tmp_path, cube, write_envi):
    write_envi(tmp_path / "x.hdr", cube)
    (tmp_path / "x.raw").write_bytes(bytes(cube.nbytes))
    with pytest.raises(InputError, match=r"x\.img or x\.raw"):
        open_slide(tmp_path / "x.hdr")


def test_envi_pair_opens_on_a_case_insensitive_file_system(tmp_path, cube, write_envi):
    write_envi(tmp_path / "X.HDR", cube, data=tmp_path / "X.BIL")
    for alias, name in ("X.hdr", "X.HDR"), ("X.bil", "X.BIL"):  # Links simulate the case-insensitive lookup.
        if not (tmp_path / alias).exists():
            (tmp_path / alias).symlink_to(name)
    slide = open_slide(tmp_path / "X.BIL")
    assert slide.path.name == "X.HDR"
    np.testing.assert_array_equal(slide.data, cube)


def test_netcdf_unsigned_values_do_not_wrap(tmp_path, cube):
    with scipy.io.netcdf_file(tmp_path / "a.nc", "w") as file:
        for name, size in zip(("band", "y", "x"), cube.shape, strict=True):
            file.createDimension(name, size)
        variable = file.createVariable("cube", "h", ("band", "y", "x"))
        variable[:], variable._Unsigned = (cube * 16).view(np.int16), "true"
    np.testing.assert_array_equal(open_slide(tmp_path / "a.nc").data, cube * 16)


@pytest.mark.parametrize("owner", ["preview", "preview/image"])
def test_hdf5_pixel_size_of_another_image_is_ignored(tmp_path, cube, owner):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"cube": cube, "preview/image": cube[0, ::4, ::4]})
        file[owner].attrs["pixel_size_um"] = 2
    assert open_slide(tmp_path / "a.h5").pixel_size_um is None


def test_tiff_bands_after_a_thumbnail_keep_their_own_metadata(tmp_path, cube):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(cube[0, ::2, ::2], metadata={"pixel_size_um": 3})
        for band in cube:
            tiff.write(band, metadata={"pixel_size_um": 1.5})
    slide = open_slide(tmp_path / "a.tif")
    np.testing.assert_array_equal(slide.data, cube)
    assert slide.pixel_size_um == 1.5


@pytest.mark.parametrize("name", ["white_balanced", "darkSubtracted", "masked_cube", "unlabelled"])
def test_processed_cube_is_not_taken_for_a_reference(tmp_path, cube, name):
    np.savez(tmp_path / "a.npz", white_ref=cube + 1, view=RGB[:, :9, :9], **{name: cube})
    np.testing.assert_array_equal(open_slide(tmp_path / "a.npz").data, cube)


@pytest.mark.parametrize(
    "options",
    [
        {"dimension_names": ["x", "wavelength", "y"]},
        {"zarr_format": 2, "attributes": {"_ARRAY_DIMENSIONS": ["x", "band", "y"]}},
    ],
)
def test_zarr_dimension_names_give_the_axes(tmp_path, cube, options):
    zarr.create_array(tmp_path / "a.zarr", data=cube.transpose(2, 0, 1), **options)
    np.testing.assert_array_equal(open_slide(tmp_path / "a.zarr").data, cube)


@pytest.mark.parametrize("name", ["IM000001", "1.2.840.7"])
def test_dicom_is_identified_by_content(tmp_path, write_dicom, name):
    write_dicom(tmp_path / name, np.moveaxis(RGB, 0, 2))
    for path in tmp_path / name, tmp_path:
        np.testing.assert_array_equal(open_slide(path).data, RGB)


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_icc_profile_applies_to_the_display_only(tmp_path, name):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    image = np.moveaxis(RGB, 0, 2)
    Image.fromarray(image).save(tmp_path / name, icc_profile=swapped)
    slide = open_slide(tmp_path / name)
    np.testing.assert_array_equal(slide.data, RGB)
    np.testing.assert_allclose(convert_to_srgb(image, slide.icc_profile).astype(int), image[..., ::-1], atol=1)


@pytest.mark.parametrize("profile", [None, b"corrupt"])
def test_convert_to_srgb_without_a_valid_profile_returns_the_image(profile):
    image = np.moveaxis(RGB, 0, 2)
    assert convert_to_srgb(image, profile) is image


def test_pillow_size_limit_is_neither_changed_nor_applied(tmp_path):
    Image.new("L", (50, 40)).save(tmp_path / "a.png")
    code = (
        "import sys, napari_colon, PIL.Image; PIL.Image.MAX_IMAGE_PIXELS = 9; "
        "print(*napari_colon.open_slide(sys.argv[1]).shape, PIL.Image.MAX_IMAGE_PIXELS)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.png"]).split() == [b"40", b"50", b"9"]
