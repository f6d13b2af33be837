"""Mouse tools that draw one shape with one drag, and need no layer."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from napari.viewer import Viewer

from napari_colon.application.session import Session
from napari_colon.application.tool_controller import Tool, ToolController
from napari_colon.gui.layers.viewport import ViewportController

LEFT_BUTTON = 1
_MIN_STEP_PX = 2
_MIN_EXTENT_PX = 5

type PathCallback = Callable[[np.ndarray], object]


class DragTool:
    """Passes the dragged (row, column) path to `on_moved` and `on_released`, then returns the mouse to panning.

    `on_moved` receives an empty path when the drag ends.
    """

    def __init__(
        self,
        name: str,
        viewer: Viewer,
        session: Session,
        tools: ToolController,
        viewport: ViewportController,
        on_moved: PathCallback,
        on_released: PathCallback,
    ) -> None:
        self._viewer = viewer
        self._session = session
        self._tools = tools
        self._viewport = viewport
        self._on_moved = on_moved
        self._on_released = on_released
        self._is_active = False
        self._tool = Tool(self._activate_tool, lambda: self._is_active, False, self._deactivate_tool)
        tools.register_tool(name, self._tool)
        tools.activated.connect(self._on_tool_activated)
        session.slide_opened.connect(self._deactivate_tool)
        viewer.layers.selection.events.active.connect(self._deactivate_tool)
        viewer.mouse_drag_callbacks.append(self._on_mouse_pressed)

    def _activate_tool(self) -> None:
        self._session.current_review  # noqa: B018 (raises InputError without a slide)
        self._tools.deactivated.emit()
        self._is_active = True

    def _deactivate_tool(self) -> None:
        if self._is_active:
            self._is_active = False
            self._viewer.cursor.style = "standard"
            self._tools.changed.emit()

    def _on_tool_activated(self, tool: Tool) -> None:
        if tool is self._tool:
            self._viewer.cursor.style = "crosshair"
        else:
            self._is_active = False

    def _on_mouse_pressed(self, _: Viewer, event: Any) -> Iterator[None]:
        if not self._is_active or event.button != LEFT_BUTTON:
            return
        viewport = self._viewport
        path = [viewport.convert_to_pixels(event.position)]
        event.handled = True
        yield
        while event.type == "mouse_move":
            event.handled = True
            position = viewport.convert_to_pixels(event.position)
            if self._is_active and np.linalg.norm(position - path[-1]) * viewport.zoom >= _MIN_STEP_PX:
                path.append(position)
                self._on_moved(np.array(path))
            yield
        points = np.array([*path, viewport.convert_to_pixels(event.position)])
        self._on_moved(points[:0])
        if self._is_active and np.ptp(points, axis=0).max() * viewport.zoom >= _MIN_EXTENT_PX:
            self._deactivate_tool()
            self._session.run_command(lambda: self._on_released(points))
