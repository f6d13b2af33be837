"""The bundled model's behaviour. `training.validation` measures its accuracy."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data as photographs

from napari_colon import Slide, classify
from napari_colon.core.network import tiling
from napari_colon.core.network.cell_maps import ScreeningListener, get_cell_maps
from napari_colon.core.network.preprocessing import prepare_network_input
from napari_colon.core.optics import simulate_cube
from napari_colon.core.progress import Cancelled, ignore_progress
from training import data
from training.composition import build_mosaic
from training.validation import cases
from training.validation.models import build_slide


def draw_purple_noise(sigma):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(300, 300)), (0, 0), sigma)
    return np.uint8(255 * np.exp(-np.clip(0.7 + 0.3 * noise / noise.std(), 0, 9)[..., None] * [0.7, 1.3, 0.5]))


@pytest.mark.parametrize("label", ["benign", "neoplasia", "carcinoma"])
def test_classify_labels_real_fields(fields, label):
    results = [classify(build_slide(field.image)) for field in fields[label][:6]]
    assert sum(result.label == label for result in results) >= 5
    result = next(result for result in results if result.label == label)
    assert sum(result.probabilities.values()) == pytest.approx(1)
    assert "colon" in result.reason
    assert ("serrated" in result.reason) == (label == "benign")


@pytest.mark.parametrize("convert", [lambda image: image.astype(np.uint16) * 16, lambda image: image / np.float32(255)])
def test_classify_ignores_bit_depth(fields, convert):
    image = fields["neoplasia"][0].image
    expected = classify(build_slide(image)).probabilities
    assert classify(build_slide(convert(image))).probabilities == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("convert", [lambda t: t, lambda t: np.uint16(3000 * t), lambda t: -np.log10(t)])
def test_classify_reads_transmittance_counts_or_absorbance(fields, convert):
    wavelengths = np.linspace(500, 650, 16)
    cube = convert(simulate_cube(fields["benign"][0].image, wavelengths))
    assert classify(Slide(cube, wavelengths)).label == "benign"
    result = classify(Slide(cube))
    assert (result.label, result.missing) == ("not assessed", "wavelengths")
    assert "--wavelengths" in result.reason


def test_classify_lists_one_carcinoma_field_first(fields):
    images = [field.image for field in fields["benign"][:9]]
    assert classify(build_slide(build_mosaic(images, 3))).label == "benign"
    images[5] = fields["carcinoma"][0].image
    result = classify(build_slide(build_mosaic(images, 3)))
    top, left, height, width = result.foci[0].window
    assert result.label == "carcinoma"
    assert ((top + height // 2) // 224, (left + width // 2) // 224) == (1, 2)


def test_heatmap_covers_only_tissue(fields):
    image = fields["carcinoma"][0].image
    padded = np.full((448, 448, 3), np.percentile(image, 99.5, axis=(0, 1)), np.uint8)
    padded[224:, :224] = image
    heatmap = classify(build_slide(data.scale_image(padded, 2), 0.75)).heatmap
    rows, columns = np.nonzero(~np.isnan(heatmap.probabilities[..., 0]))
    assert len(rows) > 20
    assert (rows.min() * heatmap.block_px, (columns.max() + 1) * heatmap.block_px) == (448, 448)


def test_cell_maps_do_not_depend_on_tiling(fields, monkeypatch):
    image = build_mosaic([field.image for field in fields["neoplasia"][:9]], 3)[:650, :601]

    def compute_first_pass():
        slide = build_slide(image, 1.5)
        partial_maps = []
        get_cell_maps(
            slide, prepare_network_input(slide), ignore_progress, ScreeningListener(partial_maps.append, lambda: None)
        )
        return partial_maps[-1].class_logits, len(partial_maps)

    expected, _ = compute_first_pass()
    monkeypatch.setattr(tiling, "MAX_TILE_SIDE", 300)
    actual, tile_count = compute_first_pass()
    assert tile_count == 4
    assert np.abs(actual - expected).mean() < 0.06
    assert np.mean(actual.argmax(axis=0) == expected.argmax(axis=0)) > 0.99


def test_cancelled_classification_caches_nothing_partial(fields):
    def cancel_task(fraction_complete):
        if fraction_complete > 0:
            raise Cancelled

    slide = build_slide(fields["benign"][0].image)
    with pytest.raises(Cancelled):
        classify(slide, progress=cancel_task)
    assert classify(slide).probabilities == classify(replace(slide)).probabilities


@pytest.mark.parametrize("tissue", ["lymphoid tissue", "stroma and muscle", "lamina propria"])
def test_classify_declines_glandless_tissue(shared_data, tissue):
    images = [case.image for case in cases.build_glandless_cases("fold-2") if case.label == tissue]
    result = classify(build_slide(build_mosaic(images[:4], 2), 1.5 if tissue == "lamina propria" else 0.5))
    assert result.label == "not assessed"
    assert "epithelium" in result.reason


@pytest.mark.parametrize("organ", ["lung", "skin"])
def test_classify_declines_other_organs(shared_data, organ):
    labels = {classify(build_slide(image, 1.0)).label for image in data.load_organ_images(organ)[:4]}
    assert labels == {"not assessed"}


@pytest.mark.parametrize("size_um", [None, 1.5])
@pytest.mark.parametrize(
    "image",
    [
        photographs.astronaut(),
        photographs.immunohistochemistry(),
        np.dstack([photographs.camera()] * 3),
        np.full((300, 300, 3), 240, np.uint8),
        np.zeros((300, 300, 3), np.uint8),
        np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8),
        draw_purple_noise(0.5),
        draw_purple_noise(2),
    ],
    ids=["photograph", "IHC", "grey", "glass", "black", "noise", "purple noise", "purple blots"],
)
def test_classify_declines_other_images(image, size_um):
    result = classify(build_slide(image, size_um))
    assert (result.label, result.probabilities, result.heatmap) == ("not assessed", {}, None)
    assert result.reason


@given(
    st.tuples(st.sampled_from([1, 2, 3, 8]), st.integers(1, 200), st.integers(1, 200)),
    st.sampled_from([None, 0.001, 0.5, 1.5, 400]),
    st.sampled_from([0.0, np.nan, np.inf, -5.0]),
)
def test_classify_accepts_any_readable_slide(shape, size_um, special_value):
    cube = np.resize(np.moveaxis(draw_purple_noise(2), -1, 0), (shape[0], 300, 300))[:, : shape[1], : shape[2]] / 255
    cube[:, ::7, ::5] = special_value
    result = classify(Slide(cube, np.linspace(500, 650, 8) if shape[0] == 8 else None, size_um))
    assert result.label == "not assessed"
    assert result.reason


@pytest.mark.parametrize("width", [224, 272, 340, 448])
def test_second_pass_covers_small_field(fields, width):
    slide = build_slide(build_mosaic([field.image for field in fields["neoplasia"][:2]], 2)[:, :width], 1.5)
    assert get_cell_maps(slide, prepare_network_input(slide), ignore_progress).is_verified.all()
