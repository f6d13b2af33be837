"""Errors of the file are `InputError`s; errors of the program propagate."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import zarr
from PIL import Image

from napari_colon.core.errors import InputError
from napari_colon.io.models import load_model
from napari_colon.io.read_errors import translate_read_errors
from napari_colon.io.slides import open_slide


@pytest.mark.parametrize(
    ("name", "replacement", "expected"),
    [("convert_resolution", None, TypeError), ("np", object(), AttributeError)],
)
def test_programming_error_in_a_reader_propagates(tmp_path, monkeypatch, name, replacement, expected):
    Image.new("L", (9, 9)).save(tmp_path / "a.png")
    monkeypatch.setattr(f"napari_colon.io.slides.pillow_reader.{name}", replacement)
    with pytest.raises(expected):
        open_slide(tmp_path / "a.png")


def test_same_exception_type_from_a_library_is_a_file_error():
    with pytest.raises(InputError, match=r"a\.png: this slide is damaged"), translate_read_errors(Path("a.png")):
        Image.fromarray(np.zeros((2, 2), complex))


@pytest.mark.parametrize("error_type", [KeyError, TypeError, AttributeError, RuntimeError])
@pytest.mark.parametrize("module", ["annotations.viewer_xml", "annotations.imagej", "models", "slides.ome_zarr"])
def test_programming_error_in_a_document_reader_propagates(module, error_type):
    with pytest.raises(error_type), translate_read_errors(Path("a")):
        exec("raise error_type", {"__name__": f"napari_colon.io.{module}", "error_type": error_type})


@pytest.mark.parametrize(
    "image", [{}, {"datasets": []}, {"datasets": [{"path": "absent"}]}, {"datasets": [{"path": "0"}], "axes": [1, 2]}]
)
def test_malformed_zarr_metadata_is_a_file_error(tmp_path, image):
    root = zarr.open_group(tmp_path / "a.zarr", mode="w")
    root.create_array("0", data=np.ones((9, 9), np.uint8))
    root.attrs["multiscales"] = [image]
    with pytest.raises(InputError, match="damaged"):
        open_slide(tmp_path / "a.zarr")


@pytest.mark.parametrize("header", ["[]", "{}", '{"format": "napari-colon model", "version": 1, "imaging": 3}'])
def test_malformed_model_header_is_a_file_error(tmp_path, header):
    with ZipFile(tmp_path / "a.colon-model", "w") as archive:
        archive.writestr("model.json", header)
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "a.colon-model")
