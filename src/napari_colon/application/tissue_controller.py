"""The tissue mask that classification follows, and the reader's corrections of it."""

from collections.abc import Sequence

import numpy as np
from psygnal import Signal

from napari_colon.application.history import UndoField, UndoHistory
from napari_colon.application.jobs import JobHandle
from napari_colon.application.session import Session
from napari_colon.core.optics.tissue import detect_tissue_labels
from napari_colon.core.review import ReviewChange
from napari_colon.core.slide import TissueLabel

TISSUE_FIELD: UndoField[np.ndarray | None] = UndoField(
    lambda review: review.work.tissue_correction,
    lambda review, correction: review.set_tissue_correction(correction),
    lambda correction: 0 if correction is None else correction.nbytes,
)


class TissueController:
    changed = Signal()
    """`mask` may have changed."""

    def __init__(self, session: Session, history: UndoHistory, classification_jobs: Sequence[JobHandle]) -> None:
        """A correction cancels `classification_jobs`, whose results it would outdate."""
        self._session = session
        self._history = history
        self._classification_jobs = classification_jobs
        self._detected_labels: np.ndarray | None = None
        self._detection_job = session.jobs.create_handle("Finding tissue")
        session.review_changed.connect(self._on_review_changed)

    @property
    def is_corrected(self) -> bool:
        return self._session.review is not None and self._session.review.work.tissue_correction is not None

    @property
    def mask(self) -> np.ndarray | None:
        """A coarse uint8 grid that spans the slide: 1 on tissue. None in blind mode, and before `detect_tissue`."""
        labels = self._labels
        return None if labels is None else (labels != TissueLabel.EXCLUDED).view(np.uint8)

    @property
    def _labels(self) -> np.ndarray | None:
        review = self._session.review
        if review is None or review.is_blinded:
            return None
        return review.work.tissue_correction if self.is_corrected else self._detected_labels

    def detect_tissue(self) -> None:
        """Start the detection, if `mask` needs it."""
        review = self._session.review
        if review and not review.is_blinded and self._labels is None and not self._detection_job.is_running:
            slide = review.slide
            self._detection_job.submit_task(lambda _: detect_tissue_labels(slide), self._on_tissue_detected)

    def set_mask(self, mask: np.ndarray) -> None:
        """Store an edited copy of `mask` as one undo step. An unchanged copy is ignored."""
        labels = self._labels
        if labels is None:
            return
        correction = np.where(labels == TissueLabel.EXCLUDED, TissueLabel.INCLUDED, labels).astype(np.uint8)
        correction[mask == 0] = TissueLabel.EXCLUDED
        if not np.array_equal(correction, labels):
            self._set_correction(correction)

    def reset_mask(self) -> None:
        self._session.flush_edits()
        if self.is_corrected:
            self._set_correction(None)

    def _set_correction(self, correction: np.ndarray | None) -> None:
        with self._history.record_edit(TISSUE_FIELD):
            self._session.current_review.set_tissue_correction(correction)

    def _on_tissue_detected(self, labels: np.ndarray) -> None:
        self._detected_labels = labels
        self.changed.emit()

    def _on_review_changed(self, change: ReviewChange) -> None:
        if change & ReviewChange.CONTEXT:
            self._detected_labels = None
        elif change & ReviewChange.TISSUE:
            for handle in self._classification_jobs:
                handle.cancel_job()
        if change & ReviewChange.TISSUE:
            self.changed.emit()
