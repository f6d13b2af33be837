import numpy as np
import pytest

from napari_colon import overlap, segment
from napari_colon.core.network import tiling
from napari_colon.core.network.gland_maps import get_gland_maps
from napari_colon.core.network.preprocessing import prepare_network_input
from napari_colon.core.progress import ignore_progress
from training.composition import build_mosaic
from training.validation.models import build_slide
from training.validation.outlines import find_worst_error


@pytest.mark.parametrize("label", ["benign", "neoplasia", "carcinoma"])
def test_segment_outlines_real_fields(fields, label):
    assert np.mean([overlap(segment(build_slide(field.image)), field.mask).dsc for field in fields[label][:6]]) > 0.9


def test_gland_maps_do_not_depend_on_tiling(fields, monkeypatch):
    image = build_mosaic([field.image for field in fields["neoplasia"][:9]], 3)[:650, :601]

    def compute_logits():
        slide = build_slide(image, 1.5)
        return get_gland_maps(slide, prepare_network_input(slide), ignore_progress)[:2]

    expected = compute_logits()
    monkeypatch.setattr(tiling, "MAX_TILE_SIDE", 200)
    np.testing.assert_allclose(compute_logits(), expected, atol=0.1)


def test_click_corrects_only_nearby_region(fields):
    corrected_counts = []
    for field in fields["carcinoma"][:8]:
        slide = build_slide(field.image)
        seeds = np.zeros(field.mask.shape, np.uint8)
        before = segment(slide) > 0
        position = find_worst_error(before, field.mask)
        seeds[position] = 1 if field.mask[position] else 2
        after = segment(slide, seeds) > 0
        assert np.hypot(*(np.argwhere(after != before) - position).T).max() < 110
        corrected_counts.append(np.sum(before != field.mask) - np.sum(after != field.mask))
    assert np.median(corrected_counts) > 100
