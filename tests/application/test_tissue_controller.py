import numpy as np
import pytest
from PIL import Image

from napari_colon.core.optics import true_colour
from napari_colon.core.slide import TissueLabel
from napari_colon.core.synthetic import Geometry, generate
from napari_colon.io.reviews import read_review


@pytest.fixture
def tissue(application, session, tmp_path, wait_until_idle):
    """The controller, on a slide with tissue in its left 96 columns and glass in the other 96."""
    image = true_colour(generate("benign", 0, Geometry((96, 96), np.linspace(450, 700, 8), 1.5)).slide)
    image = np.pad(image, [(0, 0), (0, 96), (0, 0)], constant_values=252)
    image[0, 0] = 0  # The stub model's class index.
    Image.fromarray(image).save(tmp_path / "a.png")
    session.open_slide(tmp_path / "a.png")
    wait_until_idle()
    application.tissue.detect_tissue()
    wait_until_idle()
    return application.tissue


def edit_mask(tissue):
    """Remove the first 40 columns, and add the last 10."""
    mask = tissue.mask
    mask[:, :40], mask[:, -10:] = 0, 1
    tissue.set_mask(mask)
    return mask


def test_set_mask_records_added_and_removed_tissue(tissue, session):
    edit_mask(tissue)
    labels = session.review.corrected_slide.tissue_correction[50, [10, 60, 150, 190]].tolist()
    assert labels == [TissueLabel.EXCLUDED, TissueLabel.AUTOMATIC, TissueLabel.EXCLUDED, TissueLabel.INCLUDED]


def test_set_mask_ignores_an_unchanged_mask(tissue):
    tissue.set_mask(tissue.mask)
    assert not tissue.is_corrected


def test_correction_is_saved_with_the_review(tissue, session):
    mask = edit_mask(tissue)
    session.autosave.flush_reviews()
    assert np.array_equal(read_review(session.slide.path).work.tissue_correction != TissueLabel.EXCLUDED, mask)


def test_undo_reverts_a_reset_and_a_correction(application, tissue):
    detected, edited = tissue.mask, edit_mask(tissue)
    tissue.reset_mask()
    assert np.array_equal(tissue.mask, detected)
    application.history.undo_edit()
    assert np.array_equal(tissue.mask, edited)
    application.history.undo_edit()
    assert not tissue.is_corrected


def test_blind_mode_hides_the_mask(tissue, session):
    edit_mask(tissue)
    session.set_reader(blind=True)
    assert tissue.mask is None and not tissue.is_corrected


def test_correction_discards_the_classification(application, tissue, session, wait_until_idle):
    application.classification.classify_slide()
    wait_until_idle()
    assert session.review.displayed_classification is not None
    edit_mask(tissue)
    assert session.review.displayed_classification is None


def test_correction_cancels_a_running_classification(application, tissue, session, wait_until_idle):
    application.classification.classify_slide()
    edit_mask(tissue)
    wait_until_idle()
    assert session.review.displayed_classification is None
