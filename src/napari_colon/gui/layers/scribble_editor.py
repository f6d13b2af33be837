"""The Training examples layer."""

from functools import partial
from typing import Any

import numpy as np
from napari.viewer import Viewer

from napari_colon.application.history import SCRIBBLES_FIELD, UndoHistory
from napari_colon.application.scribble_controller import ScribbleController
from napari_colon.application.session import Session
from napari_colon.application.tool_controller import Tool, ToolController
from napari_colon.core.errors import InputError
from napari_colon.core.review import Review, ReviewChange
from napari_colon.gui.layers.managed_layer import ManagedLayer, create_label_colormap
from napari_colon.gui.layers.mask_editor import MaskEditor
from napari_colon.report.colours import assign_class_colours


class ScribbleEditor(MaskEditor):
    """Registers the tools scribble.paint and scribble.erase."""

    undo_field = SCRIBBLES_FIELD

    def __init__(
        self,
        viewer: Viewer,
        session: Session,
        history: UndoHistory,
        tools: ToolController,
        scribbles: ScribbleController,
    ) -> None:
        managed = ManagedLayer(viewer, session.jobs, "labels", "Training examples", 25, opacity=0.6)
        super().__init__(viewer, session, history, tools, managed)
        self._scribbles = scribbles
        self.class_index = 0
        """The index in `scribbles.classes` that scribble.paint uses when it is activated."""
        self._displayed_classes = scribbles.classes
        self._is_visible = False
        for mode in "paint", "erase":
            tool = Tool(
                partial(self._activate_mode, mode),
                partial(self._is_mode_active, mode),
                hides_heatmap=False,
                deactivate=self._reset_mode,
            )
            tools.register_tool(f"scribble.{mode}", tool)
        if session.review:
            self._on_review_changed(ReviewChange.ALL)

    def get_mask(self, review: Review) -> np.ndarray | None:
        return review.current_region.painted

    def set_mask(self, review: Review, mask: np.ndarray) -> None:
        review.set_painted(mask, self._scribbles.classes)

    def set_visible(self, is_visible: bool) -> None:
        self._is_visible = is_visible
        self.managed.set_visible(is_visible)
        if not is_visible:
            self._reset_mode()

    def _reset_mode(self) -> None:
        if self.managed.layer is not None:
            self.managed.layer.mode = "pan_zoom"

    def _activate_mode(self, mode: str) -> None:
        if self._session.current_review.is_blinded:
            raise InputError("Blind mode hides the painted examples until you finish your own reading.")
        self.flush_edits()
        super()._activate_mode(mode)
        self.managed.layer.selected_label = self.class_index + 1

    def _load_layer(self) -> None:
        super()._load_layer()
        colours = assign_class_colours(self._scribbles.classes).values()
        self.managed.layer.colormap = create_label_colormap(*((colour, 1.0) for colour in colours))

    def _on_layer_created(self, layer: Any) -> None:
        super()._on_layer_created(layer)
        layer.brush_size = 48

    def _on_review_changed(self, change: ReviewChange) -> None:
        super()._on_review_changed(change)
        if not change & ReviewChange.PAINTED:
            return
        review = self._session.current_review
        has_new_classes = self._displayed_classes != self._scribbles.classes
        self._displayed_classes = self._scribbles.classes
        if change & ReviewChange.CONTEXT:
            self._reset_mode()  # The selected label may denote another class on this slide.
        if review.region is None or review.is_blinded:
            self.managed.remove_layer()
            return
        is_stale = change & ReviewChange.CONTEXT or has_new_classes or review.region.painted is not self._displayed_mask
        if is_stale and (review.region.painted is not None or self.managed.layer is not None):
            self._load_layer()
            self.set_visible(self._is_visible)
