from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from napari_colon.core.methods import METHODS
from napari_colon.core.methods.acquisition import AcquisitionSettings
from napari_colon.core.methods.border import find_content_window
from napari_colon.core.methods.features import VOLUME_TEXTURE, extract_slide_samples
from napari_colon.core.methods.scribble_training import train_from_scribbles
from napari_colon.core.methods.tile_reader import TileReader
from napari_colon.core.optics import true_colour
from napari_colon.core.slide import Slide, Window


def add_border(slide, value, top=8, bottom=8, left=8, right=8):
    return replace(slide, data=np.pad(slide.data, ((0, 0), (top, bottom), (left, right)), constant_values=value))


@given(value=st.sampled_from([0, 128, 255]), widths=st.tuples(*[st.just(0) | st.integers(2, 60)] * 4))
def test_find_content_window_excludes_border_on_any_sides(biopsy, value, widths):
    slide = add_border(biopsy("benign", 0).slide, value, *widths)
    assert find_content_window(slide) == (widths[0], widths[2], 192, 192)


def test_find_content_window_excludes_nested_borders(biopsy):
    slide = add_border(add_border(biopsy("benign", 0).slide, 0, 1, 1, 1, 1), 255)
    assert find_content_window(slide) == (9, 9, 192, 192)


def test_find_content_window_excludes_nan_border(biopsy):
    slide = Slide(biopsy("benign", 0).slide.data / 255)
    assert find_content_window(add_border(slide, np.nan)) == (8, 8, 192, 192)


@pytest.mark.parametrize("value", [0, 255])
def test_find_content_window_tolerates_jpeg_ringing(biopsy, value):
    slide = add_border(Slide(np.moveaxis(true_colour(biopsy("carcinoma", 0).slide), -1, 0)), value, 5, 5, 5, 5)
    Image.fromarray(np.moveaxis(slide.data, 0, -1)).save(file := BytesIO(), "JPEG", quality=85)
    assert find_content_window(Slide(np.moveaxis(np.asarray(Image.open(file)), -1, 0))) == (5, 5, 192, 192)


def test_find_content_window_keeps_saturated_glass(biopsy):
    is_glass = np.hypot(*np.indices((192, 192)) - 96) > 80
    slide = Slide(np.where(is_glass, 255, biopsy("carcinoma", 0).slide.data))
    assert find_content_window(slide) == (0, 0, 192, 192)


def test_find_content_window_keeps_stripe_pattern():
    assert find_content_window(Slide(np.indices((1, 128, 128))[1] // 4 % 2)) == (0, 0, 128, 128)


@pytest.mark.parametrize("value", [0, 255])
@pytest.mark.parametrize("name", METHODS)
def test_classify_is_invariant_to_border(name, value, trained, biopsy):
    slide = biopsy("carcinoma", 0).slide
    expected = trained(name).classify(slide)
    result = trained(name).classify(add_border(slide, value, top=3, left=11))
    assert result.probabilities == expected.probabilities
    assert result.heatmap.origin == (3, 11)
    np.testing.assert_array_equal(result.heatmap, expected.heatmap)


def test_classify_reports_foci_in_uncropped_coordinates(trained, biopsy):
    benign, carcinoma = (biopsy(label, 0).slide for label in ("benign", "carcinoma"))
    slide = replace(benign, data=np.concatenate([benign.data, benign.data, carcinoma.data], axis=2))
    windows = [focus.window for focus in trained("glcm-svm").classify(slide).foci]
    result = trained("glcm-svm").classify(add_border(slide, 0, top=3, left=11))
    assert windows
    assert [focus.window for focus in result.foci] == [
        Window(top + 3, left + 11, *size) for top, left, *size in windows
    ]


def test_explain_takes_uncropped_coordinates(trained, biopsy):
    slide = biopsy("carcinoma", 0).slide
    model = trained("texture")
    assert model.explain_block(add_border(slide, 0), 130, 130) == model.explain_block(slide, 122, 122) != []


def test_gland_mask_stays_aligned_inside_border(biopsy):
    slide, glands, _ = biopsy("benign", 0)

    def extract_values(slide, mask):
        reader = TileReader.from_slide(
            slide, AcquisitionSettings.from_slide(slide), outline=lambda window: mask[window.slices]
        )
        return extract_slide_samples(VOLUME_TEXTURE, reader).values

    np.testing.assert_array_equal(
        extract_values(add_border(slide, 0), np.pad(glands, 8)), extract_values(slide, glands)
    )


def test_scribbles_stay_aligned_inside_border(biopsy):
    slide = biopsy("carcinoma", 0).slide
    scribbles = np.repeat([[1, 2]] * 192, 96, axis=1)
    expected = train_from_scribbles([(slide, scribbles)], "ab").classify(slide)
    model = train_from_scribbles([(add_border(slide, 255), np.pad(scribbles, 8))], "ab")
    assert model.classify(slide).probabilities == expected.probabilities
