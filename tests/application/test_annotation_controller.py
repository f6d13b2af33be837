import numpy as np
import pytest

from napari_colon.application.annotation_controller import create_from_drag, move_vertex
from napari_colon.core.review import Annotation, Viewport

RULER = Annotation("ruler", [(0, 0), (30, 40)], name="depth")


@pytest.mark.parametrize("rotation_deg", [0, 30, 90, 225])
@pytest.mark.parametrize(("kind", "expected_area"), [("rectangle", 600), ("ellipse", 150 * np.pi)])
def test_dragged_box_is_aligned_with_screen(kind, expected_area, rotation_deg):
    axes = Viewport(0, 0, 1, 1, rotation_deg).axes
    annotation = create_from_drag(kind, np.array([(5, 5), (25, 35)]) @ axes, axes)
    assert annotation.measure_size(None).value == pytest.approx(expected_area)


@pytest.mark.parametrize("index", range(4))
def test_move_vertex_keeps_box_rectangular(index):
    axes = Viewport(0, 0, 1, 1, 30).axes
    box = create_from_drag("rectangle", np.array([(0, 0), (20, 30)]) @ axes, axes)
    anchor = np.array(box.vertices[index - 2])
    assert move_vertex(box, index, anchor + (7, 11) @ axes).measure_size(None).value == pytest.approx(77)


def test_undo_restores_removed_annotation(application, review):
    application.annotations.put_annotation(RULER)
    application.annotations.remove_selected()
    assert review.annotations == ()
    application.history.undo_edit()
    assert review.annotations == (RULER,)


def test_exported_annotations_are_imported_unchanged(application, review, wait_until_idle, tmp_path):
    application.annotations.put_annotation(RULER)
    application.annotations.export_file(tmp_path / "out.geojson")
    wait_until_idle()
    application.annotations.remove_selected()
    application.annotations.import_file(tmp_path / "out.geojson")
    wait_until_idle()
    assert review.annotations == (RULER,)


def test_damaged_import_changes_nothing(application, review, wait_until_idle, messages, tmp_path):
    application.annotations.put_annotation(RULER)
    (tmp_path / "cut.geojson").write_text('{"type": "FeatureCollection", "features": [{')
    application.annotations.import_file(tmp_path / "cut.geojson")
    wait_until_idle()
    assert "cut.geojson" in messages[-1]
    assert review.annotations == (RULER,)


def test_typed_caption_is_one_undo_step(application, review):
    application.snapshots.take_snapshot(Viewport(20, 20, 10, 10))
    for caption in "a", "ab":
        application.snapshots.set_caption(review.snapshots[0], caption)
    application.history.undo_edit()
    assert [snapshot.caption for snapshot in review.snapshots] == [""]
