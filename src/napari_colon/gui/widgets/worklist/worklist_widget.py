"""The worklist's dock."""

from functools import partial
from pathlib import Path

from qtpy.QtCore import QItemSelectionModel, QModelIndex, QSize, Qt, QTimer, QUrl
from qtpy.QtGui import QDesktopServices, QMouseEvent
from qtpy.QtWidgets import QAbstractItemView, QComboBox, QHeaderView, QInputDialog, QTableView

from napari_colon.application.exports import REPORT_FORMATS
from napari_colon.application.session import Session
from napari_colon.application.worklist_controller import WorklistController
from napari_colon.core.review import ReviewChange
from napari_colon.gui.support.base_widgets import (
    SessionWidget,
    create_column,
    create_elided_label,
    create_row,
    create_wrapped_label,
    format_tooltip,
)
from napari_colon.gui.support.dialogs import ask_save_path, create_worklist_commands
from napari_colon.gui.support.event_loop import connect_while_alive
from napari_colon.gui.widgets.metadata_form import parse_metadata_field
from napari_colon.gui.widgets.worklist.worklist_model import STRIPE_WIDTH, THUMBNAIL_SIZE, WorklistModel
from napari_colon.io.worklist import ORDERS

_EMPTY_TEXT = (
    "Open a folder of slides or a cohort table.\n\n"
    "Then press J to confirm the model's result, or choose your own diagnosis, and Page Down for the next slide."
)
_STYLE = "QPushButton::menu-indicator { width: 0; } QTableView::item:selected { background: #0b6bb5; color: white; }"
_ORDER_TOOLTIP = "The order of the list. Unclassified slides come last."
_BLIND_TOOLTIP = "In blind mode the order is independent of the model."


class WorklistWidget(SessionWidget):
    """Displays the worklist, and holds no state of its own."""

    observed_changes = ReviewChange.CONTEXT

    def __init__(self, session: Session, controller: WorklistController) -> None:
        super().__init__(session)
        self._controller = controller
        self._batch_job = controller.batch_classifier.batch_job
        self.title, self.count, self.empty_label = (
            create_elided_label(style="font-weight: bold"),
            create_elided_label(),
            create_wrapped_label(_EMPTY_TEXT),
        )
        commands = create_worklist_commands(self, session, controller.open_worklist)
        self.open_button = self.create_menu_button("Open", "Make a worklist of a folder or a cohort table.", commands)
        self.classify_all_button = self.create_button("", "Classify every slide in the background.", self._toggle_batch)
        self.more_button = self.create_menu_button(
            "More",
            "Export, report and pixel size.",
            {
                "Export as a table…": self._export_table,
                "Report on all slides…": self._save_report,
                "Set the pixel size of all slides…": self._ask_pixel_size,
            },
        )
        self.order = QComboBox(focusPolicy=Qt.FocusPolicy.TabFocus)
        self.order.addItems(ORDERS)
        self.order.textActivated.connect(lambda order: self.session.run_command(lambda: controller.sort_rows(order)))
        self.model = WorklistModel(session, controller, self)
        self.view = _create_view(self.model)
        self.view.clicked.connect(self._on_row_clicked)
        buttons = create_row(self.open_button, self.classify_all_button, self.more_button, stretch=1)
        layout = create_column(
            self, buttons, self.title, create_row(self.count, self.order, stretch=0), self.empty_label, self.view
        )
        layout.setStretchFactor(self.view, 1)
        layout.setContentsMargins(4, 8, 4, 2)
        self.empty_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setStyleSheet(_STYLE)
        self._count_timer = QTimer(self, singleShot=True, interval=150)
        self._count_timer.timeout.connect(self._show_count)
        connect_while_alive(controller.reordered, self._on_reordered)
        connect_while_alive(controller.rows_changed, self._on_rows_changed)
        connect_while_alive(session.jobs.changed, self._on_jobs_changed)
        self._on_reordered()

    def sizeHint(self) -> QSize:
        return QSize(280, 600)

    def refresh_view(self) -> None:
        """Select the open slide's row. After a failure to open, that is not the clicked row."""
        open_row = self._controller.open_row
        index = (
            self.model.index(self._controller.current_worklist.get_row_index(open_row)) if open_row else QModelIndex()
        )
        if index != self.view.currentIndex():
            # `setCurrentIndex` would consult the keyboard modifiers, and Ctrl toggles the selection.
            self.view.selectionModel().setCurrentIndex(index, QItemSelectionModel.SelectionFlag.ClearAndSelect)
            self.view.scrollTo(index.siblingAtRow(index.row() + 1))  # Also reveal the next row.
            self.view.scrollTo(index)

    def _on_reordered(self) -> None:
        worklist, blind = self._controller.worklist, self.session.blind
        self.model.reload_rows()
        self.title.setText(worklist.get_title(self.session.reader_context) if worklist else "")
        self.empty_label.setVisible(worklist is None)
        for widget in (self.title, self.count, self.order, self.view):
            widget.setVisible(worklist is not None)
        for button in (self.classify_all_button, self.more_button):
            button.setEnabled(worklist is not None)
        self.order.setPlaceholderText("Blind order")
        self.order.setCurrentIndex(-1 if blind else self.order.findText(self._controller.order))
        self.order.setEnabled(not blind)
        self.order.setToolTip(format_tooltip(_BLIND_TOOLTIP if blind else _ORDER_TOOLTIP))
        self._show_count()
        self._on_jobs_changed()
        self.refresh_view()

    def _on_rows_changed(self) -> None:
        self.model.repaint_rows()
        if not self._count_timer.isActive():
            self._count_timer.start()

    def _show_count(self) -> None:
        rows, reader = self.model.rows, self.session.reader
        self.count.setText(f"{sum(bool(row.get_assessment(reader).diagnosis) for row in rows):,} of {len(rows):,} read")

    def _on_jobs_changed(self) -> None:
        self.classify_all_button.setText("Stop" if self._batch_job.is_running else "Classify all")
        if not self.session.is_opening:
            self.refresh_view()

    def _on_row_clicked(self, index: QModelIndex) -> None:
        self.session.run_command(lambda: self._controller.select_row(self.model.rows[index.row()]))

    def _toggle_batch(self) -> None:
        if self._batch_job.is_running:
            self._batch_job.cancel_job()
        else:
            self._controller.classify_all()

    def _ask_pixel_size(self) -> None:
        prompt = "Pixel size in µm. It replaces sizes entered earlier; a size from a slide's own file is kept."
        text, is_accepted = QInputDialog.getText(self, "Pixel size of all slides", prompt)
        if is_accepted and (pixel_size_um := parse_metadata_field("pixel_size_um", text, bands=0)):
            self._controller.set_pixel_size(pixel_size_um)

    def _save_report(self) -> None:
        if path := self._ask_output_path("Save the report", "report", REPORT_FORMATS):
            self._controller.save_report(path, partial(QDesktopServices.openUrl, QUrl.fromLocalFile(str(path))))

    def _export_table(self) -> None:
        worklist, reader_context = self._controller.current_worklist, self.session.reader_context
        if path := self._ask_output_path("Export the worklist", "worklist", {"Excel": ".xlsx", "CSV": ".csv"}):
            self.session.write_file(path, lambda path: worklist.export_table(path, reader_context))

    def _ask_output_path(self, title: str, name_suffix: str, formats: dict[str, str]) -> Path | None:
        worklist, reader_context = self._controller.current_worklist, self.session.reader_context
        directory = Path.cwd() if reader_context.blind else worklist.common_directory
        base_path = directory / worklist.get_title(reader_context)
        return ask_save_path(self, self.session, title, name_suffix, formats, base_path)


class _WorklistView(QTableView):
    """The mouse never changes the selection, which marks the open slide. A left click only emits `clicked`."""

    _pressed_index = QModelIndex()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_left = event.button() == Qt.MouseButton.LeftButton
        self._pressed_index = self.indexAt(event.pos()) if is_left else QModelIndex()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._pressed_index = QModelIndex()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        index, self._pressed_index = self._pressed_index, QModelIndex()
        if index.isValid() and index == self.indexAt(event.pos()):
            self.clicked.emit(index)


def _create_view(model: WorklistModel) -> QTableView:
    """A table of one column: unlike a list view, it lays out only the rows on screen."""
    view = _WorklistView(showGrid=False, wordWrap=False, iconSize=QSize(THUMBNAIL_SIZE + STRIPE_WIDTH, THUMBNAIL_SIZE))
    view.setModel(model)
    view.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # The canvas keeps the keyboard focus.
    view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
    view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    view.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
    view.verticalHeader().setDefaultSectionSize(max(THUMBNAIL_SIZE, 3 * view.fontMetrics().height()) + 6)
    view.horizontalHeader().hide()
    view.verticalHeader().hide()
    return view
