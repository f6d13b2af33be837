from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from napari_colon.core.adaptation.anchors import load_anchors
from napari_colon.core.adaptation.correction import Correction
from napari_colon.core.adaptation.examples import Scribble, SlideLabels, extract_examples
from napari_colon.core.adaptation.features import CellEmbeddings, SlideFeatures, get_slide_features
from napari_colon.core.adaptation.fitting import fit_correction
from napari_colon.core.adaptation.model import AdaptedModel
from napari_colon.core.network import bundled_model, pooling
from napari_colon.core.network.cell_maps import CLASSES, EPITHELIUM, CellMaps
from napari_colon.core.network.model import classify_cells
from napari_colon.core.review.training_examples import TrainingExample
from napari_colon.core.slide import Slide, Window
from napari_colon.core.synthetic import Geometry, generate

CELL_SIZE_PX = 16
SCREENING_SIZE, EMBEDDING_SIZE = load_anchors().screening_size, load_anchors().embedding_size
DIRECTIONS = np.random.default_rng(0).normal(size=(3, EMBEDDING_SIZE))


def create_features(embedding, logits, rng, side=8, noise=0.2):
    """Return a uniform verified field. `embedding` gets noise for the field and for each cell."""
    field_noise, cell_noise = rng.normal(size=EMBEDDING_SIZE), rng.normal(size=(side**2, EMBEDDING_SIZE))
    values = (embedding + noise * (field_noise + cell_noise)).astype(np.float16)
    maps = CellMaps(np.tile(np.float32(logits)[:, None, None], (1, side, side)), np.ones((side, side), bool))
    indices = np.arange(side**2)
    return SlideFeatures(
        maps, CellEmbeddings(indices, values[:, :SCREENING_SIZE]), CellEmbeddings(indices, values), CELL_SIZE_PX
    )


def create_field(class_index, predicted_index, rng, side=8):
    return create_features(DIRECTIONS[class_index], [*3 * np.eye(3)[predicted_index], 4, -6], rng, side)


def fit_fields(fields, class_indices):
    examples = [extract_examples(f, index, SlideLabels()) for f, index in zip(fields, class_indices, strict=True)]
    patients = [patient for patient, group in enumerate(examples) for _ in group]
    return fit_correction([example for group in examples for example in group], patients)


def predict_label(correction, features):
    return classify_cells("", correction.correct_maps(features), None).label


def test_anchors_belong_to_bundled_weights():
    assert load_anchors().model_name == bundled_model().name, "Run python -m training.adaptation.export_anchors."


def test_model_without_examples_equals_bundled_model():
    slide = generate("carcinoma", 0, Geometry((160, 200), np.linspace(500, 650, 16), 1.5)).slide
    expected, result = bundled_model().classify(slide), AdaptedModel("", fit_correction([], [])).classify(slide)
    assert expected.probabilities
    assert (result.probabilities, result.foci, result.reason) == (
        expected.probabilities,
        expected.foci,
        expected.reason,
    )
    np.testing.assert_array_equal(result.heatmap, expected.heatmap)


def test_model_does_not_assess_blank_slide():
    result = AdaptedModel("", fit_correction([], [])).classify(Slide(np.full((3, 100, 100), 240, np.uint8)))
    assert (result.label, result.reason) == ("not assessed", "No tissue was found.")


def test_embeddings_are_aligned_with_logits_across_tiles(monkeypatch):
    monkeypatch.setattr("napari_colon.core.network.tiling.MAX_TILE_SIDE", 64)

    def run_network(network, batch):
        """Return each cell's mean green value as a logit and as every feature."""
        means = batch[0, 1].reshape(batch.shape[2] // 16, 16, -1, 16).mean(axis=(1, 3))
        return [np.tile(means, (1, count, 1, 1)) for count in (5, 7 if network == "screening" else 11)]

    monkeypatch.setattr("napari_colon.core.network.cell_maps.run_network", run_network)
    features = get_slide_features(
        generate("benign", 0, Geometry((200, 300), np.linspace(500, 650, 8), 1.5)).slide, None
    )
    for indices, values in features.screened, features.verified:
        assert len(indices) > 100
        np.testing.assert_allclose(values[:, -1], features.maps.logits[0].ravel()[indices], atol=0.3)


@pytest.mark.parametrize("wrong_label_count", [0, 12])
def test_fit_corrects_systematic_error(wrong_label_count):
    rng = np.random.default_rng(0)
    predicted_indices = {0: 0, 1: 0, 2: 2}
    class_indices = np.arange(60) % 3
    fields = [create_field(index, predicted_indices[index], rng) for index in class_indices]
    class_indices[:wrong_label_count] = (class_indices[:wrong_label_count] + 1) % 3
    correction = fit_fields(fields, class_indices.tolist())
    assert tuple(predict_label(correction, create_field(*pair, rng)) for pair in predicted_indices.items()) == CLASSES


def test_fit_ignores_one_contradictory_example():
    rng = np.random.default_rng(0)
    correction = fit_fields([create_field(2, 2, rng), create_field(1, 1, rng)], [0, 1])
    assert predict_label(correction, create_field(2, 2, rng)) == "carcinoma"


def test_fit_with_one_class_changes_nothing():
    rng = np.random.default_rng(0)
    correction = fit_fields([create_field(0, 2, rng) for _ in range(30)], [0] * 30)
    features = create_field(2, 2, rng)
    np.testing.assert_array_equal(correction.correct_maps(features).logits, features.maps.logits)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**32 - 1), untrained_index=st.integers(0, 2))
def test_correction_preserves_probability_of_untrained_class(seed, untrained_index):
    rng = np.random.default_rng(seed)
    features = create_features(DIRECTIONS[0], rng.normal(size=5), rng)
    weights = [(0.1 * rng.normal(size=(size + 1, 6))).astype(np.float32) for size in (SCREENING_SIZE, EMBEDDING_SIZE)]
    for matrix in weights:
        matrix[:, untrained_index] = 0
    maps = Correction(*weights, tuple({0, 1, 2} - {untrained_index})).correct_maps(features)
    before, after = (softmax(cell_maps.class_logits, axis=0) for cell_maps in (features.maps, maps))
    np.testing.assert_allclose(after[untrained_index], before[untrained_index], atol=1e-5)
    assert not np.allclose(after, before, atol=1e-3)


def test_rejected_foci_vanish_and_anchor_carcinomas_remain():
    rng, anchors = np.random.default_rng(0), load_anchors()
    is_carcinoma = (softmax(anchors.logits[:, :3], axis=1)[:, 2] > 0.9) & (anchors.logits[:, EPITHELIUM] > 2)
    carcinomas = anchors.embeddings[is_carcinoma]
    false_embedding = (carcinomas.mean(axis=0) + anchors.embeddings[anchors.logits[:, EPITHELIUM] < 0].mean(axis=0)) / 2
    false_embedding += 0.5 * DIRECTIONS[0] * anchors.embeddings.std(axis=0)
    logits = [0, 0, 4, 2, -6]
    rejection = SlideLabels([TrainingExample(Window(0, 0, 128, 128), "carcinoma", False, "")])
    examples = [extract_examples(create_features(false_embedding, logits, rng), None, rejection)[0] for _ in range(5)]
    correction = fit_correction(examples, range(5))
    false_focus = create_features(false_embedding, logits, rng)
    assert pooling.find_candidates(false_focus.maps)
    assert not pooling.find_candidates(correction.correct_maps(false_focus))
    for embedding, anchor_logits in zip(carcinomas, anchors.logits[is_carcinoma], strict=True):
        assert correction.correct_maps(create_features(embedding, anchor_logits, rng)).any_epithelium.mean() > 0.5


def reject_foci(fields):
    rejection = SlideLabels([TrainingExample(Window(0, 0, 128, 128), "carcinoma", False, "")])
    return fit_correction([extract_examples(field, None, rejection)[0] for field in fields], range(len(fields)))


def test_prototypes_remove_foci_that_linear_rejection_retains():
    rng, epithelium = np.random.default_rng(0), load_anchors().epithelium_embeddings
    logits, noise = [0, 0, 4, 2, -6], 0.02 * epithelium.std(axis=0)
    correction = reject_foci([create_features(epithelium.mean(axis=0), logits, rng, noise=noise) for _ in range(5)])
    false_focus = create_features(epithelium.mean(axis=0), logits, rng, side=30, noise=noise)
    assert pooling.find_candidates(replace(correction, prototypes=None).correct_maps(false_focus))
    assert not pooling.find_candidates(correction.correct_maps(false_focus))
    for embedding in epithelium[::10]:
        assert predict_label(correction, create_features(embedding, logits, rng, noise=noise)) == "carcinoma"


def test_rejection_preserves_tissue_area():
    embedding = load_anchors().epithelium_embeddings.mean(axis=0)
    features = create_features(embedding, [0, 0, 4, 2, -6], np.random.default_rng(0), side=28, noise=0)
    corrected = reject_foci([features]).correct_maps(features)
    assert (corrected.epithelium.sum(), corrected.tissue_area) == (0, 28**2)


def test_prototypes_retain_carcinoma_adjacent_to_false_focus():
    rng, epithelium = np.random.default_rng(0), load_anchors().epithelium_embeddings
    features = create_features(epithelium.mean(axis=0), [0, 0, 4, 2, -6], rng, side=28, noise=0)
    correction = replace(fit_correction([], []), prototypes=reject_foci([features]).prototypes)
    features.verified.values.reshape(28, 28, -1)[:14, :14] = epithelium[0]
    assert [focus.window for focus in pooling.find_candidates(correction.correct_maps(features))] == [(0, 0, 14, 14)]


@pytest.mark.parametrize("logits", [[0, 0, 0, -5, -6], [0, 0, 0, 3, 4], [0, 0, 0, 3, -6]])
def test_fit_learns_declined_and_indeterminate_fields(logits):
    rng = np.random.default_rng(0)
    fields = [create_features(DIRECTIONS[index % 3], logits, rng) for index in range(33)]
    assert predict_label(fit_correction([], []), fields[0]) not in CLASSES
    correction = fit_fields(fields[3:], [0, 1, 2] * 10)
    assert tuple(predict_label(correction, field) for field in fields[:3]) == CLASSES


def test_whole_slide_label_applies_to_most_severe_region():
    features = create_field(0, 0, np.random.default_rng(0), side=60)
    features.maps.logits[:3, 30:50, 10:30] = np.array([0, 0, 3])[:, None, None]
    [example] = extract_examples(features, 2, SlideLabels())
    assert (example.classes, example.logits[:3].argmax()) == ((2,), 2)


def test_benign_whole_slide_yields_its_false_focus():
    features = create_field(0, 0, np.random.default_rng(0), side=60)
    features.maps.logits[:3, 30:50, 10:30] = np.array([0, 0, 3])[:, None, None]
    examples = extract_examples(features, 0, SlideLabels())
    assert {example.classes for example in examples} == {(0,)}
    assert [example.is_epithelium for example in examples if example.logits[:3].argmax() == 2] == [None]


def test_scribble_pools_only_painted_cells():
    features = create_field(0, 0, np.random.default_rng(0), side=20)
    features.maps.logits[1, 12, 4:8] = 9
    mask = np.zeros((100, 200), bool)
    mask[40:45, 16:80] = True
    labels = SlideLabels(scribbles=[Scribble(Window(155, 48, 100, 200), "Adenoma", mask)])
    [example] = extract_examples(features, None, labels)
    assert (example.classes, example.logits[1]) == ((1,), pytest.approx(9))
