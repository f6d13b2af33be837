"""Checkable buttons that mirror the active tool."""

from collections.abc import Mapping
from functools import partial

from qtpy.QtCore import QObject

from napari_colon.application.tool_controller import ToolController
from napari_colon.gui.support.base_widgets import SessionWidget
from napari_colon.gui.support.event_loop import connect_while_alive


class ToolButtons(QObject):
    """`buttons` maps each tool name in `labels` to a button with that entry's (text, tooltip)."""

    def __init__(self, parent: SessionWidget, tools: ToolController, labels: Mapping[str, tuple[str, str]]) -> None:
        super().__init__(parent)
        self._tools = tools
        self.buttons = {
            name: parent.create_button(text, tooltip, partial(tools.toggle_tool, name))
            for name, (text, tooltip) in labels.items()
        }
        for button in self.buttons.values():
            button.setCheckable(True)
        connect_while_alive(tools.changed, self._on_tool_changed)
        self._on_tool_changed()

    def _on_tool_changed(self) -> None:
        active_tool = self._tools.active_tool
        for name, button in self.buttons.items():
            button.setChecked(name == active_tool)
