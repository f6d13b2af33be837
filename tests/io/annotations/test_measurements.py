import json
from dataclasses import replace

import numpy as np
import pytest
import shapely

from napari_colon.core.classification import Heatmap
from napari_colon.core.errors import InputError
from napari_colon.core.review import Annotation, Viewport
from napari_colon.io.annotations import read_annotations, read_truth, read_truth_for_mask
from napari_colon.io.annotations.measurements import export_annotations, import_annotations
from napari_colon.io.export import export_labels
from tests.io.test_qupath_compatibility import parse_like_qupath

SHAPE = (100, 100)
BOX = [(10, 10), (10, 50), (30, 50), (30, 10)]
ANNOTATIONS = [
    Annotation("ruler", [(1.25, 2), (30, 40)], 'depth "µ"', "Tumor"),
    Annotation("arrow", [(9, 9), (1, 1)], "mitosis"),
    Annotation("ellipse", BOX, label="Gland"),
    Annotation("ellipse", Viewport(50, 50, 20, 40, 30).corners),
    Annotation("rectangle", Viewport(50, 50, 20, 40, 75).corners),
    Annotation("freehand", BOX, holes=([(15, 15), (15, 20), (20, 15)],)),
    Annotation("freehand", [(0, 0), (20, 20), (0, 20), (20, 0)]),
    Annotation("point", [(5, 6)]),
]


@pytest.fixture
def path(tmp_path):
    export_annotations(ANNOTATIONS, tmp_path / "a.geojson", 0.5)
    return tmp_path / "a.geojson"


def test_annotations_survive_round_trip(path):
    assert import_annotations(path, SHAPE) == ANNOTATIONS


def test_annotations_survive_rounding_by_qupath(path):
    document = json.loads(path.read_text(), parse_float=lambda text: round(float(text), 2))
    path.write_text(json.dumps(document))
    assert import_annotations(path, SHAPE) == ANNOTATIONS


def test_export_annotations_is_readable_by_qupath(path):
    assert len(parse_like_qupath(path)) == len(ANNOTATIONS)


def test_export_annotations_flags_only_axis_aligned_ellipse(path):
    assert [index for index, region in enumerate(read_annotations(path)) if region.is_ellipse] == [2]


def test_import_annotations_prefers_geometry_edited_in_qupath(path):
    document = json.loads(path.read_text())
    geometry = document["features"][2]["geometry"]
    geometry["coordinates"] = (np.array(geometry["coordinates"]) + 7).tolist()
    path.write_text(json.dumps(document))
    actual = import_annotations(path, SHAPE)[2]
    assert (actual.kind, sorted(actual.vertices)) == ("ellipse", sorted((row + 7, column + 7) for row, column in BOX))


@pytest.mark.parametrize("name", ["holed.geojson", "qupath05.geojson"])
def test_import_annotations_preserves_area_of_qupath_file(shared_data, name):
    path = shared_data / "formats" / "qupath-geojson" / name
    expected = sum(region.geometry.area for region in read_annotations(path) if region.object_type == "annotation")
    annotations = import_annotations(path, (10**6, 10**6))
    assert shapely.area([annotation.geometry for annotation in annotations]).sum() == pytest.approx(expected, rel=5e-3)
    assert import_annotations(path, (10**6, 10**6)) == annotations


@pytest.mark.parametrize(
    "content",
    [
        '{"features": [',
        "[]",
        '{"a": 1}',
        '{"type": "LineString", "coordinates": [[0, 0], [NaN, 1]]}',
        '{"type": "Point", "coordinates": [900, 900]}',
    ],
)
def test_import_annotations_rejects_invalid_file(path, content):
    path.write_text(content)
    with pytest.raises(InputError, match=r"a\.geojson: "):
        import_annotations(path, SHAPE)


def test_exported_annotations_are_not_scored(tmp_path):
    export_labels(np.ones(SHAPE, int), tmp_path / "mask.png")
    export_annotations([replace(ANNOTATIONS[2], label="Gland")], tmp_path / "a.geojson")
    with pytest.raises(InputError, match=r"a\.geojson: "):
        read_truth_for_mask(tmp_path / "mask.png", tmp_path / "a.geojson")


def test_read_truth_ignores_annotations_beside_glands(path, tmp_path):
    labels = np.pad(np.ones((5, 5), int), (90, 5))
    export_labels(labels, tmp_path / "glands.geojson")
    path.write_text(f"[{path.read_text()}, {(tmp_path / 'glands.geojson').read_text()}]")
    np.testing.assert_array_equal(read_truth(path, SHAPE), labels)


def test_export_labels_carries_class_and_area_of_each_gland(tmp_path):
    labels = np.zeros((10, 30), np.int32)
    labels[:4, :5], labels[:2, 12:15], labels[:1, 25:26] = 1, 2, 3
    heatmap = Heatmap(("benign", "carcinoma"), np.array([[[0.9, 0.1], [0.2, 0.8]]]), 10, origin=(50, 70))
    export_labels(labels, tmp_path / "a.geojson", origin=(50, 70), pixel_size_um=(0.5, 1.0), heatmap=heatmap)
    glands = [feature["properties"] for feature in json.loads((tmp_path / "a.geojson").read_bytes())["features"]]
    actual = [(gland["classification"]["name"], gland["measurements"]["Area µm^2"]) for gland in glands]
    assert actual == [("Gland: benign", 10), ("Gland: carcinoma", 3), ("Gland", 0.5)]
    np.testing.assert_array_equal(read_truth(tmp_path / "a.geojson", SHAPE)[50:60, 70:], labels)
