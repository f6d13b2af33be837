"""Spectra of pixels and of masked areas."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_colon.core.optics.calibration import get_calibration, transmittance
from napari_colon.core.optics.region_reader import sample_slide
from napari_colon.core.optics.stains import compute_optical_density
from napari_colon.core.slide import Slide, Window


class AreaSpectrum(NamedTuple):
    """The mean and standard deviation of transmittance or absorbance in each band. Dead bands are NaN."""

    mean: np.ndarray
    sd: np.ndarray
    area_px: float


def read_pixel_spectrum(slide: Slide, row: int, column: int) -> np.ndarray:
    """Return the transmittance of one pixel in each band; NaN in dead bands and outside the slide."""
    if not (0 <= row < slide.shape[0] and 0 <= column < slide.shape[1]):
        return np.full(slide.bands, np.nan)
    return np.where(
        get_calibration(slide).is_dead, np.nan, transmittance(slide, window=Window(row, column, 1, 1))[:, 0, 0]
    )


def compute_area_spectrum(
    slide: Slide, mask: np.ndarray, origin: tuple[int, int] = (0, 0), cell_px: float = 1.0, absorbance: bool = False
) -> AreaSpectrum | None:
    """Return the spectrum where `mask` is nonzero, sampled at about 200 x 200 pixels, or None if `mask` is empty.

    `origin` is the (row, column) of the mask's top left corner, and `cell_px` the side of a mask cell in slide pixels.
    """
    binary_mask = np.ascontiguousarray(mask != 0)
    left, top, width, height = cv2.boundingRect(binary_mask.view(np.uint8))
    top_left, bottom_right = (
        np.rint(np.multiply(cell, cell_px) + origin).astype(int) for cell in ((top, left), (top + height, left + width))
    )
    window = Window(*top_left.tolist(), *(bottom_right - top_left).tolist()).clip_to_shape(slide.shape)
    if not window.height * window.width:
        return None

    patch = sample_slide(slide, window, side=200)
    calibration = get_calibration(slide)
    rows, columns = (
        np.clip((fractions * size - start) // cell_px, 0, cell_count - 1).astype(int)
        for fractions, size, start, cell_count in zip(
            (patch.rows, patch.columns), slide.shape, origin, mask.shape, strict=True
        )
    )
    pixels = calibration.compute_transmittance(patch, np.arange(slide.bands))[:, binary_mask[np.ix_(rows, columns)]]
    if not pixels.size:
        return None
    pixels = compute_optical_density(pixels) if absorbance else pixels
    row_heights, column_widths = (
        # The last cells may extend past the slide.
        np.diff(np.clip(start + cell_px * np.arange(cell_count + 1), 0, size))
        for size, start, cell_count in zip(slide.shape, origin, mask.shape, strict=True)
    )
    mean, sd = (
        np.where(calibration.is_dead, np.nan, statistic) for statistic in (pixels.mean(axis=1), pixels.std(axis=1))
    )
    return AreaSpectrum(mean, sd, float(np.einsum("i,ij,j", row_heights, binary_mask, column_widths)))
