"""A list of parts of the slide. Thumbnails are rendered only for visible rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import QAbstractListModel, QModelIndex, QSize, Qt, QTimer
from qtpy.QtGui import QColor, QIcon, QPainter, QPixmap
from qtpy.QtWidgets import QListView, QSizePolicy

from napari_colon.application.jobs import Job, JobScope
from napari_colon.core.review import Viewport
from napari_colon.gui.support.base_widgets import SessionWidget, convert_to_pixmap
from napari_colon.gui.support.event_loop import connect_while_alive

_THUMBNAIL_SIZE, _STRIPE_WIDTH = 56, 6
_MAX_PENDING_THUMBNAILS = 20
_ROOT = QModelIndex()
SELECTION_STYLE = "QAbstractItemView::item:selected { background: #0b6bb5; color: white; }"


class ThumbnailEntry(NamedTuple):
    viewport: Viewport
    text: str
    colour: str = "transparent"


class ThumbnailModel(QAbstractListModel):
    def __init__(self, parent: SessionWidget) -> None:
        super().__init__(parent)
        self._session = parent.session
        self.entries: Sequence[ThumbnailEntry] = ()
        self._thumbnails: dict[Viewport, QPixmap] = {}
        self._pending_viewports: list[Viewport] = []
        self._job = parent.create_job_handle("Drawing thumbnails", JobScope.SLIDE)
        self._debounce_timer = QTimer(self, singleShot=True, interval=30)
        self._debounce_timer.timeout.connect(self._load_thumbnails)
        for signal in self._session.slide_opened, self._session.slide_reopened:
            connect_while_alive(signal, self._clear_thumbnails)

    def set_entries(self, entries: Sequence[ThumbnailEntry]) -> None:
        if len(entries) == len(self.entries):  # A reset would lose the scroll position.
            self.entries = entries
            self._repaint_rows()
        else:
            self.beginResetModel()
            self.entries = entries
            self.endResetModel()

    def rowCount(self, parent: QModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.entries)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            return self.entries[index.row()].text
        return self._draw_icon(self.entries[index.row()]) if role == Qt.ItemDataRole.DecorationRole else None

    def _draw_icon(self, entry: ThumbnailEntry) -> QIcon:
        pixmap = QPixmap(_THUMBNAIL_SIZE + _STRIPE_WIDTH, _THUMBNAIL_SIZE)
        pixmap.fill(QColor(128, 128, 128, 40))
        painter = QPainter(pixmap)
        painter.fillRect(0, 0, _STRIPE_WIDTH, _THUMBNAIL_SIZE, QColor(entry.colour))
        if (image := self._thumbnails.get(entry.viewport)) is not None:
            left, top = (_THUMBNAIL_SIZE - image.width()) // 2, (_THUMBNAIL_SIZE - image.height()) // 2
            painter.drawPixmap(_STRIPE_WIDTH + left, top, image)
        elif entry.viewport not in self._pending_viewports:
            self._pending_viewports = [*self._pending_viewports, entry.viewport][-_MAX_PENDING_THUMBNAILS:]
            self._debounce_timer.start()
        painter.end()
        icon = QIcon(pixmap)
        icon.addPixmap(pixmap, QIcon.Mode.Selected)  # Qt would otherwise tint the selected row's tissue.
        return icon

    def _load_thumbnails(self) -> None:
        if self._job.is_running:
            self._debounce_timer.start()
            return
        slide = self._session.slide
        viewports = [viewport for viewport in self._pending_viewports if viewport not in self._thumbnails]
        self._pending_viewports = []

        def run_task(job: Job) -> None:
            from napari_colon.report.case.overlays import OverlayImage

            for viewport in viewports:
                job.report_progress(0)
                image = OverlayImage.from_viewport(slide, viewport, _THUMBNAIL_SIZE).image
                job.post_callback(self._store_thumbnail, viewport, np.asarray(image))

        if viewports:
            self._job.submit_task(run_task)

    def _store_thumbnail(self, viewport: Viewport, image: np.ndarray) -> None:
        self._thumbnails[viewport] = convert_to_pixmap(image)
        self._repaint_rows()

    def _clear_thumbnails(self) -> None:
        self._thumbnails.clear()
        self._pending_viewports = []

    def _repaint_rows(self) -> None:
        if self.entries:
            self.dataChanged.emit(self.index(0), self.index(len(self.entries) - 1))


class ThumbnailList(QListView):
    def __init__(self, parent: SessionWidget) -> None:
        super().__init__(uniformItemSizes=True, iconSize=QSize(_THUMBNAIL_SIZE + _STRIPE_WIDTH, _THUMBNAIL_SIZE))
        self.setModel(ThumbnailModel(parent))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # The canvas keeps the keyboard focus.
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.setMinimumHeight(_THUMBNAIL_SIZE + 10)
        self.setSpacing(1)
        self.setStyleSheet(SELECTION_STYLE)

    def select_row(self, row: int | None) -> None:
        selection = self.selectionModel()
        index = _ROOT if row is None else self.model().index(row)
        selection.setCurrentIndex(index, selection.SelectionFlag.ClearAndSelect)
        self.scrollTo(index)
