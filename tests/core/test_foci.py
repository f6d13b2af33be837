from dataclasses import replace

import numpy as np
import pytest

from napari_colon.core.classification import Classification, Focus
from napari_colon.core.errors import InputError
from napari_colon.core.review import Review, iterate_training_examples
from napari_colon.core.slide import Slide, Window

WINDOWS = [Window(0, left, 20, 20) for left in (0, 30, 60)]
FOCI = (Focus(WINDOWS[0], "carcinoma", 0.9), Focus(WINDOWS[1], "neoplasia", 0.8))
RESULT = Classification("first", {"benign": 0.05, "neoplasia": 0.05, "carcinoma": 0.9}, foci=FOCI)


@pytest.fixture
def review():
    review = Review(Slide(np.zeros((3, 100, 100), np.uint8)))
    review.set_classification(RESULT)
    return review


def apply_labels(review, labels):
    for focus, label in zip(review.foci, labels, strict=False):
        if label is None:
            review.reject_focus(focus)
        else:
            review.reclassify_focus(focus, label)


def get_statuses(review):
    return [(focus.status, focus.label) for focus in review.foci]


def test_foci_show_each_decision(review):
    apply_labels(review, ["neoplasia"])
    review.accept_focus(review.foci[1])
    review.add_focus(WINDOWS[2], "carcinoma")
    assert get_statuses(review) == [("reclassified", "neoplasia"), ("accepted", "neoplasia"), ("added", "carcinoma")]


def test_decisions_leave_classification_unchanged(review):
    apply_labels(review, [None, "benign"])
    assert review.thresholded_classification is RESULT


def test_second_decision_replaces_first(review):
    focus = review.foci[0]
    review.reject_focus(focus)
    review.accept_focus(focus)
    assert [decision.label for decision in review.focus_decisions] == ["carcinoma"]


def test_reject_focus_removes_added_focus(review):
    review.add_focus(WINDOWS[2], "carcinoma")
    review.reject_focus(review.foci[2])
    assert review.focus_decisions == ()


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["carcinoma"], "carcinoma"),
        ([None], "indeterminate"),
        ([None, "neoplasia"], "neoplasia"),
        (["benign"], "indeterminate"),
        (["benign", "benign"], "benign"),
        ([None, None], "no accepted focus"),
    ],
)
def test_reviewed_result_follows_decisions(review, labels, expected):
    apply_labels(review, labels)
    assert review.reviewed_result.label == expected


def test_reviewed_result_is_none_without_decisions(review):
    assert review.reviewed_result is None


@pytest.mark.parametrize("result", [replace(RESULT, foci=()), Classification("first")])
def test_reviewed_result_is_not_cleared_by_benign_focus_elsewhere(review, result):
    review.set_classification(result)
    review.add_focus(WINDOWS[2], "benign")
    assert review.reviewed_result.label == result.label


def test_decisions_survive_model_that_finds_no_focus(review):
    apply_labels(review, ["carcinoma", None])
    review.set_classification(Classification("second", {"benign": 1.0}))
    assert [(focus.status, focus.model) for focus in review.foci] == [("accepted", "first"), ("rejected", "first")]
    assert review.reviewed_result.label == "carcinoma"


@pytest.mark.parametrize(
    ("focus", "expected"),
    [
        (Focus(Window(0, 1, 20, 20), "carcinoma", 0.7), ["rejected"]),
        (Focus(Window(0, 0, 20, 40), "carcinoma", 0.7), ["pending", "rejected"]),
        (Focus(WINDOWS[0], "neoplasia", 0.7), ["pending", "rejected"]),
    ],
)
def test_rejection_applies_only_to_same_area_and_class(review, focus, expected):
    apply_labels(review, [None])
    review.set_classification(replace(RESULT, model="second", foci=(focus,)))
    assert [focus.status for focus in review.foci] == expected


def test_blind_mode_shows_only_added_foci(review):
    apply_labels(review, ["carcinoma", None])
    review.set_reader(review.reader, blind=True)
    review.add_focus(WINDOWS[2], "neoplasia")
    assert get_statuses(review) == [("added", "neoplasia")]
    assert len(review.stored_state.focus_decisions[review.reader]) == 3


def test_add_focus_rejects_window_outside_slide(review):
    with pytest.raises(InputError, match="no pixel"):
        review.add_focus(Window(200, 0, 10, 10), "carcinoma")


def test_training_examples_distinguish_rejection_from_class(review):
    apply_labels(review, [None, "benign"])
    review.set_reader("Other", blind=False)
    review.add_focus(WINDOWS[2], "carcinoma")
    assert list(iterate_training_examples(review.work, "Reader")) == [
        (WINDOWS[0], "carcinoma", False, "Reader"),
        (WINDOWS[1], "benign", True, "Reader"),
    ]
    assert list(iterate_training_examples(review.work))[2:] == [(WINDOWS[2], "carcinoma", True, "Other")]
