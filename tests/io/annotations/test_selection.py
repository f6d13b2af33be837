import json

import numpy as np
import pytest
import shapely
from roifile import ROI_TYPE, ImagejRoi

from napari_colon.core.errors import InputError
from napari_colon.io.annotations import read_truth

GLAND, DISJOINT, ENCLOSING = (2, 2, 6, 6), (10, 10, 18, 18), (0, 0, 20, 20)


def create_feature(bounds, class_name=None, plane=None, **properties):
    geometry = shapely.geometry.mapping(shapely.box(*bounds)) | ({"plane": plane} if plane else {})
    return {"type": "Feature", "geometry": geometry, "properties": {"classification": class_name, **properties}}


def count_truth_pixels(tmp_path, *features):
    (tmp_path / "a.geojson").write_text(json.dumps(features))
    return np.count_nonzero(read_truth(tmp_path / "a.geojson", (20, 20)))


@pytest.mark.parametrize(
    "other",
    [
        *(create_feature(DISJOINT, name) for name in ("Stroma", "Tumor stroma", "non-gland", "Immune cells", "Other")),
        create_feature(DISJOINT, name="necrosis_2"),
        create_feature(ENCLOSING),
        create_feature(ENCLOSING, "Tumor"),
        *(create_feature(DISJOINT, objectType=name) for name in ("tmaCore", "cell", "tile", "detection")),
        create_feature(DISJOINT, object_type="tma_core"),
        create_feature(DISJOINT) | {"id": "PathCellObject"},
        create_feature(DISJOINT, "Gland", plane={"c": -1, "z": 0, "t": 2}),
        create_feature(DISJOINT, "Gland", plane={"c": -1, "z": 1, "t": 0}),
    ],
)
def test_read_truth_excludes_objects_that_are_not_glands(tmp_path, other):
    assert count_truth_pixels(tmp_path, other, create_feature(GLAND, "Gland")) == 16


@pytest.mark.parametrize("names", [("benign", "malignant"), ("Gland", None), ("UT", "ut"), ("Crypt", "Tumor")])
def test_read_truth_merges_gland_classes(tmp_path, names):
    assert count_truth_pixels(tmp_path, *map(create_feature, (GLAND, DISJOINT), names, strict=True)) == 16 + 64


def test_read_truth_finds_gland_detections_inside_a_tma_core(tmp_path):
    gland = create_feature(GLAND, "Gland", objectType="detection")
    assert count_truth_pixels(tmp_path, create_feature(ENCLOSING, objectType="tmaCore", childObjects=[gland])) == 16


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        ([create_feature(GLAND, "A"), create_feature(DISJOINT, "B")], "'A', 'B'.*--class"),
        ([create_feature(GLAND, "Stroma")], "no area of a gland class"),
        ([create_feature(GLAND, plane={"z": 3})], "another focal plane"),
    ],
)
def test_read_truth_rejects_files_without_identifiable_glands(tmp_path, features, cause):
    with pytest.raises(InputError, match=cause):
        count_truth_pixels(tmp_path, *features)


def test_read_truth_excludes_imagej_rois_on_other_planes(tmp_path):
    for z_position, (left, top, right, bottom) in enumerate((GLAND, DISJOINT), start=1):
        roi = ImagejRoi(roitype=ROI_TYPE.RECT, left=left, top=top, right=right, bottom=bottom, z_position=z_position)
        roi.tofile(tmp_path / "a.zip", name=f"{z_position}.roi")
    assert np.count_nonzero(read_truth(tmp_path / "a.zip", (20, 20))) == 16
