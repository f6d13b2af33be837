"""The magnification readout and the view commands, above the canvas."""

from collections.abc import Callable, Mapping

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from napari_colon.application.session import Session
from napari_colon.core.review import ReviewChange
from napari_colon.gui.layers.viewport import ViewportController
from napari_colon.gui.support.base_widgets import SessionWidget, create_column, create_row
from napari_colon.gui.support.event_loop import connect_while_alive
from napari_colon.gui.support.shortcuts import Action

MAGNIFICATIONS = 2, 4, 10, 20, 40
BARE_SLIDE_KEY = "Q"
_MENU_LABELS = {
    "next_fragment": "Next tissue fragment",
    "previous_fragment": "Previous tissue fragment",
    "rotate_right": "Rotate clockwise",
    "rotate_left": "Rotate anticlockwise",
    "reset_rotation": "Reset the rotation",
    "layer_docks": "Show or hide napari's layers",
    "full_screen": "Full screen",
}


class ViewToolbar(SessionWidget):
    observed_changes = ReviewChange.CONTEXT

    def __init__(
        self,
        session: Session,
        viewport: ViewportController,
        actions: Mapping[str, Action],
        extra_commands: Mapping[str, Callable[[], object]],
    ) -> None:
        super().__init__(session)
        self._viewport = viewport
        self.readout = QLabel(alignment=Qt.AlignmentFlag.AlignCenter, styleSheet="font-weight: bold", minimumWidth=84)
        self.readout.setToolTip("The equivalent objective: 10× shows 1 µm on each screen pixel.")
        self.fit_button = self.create_button("Fit", "Show the whole slide (0).", actions["fit"].callback)
        self.magnification_buttons = {
            power: self.create_button(f"{power}×", f"Key: {action.key}", action.callback)
            for power in MAGNIFICATIONS
            for action in [actions[f"magnification_{power}"]]
        }
        commands = {f"{text}\t{actions[name].key}": actions[name].callback for name, text in _MENU_LABELS.items()}
        self.menu_button = self.create_menu_button("View", "Navigation and layout.", {**commands, **extra_commands})
        row = create_row(self.readout, self.fit_button, *self.magnification_buttons.values(), self.menu_button)
        create_column(self, row).setContentsMargins(3, 3, 3, 3)
        connect_while_alive(viewport.changed, self.refresh_view)

    def refresh_view(self) -> None:
        viewport = self._viewport
        magnification = viewport.magnification
        text = f"{viewport.zoom:.0%}" if magnification is None else f"{magnification:.{int(magnification < 9.95)}f}×"
        self.readout.setText(f"{text}  {viewport.rotation_deg:.0f}°" if viewport.rotation_deg else text)
        for button in self.magnification_buttons.values():
            button.setEnabled(magnification is not None)
