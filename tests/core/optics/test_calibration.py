import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from napari_colon.core.optics import (
    compute_tissue_mask,
    get_calibration,
    get_stain_spectra,
    get_valid_bands,
    render_cube,
    transmittance,
    true_colour,
)
from napari_colon.core.slide import Slide

WAVELENGTHS = np.linspace(450, 700, 20)
LAMP = np.linspace(0.3, 0.95, 20)[:, None, None]


@pytest.fixture
def cube(amounts):
    return render_cube(amounts, get_stain_spectra(WAVELENGTHS))


@pytest.mark.parametrize("wavelengths", [WAVELENGTHS, None], ids=["wavelengths", "none"])
@pytest.mark.parametrize(
    ("encode", "kind"),
    [
        (lambda values: values, "transmittance"),
        (lambda values: values * LAMP, "transmittance"),
        (lambda values: values * 100, "counts"),
        (lambda values: np.rint(values * LAMP * 255).astype(np.uint8), "counts"),
        (lambda values: np.rint(values * LAMP * 4095).astype(">u2"), "counts"),
        (lambda values: (values * LAMP * 1e6).astype(np.int32), "counts"),
        (lambda values: -np.log10(values), "absorbance"),
    ],
)
def test_transmittance_is_independent_of_encoding(cube, encode, kind, wavelengths):
    slide = Slide(encode(cube), wavelengths)
    assert get_calibration(slide).encoding == kind
    np.testing.assert_allclose(transmittance(slide), cube, atol=0.015)


def test_calibration_detects_transmittance_in_dense_section(tissue_amounts):
    cube = render_cube(2.5 * tissue_amounts, get_stain_spectra(WAVELENGTHS))
    assert get_calibration(Slide(cube, WAVELENGTHS)).encoding == "transmittance"
    assert get_calibration(Slide(cube)).encoding == "transmittance"
    assert get_calibration(Slide(cube[4:15])).encoding == "transmittance"
    assert get_calibration(Slide(cube[8:9])).encoding == "transmittance"


@pytest.mark.parametrize("extent", [(None, None), (1, None), (None, 1), (1, 1)], ids=str)
def test_transmittance_applies_references_at_any_scale(cube, extent):
    rng = np.random.default_rng(0)
    shape = (len(cube), extent[0] or cube.shape[1], extent[1] or cube.shape[2])
    dark, gain = rng.uniform(90, 110, shape), rng.uniform(2000, 3000, shape) * LAMP
    slide = Slide(cube * gain + dark, WAVELENGTHS, dark=dark, white=gain + dark)
    np.testing.assert_allclose(transmittance(slide), cube, atol=1e-4)
    halved = cube.reshape(20, 96, 2, 104, 2).mean(axis=(2, 4))
    np.testing.assert_allclose(transmittance(slide, (96, 104)), halved, atol=1e-4)


def test_transmittance_corrects_white_reference_exposure(cube):
    slide = Slide(cube * LAMP * 3000, WAVELENGTHS, white=LAMP * 1000)
    np.testing.assert_allclose(transmittance(slide), cube, atol=1e-3)


def test_calibration_excludes_defective_bands(cube, mean_absolute_error):
    corrupted = cube.copy()
    corrupted[3], corrupted[7], corrupted[9] = 0, np.nan, 0.7
    corrupted[12] += np.random.default_rng(0).normal(0, 0.5, cube.shape[1:])
    corrupted[5, ::7, ::5], corrupted[15, 50, 50], corrupted[16, 60, 60] = np.nan, np.inf, -3.4e38
    slide = Slide(corrupted, WAVELENGTHS)
    assert set(range(20)) - set(get_valid_bands(slide)) == {3, 7, 9, 12}
    assert np.flatnonzero(get_calibration(slide).is_dead).tolist() == [3, 7, 9]
    for shape in None, (50, 50):
        assert mean_absolute_error(true_colour(slide, shape), true_colour(Slide(cube, WAVELENGTHS), shape)) < 1.5


def _create_vignette(shape):
    rows, columns = np.mgrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    return 1 - 0.15 * (rows**2 + columns**2) - 0.03 * columns


def test_transmittance_corrects_shading_without_glass(tissue_amounts):
    cube = render_cube(tissue_amounts, get_stain_spectra(WAVELENGTHS))
    actual = transmittance(Slide(cube * _create_vignette(cube.shape[1:]) * LAMP, WAVELENGTHS))
    assert np.abs(actual - cube).mean() < 0.01


def test_transmittance_corrects_shading_of_grey_image(tissue_amounts):
    band = render_cube(np.pad(tissue_amounts, ((0, 0), (60, 60), (60, 60))), get_stain_spectra([550]))
    assert np.abs(transmittance(Slide(band * _create_vignette(band.shape[1:]))) - band).mean() < 0.02


@pytest.mark.parametrize("wavelengths", [WAVELENGTHS, None], ids=["wavelengths", "none"])
def test_calibration_preserves_thickness_gradient(tissue_amounts, wavelengths):
    cube = render_cube(tissue_amounts * np.linspace(0.3, 1.5, 160), get_stain_spectra(WAVELENGTHS))
    assert get_calibration(Slide(cube, wavelengths)).shading is None


@given(
    arrays.arrays(
        st.sampled_from(["u1", "i2", "u4", "f2", "f4", "f8", "?"]),
        arrays.array_shapes(min_dims=3, max_dims=3, max_side=8),
    ),
    st.booleans(),
)
def test_optics_return_finite_values_for_any_pixels(data, has_wavelengths):
    original = data.copy()
    slide = Slide(data, np.linspace(480, 660, len(data)) if has_wavelengths else None)
    values, image = transmittance(slide), true_colour(slide, (5, 3))
    assert values.shape == data.shape
    assert ((values >= 0) & (values <= 2)).all()
    assert (image.shape, image.dtype) == ((5, 3, 3), np.uint8)
    assert compute_tissue_mask(image).shape == (5, 3)
    np.testing.assert_array_equal(data, original)


@pytest.mark.parametrize("strength", [0.4, 1, 2.5])
@pytest.mark.parametrize("wavelengths", [np.linspace(500, 650, 16), np.linspace(400, 800, 40)], ids=["narrow", "wide"])
def test_calibration_detects_encoding_under_noise(tissue_amounts, wavelengths, strength):
    values = np.random.default_rng(0).normal(
        render_cube(strength * tissue_amounts + 0.05, get_stain_spectra(wavelengths, 7)), 0.01
    )
    lamp = np.linspace(0.3, 0.9, len(wavelengths))[:, None, None]
    kinds = [
        get_calibration(Slide(data, wavelengths)).encoding
        for data in (values, values * lamp, -np.log10(values.clip(0.002)))
    ]
    assert kinds == ["transmittance", "transmittance", "absorbance"]
