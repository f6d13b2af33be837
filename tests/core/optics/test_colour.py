import dask.array as da
import numpy as np
import pytest
from PIL import Image
from scipy.optimize import nnls

from napari_colon.core.errors import InputError
from napari_colon.core.optics import (
    can_unmix,
    compute_tissue_mask,
    crop_with_calibration,
    get_stain_spectra,
    get_valid_bands,
    region_reader,
    render_cube,
    render_rgb,
    separate_rgb,
    simulate_cube,
    stain_amounts,
    stain_fit,
    transmittance,
    true_colour,
)
from napari_colon.core.optics.stains import unmix_stains
from napari_colon.core.slide import Slide, Window
from napari_colon.io.slides import open_slide

NARROW, WIDE = np.linspace(500, 650, 16), np.linspace(400, 800, 128)


def simulate_slide(amounts, wavelengths, shift=0):
    """Return a slide of 12-bit counts under a lamp with a non-uniform spectrum."""
    lamp = (0.2 + np.exp(-(((wavelengths - 620) / 130) ** 2))) * (1 + 0.3 * np.sin(wavelengths / 25))
    counts = 2500 * lamp[:, None, None] * render_cube(amounts, get_stain_spectra(wavelengths, shift))
    return Slide(np.random.default_rng(0).normal(counts, 6).clip(0).astype(np.uint16), wavelengths)


@pytest.mark.parametrize("planes", [slice(0, 3), slice(1, 2)], ids=["colour", "grey"])
@pytest.mark.parametrize(
    ("scale", "dtype"), [(255, "u1"), (4095, "u2"), (65535, "u2"), (255, "i4"), (255, "f4"), (1, "f8")]
)
def test_true_colour_preserves_image_at_any_bit_depth(amounts, scale, dtype, planes):
    image = (render_rgb(amounts) * 0.8).astype(np.uint8)[..., planes]
    values = np.moveaxis(image, -1, 0) / 255 * scale
    slide = Slide((values if "f" in dtype else np.rint(values)).astype(dtype))
    np.testing.assert_array_equal(true_colour(slide), np.broadcast_to(image, (*slide.shape, 3)))


@pytest.mark.parametrize(
    "wavelengths",
    [NARROW, WIDE, WIDE[::-1], np.random.default_rng(0).permutation(WIDE), np.linspace(400, 1000, 60), NARROW[::5]],
    ids=["500-650", "400-800", "descending", "shuffled", "infrared", "four bands"],
)
def test_true_colour_of_cube_matches_rendered_stains(amounts, wavelengths, mean_absolute_error):
    assert mean_absolute_error(true_colour(simulate_slide(amounts, wavelengths)), render_rgb(amounts)) < 2


@pytest.mark.parametrize("shift", [(10, 10), (-10, -10), (12, -8)])
def test_true_colour_compensates_shifted_spectra(amounts, shift, mean_absolute_error):
    slide = simulate_slide(amounts, NARROW, shift)
    assert stain_fit(slide) > 0.97
    assert mean_absolute_error(true_colour(slide), render_rgb(amounts)) < 2.5


def test_stain_amounts_include_residual_stain_without_glass(tissue_amounts):
    stained = tissue_amounts[:, :60, :60].mean(axis=(1, 2), keepdims=True) / 2 + tissue_amounts * np.linspace(
        0.7, 1, 160
    )
    stained += np.random.default_rng(0).uniform(0, 0.1, stained.shape)
    actual = stain_amounts(Slide(render_cube(stained, get_stain_spectra(NARROW)) * 3000, NARROW))
    assert np.abs(actual - stained).mean() < 0.01


def test_unmixing_equals_non_negative_least_squares():
    densities, spectra = np.random.default_rng(0).normal(0.1, 0.6, (16, 200)), get_stain_spectra(NARROW)
    expected = np.array([nnls(spectra.T, pixel)[0] for pixel in densities.T]).T
    np.testing.assert_allclose(unmix_stains(densities, spectra), expected, atol=1e-5)


def test_stain_amounts_reject_other_dyes(amounts):
    brown = np.exp(-(((WIDE - 440) / 110) ** 2))
    green = np.exp(-(((WIDE - 450) / 30) ** 2)) + np.exp(-(((WIDE - 670) / 25) ** 2))
    cubes = [
        render_cube(amounts, np.array([0.2 * get_stain_spectra(WIDE)[0], brown])),
        render_cube(amounts, np.array([green, 0.3 * brown])),
        render_cube(amounts, np.ones((2, 128))),
        np.random.default_rng(0).uniform(0.2, 1, (128, 64, 64)),
    ]
    for cube in cubes:
        slide = Slide(cube, WIDE)
        assert not can_unmix(slide)
        with pytest.raises(InputError, match="H&E"):
            stain_amounts(slide)
    red, green, blue = true_colour(Slide(cubes[0], WIDE)).mean(axis=(0, 1))
    assert red > green > blue


@pytest.mark.parametrize("metadata", [{}, {"wavelengths_nm": np.linspace(900, 1700, 16)}], ids=["none", "infrared"])
def test_true_colour_is_grey_without_usable_wavelengths(amounts, metadata):
    slide = Slide(simulate_slide(amounts, NARROW).data, **metadata)
    image = true_colour(slide)
    assert stain_fit(slide) is None
    assert (image[..., 0] == image[..., 2]).all()
    assert np.corrcoef(image[..., 0].ravel(), render_rgb(amounts)[..., 1].ravel())[0, 1] > 0.97


def test_true_colour_of_window_matches_full_slide(amounts):
    slide = simulate_slide(amounts * 0.4, WIDE)
    window = Window(50, 60, 40, 30)
    full_image, crop = true_colour(slide), crop_with_calibration(slide, window)
    np.testing.assert_allclose(true_colour(slide, window=window), full_image[window.slices], atol=1)
    np.testing.assert_allclose(
        true_colour(crop_with_calibration(crop, Window(5, 5, 10, 99))), full_image[55:65, 65:90], atol=1
    )
    np.testing.assert_array_equal(transmittance(crop, bands=[70]), transmittance(slide)[70:71, *window.slices])


def test_true_colour_reads_smallest_sufficient_level():
    data, *levels = (np.full((3, side, side), value, np.uint8) for side, value in [(64, 10), (32, 20), (16, 30)])
    slide = Slide(data, levels=tuple(levels))
    assert [true_colour(slide, (side, side))[0, 0, 0] for side in (8, 16, 24, 48, 100)] == [30, 30, 20, 10, 10]


@pytest.mark.parametrize("shape", [None, (96, 104), (24, 26)])
def test_true_colour_is_independent_of_strip_size(amounts, shape, monkeypatch, mean_absolute_error):
    slide = simulate_slide(amounts, NARROW)
    expected = true_colour(slide, shape)
    monkeypatch.setattr(region_reader, "MAX_VOXELS_PER_READ", 50_000)
    actual = true_colour(Slide(da.from_array(slide.data, chunks=(4, 64, 64)), NARROW), shape)
    assert mean_absolute_error(actual, expected) <= (
        12 if shape == (24, 26) else 0.01
    )  # the smallest skips rows and columns


@pytest.mark.parametrize("tint", [(1, 1, 1), (0.6, 0.75, 0.62), (0.55, 0.6, 0.85), (0.9, 0.8, 0.9)])
def test_tissue_mask_excludes_tinted_glass(amounts, tint):
    rows = np.linspace(-1, 1, amounts.shape[1])[:, None, None]
    intensity = np.array(tint) * (1 - 0.2 * rows**2)
    noise = np.random.default_rng(0).normal(0, 2, (*amounts.shape[1:], 3))
    image, blank = (
        np.clip(values * intensity + noise, 0, 255).astype(np.uint8) for values in (render_rgb(amounts), 250)
    )
    assert not compute_tissue_mask(blank).any()
    assert not compute_tissue_mask(image)[:8].any()
    assert compute_tissue_mask(image)[16:-16, 24:-24].mean() > 0.9
    assert compute_tissue_mask(image[30:-30, 30:-30]).mean() > 0.9
    image[:, :70] = 0
    assert not compute_tissue_mask(image)[:, :70].any()


def test_true_colour_renders_real_cube(shared_data):
    data = np.fromfile(shared_data / "he-cube" / "bladder.img", "<f4").reshape(288, 41, 288).swapaxes(0, 1)
    wavelengths = np.arange(380.0, 781, 10)
    slide = Slide(data, wavelengths)
    assert get_valid_bands(slide).tolist() == list(range(1, 40))
    assert stain_fit(slide) > 0.97
    full_image, narrow_image = true_colour(slide), true_colour(Slide(data[12:28], wavelengths[12:28]))
    assert np.abs(full_image.astype(int) - narrow_image).mean() < 4
    red, green, blue = full_image[compute_tissue_mask(full_image)].mean(axis=0)
    assert min(red, blue) > green + 25
    assert np.median(full_image[~compute_tissue_mask(full_image)]) > 245


def test_simulate_cube_round_trips_real_images(shared_data, mean_absolute_error):
    for path in sorted((shared_data / "ebhi-seg" / "images").glob("*/*.jpg"))[::150]:
        field = np.asarray(Image.open(path))
        rendered = true_colour(Slide(simulate_cube(field, NARROW, shift_nm=8), NARROW))
        assert np.corrcoef(field[..., 1].ravel(), rendered[..., 1].ravel())[0, 1] > 0.95
        assert (
            mean_absolute_error(rendered, render_rgb(separate_rgb(field))) < 20
        )  # stain gain is below 1 for dense fields


@pytest.mark.parametrize(("noise", "offset"), [(0.04, 0), (0.01, 0.08)])
def test_can_unmix_tolerates_camera_error(tissue_amounts, noise, offset):
    intensity = render_cube(tissue_amounts, get_stain_spectra(NARROW, 6)) * np.linspace(0.4, 0.9, 16)[:, None, None]
    counts = np.random.default_rng(0).normal(intensity + offset, noise).clip(0, 1) * 255
    assert can_unmix(Slide(counts.astype(np.uint8), NARROW))


def test_can_unmix_rejects_dark_object_on_glass():
    cube = np.random.default_rng(0).normal(1, 0.005, (16, 100, 100))
    cube[:, 30:70, 30:70] *= (
        np.random.default_rng(1).uniform(0.05, 0.2, (40, 40)) * (0.65 + 0.35 * np.cos(NARROW / 12))[:, None, None]
    )
    assert not can_unmix(Slide(cube, NARROW))


def test_can_unmix_rejects_real_non_histology_cube(shared_data):
    assert not can_unmix(open_slide(shared_data / "formats" / "envi" / "corn-kernel-hyperspectral.hdr"))


def test_true_colour_is_unaffected_by_changes_to_earlier_result(amounts):
    slide = simulate_slide(amounts, NARROW)
    expected = true_colour(simulate_slide(amounts, NARROW))
    true_colour(slide)[:] = 0
    np.testing.assert_array_equal(true_colour(slide), expected)
