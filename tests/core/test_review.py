from dataclasses import replace

import numpy as np
import pytest

from napari_colon.core.classification import Classification
from napari_colon.core.errors import InputError
from napari_colon.core.review import Review, ReviewChange, Seeds, Settings
from napari_colon.core.slide import Slide, Window

RESULT = Classification("a model", {"benign": 0.3, "carcinoma": 0.7})


def create_slide(rows=4, columns=6):
    return Slide(np.broadcast_to(np.uint8(0), (3, rows, columns)))


def create_mask(*columns):
    values = np.zeros((4, 6), np.uint8)
    values[:, columns] = 1
    return values


def test_edit_leaves_previous_state_unchanged():
    review, saved = Review(create_slide()), []
    review.edited.connect(saved.append)
    review.set_outline(create_mask(0))
    review.set_truth(create_mask(1))
    assert [bool(state.regions[0].truths) for state in saved] == [False, True]
    assert saved[0].regions[0].outline is saved[1].regions[0].outline


def test_scores_follow_outline():
    review = Review(create_slide(), reader="A")
    review.set_outline(create_mask(0, 1))
    review.set_truth(create_mask(1, 2))
    assert review.scores.jsc == pytest.approx(1 / 3)
    review.set_outline(create_mask(1, 2))
    assert review.scores.jsc == 1


def test_scores_use_only_current_readers_truth():
    review = Review(create_slide(), reader="A")
    review.set_outline(create_mask(0))
    review.set_truth(create_mask(0))
    review.set_reader("B", blind=False)
    assert review.scores is None


def test_set_truth_preserves_copied_flag():
    review = Review(create_slide())
    review.set_truth(create_mask(0), copied=True)
    review.set_truth(create_mask(0, 1))
    assert review.truth.copied
    review.set_truth(create_mask(2), copied=False)
    assert not review.truth.copied


def test_blind_mode_hides_model_until_done():
    review, changes = Review(create_slide(), blind=True), []
    review.set_classification(RESULT)
    review.set_outline(create_mask(0))
    review.set_truth(create_mask(0))
    assert (review.thresholded_classification, review.outline, review.scores) == (None, None, None)
    review.changed.connect(changes.append)
    review.set_reading(done=True)
    assert (review.thresholded_classification.label, review.scores.dsc, changes) == ("carcinoma", 1, [ReviewChange.ALL])


def test_threshold_leaves_stored_classification_unchanged():
    review = Review(create_slide())
    review.set_classification(RESULT)
    review.set_settings(threshold=0.8)
    assert (review.thresholded_classification.label, review.work.classification.label) == ("indeterminate", "carcinoma")


@pytest.fixture
def whole_slide_review():
    return Review(create_slide(40_000, 40_000))


def test_set_seeds_requires_region_on_whole_slide(whole_slide_review):
    with pytest.raises(InputError, match="working region"):
        whole_slide_review.set_seeds(Seeds())


def test_add_region_rejects_oversized_window(whole_slide_review):
    with pytest.raises(InputError, match="Zoom in"):
        whole_slide_review.add_region(Window(0, 0, 40_000, 40_000))


def test_select_region_selects_its_truth(whole_slide_review):
    whole_slide_review.add_region(Window(0, 10, 4, 6))
    whole_slide_review.set_truth(create_mask(0))
    whole_slide_review.add_region(Window(0, 0, 8, 8))
    assert whole_slide_review.truth is None
    whole_slide_review.select_region(0)
    assert whole_slide_review.truth.mask.sum() == 4


def test_add_region_clips_window_to_slide(whole_slide_review):
    whole_slide_review.add_region(Window(39_996, 10, 100, 6))
    assert whole_slide_review.region_slide.shape == (4, 6)


def test_region_slide_is_cached(whole_slide_review):
    whole_slide_review.add_region(Window(0, 0, 8, 8))
    assert whole_slide_review.region_slide is whole_slide_review.region_slide


def test_set_slide_drops_classification_but_not_truth():
    review = Review(create_slide())
    review.set_classification(RESULT)
    review.set_truth(create_mask(0))
    review.set_slide(replace(review.slide, pixel_size_um=0.5), Settings(pixel_size_um=0.5))
    assert (review.thresholded_classification, review.truth.mask.sum()) == (None, 4)


def test_set_slide_rejects_new_shape_under_truth():
    review = Review(create_slide())
    review.set_truth(create_mask(0))
    with pytest.raises(InputError, match="size"):
        review.set_slide(create_slide(6, 4), Settings(band_axis=1))
    assert (review.truth.mask.sum(), review.settings.band_axis) == (4, None)


def test_set_truth_rejects_other_shape():
    with pytest.raises(InputError, match=r"6 x 4 .* 4 x 6"):
        Review(create_slide()).set_truth(create_mask(0).T)


def test_to_label_image_rounds_and_clips_seeds():
    seeds = Seeds(np.array([[0.5, 1.4], [-0.4, 2.6], [-0.6, 0], [2, 9]]), np.array([1, 2, 1, 1], np.uint8))
    assert seeds.to_label_image((2, 4)).tolist() == [[0, 0, 0, 2], [0, 1, 0, 0]]
