"""Detection of tissue and of pen marks."""

import cv2
import numpy as np

from napari_colon.core.optics.colour import OVERVIEW_PIXELS, true_colour
from napari_colon.core.optics.region_reader import limit_shape
from napari_colon.core.optics.stains import compute_brightest_spectrum
from napari_colon.core.slide import Slide, TissueLabel

_MAX_HOLE_FRACTION = 0.02
"""A hole in the tissue below this fraction of the overview is treated as a lumen, which belongs to the tissue."""


def compute_tissue_mask(rgb_image: np.ndarray) -> np.ndarray:
    """Return the bool (row, column) tissue mask of a uint8 (row, column, 3) image, without pen marks."""
    tissue, is_ink = find_tissue_and_ink(rgb_image)
    return tissue & ~is_ink


def detect_tissue_labels(slide: Slide) -> np.ndarray:
    """Return the `Slide.tissue_correction` that a reader starts from: it excludes glass and pen marks.

    The tissue includes its lumina and a margin, so that excluding the rest does not alter its pixels.
    """
    tissue, is_ink = find_tissue_and_ink(true_colour(slide, limit_shape(slide.shape, OVERVIEW_PIXELS)))
    tissue = cv2.dilate((tissue & ~is_ink).view(np.uint8), np.ones((9, 9)))
    _, holes, statistics, _ = cv2.connectedComponentsWithStats(1 - tissue, connectivity=4)
    is_lumen = (statistics[:, cv2.CC_STAT_AREA] < _MAX_HOLE_FRACTION * tissue.size)[holes]
    is_included = ((tissue > 0) | is_lumen) & ~is_ink
    return np.where(is_included, TissueLabel.AUTOMATIC, TissueLabel.EXCLUDED).astype(np.uint8)


def find_tissue_and_ink(rgb_image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the tissue, which may include pen marks, and the pen marks of a uint8 (row, column, 3) image.

    Glass may be tinted, unevenly lit or absent, so intensity alone is insufficient. Tissue is textured and either
    purple or darker than glass, or both darker and more purple than glass. Black padding is excluded.
    """
    smoothed = cv2.GaussianBlur(rgb_image.astype(np.float32), (0, 0), 1.0)
    step = 1 + max(rgb_image.shape[:2]) // 256
    glass = np.log(compute_brightest_spectrum(smoothed[::step, ::step].reshape(-1, 3).T) + 8)
    red, green, blue = cv2.split(cv2.log(smoothed + 8))

    is_dark = glass[1] - green > 0.15
    is_purple = np.minimum(red, blue) - green > 0.06
    is_stained = (red + blue) / 2 - green - ((glass[0] + glass[2]) / 2 - glass[1]) > 0.08
    is_textured = cv2.blur(np.abs(green - cv2.blur(green, (7, 7))), (9, 9)) > 0.012
    padding = cv2.dilate(cv2.erode(cv2.inRange(rgb_image, (0, 0, 0), (4, 4, 4)), np.ones((9, 9))), np.ones((21, 21)))
    tissue = ((is_textured & (is_dark | is_purple)) | (is_dark & is_stained)) & (padding == 0)
    tissue = cv2.morphologyEx(tissue.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5))).astype(bool)
    if np.array_equal(red, green):  # In a greyscale image, ink cannot be distinguished from dark tissue.
        return tissue, np.zeros_like(tissue)
    levels = np.arange(1, 257).reshape(256, 1, 1)
    density = cv2.LUT(rgb_image, np.maximum(np.log(np.maximum(np.exp(glass) - 7, 1) / levels), 0).astype(np.float32))
    return tissue, find_ink_strokes(density) & (padding == 0)


def find_ink_strokes(density: np.ndarray) -> np.ndarray:
    """Return the blue, green, black or red ink in an overview: broad, smooth and coloured unlike H&E.

    `density` is the float32 (row, column, 3) optical density, as a natural logarithm.
    """
    red, green, blue = cv2.split(cv2.blur(density, (5, 5)))
    roughness = cv2.blur(np.abs(density[..., 1] - green), (9, 9))
    is_blue_or_green = (red > 0.5) & (red > 1.25 * green)
    is_black = (green > 1.2) & (blue > 0.85 * green) & (red > 0.85 * green)
    is_red = (green > 1.2) & (blue > 0.75 * green) & (red < 0.2 * green)
    is_ink = (is_blue_or_green | is_black | is_red) & (roughness < 0.12 * np.maximum(red, green))
    strokes = cv2.morphologyEx(is_ink.view(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7)))
    return cv2.dilate(strokes, np.ones((13, 13))) > 0
