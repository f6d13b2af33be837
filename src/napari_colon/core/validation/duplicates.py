"""Detection of slides that show the same image, regardless of format, bit depth, size, orientation and border."""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_colon.core.methods.border import find_content_window
from napari_colon.core.optics.region_reader import read_window
from napari_colon.core.slide import Slide

_THUMBNAIL_SIDE = 32
_MIN_CORRELATION = 0.9
"""On EBHI-Seg, a JPEG copy at quality 50 correlates above 0.97, and distinct fields below 0.2."""
_BATCH_SIZE = 512


def compute_descriptor(slide: Slide) -> np.ndarray:
    """Return a high-pass filtered (32, 32) thumbnail of unit norm, or zeros for a slide without structure."""
    bands = np.unique(np.arange(1, 6, 2) * slide.bands // 6)
    planes = read_window(slide, lambda patch: patch.values, bands, (_THUMBNAIL_SIDE,) * 2, find_content_window(slide))
    thumbnail = np.nan_to_num(planes).mean(axis=0, dtype=float)
    detail = thumbnail - cv2.GaussianBlur(thumbnail, (0, 0), 1.0)
    norm = np.linalg.norm(detail)
    return (detail / norm if norm > 1e-4 * np.linalg.norm(thumbnail) else np.zeros_like(detail)).astype(np.float32)


def find_duplicate_pairs(descriptors: Sequence[np.ndarray]) -> list[tuple[int, int]]:
    """Return the sorted index pairs (i, j), i < j, of `descriptors` that match in one of the eight orientations."""
    stack = np.array(descriptors)
    vectors = stack.reshape(len(stack), -1)
    pairs: set[tuple[int, int]] = set()
    for start in range(0, len(stack), _BATCH_SIZE):
        batch = stack[start : start + _BATCH_SIZE]
        for oriented in (np.rot90(images, turns, (1, 2)) for images in (batch, batch.mT) for turns in range(4)):
            matches = np.argwhere(oriented.reshape(len(batch), -1) @ vectors[start:].T > _MIN_CORRELATION) + start
            pairs.update((first, second) for first, second in matches.tolist() if first < second)
    return sorted(pairs)
