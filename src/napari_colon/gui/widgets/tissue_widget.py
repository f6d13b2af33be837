"""The controls for correcting the tissue mask."""

from typing import Any

from magicgui.widgets import Slider
from qtpy.QtWidgets import QLabel

from napari_colon.application.history import UndoHistory
from napari_colon.application.session import Session
from napari_colon.application.tissue_controller import TissueController
from napari_colon.application.tool_controller import ToolController
from napari_colon.core.review import ReviewChange
from napari_colon.gui.layers.tissue_editor import TissueEditor
from napari_colon.gui.support.base_widgets import SessionWidget, create_column, create_row, create_wrapped_label
from napari_colon.gui.support.event_loop import connect_while_alive
from napari_colon.gui.widgets.tool_buttons import ToolButtons

_TOOL_LABELS = {
    "tissue.paint": ("Add", "Brush over tissue that the mask omits."),
    "tissue.erase": ("Remove", "Brush over what Classify must ignore, such as ink, a fold or another specimen."),
}


class TissueWidget(SessionWidget):
    """The Tissue layer covers the slide, so it is visible only while this widget is."""

    observed_changes = ReviewChange.TISSUE

    def __init__(
        self,
        session: Session,
        controller: TissueController,
        history: UndoHistory,
        tools: ToolController,
        editor: TissueEditor,
    ) -> None:
        super().__init__(session)
        self._controller = controller
        self._editor = editor
        self.tools = ToolButtons(self, tools, _TOOL_LABELS).buttons
        self.undo_button = self.create_button("Undo", "Undo the last edit (Ctrl+Z).", history.undo_edit)
        self.reset_button = self.create_button("Reset", "Restore the detected mask.", controller.reset_mask)
        self.brush_size = Slider(value=editor.brush_size, min=1, max=200, readout=False, tooltip="Brush size")
        self.brush_size.changed.connect(editor.set_brush_size)
        self.remark = create_wrapped_label()
        create_column(
            self,
            create_row(*self.tools.values(), self.undo_button, self.reset_button),
            create_row(QLabel("Size"), self.brush_size.native, stretch=1),
            self.remark,
        ).addStretch()
        connect_while_alive(controller.changed, self.refresh_view)
        self.refresh_view()

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self._editor.set_visible(True)

    def hideEvent(self, event: Any) -> None:
        super().hideEvent(event)
        if not event.spontaneous():  # Minimising the window must not deactivate the tool.
            self._editor.set_visible(False)

    def refresh_view(self) -> None:
        review, has_mask = self.session.review, self._controller.mask is not None
        for button in self.tools.values():
            button.setEnabled(has_mask)
        self.reset_button.setEnabled(self._controller.is_corrected)
        if review is None:
            self.remark.setText("Open a slide first.")
        elif review.is_blinded:
            self.remark.setText("Blind mode hides the tissue mask until you finish your own reading.")
        elif self._controller.is_corrected:
            self.remark.setText("Corrected by hand. Classify reads only the tinted area; press it after each change.")
        else:
            self.remark.setText("The detected tissue, without pen marks. Correct it to choose what Classify reads.")
