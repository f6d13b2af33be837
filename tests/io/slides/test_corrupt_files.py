import struct
import subprocess
import sys
import zlib
from contextlib import contextmanager

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
import zarr
from PIL import Image
from roifile import ImagejRoi

from napari_colon.core.errors import InputError
from napari_colon.io.annotations import read_truth
from napari_colon.io.export import export_labels
from napari_colon.io.slides import list_slide_files, open_slide

ROUNDS = 25


@contextmanager
def corrupt_file(file, rng):
    """Truncate `file` or change a few of its bytes, most often in the header, until the block ends."""
    original = file.read_bytes()
    data = bytearray(original)
    if rng.random() < 0.3:
        del data[rng.integers(len(data)) :]
    else:
        for index in rng.integers(min(len(data), rng.choice([64, 400, 10**9])), size=rng.integers(1, 6)):
            data[index] = rng.choice([0, 255, rng.integers(256)])
    file.write_bytes(data)
    yield
    file.write_bytes(original)


def count_plain_refusals(path, read):
    """Any other exception fails the test. Damage to bare values cannot be seen, so not all are refused."""
    rng, files, refusals = np.random.default_rng(zlib.crc32(path.name.encode())), list_slide_files(path), 0
    for _ in range(ROUNDS):
        with corrupt_file(files[rng.integers(len(files))], rng):
            try:
                read(path)
            except InputError as error:
                assert path.stem in str(error) and "\n" not in str(error)
                refusals += 1
    return refusals


def read_corner(path):
    return np.asarray(open_slide(path).data[:8, :99, :99])


def test_corrupt_cube_is_refused_in_one_line(saved_path, capfd):
    assert count_plain_refusals(saved_path, read_corner) > 0
    assert not capfd.readouterr().err


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.tif", "a.dcm"])
def test_corrupt_image_is_refused_in_one_line(tmp_path, name, write_dicom):
    image = np.random.default_rng(0).integers(0, 256, (32, 48, 3), dtype=np.uint8)
    write_dicom(tmp_path / name, image) if name == "a.dcm" else Image.fromarray(image).save(tmp_path / name)
    assert count_plain_refusals(tmp_path / name, read_corner) > 0


@pytest.mark.parametrize("name", ["a.geojson", "a.ome.tif", "a.png", "a.npy", "a.roi", "a.zip", "a.xml"])
def test_corrupt_annotation_file_is_refused_in_one_line(tmp_path, name):
    path = tmp_path / name
    if name == "a.xml":
        vertices = '<Vertex X="1" Y="1"/><Vertex X="8" Y="1"/><Vertex X="4" Y="7"/>'
        path.write_text(f"<Annotations><Annotation><Region>{vertices}</Region></Annotation></Annotations>")
    elif name in ("a.roi", "a.zip"):
        ImagejRoi.frompoints([[1.5, 1], [8, 1], [4, 7]]).tofile(path)
    else:
        export_labels(np.tri(9, dtype=int), path)
    assert read_truth(path, (9, 9)).any()
    assert count_plain_refusals(path, lambda path: read_truth(path, (9, 9))) > 0


@pytest.mark.parametrize(("index", "value"), [(184, 200), (184, 14), (145, 8)], ids=["type", "matrix", "complex"])
def test_corrupt_matlab_tag_is_refused_without_a_crash(tmp_path, cube, index, value):
    scipy.io.savemat(path := tmp_path / "a.mat", {"cube": cube, "next": 1})
    data = bytearray(path.read_bytes())
    data[index] = value
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"unknown type|lacks its values"):
        open_slide(path)


def test_corrupt_hdf5_heap_does_not_hang(tmp_path, cube):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("cube", data=cube).attrs["units"] = "counts"
    data = bytearray(path.read_bytes())
    first_object = data.index(b"GCOL") + 16
    data[first_object : first_object + 16] = bytes(16)
    path.write_bytes(data)
    with pytest.raises(InputError, match="attributes cannot be read"):
        open_slide(path)


def test_truncated_cube_never_reads_as_other_pixels(saved_path, cube):
    file = max(list_slide_files(saved_path), key=lambda item: item.stat().st_size)
    original, refusals = file.read_bytes(), 0
    for length in np.linspace(1, len(original) - 1, 12).astype(int):
        file.write_bytes(original[:length])
        try:
            np.testing.assert_array_equal(open_slide(saved_path).data, cube)
        except InputError:
            refusals += 1
    assert refusals >= 9


def test_truncation_names_both_sizes(saved_path):
    file = max(list_slide_files(saved_path), key=lambda item: item.stat().st_size)
    file.write_bytes(file.read_bytes()[: (length := file.stat().st_size // 2)])
    states_no_size = saved_path.suffix in (".zarr", ".npz") or saved_path.name == "classic.nc"
    with pytest.raises(InputError, match="damaged" if states_no_size else rf"has {length} bytes.*describes \d+"):
        open_slide(saved_path)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("none.png", "no such file"),
        ("empty.tif", "empty"),
        ("a.docx", "not a known kind"),
        ("directory", "not a slide"),
        ("objects.npy", "no pixels"),
        ("line.npy", "not a slide"),
    ],
)
def test_open_slide_rejects_non_slide(tmp_path, name, cause):
    (tmp_path / "empty.tif").touch()
    (tmp_path / "a.docx").write_text("x")
    (tmp_path / "directory").mkdir()
    np.save(tmp_path / "objects.npy", np.array([[{}]]))
    np.save(tmp_path / "line.npy", np.arange(9))
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        open_slide(tmp_path / name)


def test_oversized_header_is_rejected_within_memory_limit(tmp_path, cube, write_envi):
    write_envi(tmp_path / "a.hdr", cube, "lines = 400000\nsamples = 400000")
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|u1", "fortran_order": False, "shape": (100, 10**5, 10**5)}
        )
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("cube", (100, 10**5, 10**5), "u1", chunks=(1, 64, 64))
    zarr.create_array(tmp_path / "a.zarr", shape=(100, 10**5, 10**5), dtype="u1", chunks=(1, 64, 64))
    for name, options in {"a.tif": {}, "b.tif": {"compression": "zlib", "tile": (16, 16)}}.items():
        tifffile.imwrite(tmp_path / name, cube[0], metadata=None, **options)
        with tifffile.TiffFile(tmp_path / name, mode="r+") as file:
            for tag in ("ImageWidth", "ImageLength"):
                file.pages[0].tags[tag].overwrite(800_000)
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    png = bytearray((tmp_path / "a.png").read_bytes())
    png[16:24] = struct.pack(">II", 10**6, 10**6)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    code = """
import resource, sys, napari_colon
resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
for path in sys.argv[1:]:
    try:
        napari_colon.open_slide(path)
    except napari_colon.InputError as error:
        print(error)
"""
    paths = [path for path in tmp_path.iterdir() if path.suffix != ".img"]
    messages = subprocess.check_output([sys.executable, "-c", code, *paths], text=True).splitlines()
    assert len(messages) == len(paths) == 7
    assert all("limit is" in message or "header describes" in message for message in messages), messages
