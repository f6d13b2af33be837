"""Training examples: embeddings pooled over regions, from slide labels, scribbles and decisions on foci."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit, softmax

from napari_colon.core.adaptation.features import MAX_FIELD_CELLS, SlideFeatures
from napari_colon.core.network import pooling
from napari_colon.core.network.cell_maps import CLASSES, EPITHELIUM, WINDOW_CELLS
from napari_colon.core.review.diagnosis_list import DEFAULT_DIAGNOSES
from napari_colon.core.review.training_examples import TrainingExample
from napari_colon.core.severity import get_severity_rank
from napari_colon.core.slide import Window

_MAX_REGION_COUNT = 5
"""For each slide and each kind of weak label."""
_SCRIBBLE_TILE_CELLS = 7
_PEAK_QUANTILE = 0.97


class Example(NamedTuple):
    logits: np.ndarray
    """The bundled model's outputs, averaged over the region like the embeddings."""
    peak_epithelium_logit: float
    """The `_PEAK_QUANTILE` of the cells' epithelium logits, which decides whether the region is classified."""
    screened: np.ndarray
    verified: np.ndarray | None
    """None if the context network read none of the region."""
    classes: tuple[int, ...]
    """The class indices that the region may have."""
    is_epithelium: bool | None = True
    """False for a rejected focus, which the correction excludes from the epithelium. None if unknown."""
    weight: float = 1.0
    patient_index: int = 0


class Scribble(NamedTuple):
    window: Window
    label: str
    mask: np.ndarray
    """Boolean, of the shape of `window`."""


class GlandTruth(NamedTuple):
    window: Window
    mask: np.ndarray
    """Boolean, of the shape of `window`."""


class SlideLabels(NamedTuple):
    """The regional labels of one slide, in its pixels."""

    decisions: Sequence[TrainingExample] = ()
    scribbles: Sequence[Scribble] = ()
    truths: Sequence[GlandTruth] = ()


def find_class_index(label: str) -> int | None:
    """Return the index in `CLASSES` of the class that `label` denotes, or None.

    >>> [find_class_index(label) for label in ("Normal", "colitis", "tubular adenoma", "malignant", "stroma")]
    [0, 0, 1, 2, None]
    """
    rank = get_severity_rank(DEFAULT_DIAGNOSES.get_class(label) or "", default=-1)
    return None if rank < 0 else rank


def describe_renamed_labels(labels: Iterable[str]) -> list[str]:
    """Return a note if any of `labels` denotes a class of another name.

    >>> describe_renamed_labels(["Benign", "adenoma"])
    ['Labels were read as classes: adenoma as neoplasia.']
    """
    indices = {label: find_class_index(label) for label in labels}
    renames = [
        f"{label} as {CLASSES[i]}" for label, i in indices.items() if i is not None and label.casefold() != CLASSES[i]
    ]
    return [f"Labels were read as classes: {', '.join(renames)}."] if renames else []


def pool_example(
    features: SlideFeatures, window: Window, classes: tuple[int, ...], mask: np.ndarray | float = 1.0
) -> Example | None:
    """Return the mean over `window`, in cells, weighted by epithelium and `mask`. None if no cell has an embedding."""
    maps = features.maps
    weights = (maps.any_epithelium[window.slices] + 0.01 * expit(maps.logits[EPITHELIUM, *window.slices])) * mask
    if (screened := features.pool_embeddings(features.screened, window, weights)) is None:
        return None
    logits = pooling.pool_logits(maps.logits[:, *window.slices], weights)
    peak_logit = float(np.quantile(maps.logits[EPITHELIUM, *window.slices][weights > 0], _PEAK_QUANTILE))
    return Example(logits, peak_logit, screened, features.pool_embeddings(features.verified, window, weights), classes)


def extract_examples(features: SlideFeatures, class_index: int | None, labels: SlideLabels) -> list[Example]:
    """Return the examples of a slide of the class `class_index`, which is None if the slide has no label."""
    is_retained = np.ones(features.maps.is_verified.shape, bool)
    for decision in labels.decisions:
        is_retained[_convert_to_cells(features, decision.window).slices] &= decision.is_positive
    examples = [*_generate_decision_examples(features, labels.decisions)]
    if not is_retained.all():
        examples += _generate_retention_examples(features, is_retained)
    for scribble in labels.scribbles:
        examples += _generate_scribble_examples(features, scribble)
    if class_index is not None:
        examples += _generate_slide_examples(features, class_index, is_retained)
    return examples


def _generate_slide_examples(features: SlideFeatures, class_index: int, is_retained: np.ndarray) -> Iterator[Example]:
    """A slide's label is that of its most severe region, and excludes every more severe class everywhere."""
    maps = features.maps
    if maps.is_verified.size <= MAX_FIELD_CELLS:
        windows = [Window(0, 0, *maps.is_verified.shape)]
    else:
        scores = softmax(maps.compute_local_logits(7) / 4, axis=0)[class_index] * maps.any_epithelium * is_retained
        windows = _find_peak_windows(scores, 1 if class_index else _MAX_REGION_COUNT)
    for window in windows:
        if example := pool_example(features, window, (class_index,), is_retained[window.slices]):
            yield example._replace(weight=1 / len(windows))
    false_foci = [focus for focus in pooling.find_candidates(maps) if focus.grade > class_index][:_MAX_REGION_COUNT]
    for focus in false_foci:
        if example := pool_example(features, focus.window, tuple(range(class_index + 1))):
            yield example._replace(is_epithelium=None, weight=0.5 / len(false_foci))


def _find_peak_windows(scores: np.ndarray, max_count: int) -> list[Window]:
    local_means = cv2.blur(scores.astype(np.float32), (WINDOW_CELLS,) * 2, borderType=cv2.BORDER_CONSTANT)
    windows: list[Window] = []
    while len(windows) < max_count and local_means.max() > 0:
        row, column = divmod(int(local_means.argmax()), scores.shape[1])
        peak = Window(row, column, 0, 0)
        windows.append(peak.expand_by(WINDOW_CELLS // 2).clip_to_shape(scores.shape))
        local_means[peak.expand_by(WINDOW_CELLS).clip_to_shape(scores.shape).slices] = 0
    return windows


def _generate_decision_examples(features: SlideFeatures, decisions: Sequence[TrainingExample]) -> Iterator[Example]:
    for decision in decisions:
        if (class_index := find_class_index(decision.label)) is None:
            continue
        classes = tuple(index for index in range(len(CLASSES)) if (index == class_index) == decision.is_positive)
        if example := pool_example(features, _convert_to_cells(features, decision.window), classes):
            yield example._replace(is_epithelium=decision.is_positive)


def _generate_retention_examples(features: SlideFeatures, is_retained: np.ndarray) -> Iterator[Example]:
    """Yield epithelium outside the rejected foci, so that the correction does not suppress the laboratory's stain."""
    is_retained = is_retained.copy()
    for focus in pooling.find_candidates(features.maps):
        if focus.grade == len(CLASSES) - 1:  # An unreviewed focus may be another false one.
            is_retained[focus.window.slices] = False
    for window in _find_peak_windows(features.maps.epithelium * is_retained, _MAX_REGION_COUNT):
        example = pool_example(features, window, tuple(range(len(CLASSES))), is_retained[window.slices])
        if example and example.logits[EPITHELIUM] > 0:
            yield example._replace(weight=1 / _MAX_REGION_COUNT)


def _generate_scribble_examples(features: SlideFeatures, scribble: Scribble) -> Iterator[Example]:
    """Yield one example for each tile that `scribble` intersects."""
    class_index = find_class_index(scribble.label)
    if class_index is None:
        return
    window = _convert_to_cells(features, scribble.window)
    pixels = np.argwhere(scribble.mask) + scribble.window.origin
    cells = np.minimum((pixels / features.cell_size_px).astype(int) - window.origin, np.subtract(window.shape, 1))
    mask = np.zeros(window.shape, bool)
    mask[*cells.T] = True
    for top, left in product(*(range(0, size, _SCRIBBLE_TILE_CELLS) for size in window.shape)):
        tile = Window(top, left, _SCRIBBLE_TILE_CELLS, _SCRIBBLE_TILE_CELLS).clip_to_shape(window.shape)
        tile_mask = mask[tile.slices]
        slide_tile = tile._replace(top=window.top + top, left=window.left + left)
        # A stroke over stroma must not teach that stroma is epithelium.
        if (area := (features.maps.any_epithelium[slide_tile.slices] * tile_mask).sum()) >= 1 and (
            example := pool_example(features, slide_tile, (class_index,), tile_mask)
        ):
            yield example._replace(weight=min(float(area) / _SCRIBBLE_TILE_CELLS, 1))


def _convert_to_cells(features: SlideFeatures, window: Window) -> Window:
    """Return the cells that `window`, in the slide's pixels, covers by at least a hundredth of their side."""
    top, left = (int(start / features.cell_size_px + 0.01) for start in window.origin)
    bottom, right = (int(span.stop / features.cell_size_px + 0.99) for span in window.slices)
    return Window(top, left, bottom - top, right - left).clip_to_shape(features.maps.is_verified.shape)
