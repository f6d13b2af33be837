"""The Why tab: the model's probabilities and features for one tile or gland."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from magicgui.widgets import RadioButtons
from napari.viewer import Viewer
from qtpy.QtWidgets import QLabel

from napari_colon.application.jobs import Job
from napari_colon.application.model_selection import ModelSelection
from napari_colon.application.models import load_cached_model
from napari_colon.application.session import BLINDED_MESSAGE, Session
from napari_colon.application.training_controller import get_stored_model_path
from napari_colon.core.classification import Classification, Heatmap
from napari_colon.core.contour import describe_glands
from napari_colon.core.optics import crop_with_calibration
from napari_colon.core.review import Review, ReviewChange
from napari_colon.core.slide import Slide, Window
from napari_colon.gui.layers.geometry import compute_line_width, convert_to_vectors, create_rectangle
from napari_colon.gui.layers.layer_data import compute_layer_transform
from napari_colon.gui.layers.managed_layer import ManagedLayer
from napari_colon.gui.layers.mouse_events import MouseEvents
from napari_colon.gui.layers.viewport import ViewportController
from napari_colon.gui.support.base_widgets import SessionWidget, create_column, create_wrapped_label
from napari_colon.gui.support.event_loop import connect_while_alive
from napari_colon.gui.support.plots import render_figure, show_pixels
from napari_colon.gui.widgets.explanation_plot import create_explanation_figure

if TYPE_CHECKING:
    from napari_colon.core.methods.feature_statistics import FeatureRange


_RANGES_NOTE = "The white stroke is the clicked tile. Each bar spans the middle 90% of a class's training tiles."
_NO_FEATURES_NOTE = "Features are shown for texture models, while the model that gave this result is the chosen one."


class ExplanationWidget(SessionWidget):
    observed_changes = ReviewChange.CLASSIFICATION | ReviewChange.OUTLINE

    def __init__(
        self,
        session: Session,
        viewer: Viewer,
        models: ModelSelection,
        viewport: ViewportController,
        mouse_events: MouseEvents,
    ) -> None:
        super().__init__(session)
        self._models = models
        self._viewport = viewport
        self._job = self.create_job_handle("Explaining")
        self.subject = RadioButtons(choices=["Block", "Gland"], orientation="horizontal")
        self.subject.value = "Block"
        self.subject.tooltip = "What a click on the slide selects."
        self.title, self.plot, self.note = (
            create_wrapped_label(style="font-weight: bold"),
            QLabel(),
            create_wrapped_label(),
        )
        create_column(self, self.subject.native, self.title, self.plot, self.note, spacing=5).addStretch()
        self.marker = ManagedLayer(
            viewer, session.jobs, "vectors", "Selection", 55, edge_color="black", vector_style="line"
        )
        self.probabilities: dict[str, float] = {}
        self.features: list[FeatureRange] = []
        self._position: tuple[float, float] | None = None
        self.subject.changed.connect(self.refresh_view)
        connect_while_alive(mouse_events.clicked, self._on_slide_clicked)

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self.refresh_view()

    def hideEvent(self, event: Any) -> None:
        super().hideEvent(event)
        self._job.cancel_job()
        self.marker.remove_layer()
        self._show_note("")

    def refresh_view(self) -> None:
        if not self.isVisible():
            return
        self._job.cancel_job()
        review = self.session.review
        classification = review.displayed_classification if review else None
        if review is None or classification is None or classification.heatmap is None:
            self._show_note(
                BLINDED_MESSAGE if review and review.is_blinded else "Classify a slide, then click on its heatmap."
            )
        elif self._position is None:
            self._show_note("Click on the heatmap to see what the model made of that place.")
        elif self.subject.value == "Gland":
            self._explain_gland(review, classification, classification.heatmap, self._position)
        else:
            self._explain_block(review, classification, classification.heatmap, self._position)

    def _on_review_changed(self, change: ReviewChange) -> None:
        if change & ReviewChange.CONTEXT:
            self._position = None
        super()._on_review_changed(change)

    def _on_slide_clicked(self, row: float, column: float) -> None:
        self._position = row + 0.5, column + 0.5  # counted from the pixel's corner, as blocks are
        self.refresh_view()

    def _show_note(self, text: str) -> None:
        self.probabilities, self.features = {}, []
        self.title.setText("")
        self.note.setText(text)
        show_pixels(self.plot, None)
        self.marker.clear_data()

    def _explain_block(
        self, review: Review, classification: Classification, heatmap: Heatmap, position: tuple[float, float]
    ) -> None:
        if not (probabilities := heatmap.at(*position)):
            self._show_note("The model has no result here: it is glass, or was not assessed.")
            return
        cell = (np.array(position) - heatmap.origin) // heatmap.block_px
        start = heatmap.origin + cell * heatmap.block_px
        self._show_marker(start, np.minimum(start + heatmap.block_px, review.slide.shape))
        self._show_explanation(
            f"Block in row {cell[0] + 1:.0f}, column {cell[1] + 1:.0f}", probabilities, review, classification, position
        )

    def _explain_gland(
        self, review: Review, classification: Classification, heatmap: Heatmap, position: tuple[float, float]
    ) -> None:
        if review.outline is None:
            self._show_note("Outline the glands first.")
            return
        origin = np.array(review.current_region.window.origin)
        pixel = np.floor(position - origin).astype(int)
        number = int(review.outline[*pixel]) if ((pixel >= 0) & (pixel < review.outline.shape)).all() else 0
        if not number:
            self._show_note("Click inside an outlined gland.")
            return
        gland = (review.outline == number).view(np.uint8)
        left, top, width, height = cv2.boundingRect(gland)
        start = np.add(origin, (top, left))
        probabilities = _average_probabilities(
            gland[top : top + height, left : left + width], heatmap.shift_origin(*-start)
        )
        if not probabilities:
            self._show_note(f"The model has no result for gland {number}.")
            return
        self._show_marker(start, np.add(start, (height, width)))
        self._show_explanation(
            f"Gland {number}, averaged over its tiles", probabilities, review, classification, position
        )

    def _show_marker(self, start: np.ndarray, stop: np.ndarray) -> None:
        width = 1.5 * compute_line_width(self._viewport.visible_window.shape)
        self.marker.show_data(
            convert_to_vectors([create_rectangle(*start, *stop) - 0.5]),
            edge_width=width,
            **compute_layer_transform(self.session.slide),
        )

    def _show_explanation(
        self,
        title: str,
        probabilities: dict[str, float],
        review: Review,
        classification: Classification,
        position: tuple[float, float],
    ) -> None:
        slide, window, selected_path = review.slide, review.displayed_window, self._models.path
        pixel_ratio = self.devicePixelRatioF()

        def run_task(_: Job) -> tuple[list[FeatureRange], np.ndarray]:
            features = _compute_features(classification.model, selected_path, slide, window, position)
            return features, render_figure(create_explanation_figure(probabilities, features), pixel_ratio)

        def on_success(result: tuple[list[FeatureRange], np.ndarray]) -> None:
            self.probabilities, self.features = probabilities, result[0]
            self.title.setText(title)
            show_pixels(self.plot, result[1])
            self.note.setText(_RANGES_NOTE if self.features else _NO_FEATURES_NOTE)

        self._job.submit_task(run_task, on_success)


def _average_probabilities(gland: np.ndarray, heatmap: Heatmap) -> dict[str, float]:
    """Return each class's probability for `gland`, averaged as in the gland table."""
    class_heatmaps = (
        replace(heatmap, classes=(name,), probabilities=heatmap.probabilities[..., [index]])
        for index, name in enumerate(heatmap.classes)
    )
    measurements = (describe_glands(gland, heatmap=class_heatmap)[0] for class_heatmap in class_heatmaps)
    return {
        measurement.label: measurement.probability
        for measurement in measurements
        if measurement.label and measurement.probability is not None
    }


def _compute_features(
    name: str, selected_path: Path | None, slide: Slide, window: Window | None, position: tuple[float, float]
) -> list[FeatureRange]:
    """Return the features of the block at `position`, if the model called `name` is available and has any."""
    for path in get_stored_model_path(name.rpartition(" ")[0]), selected_path:
        if (
            path
            and path.is_file()
            and (model := load_cached_model(path)).name == name
            and hasattr(model, "explain_block")
        ):
            top, left = window.origin if window else (0, 0)
            return model.explain_block(
                crop_with_calibration(slide, window) if window else slide, position[0] - top, position[1] - left
            )
    return []
