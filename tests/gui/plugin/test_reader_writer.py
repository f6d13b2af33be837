"""The manifest, the reader and the writers, on a viewer with no window."""

from fnmatch import fnmatch

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from napari.layers import Image, Labels
from npe2 import PluginManager, PluginManifest

from napari_colon.core.errors import InputError
from napari_colon.core.slide import Window
from napari_colon.gui.plugin.reader_writer import get_reader, write_heatmap
from napari_colon.io.annotations import read_truth
from napari_colon.io.slides import SUFFIXES

RAMP = np.add.outer(np.arange(40), np.arange(50)) / 88


@pytest.fixture(scope="module", autouse=True)
def _plugins():
    PluginManager.instance().discover()


def read_layers(path):
    viewer = ViewerModel()
    viewer.open(path, plugin="napari-colon")
    return viewer.layers


def test_manifest_lists_every_format():
    manifest = PluginManifest.from_distribution("napari-colon")
    manifest.validate_imports()
    patterns = manifest.contributions.readers[0].filename_patterns
    assert [suffix for suffix in SUFFIXES if not any(fnmatch(f"a{suffix}", pattern) for pattern in patterns)] == []


def test_reader_declines_directory_of_slides(slide_path):
    assert get_reader(str(slide_path))
    assert get_reader(str(slide_path.parent)) is None


@pytest.mark.parametrize(("bands", "dtype"), [(3, "uint16"), (4, "uint8"), (5, "int32"), (5, "uint32")])
def test_reader_returns_cube_as_image_stack(tmp_path, bands, dtype):
    cube = (np.repeat(RAMP[None], bands, axis=0) * 200).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", cube, photometric="minisblack", metadata={"axes": "CYX"})
    stack, colour = read_layers(tmp_path / "a.tif")
    assert (type(stack), stack.rgb, colour.rgb) == (Image, False, True)
    np.testing.assert_array_equal(stack.data, cube)


@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint16", 4095), ("float32", 1)])
def test_band_limits_span_data_range(tmp_path, dtype, white):
    cube = (np.repeat(RAMP[None], 6, axis=0) * white).astype(dtype)
    cube[5] = np.nan if dtype == "float32" else 0
    np.save(tmp_path / "a.npy", cube)
    limits = read_layers(tmp_path / "a.npy")["Bands"].metadata["band_limits"]
    assert limits[0] / white == pytest.approx([0, 1], abs=0.1)
    assert limits[5, 0] < limits[5, 1]


def test_sample_layers_use_micrometres():
    stack, colour = ViewerModel().open_sample("napari-colon", "many_bands")
    assert len(stack.data) == 128
    assert tuple(stack.scale[1:]) == tuple(colour.scale) == (colour.metadata["slide"].pixel_size_um,) * 2
    assert str(colour.units[0]) == "micrometer"


@pytest.mark.parametrize("suffix", [".geojson", ".ome.tif"])
def test_write_labels_preserves_origin(tmp_path, suffix):
    labels = np.zeros((8, 9), np.uint8)
    labels[2:5, 3:7] = 1
    layer = Labels(labels, scale=(0.5, 0.5), translate=(50, 10), units=("µm", "µm"))
    (path,) = layer.save(str(tmp_path / f"a{suffix}"), plugin="napari-colon")
    np.testing.assert_array_equal(read_truth(path, (200, 200), Window(100, 20, 8, 9)), labels)


def test_write_heatmap_rejects_other_images(tmp_path):
    with pytest.raises(InputError, match="no heatmap"):
        write_heatmap(str(tmp_path / "a.geojson"), RAMP, {"metadata": {}})
