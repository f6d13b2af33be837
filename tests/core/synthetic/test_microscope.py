import numpy as np
import pytest
from scipy.ndimage import binary_erosion

from napari_colon.core.errors import InputError
from napari_colon.core.optics import stain_amounts, stain_fit, transmittance
from napari_colon.core.synthetic import ARCHITECTURES, Geometry, generate

SMALL_GEOMETRY = Geometry((128, 160), np.linspace(500, 650, 16), 1.5)


@pytest.mark.parametrize(
    ("geometry", "shape", "dtype", "span"),
    [("chaddad", (16, 512, 512), np.uint8, [500, 650]), ("masood", (128, 448, 691), np.uint16, [400, 800])],
)
def test_generate_matches_published_geometries(geometry, shape, dtype, span):
    slide, glands, _ = generate(geometry=geometry, noise=0)
    assert (slide.data.shape, slide.data.dtype, glands.shape) == (shape, dtype, shape[1:])
    assert slide.wavelengths_nm[[0, -1]].tolist() == span
    assert min(slide.shape) * slide.pixel_size_um > 300
    assert slide.synthetic


def test_generate_is_determined_by_seed():
    first, repeated, other = (generate("carcinoma", seed, SMALL_GEOMETRY).slide.data for seed in (1, 1, 2))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("label", ARCHITECTURES)
def test_generate_aligns_mask_with_epithelium(label):
    slide, glands, _ = generate(label, 3, SMALL_GEOMETRY)
    haematoxylin, inside = stain_amounts(slide)[0], glands > 0
    rim = inside & ~binary_erosion(inside, iterations=5, border_value=1)
    assert stain_fit(slide) > 0.97
    assert 0.3 < inside.mean() < 0.9
    assert haematoxylin[rim].mean() > 1.4 * haematoxylin[~inside].mean()


@pytest.mark.parametrize(("option", "bands"), [({"planted_band": 5}, {5}), ({"marker_nm": 640}, set(range(10, 16)))])
def test_generate_confines_planted_signal_to_its_bands(option, bands):
    baseline, planted = (
        generate("carcinoma", 0, SMALL_GEOMETRY, architecture="benign", noise=0, **options) for options in ({}, option)
    )
    ratio = transmittance(planted.slide) / transmittance(baseline.slide)
    changed = set(np.flatnonzero(ratio.std(axis=(1, 2)) > 0.03))
    assert changed
    assert changed <= bands
    assert np.array_equal(baseline.glands, planted.glands)


@pytest.mark.parametrize(
    ("option", "pattern"),
    [
        ({"label": "polyp"}, "polyp.*benign"),
        ({"architecture": "polyp"}, "polyp.*benign"),
        ({"geometry": "large"}, "large.*chaddad"),
        ({"geometry": SMALL_GEOMETRY._replace(bits=24)}, "1 to 16"),
        ({"planted_band": 16}, "0 to 15"),
    ],
)
def test_generate_lists_choices_for_invalid_argument(option, pattern):
    with pytest.raises(InputError, match=pattern):
        generate(**option)
