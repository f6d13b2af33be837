import numpy as np
import pytest

from napari_colon.application.history import SCRIBBLES_FIELD, SEEDS_FIELD
from napari_colon.core.errors import InputError
from napari_colon.core.review import Seeds

MASK = np.ones((48, 64), np.uint8)


def create_seeds(row):
    return Seeds(np.array([[row, 5.0]]), np.ones(1, np.uint8))


@pytest.fixture
def history(application, review, monkeypatch):
    monkeypatch.setattr(application.segmentation, "_start_job", lambda is_requested: None)
    return application.history


def test_undo_reverts_edits_of_all_fields_in_reverse_order(application, history, review):
    application.truth.replace_truth(MASK)
    with history.record_edit(SEEDS_FIELD):
        review.set_seeds(create_seeds(1))
    with history.record_edit(SCRIBBLES_FIELD):
        review.set_painted(MASK, ("stroma",))
    states = []
    for step in [history.undo_edit] * 3 + [history.redo_edit] * 2:
        step()
        states.append((review.truth is not None, len(review.region.seeds), review.region.painted is not None))
    assert states == [(True, 1, False), (True, 0, False), (False, 0, False), (True, 0, False), (True, 1, False)]


def test_equal_merge_keys_form_one_step(history, review):
    for row, merge_key in (1, None), (2, "drag"), (3, "drag"):
        with history.record_edit(SEEDS_FIELD, merge_key):
            review.set_seeds(create_seeds(row))
    history.undo_edit()
    assert review.region.seeds.points.tolist() == [[1, 5]]


def test_rejected_edit_is_not_recorded(application, history, review):
    application.truth.replace_truth(MASK)
    with pytest.raises(InputError):
        application.truth.replace_truth(MASK[:5])
    history.undo_edit()
    assert review.truth is None


def test_reader_change_clears_history(application, history, session, review):
    application.truth.replace_truth(MASK)
    application.truth.replace_truth(None)
    session.set_reader("Bob", blind=True)
    history.undo_edit()
    assert review.truth is None
