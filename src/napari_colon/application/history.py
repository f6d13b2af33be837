"""The undo history that all editors share."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from napari_colon.application.session import Session
from napari_colon.core.review import GroundTruth, Review, ReviewChange, Seeds

MAX_UNDO_STEPS = 100
MAX_UNDO_BYTES = 400_000_000


@dataclass(frozen=True)
class UndoField[T]:
    """A part of a review that can be restored. Its values must be immutable."""

    get_value: Callable[[Review], T]
    set_value: Callable[[Review, T], object]
    count_bytes: Callable[[T], int] = lambda _: 0


def _restore_truth(review: Review, truth: GroundTruth | None) -> None:
    review.set_truth(truth.mask if truth else None, copied=bool(truth and truth.copied))


def _restore_seeds(review: Review, value: tuple[Seeds, tuple[np.ndarray, ...]]) -> None:
    seeds, starts = value
    review.set_seeds(seeds)
    review.set_starts(starts)


TRUTH_FIELD: UndoField[GroundTruth | None] = UndoField(
    lambda review: review.truth, _restore_truth, lambda truth: truth.mask.nbytes if truth else 0
)
SCRIBBLES_FIELD: UndoField[np.ndarray | None] = UndoField(
    lambda review: review.current_region.painted,
    lambda review, labels: review.set_painted(labels, review.work.painted_classes),
    lambda labels: 0 if labels is None else labels.nbytes,
)
SEEDS_FIELD = UndoField(lambda review: (review.current_region.seeds, review.current_region.starts), _restore_seeds)


class _Snapshot(NamedTuple):
    field: UndoField[Any]
    value: Any
    merge_key: Hashable = None


class UndoHistory:
    """Edits in chronological order. It is cleared when the slide, the working region or the reader changes."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._undo_stack: deque[_Snapshot] = deque(maxlen=MAX_UNDO_STEPS)
        self._redo_stack: deque[_Snapshot] = deque()
        session.review_changed.connect(self._on_review_changed)

    @contextmanager
    def record_edit(self, field: UndoField[Any], merge_key: Hashable = None) -> Iterator[None]:
        """Make the block's edit of `field` one undo step. A block that raises records nothing.

        Consecutive edits with an equal `merge_key` other than None, such as the moves of one drag, are one step.
        """
        snapshot = _Snapshot(field, field.get_value(self._session.current_review), merge_key)
        yield
        stack = self._undo_stack
        if merge_key is None or self._redo_stack or not stack or stack[-1].merge_key != merge_key:
            stack.append(snapshot)
        self._redo_stack.clear()
        while sum(entry.field.count_bytes(entry.value) for entry in stack) > MAX_UNDO_BYTES:
            stack.popleft()

    def undo_edit(self) -> None:
        self._restore_snapshot(self._undo_stack, self._redo_stack)

    def redo_edit(self) -> None:
        self._restore_snapshot(self._redo_stack, self._undo_stack)

    def _restore_snapshot(self, source: deque[_Snapshot], destination: deque[_Snapshot]) -> None:
        self._session.flush_edits()
        if source:
            review = self._session.current_review
            field, value, _ = source.pop()
            destination.append(_Snapshot(field, field.get_value(review)))
            field.set_value(review, value)

    def _on_review_changed(self, change: ReviewChange) -> None:
        if change & ReviewChange.CONTEXT:
            self._undo_stack.clear()
            self._redo_stack.clear()
