"""The panel inside another program's napari."""

import gc
import sys
from pathlib import Path

import numpy as np
import tifffile
from qtpy.QtGui import QDesktopServices

from napari_colon.gui.panel.preload import start_preload

INITIAL_SWITCH_INTERVAL = sys.getswitchinterval()


def test_panel_leaves_interpreter_settings_unchanged(panel, opened_workspace):
    start_preload().join()
    assert (gc.get_freeze_count(), sys.getswitchinterval()) == (0, INITIAL_SWITCH_INTERVAL)


def test_log_button_opens_traceback(panel, workspace, simulator, wait_until_idle, monkeypatch):
    urls = []
    monkeypatch.setattr(QDesktopServices, "openUrl", urls.append)
    workspace.jobs.create_handle("Working").submit_task(lambda _: {}["x"])
    wait_until_idle()
    simulator.click_button(panel.log_button)
    assert "Traceback" in Path(urls[0].toLocalFile()).read_text(encoding="utf-8")


def test_choosers_display_selected_scene_and_focal_plane(viewer, panel, wait_until_idle, tmp_path):
    scenes = np.random.default_rng(0).integers(0, 256, (2, 3, 48, 64, 3), np.uint8)
    with tifffile.TiffWriter(tmp_path / "scenes.ome.tif", ome=True) as writer:
        for planes in scenes:
            writer.write(planes, photometric="rgb", metadata={"axes": "ZYXS"})
    viewer.open(tmp_path / "scenes.ome.tif", plugin="napari-colon")
    wait_until_idle()
    selector = panel.header.scene_selector
    assert selector.scene.isVisible() and selector.focal_plane.isVisible()
    selector.scene.activated.emit(1)
    wait_until_idle()
    for focal_plane in 0, 2:
        selector.focal_plane.activated.emit(focal_plane)
        wait_until_idle()
        np.testing.assert_array_equal(viewer.layers["True colour"].data, scenes[1, focal_plane])
        assert (selector.scene.currentIndex(), selector.focal_plane.currentIndex()) == (1, focal_plane)
