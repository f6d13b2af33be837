"""The mouse tools, of which at most one is active."""

from collections.abc import Callable
from typing import NamedTuple

from psygnal import Signal

from napari_colon.application.session import Session


class Tool(NamedTuple):
    activate: Callable[[], object]
    is_active: Callable[[], bool]
    """Queried on demand, because the user can also change the layer or its mode with napari's controls."""
    hides_heatmap: bool = True
    deactivate: Callable[[], object] | None = None
    """By default, the controller emits `deactivated`."""


class ToolController:
    changed = Signal()
    """`active_tool` may have changed."""
    activated = Signal(Tool)
    deactivated = Signal()
    """The front end must return the mouse to panning."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._tools: dict[str, Tool] = {}

    @property
    def active_tool(self) -> str | None:
        return next((name for name, tool in self._tools.items() if tool.is_active()), None)

    def register_tool(self, name: str, tool: Tool) -> None:
        """Add `tool`. By convention, `name` is "editor.mode", such as "truth.paint"."""
        self._tools[name] = tool

    def activate_tool(self, name: str) -> None:
        try:
            self._tools[name].activate()
            self._session.display_requested.emit()
            self.activated.emit(self._tools[name])
        finally:
            self.changed.emit()

    def deactivate_tool(self) -> None:
        name = self.active_tool
        if name and (deactivate := self._tools[name].deactivate):
            deactivate()
        else:
            self.deactivated.emit()
        self.changed.emit()

    def toggle_tool(self, name: str) -> None:
        if self.active_tool == name:
            self.deactivate_tool()
        else:
            self.activate_tool(name)
