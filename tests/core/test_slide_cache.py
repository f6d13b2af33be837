import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from napari_colon.core.optics import crop_with_calibration, transmittance
from napari_colon.core.slide import Slide, Window


@pytest.fixture
def slide():
    return Slide(np.random.default_rng(0).random((5, 64, 64)) * np.linspace(100, 4000, 64))


def test_get_or_compute_runs_once_for_concurrent_callers(slide):
    barrier, calls = threading.Barrier(4), []

    def compute_value():
        calls.append(None)
        threading.Event().wait(0.05)
        return object()

    def get_value(_):
        barrier.wait(10)
        return slide.cache.get_or_compute("key", compute_value)

    with ThreadPoolExecutor(4) as executor:
        assert len(set(executor.map(get_value, range(4)))) == len(calls) == 1


def test_get_or_compute_retries_after_failure(slide):
    with pytest.raises(ZeroDivisionError):
        slide.cache.get_or_compute("key", lambda: 1 / 0)
    assert slide.cache.get_or_compute("key", lambda: 2) == 2


def test_pickled_slide_has_empty_cache(slide):
    slide.cache.get_or_compute("key", lambda: 1)
    assert pickle.loads(pickle.dumps(slide)).cache == {}


def test_replace_keeps_calibration_of_crop(slide):
    crop = crop_with_calibration(slide, Window(0, 0, 16, 16))
    np.testing.assert_allclose(transmittance(replace(crop)), transmittance(slide)[:, :16, :16], atol=1e-6)


@pytest.mark.parametrize("name", ["scene", "focal_plane"])
def test_metadata_digest_includes_index_only_if_there_is_a_choice(slide, name):
    first, second = (replace(slide, **{name: index, f"{name}_count": 2}) for index in (0, 1))
    assert len({slide.metadata_digest, first.metadata_digest, second.metadata_digest}) == 3
