from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_colon.core.classification import Classification
from napari_colon.core.errors import InputError
from napari_colon.core.review import (
    Annotation,
    Review,
    ReviewState,
    Seeds,
    Settings,
    Snapshot,
    UserLayer,
    Viewport,
    redact_directories,
)
from napari_colon.core.review.diagnosis import confirm_assessment, sort_classes
from napari_colon.core.slide import Slide, Window

SLIDE = Slide(np.zeros((3, 4, 6), np.uint8))
MASK = np.ones((4, 6), np.uint8)
BENIGN, CARCINOMA = (Classification("model", {label: 1.0}) for label in ("benign", "carcinoma"))
WINDOW = Window(0, 0, 2, 2)


@pytest.fixture
def blind_review():
    review = Review(SLIDE, reader="First")
    review.set_settings(threshold=0.9, heatmap_class="carcinoma")
    review.set_classification(CARCINOMA)
    review.set_classification(BENIGN, WINDOW)
    review.set_seeds(Seeds(np.ones((1, 2)), np.ones(1, np.uint8)))
    review.set_starts((np.ones((3, 2)),))
    review.set_outline(MASK)
    review.set_truth(MASK)
    review.set_painted(MASK, ("necrosis",))
    review.set_user_layers((UserLayer("labels", "tumour", (MASK,), {}),))
    review.put_annotations([Annotation("point", [(1, 1)], "tumour")])
    review.add_focus(WINDOW, "carcinoma")
    review.put_snapshot(Snapshot(Viewport(1, 1, 2, 2), "tumour"))
    review.record_viewport(Viewport(1, 1, 2, 2), 40)
    review.set_reading(diagnosis="carcinoma", done=True)
    review.set_reader("Second", blind=True)
    return review


def test_redact_state_equals_an_empty_review_for_a_new_reader(blind_review):
    assert repr(blind_review.work) == repr(Review(SLIDE).work)


def test_review_keeps_hidden_data_through_blind_edits(blind_review):
    blind_review.set_truth(1 - MASK)
    blind_review.set_settings(opacity=0.5)
    blind_review.set_slide(SLIDE, Settings(pixel_size_um=0.5))
    blind_review.set_user_layers(())
    blind_review.set_reading(done=True)
    state, region = blind_review.work, blind_review.region
    assert (state.settings.threshold, set(region.truths), set(state.user_layers)) == (
        0.9,
        {"First", "Second"},
        {"First"},
    )
    assert region.painted is region.outline is MASK
    assert len(region.seeds) == len(region.starts) == 1


@pytest.mark.parametrize(
    ("method", "arguments"), [("set_seeds", [Seeds()]), ("set_starts", [()]), ("set_painted", [None, ()])]
)
def test_review_refuses_blind_edits_of_shared_data(blind_review, method, arguments):
    with pytest.raises(InputError, match="Blind mode"):
        getattr(blind_review, method)(*arguments)


def test_redact_directories_keeps_only_file_names():
    directories = [Path("/slides"), Path("/slides/high grade")]
    text = "/slides/high grade/1.png: no permission in /slides/high grade."
    assert redact_directories(text, directories) == "1.png: no permission in …."


def test_set_classification_keeps_a_format_1_view_result():
    review = Review(SLIDE, ReviewState(classification=BENIGN, classified_window=WINDOW))
    assert (review.thresholded_classification, review.displayed_classification) == (None, BENIGN)
    review.set_classification(CARCINOMA)
    assert (review.thresholded_classification, review.work.thresholded_view_classification) == (CARCINOMA, BENIGN)


def test_confirm_assessment_twice_keeps_a_blind_diagnosis(blind_review):
    blind_review.set_reading(diagnosis="benign")
    confirm_assessment(blind_review)
    confirm_assessment(blind_review)
    assert (blind_review.assessment.diagnosis, blind_review.is_blinded) == ("benign", False)


@given(st.permutations(["benign", "stroma", "neoplasia", "carcinoma"]))
def test_sort_classes_ignores_the_input_order(classes):
    assert sort_classes(classes) == ("benign", "stroma", "neoplasia", "carcinoma")
