from dataclasses import replace

import numpy as np
import pytest

from napari_colon.core.classification import Classification, Focus
from napari_colon.core.review import Annotation, Snapshot, Viewport
from napari_colon.core.slide import Window
from napari_colon.io.reviews import keep_review, read_review

FOCI = tuple(Focus(Window(0, left, 8, 8), "carcinoma", 0.9) for left in (0, 10))
RULER = Annotation("ruler", [(0.25, 0), (3, 4)], "depth", "Tumour")
RING = Annotation("freehand", [(0, 0), (0, 9), (9, 0)], holes=([(1, 1), (1, 2), (2, 1)],))


def add_items(review, index):
    review.put_annotations([(RULER, RING)[index]])
    review.set_classification(Classification("model", {"carcinoma": 1.0}, foci=FOCI))
    (review.accept_focus, review.reject_focus)[index](review.foci[index])
    review.put_snapshot(Snapshot(Viewport(np.float64(5), 5, 8, 9, 30), f"caption {index}"))
    review.record_viewport(Viewport(0.5, 0.5 + 10 * index, 2, 2), 20)


@pytest.mark.parametrize("reader", ["Reader", "a/*/{}", "*", ""])
def test_items_survive_reopening(slide_path, reader):
    autosaver = keep_review(slide_path, reader=reader)
    add_items(autosaver.review, 0)
    add_items(autosaver.review, 1)
    assert autosaver.flush()
    reopened = keep_review(slide_path, reader=reader)
    assert reopened.message == ""
    for attribute in "annotations", "foci", "snapshots":
        assert getattr(reopened.review, attribute) == getattr(autosaver.review, attribute)
    np.testing.assert_array_equal(reopened.review.coverage, autosaver.review.coverage)


def test_merge_keeps_items_of_concurrent_windows(slide_path):
    for index, autosaver in enumerate([keep_review(slide_path), keep_review(slide_path)]):
        add_items(autosaver.review, index)
        assert autosaver.flush()
        assert autosaver.message == ""
    review = read_review(slide_path)
    assert review.annotations == (RULER, RING)
    assert [focus.status for focus in review.foci] == ["accepted", "rejected"]
    assert (len(review.snapshots), review.coverage.sum()) == (2, 8)


def test_merge_keeps_removal_beside_concurrent_edit(slide_path):
    first = keep_review(slide_path)
    first.review.put_annotations([RULER, RING])
    assert first.flush()
    second = keep_review(slide_path)
    first.review.remove_annotations([RULER.id])
    second.review.put_annotations([replace(RING, name="renamed")])
    assert first.flush() and second.flush()
    assert read_review(slide_path).annotations == (replace(RING, name="renamed"),)
