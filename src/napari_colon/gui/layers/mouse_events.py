"""Mouse events over the slide, in its pixel coordinates."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.viewer import Viewer
from psygnal import Signal

from napari_colon.application.session import Session
from napari_colon.application.tool_controller import ToolController
from napari_colon.gui.layers.viewport import ViewportController

_CLICK_TOLERANCE_PX = 4


class MouseEvents:
    hovered = Signal(float, float)
    clicked = Signal(float, float)
    """Both carry a row and a column. `clicked` is emitted only while no tool is active."""

    def __init__(self, viewer: Viewer, session: Session, viewport: ViewportController, tools: ToolController) -> None:
        self._viewer = viewer
        self._session = session
        self._viewport = viewport
        self._tools = tools
        viewer.layers.selection.events.active.connect(self._on_active_layer_changed)
        viewer.cursor.events.position.connect(self._on_cursor_moved)
        viewer.mouse_drag_callbacks.append(self._on_mouse_pressed)

    def _on_active_layer_changed(self) -> None:
        self._tools.changed.emit()

    def _on_cursor_moved(self) -> None:
        if self._session.review:
            self.hovered.emit(*self._viewport.convert_to_pixels(self._viewer.cursor.position).tolist())

    def _on_mouse_pressed(self, viewer: Viewer, event: Any) -> Iterator[None]:
        press_position, layer = np.array(event.pos), viewer.layers.selection.active
        is_panning = (layer is None or layer.mode == "pan_zoom") and self._tools.active_tool is None
        yield
        while event.type == "mouse_move":
            yield
        if self._session.review and is_panning and np.linalg.norm(event.pos - press_position) < _CLICK_TOLERANCE_PX:
            self.clicked.emit(*self._viewport.convert_to_pixels(event.position).tolist())
