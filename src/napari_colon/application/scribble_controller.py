"""The classes of the training examples (scribbles) that the user paints."""

from napari_colon.application.session import Session
from napari_colon.core.classification import INDETERMINATE, NOT_ASSESSED
from napari_colon.core.errors import InputError
from napari_colon.core.review import ReviewChange
from napari_colon.report.colours import CLASS_COLOURS

MAX_SCRIBBLE_CLASSES = 30


class ScribbleController:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._last_classes = tuple(CLASS_COLOURS)
        session.review_changed.connect(self._on_review_changed)

    @property
    def classes(self) -> tuple[str, ...]:
        """The open slide's classes or, if it has none, the last ones used."""
        review = self._session.review
        if review and review.is_blinded:  # The last classes used may be another reader's.
            return tuple(CLASS_COLOURS)
        return (review.work.painted_classes if review else ()) or self._last_classes

    def add_class(self, name: str) -> str:
        """Add a class unless `name` matches one case-insensitively. Return the class's stored name."""
        name = " ".join(name.split())
        if name.casefold() in ("", INDETERMINATE, NOT_ASSESSED):
            raise InputError("Type a name for the class, other than the answers indeterminate and not assessed.")
        if match := next((existing for existing in self.classes if existing.casefold() == name.casefold()), None):
            return match
        if len(self.classes) >= MAX_SCRIBBLE_CLASSES:
            raise InputError(f"A slide can be painted with at most {MAX_SCRIBBLE_CLASSES} classes.")
        self._session.flush_edits()
        review = self._session.current_review
        review.set_painted(review.current_region.painted, (*self.classes, name))
        return name

    def _on_review_changed(self, change: ReviewChange) -> None:
        if change & ReviewChange.PAINTED:
            self._last_classes = self.classes
