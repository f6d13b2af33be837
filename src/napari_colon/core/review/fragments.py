"""The separate pieces of tissue on a slide, in reading order."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from napari_colon.core.optics import true_colour
from napari_colon.core.optics.tissue import compute_tissue_mask
from napari_colon.core.slide import Slide, Window

_OVERVIEW_SIDE = 1024
_MAX_GAP_PX = 6
"""Tissue that is separated by at most this many overview pixels is one fragment."""
_MIN_AREA_PX = 16
"""A smaller component of the overview is treated as noise."""
_MIN_AREA_UM2 = 5_000
"""A component below this area is treated as dust, unless it is the largest."""


def find_tissue_fragments(slide: Slide) -> list[Window]:
    """Return the bounding window of each tissue fragment, in reading order. It reads an overview of the slide."""
    scale = min(_OVERVIEW_SIDE / max(slide.shape), 1)
    row_count, column_count = (max(round(side * scale), 1) for side in slide.shape)
    tissue_mask = compute_tissue_mask(true_colour(slide, (row_count, column_count)))
    labels, _ = ndimage.label(ndimage.maximum_filter(tissue_mask, _MAX_GAP_PX + 1))
    labels *= tissue_mask
    areas = np.bincount(labels.ravel())[1:]
    pixel_shape = np.divide(slide.shape, labels.shape)
    pixel_area_um2 = pixel_shape.prod() * (slide.pixel_size_um or np.inf) ** 2
    min_area = max(_MIN_AREA_PX, min(_MIN_AREA_UM2 / pixel_area_um2, areas.max(initial=0)))
    windows = []
    for area, (rows, columns) in zip(areas, ndimage.find_objects(labels), strict=True):
        if area >= min_area:
            top, left = np.floor(pixel_shape * (rows.start, columns.start)).astype(int).tolist()
            bottom, right = np.ceil(pixel_shape * (rows.stop, columns.stop)).astype(int).tolist()
            windows.append(Window(top, left, bottom - top, right - left).clip_to_shape(slide.shape))
    return sort_in_reading_order(windows)


def sort_in_reading_order(windows: Iterable[Window]) -> list[Window]:
    """Sort `windows` into lines from top to bottom, each from left to right.

    A window continues a line if its top is above the vertical centre of the line's first window.
    """
    lines: list[list[Window]] = []
    for window in sorted(windows):
        if lines and window.top < lines[-1][0].top + lines[-1][0].height / 2:
            lines[-1].append(window)
        else:
            lines.append([window])
    return [window for line in lines for window in sorted(line, key=lambda window: window.left)]
