import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter

from napari_colon.core.errors import InputError
from napari_colon.io.slides import find_slides, is_slide, list_slide_files, open_slide

FIELDS = (128 + 150 * gaussian_filter(np.random.default_rng(0).normal(size=(12, 64, 80)), (0, 2, 2))).astype(np.uint8)
BANDS = (FIELDS[0] * np.linspace(0.5, 1, 12)[:, None, None]).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("{nm}nm.png", 450),
        ("case 512_band{number}_{nm}.tif", 450),
        ("s700_{nm}.5.bmp", 450.5),
        ("img{number}.png", None),
        ("IMG_04{number:02}.png", None),
        ("b{number}.npy", None),
        ("{nm}.mat", 450),
        ("{nm}.h5", 450),
        ("{nm}.hdr", 450),
    ],
)
def test_band_directory_uses_natural_order(tmp_path, write_bands, name, first):
    write_bands(directory := tmp_path / "case", BANDS, name)
    for stray in ("Thumbs.db", "._450nm.png", "notes.txt"):
        (directory / stray).write_text("x")
    Image.new("RGB", (9, 9), "pink").save(directory / "preview.jpg")
    slide = open_slide(directory)
    np.testing.assert_array_equal(slide.data, BANDS)
    assert (None if slide.wavelengths_nm is None else slide.wavelengths_nm[0]) == first
    assert is_slide(directory) and find_slides(tmp_path) == [directory]


def test_large_band_directory_is_lazy(tmp_path, write_bands, force_lazy_reads):
    write_bands(tmp_path / "case", BANDS)
    (tmp_path / "case/560nm.png").write_text("x")
    slide = open_slide(tmp_path / "case")
    np.testing.assert_array_equal(slide.data[2:9:3, 5:, ::2], BANDS[2:9:3, 5:, ::2])
    with pytest.raises(InputError, match=r"560nm\.png"):
        np.asarray(slide.data)


def test_grey_bands_saved_as_colour(tmp_path, write_bands):
    write_bands(tmp_path / "case", np.stack([BANDS] * 3, axis=-1), "{number}.bmp")
    np.testing.assert_array_equal(open_slide(tmp_path / "case").data, BANDS)


@pytest.mark.parametrize("name", ["field{number}.png", "4{number:02}.png", "B{number}.png", "case_b{number}.png"])
def test_grey_fields_of_different_tissue_are_separate_slides(tmp_path, write_bands, name):
    write_bands(tmp_path / "fields", FIELDS, name)
    assert not is_slide(tmp_path / "fields")
    assert [path.name for path in find_slides(tmp_path)] == [name.format(number=n) for n in range(1, 13)]


def test_colour_images_are_never_bands(tmp_path, write_bands):
    write_bands(tmp_path / "fields", np.stack([BANDS, BANDS // 2, BANDS], axis=-1), "band{number}.png")
    assert len(find_slides(tmp_path)) == 12
    with pytest.raises(InputError, match=r"band1\.png has several bands"):
        open_slide(tmp_path / "fields")


@pytest.mark.parametrize("fault", ["size", "damage"])
def test_band_directory_error_names_invalid_band(tmp_path, write_bands, fault):
    write_bands(tmp_path / "case", BANDS)
    Image.new("L", (9, 9)).save(tmp_path / "case/500nm.png")
    if fault == "damage":
        (tmp_path / "case/500nm.png").write_text("x")
    assert find_slides(tmp_path) == [tmp_path / "case"]
    with pytest.raises(InputError, match=r"500nm\.png"):
        open_slide(tmp_path / "case")


def test_find_slides_omits_auxiliary_files(tmp_path):
    slides = ["a2.png", "a10.hdr", "big.mrxs", "Mr White.svs", "white.png", "sub/x_dark.tif"]
    others = [
        "a2_mask.png",
        "a2.png.review/truth.png",
        "a10.raw",
        "WHITEREF_a10.hdr",
        "a10_dark.hdr",
        "big/Data0.dat",
        "big/thumb.jpg",
        ".hidden.png",
        "cohort.csv",
    ]
    for name in slides + others:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    assert find_slides(tmp_path) == [tmp_path / name for name in slides]
    assert find_slides(tmp_path, recursive=False) == [tmp_path / name for name in slides[:-1]]


@pytest.mark.parametrize("name", ["IM00001", "1.2.840.77"])
def test_find_slides_lists_suffixless_dicom(tmp_path, write_dicom, name):
    write_dicom(tmp_path / name, np.dstack(FIELDS[:3]))
    Image.fromarray(FIELDS[0]).save(tmp_path / "z.png")
    (tmp_path / "README").write_text("text")
    assert find_slides(tmp_path) == [tmp_path / name, tmp_path / "z.png"]


def test_find_slides_lists_an_ome_set_once(tmp_path):
    names = write_ome_set(tmp_path)
    Image.fromarray(FIELDS[0]).save(tmp_path / "z.png")
    assert find_slides(tmp_path) == [tmp_path / names[0], tmp_path / "z.png"]


def test_list_slide_files_includes_every_file_of_an_ome_set(tmp_path):
    names = write_ome_set(tmp_path)
    assert list_slide_files(tmp_path / names[1]) == [tmp_path / name for name in names]


@pytest.mark.parametrize(("name", "directory_name"), [("Scan.vsi", "_Scan_"), ("SCAN.MRXS", "SCAN")])
def test_data_directory_belongs_to_its_slide(tmp_path, name, directory_name):
    (tmp_path / name).write_bytes(b"header")
    (tmp_path / directory_name).mkdir()
    Image.fromarray(FIELDS[0]).save(data_path := tmp_path / directory_name / "frame.tif")
    assert (find_slides(tmp_path), list_slide_files(tmp_path / name)) == (
        [tmp_path / name],
        [tmp_path / name, data_path],
    )


@pytest.mark.parametrize("directory_name", ["masks", "Ground truth", "train_labels"])
def test_find_slides_omits_masks_in_a_mask_directory(tmp_path, directory_name):
    images = {
        "images/a.png": FIELDS[0],
        f"{directory_name}/a.png": FIELDS[0] > 128,
        f"{directory_name}/b.png": FIELDS[1],
    }
    for name, image in images.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(image).save(tmp_path / name)
    assert set(find_slides(tmp_path)) == {tmp_path / "images/a.png", tmp_path / directory_name / "b.png"}


def write_ome_set(directory):
    names = ["c0.ome.tif", "c1.ome.tif"]
    planes = "".join(
        f'<TiffData FirstC="{index}" IFD="0" PlaneCount="1"><UUID FileName="{name}">urn:uuid:{index}</UUID></TiffData>'
        for index, name in enumerate(names)
    )
    for index, name in enumerate(names):
        description = (
            f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{index}">'
            '<Image ID="Image:0">'
            '<Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="80" SizeY="64" SizeC="2" SizeZ="1" SizeT="1">'
            f"{planes}</Pixels></Image></OME>"
        )
        tifffile.imwrite(directory / name, BANDS[index], description=description, metadata=None)
    return names
