"""The reader's snapshots and their captions."""

from collections.abc import Callable

from qtpy.QtCore import QModelIndex
from qtpy.QtWidgets import QLineEdit

from napari_colon.application.session import Session
from napari_colon.application.snapshot_controller import SnapshotController
from napari_colon.core.review import ReviewChange, Snapshot
from napari_colon.gui.layers.viewport import ViewportController
from napari_colon.gui.support.base_widgets import SessionWidget, create_column, create_row
from napari_colon.gui.support.shortcuts import Action
from napari_colon.gui.widgets.thumbnail_list import ThumbnailEntry, ThumbnailList


class SnapshotGallery(SessionWidget):
    observed_changes = ReviewChange.SNAPSHOTS

    def __init__(
        self,
        session: Session,
        controller: SnapshotController,
        viewport: ViewportController,
        snapshot_action: Action,
        focus_canvas: Callable[[], object],
    ) -> None:
        super().__init__(session)
        self._controller = controller
        self._viewport = viewport
        self._snapshots: tuple[Snapshot, ...] = ()
        self.take_button = self.create_action_button("Take a snapshot", "Add this view to the report.", snapshot_action)
        self.remove_button = self.create_button("Remove", "Remove the selected snapshot.", self._remove_snapshot)
        self.caption = QLineEdit(placeholderText="Caption of the selected snapshot")
        self.caption.textEdited.connect(self._store_caption)
        self.caption.returnPressed.connect(focus_canvas)
        self.view = ThumbnailList(self)
        self.view.clicked.connect(self._on_row_clicked)
        buttons = create_row(self.take_button, self.remove_button, stretch=0)
        create_column(self, buttons, self.caption, self.view).setStretchFactor(self.view, 1)

    def refresh_view(self) -> None:
        previous_count, self._snapshots = len(self._snapshots), self.session.current_review.snapshots
        self.view.model().set_entries(
            [
                ThumbnailEntry(snapshot.viewport, f"{number}. {snapshot.caption or 'No caption'}")
                for number, snapshot in enumerate(self._snapshots, 1)
            ]
        )
        if len(self._snapshots) != previous_count:
            self.view.select_row(len(self._snapshots) - 1)
        self._show_caption()

    @property
    def _selected_snapshot(self) -> Snapshot | None:
        index = self.view.currentIndex()
        return self._snapshots[index.row()] if index.isValid() else None

    def _show_caption(self) -> None:
        snapshot = self._selected_snapshot
        for widget in self.caption, self.remove_button:
            widget.setEnabled(snapshot is not None)
        if self.caption.text() != (caption := snapshot.caption if snapshot else ""):
            self.caption.setText(caption)

    def _store_caption(self, caption: str) -> None:
        if snapshot := self._selected_snapshot:
            self._controller.set_caption(snapshot, caption)

    def _remove_snapshot(self) -> None:
        if snapshot := self._selected_snapshot:
            self._controller.remove_snapshot(snapshot)

    def _on_row_clicked(self, index: QModelIndex) -> None:
        self._show_caption()
        self._viewport.show_viewport(self._snapshots[index.row()].viewport)
