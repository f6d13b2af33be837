import json

import numpy as np
import pytest
from qtpy.QtCore import Qt

from napari_colon.gui.widgets.class_dialog import ClassDialog


@pytest.fixture
def review(panel, opened_workspace, wait_until_idle):
    """One matched, two merged, one split and one missed gland, and one false object."""
    review = opened_workspace.session.review
    outline, truth = np.zeros(review.slide.shape, np.int32), np.zeros(review.slide.shape, np.uint8)
    for left in 10, 40, 70, 100, 130:
        truth[10:30, left : left + 20] = 1
    for number, (left, right) in enumerate([(10, 30), (40, 90), (100, 110), (110, 120), (160, 180)], 1):
        outline[10:30, left:right] = number
    review.set_outline(outline)
    review.set_truth(truth)
    wait_until_idle()
    return review


@pytest.fixture
def gland_table(panel, review, wait_until_idle):
    panel.tabs.setCurrentIndex([panel.tabs.tabText(index) for index in range(panel.tabs.count())].index("Glands"))
    wait_until_idle()
    return panel.tabs.currentWidget().widget()


def test_truth_step_shows_object_scores(panel, review):
    texts = {name: label.text() for name, label in panel.truth_step.object_scores.items()}
    assert (texts["F1"], texts["Boundary"]) == ("F1 60%", "Boundary 0.0 µm")


def test_gland_table_marks_each_gland(gland_table):
    model = gland_table.rows
    statuses = [model.index(row, 1).data() for row in range(model.rowCount())]
    assert statuses == ["matched", "merged", "split", "split", "false", "missed"]


def test_gland_table_goes_to_a_missed_gland(gland_table, workspace):
    gland_table.table.clicked.emit(gland_table.rows.index(5, 0))
    window = workspace.viewport.visible_window
    assert window.left <= 130 and 150 <= window.left + window.width < 200


def test_import_asks_which_classes_are_glands(panel, opened_workspace, tmp_path, wait_until_idle):
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [[[x, 0], [x + 10, 0], [x + 10, 10], [x, 10], [x, 0]]]},
            "properties": {"objectType": "annotation", "classification": {"name": name}},
        }
        for x, name in [(0, "Alpha"), (20, "Beta")]
    ]
    (path := tmp_path / "mixed.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    opened_workspace.application.truth.import_truth(path)
    wait_until_idle()
    dialog = panel.findChild(ClassDialog)
    assert not dialog.import_button.isEnabled()
    dialog.class_list.item(1).setCheckState(Qt.CheckState.Checked)
    dialog.import_button.click()
    wait_until_idle()
    assert np.flatnonzero(opened_workspace.session.review.truth.mask[5]).tolist() == list(range(20, 30))
