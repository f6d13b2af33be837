"""The controls for painting training examples."""

from functools import partial
from typing import Any

from magicgui.widgets import ComboBox, LineEdit
from qtpy.QtGui import QColor, QIcon, QPixmap

from napari_colon.application.scribble_controller import ScribbleController
from napari_colon.application.session import Session
from napari_colon.application.tool_controller import ToolController
from napari_colon.core.review import ReviewChange
from napari_colon.gui.layers.scribble_editor import ScribbleEditor
from napari_colon.gui.support.base_widgets import SessionWidget, create_column, create_row, create_wrapped_label
from napari_colon.gui.widgets.tool_buttons import ToolButtons
from napari_colon.report.colours import assign_class_colours

_TOOL_LABELS = {
    "scribble.paint": ("Paint", "Brush over examples of this class. Ctrl+Z undoes a stroke."),
    "scribble.erase": ("Erase", "Rub out examples."),
}


class ScribbleControls(SessionWidget):
    """The Training examples layer covers the tissue, so it is visible only while this widget is."""

    observed_changes = ReviewChange.PAINTED

    def __init__(
        self, session: Session, scribbles: ScribbleController, tools: ToolController, editor: ScribbleEditor
    ) -> None:
        super().__init__(session)
        self._scribbles = scribbles
        self._tool_controller = tools
        self._editor = editor
        self.class_choice = ComboBox(choices=lambda _: scribbles.classes, tooltip="The class that the brush paints.")
        self.tools = ToolButtons(self, tools, _TOOL_LABELS).buttons
        self.new_name = LineEdit(tooltip="Any name, such as stroma or necrosis.")
        self.new_name.native.setPlaceholderText("Another class")
        self.new_name.native.returnPressed.connect(lambda: session.run_command(self._add_class))
        self.add_button = self.create_button("Add", "Add this class, and paint with it.", self._add_class)
        create_column(
            self,
            create_wrapped_label("Brush over a few examples of two or more classes."),
            create_row(self.class_choice.native, *self.tools.values(), stretch=0),
            create_row(self.new_name.native, self.add_button, stretch=0),
        )
        self.class_choice.changed.connect(self._on_class_selected)
        self.refresh_view()

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self._editor.set_visible(True)

    def hideEvent(self, event: Any) -> None:
        super().hideEvent(event)
        self._editor.set_visible(False)

    def refresh_view(self) -> None:
        with self.class_choice.changed.blocked():
            self.class_choice.reset_choices()
        self._editor.class_index = self.class_choice.native.currentIndex()
        for index, colour in enumerate(assign_class_colours(self._scribbles.classes).values()):
            swatch = QPixmap(10, 10)
            swatch.fill(QColor(colour))
            self.class_choice.native.setItemIcon(index, QIcon(swatch))

    def _add_class(self) -> None:
        self.class_choice.value = self._scribbles.add_class(self.new_name.value)
        self.new_name.value = ""
        self._on_class_selected()

    def _on_class_selected(self) -> None:
        self._editor.class_index = self.class_choice.native.currentIndex()
        if self.session.review:
            self.session.run_command(partial(self._tool_controller.activate_tool, "scribble.paint"))
