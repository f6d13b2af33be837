"""The choosers for the scene and the focal plane."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox

from napari_colon.application.session import Session
from napari_colon.core.review import ReviewChange
from napari_colon.gui.support.base_widgets import SessionWidget, create_column, create_row
from napari_colon.gui.support.event_loop import connect_while_alive


class SceneSelector(SessionWidget):
    """Each chooser is visible only if the open slide offers a choice."""

    observed_changes = ReviewChange.CONTEXT

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.scene = QComboBox(toolTip="This file holds several scenes. Each has its own review.")
        self.focal_plane = QComboBox(toolTip="The sharpest plane opens first. Changing it discards the model's result.")
        for chooser in self.scene, self.focal_plane:
            chooser.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            chooser.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.scene.activated.connect(lambda index: session.run_command(partial(session.select_scene, index)))
        self.focal_plane.activated.connect(
            lambda index: session.run_command(partial(session.select_focal_plane, index))
        )
        create_column(self, create_row(self.scene, self.focal_plane))
        connect_while_alive(session.jobs.failed, self._on_job_failed)

    def refresh_view(self) -> None:
        review = self.session.current_review
        slide = review.slide
        self.scene.clear()
        for index, name in enumerate(self.session.scene_names):
            has_name = name != f"scene {index}" and not review.is_blinded  # The name may be a class label.
            self.scene.addItem(f"Scene {index}: {name}" if has_name else f"Scene {index}")
        self.scene.setCurrentIndex(slide.scene)
        self.focal_plane.clear()
        self.focal_plane.addItems([f"Focal plane {index}" for index in range(slide.focal_plane_count)])
        self.focal_plane.setCurrentIndex(slide.focal_plane)
        self.scene.setVisible(self.scene.count() > 1)
        self.focal_plane.setVisible(slide.focal_plane_count > 1)
        self.setVisible(self.scene.count() > 1 or slide.focal_plane_count > 1)

    def _on_job_failed(self) -> None:
        if self.session.review:
            self.refresh_view()
