import gzip
import json
from zipfile import ZipFile

import numpy as np
import pytest
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from napari_colon.core.errors import InputError
from napari_colon.io.annotations import read_annotations, read_truth
from napari_colon.io.masks import write_mask

OUTER, HOLE = [[1, 2], [9, 2], [9, 8], [1, 8]], [[3, 4], [5, 4], [5, 6], [3, 6]]
RING = np.zeros((10, 12), int)
RING[2:8, 1:9], RING[4:6, 3:5] = 1, 0


def create_feature(**properties):
    return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [OUTER, HOLE]}, "properties": properties}


def format_aperio_region(vertices, kind=0, negative=0):
    elements = "".join(f'<Vertex X="{x}" Y="{y}" Z="0"/>' for x, y in vertices)
    return f'<Region Type="{kind}" NegativeROA="{negative}"><Vertices>{elements}</Vertices></Region>'


def write_aperio_xml(path, *regions):
    path.write_text(
        f'<Annotations><Annotation Name="Tumor"><Regions>{"".join(regions)}</Regions></Annotation></Annotations>'
    )
    return path


def create_composite_roi(segments):
    return ImagejRoi(
        roitype=ROI_TYPE.RECT, shape_roi_size=len(segments), multi_coordinates=np.array(segments, np.float32)
    )


def test_read_annotations_reads_files_from_other_programs(shared_data):
    manifest = json.loads((shared_data / "formats/expected.json").read_text())
    files = [item for item in manifest if item["kind"] == "annotation"]
    assert files
    for item in files:
        regions = read_annotations(shared_data / "formats" / item["path"])
        assert len(regions) == item["n_objects"], item["path"]
        assert all(region.geometry.is_valid and not region.geometry.is_empty for region in regions)
        if names := item["class_names"] or item.get("object_names"):
            assert {region.label for region in regions} == set(names)
    for name in ("qupath-geojson/holed.geojson", "imagej-roi/composite-brush-donut.roi"):
        assert len(read_annotations(shared_data / "formats" / name)[0].geometry.interiors) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("content", "label"),
    [
        (create_feature(classification={"name": "Drüse", "colorRGB": -1}, name="first"), "Drüse"),
        ([create_feature(classification={"names": ["Tumor", "Positive"]})], "Tumor: Positive"),
        ({"type": "FeatureCollection", "features": [create_feature(classification="Tumor")]}, "Tumor"),
        ({"type": "Feature", "geometry": None, "properties": {"childObjects": [create_feature(name="UT")]}}, "UT"),
        (create_feature()["geometry"], ""),
    ],
)
def test_read_annotations_accepts_each_geojson_form(tmp_path, content, label, encoding):
    (path := tmp_path / "a.geojson").write_text(json.dumps(content, ensure_ascii=False), encoding)
    assert [region.label for region in read_annotations(path)] == [label]
    np.testing.assert_array_equal(read_truth(path, RING.shape), RING)


def test_read_truth_accepts_compressed_geojson(tmp_path):
    (tmp_path / "a.geojson.gz").write_bytes(gzip.compress(json.dumps(create_feature()).encode()))
    with ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.geojson", json.dumps(create_feature()))
        archive.writestr("__MACOSX/._a.geojson", "\0")
    for name in ("a.geojson.gz", "a.zip"):
        np.testing.assert_array_equal(read_truth(tmp_path / name, RING.shape), RING)


def test_asap_reader_sorts_vertices_and_parses_decimal_commas(tmp_path):
    vertices = "".join(f'<Coordinate Order="{i}" X="{OUTER[i][0]},5" Y="{OUTER[i][1]}"/>' for i in (0, 2, 1, 3))
    (tmp_path / "a.xml").write_text(
        f'<ASAP_Annotations><Annotations><Annotation Type="Polygon" PartOfGroup="None"><Coordinates>{vertices}'
        "</Coordinates></Annotation></Annotations></ASAP_Annotations>"
    )
    (region,) = read_annotations(tmp_path / "a.xml")
    assert (region.label, region.geometry.area, region.geometry.bounds) == ("", 48, (1.5, 2, 9.5, 8))


def test_aperio_reader_subtracts_negative_regions_and_ignores_arrows(tmp_path):
    regions = (
        format_aperio_region(HOLE, negative=1),
        format_aperio_region(OUTER),
        format_aperio_region([[0, 0], [11, 9]], kind=3),
    )
    np.testing.assert_array_equal(read_truth(write_aperio_xml(tmp_path / "a.xml", *regions), RING.shape), RING)


def test_aperio_reader_builds_an_ellipse_from_two_corners(tmp_path):
    (region,) = read_annotations(
        write_aperio_xml(tmp_path / "a.xml", format_aperio_region([[50, 10], [10, 30]], kind=2))
    )
    assert (region.label, region.geometry.area) == ("Tumor", pytest.approx(np.pi * 200, rel=1e-3))


def test_imagej_reader_preserves_holes_of_a_composite(tmp_path):
    segments = [
        value for ring in (OUTER, HOLE) for i, xy in enumerate(ring) for value in (min(i, 1), *xy, *[4] * (i == 3))
    ]
    create_composite_roi(segments).tofile(tmp_path / "a.roi")
    np.testing.assert_array_equal(read_truth(tmp_path / "a.roi", RING.shape), RING)


def test_imagej_reader_fills_curved_shapes(tmp_path):
    spline = ImagejRoi.frompoints([[0, 50], [50, 0], [100, 50], [50, 100]])
    spline.options |= ROI_OPTIONS.SPLINE_FIT
    box = {"left": 10, "top": 20, "right": 50, "bottom": 40}
    for roi, area, tolerance in [
        (ImagejRoi(roitype=ROI_TYPE.OVAL, **box), np.pi * 200, 0.002),
        (ImagejRoi(roitype=ROI_TYPE.RECT, rounded_rect_arc_size=10, **box), 700 + np.pi * 25, 0.002),
        (create_composite_roi([0, 0, 0, 2, 30, 60, 60, 0, 4]), 1200, 0.005),
        (ImagejRoi(roitype=ROI_TYPE.RECT, rounded_rect_arc_size=30, **box), 200 + np.pi * 150, 0.002),
        (ImagejRoi(roitype=ROI_TYPE.RECT, rounded_rect_arc_size=99, **box), np.pi * 200, 0.002),
        (spline, np.pi * 2500, 0.04),
    ]:
        (tmp_path / "a.roi").write_bytes(roi.tobytes())
        assert read_annotations(tmp_path / "a.roi")[0].geometry.area == pytest.approx(area, rel=tolerance)


def test_read_annotations_splits_a_binary_mask_into_components(tmp_path):
    write_mask(np.hstack([RING, RING]), tmp_path / "a.png")
    assert [(item.geometry.area, len(item.geometry.interiors)) for item in read_annotations(tmp_path / "a.png")] == [
        (44, 1)
    ] * 2


def test_read_truth_excludes_ignored_classes(tmp_path):
    cover = create_feature(classification="Ignore*") | {"geometry": {"type": "Polygon", "coordinates": [OUTER]}}
    (path := tmp_path / "a.json").write_text(json.dumps([create_feature(name="Tumor"), cover]))
    np.testing.assert_array_equal(read_truth(path, RING.shape), RING)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '{"name": 1}', "not GeoJSON"),
        ("a.json", '{"type": "Point", "coordinates": [1, 1]}', "no area"),
        ("a.json", '{"type": "Polygon", "coordinates": [[[50, 50], [60, 50], [60, 60]]]}', "outside this slide"),
        ("a.json", '{"type": "Polygon", "coordinates": [[[0, 0], [NaN, 5], [6, 6]]]}', "not a pixel position"),
        ("a.xml", "<html/>", "neither"),
        ("a.qpdata", "x", "Export GeoJSON"),
    ],
)
def test_read_truth_reports_the_cause_of_invalid_input(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_truth(tmp_path / name, RING.shape)
