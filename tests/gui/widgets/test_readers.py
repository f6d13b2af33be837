import numpy as np
import pytest
from PIL import Image

from napari_colon.core.classification import Classification
from napari_colon.core.network import bundled_model
from napari_colon.gui.widgets.readers import ReadersWidget
from napari_colon.io.reviews import keep_review


def create_column_mask(count):
    return np.broadcast_to(np.arange(40) < count, (40, 40)).astype(np.uint8)


@pytest.fixture
def readers(panel, workspace, tmp_path, wait_until_idle, qtbot):
    """Two slides that Ann and the model have read; a reader with an awkward name has read the first."""
    for number, (ann, model) in enumerate([("benign", "benign"), ("carcinoma", "carcinoma")]):
        path = tmp_path / f"{number}.png"
        Image.fromarray(np.full((40, 40, 3), 100 + number, np.uint8)).save(path)
        autosaver = keep_review(path, reader="Ann")
        autosaver.review.set_classification(
            Classification(bundled_model().name, {"benign": 0.0, "neoplasia": 0.0, model: 1.0})
        )
        autosaver.review.set_reading(diagnosis=ann, done=True)
        if number == 0:
            autosaver.review.set_truth(create_column_mask(10))
            autosaver.review.set_outline(create_column_mask(40).astype(np.int32))
            autosaver.review.set_reader("<b>x</b>", False)
            autosaver.review.set_reading(diagnosis="carcinoma", done=True)
            autosaver.review.set_truth(create_column_mask(20), copied=True)
        autosaver.flush()
    workspace.application.worklist.open_worklist([tmp_path])
    wait_until_idle()
    panel.tabs.setCurrentIndex([panel.tabs.tabText(i) for i in range(panel.tabs.count())].index("Readers"))
    wait_until_idle()
    return panel.findChild(ReadersWidget)


def test_readers_tab_compares_readers(readers, workspace, viewer, simulator, wait_until_idle):
    assert readers.diagnoses.rows == [("<b>x</b>", "carcinoma"), ("Ann", "benign"), ("(model)", "benign")]
    assert readers.overlaps.rows == [
        ("<b>x</b>* · Ann", "50.0%", "66.7%"),
        ("<b>x</b>* · (model)", "50.0%", "66.7%"),
        ("Ann · (model)", "25.0%", "40.0%"),
    ]
    assert ("(model) · Ann", "1.00", "2 of 2") in readers.kappas.rows
    for box in readers.layer_checkboxes.values():
        box.click()
    wait_until_idle()
    np.testing.assert_array_equal(viewer.layers["Consensus"].data, create_column_mask(10))
    np.testing.assert_array_equal(
        viewer.layers["Disagreement"].data > 0, create_column_mask(20) - create_column_mask(10)
    )
    readers.model_checkbox.click()
    wait_until_idle()
    np.testing.assert_array_equal(viewer.layers["Consensus"].data, create_column_mask(20))
    viewer.layers.remove("Disagreement")
    simulator.press_key("PageDown")
    assert not viewer.layers["Consensus"].data.any()
    assert readers.overlaps.rows == []


def test_readers_tab_hides_others_until_reading_is_finished(
    readers, workspace, viewer, simulator, wait_until_idle, qtbot
):
    readers.layer_checkboxes["Consensus"].click()
    readers.blind.click()
    simulator.type_text(readers.reader.lineEdit(), " Anna  Berg ")
    assert (workspace.session.reader, workspace.session.blind) == ("Anna Berg", True)
    simulator.press_key("F4")
    assert readers.diagnoses.rows == [("Anna Berg", "low-grade adenoma")]
    assert readers.overlaps.rows == readers.kappas.rows == []
    assert "Consensus" not in viewer.layers or not viewer.layers["Consensus"].data.any()
    simulator.press_key("J")
    assert len(readers.diagnoses.rows) == 4
    assert viewer.layers["Consensus"].data.any()
    qtbot.waitUntil(lambda: ("Ann · Anna Berg", "0.00", "0 of 1") in readers.kappas.rows)
    assert ("(model) · Ann", "–", "1 of 1") in readers.kappas.rows
    simulator.type_text(readers.reader.lineEdit(), "ann")
    assert workspace.session.reader == "Ann"
    simulator.type_text(readers.reader.lineEdit(), "(model)")
    assert workspace.session.reader == readers.reader.currentText() == "Ann"
