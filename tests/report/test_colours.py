from itertools import combinations, product

import numpy as np
import pytest
from skimage.color import deltaE_ciede2000, rgb2lab

from napari_colon.core.classification import Heatmap
from napari_colon.report.colours import (
    AGREEMENT_COLOURS,
    ANNOTATION_COLOUR,
    CLASS_COLOURS,
    OUTLINE_COLOUR,
    TRUTH_COLOUR,
    assign_class_colours,
    convert_to_rgba,
    render_agreement,
    render_heatmap,
)

# Machado, Oliveira and Fernandes (2009), severity 1, for linear RGB.
VISION_MATRICES = {
    "normal": np.eye(3),
    "protanopia": [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
    "deuteranopia": [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.01182, 0.04294, 0.968881]],
    "tritanopia": [[1.255528, -0.076749, -0.178779], [-0.078411, 0.930809, 0.147602], [0.004733, 0.691367, 0.3039]],
}
STAIN_COLOURS = ["#f0b4d2", "#e07ab0", "#c8508c", "#9664aa", "#503282", "#f4f4f4"]
"""Pale eosin to dense haematoxylin, and glass."""
PALETTES = [[*CLASS_COLOURS.values()], [*AGREEMENT_COLOURS.values()], [OUTLINE_COLOUR, TRUTH_COLOUR, ANNOTATION_COLOUR]]
HEATMAP = Heatmap(("benign", "carcinoma"), np.array([[[0.8, 0.2], [0.0, 1.0], [np.nan, np.nan]]]), 32)


def test_render_heatmap_colours_classified_blocks_by_top_class():
    image = render_heatmap(HEATMAP)[0]
    assert image[0].tolist() == convert_to_rgba(CLASS_COLOURS["benign"], 0.8).tolist()
    assert image[1].tolist() == convert_to_rgba(CLASS_COLOURS["carcinoma"]).tolist()
    assert image[2, 3] == 0


def test_render_heatmap_uses_class_probability_as_alpha():
    image = render_heatmap(HEATMAP, "carcinoma")[0]
    assert (image[:, :3] == convert_to_rgba(CLASS_COLOURS["carcinoma"])[:3]).all()
    assert image[:, 3].tolist() == [51, 255, 0]


def test_assign_class_colours_gives_distinct_colours():
    colours = assign_class_colours([*"abcdefgh", "carcinoma", "benign"])
    assert len(set(colours.values())) == 10
    assert colours["carcinoma"] == CLASS_COLOURS["carcinoma"]


def test_render_agreement_colours_each_code():
    image = render_agreement(np.array([0, 2, 2, 0]), np.array([False, True, False, True]))
    assert image[0, 3] == 0
    assert image[1:].tolist() == [convert_to_rgba(AGREEMENT_COLOURS[key]).tolist() for key in ("hit", "over", "under")]


@pytest.mark.parametrize("palette", [CLASS_COLOURS, AGREEMENT_COLOURS])
def test_palette_is_distinct_without_red_green_axis(palette):
    lightness_and_yellowness = [rgb2lab(convert_to_rgba(colour)[:3])[[0, 2]] for colour in palette.values()]
    assert min(np.linalg.norm(a - b) for a, b in combinations(lightness_and_yellowness, 2)) > 30


def simulate_lab(colour, vision):
    srgb = convert_to_rgba(colour)[:3] / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    linear = (VISION_MATRICES[vision] @ linear).clip(0, 1)
    return rgb2lab(np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055))


def compute_min_difference(pairs, vision):
    return min(deltaE_ciede2000(simulate_lab(first, vision), simulate_lab(second, vision)) for first, second in pairs)


@pytest.mark.parametrize("vision", VISION_MATRICES)
@pytest.mark.parametrize("palette", PALETTES)
def test_palette_is_distinct_under_simulated_vision(palette, vision):
    assert compute_min_difference(combinations(palette, 2), vision) > 15


@pytest.mark.parametrize("vision", VISION_MATRICES)
@pytest.mark.parametrize("palette", PALETTES)
def test_palette_differs_from_stains_under_simulated_vision(palette, vision):
    assert compute_min_difference(product(palette, STAIN_COLOURS), vision) > (25 if vision == "normal" else 10)


def test_simulation_confuses_red_with_green():
    pair = [("#d04020", "#608000")]
    assert compute_min_difference(pair, "deuteranopia") < 10 < 40 < compute_min_difference(pair, "normal")
