import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def outline(review):
    """Two glands that touch, and an isolated one."""
    labels = np.zeros(review.slide.shape, np.int32)
    labels[4:14, 4:14], labels[4:14, 14:24], labels[30:40, 30:40] = 1, 2, 3
    review.set_outline(labels)
    return labels


def test_object_scores_of_a_copied_outline_are_perfect(application, outline, wait_until_idle):
    application.truth.copy_outline()
    wait_until_idle()
    assert application.truth.object_scores.status_counts["matched"] == 3
    assert application.truth.object_scores.object_f1 == 1


def test_import_truth_keeps_touching_glands_separate(application, outline, tmp_path, wait_until_idle):
    Image.fromarray(outline.astype(np.uint8)).save(tmp_path / "truth.png")
    application.truth.import_truth(tmp_path / "truth.png")
    wait_until_idle()
    assert application.truth.object_scores.truth_count == 3


def test_object_scores_follow_the_last_of_several_edits(application, review, outline, wait_until_idle):
    application.truth.copy_outline()
    review.set_truth((outline == 3).view(np.uint8))
    wait_until_idle()
    assert application.truth.object_scores.object_f1 == 0.5


def test_object_scores_are_hidden_in_blind_mode(application, session, outline, wait_until_idle):
    application.truth.copy_outline()
    wait_until_idle()
    session.set_reader(blind=True)
    assert application.truth.object_scores is None
    wait_until_idle()
    assert application.truth.object_scores is None
