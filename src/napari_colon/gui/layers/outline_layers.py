"""The read-only layers of a working region: the outline, its agreement with the ground truth, and the frames."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from napari.viewer import Viewer
from psygnal import Signal

from napari_colon.application.segmentation_controller import SegmentationController
from napari_colon.application.session import Session
from napari_colon.core.review import ReviewChange
from napari_colon.gui.layers.geometry import compute_line_width, convert_to_vectors, create_rectangle
from napari_colon.gui.layers.layer_data import compute_layer_transform
from napari_colon.gui.layers.managed_layer import ManagedLayer, create_label_colormap
from napari_colon.report.colours import AGREEMENT_COLOURS, OUTLINE_COLOUR, compute_agreement_codes


def encode_gland_edges(labels: np.ndarray) -> np.ndarray:
    """Return 0 outside glands, 1 inside them and 2 along their inner boundaries."""
    kernel = np.ones((2 * int(np.ceil(compute_line_width(labels.shape))) + 1,) * 2, np.uint8)
    is_inside = (labels != 0).view(np.uint8)
    return is_inside + (is_inside & (cv2.morphologyEx(labels.astype(np.uint16), cv2.MORPH_GRADIENT, kernel) != 0))


class OutlineLayers:
    agreement_toggled = Signal(bool)

    def __init__(self, viewer: Viewer, session: Session, segmentation: SegmentationController) -> None:
        self._session = session
        create_layer = partial(ManagedLayer, viewer, session.jobs)
        colormap = create_label_colormap(*((colour, 1.0) for colour in AGREEMENT_COLOURS.values()))
        self.agreement = create_layer("labels", "Agreement", 35, editable=False, colormap=colormap, opacity=0.6)
        colormap = create_label_colormap((OUTLINE_COLOUR, 0.08), (OUTLINE_COLOUR, 1.0))
        self.outline = create_layer("labels", "Outline", 40, editable=False, colormap=colormap, opacity=1.0)
        self.frames = create_layer("vectors", "Working regions", 50, edge_color="black", vector_style="line")
        self.is_agreement_enabled = False
        self._render_jobs = {
            managed: session.jobs.create_handle(f"Drawing the {managed.name.lower()}", is_quiet=True)
            for managed in (self.outline, self.agreement)
        }
        session.review_changed.connect(self._on_review_changed)
        segmentation.preview_changed.connect(self._show_outline)
        segmentation.finished.connect(self._on_segmentation_finished)

    def set_agreement_enabled(self, is_enabled: bool) -> None:
        self.is_agreement_enabled = is_enabled
        self.agreement_toggled.emit(is_enabled)
        self._show_agreement()

    def _show_outline(self, preview: np.ndarray | None = None) -> None:
        labels = self._session.current_review.outline if preview is None else preview
        self._update_layer(self.outline, None if labels is None else lambda: encode_gland_edges(labels), labels)

    def _show_agreement(self) -> None:
        review = self._session.current_review
        outline, truth = review.outline, review.truth
        if self.is_agreement_enabled and outline is not None and truth is not None:
            self._update_layer(self.agreement, lambda: compute_agreement_codes(outline, truth.mask))
            self.agreement.set_visible(True)
        else:
            self._update_layer(self.agreement, None)

    def _update_layer(
        self, managed: ManagedLayer, compute_codes: Callable[[], np.ndarray] | None, mask: np.ndarray | None = None
    ) -> None:
        """Display `compute_codes()`, or clear the layer for None. `mask` is what napari's writer exports."""
        region, handle = self._session.current_review.region, self._render_jobs[managed]
        transform = compute_layer_transform(self._session.slide, region.window if region else None)

        def on_success(codes: np.ndarray) -> None:
            show_codes = partial(managed.show_data, codes, metadata={"mask": mask}, **transform)
            if managed.layer is None:
                handle.schedule_callback(show_codes)
            else:
                show_codes()

        if compute_codes is None:
            handle.cancel_job()
            managed.clear_data(region.shape if region else None, metadata={"mask": None}, **transform)
        else:
            handle.submit_task(lambda _: compute_codes(), on_success)

    def _show_frames(self) -> None:
        review = self._session.current_review
        transform = compute_layer_transform(review.slide)
        if review.is_whole_slide and review.region:
            windows = [region.window for region in review.work.regions]
            vectors = convert_to_vectors(
                create_rectangle(top, left, top + height, left + width) - 0.5 for top, left, height, width in windows
            )
            self.frames.show_data(vectors, edge_width=2 * compute_line_width(review.region.shape), **transform)
        else:
            self.frames.clear_data(**transform)

    def _on_review_changed(self, change: ReviewChange) -> None:
        if change & ReviewChange.CONTEXT:
            for managed in self.outline, self.agreement:
                self._update_layer(managed, None)
            self._show_frames()
        if change & ReviewChange.OUTLINE:
            self._show_outline()
        if change & (ReviewChange.OUTLINE | ReviewChange.TRUTH):
            self._show_agreement()

    def _on_segmentation_finished(self) -> None:
        self.outline.set_visible(True)
