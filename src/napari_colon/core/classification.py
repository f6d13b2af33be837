"""The result of classifying a slide, and the protocol of a model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol

import numpy as np

from napari_colon.core.progress import Progress, ignore_progress
from napari_colon.core.slide import Slide, Window

INDETERMINATE = "indeterminate"
NOT_ASSESSED = "not assessed"
BUNDLED_NAME_PREFIX = "bundled "
"""The prefix of the bundled model's name in every release."""
RESEARCH_USE_NOTICE = "For research use only; not a diagnostic device."

MissingMetadata = Literal["pixel_size", "wavelengths"]
_REMEDY_BY_METADATA = {"pixel_size": "Use --pixel-size UM.", "wavelengths": "Use --wavelengths FIRST-LAST."}


@dataclass(frozen=True, eq=False)
class Heatmap:
    """Class probabilities on a grid of square blocks. The last row and column may extend beyond the slide."""

    classes: tuple[str, ...]
    probabilities: np.ndarray
    """(block row, block column, class); NaN where a block was not classified, as on glass."""
    block_px: float
    """A block's side, in the slide's pixels."""
    origin: tuple[int, int] = (0, 0)
    """The row and column of the first block's corner."""

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        """Return `probabilities`, for `np.asarray`."""
        return np.array(self.probabilities, dtype=dtype, copy=copy)

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of block rows, block columns and classes."""
        return self.probabilities.shape

    @property
    def class_indices(self) -> np.ndarray:
        """The index of each block's most probable class, or -1 where it was not classified."""
        return np.where(np.isnan(self.probabilities[..., 0]), -1, self.probabilities.argmax(axis=-1))

    def shift_origin(self, rows: int, columns: int) -> Heatmap:
        """Return a copy that is moved by `rows` and `columns` pixels."""
        return replace(self, origin=(self.origin[0] + rows, self.origin[1] + columns))

    def get_class_fraction(self, label: str) -> float:
        """Return the fraction of the classified blocks whose most probable class is `label`."""
        indices = self.class_indices[self.class_indices >= 0]
        return float(np.mean(indices == self.classes.index(label))) if indices.size and label in self.classes else 0.0

    def at(self, row: float, column: float) -> dict[str, float] | None:
        """Return the probabilities of the block that contains a pixel, or None if it was not classified."""
        i, j = int((row - self.origin[0]) // self.block_px), int((column - self.origin[1]) // self.block_px)
        if not (0 <= i < self.shape[0] and 0 <= j < self.shape[1]) or np.isnan(self.probabilities[i, j, 0]):
            return None
        return dict(zip(self.classes, self.probabilities[i, j].tolist(), strict=True))


class Focus(NamedTuple):
    """A suspicious region."""

    window: Window
    label: str
    probability: float


@dataclass(frozen=True, eq=False)
class Classification:
    """A model's result for one slide. With no probabilities it is `not assessed`."""

    model: str
    probabilities: dict[str, float] = field(default_factory=dict)
    heatmap: Heatmap | None = None
    threshold: float = 0.5
    """The probability that the most probable class must reach; below it the slide is `indeterminate`."""
    remark: str = ""
    """Why the slide was not assessed, or a note to display with the label."""
    caveats: dict[str, str] = field(default_factory=dict)
    """By label, the text that `reason` includes if the slide has that label."""
    foci: tuple[Focus, ...] = ()
    """Most suspicious first."""
    pixel_size_um: float | None = None
    pixel_size_source: Literal["user", "file", "estimate"] | None = None
    missing: MissingMetadata | None = None
    """The missing metadata that prevented classification, which the panel prompts for."""

    @property
    def label(self) -> str:
        """The most probable class, `indeterminate` if it is below `threshold`, or `not assessed`."""
        if not self.probabilities:
            return NOT_ASSESSED
        top_class = max(self.probabilities, key=self.probabilities.__getitem__)
        return top_class if self.probabilities[top_class] >= self.threshold else INDETERMINATE

    @property
    def reason(self) -> str:
        """Why the slide has its label. It names the option that supplies missing metadata, unlike `remark`."""
        label = self.label
        remedy = self.missing and _REMEDY_BY_METADATA[self.missing]
        if label != INDETERMINATE:
            return " ".join(filter(None, [self.remark, remedy, self.caveats.get(label)]))
        cause = self.caveats.get(label, f"The evidence is mixed: no class reaches {self.threshold:.0%}.")
        return " ".join(filter(None, [cause, self.remark, remedy]))

    def at_threshold(self, threshold: float) -> Classification:
        """Return a copy with another `threshold`."""
        return replace(self, threshold=threshold)


class Preview(NamedTuple):
    """The provisional result for the tiles that have been read. Each preview replaces the previous one."""

    heatmap: Heatmap
    foci: tuple[Focus, ...] = ()
    """Most suspicious first. They are unverified: the final result may drop, regrade or reorder any of them."""


class PreviewListener(NamedTuple):
    """The callbacks of a caller that displays previews. They are called on the classifying thread."""

    on_preview: Callable[[Preview], None]
    get_priority_window: Callable[[], Window | None] = lambda: None
    """Returns the window of the slide to read first. It is polled before each tile, and never affects the result."""


class Model(Protocol):
    """The interface of a slide classifier."""

    @property
    def name(self) -> str:
        """The name that results and reports show."""
        ...

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, in the order of the heatmap."""
        ...

    def classify(
        self, slide: Slide, progress: Progress = ignore_progress, listener: PreviewListener | None = None
    ) -> Classification:
        """Classify any readable slide without raising. On large slides, `listener` may receive previews."""
        ...
