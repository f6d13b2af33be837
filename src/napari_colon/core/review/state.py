"""The immutable state of a review.

An edit creates a new `ReviewState` that shares the unchanged values, so another thread can save the previous one and
`is` identifies the changed fields. The arrays are never modified in place.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from napari_colon.core.classification import Classification
from napari_colon.core.review.annotations import Annotation
from napari_colon.core.review.foci import FocusDecision
from napari_colon.core.review.settings import Settings
from napari_colon.core.review.viewport import Snapshot
from napari_colon.core.slide import Window

GLAND, NOT_GLAND = 1, 2


@dataclass(frozen=True, eq=False)
class Seeds:
    """Points that the contour must include or exclude."""

    points: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    """(n, 2) rows and columns, relative to the origin of the working region."""
    kinds: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))
    """(n,) `GLAND` or `NOT_GLAND`."""
    proposed: frozenset[tuple[float, ...]] = frozenset()
    """The automatically proposed points that the user has not moved. They do not constrain the contour."""

    def __len__(self) -> int:
        return len(self.kinds)

    def select_points(self, keep_mask: np.ndarray) -> Seeds:
        """Return the seeds for which the bool array `keep_mask` is true."""
        return self.replace_points(self.points[keep_mask], self.kinds[keep_mask])

    def replace_points(self, points: np.ndarray, kinds: np.ndarray) -> Seeds:
        """Return seeds at `points`. A proposed seed remains proposed if its coordinates are unchanged."""
        return Seeds(points, kinds, self.proposed.intersection(map(tuple, points)))

    @property
    def is_user_placed(self) -> np.ndarray:
        """For each seed, whether the user placed or moved it."""
        return np.array([tuple(point) not in self.proposed for point in self.points], bool)

    def to_label_image(self, shape: tuple[int, int]) -> np.ndarray:
        """Return the user-placed seeds as the label image that `segment` takes. Points outside `shape` are ignored."""
        pixels = np.floor(self.points + 0.5).astype(int)
        is_inside = ((pixels >= 0) & (pixels < shape)).all(axis=1) & self.is_user_placed
        image = np.zeros(shape, np.uint8)
        image[tuple(pixels[is_inside].T)] = self.kinds[is_inside]
        return image


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """One reader's ground truth in a working region."""

    mask: np.ndarray
    """Unsigned integers of the region's shape; any value but 0 is gland."""
    copied: bool = False
    """Whether it was initialised from the outline, which biases the outline's scores upwards."""


@dataclass(frozen=True, eq=False)
class WorkingRegion:
    """A window at full resolution and what was drawn in it. Masks have its shape; None means not drawn yet."""

    window: Window
    seeds: Seeds = field(default_factory=Seeds)
    starts: tuple[np.ndarray, ...] = ()
    """Initial contours: each (n, 2) vertices, relative to the origin of `window`."""
    outline: np.ndarray | None = None
    """int32, one label per gland."""
    truths: dict[str, GroundTruth] = field(default_factory=dict)
    """By reader's name."""
    painted: np.ndarray | None = None
    """uint8 examples for training: 0 unpainted, i for `ReviewState.painted_classes[i - 1]`."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.window.height, self.window.width


@dataclass(frozen=True)
class ReaderAssessment:
    """One reader's assessment of the slide."""

    diagnosis: str | None = None
    notes: str = ""
    done: bool = False
    """Whether the reader has finished, which ends blind mode for this slide."""


class ViewResult(NamedTuple):
    """The classification of one window of the slide. It does not classify the whole slide."""

    classification: Classification
    """In the whole slide's pixels."""
    window: Window
    metadata_digest: str
    """The `metadata_digest` of the slide as it was classified."""


@dataclass(frozen=True, eq=False)
class UserLayer:
    """A Shapes, Points or Labels layer that a reader added to the viewer."""

    kind: str
    """napari's layer type: "shapes", "points" or "labels"."""
    name: str
    arrays: tuple[np.ndarray, ...]
    """The vertices of each shape, or one array of points or labels."""
    properties: dict[str, Any]
    """Keyword arguments of the layer, as JSON values. `scale` and `translate` are in slide pixels."""

    def has_same_content(self, other: UserLayer) -> bool:
        return (
            (self.kind, self.name, self.properties) == (other.kind, other.name, other.properties)
            and len(self.arrays) == len(other.arrays)
            and all(map(np.array_equal, self.arrays, other.arrays, strict=True))
        )


@dataclass(frozen=True, eq=False)
class ReviewState:
    """The saved part of a review."""

    settings: Settings = field(default_factory=Settings)
    regions: tuple[WorkingRegion, ...] = ()
    painted_classes: tuple[str, ...] = ()
    classification: Classification | None = None
    """The model's unmodified output, in the whole slide's pixels. Display `thresholded_classification`."""
    classified_window: Window | None = None
    """The classified window, if `classification` is that of a view and the whole slide has none."""
    classified_metadata_digest: str = ""
    """The `metadata_digest` of the slide as it was classified."""
    readings: dict[str, ReaderAssessment] = field(default_factory=dict)
    """By reader's name."""
    view_classification: ViewResult | None = None
    """The result of a view, if the whole slide also has one."""
    user_layers: dict[str, tuple[UserLayer, ...]] = field(default_factory=dict)
    """By reader's name."""
    annotations: dict[str, dict[str, Annotation]] = field(default_factory=dict)
    """By reader's name, then by id; likewise `focus_decisions` and `snapshots`."""
    focus_decisions: dict[str, dict[str, FocusDecision]] = field(default_factory=dict)
    snapshots: dict[str, dict[str, Snapshot]] = field(default_factory=dict)
    coverage: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    """By reader's name, one bool grid for each `Review` that recorded any, so concurrent windows never conflict."""
    tissue_correction: np.ndarray | None = None
    """The readers' shared `Slide.tissue_correction`."""

    @property
    def view_result(self) -> ViewResult | None:
        """The latest result for a part of the slide."""
        if self.view_classification is None and self.classification and self.classified_window:
            return ViewResult(self.classification, self.classified_window, self.classified_metadata_digest)
        return self.view_classification

    @property
    def thresholded_classification(self) -> Classification | None:
        """The whole slide's classification at the user's threshold."""
        return None if self.classified_window else self._apply_threshold(self.classification)

    @property
    def thresholded_view_classification(self) -> Classification | None:
        """The classification of `view_result` at the user's threshold."""
        return self._apply_threshold(self.view_result.classification if self.view_result else None)

    def _apply_threshold(self, classification: Classification | None) -> Classification | None:
        if classification is None or self.settings.threshold is None:
            return classification
        return classification.at_threshold(self.settings.threshold)

    @property
    def readers(self) -> list[str]:
        """The names of the readers with an assessment, ground truth, an annotation, a decision or a snapshot."""
        truth_readers = (name for region in self.regions for name in region.truths)
        return sorted({*self.readings, *truth_readers, *self.annotations, *self.focus_decisions, *self.snapshots})
