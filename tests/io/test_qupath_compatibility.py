"""Exports checked against the rules of QuPath's reader, in qupath-core's package `qupath.lib.io`."""

import json

import numpy as np
import pytest
import shapely

from napari_colon.core.classification import Heatmap
from napari_colon.core.regions import Region
from napari_colon.io.export import export_heatmap, export_labels, export_regions

GEOMETRY_TYPES = {"Point", "MultiPoint", "LineString", "MultiLineString", "Polygon", "MultiPolygon"}


def parse_like_qupath(path):
    """Return the geometries in `path`, asserting what QuPath requires of each feature."""
    geometries = []
    for feature in json.loads(path.read_bytes(), parse_constant=pytest.fail)["features"]:
        geometry, properties = feature["geometry"], feature["properties"]
        # ROITypeAdapters.parseGeometry throws without "coordinates", and so for every GeometryCollection.
        assert geometry["type"] in GEOMETRY_TYPES and geometry["coordinates"]
        polygons = {"Polygon": [geometry["coordinates"]], "MultiPolygon": geometry["coordinates"]}
        assert all(ring[0] == ring[-1] for polygon in polygons.get(geometry["type"], []) for ring in polygon)
        # QuPathTypeAdapters: the object type, and measurements as a Map<String, Double>.
        assert properties["objectType"] in ("annotation", "tile")
        assert all(type(value) in (int, float) for value in properties["measurements"].values())
        # GsonTools.PathClassTypeAdapter.read throws for an object that lacks a name or a colour.
        if classification := properties.get("classification"):
            assert classification["name"]
            assert len(bytes(classification["color"])) == 3
        geometries.append(shapely.geometry.shape(geometry))
    assert all(geometry.is_valid for geometry in geometries)
    return geometries


def test_export_labels_is_readable_by_qupath(tmp_path):
    labels = np.random.default_rng(0).integers(0, 4, (12, 12))
    export_labels(labels, tmp_path / "a.geojson")
    assert shapely.area(parse_like_qupath(tmp_path / "a.geojson")).sum() == np.count_nonzero(labels)


def test_export_heatmap_is_readable_by_qupath(tmp_path):
    heatmap = Heatmap(("benign", "Drüse"), np.array([[[0.75, 0.25], [np.nan] * 2, [0.0, 1.0]]], np.float32), 10)
    export_heatmap(heatmap, tmp_path / "a.geojson", colours={"benign": "#0072b2"})
    assert len(parse_like_qupath(tmp_path / "a.geojson")) == 2


def test_export_regions_splits_geometry_collections(tmp_path):
    collection = shapely.GeometryCollection([shapely.box(0, 0, 2, 2), shapely.box(4, 0, 6, 2), shapely.Point(9, 9)])
    export_regions([Region(collection, "Tumor", measurements={"p": np.inf})], tmp_path / "a.geojson")
    assert shapely.area(parse_like_qupath(tmp_path / "a.geojson")).tolist() == [8, 0]
