"""The dialog that asks which classes of an annotation file are glands."""

from collections.abc import Sequence

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from napari_colon.gui.support.base_widgets import create_wrapped_label


class ClassDialog(QDialog):
    """It is deleted when it closes. Import is disabled until a class is checked."""

    def __init__(self, parent: QWidget, file_name: str, classes: Sequence[str]) -> None:
        super().__init__(parent, windowTitle="Import ground truth")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._classes = classes
        self.class_list = QListWidget()
        for name in classes:
            QListWidgetItem(name or "(no class)", self.class_list).setCheckState(Qt.CheckState.Unchecked)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.import_button = buttons.addButton("Import", QDialogButtonBox.ButtonRole.AcceptRole)
        self.import_button.setEnabled(False)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.class_list.itemChanged.connect(self._on_item_changed)
        layout = QVBoxLayout(self)
        for widget in create_wrapped_label(f"Which classes in {file_name} are glands?"), self.class_list, buttons:
            layout.addWidget(widget)

    @property
    def selected_classes(self) -> list[str]:
        return [
            name
            for index, name in enumerate(self._classes)
            if self.class_list.item(index).checkState() == Qt.CheckState.Checked
        ]

    def _on_item_changed(self) -> None:
        self.import_button.setEnabled(bool(self.selected_classes))
