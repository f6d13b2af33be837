"""Make the screenshots of the guide and the README from the synthetic samples: python docs/make_screenshots.py"""

import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

IMAGES = Path(__file__).parent / "images"


def main() -> None:
    import napari
    from qtpy.QtWidgets import QApplication

    from napari_colon.application.annotation_controller import create_from_drag
    from napari_colon.gui.launch import dock_panel
    from napari_colon.gui.plugin.samples import install_sample
    from napari_colon.gui.support.napari_compat import hide_qt5_notice
    from napari_colon.io.masks import read_mask

    hide_qt5_notice()
    viewer = napari.Viewer(title="napari-colon")
    viewer.window.resize(1366, 768)
    panel = dock_panel(viewer, [install_sample("carcinoma")])
    workspace = panel.workspace
    workspace.session.set_reader("Reader")

    def wait_until_idle() -> None:
        for _ in range(20):
            while True:
                QApplication.processEvents()
                time.sleep(0.01)
                if not workspace.jobs.running:
                    break

    def save_screenshot(name: str) -> None:
        from PIL import Image

        wait_until_idle()
        image = viewer.window.screenshot(canvas_only=False, flash=False)[..., :3]
        palette_image = Image.fromarray(np.ascontiguousarray(image)).quantize(method=Image.Quantize.FASTOCTREE)
        palette_image.save(IMAGES / f"{name}.png", optimize=True)

    def open_with_truth(key: str) -> None:
        workspace.session.open_slide(install_sample(key))
        wait_until_idle()
        workspace.application.truth.replace_truth(
            (read_mask(install_sample(key).with_name(f"synthetic_{key}_mask.png")) > 0).view(np.uint8)
        )
        panel.classify_step.run_button.click()
        panel.outline_step.run_button.click()
        wait_until_idle()

    wait_until_idle()
    panel.classify_step.run_button.click()
    wait_until_idle()
    panel.task_tabs.setCurrentWidget(panel.focus_gallery)
    workspace.application.foci.select_focus(0, moves_camera=False)
    save_screenshot("guide-classify")

    workspace.application.foci.accept_focus()
    workspace.viewport.fit_slide()
    for kind, name, path in ("ellipse", "gland", [(0.2, 0.5), (0.5, 0.85)]), ("ruler", "", [(0.75, 0.15), (0.6, 0.6)]):
        annotation = create_from_drag(kind, np.array(path) * workspace.session.slide.shape, np.eye(2))
        workspace.application.annotations.put_annotation(replace(annotation, name=name))
    workspace.application.diagnosis.set_diagnosis("adenocarcinoma")
    panel.task_tabs.setCurrentWidget(panel.annotation_list)
    save_screenshot("review")

    open_with_truth("benign")
    workspace.truth_editor.managed.set_visible(False)
    save_screenshot("guide-outline")
    panel.truth_step.tools["truth.paint"].click()
    panel.truth_step.agreement.value = True
    save_screenshot("guide-truth")
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(NAPARI_COLON_HOME=home, NAPARI_CONFIG=str(Path(home) / "napari.yaml"))
        main()
