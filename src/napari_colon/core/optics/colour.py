"""RGB rendering and stain unmixing of a slide."""

from dataclasses import replace

import numpy as np

from napari_colon.core.errors import InputError
from napari_colon.core.optics.calibration import (
    MIN_STAIN_FIT,
    fill_missing_values,
    get_calibration,
    get_parent_window,
    get_valid_bands,
)
from napari_colon.core.optics.region_reader import MAX_VOXELS_PER_READ, Patch, Shape, is_large_read, read_window
from napari_colon.core.optics.rgb8_reader import read_rgb8
from napari_colon.core.optics.stains import (
    ABSORBING_NM,
    RGB_DENSITY,
    can_separate_stains,
    compute_optical_density,
    convert_to_rgb8,
    render_rgb,
    unmix_stains,
)
from napari_colon.core.slide import Slide, Window

OVERVIEW_PIXELS = 1024**2

_PRIMARIES_NM = np.array([610.0, 545.0, 460.0])
_PREVIEW_RANGE_NM = (490.0, 625.0)
"""The range that includes the absorption peaks of both stains."""
_TYPICAL_DENSITY_RANGE = (0.6, 2.0)
"""The range of the 99th percentile of green optical density in typically stained H&E tissue."""


def stain_fit(slide: Slide) -> float | None:
    """Measure how well haematoxylin and eosin explain the spectra of a cube.

    Parameters
    ----------
    slide : Slide
        The cube.

    Returns
    -------
    float or None
        The explained fraction of the colour variance, from 0 to 1. None if the wavelengths are unknown or cannot
        separate the two stains.
    """
    stains = get_calibration(_subsample_bands(get_parent_window(slide)[0])).stains
    return stains.fit if stains else None


def can_unmix(slide: Slide) -> bool:
    """Return whether `slide` is an RGB image, or a cube whose `stain_fit` is at least `MIN_STAIN_FIT`."""
    return slide.is_rgb or (stain_fit(slide) or 0) >= MIN_STAIN_FIT


def stain_amounts(slide: Slide, shape: Shape | None = None, window: Window | None = None) -> np.ndarray:
    """Unmix a slide into haematoxylin and eosin.

    Parameters
    ----------
    slide : Slide
        An RGB image, or an H&E cube with wavelengths.
    shape : (int, int), optional
        Rows and columns of the result. By default, those of `window`.
    window : Window, optional
        The region to read, in full-resolution pixels. By default, the whole slide.

    Returns
    -------
    ndarray of float32, shape (2, rows, columns)
        Haematoxylin and eosin, each as the optical density (base 10) at its absorption peak.

    Raises
    ------
    InputError
        If the slide is neither an RGB image nor an H&E cube with wavelengths.
    """
    if not can_unmix(slide):
        raise InputError(f"{slide.name}: stain unmixing requires an RGB image, or an H&E cube with wavelengths.")
    slide, window = get_parent_window(slide, window)
    slide = _subsample_bands(slide)
    amounts = read_window(slide, lambda patch: _unmix_patch(slide, patch), _get_stain_bands(slide), shape, window)
    return slide.fill_excluded_pixels(amounts, window, 0.0)


def true_colour(
    slide: Slide, shape: Shape | None = None, window: Window | None = None, *, is_preview: bool = False
) -> np.ndarray:
    """Render a slide as an RGB image.

    An RGB or greyscale image is scaled to 8 bits. An H&E cube is rendered from its stain amounts, so it needs no blue
    band. Any other cube is rendered from its bands: in colour if they span the visible range, otherwise in grey.

    Parameters
    ----------
    slide : Slide
        The slide.
    shape : (int, int), optional
        Rows and columns of the result. By default, those of `window`.
    window : Window, optional
        The region to read, in full-resolution pixels. By default, the whole slide. All windows of a slide use the
        same calibration, so adjacent windows have no seams.
    is_preview : bool, default False
        Render a very large window for display, from fewer of its rows and bands.

    Returns
    -------
    ndarray of uint8, shape (rows, columns, 3)
        Red, green and blue.
    """
    slide, window = get_parent_window(slide, window)
    if (image := read_rgb8(slide, shape, window)) is not None:
        return image
    is_preview = is_preview and is_large_read(_subsample_bands(slide), shape, window)
    is_whole_image = window.shape == slide.shape == tuple(shape or window.shape) and not is_preview
    if is_whole_image and np.prod(slide.shape) <= OVERVIEW_PIXELS:  # The display and the model both request it.
        return slide.cache.get_or_compute("true colour", lambda: _render_window(slide, shape, window, False)).copy()
    return _render_window(slide, shape, window, is_preview)


def _render_window(slide: Slide, shape: Shape | None, window: Window, is_preview: bool) -> np.ndarray:
    subsampled_slide = _subsample_bands(slide)
    calibration = get_calibration(subsampled_slide)
    glass = np.full(3, 255, np.uint8)
    if (slide.is_rgb or slide.bands == 1) and slide.white is None and calibration.encoding != "absorbance":
        bands = np.arange(slide.bands)
        glass = convert_to_rgb8(calibration.white[:, None, None] / np.float32(calibration.full_scale))

        def render_patch(patch: Patch) -> np.ndarray:
            return convert_to_rgb8(fill_missing_values(patch.values / np.float32(calibration.full_scale), 1.0))

    elif not slide.is_rgb and can_unmix(slide):
        assert calibration.stains
        selection = _select_preview_bands(subsampled_slide) if is_preview else slice(None)
        bands, spectra = calibration.stain_bands[selection], calibration.stains.spectra[:, selection]
        gain = _compute_stain_gain(subsampled_slide)

        def render_patch(patch: Patch) -> np.ndarray:
            densities = compute_optical_density(calibration.compute_transmittance(patch, bands))
            return render_rgb(gain * unmix_stains(densities, spectra))

    else:
        bands, weights = _compute_band_weights(subsampled_slide)

        def render_patch(patch: Patch) -> np.ndarray:
            return convert_to_rgb8(np.tensordot(weights, calibration.compute_transmittance(patch, bands), 1))

    planes = read_window(
        subsampled_slide, lambda patch: np.moveaxis(render_patch(patch), -1, 0), bands, shape, window, is_preview
    )
    return np.ascontiguousarray(np.moveaxis(slide.fill_excluded_pixels(planes, window, glass), 0, -1))


def _subsample_bands(slide: Slide) -> Slide:
    """Return a lazy view of `slide` with at most 32 bands (14 if it is large), which suffices to unmix two stains."""
    max_band_count = 32 if slide.data.size < 4 * MAX_VOXELS_PER_READ else 14
    if slide.bands <= max_band_count:
        return slide

    def create_subsample() -> Slide:
        wavelengths = slide.wavelengths_nm
        candidate_bands = np.arange(slide.bands)
        if wavelengths is not None:
            absorbing_bands = np.flatnonzero((wavelengths >= ABSORBING_NM[0]) & (wavelengths <= ABSORBING_NM[1]))
            candidate_bands = absorbing_bands if len(absorbing_bands) >= 3 else candidate_bands
        band_slice = slice(candidate_bands[0], candidate_bands[-1] + 1, -(-len(candidate_bands) // max_band_count))
        dark, white = (
            reference if reference is None or len(reference) == 1 else reference[band_slice]
            for reference in (slide.dark, slide.white)
        )
        return replace(
            slide,
            data=slide.data[band_slice],
            wavelengths_nm=None if wavelengths is None else wavelengths[band_slice],
            levels=tuple(level[band_slice] for level in slide.levels),
            dark=dark,
            white=white,
            parent=None,
        )

    return slide.cache.get_or_compute("band_subsample", create_subsample)


def _select_preview_bands(slide: Slide) -> slice:
    """Return the slice of the stain bands that a preview unmixes: about four within `_PREVIEW_RANGE_NM`, or all."""
    wavelengths = np.asarray(slide.wavelengths_nm)[get_calibration(slide).stain_bands]
    first, last = sorted(int(np.abs(wavelengths - limit).argmin()) for limit in _PREVIEW_RANGE_NM)
    selection = slice(first, last + 1, max((last - first) // 3, 1))
    return selection if can_separate_stains(wavelengths[selection]) else slice(None)


def _get_stain_bands(slide: Slide) -> np.ndarray:
    return np.arange(3) if slide.is_rgb else get_calibration(slide).stain_bands


def _unmix_patch(slide: Slide, patch: Patch) -> np.ndarray:
    calibration = get_calibration(slide)
    densities = compute_optical_density(calibration.compute_transmittance(patch, _get_stain_bands(slide)))
    return unmix_stains(densities, calibration.stains.spectra if calibration.stains else RGB_DENSITY)


def _get_sample_bands(slide: Slide, bands: np.ndarray) -> Patch:
    patch = get_calibration(slide).sample
    return patch._replace(values=patch.values[bands])


def _compute_stain_gain(slide: Slide) -> np.float32:
    """Return the factor that scales the stain density into `_TYPICAL_DENSITY_RANGE`; 1 for most slides."""
    green_density = np.tensordot(
        RGB_DENSITY[:, 1], _unmix_patch(slide, _get_sample_bands(slide, _get_stain_bands(slide))), 1
    )
    tissue_density = green_density[green_density > 0.1]
    if tissue_density.size < 0.02 * green_density.size:
        return np.float32(1)
    peak_density = np.quantile(tissue_density, 0.99)
    return np.float32(np.clip(np.clip(peak_density, *_TYPICAL_DENSITY_RANGE) / peak_density, 0.5, 2))


def _compute_band_weights(slide: Slide) -> tuple[np.ndarray, np.ndarray]:
    """Return the band indices and the (plane, band) weights that render `slide` in one or three planes."""
    if slide.is_rgb:
        return np.arange(3), np.eye(3, dtype=np.float32)
    bands = get_valid_bands(slide)
    distance_nm = None if slide.wavelengths_nm is None else slide.wavelengths_nm[bands] - _PRIMARIES_NM[:, None]
    if distance_nm is not None and np.abs(distance_nm).min(axis=1).max() < 35:
        weights = np.exp(-0.5 * (distance_nm / 25) ** 2)
    else:  # greyscale, weighted by the variance of each band
        weights = (
            get_calibration(slide).compute_transmittance(_get_sample_bands(slide, bands), bands).var(axis=(1, 2))[None]
            + 1e-9
        )
    return bands, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
