"""The reading tools, driven by mouse and key events."""

import threading

import numpy as np
import pytest
import tifffile
from PIL import ImageCms
from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QDesktopServices
from qtpy.QtTest import QTest

from napari_colon.application import model_selection
from napari_colon.application.exports import save_case_report
from napari_colon.core.classification import Classification, Focus, Heatmap, Preview
from napari_colon.core.slide import Slide, Window
from napari_colon.gui.layers.layer_data import render_display_colour
from napari_colon.gui.support.napari_compat import get_canvas_widget, get_layer_docks
from napari_colon.io.reviews import read_review
from napari_colon.report.measurement_text import format_measurement

SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
SIDE = 5120
TISSUE_RGB = 200, 120, 190
FOCUS_WINDOWS = Window(512, 512, 512, 512), Window(3072, 3072, 512, 512)


class TwoFociModel:
    name = "two foci"
    classes = "benign", "neoplasia", "carcinoma"

    def classify(self, slide, progress, listener=None):
        probabilities = np.tile([1.0, 0, 0], (10, 10, 1))
        probabilities[[1, 6], [1, 6]] = 0, 0, 1
        foci = tuple(Focus(window=window, label="carcinoma", probability=0.9) for window in FOCUS_WINDOWS)
        heatmap = Heatmap(self.classes, probabilities, 512)
        return Classification(self.name, dict(zip(self.classes, (0.05, 0.05, 0.9), strict=True)), heatmap, foci=foci)


@pytest.fixture
def review(panel, workspace, wait_until_idle, tmp_path, monkeypatch):
    """A uniform whole slide at 0.5 µm per pixel, in the reading layout."""
    monkeypatch.setattr(model_selection, "load_cached_model", lambda _: TwoFociModel())
    options = {"tile": (512, 512), "compression": "zstd", "resolution": (2e4, 2e4), "resolutionunit": "CENTIMETER"}
    with tifffile.TiffWriter(tmp_path / "whole.tif") as writer:
        for side, level_options in (SIDE, {"subifds": 1}), (SIDE // 8, {"subfiletype": 1}):
            writer.write(np.broadcast_to(np.uint8(TISSUE_RGB), (side, side, 3)), **options, **level_options)
    workspace.window_layout.apply_reading_layout()
    panel.open_paths([tmp_path / "whole.tif"])
    wait_until_idle()
    return workspace.session.review


def capture_colours(viewer):
    """Return the distinct colours of the canvas, without the scale bar's strip."""
    image = viewer.screenshot(flash=False)[:-80, :, :3].astype(np.uint32)
    return {(code >> 16, code >> 8 & 255, code & 255) for code in np.unique(image @ (65536, 256, 1)).tolist()}


def test_reading_is_autosaved_and_reported(panel, review, workspace, simulator, qtbot, choose_file, monkeypatch):
    for key in "KNXAM":
        simulator.press_key(key)
    simulator.drag_mouse((3100, 3100), (3200, 3200), (3400, 3500))
    simulator.press_key("S")
    simulator.type_text(panel.snapshot_gallery.caption, "invasive front")
    simulator.press_key("F6")
    simulator.type_text(panel.diagnosis_form.notes, "first")
    panel.diagnosis_form.notes.appendPlainText("second")
    assert panel.classify_step.reviewed_label.text().endswith("carcinoma")
    qtbot.waitUntil(lambda: review.coverage.any() and workspace.session.autosave.autosaver.is_saved)

    saved = read_review(review.slide.path)  # The open review is neither flushed nor closed, as after a crash.
    saved.set_reader(review.reader, blind=False)
    assert [focus.status for focus in saved.foci] == ["rejected", "accepted"]
    assert saved.annotations[0].measure_size(0.5).value == pytest.approx(250, rel=0.005)
    assert (saved.assessment.diagnosis, saved.assessment.notes) == ("adenocarcinoma", "first\nsecond")
    assert saved.coverage[330, 330] and not saved.coverage[10, 330]

    monkeypatch.setattr(QDesktopServices, "openUrl", lambda _: None)
    choose_file(report_path := review.slide.path.with_name("report.html"))
    simulator.click_button(panel.header.report_button)
    report = report_path.read_text("utf-8")
    assert all(
        text in report for text in ("denocarcinoma", "invasive front", panel.annotation_list.model.index(0, 1).data())
    )


def test_rotated_view_is_filled_and_follows_input(viewer, panel, review, workspace, simulator, qtbot):
    viewport, canvas = workspace.viewport, get_canvas_widget(viewer)
    simulator.press_key("4")
    for _ in range(3):
        simulator.press_key("Right", SHIFT)
    qtbot.waitUntil(lambda: panel.canvas_controls.toolbar.readout.text() == "20×  45°")
    assert capture_colours(viewer) == {TISSUE_RGB}
    corners = viewport.convert_to_canvas(viewport.current_viewport.corners)
    assert corners[[0, 2]] == pytest.approx(np.array([(0, 0), (canvas.width(), canvas.height())]), abs=1)

    centre = np.array([viewport.current_viewport[:2]])
    start = viewport.convert_to_canvas(centre)[0]
    simulator.press_key("Right")
    assert viewport.convert_to_canvas(centre)[0] - start == pytest.approx((-canvas.width() / 4, 0), abs=1)
    start = viewport.convert_to_canvas(centre)[0]
    target = centre[0] + (100, 0) @ viewport.current_viewport.axes
    simulator.drag_mouse(centre[0], target)
    assert viewport.convert_to_canvas(centre)[0] - start == pytest.approx((0, 100), abs=2)

    simulator.press_key("R")
    simulator.drag_mouse(centre[0], centre[0] + (-300, 400) @ viewport.current_viewport.axes)
    assert review.annotations[0].measure_size(0.5).value == pytest.approx(150 * 200, rel=0.005)
    assert review.annotations[0].vertices[0] == pytest.approx(centre[0], abs=1)


def test_annotation_is_reshaped_renamed_and_restored(panel, review, workspace, simulator):
    editor = workspace.annotation_editor
    workspace.viewport.centre_on((2000, 2000))
    for key in "4M":
        simulator.press_key(key)
    live_texts = []
    simulator.drag_mouse(
        (2000, 1800), (2000, 2000), before_release=lambda: live_texts.extend(editor.active_caption.displayed_texts)
    )
    assert live_texts == ["100 µm"]
    simulator.drag_mouse((2000, 2000), (2000, 2200))
    model = panel.annotation_list.model
    model.setData(model.index(0, 2), "<b>depth")
    assert editor.active_caption.displayed_texts == ["<b>depth: 200 µm"]
    simulator.press_key("Delete")
    assert (review.annotations, editor.lines.segment_count) == ((), 0)
    simulator.press_key("Z", CONTROL)
    assert editor.captions.displayed_texts == ["<b>depth: 200 µm"]


def test_held_key_shows_only_the_slide(viewer, review, simulator):
    for key in "KN":
        simulator.press_key(key)
    colours = capture_colours(viewer)
    assert {TISSUE_RGB, (255, 230, 0)} <= colours  # Contours only: the tissue keeps its colour.
    QTest.keyPress(get_canvas_widget(viewer), Qt.Key.Key_Q)
    assert capture_colours(viewer) == {TISSUE_RGB}
    QTest.keyRelease(get_canvas_widget(viewer), Qt.Key.Key_Q)
    assert capture_colours(viewer) == colours


def test_overview_click_moves_the_camera(panel, review, workspace, simulator):
    overview = panel.canvas_controls.overview
    QTest.mouseClick(overview, Qt.MouseButton.LeftButton, pos=QPoint(overview.width() // 4, overview.height() // 2))
    assert workspace.viewport.current_viewport[:2] == pytest.approx((SIDE / 2, SIDE / 4))


def test_reading_layout_gives_the_slide_most_of_the_window(viewer, panel, review, workspace, simulator, qtbot):
    canvas, window = get_canvas_widget(viewer), workspace.window
    panel.open_paths([review.slide.path.parent])
    simulator.press_key("K")
    assert canvas.width() * canvas.height() >= 0.6 * 1366 * 768
    assert panel.scroll_area.verticalScrollBar().maximum() == 0
    window.setGeometry(0, 0, 1920, 1080)
    qtbot.waitUntil(lambda: canvas.width() * canvas.height() >= 0.7 * 1920 * 1080)
    assert (window.width(), window.height()) == (1920, 1080)
    window.setGeometry(0, 0, 1366, 768)
    simulator.press_key("F12")
    assert all(dock.isVisible() for dock in get_layer_docks(viewer))
    simulator.press_key("F", SHIFT)
    qtbot.waitUntil(lambda: canvas.width() * canvas.height() >= 0.97 * window.width() * window.height())
    simulator.press_key("Escape")
    assert panel.isVisible()


def test_reading_keys_yield_to_the_brush(viewer, panel, opened_workspace, simulator):
    for key in "UE":
        simulator.press_key(key)
    assert opened_workspace.application.tools.active_tool == "truth.erase"


def test_cube_splits_into_layers_named_by_wavelength(viewer, workspace, wait_until_idle):
    cube = np.random.default_rng(0).integers(1, 256, (4, 20, 30), np.uint8)
    workspace.session.show_slide(Slide(cube, np.array([450.0, 500, 550, 600])))
    wait_until_idle()
    workspace.band_layers.toggle_layers()
    wait_until_idle()
    np.testing.assert_array_equal([viewer.layers[f"{nm} nm"].data for nm in (450, 500, 550, 600)], cube)
    workspace.session.show_slide(Slide(cube[:3]))
    wait_until_idle()
    assert [layer.name for layer in viewer.layers] == ["Bands", "True colour"]


def test_display_colour_applies_icc_profile():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped_profile = profile.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    pixels = np.broadcast_to(np.uint8([200, 120, 60])[:, None, None], (3, 8, 8))
    image = render_display_colour(Slide(pixels, icc_profile=swapped_profile), (8, 8))
    assert image[0, 0].tolist() == pytest.approx([60, 120, 200], abs=1)


def test_outline_step_shows_the_method_warning(panel, opened_workspace, simulator, monkeypatch):
    monkeypatch.setattr("napari_colon.core.contour.resolve_method", lambda *_: ("seeded", "No model applies."))
    simulator.press_key("G")
    assert panel.outline_step.warning_label.text() == "⚠ No model applies."
    simulator.click_button(panel.outline_step.clear_button)
    assert panel.outline_step.warning_label.isHidden()


@pytest.mark.parametrize("pixel_sides_um", [(0.5, 0.5), (0.5, 0.54), (0.9, 0.5)])
def test_measurements_match_the_screen_at_any_zoom_and_rotation(
    viewer, panel, workspace, simulator, wait_until_idle, tmp_path, pixel_sides_um
):
    resolution = 1e4 / pixel_sides_um[1], 1e4 / pixel_sides_um[0]
    pixels = np.broadcast_to(np.uint8(TISSUE_RGB), (900, 1200, 3))
    tifffile.imwrite(tmp_path / "a.tif", pixels, resolution=resolution, resolutionunit="CENTIMETER")
    panel.open_paths([tmp_path / "a.tif"])
    wait_until_idle()
    viewport, review = workspace.viewport, workspace.session.review
    assert viewer.layers["True colour"].scale == pytest.approx(pixel_sides_um)
    assert [str(unit) for unit in viewer.layers["True colour"].units] == ["micrometer"] * 2
    for magnification, rotation_deg in (2, 0), (10, 30), (40, 105):
        viewport.set_magnification(magnification)
        viewport.set_rotation(rotation_deg)
        screen_pixel_um = 10 / magnification
        for key, expected_size in ("M", 250 * screen_pixel_um), ("R", 150 * 200 * screen_pixel_um**2):
            simulator.press_key(key)
            simulator.drag_on_screen((200, 200), (400, 350))
            annotation = review.annotations[-1]
            assert annotation.measure_size(pixel_sides_um).value == pytest.approx(expected_size, rel=0.001)
            assert panel.annotation_list.model.index(len(review.annotations) - 1, 1).data() == format_measurement(
                annotation.measure_size(pixel_sides_um)
            )
        expected_corners = np.array([(200, 200), (400, 200), (400, 350), (200, 350)])
        assert viewport.convert_to_canvas(np.array(annotation.vertices)) == pytest.approx(expected_corners, abs=1)
        canvas = get_canvas_widget(viewer)
        corners = viewport.convert_to_canvas(viewport.current_viewport.corners)
        assert corners[1] == pytest.approx((canvas.width(), 0), abs=1)
        assert workspace.overlay.node.transform.map((10, 20))[1::-1] == pytest.approx(
            np.multiply((10, 20), pixel_sides_um)
        )
    review.add_focus(Window(0, 0, 100, 200), "carcinoma")
    expected_extent = f"{200 * pixel_sides_um[1]:g} µm × {100 * pixel_sides_um[0]:g} µm"
    assert expected_extent in panel.focus_gallery.view.model().index(0).data()
    save_case_report(review, tmp_path / "report.html")
    assert expected_extent in (tmp_path / "report.html").read_text("utf-8")


def test_provisional_foci_are_shown_but_take_no_decision(panel, review, workspace, qtbot, wait_until_idle, monkeypatch):
    gate, classify_slide, priority_windows = threading.Event(), TwoFociModel.classify, []

    def classify_with_preview(model, slide, progress, listener):
        result = classify_slide(model, slide, progress)
        priority_windows.append(listener.get_priority_window())
        listener.on_preview(Preview(result.heatmap, (Focus(Window(3100, 3100, 300, 300), "neoplasia", 0.7),)))
        assert gate.wait(30)
        return result

    monkeypatch.setattr(TwoFociModel, "classify", classify_with_preview)
    gallery, canvas = panel.focus_gallery, get_canvas_widget(workspace.viewer)
    viewport_window = workspace.viewport.visible_window
    QTest.keyClick(canvas, Qt.Key.Key_K)
    try:
        qtbot.waitUntil(lambda: gallery.view.model().rowCount() == 1)
        assert gallery.view.model().index(0).data() == "1. Neoplasia\n150 µm × 150 µm\n? Provisional"
        for key in Qt.Key.Key_N, Qt.Key.Key_J, Qt.Key.Key_A:
            QTest.keyClick(canvas, key)
        qtbot.waitUntil(lambda: workspace.focus_overlay.captions.displayed_texts == ["1 provisional neoplasia ?"])
        assert "provisional" in panel.status.message.text()
        assert not gallery.decision_buttons["accept_focus"].isEnabled()
        assert (review.stored_state.classification, review.foci, review.assessment.diagnosis) == (None, (), None)
    finally:
        gate.set()
    wait_until_idle()
    assert priority_windows == [viewport_window]
    assert gallery.summary.text() == "0 of 2 foci reviewed"
    assert workspace.application.foci.selected_focus.window == FOCUS_WINDOWS[1]
