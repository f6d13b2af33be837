import csv
import json

import numpy as np
import pytest
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from napari_colon.core.classification import Heatmap
from napari_colon.core.errors import InputError
from napari_colon.core.regions import Region
from napari_colon.core.slide import Window
from napari_colon.io.annotations import read_annotations, read_truth
from napari_colon.io.export import export_heatmap, export_labels, export_regions
from napari_colon.io.slides import open_slide

HEATMAP = Heatmap(("benign", "carcinoma"), np.array([[[0.75, 0.25], [np.nan] * 2, [0.0, 1.0]]]), 10, origin=(100, 200))


def create_labels(seed, shape):
    """Rings that overlap and touch, with speckle for pixels that meet at corners."""
    rng, labels = np.random.default_rng(seed), np.zeros(shape, np.int32)
    rows, columns = np.indices(shape)
    for number in rng.choice([1, 2, 3, 200, 255, 4000], rng.integers(0, 7)):
        distance = np.hypot(rows - rng.integers(shape[0]), columns - rng.integers(shape[1]))
        labels[(distance < rng.uniform(4, 12)) & (distance > rng.uniform(0, 3))] = number
    return labels * (rng.random(shape) > rng.choice([0, 0.3]))


@pytest.mark.parametrize("suffix", [".geojson", ".ome.tif", ".png", ".npy"])
@given(seed=st.integers(0, 10**6), shape=st.tuples(st.integers(1, 40), st.integers(1, 40)))
def test_export_labels_round_trips(tmp_path_factory, suffix, seed, shape):
    labels, path = create_labels(seed, shape), tmp_path_factory.getbasetemp() / f"round-trip{suffix}"
    export_labels(labels, path)
    np.testing.assert_array_equal(read_truth(path, shape), labels)


@pytest.mark.parametrize("name", ["a.geojson", "a.ome.tif", "a.png", "a.npy"])
def test_export_labels_records_the_origin(tmp_path, name):
    labels = create_labels(5, (30, 40))
    assert labels.max() > 1
    export_labels(labels, tmp_path / name, origin=(70_000, 90_000), pixel_size_um=0.25)
    actual = read_truth(tmp_path / name, (100_000, 100_000), Window(69_995, 89_990, 35, 50))
    np.testing.assert_array_equal(actual, np.pad(labels, ((5, 0), (10, 0))))


def test_export_labels_writes_class_colour_and_holes(tmp_path):
    ring = np.pad(np.pad([[0]], 1, constant_values=3), 1)
    export_labels(ring, tmp_path / "a.geojson", label="Drüse", colour="#00e5a8")
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert feature["properties"] == {
        "objectType": "annotation",
        "classification": {"name": "Drüse", "color": [0, 229, 168]},
        "measurements": {"Area px^2": 8, "Label number": 3},
    }
    outer, hole = feature["geometry"]["coordinates"]
    assert outer[0] == outer[-1] and shapely.Polygon(outer).bounds == (1, 1, 4, 4) and shapely.Polygon(hole).area == 1


def test_export_regions_repairs_geometry_and_omits_nan(tmp_path):
    self_intersecting = Region(shapely.Polygon([(0, 0), (4, 4), (4, 0), (0, 4)]), measurements={"p": np.nan})
    export_regions([self_intersecting], tmp_path / "a.geojson")
    (feature,) = json.loads((tmp_path / "a.geojson").read_text(), parse_constant=pytest.fail)["features"]
    assert shapely.geometry.shape(feature["geometry"]).is_valid


def test_export_labels_writes_one_row_per_gland(tmp_path):
    export_labels(np.array([[0, 4, 4]]), tmp_path / "a.csv", label="=1+1", origin=(10, 20), pixel_size_um=0.5)
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert list(row.values()) == ["4", "'=1+1", "22.0", "10.5", "2.0", "0.5"]


def test_export_heatmap_omits_background_and_clips_tiles(tmp_path):
    export_heatmap(HEATMAP, tmp_path / "a.geojson", shape=(108, 225))
    tiles = [(region.label, region.geometry.bounds) for region in read_annotations(tmp_path / "a.geojson")]
    assert tiles == [("benign", (200, 100, 210, 108)), ("carcinoma", (220, 100, 225, 108))]
    export_heatmap(HEATMAP, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()[:2] == [
        "left_px,top_px,right_px,bottom_px,class,p_benign,p_carcinoma",
        "200.0,100.0,210.0,110.0,benign,0.75,0.25",
    ]


def test_export_heatmap_writes_one_named_channel_per_class(tmp_path):
    export_heatmap(HEATMAP, tmp_path / "a.ome.tif", pixel_size_um=0.5)
    image = open_slide(tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(np.moveaxis(image.data, 0, 2), HEATMAP.probabilities)
    assert image.pixel_size_um == 5
    assert 'Name="carcinoma"' in tifffile.tiffcomment(tmp_path / "a.ome.tif")


@pytest.mark.parametrize("name", ["a.jpg", "file/a.geojson", "file/a.csv", "file/a.tif", "file/a.png"])
def test_export_labels_rejects_an_invalid_path(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=name):
        export_labels(np.ones((2, 2), int), tmp_path / name)
