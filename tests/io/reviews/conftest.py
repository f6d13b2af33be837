import numpy as np
import pytest
from PIL import Image

from napari_colon.io.reviews import flush_all, keep_review


@pytest.fixture
def slide_path(tmp_path):
    path = tmp_path / "tray" / "field.png"
    path.parent.mkdir()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)).save(path)
    return path


@pytest.fixture
def save_reading():
    """Return a function that opens a slide, changes one reading, saves and closes."""

    def save_reading(path, reader="Reader", **reading):
        autosaver = keep_review(path, reader=reader)
        autosaver.review.set_reading(**reading)
        assert autosaver.flush()
        autosaver.close()
        return autosaver

    return save_reading


@pytest.fixture(autouse=True)
def assert_all_saved():
    yield
    assert flush_all()
