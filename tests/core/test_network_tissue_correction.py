from dataclasses import replace

import numpy as np
import pytest

from napari_colon import classify
from napari_colon.core.classification import NOT_ASSESSED
from napari_colon.core.network.preprocessing import prepare_network_input
from napari_colon.core.optics import true_colour
from napari_colon.core.slide import Slide, TissueLabel, Window
from napari_colon.core.synthetic import Geometry, generate

AUTOMATIC, INCLUDED, EXCLUDED = TissueLabel


@pytest.fixture(scope="module")
def slide():
    """Benign tissue, carcinoma and glass, side by side, each 256 pixels wide."""
    geometry = Geometry((256, 256), np.linspace(450, 700, 8), 1.5)
    fields = [true_colour(generate(label, 0, geometry).slide) for label in ("benign", "carcinoma")]
    return Slide(np.moveaxis(np.hstack([*fields, np.full_like(fields[0], 249)]), -1, 0), pixel_size_um=1.5)


def correct_tissue(slide, *labels):
    return replace(slide, tissue_correction=np.array([labels], np.uint8))


def test_bundled_model_ignores_excluded_tissue(slide):
    assert classify(slide).heatmap.at(128, 384) is not None
    heatmap = classify(correct_tissue(slide, AUTOMATIC, EXCLUDED, EXCLUDED)).heatmap
    assert heatmap.at(128, 384) is None
    assert (heatmap.class_indices >= 0).any()


def test_bundled_model_abstains_if_all_tissue_is_excluded(slide):
    assert classify(correct_tissue(slide, EXCLUDED)).label == NOT_ASSESSED


def test_network_input_contains_added_tissue(slide):
    glass = Window(0, 640, 256, 128)
    assert not prepare_network_input(slide).has_tissue(glass)
    assert prepare_network_input(correct_tissue(slide, AUTOMATIC, AUTOMATIC, INCLUDED)).has_tissue(glass)
