import numpy as np
import pytest

from napari_colon.core.optics import get_stain_spectra, render_cube
from napari_colon.core.optics.spectra import compute_area_spectrum, read_pixel_spectrum
from napari_colon.core.slide import Slide

WAVELENGTHS = np.linspace(450, 700, 12)


@pytest.fixture
def cube(amounts):
    return render_cube(amounts, get_stain_spectra(WAVELENGTHS))


def test_pixel_spectrum_is_nan_where_undefined(cube):
    counts = cube * 4000
    counts[4] = 0
    slide, expected = Slide(counts, WAVELENGTHS), cube[:, 70, 90].copy()
    expected[4] = np.nan
    np.testing.assert_allclose(read_pixel_spectrum(slide, 70, 90), expected, atol=1e-4)
    assert np.isnan([read_pixel_spectrum(slide, -1, 5), read_pixel_spectrum(slide, 5, slide.shape[1])]).all()


def test_area_spectrum_matches_masked_statistics(cube):
    mask = np.random.default_rng(0).integers(0, 3, (60, 80))
    mean, sd, area = compute_area_spectrum(Slide(cube, WAVELENGTHS), mask, origin=(30, 50))
    pixels = cube[:, 30:90, 50:130][:, mask != 0]
    np.testing.assert_allclose([mean, sd], [pixels.mean(axis=1), pixels.std(axis=1)], atol=1e-4)
    assert area == np.count_nonzero(mask)
    absorbance_spectrum = compute_area_spectrum(Slide(cube, WAVELENGTHS), mask, origin=(30, 50), absorbance=True)
    np.testing.assert_allclose(absorbance_spectrum.mean, -np.log10(pixels).mean(axis=1), atol=1e-3)
    assert compute_area_spectrum(Slide(cube), 0 * mask) is None


def test_area_spectrum_clips_cells_to_slide(cube):
    mean, _, area = compute_area_spectrum(Slide(cube, WAVELENGTHS), np.array([[0, 0], [0, 1]]), cell_px=128)
    np.testing.assert_allclose(mean, cube[:, 128:, 128:].mean(axis=(1, 2)), atol=1e-4)
    assert area == cube[0, 128:, 128:].size
