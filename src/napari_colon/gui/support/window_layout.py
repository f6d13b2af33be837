"""The arrangement of napari's window for reading slides."""

from napari.viewer import Viewer
from psygnal import Signal
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDockWidget, QWidget

from napari_colon.gui.support.napari_compat import get_layer_docks, get_main_window, get_slider_widget


class WindowLayout:
    changed = Signal()
    """`is_full_screen` changed."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self.is_reading_layout = False
        """True only in a window that this package launched. A user's own napari keeps its arrangement."""
        self.is_full_screen = False
        self._hidden_dock_names: set[str] = set()
        self._previous_state = Qt.WindowState.WindowNoState

    def apply_reading_layout(self) -> None:
        self.is_reading_layout = True
        self.set_layer_docks_visible(False)

    def set_layer_docks_visible(self, is_visible: bool) -> None:
        for dock in get_layer_docks(self._viewer):
            dock.setVisible(is_visible)

    def toggle_layer_docks(self) -> None:
        self.set_layer_docks_visible(get_layer_docks(self._viewer)[1].isHidden())

    def set_slider_needed(self, is_needed: bool) -> None:
        if self.is_reading_layout:
            get_slider_widget(self._viewer).setVisible(is_needed)

    def toggle_full_screen(self) -> None:
        """Give the canvas the whole screen, or restore the window and its docks."""
        window = get_main_window(self._viewer)
        docks = window.findChildren(QDockWidget)
        self.is_full_screen = not self.is_full_screen
        if self.is_full_screen:
            self._previous_state = window.windowState()
            self._hidden_dock_names = {dock.objectName() for dock in docks if not dock.isHidden()}
        widgets: list[QWidget] = [dock for dock in docks if dock.objectName() in self._hidden_dock_names]
        for widget in *widgets, window.menuBar(), window.statusBar():
            widget.setVisible(not self.is_full_screen)
        window.setWindowState(Qt.WindowState.WindowFullScreen if self.is_full_screen else self._previous_state)
        self.changed.emit()
