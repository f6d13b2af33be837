"""Ordinary input must not change, lose or misplace a reader's edits."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractSpinBox, QApplication, QComboBox, QSlider, QTabBar
from scipy import ndimage

from napari_colon.application import model_selection
from napari_colon.core.classification import Classification, Heatmap
from napari_colon.core.slide import Window
from napari_colon.gui.widgets.worklist.worklist_widget import WorklistWidget
from napari_colon.io.reviews import flush_all, read_review
from napari_colon.report.case.content import build_case_sections, format_model_result

CLASSES = "benign", "carcinoma", "neoplasia"
SHAPE = 200, 300


def classify_by_shape(slide, *_):
    """Carcinoma for an entire slide, benign for a crop, and not assessed for a grey slide."""
    if not slide.is_rgb:
        return Classification("stub")
    values = (0.1, 0.8, 0.1) if slide.shape == SHAPE else (0.9, 0.1, 0.0)
    heatmap = Heatmap(CLASSES, np.tile(values, (2, 2, 1)), 32)
    return Classification("stub", dict(zip(CLASSES, values, strict=True)), heatmap)


@pytest.fixture
def directory(panel, tmp_path, monkeypatch, wait_until_idle):
    """An open worklist of two RGB slides, of which the first has a mask, and a grey slide."""
    model = SimpleNamespace(name="stub", classes=CLASSES, classify=classify_by_shape)
    monkeypatch.setattr(model_selection, "load_cached_model", lambda _: model)
    (directory := tmp_path / "slides").mkdir()
    for number, channels in enumerate([(3,), (3,), ()], 1):
        pixels = np.random.default_rng(number).integers(0, 256, (*SHAPE, *channels), np.uint8)
        Image.fromarray(pixels).save(directory / f"{number}.png")
    mask = np.zeros(SHAPE, np.uint8)
    mask[20:60, 30:90] = 1
    Image.fromarray(mask).save(directory / "1_anno.bmp")
    panel.open_paths([directory])
    wait_until_idle()
    return directory


def send_wheel(widget, delta):
    position = widget.rect().center()
    event = QWheelEvent(
        QPointF(position),
        QPointF(widget.mapToGlobal(position)),
        QPoint(),
        QPoint(0, delta),
        Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.NoModifier,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(widget, event)


def get_value(control):
    return control.currentIndex() if isinstance(control, (QComboBox, QTabBar)) else control.value()


def test_confirm_keeps_a_chosen_diagnosis(panel, workspace, directory, simulator):
    simulator.press_key("F1")
    simulator.click_button(panel.diagnosis_form.confirm_button)
    simulator.press_key("J")
    assert (
        workspace.session.review.thresholded_classification.label,
        workspace.session.review.assessment.diagnosis,
    ) == (
        "carcinoma",
        "normal",
    )
    assert "remains normal" in panel.status.message.text()


def test_diagnosis_key_has_one_meaning_on_every_slide(workspace, directory, simulator, wait_until_idle, tmp_path):
    (tmp_path / "lab.colon-model").touch()
    workspace.application.models.select_model(tmp_path / "lab.colon-model")
    wait_until_idle()
    results = []
    for _ in range(3):
        simulator.press_key("F2")
        results.append(
            (workspace.session.review.thresholded_classification.label, workspace.session.review.assessment.diagnosis)
        )
        simulator.press_key("PageDown")
    assert results == [(label, "hyperplastic polyp") for label in ("carcinoma", "carcinoma", "not assessed")]


def test_wheel_changes_no_control(panel, workspace, directory, wait_until_idle):
    for index in reversed(range(panel.tabs.count())):
        panel.tabs.setCurrentIndex(index)
        wait_until_idle()
    types = QComboBox, QAbstractSpinBox, QSlider, QTabBar
    controls = [*panel.findChildren(types), workspace.window.findChild(WorklistWidget).order]
    assert all(any(isinstance(control, control_type) for control in controls) for control_type in types)
    for control in controls:
        expected = get_value(control)
        for delta in -120, 120:
            send_wheel(control, delta)
            assert get_value(control) == expected, control
    assert workspace.session.review.assessment.diagnosis is None


def test_wheel_over_the_diagnosis_scrolls_the_panel(panel, directory, qtbot):
    panel.scroll_area.setFixedHeight(300)
    scroll_bar = panel.scroll_area.verticalScrollBar()
    qtbot.waitUntil(lambda: scroll_bar.maximum() > 0)
    send_wheel(panel.diagnosis_form.diagnosis, -120)
    assert scroll_bar.value() > 0


def test_view_result_and_slide_result_both_persist(panel, workspace, directory, simulator):
    workspace.viewport.show_window(Window(50, 50, 40, 40))
    simulator.click_button(panel.classify_step.view_button)
    step = panel.classify_step
    assert (step.result_label.text(), step.other_result_label.text()) == ("View: Benign, 90%", "Slide: Carcinoma, 80%")
    simulator.press_key("PageDown")
    assert not step.other_result_row.isVisible()
    simulator.press_key("PageUp")
    assert (step.result_label.text(), step.other_result_label.text()) == ("Carcinoma, 80%", "View: Benign, 90%")
    simulator.click_button(step.switch_button)
    assert workspace.heatmap_layer.displayed_heatmap.origin == workspace.session.review.displayed_window[:2] != (0, 0)
    saved_review = read_review(directory / "1.png")
    assert format_model_result(saved_review) == "Carcinoma, 80%"
    (section,) = (section for section in build_case_sections(saved_review) if section.heading == "Classified view")
    assert section.tables[0].rows[0][1] == "Benign, 90%"


def test_worklist_highlight_is_always_the_open_slide(workspace, directory, wait_until_idle):
    view, buttons = workspace.window.findChild(WorklistWidget).view, Qt.MouseButton

    def get_position(index):
        return view.visualRect(view.model().index(index)).center()

    def assert_highlight(index):
        wait_until_idle()
        assert [selected.row() for selected in view.selectedIndexes()] == [index]
        assert workspace.session.slide.name == f"{index + 1}.png"

    for button in buttons.RightButton, buttons.MiddleButton:
        QTest.mouseClick(view.viewport(), button, pos=get_position(1))
        assert_highlight(0)
    QTest.mousePress(view.viewport(), buttons.LeftButton, pos=get_position(1))
    QTest.mouseRelease(view.viewport(), buttons.LeftButton, pos=get_position(2))
    assert_highlight(0)
    for index in 0, 1:
        QTest.mouseClick(view.viewport(), buttons.LeftButton, Qt.KeyboardModifier.ControlModifier, get_position(index))
        assert_highlight(index)


def test_arrow_keys_pan_without_changing_the_band(viewer, workspace, directory, simulator):
    for key, expected_sign in ("Right", 1), ("Left", -1), ("Left", -1):
        previous_column = workspace.viewport.current_viewport.centre_column
        simulator.press_key(key)
        assert np.sign(workspace.viewport.current_viewport.centre_column - previous_column) == expected_sign
        assert viewer.dims.current_step[0] == 1
        assert viewer.layers["True colour"].visible and not viewer.layers["Bands"].visible


def test_gland_seed_in_stroma_gives_a_plausible_area(panel, opened_workspace, simulator):
    simulator.press_key("G")
    is_stroma = np.pad(opened_workspace.session.review.outline[20:-20, 20:-20] == 0, 20)
    is_stroma[*opened_workspace.session.review.region.seeds.points.astype(int).T] = False
    simulator.click_canvas(np.unravel_index(ndimage.distance_transform_edt(is_stroma).argmax(), is_stroma.shape))
    outline, seeds = opened_workspace.session.review.outline, opened_workspace.session.review.region.seeds
    (position,) = np.rint(seeds.points[seeds.is_user_placed]).astype(int)
    assert outline[*position] > 0
    assert np.count_nonzero(outline == outline[*position]) * opened_workspace.session.slide.pixel_size_um**2 > 300


@pytest.mark.parametrize(("kind", "mode"), [("shapes", "add_rectangle"), ("points", "add"), ("labels", "paint")])
def test_user_layer_stays_with_its_slide(viewer, workspace, directory, simulator, kind, mode):
    buttons = viewer.window._qt_viewer.layerButtons
    simulator.click_button(getattr(buttons, f"new{kind.capitalize()}Button"))
    layer = viewer.layers.selection.active
    layer.mode, layer.name = mode, "Mine"
    simulator.drag_mouse(*([(50, 50)] if kind == "points" else [(50, 50), (70, 90), (100, 120)]))
    expected = np.array(layer.data)
    assert expected.any()
    simulator.press_key("PageDown")
    assert "Mine" not in viewer.layers
    simulator.press_key("PageUp")
    np.testing.assert_array_equal(viewer.layers["Mine"].data, expected)
    unedited_state = workspace.session.review.work
    viewer.layers["Mine"].refresh()
    workspace.session.flush_edits()
    assert workspace.session.review.work is unedited_state
    viewer.close()
    assert [
        user_layer.kind for user_layer in read_review(directory / "1.png").work.user_layers[workspace.session.reader]
    ] == [kind]
    assert not read_review(directory / "2.png").work.user_layers


def test_deleted_user_layer_is_removed_from_the_review(viewer, directory, wait_until_idle):
    layer = viewer.add_points([[5, 5]])
    wait_until_idle()
    assert flush_all() and read_review(directory / "1.png").work.user_layers
    viewer.layers.remove(layer)
    wait_until_idle()
    assert flush_all() and not read_review(directory / "1.png").work.user_layers


def test_layer_added_during_opening_belongs_to_the_new_slide(viewer, workspace, directory, wait_until_idle):
    previous = workspace.session.review
    viewer.open(directory / "2.png", plugin="napari-colon")
    viewer.add_points([[5, 5]], name="Mine")
    wait_until_idle()
    assert not previous.work.user_layers
    assert [user_layer.name for user_layer in workspace.session.review.work.user_layers[workspace.session.reader]] == [
        "Mine"
    ]


def test_user_layer_follows_a_new_pixel_size(viewer, workspace, directory, wait_until_idle):
    viewer.add_points([[10, 20]], name="Mine")
    workspace.session.set_metadata(pixel_size_um=0.5)
    wait_until_idle()
    layer = viewer.layers["Mine"]
    assert tuple(layer.data_to_world(layer.data[0])) == (5, 10)


def test_companion_mask_is_offered_and_skipped(panel, workspace, directory, simulator):
    assert panel.truth_step.companion_button.isVisible() and "1_anno.bmp" in panel.truth_step.companion_button.text()
    simulator.click_button(panel.truth_step.companion_button)
    assert workspace.session.review.truth.mask.sum() == 40 * 60
    simulator.press_key("PageDown")
    assert workspace.session.slide.name == "2.png"
    assert not panel.truth_step.companion_button.isVisible()
