from dataclasses import replace

import numpy as np
import pytest

from napari_colon.core.optics import (
    compute_tissue_mask,
    crop_with_calibration,
    stain_amounts,
    transmittance,
    true_colour,
)
from napari_colon.core.optics.tissue import detect_tissue_labels
from napari_colon.core.slide import Slide, TissueLabel, Window
from napari_colon.core.synthetic import Geometry, generate

INK_COLOURS = {"blue": (30, 60, 170), "green": (20, 130, 70), "black": (25, 25, 30), "red": (215, 30, 35)}


@pytest.fixture(scope="module")
def cube():
    return generate("benign", 0, Geometry((192, 192), np.linspace(450, 700, 8), 1.5)).slide


@pytest.fixture(scope="module", params=["cube", "RGB"])
def slide(request, cube):
    return cube if request.param == "cube" else Slide(np.moveaxis(true_colour(cube), -1, 0))


@pytest.fixture
def corrected_slide(slide):
    """The right half is excluded."""
    return replace(slide, tissue_correction=np.array([[TissueLabel.AUTOMATIC, TissueLabel.EXCLUDED]], np.uint8))


@pytest.mark.parametrize("colour", INK_COLOURS.values(), ids=INK_COLOURS)
def test_detect_tissue_labels_excludes_glass_and_ink(cube, colour):
    image = np.pad(true_colour(cube), [(0, 0), (0, 96), (0, 0)], constant_values=252)
    image[80:110] = colour
    is_included = detect_tissue_labels(Slide(np.moveaxis(image, -1, 0))) != TissueLabel.EXCLUDED
    assert is_included[:60, :190].all() and is_included[130:, :190].all()
    assert not is_included[80:110].any() and not is_included[:, 210:].any()


def test_compute_tissue_mask_keeps_dark_tissue_of_a_greyscale_image(cube):
    image = true_colour(cube)[..., [1, 1, 1]]
    image[80:110] //= 8
    image[80:110] += 30
    assert compute_tissue_mask(image)[80:110].mean() > 0.9


def test_excluded_pixels_read_as_glass(slide, corrected_slide):
    assert (transmittance(corrected_slide)[..., 96:] == 1).all()
    assert not stain_amounts(corrected_slide)[..., 96:].any()
    assert not compute_tissue_mask(true_colour(corrected_slide))[:, 108:].any()
    assert np.array_equal(true_colour(corrected_slide)[:, :96], true_colour(slide)[:, :96])


@pytest.mark.parametrize("crop_slide", [Slide.crop, crop_with_calibration])
def test_crop_keeps_the_correction_aligned(corrected_slide, crop_slide):
    is_glass = (transmittance(crop_slide(corrected_slide, Window(10, 66, 50, 96))) == 1).all(axis=(0, 1))
    assert np.flatnonzero(is_glass).tolist() == list(range(30, 96))


def test_metadata_digest_depends_on_the_correction(slide, corrected_slide):
    mirrored = replace(slide, tissue_correction=corrected_slide.tissue_correction[:, ::-1])
    assert len({variant.metadata_digest for variant in (slide, corrected_slide, mirrored)}) == 3
