"""Undoable edits of the reader's annotations, their selection, and their exchange with QuPath."""

from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from psygnal import Signal

from napari_colon.application.history import UndoField, UndoHistory
from napari_colon.application.session import Session
from napari_colon.core.errors import InputError
from napari_colon.core.review import Annotation, Review, ReviewChange
from napari_colon.report.measurement_text import format_measurement

_ANNOTATIONS_FIELD = UndoField(lambda review: review.annotations, Review.set_annotations)


class AnnotationController:
    selection_changed = Signal()

    def __init__(self, session: Session, history: UndoHistory) -> None:
        self._session = session
        self._history = history
        self._selected_id: str | None = None
        self._import_job = session.jobs.create_handle("Importing annotations")
        session.review_changed.connect(self._on_review_changed)

    @property
    def annotations(self) -> tuple[Annotation, ...]:
        return self._session.review.annotations if self._session.review else ()

    @property
    def selected_annotation(self) -> Annotation | None:
        return next((item for item in self.annotations if item.id == self._selected_id), None)

    def format_size(self, annotation: Annotation) -> str:
        return format_measurement(annotation.measure_size(self._session.current_review.measurement_pixel_size_um))

    def select_annotation(self, annotation: Annotation | None) -> None:
        annotation_id = annotation.id if annotation else None
        if annotation_id != self._selected_id:
            self._selected_id = annotation_id
            self.selection_changed.emit()

    def put_annotation(self, annotation: Annotation, merge_key: Hashable = None) -> None:
        """Add and select `annotation`, which replaces the one with its id. See `UndoHistory.record_edit`."""
        if annotation not in self.annotations:
            with self._history.record_edit(_ANNOTATIONS_FIELD, merge_key):
                self._session.current_review.put_annotations([annotation])
        self.select_annotation(annotation)

    def remove_selected(self) -> None:
        if annotation := self.selected_annotation:
            with self._history.record_edit(_ANNOTATIONS_FIELD):
                self._session.current_review.remove_annotations([annotation.id])
            self.select_annotation(None)

    def import_file(self, path: Path) -> None:
        """Add the annotations in `path` as one undo step. An invalid file changes nothing."""
        review = self._session.current_review

        def run_task(_: object) -> list[Annotation]:
            from napari_colon.io.annotations.measurements import import_annotations

            return import_annotations(path, review.slide.shape)

        def on_success(annotations: list[Annotation]) -> None:
            with self._history.record_edit(_ANNOTATIONS_FIELD):
                review.put_annotations(annotations)
            self._session.show_message(f"Annotations imported from {path.name}: {len(annotations):,}.")

        self._import_job.submit_task(run_task, on_success)

    def export_file(self, path: Path) -> None:
        from napari_colon.io.annotations.measurements import export_annotations

        annotations, pixel_size = self.annotations, self._session.current_review.measurement_pixel_size_um
        if not annotations:
            raise InputError("There is no annotation to export. Draw one first.")
        self._session.write_file(path, lambda path: export_annotations(annotations, path, pixel_size))

    def _on_review_changed(self, change: ReviewChange) -> None:
        if change & ReviewChange.CONTEXT:
            self.select_annotation(None)


def create_from_drag(kind: str, path: np.ndarray, axes: np.ndarray) -> Annotation:
    """Return the annotation for the mouse positions `path`. Boxes are aligned with `axes`, as in `Viewport.axes`."""
    start, end = path[0], path[-1]
    if kind in ("ruler", "arrow"):
        vertices = np.array([start, end])
    elif kind == "freehand":
        vertices = path if len(path) >= 3 else np.array([start, end, end])
    else:
        down, right = np.linalg.solve(axes.T, end - start)[:, None] * axes
        vertices = np.array([start, start + right, end, start + down])
    return Annotation(kind, vertices)  # type: ignore[arg-type]


def move_vertex(annotation: Annotation, index: int, position: np.ndarray) -> Annotation:
    """Return `annotation` with the vertex `index` at `position`. A box keeps its opposite corner and its angles."""
    vertices = np.array(annotation.vertices)
    if annotation.kind in ("ellipse", "rectangle"):
        anchor, neighbours = vertices[index - 2], [index - 1, index - 3]
        sides = vertices[neighbours] - anchor  # They are not orthogonal in a rotated view of non-square pixels.
        vertices[neighbours] = anchor + np.linalg.lstsq(sides.T, position - anchor)[0][:, None] * sides
    vertices[index] = position
    return replace(annotation, vertices=vertices)  # type: ignore[arg-type]


def translate_annotation(annotation: Annotation, offset: np.ndarray) -> Annotation:
    vertices, *holes = (np.array(ring) + offset for ring in (annotation.vertices, *annotation.holes))
    return replace(annotation, vertices=vertices, holes=tuple(holes))


def get_outline(annotation: Annotation) -> shapely.Geometry:
    """Return the lines that are drawn for `annotation`, as (row, column) with integers at pixel centres."""
    if annotation.kind == "ellipse":
        return shapely.transform(annotation.geometry.boundary, lambda xy: xy[:, ::-1] - 0.5)
    vertices = annotation.vertices
    if annotation.kind in ("ruler", "arrow"):
        return shapely.LineString(vertices)
    return shapely.MultiLineString([(*ring, ring[0]) for ring in (vertices, *annotation.holes)])
