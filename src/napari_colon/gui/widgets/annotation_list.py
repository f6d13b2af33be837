"""The annotation tools, and the editable table of the reader's annotations."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QSizePolicy, QTableView

from napari_colon.application.annotation_controller import AnnotationController
from napari_colon.application.session import Session
from napari_colon.application.tool_controller import ToolController
from napari_colon.core.review import Annotation, ReviewChange
from napari_colon.core.slide import Window
from napari_colon.gui.layers.viewport import ViewportController
from napari_colon.gui.support.base_widgets import SessionWidget, create_column, create_row
from napari_colon.gui.support.dialogs import ask_open_path, ask_save_path
from napari_colon.gui.support.event_loop import connect_while_alive
from napari_colon.gui.support.shortcuts import Action
from napari_colon.gui.widgets.thumbnail_list import SELECTION_STYLE
from napari_colon.gui.widgets.tool_buttons import ToolButtons

_TOOL_LABELS = {
    "annotation.ruler": ("Ruler", "Drag to measure a length."),
    "annotation.arrow": ("Arrow", "Drag from the tail to the head."),
    "annotation.ellipse": ("Ellipse", "Drag to measure an elliptical area."),
    "annotation.rectangle": ("Rectangle", "Drag to measure a rectangular area."),
    "annotation.freehand": ("Freehand", "Drag around an area to measure it."),
}
_HEADINGS = "Type", "Size", "Name", "Class"
_EDITABLE_FIELDS = {2: "name", 3: "label"}
_MIN_VIEW_PX = 128
_ROOT = QModelIndex()


class AnnotationModel(QAbstractTableModel):
    def __init__(self, controller: AnnotationController, parent: QObject) -> None:
        super().__init__(parent)
        self._controller = controller
        self.annotations: tuple[Annotation, ...] = ()

    def reload_rows(self) -> None:
        """Reset the model only if other annotations are listed, because a reset closes the cell editor."""
        annotations = self._controller.annotations
        if annotations and [item.id for item in annotations] == [item.id for item in self.annotations]:
            self.annotations = annotations
            self.dataChanged.emit(self.index(0, 0), self.index(len(annotations) - 1, len(_HEADINGS) - 1))
        else:
            self.beginResetModel()
            self.annotations = annotations
            self.endResetModel()

    def rowCount(self, parent: QModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.annotations)

    def columnCount(self, parent: QModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() else len(_HEADINGS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        is_heading = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return _HEADINGS[section] if is_heading else None

    def flags(self, index: QModelIndex) -> Any:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() in _EDITABLE_FIELDS else flags

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return None
        annotation = self.annotations[index.row()]
        if field_name := _EDITABLE_FIELDS.get(index.column()):
            return getattr(annotation, field_name)
        return self._controller.format_size(annotation) if index.column() else annotation.kind.capitalize()

    def setData(self, index: QModelIndex, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        annotation = self.annotations[index.row()]
        if annotation not in self._controller.annotations:  # Opening another slide commits the open editor.
            return False
        self._controller.put_annotation(replace(annotation, **{_EDITABLE_FIELDS[index.column()]: value.strip()}))
        return True


class AnnotationList(SessionWidget):
    observed_changes = ReviewChange.ANNOTATIONS

    def __init__(
        self,
        session: Session,
        controller: AnnotationController,
        tools: ToolController,
        viewport: ViewportController,
        actions: Mapping[str, Action],
    ) -> None:
        super().__init__(session)
        self._controller = controller
        self._viewport = viewport
        labels = {name: (actions[name].format_label(text), tooltip) for name, (text, tooltip) in _TOOL_LABELS.items()}
        self.tools = ToolButtons(self, tools, labels).buttons
        commands = {
            "Remove the selected annotation\tDelete": controller.remove_selected,
            "Undo\tCtrl+Z": actions["undo"].callback,
            "Redo\tCtrl+Shift+Z": actions["redo"].callback,
            "Import from QuPath…": self._import_annotations,
            "Export for QuPath…": self._export_annotations,
        }
        self.more_button = self.create_menu_button("More", "Remove, undo, import or export.", commands)
        self.model = AnnotationModel(controller, self)
        self.view = view = QTableView(wordWrap=False, minimumHeight=66, styleSheet=SELECTION_STYLE)
        view.setModel(self.model)
        view.setToolTip("Click a row to go to it. Double-click a name or a class to edit it.")
        view.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # The canvas keeps the keyboard focus.
        view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        view.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        view.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + 8)
        view.verticalHeader().hide()
        view.clicked.connect(self._on_row_clicked)
        buttons = [*self.tools.values(), self.more_button]
        create_column(self, create_row(*buttons[:3]), create_row(*buttons[3:]), view).setStretchFactor(view, 1)
        connect_while_alive(controller.selection_changed, self._show_selection)

    def refresh_view(self) -> None:
        self.model.reload_rows()
        self._show_selection()

    def _show_selection(self) -> None:
        selected = self._controller.selected_annotation
        row = next((row for row, item in enumerate(self.model.annotations) if item is selected), -1)
        if row != self.view.currentIndex().row():
            selection = self.view.selectionModel()
            flags = selection.SelectionFlag.ClearAndSelect | selection.SelectionFlag.Rows
            selection.setCurrentIndex(self.model.index(row, 0), flags)

    def _on_row_clicked(self, index: QModelIndex) -> None:
        annotation = self.model.annotations[index.row()]
        self._controller.select_annotation(annotation)
        vertices = np.array(annotation.vertices)
        size = np.maximum(np.ptp(vertices, axis=0), _MIN_VIEW_PX)
        origin = (vertices.min(axis=0) + vertices.max(axis=0) - size) / 2
        self._viewport.show_window(Window(*np.rint([*origin, *size]).astype(int).tolist()), margin=1.0)

    def _import_annotations(self) -> None:
        if path := ask_open_path(self, self.session, "Import annotations", "Annotations (*)"):
            self._controller.import_file(path)

    def _export_annotations(self) -> None:
        if path := ask_save_path(self, self.session, "Export annotations", "measurements", {"GeoJSON": ".geojson"}):
            self._controller.export_file(path)
