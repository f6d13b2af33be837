import numpy as np
import pytest
from scipy import ndimage

from napari_colon import open_slide, segment
from napari_colon.core.contour import METHODS, describe_glands
from napari_colon.core.contour.resampling import Evidence
from napari_colon.core.contour.segmentation import _MIN_GLAND_RADIUS_UM
from napari_colon.core.slide import Slide


@pytest.mark.parametrize("pixel_size_um", [0.5, 1.0])
def test_segment_gives_a_seed_against_the_evidence_a_plausible_area(monkeypatch, pixel_size_um):
    monkeypatch.setitem(METHODS, "stroma", lambda *_: Evidence(np.full((100, 100), -8, np.float32)))
    seeds = np.zeros((200, 200), np.uint8)
    seeds[100, 100], seeds[100, 106] = 1, 2
    labels = segment(Slide(np.zeros((1, 200, 200)), pixel_size_um=pixel_size_um), seeds, "stroma")
    (gland,) = describe_glands(labels, pixel_size_um)
    assert gland.area_um2 == pytest.approx(np.pi * _MIN_GLAND_RADIUS_UM**2, rel=0.25)
    assert (labels[100, 100], labels[100, 106]) == (1, 0)


@pytest.mark.parametrize("method", METHODS)
def test_segment_gives_no_speck_for_a_seed_in_real_stroma(shared_data, method):
    slide = open_slide(shared_data / "ebhi-seg/images/normal/GT2100256-8-400-004.jpg", pixel_size_um=1.0)
    depth = ndimage.distance_transform_edt(np.pad(segment(slide)[20:-20, 20:-20] == 0, 20))
    position = np.unravel_index(depth.argmax(), depth.shape)
    seeds = np.zeros(slide.shape, np.uint8)
    seeds[position] = 1
    labels = segment(slide, seeds, method)
    assert labels[position] > 0
    assert np.count_nonzero(labels == labels[position]) > 300
