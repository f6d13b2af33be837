"""Intensity calibration: the white level, defective bands and shading of a slide, and conversion to transmittance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from napari_colon.core.optics.absorbance import is_absorbance
from napari_colon.core.optics.region_reader import Patch, Shape, read_window, sample_slide
from napari_colon.core.optics.shading import compute_illumination, estimate_shading
from napari_colon.core.optics.stains import (
    ABSORBING_NM,
    StainModel,
    can_separate_stains,
    compute_brightest_spectrum,
    compute_optical_density,
    fit_stains,
    unmix_stains,
)
from napari_colon.core.slide import Slide, Window

Encoding = Literal["counts", "transmittance", "absorbance"]

MIN_STAIN_FIT = 0.9
"""The lowest `stain_fit` at which a cube is treated as H&E."""

_MAX_TRANSMITTANCE = 2.0


@dataclass(frozen=True, eq=False)
class IntensityCalibration:
    """The illumination and encoding of a slide. It is estimated once, from a sample, so that all windows agree."""

    encoding: Encoding
    white: np.ndarray
    """The value of glass in each band, after reference correction and conversion from absorbance."""
    full_scale: float
    """The value that is displayed as white, such as 1, 255 or 4095."""
    is_dead: np.ndarray
    """For each band, whether it has no signal."""
    is_valid: np.ndarray
    """For each band, whether it is neither dead nor noisy."""
    shading: np.ndarray | None
    stain_bands: np.ndarray
    """The indices of the good bands in which the stains absorb."""
    stains: StainModel | None
    """None if the wavelengths are unknown or cannot separate the stains."""
    sample: Patch

    def compute_transmittance(self, patch: Patch, bands: np.ndarray) -> np.ndarray:
        """Convert `patch`, which contains `bands`, to transmittance. `patch.values` may be overwritten."""
        values = _linearise_values(patch.values, self.encoding)
        values /= self.white[bands, None, None]
        if self.shading is not None:
            values /= compute_illumination(self.shading, patch)
        values[self.is_dead[bands]] = np.nan
        return np.clip(fill_missing_values(values, 1.0), 0, _MAX_TRANSMITTANCE, out=values)


def get_calibration(slide: Slide) -> IntensityCalibration:
    """Return the calibration of `slide`, which is cached."""
    slide, _ = get_parent_window(slide)
    return slide.cache.get_or_compute("calibration", lambda: _estimate_calibration(slide))


def crop_with_calibration(slide: Slide, window: Window) -> Slide:
    """Return `slide.crop(window)` with the calibration and stain model of `slide`."""
    return replace(slide.crop(window), parent=get_parent_window(slide, window))


def get_parent_window(slide: Slide, window: Window | None = None) -> tuple[Slide, Window]:
    """Return the parent of a calibrated crop (otherwise `slide` itself), and `window` in the parent's coordinates."""
    parent, crop_window = slide.parent or (slide, Window(0, 0, *slide.shape))
    top, left, height, width = (window or Window(0, 0, *slide.shape)).clip_to_shape(slide.shape)
    return parent, Window(crop_window.top + top, crop_window.left + left, height, width)


def get_valid_bands(slide: Slide) -> np.ndarray:
    """Return the indices of the bands that are neither dead nor noisy, or all indices if there are none."""
    good = get_calibration(slide).is_valid
    return np.flatnonzero(good) if good.any() else np.arange(slide.bands)


def transmittance(
    slide: Slide,
    shape: Shape | None = None,
    bands: Sequence[int] | np.ndarray | None = None,
    window: Window | None = None,
) -> np.ndarray:
    """Convert a slide's raw values to the fraction of light that is transmitted.

    Parameters
    ----------
    slide : Slide
        A slide that stores camera counts, transmittance or absorbance. The encoding is detected.
    shape : (int, int), optional
        Rows and columns of the result. By default, those of `window`.
    bands : sequence of int, optional
        Indices of the bands to read. By default, all.
    window : Window, optional
        The region to read, in full-resolution pixels. By default, the whole slide.

    Returns
    -------
    ndarray of float32, shape (bands, rows, columns)
        Finite values from 0 to 2, near 1 on glass. A missing value or dead band is filled from the preceding one of
        `bands` that has a value, otherwise from the following one, otherwise with 1.
    """
    band_indices = np.arange(slide.bands)[slice(None) if bands is None else np.atleast_1d(bands)]
    slide, window = get_parent_window(slide, window)
    values = get_calibration(slide)
    planes = read_window(
        slide, lambda patch: values.compute_transmittance(patch, band_indices), band_indices, shape, window
    )
    return slide.fill_excluded_pixels(planes, window, 1.0)


def fill_missing_values(values: np.ndarray, default: float) -> np.ndarray:
    """Replace each NaN of `values` in place from an earlier band, else from a later band, else with `default`."""
    if np.isnan(values.min()):
        for bands in values, values[::-1]:
            for previous_band, band in pairwise(bands):
                np.copyto(band, previous_band, where=np.isnan(band))
        values[np.isnan(values)] = default
    return values


def _linearise_values(values: np.ndarray, kind: Encoding) -> np.ndarray:
    return np.exp(np.clip(values, -3, 9) * np.float32(-np.log(10))) if kind == "absorbance" else values


def _estimate_calibration(slide: Slide) -> IntensityCalibration:
    sample_patch = sample_slide(slide)
    values = sample_patch.values.copy()
    is_valid = (np.nan_to_num(values) != 0).any(axis=0)  # padding is zero or NaN in every band
    is_valid |= not is_valid.any()
    dead = _find_dead_bands(values[:, is_valid])
    values[dead] = np.nan
    values = fill_missing_values(values, np.nan)
    pixels = np.nan_to_num(values[:, is_valid])

    high_value = float(np.quantile(np.quantile(pixels, 0.999, axis=1), 0.8, method="higher"))  # ignores outlier bands
    kind: Encoding = "transmittance" if high_value < 1.5 else "counts"
    if slide.data.dtype.kind == "f" and slide.white is None and _stores_absorbance(slide, pixels, dead):
        kind = "absorbance"
        is_valid = ~np.isnan(values[0])  # zero absorbance is glass, not padding
        values = _linearise_values(values, kind)
        pixels = values[:, is_valid]
    dead |= np.median(pixels, axis=1) < 0
    good = ~dead & ~_find_noisy_bands(pixels, dead)

    bands, stains = _fit_stain_model(slide, compute_optical_density(_normalise_bands(pixels)), good)
    spectra = stains.spectra if stains and stains.fit >= MIN_STAIN_FIT else None
    shading = None
    if slide.white is None and not slide.levels and good.any() and is_valid.mean() > 0.9:  # scanners correct shading
        planes = np.nan_to_num(values[good if spectra is None else bands])
        normalised = _normalise_bands(planes.reshape(len(planes), -1)).reshape(planes.shape)
        shading = estimate_shading(sample_patch._replace(values=compute_optical_density(normalised)), spectra)
        if shading is not None:
            pixels = pixels / compute_illumination(shading, sample_patch)[is_valid]

    white = _estimate_white_spectrum(pixels, good)
    if slide.white is not None and 0.5 < np.median(white) < 1.1:  # otherwise the reference's exposure differs
        white[:] = 1
    elif spectra is not None and slide.wavelengths_nm is not None:
        white[bands] *= 10 ** _estimate_residual_density(white[bands], pixels[bands], spectra)
    full_scale = 255.0 if slide.data.dtype == np.uint8 else _infer_full_scale(high_value)
    return IntensityCalibration(
        encoding=kind,
        white=white,
        full_scale=full_scale,
        is_dead=dead,
        is_valid=good,
        shading=shading,
        stain_bands=bands,
        stains=stains,
        sample=sample_patch,
    )


def _infer_full_scale(high_value: float) -> float:
    if high_value < 1.5:
        return 1.0
    return next((2.0**bits - 1 for bits in (8, 10, 12, 14, 16) if high_value <= 1.1 * 2**bits), high_value)


def _normalise_bands(pixels: np.ndarray) -> np.ndarray:
    """Divide each band of `pixels` (band, pixel) by its 99th percentile."""
    return pixels / np.maximum(
        np.quantile(pixels[:, :: 1 + pixels.shape[1] // 4096], 0.99, axis=1, keepdims=True), 1e-20
    )


def _find_dead_bands(pixels: np.ndarray) -> np.ndarray:
    """Return a mask of the bands that are mostly NaN, all zero, or constant while most others vary."""
    is_missing = np.isnan(pixels).mean(axis=1) > 0.5
    high, low = np.fmax.reduce(pixels, axis=1), np.fmin.reduce(pixels, axis=1)
    is_constant = high == low
    return is_missing | (is_constant & ((high <= 0) | (is_constant.mean() < 0.5)))


def _find_noisy_bands(pixels: np.ndarray, dead: np.ndarray) -> np.ndarray:
    """Return a mask of the bands whose residual, regressed on the most similar band, is an outlier."""
    noisy = np.zeros(len(pixels), bool)
    live_bands = np.flatnonzero(~dead)
    if len(live_bands) >= 6:
        covariance = np.cov(_normalise_bands(pixels[live_bands]), bias=True)
        variance = np.diag(covariance)
        residual_variance = variance[:, None] - covariance**2 / np.maximum(variance, 1e-12)
        np.fill_diagonal(residual_variance, np.inf)
        noise = np.sqrt(np.maximum(residual_variance.min(axis=1), 0))
        noisy[live_bands] = noise > max(0.06, 4 * float(np.median(noise)))
    return noisy


def _fit_stain_model(slide: Slide, densities: np.ndarray, good: np.ndarray) -> tuple[np.ndarray, StainModel | None]:
    wavelengths = slide.wavelengths_nm
    if wavelengths is None:
        return np.array([], int), None
    bands = np.flatnonzero(good & (wavelengths >= ABSORBING_NM[0]) & (wavelengths <= ABSORBING_NM[1]))
    if not can_separate_stains(wavelengths[bands]):
        return bands, None
    band_densities = densities[bands]
    mean_density = band_densities.mean(axis=0)  # dark pixels are mostly noise and stray light
    tissue_density = mean_density[mean_density > 0.1]
    max_density = max(np.quantile(tissue_density, 0.3), 0.45) if tissue_density.size else np.inf
    return bands, fit_stains(band_densities[:, mean_density <= max_density], wavelengths[bands])


def _stores_absorbance(slide: Slide, pixels: np.ndarray, dead: np.ndarray) -> bool:
    good = ~dead & ~_find_noisy_bands(pixels, dead)
    return good.any() and is_absorbance(
        pixels[good], None if slide.wavelengths_nm is None else slide.wavelengths_nm[good]
    )


def _estimate_white_spectrum(pixels: np.ndarray, good: np.ndarray) -> np.ndarray:
    """Return the median spectrum of the pixels that are brightest in the `good` bands."""
    white = compute_brightest_spectrum(pixels, good if good.any() else ~good)
    return np.where(white > 1e-8, white, 1).astype(np.float32)


def _estimate_residual_density(white: np.ndarray, pixels: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """Return the stain density in `white` for a field without glass, or zeros if the lamp spectrum is not flat."""
    has_glass = np.mean(np.abs(compute_optical_density(pixels / white[:, None]).mean(axis=0)) < 0.01) > 0.05
    if has_glass or len(white) < 6:
        return np.zeros(len(white))
    white_density = -np.log10(white)
    centred_density = white_density - white_density.mean()
    centred_spectra = spectra - spectra.mean(axis=1, keepdims=True)
    amounts = unmix_stains(centred_density, centred_spectra)
    if np.linalg.norm(centred_density - amounts @ centred_spectra) < 0.15 * np.linalg.norm(centred_density):
        return amounts @ spectra
    return np.zeros(len(white))
