"""Undoable edits of the reader's snapshots."""

from dataclasses import replace

from psygnal import Signal

from napari_colon.application.history import UndoField, UndoHistory
from napari_colon.application.session import Session
from napari_colon.core.review import Review, Snapshot, Viewport

_SNAPSHOTS_FIELD = UndoField(lambda review: review.snapshots, Review.set_snapshots)


class SnapshotController:
    snapshot_taken = Signal()

    def __init__(self, session: Session, history: UndoHistory) -> None:
        self._session = session
        self._history = history

    def take_snapshot(self, viewport: Viewport) -> None:
        with self._history.record_edit(_SNAPSHOTS_FIELD):
            self._session.current_review.put_snapshot(Snapshot(viewport))
        self.snapshot_taken.emit()

    def set_caption(self, snapshot: Snapshot, caption: str) -> None:
        """Consecutive edits of one snapshot's caption are one undo step."""
        with self._history.record_edit(_SNAPSHOTS_FIELD, merge_key=snapshot.id):
            self._session.current_review.put_snapshot(replace(snapshot, caption=caption))

    def remove_snapshot(self, snapshot: Snapshot) -> None:
        with self._history.record_edit(_SNAPSHOTS_FIELD):
            self._session.current_review.remove_snapshot(snapshot.id)
